// The footer: the chosen node, the chosen line, or else what the phase removed.
// It always speaks of the whole graph, whatever the picture leaves out.

const MOST_LISTED = 6;
const HELP =
  "Edges run from an input to its user. Click a node, or move with ↑ and ↓; Enter then leads to " +
  "its edges. ← and → step through the phases. A dot marks a new node, and ✕ one that is removed.";

const nameOf = node => `${node.id} ${shortened(node.label, 36)}`;
const isImplied = ({ kind }) => kind.name === "implied";

// Each item makes a button. A long list shows its beginning until the rest is asked for.
function listOf(title, items, none = "") {
  const [first, rest] = [items.slice(0, MOST_LISTED), items.slice(MOST_LISTED)];
  const more = button(`and ${rest.length} more`, () => {
    const others = rest.map(item => item());
    more.replaceWith(...others);
    others[0].focus();
  });
  const end = rest.length ? more : !items.length && none;
  return (items.length || none) && make("small", {}, `${title} `, ...first.map(item => item()), end);
}

// A button that leads to a node of a column.
function nodeLink(column, node, prefix = "") {
  const isHidden = !graphOf(shownRows(column)).has(node.id);
  const made = button(prefix + nameOf(node), () => visit(column, node.id), isHidden ? "unseen" : "");
  made.title = isHidden ? `${node.label}: hidden until Checks is on` : node.label;
  return made;
}

// A button that leads to the phase that removed a node, with the graphs before and after it.
function removalLink(model, phase, id, text) {
  const before = { model, phase: phaseBefore(model, phase), isBefore: true };
  return button(text, () => visit(before, id, { step: phase.step, models: [model] }));
}

function fateOf(column, id) {
  const { model } = column,
    phase = removalOf(model, column.phase, id);
  if (!phase) return [];
  const isSeen = phase === column.next || (column.previous && phase === column.phase);
  const verb = phase.step > state.step ? "Later removed by " : "Removed by ";
  const by = isSeen && pictures[0]?.isBefore ? phase.name : removalLink(model, phase, id, phase.name);
  const successor = graphOf(phase.whole).get(phase.removed.get(id));
  if (successor) {
    const after = columns.find(each => each.model === model && each.phase === phase);
    const named = after ? nodeLink(after, successor) : nameOf(successor);
    return [verb, by, ". Its users take ", named, " instead."];
  }
  const users = usersOf(graphOf(phaseBefore(model, phase).whole), id);
  const readers = users.filter(({ kind }) => kind.name === "value");
  if (!readers.length) return [verb, by, ". Nothing takes its place."];
  const areGone = readers.every(({ node }) => phase.removed.has(node.id));
  return [verb, by, areGone ? ", with all that used its value." : "."];
}

function lineButton(line) {
  const text = sourceLines.get(line)?.trim();
  const open = () => change({ source: true, line, chosen: null }, JUMP);
  return text !== undefined && button(`line ${line}: ${shortened(text, 44)}`, open, "code");
}

function describeNode(column) {
  const { model, phase } = column,
    id = state.chosen.id,
    graph = wholeOf(column);
  const node = graph.get(id);
  if (!node) return describeAbsent(column, id);
  const inputs = node.inputs.map(({ source, kind }) => ({ node: graph.get(source), kind }));
  const users = usersOf(graph, id);
  const real = edges =>
    edges.filter(edge => !isImplied(edge)).map(e => () => nodeLink(column, e.node, `${e.kind.words}: `));
  const implied = edges => edges.filter(isImplied).map(edge => () => nodeLink(column, edge.node));
  const replaced = [...(column.previous ? phase.removed : [])].filter(([, by]) => by === id);
  const oldName = old => nameOf(graphOf(column.previous.whole).get(old));
  const only = make("input", { type: "checkbox", id: "focus", checked: state.isFocused });
  only.onchange = () => change({ isFocused: only.checked }, JUMP);
  return [
    make(
      "div",
      { className: "row" },
      titleOf(node),
      make("small", {}, `${model.title}, after ${phase.name}`),
      lineButton(node.line),
      make("label", {}, only, "Only its surroundings"),
    ),
    make("small", { className: "fate" }, ...fateOf(column, id)),
    listOf(
      "Takes the place of",
      replaced.map(([old]) => () => removalLink(model, phase, old, oldName(old))),
    ),
    make(
      "div",
      { className: "row" },
      listOf("Inputs", real(inputs), "none"),
      listOf("Users", real(users), "none"),
      listOf("No edge says so, but it may not run after", implied(users)),
      listOf("No edge says so, but it may not run before", implied(inputs)),
    ),
  ];
}

function titleOf(node) {
  const text = [`${node.id} ${node.label}`, node.type].filter(Boolean).join(" : ");
  return make("code", {}, make("b", {}, text));
}

function describeAbsent(column, id) {
  const { model, phase } = column;
  const holding = model.phases.filter(each => graphOf(each.whole).has(id));
  if (!holding.length) return [make("small", {}, `${model.title} has no node ${id}.`)];
  const [first] = holding,
    node = graphOf((holding.findLast(each => each.step < phase.step) ?? first).whole).get(id);
  const go = () => change({ step: first.step }, JUMP);
  const fate =
    first.step > phase.step ? ["Not made until ", button(first.name, go), "."] : fateOf(column, id);
  return [
    make("div", { className: "row" }, titleOf(node), lineButton(node.line)),
    make("small", { className: "fate" }, ...fate),
  ];
}

// Loads and stores are what a reader looks for, and frame states are not.
const ROLES = ["memory", "call", "check", "value", "control", "state"];
const byInterest = (a, b) => ROLES.indexOf(a.role) - ROLES.indexOf(b.role) || a.id - b.id;

function removedBy(model, phase, isWanted, textOf) {
  const before = phase.removed.size ? graphOf(phaseBefore(model, phase).whole) : new Map();
  const nodes = [...phase.removed.keys()].map(id => before.get(id)).filter(isWanted);
  return nodes.sort(byInterest).map(node => () => removalLink(model, phase, node.id, textOf(node)));
}

function describeLine() {
  const isOnLine = node => node.line === state.line;
  const rows = columns.flatMap(column => {
    if (column.isBefore) return [];
    const { model } = column,
      nodes = [...wholeOf(column).values()].filter(isOnLine).sort(byInterest);
    const gone = model.phases
      .filter(phase => phase.step <= column.phase.step)
      .flatMap(phase => removedBy(model, phase, isOnLine, n => `${nameOf(n)} by ${phase.name}`));
    const links = nodes.map(node => () => nodeLink(column, node));
    return [listOf(`${model.title}:`, links, "no node"), listOf("Removed:", gone)];
  });
  const text = `line ${state.line}: ${shortened(sourceLines.get(state.line)?.trim() ?? "", 120)}`;
  return [make("code", {}, make("b", {}, text)), ...rows];
}

function describePhase() {
  const rows = columns
    .filter(column => column.previous)
    .map(({ model, phase }) => {
      const textOf = node => {
        const successor = graphOf(phase.whole).get(phase.removed.get(node.id));
        return successor ? `${nameOf(node)} → ${nameOf(successor)}` : nameOf(node);
      };
      return listOf(`Removed in ${model.title}:`, removedBy(model, phase, Boolean, textOf));
    });
  const note = state.checks ? "" : " Checks are hidden, and edges lead through where they are.";
  return [...rows, make("span", { className: "aside" }, HELP + note)];
}

function showDetails() {
  const footer = element("details"),
    column = chosenColumn();
  const focused = footer.contains(document.activeElement) && document.activeElement;
  const parts = column ? describeNode(column) : state.line ? describeLine() : describePhase();
  footer.replaceChildren(...parts.filter(part => part && part.childNodes.length));
  footer.scrollTop = 0;
  if (focused) (element(focused.id) ?? (column ?? columns[0])?.view)?.focus();
}
