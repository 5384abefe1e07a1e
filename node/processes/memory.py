"""The address space of a process, and the symbols of the V8 that it has loaded."""

import os
import struct
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from mmap import ACCESS_READ, mmap
from typing import IO, NamedTuple, cast

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.hash import ELFHashSection, GNUHashSection

PAGE = 4096
WORD = 8

_SIGN_OF_V8 = "v8dbg_off_fp_function"
_NODE_METADATA = "_ZN4node11per_process8metadataE"


class UnreadableError(Exception):
    """The memory is not there, or does not hold what it should."""


class Mapping(NamedTuple):
    start: int
    end: int
    offset: int = 0
    path: str = ""  # Where we can open the file, which may lie in another container.


class Module(NamedTuple):
    """An executable or a library. `slide` turns an address in its file into one in memory."""

    path: str
    start: int
    end: int
    slide: int
    code: tuple[range, ...]


class Memory:
    def __init__(self, read: Callable[[int, int], bytes], mappings: list[Mapping]) -> None:
        self._read = read
        self.mappings = mappings  # In order of address.

    def read(self, address: int, size: int) -> bytes:
        with suppress(OSError):
            if (
                0 < address < 1 << 62
                and size >= 0
                and len(got := self._read(address, size)) == size
            ):
                return got
        raise UnreadableError

    def word(self, address: int) -> int:
        return self.integer(address, WORD, signed=False)

    def integer(self, address: int, size: int = 4, *, signed: bool = True) -> int:
        return int.from_bytes(self.read(address, size), "little", signed=signed)

    def mapping(self, address: int) -> Mapping | None:
        index = bisect_right(self.mappings, address, key=lambda mapping: mapping.start) - 1
        return self.mappings[index] if index >= 0 and address < self.mappings[index].end else None

    def is_static(self, address: int) -> bool:
        return any(module.start <= address < module.end for module in self.modules)

    def is_code_outside_v8(self, address: int) -> bool:
        index = bisect_right(self.modules, address, key=lambda module: module.start) - 1
        if index < 0 or (self._v8 and self.modules[index] is self._v8[0]):
            return False
        return any(address in span for span in self.modules[index].code)

    def is_in_file(self, address: int) -> bool:
        return bool((mapping := self.mapping(address)) and mapping.path)

    @cached_property
    def modules(self) -> list[Module]:
        starts = {m.path: m.start for m in reversed(self.mappings) if m.path and not m.offset}
        found = []
        for path, start in sorted(starts.items(), key=lambda item: item[1]):
            if not os.path.isfile(path):
                continue  # Opening a device may do something.
            with suppress(OSError, ELFError), open(path, "rb") as file:
                if loads := list(ELFFile(file).iter_segments("PT_LOAD")):
                    slide = start - loads[0]["p_vaddr"] // PAGE * PAGE
                    end = slide + loads[-1]["p_vaddr"] + loads[-1]["p_memsz"]
                    spans = (
                        (slide + s["p_vaddr"], s["p_memsz"]) for s in loads if s["p_flags"] & 1
                    )
                    code = tuple(range(first, first + size) for first, size in spans)
                    found.append(Module(path, start, end, slide, code))
        return found

    @cached_property
    def _v8(self) -> tuple[Module, Callable[[str], int]] | None:
        for module in self.modules:
            with suppress(OSError, ELFError):
                if (exports := _exports(module.path))(_SIGN_OF_V8):
                    return module, exports
        return None

    def symbol(self, name: str) -> int | None:
        """Where something is that the module with V8 exports."""
        if self._v8 is None:
            return None
        module, exports = self._v8
        return value + module.slide if (value := exports(name)) else None

    def node_version(self) -> str | None:
        """Node's metadata begins with a `std::string` that holds it."""
        with suppress(UnreadableError):
            if address := self.symbol(_NODE_METADATA):
                text, size = words(self.read(address, 2 * WORD))
                version = self.read(text, min(size, 40)).decode(errors="replace")
                return version if version[:1].isdecimal() else None
        return None


def words(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(data) // WORD}Q", data)


def has_node(path: str) -> bool:
    with suppress(ELFError, ValueError):
        return bool(_exports(path)(_NODE_METADATA))
    return False


def _exports(path: str) -> Callable[[str], int]:
    """Looks up the address that a file gives to a name, or 0."""
    with open(path, "rb") as file:
        elf = ELFFile(cast(IO[bytes], mmap(file.fileno(), 0, access=ACCESS_READ)))
    tables = (s for s in elf.iter_sections() if isinstance(s, GNUHashSection | ELFHashSection))
    table = next(tables, None)
    return lambda name: symbol["st_value"] if table and (symbol := table.get_symbol(name)) else 0
