"""The page of `ir -o`, in Chromium, with real keys and clicks."""

import subprocess
from pathlib import Path

import pytest
from browser import back, click, press, search, settle, text, texts
from installed import real_node

import safepoint as sp

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "memory_order.js"
TURBO = ROOT / "tests" / "data" / "node" / "turbo"
LOOP = "for (let i = 0; i < n; i++) if (i & 1) o.a = i; else t = t + o.b | 0;\n"

# For each column, the ids of the nodes that can be seen in it.
IN_SIGHT = """() => [...document.querySelectorAll(".view")].map(view => {
  const frame = view.getBoundingClientRect();
  return [...view.querySelectorAll(".node")].filter(node => {
    const { x, y, width, height } = node.getBoundingClientRect();
    const [across, down] = [x + width / 2, y + height / 2];
    return across > frame.left && across < frame.right && down > frame.top && down < frame.bottom;
  }).map(node => Number(node.dataset.id));
})"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    long = f"function f(o, n) {{ let t = 0;\n{LOOP * 6}return t; }} f({{a: 1, b: 2}}, 2);"
    (folder / "long.js").write_text(long)
    sp.ir(folder / "long.js", model="all").save(folder / "long.html")
    sp.ir(EXAMPLE, "straight", model="all").save(folder / "straight.html")
    sp.ir(TURBO / "alias_fields.turbo.json").save(folder / "v8.html")
    return folder


def node(label, column=1):
    return f"section:nth-child({column}) .node:has(title:text('{label}'))"


def labels(page, selector):
    return [title.partition(" : ")[0] for title in texts(page, f"{selector} > title")]


def edges(page, heading):
    """What the footer lists as inputs or users, without the ids."""
    listed = texts(page, f"footer .row small:has-text('{heading}') button")
    return [f"{kind} {label}" for kind, _, label in (each.split(" ", 2) for each in listed)]


def picture(page):
    ticks = page.eval_on_selector_all("input", "all => all.map(i => [i.checked, i.value])")
    return ticks, page.inner_html("main"), text(page, "footer"), text(page, "#matches")


def test_search_takes_typing_counts_its_matches_and_lets_tab_go(visit, pages):
    page = visit(pages / "straight.html")

    press(page, "/", *"storx", "Backspace", "ArrowLeft", "ArrowRight", "e")
    assert (page.input_value("#find"), text(page, "#matches")) == ("store", "10 matches")
    assert text(page, "[aria-pressed=true]") == "GraphBuilder"
    assert page.locator(".node.found").count() == 10
    press(page, "Enter", "Enter", "Enter", "Shift+Enter")
    assert (text(page, "#matches"), labels(page, ".chosen")) == ("2 of 10", ["StoreGlobal[x]"])
    press(page, "z")
    assert text(page, "#matches") == "no match"
    press(page, "Tab")
    assert page.evaluate("document.activeElement.id") == "show-source"


@pytest.mark.parametrize(
    ("file", "address", "words", "hint", "label"),
    [
        ("v8", "#phase=V8.TFLoadElimination", "CheckMaps", "6 hidden: show with Checks", "CheckM"),
        ("straight", "", "[255]", "5 hidden: show with Constants", "Constant[255]"),
        ("straight", "#phase=Scheduling", "LoadG", "found after LoopPeeling", "LoadGlobal"),
        ("straight", "#models=c2", "Exit", "found in graal", "Exit"),
    ],
    ids=["check", "constant", "other phase", "other model"],
)
def test_search_leads_to_a_match_that_is_hidden(visit, pages, file, address, words, hint, label):
    page = visit(pages / f"{file}.html", address)

    search(page, words)
    assert text(page, "#matches button") == hint
    press(page, "Enter")

    assert labels(page, ".chosen")[0].startswith(label)


@pytest.mark.parametrize(
    ("file", "label", "source", "line", "on_line"),
    [
        ("straight", "LoadGlobal", "  const y = x;", 8, {"StoreGlobal[x]"}),
        ("v8", "JSLoadNamed[w]", "  const w = a.w;", 4, {"JSSetNamedProperty[v]"}),
    ],
)
def test_nodes_and_lines_lead_to_each_other(visit, pages, file, label, source, line, on_line):
    page = visit(pages / f"{file}.html", width=960)
    height = page.locator(".view").first.bounding_box()["height"]

    click(page, node(label))
    click(page, "footer button.code")
    assert text(page, ".line.current") == source
    assert page.locator(".view").first.bounding_box()["height"] == height > 380
    click(page, f"[data-line='{line}']")
    assert set(labels(page, ".on-line")) == on_line
    press(page, "ArrowUp")
    assert page.get_attribute(".line.current", "data-line") == str(line - 1)


def test_an_inlined_function_is_shown_with_its_own_lines(visit, tmp_path):
    script = "function unused() {}\nfunction get(o) {\n  return o.x;\n}\n"
    (path := tmp_path / "s.js").write_text(f"{script}const f = o => get(o) + 1; f({{x: 1}});")
    sp.ir(path, "f").save(tmp_path / "page.html")
    page = visit(tmp_path / "page.html", "#source")

    click(page, node("LoadField[x]"))

    assert texts(page, "#source h2, .line.current") == ["get, inlined", "  return o.x;"]


def test_a_file_with_raw_bytes_opens_and_keeps_its_fields_apart(visit, tmp_path):
    names = ["错误", "错别", "a, b", "a, c", "x>y", "x>z"]
    script = f"""function f(o) {{
      o.s = "错误"; return {" + ".join(f'o["{name}"]' for name in names)}; }}
    const make = () => ({{s: "", {", ".join(f'"{name}": 1' for name in names)}}});
    %PrepareFunctionForOptimization(f); f(make()); f(make());
    %OptimizeFunctionOnNextCall(f); f(make());"""
    flags = ["--allow-natives-syntax", "--trace-turbo", "--trace-turbo-filter=f", "-e", script]
    subprocess.run([real_node(26), *flags], cwd=tmp_path, check=True, capture_output=True)
    sp.ir(next(tmp_path.glob("turbo-f-*.json"))).save(tmp_path / "page.html")
    page = visit(tmp_path / "page.html", "#phase=V8.TFInlining&zoom=0.3")

    assert {f"LoadField[{name}]" for name in names} <= set(labels(page, ".node"))
    assert "JSLoadNamed[错误]" in labels(page, ".removed")


def test_a_node_is_described_as_it_is_in_the_column_that_was_clicked(visit, pages):
    page = visit(pages / "straight.html", "#phase=LoadElimination&models=turbofan")

    click(page, node("Return", column=1))
    before = edges(page, "Inputs")
    page.reload()
    assert edges(page, "Inputs") == before
    click(page, node("Return", column=2))

    assert (before[0], edges(page, "Inputs")[0]) == ("value: LoadGlobal[x]", "value: Constant[42]")


def test_the_footer_lists_the_real_edges_while_checks_are_hidden(visit, pages):
    page = visit(pages / "v8.html", "#phase=V8.TFLoadElimination")

    click(page, node("LoadField[w]"))
    hidden = edges(page, "Inputs"), edges(page, "Users")
    assert "through hidden checks" in text(page, "section:first-child .shortcut.near >> nth=0")
    click(page, "footer button.unseen")
    assert page.is_checked("#checks")
    assert labels(page, ".chosen")[0].startswith("CheckMaps")
    click(page, node("LoadField[w]"))

    assert (edges(page, "Inputs"), edges(page, "Users")) == hidden


def test_reload_and_back_bring_the_view_and_its_controls_back(visit, pages):
    page = visit(pages / "straight.html")
    first = picture(page)
    for control in ("#checks", "#constants", "#show-source", "[value=c2]", "[value=control]"):
        click(page, control)
    press(page, "ArrowRight", "ArrowDown")
    search(page, "a&b=#")
    last = picture(page)

    page.reload()
    assert picture(page) == last != first
    page.goto("about:blank")
    back(page)
    assert picture(page) == last
    for _ in range(6):
        back(page)
    assert picture(page) == first


def test_an_address_that_makes_no_sense_opens_the_page_as_usual(visit, pages):
    page = visit(pages / "straight.html", "#phase=%&models=x&node=c2:999&zoom=-1&line=x&near=9:9")

    assert (len(texts(page, "section")), text(page, "footer")) == (5, "HotSpot C2 has no node 999.")


def test_a_model_that_lacks_a_phase_says_so_and_shows_no_change(visit, pages):
    page = visit(pages / "long.html", "#phase=LoopPeeling&models=c2")
    assert page.locator(".new").count() > 0

    press(page, "ArrowRight")

    assert texts(page, ".heading small")[:2] == ["has no such phase", "12 loads, 12 stores"]
    assert page.locator(".new, .removed, footer button").count() == 0


def test_the_page_says_where_a_load_went(visit, pages):
    page = visit(pages / "straight.html")
    fate = "emoved by LoadElimination. Its users take 6 Constant[42] instead."

    click(page, node("LoadGlobal"))
    assert text(page, ".fate") == f"Later r{fate}"
    press(page, *["ArrowRight"] * 7)
    assert text(page, ".fate") == f"R{fate}"
    click(page, ".fate button")
    assert texts(page, ".heading small")[::3] == ["before LoadElimination", "after LoadElimination"]
    assert labels(page, ".removed") == labels(page, ".chosen") == ["LoadGlobal[x]"]
    press(page, "Escape")
    assert texts(page, "footer button") == ["9 LoadGlobal[x] → 6 Constant[42]"]
    press(page, "ArrowRight", "ArrowRight")
    click(page, ".removed")
    assert text(page, ".fate") == "Removed by DeadStoreElimination. Nothing takes its place."


@pytest.mark.parametrize("models", ["turbofan", "click,c2,firm,graal,turbofan"])
def test_the_columns_stay_on_one_place_as_one_scrolls_and_phases_pass(visit, pages, models):
    page = visit(pages / "long.html", f"#phase=Peepholes&models={models}&source", width=960)
    graphs = sp.ir(pages / "long.js", model=models.split(",")).models

    def lines():
        """The lines that every column shows a node of."""
        shown = [graphs[name] for name in models.split(",")] * 2
        line_of = [{n.id: n.line for phase in phases for n in phase.nodes} for phases in shown]
        seen = zip(page.evaluate(IN_SIGHT), line_of, strict=False)
        return set.intersection(*({line[id] for id in ids} for ids, line in seen)) - {0}

    page.locator(".view").last.evaluate("view => view.scrollTo(0, view.scrollHeight * 0.7)")
    page.locator(".view").last.evaluate("view => view.scrollBy(view.scrollWidth / 3, 0)")
    settle(page)
    place = lines()
    press(page, "ArrowRight")
    peeled = lines()
    page.reload()

    assert min(place) > 4
    assert place & peeled & lines()
    click(page, "[data-line='3']")
    assert 3 in lines()


def test_the_first_view_shows_the_anti_dependence_and_two_kinds_of_chain(visit, pages):
    page = visit(pages / "straight.html")
    look = "path => ['stroke', 'strokeDasharray'].map(name => getComputedStyle(path)[name])"
    memory, effect = (page.eval_on_selector(f"main .{k} path", look) for k in ("memory", "effect"))

    assert labels(page, "main .implied") == ["implied anti-dependence: #9 to #11"] * 2
    assert set(memory).isdisjoint(effect)
    click(page, node("LoadGlobal"))
    assert edges(page, "Users") == ["value: Return"]
    assert "may not run after 11 StoreGlobal[x]" in text(page, "footer")


def test_nodes_and_their_edges_are_reached_by_keyboard(visit, pages):
    page = visit(pages / "straight.html")

    page.focus("#larger")
    press(page, "Tab", "Tab", "Enter", "ArrowDown", "ArrowDown")
    assert labels(page, "section:nth-child(2) .chosen") == ["LoadGlobal[x]"]
    press(page, "Enter", "Tab", "Tab", "Enter")
    assert text(page, "footer b") == "8 StoreGlobal[x]"
    press(page, "ArrowUp")
    assert text(page, "footer b") == "0 Start"


def test_only_the_surroundings_of_a_node_are_drawn_when_asked(visit, pages):
    page = visit(pages / "long.html", "#models=c2&zoom=0.1")
    whole = page.locator(".node").count()

    press(page, "ArrowDown")
    click(page, "#focus")

    assert page.locator(".node").count() <= 24 < whole


def test_a_step_paints_only_what_is_near_the_window(visit, pages):
    page = visit(pages / "long.html", "#phase=Peepholes&checks")

    press(page, "ArrowRight")

    nodes = sum(int(line.split()[0]) for line in texts(page, ".heading small:last-child"))
    assert 0 < page.locator(".node").count() < nodes / 8


def test_the_page_steps_through_five_models_and_keeps_text_as_text(visit, tmp_path):
    markup = "</script><img src=x onerror=oops()>"
    script = f"var x = 0, s; function f() {{ x = 42; const y = x; s = '{markup}'; return y; }}"
    (path := tmp_path / "<b>.js").write_text(script + "s = 1; s = 'a'; f();")
    sp.ir(path, model="all").save(tmp_path / "page.html")
    page = visit(tmp_path / "page.html", "#source")

    assert texts(page, "h2") == ["Click's thesis", "HotSpot C2", "libFirm", "Graal", "TurboFan"]
    assert text(page, "h1").endswith("<b>.js")
    assert labels(page, ".node").count("LoadGlobal[x]") == 5
    click(page, ".role-memory")
    assert text(page, "footer b").endswith(" StoreGlobal[x]")
    click(page, "#constants")
    assert sum("<img" in label for label in labels(page, ".node")) == 5
    click(page, "#legend [value=control]")
    assert page.locator("main .edge.control").count() == 0 < page.locator("main .memory").count()
    click(page, "#phases :text('Scheduling')")
    assert "LoadGlobal[x]" not in labels(page, ".node")
    press(page, "ArrowRight")
    assert (page.locator("main pre").count(), page.locator("img").count()) == (5, 0)
