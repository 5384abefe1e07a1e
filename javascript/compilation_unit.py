"""Freezes a function's feedback, so that a compile job can take it to another thread."""

from hashlib import sha256
from operator import is_

from ..actors.objects import JSArray, JSFunction
from ..jit.js.bytecode import ARITHMETIC, COMPARISONS, UNARY, Bytecode, Op
from ..jit.js.feedback import (
    CallFeedback,
    CopyOnWrite,
    Feedback,
    FunctionSnapshot,
    Hint,
    LiteralFeedback,
    PropertyFeedback,
    SuperFeedback,
)
from ..jit.js.values import HOLE, Value
from ..protocol.objects import PACKED, PACKED_SMI
from ..protocol.values import Blob
from .feedback_vector import Site
from .realm import Realm

MAX_INLINED_SIZE = 60  # Instructions.
MAX_INLINING_DEPTH = 3
MAX_SNAPSHOTS = 32


def compilation_unit(
    realm: Realm,
    function: JSFunction,
    inlines: bool = True,
    concurrent: bool = False,
    osr_offset: int | None = None,
) -> Blob:
    """With `osr_offset`, the unit is just the loop that has its back edge there."""
    freezer = _Freezer(realm, concurrent)
    snapshot = freezer.snapshot(function, 0 if inlines else MAX_INLINING_DEPTH, osr_offset)
    function.feedback.is_specialized |= bool(snapshot.constants)
    return Blob(sha256(ascii(_identity(snapshot)).encode()).hexdigest()[:16], snapshot)


def _identity(snapshot: FunctionSnapshot) -> str:
    callees = [_identity(each) for each in snapshot.callees.values()]
    own = snapshot.function, snapshot.bytecode.id, snapshot.feedback, snapshot.globals
    rest = snapshot.misspeculated, snapshot.constants, snapshot.osr_offset
    return f"{own}{rest}({','.join(callees)})"


class _Freezer:
    def __init__(self, realm: Realm, concurrent: bool) -> None:
        self._concurrent = concurrent
        self._realm, self._heap = realm, realm.heap
        self._count = 0

    def snapshot(
        self, function: JSFunction, depth: int, osr_offset: int | None = None
    ) -> FunctionSnapshot:
        # Which closure runs the code is known if it is inlined, or the only one.
        is_known = self._count > 0 or function.feedback.closures == 1
        self._count += 1
        ref, cells = self._heap.ref, self._heap.globals
        bytecode, sites = function.shared, function.feedback.sites
        span = bytecode.span(osr_offset)
        seen = [sites.get(at) if at in span else None for at in range(len(bytecode.instructions))]
        targets = dict.fromkeys(site.target for site in seen if site and self._may_inline(site))
        return FunctionSnapshot(
            function=ref(function),
            bytecode=bytecode,
            feedback=tuple(self._feedback(site) if site else None for site in seen),
            callees={
                ref(target): self.snapshot(target, depth + 1)
                for target in targets
                if depth < MAX_INLINING_DEPTH and self._count < MAX_SNAPSHOTS and _is_small(target)
            },
            globals={
                each.operand: ref(cells[each.operand])
                for each in bytecode.instructions[span.start : span.stop]
                if each.op in (Op.LdaGlobal, Op.StaGlobal) and each.operand in cells
            },
            misspeculated=function.feedback.misspeculated,
            constants=self._constants(function, span) if is_known else {},
            osr_offset=osr_offset,
        )

    def _may_inline(self, site: Site) -> bool:
        """V8 has no feedback for a constructor that has hardly run, unless a test has prepared it.

        That decides whether a concurrent job depends on its slack tracking.
        """
        vector, op = site.target and site.target.feedback, site.instruction.op
        if not vector or op is Op.CallRuntime:
            return False
        return vector.is_warm or not (op is Op.Construct and self._concurrent)

    def _constants(self, function: JSFunction, span: range) -> dict[int, Value]:
        found = {}
        for offset in span:
            each, context = function.shared.instructions[offset], function.context
            if each.op is Op.LdaContextSlot and each.operand.is_const:
                for _ in range(each.operand.depth):
                    context = context[0]
                if (value := context[each.operand.number]) is not None and value is not HOLE:
                    found[offset] = self._heap.ref(value)
        return found

    def _copy_on_write(self, array: JSArray, index: int) -> CopyOnWrite | None:
        """V8 shares the elements of such a literal between its copies, until one is written."""
        literal = array.site.description.values if array.site else ()
        if array.map.elements_kind not in (PACKED_SMI, PACKED) or len(literal) != len(
            array.elements
        ):
            return None
        if not 0 <= index < len(literal) or not all(map(is_, literal, array.elements)):
            return None
        return CopyOnWrite(self._heap.mirror.encode(array), len(literal), index, literal[index])

    def _feedback(self, site: Site) -> Feedback:
        ref, op = self._heap.ref, site.instruction.op
        if not site.has_run or op in (Op.LdaGlobal, Op.StaGlobal):
            return None
        if op in ARITHMETIC or op in COMPARISONS or op in UNARY:
            return Hint(site.hint)
        has_boilerplate = site.allocation_site and site.allocation_site.boilerplate
        allocation_site = ref(site.allocation_site) if has_boilerplate else None
        if op in (Op.CreateObjectLiteral, Op.CreateArrayLiteral):
            return LiteralFeedback(allocation_site)
        if op is Op.CallRuntime and site.operand == "LoadFromSuper":
            home = site.target and site.target.home_object
            if not home or not home.map.prototype:
                return None
            return SuperFeedback(*map(ref, (site.target, home, home.map, home.map.prototype)))
        if op in (Op.Call, Op.Construct, Op.CallRuntime):
            is_builtin = site.target is not None and type(site.target.shared) is not Bytecode
            name = site.target.shared.name if site.target and is_builtin else None
            return CallFeedback(ref(site.target), name, allocation_site)
        strings = ref(self._realm.string_prototype) if site.hint == Hint.STRING else None
        shared = self._copy_on_write(*site.first_element) if site.first_element else None
        accessor = (ref(site.accessors[0]), ref(site.target)) if site.target else None
        return PropertyFeedback(
            tuple(map(ref, site.maps)), site.out_of_bounds, strings, accessor, shared
        )


def _is_small(function: JSFunction) -> bool:
    vector = function.feedback
    if vector is None or vector.never_optimize or vector.bytecode.takes_all_arguments:
        return False
    instructions = vector.bytecode.instructions
    return len(instructions) <= MAX_INLINED_SIZE and not any(
        each.op is Op.CallRuntime and each.operand == "%OptimizeOsr" for each in instructions
    )
