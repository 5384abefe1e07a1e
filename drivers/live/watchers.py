"""Tasks that wait for something to become true of a run."""

from collections.abc import Callable

from anyio import Event


class Watchers:
    def __init__(self) -> None:
        self.active: dict[Event, Callable[[], object]] = {}
        # No step is taken between a condition coming true and its task seeing that state.
        self.frozen = 0

    def check(self) -> None:
        for fired, condition in self.active.items():
            if not fired.is_set() and _holds(condition):
                self.frozen += 1
                fired.set()

    async def until(self, condition: Callable[[], object]) -> None:
        """Sleep until the condition holds. It is tested after each step."""
        while not condition():
            self.active[fired := Event()] = condition
            try:
                await fired.wait()
            finally:
                del self.active[fired]
                self.frozen -= fired.is_set()


def _holds(condition: Callable[[], object]) -> bool:
    try:
        return bool(condition())
    except Exception:
        return True  # The watcher's own task tests it again, and gets the exception.
