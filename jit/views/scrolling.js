// Keeps every column on the same part of the function, although their graphs differ in size.
//
// A "place" lists the nodes around the middle of one column, nearest first, with where each stands
// on the screen. Another column, or the same one after a phase, goes where it has those nodes.

const ANCHORS = 6,
  SAME_PLACE = 250;

let leader = null; // The column that the reader moved last.

// A column's window as it is now. The browser is asked once, and not for each of a thousand boxes.
function windowOf({ view, drawing }) {
  const [halfWidth, halfHeight] = [view.clientWidth / 2, view.clientHeight / 2];
  const left = view.scrollLeft + Math.min(halfWidth, (drawing.width * zoom) / 2);
  const top = view.scrollTop + halfHeight;
  // Where a box stands, from the middle of the window.
  const offsetOf = box => ({ x: box.x * zoom - left, y: (box.y + box.height / 2) * zoom - top });
  const shows = box => {
    const { x, y } = offsetOf(box);
    const slack = Math.max(10, halfWidth - (box.width * zoom) / 2);
    return Math.abs(x) <= slack && Math.abs(y) < halfHeight - 20;
  };
  return { halfWidth, halfHeight, offsetOf, shows };
}

function placeOf(column) {
  const { halfWidth, halfHeight, offsetOf } = windowOf(column);
  const within = (value, most) => Math.max(-most, Math.min(value, most));
  const chosen = standIns(column);
  const anchors = [...column.drawing.boxes.values()].map(box => {
    const { x, y } = offsetOf(box);
    const isHeld = chosen.includes(box.node.id) && Math.abs(y) < halfHeight;
    const distance = isHeld ? -1 : Math.abs(y) + Math.abs(x) / 4;
    return { node: box.node, x: within(x, halfWidth), y: within(y, halfHeight - 20), distance };
  });
  anchors.sort((a, b) => a.distance - b.distance);
  const isAtTop = !column.view.scrollTop && !(anchors[0]?.distance < 0);
  return { model: column.model, anchors, isAtTop };
}

// Models share the ids of what the bytecode made, and go their own ways after that.
function twinIn(column, { id, line, role }, model) {
  const box = column.drawing.boxes.get(id);
  if (!box || column.model === model) return box;
  const isBuilt = each => graphOf(each.phases[0].whole).has(id);
  return box.node.line === line && box.role === role && isBuilt(model) && isBuilt(column.model) && box;
}

function shift(column, x, y) {
  column.view.scrollBy(x, y);
  column.placedAt = [column.view.scrollLeft, column.view.scrollTop].join();
}

// The mean over several nodes keeps a column from jumping as the nearest one changes.
function goToPlace(column, { model, anchors, isAtTop }) {
  const { offsetOf } = windowOf(column),
    moves = [];
  for (const { node, x, y, distance } of anchors) {
    const twin = twinIn(column, node, model);
    if (!twin) continue;
    const now = offsetOf(twin);
    moves.push({ x: now.x - x, y: now.y - y });
    if (moves.length === ANCHORS || distance < 0) break;
  }
  const near = moves.filter(move => Math.abs(move.y - moves[0].y) < SAME_PLACE);
  const mean = axis => near.reduce((sum, move) => sum + move[axis], 0) / (near.length || 1);
  shift(column, mean("x"), isAtTop ? -column.view.scrollTop : mean("y"));
  if (![...column.drawing.boxes.values()].some(windowOf(column).shows)) centreAcross(column);
}

// A wide graph is mostly long edges at its sides, so a column starts where its nodes are.
function centreAcross(column) {
  const { halfHeight, offsetOf } = windowOf(column);
  const offsets = [...column.drawing.boxes.values()].map(offsetOf);
  const level = offsets.filter(({ y }) => Math.abs(y) < halfHeight);
  const across = level.map(({ x }) => x).sort((a, b) => a - b);
  shift(column, across[across.length >> 1] ?? 0, 0);
}

function follow(column) {
  const place = placeOf((leader = column));
  for (const other of pictures) if (other !== column) goToPlace(other, place);
}

// A constant is written into its users, so the first of them stands for it.
function boxFor(column, id) {
  const boxes = column.drawing.boxes;
  const isUser = box => box.node.inputs.some(edge => edge.source === id);
  return boxes.get(id) ?? [...boxes.values()].find(isUser);
}

function centreOn(column, box) {
  const { x, y } = windowOf(column).offsetOf(box);
  shift(column, x, y);
}

// Shows the chosen node, or a node of the chosen line, in each column that has one.
function reveal() {
  let hasLeader = false;
  for (const column of [chosenColumn(), ...pictures].filter(column => column?.drawing)) {
    const onLine = state.line ? inReadingOrder(column).filter(b => b.node.line === state.line) : [];
    const boxes = [...standIns(column).map(id => boxFor(column, id)), ...onLine].filter(Boolean);
    if (!boxes.length) continue;
    if (!boxes.some(windowOf(column).shows)) centreOn(column, boxes[0]);
    if (!hasLeader) follow(column);
    hasLeader = true;
  }
}

function inReadingOrder({ drawing }) {
  return [...drawing.boxes.values()].sort((a, b) => a.top - b.top || a.x - b.x);
}

function scrolled(column) {
  const { scrollLeft, scrollTop } = column.view;
  if (!pictures.includes(column) || column.placedAt === [scrollLeft, scrollTop].join()) return;
  column.placedAt = null;
  follow(column);
  for (const each of pictures) {
    if (Math.abs(each.view.scrollTop - each.paintedAt) > PAINTED_BEYOND / 2) paint(each);
  }
  address.save();
}

// For the address: the node in the middle of a column that has been scrolled.
function middleNode() {
  const node = leader?.view.scrollTop && placeOf(leader).anchors[0]?.node;
  return node ? `${pictures.indexOf(leader)}:${node.id}` : null;
}

function goToMiddleNode(text) {
  const [index, id] = (text ?? "").split(":").map(Number);
  const column = pictures[index],
    box = column?.drawing.boxes.get(id);
  if (!box) return;
  centreOn(column, box);
  follow(column);
}
