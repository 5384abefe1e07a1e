"""Reads a core file as one look at a process."""

import os
import struct
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import NoteSegment

from ...protocol.errors import InputError
from ..dumps.saved import SavedDump, SavedThread
from .memory import PAGE, Mapping, Memory, words
from .native import STATUS
from .samples import Sampler
from .stacks import Registers


class _Piece(NamedTuple):
    start: int
    size: int
    offset: int


def read_core(path: Path) -> SavedDump:
    with path.open("rb") as file:
        try:
            return _Core(path, file).dump()
        except (ELFError, struct.error, OverflowError) as error:
            raise InputError(f"{path}: the core file is damaged or cut short: {error}") from None


class _Core:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path, self._file = path, file
        elf = ELFFile(file)
        if elf["e_type"] != "ET_CORE":
            raise InputError(f"{path}: this is a program or a library, not a core file")
        if (elf["e_machine"], elf.elfclass) != ("EM_X86_64", 64):
            raise InputError(
                f"{path}: only cores of x86-64 are read. For this one, diagnose the output of: "
                "gdb PROGRAM CORE -batch -ex 'thread apply all bt'"
            )
        segments = list(elf.iter_segments())
        self._notes = [n for s in segments if isinstance(s, NoteSegment) for n in s.iter_notes()]
        self._loads = [s for s in segments if s["p_type"] == "PT_LOAD"]
        self._pieces = sorted(
            _Piece(s["p_vaddr"], s["p_filesz"], s["p_offset"]) for s in self._loads
        )
        if any(p.size and p.offset + p.size > path.stat().st_size for p in self._pieces):
            raise InputError(f"{path}: the core file is cut short. Is `ulimit -c` unlimited?")
        self._files = sorted(self._mapped_files())
        starts = {mapping.start for mapping in self._files}
        others = [s for s in self._loads if s["p_vaddr"] not in starts]
        anonymous = [Mapping(s["p_vaddr"], s["p_vaddr"] + s["p_memsz"]) for s in others]
        self._memory = Memory(self._read, sorted(self._files + anonymous))

    def dump(self) -> SavedDump:
        statuses = [
            STATUS.unpack(n["n_descdata"]) for n in self._notes if n["n_type"] == "NT_PRSTATUS"
        ]
        if not statuses:
            raise InputError(f"{self._path}: the core file holds no threads")
        self._check_files()
        sampler = Sampler(self._memory, str(self._path), lambda _: "")
        statuses.sort()
        tids = {tid: tid for tid, _ in statuses}
        captures = [[sampler.capture(Registers(*words(data)), tids)] for _, data in statuses]
        threads = tuple(map(SavedThread, tids, sampler.finish(captures)))
        pids = (n["n_desc"]["pr_pid"] for n in self._notes if n["n_type"] == "NT_PRPSINFO")
        return SavedDump(1, next(pids, min(tids)), threads, sampler.node)

    def _mapped_files(self) -> Iterator[Mapping]:
        for listing in (note["n_desc"] for note in self._notes if note["n_type"] == "NT_FILE"):
            for entry, name in zip(listing["Elf_Nt_File_Entry"], listing["filename"], strict=True):
                offset = entry["page_offset"] * listing["page_size"]
                yield Mapping(entry["vm_start"], entry["vm_end"], offset, os.fsdecode(name))

    def _check_files(self) -> None:
        """A core keeps each module's first page, with its build id. Another build's names lie."""
        for mapping in self._files:
            first = self._dumped(mapping.start, PAGE)
            if not mapping.offset and first.startswith(b"\x7fELF"):
                found = _read_file(mapping.path, 0, PAGE)
                if not found or not first.startswith(found):
                    raise InputError(
                        f"{self._path}: the process had loaded {mapping.path}, which here is "
                        f"{'another build' if found else 'missing'}. Run this where the core was "
                        "written, or in the same container image."
                    )

    def _dumped(self, address: int, size: int) -> bytes:
        index = bisect_right(self._pieces, address, key=lambda piece: piece.start) - 1
        if index < 0:
            return b""
        start, length, offset = self._pieces[index]
        size = min(size, start + length - address)
        return os.pread(self._file.fileno(), size, offset + address - start) if size > 0 else b""

    def _read(self, address: int, size: int) -> bytes:
        data = bytearray()
        while len(data) < size and (more := self._read_some(address + len(data), size - len(data))):
            data += more
        return bytes(data)

    def _read_some(self, address: int, size: int) -> bytes:
        """A core leaves out what the process had mapped from a file and not changed."""
        if data := self._dumped(address, size):
            return data
        if (mapping := self._memory.mapping(address)) and mapping.path:
            offset = mapping.offset + address - mapping.start
            return _read_file(mapping.path, offset, min(size, mapping.end - address))
        return b""


def _read_file(path: str, offset: int, size: int) -> bytes:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.pread(file.fileno(), size, offset)
    return b""
