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

const KEYS = {
  arrowright: (shift) => step(1, shift),
  arrowdown: (shift) => step(1, shift),
  arrowleft: (shift) => step(-1, shift),
  arrowup: (shift) => step(-1, shift),
  home: () => choose(0),
  end: () => choose(count - 1),
  "]": () => chooseAmong(safepointRows, 1),
  "[": () => chooseAmong(safepointRows, -1),
  v: () => trace.violation >= 0 && reveal(trace.violation),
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
  const linked = /^#(\d+)$/.exec(location.hash);
  fit();
  if (linked) reveal(rowOf(Number(linked[1])));
  else if (trace.violation >= 0 && count > 60) reveal(trace.violation);
  else if (trace.violation >= 0) choose(trace.violation);
  else choose(trace.findings[0]?.links.at(-1)[0] ?? trace.holdups[0]?.row ?? 0);
}

for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = (mouse) => action(mouse.shiftKey);
addEventListener("keydown", press);
addEventListener("hashchange", openOnWhatMatters);
addEventListener("resize", changed);
darkSystem.addEventListener("change", repaint);

drawHeading();
drawNotices();
drawLegend();
openOnWhatMatters();
