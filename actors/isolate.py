"""What a scenario is handed: the means to declare threads and the state that they share."""

from bisect import bisect
from collections.abc import Callable, Collection, Iterable
from functools import partial
from inspect import (
    isasyncgenfunction,
    iscoroutine,
    iscoroutinefunction,
    isfunction,
    isgeneratorfunction,
)
from itertools import count
from typing import Any, Self, TypeVar, cast, overload

from msgspec.structs import replace

from ..protocol.cells import Cell
from ..protocol.collection_barrier import COLLECTION_BARRIER
from ..protocol.errors import ScenarioError
from ..protocol.global_safepoint import CLIENTS, CLIENTS_MUTEX, Clients
from ..protocol.handles import Container as HandleContainer
from ..protocol.heap import HEAP, Heap
from ..protocol.lifecycle import Life, life_cell
from ..protocol.message import Message, Rule, sibling
from ..protocol.safepoint import BARRIER, LOCAL_HEAPS, LOCAL_HEAPS_MUTEX, Barrier, LocalHeaps
from ..protocol.tasks import FOREGROUND_TASKS, INTERRUPTS
from ..protocol.thread_state import PARKED, RUNNING, state_cell
from ..protocol.values import Value
from ..protocol.variables import Read
from ..protocol.versions import patched
from ..protocol.worker_pool import Pool, Priority
from .process import (
    Body,
    IsolateData,
    Mutex,
    PersistentHandles,
    Process,
    Property,
    Service,
    SharedMutex,
    Task,
    ThreadHandle,
    ThreadSpec,
    Variable,
)
from .variables import Futex, Object
from .waits import ConditionVariable, Semaphore, expect
from .worker_pool import WorkerPool, rank, work

T = TypeVar("T")
P = TypeVar("P", bound=Property)


class Isolate(IsolateData):
    """One heap, its main thread and its background threads. A scenario declares them here.

    V8's own mutexes are the attributes `boilerplate_migration_access`, `map_updater_access` and
    `full_transition_array_access`.
    """

    __slots__ = ()

    def __init__(self, process: Process, name: str = "") -> None:
        self.process = process
        self.without = process.without
        self.suffix = name and f"@{name}"
        self.main_name = f"main{self.suffix}"
        self.gc_name = f"gc{self.suffix}"
        self.tasks = {}
        self.variables = {}
        self.version = process.version
        self.shared_space_isolate = None
        process.isolates.append(self)

        process.declare(state_cell(self.main_name), PARKED, "coordinator")
        self.barrier = self._declare(BARRIER, Barrier())
        self.local_heaps = self._declare(LOCAL_HEAPS, LocalHeaps((self.main_name,)))
        self.collection_barrier = self._declare(COLLECTION_BARRIER, self.version.barrier)
        self.interrupts = self._declare(INTERRUPTS, ())
        self.foreground_tasks = self._declare(FOREGROUND_TASKS, ())
        self.heap = self._declare(HEAP, Heap(), "heap")
        self.local_heaps_mutex = Mutex(self._declare(LOCAL_HEAPS_MUTEX, None, "lock"), True)
        self.boilerplate_migration_access = self.mutex("boilerplate_migration_access")
        self.map_updater_access = self.mutex("map_updater_access")
        self.full_transition_array_access = self.mutex(
            "full_transition_array_access", no_safepoints=True
        )

    def main(self, body: Body, *args: Any) -> ThreadHandle:
        """Add the main thread. It starts Running, and parks when it returns."""
        _check_body(body)
        if self.main_name in self.process.threads:
            raise ScenarioError("an isolate has one main thread")
        self.process.redeclare(state_cell(self.main_name), RUNNING)
        return self._add(ThreadSpec(self.main_name, self, body, args, main=True))

    @overload
    def background(
        self,
        body: Body,
        *args: Any,
        name: str | None = ...,
        started: bool = ...,
        registered: bool = ...,
        daemon: bool = ...,
    ) -> ThreadHandle: ...

    @overload
    def background(
        self,
        *,
        name: str | None = ...,
        started: bool = ...,
        registered: bool = ...,
        daemon: bool = ...,
    ) -> Callable[[Body], ThreadHandle]: ...

    def background(
        self,
        body: Body | None = None,
        *args: Any,
        name: str | None = None,
        started: bool = True,
        registered: bool = True,
        daemon: bool = False,
    ) -> ThreadHandle | Callable[[Body], ThreadHandle]:
        """Add a background thread. It starts Parked, and must end Parked.

        With `started=False` it waits for `Thread.start`, and only then adds its LocalHeap. With
        `registered=False` it has one only inside `Thread.local_heap`. A `daemon` may run for ever:
        the run ends when all the other threads have.
        """
        if body is None:
            return partial(
                self.background, name=name, started=started, registered=registered, daemon=daemon
            )
        _check_body(body)
        name = self._thread_name(name, _name_of(body))
        self.process.declare(state_cell(name), PARKED, "coordinator")
        if started and registered:
            heaps = self.process.cells[self.local_heaps]
            self.process.redeclare(self.local_heaps, LocalHeaps((name, *heaps.threads)))
        return self._add(ThreadSpec(name, self, body, args, False, started, registered, daemon))

    def variable(
        self,
        name: str,
        value: T,
        atomic: bool = False,
        on_heap: bool = False,
        *,
        shared: bool = False,
    ) -> Variable[T]:
        """Add state that threads share.

        Unordered accesses to one that is not `atomic` are a race, if one of them writes. A Parked
        thread must not touch one that is `on_heap`. `shared` puts it in the space that all
        isolates share.
        """
        cell = self._add_cell("variable", name, value, "heap")
        reads = Read(cell, bool(atomic), False), Read(cell, bool(atomic), bool(on_heap))
        self.variables[name] = Variable(name, cell, bool(atomic), bool(on_heap), shared, reads)
        return self.variables[name]

    def array(
        self, name: str, values: Iterable[T], atomic: bool = False, on_heap: bool = False
    ) -> tuple[Variable[T], ...]:
        """Add a variable for each value. They are called `name[0]`, `name[1]` and so on."""
        if not isinstance(values, Iterable):
            raise ScenarioError(f"an array needs its first values, such as [0] * 4, not {values!r}")
        return tuple(
            self.variable(f"{valid_name(name)}[{index}]", value, atomic, on_heap)
            for index, value in enumerate(values)
        )

    def object(
        self, name: str, /, *, atomic: Collection[str] = (), on_heap: bool = False, **fields: Value
    ) -> Object:
        """Add a variable for each field, called `name.field`. `atomic` lists those that are."""
        if not fields:
            raise ScenarioError(f"the object {name!r} needs a field, such as `value=0`")
        atomic = {atomic} if isinstance(atomic, str) else set(fields if atomic is True else atomic)  # type: ignore[comparison-overlap]
        for field in sorted(set(atomic) - set(fields)):
            raise ScenarioError(f"{field!r} is listed as atomic, but is no field of {name}")
        made = {
            field: self.variable(f"{valid_name(name)}.{field}", value, field in atomic, on_heap)
            for field, value in fields.items()
        }
        return Object(name + self.suffix, tuple(made.items()))

    def futex(self, variable: Variable[Any]) -> Futex:
        """Let threads sleep on an atomic variable, by `Thread.futex_wait` and `futex_wake`."""
        if not expect(variable, Variable, "variable").atomic:
            raise ScenarioError(f"a futex needs an atomic variable, and {variable.name} is not")
        queue = self._declare(f"condition:{variable.name}", ())
        return Futex(variable, queue, self.mutex(f"{variable.name}.futex"))

    def shared_mutex(self, name: str) -> SharedMutex:
        """Add a reader-writer lock, for `Thread.lock` and `Thread.lock_shared`."""
        return SharedMutex(self._declare(f"shared_mutex:{valid_name(name)}", None))

    def mutex(self, name: str, recursive: bool = False, *, no_safepoints: bool = False) -> Mutex:
        """Add a lock actor. `no_safepoints` forbids its holder to allocate, poll or park."""
        cell = self._add_cell("mutex", name, None, "lock")
        return Mutex(cell, bool(recursive), no_safepoints)

    def condition_variable(
        self, name: str, mutex: Mutex, *, spurious: bool = True
    ) -> ConditionVariable:
        """Add a condition that `mutex` guards. With `spurious`, a wait may end unsignalled."""
        if expect(mutex, Mutex, "mutex").recursive:
            raise ScenarioError("a condition variable needs a mutex that is not recursive")
        return ConditionVariable(self._add_cell("condition", name, ()), mutex, spurious)

    def semaphore(self, name: str, count: int = 0) -> Semaphore:
        """Add a counting semaphore, for `Thread.acquire` and `Thread.release`."""
        if type(count) is not int or count < 0:
            raise ScenarioError(f"a semaphore starts at a count of 0 or more, not {count!r}")
        return Semaphore(self._add_cell("semaphore", name, count))

    def worker_pool(
        self,
        workers: int = 1,
        *,
        name: str = "worker",
        drained: Priority = "best-effort",
        broadcast: bool = True,
    ) -> WorkerPool:
        """Add threads that run posted tasks. A drain waits for priority `drained` and above.

        Without `broadcast`, the last task wakes only one of the threads that drain.
        """
        return self._pool(workers, name, Pool(rank(drained), bool(broadcast)), shared=False)

    def node_pool(
        self, workers: int = 4, *, drained: Priority | None = None, broadcast: bool = True
    ) -> WorkerPool:
        """Add Node's one pool, which runs the tasks of every isolate by the version's priorities.

        Its threads have no LocalHeap: a task gets one, in its isolate, with `Thread.local_heap`.
        """
        ranks = self.version.has_priorities or drained is not None
        pool = Pool(rank(drained or ("user-blocking" if ranks else "best-effort")), bool(broadcast))
        first = cast(Isolate, self.process.isolates[0])
        return replace(first._pool(workers, "worker", pool, shared=True), has_priorities=ranks)

    def _pool(self, workers: int, name: str, pool: Pool, *, shared: bool) -> WorkerPool:
        if type(workers) is not int or workers < 1:
            raise ScenarioError(f"a pool needs one worker or more, not {workers!r}")
        cell = self._add_cell("pool", name, pool)
        add = partial(self.background, work, cell, registered=not shared)
        return WorkerPool(cell, tuple(add(name=f"{name}-{n + 1}") for n in range(workers)), shared)

    def add_isolate(self, name: str) -> Self:
        """Add an isolate with a heap of its own. Its threads' names end in `@name`."""
        if any(other.suffix == f"@{valid_name(name)}" for other in self.process.isolates):
            raise ScenarioError(f"there is an isolate named {name!r} already")
        return self._another(name)

    def _another(self, name: str) -> Self:
        return type(self)(self.process, name)

    def add_client(self, name: str, *, attached: bool = True) -> Self:
        """Add an isolate that shares this one's heap, from the start or from `attach_client`."""
        if self.shared_space_isolate is None:
            self._declare(CLIENTS, Clients())
            self._declare(CLIENTS_MUTEX, None, "lock")
            self.shared_space_isolate = self
        client = self.add_isolate(name)
        client.shared_space_isolate = self.shared_space_isolate
        if attached:
            cell = sibling(self.shared_space_isolate.heap, CLIENTS)
            earlier = self.process.cells[cell].isolates
            self.process.redeclare(cell, Clients((client.main_name, *earlier)))
        return client

    def patch(self, name: str) -> None:
        """Try a fix of V8's protocol, in every isolate. The gallery's are named in the manual."""
        process = self.process
        barriers = [isolate.collection_barrier for isolate in process.isolates]
        if any(process.cells[cell] != process.version.barrier for cell in barriers):
            raise ScenarioError("V8 is patched before any thread collects or asks for a collection")
        process.version = patched(process.version, name)
        for isolate in process.isolates:
            process.redeclare(isolate.collection_barrier, process.version.barrier)
            isolate.version = process.version

    def persistent_handles(self, name: str) -> PersistentHandles:
        """Add an empty container of persistent handles, attached to nobody."""
        cell = self._add_cell("container", name, HandleContainer(), "heap")
        return PersistentHandles(cell)

    def task(self, body: Body) -> Task:
        """Register code for main to run as a foreground task, an interrupt or a GC callback."""
        _check_body(body)
        self.process.check_open()
        name = _unused(_name_of(body), self.suffix, self.tasks)
        self.tasks[name] = body
        return Task(name)

    def limit_heap(self, size: int) -> None:
        """Set a hard limit. Without one, the retry of a failed allocation succeeds."""
        self.process.redeclare(self.heap, replace(self.process.cells[self.heap], limit=size))

    def cell(self, name: str, initial: Value) -> str:
        """Add a cell for messages of your own. Returns what goes in their `cell` field."""
        return self._add_cell("cell", name, initial)

    def replace_rule(self, kind: type[Message], rule: Rule) -> None:
        """Answer every message of this kind with the pure function `rule(message, value)`."""
        self.process.check_open()
        if not (isinstance(kind, type) and issubclass(kind, Message)):
            raise ScenarioError(f"replace_rule needs a kind of Message, not {kind!r}")
        self.process.rules[kind] = rule

    def always(self, holds: P) -> P:
        """Assert something of every state. `holds(state)` reads `state[variable]`."""
        self.process.always.append(self._property(holds))
        return holds

    def at_end(self, holds: P) -> P:
        """Assert something of the last state of every run that ends."""
        self.process.at_end.append(self._property(holds))
        return holds

    def symmetric(self, *threads: ThreadHandle) -> None:
        """Tell the checker that these threads are interchangeable. It verifies that they are."""
        self.process.check_open()
        names = (expect(each, ThreadHandle, "background").name for each in threads)
        self.process.symmetric.append(tuple(names))

    def _property(self, holds: Property) -> Property:
        self.process.check_open()
        if not callable(holds) or iscoroutinefunction(holds) or isgeneratorfunction(holds):
            raise ScenarioError(f"a property is a plain `def` of the state, not {holds!r}")
        return holds

    def _thread_name(self, wanted: str | None, default: str) -> str:
        """The name for a new background thread: `wanted`, or a free one like `default`."""
        if wanted is None:
            base = f"{default}-thread" if default in ("main", "gc") else default
            return _unused(base, self.suffix, self.process.threads)
        name = valid_name(wanted) + self.suffix
        if name in self.process.threads or name in (self.main_name, self.gc_name):
            raise ScenarioError(f"there is a thread named {wanted!r} already")
        return name

    def _add(self, spec: ThreadSpec) -> ThreadHandle:
        self.process.declare(life_cell(spec.name), Life(spec.started), "coordinator")
        self.process.add_thread(spec)
        return ThreadHandle(spec.name)

    def _add_cell(
        self, kind: str, name: str, initial: Value, service: Service = "coordinator"
    ) -> str:
        return self._declare(str(Cell(kind, valid_name(name))), initial, service)

    def _declare(self, name: str, initial: Value, service: Service = "coordinator") -> str:
        return self.process.declare(name + self.suffix, initial, service)


def valid_name(name: str) -> str:
    if not isinstance(name, str) or not name or "@" in name:
        raise ScenarioError(f"a name is a non-empty string without '@', not {name!r}")
    return name


def _name_of(body: Body) -> str:
    function = body.func if isinstance(body, partial) else body
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _unused(base: str, suffix: str, taken: Collection[str]) -> str:
    if base + suffix not in taken:
        return base + suffix
    # Numbers are handed out in order, so bisection finds the next among thousands of threads.
    numbers = range(2, len(taken) + 3)
    first_free = bisect(numbers, False, key=lambda n: f"{base}-{n}{suffix}" not in taken)
    return next(name for n in count(2 + first_free) if (name := f"{base}-{n}{suffix}") not in taken)


def _check_body(body: object) -> None:
    if iscoroutine(body):
        body.close()
        raise ScenarioError(f"pass the function {body.__name__} itself, without calling it")
    if not callable(body) or isasyncgenfunction(body):
        raise ScenarioError(f"a thread or task is an `async def` function, not {body!r}")
    is_def = isfunction(body) and body.__name__ != "<lambda>" and not hasattr(body, "__wrapped__")
    if is_def and not iscoroutinefunction(body):
        raise ScenarioError(f"{_name_of(body)} must be declared with `async def`")
