"""What the interpreter needs from its surroundings.

The main thread is one host. The oracle's reference run and `compile_function`'s warm-up, which
have no other thread to deal with, are the others.
"""

from typing import NoReturn

from .tiering import TieringManager


class Host:
    highest_tier = "interpreter"
    tiering: TieringManager | None = None  # None if nothing is ever compiled.

    async def fail(self, text: str) -> NoReturn:
        """Ends the run, because an assertion failed or nothing caught an exception."""
        raise NotImplementedError

    async def print(self, text: str) -> None:
        """Shows a line of the script's output."""

    async def handle_interrupts(self) -> None:
        """Called at a stack check, and so at least now and then in any loop or recursion."""

    async def collect(self, requested: bool) -> None:
        """Collects garbage: for `gc()`, or else because the young generation is full."""

    def answer(self, truth: bool) -> bool:
        """The answer to a question, such as a function's tier, that may depend on the schedule."""
        return truth
