"""The oracle: a second run of the script, in the interpreter alone, kept in step with the first.

This *reference* has a heap of its own and sends no messages, so the schedule cannot affect it. It
is a coroutine that pauses whenever it prints. Each time that the run under test prints or ends,
the oracle resumes the reference until it does something too, and compares the two. If stale code
prints 1 where the reference prints 2, the run fails there with a "wrong answer".

A script may ask a question that does depend on the schedule, such as `isOptimized(f)`. The
reference is given the answers that the run under test got, so any other difference is the fault of
compiled code. Until such code has run there is nothing to doubt, and the reference is not started.

A search runs the script hundreds of times. What the reference does next follows from what it has
done and been told, so that is remembered from one run to the next.
"""

import types
from collections import deque
from collections.abc import Generator
from functools import lru_cache
from typing import Any, NoReturn

from msgspec import Struct

from ..actors.endpoint import endpoint_of
from ..actors.objects import Heap
from ..actors.thread import Thread
from ..jit.js.compiler import Script
from ..jit.js.values import Value
from .flags import Flags
from .host import Host
from .interpreter import Interpreter
from .stack import segmented

# Compiled code checks less often, and never in the calls that it has inlined.
_CHECKS_PER_CHECK = 256


class Observation(Struct, frozen=True):
    action: str
    text: str | None = None

    def __str__(self) -> str:
        return self.action if self.text is None else f"{self.action} {self.text!r}"


END = Observation("ends")


class _Stopped(Exception):
    def __init__(self, observation: Observation) -> None:
        self.observation = observation


@types.coroutine
def _pause(observation: Observation | None) -> Generator[Any, Any, None]:
    yield observation


class _Reference(Host):
    def __init__(self, flags: Flags) -> None:
        self.flags = flags
        self.answers: deque[int] = deque()

    async def print(self, text: str) -> None:
        await _pause(Observation("prints", text))

    async def fail(self, text: str) -> NoReturn:
        raise _Stopped(Observation("fails with", text))

    async def handle_interrupts(self) -> None:
        await _pause(None)

    def answer(self, truth: int) -> Value:
        if not self.answers:
            raise _Stopped(Observation("asks a further question about tiers"))
        return self.answers.popleft()


class _Memory:
    """A *path* numbers one sequence of the answers given and the observations asked for."""

    def __init__(self) -> None:
        self._paths: dict[tuple[int, int | None], int] = {}
        # What the reference does at the end of a path, and after how many interrupt checks.
        self.observations: dict[int, tuple[Observation, int]] = {}

    def extend(self, path: int, answer: int | None) -> int:
        return self._paths.setdefault((path, answer), len(self._paths) + 1)


@lru_cache(maxsize=1)
def _memory_of(script: Script, flags: Flags) -> _Memory:
    return _Memory()


class Oracle:
    def __init__(self, thread: Thread, script: Script, flags: Flags) -> None:
        self._thread, self._script = thread, script
        self._host = _Reference(flags)
        self._run: Generator[Any, Any, None] | None = None
        self._unchecked: deque[Observation] = deque()
        self._allowance = 0
        self._memory, self._path = _memory_of(script, flags), 0
        self._behind = 0  # Observations that were remembered, which the reference has yet to make.

    def record_answer(self, answer: int) -> None:
        self._host.answers.append(answer)
        self._path = self._memory.extend(self._path, answer)

    def record_interrupt_check(self) -> None:
        self._allowance += _CHECKS_PER_CHECK

    async def observe(self, seen: Observation, has_run_code: bool) -> None:
        """Until compiled code has run, the run under test is itself the reference."""
        self._unchecked.append(seen)
        while has_run_code and self._unchecked:
            seen, expected = self._unchecked.popleft(), await self._next()
            if seen != expected:
                text = f"wrong answer: the script {seen} where the interpreter alone {expected}"
                await self._thread.check(False, text)

    async def _next(self) -> Observation:
        self._path = self._memory.extend(self._path, None)
        if known := self._memory.observations.get(self._path):
            self._behind += 1
            for _ in range(known[1]):
                await self._spend_check()
            return known[0]
        while self._behind:
            self._behind -= self._resume() is not None
        checks = 0
        while (observation := self._resume()) is None:
            checks += 1
            await self._spend_check()
        self._memory.observations[self._path] = observation, checks
        return observation

    async def _spend_check(self) -> None:
        self._allowance -= 1
        if self._allowance < -_CHECKS_PER_CHECK:  # An endless loop meets the step limit.
            await self._thread.pause_point("StackCheck")

    def _resume(self) -> Observation | None:
        """Runs the reference to its next observation, or else interrupt check."""
        source = endpoint_of(self._thread).source
        try:
            if self._run is None:
                reference = Interpreter(self._thread, Heap(None), self._script, self._host)
                self._run = segmented(reference.run_script())
            return next(self._run, END)
        except _Stopped as stopped:
            return stopped.observation
        finally:
            endpoint_of(self._thread).source = source
