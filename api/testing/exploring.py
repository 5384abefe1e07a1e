"""Running an async test under many seeds, and making a failure short and repeatable.

All runs are on one loop, each with an isolate of its own. The first that fails is shrunk: simpler
plans are tried, and one is kept if the test fails in the same way. What is left is then replayed
from its trace, just as the user will replay it, and the report says if that did not work.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from time import monotonic
from typing import Any, NamedTuple

import pytest

from ..actors.faults import raised_at
from ..actors.scenario import Setup
from ..drivers.live.clocks import TICK, ticking, virtual_time
from ..drivers.live.isolate import Live, LiveIsolate
from ..drivers.live.loops import current_loop
from ..drivers.live.orders import CALM, Guided, Order, Replayed, Turn
from ..drivers.live.run import LiveRun
from ..drivers.live.scheduler import Scheduler

__tracebackhide__ = True

# How long, in seconds, a test may go on once its isolate has failed.
_GRACE = 0.05
_SHRINKING_RUNS = 400
_SHRINKING_SECONDS = 3


class Attempt(NamedTuple):
    run: LiveRun
    scheduler: Scheduler
    error: BaseException | None

    @property
    def kind(self) -> Hashable:
        """What two failures have in common if they are the same bug."""
        run = self.run
        if run.has_failed:
            site = run.assertion and raised_at(run.assertion)
            return run.result().verdict, self.scheduler.has_hung, site
        return self.error and frozenset((type(e), raised_at(e)) for e in leaves(self.error))


class Found(NamedTuple):
    first: Attempt
    shrunk: Attempt
    # Why it may not come again, if there is a reason to think so.
    doubt: str = ""


def leaves(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for each in error.exceptions for leaf in leaves(each)]
    return [error]


@dataclass
class Explorer:
    test: Callable[[LiveIsolate], Awaitable[object]]
    setup: Setup
    logger: Any
    timeout: float
    max_steps: int
    # The run that is under way, or else the last.
    latest: Live | None = field(default=None, init=False)
    _longest_lull: float = field(default=0, init=False)

    @contextmanager
    def clocks(self, *, virtual: bool) -> Iterator[None]:
        """Every attempt is made inside this."""
        loop = current_loop()
        with virtual_time(loop) if virtual else nullcontext(), ticking(loop, self._tick):
            yield

    def _tick(self) -> None:
        if self.latest is not None and isinstance(self.latest.post, Scheduler):
            self.latest.post.tick()

    async def attempt(
        self, order: Order, seed: int | None = None, timeout: float | None = None
    ) -> Attempt:
        new_post = partial(Scheduler, order=order, timeout=timeout or self.timeout)
        live = self.latest = Live(
            self.setup, seed, None, self.logger, None, new_post, self.max_steps
        )
        earlier, error = _asyncio_tasks(), None
        try:
            async with live as isolate:
                await live.supervise(partial(self.test, isolate), _GRACE)
        except BaseException as raised:
            if not all(map(_is_failure, leaves(raised))):
                raise
            error = raised
        if error is not None:
            await _cancel(_asyncio_tasks() - earlier)
        assert isinstance(live.post, Scheduler)
        self._longest_lull = max(self._longest_lull, live.post.longest_lull)
        return Attempt(live.run, live.post, error)

    async def replay(self, attempt: Attempt) -> tuple[Attempt, str]:
        """Returns the new run, and where it parted from the old."""
        again = await self.attempt(order := Replayed(attempt.run.result().events))
        return again, order.parting(again.run.result().verdict)

    async def examine(self, failed: Attempt, passed: Attempt | None) -> Found:
        """`passed` is an earlier run, if there was one."""
        if not _can_replay(failed):
            return Found(failed, failed)
        if passed is not None and _can_replay(passed):
            again, parting = await self.replay(passed)
            if again.error is not None:
                doubt = "The first run passed, but its schedule fails now. So the runs share state"
                return Found(failed, failed, f"{doubt}, or the test is random. {parting}")
        shrunk = await self._shrink(failed)
        for candidate in [failed] if shrunk is failed else [shrunk, failed]:
            again, parting = await self.replay(candidate)
            if again.kind == failed.kind:
                return Found(failed, again)
        return Found(
            failed,
            failed,
            "A replay of this schedule did not fail like this. So the test also depends on real "
            f"time, on chance, or on state that the runs share. {parting}",
        )

    async def _shrink(self, failed: Attempt) -> Attempt:
        from ..checker.shrink import Shrinker  # A test that passes need not load the checker.

        deadline, best = monotonic() + _SHRINKING_SECONDS, failed
        # A hang is believed sooner here, since the replay afterwards has the last word.
        timeout = min(self.timeout, 2 * self._longest_lull + 2 * TICK)
        if (
            pace := failed.scheduler.order.pace
        ) != CALM:  # A failure that does not need its pace is the sturdier for it.
            calm = await self.attempt(Guided(failed.scheduler.taken, CALM), None, timeout)
            best, pace = (calm, CALM) if calm.kind == failed.kind else (best, pace)
        codec = _Codec()
        shrinker = Shrinker(codec.steps(best.scheduler.taken))
        for bursts in islice(shrinker, _SHRINKING_RUNS):
            plan = map(codec.turn, chain.from_iterable(bursts))
            tried = await self.attempt(Guided(plan, pace), None, timeout)
            if tried.kind == failed.kind and shrinker.offer(codec.steps(tried.scheduler.taken)):
                best = tried
            if monotonic() > deadline:
                break
        return best


class _Codec:
    """The Shrinker knows a step as a thread's number and a choice. A delay passes for a thread."""

    def __init__(self) -> None:
        self._numbers: dict[Turn, int] = {}
        self._turns: list[Turn] = []

    def steps(self, turns: Iterable[Turn]) -> list[tuple[int, int]]:
        return [(self._number(turn._replace(choice=None)), turn.choice or 0) for turn in turns]

    def turn(self, step: tuple[int, int]) -> Turn:
        return self._turns[step[0]]._replace(choice=step[1])

    def _number(self, turn: Turn) -> int:
        if turn not in self._numbers:
            self._numbers[turn] = len(self._turns)
            self._turns.append(turn)
        return self._numbers[turn]


def _can_replay(attempt: Attempt) -> bool:
    run = attempt.run
    return run.begin().whole and run.result().steps < (run.max_steps or 0)


def _is_failure(error: BaseException) -> bool:
    """A skip, a cancellation from outside or Ctrl-C ends the test at once."""
    failed = isinstance(error, Exception | pytest.fail.Exception)
    return failed and not isinstance(error, pytest.xfail.Exception | pytest.exit.Exception)


def _asyncio_tasks() -> set[asyncio.Task[Any]]:
    """On trio no task can outlive the test."""
    return asyncio.all_tasks() if current_loop().name == "asyncio" else set()


async def _cancel(strays: set[asyncio.Task[Any]]) -> None:
    """`gather` leaves its other tasks running when one fails, and they would meet the next run."""
    for task in strays:
        task.cancel()
    if strays:
        await asyncio.wait([asyncio.gather(*strays, return_exceptions=True)], timeout=_GRACE)
