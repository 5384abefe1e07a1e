// Search by a part of a label, or by id. It also says where the matches are that cannot be seen.

function matcher() {
  const text = state.find.trim().toLowerCase();
  const id = /^#?(\d+)$/.exec(text);
  if (id) return node => node.id === Number(id[1]);
  return node => text !== "" && node.label.toLowerCase().includes(text);
}

// A node that stands in both the column before and the one after counts once.
function matches() {
  const isMatch = matcher();
  return pictures.flatMap(column =>
    [...wholeOf(column).values()]
      .filter(node => isMatch(node) && (!column.next || column.next.removed.has(node.id)))
      .map(node => ({ column, node, box: column.drawing.boxes.get(node.id) })),
  );
}

// Why a match has no box, and the change that gives it one.
function cureFor({ column, node }) {
  if (!graphOf(shownRows(column)).has(node.id)) return ["with Checks", { checks: true }];
  if (node.operand !== null && !state.constants) return ["with Constants", { constants: true }];
  return ["outside the surroundings", { isFocused: false }];
}

// The nearest phase with a match: earlier before later, and a ticked model before the others.
function matchElsewhere() {
  const isMatch = matcher();
  const cost = ({ step }) => (step <= state.step ? state.step - step : steps.length + step);
  for (const models of [state.models, data.models]) {
    const [found] = models
      .flatMap(model => model.phases.map(phase => ({ model, phase })))
      .sort((a, b) => cost(a.phase) - cost(b.phase))
      .filter(({ phase }) => phase.whole.some(row => isMatch(nodesOf(data, [row])[0])));
    if (found) return found;
  }
}

function hintsFor(found) {
  const cures = Map.groupBy(found.filter(match => !match.box).map(cureFor), ([words]) => words);
  const hints = [...cures].map(([words, [[, cure], ...rest]]) => [
    `${rest.length + 1} hidden: show ${words}`,
    cure,
  ]);
  const { model, phase } = (!found.length && matchElsewhere()) || {};
  if (!model) return hints;
  if (state.models.includes(model)) return [[`found after ${phase.name}`, { step: phase.step }]];
  return [[`found in ${model.name}`, { step: phase.step, models: [model] }]];
}

const rankAmong = seen =>
  seen.findIndex(({ column, node }) => column === chosenColumn() && node.id === state.chosen.id);

function showMatches() {
  const output = element("matches");
  if (output.contains(document.activeElement)) element("find").focus();
  if (!state.find.trim()) return output.replaceChildren();
  const found = matches(),
    seen = found.filter(match => match.box),
    rank = rankAmong(seen) + 1;
  const hints = hintsFor(found).map(([text, cure]) => button(text, () => applyHint(cure)));
  const total = `${seen.length} match${seen.length === 1 ? "" : "es"}`;
  const none = found.length ? "" : hints.length ? "no match here" : "no match";
  output.replaceChildren(rank ? `${rank} of ${seen.length}` : seen.length ? total : none, ...hints);
}

function applyHint(cure) {
  change(cure, JUMP);
  findNext(1);
}

function findNext(direction) {
  const found = matches(),
    seen = found.filter(match => match.box);
  if (seen.length) {
    const rank = rankAmong(seen);
    const next = seen.at(rank < 0 ? Math.min(direction, 0) : (rank + direction) % seen.length);
    return visit(next.column, next.node.id, {}, STEP);
  }
  const [hint] = state.find.trim() ? hintsFor(found) : [];
  if (hint) applyHint(hint[1]);
}
