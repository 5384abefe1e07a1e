"""Each thread's states, the paths by which it changed them, and its jobs and phases."""

from ...protocol.cells import Cell
from ...protocol.safepoint import BARRIER
from ...protocol.thread_state import PARKED, SAFEPOINT_REQUESTED
from ..events import isolate_of, thread_of
from .figures import Paths, ThreadTime
from .lock_order import LockOrder
from .steps import NOTE, Handlers, Lane, Run, State, Step

_ENDINGS = ("installed", "discarded", "declined")
_RETRY = "HeapAllocator::AllocateRawWithLightRetrySlowPath"


class Threads:
    def __init__(self, run: Run, order: LockOrder) -> None:
        self.all: list[Lane] = []
        # The actors whose next event ends a wait, or is their first.
        self.absent: set[str] = set()
        self._paths = {name: Paths() for name in ("park", "unpark", "poll", "allocation")}
        self.slow_paths: dict[str, int] = {}
        self._run = run
        self._lanes = run.lanes
        self._order = order
        self._fast_polls = 0
        # The operations that are on their slow path, whose retries are not new operations.
        self._retrying: set[tuple[str, str]] = set()

    def handlers(self) -> Handlers:
        return {
            "AddLocalHeap": self._attach,
            "Park": self._park,
            "SetParked": self._set_parked,
            "Unpark": self._unpark,
            "Poll": self._poll,
            "Allocate": self._allocate,
            "Exit": self._exit,
            "PausePoint": self._enter_phase,
            "slow_path": self._slow_path,
            "job": self._job,
            "deoptimize": self._deoptimize,
        }

    def declare(self, step: Step, now: Step) -> None:
        """A live thread may attach late, and again under the same name."""
        name, main = step.actor, step.kind == "main"
        lane = self._lanes.get(name) or self._new_lane(name, main)
        lane.parked, lane.state = not main, "running" if main else "parked"
        # A declaration has no time of its own, so a latecomer's time counts from its first step.
        lane.since = None if now.t or self._run.live else now
        if lane.since is None:
            self.absent.add(name)

    def _new_lane(self, name: str, main: bool) -> Lane:
        time = dict.fromkeys(("running", "parked", "blocked", "compiling", "collecting"), 0)
        # Sixteen threads share a branch, and sixteen branches a larger one.
        branch = tuple(f"{len(self.all):x}"[:-1].encode())
        self._lanes[name] = lane = Lane(name, isolate_of(name), main, branch, time)
        if thread_of(f"gc{lane.isolate}") == name:
            self._lanes[f"gc{lane.isolate}"] = lane
        self.all.append(lane)
        return lane

    def _attach(self, step: Step) -> None:
        """A thread of Node's pool runs the tasks of any isolate."""
        self._lanes[step.actor].isolate = Cell.of(step.cell).suffix

    def _enter(self, lane: Lane, state: State, step: Step) -> None:
        if since := lane.since:
            lane.time[lane.state] += step.t - since.t
            if self._run.spans is not None:
                how = "deadlocked" if lane.stuck else "Parked" if lane.parked else "Running"
                wait = (str(since.on), how) if lane.state == "blocked" else ()
                self._run.span(lane.state, lane, since, step, *wait)
        lane.state, lane.since = state, step

    def block(self, step: Step) -> None:
        # A worker that waits for a job is not being kept from anything.
        if not self._run.traits.get(step.on, NOTE).idle:
            self.absent.add(step.actor)
            self._enter(self._lanes[step.actor], "blocked", step)

    def wake(self, step: Step) -> None:
        lane = self._lanes[step.actor]
        self.absent -= {step.actor, lane.name}
        self._enter(lane, "parked" if lane.parked else "running", step)
        lane.stuck = False

    def _count(self, operation: str, step: Step, done: bool) -> None:
        key = operation, step.actor
        if key in self._retrying:
            if done:
                self._retrying.remove(key)
        elif done:
            self._paths[operation].fast += 1
        else:
            self._paths[operation].slow += 1
            self._retrying.add(key)

    def _park(self, step: Step) -> None:
        done = step.reply == step.flags
        self._count("park", step, done)
        if done:
            self._set_parked(step)

    def _set_parked(self, step: Step) -> None:
        lane = self._lanes[step.actor]
        lane.parked = True
        self._retrying.discard(("park", step.actor))
        self._enter(lane, "parked", step)

    def _unpark(self, step: Step) -> None:
        lane = self._lanes[step.actor]
        done = step.reply == step.flags | PARKED
        self._count("unpark", step, done)
        if lane.held:
            self._order.want(lane, BARRIER + lane.isolate, step, False, lane.contender)
        if step.reply & SAFEPOINT_REQUESTED:
            lane.asleep = step
        if done:
            lane.parked, lane.contender = False, None
            self._enter(lane, "running", step)

    def _poll(self, step: Step) -> None:
        if step.reply and not step.reply & PARKED:
            self._paths["poll"].slow += 1
        else:
            self._fast_polls += 1
        lane = self._lanes[step.actor]
        if lane.held and not lane.parked:
            self._order.want(lane, BARRIER + lane.isolate, step, False)

    def _allocate(self, step: Step) -> None:
        if step.reply:
            self._count("allocation", step, True)

    def _slow_path(self, step: Step) -> None:
        function = str(step.function)
        self.slow_paths[function] = self.slow_paths.get(function, 0) + 1
        if function == _RETRY:
            self._paths["allocation"].slow += 1
            self._retrying.add(("allocation", step.actor))

    def _exit(self, step: Step) -> None:
        self._order.clocks.order(step)
        self.close(self._lanes[step.actor], step)

    def _enter_phase(self, step: Step) -> None:
        lane = self._lanes[step.actor]
        self._leave_phase(lane, step)
        lane.phase = step

    def _leave_phase(self, lane: Lane, step: Step) -> None:
        lane.charge_delay(step.t)
        if lane.phase:
            self._run.span("phase", lane, lane.phase, step, lane.phase_name)
            lane.phase = None

    def _job(self, step: Step) -> None:
        lane, tally, tier = self._lanes[step.actor], self._run.tally, str(step.tier)
        self._leave_phase(lane, step)
        if lane.job:
            self._leave_job(lane, lane.job, step)
        if step.stage == "execute":
            lane.job = step
        tally.stages[tier, str(step.stage)] += 1
        if step.reason and step.stage in _ENDINGS:
            tally.reasons[tier][f"{step.stage}: {step.reason}"] += 1

    def _deoptimize(self, step: Step) -> None:
        self._run.tally.deopts[str(step.function), str(step.reason), "", ""] += 1

    def _leave_job(self, lane: Lane, job: Step, step: Step) -> None:
        lane.job = None
        lane.time["compiling"] += step.t - job.t
        self._run.span("job", lane, job, step, str(job.tier), str(job.function))
        if not lane.main and not self._run.over:
            self._run.tally.jobs[str(job.tier)][step.t - job.t] += 1

    def close(self, lane: Lane, step: Step) -> None:
        self._leave_phase(lane, step)
        if lane.job:
            self._leave_job(lane, lane.job, step)
        self._enter(lane, lane.state, step)
        lane.since = None

    def paths(self) -> dict[str, Paths]:
        self._paths["poll"].fast = self._fast_polls
        return self._paths

    def times(self) -> list[ThreadTime]:
        lanes = sorted(self.all, key=lambda lane: (lane.isolate, not lane.main))
        return [ThreadTime(lane.name, *lane.time.values()) for lane in lanes]
