"""Everything that one run declares: its cells, threads and rules, across all of its isolates."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from ..protocol.errors import ScenarioError
from ..protocol.message import Answer, Message, Rule
from ..protocol.values import Value, checked
from ..protocol.variables import Read

if TYPE_CHECKING:
    from .isolate import Isolate

MAX_THREADS = 10_000

Body = Callable[..., Awaitable[Any]]
# The actor that owns a cell. Each mutex has a lock actor of its own.
Service = Literal["coordinator", "lock", "heap"]


class Variable(Struct, frozen=True):
    name: str
    cell: str
    atomic: bool
    on_heap: bool
    shared: bool
    # The message that reads it, for a Running and for a Parked thread.
    reads: tuple[Read, Read]


class Mutex(Struct, frozen=True):
    cell: str
    recursive: bool = False
    # Nobody may allocate, poll or park while holding it.
    no_safepoints: bool = False


class PersistentHandles(Struct, frozen=True):
    cell: str


class Task(Struct, frozen=True):
    """Code that main runs when asked: a foreground task, an interrupt or a GC callback."""

    name: str


class ThreadHandle(Struct, frozen=True):
    name: str


class ThreadSpec(Struct, frozen=True):
    name: str
    isolate: "Isolate"
    body: Body
    args: tuple[object, ...] = ()
    main: bool = False
    # False: it waits for `Thread.start`.
    started: bool = True
    # Whether it has a LocalHeap from its first step to its last.
    registered: bool = True


class Process:
    def __init__(self, without: frozenset[str] = frozenset()) -> None:
        self.without = without
        self.cells: dict[str, Value] = {}
        self.services: dict[str, Service] = {}
        self.threads: dict[str, ThreadSpec] = {}
        self.isolates: list[Isolate] = []
        self.rules: dict[type[Message], Rule] = {}
        self.sealed = False

    def declare(self, cell: str, initial: Value, service: Service) -> str:
        self.check_open()
        if cell in self.services:
            kind, _, name = cell.partition(":")
            raise ScenarioError(f"there is a {kind} named {name!r} already")
        self.cells[cell] = checked(initial)
        self.services[cell] = service
        return cell

    def redeclare(self, cell: str, initial: Value) -> None:
        self.check_open()
        self.cells[cell] = initial

    def add_thread(self, spec: ThreadSpec) -> None:
        if len(self.threads) >= MAX_THREADS:
            raise ScenarioError(f"a scenario has at most {MAX_THREADS:,} threads")
        self.threads[spec.name] = spec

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
