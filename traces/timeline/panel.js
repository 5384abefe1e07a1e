// The heading, and the panel beside the timeline: the chosen event and the state just after it.

const MOST_THREADS = 12, MOST_CELLS = 20, MOST_HEAP_CELLS = 8;

const cellsOf = (group) => trace.cells.filter((cell) => cell.group === group);
const stateCells = new Map(cellsOf("state").map((cell) => [cell.name, cell]));
const threads = lanes.filter((lane) => lane.kind === "thread");
const CELL_GROUPS = [
  ["Coordinator", cellsOf("coordinator")],
  ["Locks", cellsOf("lock").filter((cell) => cell.changes.length)],
  ["Heap and variables", cellsOf("heap"), MOST_HEAP_CELLS],
];

function button(action, ...children) {
  return Object.assign(element("button", "", ...children), { onclick: action });
}

/** A name that wraps between its parts, and not inside one. */
const breakable = (name) => name.split(/(?<=::|_)/).flatMap((part) => [part, element("wbr")]);

function drawHeading() {
  $("title").textContent = trace.title;
  $("file").textContent = trace.file;
  $("axes").hidden = !trace.emulated;
  if (trace.verdict) {
    const mark = { ok: "✓", inconclusive: "?" }[trace.verdict];
    Object.assign($("verdict"), { hidden: false, textContent: `${mark ?? "✕"} ${trace.verdict}` });
    if (mark) $("verdict").classList.add(trace.verdict);
  }
  $("figures").title = trace.clock;
  for (const [name, value] of trace.figures) {
    $("figures").append(element("div", "", element("dt", "", name), element("dd", "", value)));
  }
}

function drawNotices() {
  const add = (kind, ...children) => $("notices").append(element("div", `notice ${kind}`, ...children));
  if (trace.explanation) add(trace.violation < 0 ? "warning" : "", trace.explanation);
  for (const warning of trace.warnings) add("warning", warning);
  for (const { title, links } of trace.findings) {
    add("", element("strong", "", title), ...links.map(([row, text]) => button(() => reveal(row), text)));
  }
  for (const { row, until, duration, text } of trace.holdups) {
    $("holdups").hidden = false;
    $("holdups").append(button(() => reveal(row, until), element("strong", "", duration), ` ${text}`));
  }
}

function drawEvent(row) {
  const text = (column) => texts[events[column][row]];
  const when = `${trace.emulated ? "event" : "span"} ${number(events.seq[row])} · ${timeText(times[row])}`;
  const parts = [
    element("p", "", element("strong", "", text("actor")), element("span", "faint", ` · ${when}`)),
    element("p", `what ${TONES[events.tone[row]]}`, text("text")),
  ];
  if (text("v8")) parts.push(element("p", "", element("code", "faint", ...breakable(text("v8")))));
  if (sources.get(text("at"))) {
    parts.push(element("p", "faint", text("at")), element("code", "source", sources.get(text("at"))));
  }
  $("event").replaceChildren(...parts);
}

function section(title, entries, total) {
  if (!entries.length) return "";
  const rows = entries.map(({ name, value, since }) =>
    element("tr", since === view.row ? "changed" : "", element("th", "", ...breakable(name)), element("td", "", value)));
  const more = total > entries.length ? element("div", "faint", `and ${number(total - entries.length)} more`) : "";
  return element("section", title.split(" ")[0].toLowerCase(), element("h2", "", title), element("table", "", ...rows), more);
}

/** The first few threads, and always the one whose event this is. */
function shownThreads(row) {
  return [...new Set([...threads.slice(0, MOST_THREADS), lanes[events.lane[row]]])];
}

function threadEntry(lane, row) {
  const cell = stateCells.get(lane.name);
  const entry = cell ? cellAt(cell, row) : { name: lane.name, value: "" };
  if (trace.emulated && lane.tracks[0]?.at(TO - STRIDE) <= row) return { ...entry, value: "ended" };
  const activities = doing(lane, row).filter(({ style }) => style !== "running" && style !== "parked");
  const lines = activities.map(({ style, label }) => (/^(blocked|deadlocked)/.test(style) ? `blocked: ${label}` : label));
  return { ...entry, value: [entry.value, ...lines].filter(Boolean).join("\n") || "nothing recorded" };
}

/** All of a short list of cells; of a long one, those that changed last. */
function cellEntries(cells, row, most = MOST_CELLS) {
  const entries = cells.map((cell) => cellAt(cell, row)).filter((entry) => entry.value);
  if (entries.length <= most) return [entries, 0];
  return [entries.sort((a, b) => b.since - a.since).slice(0, most), entries.length];
}

let panelRow = -1;

function drawPanel() {
  const row = view.row;
  if (row === panelRow || row < 0) return;
  panelRow = row;
  drawEvent(row);
  $("state").replaceChildren(
    section("Threads", shownThreads(row).map((lane) => threadEntry(lane, row)), threads.length),
    ...CELL_GROUPS.map(([title, cells, most]) => section(title, ...cellEntries(cells, row, most))),
  );
}

view.listeners.push(drawPanel);
