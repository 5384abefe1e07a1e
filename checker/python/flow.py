"""What a suspended frame can still do, from the flow of its bytecode.

Two things about a frame do not show in what it does next, and would each multiply a model's states:
a local that is never read again, and which copy of a loop's test it stands in, since Python
compiles `while test:` with one copy before the loop and another at its end.
"""

import dis
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

# Code that uses one of these may read a local without naming it.
_SEE_LOCALS = frozenset({"locals", "vars", "dir", "eval", "exec", "super"})
_NO_NEXT = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_ALWAYS_JUMP = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")


class Flow(NamedTuple):
    step: dis.Instruction
    # The offsets that can come next. For a test, the one for true is first.
    after: list[int]
    # Where an exception goes: the offset, and how the stack is cut back.
    handlers: list[tuple[int, int, bool]]


@lru_cache(maxsize=1024)
def _flow(code: CodeType) -> dict[int, Flow]:
    bytecode = dis.Bytecode(code)
    entries = bytecode.exception_entries  # type: ignore[attr-defined]
    steps, flow = list(bytecode), {}
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        after = [step.argval] if step.opcode in dis.hasjrel else []
        if following and step.opname not in (*_NO_NEXT, *_ALWAYS_JUMP):
            after.append(following.offset)
        if step.opname.startswith("POP_JUMP") and step.opname.endswith(("FALSE", "NOT_NONE")):
            after.reverse()
        handlers = [(e.target, e.depth, e.lasti) for e in entries if e.start <= step.offset < e.end]
        flow[step.offset] = Flow(step, after, handlers)
    return flow


@lru_cache(maxsize=4096)
def first_copy(code: CodeType, offset: int) -> int:
    """The first instruction from which the code does just what it does from this one."""
    flow = _flow(code)
    if offset not in flow:
        return offset
    alike = (at for at, each in flow.items() if each.step.positions == flow[offset].step.positions)
    return next(at for at in alike if _run_alike(flow, at, offset))


def _run_alike(flow: dict[int, Flow], first: int, second: int) -> bool:
    pending, seen = [(first, second)], set()
    while pending:
        a, b = (_past_jumps(flow, offset) for offset in pending.pop())
        if a is b or (a.step.offset, b.step.offset) in seen:
            continue
        if _effect(a.step) != _effect(b.step) or len(a.after) != len(b.after):
            return False
        seen.add((a.step.offset, b.step.offset))
        pending += zip(a.after, b.after, strict=True)
        # Python 3.12 and 3.13 leave out the handler of a test that they have turned round.
        if a.step.opname.startswith("POP_JUMP") and not (a.handlers and b.handlers):
            continue
        if [each[1:] for each in a.handlers] != [each[1:] for each in b.handlers]:
            return False
        pending += ((x[0], y[0]) for x, y in zip(a.handlers, b.handlers, strict=True))
    return True


def _past_jumps(flow: dict[int, Flow], offset: int) -> Flow:
    for _ in flow:  # A jump can lead to itself.
        if flow[offset].step.opname not in (*_ALWAYS_JUMP, "NOP", "NOT_TAKEN", "EXTENDED_ARG"):
            break
        offset = flow[offset].after[0]
    return flow[offset]


def _effect(step: dis.Instruction) -> object:
    if step.opname.startswith("POP_JUMP"):
        return "test for None" if "NONE" in step.opname else "test"
    return step.opname, None if step.opcode in dis.hasjrel else step.arg


@lru_cache(maxsize=4096)
def dead_locals(code: CodeType, offset: int) -> frozenset[str]:
    """The locals that every path from this instruction writes before it reads them, if ever."""
    if not _SEE_LOCALS.isdisjoint(code.co_names) or (live := _live(code).get(offset)) is None:
        return frozenset()
    return frozenset(plain_locals(code)) - live


@lru_cache(maxsize=1024)
def plain_locals(code: CodeType) -> tuple[str, ...]:
    """The locals that no inner function can see."""
    return tuple(name for name in code.co_varnames if name not in code.co_cellvars)


@lru_cache(maxsize=1024)
def _live(code: CodeType) -> dict[int, set[str]]:
    flow = _flow(code)
    live: dict[int, set[str]] = {offset: set() for offset in flow}
    flows = []
    for offset, (step, after, handlers) in flow.items():
        reads, writes = _accesses(step)
        live[offset] |= reads
        flows += [(live[offset], live[target], writes) for target in after]
        flows += [(live[offset], live[target], set()) for target, _, _ in handlers]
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
