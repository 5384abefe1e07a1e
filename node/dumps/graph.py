"""The wait-for graph of one process."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from ...protocol.graphs import find_cycle
from .threads import DumpedThread

# Jobs that run under a LocalHeap, so that a safepoint may have to wait for them.
_HEAP_JOBS = ("Maglev", "Sparkplug", "TurboFan", "script")
_STOPPING = ("safepoint", "global-safepoint", "world")


@dataclass(eq=False)
class Need:
    """The threads that can end a wait. With none, the dump does not show who can."""

    threads: list[DumpedThread]
    why: str
    all_of: bool = False  # It needs every one of them, not just some one.
    guess: bool = False  # They are only all that is left, which is no proof of a deadlock.


class Graph:
    """Each kind of wait in rules.toml names the method that finds who can end it."""

    def __init__(self, threads: list[DumpedThread], *, whole: bool) -> None:
        self.threads = threads
        self.whole = whole
        self._active = [t for t in threads if not t.is_idle]
        self._busy_pool = [t for t in self._active if t.role == "pool"]
        owners = [t for t in threads if t.owns_isolate]
        self.owners = [t for t in owners if t.in_runtime] or owners
        self.needs: dict[DumpedThread, Need] = {}
        self._stuck_targets: dict[Need, list[DumpedThread]] = {}
        shared: dict[object, Need] = {}
        for thread in threads:
            if thread.kind and thread.kind.needs and not thread.timed:
                # Threads that wait alike share one Need, so that the graph stays linear in size.
                mutexes = thread.takes, thread.holds, thread.brief, thread.is_untimed
                key = (thread.wait, thread.job, thread.stack.joins, mutexes)
                if key not in shared or thread.takes in thread.holds or thread.reenters:
                    find: Callable[[DumpedThread], Need] = getattr(self, f"_{thread.kind.needs}")
                    self.needs[thread] = find(thread)
                    if not thread.reenters:
                        shared[key] = self.needs[thread]
                else:
                    self.needs[thread] = shared[key]

    def _collector(self, _: DumpedThread) -> Need:
        why = "only the main thread of an isolate collects"
        unable = [t for t in self.owners if not t.serves and not t.parked]
        if unable and len(unable) < len(self.owners):
            why += ", and any other isolate here would have done so by now"
        return Need(unable or self.owners, why)

    def _initiator(self, _: DumpedThread) -> Need:
        pausing = [t for t in self.owners if t.wait in _STOPPING]
        pausing = pausing or [t for t in self.owners if "local_heaps_mutex" in t.holds]
        others = [t for t in self.owners if t.wait != "resume" and not t.is_idle]
        return Need(
            pausing or others, "the thread that began a safepoint ends it", guess=not pausing
        )

    def _running(self, _: DumpedThread) -> Need:
        unparked = [t for t in self._active if not t.owns_isolate and not t.parked]
        jobs = [t for t in unparked if t.job in _HEAP_JOBS]
        others = [t for t in unparked if t.in_runtime and not t.job and t.role != "helper"]
        return Need(jobs or others, "it uses the heap and shows no sign of being Parked")

    def _clients(self, waiter: DumpedThread) -> Need:
        clients = [t for t in self.owners if not t.parked and t.wait != waiter.wait]
        busy = [t for t in clients if not t.is_idle] + self._running(waiter).threads
        return Need(busy or clients, "it shows no sign of being Parked")

    def _pool(self, _: DumpedThread) -> Need:
        return Need(self._busy_pool, "the join needs every pool worker to exit", all_of=True)

    def _drained(self, _: DumpedThread) -> Need:
        # Newer Node drains only user-blocking tasks, and a stack does not show a priority.
        return Need(self._busy_pool, "it is inside a task, so that task is outstanding")

    def _job(self, waiter: DumpedThread) -> Need:
        workers = [t for t in self._busy_pool if waiter.job in (None, t.job) or not t.job]
        if waiter.job == "GC":  # These left their jobs' code to sit the pause out.
            workers = [t for t in workers if not t.parked]
        return Need(workers, "it is inside such a job")

    def _worker(self, waiter: DumpedThread) -> Need:
        workers = [t for t in self.threads if t.role == "worker" and t.wait != "worker-join"]
        return self._named(waiter) or Need(workers, "it runs a Worker")

    def _joined(self, waiter: DumpedThread) -> Need:
        others = [t for t in self._active if t.wait != "join"]
        why = "no other thread here has work to finish"
        return self._named(waiter) or Need(others, why, guess=not self.whole)

    def _helpers(self, waiter: DumpedThread) -> Need:
        busy = [t for t in self._active if t.role == "helper"]
        return self._named(waiter) or Need(busy, "it is a helper with work to finish")

    def _named(self, waiter: DumpedThread) -> Need | None:
        named = [self._by_id[key] for key in sorted(waiter.stack.joins) if key in self._by_id]
        return Need(named[:1], "the wait names it") if named else None

    def _notifier(self, waiter: DumpedThread) -> Need:
        able = [t for t in self.threads if t.runs_javascript or t.may_start_javascript]
        # Ending a Worker interrupts its wait.
        ending = any(t.wait == "worker-join" for t in self.owners)
        has_main = any(t.role != "worker" for t in able)
        sure = self.whole and has_main and waiter.is_untimed and not ending
        return Need(able, "only a thread that runs JavaScript can wake it", guess=not sure)

    def _holder(self, waiter: DumpedThread) -> Need:
        if named := self._named(waiter):
            return named
        if waiter.reenters:
            return Need([waiter], "the signal came while it was in a call that takes the same lock")
        if waiter.takes in waiter.holds:
            return Need([waiter], f"an outer frame of its own holds {waiter.takes}")
        if holders := [t for t in self.threads if waiter.takes in t.holds]:
            return Need(holders, f"it is inside a function that holds {waiter.takes}")
        # The holder may have just let go, or be left out of the dump, unless all are being stopped.
        stopping = any(t.wait in _STOPPING for t in self.owners)
        others = [t for t in self._active if t.wait != "mutex"]
        if not (self.whole or stopping):
            others = [t for t in others if t.is_working]
        why = "it may hold the mutex, and idle threads do not"
        return Need(others, why, guess=waiter.brief or not stopping)

    def _unknown(self, _: DumpedThread) -> Need:
        return Need([t for t in self._active if t.is_working], "it may signal the condition")

    @cached_property
    def _by_id(self) -> dict[int, DumpedThread]:
        return {key: thread for thread in self.threads for key in _ids(thread)}

    def joins(self, waiter: DumpedThread, other: DumpedThread) -> bool:
        return not waiter.stack.joins.isdisjoint(_ids(other))

    @cached_property
    def stuck(self) -> set[DumpedThread]:
        """The largest set of threads that can be released only by one another."""
        sure = {t for t, need in self.needs.items() if need.threads and not need.guess}
        stuck = {thread for thread in sure if not self.is_released(thread)}
        while True:
            needs = {self.needs[thread] for thread in stuck}
            met = {
                n for n in needs if not (any if n.all_of else all)(t in stuck for t in n.threads)
            }
            if not met:
                return stuck
            stuck = {thread for thread in stuck if self.needs[thread] not in met}

    def is_released(self, thread: DumpedThread) -> bool:
        """A main thread that is Parked or tearing down has already woken those who ask for a GC."""
        return thread.wait == "collection" and self._collectors_serve

    @cached_property
    def _collectors_serve(self) -> bool:
        return bool(self.owners) and all(t.serves or t.parked for t in self.owners)

    def stuck_targets(self, need: Need) -> list[DumpedThread]:
        if need not in self._stuck_targets:
            self._stuck_targets[need] = [t for t in need.threads if t in self.stuck]
        return self._stuck_targets[need]

    def cycle(self) -> list[DumpedThread]:
        """A cycle of stuck threads, starting from a main thread if it has one."""
        ring = find_cycle((t for t in self.owners + self.threads if t in self.stuck), self._blamed)
        first = min(range(len(ring)), key=lambda i: ring[i].rank, default=0)
        return ring[first:] + ring[:first]

    def _blamed(self, thread: DumpedThread) -> list[DumpedThread]:
        """The one stuck thread that it is shown to wait for: the one that it names, if any."""
        targets = self.stuck_targets(self.needs[thread])
        other = next((t for t in targets if t is not thread), thread)
        return [next((t for t in targets if self.joins(thread, t)), other)]

    def reachable(self, starts: Iterable[DumpedThread]) -> list[DumpedThread]:
        found = list(starts)
        known, followed = set(found), set()
        for thread in found:
            if (need := self.needs.get(thread)) and need not in followed:
                followed.add(need)
                found += [t for t in need.threads if t not in known]
                known.update(need.threads)
        return found


def _ids(thread: DumpedThread) -> list[int]:
    heading = thread.stack.heading
    tid = [int(heading.tid)] if heading.tid.isdecimal() and len(heading.tid) < 20 else []
    return tid + ([int(heading.handle, 16)] if heading.handle else [])
