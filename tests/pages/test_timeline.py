"""The page of `view`, in Chromium, with real keys and clicks."""

import re
from pathlib import Path

import pytest
from browser import back, click, press, search, settle, text, texts
from tracing import SAMPLES, events_of, node_trace, record

import safepoint as sp
from safepoint.traces.analysis import tracker
from safepoint.traces.events import DECLARATIONS, STALE

MEMORY = Path(__file__).parents[1] / "data" / "memory"
COUNT_DRAWING = """() => {
  window.drawn = 0;
  const pen = CanvasRenderingContext2D.prototype;
  for (const name of ["fillRect", "fill", "stroke", "strokeRect", "fillText"]) {
    const original = pen[name];
    pen[name] = function (...rest) { drawn++; return original.apply(this, rest); };
  }
}"""
# For each column of pixels in the overview, how many have the colour of that name.
BARS = """name => {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const wanted = getComputedStyle(probe).color.match(/\\d+/g).join();
  const { width, height } = overview, heights = Array(width).fill(0);
  const { data } = overview.getContext("2d").getImageData(0, 0, width, height);
  for (let at = 0; at < width * height; at++) {
    heights[at % width] += data.slice(4 * at, 4 * at + 3).join() === wanted;
  }
  return heights;
}"""


def page_of(trace, folder):
    sp.view(trace, folder / "page.html")
    return folder / "page.html"


@pytest.fixture(scope="module")
def stress(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stress")
    trace = record(folder, "stress", params={"compilers": 14})
    return page_of(trace, folder), events_of(trace)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return page_of(node_trace("node24-worker"), tmp_path_factory.mktemp("real"))


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """Sixteen threads that end, and then two that deadlock. None uses V8's protocol."""

    @sp.scenario
    def scenario(isolate):
        locks, count = [isolate.mutex(name) for name in "ab"], isolate.variable("n", 0, atomic=True)

        async def bystander(thread):
            await thread.read(count)

        async def locker(thread, first):
            async with thread.lock(locks[first]):
                await thread.wait_until(count, first)
                await thread.write(count, first + 1)
                await thread.wait_until(count, 2)
                async with thread.lock(locks[not first]):
                    pass

        async def main(thread):
            pass

        isolate.main(main)
        for number in range(16):
            isolate.background(bystander, name=f"bystander-{number}")
        for first, name in enumerate(("left", "right")):
            isolate.background(lambda thread, first=first: locker(thread, first), name=name)

    folder = tmp_path_factory.mktemp("crowd")
    return page_of(record(folder, scenario), folder)


def pixels(page):
    return page.evaluate("document.getElementById('chart').toDataURL()")


def shown(page):
    return text(page, "#event"), texts(page, "#state tr"), pixels(page), text(page, "#matches")


def figures(page):
    return dict(zip(texts(page, "#figures dt"), texts(page, "#figures dd"), strict=True))


def tip_at(page, lane, across, down=12):
    chart = page.locator("#chart").bounding_box()
    top = page.locator(f"#labels :text-is('{lane}')").bounding_box()["y"]
    page.mouse.move(chart["x"] + chart["width"] * across, top + down)
    return text(page, "#tip")


def test_a_deadlock_opens_on_its_violation_and_answers_the_keyboard(visit, tmp_path):
    options = {"params": {"compilers": 1}, "without": ["parked-wait"]}
    sp.check("stress", trace=tmp_path / "t.jsonl", **options)
    page = visit(page_of(tmp_path / "t.jsonl", tmp_path))
    event, state, *_ = shown(page)

    assert text(page, "#verdict") == "✕ deadlock"
    assert text(page, "#file") == "t.jsonl · rules: Node 26 (V8 14.6)"
    assert texts(page, "#labels div")[:2] == ["main", "compiler-1"]
    assert "blocked: " in event
    assert re.search(r"stress\.py:\d+(await|async with) thread\.", event)
    assert {"barrierarmed, 0 stopped", "map_updater_accessmain"} <= set(state)
    press(page, "Home")
    first = shown(page)
    assert "barriernot armed" in first[1]
    press(page, "ArrowRight", "ArrowLeft")
    assert shown(page) == first
    press(page, "v")
    assert text(page, "#event") == event
    assert len({press(page, key) or pixels(page) for key in "0+t"}) == 3
    search(page, "gc ARM barrier::")
    assert texts(page, "#matches, #event .what") == ["1 of 1", "Arm"]
    search(page, "zq")
    assert text(page, "#matches") == "no match"


def test_the_address_holds_the_view_for_a_link_a_reload_and_back(visit, stress):
    page = visit(stress[0])
    first = shown(page)
    press(page, "End", *["ArrowLeft"] * 3, "x", "+", "+", "a")
    middle = text(page, "#event"), texts(page, "[aria-pressed=true]")
    press(page, "Home")
    search(page, "poll")
    press(page, "Enter")
    last, link = shown(page), page.url

    page.reload()
    assert shown(page) == last
    back(page)
    assert (text(page, "#event"), texts(page, "[aria-pressed=true]")) == middle
    assert page.input_value("#search") == ""
    back(page)
    assert shown(page) == first
    assert shown(visit(stress[0], link[link.index("#") :])) == last


def test_the_address_catches_up_after_more_steps_than_a_browser_would_record(visit, stress):
    page = visit(stress[0])

    press(page, "Home", *["ArrowRight"] * 32)

    page.wait_for_url(re.compile(f"#{text(page, '.row.chosen span:first-child')}&"))


@pytest.mark.parametrize("address", ["", "&view=9,x&axis=?&find"])
def test_a_number_in_the_address_is_an_event(visit, stress, address):
    seq = next(event["seq"] for event in stress[1] if event["event"] == "Arm")

    assert text(visit(stress[0], f"#{seq}{address}"), "#event .what") == "Arm"


def test_search_finds_kinds_words_of_the_page_and_whole_names(visit, stress):
    page, events = visit(stress[0]), [e for e in stress[1] if e["event"] not in DECLARATIONS]

    def found(words):
        page.fill("#search", words)  # Other tests type, which paints a frame for each letter.
        return int(text(page, "#matches").rpartition(" ")[2].replace(",", ""))

    def of(*kinds):
        return sum(event["event"] in kinds for event in events)

    def naming(*names):
        keys = ("actor", "cell")
        return sum(any(e.get(k, "").rpartition(":")[2] in names for k in keys) for e in events)

    for kind in ("BeginCollection", "TryLock", "slow_path"):
        assert found(kind) == of(kind) > 0
    assert found("GC pause") == int(figures(page)["GC pauses"])
    assert found("compiler-1") == naming("compiler-1")
    assert found("main") == naming("main", "gc")
    assert figures(page)["events"] == f"{len(events):,}"


def test_the_steps_of_the_collector_are_said_to_be_those_of_main(visit, stress):
    page = visit(stress[0])

    search(page, "BeginC")

    assert text(page, "#event strong") == "main (gc)"
    assert "steps that main takes" in text(page, "#event")
    assert "(gc): main, as the collector" in texts(page, "#legend li")


def test_a_real_trace_opens_on_its_worst_safepoint_and_answers_the_mouse(visit, real):
    page = visit(real)

    assert texts(page, "#labels div")[:3] == ["main", "worker 1", "pool 12086"]
    assert text(page, "#event .what") == "time to safepoint, 6,295 µs"
    click(page, "#holdups button")
    assert tip_at(page, "main", 0.5).startswith("minor GC (allocation failure) · ")
    search(page, "worker 1")
    assert set(texts(page, ".row.match span:nth-child(3)")) == {"worker 1"}


def test_the_heading_a_key_and_the_overview_lead_to_the_longest_pause(visit, real):
    page, analysis = visit(real, width=960), sp.analyze(node_trace("node24-worker"))
    longest = analysis.gc_pauses.longest[0]
    pauses, reaching = (page.evaluate(BARS, name) for name in ("pause", "reaching"))
    tallest = pauses.index(max(pauses)) / len(pauses) * analysis.duration_us

    assert abs(tallest - longest.start_us) < longest.duration_us
    assert 0 < max(reaching) < max(pauses)
    click(page, "#figures div:has-text('longest pause') button")
    assert text(page, "#event .what") == "minor GC (allocation failure), 12.9 ms"
    press(page, "p")
    assert text(page, "#event .what") == "minor GC (allocation failure), 7,993 µs"
    back(page)
    assert text(page, "#event .what").endswith("12.9 ms")


def test_a_wait_that_does_not_end_is_given_no_duration(visit, tmp_path):
    page = visit(page_of(SAMPLES / "deadlock.jsonl", tmp_path))

    assert tip_at(page, "main", 0.95) == "waiting for Running threads to stop · never ends"
    assert tip_at(page, "map_updater_access", 0.95) == "main · not over when the trace ends"


def test_in_a_crowd_the_deadlocked_threads_come_first_and_the_rest_unfold(visit, crowd):
    page = visit(crowd)

    assert set(texts(page, ".threads tr")[:2]) == {
        "leftblocked: locking b",
        "rightblocked: locking a",
    }
    click(page, ".threads button:text('and 7 more')")
    assert len(texts(page, ".threads tr")) == 19


def test_a_run_that_uses_none_of_the_protocol_is_shown_none_of_it(visit, crowd):
    page, seen = visit(crowd), ""
    for key in ("Home", "End", "?"):
        press(page, key)
        seen += page.inner_text("body")
    press(page, "Escape")

    assert re.findall("(?i)park|running|safepoint|barrier|heap|coordinator", seen) == []
    search(page, "Park")
    assert text(page, "#matches") == "no match"


def test_the_list_marks_the_loop_of_a_livelock(visit, tmp_path):
    events = events_of(SAMPLES / "livelock.jsonl")
    loop = [e for e in events[[e["event"] for e in events].index("loop") :] if "t" in e]
    page = visit(page_of(SAMPLES / "livelock.jsonl", tmp_path))

    assert texts(page, ".row.loop span:first-child") == [str(event["seq"]) for event in loop]
    assert texts(page, ".row mark") == ["loop"]
    assert "repeat for ever" in text(page, "#event")


def test_a_stale_read_stands_out_in_the_list_and_has_a_mark(visit, tmp_path):
    seqlock, options = str(MEMORY / "seqlock.py"), {"params": {"weaken": "read_fence"}}
    sp.check(seqlock, trace=tmp_path / "t.jsonl", **options)
    stale = [e["seq"] for e in events_of(tmp_path / "t.jsonl") if e["event"] == STALE]
    page = visit(page_of(tmp_path / "t.jsonl", tmp_path))

    assert texts(page, ".row.stale span:first-child") == list(map(str, stale)) != []
    assert "stale access" in texts(page, "#legend li")


def test_what_is_cut_off_has_a_tooltip_and_no_value_is_a_python_tuple(visit, tmp_path):
    page = visit(page_of(SAMPLES / "maglev.jsonl", tmp_path), width=960)
    press(page, "End")
    settle(page)

    cut = page.eval_on_selector_all(
        ".row span, aside td, #labels div",
        "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => [e.title, e.textContent])",
    )

    assert len(cut) > 5
    assert all(title.startswith(words) for title, words in cut)
    assert "interruptsINSTALL_MAGLEV_CODE" in texts(page, "#state tr")
    assert not re.search(r"'|\(\)|None|True", text(page, "#state"))


def test_names_and_values_stay_text_and_a_finding_leads_to_its_place(visit, tmp_path):
    def scenario(isolate):
        variable = isolate.variable("<!--{{script}}", 0)

        async def writer(thread):
            for _ in range(3):
                await thread.pause_point("<img src=x>")
            await thread.write(variable, "</script>")

        isolate.background(writer, name="</script><b>")
        isolate.background(writer, name="variables")

    named = sp.scenario(scenario, name="</title><b>")
    seed = next(seed for seed in range(20) if sp.run(named, seed).ok)
    path = page_of(record(tmp_path, named, seed), tmp_path)
    page = visit(path)

    click(page, ".notice button:has-text('</script><b>')")

    assert texts(page, "#labels div") == ["</script><b>", "variables", "variables"]
    assert texts(page, "b, img") == []
    assert page.title() == f"</title><b>, seed {seed} · safepoint"
    assert text(page, "#event strong") == "</script><b>"
    assert not re.search(r"https?:|<link|\bsrc=\"", path.read_text("utf-8"))


def test_the_work_for_a_frame_depends_on_the_screen_and_not_on_200_000_events(visit, tmp_path):
    params = {"compilers": 3, "polls": 20_000, "collections": 5000}
    page = visit(page_of(record(tmp_path, "stress", params=params), tmp_path))
    page.evaluate(COUNT_DRAWING)

    keys = [*"0]+++++++++++x", "End"]
    drawn = [press(page, key) or page.evaluate("[drawn, (drawn = 0)][0]") for key in keys]

    assert int(figures(page)["events"].replace(",", "")) > 200_000
    assert 0 < max(drawn) < 20_000
    assert page.locator("*").count() < 1000
    assert "exit" in text(page, ".row.chosen")


def test_a_trace_cut_off_before_any_step_still_opens(visit, tmp_path):
    path = record(tmp_path, "stress")
    path.write_bytes(path.read_bytes().splitlines()[0])
    page = visit(page_of(path, tmp_path))

    press(page, *"+]xvnp/a")
    page.reload()

    assert text(page, "#verdict") == "? inconclusive"


def test_a_trace_that_is_too_long_to_draw_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tracker, "MAX_KEPT_EVENTS", 50)

    with pytest.raises(sp.InputError, match="over 50 events"):
        page_of(record(tmp_path, "stress"), tmp_path)
