"""One pass over a run of the emulator. Each kind of event goes to the part that follows it."""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from pathlib import Path

from ...protocol.errors import InputError
from ...protocol.message import Message, own_messages
from ...protocol.versions import title_of
from ..events import DECLARATIONS, INTERRUPTED
from ..reader import Batch, RunReader
from .lock_order import LockOrder
from .locks import Locks
from .marking import Marking
from .races import RaceFinder
from .report import Analysis, WholeTrace
from .safepoints import Safepoints
from .steps import NOTE, Handlers, Run, Step, Traits
from .tally import ranked
from .threads import Threads

# `view` and `export` hold a whole trace in memory. `analyze` has no such limit.
MAX_KEPT_EVENTS = 2_000_000

_MODELLED = ("stepped", "checker", "script")


def follow(path: Path, reader: RunReader, batches: Iterable[Batch], *, keep: bool) -> WholeTrace:
    """The batches hold whole events if they are to be kept, and otherwise Steps."""
    tracker, kept = Tracker(path, keep_spans=keep), []
    for lines, events in batches:
        if keep:
            kept += events
            if len(kept) > MAX_KEPT_EVENTS:
                raise InputError(
                    f"{path}:{lines[-1]}: the run has over {MAX_KEPT_EVENTS:,} events, which is "
                    "too many to view or export. `analyze` reads any number."
                )
            events = list(map(reader.shaped, events, repeat(Step), lines))
        tracker.feed(lines, events)
    return WholeTrace(tracker.finish(), tracker.run.spans or [], kept)


class Tracker:
    def __init__(self, path: Path, *, keep_spans: bool = False) -> None:
        self.run = run = Run(keep_spans=keep_spans)
        self._path = path
        self._order = LockOrder(run)
        self._safepoints = Safepoints(run, self._order)
        self._threads = Threads(run, self._order)
        self._locks = Locks(run, self._order)
        self._marking = Marking(run)
        self._races = RaceFinder(run, self._order.clocks)
        self._access = self._races.access
        self._followed = self._wire()
        self._handlers: dict[str, Callable[[Step], None] | None] = dict(self._followed)
        for kind in self._followed:
            run.traits.setdefault(kind, NOTE)
        self._start = self._last = Step("", "", 0)
        self._end: Step | None = None
        self._batch: list[Step] = []
        self._count = 0
        self._line = 1

    def _wire(self) -> Handlers:
        handlers: Handlers = {}
        for part in (self._order, self._threads, self._safepoints, self._locks, self._marking):
            handlers |= part.handlers()
        return handlers | {
            "start": self._begin,
            "thread": self._declare_thread,
            "source": self._declare_source,
            "schema": self._declare_kind,
            "end": self._conclude,
            "blocked": self._block,
            INTERRUPTED: self._interrupt,
        }

    def _ordering(self, kind: str) -> Callable[[Step], None] | None:
        """What the predictions need to be told of a kind that no part follows."""
        # One that the protocol does not know may order anything on its cell.
        traits = self.run.traits.setdefault(kind, Traits.of(Message))
        if traits.access:
            return self._access
        return self._order.clocks.order if traits.signals else None

    def feed(self, lines: Sequence[int], steps: list[Step]) -> None:
        if not steps:
            return
        self._check_sequence(lines, steps)
        self._batch = steps
        handlers, absent, races = self._handlers, self._threads.absent, self._races
        access, order = self._access, races.clocks.order
        try:
            for step in steps:
                if absent and step.actor in absent:
                    self._wake(step)
                try:
                    handler = handlers[step.event]
                except KeyError:
                    handler = handlers[step.event] = self._ordering(step.event)
                # The decoder cannot check this, because a note may use the key for anything.
                if type(step.cell) is not str and self.run.traits[step.event] is not NOTE:
                    raise TypeError("its `cell` is not a string")
                if step.violation is not None:
                    # An access that races still takes place. Any other broken rule is not applied.
                    if step.violation == "race" and handler is access:
                        access(step)
                    continue
                if handler is not None:
                    handler(step)
                if races.needed and handler is not access:
                    order(step)
        except (KeyError, TypeError, AttributeError) as error:
            cause = f"there is no thread {error}" if type(error) is KeyError else error
            line = lines[steps.index(step)]
            raise InputError(f"{self._path}:{line}: the event is malformed ({cause})") from None
        self._now(steps[-1])
        self._count += len(steps)
        self._line = lines[-1]

    def _check_sequence(self, lines: Sequence[int], steps: list[Step]) -> None:
        if steps[0].seq != self._count or steps[-1].seq != self._count + len(steps) - 1:
            gap = next(i for i, step in enumerate(steps) if step.seq != self._count + i)
            raise InputError(
                f"{self._path}:{lines[gap]}: event {self._count + gap} of the run is missing or "
                "damaged, just before this line"
            )

    def _now(self, step: Step) -> Step:
        """Move `_last` on to a step. A declaration gets the time of the latest that has one."""
        since = self._batch[max(0, self._last.seq - self._count) : step.seq - self._count + 1]
        time = next((s.t for s in reversed(since) if s.t), self._last.t)
        self._last = Step("", step.run, step.seq, time)
        return self._last

    def _begin(self, step: Step) -> None:
        self._start = step
        self.run.live = step.driver not in _MODELLED

    def _conclude(self, step: Step) -> None:
        self._end = step

    def _declare_thread(self, step: Step) -> None:
        self._threads.declare(step, self._now(step))

    def _declare_source(self, step: Step) -> None:
        self.run.sources[step.at] = str(step.text)

    def _declare_kind(self, step: Step) -> None:
        """A note orders nothing. A rule of the scenario's own may order anything on its cell."""
        kind = step.kind
        self.run.traits[kind] = Traits.of(Message) if step.step else NOTE
        if kind not in self._followed or (step.step and kind not in own_messages()):
            self._handlers[kind] = self._ordering(kind)

    def _block(self, step: Step) -> None:
        self._threads.block(step)
        if step.on == "Lock":
            self._locks.found_busy(step)

    def _wake(self, step: Step) -> None:
        if step.event == INTERRUPTED:
            self._interrupt(step)
        if step.event not in DECLARATIONS:
            self._threads.wake(step)

    def _interrupt(self, step: Step) -> None:
        """What follows is a live driver's clean-up, which must not pass for the end of a wait."""
        lane = self.run.lanes[step.actor]
        lane.interrupted = step
        self._locks.give_up(lane, step)
        if step.cause != "deadlock":
            self._safepoints.give_up(step, f"{lane.name} gave up ({step.cause})", lane.name)
        elif lane.state == "blocked":
            lane.stuck = True
            self._safepoints.give_up(step, "the deadlock was found")

    def finish(self) -> Analysis:
        run, threads, start, end = self.run, self._threads, self._start, self._end
        run.over = True
        self._safepoints.give_up(self._last, "the trace ended")
        for lane in threads.all:
            lane.stuck = end is not None and end.verdict == "deadlock"
            threads.close(lane, self._last)
            self._locks.close(lane, self._last)
            self._safepoints.wake(lane, self._last)
        self._safepoints.close(self._last)
        self._marking.close(self._last)
        cycles = self._order.cycles()
        cut = f"the trace is cut off after line {self._line}, so it has no verdict"
        return Analysis(
            trace=str(self._path),
            source="emulator",
            clock="real" if run.live else "modelled",
            title=_title(start),
            version=title_of(str(start.node or "")),
            verdict=str(end.verdict) if end else "inconclusive",
            explanation=str(end.explanation) if end else cut,
            complete=end is not None,
            events=self._count,
            duration_us=self._last.t,
            **run.tally.figures(outcomes=True),
            threads=threads.times(),
            paths=threads.paths() | {"guard": self._locks.guards},
            slow_paths=ranked(threads.slow_paths),
            locks=self._locks.uses(),
            races=list(self._races.races.values()),
            lock_cycles=cycles,
            warnings=self._warnings(),
        )

    def _warnings(self) -> list[str]:
        warnings = []
        if self._end is None:
            warnings.append(
                f"{self._path}:{self._line}: the trace is cut off after this line. "
                "Only what comes before the cut is covered."
            )
        if self._order.gave_up:
            warnings.append("The locks are taken in too many orders to try every long cycle.")
        return warnings


def _title(start: Step) -> str:
    without = start.without if type(start.without) is list else []
    schedule = {
        "stepped": f"seed {start.seed}",
        "checker": "found by check",
        "script": "scripted",
    }.get(str(start.driver), f"on {start.driver}")
    return ", ".join([str(start.scenario), *(f"without {name}" for name in without), schedule])
