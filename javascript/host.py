"""What the interpreter needs from its surroundings.

The main thread is one host. The oracle's reference run, which has no threads, is the other.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from .tiering import TieringManager


class Host(ABC):
    highest_tier: str
    tiering: TieringManager | None = None  # None if nothing is ever compiled.

    @abstractmethod
    async def print(self, text: str) -> None: ...

    @abstractmethod
    async def fail(self, text: str) -> NoReturn:
        """Ends the run with an `invariant` violation."""

    @abstractmethod
    async def handle_interrupts(self) -> None: ...

    @abstractmethod
    async def collect(self, requested: bool) -> None: ...

    @abstractmethod
    def answer(self, truth: bool) -> bool:
        """The answer to a question, such as a function's tier, that may depend on the schedule."""
