"""What a user can get wrong, and what a schedule can break."""

from collections.abc import Iterable
from typing import Literal

Verdict = Literal[
    "ok", "deadlock", "livelock", "starvation", "race", "state", "invariant", "inconclusive"
]


class InputError(Exception):
    """Bad input. The text names the cause and the place; the command line exits with 2."""


class ScenarioError(InputError):
    """A scenario uses the emulator in a way that has no meaning."""


class Violation(Exception):
    """Raised by a rule: the message breaks the protocol."""

    def __init__(self, verdict: Verdict, rule: str) -> None:
        super().__init__(verdict, rule)
        self.verdict: Verdict = verdict
        self.rule = rule

    def __str__(self) -> str:
        return f"{self.verdict}: {self.rule}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A question that offers the nearest known name; or nothing, if none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(name, sorted(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist."""
    names = sorted(known)
    hint = suggestion(name, names) or f" Known: {', '.join(names) or 'none'}."
    return InputError(f"unknown {kind} {name!r}.{hint}")
