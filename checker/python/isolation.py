"""Builds of a scenario, watched so that its threads share nothing but messages.

The checker runs each thread alone, many times. That is sound only while no step changes what
another thread can reach, however the step got at it. So after each step that is learned, all that
*any* thread can reach is compared with what it was.

Most threads change nothing that was there before they began, and one build then serves for all
their runs. A thread that does change something of its own, such as a `nonlocal` that only it uses,
gets a new build each time.
"""

from collections.abc import Callable, Hashable
from contextlib import ExitStack, nullcontext, suppress
from typing import Any, NoReturn, TypeVar
from weakref import getweakrefcount

from ...actors.faults import needs_a_loop, place
from ...actors.process import Process
from ...actors.scenario import Setup
from ...protocol.values import Record, canonical
from .bytecode import usage_of
from .cache_audit import CacheAudit
from .caches import call_afresh, entries_of, is_plain_cache
from .fingerprint import Habits, Keys, fingerprint
from .hash_order import HashOrder
from .lasting import (
    ADVICE,
    EVERYONE,
    PROPERTIES,
    RULES,
    Lasting,
    describe,
    explore,
    is_shared,
    owner_name,
    roots_of,
    unwatchable,
)
from .libraries import Refusal, is_known
from .lookout import Lookout, needs_watching, unseen_calls
from .reach import MAX_OBJECTS, Found, Reach
from .readers import Opaque
from .watch import Watch, is_opaque

T = TypeVar("T")

# With these, code can look into a frame, or see what Python has freed.
_SEE_FRAMES = frozenset({"f_locals", "f_back", "cr_frame", "gi_frame", "ag_frame", "tb_frame"})


class _NoPeeking:
    """Stands for the cells in a build whose threads run alone, where they would never change."""

    __slots__ = ()

    def __getattr__(self, *name: object) -> NoReturn:
        raise Refusal("a thread looks at the cells directly. Use `await thread.read`.")

    __getitem__ = __iter__ = __len__ = __contains__ = __getattr__


class Inspection:
    """What a first look at a scenario shows. Unless `strict`, its runs are taken whole."""

    def __init__(self, setup: Setup, *, strict: bool) -> None:
        self.setup = setup
        self.lookout, self.sets = Lookout(), HashOrder()
        with self.lookout, self.sets:
            self.process = setup.build()
        self.lookout.unknown = None  # What a declaration does shows in what it builds.
        self.refuse_way_out("the scenario")
        self.reach = explore(self.process, Reach(follow_globals=True))
        self._refuse_unseen_calls(strict)
        if strict:
            self.sets.study(setup, self.process, self.reach)
        self.building = f"building scenario {setup.scenario.name}"
        self.lasting = Lasting(self.reach, setup.build, self.building, strict)
        if self._signature(self.process) != self._signature(self.lasting.second):
            raise Refusal(
                f"scenario {setup.scenario.name} builds different threads or values each time it "
                "is called. It must depend on its parameters alone."
            )
        self.wary = needs_watching(self.reach)
        self.audit = CacheAudit(strict=strict)

    def refuse_way_out(self, who: str) -> None:
        if self.lookout.way_out:
            raise Refusal(f"{who} {self.lookout.way_out}.")

    def _refuse_unseen_calls(self, strict: bool) -> None:
        for cause in unseen_calls(self.reach, strict=strict):
            raise Refusal(f"{cause}.")

    def _signature(self, process: Process) -> Hashable:
        roots = [obj for spec in process.threads.values() for obj, _ in roots_of(spec)]
        cells = canonical(tuple(process.cells.items()))
        return cells, fingerprint(
            [*roots, *process.rules.values(), *process.always, *process.at_end], self.lasting.tokens
        )


class WholeRuns(Inspection):
    """Takes runs in which threads may share anything that does not outlive the run."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, strict=False)
        self._fixed = dict(self.lasting.tokens)
        self._caches = [found.obj for found in self.lasting.found if is_plain_cache(found.obj)]
        self._unreadable = Watch(self.lasting.tokens)
        for found in self.lasting.found:
            if is_opaque(found.obj):
                self._unreadable.add_outline(found)
        self._unreadable.begin()

    def run(self, who: str, take: Callable[[], T], *, watched: bool) -> T:
        def monitored() -> T:
            with self.lookout if watched and self.wary else nullcontext():
                return take()

        run = self.audit.run(self._caches, self._fixed, monitored) if self._caches else monitored()
        self.refuse_way_out(self.lookout.culprit)
        self.lasting.verify(who)
        self.audit.verify(who)
        for item in self._unreadable.changes():
            assert isinstance(item.about, Found)
            raise Refusal(
                f"{who} changes {describe(item.about)}, which outlives the run. Every run must "
                f"start afresh. {ADVICE}"
            )
        return run


class Build:
    def __init__(self, process: Process, lasting: Lasting) -> None:
        self.process = process
        process.cells = _NoPeeking()  # type: ignore[assignment]
        found = list(explore(process, Reach(lasting.tokens, follow_globals=False)).found.values())
        tables = [vars(process), process.rules, *(isolate.tasks for isolate in process.isolates)]
        found += [Found(table, "isolate", EVERYONE) for table in tables]
        # What never changes needs no more than a name in a thread's key.
        shared = [each for each in found if is_shared(each)]
        self.fixed = lasting.tokens | {id(f.obj): ("shared", n) for n, f in enumerate(shared)}
        self.caches = [f.obj for f in (*shared, *lasting.found) if is_plain_cache(f.obj)]
        # The threads that have changed something of their own in it, or might have.
        self.used_by: set[str] = set()
        # Watching an object keeps it alive, so nobody may wait for its end.
        self.mortal = next((each for each in found if _is_mourned(each.obj)), None)
        self.watch = Watch(self.fixed)
        for each in found:
            try:
                self.watch.add(each)
            except Opaque as opaque:
                if is_shared(each):
                    raise unwatchable(each, opaque.kind) from None
                self.used_by.add(each.owners[0])
        self.watch.begin()


class Isolation(Inspection):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, strict=True)
        self._refuse_unsteady_records()
        self.common = self._newest = Build(self.lasting.second, self.lasting)
        usages = [usage_of(code) for code in self.reach.codes]
        self.pause_points = list(dict.fromkeys(p for each in usages for p in each.pause_points))
        self.habits = Habits(
            any(each.shrinks_sets for each in usages),
            any(each.compares_identity for each in usages),
        )
        self.sees_frames = not _SEE_FRAMES.isdisjoint(self.reach.names)
        self._monitors: list[Any] = [self.lookout] * self.wary
        if self.sets.must_watch:
            self._monitors.append(self.sets)
            # What the caches hold already may have been worked out from a set, unseen.
            for cached in self.common.caches:
                for key, _ in entries_of(cached):
                    with self.sets, suppress(Exception):
                        call_afresh(cached, key)

    def build_for(self, thread: str) -> Build:
        """A build in which all that this thread can reach is as it was declared."""
        if owner_name(thread) not in self.common.used_by:
            return self.common
        process = self.setup.build()
        self.lasting.verify(self.building)
        self._newest = Build(process, self.lasting)
        return self._newest

    def code_of(self, thread: str) -> Hashable:
        """Equal only for two threads that are given the same code and arguments."""
        roots = [obj for obj, _ in roots_of(self.common.process.threads[thread])]
        try:
            return Keys(self.habits).of(roots, self.common.fixed, MAX_OBJECTS)
        except Opaque:
            return thread

    def run(self, build: Build, function: Callable[..., T], *args: object) -> T:
        """Run some of the user's code. Call `verify` next, even if this raises."""
        if build.caches:
            return self.audit.run(
                build.caches, build.fixed, lambda: self._monitored(function, *args)
            )
        return self._monitored(function, *args) if self._monitors else function(*args)

    def _monitored(self, function: Callable[..., T], *args: object) -> T:
        with ExitStack() as stack:
            for monitor in self._monitors:
                stack.enter_context(monitor)
            try:
                return function(*args)
            except Exception:
                self.lookout.event_loop = None  # The stepped driver will say what was awaited.
                raise

    def verify(self, who: str, build: Build) -> None:
        """Refuse if that code has done more than answer its reply."""
        if self._monitors:
            self.refuse_way_out(who)
            self.sets.verify()
        if use := self.lookout.event_loop:
            raise Refusal(f"{place(use[1:])}: {who} {needs_a_loop(use[0])}.")
        self.lasting.verify(who)
        # A global that each build sets, such as a logger's handler, leads to the newest.
        for each in (build,) if build is self._newest else (build, self._newest):
            for item in each.watch.changes():
                assert isinstance(item.about, Found)
                if item.about.owners != [who] or is_shared(item.about):
                    raise _sharing(who, item.about)
                if each.mortal:
                    raise Refusal(
                        f"{who} changes {describe(item.about)}, and so might free "
                        f"{describe(each.mortal)}, which has a finalizer or a weak reference"
                    )
                each.used_by.add(who)
        self.audit.verify(who)
        if self.lookout.unknown:
            raise Refusal(f"{who} {self.lookout.unknown}.")

    def _refuse_unsteady_records(self) -> None:
        records: dict[str, type] = {}
        for key, found in self.reach.found.items():
            if isinstance(kind := found.obj, type) and issubclass(kind, Record):
                if key not in self.lasting.tokens:
                    raise Refusal(
                        f"the Record {kind.__name__} is a new class in every run, so the checker "
                        "cannot carry its values from one to the next. Define it at module level."
                    )
                if records.setdefault(kind.__name__, kind) is not kind:
                    raise Refusal(
                        f"two Records are named {kind.__name__}, so their values cannot be told "
                        "apart. Rename one."
                    )


def _is_mourned(obj: object) -> bool:
    if isinstance(obj, type) or is_known(type(obj).__module__):
        return False
    return hasattr(type(obj), "__del__") or getweakrefcount(obj) > 0


def _sharing(who: str, found: Found) -> Refusal:
    other = next((owner for owner in found.owners if owner != who), None)
    if who == PROPERTIES:
        return Refusal(f"a property changes {describe(found)}. It must only look at the state.")
    if other is None and who == RULES:
        return Refusal(
            f"a rule changes {describe(found)}. A rule must depend on its message and its cell "
            "alone, so keep that state in the cell."
        )
    return Refusal(
        f"{who} changes {describe(found)}, which {other} can reach too. "
        f"The checker cannot see state that is shared behind the messages. {ADVICE}"
    )
