"""Handles, which a collection rewrites, and the containers that carry them between threads."""

from typing import ClassVar

from .message import Answer, Messages, Order, SafepointMessage, check
from .values import Record, Value


class LocalHandle(Record, frozen=True):
    target: str
    owner: str
    scope: int
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)


class PersistentHandle(Record, frozen=True):
    target: str
    container: str


class RawPointer(Record, frozen=True):
    target: str
    owner: str
    epoch: int
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)


class Container(Record, frozen=True):
    """The cell of a PersistentHandles."""

    owner: str | None = None
    destroyed: bool = False
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)


class _OnContainer(SafepointMessage, frozen=True):
    # V8 relies on whatever hands a container over to order it.
    synchronises: ClassVar[Order | None] = "none"
    owner: str
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)

    def _check_alive(self, container: Container) -> None:
        check(not container.destroyed, "the PersistentHandles container has been destroyed")


class AttachPersistentHandles(_OnContainer, frozen=True):
    v8: ClassVar[str] = "LocalHeap::AttachPersistentHandles"

    def rule(self, container: Container) -> Answer:
        self._check_alive(container)
        check(container.owner is None, f"the container is attached to {container.owner}", "state")
        return Container(self.owner), None

    def undo(self, reply: Value) -> Messages:
        return (DetachPersistentHandles(self.cell, self.owner),)


class DetachPersistentHandles(_OnContainer, frozen=True):
    v8: ClassVar[str] = "LocalHeap::DetachPersistentHandles"

    def rule(self, container: Container) -> Answer:
        check(container.owner == self.owner, "only its owner detaches a container", "state")
        return Container(), None


class DestroyPersistentHandles(_OnContainer, frozen=True):
    v8: ClassVar[str] = "PersistentHandles::~PersistentHandles"

    def rule(self, container: Container) -> Answer:
        self._check_alive(container)
        check(container.owner is None, f"the container is attached to {container.owner}", "state")
        return Container(destroyed=True), None


class NewPersistentHandle(_OnContainer, frozen=True):
    target: str
    parked: bool
    v8: ClassVar[str] = "PersistentHandles::NewHandle"
    read_only: ClassVar[bool] = True

    def rule(self, container: Container) -> Answer:
        self._check_alive(container)
        if container.owner is not None:
            check(
                container.owner == self.owner and not self.parked,
                "only its owner, while Running, adds to an attached container",
                "state",
            )
        return container, None


class UsePersistentHandle(_OnContainer, frozen=True):
    # Main may use any handle; so may anyone, for a shared object.
    anyone: bool
    v8: ClassVar[str] = "HandleBase::IsDereferenceAllowed"
    read_only: ClassVar[bool] = True

    def rule(self, container: Container) -> Answer:
        self._check_alive(container)
        check(
            self.anyone or container.owner == self.owner,
            "a background thread may use a persistent handle only while its container is attached",
            "state",
        )
        return container, None
