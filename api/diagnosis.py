"""`diagnose`: where a dump comes from."""

import os
from contextlib import suppress
from pathlib import Path

from .node.dumps.diagnosis import MAX_SIZE, diagnose_text
from .node.dumps.processes import from_saved
from .node.dumps.report import Diagnosis
from .node.dumps.saved import SavedDump
from .node.dumps.verdict import judge
from .protocol.errors import InputError
from .traces.files import STANDARD, FilePath, is_stream, read_text, write_file


def diagnose(
    path: FilePath | None = None,
    *,
    text: str | None = None,
    pid: int | None = None,
    save: FilePath | None = None,
) -> Diagnosis:
    """Explain a live process, a core file, or the thread dump in a file or in `text`.

    `save` keeps what was seen of a process or a core, in a file that gives the same diagnosis.
    """
    if [path, text, pid].count(None) != 2 or (path is not None and "\n" in os.fspath(path)):
        raise InputError("diagnose takes one of: the path of a dump, its text=..., or a pid")
    if (dump := _look_into(path, pid)) is not None:
        if save is not None:
            write_file(save, [dump.encode()], inputs=[] if path is None else [path])
        return judge(from_saved(dump))
    if save is not None:
        raise InputError("only a process or a core file is saved; this is a dump already")
    if path is None:
        return diagnose_text(text or "")
    file = Path(path)
    source = "standard input" if file == STANDARD else str(file)
    return diagnose_text(read_text(file, MAX_SIZE), source)


def _look_into(path: FilePath | None, pid: int | None) -> SavedDump | None:
    if pid is not None:
        from .node.processes.observer import record

        return record(pid)
    if path is not None and _is_elf(Path(path)):
        from .node.processes.core import read_core

        return read_core(Path(path))
    return None


def _is_elf(path: Path) -> bool:
    with suppress(OSError):
        if not is_stream(path):
            with path.open("rb") as file:
                return file.read(4) == b"\x7fELF"
    return False
