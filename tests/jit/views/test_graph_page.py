import json
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

import safepoint as sp
from safepoint.jit.views.page import page_data
from safepoint.pages import DRAWING, GRAPHS, assets

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "memory_order.js"
NODE = ROOT / "tests" / "data" / "node"

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")

# For each graph: its width, and whatever overlaps or points the wrong way.
INSPECT = """
const results = data.models.flatMap(model => [0, -1].map(at => {
  const [boxes, wires] = boxesAndWires(nodesOf(data, model.phases.at(at).whole), {});
  const { width } = layout(boxes, wires, 600), faults = [], rows = [];
  for (const box of boxes) (rows[box.top] ??= []).push(box);
  const isInside = (x, box, margin) => Math.abs(x - box.x) < box.width / 2 + margin;
  for (const box of boxes) {
    if (!(box.x - box.width / 2 >= 0 && box.x + box.width / 2 <= width)) faults.push("outside");
    const others = rows[box.top].filter(other => other !== box);
    if (others.some(other => isInside(other.x, box, other.width / 2))) faults.push("overlap");
  }
  for (const { from, to, isBack, runs } of wires) {
    if (isBack ? !/Phi|Loop|Region|Block/.test(to.label) : from.y >= to.y) faults.push("upwards");
    for (const { x, top, bottom } of runs) {
      const passed = rows.slice(top, bottom + 1).flat();
      if (passed.some(box => isInside(x, box, 0))) faults.push("edge through a node");
    }
  }
  return { width, faults };
}));
console.log(JSON.stringify(results));
"""


def inspect(graphs):
    program = f"const data = {json.dumps(page_data(graphs.history))};"
    program += assets(GRAPHS, *DRAWING) + INSPECT
    done = subprocess.run(["node"], input=program.encode(), stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


@needs_node
@pytest.mark.parametrize(
    ("path", "function"),
    [
        (EXAMPLE, "loop"),
        (NODE / "programs" / "40_nbody.js", "advance"),
        (NODE / "turbo" / "loop_fields.turbo.json", None),
    ],
    ids=["small", "nested loops", "real"],
)
def test_nothing_overlaps_and_only_back_edges_go_up(path, function):
    results = inspect(sp.ir(path, function, model="all"))

    assert [result["faults"] for result in results] == [[]] * len(results)


@needs_node
def test_a_long_function_makes_a_tall_picture_and_not_a_wide_one(tmp_path):
    body = "for (let i = 0; i < n; i++) if (i & 1) o.a = i; else t += o.b;" * 40
    script = f"function f(o, n) {{ let t = 0; {body} return t; }} f({{a: 1, b: 2}}, 2);"
    (path := tmp_path / "long.js").write_text(script)

    for result in inspect(sp.ir(path, optimize=False)):
        assert (result["faults"], result["width"] < 1400) == ([], True)


@needs_node
def test_the_pictures_in_the_manual_are_current():
    pictures = runpy.run_path(str(ROOT / "docs" / "draw_graphs.py"))["pictures"]()

    stale = [path.name for path, text in pictures.items() if path.read_text("utf-8") != text]

    assert stale == [], "run python docs/draw_graphs.py"


def test_the_page_names_nothing_outside_itself():
    page = sp.ir(EXAMPLE, "straight").render("html")

    assert [word for word in ("http:", "https:", " src=", " href=", "url(") if word in page] == []
