// The list of events. Only the rows in sight exist, so its length costs nothing.

const list = $("list");
const ROW_HEIGHT = 22;
// Browsers cap the height of an element, so a longer list scrolls by more than a row's height.
const rowPitch = Math.min(ROW_HEIGHT, 8e6 / Math.max(1, count));
let listedRow = -1;

function listRow(row) {
  const text = (column) => texts[events[column][row]];
  const cells = [number(events.seq[row]), timeText(times[row]), text("actor"), text("text"), text("at")];
  const node = element("div", `row ${TONES[events.tone[row]]}`, ...cells.map((cell) => titled("span", cell)));
  if (isCollecting(row)) node.children[2].title += `\n${GC_ACTOR}`;
  if (row === trace.loop) node.children[3].prepend(element("mark", "", "loop"));
  if (isInLoop(row)) node.children[0].title += " repeats for ever";
  node.classList.toggle("loop", isInLoop(row));
  node.classList.toggle("match", Boolean(search.found[row]));
  node.classList.toggle("chosen", row === view.row);
  node.onclick = () => (address.jump(), choose(row));
  return node;
}

function drawList() {
  const room = Math.max(1, Math.floor(list.clientHeight / ROW_HEIGHT));
  const hidden = Math.max(0, count - room);
  $("extent").style.height = `${list.clientHeight + hidden * rowPitch}px`;
  let first = Math.min(hidden, Math.round(list.scrollTop / rowPitch));
  if (view.row !== listedRow) {
    listedRow = view.row;
    const near = view.row >= first - 1 && view.row <= first + room;
    first = clamp(near ? clamp(first, view.row - room + 2, view.row - 1) : view.row - (room >> 1), 0, hidden);
    list.scrollTop = first * rowPitch;
  }
  const length = Math.min(room, count - first);
  $("rows").replaceChildren(...Array.from({ length }, (_, i) => listRow(first + i)));
}

list.addEventListener("scroll", drawList);
view.listeners.push(drawList);
