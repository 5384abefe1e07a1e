// The columns: their headings, their pictures, and the marks on those.

const SMALLEST_FIT = 0.6; // Below this, labels are hard to read, so the columns scroll instead.
const SCROLLING_ZOOM = 0.75;
const NARROWEST = 140,
  WIDEST_SHARE = 500,
  SCROLLBAR = 18;
const NEIGHBOURS = 24;
const KEPT_DRAWINGS = 20;
const PAINTED_BEYOND = 240; // Only what is this near the window is in the document.

let columns = [],
  pictures = [], // The columns that hold a drawing.
  zoom = 1;
const drawings = new Map();

function surroundings(graph, ids) {
  const near = new Map([...graph.keys()].map(id => [id, []]));
  for (const node of graph.values()) {
    for (const { source, kind } of node.inputs) {
      if (state.hidden.includes(kind.name)) continue;
      near.get(node.id).push(source);
      near.get(source).push(node.id);
    }
  }
  const found = new Set(ids);
  for (const each of found) {
    if (!ids.includes(each) && graph.get(each).operand !== null) continue;
    for (const next of near.get(each)) if (found.size < NEIGHBOURS) found.add(next);
  }
  return found;
}

// Layout is the slow part, and a phase often leaves a graph as it was, so drawings are kept.
function drawingOf(column) {
  const rows = shownRows(column),
    graph = graphOf(rows);
  const centres = state.isFocused ? standIns(column).filter(id => graph.has(id)) : [];
  const isNarrow = state.models.length > 2;
  const key = [rows, centres, state.hidden, state.constants, isNarrow].join(" ");
  const drawing =
    drawings.get(key) ??
    arrange([...graph.values()], {
      constants: state.constants,
      hidden: new Set(state.hidden),
      only: centres.length ? surroundings(graph, centres) : null,
      isNarrow: isNarrow && rows.length < 60,
    });
  drawings.delete(key);
  drawings.set(key, drawing);
  if (drawings.size > KEPT_DRAWINGS) drawings.delete(drawings.keys().next().value);
  return drawing;
}

let preparing = 0;

// While the reader looks at one phase, those on either side are laid out, a graph at a time.
function prepareNeighbours() {
  const near = [state.step + 1, state.step - 1].filter(step => step in data.steps);
  const waiting = near.flatMap(columnsAt);
  const next = () => {
    if (waiting.length) drawingOf(waiting.shift());
    if (waiting.length) preparing = setTimeout(next, 10);
  };
  clearTimeout(preparing);
  if (!isHuge) preparing = setTimeout(next, 100);
}

function whenOf({ model, phase, next, isLacking, isListing }) {
  if (isLacking) return "has no such phase";
  if (next) return `before ${next.name}`;
  return isListing || columns.length <= 2 ? `after ${phase.name}` : model.about;
}

function heading(column) {
  const { model, phase, previous, next } = column;
  const count = (key, noun) => {
    const change = previous ? phase[key] - previous[key] : 0;
    const sign = change > 0 ? "+" : "−";
    return counted(phase[key], noun) + (change ? ` (${sign}${Math.abs(change)})` : "");
  };
  const doomed = next?.removed.size;
  const nodes = count("nodes", "node") + (doomed ? `, ${doomed} to be removed` : " in all");
  const lines = [whenOf(column), `${count("loads", "load")}, ${count("stores", "store")}`, nodes];
  const small = lines.map(line => make("small", { title: line }, line));
  return make("div", { className: "heading" }, make("h2", {}, model.title), ...small);
}

function section(column) {
  const { model, phase, drawing } = column;
  column.view = make("div", { className: "view", tabIndex: 0, role: "group" });
  column.view.ariaLabel = `${model.title} after ${phase.name}`;
  if (drawing) {
    column.view.innerHTML = `<svg viewBox="0 0 ${drawing.width} ${drawing.height}"></svg>`;
    column.view.onscroll = () => scrolled(column);
    column.view.onclick = ({ target }) => clicked(column, target.closest(".node"));
  } else {
    column.view.append(make("pre", {}, model.listings[Number(state.checks)]));
  }
  column.section = make("section", {}, heading(column), column.view);
  column.section.classList.toggle("lacking", Boolean(column.isLacking));
  return column.section;
}

// Returns whether they are other columns than before.
function buildColumns() {
  const wanted = columnsAt(state.step);
  for (const column of wanted) column.drawing = column.isListing ? null : drawingOf(column);
  const isSame = (a, b) => Object.keys(a).every(key => a[key] === b[key]);
  if (wanted.length === columns.length && wanted.every((each, at) => isSame(each, columns[at]))) {
    return false;
  }
  const focused = columns.findIndex(column => column.view === document.activeElement);
  columns = wanted;
  pictures = columns.filter(column => column.drawing);
  element("columns").replaceChildren(...columns.map(section));
  if (focused >= 0) (columns[focused] ?? columns[0])?.view.focus();
  return true;
}

const roomFor = (column, zoom) => Math.max(column.drawing.width * zoom + SCROLLBAR, NARROWEST);

function fittingZoom() {
  const room = element("columns").clientWidth;
  const needed = zoom => pictures.reduce((sum, column) => sum + roomFor(column, zoom), 0);
  // A picture grows past its natural size only while all of it stays in sight.
  const fillings = pictures.map(({ view, drawing }) => view.clientHeight / drawing.height);
  let zoom = Math.max(0.9, Math.min(1.25, ...fillings));
  while (zoom > 0.05 && needed(zoom) > room) zoom -= 0.01;
  return zoom;
}

// Every column is always in sight. One that has too little room scrolls.
function sizeColumns() {
  const fitting = fittingZoom();
  zoom = state.zoom ?? (fitting >= SMALLEST_FIT ? fitting : SCROLLING_ZOOM);
  for (const column of pictures) {
    const room = roomFor(column, zoom);
    column.section.style.flexGrow = zoom > fitting ? Math.min(room, WIDEST_SHARE) : room;
    column.view.firstChild.setAttribute("width", column.drawing.width * zoom);
    column.view.firstChild.setAttribute("height", column.drawing.height * zoom);
  }
}

// The column whose graph the footer describes.
function chosenColumn() {
  const { model, id, isBefore } = state.chosen ?? {};
  const own = columns.filter(column => column.model === model);
  const holding = own.filter(column => wholeOf(column).has(id));
  return (isBefore ? holding[0] : holding.at(-1)) ?? own.at(-1);
}

// What a column's picture says about its nodes and edges, as the classes to give them.
function marksOf(column) {
  const whole = wholeOf(column),
    earlier = column.previous && graphOf(column.previous.whole);
  const chosen = new Set(standIns(column)),
    near = new Set(chosen);
  for (const node of chosen.size ? graphOf(shownRows(column)).values() : []) {
    for (const { source } of node.inputs) {
      if (chosen.has(node.id) || chosen.has(source)) near.add(node.id).add(source);
    }
  }
  const isMatch = matcher(),
    isNear = (from, to) => chosen.has(from) || chosen.has(to);
  return {
    isPicked: chosen.size > 0,
    isNear,
    node: node => ({
      new: earlier && !earlier.has(node.id),
      removed: column.next?.removed.has(node.id),
      chosen: node.id === state.chosen?.id && chosen.has(node.id),
      successor: node.id !== state.chosen?.id && chosen.has(node.id),
      near: near.has(node.id),
      found: isMatch(node),
      "on-line": state.line && node.line === state.line,
    }),
    edge: (from, to, kind) => ({
      near: isNear(from, to),
      shortcut: !whole.get(to).inputs.some(edge => edge.source === from && edge.kind === kind),
    }),
  };
}

function paint(column) {
  const { view, drawing } = column,
    marks = marksOf(column);
  const top = (view.scrollTop - PAINTED_BEYOND) / zoom;
  const bottom = (view.scrollTop + view.clientHeight + PAINTED_BEYOND) / zoom;
  column.paintedAt = view.scrollTop;
  view.firstChild.innerHTML = drawGraph(drawing, top, bottom, marks);
  column.section.classList.toggle("picked", marks.isPicked);
}
