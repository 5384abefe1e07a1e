"""What the interpreter needs from its surroundings.

The main thread is one host. The oracle's reference run and `compile_function`'s warm-up, which
have no other thread to deal with, are the others.
"""

from typing import NoReturn

from ..jit.js.values import Value
from .feedback_vector import Site, Tiered
from .flags import Flags
from .tiering import TieringManager


class Host:
    flags = Flags(maglev=False, turbofan=False)
    tiering: TieringManager | None = None  # None if nothing is ever compiled.

    async def fail(self, text: str) -> NoReturn:
        """Ends the run, because an assertion failed or nothing caught an exception."""
        raise NotImplementedError

    async def print(self, text: str) -> None:
        """Shows a line of the script's output."""

    async def handle_interrupts(self) -> None:
        """Called now and then in any loop or recursion."""

    async def look_for_code(self, entering: Tiered, site: Site) -> bool:
        """A stack check while a job is outstanding. `site` calls, or loops.

        Returns whether the very next call or back edge should be one too.
        """
        return False

    async def collect(self, requested: bool) -> None:
        """Collects garbage: for `gc()`, or else because the young generation is full."""

    async def before_question(self) -> None:
        """The script is about to ask for a function's tier."""

    def answer(self, truth: int) -> Value:
        """The answer to a question, such as a function's tier, that may depend on the schedule."""
        return truth

    def on_intrinsic(self) -> None:
        """The script is about to look at the compilers, or to steer them."""
