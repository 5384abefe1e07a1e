"""From the text of a dump to a diagnosis."""

from typing import Literal

from msgspec import structs

from ...protocol.errors import InputError
from ...traces.files import too_large
from .graph import Graph
from .reader import Process, read_processes
from .report import Bug, Finding, ThreadSummary, Wait
from .report import Diagnosis as Diagnosis
from .rules import Shape, mentions, table
from .symbols import UNKNOWN
from .threads import DumpedThread, interpret_all

MAX_SIZE = 64 << 20
MAX_LINES = 500_000

_GRAVITY = ("none", "incomplete", "stall", "deadlock")
_MOST_NAMED = 8
# A child begins with one thread. Its runtime may add a timer and a watchdog.
_MOST_AFTER_FORK = 2
_AGAIN = "Take a second dump a few seconds later: the same stacks twice mean that it is stuck."
CAPTURE = (
    "gdb -p PID -batch -ex 'thread apply all bt'",
    "lldb -p PID -b -o 'thread backtrace all'",
    "eu-stack -p PID",
    "sample PID 1    # macOS",
)


def diagnose_text(text: str, source: str = "the dump") -> Diagnosis:
    """Diagnose the process in `text`; of several, the one that is worst off."""
    if len(text) > MAX_SIZE:
        raise too_large(source, MAX_SIZE)
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise InputError(f"{source}: the dump has over {MAX_LINES:,} lines, which is the limit")
    found = [_Case(process).diagnose() for process in read_processes(text.removeprefix("\ufeff"))]
    if not found:
        raise InputError(f"{source}: no stack frames found. Capture some with: {CAPTURE[0]}")
    worst = max(reversed(found), key=lambda one: _GRAVITY.index(one.diagnosis))
    if len(found) == 1:
        return worst
    which = f"The text holds {len(found)} dumps. This is number {found.index(worst) + 1}."
    return structs.replace(worst, advice=(*worst.advice, which))


class _Case:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._threads = interpret_all(process.stacks)
        self._graph = Graph(self._threads, whole=process.whole)

    def diagnose(self) -> Diagnosis:
        graph = self._graph
        if cycle := graph.cycle():
            return self._deadlock(cycle)
        chain = graph.reachable(filter(self._is_suspect, graph.needs))
        if not chain:
            return self._quiet()
        moving = [t for t in chain if t not in graph.needs and (t.wait or t.is_working)]
        if moving or any(map(graph.is_released, chain)):
            return self._stall(chain, moving)
        return self._lost(chain)

    def _is_suspect(self, thread: DumpedThread) -> bool:
        """Healthy programs have threads that sleep in joins, conditions and briefly in mutexes."""
        if thread.wait in ("join", "condition"):
            explained = self._process.whole and thread.frame != UNKNOWN
            return thread.owns_isolate and thread.in_runtime and not explained
        return thread.wait != "mutex" or thread.owns_isolate

    def _deadlock(self, cycle: list[DumpedThread]) -> Diagnosis:
        names = [_describe(thread) for thread in cycle]
        summary = (
            f"{_listed(names)} wait for each other."
            if cycle[1:]
            else f"{names[0]} waits for itself."
        )
        others = [t for t in self._threads if t in self._graph.stuck and t not in cycle]
        # A thread that the safepoint has stopped only passes the wait on.
        waits = {thread.wait for thread in cycle} - {"resume"}
        fitting = [shape for shape in table().bugs if shape.waits == waits]
        known = next((shape for shape in fitting if _shows(shape, cycle)), None)
        alike = fitting[0] if fitting and not known and len(waits) > 1 else None
        return structs.replace(
            self._result("deadlock", summary, cycle + others, known=known, alike=alike),
            cycle=tuple(thread.label for thread in cycle),
        )

    def _stall(self, chain: list[DumpedThread], moving: list[DumpedThread]) -> Diagnosis:
        first = min(chain, key=lambda t: (t not in self._graph.needs, not t.owns_isolate))
        if working := [t for t in moving if t.is_working]:
            cause = f"{_listed([_describe(t) for t in working])}, which "
            cause += "are still working" if working[1:] else "is still working"
        elif moving and moving[0].kind:
            cause = f"{_describe(moving[0])}, which waits for {moving[0].kind.what}"
        else:
            cause = "threads that have been told to go on"
        summary = f"{_describe(first)} is held up by {cause}."
        return self._result("stall", summary, chain, _AGAIN, alike=_hint(chain))

    def _lost(self, chain: list[DumpedThread]) -> Diagnosis:
        """Somebody waits, and the trail ends at a thread that the dump does not show."""
        needs = self._graph.needs
        loose = [t for t in chain if t in needs and (needs[t].guess or not needs[t].threads)]
        last = loose[-1] if loose else chain[0]
        what = last.kind.what if last.kind else "something"
        known = next(shape for shape in table().bugs if shape.waits == {"job"})
        if self._is_forked(last) and _shows(known, [last]):
            summary = f"{_describe(last)} waits for {what}, but the process has no pool workers."
            return self._result("deadlock", summary, chain, "A fork is inferred.", known=known)
        summary = (
            f"{_describe(last)} waits for {what}, and the dump does not show who can end that."
        )
        advice = [_AGAIN] if last in needs and needs[last].threads else []
        return self._result("incomplete", summary, chain, *advice, alike=_hint(chain))

    def _is_forked(self, waiter: DumpedThread) -> bool:
        others = [t for t in self._threads if t is not waiter]
        return (
            self._process.whole
            and waiter.wait in ("job", "pool-signal")
            and not any(t.role == "pool" or t.in_runtime or t.frame == UNKNOWN for t in others)
            and len(others) <= _MOST_AFTER_FORK
        )

    def _quiet(self) -> Diagnosis:
        owners = self._graph.owners
        if not any(thread.in_runtime for thread in self._threads):
            summary = "No frame names a function of V8 or Node."
            return self._result("incomplete", summary, [], "Dump a build that has its symbols.")
        if not owners:
            return self._result("incomplete", "The main thread is not in the dump.", [])
        main = min(owners, key=lambda thread: (thread.role != "main", thread.is_idle))
        if main.frame == UNKNOWN:
            return self._result("incomplete", f"The frames of {main.label} have no names.", [])
        doing = "is working" if not main.kind else f"waits for {main.kind.what}"
        doing = "is idle" if main.is_idle else doing
        summary = f"{_describe(main)} {doing}, and no thread is seen to wait for another."
        return self._result("none", summary, [], alike=_hint([t for t in owners if t.is_working]))

    def _result(
        self,
        finding: Finding,
        summary: str,
        chain: list[DumpedThread],
        *advice: str,
        known: Shape | None = None,
        alike: Shape | None = None,
    ) -> Diagnosis:
        return Diagnosis(
            diagnosis=finding,
            known_bug=known.scenario if known else None,
            summary=summary[0].upper() + summary[1:],
            threads=tuple(map(_summarise, self._threads)),
            waits=tuple(self._wait(thread) for thread in chain if thread in self._graph.needs),
            bug=self._bug(known),
            resembles=self._bug(alike),
            advice=advice,
            capture=CAPTURE if finding == "incomplete" else (),
        )

    def _wait(self, thread: DumpedThread) -> Wait:
        need = self._graph.needs[thread]
        targets = need.threads[:_MOST_NAMED]
        if thread in self._graph.stuck:
            targets = self._graph.stuck_targets(need)[:_MOST_NAMED]
        named = [t for t in targets if self._graph.joins(thread, t)]
        assert thread.kind
        return Wait(
            thread=thread.label,
            waits_for=thread.takes or thread.kind.what,
            frame=thread.frame,
            on=tuple(t.label for t in named or targets),
            evidence="seen" if named else "inferred",
            why="the join's argument names it" if named else need.why if targets else "",
        )

    def _bug(self, shape: Shape | None) -> Bug | None:
        if shape is None:
            return None
        later = shape.barrier and self._process.later_barrier
        options = "--node 26" if later else shape.options
        command = f"safepoint check {shape.scenario} {options}".strip()
        return Bug(shape.scenario, shape.title, shape.report, self._workaround(shape), command)

    def _workaround(self, shape: Shape) -> str:
        jobs = {t.job for t in self._threads if t.wait == "collection" and t.job}
        if shape.cures and (left := sorted(jobs - shape.cures)):
            return f"None is known for a {left[0]} job, which the compilers' flags do not stop."
        return shape.workaround


def _hint(threads: list[DumpedThread]) -> Shape | None:
    """A known bug of which these threads could be a part."""
    waits = {thread.wait for thread in threads}
    working = [thread for thread in threads if thread.is_working]
    for shape in table().bugs:
        if shape.inside:
            fitting = working
        elif working and not (len(shape.waits) > 1 and shape.waits <= waits):
            continue  # Work that is under way explains half of a cycle well enough.
        else:
            fitting = [t for t in threads if t.wait in shape.waits or t.wait == "pool-signal"]
        if _shows(shape, fitting):
            return shape
    return None


def _shows(shape: Shape, threads: list[DumpedThread]) -> bool:
    return any(
        mentions(shape.frame, t.stack.names)
        and mentions(shape.inside or shape.frame, t.stack.names)
        and not (shape.unless and mentions(shape.unless, t.stack.names))
        for t in threads
    )


def _role(thread: DumpedThread) -> str:
    if thread.role == "pool":
        return f"{thread.job} job" if thread.job else "pool worker"
    names = {"main": "main thread", "worker": "Worker", "isolate": "isolate's main thread"}
    return names.get(thread.role, "helper" if thread.role == "helper" else "other")


def _describe(thread: DumpedThread) -> str:
    role = _role(thread)
    return (
        thread.label if role in ("other", thread.label.lower()) else f"the {role} [{thread.label}]"
    )


def _listed(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _summarise(thread: DumpedThread) -> ThreadSummary:
    state: Literal["waiting", "working", "idle", "unknown"] = "unknown"
    if thread.kind:
        state = "idle" if thread.is_idle else "waiting"
    elif thread.is_working:
        state = "working"
    what = thread.takes or (thread.kind.what if thread.kind else None)
    return ThreadSummary(thread.label, _role(thread), thread.job, state, what, thread.frame)
