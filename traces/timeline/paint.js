// How each kind of span looks. Each has a shape or a pattern as well as a colour.
// Search finds a span by its `name`, and `also` by the words that the heading has for it.

const STYLES = {
  running: { name: "Running", fill: "running", ink: "ink" },
  parked: { name: "Parked", line: "parked", ink: "faint" },
  ready: { name: "can run", fill: "running", ink: "ink" },
  blocked: { name: "blocked", fill: "blocked-fill", stripes: "/", edge: "blocked", ink: "ink" },
  blocked_parked: { name: "blocked, Parked", fill: "blocked-fill", stripes: "/", edge: "blocked", ink: "ink" },
  blocked_running: { name: "blocked, Running", fill: "running", stripes: "x", edge: "blocked", ink: "ink" },
  deadlocked: { name: "blocked for ever", fill: "bad-fill", stripes: "x", edge: "bad", ink: "bad", heavy: true },
  request: { name: "waits for a GC", fill: "blocked-fill", edge: "blocked", ink: "ink" },
  wait: { name: "asleep for a safepoint", also: "background waits", fill: "blocked-fill", stripes: "/", edge: "blocked", ink: "ink" },
  time_to_safepoint: { name: "time to safepoint", fill: "page", stripes: "\\", edge: "reaching", ink: "ink" },
  stopped: { name: "world stopped", fill: "stopped-fill", edge: "pause", ink: "ink" },
  pause: { name: "GC pause", also: "pauses", fill: "pause", ink: "page" },
  collecting: { name: "helps the GC", fill: "page", edge: "pause", ink: "pause" },
  job: { name: "job", also: "compile jobs", fill: "page", edge: "job", ink: "job" },
  phase: { name: "phase", fill: "phase", thin: "job", ink: "ink", round: true },
  hold: { name: "lock held", fill: "hold", ink: "ink", round: true },
  "http": { name: "HTTP request", fill: "hold", ink: "ink", round: true },
};
const FONT = '11px system-ui, -apple-system, "Segoe UI", Roboto, sans-serif';

const palette = new Map();

/** A colour of the style sheet, as the current theme resolves it. */
function colour(name) {
  if (!palette.has(name)) {
    const probe = document.body.appendChild(element("i"));
    probe.style.color = `var(--${name})`;
    palette.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return palette.get(name);
}

function stripes(pen, kind, name, strength) {
  const key = `${kind} ${name} ${strength}`;
  if (!palette.has(key)) {
    const tile = Object.assign(element("canvas"), { width: 7, height: 7 });
    const tilePen = tile.getContext("2d");
    Object.assign(tilePen, { strokeStyle: colour(name), globalAlpha: strength });
    for (const shift of [-7, 0, 7]) {
      if (kind !== "\\") line(tilePen, shift - 1, 8, shift + 8, -1);
      if (kind !== "/") line(tilePen, shift - 1, -1, shift + 8, 8);
    }
    palette.set(key, pen.createPattern(tile, "repeat"));
  }
  return palette.get(key);
}

/** Clears a canvas and returns its context, scaled so that a unit is a CSS pixel. */
function prepare(canvas) {
  const ratio = window.devicePixelRatio || 1;
  canvas.width = Math.round(canvas.clientWidth * ratio);
  canvas.height = Math.round(canvas.clientHeight * ratio);
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  return Object.assign(pen, { font: FONT, textBaseline: "middle" });
}

function line(pen, x1, y1, x2, y2) {
  pen.beginPath();
  pen.moveTo(x1, y1);
  pen.lineTo(x2, y2);
  pen.stroke();
}

function box(pen, fill, x, y, width, height) {
  pen.fillStyle = fill;
  pen.fillRect(x, y, width, height);
}

function paintSpan(pen, style, x, y, width, height, label) {
  if (style.line) {
    box(pen, colour(style.line), x, y + height / 2 - 1, width, 2);
  } else if (width < 6) {
    // Too narrow for a pattern. A wait is drawn lower, so that it still differs in shape.
    const inset = style.stripes ? 3 : 0;
    box(pen, colour(style.thin ?? style.edge ?? style.fill), x, y + inset, width, height - 2 * inset);
  } else if (style.round) {
    pen.fillStyle = colour(style.fill);
    pen.beginPath();
    pen.roundRect(x, y, width - 1, height, 4);
    pen.fill();
  } else {
    box(pen, colour(style.fill), x, y, width, height);
    if (style.stripes) box(pen, stripes(pen, style.stripes, style.edge, 0.45), x, y, width, height);
    if (style.edge) {
      pen.strokeStyle = colour(style.edge);
      pen.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
      if (style.heavy) pen.strokeRect(x - 0.5, y - 0.5, width + 1, height + 1);
    }
  }
  if (label && width > 34) paintLabel(pen, style, Math.max(x, 0), y + height / 2, width + Math.min(x, 0), label);
}

function paintLabel(pen, style, x, y, room, label) {
  let width = pen.measureText(label).width;
  if (width > room - 12) {
    const kept = Math.floor((label.length * (room - 22)) / width);
    if (kept < 4) return;
    label = `${label.slice(0, kept)}…`;
    width = pen.measureText(label).width;
  }
  if (style.stripes || style.line) box(pen, colour(style.fill ?? "page"), x + 3, y - 6.5, width + 6, 13);
  pen.fillStyle = colour(style.ink);
  pen.fillText(label, x + 6, y + 0.5);
}

function paintArrow(pen, name, x1, y1, x2, y2) {
  pen.strokeStyle = pen.fillStyle = colour(name);
  line(pen, x1, y1, x2, y2);
  const angle = Math.atan2(y2 - y1, x2 - x1), size = 4 + 2 * pen.lineWidth;
  pen.beginPath();
  pen.moveTo(x2, y2);
  for (const side of [-0.45, 0.45]) pen.lineTo(x2 - size * Math.cos(angle + side), y2 - size * Math.sin(angle + side));
  pen.fill();
}

function paintDot(pen, name, x, y, radius) {
  pen.fillStyle = colour(name);
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

function paintRing(pen, x, y) {
  paintDot(pen, "blocked", x, y, 5);
  paintDot(pen, "page", x, y, 2.5);
}

function paintCross(pen, x, y) {
  paintDot(pen, "bad", x, y, 7);
  Object.assign(pen, { strokeStyle: colour("page"), lineWidth: 2 });
  line(pen, x - 3, y - 3, x + 3, y + 3);
  line(pen, x - 3, y + 3, x + 3, y - 3);
  pen.lineWidth = 1;
}

function drawLegend() {
  const used = new Set();
  for (const track of lanes.flatMap((lane) => lane.tracks)) {
    for (let at = STYLE; at < track.length; at += STRIDE) used.add(texts[track[at]]);
  }
  const entries = Object.entries(STYLES)
    .filter(([key]) => used.has(key))
    .map(([, style]) => [style.name, (pen) => paintSpan(pen, style, 0, 1, 22, 12)]);
  if (trace.emulated) {
    entries.push(["message", (pen) => paintArrow(pen, "faint", 0, 7, 21, 7)]);
    entries.push(["wakes", (pen) => (pen.setLineDash([4, 3]), paintArrow(pen, "ink", 0, 7, 21, 7))]);
  }
  if (events.tone.includes(TONES.indexOf("stale"))) entries.push(["stale access", (pen) => paintRing(pen, 11, 7)]);
  if (trace.violation >= 0) entries.push(["violation", (pen) => paintCross(pen, 11, 7)]);
  $("legend").replaceChildren(...entries.map(([name]) => element("li", "", element("canvas"), name)));
  if (trace.loop >= 0) $("legend").append(element("li", "", "↻ repeats for ever"));
  if (events.actor.some((_, row) => isCollecting(row))) {
    $("legend").append(Object.assign(element("li", "", "(gc): main, as the collector"), { title: GC_ACTOR }));
  }
  entries.forEach(([, paint], index) => paint(prepare($("legend").children[index].firstChild)));
}
