"""The user's own code that a logger runs: handlers, filters, formatters and structlog's processors.

It runs inside whichever thread logs, so its state is shared by all of them, and it can raise. One
that merely collects or prints what it is given tells no thread anything. Any other is watched.
"""

import sys
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

from .bytecode import dotted_names, instructions, start_of
from .libraries import home_of, is_known

_COLLECTING = frozenset(
    {"append", "extend", "add", "write", "flush", "format", "getMessage", "print", "str", "dict"}
)
_DECIDING = ("JUMP", "RAISE", "SUBSCR", "ITER", "UNPACK", "DELETE", "FUNCTION")


def users_handlers() -> list[Any]:
    """Those that are installed now, and that could answer back."""
    own = (each for each in _installed() if not is_known(home_of(each)))
    return [each for each in own if not all(map(_only_collects, _functions(each)))]


def _installed() -> Iterator[Any]:
    if logging := sys.modules.get("logging"):
        yield logging.getLogRecordFactory()
        for logger in [logging.root, *logging.root.manager.loggerDict.values()]:
            yield from getattr(logger, "filters", ())  # A placeholder has none.
            for handler in getattr(logger, "handlers", ()):
                yield from (handler, handler.formatter, *handler.filters)
                yield from (each for each in vars(handler).values() if type(each) is FunctionType)
                yield getattr(handler, "stream", None)
    if structlog := sys.modules.get("structlog"):
        config = structlog.get_config()
        yield from (*config["processors"], config["logger_factory"])


def _functions(obj: Any) -> list[Any]:
    if isinstance(obj, FunctionType | MethodType):
        return [obj]
    own = (base for base in type(obj).__mro__ if not is_known(base.__module__))
    members = (each for base in own for each in vars(base).items())
    runs = (each for name, each in members if name not in ("__init__", "__dict__", "__weakref__"))
    return [each for each in runs if callable(each) or hasattr(each, "__get__")]


def _only_collects(function: Any) -> bool:
    """Whether it runs straight through, and calls only what writes."""
    if not hasattr(function, "__code__"):
        return False
    steps = instructions(function.__code__)
    calls = [start_of(step) for step in steps if step.opname.startswith("CALL")]
    called = [name[-1] for name, step in dotted_names(steps) if start_of(step) in calls]
    return (
        len(called) == len(calls)
        and _COLLECTING.issuperset(called)
        and not any(word in step.opname for step in steps for word in _DECIDING)
        and all(step.argrepr in ("+", "+=") for step in steps if step.opname == "BINARY_OP")
    )
