"""Which locals of a suspended frame can still be read. The others are no part of its state."""

import dis
from functools import lru_cache
from types import CodeType

# Code that uses one of these may read a local without naming it.
_REFLECTION = frozenset(
    {"locals", "vars", "dir", "eval", "exec", "super", "f_locals", "_getframe", "currentframe"}
)
_NO_NEXT = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_ALWAYS_JUMP = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")


@lru_cache(maxsize=4096)
def dead_locals(code: CodeType, offset: int) -> frozenset[str]:
    """The locals that every path from this instruction writes before it reads them, if ever."""
    if not _REFLECTION.isdisjoint(code.co_names) or (live := _live(code).get(offset)) is None:
        return frozenset()
    return frozenset(plain_locals(code)) - live


@lru_cache(maxsize=1024)
def plain_locals(code: CodeType) -> tuple[str, ...]:
    """The locals that no inner function can see."""
    return tuple(name for name in code.co_varnames if name not in code.co_cellvars)


@lru_cache(maxsize=1024)
def _live(code: CodeType) -> dict[int, set[str]]:
    bytecode = dis.Bytecode(code)
    handlers = bytecode.exception_entries  # type: ignore[attr-defined]
    steps = list(bytecode)
    live: dict[int, set[str]] = {step.offset: set() for step in steps}
    flows = []
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        after = [step.argval] if step.opcode in dis.hasjrel else []
        if following and step.opname not in (*_NO_NEXT, *_ALWAYS_JUMP):
            after.append(following.offset)
        reads, writes = _accesses(step)
        live[step.offset] |= reads
        flows += [(live[step.offset], live[target], writes) for target in after]
        flows += [
            (live[step.offset], live[handler.target], set())
            for handler in handlers
            if handler.start <= step.offset < handler.end
        ]
    changed = True
    while changed:
        changed = False
        for here, there, writes in reversed(flows):
            if fresh := there - writes - here:
                here |= fresh
                changed = True
    return live


def _accesses(step: dis.Instruction) -> tuple[set[str], set[str]]:
    """What an instruction reads and writes. Whatever is not plainly a store counts as a read."""
    if step.opcode not in dis.haslocal:
        return set(), set()
    names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
    if step.opname == "STORE_FAST_LOAD_FAST":
        return {names[1]} - {names[0]}, {names[0]}
    if step.opname in ("STORE_FAST", "STORE_FAST_STORE_FAST"):
        return set(), set(names)
    return set(names), set()
