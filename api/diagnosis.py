"""`diagnose`: where a thread dump comes from."""

import os
from pathlib import Path

from .node.dumps.diagnosis import MAX_SIZE, diagnose_text
from .node.dumps.report import Diagnosis
from .protocol.errors import InputError
from .traces.files import STANDARD, FilePath, read_text


def diagnose(path: FilePath | None = None, *, text: str | None = None) -> Diagnosis:
    """Explain the thread dump in a file, or in `text`."""
    if text is not None and path is None:
        return diagnose_text(text)
    if path is None or text is not None or "\n" in os.fspath(path):
        raise InputError("diagnose takes the path of a dump, or the dump itself as text=...")
    file = Path(path)
    source = "standard input" if file == STANDARD else str(file)
    return diagnose_text(read_text(file, MAX_SIZE), source)
