"""GlobalSafepoint: the isolates that share a heap, and how deep a scope over them all is."""

from typing import ClassVar

from .message import Answer, Messages, SafepointMessage, check
from .values import Record, Value

CLIENTS = "global_safepoint"
CLIENTS_MUTEX = "mutex:clients_mutex"


class Clients(Record, frozen=True):
    """Guarded by clients_mutex. An isolate goes by its main thread's name; the newest is first."""

    isolates: tuple[str, ...] = ()
    active_safepoint_scopes: int = 0
    thread_fields: ClassVar[tuple[str, ...]] = ("isolates",)


class EnterGlobalSafepointScope(SafepointMessage, frozen=True):
    """Replies with the clients to stop, or with None in a nested scope."""

    v8: ClassVar[str] = "GlobalSafepoint::EnterGlobalSafepointScope"

    def rule(self, clients: Clients) -> Answer:
        scopes = clients.active_safepoint_scopes + 1
        return Clients(clients.isolates, scopes), (clients.isolates if scopes == 1 else None)

    def undo(self, reply: Value) -> Messages:
        return (LeaveGlobalSafepointScope(self.cell),)


class LeaveGlobalSafepointScope(SafepointMessage, frozen=True):
    """Replies with the clients to release, or with None in a nested scope."""

    v8: ClassVar[str] = "GlobalSafepoint::LeaveGlobalSafepointScope"

    def rule(self, clients: Clients) -> Answer:
        scopes = clients.active_safepoint_scopes - 1
        check(scopes >= 0, "no global safepoint scope is open")
        return Clients(clients.isolates, scopes), (None if scopes else clients.isolates)


class AppendClient(SafepointMessage, frozen=True):
    owner: str
    v8: ClassVar[str] = "GlobalSafepoint::AppendClient"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)

    def rule(self, clients: Clients) -> Answer:
        check(not clients.active_safepoint_scopes, "clients cannot change in a global safepoint")
        check(self.owner not in clients.isolates, "the isolate is a client already", "state")
        return Clients((self.owner, *clients.isolates)), None


class RemoveClient(SafepointMessage, frozen=True):
    owner: str
    v8: ClassVar[str] = "GlobalSafepoint::RemoveClient"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)

    def rule(self, clients: Clients) -> Answer:
        check(not clients.active_safepoint_scopes, "clients cannot change in a global safepoint")
        check(self.owner in clients.isolates, "the isolate is not a client", "state")
        return Clients(tuple(name for name in clients.isolates if name != self.owner)), None
