"""Making a failing schedule short, with few switches between threads."""

from collections.abc import Callable, Iterator
from itertools import chain, groupby

from .engines import Recorded, Run
from .findings import Finding, Step

Bursts = list[list[Step]]


class Shrinker:
    """Proposes ever simpler schedules. Run each, and if it fails alike, `offer` what it took."""

    def __init__(self, steps: list[Step]) -> None:
        self.best = steps

    def __iter__(self) -> Iterator[Bursts]:
        before = None
        while self.best is not before:
            before = self.best
            for edit in (_without_a_thread, _without_a_stretch, _shorter, _joined, _first_choices):
                position = 0
                while (candidate := edit(_bursts(best := self.best), position)) is not None:
                    yield candidate
                    position += self.best is best

    def offer(self, taken: list[Step]) -> bool:
        if simpler := _cost(taken) < _cost(self.best):
            self.best = taken
        return simpler


def shrinks(
    finding: Finding, new_run: Callable[[], Run], budget: int, pulse: Callable[[], None]
) -> Iterator[Finding]:
    """Ever simpler schedules with the same verdict, until `budget` steps have been tried."""
    if finding.verdict == "ok" or finding.loop:
        return
    for candidate in (shrinker := Shrinker(finding.steps)):
        pulse()
        _follow(run := Recorded(new_run()), candidate, len(shrinker.best))
        if run.run.finish()[0] == finding.verdict and shrinker.offer(run.taken):
            yield finding._replace(steps=run.taken)
        if (budget := budget - len(shrinker.best) - 20) < 0:
            return


def _cost(steps: list[Step]) -> tuple[int, int, int]:
    return len(steps), len(_bursts(steps)), sum(choice for _, choice in steps)


def _bursts(steps: list[Step]) -> Bursts:
    return [list(burst) for _, burst in groupby(steps, key=lambda step: step[0])]


def _follow(run: Recorded, bursts: Bursts, limit: int) -> None:
    """Take the steps that can be taken. Then carry on, for a deadlock needs every thread stuck."""
    thread = None
    for number, choice in chain.from_iterable(bursts):
        thread = run.run.order[number]
        run.advance(thread, 1, lambda options: min(choice, options - 1))  # noqa: B023
    while run.ready and run.steps < limit:
        thread = thread if thread in run.ready else run.ready[0]
        run.advance(thread, limit - run.steps, lambda options: 0)


def _without_a_thread(bursts: Bursts, position: int) -> Bursts | None:
    threads = sorted({burst[0][0] for burst in bursts})
    if position >= len(threads):
        return None
    return [burst for burst in bursts if burst[0][0] != threads[position]]


def _without_a_stretch(bursts: Bursts, position: int) -> Bursts | None:
    """Halves first, then quarters, down to single bursts."""
    size = len(bursts) // 2
    while size:
        stretches = -(-len(bursts) // size)
        if position < stretches:
            return bursts[: position * size] + bursts[(position + 1) * size :]
        position, size = position - stretches, size // 2
    return None


def _shorter(bursts: Bursts, position: int) -> Bursts | None:
    index, by_one = divmod(position, 2)
    if index >= len(bursts):
        return None
    burst = bursts[index]
    return [*bursts[:index], burst[: -1 if by_one else len(burst) // 2], *bursts[index + 1 :]]


def _joined(bursts: Bursts, position: int) -> Bursts | None:
    """Move a burst to its thread's next, or that one back to it."""
    first, backwards = divmod(position, 2)
    if first >= len(bursts):
        return None
    thread = bursts[first][0][0]
    second = next((i for i in range(first + 1, len(bursts)) if bursts[i][0][0] == thread), None)
    if second is None:
        return bursts[:first] + bursts[first + 1 :] + bursts[first : first + 1]
    both, between = [bursts[first], bursts[second]], bursts[first + 1 : second]
    return bursts[:first] + (both + between if backwards else between + both) + bursts[second + 1 :]


def _first_choices(bursts: Bursts, position: int) -> Bursts | None:
    steps = list(chain.from_iterable(bursts))
    chosen = [index for index, (_, choice) in enumerate(steps) if choice]
    if position >= len(chosen):
        return None
    steps[chosen[position]] = steps[chosen[position]][0], 0
    return [steps]
