"""The JavaScript frames on a stack: each function's name, file and line.

A frame holds its function, which leads to the name and the script. The line takes more. An
interpreted frame holds its offset in the bytecode, and the bytecode has a table from offsets to
positions in the source. Optimised code has such a table too, which also tells the calls that were
inlined. Sparkplug's code has neither, and Maglev's may not. Then only the line where the function
begins is known.

The thread must be stopped, since a collection moves these objects.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..dumps.saved import JsFrame
from .heap import Heap, is_smi, smi
from .memory import PAGE, WORD, UnreadableError, words
from .stacks import StackCopy

_MAX_FRAMES = 100
_MAX_MARKER = 128
_MAX_NAME = 400
_MAX_SOURCE = 64 << 20
_MAX_TABLE = _MAX_CODE = 1 << 20
_MAX_INLINED = 32
_VARINT = re.compile(rb"[\x80-\xff]{0,9}[\x00-\x7f]")

# From so many variables on, a ScopeInfo keeps their names in a table of their own.
_MAX_INLINED_NAMES = 75
_CODE_ALIGNMENT = 16
_INSTRUCTION_STREAM, _INSTRUCTION_START = 32, 40  # In a Code.
_LINE_OFFSET, _SCRIPT_ID = 24, 64  # In a Script.
_INLINING_POSITION_SIZE = 16


class Script(NamedTuple):
    """The JavaScript on one stack, innermost first."""

    frames: tuple[JsFrame, ...] = ()
    entry: int | None = None  # The frame through which native code entered it all.
    runs: Sequence[list[int]] = ()  # The addresses of its frames, between one entry and the next.


class JavaScript:
    def __init__(self, heap: Heap, node: int) -> None:
        self._heap = heap
        self._constants = heap.constants
        # What differs by version and has no constant. First the fields of a Code.
        self._deoptimization_data, self._code_positions = (16, 24) if node < 22 else (8, 16)
        self._bytecode_positions = 32 if node < 22 else 24
        self._flag_bits = 1 if node < 25 else 2
        self._sources: dict[object, str] = {}
        self._lines: dict[tuple[object, int], int] = {}

    def read(self, stack: StackCopy) -> Script:
        marker = self._constants["EntryFrame"] << 1

        def is_entry(frame: int) -> bool:
            return self._slot(stack, frame, "frame_type") == marker

        chain = stack.frames(self._heap.memory, is_entry)
        runs: list[list[int]] = []
        entered = False
        for frame in reversed(chain):
            # A function's frame has its context there, and V8's other frames a small number.
            kind = self._slot(stack, frame, "frame_type")
            entered = kind == marker or (entered and bool(kind & 1 or kind < _MAX_MARKER))
            if kind == marker:
                runs.append([])
            elif entered and kind & 1:
                runs[-1].append(frame)
        runs = [run[::-1] for run in reversed(runs)]
        # All but the innermost frame are at a return address, which is just past their call.
        returns = (stack.at(frame + WORD) - 1 for frame in chain)
        places = dict(zip(chain, [stack.registers.rip, *returns], strict=False))
        found: list[JsFrame] = []
        for frame in [frame for run in runs for frame in run][:_MAX_FRAMES]:
            with suppress(UnreadableError):  # It is being built or torn down.
                found += self._frame(stack, frame, places[frame])
        return Script(tuple(found), max(filter(is_entry, chain), default=None), runs)

    def _slot(self, stack: StackCopy, frame: int, name: str) -> int:
        return stack.at(frame + self._constants[name])

    def _frame(self, stack: StackCopy, frame: int, place: int) -> list[JsFrame]:
        heap = self._heap
        shared = heap.field(self._slot(stack, frame, "function"), "shared")
        if not heap.is_a(shared, "SharedFunctionInfo"):
            return []
        with suppress(UnreadableError):
            bytecode = self._slot(stack, frame, "bytecode_array")
            if optimised := self._optimised(shared, place):
                return optimised
            offset = self._slot(stack, frame, "bytecode_offset")
            if heap.is_a(bytecode, "BytecodeArray") and is_smi(offset):
                table = heap.field(bytecode, self._bytecode_positions)
                offset = smi(offset) - self._constants["bytecodes"] + 1
                return [self._describe(shared, self._position(table, offset))]
        return [self._describe(shared, 0)]

    def _optimised(self, shared: int, place: int) -> list[JsFrame]:
        """The function, after those that are inlined into it at this place."""
        heap = self._heap
        code = self._code_at(place)
        if not code or heap.is_a(
            data := heap.field(code, self._deoptimization_data), "BytecodeArray"
        ):
            return []
        offset = place - heap.field(code, _INSTRUCTION_START)
        position = self._position(heap.field(code, self._code_positions), offset)
        found = []
        for _ in range(_MAX_INLINED):
            if not (inlining := position >> 31 & 0xFFFF):
                break
            calls = heap.byte_array(
                heap.element(data, self._constants["inlining_positions"]), _MAX_TABLE
            )
            start = (inlining - 1) * _INLINING_POSITION_SIZE
            if len(call := words(calls[start : start + _INLINING_POSITION_SIZE])) < 2:
                raise UnreadableError
            literals = heap.element(data, self._constants["literals"])
            # A function that is inlined into itself has the index -1.
            inlined = shared if call[1] >> 31 & 1 else heap.element(literals, call[1] & 0x7FFFFFFF)
            found.append(self._describe(inlined, position))
            position = call[0]
        return [*found, self._describe(shared, position)]

    def _code_at(self, place: int) -> int | None:
        """Generated code follows a header, which points at a Code that points back."""
        heap, memory = self._heap, self._heap.memory
        if memory.is_in_file(place):
            return None
        step = _CODE_ALIGNMENT // WORD
        for page in range(place // PAGE * PAGE, place - _MAX_CODE, -PAGE):
            values = words(memory.read(page, PAGE))
            for index in range(len(values) - step, -1, -step):
                header, shape, code = page + index * WORD, values[index], values[index + 1]
                if shape & 7 == code & 7 == 1 and header < place and heap.is_a(code, "Code"):
                    return code if heap.field(code, _INSTRUCTION_STREAM) == header + 1 else None
        return None

    def _position(self, table: int, offset: int) -> int:
        """V8's SourcePosition at an offset in some code; before any, that of the function."""
        found = 0
        for start, position in self._entries(self._heap.byte_array(table, _MAX_TABLE)):
            if found and start > offset:
                break
            found = position
        return found

    def _entries(self, table: bytes) -> Iterator[tuple[int, int]]:
        """Each entry is two numbers: how far the offset has moved, and how far the position."""
        numbers = (
            sum((byte & 0x7F) << 7 * index for index, byte in enumerate(found[0]))
            for found in _VARINT.finditer(table)
        )
        offset, position = -1, 0
        for step, shift in zip(numbers, numbers, strict=False):
            offset += step >> self._flag_bits
            position += shift >> 1 ^ -(shift & 1)
            yield offset, position

    def _describe(self, shared: int, position: int) -> JsFrame:
        heap = self._heap
        if not heap.is_a(shared, "SharedFunctionInfo"):
            raise UnreadableError
        (name, start), script = self._name_and_start(shared), heap.field(shared, "script")
        if not heap.is_a(script, "Script"):
            return JsFrame(name, "")
        file = self._text(heap.field(script, "script_name")) or "<eval>"
        # The lowest bit marks a position in V8's own source.
        character = -1 if position & 1 else (position >> 1 & (1 << 30) - 1) - 1
        with suppress(UnreadableError):
            if character >= 0:
                return JsFrame(name, file, self._line(script, file, character))
            if start is not None:
                return JsFrame(name, file, self._line(script, file, start), exact=False)
        return JsFrame(name, file)

    def _name_and_start(self, shared: int) -> tuple[str, int | None]:
        heap = self._heap
        scope = heap.field(shared, "name_or_scope_info")
        if not heap.is_a(scope, "ScopeInfo"):
            return self._text(scope), None

        def slot(index: int) -> int:
            return heap.field(scope, (1 + index) * WORD)

        count = self._constants["context_locals"]
        variables = smi(slot(count))
        names = variables if variables < _MAX_INLINED_NAMES else 1
        first = self._constants["first_variable"] + names + variables
        name, number, inferred, after = map(slot, range(first, first + 4))
        # Node 24 moved the function's position from after these to before the variables.
        start = slot(count + 1) if self._constants["first_variable"] > count + 1 else after
        text = (self._text(name) or self._text(inferred)) if is_smi(number) else ""
        return text, smi(start) if is_smi(start) else None

    def _text(self, value: int) -> str:
        with suppress(UnreadableError):
            units = self._heap.string(value, _MAX_NAME).encode("utf-16-le", "surrogatepass")
            return units.decode("utf-16-le", "replace")
        return ""

    def _line(self, script: int, file: str, character: int) -> int:
        heap = self._heap
        source = heap.field(script, "source")
        key = file, heap.field(script, _SCRIPT_ID), heap.length(source)
        if key not in self._sources:
            text = heap.string(source, _MAX_SOURCE).replace("\r\n", " \n")
            for end in "\r\u2028\u2029":
                text = text.replace(end, "\n")
            self._sources[key] = text
        if character > len(self._sources[key]):
            raise UnreadableError
        if (key, character) not in self._lines:
            self._lines[key, character] = self._sources[key].count("\n", 0, character)
        return 1 + self._lines[key, character] + smi(heap.field(script, _LINE_OFFSET))
