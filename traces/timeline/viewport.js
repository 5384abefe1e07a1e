// What is chosen and what is in sight. Whatever changes either calls `changed`.

const view = { byTime: !trace.emulated, left: 0, right: 1, row: -1, listeners: [], queued: false };

function changed() {
  if (view.queued) return;
  view.queued = true;
  queueMicrotask(() => {
    view.queued = false;
    for (const listener of view.listeners) listener();
  });
}

// What never ended runs on past the last event: in a hang, far enough to read its label.
const TAIL = trace.verdict?.endsWith("lock") && trace.clock ? clamp(count * 0.6, 4, 22) : 1;

/** Where a point lies on the axis. */
function place(point) {
  if (trace.emulated && point >= count) return (view.byTime ? trace.duration : count - 1) + TAIL;
  return view.byTime ? times[point] : point;
}

const axisEnd = () => Math.max(1, trace.emulated ? place(count) : trace.duration);
const rowFrom = (position) => firstNot(count, (row) => place(row) < position);

function show(left, right) {
  const margin = axisEnd() * 0.012;
  const whole = axisEnd() + 2 * margin;
  const width = clamp(right - left, Math.min(6, whole), whole);
  view.left = clamp((left + right - width) / 2, -margin, whole - margin - width);
  view.right = view.left + width;
  changed();
}

const fit = () => show(-axisEnd(), 2 * axisEnd());
const pan = (distance) => show(view.left + distance, view.right + distance);
const inSight = (position) => position >= view.left && position <= view.right;

function zoom(factor, centre) {
  const chosen = view.row >= 0 && inSight(place(view.row));
  centre ??= chosen ? place(view.row) : (view.left + view.right) / 2;
  factor = Math.max(factor, 6 / (view.right - view.left));
  show(centre - (centre - view.left) * factor, centre + (view.right - centre) * factor);
}

function choose(row) {
  if (!count) return;
  view.row = clamp(row, 0, count - 1);
  const position = place(view.row), edge = (view.right - view.left) * 0.08;
  if (!inSight(position)) pan(position - (view.left + view.right) / 2);
  else pan(position - clamp(position, view.left + edge, view.right - edge));
}

/** Chooses a row, and comes close enough to read the events around it, or up to a time. */
function reveal(row, until) {
  const end = until === undefined ? row : firstNot(count, (r) => times[r] < until);
  const last = view.byTime && until !== undefined ? until : place(Math.min(end, count - 1));
  const margin = Math.max(trace.emulated ? 32 : 20, (last - place(row)) * 0.6);
  show(place(row) - margin, last + margin);
  choose(row);
}

/** The same, as a move that Back undoes. */
function jumpTo({ row, until }) {
  address.jump();
  reveal(row, until);
}

function useAxis(byTime) {
  if (!trace.emulated || byTime === view.byTime) return;
  const ends = [rowFrom(view.left), rowFrom(view.right)];
  view.byTime = byTime;
  if (ends[0] === 0 && ends[1] === count) fit();
  else show(place(ends[0]), place(ends[1]));
}
