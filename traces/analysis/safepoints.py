"""Safepoints and pauses: how long each took, who held it up, and who slept through it."""

from msgspec import Struct

from ...protocol.safepoint import BARRIER
from ...protocol.thread_state import PARKED
from ..describe import cell_name
from ..events import isolate_of
from .figures import Holdup
from .lock_order import RUNNING, STOPPED, LockOrder
from .steps import Handlers, Lane, Run, Step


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


class _Scope(Struct):
    entered: Step
    reason: str | None = None


class Safepoints:
    def __init__(self, run: Run, order: LockOrder) -> None:
        self._run = run
        self._lanes = run.lanes
        self._tally = run.tally
        self._order = order
        # Those under way, by their barrier.
        self._safepoints: dict[str, _Safepoint] = {}
        # Each isolate's open safepoint scopes, outermost first.
        self._scopes: dict[str, list[_Scope]] = {}
        # The outermost scope of an isolate, from when it is left until the threads are released.
        self._leaving: dict[str, _Scope] = {}
        self._requested: dict[str, Step] = {}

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
        self._scopes.setdefault(isolate_of(step.cell), []).append(_Scope(step))

    def _begin_collection(self, step: Step) -> None:
        isolate = isolate_of(step.cell)
        if scopes := self._scopes.get(isolate):
            scopes[-1].reason = str(step.reason)
        if self._requested and (request := self._requested.pop(isolate, None)):
            self._tally.requests[step.t - request.t] += 1
            self._run.span("request", self._lanes[step.actor], request, step)

    def _leave_scope(self, step: Step) -> None:
        isolate = isolate_of(step.cell)
        if scopes := self._scopes.get(isolate):
            scope = scopes.pop()
            if scopes:
                self._end_pause(scope, step)
            else:
                self._leaving[isolate] = scope

    def _end_pause(self, scope: _Scope, step: Step) -> None:
        if scope.reason is not None:
            lane, duration = self._lanes[scope.entered.actor], step.t - scope.entered.t
            lane.time["collecting"] += duration
            # The model has no generations: every collection moves the whole heap.
            if self._run.spans is not None:
                self._run.span("pause", lane, scope.entered, step, "major", scope.reason)
            if not self._run.over:
                self._tally.pauses["major", scope.reason][duration] += 1

    def _arm(self, step: Step) -> None:
        lane = self._lanes[step.actor]
        self._safepoints[step.cell] = _Safepoint(lane, step)
        lane.held[step.cell] = step

    def _flag(self, step: Step) -> None:
        if not step.reply & PARKED:
            lane = self._lanes[cell_name(step.cell)]
            if safepoint := self._safepoints.get(BARRIER + lane.isolate):
                safepoint.awaited[lane.name] = lane
                lane.delay, lane.delay_since = {}, step.t

    def _reached(self, step: Step) -> None:
        safepoint = self._safepoints.get(step.cell)
        if safepoint is None:
            return
        lane, isolate = safepoint.initiator, isolate_of(step.cell)
        self._order.want(lane, RUNNING + isolate, step, True)
        safepoint.stopped = lane.held[STOPPED + isolate] = step
        if safepoint.waiting:
            duration = self._end_wait(safepoint, step, isolate)
            if safepoint.latest and duration > self._tally.least_worst:
                self._tally.add_holdup(_holdup(safepoint, step, *safepoint.latest))

    def _end_wait(self, safepoint: _Safepoint, step: Step, isolate: str) -> int:
        safepoint.waiting = False
        self._tally.time_to_safepoint[duration := step.t - safepoint.armed.t] += 1
        if self._run.spans is not None:
            self._run.span(
                "time_to_safepoint", safepoint.initiator, safepoint.armed, step, "", isolate
            )
        return duration

    def _disarm(self, step: Step) -> None:
        isolate = isolate_of(step.cell)
        if safepoint := self._safepoints.pop(step.cell, None):
            lane = safepoint.initiator
            lane.held.pop(step.cell, None)
            for late in safepoint.awaited.values():
                late.delay = None  # A live initiator was cancelled.
            stopped = lane.held.pop(STOPPED + isolate, None)
            if stopped and self._run.spans is not None:
                self._run.span("stopped", lane, stopped, step, detail=isolate)
        if scope := self._leaving.pop(isolate, None):
            self._end_pause(scope, step)

    # The other threads

    def _arrive(self, step: Step) -> None:
        lane = self._lanes[step.actor]
        safepoint = self._safepoints.get(step.cell)
        if safepoint and safepoint.awaited.pop(lane.name, None):
            lane.charge_delay(step.t)
            safepoint.latest = lane, step, lane.delay or {}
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
            if not lane.main and not self._run.over:
                tier = str(lane.job.tier) if lane.job else ""
                self._tally.waits[kind, tier, lane.phase_name][step.t - since.t] += 1

    def _request(self, step: Step) -> None:
        if step.reply is (False if step.event == "TryRequestGC" else None):
            return  # The isolate is shutting down.
        self._requested.setdefault(isolate_of(step.cell), step)
        lane = self._lanes[step.actor]
        if lane.held:
            self._order.want(lane, step.cell, step, False)

    def _cancel_request(self, step: Step) -> None:
        self._requested.pop(isolate_of(step.cell), None)

    # The end

    def give_up(self, now: Step, why: str, initiator: Lane | None = None) -> None:
        """Count the waits for a safepoint that will never be reached: one thread's, or all."""
        for cell, safepoint in self._safepoints.items():
            if safepoint.waiting and (initiator is None or initiator is safepoint.initiator):
                longest = max(self._tally.time_to_safepoint, default=0)
                duration = self._end_wait(safepoint, now, isolate_of(cell))
                for late in safepoint.awaited.values():
                    # Any trace may end in a safepoint. That is news only if it is stuck or slow.
                    if not self._run.over or late.state == "blocked" or duration > longest:
                        late.charge_delay(now.t)
                        holdup = _holdup(safepoint, now, late, late.since, late.delay or {}, why)
                        self._tally.add_holdup(holdup)
                if safepoint.latest and not safepoint.awaited and not self._run.over:
                    # The last to stop was cancelled too, and its clean-up came first.
                    self._tally.add_holdup(_holdup(safepoint, now, *safepoint.latest))

    def close(self, last: Step) -> None:
        for cell, safepoint in self._safepoints.items():
            if stopped := safepoint.stopped:
                self._run.span("stopped", safepoint.initiator, stopped, last, "", isolate_of(cell))
        for scopes in (*self._scopes.values(), self._leaving.values()):
            for scope in scopes:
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
