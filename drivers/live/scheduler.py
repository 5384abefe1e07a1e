"""The scheduler: an actor that keeps every message waiting, and answers them in an Order's order.

The loop stays the user's own, so a message is the only place at which a task can be kept back.
Between two answers the scheduler lets the loop turn until no other task can run. By then each
thread has either sent its next message or is in an await of its own, and which it is does not
depend on the speed of the machine. So the Order always chooses among the same messages:

    waiting   answered   and then, until the loop is idle
    a, b      b          b takes the user's asyncio.Lock, and sends its next message
    a, b      a          a wants that lock, and sleeps on it
    b         b          b lets go of it, and sends; a wakes, and sends
    a, b      ...

That alone would hide two kinds of bug, so an Order has two more things to decide:

- Each thread's code would run alone from one message to the next. At a quicker `pace` the next
  answer may come after only a few turns, or none, and two threads' own awaits interleave.
- A thread in a `sleep` would always lose to one that is not. A `delay` lets that sleep end first.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from anyio import ClosedResourceError, move_on_after

from ...actors.faults import place
from ...protocol.lifecycle import Fail
from ...traces.formatter import kind_name
from ..ending import Ending
from .clocks import TICK, sleeps
from .hangs import bystanders, hang_of
from .host import Inbox
from .orders import DELAYED, UNTIL_IDLE, Order, Turn
from .post import Post, Service
from .run import LiveRun
from .state import ANSWERED, FAILED, LiveState


class Scheduler(Post):
    def __init__(self, run: LiveRun, order: Order, timeout: float | None = None) -> None:
        """With a `timeout`, a run hangs if it takes no step for that many seconds of `tick`s."""
        super().__init__(run)
        self.order = order
        # All that the Order has decided, with each choice: a plan that gives this run again.
        # A run that has no limit is not shrunk, and may be long.
        self.taken: deque[Turn] = deque(maxlen=None if run.max_steps else 1)
        self.has_hung = False
        # In seconds: the longest that the run has been without a step, and then gone on.
        self.longest_lull = 0.0
        self._timeout = timeout
        self._lull, self._steps_seen = 0.0, 0
        self._waiting: dict[str, LiveState] = {}
        self._turn = Turn("")
        self._is_asleep = self._is_delaying = False
        run.params = order.params

    def start(self) -> None:
        self._is_idle = self.run.host.resources.enter_context(self.run.loop.ordered())
        self._mailbox = self.run.host.actor(self._schedule, "scheduler")

    def wake(self) -> None:
        if self._is_asleep:
            self._is_asleep = False
            with suppress(ClosedResourceError):
                self._mailbox.send_nowait(None)

    def tick(self) -> None:
        """Another TICK of real time has passed."""
        if self.run.steps != self._steps_seen or self._is_delaying:
            self.longest_lull = max(self.longest_lull, self._lull)
            self._lull, self._steps_seen = 0.0, self.run.steps
        else:
            self._lull += TICK
            if self._is_overdue():
                self.wake()

    def reply_waiter(self, thread: LiveState) -> Callable[[], Any]:
        return partial(self._await_reply, thread)

    async def _await_reply(self, thread: LiveState) -> None:
        """A thread sleeps while it is kept waiting, or the loop would never be idle."""
        if thread.name not in self._waiting:
            return await self.run.loop.turn()
        self.wake()
        thread.sleep = (alarm := self.run.loop.alarm()), None
        try:
            await alarm.wait()
        finally:
            thread.sleep = None

    def _deliver(self, service: Service, thread: LiveState) -> None:
        if self.order.pace is None or self.run.ending is not None or not self.run.host.is_open:
            super()._deliver(service, thread)
        elif type(thread.message) is Fail:
            self.serve_now(thread)  # What others did after a failed assertion would only confuse.
        else:
            self._keep(thread)

    def _keep(self, thread: LiveState) -> None:
        self._waiting[thread.name] = thread
        self.order.add(thread.name)
        self.wake()

    def _serve(
        self,
        service: Service,
        thread: LiveState,
        resend: Callable[[LiveState], None],
        holds: bool = True,
    ) -> None:
        """A message that has not come from `_schedule`: from a mailbox, or by `serve_now`."""
        if holds and self.run.ending is None:
            self._keep(thread)
            while self._take_a_turn():
                pass
        else:
            self._waiting.pop(thread.name, None)
            self._try(thread, holds)
            self.wake()

    async def _schedule(self, inbox: Inbox) -> None:
        run, order = self.run, self.order
        turns = 0 if order.pace is None else UNTIL_IDLE
        while True:
            await self._settle(turns)
            turn = self._take_a_turn()
            run.checkpoint()
            while run.ending is not None and self._waiting:
                self._try(self._waiting.popitem()[1], True)
            if turn is not None and turn.delay and run.ending is None:
                await self._delay(turn, inbox)
            elif turn is not None:
                turns = order.turns_after(turn.thread)
            elif run.watchers.frozen:
                await run.loop.turn()
            else:
                await self._sleep(inbox)

    def _take_a_turn(self) -> Turn | None:
        """Returns a step that has been taken, or a delay that has yet to be."""
        while self._can_answer() and (turn := self.order.pick(self._sleeps)):
            if turn.delay or self._answer(turn):
                return turn
        return None

    def _sleeps(self) -> list[float]:
        return sleeps() if self.run.loop.has_timers() else []

    def _can_answer(self) -> bool:
        return bool(self._waiting) and self.run.ending is None and not self.run.watchers.frozen

    async def _settle(self, turns: int) -> None:
        for _ in range(turns):
            await self.run.loop.turn()
            if self._is_idle():
                return

    async def _sleep(self, inbox: Inbox) -> None:
        self._is_asleep = True
        await inbox.receive()
        if self._is_overdue():
            self._lull = 0.0
            self.order.give_up()
            if not self._waiting:
                self._call_it_a_hang()

    def _is_overdue(self) -> bool:
        limit = self.order.patience if self._waiting else self._timeout
        is_quiet = self.run.steps == self._steps_seen and self.run.ending is None
        return is_quiet and limit is not None and self._lull >= limit

    def _call_it_a_hang(self) -> None:
        self.has_hung, threads = True, self.run.active.values()
        waits = "; ".join(filter(None, [hang_of(threads).text, *bystanders(threads)]))
        self.run.stop(Ending("inconclusive", f"no step for {self._timeout:g} s: {waits}"))

    async def _delay(self, turn: Turn, inbox: Inbox) -> None:
        self.taken.append(turn)
        self._waiting[turn.thread].note(DELAYED, seconds=float(turn.delay))
        self._is_delaying = True
        with move_on_after(turn.delay):
            while self.run.ending is None:
                await self._sleep(inbox)
        self._is_delaying = False
        await self._settle(UNTIL_IDLE)

    def _answer(self, turn: Turn) -> bool:
        self._turn = turn
        self.taken.append(Turn(turn.thread))
        return self._try(self._waiting.pop(turn.thread), True)

    def _try(self, thread: LiveState, holds: bool) -> bool:
        """Returns whether the trace shows it. One that does not takes no time, as in a replay."""
        message: Any = thread.message
        service, was_waiting, is_on = self._owner(thread), thread.waiting, self.run.ending is None
        super()._serve(service, thread, partial(self._deliver, service), holds)
        logged = thread.status in (ANSWERED, FAILED) or thread.waiting > was_waiting
        if logged and is_on and self.order.patience:
            kind, at = kind_name(type(message)), place(thread.site)
            self.order.logged(thread.name, kind, message.cell, at)
        return logged

    def _choose(self, thread: LiveState, options: int) -> int:
        message: Any = thread.message
        process, turn, choice = self.run.process, self._turn, super()._choose(thread, options)
        if turn.thread != thread.name or self.run.ending is not None:
            return choice
        if turn.missed:
            ways = process.ways(thread.name, message)
            choice = process.ordering.choice(message.cell, ways, turn.missed) or 0
        elif turn.choice is not None:
            choice = min(turn.choice, options - 1)
        self.taken[-1] = Turn(thread.name, choice)
        return choice
