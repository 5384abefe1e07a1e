"""Creating and dereferencing handles. An object is a variable; one off the heap never moves."""

from typing import Any, TypeAlias

from ..protocol.handles import (
    AttachPersistentHandles,
    DetachPersistentHandles,
    LocalHandle,
    NewPersistentHandle,
    PersistentHandle,
    RawPointer,
    UsePersistentHandle,
)
from ..protocol.heap import TakePointer, UsePointer
from ..protocol.message import sibling
from ..protocol.values import Value
from ..protocol.variables import Write
from .endpoint import Endpoint
from .process import IsolateData, PersistentHandles, Variable

Handle: TypeAlias = LocalHandle | PersistentHandle
Reference: TypeAlias = Variable[Any] | Handle | RawPointer

# Each isolate's heap is collected apart, so each has this many bits of a thread's `pointer_epoch`.
_EPOCH_BITS = 32


async def open_scope(thread: Endpoint) -> None:
    if thread.is_parked:
        await thread.fail("state", "a LocalHandleScope must be opened while Running")
    thread.handle_scopes_opened += 1
    thread.handle_scopes += (thread.handle_scopes_opened,)


async def close_scope(thread: Endpoint) -> None:
    thread.handle_scopes = thread.handle_scopes[:-1]


async def new_local(thread: Endpoint, source: Reference) -> LocalHandle:
    thread.unawaited = None
    if thread.is_parked:
        await thread.fail("state", "a local handle must be created while Running")
    if not thread.handle_scopes:
        await thread.fail("state", "a local handle needs an open handle scope")
    return LocalHandle(_name(await _reach(thread, source)), thread.name, thread.handle_scopes[-1])


async def new_persistent(
    thread: Endpoint, container: PersistentHandles, source: Reference
) -> PersistentHandle:
    target = _name(await _reach(thread, source))
    await thread.exchange(
        NewPersistentHandle(container.cell, thread.name, target, thread.is_parked)
    )
    return PersistentHandle(target, container.cell)


async def attach(thread: Endpoint, container: PersistentHandles) -> None:
    if thread.has_persistent_handles:
        await thread.fail("state", "a LocalHeap has at most one PersistentHandles container")
    await thread.exchange(AttachPersistentHandles(container.cell, thread.name))
    thread.has_persistent_handles = True


async def detach(thread: Endpoint, container: PersistentHandles) -> None:
    await thread.exchange(DetachPersistentHandles(container.cell, thread.name))
    thread.has_persistent_handles = False


async def dereference(thread: Endpoint, handle: Handle) -> RawPointer:
    target = await _reach(thread, handle)
    home = _home(thread, target)
    if not await thread.exchange(TakePointer(home.heap, thread.name, _name(target))):
        thread.pointer_epoch += 1 << _shift(home)
    return RawPointer(_name(target), thread.name, _epoch(thread, home))


async def read(thread: Endpoint, reference: Reference) -> Value:
    return await thread.exchange((await _reach(thread, reference)).reads[thread.is_parked])


async def write(thread: Endpoint, reference: Reference, value: Value) -> None:
    target = await _reach(thread, reference)
    parked = thread.is_parked and target.on_heap
    await thread.exchange(Write(target.cell, target.atomic, parked, value))


async def _reach(thread: Endpoint, reference: Reference) -> Variable[Any]:
    """The object behind a reference, if this thread may follow it now."""
    if isinstance(reference, Variable):
        return reference
    target = _declarer(thread, reference.target).variables[reference.target.partition("@")[0]]
    if not target.on_heap:
        return target
    if isinstance(reference, RawPointer):
        await _check_pointer(thread, reference, _home(thread, target))
    else:
        await _check_handle(thread, reference, target)
    return target


def _name(variable: Variable[Any]) -> str:
    """Its name and its isolate's."""
    return sibling(variable.cell, variable.name)


def _declarer(thread: Endpoint, name: str) -> IsolateData:
    suffix = sibling(name, "")
    return next(found for found in thread.isolate.process.isolates if found.suffix == suffix)


def _home(thread: Endpoint, variable: Variable[Any]) -> IsolateData:
    """The isolate whose collections move the object."""
    isolate = _declarer(thread, variable.cell)
    return (variable.shared and isolate.shared_space_isolate) or isolate


def _shift(home: IsolateData) -> int:
    return _EPOCH_BITS * home.process.isolates.index(home)


def _epoch(thread: Endpoint, home: IsolateData) -> int:
    return (thread.pointer_epoch >> _shift(home)) % (1 << _EPOCH_BITS)


async def _check_pointer(thread: Endpoint, pointer: RawPointer, home: IsolateData) -> None:
    if pointer.owner != thread.name:
        await thread.fail("state", "a raw pointer must not pass between threads")
    outdated = pointer.epoch != _epoch(thread, home)
    await thread.exchange(UsePointer(home.heap, thread.name, pointer.target, outdated))


async def _check_handle(thread: Endpoint, handle: Handle, target: Variable[Any]) -> None:
    if thread.no_handle_dereference:
        await thread.fail("state", "a handle is dereferenced inside DisallowHandleDereference")
    # Epilogue callbacks run inside AllowHandleUsageOnAllThreads.
    anywhere = target.shared or thread.actor != thread.name
    if thread.is_parked and not anywhere:
        await thread.fail("state", "a Parked thread must not dereference a handle")
    anyone = anywhere or thread.is_main
    if isinstance(handle, PersistentHandle):
        await thread.exchange(UsePersistentHandle(handle.container, thread.name, anyone))
    elif handle.owner != thread.name:
        if not anyone:
            await thread.fail("state", f"the local handle belongs to {handle.owner}")
    elif handle.scope not in thread.handle_scopes:
        await thread.fail("invariant", "the local handle has outlived its handle scope")
