"""What outlives a run: the globals, whatever two builds have in common, and libraries' settings."""

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from typing import Any

from ...actors.process import Body, Process, ThreadSpec
from ...actors.thread import Thread
from ...actors.worker_pool import work
from ...protocol.message import Message
from .caches import is_plain_cache
from .fingerprint import fingerprint
from .handlers import users_handlers
from .libraries import Refusal, home_of, package_of
from .parts import LOGGER_PLUMBING
from .reach import Bindings, Found, Reach
from .readers import UNSET, Leaf, Opaque
from .watch import Item, Watch

# Owners that are no thread. What one of these can reach is shared, even if nobody else can.
RULES = "the scenario's rules"
EVERYONE = "every thread"
CACHES = "a cached function"
PROPERTIES = "a property"
HANDLERS = "a log handler"
ADVICE = "Keep shared state in `isolate.variable`, and pass results out with `return`."

Roots = list[tuple[Any, str]]


def owner_name(thread: str) -> str:
    return f"thread {thread!r}"


def tasks_of(spec: ThreadSpec) -> dict[str, Body]:
    """The tasks that a thread might be asked to run."""
    return spec.isolate.tasks if spec.main or spec.body is work else {}


def roots_of(spec: ThreadSpec) -> Roots:
    roots: Roots = [(spec.body, getattr(spec.body, "__name__", spec.name))]
    code = getattr(spec.body, "__code__", None)
    labels = code.co_varnames[1 : code.co_argcount] if code else ()
    for index, argument in enumerate(spec.args):
        roots.append((argument, labels[index] if index < len(labels) else "its arguments"))
    return roots + [(body, task) for task, body in tasks_of(spec).items()]


def explore(process: Process, reach: Reach) -> Reach:
    reach.explore(EVERYONE, [(isolate, "isolate") for isolate in process.isolates])
    for name, spec in process.threads.items():
        reach.explore(owner_name(name), [*roots_of(spec), (Thread, "thread")])
    # The services run the rules of the scenario's own messages, apart from any thread.
    kinds = [found.obj for found in reach.found.values() if isinstance(found.obj, type)]
    rules: Roots = [(kind, kind.__name__) for kind in kinds if issubclass(kind, Message)]
    reach.explore(RULES, rules + [(rule, kind.__name__) for kind, rule in process.rules.items()])
    properties = [*process.always, *process.at_end]
    reach.explore(PROPERTIES, [(p, getattr(p, "__name__", "property")) for p in properties])
    reach.explore(CACHES, [(f.obj, f.label) for f in reach.found.values() if is_plain_cache(f.obj)])
    if _logs(reach):
        reach.explore(HANDLERS, [(each, _name_of(each)) for each in users_handlers()])
    return reach


def _name_of(obj: object) -> str:
    return getattr(obj, "__name__", type(obj).__name__)


def _packages(reach: Reach) -> set[str]:
    held = [*reach.libraries.values(), *(found.obj for found in reach.found.values())]
    return {package_of(home_of(obj)) for obj in held}


def _logs(reach: Reach) -> bool:
    return not _packages(reach).isdisjoint({"logging", "structlog"})


def is_shared(found: Found) -> bool:
    return len(found.owners) > 1 or found.owners[0] in (
        RULES,
        EVERYONE,
        CACHES,
        PROPERTIES,
        HANDLERS,
    )


def unwatchable(found: Found, kind: type) -> Refusal:
    return Refusal(
        f"{' and '.join(found.owners)} can reach `{found.label}`, whose {kind.__name__} object "
        f"the checker cannot watch for changes. {ADVICE}"
    )


def describe(found: Found) -> str:
    kind = type(found.obj).__name__
    return f"`{found.label}` (a {'nonlocal' if kind == 'cell' else kind})"


class Lasting:
    """Unless `strict`, it leaves out what cannot be watched."""

    def __init__(
        self, reach: Reach, rebuild: Callable[[], Process], who: str, strict: bool
    ) -> None:
        self._reach = reach
        self._strict = strict
        via_globals = Reach(follow_globals=False)
        for bindings in reach.bindings.values():
            via_globals.explore("", list(zip(bindings.values(), bindings.watched(), strict=True)))
        # Watched from before the second build, which might itself change them.
        self._begin(via_globals.found)
        self.second = rebuild()
        self.verify(who)
        self._begin(via_globals.found | explore(self.second, Reach(follow_globals=False)).found)

    def _begin(self, ids: dict[int, Found]) -> None:
        self.found = [found for key, found in self._reach.found.items() if key in ids]
        self.tokens: dict[int, Hashable] = {
            id(found.obj): ("lasting", n) for n, found in enumerate(self.found)
        }
        self._watch = Watch(self.tokens)
        for found in self.found:
            try:
                self._watch.add(found)
            except Opaque as opaque:
                if self._strict:
                    raise unwatchable(found, opaque.kind) from None
        for bindings in self._reach.bindings.values():
            self._watch.add_state(bindings, bindings.values)
        for name, read in _settings(self._reach):
            self._watch.add_state(name, read)
        self._watch.begin()

    def verify(self, who: str) -> None:
        for item in self._watch.changes():
            what, owners = _changed(item)
            other = next((f" and which {o} can reach too" for o in owners if o != who), "")
            raise Refusal(
                f"{who} changes {what}, which outlives the run{other}. The checker runs each "
                f"thread many times, so every run must start afresh. {ADVICE}"
            )


def _changed(item: Item) -> tuple[str, list[str]]:
    about = item.about
    if isinstance(about, Found):
        return describe(about), about.owners
    if not isinstance(about, Bindings):
        return about, []
    now = zip(about.watched(), about.values(), [*item.parts, UNSET], strict=False)
    name = next((name for name, new, old in now if new is not old), "a name")
    return f"the global `{name}`", about.names.get(name, [])


def _settings(reach: Reach) -> Iterator[tuple[str, Callable[[], list[Any]]]]:
    """State that a library hands out on request, so that no walk would find it."""
    if "decimal" in _packages(reach):
        yield "the `decimal` context", lambda: _decimal_context("flags" in reach.names)
    if {"getLogger", "getChild"} & reach.names:
        yield "a `logging` logger", _loggers
    if _logs(reach) and (handlers := users_handlers()):
        yield f"the state of `{_name_of(handlers[0])}`, a logger's own code", partial(_handlers, {})
    if id(redirect_stdout) in reach.libraries or id(redirect_stderr) in reach.libraries:
        yield "`sys.stdout` or `sys.stderr`", lambda: [sys.stdout, sys.stderr]


def _handlers(seen: dict[Leaf, Leaf]) -> list[Any]:
    """By value, since each build may install its own. A watch looks at identity first."""
    structlog = sys.modules.get("structlog")
    context = structlog.contextvars.get_contextvars() if structlog else None
    state = Leaf((frozenset(fingerprint([each, context], {}) for each in users_handlers()),))
    return [seen.setdefault(state, state)]


def _decimal_context(flags: bool) -> list[Any]:
    context = sys.modules["decimal"].getcontext().copy()
    if not flags:  # Any inexact sum sets one.
        context.clear_flags()
    return [sys.intern(repr(context))]


def _loggers() -> list[Any]:
    """How each logger differs from a new one."""
    logging, parts = sys.modules["logging"], list[Any]()
    new = {"level": 0, "propagate": True, "disabled": False, "filters": []}
    skipped = LOGGER_PLUMBING | {"name", "parent"}
    for logger in [logging.root, *logging.root.manager.loggerDict.values()]:
        with suppress(AttributeError):  # A placeholder has no name.
            for name, value in vars(logger).items():
                if name not in skipped and value != new.get(name, Leaf()):
                    parts += logger.name, name, value
    return parts
