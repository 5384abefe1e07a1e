"""Safepoints and pauses: how long each took, who held it up, and who slept through it."""

from dataclasses import dataclass, field

from msgspec import Struct

from ...protocol.cells import Cell
from ...protocol.thread_state import PARKED
from ..events import INTERRUPTED
from .figures import Holdup, Pause
from .lock_order import RUNNING, STOPPED, LockOrder
from .steps import Handlers, Lane, Run, Step


class _Scope(Struct):
    entered: Step
    reason: str | None = None


class _Safepoint(Struct):
    initiator: Lane
    armed: Step
    # The initiator has neither seen the world stop nor given up.
    waiting: bool = True
    stopped: Step | None = None
    # The threads that were Running when they were flagged, and have yet to stop.
    awaited: dict[str, Lane] = {}
    # The latest of them to stop, how it did, and what it was doing meanwhile.
    latest: tuple[Lane, Step, dict[str, int]] | None = None


@dataclass(slots=True)
class _Isolate:
    suffix: str
    safepoint: _Safepoint | None = None
    # The open safepoint scopes, outermost first.
    scopes: list[_Scope] = field(default_factory=list)
    # The outermost scope, from when it is left until the threads are released.
    leaving: _Scope | None = None
    request: Step | None = None


class _Isolates(dict[str, _Isolate]):
    """Each isolate by its suffix, and by the name of any of its cells."""

    def __missing__(self, cell: str) -> _Isolate:
        suffix = Cell.of(cell).suffix
        self[cell] = isolate = self.setdefault(suffix, _Isolate(suffix))
        return isolate

    def each(self) -> list[_Isolate]:
        return [isolate for key, isolate in self.items() if key == isolate.suffix]


class Safepoints:
    def __init__(self, run: Run, order: LockOrder) -> None:
        self._run = run
        self._lanes = run.lanes
        self._tally = run.tally
        self._order = order
        self._isolates = _Isolates()

    def handlers(self) -> Handlers:
        return {
            "EnterSafepointScope": self._enter_scope,
            "LeaveSafepointScope": self._leave_scope,
            "BeginCollection": self._begin_collection,
            "Arm": self._arm,
            "SetSafepointRequested": self._flag,
            "NotifyPark": self._arrive,
            "NotifyStopped": self._stop,
            "WaitUntilRunningThreadsInSafepoint": self._reached,
            "Disarm": self._disarm,
            "WaitInSafepoint": self._wake,
            "WaitInUnpark": self._wake,
            "TryRequestGC": self._request,
            "TryRequestGCKind": self._request,
            "CancelCollectionAndResumeThreads": self._cancel_request,
        }

    # The initiator

    def _enter_scope(self, step: Step) -> None:
        self._isolates[step.cell].scopes.append(_Scope(step))

    def _begin_collection(self, step: Step) -> None:
        isolate = self._isolates[step.cell]
        if isolate.scopes:
            isolate.scopes[-1].reason = str(step.reason)
        if request := isolate.request:
            isolate.request = None
            self._tally.requests[step.t - request.t] += 1
            self._run.span("request", self._lanes[step.actor], request, step)

    def _leave_scope(self, step: Step) -> None:
        isolate = self._isolates[step.cell]
        if len(isolate.scopes) > 1:
            self._end_pause(isolate.scopes.pop(), step)
        elif isolate.scopes:
            isolate.leaving = isolate.scopes.pop()

    def _end_pause(self, scope: _Scope, step: Step) -> None:
        if scope.reason is not None:
            lane, duration = self._lanes[scope.entered.actor], step.t - scope.entered.t
            lane.time["collecting"] += duration
            # The model has no generations: every collection moves the whole heap.
            if self._run.spans is not None:
                self._run.span("pause", lane, scope.entered, step, "major", scope.reason)
            if not self._run.over:
                self._tally.pauses["major", scope.reason, lane.name][duration] += 1
                if duration > self._tally.least_longest:
                    when = scope.entered.t, duration, scope.entered.seq
                    self._tally.add_longest(Pause(lane.name, "major", scope.reason, *when))

    def _arm(self, step: Step) -> None:
        lane = self._lanes[step.actor]
        self._isolates[step.cell].safepoint = _Safepoint(lane, step)
        lane.held[step.cell] = step

    def _flag(self, step: Step) -> None:
        if not step.reply & PARKED:
            lane = self._lanes[Cell.of(step.cell).label]
            if safepoint := self._isolates[lane.isolate].safepoint:
                safepoint.awaited[lane.name] = lane
                lane.delay, lane.delay_since, lane.interrupted = {}, step.t, None

    def _reached(self, step: Step) -> None:
        isolate = self._isolates[step.cell]
        if (safepoint := isolate.safepoint) is None:
            return
        self._order.want(safepoint.initiator, RUNNING + isolate.suffix, step, True)
        safepoint.stopped = safepoint.initiator.held[STOPPED + isolate.suffix] = step
        if safepoint.waiting:
            duration = self._end_wait(safepoint, step, isolate.suffix)
            if safepoint.latest and duration > self._tally.least_worst:
                self._tally.add_holdup(_holdup(safepoint, step, *safepoint.latest))

    def _end_wait(self, safepoint: _Safepoint, step: Step, suffix: str) -> int:
        safepoint.waiting, armed = False, safepoint.armed
        self._tally.time_to_safepoint[duration := step.t - armed.t] += 1
        if self._run.spans is not None:
            self._run.span("time_to_safepoint", safepoint.initiator, armed, step, "", suffix)
        return duration

    def _disarm(self, step: Step) -> None:
        self._release(self._isolates[step.cell], step)

    def _release(self, isolate: _Isolate, step: Step) -> None:
        if safepoint := isolate.safepoint:
            lane = safepoint.initiator
            lane.held.pop(safepoint.armed.cell, None)
            lane.held.pop(STOPPED + isolate.suffix, None)
            if safepoint.stopped and self._run.spans is not None:
                self._run.span("stopped", lane, safepoint.stopped, step, "", isolate.suffix)
        if isolate.leaving:
            self._end_pause(isolate.leaving, step)
        isolate.safepoint = isolate.leaving = None

    # The other threads

    def _arrive(self, step: Step) -> None:
        lane, safepoint = self._lanes[step.actor], self._isolates[step.cell].safepoint
        if safepoint and safepoint.awaited.pop(lane.name, None):
            lane.charge_delay(step.t)
            safepoint.latest = lane, lane.interrupted or step, lane.delay or {}
        lane.delay = None

    def _stop(self, step: Step) -> None:
        self._arrive(step)
        self._lanes[step.actor].asleep = step

    def _wake(self, step: Step) -> None:
        self.wake(self._lanes[step.actor], step)

    def wake(self, lane: Lane, step: Step) -> None:
        if since := lane.asleep:
            lane.asleep = None
            kind = "unpark" if since.event == "Unpark" else "safepoint"
            self._run.span("wait", lane, since, step, kind)
            if self._run.over:
                return
            if lane.main:
                self._tally.main_waits[kind,][step.t - since.t] += 1
            else:
                tier = str(lane.job.tier) if lane.job else ""
                self._tally.waits[kind, tier, lane.phase_name][step.t - since.t] += 1

    def _request(self, step: Step) -> None:
        if step.reply is (False if step.event == "TryRequestGC" else None):
            return  # The isolate is shutting down.
        lane, isolate = self._lanes[step.actor], self._isolates[step.cell]
        isolate.request = isolate.request or step
        if lane.held:
            self._order.want(lane, step.cell, step, False)

    def _cancel_request(self, step: Step) -> None:
        self._isolates[step.cell].request = None

    # The end

    def give_up(self, now: Step, why: str, initiator: str | None = None) -> None:
        """Count the waits for a safepoint that will never be reached: one thread's, or all."""
        for isolate in self._isolates.each():
            safepoint = isolate.safepoint
            if safepoint and safepoint.waiting and initiator in (None, safepoint.initiator.name):
                longest = max(self._tally.time_to_safepoint, default=0)
                slow = self._end_wait(safepoint, now, isolate.suffix) > longest
                # Any trace may end in a safepoint. That is news only if it is stuck or slow.
                self._blame(safepoint, now, why, news=slow or not self._run.over)

    def _blame(self, safepoint: _Safepoint, now: Step, why: str, *, news: bool) -> None:
        for late in safepoint.awaited.values():
            late.charge_delay(now.t)
            if news or late.state == "blocked":
                holdup = _holdup(safepoint, now, late, late.since, late.delay or {}, why)
                self._tally.add_holdup(holdup)
        if news and safepoint.latest and not safepoint.awaited:
            # The last to stop was cancelled too, and its clean-up came first.
            self._tally.add_holdup(_holdup(safepoint, now, *safepoint.latest))

    def close(self, last: Step) -> None:
        for isolate in self._isolates.each():
            self._release(isolate, last)
            for scope in isolate.scopes:
                self._end_pause(scope, last)


def _holdup(
    safepoint: _Safepoint,
    end: Step,
    lane: Lane,
    step: Step | None,
    delay: dict[str, int],
    why: str = "",
) -> Holdup:
    """`step` is how the thread stopped; or, given `why` the wait was over, how it last changed."""
    phase = max(delay, key=delay.__getitem__, default=lane.phase_name)
    doing = f"{lane.name} was Running" + (f" in {phase}" if phase else "")
    at = step.at if step else ""
    if step and step.event == "blocked":
        outcome = f"and is blocked without parking at {at}"
    elif why or not step:
        outcome = f"{f'since {at}, ' if at else ''}and had not stopped when {why}"
    elif step.event == INTERRUPTED:
        outcome = f"until it was interrupted ({step.cause}) at {at}"
    else:
        outcome = f"until it {'parked' if step.event == 'NotifyPark' else 'polled'} at {at}"
    return Holdup(
        start_us=safepoint.armed.t,
        duration_us=end.t - safepoint.armed.t,
        initiator=safepoint.initiator.name,
        reached=safepoint.stopped is not None,
        thread=lane.name,
        phase=phase or None,
        at=at or None,
        explanation=f"{doing} {outcome}",
        seq=safepoint.armed.seq,
    )
