"""Fresh builds of a scenario, each watched so that its threads share nothing but messages.

The checker runs each thread alone. That is sound only while no thread changes a Python object
that another can reach, or one that outlives the run.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from operator import is_
from types import CellType, MethodType
from typing import Any, NoReturn

from msgspec import Struct

from ...actors.process import Body, Process, ThreadSpec
from ...actors.scenario import Setup
from ...actors.worker_pool import work
from ...protocol.message import Message
from ...protocol.values import Record, canonical
from .fingerprint import Key, fingerprint
from .parts import Leaf, Opaque, reader_for
from .reach import Bindings, Found, Reach, Refusal
from .system_calls import Lookout, cause_of, might_look_outside

RULES = "the scenario's rules"
_ADVICE = "Keep shared state in `isolate.variable`, and pass results out with `return`."


class SharingRefusal(Refusal):
    """Threads share state within one run. Whole runs are still repeatable, so sampling works."""


class _NoPeeking(Mapping[str, Any]):
    """Stands for the cells in a build whose threads run alone, where they would never change."""

    def __getitem__(self, *cell: str) -> NoReturn:
        raise Refusal("a thread looks at the cells directly. Use `await thread.read`.")

    __iter__ = __len__ = __getitem__


class Watch:
    """Some objects, and what they held at first."""

    def __init__(self, fixed: dict[int, Hashable]) -> None:
        self._fixed = fixed
        self._items: list[tuple[Any, Callable[[], Any], list[Any], Key]] = []

    def add(self, about: Found | Bindings) -> None:
        read: Callable[[], Any]
        if isinstance(about, Bindings):
            read = about.values
        elif _is_frozen(about.obj):
            return
        else:
            read = partial(reader_for(type(about.obj)), about.obj)
        try:
            parts: Any = read()
            self._items.append((about, read, parts, fingerprint(parts, self._fixed)))
        except Opaque as opaque:
            assert isinstance(about, Found)
            raise Refusal(
                f"{' and '.join(about.owners)} can reach `{about.label}`, whose "
                f"{opaque.kind.__name__} object the checker cannot watch for changes. {_ADVICE}"
            ) from None

    def changed(self) -> tuple[Found | Bindings, list[Any]] | None:
        for about, read, before, key in self._items:
            now = read()
            if len(now) == len(before) and all(map(is_, now, before)):
                continue
            if fingerprint(now, self._fixed, lenient=True) != key:
                return about, before
        return None


class Build:
    """One build of the scenario. Each of its threads may be run once."""

    def __init__(self, process: Process, lasting: dict[int, Hashable]) -> None:
        self.process = process
        self.unused = set(process.threads)
        self.reach = _explore(process, Reach(lasting, follow_globals=False))
        # A rule answers every thread, so even what it alone can reach is shared.
        shared = [f for f in self.reach.found.values() if len(f.owners) > 1 or RULES in f.owners]
        # What never changes needs no more than a name in a thread's key.
        self.fixed = lasting | {id(f.obj): ("shared", n) for n, f in enumerate(shared)}
        self.watch = Watch(self.fixed)
        for found in shared:
            self.watch.add(found)


class Builder:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._lookout = Lookout()
        with self._lookout:
            self.process = setup.build()
        self._refuse_outside("the scenario")
        self._reach = _explore(self.process, Reach(follow_globals=True))
        self.pause_points = self._reach.pause_points()
        self._wary = might_look_outside(self._reach.codes, (o for o, _ in self._reach.libraries))
        self._find_lasting()
        self._check_found()
        self._first = Build(self.process, self._lasting)
        self._current = self._fresh()
        if _signature(self._current.process, self._lasting) != _signature(
            self.process, self._lasting
        ):
            raise Refusal(
                f"scenario {setup.scenario.name} builds different threads or values each time it "
                "is called. It must depend on its parameters alone."
            )

    def build_for(self, thread: str) -> Build:
        """A build in which this thread has not run yet."""
        if thread not in self._current.unused:
            self._current = self._fresh()
        self._current.unused.remove(thread)
        self._current.process.cells = _NoPeeking()  # type: ignore[assignment]
        return self._current

    @contextmanager
    def watching(self, who: str, build: Build | None = None) -> Iterator[None]:
        """Run some of the user's code, and refuse if it does more than answer its reply."""
        try:
            if self._wary:
                with self._lookout:
                    yield
            else:
                yield
        except Exception:
            # A fault that follows from shared state is not the thing to report.
            self._verify(who, build or self._first)
            raise
        self._verify(who, build or self._first)

    def _verify(self, who: str, build: Build) -> None:
        self._refuse_outside(who)
        self._check_lasting(who)
        if change := build.watch.changed():
            found = change[0]
            assert isinstance(found, Found)
            other = next((owner for owner in found.owners if owner != who), None)
            if other is None:
                raise SharingRefusal(
                    f"a rule changes `{found.label}`{_kind(found.obj)}. A rule must depend on its "
                    "message and its cell alone, so keep that state in the cell."
                )
            raise SharingRefusal(
                f"{who} changes `{found.label}`{_kind(found.obj)}, which {other} can reach too. "
                f"The checker cannot see state that is shared behind the messages. {_ADVICE}"
            )

    def _fresh(self) -> Build:
        process = self._setup.build()
        self._check_lasting(f"building scenario {self._setup.scenario.name}")
        return Build(process, self._lasting)

    def _find_lasting(self) -> None:
        """What outlives a run is the globals, and whatever two builds have in common."""
        via_globals = Reach(follow_globals=False)
        for bindings in self._reach.bindings.values():
            via_globals.explore("", [(value, name) for name, value in bindings.items()])
        # Watched from before the second build, which might itself change them.
        self._watch_lasting(via_globals.found)
        second = _explore(self._setup.build(), Reach(follow_globals=False))
        self._check_lasting(f"building scenario {self._setup.scenario.name}")
        self._watch_lasting(via_globals.found | second.found)

    def _watch_lasting(self, ids: dict[int, Found]) -> None:
        lasting = [found for key, found in self._reach.found.items() if key in ids]
        self._lasting: dict[int, Hashable] = {
            id(found.obj): ("lasting", n) for n, found in enumerate(lasting)
        }
        self._lasting_watch = Watch(self._lasting)
        for found in lasting:
            self._lasting_watch.add(found)
        for bindings in self._reach.bindings.values():
            self._lasting_watch.add(bindings)

    def _check_found(self) -> None:
        records: dict[str, type] = {}
        for key, found in self._reach.found.items():
            obj = found.obj
            if isinstance(obj, type) and issubclass(obj, Record):
                if key not in self._lasting:
                    raise Refusal(
                        f"the Record {obj.__name__} is a new class in every run, so the checker "
                        "cannot carry its values from one to the next. Define it at module level."
                    )
                if records.setdefault(obj.__name__, obj) is not obj:
                    raise Refusal(
                        f"two Records are named {obj.__name__}, so their values cannot be told "
                        "apart. Rename one."
                    )
            # A call that C makes on the thread's behalf would go unseen.
            if isinstance(obj, partial) and (cause := cause_of(obj.func)):
                raise Refusal(f"{found.owners[0]}, through `{found.label}`, {cause}.")

    def _refuse_outside(self, who: str) -> None:
        if self._lookout.cause:
            raise Refusal(f"{who} {self._lookout.cause}.")

    def _check_lasting(self, who: str) -> None:
        if not (change := self._lasting_watch.changed()):
            return
        about, before = change
        if isinstance(about, Found):
            what, owners = f"`{about.label}`{_kind(about.obj)}", about.owners
        else:
            now = about.items()
            pairs = zip(now, [*before, *[Leaf()] * len(now)], strict=False)
            name = next((name for (name, new), old in pairs if new is not old), "a name")
            what = f"the global `{name}`"
            owners = self._reach.users.get((id(about.namespace), name), [])
        other = next((f" and which {o} can reach too" for o in owners if o != who), "")
        raise Refusal(
            f"{who} changes {what}, which outlives the run{other}. The checker runs each thread "
            f"many times, so every run must start afresh. {_ADVICE}"
        )


def owner_name(thread: str) -> str:
    return f"thread {thread!r}"


def tasks_of(spec: ThreadSpec) -> dict[str, Body]:
    """The tasks that a thread might be asked to run."""
    return spec.isolate.tasks if spec.main or spec.body is work else {}


def _roots(process: Process) -> Iterator[tuple[str, list[tuple[Any, str]]]]:
    for name, spec in process.threads.items():
        roots: list[tuple[Any, str]] = [(spec.body, getattr(spec.body, "__name__", name))]
        code = getattr(spec.body, "__code__", None)
        labels = code.co_varnames[1 : code.co_argcount] if code else ()
        for index, argument in enumerate(spec.args):
            roots.append((argument, labels[index] if index < len(labels) else "its arguments"))
        roots += [(body, task) for task, body in tasks_of(spec).items()]
        yield owner_name(name), roots
    yield RULES, [(rule, kind.__name__) for kind, rule in process.rules.items()]


def _explore(process: Process, reach: Reach) -> Reach:
    for owner, roots in _roots(process):
        reach.explore(owner, roots)
    # The services run the rules of the scenario's own messages, apart from any thread.
    kinds = [f.obj for f in reach.found.values() if isinstance(f.obj, type)]
    reach.explore(RULES, [(kind, kind.__name__) for kind in kinds if issubclass(kind, Message)])
    return reach


def _signature(process: Process, lasting: dict[int, Hashable]) -> Hashable:
    roots = [obj for _, roots in _roots(process) for obj, _ in roots]
    cells = canonical(tuple(process.cells.items()))
    return cells, fingerprint(roots, lasting, lenient=True)


def _kind(obj: object) -> str:
    return " (a nonlocal)" if isinstance(obj, CellType) else f" (a {type(obj).__name__})"


def _is_frozen(obj: object) -> bool:
    if isinstance(obj, Struct):
        return obj.__struct_config__.frozen and not obj.__struct_config__.dict
    return type(obj) in (tuple, frozenset, MethodType)
