"""`diagnose`: where a thread dump comes from."""

import os
from typing import BinaryIO

from .protocol.errors import InputError
from .traces.dumps.diagnosis import MAX_SIZE, Diagnosis, diagnose_text


def diagnose(path: str | os.PathLike[str] | None = None, *, text: str | None = None) -> Diagnosis:
    """Explain the thread dump in a file, or in `text`."""
    if text is not None and path is None:
        return diagnose_text(text)
    if path is None or text is not None or "\n" in os.fspath(path):
        raise InputError("diagnose takes the path of a dump, or the dump itself as text=...")
    try:
        with open(path, "rb") as stream:
            return diagnose_stream(stream, os.fspath(path))
    except OSError as error:
        raise InputError(f"cannot read {os.fspath(path)}: {error.strerror}") from None


def diagnose_stream(stream: BinaryIO, source: str) -> Diagnosis:
    data = stream.read(MAX_SIZE + 1)
    if len(data) > MAX_SIZE:
        raise InputError(f"{source}: larger than {MAX_SIZE >> 20} MiB, the limit for a dump")
    try:
        return diagnose_text(data.decode("utf-8-sig"), source)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}:{line}: the dump is not UTF-8; save it as UTF-8") from None
