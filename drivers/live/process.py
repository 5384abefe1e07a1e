"""A Process that can still be added to while it runs."""

from typing import TYPE_CHECKING

from ...actors.process import Process, Service, ThreadSpec
from ...protocol.errors import ScenarioError
from ...protocol.safepoint import LOCAL_HEAPS
from ...protocol.values import Value, to_json
from ...traces.events import declaration
from .lifecycle import launch

if TYPE_CHECKING:
    from .run import LiveRun


class LiveProcess(Process):
    def __init__(self, run: "LiveRun") -> None:
        super().__init__(run.setup.without)
        self.run = run

    def check_open(self) -> None:
        super().check_open()
        if self.run.ending is not None:
            raise self.run.failure()

    def declare(self, cell: str, initial: Value, service: Service) -> str:
        super().declare(cell, initial, service)
        self._log_cell(cell)
        return cell

    def redeclare(self, cell: str, initial: Value) -> None:
        if self.run.begun:
            # A thread that comes late gets there by the protocol: AddLocalHeap, or Unpark.
            if cell.startswith("state:") or cell.partition("@")[0] == LOCAL_HEAPS:
                return self.check_open()
            if getattr(self.cells[cell], "active_safepoint_scopes", 0):
                raise ScenarioError("a client cannot be added during a global safepoint")
        super().redeclare(cell, initial)
        self._log_cell(cell)

    def add_thread(self, spec: ThreadSpec) -> None:
        super().add_thread(spec)
        self.log_thread(spec)
        if self.run.opened:
            launch(self.run, spec, late=self.run.begun)

    def launch_declared(self) -> None:
        for spec in self.threads.values():
            launch(self.run, spec, late=False)

    def log_thread(self, spec: ThreadSpec) -> None:
        if self.run.begun:
            kind = "main" if spec.main else "background"
            self.run.entries.append(declaration("thread", actor=spec.name, kind=kind))

    def _log_cell(self, cell: str) -> None:
        if self.run.begun:
            service, now = self.services[cell], to_json(self.cells[cell])
            self.run.entries.append(declaration("cell", cell=cell, service=service, now=now))
