// The heading, and the panel beside the timeline: the chosen event and the state just after it.

const MOST_THREADS = 12, MOST_CULPRITS = 100, MOST_CELLS = 20, MOST_HEAP_CELLS = 8;

const cellsOf = (group) => trace.cells.filter((cell) => cell.group === group);
const stateCells = new Map(cellsOf("state").map((cell) => [cell.name, cell]));
const threads = lanes.filter((lane) => lane.kind === "thread");
const culprits = trace.culpable.slice(0, MOST_CULPRITS).map((row) => lanes[events.lane[row]]);
const unfolded = new Set();
const CELL_GROUPS = [
  [trace.plain ? "Signals" : "Coordinator", cellsOf("coordinator")],
  ["Locks", cellsOf("lock").filter((cell) => cell.changes.length)],
  [trace.plain ? "Variables" : "Heap and variables", cellsOf("heap"), MOST_HEAP_CELLS],
];

function button(action, ...children) {
  return Object.assign(element("button", "", ...children), { onclick: action });
}

/** A name that wraps between its parts, and not inside one. */
const breakable = (name) => name.split(/(?<=::|_)/).flatMap((part) => [part, element("wbr")]);

function drawHeading() {
  $("title").textContent = trace.title;
  $("file").textContent = [trace.file, trace.rules].filter(Boolean).join(" · ");
  $("axes").hidden = !trace.emulated;
  if (trace.verdict) {
    const mark = { ok: "✓", inconclusive: "?" }[trace.verdict];
    Object.assign($("verdict"), { hidden: false, textContent: `${mark ?? "✕"} ${trace.verdict}` });
    if (mark) $("verdict").classList.add(trace.verdict);
  }
  $("figures").title = trace.clock;
  $("work").classList.toggle("spans", !trace.emulated);
  for (const row of document.querySelectorAll(".protocol")) row.hidden = trace.plain;
  const leads = { "longest pause": trace.pauses[0], "longest time to safepoint": trace.holdups[0] };
  for (const [name, value] of trace.figures) {
    const shown = leads[name] ? button(() => jumpTo(leads[name]), value) : value;
    $("figures").append(element("div", "", element("dt", "", name), element("dd", "", shown)));
  }
}

function drawNotices() {
  const add = (kind, ...children) => $("notices").append(element("div", `notice ${kind}`, ...children));
  if (trace.explanation) add(trace.violation < 0 ? "warning" : "", trace.explanation);
  for (const warning of trace.warnings) add("warning", warning);
  for (const { title, links } of trace.findings) {
    add("", element("strong", "", title), ...links.map(([row, text]) => button(() => jumpTo({ row }), text)));
  }
  for (const id of ["pauses", "holdups"]) {
    $(id).hidden = !trace[id].length;
    for (const lead of trace[id]) {
      $(id).append(button(() => jumpTo(lead), element("strong", "", lead.duration), ` ${lead.text}`));
    }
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
  if (isCollecting(row)) parts.push(element("p", "faint", GC_ACTOR));
  if (isInLoop(row)) parts.push(element("p", "violation", "↻ One of the steps that repeat for ever"));
  $("event").replaceChildren(...parts);
}

/** A table of the first `most` items. The rest follow when they are asked for. */
function section(title, items, most, entryOf = (entry) => entry) {
  if (!items.length) return "";
  const rows = items.slice(0, unfolded.has(title) ? Infinity : most).map(entryOf).map(({ name, value, since }) =>
    element("tr", since === view.row ? "changed" : "", element("th", "", ...breakable(name)), titled("td", ...breakable(value))));
  const unfold = () => (unfolded.add(title), drawState(view.row));
  const more = items.length > rows.length ? button(unfold, `and ${number(items.length - rows.length)} more`) : "";
  return element("section", title.split(" ")[0].toLowerCase(), element("h2", "", title), element("table", "", ...rows), more);
}

/** In a crowd, the threads that are to blame come first, and the one whose event this is shows too. */
function threadSection(row) {
  const first = threads.length > MOST_THREADS ? culprits : [];
  const ordered = [...new Set([...first, ...threads])];
  const shown = new Set([...first, ...ordered.slice(0, MOST_THREADS), lanes[events.lane[row]]]);
  return section("Threads", [...new Set([...shown, ...ordered])], shown.size, (lane) => threadEntry(lane, row));
}

function threadEntry(lane, row) {
  const cell = stateCells.get(lane.name);
  const entry = cell ? cellAt(cell, row) : { name: lane.name, value: "" };
  if (trace.emulated && lane.tracks[0]?.at(TO - STRIDE) <= row) return { ...entry, value: "ended" };
  const activities = doing(lane, row).filter(({ style }) => !["running", "parked", "ready"].includes(style));
  const lines = activities.map(({ style, label }) => (/^(blocked|deadlocked)/.test(style) ? `blocked: ${label}` : label));
  return { ...entry, value: [entry.value, ...lines].filter(Boolean).join("\n") || (trace.plain ? "can run" : "nothing recorded") };
}

/** All of a short list of cells; of a long one, those that changed last. */
function cellSection(row, title, cells, most = MOST_CELLS) {
  const entries = cells.map((cell) => cellAt(cell, row)).filter((entry) => entry.value);
  if (entries.length > most) entries.sort((a, b) => b.since - a.since);
  return section(title, entries, most);
}

function drawState(row) {
  $("state").replaceChildren(threadSection(row), ...CELL_GROUPS.map((group) => cellSection(row, ...group)));
}

let panelRow = -1;

function drawPanel() {
  const row = view.row;
  if (row === panelRow || row < 0) return;
  panelRow = row;
  drawEvent(row);
  drawState(row);
}

view.listeners.push(drawPanel);
