// The second half of the layout: the order within each row, and then coordinates.

// Barycentre sweeps from several shuffles. A narrow order with few crossings wins.
function order(rows, items) {
  const size = rows.reduce((sum, row) => sum + row.length, 0);
  let best = rows,
    least = Infinity,
    seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  for (let attempt = 0; attempt < Math.min(40, 4000 / size); attempt++) {
    for (const item of items) [item.place, item.side] = [random(), random() < 0.5 ? -1 : 1];
    for (let pass = 0; pass < 5; pass++) {
      sweep(rows, pass % 2 === 0);
      if (pass < 2) continue;
      const cost = crossings(rows) + leastWidth(leftToRight(rows, items)) / 25;
      if (cost < least) [best, least] = [rows.map(row => [...row]), cost];
    }
  }
  return best;
}

// A lane keeps its place from row to row, so two lanes never cross and each can be straight.
function sweep(rows, downwards) {
  for (let step = 0; step < rows.length; step++) {
    const at = downwards ? step : rows.length - 1 - step,
      row = rows[at];
    const isNew = item => (downwards ? item.top : item.bottom) === at;
    for (const item of row) {
      const near = !isNew(item) ? [] : downwards ? item.above : beneath(item, at);
      item.key = near.length ? near.reduce((sum, n) => sum + n.place, 0) / near.length : item.place;
    }
    for (const lane of row.filter(isNew)) {
      const end = downwards ? lane.head : lane.tail;
      if (end?.top === at) lane.key = end.key + lane.side * 1e-9;
    }
    row.sort((a, b) => a.key - b.key);
    row.forEach((item, index) => (item.place = (index + 0.5) / row.length));
  }
}

function beneath(item, row) {
  return item.below.filter(lower => lower.top === row + 1);
}

function crossings(rows) {
  let count = 0;
  for (let at = 0; at < rows.length; at++) {
    rows[at].forEach((item, index) => (item.index = index));
    // A back edge crosses whatever lies between its lane and its ends.
    for (const lane of rows[at]) {
      for (const end of [lane.head, lane.tail]) {
        if (end?.top === at) count += Math.abs(end.index - lane.index) - 1;
      }
    }
  }
  for (let at = 1; at < rows.length; at++) {
    rows[at - 1].forEach((item, index) => (item.index = index));
    const tree = new Array(rows[at - 1].length + 1).fill(0); // A Fenwick tree of upper ends.
    let seen = 0;
    for (const item of rows[at]) {
      const ends = item.top < at ? [item] : item.above;
      for (const end of ends) {
        count += seen;
        for (let i = end.index + 1; i > 0; i -= i & -i) count -= tree[i];
      }
      for (const end of ends) for (let i = end.index + 1; i < tree.length; i += i & -i) tree[i]++;
      seen += ends.length;
    }
  }
  return count;
}

function distance(a, b) {
  return (a.width + b.width) / 2 + (a.isLane && b.isLane ? LANE_GAP : NODE_GAP);
}

function leftToRight(rows, items) {
  for (const item of items) item.lefts.length = item.rights.length = item.waiting = 0;
  for (const row of rows) {
    for (let i = 1; i < row.length; i++) {
      if (row[i].lefts.includes(row[i - 1])) continue;
      row[i].waiting = row[i].lefts.push(row[i - 1]);
      row[i - 1].rights.push(row[i]);
    }
  }
  const sorted = items.filter(item => !item.waiting);
  for (const item of sorted)
    for (const right of item.rights) if (!--right.waiting) sorted.push(right);
  return sorted;
}

// Packs everything to the left, which also gives each item its `least` x.
function leastWidth(sorted) {
  let width = 0;
  for (const item of sorted) {
    item.least = item.width / 2;
    for (const left of item.lefts)
      item.least = Math.max(item.least, left.least + distance(left, item));
    width = Math.max(width, item.least + item.width / 2);
  }
  return width;
}

// For each item, some other items and a number for each. Most of a layout's time is spent reading
// these, so they lie in flat arrays: those of item `i` from `starts[i]` up to `starts[i + 1]`.
class Relation {
  constructor(items, listOf, otherOf, numberOf) {
    const size = items.reduce((sum, item) => sum + listOf(item).length, 0);
    this.starts = new Int32Array(items.length + 1);
    this.others = new Int32Array(size);
    this.numbers = new Float64Array(size);
    let at = 0;
    for (const item of items) {
      for (const entry of listOf(item)) {
        this.others[at] = otherOf(entry).index;
        this.numbers[at++] = numberOf(entry, item);
      }
      this.starts[item.index + 1] = at;
    }
  }

  // The nearest x to `x` that keeps item `i` clear of those on one side: 1 is left, -1 right.
  clear(i, x, xs, side) {
    for (let at = this.starts[i]; at < this.starts[i + 1]; at++) {
      const bound = xs[this.others[at]] + side * this.numbers[at];
      if (side * x < side * bound) x = bound;
    }
    return x;
  }

  // The weighted mean of the others' x, and of an `x` that has a weight of its own.
  mean(i, x, weight, xs) {
    let sum = x * weight;
    for (let at = this.starts[i]; at < this.starts[i + 1]; at++) {
      sum += xs[this.others[at]] * this.numbers[at];
      weight += this.numbers[at];
    }
    return sum / weight;
  }
}

// Each item moves towards its neighbours. Pushing overlaps to the right gives a legal picture, so
// does pushing them to the left, and so does the mean of the two, which leans to neither side.
function placeAcross(rows, items) {
  const sorted = leftToRight(rows, items),
    count = sorted.length,
    width = leastWidth(sorted) * 1.05;
  sorted.forEach((item, index) => (item.index = index));
  const beside = listOf => new Relation(sorted, listOf, other => other, distance);
  const [lefts, rights] = [beside(item => item.lefts), beside(item => item.rights)];
  const pulls = new Relation(sorted, item => item.pulls, pull => pull.item, pull => pull.weight);
  const [least, most, xs, wish, high, low] = Array.from({ length: 6 }, () => new Float64Array(count));
  const confined = (i, x) => Math.min(Math.max(x, least[i]), most[i]);
  for (let i = count; i--; ) {
    least[i] = sorted[i].least;
    most[i] = rights.clear(i, width - sorted[i].width / 2, most, -1);
    xs[i] = (least[i] + most[i]) / 2;
  }
  for (let round = 0; round < 24; round++) {
    for (let i = 0; i < count; i++) {
      // It likes to stay, and has a light pull towards the middle.
      wish[i] = confined(i, pulls.mean(i, (xs[i] + width / 8) / 1.25, 1.25, xs));
      high[i] = lefts.clear(i, wish[i], high, 1);
    }
    for (let i = count; i--; ) {
      low[i] = rights.clear(i, wish[i], low, -1);
      xs[i] = (low[i] + high[i]) / 2;
    }
  }
  sorted.forEach((item, i) => (item.x = xs[i]));
  for (let step = 0; step < 4 * count; step++) {
    const i = Math.floor(step / count) % 2 ? count - 1 - (step % count) : step % count;
    const x = lefts.clear(i, confined(i, median(sorted[i])), xs, 1);
    sorted[i].x = xs[i] = rights.clear(i, x, xs, -1);
  }
}

// Control and values go to the left, and the rest to the right. Returns the width of the picture.
function placeTracks(tracks, items) {
  const left = items.reduce((x, item) => Math.min(x, item.x - item.width / 2), Infinity);
  const right = items.reduce((x, item) => Math.max(x, item.x + item.width / 2), -Infinity);
  const sides = [[], []];
  for (const track of tracks.sort((a, b) => a.top - b.top)) {
    const side = sides[Number(!["control", "value"].includes(track.kinds[0]))];
    const free = side.find(
      slot => slot.at(-1).bottom + 1 < track.top && slot[0].width === track.width,
    );
    if (free) free.push(track);
    else side.push([track]);
  }
  const edges = sides.map((side, isRight) => {
    const direction = isRight ? 1 : -1;
    let edge = isRight ? right : left;
    for (const slot of side.sort((a, b) => b.length - a.length || a[0].bottom - b[0].bottom)) {
      edge += direction * (slot[0].width + LANE_GAP);
      for (const track of slot) track.x = edge - (direction * track.width) / 2;
    }
    return edge;
  });
  for (const item of [...items, ...tracks]) item.x += MARGIN - edges[0];
  return items.length ? edges[1] - edges[0] + 2 * MARGIN : 0;
}

// The nearest x at which the pulls from both sides balance. It makes edges exactly vertical.
function median(item) {
  const pulls = item.pulls.sort((a, b) => a.item.x - b.item.x);
  let rest = pulls.reduce((sum, pull) => sum + pull.weight, 0) / 2;
  for (const [index, pull] of pulls.entries()) {
    rest -= pull.weight;
    if (rest < 0) return pull.item.x;
    if (rest === 0) return Math.min(Math.max(item.x, pull.item.x), pulls[index + 1].item.x);
  }
  return item.x;
}

// Rows stand further apart where edges have far to go sideways.
function placeDown(rows) {
  let y = MARGIN;
  return rows.map((row, at) => {
    const starting = row.filter(item => item.top === at);
    const reach = starting.flatMap(item => item.above.map(upper => Math.abs(upper.x - item.x)));
    const top = at ? y + ROW_GAP + Math.min(50, reach.reduce((a, b) => Math.max(a, b), 0) / 9) : y;
    const height = starting.reduce((most, item) => Math.max(most, item.height), 0);
    for (const item of starting) item.y = top + (height - item.height) / 2;
    y = top + height;
    return { top, bottom: y };
  });
}

// Wires meet a box in the order in which they arrive. Those of one kind leave from one port.
function placePorts(box) {
  const spread = count => Math.min(22, (box.width - 12) / count);
  const port = (index, count) => box.x + (index - (count - 1) / 2) * spread(count);
  const arrival = wire => (wire.runs.at(wire.isBack ? 0 : -1) ?? wire.from).x;
  const departure = wire => (wire.runs.at(wire.isBack ? -1 : 0) ?? wire.to).x;
  const inputs = [...box.inputs].sort((a, b) => arrival(a) - arrival(b));
  inputs.forEach((wire, index) => (wire.end = port(index, inputs.length)));

  const kinds = {};
  for (const wire of box.uses) (kinds[wire.kind] ??= []).push(wire);
  const heading = uses => uses.reduce((sum, w) => sum + departure(w), 0) / uses.length;
  const ports = Object.values(kinds).sort((a, b) => heading(a) - heading(b));
  ports.forEach((uses, index) => uses.forEach(wire => (wire.start = port(index, ports.length))));
}
