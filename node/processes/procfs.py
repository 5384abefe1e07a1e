"""What Linux tells of a process in /proc. None of this disturbs it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...protocol.errors import InputError
from .memory import Mapping, Memory
from .stacks import Registers

_DELETED = " (deleted)"


class Status(NamedTuple):
    name: str
    state: (
        str  # R runs, S sleeps, D sleeps uninterruptibly, T is stopped, t is traced, Z has ended.
    )
    sleeps: int  # How often it has given up its processor.
    own_tid: int  # Its id inside its container.
    tracer: int
    process: int


def status(pid: int, tid: int) -> Status | None:
    try:
        text = Path(f"/proc/{pid}/task/{tid}/status").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return None
    fields = dict(re.findall(r"^(\w+):\t(.*)", text, re.MULTILINE))
    numbers = ("voluntary_ctxt_switches", "NSpid", "TracerPid", "Tgid")
    values = (int(fields.get(name, "0").split()[-1]) for name in numbers)
    return Status(fields["Name"], fields["State"][0], *values)


def threads(pid: int) -> dict[int, Status]:
    """Those that have not ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        found = {tid: status(pid, tid) for tid in sorted(map(int, os.listdir(f"/proc/{pid}/task")))}
        return {tid: seen for tid, seen in found.items() if seen and seen.state not in "ZX"}
    return {}


def is_alive(pid: int) -> bool:
    with suppress(OSError):
        return bool(os.readlink(f"/proc/{pid}/exe"))
    return False


def sleeping_registers(pid: int, tid: int) -> Registers | None:
    """The few that the kernel shows of a thread in a system call, without stopping it."""
    with suppress(FileNotFoundError, ProcessLookupError):
        fields = Path(f"/proc/{pid}/task/{tid}/syscall").read_text().split()
        names = ("orig_rax", "rdi", "rsi", "rdx", "r10", "r8", "r9", "rsp", "rip")
        if len(fields) == len(names):
            return Registers(**{n: int(f, 0) % 2**64 for n, f in zip(names, fields, strict=True)})
    return None


def descriptor(pid: int, number: int) -> str:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/fd/{number}".encode()).decode(errors="replace")
    return ""


@contextmanager
def opened(pid: int) -> Iterator[Memory]:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as file:
        yield Memory(partial(_read, file.fileno()), mappings(pid))


def mappings(pid: int) -> list[Mapping]:
    lines = Path(f"/proc/{pid}/maps").read_text(errors="surrogateescape").splitlines()
    return [_mapping(pid, line) for line in lines]


def _read(file: int, address: int, size: int) -> bytes:
    return os.pread(file, size, address)


def _mapping(pid: int, line: str) -> Mapping:
    span, _, offset, _, _, path, *_ = [*line.split(maxsplit=5), ""]
    start, end = (int(address, 16) for address in span.split("-"))
    if not path.startswith("/") or path.startswith(("/dev/", "/memfd:", "/anon_hugepage")):
        path = ""
    elif path.endswith(_DELETED):
        # An upgrade has replaced the file. The old one can be opened only through the process.
        is_main = path == os.readlink(f"/proc/{pid}/exe")
        path = f"/proc/{pid}/exe" if is_main else _deleted(pid, path)
    else:
        path = f"/proc/{pid}/root{path}"
    return Mapping(start, end, int(offset, 16), path)


def _deleted(pid: int, path: str) -> str:
    with suppress(OSError):
        links = sorted(Path(f"/proc/{pid}/map_files").iterdir())
        return next((str(link) for link in links if os.readlink(link) == path), path)
    return path


def denied(pid: int) -> InputError:
    seen = status(pid, pid)
    if seen and seen.tracer:
        return InputError(
            f"process {seen.tracer} is tracing process {pid} already; detach it first"
        )
    return InputError(
        f"no permission to trace process {pid}. Run this with sudo. If the process is your own, "
        "`sudo sysctl kernel.yama.ptrace_scope=0` will do, and so will starting it under "
        "`safepoint watch`. A Docker container needs --cap-add SYS_PTRACE."
    )
