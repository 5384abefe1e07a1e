"""Noticing when a thread consults the outside world: a clock, `random`, a file."""

import gc
import random
import sys
from collections.abc import Iterable
from traceback import walk_stack
from types import CodeType, FrameType, ModuleType
from typing import Any

from ...actors.faults import is_library, place
from .parts import is_trusted, package_of

_CLOCKS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
_CALENDARS = frozenset(
    {"localtime", "gmtime", "ctime", "asctime", "strftime", "now", "utcnow", "today"}
)
_SYSTEM = frozenset({"posix", "nt", "_socket", "select", "_posixsubprocess"})
_BUILTINS = frozenset({"open", "input", "id", "eval", "exec", "__import__"})
# These stamp or locate what they write, and give nothing back to the thread.
_HARMLESS = frozenset(
    {"logging", "structlog", "rich", "warnings", "importlib", "_frozen_importlib", "_pytest"}
)
_PURE_MODULES = frozenset({"builtins", "math", "operator", "typing", "msgspec", "_pytest"})


def cause_of(function: Any) -> str | None:
    """What is wrong with calling a function written in C, if anything."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    home = owner.__name__ if isinstance(owner, ModuleType) else ""
    if owner is random.random.__self__ or name in ("urandom", "getrandom"):  # type: ignore[attr-defined]
        return "draws a random number. Use `await thread.choose(n)`, and the checker tries each"
    dated = home == "time" or (isinstance(owner, type) and owner.__name__ in ("date", "datetime"))
    if dated and (name.startswith(_CLOCKS) or name in _CALENDARS) and name != "timetuple":
        return f"reads a clock ({name}). Model a timeout with `await thread.choose(2)`"
    if (home in _SYSTEM and name != "fspath") or (home and name in ("open", "input")):
        return f"asks the operating system ({name}). Keep shared state in `isolate.variable`"
    return None


def might_look_outside(codes: Iterable[CodeType], libraries: Iterable[Any]) -> bool:
    """False only if the code holds nothing that could lead outside. Watching it is slow."""
    if any(not _BUILTINS.isdisjoint(code.co_names) for code in codes):
        return True
    for obj in libraries:
        if cause_of(obj):
            return True
        home = obj.__name__ if isinstance(obj, ModuleType) else None
        home = home or getattr(obj, "__module__", None) or type(obj).__module__
        if not is_library(home) and package_of(home) not in _PURE_MODULES:
            return True
    return False


class Lookout:
    """While entered, notes the first call that leads outside, as `cause`."""

    def __init__(self) -> None:
        self.cause: str | None = None

    def __enter__(self) -> None:
        self._outer = sys._getframe(1)
        self._previous = sys.getprofile()
        sys.setprofile(self._profile)

    def __exit__(self, *exc_info: object) -> None:
        sys.setprofile(self._previous)
        del self._outer

    def _profile(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call":
            if function is id and not is_trusted(frame.f_globals.get("__name__")):
                self._note(frame, "uses `id`, which differs from run to run")
            elif cause := cause_of(function):
                self._note(frame, cause)
        elif event == "call" and frame.f_code is _SEED and frame.f_locals["a"] is None:
            self._note(frame, "makes a `random.Random` without a seed. Give it one")

    def _note(self, frame: FrameType, cause: str) -> None:
        where = ""
        for caller, line in walk_stack(frame):
            module = caller.f_globals.get("__name__")
            if caller is self._outer:
                break
            if package_of(module) in _HARMLESS or _is_collecting(caller.f_code):
                return
            if not where and not is_trusted(module):
                where = f"at {place((caller.f_code.co_filename, line))} "
        if where:
            self.cause = self.cause or where + cause


def _is_collecting(code: CodeType) -> bool:
    """Python's own collector runs other people's code in the midst of anything."""
    return code.co_name == "__del__" or any(getattr(f, "__code__", 0) is code for f in gc.callbacks)


_SEED = random.Random.seed.__code__
