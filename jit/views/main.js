// The controls and the keys, and the one way in which they change the page.

// How a change treats the history, and whether it brings what is chosen into sight.
const JUMP = { isJump: true, reveals: true },
  STEP = { reveals: true },
  TOGGLE = { isJump: true },
  QUIET = {};
const SWITCHES = { checks: "checks", constants: "constants", "show-source": "source" };

const address = new Address(
  () => ({ ...stateAsFields(), near: middleNode() }),
  fields => {
    Object.assign(state, stateFromFields(fields));
    [leader, lastPlace, columns] = [null, null, []];
    show(() => (goToMiddleNode(fields.get("near")), fields.has("near") || reveal()));
  },
);
let lastPlace = null; // It outlives a step that has no picture.

function change(changes, { isJump, reveals }) {
  if (leader) lastPlace = placeOf(leader);
  Object.assign(state, changes);
  if (!state.models.includes(state.chosen?.model)) state.chosen = null;
  if (isJump) address.jump();
  show(() => reveals && reveal());
}

function show(scroll) {
  setControls();
  const sizes = () => [zoom, ...pictures.map(column => column.view.clientWidth)].join();
  const before = sizes(),
    areNew = buildColumns();
  sizeColumns();
  if (areNew || sizes() !== before) {
    for (const column of pictures) lastPlace ? goToPlace(column, lastPlace) : centreAcross(column);
    leader = pictures.findLast(column => column.model === lastPlace?.model) ?? pictures[0];
  }
  scroll();
  pictures.forEach(paint);
  showDetails();
  showMatches();
  markSource();
  prepareNeighbours();
  address.save();
}

// Chooses a node, and turns Checks on if the picture would not show it otherwise.
function visit({ model, phase, isBefore }, id, changes = {}, how = JUMP) {
  const checks = state.checks || !graphOf(phase.outline).has(id);
  change({ ...changes, checks, chosen: { model, id, isBefore }, line: 0 }, how);
}

function clicked(column, box) {
  if (box) visit(column, Number(box.dataset.id));
  else change({ chosen: null, line: 0 }, TOGGLE);
}

function goTo(step, how) {
  const chosen = state.chosen && { ...state.chosen, isBefore: false };
  change({ step: Math.max(0, Math.min(step, steps.length - 1)), chosen }, how);
}

// To the next node in reading order. A column without the chosen node starts at what is in sight.
function moveNode(column, direction) {
  const boxes = inReadingOrder(column);
  const at = boxes.findIndex(box => standIns(column).includes(box.node.id));
  const next = at < 0 ? (boxes.find(windowOf(column).shows) ?? boxes[0]) : (boxes[at + direction] ?? boxes[at]);
  if (next) visit(column, next.node.id, {}, STEP);
  chosenColumn()?.view.focus();
}

function fillControls() {
  const tick = (value, ...children) =>
    make("label", {}, make("input", { type: "checkbox", value, autocomplete: "off" }), ...children);
  const sample = kind =>
    make("span", { innerHTML: `<svg width="46" height="12">${drawSample(kind)}</svg>` });
  const used = new Set(data.nodes.flatMap(row => row[6].filter((_, at) => at % 3 === 1)));
  const kinds = data.kinds.filter((_, index) => used.has(index));
  element("legend").append(...kinds.map(kind => tick(kind.name, sample(kind), kind.words)));
  element("phases").append(...steps.map((name, step) => button(name, () => goTo(step, JUMP))));
  element("models").append(...data.models.map(model => tick(model.name, model.name)));
  element("models").hidden = data.models.length === 1;
  element("warnings").append(...data.warnings.map(text => make("p", { className: "warning" }, text)));
  element("warnings").hidden = !data.warnings.length;
}

const ticksOf = id => [...element(id).querySelectorAll("input")];

function setControls() {
  for (const [id, key] of Object.entries(SWITCHES)) element(id).checked = state[key];
  ticksOf("models").forEach((tick, at) => (tick.checked = state.models.includes(data.models[at])));
  ticksOf("legend").forEach(tick => (tick.checked = !state.hidden.includes(tick.value)));
  [...element("phases").children].forEach((each, step) => {
    each.ariaPressed = step === state.step;
    const isLacking = state.models.every(model => columnAt(model, step).isLacking);
    each.classList.toggle("unseen", isLacking);
  });
  if (element("find").value !== state.find) element("find").value = state.find;
  element("source").hidden = !state.source;
}

function press(event) {
  const { key, target } = event;
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const focused = columns.find(column => column.view === target);
  const column = focused ?? chosenColumn() ?? leader;
  const across = { ArrowLeft: -1, ArrowRight: 1 }[key],
    down = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (target === element("find")) {
    if (key === "Enter") findNext(event.shiftKey ? -1 : 1);
    else if (key === "Escape") column?.view.focus();
    else return;
  } else if (across) goTo(state.step + across, event.repeat ? STEP : JUMP);
  else if (down && target === element("source")) moveLine(down);
  else if (down && column?.drawing) moveNode(column, down);
  else if (key === "Enter" && focused?.drawing && focused !== chosenColumn()) moveNode(focused, 0);
  else if (key === "Enter" && (focused || target === element("source")))
    element("details").querySelector("small button")?.focus();
  else if (key === "Escape") change({ chosen: null, line: 0 }, TOGGLE);
  else if (key === "/") element("find").select();
  else return;
  event.preventDefault();
}

function listen() {
  for (const [id, key] of Object.entries(SWITCHES)) {
    element(id).onchange = ({ target }) => change({ [key]: target.checked }, TOGGLE);
  }
  element("models").onchange = () =>
    change({ models: data.models.filter((_, at) => ticksOf("models")[at].checked) }, JUMP);
  element("legend").onchange = () => {
    const unticked = ticksOf("legend").filter(tick => !tick.checked);
    change({ hidden: unticked.map(tick => tick.value) }, TOGGLE);
  };
  element("smaller").onclick = () => change({ zoom: allowedZoom(zoom / 1.25) }, QUIET);
  element("larger").onclick = () => change({ zoom: allowedZoom(zoom * 1.25) }, QUIET);
  element("fit").onclick = () => change({ zoom: fittingZoom() }, QUIET);
  element("find").oninput = ({ target }) => change({ find: target.value }, QUIET);
  addEventListener("keydown", press);
  addEventListener("resize", () => change({}, QUIET));
}

fillControls();
fillSource();
listen();
address.open();
