"""A stop-the-world in the style of free-threaded CPython, built from cells and messages alone.

A thread is attached (may touch objects), detached, or suspended. Any thread may stop the world. It
suspends detached threads itself, and asks attached ones to suspend at their next check.
"""

from contextlib import asynccontextmanager
from typing import Literal

import safepoint as sp

DETACHED, ATTACHED, SUSPENDED = "detached", "attached", "suspended"


class Swap(sp.Message, frozen=True):
    """Compare and swap a thread's state."""

    old: str
    new: str

    def rule(self, state):
        return (self.new, True) if state == self.old else (state, False)


class Attach(sp.Message, frozen=True):
    """Waits while the thread is suspended."""

    def rule(self, state):
        if state == ATTACHED:
            raise sp.Violation("state", "the thread is attached already")
        return None if state == SUSPENDED else (ATTACHED, None)


class Suspend(sp.Message, frozen=True):
    """Waits while the thread is attached."""

    def rule(self, state):
        return None if state == ATTACHED else (SUSPENDED, None)


class Runtime:
    def __init__(self, isolate: sp.Isolate, names: list[str], bug: str) -> None:
        self.bug = bug
        self.states = {name: isolate.cell(name, DETACHED) for name in names}
        self.stop_requested = isolate.variable("stop_requested", False, atomic=True)
        self.mutex = isolate.mutex("stoptheworld")

    async def attach(self, thread: sp.Thread) -> None:
        await thread.send(Attach(self.states[thread.name]))

    async def detach(self, thread: sp.Thread) -> None:
        await thread.send(Swap(self.states[thread.name], ATTACHED, DETACHED))

    async def eval_breaker(self, thread: sp.Thread) -> None:
        if await thread.read(self.stop_requested):
            await self.detach(thread)
            await self.attach(thread)

    @asynccontextmanager
    async def world_stopped(self, thread: sp.Thread):
        others = [cell for name, cell in self.states.items() if name != thread.name]
        # Whoever holds the mutex may be waiting for us, so we wait for it detached.
        if self.bug != "waits-attached":
            await self.detach(thread)
        async with thread.lock(self.mutex):
            if self.bug != "waits-attached":
                await self.attach(thread)
            await thread.write(self.stop_requested, True)
            for cell in others:
                if self.bug == "trusts-detached" and await thread.send(
                    Swap(cell, DETACHED, DETACHED)
                ):
                    continue
                await thread.send(Suspend(cell))
            yield
            await thread.write(self.stop_requested, False)
            for cell in others:
                await thread.send(Swap(cell, SUSPENDED, DETACHED))


@sp.scenario
def stop_the_world(
    isolate: sp.Isolate,
    *,
    threads: int = 3,
    bug: Literal["none", "waits-attached", "trusts-detached"] = "none",
) -> None:
    """Every thread uses an object of its own, and then collects all of them."""
    names = [f"thread-{number}" for number in range(1, threads + 1)]
    runtime = Runtime(isolate, names, bug)
    # Not atomic: if the world is not really stopped, the collector races with an owner.
    objects = {name: isolate.variable(f"object-of-{name}", "new") for name in names}

    async def interpreter(thread: sp.Thread) -> None:
        await runtime.attach(thread)
        await thread.write(objects[thread.name], "used")
        await runtime.eval_breaker(thread)
        async with runtime.world_stopped(thread):
            for each in objects.values():
                await thread.read(each)
        await runtime.detach(thread)

    for name in names:
        isolate.background(interpreter, name=name)
