"""python docs/draw_graphs.py: draws the pictures of sea-of-nodes.md again. It needs node."""

import json
import subprocess
from pathlib import Path

import safepoint as sp
from safepoint.jit.views.page import page_data
from safepoint.pages import DRAWING, GRAPHS, assets

DOCS = Path(__file__).parent
EXAMPLE = DOCS.parent / "examples" / "memory_order.js"

# For each file: the function, whether it is optimised, and the model and phase of each panel.
BUILT, FLOATED, SCHEDULED = "GraphBuilder", "FloatingReads", "Scheduling"
PICTURES = {
    "graph-click": ("straight", False, [("click", BUILT), ("click", SCHEDULED)]),
    "graph-c2": ("straight", False, [("c2", BUILT), ("c2", SCHEDULED)]),
    "graph-firm": ("straight", False, [("firm", BUILT)]),
    "graph-graal": ("straight", False, [("graal", BUILT), ("graal", FLOATED)]),
    "graph-turbofan": ("straight", False, [("turbofan", BUILT)]),
    "graph-optimised": (
        "straight",
        True,
        [("turbofan", p) for p in (BUILT, "LoadElimination", "DeadStoreElimination")],
    ),
    "graph-diamond": ("diamond", False, [("c2", BUILT), ("turbofan", BUILT)]),
    "graph-loop": ("loop", False, [("click", BUILT), ("c2", BUILT)]),
}

# The page's own code draws each panel. This puts them in a row, with captions and a legend.
COMPOSE = """
function compose({ data, panels }) {
  const pieces = [], kinds = new Set();
  let x = 12, height = 0;
  for (const [name, after] of panels) {
    const model = data.models.find(each => each.name === name);
    const nodes = nodesOf(data, model.phases.find(each => each.name === after).outline);
    // The manual shows only the edges that each graph has.
    nodes.forEach(node => (node.inputs = node.inputs.filter(edge => edge.kind.name != "implied")));
    nodes.forEach(node => node.inputs.forEach(edge => kinds.add(edge.kind)));
    const graph = arrange(nodes), room = Math.max(graph.width, 190);
    const caption = (y, words) =>
      svg`<text class="words" x="${x + room / 2}" y="${y}" text-anchor="middle">${words}</text>`;
    pieces.push(
      caption(22, model.title),
      caption(38, `after ${after}`),
      svg`<g transform="translate(${x + (room - graph.width) / 2} 44)">`,
      drawGraph(graph),
      "</g>",
    );
    [x, height] = [x + room + 20, Math.max(height, graph.height + 44)];
  }
  for (const [row, kind] of data.kinds.filter(each => kinds.has(each)).entries()) {
    const words = `<text class="words" x="52" y="10">${kind.words}</text>`;
    pieces.push(`<g transform="translate(${x} ${58 + row * 20})">${drawSample(kind)}${words}</g>`);
  }
  return { width: x + 165, height, body: pieces.join("\\n") };
}
"""
FRAME = """<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">
<style>
{style}.words {{ font: 12px sans-serif; fill: var(--ink); }}
</style>
<rect width="100%" height="100%" rx="6" style="fill: var(--paper)"/>
{body}
</svg>
"""


def pictures() -> dict[Path, str]:
    jobs = []
    for function, optimize, panels in PICTURES.values():
        graphs = sp.ir(EXAMPLE, function, model=[model for model, _ in panels], optimize=optimize)
        jobs.append({"data": page_data(graphs.history), "panels": panels})
    program = assets(GRAPHS, *DRAWING) + COMPOSE
    program += f"console.log(JSON.stringify({json.dumps(jobs)}.map(compose)));"
    done = subprocess.run(["node"], input=program.encode(), stdout=subprocess.PIPE, check=True)
    return {
        DOCS / "images" / f"{name}.svg": FRAME.format(style=assets(GRAPHS, "graph.css"), **drawn)
        for name, drawn in zip(PICTURES, json.loads(done.stdout), strict=True)
    }


if __name__ == "__main__":
    for path, text in pictures().items():
        path.write_text(text, "utf-8", newline="\n")
