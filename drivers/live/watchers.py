"""Tasks that wait for something to become true of a run."""

from collections.abc import Callable

from .loops import Loop, Sleeper


class Watcher:
    def __init__(self, condition: Callable[[], object], sleeper: Sleeper) -> None:
        self.condition = condition
        self.sleeper = sleeper
        self.fired = False


class Watchers:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self.active: list[Watcher] = []
        # No step is taken between a condition coming true and its task seeing that state.
        self.frozen = 0

    def check(self) -> None:
        for watcher in self.active:
            if not watcher.fired and _fires(watcher):
                watcher.fired = True
                self.frozen += 1
                watcher.sleeper.wake()

    async def until(self, condition: Callable[[], object]) -> None:
        """Sleep until the condition holds. It is tested after each step."""
        while not condition():
            watcher = Watcher(condition, self._loop.sleeper())
            self.active.append(watcher)
            try:
                await watcher.sleeper.sleep()
            finally:
                self.active.remove(watcher)
                self.frozen -= watcher.fired


def _fires(watcher: Watcher) -> bool:
    try:
        return bool(watcher.condition())
    except Exception:
        return True  # The watcher's own task tests it again, and gets the exception.
