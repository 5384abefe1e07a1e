"""The script's vocabulary in a live isolate, where threads run freely unless they are held."""

from collections.abc import Callable
from math import inf

import anyio

from ...protocol.errors import ScenarioError, unknown
from ...traces.events import Event
from ...traces.journal import Journal
from ..ending import Standing
from ..script.controls import Controls
from ..script.holds import Kind, ThreadLike
from .post import Post
from .state import BLOCKED, ENDED, HELD, SENT, TIMED, LiveState

# pytest then shows a failure at the line of the test.
__tracebackhide__ = True

# A script that waits longer than this, in seconds, has almost always asked for the impossible.
TIMEOUT = 10.0
# A condition may also depend on things that change between steps.
_LOOK_AGAIN = 0.02


class LiveScript(Controls):
    def __init__(self, post: Post, suffix: str) -> None:
        super().__init__(post.run.process, post.run.services, post.run.holds, suffix)
        self._post = post
        self._run = post.run

    async def wait_until_held(
        self, thread: ThreadLike | None = None, *, timeout: float | None = TIMEOUT
    ) -> str:
        """Wait until the thread, or any thread, has reached its hold. Returns its name."""
        name = self._awaited_hold(thread)

        def arrived() -> bool:
            return self._first_held(name) is not None or self._has_ended(name)

        await self._until(arrived, timeout, f"{name or 'no thread'} is {'not ' * bool(name)}held")
        if (held := self._first_held(name)) is None:
            raise self._never_held(name, "has ended")
        return held

    async def step(
        self, thread: ThreadLike, *, choice: int | None = None, timeout: float | None = TIMEOUT
    ) -> Event:
        """Let the thread send one message, and hold it again. Returns the event."""
        name = self._name(thread)
        self._holds.stop(name)
        await self._until(lambda: self._is_still(name), timeout, f"{name} sends no message")
        found = self._thread(name)
        self._check_steppable(name, found.message if found.status is HELD else None, choice)
        self._holds.grant(name, choice)
        self._post.release_held()
        await self._until(lambda: found.status not in (SENT, TIMED), timeout)
        # On to its next message, or to the sleep in which a closed wait is noticed.
        while not self._is_still(name) and found.is_busy:
            await self._run.loop.turn()
        self._raise_failure()
        return self._last_step(name)

    async def advance(
        self,
        thread: ThreadLike,
        to: str | None = None,
        *,
        before: Kind | None = None,
        cell: object = None,
        timeout: float | None = TIMEOUT,
    ) -> None:
        """Let the thread run to a place, or else until it blocks or ends, and hold it there."""
        name, aimed = self._aim(thread, to, before, cell)
        self._post.release_held()
        await self._until(lambda: self._is_still(name), timeout, f"{name} has not stopped")
        self._check_arrival(name, aimed)

    async def run_until(
        self, condition: Callable[[], object], *, timeout: float | None = TIMEOUT
    ) -> None:
        """Wait until `condition()` is true. No step comes between that and the return."""
        await self._until(condition, timeout, "the condition does not hold")

    async def run_until_blocked(
        self, *threads: ThreadLike, timeout: float | None = TIMEOUT
    ) -> None:
        """Wait until these threads, or all but the caller's own, are blocked, held or ended."""
        run, names = self._run, [self._name(thread) for thread in threads]
        caller = run.loop.current_task()

        def still() -> bool:
            if names:
                return all(map(self._is_still, names))
            return all(t.attached_to is caller or self._is_still(t.name) for t in run.moving)

        # Tasks that have only just been created attach first. Trio runs a batch in any order.
        for _ in range(2):
            await anyio.lowlevel.checkpoint()
        await self._until(still, timeout, "some thread is still moving")

    async def join(self, *threads: ThreadLike, timeout: float | None = None) -> None:
        """Wait until these threads have ended. Raises if the run fails first."""
        names = [self._name(thread) for thread in threads]
        if not names:
            raise ScenarioError("join needs a thread; `finish` waits for them all")

        def ended() -> bool:
            while names and self._has_ended(names[-1]):
                names.pop()
            return not names

        await self._until(ended, timeout, "some thread lives on")

    async def _until(
        self, condition: Callable[[], object], timeout: float | None, otherwise: str = "no reply"
    ) -> None:
        run = self._run
        run.check_loop()
        deadline = anyio.current_time() + (inf if timeout is None else timeout)
        while not (run.ending or condition()):
            if anyio.current_time() >= deadline:
                raise TimeoutError(f"{otherwise} after {timeout:g} s\n{self._whereabouts()}")
            with anyio.move_on_after(_LOOK_AGAIN):
                await run.watchers.until(lambda: run.ending or condition())
        self._raise_failure()

    def _raise_failure(self) -> None:
        if self._run.ending is not None:
            raise self._run.fault or self._run.failure()

    def _is_still(self, name: str) -> bool:
        thread = self._run.threads.get(name)
        if thread is None:
            return False
        at_rest = thread.status in (BLOCKED, HELD) and thread not in self._run.moving
        return thread.phase is ENDED or at_rest or thread.status is TIMED

    def _has_ended(self, name: str | None) -> bool:
        return name in self._run.threads and name not in self._run.active

    def _thread(self, thread: ThreadLike) -> LiveState:
        name = self._name(thread)
        if name not in self._run.threads:
            raise unknown("thread", name, self._run.threads)
        return self._run.threads[name]

    def _names(self) -> list[str]:
        return list(self._run.threads)

    def _standing(self, name: str) -> Standing:
        return self._thread(name).standing()

    def _is_held(self, name: str) -> bool:
        thread = self._run.active.get(name)
        return thread is not None and thread.status is HELD

    def _journal(self) -> Journal:
        return self._run.begin()

    def _resumed(self) -> None:
        self._post.release_held()
