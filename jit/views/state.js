// The page's data, what the reader has asked to see of it, and the columns that follow from that.
// Every control calls `change`, and is then set from `state`, so that the two cannot disagree.

const element = id => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const MOST_SIDE_BY_SIDE = 5000; // With more nodes than this, the page opens with one model.

const hasListings = data.models.every(model => model.listings);
const steps = hasListings ? [...data.steps, "Blocks"] : data.steps;
const isHuge = data.models.at(-1).phases[0].outline.length > MOST_SIDE_BY_SIDE;
const firstModels = isHuge ? data.models.slice(-1) : data.models;
for (const phase of data.models.flatMap(model => model.phases)) {
  phase.removed = new Map(phase.removed);
}

const state = {
  step: 0,
  models: firstModels,
  hidden: [], // Kinds of edge.
  checks: false,
  constants: false,
  source: false,
  zoom: null,
  find: "",
  chosen: null, // A node: its `model` and `id`, and whether it was chosen in the column `isBefore`.
  line: 0, // A line of the source. It is never chosen together with a node.
  isFocused: false,
};

// Builds an element. Strings become text, so nothing from the script is ever markup.
function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const button = (text, onclick, className = "") => make("button", { onclick, className }, text);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

const graphs = new Map();

// A graph's nodes by id.
function graphOf(rows) {
  if (!graphs.has(rows)) graphs.set(rows, new Map(nodesOf(data, rows).map(n => [n.id, n])));
  return graphs.get(rows);
}

// At a step that it lacks, a model keeps its latest graph.
function columnAt(model, step) {
  const index = Math.max(
    0,
    model.phases.findLastIndex(phase => phase.step <= step),
  );
  const phase = model.phases[index],
    isListing = step === data.steps.length;
  const previous = phase.step === step ? model.phases[index - 1] : undefined;
  return { model, phase, previous, isListing, isLacking: !isListing && phase.step !== step };
}

// The models side by side; or, if only one is shown, its graph before and after the phase.
function columnsAt(step) {
  const current = state.models.map(model => columnAt(model, step));
  if (current.length !== 1 || !current[0].previous) return current;
  const { model, previous, phase } = current[0];
  return [{ model, phase: previous, next: phase, isBefore: true }, current[0]];
}

const wholeOf = column => graphOf(column.phase.whole);
const shownRows = column => (state.checks ? column.phase.whole : column.phase.outline);

// The phase that removes a node: the next to do so after `phase`, or else the last before it.
function removalOf(model, phase, id) {
  const removals = model.phases.filter(each => each.removed.has(id));
  return removals.find(each => each.step > phase.step) ?? removals.at(-1);
}

const phaseBefore = (model, phase) => model.phases[model.phases.indexOf(phase) - 1];

function usersOf(graph, id) {
  return [...graph.values()].flatMap(user =>
    user.inputs.filter(edge => edge.source === id).map(({ kind }) => ({ node: user, kind })),
  );
}

// The nodes that stand for the chosen one in a column: itself, or what is left of it.
function standIns({ model, phase, previous }) {
  if (state.chosen?.model !== model) return [];
  const id = state.chosen.id,
    graph = graphOf(phase.whole);
  if (graph.has(id)) return [id];
  if (!previous || !phase.removed.has(id)) return [];
  if (phase.removed.get(id) !== null) return [phase.removed.get(id)];
  return usersOf(graphOf(previous.whole), id)
    .map(({ node }) => node.id)
    .filter(user => graph.has(user));
}

// V8 runs some phases twice.
const stepNames = steps.map((name, step) => {
  const earlier = steps.slice(0, step).filter(each => each === name).length;
  return earlier ? `${name}.${earlier + 1}` : name;
});

function stateAsFields() {
  const { chosen } = state,
    names = models => models.map(model => model.name).join() || "none";
  return {
    phase: stepNames[state.step],
    models: names(state.models) !== names(firstModels) && names(state.models),
    node: chosen && `${chosen.model.name}:${chosen.id}`,
    before: chosen?.isBefore,
    only: state.isFocused,
    line: state.line || null,
    hide: state.hidden.join(),
    checks: state.checks,
    constants: state.constants,
    source: state.source,
    find: state.find,
    zoom: state.zoom && Number(state.zoom.toFixed(3)),
  };
}

// An address may be edited by hand, or be that of an older page. What is unknown is ignored.
function stateFromFields(fields) {
  const listed = name => fields.get(name)?.split(",") ?? [];
  const named = data.models.filter(model => listed("models").includes(model.name));
  const models = named.length || fields.get("models") === "none" ? named : firstModels;
  const [, name, id] = /^(.*):(\d+)$/.exec(fields.get("node")) ?? [];
  const model = models.find(each => each.name === name);
  return {
    step: Math.max(0, stepNames.indexOf(fields.get("phase"))),
    models,
    chosen: model ? { model, id: Number(id), isBefore: fields.has("before") } : null,
    isFocused: fields.has("only"),
    line: (!model && Number(fields.get("line"))) || 0,
    hidden: listed("hide"),
    checks: fields.has("checks"),
    constants: fields.has("constants"),
    source: fields.has("source"),
    find: fields.get("find") ?? "",
    zoom: Number(fields.get("zoom")) > 0 ? allowedZoom(Number(fields.get("zoom"))) : null,
  };
}

const allowedZoom = zoom => Math.max(0.05, Math.min(zoom, 3));
