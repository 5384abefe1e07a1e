"""Writing a file so that neither the input nor an earlier output can be lost."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from ..protocol.errors import InputError

FilePath = str | os.PathLike[str]


def write_file(
    path: FilePath, content: str | Iterable[bytes], *, inputs: Iterable[FilePath] = ()
) -> None:
    """Replace the file once all of the content is written. It must not be one of the inputs."""
    path = Path(path)
    pieces = [content.encode()] if isinstance(content, str) else content
    try:
        if path.exists() and any(os.path.exists(i) and path.samefile(i) for i in inputs):
            raise InputError(f"{path} is the input, so it will not be overwritten")
        if is_stream(path):
            _write(path, pieces, "ab")
        else:
            _replace(Path(os.path.realpath(path)), pieces)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def is_stream(path: Path) -> bool:
    """A pipe, a device or an open descriptor, which must be written to and never replaced."""
    descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return descriptor or (path.exists() and not path.is_file())


def _write(path: Path, pieces: Iterable[bytes], mode: str) -> None:
    with path.open(mode) as file:
        file.writelines(pieces)


def _replace(path: Path, pieces: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".safepoint-{os.urandom(6).hex()}")
    try:
        _write(draft, pieces, "xb")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
