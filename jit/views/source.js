// The source beside the graphs. A line leads to its nodes, and a node to its line.

const sourceLines = new Map(
  data.sources.flatMap(({ first, lines }) => lines.map((text, at) => [first + at, text])),
);
const linesWithNodes = new Set(data.nodes.map(row => row[7]));

function chooseLine(line, how) {
  change({ line, chosen: null }, how);
}

function fillSource() {
  const pane = element("source");
  for (const [index, { name, first, lines }] of data.sources.entries()) {
    if (index) pane.append(make("h2", {}, `${name || "(anonymous)"}, inlined`));
    for (const [at, text] of lines.entries()) {
      const line = make("div", { className: "line" }, make("code", {}, text));
      line.dataset.line = first + at;
      line.classList.toggle("linked", linesWithNodes.has(first + at));
      line.onclick = () => chooseLine(first + at, JUMP);
      pane.append(line);
    }
  }
}

// The chosen line, or that of the chosen node.
function currentLine() {
  const column = chosenColumn();
  if (!column) return state.line;
  const phases = [column.phase, ...column.model.phases];
  const holding = phases.find(phase => graphOf(phase.whole).has(state.chosen.id));
  return holding ? graphOf(holding.whole).get(state.chosen.id).line : 0;
}

function moveLine(direction) {
  const lines = [...sourceLines.keys()].filter(line => linesWithNodes.has(line));
  const next = lines[lines.indexOf(currentLine()) + direction];
  if (next) chooseLine(next, STEP);
}

function markSource() {
  const line = currentLine();
  for (const each of element("source").querySelectorAll(".current")) each.classList.remove("current");
  const marked = element("source").querySelector(`[data-line="${line}"]`);
  marked?.classList.add("current");
  marked?.scrollIntoView({ block: "nearest" });
}
