import sys
import time
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..protocol.errors import InputError
from . import output

if TYPE_CHECKING:
    from ..node.processes.command import Command
    from ..node.processes.watch import Stuck

_INTERVAL = 1.0


def command(
    words: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="What to run.")],
    deadline: Annotated[
        float,
        typer.Option(metavar="SECONDS", help="How long a thread may be blocked or spinning."),
    ] = 60,
    repeat: Annotated[
        int, typer.Option(metavar="N", min=1, help="Run it up to N times, until it hangs or fails.")
    ] = 1,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For the dump. [default: .safepoint/node-PID.dump.json]"),
    ] = None,
) -> None:
    """Run a command, and explain any Node process under it that gets stuck.

    Then it saves a dump, ends all of the command's processes, and exits with 1.
    Otherwise the output and the exit status are the command's own. Linux only.
    """
    from ..node.processes.command import Command
    from ..node.processes.requirements import find_debugger, require_linux

    if not deadline >= _INTERVAL:
        raise InputError(f"--deadline takes at least {_INTERVAL:g} second")
    require_linux("watch")
    find_debugger()
    for run in range(1, repeat + 1):
        which = f" in run {run} of {repeat}" if repeat > 1 else ""
        with Command(words) as running:
            if stuck := _until_stuck(running, deadline):
                _report(stuck, which, save)
                raise typer.Exit(output.VIOLATION)
        if running.status or running.interrupted:
            if which:
                _say(f"the command ended with status {running.status}{which}")
            raise typer.Exit(running.status or 0)
    if repeat > 1:
        _say(f"nothing was stuck in {repeat} runs")


def _until_stuck(running: "Command", deadline: float) -> "Stuck | None":
    with ExitStack() as stack:
        watcher = None
        while True:
            due = time.monotonic() + _INTERVAL
            while running.status is None and (left := due - time.monotonic()) > 0:
                running.wait(left)
            if running.status is not None:
                return None
            if watcher is None:  # Only now, so that a short command pays for none of it.
                from ..node.processes.watch import Watcher

                watcher = stack.enter_context(closing(Watcher(deadline, _say)))
            if stuck := watcher.check(running.processes()):
                return stuck


def _report(stuck: "Stuck", which: str, save: Path | None) -> None:
    from ..traces.files import write_file

    _say(f"process {stuck.dump.pid} is stuck{which}\n\n{stuck.diagnosis}\n")
    # Containers give every run the same pids.
    names = (f"node-{stuck.dump.pid}{f'-{n}' * (n > 1)}.dump.json" for n in count(1))
    path = save or next(p for name in names if not (p := output.TRACES / name).exists())
    try:
        write_file(path, [stuck.dump.encode()])
        _say(f"the dump is in {path}; ending the command")
    except InputError as error:
        _say(f"{error}; ending the command")


def _say(text: str) -> None:
    print("safepoint:", text, file=sys.stderr, flush=True)
