"""A Process that can still be added to while it runs."""

from collections.abc import Callable

from ...actors.process import Process, Service, ThreadSpec
from ...protocol.cells import Cell
from ...protocol.errors import ScenarioError
from ...protocol.safepoint import LOCAL_HEAPS
from ...protocol.values import Value, to_json
from ...protocol.versions import Version
from ...traces.events import Entry, declaration


class LiveProcess(Process):
    def __init__(
        self, without: frozenset[str], version: Version, check_running: Callable[[], None]
    ) -> None:
        super().__init__(without, version)
        self.entries: list[Entry] = []
        # Until the log has begun, what is declared may change as it can in a scenario.
        self.begun = False
        self.launch: Callable[[ThreadSpec], None] = lambda spec: None
        self._check_running = check_running

    def check_open(self) -> None:
        super().check_open()
        self._check_running()

    def declare(self, cell: str, initial: Value, service: Service) -> str:
        super().declare(cell, initial, service)
        self._log_cell(cell)
        return cell

    def redeclare(self, cell: str, initial: Value) -> None:
        if self.begun:
            # A thread that comes late gets there by the protocol: AddLocalHeap, or Unpark.
            if Cell.of(cell).kind in ("state", LOCAL_HEAPS):
                return self.check_open()
            if getattr(self.cells[cell], "active_safepoint_scopes", 0):
                raise ScenarioError("a client cannot be added during a global safepoint")
        super().redeclare(cell, initial)
        self._log_cell(cell)

    def add_thread(self, spec: ThreadSpec) -> None:
        super().add_thread(spec)
        self.log_thread(spec)
        self.launch(spec)

    def log_thread(self, spec: ThreadSpec) -> None:
        if self.begun:
            kind = "main" if spec.main else "background"
            self.entries.append(declaration("thread", actor=spec.name, kind=kind))
            self.log_daemon(spec)

    def log_daemon(self, spec: ThreadSpec) -> None:
        if spec.daemon:
            self.entries.append(declaration("daemon", actor=spec.name))

    def _log_cell(self, cell: str) -> None:
        if self.begun:
            service, now = self.services[cell], to_json(self.cells[cell])
            self.entries.append(declaration("cell", cell=cell, service=service, now=now))
