// The page's controls. A graph is laid out when it is first shown.

const element = id => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const view = document.querySelector("main");
const SMALLEST_FIT = 0.6; // Below this, labels are hard to read, so the page scrolls instead.
const SCROLLING_ZOOM = 0.8;
const NEIGHBOURS = 24;
const MOST_SIDE_BY_SIDE = 5000; // With more nodes than this, the page opens with one model.
const PAINTED_BEYOND = 1600; // Only what is this near the window is in the document.

const state = {
  step: 0,
  zoom: null,
  hidden: new Set(),
  off: new Set(),
  chosen: null,
  isFocused: false,
};
let columns = [];

// The models side by side; or, if only one is shown, its graph before and after the phase.
function chooseColumns() {
  const models = data.models.filter(model => !state.off.has(model.name));
  const isListing = state.step === data.steps.length;
  const indexIn = model => model.at[Math.min(state.step, data.steps.length - 1)];
  if (isListing) return models.map(model => ({ model, index: indexIn(model), isListing }));
  const current = models.map(model => ({ model, index: indexIn(model) }));
  if (current.length !== 1 || !current[0].index) return current;
  return [{ ...current[0], index: current[0].index - 1, isBefore: true }, current[0]];
}

function nodesAt(model, index) {
  const phase = model.phases[index];
  return nodesOf(data, element("checks").checked ? phase.whole : phase.outline);
}

function around(nodes, id) {
  const near = new Map(nodes.map(node => [node.id, []]));
  for (const node of nodes) {
    for (const { source, kind } of node.inputs) {
      if (state.hidden.has(kind.name)) continue;
      near.get(node.id).push(source);
      near.get(source).push(node.id);
    }
  }
  const isLeaf = new Set(nodes.filter(node => node.operand !== null).map(node => node.id));
  const found = new Set([near.has(id) ? id : nodes[0].id]);
  for (const each of found) {
    if (each !== id && isLeaf.has(each)) continue;
    for (const next of near.get(each)) if (found.size < NEIGHBOURS) found.add(next);
  }
  return found;
}

function heading({ model, index, isBefore }) {
  const phase = model.phases[index],
    previous = model.phases[index - 1];
  const count = key => {
    const change = previous ? phase[key] - previous[key] : 0;
    const noun = phase[key] === 1 ? key.slice(0, -1) : key;
    return `${phase[key]} ${noun}${change ? ` (${change > 0 ? "+" : "−"}${Math.abs(change)})` : ""}`;
  };
  const isElsewhere = isBefore || phase.name !== data.steps[state.step];
  const when = isElsewhere || columns.length <= 2 ? `after ${escaped(phase.name)}` : model.about;
  return `<div class="heading"><div><h2>${escaped(model.title)}</h2><small>${when}</small>
    <small>${count("loads")}, ${count("stores")}</small><small>${count("nodes")} in all</small></div></div>`;
}

function picture(column) {
  const { model, index } = column;
  column.nodes = nodesAt(model, index);
  if (column.isListing)
    return `<pre>${escaped(model.listings[Number(element("checks").checked)])}</pre>`;
  const isFocused = state.isFocused && state.chosen?.model === model;
  const only = isFocused ? around(column.nodes, state.chosen.id) : null;
  const before = index
    ? new Set(model.phases[index - 1].whole.map(row => data.nodes[row][0]))
    : null;
  const isNarrow = columns.length > 2 && column.nodes.length < 60;
  const options = {
    constants: element("constants").checked,
    hidden: state.hidden,
    only,
    before,
    isNarrow,
  };
  Object.assign(column, drawGraph(column.nodes, options));
  const name = escaped(`${model.title} after ${model.phases[index].name}`);
  return `<svg role="img" aria-label="${name}" viewBox="0 0 ${column.width} ${column.height}"></svg>`;
}

function paint() {
  const zoom = currentZoom(),
    top = view.scrollTop - PAINTED_BEYOND;
  const bottom = top + view.clientHeight + 2 * PAINTED_BEYOND;
  const clip = y => Math.min(Math.max(y, top / zoom), bottom / zoom);
  state.paintedAt = view.scrollTop;
  for (const { section, parts } of columns.filter(column => column.parts)) {
    const near = parts.filter(part => part.bottom * zoom > top && part.top * zoom < bottom);
    section.querySelector("svg").innerHTML = near.map(part => part.draw(clip)).join("");
  }
  highlight();
  markFound();
}

function render() {
  columns = chooseColumns();
  const sections = columns.map(column => `<section>${heading(column)}${picture(column)}</section>`);
  element("columns").innerHTML = sections.join("");
  columns.forEach((column, index) => (column.section = element("columns").children[index]));
  for (const button of element("phases").children) {
    button.setAttribute("aria-pressed", Number(button.value) === state.step);
  }
  resize();
}

function fittingZoom() {
  const room = view.clientWidth - 20;
  const needed = zoom => columns.reduce((sum, c) => sum + Math.max(c.width * zoom, 190), 0);
  let zoom = 1.25;
  while (zoom > 0.05 && needed(zoom) > room) zoom -= 0.01;
  return zoom;
}

function currentZoom() {
  const fitting = fittingZoom();
  return state.zoom ?? (fitting >= SMALLEST_FIT ? fitting : SCROLLING_ZOOM);
}

function resize() {
  const zoom = currentZoom();
  for (const { section, width, height } of columns) {
    section.querySelector("svg")?.setAttribute("width", width * zoom);
    section.querySelector("svg")?.setAttribute("height", height * zoom);
  }
  paint();
}

function highlight() {
  const { model, id } = state.chosen ?? {};
  let details = `<span class="aside">Edges run from an input to its user. A dot marks a node that this
    phase made. Click a node to follow its edges; the arrow keys step through the phases.</span>`;
  for (const column of columns) {
    const node = column.model === model && column.nodes.find(each => each.id === id);
    const near = new Set([id]);
    for (const edge of column.section.querySelectorAll(".edge")) {
      const ends = [Number(edge.dataset.from), Number(edge.dataset.to)];
      if (edge.classList.toggle("near", ends.includes(id))) ends.forEach(end => near.add(end));
    }
    for (const box of column.section.querySelectorAll(".node")) {
      box.classList.toggle("near", near.has(Number(box.dataset.id)));
      box.classList.toggle("chosen", Boolean(node) && Number(box.dataset.id) === id);
    }
    column.section.classList.toggle("picked", Boolean(node));
    if (node) details = describe(node, column.nodes);
  }
  element("details").innerHTML = details;
}

function describe(node, nodes) {
  const labels = new Map(nodes.map(each => [each.id, shortened(each.label, 30)]));
  const button = (id, kind) =>
    `<button value="${id}">${kind.words}: ${id} ${escaped(labels.get(id))}</button>`;
  const inputs = node.inputs.map(edge => button(edge.source, edge.kind));
  const uses = nodes.flatMap(user =>
    user.inputs.filter(edge => edge.source === node.id).map(edge => button(user.id, edge.kind)),
  );
  const title = escaped([`${node.id} ${node.label}`, node.type].filter(Boolean).join(" : "));
  return `<div class="row"><code><b>${title}</b></code><label><input type="checkbox" id="focus"
    ${state.isFocused ? "checked" : ""}>Only its surroundings</label></div>
    <small>Inputs ${inputs.join("") || "none"}</small><small>Users ${uses.join("") || "none"}</small>`;
}

function choose(model, id, scroll) {
  state.chosen = model && { model, id };
  if (state.isFocused) render();
  else highlight();
  if (scroll || state.isFocused) reveal();
}

function reveal() {
  const column = columns.findLast(each => each.model === state.chosen?.model);
  const box = column?.boxes?.find(each => each.node.id === state.chosen.id);
  if (!box) return;
  const picture = column.section.querySelector("svg").getBoundingClientRect();
  const frame = view.getBoundingClientRect(),
    zoom = currentZoom();
  view.scrollBy(
    picture.left + box.x * zoom - (frame.left + frame.width / 2),
    picture.top + box.y * zoom - (frame.top + frame.height / 2),
  );
  paint();
}

function matches() {
  const text = element("find").value.trim().toLowerCase().replace(/^#/, "");
  const isMatch = node =>
    /^\d+$/.test(text) ? node.id === Number(text) : node.label.toLowerCase().includes(text);
  const shown = columns.filter(column => text && !column.isListing && !column.isBefore);
  return shown.flatMap(column => column.nodes.filter(isMatch).map(({ id }) => ({ column, id })));
}

function markFound() {
  const found = matches();
  for (const column of columns) {
    const ids = new Set(found.filter(match => match.column === column).map(match => match.id));
    for (const box of column.section.querySelectorAll(".node")) {
      box.classList.toggle("found", ids.has(Number(box.dataset.id)));
    }
  }
}

function findNext() {
  const found = matches(),
    { model, id } = state.chosen ?? {};
  const at = found.findIndex(match => match.column.model === model && match.id === id);
  const next = found[(at + 1) % found.length];
  if (next) choose(next.column.model, next.id, true);
}

function goTo(step) {
  state.step = Math.max(0, Math.min(step, element("phases").children.length - 1));
  render();
  reveal();
}

function setZoom(zoom) {
  const before = currentZoom(),
    centre = [view.scrollLeft + view.clientWidth / 2, view.scrollTop];
  state.zoom = Math.max(0.05, Math.min(zoom, 3));
  resize();
  const ratio = state.zoom / before;
  view.scrollTo(centre[0] * ratio - view.clientWidth / 2, centre[1] * ratio);
}

function fillControls() {
  const tick = (value, text) =>
    `<label><input type="checkbox" value="${escaped(value)}" checked>${text}</label>`;
  const sample = kind => `<svg width="46" height="12" aria-hidden="true">${drawSample(kind)}</svg>`;
  const steps = data.models.every(model => model.listings) ? [...data.steps, "Blocks"] : data.steps;
  element("phases").innerHTML = steps
    .map((name, step) => `<button value="${step}">${escaped(name)}</button>`)
    .join("");
  const used = new Set(data.nodes.flatMap(row => row[6].filter((_, at) => at % 3 === 1)));
  element("legend").innerHTML = data.kinds
    .filter((_, index) => used.has(index))
    .map(kind => tick(kind.name, sample(kind) + kind.words))
    .join("");
  element("models").innerHTML = data.models
    .map(model => tick(model.name, escaped(model.name)))
    .join("");
  element("models").hidden = data.models.length === 1;
  element("warnings").innerHTML = data.warnings
    .map(text => `<p class="warning">${escaped(text)}</p>`)
    .join("");
  element("warnings").hidden = !data.warnings.length;
  element("source").textContent = data.source;
  if (data.models.at(-1).phases[0].outline.length > MOST_SIDE_BY_SIDE) {
    for (const input of [...element("models").querySelectorAll("input")].slice(0, -1)) {
      input.checked = false;
      state.off.add(input.value);
    }
  }
}

function listen() {
  const toggle =
    set =>
    ({ target }) => {
      target.checked ? set.delete(target.value) : set.add(target.value);
      render();
    };
  element("models").onchange = toggle(state.off);
  element("legend").onchange = toggle(state.hidden);
  element("checks").onchange = element("constants").onchange = render;
  element("show-source").onchange = ({ target }) => (element("source").hidden = !target.checked);
  element("phases").onclick = ({ target }) => target.value && goTo(Number(target.value));
  element("smaller").onclick = () => setZoom(currentZoom() / 1.25);
  element("larger").onclick = () => setZoom(currentZoom() * 1.25);
  element("fit").onclick = () => setZoom(fittingZoom());
  element("find").oninput = markFound;
  element("find").onkeydown = ({ key }) => key === "Enter" && findNext();
  element("columns").onclick = ({ target }) => {
    const box = target.closest(".node"),
      column = columns.find(c => c.section.contains(box));
    choose(column?.model, Number(box?.dataset.id), false);
  };
  element("details").onclick = ({ target }) => {
    if (target.id === "focus") {
      state.isFocused = target.checked;
      goTo(state.step);
    } else if (target.matches("button")) {
      choose(state.chosen.model, Number(target.value), true);
    }
  };
  document.onkeydown = event => {
    const change = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key === "Escape") choose(null);
    if (!change || event.altKey || event.target === element("find")) return;
    event.preventDefault();
    goTo(state.step + change);
  };
  window.onresize = resize;
  view.onscroll = () => Math.abs(view.scrollTop - state.paintedAt) > PAINTED_BEYOND / 2 && paint();
}

fillControls();
listen();
goTo(0);
