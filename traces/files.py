"""Reading a file within limits, and writing one so that no input or earlier output can be lost."""

import gzip
import os
import shutil
import sys
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, utf_8_decode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader, StringIO
from itertools import count
from pathlib import Path
from stat import S_ISREG
from typing import Any

from ..protocol.errors import InputError

FilePath = str | os.PathLike[str]

# As a name, standard input or standard output.
STANDARD = Path("-")
MAX_SOURCE_BYTES = 16 << 20
MAX_FILE_BYTES = 64 << 30
# Traces and dumps shrink to between a tenth and a fiftieth.
MAX_EXPANSION = 200
_ANY_EXPANSION_BYTES = 8 << 20
# Small enough that a block and its events stay in the processor's cache.
_BLOCK_BYTES = 128 << 10


def read_text(path: Path, limit: int) -> str:
    data = b"".join(read_blocks(path, limit))
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise not_utf8(path, data.count(b"\n", 0, error.start) + 1) from None


def read_source(path: Path, limit: int = MAX_SOURCE_BYTES) -> str:
    """The text with plain line ends, so that how it was saved does not change its hash."""
    return StringIO(read_text(path, limit), newline=None).read()


def read_blocks(path: Path, limit: int = MAX_FILE_BYTES) -> Iterator[bytes]:
    """The bytes of a file, plain or gzipped, without a byte-order mark."""
    size = 0
    for block in _raw_blocks(path):
        if not size and (block.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in block[:2]):
            raise not_utf8(path, 1)
        if size + len(block) > limit:
            raise too_large(path, limit)
        yield block if size else block.removeprefix(BOM_UTF8)
        size += len(block)


def is_utf8(data: bytes) -> bool:
    """The last character may be cut off."""
    try:
        utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        return False
    return True


def not_utf8(path: FilePath, line: int) -> InputError:
    return InputError(f"{path}:{line}: the file is not UTF-8; save it as UTF-8")


def too_large(path: FilePath, limit: int) -> InputError:
    size = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
    return InputError(f"{path}: larger than {size}, which is the limit")


def _raw_blocks(path: Path) -> Iterator[bytes]:
    try:
        with _opened(path) as file:
            if file.peek(2)[:2] == b"\x1f\x8b":
                yield from _Archive(file).blocks(path)
            else:
                yield from iter(lambda: file.read1(_BLOCK_BYTES), b"")
    except (OSError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


@contextmanager
def _opened(path: Path) -> Iterator[BufferedReader]:
    if path != STANDARD:
        with path.open("rb") as file:
            yield file
    elif sys.stdin is None or sys.stdin.isatty():
        raise InputError("name a file, or pipe one into standard input")
    else:
        buffer: Any = sys.stdin.buffer
        reader = BufferedReader(buffer)
        try:
            yield reader
        finally:
            reader.detach()


class _Archive:
    """Counts what gzip reads, since a pipe cannot tell its position."""

    def __init__(self, file: BufferedReader) -> None:
        self._file = file
        self._packed = 0

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self._packed += len(data)
        return data

    def blocks(self, path: Path) -> Iterator[bytes]:
        file, size = gzip.GzipFile(mode="rb", fileobj=self), 0  # type: ignore[call-overload]
        try:
            # Unlike `read`, this hands over all that comes before the cut in a cut-off archive.
            while block := file.read1(_BLOCK_BYTES):
                size += len(block)
                if size > max(_ANY_EXPANSION_BYTES, MAX_EXPANSION * self._packed):
                    raise InputError(
                        f"{path}: the archive unzips to over {MAX_EXPANSION} times its size, "
                        "which is the limit. If you trust it, unzip it first."
                    )
                yield block
        except EOFError:
            return


def write_file(
    path: FilePath, content: str | Iterable[bytes], *, inputs: Iterable[FilePath] = ()
) -> None:
    """Replace the file once all of the content is written. It must not be one of the inputs."""
    path = Path(path)
    pieces = [content.encode()] if isinstance(content, str) else content
    with writing(path):
        if (target := _identity(path, 1)) and target in (_identity(Path(i), 0) for i in inputs):
            raise InputError(f"{path} is the input, so it will not be overwritten")
        if path == STANDARD:
            sys.stdout.flush()
            sys.stdout.buffer.writelines(pieces)
        elif is_stream(path):
            _write(path, pieces, "ab")
        else:
            _replace(Path(os.path.realpath(path)), pieces)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def is_stream(path: Path) -> bool:
    """A pipe, a device or an open descriptor, which must be written to and never replaced."""
    descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return descriptor or path == STANDARD or (path.exists() and not path.is_file())


def _identity(path: Path, descriptor: int) -> tuple[int, int] | None:
    """Which regular file a name leads to, through any link or a shell's redirection."""
    try:
        found = os.stat(descriptor if path == STANDARD else path)
    except OSError:
        return None
    return (found.st_dev, found.st_ino) if S_ISREG(found.st_mode) else None


def _write(path: Path, pieces: Iterable[bytes], mode: str) -> None:
    with path.open(mode) as file:
        file.writelines(pieces)


def new_draft(path: Path) -> Path:
    """An empty file, beside the one that it may replace. It is not hidden: a kill leaves it."""
    path = path.resolve() if path.is_symlink() else path
    zipped = path.suffix * (path.suffix == ".gz")
    plain = Path(path.name.removesuffix(zipped))
    for number in count(1):
        tag = "unfinished" + f"-{number}" * (number > 1)
        draft = path.with_name(f"{plain.stem[:60]}.{tag}{plain.suffix[:10]}{zipped}")
        with suppress(FileExistsError):
            draft.touch(exist_ok=False)
            break
    if path.exists():
        shutil.copymode(path, draft)
    return draft


def _replace(path: Path, pieces: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = new_draft(path)
    try:
        _write(draft, pieces, "wb")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
