"""Looks at the Node processes under a command, and says when one of them is stuck.

A look stops nothing. Stacks are taken only from a process that has a thread held past the
deadline, or whose main thread sleeps as it would in a deadlock, for which no deadline is needed.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from ...protocol.errors import InputError
from ..dumps.processes import from_saved
from ..dumps.report import Diagnosis
from ..dumps.saved import SavedDump
from ..dumps.verdict import judge
from . import procfs
from .memory import has_node
from .observer import ENDED, Track, observing
from .samples import EPOLL, FUTEX, RESTART


class Stuck(NamedTuple):
    dump: SavedDump
    diagnosis: Diagnosis


class Watcher:
    def __init__(self, deadline: float, warn: Callable[[str], None]) -> None:
        self._deadline = deadline
        self._warn = warn
        self._watched: dict[psutil.Process, _Watched] = {}
        self._refused: set[psutil.Process] = set()
        self._is_node: dict[str, bool] = {}  # By program.

    def close(self) -> None:
        for process in list(self._watched):
            self._forget(process)

    def _forget(self, process: psutil.Process) -> None:
        if watched := self._watched.pop(process, None):
            watched.files.close()

    def check(self, processes: list[psutil.Process]) -> Stuck | None:
        """Children come first, since a parent may only be waiting for its stuck child."""
        for process in self._watched.keys() - set(processes):
            self._forget(process)
        for process in reversed(processes):
            try:
                if (watched := self._attached(process)) and (stuck := watched.check()):
                    return stuck
            except (psutil.Error, *ENDED):
                self._forget(process)
            except (InputError, PermissionError) as error:
                reason = procfs.denied(process.pid) if isinstance(error, OSError) else error
                self._forget(process)
                if procfs.is_alive(process.pid):  # One that is ending refuses everything.
                    self._refused.add(process)
                    self._warn(f"process {process.pid} is not watched: {reason}")
        return None

    def _attached(self, process: psutil.Process) -> "_Watched | None":
        if (
            process not in self._watched
            and process not in self._refused
            and self._has_node(process)
        ):
            self._watched[process] = watched = _Watched(process, self._deadline)
            if not watched.observer.sampler.node:
                self._forget(process)  # It has only just begun.
        return self._watched.get(process)

    def _has_node(self, process: psutil.Process) -> bool:
        """Its name says nothing, since a program may set its own."""
        if (program := process.exe()) not in self._is_node:
            self._is_node[program] = has_node(f"/proc/{process.pid}/exe")
        return (
            self._is_node[program] or b"/libnode." in Path(f"/proc/{process.pid}/maps").read_bytes()
        )


class _Watched:
    def __init__(self, process: psutil.Process, deadline: float) -> None:
        self._process = process
        self._deadline = deadline
        self.files = ExitStack()
        self.observer = self.files.enter_context(observing(process.pid))
        self._cleared: dict[int, float] = {}  # When each overdue thread was last examined.
        self._examined_sleep = 0.0  # When the main thread began a sleep that was no deadlock.
        self._children_cpu: float | None = None

    def check(self) -> Stuck | None:
        observer = self.observer
        observer.look()
        tracks, now = observer.tracks.values(), observer.now
        if any(track.status.state in "Tt" for track in tracks):
            observer.tracks.clear()  # Somebody has paused it, and that time does not count.
            return None
        # A thread that polls, but not in its own event loop, waits for a child.
        parents = [t for t in tracks if t.runs_javascript and t.call in EPOLL and t.advanced < now]
        if parents and self._have_children_run():
            for track in parents:
                track.advance(now)
        main = observer.tracks.get(observer.pid)
        overdue = {
            track.tid: now
            for track in filter(_may_stick, tracks)
            if now - max(track.advanced, self._cleared.get(track.tid, 0)) >= self._deadline
        }
        if overdue:
            self._cleared |= overdue
        elif main and main.sleeps_for_ever and self._examined_sleep < main.ran < now:
            self._examined_sleep = main.ran
        else:
            return None
        dump = observer.record(self._deadline)
        found = judge(from_saved(dump))
        return Stuck(dump, found) if found.is_stuck else None

    def _have_children_run(self) -> bool:
        used = 0.0
        for child in self._process.children(recursive=True):
            with suppress(psutil.Error):
                used += sum(child.cpu_times()[:4])
        before, self._children_cpu = self._children_cpu, used
        return before != used


def _may_stick(track: Track) -> bool:
    """Other threads idle in a futex, or in a loop of their own."""
    return track.runs_javascript or track.call not in (FUTEX, RESTART, *EPOLL)
