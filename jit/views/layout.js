// A layered layout. Inputs stand above their users, and only the back edges of loops go up.
//
// Edges of one kind that leave one node share a vertical "lane" between the nodes. Lanes are
// straight within a band of rows, and may shift between bands, which keeps the picture narrow.
// The longest edges run in "tracks" at the sides, so the work grows in proportion to the graph.

const ROW_GAP = 26,
  NODE_GAP = 12,
  LANE_GAP = 4,
  LANE_WIDTH = 6,
  MARGIN = 10;
const BAND_ROWS = 4,
  LONGEST_LANE = 24;

// A box is an Item with `width`, `height`, `role` and `isPhi`. A wire has `from`, `to`, `kind`,
// `isBack`, and a `bundle` that it runs beside. Gives each box its centre `x` and top `y`, and each
// wire the x of its `start` and `end`, and its vertical `runs`.
function layout(boxes, wires, rowWidth) {
  wires.forEach(connect);
  rank(boxes, rowWidth);
  const { lanes, tracks } = makeLanes(boxes);
  const items = [...boxes, ...lanes],
    rows = [];
  for (const item of items) {
    for (let row = item.top; row <= item.bottom; row++) (rows[row] ??= []).push(item);
  }
  const ordered = order(
    Array.from(rows, row => row ?? []),
    items,
  );
  placeAcross(ordered, items);
  const width = placeTracks(tracks, items);
  for (const wire of wires) wire.runs = wire.lanes.map(lane => runOf(wire, lane));
  const levels = placeDown(ordered);
  boxes.forEach(placePorts);
  return { width, height: (levels.at(-1)?.bottom ?? 0) + 2 * MARGIN, levels };
}

function connect(wire) {
  wire.from.uses.push(wire);
  wire.to.inputs.push(wire);
}

function forwards(wires) {
  return wires.filter(wire => !wire.isBack);
}

function mergeOf(box) {
  return box.isPhi ? box.inputs.find(wire => wire.kind === "control")?.from : undefined;
}

// A node or a piece of a lane. One shape for both keeps the loops over them fast.
class Item {
  width = 0.5;
  height = 0;
  top = 0;
  bottom = 0;
  x = 0.5;
  y = 0.5;
  above = [];
  below = []; // Its neighbours in the next rows.
  pulls = []; // What it would like to be in line with.
  lefts = [];
  rights = [];
  waiting = 0;
  least = 0.5;
  place = 0.5;
  key = 0.5;
  side = 1;
  index = 0;
  node = null;
  role = "";
  isPhi = false;
  label = "";
  detail = "";
  inputs = [];
  uses = [];
  isLane = false;
  kinds = [];
  head = null;
  tail = null; // The ends of a back edge.

  constructor(fields) {
    Object.assign(this, fields);
  }
}

function runOf(wire, { x, kinds, top, bottom }) {
  const [first, last] = rowsOf(wire),
    offset = kinds.indexOf(wire.kind) - (kinds.length - 1) / 2;
  return { x: x + offset * LANE_WIDTH, top: Math.max(top, first), bottom: Math.min(bottom, last) };
}

// Inputs before users. Should a damaged graph have another cycle, it gets another back edge.
function inputsFirst(boxes) {
  const open = new Set(),
    done = new Set();
  for (const root of [...boxes.filter(box => !box.inputs.length), ...boxes]) {
    const stack = done.has(root) ? [] : [[root, root.uses.values()]];
    while (stack.length) {
      const [box, uses] = stack.at(-1),
        wire = uses.next().value;
      open.add(box);
      if (!wire) {
        open.delete(box);
        done.add(box);
        stack.pop();
      } else if (!wire.isBack && !done.has(wire.to)) {
        if (open.has(wire.to)) wire.isBack = true;
        else stack.push([wire.to, wire.to.uses.values()]);
      }
    }
  }
  return [...done].reverse();
}

// Each node goes as high as its inputs and the guides allow.
function rank(boxes, rowWidth) {
  const guides = [...boxes.flatMap(beforeItsMerge), ...boxes.flatMap(beforeItsExits)];
  guides.forEach(connect);
  const sorted = inputsFirst(boxes);
  for (const box of sorted) {
    box.top = forwards(box.inputs).reduce((top, wire) => Math.max(top, wire.from.top + 1), 0);
  }
  for (const box of boxes) {
    box.inputs = box.inputs.filter(wire => !wire.isGuide);
    box.uses = box.uses.filter(wire => !wire.isGuide);
  }
  sorted.reverse().forEach(sink);
  lowerTheEnd(boxes);
  wrapRows(boxes, rowWidth);
}

// Guides are wires that are never drawn. They keep the picture near the order of the program.
function guide(from, to) {
  return { from, to, isGuide: true };
}

function beforeItsMerge(phi) {
  const merge = mergeOf(phi),
    chosen = merge ? forwards(phi.inputs) : [];
  return chosen.filter(wire => wire.from !== merge).map(wire => guide(wire.from, merge));
}

function beforeItsExits(header) {
  const control = wires => wires.filter(wire => wire.kind === "control");
  const closing = box => box.inputs.filter(wire => wire.isBack).map(wire => wire.from);
  if (header.isPhi || !closing(header).length) return [];
  const body = new Set([header, ...closing(header)]);
  for (const box of body)
    if (box !== header) control(box.inputs).forEach(wire => body.add(wire.from));
  const successors = [...body].filter(box => box !== header).flatMap(box => control(box.uses));
  const exits = successors
    .map(wire => wire.to)
    .filter(box => box.role === "control" && !body.has(box));
  const last = [header, ...header.uses.map(wire => wire.to).filter(mergeOf)].flatMap(closing);
  return exits.flatMap(exit => last.map(box => guide(box, exit)));
}

// A floating node reads best just above its first user, unless its inputs are nearly as close.
function sink(box) {
  const uses = forwards(box.uses),
    isPinned = box.inputs.some(wire => wire.kind === "control");
  if (!uses.length || isPinned || box.role === "control") return;
  const lowest = uses.reduce((top, wire) => Math.min(top, wire.to.top - 1), Infinity);
  const isLight = box.inputs.length <= 1 && box.role !== "memory";
  if (isLight || lowest - box.top > BAND_ROWS * 2) box.top = lowest;
}

function wrapRows(boxes, rowWidth) {
  let row = -1,
    rank = -1,
    filled = 0;
  for (const box of [...boxes].sort((a, b) => a.top - b.top)) {
    if (box.top !== rank || filled + box.width > rowWidth)
      [row, rank, filled] = [row + 1, box.top, 0];
    filled += box.width + NODE_GAP;
    box.top = box.bottom = row;
  }
}

// The last Return and End go below everything else, even the body of a loop.
function lowerTheEnd(boxes) {
  const lowest = some => some.reduce((a, b) => (!a || b.top >= a.top ? b : a), null);
  const end = lowest(boxes.filter(box => box.role === "control" && !box.uses.length));
  const exit = lowest(
    end?.inputs.map(wire => wire.from).filter(box => box.uses.length === 1) ?? [],
  );
  const other = lowest(boxes.filter(box => box !== end && box !== exit));
  if (exit && other) [exit.top, end.top] = [other.top + 1, other.top + 2];
}

// The first and last rows that a wire passes.
function rowsOf({ from, to, isBack }) {
  return isBack
    ? [Math.min(to.top, from.top), Math.max(to.top, from.top)]
    : [from.top + 1, to.top - 1];
}

function makeLanes(boxes) {
  const lanes = [],
    tracks = new Set(),
    toTheEnd = new Map();
  for (const box of boxes) {
    const ownLanes = new Map(),
      ownTracks = new Map();
    for (const wire of box.uses) {
      const [top, bottom] = rowsOf(wire),
        key = wire.isBack ? wire : wire.bundle;
      if (bottom - top >= LONGEST_LANE) {
        const isShared = !wire.to.uses.length && wire.kind === "control";
        wire.lanes = [extend(isShared ? toTheEnd : ownTracks, key, wire, top, bottom)];
        tracks.add(wire.lanes[0]);
        continue;
      }
      if (!ownLanes.has(key)) ownLanes.set(key, new Map());
      wire.lanes = [];
      for (let first = top; first <= bottom; first += BAND_ROWS - (first % BAND_ROWS)) {
        const last = Math.min(bottom, first - (first % BAND_ROWS) + BAND_ROWS - 1);
        wire.lanes.push(extend(ownLanes.get(key), first, wire, first, last));
      }
      link(wire);
    }
    for (const pieces of ownLanes.values()) lanes.push(...pieces.values());
  }
  return { lanes, tracks: [...tracks] };
}

function extend(lanes, key, wire, top, bottom) {
  if (!lanes.has(key)) lanes.set(key, new Item({ isLane: true, top, bottom }));
  const lane = lanes.get(key);
  if (!lane.kinds.includes(wire.kind)) lane.kinds.push(wire.kind);
  lane.width = LANE_WIDTH * lane.kinds.length;
  lane.top = Math.min(lane.top, top);
  lane.bottom = Math.max(lane.bottom, bottom);
  return lane;
}

function link({ from, to, lanes, kind, isBack }) {
  const pull = (a, b, weight) => {
    a.pulls.push({ item: b, weight });
    b.pulls.push({ item: a, weight });
  };
  const path = isBack ? lanes : [from, ...lanes, to];
  for (const [index, lower] of path.slice(1).entries()) {
    const upper = path[index],
      laneEnds = Boolean(upper.isLane) + Boolean(lower.isLane);
    if (lower.isLane && lower.above.length) continue;
    upper.below.push(lower);
    lower.above.push(upper);
    pull(upper, lower, [kind === "control" ? 2 : 1, 0.5, 3][laneEnds]);
  }
  if (isBack) {
    [lanes[0].head, lanes.at(-1).tail] = [to, from];
    pull(to, lanes[0], 0.5);
    pull(from, lanes.at(-1), 0.5);
  }
}
