"""Operations on variables: the message for each, given its memory order, and the longer ones."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from sys import _getframe
from typing import Any

from msgspec import Struct

from ..protocol.cells import Cell
from ..protocol.errors import ScenarioError
from ..protocol.message import Message
from ..protocol.orders import MemoryOrder, valid_order, weakening
from ..protocol.values import Reference, Value, checked, same
from ..protocol.variables import (
    VARIABLE,
    Again,
    Free,
    Freed,
    ReadModifyWrite,
    Touch,
    WaitWhile,
    ordered,
)
from ..protocol.waits import AwaitSignal, BeginWait, NotifyAll, NotifyOne
from . import guards
from .endpoint import Endpoint
from .faults import place
from .process import Mutex, Variable


class Object(Reference, frozen=True):
    """Variables that are freed together, each an attribute. `Isolate.object` makes one."""

    _name: str
    _fields: tuple[tuple[str, Variable[Any]], ...]

    def __getattr__(self, field: str) -> Variable[Any]:
        if (found := dict(self._fields).get(field)) is None:
            raise AttributeError(f"{self._name} has no field {field!r}", name=field, obj=self)
        return found

    def __repr__(self) -> str:
        return f"<Object {self._name}>"

    def _target(self) -> str:
        return self._name


class Futex(Struct, frozen=True):
    """A queue of sleepers that belongs to a variable. `Isolate.futex` makes one."""

    variable: Variable[Any]
    cell: str
    mutex: Mutex


def parked(thread: Endpoint, variable: Variable[Any]) -> bool:
    """Whether it is a fault for the thread to touch the variable now."""
    return variable.on_heap and thread.is_parked


def order_for(
    thread: Endpoint, operation: str, variable: Variable[Any] | None, order: object
) -> MemoryOrder:
    """The order in force. Call it straight from the method that users call."""
    if variable is not None and not variable.atomic:
        if order is None:
            return "seq_cst"
        raise ScenarioError(
            f"{variable.name} is not atomic, so an access to it has no memory order. "
            "Declare it with `atomic=True`, or leave out `order`."
        )
    valid = valid_order(operation, "seq_cst" if order is None else order)
    if not thread.weakened:
        return valid
    caller = _getframe(2)
    site = thread.source or (caller.f_code.co_filename, caller.f_lineno)
    return thread.weakened.get(weakening(place(site), operation, valid), valid)


def modify(
    thread: Endpoint, variable: Variable[Any], operation: str, operand: Value, order: str
) -> Awaitable[Value]:
    fields = variable.cell, variable.atomic, parked(thread, variable)
    return thread.exchange(ordered(ReadModifyWrite(*fields, operation, checked(operand)), order))


async def wait(thread: Endpoint, message: Message) -> Value:
    while type(reply := await thread.exchange(message)) is Again:
        pass
    return reply


async def wait_for(
    thread: Endpoint, variable: Variable[Any], wanted: Callable[[Any], object], order: str
) -> Value:
    """The predicate is the thread's own code, so it is the thread that looks at each new value."""
    value: Value = Freed()  # No wait can see this, so the first ends at once.
    while True:
        change = WaitWhile(variable.cell, variable.atomic, parked(thread, variable), value)
        value = await wait(thread, ordered(change, order))
        if wanted(value):
            return value


def parts(target: object) -> Iterator[Variable[Any]]:
    if isinstance(target, Variable):
        yield target
    elif isinstance(target, Object):
        yield from dict(target._fields).values()
    elif isinstance(target, tuple | list) and target:
        for each in target:
            yield from parts(each)
    else:
        raise ScenarioError(f"free needs a variable, an array or an object, not {target!r}")


async def free(thread: Endpoint, variables: Iterable[Variable[Any]]) -> None:
    for variable in variables:
        await thread.exchange(Free(variable.cell, True, parked(thread, variable)))


def target_of(thread: Endpoint, message: Message) -> Variable[Any] | None:
    """The variable that a scenario's own message acts on, if any."""
    if not message.cell.startswith(VARIABLE) or message.access:
        return None
    cell = Cell.of(message.cell)
    homes = (each for each in thread.isolate.process.isolates if each.suffix == cell.suffix)
    return next((home.variables.get(cell.name) for home in homes), None)


async def send(thread: Endpoint, variable: Variable[Any], message: Message) -> Value:
    """Its rule knows nothing of races or of the heap, so one of ours may go first."""
    if not (message.read_only or variable.atomic):
        await thread.exchange(Touch(variable.cell, False, parked(thread, variable)))
    elif not variable.atomic or parked(thread, variable):
        await thread.exchange(variable.reads[thread.is_parked])
    return await wait(thread, message)


async def futex_wait(
    thread: Endpoint, futex: Futex, expected: Value, timeout: float | None
) -> bool:
    """As in the kernel, a lock keeps a wake from falling between the comparison and the sleep."""
    await guards.lock(thread, futex.mutex, False)
    sleeps = same(await thread.exchange(futex.variable.reads[thread.is_parked]), expected)
    if sleeps:
        await thread.exchange(BeginWait(futex.cell, thread.name))
    await guards.unlock(thread, futex.mutex, False)
    return not sleeps or bool(await thread.exchange(AwaitSignal(futex.cell, thread.name, timeout)))


async def futex_wake(thread: Endpoint, futex: Futex, count: int | None) -> None:
    await guards.lock(thread, futex.mutex, False)
    for _ in range(1 if count is None else count):
        await thread.exchange(NotifyAll(futex.cell) if count is None else NotifyOne(futex.cell))
    await guards.unlock(thread, futex.mutex, False)
