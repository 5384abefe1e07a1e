"""Before `ok`: steer whole runs of the real code until all that was learned of it has been run.

The tables were learned a thread at a time, and nodes that looked equal were merged. If something
in `checker.python` has been fooled, the threads will behave otherwise when they run together. So
each run is planned on the tables, taken by the stepped driver, and compared step by step to its
end. It goes on until every `Stretch` has been taken: only there does the scenario's own code run,
so only there can it share or hide anything. A run prefers new ones, so a few runs cover many.
"""

from random import Random
from typing import NamedTuple

from ..actors.faults import place
from ..actors.scenario import Setup
from ..drivers.policies import in_bursts
from .automaton import differ
from .engines import Recorded, SteppedRun, TableRun
from .findings import Finding, Reached, Step
from .model import Model, Position, Stop, onward
from .python.libraries import Refusal

# Every run can end, but a random one may take its time.
_MOST_STEPS = 200_000


class Confirmation(NamedTuple):
    stretches: int
    schedules: list[list[Step]]
    # A real violation that the tables do not have.
    finding: Finding | None


def confirm(setup: Setup, model: Model, reached: Reached) -> Confirmation:
    stretches = [s for each in dict.fromkeys(model.automata) for s in each.stretches.values()]
    schedules: list[list[Step]] = []

    def run(first: list[Step]) -> Finding | None:
        model.pulse()
        steps, positions = _plan(model, first, Random(len(schedules)))
        schedules.append(steps)
        return _compare(setup, model, steps, positions)

    finding = run([])
    for edge, way in reached.ways():
        if finding is None and not edge.stretch.confirmed:
            finding = run(way())
    assert finding or all(each.confirmed for each in stretches), "the search has lost an edge"
    return Confirmation(len(stretches), schedules, finding)


def _plan(model: Model, first: list[Step], random: Random) -> tuple[list[Step], list[Position]]:
    """A whole run that begins with the given steps, and the position after each of its steps."""
    run = TableRun(model)
    steps: list[Step] = []
    positions: list[Position] = []

    def take(thread: int, choice: int | None) -> bool:
        moves = run.moves(thread)
        assert not isinstance(moves, Stop), "the search has lost a violation"
        if not moves:
            run.block(thread)
            return False
        if choice is None:
            choice = random.randrange(len(moves)) if len(moves) > 1 else 0
        (move := moves[choice]).edge.stretch.confirmed = True
        steps.append((thread, choice))
        positions.append(move.after)
        run.take(thread, move)
        return move.after.message is not None

    for thread, choice in first:
        take(thread, choice)
    while run.ready and len(steps) < _MOST_STEPS:
        if step := _unconfirmed(run):
            take(*step)
            continue
        # A thread that is about to take a new edge, given some other reply, is worth keeping there.
        free = [each for each in run.ready if not _has_news(run.positions[each])]
        choices = free if free and random.random() < 0.9 else run.ready
        thread = choices[int(random.random() * len(choices))]
        while take(thread, None) and not _has_news(positions[-1]) and random.random() < 0.8:
            pass
    return steps, positions


def _has_news(position: Position) -> bool:
    return not all([edge.stretch.confirmed for edge in position.node.edges.values()])  # noqa: C419


def _unconfirmed(run: TableRun) -> Step | None:
    for thread in run.ready:
        if _has_news(run.positions[thread]):
            for choice, move in enumerate(onward(run.moves(thread))):
                if not move.edge.stretch.confirmed:
                    return thread, choice
    return None


def _compare(
    setup: Setup, model: Model, steps: list[Step], positions: list[Position]
) -> Finding | None:
    run = SteppedRun(setup)
    threads, taken = run.order, 0
    wrong = next(
        (p[0] for n, p in enumerate(model.positions) if differ(threads[n].message, p[0])), None
    )
    while wrong is None and taken < len(steps):
        (number, choice), expected = steps[taken], positions[taken]
        run.step(thread := threads[number], choice)
        taken += 1
        astray = thread.message != expected.message and differ(thread.message, expected)
        if (
            astray
            or run.steps != taken
            or run.raised
            or (run.ending and run.ending.verdict != "ok")
        ):
            wrong = expected
    if run.finish()[0] not in ("ok", "inconclusive") and positions:
        wrong = wrong or positions[-1]
    return None if wrong is None else _explain(setup, model, steps[:taken], wrong)


def _explain(setup: Setup, model: Model, steps: list[Step], wrong: Position) -> Finding:
    """The real code has left the tables. That is a counterexample if it goes on to fail."""
    run = Recorded(SteppedRun(setup))
    for number, choice in steps:
        run.advance(run.run.order[number], 1, lambda options: choice)  # noqa: B023
    in_bursts(run, Random(0).random, len(steps) + 10_000)
    if (verdict := run.run.finish()[0]) not in ("ok", "inconclusive"):
        return Finding(verdict, run.taken)
    raise Refusal(
        f"thread {model.names[wrong.thread]!r} behaves differently beside the others than alone, "
        f"on its way to {place(wrong.node.site)}. So it depends on something besides its replies."
    )
