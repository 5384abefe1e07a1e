// The trace, and the questions that the rest of the page asks of it.

const $ = (id) => document.getElementById(id);
const trace = JSON.parse($("data").textContent);
const { events, texts, lanes } = trace;
const count = events.t.length;
const times = events.t.concat(trace.extraTimes);
const sources = new Map(trace.sources);
const TONES = ["step", "note", "blocked", "violation", "stale"];

const GC_ACTOR = "There is no thread for the collector. “(gc)” marks the steps that main takes as one.";
const isCollecting = (row) => texts[events.actor[row]] !== lanes[events.lane[row]].name;
const isInLoop = (row) => trace.loop >= 0 && row >= trace.loop;

// A track is flat: each span takes these four numbers.
const FROM = 0, TO = 1, STYLE = 2, LABEL = 3, STRIDE = 4;

/** Builds an element. Strings become text, so nothing from the trace is ever markup. */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** An element whose text may be cut off, and so is its tooltip too. */
const titled = (tag, ...children) => {
  const node = element(tag, "", ...children);
  return Object.assign(node, { title: node.textContent });
};

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const formats = [0, 1, 2, 3, 4, 5, 6].map(
  (digits) => new Intl.NumberFormat("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);
const number = (value, digits = 0) => formats[digits].format(value);

/** The first index below `length` that is not `before`, or `length`. */
function firstNot(length, before) {
  let low = 0, high = length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (before(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

const rowOf = (seq) => Math.min(count - 1, firstNot(count, (row) => events.seq[row] < seq));

function timeText(microseconds, resolution = 1) {
  const [unit, name] = microseconds < 1e4 ? [1, "µs"] : microseconds < 1e7 ? [1e3, "ms"] : [1e6, "s"];
  const digits = clamp(Math.ceil(Math.log10(unit / resolution) - 1e-9), 0, 6);
  return `${number(microseconds / unit, digits)} ${name}`;
}

/** The offset in a track of the span that covers a place, where `measure` places a point. */
function spanAt(track, place, measure) {
  const at = STRIDE * (firstNot(track.length / STRIDE, (i) => measure(track[i * STRIDE]) <= place) - 1);
  return at >= 0 && measure(track[at + TO]) > place ? at : -1;
}

/** What a lane is doing just after a row: a style and a label from each of its tracks. */
function doing(lane, row) {
  const measure = trace.emulated ? (point) => point : (point) => times[point];
  return lane.tracks.flatMap((track) => {
    const at = spanAt(track, measure(row), measure);
    return at < 0 ? [] : [{ style: texts[track[at + STYLE]], label: texts[track[at + LABEL]] }];
  });
}

for (const cell of trace.cells) cell.changes = [];
for (let row = 0; row < count; row++) {
  const cell = trace.cells[events.cell[row]];
  const old = cell && (cell.changes.length ? events.now[cell.changes.at(-1)] : cell.initial);
  if (cell && old !== events.now[row]) cell.changes.push(row);
}

/** A cell's value just after a row, and the row that gave it that value. */
function cellAt(cell, row) {
  const since = cell.changes[firstNot(cell.changes.length, (i) => cell.changes[i] <= row) - 1] ?? -1;
  return { name: cell.name, since, value: texts[since < 0 ? cell.initial : events.now[since]] };
}

const safepointRows = trace.bands
  .flatMap(({ spans }) => spans.filter((_, i) => i % STRIDE === FROM && texts[spans[i + STYLE]] !== "stopped"))
  .sort((a, b) => a - b);
