// Search. An event matches if each word is somewhere in what the page says of it: its thread, its
// words, its kind, its V8 function, its source, the service that it is for, or a span that it begins.

const search = { rows: [], found: [], from: 0, reached: -1 };

const spanWords = (line) => (Object.hasOwn(STYLES, line) ? `${STYLES[line].name} ${STYLES[line].also ?? ""}` : "");
const tagTexts = new Set(events.tags);
const searched = texts.map((text, index) =>
  [text, sources.get(text), ...(tagTexts.has(index) ? text.split("\n").map(spanWords) : [])].join(" "));
const threadNames = new Set(threads.map((lane) => lane.name.toLowerCase()));

/** A thread's name is one term even if it has a space, as "worker 1" has. */
function termsOf(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean), terms = [];
  while (words.length) terms.push(words.splice(0, threadNames.has(words.slice(0, 2).join(" ")) ? 2 : 1).join(" "));
  return terms;
}

/** A term may be a part of a word, but not of a number. A thread's name must be whole. */
function patternOf(term) {
  const literal = term.replace(/[^\w ]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, 0)}`);
  if (threadNames.has(term)) return new RegExp(`(?<![\\w-])${literal}(?![\\w@-])`, "i");
  return new RegExp(`${/^\d/.test(term) ? "(?<!\\d)" : ""}${literal}${/\d$/.test(term) ? "(?!\\d)" : ""}`, "i");
}

/** Whether a row has a term. */
function testOf(term) {
  const pattern = patternOf(term), has = searched.map((text) => pattern.test(text));
  const isFor = lanes.map((lane) => lane.kind !== "thread" && pattern.test(lane.name));
  const { actor, text, v8, at, tags, target } = events;
  const marked = new Set(["violation", trace.verdict].includes(term) ? trace.culpable : []);
  return (row) =>
    has[actor[row]] || has[text[row]] || has[v8[row]] || has[at[row]] || has[tags[row]] || isFor[target[row]] || marked.has(row);
}

function find(query) {
  const tests = termsOf(query).map(testOf);
  search.rows = [];
  search.found = new Uint8Array(count);
  for (let row = 0; tests.length && row < count; row++) {
    if (tests.every((test) => test(row))) {
      search.rows.push(row);
      search.found[row] = 1;
    }
  }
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

$("search").addEventListener("input", () => {
  find($("search").value);
  // Each letter looks again from where the typing began, or the choice would run ahead of it.
  if (view.row !== search.reached) search.from = view.row;
  choose(search.from);
  if (!search.found[view.row]) chooseAmong(search.rows, 1);
  search.reached = view.row;
});
$("search").addEventListener("keydown", (key) => {
  if (key.key === "Enter") chooseAmong(search.rows, key.shiftKey ? -1 : 1);
  if (key.key !== "Escape") return;
  key.preventDefault();
  $("search").blur();
});
view.listeners.push(drawMatches);
