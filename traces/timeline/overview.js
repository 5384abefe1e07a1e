// The two strips above the lanes: the whole trace, and the ruler.

const overview = $("overview");

let bars = { scale: 0 };

/** For each pixel across the whole trace, how long the longest span of a style there is. */
function longestAcross(style, scale) {
  const longest = [];
  for (const track of lanes.flatMap((lane) => lane.tracks)) {
    for (let at = 0; at < track.length; at += STRIDE) {
      if (texts[track[at + STYLE]] !== style) continue;
      const [from, to] = [track[at + FROM], track[at + TO]];
      const first = Math.floor(place(from) * scale), last = Math.max(first, Math.round(place(to) * scale) - 1);
      for (let x = first; x <= last; x++) longest[x] = Math.max(longest[x] ?? 1, times[to] - times[from]);
    }
  }
  return longest;
}

/** Pauses, with times to safepoint in front of them. A bar is as tall as its span is long. */
function drawBars(pen, scale) {
  if (bars.scale !== scale) {
    bars = { scale, pause: longestAcross("pause", scale), reaching: longestAcross("time_to_safepoint", scale) };
  }
  const most = bars.pause.concat(bars.reaching).reduce((a, b) => Math.max(a, b), 1);
  for (const [name, least] of [["pause", 5], ["reaching", 1]]) {
    bars[name].forEach((duration, x) => {
      const height = least + Math.round(((22 - least) * duration) / most);
      box(pen, colour(name), x, 26 - height, 1, height);
    });
  }
}

function drawOverview() {
  const pen = prepare(overview), width = overview.clientWidth - 1, scale = width / axisEnd();
  box(pen, colour("raised"), 0, 2, width, 26);
  drawBars(pen, scale);
  let painted = -1;
  for (const row of search.rows) {
    const x = Math.floor(place(row) * scale);
    if (x > painted) box(pen, colour("blocked"), (painted = x), 3, 2, 5);
  }
  const [left, right] = [view.left, view.right].map((position) => clamp(position * scale, 1, width));
  Object.assign(pen, { strokeStyle: colour("accent"), lineWidth: 2 });
  pen.strokeRect(Math.min(left, width - 3), 2, Math.max(3, right - left), 26);
  if (trace.violation >= 0) paintCross(pen, Math.min(place(trace.violation) * scale, width - 9), 15);
}

function drawRuler() {
  const pen = prepare($("ruler")), scale = scaleOf(chart);
  const least = Math.max(1, 96 / scale), power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= least);
  // Events go by their numbers in the trace, which also count its declarations.
  const value = (position) => (view.byTime ? position : events.seq[clamp(Math.round(position), 0, count - 1)]);
  const last = Math.min(value(view.right), view.byTime ? trace.duration : Infinity);
  let free = -Infinity;
  for (let tick = Math.max(0, Math.ceil(value(view.left) / step)) * step; tick <= last; tick += step) {
    const x = Math.round(((view.byTime ? tick : rowOf(tick)) - view.left) * scale);
    const text = view.byTime ? timeText(tick, step) : number(step < 10 ? events.seq[rowOf(tick)] : tick), width = pen.measureText(text).width + 8;
    if (x < free || x + width > chart.clientWidth) continue;
    free = x + width;
    box(pen, colour("faint"), x, 14, 1, 10);
    pen.fillText(text, x + 4, 14);
  }
  $("axis-name").textContent = !view.byTime ? "event" : trace.clock ? "modelled time" : "time";
  $("by-time").setAttribute("aria-pressed", view.byTime);
  $("by-events").setAttribute("aria-pressed", !view.byTime);
}

function moveTo(mouse) {
  if (!mouse.buttons) return;
  const position = ((mouse.clientX - overview.getBoundingClientRect().left) / overview.clientWidth) * axisEnd();
  if (view.right - view.left >= axisEnd()) zoom(0.1, position);
  pan(position - (view.left + view.right) / 2);
}

overview.addEventListener("pointerdown", moveTo);
overview.addEventListener("pointermove", moveTo);
view.listeners.push(drawOverview, drawRuler);
