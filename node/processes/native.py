"""Native frames, from eu-stack, gdb or lldb.

The debugger never meets the process. It gets a small core file that holds only the copied stacks,
each as a thread of its own, so one run unwinds every sample and takes none of the process's time.
"""

import os
import struct
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...protocol.errors import InputError
from ..dumps.reader import read_processes
from .memory import PAGE, Mapping, Memory, Module
from .requirements import find_debugger
from .stacks import REGISTERS_SIZE, StackCopy

_NT_PRSTATUS, _NT_PRPSINFO, _NT_FILE = 1, 3, 0x46494C45
# Where `elf_prstatus` has the thread's id and its registers.
STATUS = struct.Struct(f"<32xi76x{REGISTERS_SIZE}s8x")

_MAX_FRAMES = 256
_PATIENCE = 120
# Samples of one thread lie at the same addresses, so each stack moves to a place of its own.
_FIRST_STACK, _STACK_SPACING = 1 << 48, 1 << 24
_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_PT_LOAD, _PT_NOTE = 1, 4


class _Move(NamedTuple):
    start: int
    end: int
    by: int


def _eu_stack(core: Path, _: list[Module]) -> list[str]:
    return ["--raw", "-n", str(_MAX_FRAMES), f"--core={core}"]


def _gdb(core: Path, modules: list[Module]) -> list[str]:
    commands = [f"core-file {core}", "set backtrace past-main on"]
    commands += [f"add-symbol-file {m.path} -o {m.slide:#x}" for m in modules]
    commands += [f"thread apply all -c bt -frame-arguments none {_MAX_FRAMES}"]
    return ["-q", "-nx", "-batch", "-iex", "set auto-load off", *_each("-ex", commands)]


def _lldb(core: Path, modules: list[Module]) -> list[str]:
    commands = [f"target create {modules[0].path} --core {core}"]
    commands += [f"target modules add {module.path}" for module in modules[1:]]
    commands += [f"target modules load --file {m.path} --slide {m.slide:#x}" for m in modules]
    commands += [f"thread backtrace all --count {_MAX_FRAMES}"]
    return ["--no-lldbinit", "--batch", *_each("-o", commands)]


def _each(option: str, commands: list[str]) -> list[str]:
    return [word for command in commands for word in (option, command)]


_ARGUMENTS: dict[str, Callable[[Path, list[Module]], list[str]]] = {
    "eu-stack": _eu_stack,
    "gdb": _gdb,
    "lldb": _lldb,
}


def unwind(memory: Memory, stacks: Sequence[StackCopy]) -> list[tuple[str, ...]]:
    """The names in each stack, innermost first."""
    debugger = find_debugger()
    with tempfile.TemporaryDirectory(prefix="safepoint-") as folder:
        # Under names of our own, no path can be read as a debugger's command.
        links = {m.path: f"{folder}/{number}.so" for number, m in enumerate(memory.modules)}
        for path, link in links.items():
            os.symlink(os.path.abspath(path), link)
        modules = [module._replace(path=links[module.path]) for module in memory.modules]
        core = Path(folder, "core")
        core.write_bytes(_small_core(memory, links, stacks))
        output, errors = _run([debugger, *_ARGUMENTS[debugger](core, modules)])
    names = {s.key: s.names for process in read_processes(output) for s in process.stacks}
    if not names:
        raise InputError(f"{debugger} found no frames: {errors.strip()[-300:]}")
    return [tuple(names.get(str(number), ())) for number in range(1, len(stacks) + 1)]


def _run(words: list[str]) -> tuple[str, str]:
    offline = os.environ | {"DEBUGINFOD_URLS": ""}
    try:
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, env=offline, timeout=_PATIENCE
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{words[0]} did not finish within {_PATIENCE} s") from None
    return done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")


def _small_core(memory: Memory, links: dict[str, str], stacks: Sequence[StackCopy]) -> bytes:
    files = [m for m in memory.mappings if m.path in links and memory.is_static(m.start)]
    copies = _copies(memory, files)
    ranges = [word for m in files for word in (m.start, m.end, m.offset // PAGE)]
    paths = b"".join(os.fsencode(links[m.path]) + b"\0" for m in files)
    notes = [_note(_NT_PRPSINFO, struct.pack("<24xi108x", 1))]
    # By a module's first page, eu-stack knows that the file is the right one.
    loads = [(module.start, _first_page(module)) for module in memory.modules]
    for number, stack in enumerate(stacks, 1):
        start = _FIRST_STACK + number * _STACK_SPACING + stack.start % PAGE
        moves = [_Move(stack.start, stack.end, start - stack.start), *copies]
        notes += [_note(_NT_PRSTATUS, STATUS.pack(number, _moved(stack.registers, moves)))]
        loads += [(start, _moved(stack.words, moves))]
    notes += [_note(_NT_FILE, _packed([len(files), PAGE, *ranges]) + paths)]
    parts = [(_PT_NOTE, 0, b"".join(notes)), *((_PT_LOAD, *load) for load in sorted(loads))]
    sizes = _HEADER.size, _SEGMENT.size, len(parts)
    headers = [_HEADER.pack(b"\x7fELF\2\1\1", 4, 62, 1, 0, _HEADER.size, 0, 0, *sizes, 0, 0, 0)]
    offset = _HEADER.size + _SEGMENT.size * len(parts)
    for kind, address, data in parts:
        headers += [_SEGMENT.pack(kind, 6, offset, address, 0, len(data), len(data), 1)]
        offset += len(data)
    return b"".join(headers + [data for _, _, data in parts])


def _first_page(module: Module) -> bytes:
    with open(module.path, "rb") as file:
        return file.read(PAGE)


def _copies(memory: Memory, files: list[Mapping]) -> list[_Move]:
    """V8 may map its built-ins a second time, near generated code. Only the first has names."""
    return [
        _Move(copy.start, copy.end, first.start - first.offset - copy.start + copy.offset)
        for copy in memory.mappings
        if copy.path and not memory.is_static(copy.start)
        for first in files
        if first.path == copy.path and 0 <= copy.offset - first.offset < first.end - first.start
    ]


def _moved(values: Sequence[int], moves: list[_Move]) -> bytes:
    for start, end, by in moves:
        values = [value + by if start <= value < end else value for value in values]
    return _packed(values)


def _packed(values: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def _note(kind: int, data: bytes) -> bytes:
    return struct.pack("<III8s", 5, len(data), kind, b"CORE") + data + bytes(-len(data) % 4)
