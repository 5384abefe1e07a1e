"""Which waiting message is answered next: by a seed, by a plan, or by a trace.

An Order knows threads only by name, and does no I/O. scheduler.py asks it, and does as it says.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush, heapreplace
from itertools import pairwise, takewhile
from random import Random
from typing import NamedTuple

from ...protocol.errors import InputError, unknown
from ...protocol.values import Value
from ...traces.describe import cell_name, describe, printable
from ...traces.events import STALE, Event, thread_of

# For each strategy, the chance that a run has a quick pace. That lets the other threads catch up,
# and so undoes a priority.
STRATEGIES = {"random": 0.8, "pct": 0.15, "pos": 0.25, "level": 1}
# The note that a thread's message was kept waiting while time passed.
DELAYED = "delayed"
# For how many seconds in all a run's messages may be delayed.
MAX_DELAY = 0.1
# The most turns of the loop between two answers. It is reached only if some task spins.
UNTIL_IDLE = 32
# The pace at which the loop is idle before every answer. Any other is the seed of `turns_after`.
CALM = 0

_TURNS = (0, 0, 0, 1, 2, 4, UNTIL_IDLE, UNTIL_IDLE)
# A run draws one of each.
_CHANCES_OF_DELAY = (0, 1 / 16, 1 / 8, 1 / 3)
_CHANCES_OF_DEMOTION = (0, 1 / 64, 1 / 16, 1 / 8, 1 / 4)
# After this many steps those who wait are put first, or a thread that spins would starve them.
_LONGEST_LEADS = (64, 64, 256, 1024)
_CHANCE_OF_MORE_DELAY = 3 / 4


class Turn(NamedTuple):
    """Try a thread's message; or, with a `delay`, let that many seconds pass and ask again."""

    thread: str
    choice: int | None = None
    delay: float = 0
    # For a stale access, a trace gives no `choice`, but how many writes it missed.
    missed: int = 0


# How long each task that is in a `sleep` has asked for.
Sleeps = Callable[[], list[float]]


class Order:
    # How long to wait, in real seconds, for a thread whose turn it is.
    patience: float | None = None

    def __init__(self, pace: int | None) -> None:
        """With no `pace` the timing is left to the mailboxes, as in a run that has no Order."""
        self.pace = pace
        self._paces: dict[str, Random] = {}

    def turns_after(self, thread: str) -> int:
        """For how many turns the loop may run after this step. Other threads' steps have no say."""
        if not self.pace:
            return 0 if self.pace is None else UNTIL_IDLE
        if thread not in self._paces:
            self._paces[thread] = Random(f"{self.pace} {thread}")
        return self._paces[thread].choice(_TURNS)

    @property
    def params(self) -> dict[str, Value]:
        """What the trace's header says of it."""
        return {} if self.pace is None else {"pace": self.pace}

    def add(self, thread: str) -> None:
        """A thread's message has begun to wait."""
        raise NotImplementedError

    def pick(self, sleeps: Sleeps) -> Turn | None:
        """Asked only while some message waits. None holds them all back."""
        raise NotImplementedError

    def logged(self, thread: str, kind: str, cell: str, at: str) -> None:
        """A thread has added a step or a wait to the trace, in its turn or out of it."""

    def give_up(self) -> None:
        """Its `patience` has run out."""


class Shuffled(Order):
    """The seed decides. Messages wait in a heap, and the strategy gives each its rank.

    random  A random wait that has no memory, so each in the heap is as likely as any to be next.
    pct     Its thread's priority, so one thread gets far ahead, until it is demoted at random.
    pos     A priority of its own, so one message in n + 1 is passed by n others.
    level   About how many its thread has sent, so threads with the same code stay side by side.

    No decision depends on the length of other runs, so a seed means the same wherever it is used.
    """

    def __init__(
        self, seed: int, strategy: str | None = None, max_delay: float = MAX_DELAY
    ) -> None:
        if strategy not in (None, *STRATEGIES):
            raise unknown("strategy", str(strategy), STRATEGIES)
        self._strategy = strategy or [*STRATEGIES][seed % len(STRATEGIES)]
        self._random = random = Random(f"order {seed}")
        quick = random.random() < STRATEGIES[self._strategy]
        super().__init__(random.randrange(1, 10**6) if quick else CALM)
        self._chance_of_delay = random.choice(_CHANCES_OF_DELAY)
        self._chance_of_demotion = random.choice(_CHANCES_OF_DEMOTION)
        self._lead = self._longest_lead = random.choice(_LONGEST_LEADS)
        self._time_left = max_delay
        self._delayed: str | None = None
        self._waiting: list[tuple[float, str]] = []
        self._priorities: dict[str, float] = {}
        # The rank of the last message to be answered; and one that is behind all so far.
        self._now, self._last_place = 0.0, 1.0

    @property
    def params(self) -> dict[str, Value]:
        return super().params | {"shuffle": self._strategy}

    def add(self, thread: str) -> None:
        if self._strategy == "random":
            rank = self._now + self._random.expovariate(1)
        elif self._strategy == "pct":
            rank = self._priorities.setdefault(thread, self._random.random())
        elif self._strategy == "pos":
            rank = self._last_place - self._random.random()
        else:
            self._priorities[thread] = sent = max(
                self._priorities.get(thread, 0) + 1, self._now - 8
            )
            rank = sent + 2 * self._random.random()
        heappush(self._waiting, (rank, thread))

    def pick(self, sleeps: Sleeps) -> Turn:
        if delay := self._delay(sleeps):
            return delay
        random = self._random.random
        self._now, thread = heappop(self._waiting)
        if thread == self._delayed:
            self._delayed = None
        self._lead -= 1
        is_pct = self._strategy == "pct"
        if not self._lead or (is_pct and random() < self._chance_of_demotion):
            self._lead, self._last_place = self._longest_lead, self._last_place + 1
            if is_pct:
                self._priorities[thread] = self._last_place
        return Turn(thread)

    def _delay(self, sleeps: Sleeps) -> Turn | None:
        """Perhaps let a sleep end first. Its thread may then get ahead, and even sleep again."""
        thread, random = self._waiting[0][1], self._random.random
        if random() >= (
            _CHANCE_OF_MORE_DELAY if thread == self._delayed else self._chance_of_delay
        ):
            return None
        if not (short := sorted(each for each in sleeps() if 0 < each <= self._time_left)):
            return None
        seconds = self._random.choice(short)
        self._time_left, self._delayed = self._time_left - seconds, thread
        is_by_priority = self._strategy in ("pct", "pos")
        rank = self._last_place if is_by_priority else self._now + 8 * random()
        heapreplace(self._waiting, (rank, thread))
        return Turn(thread, delay=seconds)


class Guided(Order):
    """Follows a plan as far as it can, so the plan outlives edits to itself and to the code.

    The turn of a thread that is not waiting is passed over. Once the plan is used up, a thread goes
    on for a while, and then the one that has waited longest does.
    """

    def __init__(self, plan: Iterable[Turn], pace: int | None) -> None:
        super().__init__(pace)
        self._plan = deque(plan)
        self._waiting: dict[str, None] = {}
        self._latest, self._lead = "", 0

    def add(self, thread: str) -> None:
        self._waiting[thread] = None

    def pick(self, sleeps: Sleeps) -> Turn:
        while self._plan:
            turn = self._plan.popleft()
            if turn.delay:
                return (
                    turn if turn.thread in self._waiting else turn._replace(thread=self._oldest())
                )
            if turn.thread in self._waiting:
                return self._take(turn)
        stays = self._latest in self._waiting and self._lead < _LONGEST_LEADS[0]
        return self._take(Turn(self._latest if stays else self._oldest()))

    def _oldest(self) -> str:
        return next(iter(self._waiting))

    def _take(self, turn: Turn) -> Turn:
        del self._waiting[turn.thread]
        self._lead = self._lead + 1 if turn.thread == self._latest else 0
        self._latest = turn.thread
        return turn


class Replayed(Guided):
    """Holds each thread until its turn in a trace. Where the run departs from that, it says so."""

    def __init__(self, events: Sequence[Event]) -> None:
        super().__init__((), events[0]["params"].get("pace"))
        if self.pace is not None and type(self.pace) is not int:
            raise InputError(f"the trace's `pace` is {self.pace!r}, and not a whole number")
        times = [event["t"] for event in events if "t" in event]
        self.patience = 2 + 2e-6 * max((b - a for a, b in pairwise(times)), default=0)
        self._parting = ""
        # What the threads did until the run had its verdict. Both sides of a race stay pending.
        steps = [
            event | {"missed": before["missed"] if before["event"] == STALE else 0}
            for before, event in pairwise(e for e in events if "t" in e or e is events[0])
            if _is_step(event) or (self.pace is not None and _is_delay(event))
        ]
        self._steps = steps[: len([*takewhile(_is_allowed, steps)]) + 1]
        self._position = 0
        # A thread's last step, and some of its clean-up, are not held, and so may come early.
        self._early: set[int] = set()
        self._coming: dict[str, deque[int]] = {}
        for index, event in enumerate(self._steps):
            self._coming.setdefault(thread_of(event["actor"]), deque()).append(index)

    @property
    def plan(self) -> list[Turn]:
        return [_turn(event) for event in self._steps]

    @property
    def _next(self) -> Event | None:
        following = not self._parting and self._position < len(self._steps)
        return self._steps[self._position] if following else None

    def pick(self, sleeps: Sleeps) -> Turn | None:  # type: ignore[override]
        if (event := self._next) is None:
            return super().pick(sleeps)
        if (turn := _turn(event)).thread not in self._waiting or event["event"] == "pending":
            return None
        if not turn.delay:
            return self._take(turn)
        self._advance(turn.thread)
        return turn

    def logged(self, thread: str, kind: str, cell: str, at: str) -> None:
        if self._next is None or not self._coming.get(thread):
            return
        event = self._steps[self._coming[thread][0]]
        if (event.get("on", event["event"]), event.get("cell")) == (kind, cell):
            self._advance(thread)
        else:
            sent = f"{kind} on {cell_name(cell)}" if cell else kind
            self._part(event, f"sent {sent} ({at})")

    def give_up(self) -> None:
        if (event := self._next) is not None:
            self._part(event, "did not get there" if _is_allowed(event) else "did not fail")

    def parting(self, verdict: str) -> str:
        """Once the run has ended: where it left the trace, or ""."""
        event = self._next
        if event is not None and not (event["event"] == "pending" and verdict == "race"):
            self.give_up()
        return self._parting

    def _advance(self, thread: str) -> None:
        self._early.add(self._coming[thread].popleft())
        while self._position in self._early:
            self._early.remove(self._position)
            self._position += 1

    def _part(self, event: Event, instead: str) -> None:
        self._parting = printable(
            f"The runs part at event {event['seq']} of the trace, which is `{event['actor']}: "
            f"{describe(event)}` ({event['at']}). This time it {instead}."
        )


def _is_step(event: Event) -> bool:
    return "reply" in event or "violation" in event or event["event"] in ("blocked", "pending")


def _is_delay(event: Event) -> bool:
    return event["event"] == DELAYED and type(event.get("seconds")) is float


def _is_allowed(event: Event) -> bool:
    return "violation" not in event and event["event"] != "pending"


def _turn(event: Event) -> Turn:
    choice = event.get("reply", 0) if event["event"] == "Choose" else 0
    delay = event["seconds"] if event["event"] == DELAYED else 0
    return Turn(thread_of(event["actor"]), choice, delay, event["missed"])
