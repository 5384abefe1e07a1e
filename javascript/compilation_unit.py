"""Freezes a function's feedback, so that a compile job can take it to another thread."""

from hashlib import sha256

from ..actors.objects import JSFunction
from ..jit.js.bytecode import ARITHMETIC, COMPARISONS, UNARY, Bytecode, Op
from ..jit.js.feedback import (
    CallFeedback,
    Feedback,
    FunctionSnapshot,
    Hint,
    LiteralFeedback,
    PropertyFeedback,
)
from ..protocol.values import Blob
from .feedback_vector import Site
from .realm import Realm

MAX_INLINED_SIZE = 60  # Instructions.
MAX_INLINING_DEPTH = 3
MAX_SNAPSHOTS = 32


def compilation_unit(
    realm: Realm, function: JSFunction, inlines: bool = True, osr_offset: int | None = None
) -> Blob:
    """With `osr_offset`, the unit is just the loop that has its back edge there."""
    snapshot = _Freezer(realm).snapshot(function, 0 if inlines else MAX_INLINING_DEPTH, osr_offset)
    return Blob(sha256(ascii(_identity(snapshot)).encode()).hexdigest()[:16], snapshot)


def _identity(snapshot: FunctionSnapshot) -> str:
    callees = [_identity(each) for each in snapshot.callees.values()]
    own = snapshot.function, snapshot.bytecode.id, snapshot.feedback, snapshot.globals
    return f"{own}{snapshot.misspeculated}{snapshot.osr_offset}({','.join(callees)})"


class _Freezer:
    def __init__(self, realm: Realm) -> None:
        self._realm, self._heap = realm, realm.heap
        self._count = 0

    def snapshot(
        self, function: JSFunction, depth: int, osr_offset: int | None = None
    ) -> FunctionSnapshot:
        self._count += 1
        ref, cells = self._heap.ref, self._heap.globals
        bytecode, sites = function.shared, function.feedback.sites
        span = bytecode.span(osr_offset)
        seen = [sites.get(at) if at in span else None for at in range(len(bytecode.instructions))]
        targets = dict.fromkeys(site.target for site in seen if site and site.target)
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
            osr_offset=osr_offset,
        )

    def _feedback(self, site: Site) -> Feedback:
        ref, op = self._heap.ref, site.instruction.op
        if not site.has_run or op in (Op.LdaGlobal, Op.StaGlobal):
            return None
        if op in ARITHMETIC or op in COMPARISONS or op in UNARY:
            return Hint(site.hint)
        if site.allocation_site:
            has_boilerplate = site.allocation_site.boilerplate is not None
            return LiteralFeedback(ref(site.allocation_site) if has_boilerplate else None)
        if op in (Op.Call, Op.Construct):
            is_builtin = site.target is not None and type(site.target.shared) is not Bytecode
            name = site.target.shared.name if site.target and is_builtin else None
            return CallFeedback(ref(site.target), name)
        strings = ref(self._realm.string_prototype) if site.hint == Hint.STRING else None
        return PropertyFeedback(tuple(map(ref, site.maps)), site.out_of_bounds, strings)


def _is_small(function: JSFunction) -> bool:
    vector = function.feedback
    if vector is None or vector.never_optimize:
        return False
    instructions = vector.bytecode.instructions
    return len(instructions) <= MAX_INLINED_SIZE and not any(
        each.op is Op.CallRuntime and each.operand == "%OptimizeOsr" for each in instructions
    )
