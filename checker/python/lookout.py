"""Noticing a call through which a thread could learn something that no reply told it.

The user's code may call what `libraries` lists, and nothing else. Inside those libraries only the
known ways out count: a clock, `random`, the operating system. Inside a logger nothing does.
"""

import gc
import random
import sys
from collections import Counter
from collections.abc import Iterator
from inspect import getattr_static
from traceback import walk_stack
from types import BuiltinFunctionType, CodeType, FrameType, ModuleType
from typing import Any

from ...actors.faults import is_library, place
from ...actors.thread_actor import live_out
from .bytecode import dotted_names, instructions, nested, usage_of
from .libraries import (
    ASSERTIONS,
    EVENT_LOOPS,
    OUTLETS,
    STATELESS,
    home_of,
    is_known,
    is_sealed,
    package_of,
)
from .parts import LOGGER_PLUMBING, reader_for
from .reach import Reach
from .readers import Leaf, Opaque

_CLOCKS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
_CALENDARS = frozenset(
    {"localtime", "gmtime", "ctime", "asctime", "strftime", "now", "utcnow", "today"}
)
_SYSTEM = frozenset({"posix", "nt", "_socket", "select", "_posixsubprocess"})
# Members of sealed modules that do lead somewhere.
_LEAKS = frozenset(
    {"id", "cache_info", "cache_clear", "__subclasses__", "breakpoint", "getweakrefs", "register"}
    | {"unregister", "register_error", "register_dialect", "unregister_dialect", "field_size_limit"}
    | {"setfirstweekday"}
)
_SUSPECT_NAMES = _LEAKS | {"open", "input", "eval", "exec", "__import__", "__builtins__"}
# Members of other libraries that do not.
_HARMLESS = {
    package: frozenset(names.split())
    for package, names in {
        "contextvars": "get set reset",
        "inspect": """isasyncgen isasyncgenfunction isawaitable isbuiltin isclass iscode iscoroutine
            iscoroutinefunction isfunction isgenerator isgeneratorfunction ismethod ismodule
            isroutine isabstract cleandoc getdoc getmro unwrap getfullargspec signature parameters
            return_annotation bind bind_partial apply_defaults args kwargs name default kind
            annotation""",
        "io": "write writelines flush isatty",
        "posix": "fspath",
        "pytest": "write writelines flush",
        "sys": "exc_info exception exit intern getrecursionlimit getdefaultencoding",
        "thread": "allocate_lock acquire release locked __enter__ __exit__",
        "threading": "RLock",
        "time": "sleep strptime",
        # Not those that return the stack, which goes on into whatever is running the thread.
        "traceback": """print_exc print_exception print_tb print_stack format_exc format_exception
            format_exception_only format_tb""",
    }.items()
}
# How one writes to an outlet, or looks at how it is set up.
_WRITES = frozenset(
    """debug info warning warn error exception critical fatal log msg print pprint rule meth nop
    getLogger getChild get_logger wrap_logger bind new unbind try_unbind _proxy_to_logger process
    bind_contextvars unbind_contextvars clear_contextvars finalized_bind __getattr__ __init__
    isEnabledFor is_enabled_for getEffectiveLevel getLevelName name __repr__ hasHandlers
    getLevelNamesMapping _showwarnmsg""".split()  # noqa: SIM905
)
_READ_BACK = (LOGGER_PLUMBING - {"_cache"}) | {"lastResort", "_context", "_logger", "_processors"}
_READS_LOGS = "Writing to a logger is fine, but its set-up and its records are shared state"
_CHECKER = __name__.rsplit(".", 2)[0]
_SEED = random.Random.seed.__code__


def way_out(function: Any) -> str | None:
    """What is wrong with calling a function written in C, if it is a known way out."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    home = owner.__name__ if isinstance(owner, ModuleType) else ""
    if owner is random.random.__self__ or name in ("urandom", "getrandom"):  # type: ignore[attr-defined]
        return "draws a random number. Use `await thread.choose(n)`, and the checker tries each"
    dated = home == "time" or (isinstance(owner, type) and owner.__name__ in ("date", "datetime"))
    if dated and (name.startswith(_CLOCKS) or name in _CALENDARS) and name != "timetuple":
        return f"reads a clock ({name}). Model a timeout with `await thread.choose(2)`"
    if (home in _SYSTEM and name != "fspath") or (home and name in ("open", "input")):
        return f"asks the operating system ({name}). Keep shared state in `isolate.variable`"
    if function is id:
        return "uses `id`, which differs from run to run"
    return None


def _unknown(module: str, name: str) -> str | None:
    """What is wrong with the user's own code calling this member of a library."""
    package = package_of(module)
    if is_library(module) or module.startswith(ASSERTIONS) or name in _HARMLESS.get(package, ()):
        return None
    if package in OUTLETS:
        return None if name in _WRITES else f"calls `{name}` of {package}. {_READS_LOGS}"
    if package in STATELESS and name not in _LEAKS:
        return None
    return (
        f"calls `{name}` of {package}, which the checker does not know to be free of hidden state. "
        "Call it while the scenario is declared, or sample with `runs`"
    )


def _unknown_builtin(function: Any) -> str | None:
    owner, name = function.__self__, function.__name__
    if owner is None or isinstance(owner, ModuleType):
        return _unknown(home_of(owner or function), name)
    kind = owner if isinstance(owner, type) else type(owner)
    if kind.__name__ in ("StringIO", "BytesIO"):
        return None
    definer = next((base for base in (*kind.__mro__, type) if name in vars(base)), kind)
    return _unknown(definer.__module__, name)


def needs_watching(reach: Reach) -> bool:
    """False only if the code holds nothing that could lead outside. Watching it is slow."""
    held = [*reach.libraries.values(), *(type(found.obj) for found in reach.found.values())]
    homes = {home_of(obj) for obj in held} - {"__future__"}
    natives = [obj for obj in held if isinstance(obj, BuiltinFunctionType)]
    return (
        not _SUSPECT_NAMES.isdisjoint(reach.names)
        or any(is_known(home) and not is_sealed(home) for home in homes)
        or any(way_out(native) or _unknown_builtin(native) for native in natives)
        or any(not is_known(home_of(obj)) for obj in held if _is_native_class(obj))
    )


def _is_native_class(obj: object) -> bool:
    return isinstance(obj, type) and bool(obj.__flags__ & 1 << 8)


def unseen_calls(reach: Reach, *, strict: bool) -> Iterator[str]:
    """Ways out that no profiler would see, since C makes the call or there is no call at all."""
    for found in reach.found.values():
        for part in _callables_in(found.obj):
            if cause := _cause(part, strict):
                yield f"{found.owners[0]}, through `{found.label}`, {cause}"
    for found in reach.functions:
        for code in nested(found.obj.__code__):
            for name in usage_of(code).passed:
                if cause := _cause(_resolve(found.obj, code, name), strict):
                    yield f"{found.owners[0]}, through `{'.'.join(name)}`, {cause}"
    uses_outlet = any(package_of(home_of(obj)) in OUTLETS for obj in reach.libraries.values())
    if strict and uses_outlet:
        for found in reach.functions:
            for code in nested(found.obj.__code__):
                for part in _read_back(found.obj, code, reach.assigned):
                    yield f"{found.owners[0]} can look at a logger's `{part}`. {_READS_LOGS}"


def _read_back(function: Any, code: CodeType, assigned: set[str]) -> list[str]:
    """The attributes that lead into a logger's plumbing, unless they are plainly the user's own."""
    if _READ_BACK.isdisjoint(code.co_names):
        return []
    steps = instructions(code)
    loads = (step.argval for step in steps if step.opname.endswith(("_ATTR", "_METHOD", "_FROM")))
    doubtful = Counter(each for each in loads if each in _READ_BACK - assigned)
    kind = function.__globals__.get(code.co_qualname.rpartition(".")[0])
    own = ("self",) if isinstance(kind, type) and not _is_outlet(kind) else None
    for path, _ in dotted_names(steps):
        for index, attribute in enumerate(path):
            if index and attribute in _READ_BACK:
                owner = _resolve(function, code, path[:index])
                if _is_outlet(owner):
                    return [attribute]
                doubtful[attribute] -= owner is not None or path[:index] == own
    return sorted(+doubtful)


def _is_outlet(obj: object) -> bool:
    bases = (obj if isinstance(obj, type) else type(obj)).__mro__
    return any(package_of(home_of(each)) in OUTLETS for each in (obj, *bases))


def _callables_in(obj: Any) -> list[Any]:
    if type(obj).__name__ == "cell":  # A call through a name is seen like any other.
        return []
    try:
        parts = reader_for(type(obj))(obj)
    except Opaque:
        parts = gc.get_referents(obj)
    return [] if isinstance(parts, Leaf) else [part for part in parts if callable(part)]


def _resolve(function: Any, code: CodeType, name: tuple[str, ...]) -> Any:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if name[0] in code.co_freevars or name[0] in code.co_cellvars:
        obj = next(iter(gc.get_referents(cells.get(name[0]))), None)
    elif name[0] in code.co_varnames:
        return None
    else:
        obj = function.__globals__.get(name[0], function.__builtins__.get(name[0]))
    for attribute in name[1:]:
        obj = (
            getattr(obj, attribute, None)
            if isinstance(obj, ModuleType | type)
            else _field(obj, attribute)
        )
    return obj


def _field(obj: object, name: str) -> Any:
    """An attribute that is simply stored. A property would run the user's code."""
    value = getattr_static(obj, name, None)
    return None if hasattr(type(value), "__get__") else value


def _cause(obj: Any, strict: bool) -> str | None:
    if not isinstance(obj, BuiltinFunctionType):
        return None
    return way_out(obj) or (_unknown_builtin(obj) if strict else None)


class Lookout:
    """While entered, notes the first call that is a way out, and the first that is unknown."""

    def __init__(self) -> None:
        self.way_out: str | None = None
        self.unknown: str | None = None
        # The first use of an event loop: of what, and where.
        self.event_loop: tuple[str, str, int] | None = None
        # The thread that took the way out.
        self.culprit = "the scenario"
        self._printing = 0

    def __enter__(self) -> None:
        self._previous: Any = sys.getprofile()
        sys.setprofile(self._profile)

    def __exit__(self, *exc_info: object) -> None:
        sys.setprofile(self._previous if callable(self._previous) else None)
        if hasattr(self._previous, "enable"):  # Before Python 3.12, this is how cProfile shows.
            self._previous.enable()

    def _profile(self, frame: FrameType, event: str, argument: Any) -> None:
        module = frame.f_globals.get("__name__")
        if argument is print and event != "return":  # A stream may be written in Python.
            self._printing += 1 if event == "c_call" else -1
        elif self._printing:
            return
        elif event == "c_call":
            if is_known(module):
                cause = None if argument is id or is_library(str(module)) else way_out(argument)
                self._note(frame, cause, None)
            else:
                self._note(frame, way_out(argument), _unknown_builtin(argument))
        elif event == "call" and is_known(module) and frame.f_back is not None:
            self._enter_library(frame, frame.f_back, str(module))

    def _enter_library(self, frame: FrameType, caller: FrameType, module: str) -> None:
        if frame.f_code is _SEED and frame.f_locals["a"] is None:
            self._note(frame, "makes a `random.Random` without a seed. Give it one", None)
        elif is_known(caller.f_globals.get("__name__")) or _is_collecting(frame.f_code):
            return
        elif (package := package_of(module)) in EVENT_LOOPS:
            what = frame.f_code.co_qualname.replace("_ContextManagerMixin", "Lock").split(".")[0]
            self.event_loop = self.event_loop or (
                f"{package}.{what}",
                caller.f_code.co_filename,
                caller.f_lineno,
            )
        else:
            self._note(caller, None, _unknown(module, frame.f_code.co_name))

    def _note(self, frame: FrameType, way_out: str | None, unknown: str | None) -> None:
        if way_out is None and unknown is None:
            return
        where = ""
        for caller, line in walk_stack(frame):
            module = caller.f_globals.get("__name__")
            if str(module).startswith(_CHECKER):  # What lies beyond is the caller of `check`.
                break
            if package_of(module) in _UNSEEING or _is_collecting(caller.f_code):
                return
            if caller.f_code is live_out.__code__ and way_out and not self.way_out:
                self.culprit = f"thread {caller.f_locals['thread'].name!r}"
            if not where and not is_known(module):
                where = f"at {place((caller.f_code.co_filename, line))} "
        if where and way_out:
            self.way_out = self.way_out or where + way_out
        elif where and unknown:
            self.unknown = self.unknown or where + unknown


# These stamp or locate what they write, and give nothing back to the thread.
_UNSEEING = OUTLETS | {"importlib", "frozen_importlib", "pytest"}
# These look at the system for what stays the same: source lines, a terminal, the names of months.
_UNSEEING |= {"linecache", "colorize", "strptime"}


def _is_collecting(code: CodeType) -> bool:
    """Python's own collector runs other people's code in the midst of anything."""
    return code.co_name == "__del__" or any(getattr(f, "__code__", 0) is code for f in gc.callbacks)
