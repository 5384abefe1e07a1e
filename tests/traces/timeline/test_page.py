"""The page, in headless Chromium. Starting it is slow, so each test asks several things."""

import re

import pytest
from browser import evaluate
from tracing import node_trace, record

import safepoint as sp
from safepoint.traces.analysis import tracker


def page_of(trace, folder):
    sp.view(trace, folder / "page.html")
    return folder / "page.html"


def test_a_deadlock_opens_on_its_violation_and_answers_the_keyboard(tmp_path):
    options = {"params": {"compilers": 1}, "without": ["parked-wait"]}
    sp.check("stress", trace=tmp_path / "t.jsonl", **options)

    seen = evaluate(
        page_of(tmp_path / "t.jsonl", tmp_path),
        """
        const state = () => ({ event: text("#event"), state: all("#state tr"), image: pixels() });
        const seen = { verdict: text("#verdict"), lanes: all("#labels div"), opening: state() };
        await key("Home"); seen.first = state();
        await key("ArrowRight"); await key("ArrowLeft"); seen.back = state();
        await key("v"); seen.violation = state();
        await key("0"); seen.whole = pixels();
        await key("+"); seen.zoomed = pixels();
        await key("t"); seen.dark = pixels();
        await type("gc ARM barrier::"); seen.found = [text("#matches"), text("#event .what")];
        await type("no such thing"); seen.missing = text("#matches");
        return seen;
        """,
    )

    assert (seen["verdict"], seen["lanes"][:2]) == ("✕ deadlock", ["main", "compiler-1"])
    assert "blocked: " in seen["opening"]["event"]
    assert re.search(r"stress\.py:\d+(await|async with) thread\.", seen["opening"]["event"])
    assert {"barrierarmed, 0 stopped", "map_updater_accessmain"} <= set(seen["opening"]["state"])
    assert "barriernot armed" in seen["first"]["state"]
    assert seen["back"] == seen["first"]
    assert seen["violation"]["event"] == seen["opening"]["event"]
    assert len({seen["whole"], seen["zoomed"], seen["dark"]}) == 3
    assert (seen["found"], seen["missing"]) == (["1 of 1", "Arm"], "no match")


def test_names_and_values_stay_text_and_a_finding_leads_to_its_place(tmp_path):
    def scenario(isolate):
        variable = isolate.variable("<!--{{script}}", 0)

        async def writer(thread):
            for _ in range(3):
                await thread.pause_point("<img src=x>")
            await thread.write(variable, "</script>")

        isolate.background(writer, name="</script><b>")
        isolate.background(writer, name="heap")

    named = sp.scenario(scenario, name="</title><b>")
    seed = next(seed for seed in range(20) if sp.run(named, seed).ok)
    page = page_of(record(tmp_path, named, seed), tmp_path)

    seen = evaluate(
        page,
        """
        const links = [...document.querySelectorAll(".notice button")];
        links.find((link) => link.textContent[0] === "<").click();
        await null;
        return [all("#labels div"), all("b, img"), document.title, text("#event strong")];
        """,
    )

    lanes = ["</script><b>", "heap", "coordinator", "heap"]
    assert seen == [lanes, [], f"</title><b>, seed {seed} · safepoint", "</script><b>"]
    assert not re.search(r"https?:|<link|\bsrc=\"", page.read_text("utf-8"))


def test_a_real_trace_opens_on_its_worst_safepoint_and_answers_the_mouse(tmp_path):
    seen = evaluate(
        page_of(node_trace("node24-worker"), tmp_path),
        """
        const seen = [all("#labels div"), text("#event .what")];
        document.querySelector("#holdups button").click(); await null;
        const { left, top, width } = chart.getBoundingClientRect();
        const mouse = { clientX: left + width / 2, clientY: top + 12 };
        chart.dispatchEvent(new PointerEvent("pointermove", mouse));
        return [...seen, text("#tip")];
        """,
    )

    assert seen[0][:3] == ["main", "worker 1", "pool 12086"]
    assert seen[1] == "time to safepoint, 6,295 µs"
    assert seen[2].startswith("minor GC (allocation failure) · ")


def test_the_work_for_a_frame_depends_on_the_screen_and_not_on_200_000_events(tmp_path):
    params = {"compilers": 3, "polls": 20_000, "collections": 5000}

    events, most_drawn, elements, last = evaluate(
        page_of(record(tmp_path, "stress", params=params), tmp_path),
        """
        let drawn = 0, most = 0;
        const pen = CanvasRenderingContext2D.prototype;
        for (const name of ["fillRect", "fill", "stroke", "strokeRect", "fillText"]) {
          const original = pen[name];
          pen[name] = function (...rest) { drawn++; return original.apply(this, rest); };
        }
        for (const name of [..."0]+++++++++++x", "End"]) {
          drawn = 0; await key(name); most = Math.max(most, drawn);
        }
        return [count, most, document.querySelectorAll("*").length, text(".row.chosen")];
        """,
    )

    assert events > 200_000
    assert 0 < most_drawn < 20_000
    assert elements < 1000
    assert "exit" in last


def test_a_trace_cut_off_before_any_step_still_opens(tmp_path):
    path = record(tmp_path, "stress")
    path.write_bytes(path.read_bytes().splitlines()[0])
    page = page_of(path, tmp_path)

    assert (
        evaluate(page, 'for (const k of "+]xvn") await key(k); return text("#verdict")')
        == "? inconclusive"
    )


def test_a_trace_that_is_too_long_to_draw_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tracker, "MAX_KEPT_EVENTS", 50)

    with pytest.raises(sp.InputError, match="over 50 events"):
        page_of(record(tmp_path, "stress"), tmp_path)
