// A layered layout. Inputs stand above their users, and only the back edges of loops go up.
//
// Edges of one kind that leave one node share a vertical "lane" between the nodes. Lanes are
// straight within a band of rows, and may shift between bands, which keeps the picture narrow.
// The longest edges run in "tracks" at the sides, so the work grows in proportion to the graph.

const ROW_GAP = 26, NODE_GAP = 12, LANE_GAP = 4, LANE_WIDTH = 6, MARGIN = 10;
const BAND_ROWS = 4, LONGEST_LANE = 16;

// A box has `width`, `height`, `role` and `isPhi`. A wire has `from`, `to`, `kind`, its `position`
// among inputs of that kind, and a `bundle` that it runs beside. Gives each box its centre `x` and
// top `y`, and each wire `isBack`, the x of its `start` and `end`, and its vertical `runs`.
function layout(boxes, wires, rowWidth) {
  for (const box of boxes) Object.assign(box, { inputs: [], uses: [], ...unlinked() });
  for (const wire of wires) {
    wire.from.uses.push(wire);
    wire.to.inputs.push(wire);
  }
  markBackEdges(boxes);
  rank(boxes, rowWidth);
  const { lanes, tracks } = makeLanes(boxes);
  const items = [...boxes, ...lanes], rows = [];
  for (const item of items) {
    for (let row = item.top; row <= item.bottom; row++) (rows[row] ??= []).push(item);
  }
  const ordered = order(Array.from(rows, row => row ?? []), items);
  placeAcross(ordered, items);
  const width = placeTracks(tracks, items);
  for (const wire of wires) wire.runs = wire.lanes.map(lane => runOf(wire, lane));
  const levels = placeDown(ordered);
  boxes.forEach(placePorts);
  return { width, height: (levels.at(-1)?.bottom ?? 0) + 2 * MARGIN, levels };
}

// `above` and `below` hold an item's neighbours in the next rows; `pulls` is what it would like
// to be in line with.
function unlinked() {
  return { above: [], below: [], pulls: [] };
}

function runOf(wire, { x, kinds, top, bottom }) {
  const [first, last] = rowsOf(wire), offset = kinds.indexOf(wire.kind) - (kinds.length - 1) / 2;
  return { x: x + offset * LANE_WIDTH, top: Math.max(top, first), bottom: Math.min(bottom, last) };
}

// Depth first along the wanted wires. One that closes a cycle becomes a back edge.
function breakCycles(boxes, isWanted) {
  const open = new Set(), done = new Set();
  for (const root of [...boxes.filter(box => !box.inputs.length), ...boxes]) {
    const stack = done.has(root) ? [] : [[root, root.uses.values()]];
    while (stack.length) {
      const [box, uses] = stack.at(-1), wire = uses.next().value;
      open.add(box);
      if (!wire) {
        open.delete(box);
        done.add(box);
        stack.pop();
      } else if (isWanted(wire) && !wire.isBack && !done.has(wire.to)) {
        if (open.has(wire.to)) wire.isBack = true;
        else stack.push([wire.to, wire.to.uses.values()]);
      }
    }
  }
  return [...done].reverse();
}

function markBackEdges(boxes) {
  breakCycles(boxes, wire => wire.kind === "control");
  for (const phi of boxes.filter(box => box.isPhi)) {
    const header = phi.inputs.find(wire => wire.kind === "control")?.from;
    if (!header?.inputs.some(wire => wire.isBack)) continue;
    for (const wire of phi.inputs) wire.isBack = wire.kind !== "control" && wire.position > 0;
  }
}

// Each node goes as high as its inputs allow, in a row that still has room for it.
function rank(boxes, rowWidth) {
  const sorted = breakCycles(boxes, () => true), filled = [];
  const forwards = wires => wires.filter(wire => !wire.isBack);
  const under = wires => forwards(wires).reduce((top, wire) => Math.max(top, wire.from.top + 1), 0);
  const put = (box, first, step, last) => {
    const isFull = row => filled[row] && filled[row] + box.width > rowWidth;
    for (box.top = first; box.top !== last && isFull(box.top); ) box.top += step;
    filled[box.top] = (filled[box.top] ?? 0) + box.width + NODE_GAP;
  };
  for (const box of sorted) box.top = under(box.inputs);
  const isSecondary = box => Number(box.role !== "control");
  const index = new Map(boxes.map((box, at) => [box, at]));
  sorted.sort((a, b) => a.top - b.top || isSecondary(a) - isSecondary(b) || index.get(a) - index.get(b));
  for (const box of sorted) put(box, under(box.inputs), 1);

  // A value with one input or none reads best just above its first user; a load, near its input.
  for (const box of sorted.reverse()) {
    const uses = forwards(box.uses);
    if (!uses.length || box.inputs.length > 1 || box.role === "control") continue;
    const lowest = uses.reduce((top, wire) => Math.min(top, wire.to.top - 1), Infinity);
    if (box.role === "memory" && lowest - box.top < LONGEST_LANE) continue;
    filled[box.top] -= box.width + NODE_GAP;
    put(box, lowest, -1, box.top);
  }
  lowerTheEnd(boxes);
  for (const box of boxes) box.bottom = box.top;
}

// The last Return and End go below everything else, even the body of a loop.
function lowerTheEnd(boxes) {
  const lowest = some => some.reduce((a, b) => (!a || b.top >= a.top ? b : a), null);
  const end = lowest(boxes.filter(box => box.role === "control" && !box.uses.length));
  const exit = lowest(end?.inputs.map(wire => wire.from).filter(box => box.uses.length === 1) ?? []);
  const other = lowest(boxes.filter(box => box !== end && box !== exit));
  if (exit && other) [exit.top, end.top] = [other.top + 1, other.top + 2];
}

// The first and last rows that a wire passes.
function rowsOf({ from, to, isBack }) {
  return isBack ? [Math.min(to.top, from.top), Math.max(to.top, from.top)] : [from.top + 1, to.top - 1];
}

function makeLanes(boxes) {
  const lanes = [], tracks = new Set(), toTheEnd = new Map();
  for (const box of boxes) {
    const ownLanes = new Map(), ownTracks = new Map();
    for (const wire of box.uses) {
      const [top, bottom] = rowsOf(wire), key = wire.isBack ? wire : wire.bundle;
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
  if (!lanes.has(key)) lanes.set(key, { isLane: true, kinds: [], height: 0, top, bottom, ...unlinked() });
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
    const upper = path[index], laneEnds = Boolean(upper.isLane) + Boolean(lower.isLane);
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
