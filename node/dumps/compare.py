"""Joins several dumps of one process into the last, with what stayed the same."""

from collections.abc import Iterator
from dataclasses import replace

from .processes import Course, Process, Stack
from .rules import facts, mentions
from .symbols import UNKNOWN
from .threads import DumpedThread, interpret_all


def by_process(dumps: list[Process]) -> Iterator[list[Process]]:
    """A process is known by its id, or its lowest thread's. A dump with neither stands alone."""
    groups: dict[object, list[Process]] = {}
    for dump in dumps:
        tids = [stack.heading.tid for stack in dump.stacks if stack.heading.tid]
        lowest = min(tids, key=lambda tid: (len(tid), tid), default=dump)
        groups.setdefault(str(dump.pid) if dump.pid else lowest, []).append(dump)
    yield from groups.values()


def compared(dumps: list[Process]) -> Process:
    *earlier, last = ({_identity(t.stack): t for t in interpret_all(dump)} for dump in dumps)
    span = "in both dumps" if len(dumps) == 2 else f"in all {len(dumps)} dumps"

    def followed(stack: Stack) -> Stack:
        tid = _identity(stack)
        if not tid or not all(tid in dump for dump in earlier):
            return stack
        looks = [dump[tid] for dump in (*earlier, last)]
        if looks[-1].wait and all(_named(look) == _named(looks[-1]) for look in looks):
            return replace(stack, course=Course(still=True, held=True, span=span))
        if all(look.is_working for look in looks) and _is_same_work(looks):
            course = Course(still=False, held=True, span=span, busy=True)
            return replace(stack, course=course, earlier=[look.stack for look in looks[:-1]])
        return stack

    return replace(dumps[-1], stacks=list(map(followed, dumps[-1].stacks)))


def _identity(stack: Stack) -> str:
    return stack.heading.tid or stack.heading.number


def _named(thread: DumpedThread) -> list[str]:
    return [name for name in thread.stack.names if name != UNKNOWN]


def _is_same_work(looks: list[DumpedThread]) -> bool:
    """A server under load works in every dump too, but at one thing and then another."""
    if len({look.doing or look.frame for look in looks}) == 1:
        return True
    callers = {_callers(look) for look in looks} - {()}
    return len(callers) <= 1 and not any(mentions("^uv__io_poll", names) for names in callers)


def _callers(thread: DumpedThread) -> tuple[str, ...]:
    """The frames outside all JavaScript. gdb often loses its way before them."""
    names = _named(thread)
    outermost = max((i for i, name in enumerate(names) if facts(name).callback), default=len(names))
    return tuple(names[outermost + 1 :])
