"""`ir`: the command, the page's layout beside Graphviz's, and a step through its phases."""

import json
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from measure import SAFEPOINT, Cost, Row, call, command

import safepoint as sp
from safepoint.jit.views.page import page_data
from safepoint.pages import DRAWING, GRAPHS, assets

LOOP = "for (let i = 0; i < n; i++) if (i & 1) o.a = i; else t = t + o.b | 0;\n"
DRAW = """
const nodes = nodesOf(data, data.models[0].phases[0].whole);
console.log(drawGraph(arrange(nodes)));
"""
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def script(scratch: Path, loops: int) -> Path:
    path = scratch / f"loops{loops}.js"
    path.write_text(
        f"function f(o, n) {{ let t = 0; {LOOP * loops} return t; }} f({{a: 1, b: 2}}, 2);"
    )
    return path


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    small, large = script(scratch, 4), script(scratch, 40)
    for feature, options in (("ir, as text", []), ("ir, a page", ["-o", scratch / "page.html"])):
        costs = [command([SAFEPOINT, "ir", path, *options]) for path in (small, large)]
        growth = costs[1].seconds / costs[0].seconds
        yield Row(f"{feature}, 4 loops", "command", costs[0], growth=growth)
    if shutil.which("node") and shutil.which("dot"):
        yield from (layout(path) for path in ([small] if quick else [small, script(scratch, 8)]))
    if (chromium := shutil.which("chromium")) and find_spec("playwright"):
        yield stepping(script(scratch, 22), chromium)


def layout(path: Path) -> Row:
    graphs = sp.ir(path).after("first")
    graphs.save(dot := path.with_suffix(".dot"))
    program = path.with_suffix(".draw.js")
    data = f"const data = {json.dumps(page_data(graphs.history))};\n"
    program.write_text(data + assets(GRAPHS, *DRAWING) + DRAW, "utf-8")
    feature = f"Lay out and draw {len(graphs.phases[0].nodes):,} nodes"
    peer = command(["dot", "-Tsvg", dot], repeat=1)
    return Row(feature, "the page's script, in node", command(["node", program]), "dot", peer, 2)


def stepping(path: Path, chromium: str) -> Row:
    """From the key to the frame after it, with no pause in which to prepare the next phase."""
    from playwright.sync_api import sync_playwright

    graphs = sp.ir(path, model="all")
    graphs.save(file := path.with_suffix(".html"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(f"{file.absolute().as_uri()}#checks")
        page.evaluate(PAINTED)

        def step() -> None:
            page.keyboard.press("ArrowRight")
            page.evaluate(PAINTED)

        slowest = max(call(step, repeat=1).seconds for _ in graphs.phases)
    feature = f"The slowest step of a phase, {len(graphs.phases[0].nodes):,} nodes in five models"
    return Row(feature, "the page, in Chromium", Cost(slowest))
