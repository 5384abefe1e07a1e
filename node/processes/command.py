"""Runs a command as if we were not there, and keeps hold of every process that it starts."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from ...protocol.errors import InputError

if TYPE_CHECKING:
    import psutil

_PR_SET_CHILD_SUBREAPER = 36
_PASSED_ON = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_AWAITED = {signal.SIGCHLD, *_PASSED_ON}


class Command:
    """It takes over this process's signals and children, so it is for the command line alone."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        self.status: int | None = None  # As a shell gives it.
        self.interrupted = False

    def __enter__(self) -> Self:
        # A process whose parent ends becomes our child, and so stays in sight.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._usual = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        try:
            # With every descriptor that we were given, such as those of make's job server.
            self._child = subprocess.Popen(self._words, close_fds=False, preexec_fn=self._unblock)
        except OSError as error:
            self._unblock()
            raise InputError(f"cannot run {self._words[0]}: {error.strerror}") from None
        return self

    def __exit__(self, *_: object) -> None:
        if self.status is None:
            self.end()
        self._unblock()

    def _unblock(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._usual)

    def wait(self, seconds: float) -> None:
        """Until a signal comes, a child ends or the time is up."""
        received = signal.sigtimedwait(_AWAITED, seconds)
        if received and received.si_signo in _PASSED_ON:
            self.interrupted = True
            # The terminal, which has no pid, has sent it to the command as well.
            if received.si_pid:
                os.kill(self._child.pid, received.si_signo)
        self._reap()

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._child.pid and not os.WIFSTOPPED(ended[1]):
                    code = self._child.returncode = os.waitstatus_to_exitcode(ended[1])
                    self.status = code if code >= 0 else 128 - code

    def processes(self) -> "list[psutil.Process]":
        """Parents before their children."""
        import psutil

        return psutil.Process().children(recursive=True)

    def end(self) -> None:
        """SIGKILL, since a stuck Node runs no handler. A further round meets any new fork."""
        import psutil

        ended: set[psutil.Process] = set()
        while fresh := set(self.processes()) - ended:
            for process in fresh:
                with suppress(psutil.Error):
                    process.kill()
            ended |= fresh
        psutil.wait_procs(ended, timeout=5)
        self._child.returncode = self.status = 128 + signal.SIGKILL
