"""A message is one atomic step on one cell, and carries the rule that answers it.

Beside its rule, a kind of message declares its traits: all that the rest of the program needs to
know about it. Each default is the cautious one, so a scenario's own messages need declare nothing.
A scenario that replaces a rule must expect the traits of that kind to be distrusted.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, ClassVar, Literal, TypeAlias

from msgspec import Struct, structs

from .cells import Cell
from .errors import Verdict, Violation
from .orders import ACQUIRING, RELEASING
from .values import Value, canonical, is_own

# The cell's new value and the reply; or None, for "not yet".
Answer: TypeAlias = tuple[Value, Value] | None
Rule: TypeAlias = Callable[[Any, Value], Answer]
Cells: TypeAlias = Mapping[str, Value]
Messages: TypeAlias = tuple["Message", ...]
Order: TypeAlias = Literal["none", "acquire", "release", "acq_rel"]

NO_CELL = ""

_OWN_MESSAGES: dict[str, type["Message"]] = {}


class Message(Struct, frozen=True, gc=False):
    """Subclass this, with fields that hold values and a pure `rule`, to add a kind of step."""

    cell: str

    # The V8 function that takes this step.
    v8: ClassVar[str] = ""
    # A thread that is blocked on this message counts as finished.
    idle: ClassVar[bool] = False
    # Set on the messages that can race. They also have an `atomic` field.
    access: ClassVar[Literal["", "read", "write"]] = ""
    # Microseconds on the virtual clock.
    cost: ClassVar[int] = 1

    # An acquire happens after every earlier release on its cell. A plain access orders nothing.
    orders: ClassVar[Order] = "acq_rel"
    # A reply of False means that it only looked, and so released nothing.
    tries: ClassVar[bool] = False
    # What it orders in C++, where that is less than the model's own cell makes `orders` say.
    synchronises: ClassVar[Order | None] = None
    # It names a memory order other than seq_cst, or is a fence.
    is_weak: ClassVar[bool] = False
    # Threads use it to wait for each other's progress. The safepoint's own steps are not that.
    signals: ClassVar[bool] = True
    # Its rule never changes the cell.
    read_only: ClassVar[bool] = False
    # Two of its kind give the same cell and the same replies in either order.
    commutative: ClassVar[bool] = False
    # It uses up what it waited for. Those of its kind that wait on a cell can all go on, or none
    # can, unless `called` says which.
    queues: ClassVar[bool] = False
    # As a debt that `undo` has given, it lapses once the operation has succeeded.
    lapses: ClassVar[bool] = False
    # The fields that hold a thread's name. A Record that holds any has this trait too.
    thread_fields: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        if is_own(cls):
            _OWN_MESSAGES[cls.__name__] = cls

    def rule(self, value: Any, /) -> Answer:
        """Answer the message, given its cell's value. Raises Violation if it is illegal."""
        raise NotImplementedError(f"the message {type(self).__name__} has no rule")

    def waits_for(self, cells: Cells) -> tuple[str, ...]:
        """While this is blocked: the threads that it needs, or nothing if any thread might do."""
        return ()

    def called(self, value: Any, /) -> Iterable[str | None] | None:
        """If it `queues` and the cell says whose turn it is: those threads, in order."""
        return None

    def channels(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """For weak memory: the names of what it acquires from, and of what it releases to."""
        order, cell = self.synchronises or self.orders, (self.cell,) if self.cell else ()
        releases = order in RELEASING and not self.read_only
        return (cell if order in ACQUIRING else ()), (cell if releases else ())

    @property
    def may_fail(self) -> bool:
        """Whether a reply of False means that it was refused or timed out, and ordered nothing."""
        return self.tries or hasattr(self, "timeout")

    def undo(self, reply: Value) -> Messages:
        """What the sender now owes: the messages that give back what this took."""
        return ()

    def repays(self) -> "Message":
        """The debt, as `undo` gave it, that sending this settles."""
        return self


class SafepointMessage(Message, frozen=True):
    """A step of V8's own machinery for stopping threads, collecting, or reaching the heap."""

    signals: ClassVar[bool] = False


def check(condition: object, rule: str, verdict: Verdict = "invariant") -> None:
    """V8's CHECK and DCHECK, for use in a rule."""
    if not condition:
        raise Violation(verdict, rule)


def identity(message: Message) -> tuple[str, str, bytes]:
    """A key that is equal exactly when two messages are the same."""
    kind = type(message)
    return kind.__module__, kind.__qualname__, canonical(structs.astuple(message))


@cache
def own_messages() -> Mapping[str, type[Message]]:
    """Every message of the protocol, by name."""
    package = import_module(__name__.rpartition(".")[0])
    for module in iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")
    return _OWN_MESSAGES


def message_kinds() -> list[type[Message]]:
    """The protocol's messages, and those that scenarios have defined."""
    own_messages()
    kinds = Message.__subclasses__()
    for kind in kinds:
        kinds += kind.__subclasses__()
    return kinds


def sibling(cell: str, name: str) -> str:
    """The cell or thread `name` of the isolate that `cell` belongs to."""
    return name + Cell.of(cell).suffix
