"""Reads V8's objects from outside, through the `v8dbg_*` constants that Node exports for it.

A constant's name may end in the type of its field, which V8 renames now and then, so each has all
of its known spellings here. What no constant gives is the same from Node 20 to 26.
"""

from .memory import WORD, Memory, UnreadableError

_SPELLINGS = {
    "instance_type": ["class_Map__instance_type__uint16_t"],
    "shared": ["class_JSFunction__shared__SharedFunctionInfo"],
    "name_or_scope_info": [
        f"class_SharedFunctionInfo__name_or_scope_info__{kind}"
        for kind in ("Tagged_NameOrScopeInfoT_", "Tagged_Object_", "Object")
    ],
    "script": [
        "class_SharedFunctionInfo__script__Tagged_HeapObject_",
        "class_SharedFunctionInfo__script_or_debug_info__HeapObject",
    ],
    "script_name": ["class_Script__name__Object"],
    "source": ["class_Script__source__Object"],
    "bytecodes": ["class_BytecodeArray__data__uintptr_t"],
    "elements": ["class_FixedArray__data__uintptr_t"],
    "length": ["class_String__length__int32_t"],
    "chars": ["class_SeqOneByteString__chars__char"],
    "first": ["class_ConsString__first__String"],
    "second": ["class_ConsString__second__String"],
    "parent": ["class_SlicedString__parent__String"],
    "slice_offset": ["class_SlicedString__offset__SMI"],
    "actual": ["class_ThinString__actual__String"],
    "resource": ["class_ExternalString__resource__Object"],
    "BytecodeArray": ["type_BytecodeArray__BYTECODE_ARRAY_TYPE"],
    "Code": ["type_Code__CODE_TYPE"],
    "ScopeInfo": ["type_ScopeInfo__SCOPE_INFO_TYPE"],
    "Script": ["type_Script__SCRIPT_TYPE"],
    "SharedFunctionInfo": ["type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"],
    "function": ["off_fp_function"],
    "frame_type": ["off_fp_context_or_frame_type"],
    "bytecode_array": ["off_fp_bytecode_array"],
    "bytecode_offset": ["off_fp_bytecode_offset"],
    "first_variable": ["scopeinfo_idx_first_vars"],
    "context_locals": ["scopeinfo_idx_ncontextlocals"],
    "inlining_positions": ["DeoptimizationDataInliningPositionsIndex"],
    "literals": ["DeoptimizationDataLiteralArrayIndex"],
    "EntryFrame": ["frametype_EntryFrame"],
    "FirstNonstringType": ["FirstNonstringType"],
    "TaggedSize": ["TaggedSize"],
}
_CONS, _EXTERNAL, _SLICED, _THIN = 1, 2, 3, 5
_REPRESENTATION, _ONE_BYTE, _UNCACHED = 7, 8, 16
_MAX_PIECES = 10_000


def is_smi(value: int) -> bool:
    return not value & 0xFFFFFFFF


def smi(value: int) -> int:
    return (value >> 32 ^ 1 << 31) - (1 << 31)


class Heap:
    """A value is a tagged word. Any read may raise UnreadableError."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.constants = {key: self._constant(names) for key, names in _SPELLINGS.items()}
        if self.constants["TaggedSize"] != WORD:
            raise UnreadableError  # This build compresses its pointers.

    def _constant(self, names: list[str]) -> int:
        address = next(filter(None, (self.memory.symbol(f"v8dbg_{name}") for name in names)), 0)
        return self.memory.integer(address)

    def field(self, value: int, where: str | int) -> int:
        return self.memory.word(self._address(value, where))

    def element(self, array: int, index: int) -> int:
        return self.field(array, self.constants["elements"] + index * WORD)

    def byte_array(self, array: int, limit: int) -> bytes:
        size = self.field(array, WORD)
        size = smi(size) if is_smi(size) else size & 0xFFFFFFFF
        return self.memory.read(self._address(array, "elements"), min(size, limit))

    def _address(self, value: int, where: str | int) -> int:
        if not value & 1:
            raise UnreadableError
        return (value & ~3) + (where if isinstance(where, int) else self.constants[where])

    def type_of(self, value: int) -> int:
        if not (shape := self.field(value, 0)) & 1:
            shape = self.memory.word(shape)  # A collection has moved it, and left the rest intact.
        return self.memory.integer(self._address(shape, "instance_type"), 2, signed=False)

    def is_a(self, value: int, kind: str) -> bool:
        try:
            found = self.type_of(value)
        except UnreadableError:
            return False
        if kind == "String":
            return found < self.constants["FirstNonstringType"]
        return found == self.constants[kind]

    def string(self, value: int, limit: int) -> str:
        """At most `limit` characters, with one for each of JavaScript's 16-bit units."""
        pieces: list[str] = []
        pending = [(value, 0, limit)]
        for _ in range(_MAX_PIECES):
            if not pending or limit <= 0:
                return "".join(pieces)
            value, start, size = pending.pop()
            size = min(size, limit, self.length(value) - start)
            kind = self.type_of(value)
            if kind & _REPRESENTATION == _CONS:
                first, second = self.field(value, "first"), self.field(value, "second")
                taken = max(self.length(first) - start, 0)
                rest = (second, max(start - self.length(first), 0), size - taken)
                pending += [rest] * (size > taken) + [(first, start, size)] * (taken > 0)
            elif kind & _REPRESENTATION == _SLICED:
                start += smi(self.field(value, "slice_offset"))
                pending.append((self.field(value, "parent"), start, size))
            elif kind & _REPRESENTATION == _THIN:
                pending.append((self.field(value, "actual"), start, size))
            else:
                pieces.append(self._flat(value, kind, start, size))
                limit -= size
        raise UnreadableError

    def length(self, string: int) -> int:
        if not self.is_a(string, "String"):
            raise UnreadableError
        return self.memory.integer(self._address(string, "length"))

    def _flat(self, string: int, kind: int, start: int, size: int) -> str:
        address = self._address(string, "chars")
        if kind & _REPRESENTATION == _EXTERNAL:
            if kind & _UNCACHED:
                raise UnreadableError  # Only the embedder's own code knows where its text is.
            address = self.field(string, self.constants["resource"] + WORD)
        if kind & _ONE_BYTE:
            return self.memory.read(address + start, size).decode("latin-1")
        units = self.memory.read(address + 2 * start, 2 * size)
        wide = bytearray(4 * size)  # As UTF-16, a pair of surrogates would become one character.
        wide[0::4], wide[1::4] = units[0::2], units[1::2]
        return wide.decode("utf-32-le", "surrogatepass")
