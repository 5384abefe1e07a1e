"""The service actors of one run, and which of them owns a cell."""

from typing import Generic

from ..protocol.message import NO_CELL
from .coordinator import Coordinator
from .heap import HeapActor
from .lock import LockActor
from .process import Process
from .service import Clock, Log, ServiceActor
from .waiters import S


class Services(Generic[S]):
    def __init__(self, process: Process, log: Log, clock: Clock = None) -> None:
        self.coordinator: Coordinator[S] = Coordinator("coordinator", process, log, clock)
        self.heap: HeapActor[S] = HeapActor(process, log, clock)
        self.locks: dict[str, LockActor[S]] = {}
        # What `owner` has found so far, for a driver's inner loop.
        self.owners: dict[str, ServiceActor[S]] = {NO_CELL: self.coordinator}
        self._process = process
        self._outputs = log, clock

    def owner(self, cell: str) -> ServiceActor[S]:
        """The one actor that writes a cell. An object's cell is not declared: it is the heap's."""
        if cell in self.owners:
            return self.owners[cell]
        owner: ServiceActor[S]
        match self._process.services.get(cell):
            case "coordinator":
                owner = self.coordinator
            case "lock":
                owner = self.locks[cell] = LockActor(cell, self._process, *self._outputs)
            case _:
                owner = self.heap
        self.owners[cell] = owner
        return owner

    def leftovers(self) -> list[str]:
        """Each Running or flagged thread, armed barrier and held lock, in words."""
        locks = [lock for lock in self.locks.values() if lock.owner is not None]
        held = [f"{lock.owner} holds {lock.mutex.label}" for lock in locks]
        return self.coordinator.leftovers() + held
