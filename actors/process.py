"""Everything that one run declares: its cells, threads and rules, across all of its isolates."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from ..protocol.cells import Cell
from ..protocol.errors import ScenarioError
from ..protocol.global_safepoint import CLIENTS_MUTEX
from ..protocol.lifecycle import Choose
from ..protocol.memory.ordering import Ordering
from ..protocol.memory.rules import Way
from ..protocol.message import Answer, Message, Rule, sibling
from ..protocol.orders import weakenings
from ..protocol.values import Reference, Value, checked
from ..protocol.variables import Read
from ..protocol.versions import DEFAULT, Version

MAX_THREADS = 10_000

T = TypeVar("T")

Body = Callable[..., Awaitable[Any]]
Property = Callable[[Any], object]
# The actor that owns a cell. Each mutex has a lock actor of its own.
Service = Literal["coordinator", "lock", "heap"]


class Variable(Reference, Generic[T], frozen=True):
    """Shared state that holds a T. `Isolate.variable` makes one."""

    name: str
    cell: str
    atomic: bool
    on_heap: bool
    shared: bool
    # The message that reads it, for a Running and for a Parked thread.
    reads: tuple[Read, Read]

    def _target(self) -> str:
        return sibling(self.cell, self.name)


class Mutex(Struct, frozen=True):
    """The address of a lock actor. `Isolate.mutex` makes one."""

    cell: str
    recursive: bool = False
    # Nobody may allocate, poll or park while holding it.
    no_safepoints: bool = False


class SharedMutex(Struct, frozen=True):
    """A reader-writer lock. `Isolate.shared_mutex` makes one."""

    cell: str


class PersistentHandles(Struct, frozen=True):
    """A container of handles that outlive their scope, and may pass between threads."""

    cell: str


class Task(Struct, frozen=True):
    """Code that main runs when asked: a foreground task, an interrupt or a GC callback."""

    name: str


class ThreadHandle(Reference, frozen=True):
    """Names a thread to others, who may start it or join it."""

    name: str

    def _target(self) -> str:
        return f"thread {self.name}"


@dataclass(slots=True, init=False, repr=False, eq=False)
class IsolateData:
    """What the protocol needs to know of an isolate: its cells, its mutexes and its tasks."""

    process: "Process"
    without: frozenset[str]
    # The first isolate's threads and cells have bare names; another's end in "@name".
    suffix: str
    main_name: str
    gc_name: str
    barrier: str
    collection_barrier: str
    foreground_tasks: str
    heap: str
    interrupts: str
    local_heaps: str
    local_heaps_mutex: Mutex
    boilerplate_migration_access: Mutex
    map_updater_access: Mutex
    full_transition_array_access: Mutex
    tasks: dict[str, Body]
    variables: dict[str, Variable[Any]]
    version: Version
    shared_space_isolate: "IsolateData | None"

    @property
    def clients_mutex(self) -> Mutex:
        """The mutex that a global safepoint holds."""
        return Mutex(sibling(shared_space_isolate(self).heap, CLIENTS_MUTEX), True)


def shared_space_isolate(isolate: IsolateData) -> IsolateData:
    if isolate.shared_space_isolate is None:
        raise ScenarioError("this needs a shared heap: add a client with `isolate.add_client`")
    return isolate.shared_space_isolate


class ThreadSpec(Struct, frozen=True):
    name: str
    isolate: IsolateData
    body: Body
    args: tuple[object, ...] = ()
    main: bool = False
    # False: it waits for `Thread.start`.
    started: bool = True
    # Whether it has a LocalHeap from its first step to its last.
    registered: bool = True
    # It may run for ever: a run does not wait for it.
    daemon: bool = False


class Process:
    def __init__(self, without: frozenset[str] = frozenset(), version: Version = DEFAULT) -> None:
        self.without = without
        self.version = version
        self.cells: dict[str, Value] = {}
        self.services: dict[str, Service] = {}
        self.threads: dict[str, ThreadSpec] = {}
        self.isolates: list[IsolateData] = []
        self.rules: dict[type[Message], Rule] = {}
        self.always: list[Property] = []
        self.at_end: list[Property] = []
        # Groups of threads that the scenario says are interchangeable.
        self.symmetric: list[tuple[str, ...]] = []
        # A sentence for the verdict, if the threads themselves leave some schedules out.
        self.left_out = ""
        self.weakened = weakenings(without)
        self.ordering = Ordering()
        self.sealed = False

    def declare(self, cell: str, initial: Value, service: Service) -> str:
        self.check_open()
        if cell in self.services:
            taken = Cell.of(cell)
            raise ScenarioError(f"there is a {taken.kind} named {taken.label!r} already")
        self.cells[cell] = self.ordering.first_values[cell] = checked(initial)
        self.services[cell] = service
        return cell

    def redeclare(self, cell: str, initial: Value) -> None:
        self.check_open()
        self.cells[cell] = initial

    def add_thread(self, spec: ThreadSpec) -> None:
        if len(self.threads) >= MAX_THREADS:
            raise ScenarioError(f"a scenario has at most {MAX_THREADS:,} threads")
        self.threads[spec.name] = spec
        self.ordering.admit(spec.name)

    def check_open(self) -> None:
        if self.sealed:
            raise ScenarioError(
                "threads, variables and mutexes are declared before the run. To start a thread "
                "later, add it with `started=False` and `await thread.start(handle)`."
            )

    def answer(self, message: Message, value: Value) -> Answer:
        """Apply the rule that is in force for a message."""
        if rule := self.rules.get(type(message)):
            return rule(message, value)
        return message.rule(value)

    def ways(self, thread: str, message: Message) -> list[Way]:
        """Each way in which weak memory lets a thread take a step. None of them: it must wait."""
        return self.ordering.ways(thread, message, self.cells.get(message.cell), self.answer)

    def options(self, thread: str, message: Message) -> int:
        """How many results of a step the schedule is to choose among; or 0, if it has no say."""
        if type(message) is Choose:
            return message.options
        if (
            not (self.ordering.memory or message.is_weak)
            or message.cell not in self.ordering.begin().writes
        ):
            return 0
        try:
            options = len(self.ways(thread, message))
        except Exception:
            return 0  # It is raised again when the message is answered.
        return options if options > 1 else 0
