"""Looks at the Node processes under a command, and says when one of them is stuck.

A look stops nothing. Stacks are taken only from a process that has a thread held past the
deadline, or whose main thread sleeps as it would in a deadlock, for which no deadline is needed.
"""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import psutil

from ...protocol.errors import InputError
from ..dumps.processes import from_saved
from ..dumps.report import Diagnosis
from ..dumps.saved import SavedDump
from ..dumps.verdict import judge
from .observer import Observer, Track, observing
from .samples import EPOLL


class Stuck(NamedTuple):
    dump: SavedDump
    diagnosis: Diagnosis


@dataclass
class _Watched:
    program: str
    observer: Observer | None = None  # None if it is not Node.
    files: ExitStack = field(default_factory=ExitStack)
    cleared: float = 0  # When a diagnosis last found nothing past the deadline.
    examined_sleep: float = 0  # When the main thread began the sleep that was no deadlock.
    children_cpu: float = 0
    children_ran: float = 0


class Watcher:
    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._watched: dict[psutil.Process, _Watched] = {}
        self._unreported: list[str] = []

    def close(self) -> None:
        self._forget(list(self._watched))

    def _forget(self, processes: Iterable[psutil.Process]) -> None:
        for process in processes:
            self._watched.pop(process).files.close()

    def warnings(self) -> list[str]:
        """Why a process cannot be watched, each once."""
        found, self._unreported = self._unreported, []
        return found

    def check(self, processes: list[psutil.Process]) -> Stuck | None:
        """The youngest come first, since a parent may only be waiting for its stuck child."""
        self._forget(self._watched.keys() - set(processes))
        for process in reversed(processes):
            try:
                if stuck := self._check(process):
                    return stuck
            except (psutil.Error, ProcessLookupError, FileNotFoundError):
                continue
            except (InputError, PermissionError) as error:
                self._watched[process].observer = None
                with suppress(psutil.Error):
                    if process.status() != psutil.STATUS_ZOMBIE:
                        self._unreported.append(f"process {process.pid} is not watched: {error}")
        return None

    def _check(self, process: psutil.Process) -> Stuck | None:
        watched = self._attached(process)
        if not (observer := watched.observer):
            return None
        observer.look()
        tracks, now = observer.tracks.values(), observer.now
        if any(track.status.state in "Tt" for track in tracks):
            observer.tracks.clear()  # Somebody has paused it, and that time does not count.
            return None
        held = [t for t in tracks if now - max(t.advanced, watched.cleared) >= self._deadline]
        if any(map(_may_be_stuck, held)):
            return self._diagnose(watched, observer, process, overdue=True)
        if any(track.call in EPOLL and track.advanced < now for track in tracks if track.loop):
            self._follow_children(watched, process, now)
        main = observer.tracks.get(process.pid)
        if main and main.in_futex and watched.examined_sleep < main.ran < now:
            watched.examined_sleep = main.ran
            return self._diagnose(watched, observer, process, overdue=False)
        return None

    def _attached(self, process: psutil.Process) -> _Watched:
        program = process.exe()
        if process in self._watched and self._watched[process].program != program:
            self._forget([process])
        if process not in self._watched:
            watched = self._watched[process] = _Watched(program)
            observer = watched.files.enter_context(observing(process.pid))
            if observer.sampler.node:
                watched.observer = observer
            else:
                watched.files.close()
        return self._watched[process]

    def _diagnose(
        self, watched: _Watched, observer: Observer, process: psutil.Process, *, overdue: bool
    ) -> Stuck | None:
        dump = observer.record(self._deadline)
        found = judge(from_saved(dump))
        if overdue:
            watched.cleared = observer.now
        held = [t for t in found.threads if t.state != "idle" and t.javascript]
        if held and all(thread.waits_for == "a child process" for thread in held):
            self._follow_children(watched, process, observer.now)
            if observer.now - watched.children_ran < self._deadline:
                return None  # It waits for a child that works, and is watched in its own right.
        return Stuck(dump, found) if found.is_stuck else None

    def _follow_children(self, watched: _Watched, process: psutil.Process, now: float) -> None:
        used = 0.0
        for child in process.children(recursive=True):
            with suppress(psutil.Error):
                used += sum(child.cpu_times()[:4])
        if used != watched.children_cpu:
            watched.children_ran = now if watched.children_cpu else 0
            watched.children_cpu = used


def _may_be_stuck(track: Track) -> bool:
    """Other threads idle in a futex or in a loop of their own."""
    return track.runs_javascript or not (track.in_futex or track.call in EPOLL)
