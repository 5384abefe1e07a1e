// Search: an event matches if each word is in its thread, its words, its V8 function or its source.

const search = { rows: [], found: [] };
const lowered = texts.map((text) => `${text} ${sources.get(text) ?? ""}`.toLowerCase());

function find(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const tests = words.map((word) => lowered.map((text) => text.includes(word)));
  const { actor, text, v8, at } = events;
  search.rows = [];
  search.found = new Uint8Array(count);
  for (let row = 0; words.length && row < count; row++) {
    if (tests.every((has) => has[actor[row]] || has[text[row]] || has[v8[row]] || has[at[row]])) {
      search.rows.push(row);
      search.found[row] = 1;
    }
  }
  if (!search.found[view.row]) chooseAmong(search.rows, 1);
  changed();
}

/** Chooses the next or the previous of some sorted rows, and wraps around at the ends. */
function chooseAmong(rows, direction) {
  if (!rows.length) return;
  const after = firstNot(rows.length, (i) => (direction > 0 ? rows[i] <= view.row : rows[i] < view.row));
  choose(rows.at((direction > 0 ? after : after - 1) % rows.length));
}

function drawMatches() {
  const total = search.rows.length;
  const rank = search.found[view.row] ? `${number(firstNot(total, (i) => search.rows[i] <= view.row))} of ` : "";
  $("matches").textContent = !$("search").value.trim() ? "" : total ? `${rank}${number(total)}` : "no match";
}

$("search").addEventListener("input", () => find($("search").value));
$("search").addEventListener("keydown", (key) => {
  if (key.key === "Enter") chooseAmong(search.rows, key.shiftKey ? -1 : 1);
  if (key.key !== "Escape") return;
  key.preventDefault();
  $("search").blur();
});
view.listeners.push(drawMatches);
