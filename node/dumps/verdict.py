"""Judges one process.

The questions come in this order. Is there a cycle of waits? Does a thread wait for another, and
where does that trail end? Is a thread that runs JavaScript kept from its event loop? Is libuv's
pool used up? Only if every answer is no is the process healthy.

A thread with a `course` was seen more than once, which settles whether it is held. Without one,
a wait on something outside is still `blocked`, but work may be an endless loop or a moment's job.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from . import known_bugs
from .graph import Graph
from .phrases import MOST_NAMED, describe, doing, listed, place, summarise
from .processes import Process
from .report import Diagnosis, Finding, Wait
from .rules import Shape, facts, mentions, table
from .symbols import UNKNOWN
from .threads import V8_NAMES, DumpedThread, interpret_all

CAPTURE = (
    "safepoint diagnose --pid PID    # Linux",
    "gdb -p PID -batch -ex 'thread apply all bt'",
    "lldb -p PID -b -o 'thread backtrace all'",
    "eu-stack -p PID",
    "sample PID 1    # macOS",
)
# A child begins with one thread. Its runtime may add a timer and a watchdog.
_MOST_AFTER_FORK = 2
_USUAL_LIBUV_POOL = 4
_rank = attrgetter("rank")
_AGAIN = (
    "One dump cannot show whether this lasts. Add a second to the same file a few seconds later, "
    "or on Linux run: safepoint diagnose --pid PID"
)
_SYMBOLS = (
    "Frames have no names, or only those of the nearest exports, which prove nothing. "
    "Load this build's symbols, and dump it again."
)


@dataclass
class _Verdict:
    finding: Finding
    summary: str
    blamed: DumpedThread | None = None
    chain: Sequence[DumpedThread] = ()
    advice: Sequence[str] = ()
    cycle: Sequence[DumpedThread] = ()
    known: Shape | None = None
    alike: Shape | None = None
    needs_threads: bool = False  # More of the process would help.


def judge(process: Process) -> Diagnosis:
    return _Case(process).diagnose()


class _Case:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._threads = interpret_all(process)
        self._graph = Graph(self._threads, whole=process.whole)

    def diagnose(self) -> Diagnosis:
        questions = (
            self._report,
            self._deadlock,
            self._suspended,
            self._trail,
            self._held,
            self._exhausted_pool,
        )
        return self._result(next(filter(None, (ask() for ask in questions)), None) or self._quiet())

    def _report(self) -> _Verdict | None:
        if not self._process.reported:
            return None
        summary = (
            f'Node wrote this report for "{self._process.reported}"{place(self._threads[0])}. '
            "A thread that is stuck cannot write one, and it has no other thread's native frames."
        )
        return _Verdict("incomplete", summary, self._threads[0], needs_threads=True)

    def _deadlock(self) -> _Verdict | None:
        if not (cycle := self._graph.cycle()):
            return None
        first, advice = cycle[0], []
        if cycle[1:]:
            summary = f"{listed(list(map(describe, cycle)))} wait for each other."
        elif first.is_in_atomics:
            summary = f"{describe(first)} {doing(first)}, and no other thread runs JavaScript."
        elif first.reenters:
            lock = "a lock that the code it interrupted holds"
            summary = f"A signal handler on {describe(first)} waits for {lock}."
        else:
            summary = f"{describe(first)} waits for itself."
        if cycle[1:] and any(t.is_in_atomics and not t.course for t in cycle):
            advice = ["One of them may just have been notified, which a second dump would show."]
        others = [t for t in self._threads if t in self._graph.stuck and t not in cycle]
        known, alike = known_bugs.of_cycle(cycle)
        return _Verdict("deadlock", summary, first, cycle + others, advice, cycle, known, alike)

    def _suspended(self) -> _Verdict | None:
        if not self._process.suspended:
            return None
        advice = [f"To let it go on: kill -CONT {self._process.pid}"]
        return _Verdict("blocked", "A signal has stopped the process.", advice=advice)

    def _trail(self) -> _Verdict | None:
        graph = self._graph
        suspects = sorted(filter(self._is_suspect, graph.needs), key=_rank)
        if not (chain := graph.reachable(suspects)):
            return None
        first = suspects[0]
        ends = [t for t in chain if t not in graph.needs and (t.wait or t.is_working)]
        if not ends and not any(map(graph.is_released, chain)):
            return self._lost(first, chain)
        working = [t for t in ends if t.is_working]
        end = min(working or ends, key=lambda t: t.is_idle, default=None)
        if working[1:]:
            cause = f"{listed(list(map(describe, working)))}, which are still working"
        elif end:
            cause = f"{describe(end)}, which {doing(end)}".replace("is working", "is still working")
        else:
            cause = "threads that have been told to go on"
        where = f"{place(first)}," if first.function else ""
        summary = f"{describe(first)}{where} is held up by {cause}."
        alike = known_bugs.hint(chain)
        if first.course and any(map(_is_spinning, working)):
            return _Verdict("spinning", summary, first, chain, self._lasted(first), alike=alike)
        if first.course or self._ends_outside(chain, ends):
            advice = [*self._lasted(first), *self._loader_hook(first, ends)]
            return _Verdict("blocked", summary, first, chain, advice, alike=alike)
        return _Verdict("stall", summary, first, chain, [_AGAIN], alike=alike)

    def _is_suspect(self, thread: DumpedThread) -> bool:
        """Healthy programs have threads that sleep in joins, conditions and briefly in mutexes."""
        if not thread.may_be_held or thread.awaits_work:
            return False
        if thread.wait in ("join", "condition"):
            explained = self._process.whole and thread.frame != UNKNOWN and not thread.stack.joins
            return thread.owns_isolate and thread.in_runtime and not explained
        return thread.wait != "mutex" or thread.owns_isolate

    def _ends_outside(self, chain: list[DumpedThread], ends: list[DumpedThread]) -> bool:
        """Whether every trail leads to a thread that only the world outside can wake."""
        waiters = [t for t in chain if t in self._graph.needs]
        if any(self._graph.is_released(t) or t.wait in ("mutex", "condition") for t in waiters):
            return False
        only_atomics = all(thread.is_in_atomics for thread in waiters)
        return all(end.is_blocked or (end.is_idle and only_atomics) for end in ends)

    def _loader_hook(self, waiter: DumpedThread, ends: list[DumpedThread]) -> list[str]:
        script = waiter.stack.sample.javascript
        if any(frame.file == "node:internal/modules/esm/hooks" for frame in script):
            return ["It has called a loader hook, which runs on that thread and has not answered."]
        if waiter.wait == "atomics" and not script and any(end.is_idle for end in ends):
            return ["One cause of this is a loader hook that awaits a promise which never settles."]
        return []

    def _lost(self, first: DumpedThread, chain: list[DumpedThread]) -> _Verdict:
        """Somebody waits, and the trail ends at a thread that the dump does not show."""
        needs = self._graph.needs
        loose = [t for t in chain if t in needs and (needs[t].guess or not needs[t].threads)]
        last = next((t for t in reversed(loose) if t.frame != UNKNOWN), first)
        known = next(shape for shape in table().bugs if shape.waits == {"job"})
        waiting = f"{describe(last)} {doing(last)}"
        if self._is_forked(last) and known_bugs.shows(known, [last]):
            summary = f"{waiting}, but the process has no pool workers."
            return _Verdict("deadlock", summary, last, chain, ["A fork is inferred."], known=known)
        summary = f"{waiting}, and the dump does not show who can end that."
        alike = known_bugs.hint(chain)
        if first.course:
            return _Verdict("blocked", summary, first, chain, self._lasted(first), alike=alike)
        advice = [_AGAIN] if self._process.whole or needs[last].threads else []
        if any(thread.frame == UNKNOWN for thread in loose):
            advice = [_SYMBOLS]
        if last.wait == "mutex" and last.parked:
            advice += ["It is Parked while it waits, so it holds up no safepoint."]
        if last.in_signal_handler:
            advice += ["It waits in a signal handler, which may have interrupted the holder."]
        # A join of the pool needs some pool worker, even if the dump claims to have every thread.
        lacks_pool = last.wait == "pool-join" and not needs[last].threads
        needs_threads = lacks_pool or not self._process.whole
        return _Verdict(
            "incomplete", summary, last, chain, advice, alike=alike, needs_threads=needs_threads
        )

    def _is_forked(self, waiter: DumpedThread) -> bool:
        others = [t for t in self._threads if t is not waiter]
        return (
            self._process.whole
            and waiter.wait in ("job", "pool-signal")
            and not any(t.role == "pool" or t.in_runtime or t.frame == UNKNOWN for t in others)
            and len(others) <= _MOST_AFTER_FORK
        )

    def _held(self) -> _Verdict | None:
        """The thread that runs JavaScript and is most surely kept from its event loop."""
        if not self._is_v8():
            return None
        held = [
            thread
            for thread in self._threads
            if thread.runs_javascript
            and thread.may_be_held
            and (thread.wait or thread.is_working or _is_spinning(thread))
            and not (thread.is_idle or thread.awaits_work)
        ]
        if not held:
            return None
        thread = min(held, key=lambda t: (not (t.course or t.is_blocked), t.rank))
        summary = f"{describe(thread)} {doing(thread)}."
        alike = known_bugs.hint([thread]) if thread.is_working else None
        if mentions("^abort$", thread.stack.names):
            summary = f"{describe(thread)} is aborting{place(thread)}. That is a crash, not a hang."
            return _Verdict("incomplete", summary, thread)
        finding: Finding = "blocked" if thread.course or thread.is_blocked else "incomplete"
        finding = "spinning" if _is_spinning(thread) else finding
        return _Verdict(finding, summary, thread, advice=self._lasted(thread), alike=alike)

    def _exhausted_pool(self) -> _Verdict | None:
        pool = [
            t for t in self._threads if t.role == "helper" and mentions("^worker$", t.stack.names)
        ]
        is_all = self._process.whole or len(pool) >= _USUAL_LIBUV_POOL
        if not (pool and is_all and self._is_v8()) or any(
            t.is_idle or not t.may_be_held for t in pool
        ):
            return None
        # Under load its threads never rest either. But each task that ends wakes an event loop.
        is_live = self._process.is_live
        is_woken = any(t.course and not t.course.dormant for t in self._graph.owners)
        if is_live and is_woken and any(map(_is_spinning, pool)):
            return None
        first = pool[0]
        summary = f"No thread of libuv's pool of {len(pool)} is free: {first.label} {doing(first)}."
        advice = ["Work for the pool, such as fs, dns.lookup, zlib and crypto calls, has to queue."]
        if all(t.is_blocked or (t.course and (t.course.still or is_live)) for t in pool):
            finding: Finding = "spinning" if any(map(_is_spinning, pool)) else "blocked"
            return _Verdict(finding, summary, first, advice=advice + self._lasted(first))
        return _Verdict("incomplete", summary, first, advice=[*advice, _AGAIN])

    def _quiet(self) -> _Verdict:
        owners, whole = self._graph.owners, self._process.whole
        if not self._is_v8():
            return self._not_v8()
        main = min(owners, key=_rank, default=None)
        if not main or main.role == "worker" or main.awaits_work:
            return _Verdict("incomplete", "The main thread is not in the dump.", needs_threads=True)
        # With names, a thread that is blocked in a call might turn out to be one of libuv's pool.
        doubtful = [main, *(t for t in self._threads if t.stack.sample.call)]
        if nameless := [t for t in doubtful if t.frame == UNKNOWN and t.may_be_held]:
            summary = f"The frames of {nameless[0].label} have no names."
            return _Verdict("incomplete", summary, advice=[_SYMBOLS], needs_threads=not whole)
        is_turning = main.course and not main.is_idle
        state = "keeps returning to its event loop" if is_turning else doing(main)
        return _Verdict("none", f"{describe(main)} {state}, and no thread is seen to be stuck.")

    def _not_v8(self) -> _Verdict:
        waiting = [t for t in self._threads if t.wait and not t.is_idle]
        first = min(waiting, key=lambda t: t.frame == UNKNOWN, default=None)
        seen = f"{describe(first)} {doing(first)}. " if first else ""
        nameless = any(thread.frame == UNKNOWN for thread in self._threads)
        if self._foreign_runtime() and not nameless:
            return _Verdict("incomplete", seen or "No thread is seen to wait.", first)
        summary = f"{seen}No frame names a function of V8 or Node."
        advice = [_SYMBOLS] if nameless else []
        return _Verdict("incomplete", summary, first, advice=advice)

    def _is_v8(self) -> bool:
        # Any program may have a function that is called `worker`.
        in_runtime = any(t.in_runtime and t.role != "helper" for t in self._threads)
        return bool(self._process.node) or (in_runtime and not self._foreign_runtime())

    def _foreign_runtime(self) -> str | None:
        names = [name for thread in self._threads for name in thread.stack.names]
        if self._process.node or mentions(V8_NAMES, names):
            return None
        return next(filter(None, (facts(name).runtime for name in names)), None)

    def _lasted(self, thread: DumpedThread) -> list[str]:
        if not (course := thread.course):
            return [_AGAIN]
        if course.still:
            return [f"It {'has been held up' if self._process.is_live else 'waits'} {course.span}."]
        if self._process.is_live:
            return [f"It has not been idle, nor begun another task, {course.span}."]
        return [f"It is at this work {course.span}. Dumps cannot show what it did in between."]

    def _result(self, verdict: _Verdict) -> Diagnosis:
        process, blamed = self._process, verdict.blamed
        advice = list(verdict.advice)
        if process.has_table and verdict.needs_threads:
            advice += ["`info threads` has only each thread's top frame, which tells nothing."]
        if process.children and any(t.wait == "child" for t in (blamed, *verdict.chain) if t):
            advice += [f"Child process {child}" for child in process.children[:MOST_NAMED]]
        if runtime := self._foreign_runtime():
            advice += [f"These frames are {runtime}'s, and not V8's."]
        known, alike = (
            known_bugs.describe(shape, self._threads, process.node) if shape else None
            for shape in (verdict.known, verdict.alike)
        )
        return Diagnosis(
            diagnosis=verdict.finding,
            known_bug=known.scenario if known else None,
            summary=verdict.summary.strip()[0].upper() + verdict.summary.strip()[1:],
            function=blamed.function.function or None if blamed and blamed.function else None,
            pid=process.pid,
            node=process.node,
            threads=tuple(map(summarise, self._threads)),
            waits=tuple(self._wait(t) for t in verdict.chain if t in self._graph.needs),
            cycle=tuple(thread.label for thread in verdict.cycle),
            bug=known,
            resembles=alike,
            advice=tuple(advice),
            capture=CAPTURE[bool(runtime) :] if verdict.needs_threads else (),
        )

    def _wait(self, thread: DumpedThread) -> Wait:
        need = self._graph.needs[thread]
        targets = self._graph.stuck_targets(need) if thread in self._graph.stuck else need.threads
        targets = [t for t in targets[: MOST_NAMED + 1] if t is not thread or not t.is_in_atomics]
        if thread.is_foreign and thread not in self._graph.stuck:
            targets = []  # The reasons are V8's.
        named = [t for t in targets if self._graph.joins(thread, t)]
        seen = "the mutex names it" if thread.wait == "mutex" else "the join's argument names it"
        return Wait(
            thread=thread.label,
            waits_for=thread.waits_for or "",
            frame=thread.frame,
            on=tuple(t.label for t in named or targets[:MOST_NAMED]),
            evidence="seen" if named else "inferred",
            why=seen if named else need.why if targets else "",
        )


def _is_spinning(thread: DumpedThread) -> bool:
    return bool(
        not thread.wait and thread.course and thread.course.held and not thread.course.still
    )
