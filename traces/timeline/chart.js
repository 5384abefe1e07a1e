// The lanes: their layout, their drawing, and the mouse over them.

const chart = $("chart");
const TRACK = 20, SERVICE_TRACK = 17, PADDING = 6, STEPS = 9;
// The least room for each event, in pixels, at which its dot and its arrow are drawn.
const DOT_ROOM = 3, ARROW_ROOM = 7;

const rank = ({ kind, name }) => (kind === "thread" ? 0 : kind === "lock" ? 2 : ["heap", "variables"].includes(name) ? 3 : 1);
const stacked = [...lanes].sort((a, b) => rank(a) - rank(b));
let lanesHeight = 0;

for (const lane of stacked) {
  const thread = lane.kind === "thread";
  lane.top = lanesHeight;
  lane.pitch = thread ? TRACK : SERVICE_TRACK;
  lane.inset = thread ? PADDING : 4;
  const tracksHeight = Math.max(1, lane.tracks.length) * lane.pitch;
  lane.height = 2 * lane.inset + tracksHeight + (thread && trace.emulated ? STEPS - 2 : 0);
  // Where its messages leave and arrive.
  lane.anchor = lane.top + (thread ? lane.inset + tracksHeight + 4 : lane.height / 2);
  lanesHeight += lane.height;
  const label = element("div", lane.kind, lane.name);
  label.title = lane.kind === "thread" ? lane.name : `${lane.name} (${lane.kind})`;
  label.style.height = `${lane.height}px`;
  $("labels").append(label);
}

const longestName = lanes.reduce((most, lane) => Math.max(most, lane.name.length * (rank(lane) ? 7 : 10)), 0);
document.body.style.setProperty("--gutter", `min(${clamp(28 + longestName, 120, 230)}px, 28vw)`);

const scaleOf = (canvas) => canvas.clientWidth / (view.right - view.left);
const positionUnder = (mouse) => view.left + (mouse.clientX - chart.getBoundingClientRect().left) / scaleOf(chart);

/** Visits the spans of a track that are in sight. Of those within one pixel, only the first. */
function eachVisible(track, left, scale, width, visit) {
  const spans = track.length / STRIDE;
  const pixel = (index, end) => (place(track[index * STRIDE + end]) - left) * scale;
  let index = firstNot(spans, (i) => pixel(i, TO) < 0);
  while (index < spans && pixel(index, FROM) <= width) {
    const x = Math.max(-2, Math.round(pixel(index, FROM)));
    const painted = Math.max(x + 1, Math.round(Math.min(width + 2, pixel(index, TO))));
    visit(index * STRIDE, x, painted - x);
    const hidden = (i) => pixel(i, FROM) < painted && pixel(i, TO) < painted + 0.5;
    if (++index < spans && hidden(index)) index = firstNot(spans, hidden);
  }
}

function drawChart() {
  chart.style.height = `${Math.min(lanesHeight, $("lanes").clientHeight)}px`;
  const pen = prepare(chart), top = $("lanes").scrollTop;
  const frame = { pen, width: chart.clientWidth, scale: scaleOf(chart) };
  frame.x = (row) => Math.round((place(row) - view.left) * frame.scale) + 0.5;
  const shown = new Set(stacked.filter((l) => l.top + l.height > top && l.top < top + chart.clientHeight));
  pen.translate(0, -top);
  for (const lane of shown) {
    if (lane.kind !== "thread") box(pen, colour("raised"), 0, lane.top, frame.width, lane.height);
    box(pen, colour("line"), 0, lane.top + lane.height - 1, frame.width, 1);
  }
  for (const band of trace.bands) drawBand(frame, band, shown);
  if (view.row >= 0) box(pen, colour("accent"), frame.x(view.row) - 0.5, 0, 1, lanesHeight);
  if (trace.emulated) drawMessages(frame);
  for (const lane of shown) drawTracks(frame, lane);
  drawMarks(frame);
}

function drawBand({ pen, scale, width }, band, shown) {
  const covered = band.lanes.map((index) => lanes[index]).filter((lane) => shown.has(lane));
  eachVisible(band.spans, view.left, scale, width, (at, x, size) => {
    const stopped = texts[band.spans[at + STYLE]] === "stopped";
    const fill = stopped || size < 4 ? colour("stopped") : stripes(pen, "\\", "reaching", 0.22);
    for (const lane of covered) box(pen, fill, x, lane.top, size, lane.height - 1);
  });
}

function drawTracks({ pen, scale, width }, lane) {
  lane.tracks.forEach((track, depth) => {
    const y = lane.top + lane.inset + depth * lane.pitch;
    eachVisible(track, view.left, scale, width, (at, x, size) => {
      paintSpan(pen, STYLES[texts[track[at + STYLE]]], x, y, size, lane.pitch - 2, texts[track[at + LABEL]]);
    });
  });
}

function drawMessage({ pen, x }, row, name) {
  const from = lanes[events.lane[row]], to = lanes[events.target[row]];
  if (!to || to === from) return;
  const end = to.kind === "thread" ? to.anchor : to.top + (to.tracks.length ? to.inset : to.height / 2);
  paintArrow(pen, name, x(row), from.anchor, x(row), end);
}

function drawCause({ pen, x }, row, name) {
  const cause = events.cause[row];
  if (cause < 0) return;
  pen.setLineDash([4, 3]);
  paintArrow(pen, name, x(cause), lanes[events.lane[cause]].anchor, x(row), lanes[events.lane[row]].anchor);
  pen.setLineDash([]);
}

function visibleRows(width, room) {
  const first = rowFrom(view.left), last = rowFrom(view.right);
  return (last - first) * room > width ? [] : Array.from({ length: last - first }, (_, i) => first + i);
}

function drawMessages(frame) {
  frame.pen.globalAlpha = 0.45;
  for (const row of visibleRows(frame.width, ARROW_ROOM)) drawMessage(frame, row, "faint");
  frame.pen.globalAlpha = 1;
}

/** What lies on top of the spans: the steps, the wake-ups, the violation and the chosen event. */
function drawMarks(frame) {
  const { pen, x } = frame, anchor = (row) => lanes[events.lane[row]].anchor;
  if (!trace.emulated) return drawChosenSpan(frame);
  for (const row of visibleRows(frame.width, DOT_ROOM)) {
    const found = search.found[row];
    paintDot(pen, found ? "blocked" : "faint", x(row), anchor(row), found ? 4 : events.target[row] < 0 ? 1.2 : 2.2);
    if (TONES[events.tone[row]] === "stale") paintRing(pen, x(row), anchor(row));
  }
  for (const row of visibleRows(frame.width, ARROW_ROOM)) drawCause(frame, row, "ink");
  if (trace.loop >= 0) {
    box(pen, colour("bad"), x(trace.loop) - 1.5, 0, 3, lanesHeight);
    paintLabel(pen, STYLES.deadlocked, x(trace.loop) + 2, lanesHeight - 12, 300, "repeats for ever from here");
  }
  if (view.row >= 0) {
    pen.lineWidth = 2;
    drawMessage(frame, view.row, "accent");
    drawCause(frame, view.row, "accent");
    pen.lineWidth = 1;
    paintDot(pen, "accent", x(view.row), anchor(view.row), 4.5);
  }
  for (const row of trace.culpable) paintCross(pen, x(row), anchor(row));
}

function drawChosenSpan({ pen, x }) {
  const lane = lanes[events.lane[view.row]];
  lane?.tracks.forEach((track, depth) => {
    const at = STRIDE * firstNot(track.length / STRIDE, (i) => track[i * STRIDE] < view.row);
    if (track[at] !== view.row) return;
    const [from, to] = [view.row, track[at + TO]].map((point) => clamp(x(point), -4, chart.clientWidth + 4));
    Object.assign(pen, { strokeStyle: colour("accent"), lineWidth: 2 });
    pen.strokeRect(from - 1.5, lane.top + lane.inset + depth * lane.pitch - 1, to - from + 2, lane.pitch);
  });
}

/** The lane under the mouse, and the span there, if any. */
function under(mouse) {
  const y = mouse.clientY - chart.getBoundingClientRect().top + $("lanes").scrollTop;
  const lane = stacked[firstNot(stacked.length - 1, (i) => stacked[i].top + stacked[i].height <= y)];
  const track = lane?.tracks[Math.floor((y - lane.top - lane.inset) / lane.pitch)];
  const at = track ? spanAt(track, positionUnder(mouse), place) : -1;
  return { lane, span: at < 0 ? null : track.slice(at, at + STRIDE) };
}

/** The lane's event that is nearest to the mouse, if one is within `reach` pixels. */
function nearestRow(mouse, lane, reach) {
  const position = positionUnder(mouse), index = lanes.indexOf(lane), slack = reach / scaleOf(chart);
  const distance = (row) => Math.abs(place(row) - position);
  let best = -1;
  for (let row = rowFrom(position - slack); row < count && place(row) <= position + slack; row++) {
    const here = events.lane[row] === index || (lane.kind !== "thread" && events.target[row] === index);
    if (here && (best < 0 || distance(row) < distance(best))) best = row;
  }
  return best;
}

function spanTip([from, to, style, label]) {
  // A row of Node's is a span, and its text says how that ended.
  if (!trace.emulated) return texts[events.text[from]].replace(/, (?!.*, )/, " · ");
  const ending = to < count ? timeText(times[to] - times[from]) : "not over when the trace ends";
  return `${texts[label] || STYLES[texts[style]].name} · ${texts[style] === "deadlocked" ? "never ends" : ending}`;
}

function tipFor(mouse) {
  const { lane, span } = under(mouse);
  if (span) return spanTip(span);
  const row = nearestRow(mouse, lane, 5);
  return row < 0 ? "" : `${texts[events.actor[row]]}: ${texts[events.text[row]]}`;
}

function hover(mouse) {
  const tip = $("tip");
  tip.textContent = tipFor(mouse);
  tip.hidden = !tip.textContent;
  tip.style.left = `${Math.min(mouse.clientX + 12, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${mouse.clientY + 16}px`;
}

function click(mouse) {
  const { lane, span } = under(mouse);
  const near = span && !trace.emulated ? -1 : nearestRow(mouse, lane, 12);
  if (near < 0 && !span) return;
  view.row = near >= 0 ? near : span[FROM];
  address.jump();
  changed();
}

let drag = null;
chart.addEventListener("pointerdown", (mouse) => {
  drag = { start: mouse.clientX, last: mouse.clientX, moved: false };
  chart.setPointerCapture(mouse.pointerId);
});
chart.addEventListener("pointermove", (mouse) => {
  if (!drag) return hover(mouse);
  drag.moved ||= Math.abs(mouse.clientX - drag.start) > 3;
  $("tip").hidden = true;
  pan((drag.last - mouse.clientX) / scaleOf(chart));
  drag.last = mouse.clientX;
});
chart.addEventListener("pointerup", (mouse) => {
  if (drag && !drag.moved) click(mouse);
  drag = null;
});
chart.addEventListener("pointercancel", () => (drag = null));
chart.addEventListener("pointerleave", () => ($("tip").hidden = true));
chart.addEventListener("wheel", (wheel) => {
  const pixels = wheel.deltaMode ? 30 : 1;
  wheel.preventDefault();
  if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) pan((wheel.deltaX * pixels) / scaleOf(chart));
  else zoom(Math.exp(clamp(wheel.deltaY * pixels, -200, 200) * 0.004), positionUnder(wheel));
}, { passive: false });
$("lanes").addEventListener("scroll", changed);

let followedRow = -1;

/** Scrolls the chosen event's lane into sight, once. */
function followLane() {
  const lane = lanes[events.lane[view.row]], scroller = $("lanes");
  if (!lane || view.row === followedRow) return;
  followedRow = view.row;
  scroller.scrollTop = clamp(scroller.scrollTop, lane.top + lane.height - scroller.clientHeight, lane.top);
}

view.listeners.push(followLane, drawChart);
