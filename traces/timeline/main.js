// The keys and buttons, and what the page opens on.

const darkSystem = matchMedia("(prefers-color-scheme: dark)");

function step(direction, withinThread) {
  let row = view.row + direction;
  while (withinThread && row >= 0 && row < count && events.lane[row] !== events.lane[view.row]) row += direction;
  if (row >= 0 && row < count) choose(row);
}

function repaint() {
  palette.clear();
  drawLegend();
  changed();
}

function switchTheme() {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : darkSystem.matches;
  style.colorScheme = dark ? "light" : "dark";
  repaint();
}

/** The longest pause, and from there the next longest. */
function nextPause() {
  const next = trace.pauses.findIndex((pause) => pause.row === view.row) + 1;
  if (trace.pauses.length) jumpTo(trace.pauses[next % trace.pauses.length]);
}

const KEYS = {
  arrowright: (shift) => step(1, shift),
  arrowdown: (shift) => step(1, shift),
  arrowleft: (shift) => step(-1, shift),
  arrowup: (shift) => step(-1, shift),
  home: () => (address.jump(), choose(0)),
  end: () => (address.jump(), choose(count - 1)),
  "]": () => chooseAmong(safepointRows, 1),
  "[": () => chooseAmong(safepointRows, -1),
  v: () => trace.violation >= 0 && jumpTo({ row: trace.violation }),
  p: nextPause,
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  0: fit,
  a: () => pan((view.left - view.right) / 5),
  d: () => pan((view.right - view.left) / 5),
  "/": () => $("search").select(),
  n: (shift) => chooseAmong(search.rows, shift ? -1 : 1),
  x: () => useAxis(!view.byTime),
  t: switchTheme,
  "?": () => $("keys").showModal(),
};

const BUTTONS = {
  previous: KEYS.arrowleft,
  next: KEYS.arrowright,
  "zoom-in": KEYS["+"],
  "zoom-out": KEYS["-"],
  fit,
  "by-events": () => useAxis(false),
  "by-time": () => useAxis(true),
  theme: switchTheme,
  "show-keys": KEYS["?"],
};

function press(key) {
  // Some keyboards type brackets with AltGr, which also reports Ctrl and Alt.
  const command = key.metaKey || (key.ctrlKey !== key.altKey && key.key !== "[" && key.key !== "]");
  const action = KEYS[key.key.toLowerCase()];
  if (!action || command || key.target === $("search") || $("keys").open) return;
  key.preventDefault();
  action(key.shiftKey);
}

function openOnWhatMatters() {
  if (trace.violation >= 0 && count > 60) reveal(trace.violation);
  else if (trace.violation >= 0) choose(trace.violation);
  else choose(trace.findings[0]?.links.at(-1)[0] ?? trace.holdups[0]?.row ?? 0);
}

function viewAsFields() {
  const isWhole = view.right - view.left >= axisEnd();
  return {
    [events.seq[view.row]]: view.row >= 0,
    view: isWhole ? "all" : [view.left, view.right].map((position) => Number(position.toFixed(2))).join(),
    axis: trace.emulated && view.byTime && "time",
    find: $("search").value,
  };
}

/** The number of an event is enough: `#57` comes close to it. */
function showFields(fields) {
  const seq = [...fields.keys()].find((name) => /^\d+$/.test(name));
  const [left, right] = (fields.get("view") ?? "").split(",").map(Number);
  view.byTime = !trace.emulated || fields.get("axis") === "time";
  find(($("search").value = fields.get("find") ?? ""));
  fit();
  if (!seq) openOnWhatMatters();
  else if (fields.has("view")) choose(rowOf(Number(seq)));
  else reveal(rowOf(Number(seq)));
  if (left < right && Number.isFinite(right - left)) show(left, right);
}

const address = new Address(viewAsFields, showFields);
view.listeners.push(() => address.save());

for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = (mouse) => action(mouse.shiftKey);
addEventListener("keydown", press);
addEventListener("resize", changed);
darkSystem.addEventListener("change", repaint);

drawHeading();
drawNotices();
drawLegend();
address.open();
