"""The steps of weak memory: the ways in which a thread may take one, and what each way changes.

`views.py` explains the state. A load may read any write that its thread has not seen overwritten,
and a store may take its place after any such write. An update does both, at one write.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..lifecycle import Exit
from ..message import NO_CELL, Answer, Message
from ..orders import ACQUIRING, RELEASING
from ..values import PLAIN, Value, canonical
from ..variables import Again
from .uses import Foresight, Role, always_stores, order_of, role_of, stores
from .views import (
    ACQUIRABLE,
    CHANNEL,
    CURRENT,
    ELSEWHERE,
    FENCED,
    FENCES,
    READ,
    TO_ACCESS,
    TO_FENCE,
    TO_LATER_READER,
    TO_READER,
    TO_WRITE,
    VARIABLES,
    WRITTEN,
    Accessed,
    Origin,
    Stored,
    Views,
)

# Without foresight, further variables share these lanes. That rules out a few legal runs, and lets
# in no illegal one.
_LANES = 24
# No step misses more writes than this. Where one could, the checker has no proof.
MAX_BEHIND = 32
_ATOMIC = ("load", "store", "update")


class Way(NamedTuple):
    # How many of the variable's remembered writes are newer than the one that it meets.
    behind: int
    # What the rule gives for that write's value.
    new: Value
    reply: Value


class Memory(Views):
    def __init__(self, foresight: Foresight | None = None) -> None:
        sequential = foresight.sequential if foresight else ()
        super().__init__(len(sequential) if foresight else _LANES)
        self.foresight = foresight
        self.lanes = {cell: VARIABLES + 2 * number for number, cell in enumerate(sequential)}

    def admit(self, thread: str) -> None:
        """Add a thread, which comes after all that has happened."""
        self.threads.add(thread)
        if self.blocks:
            self.views[thread, CURRENT] = self.masks.seen & (1 << self.blocks * self.width) - 1

    def dismiss(self, thread: str) -> None:
        self.threads.discard(thread)
        self.last.pop(thread, None)
        for part in (CURRENT, ACQUIRABLE, FENCED):
            self.views.pop((thread, part), None)

    def rival(self, thread: str, message: Message) -> Accessed | None:
        """An earlier access that conflicts with this one, and does not happen before it."""
        if accesses := self.accesses.get(message.cell):
            view = self.views.get((thread, CURRENT), 0)
            writes = role_of(message) in ("write", "free")
            for access in accesses:
                if (writes or access.wrote) and not view >> access.block & 1:
                    return access
        return None

    def ways(
        self, thread: str, message: Message, latest: Value, rule: Callable[[Message, Value], Answer]
    ) -> list[Way]:
        """Every way to take a step, the one that meets the latest value first; none if it waits."""
        answer = rule(message, latest)
        ways = [] if answer is None else [Way(0, *answer)]
        writes = self.writes.get(message.cell)
        if not writes or (role := role_of(message)) not in _ATOMIC:
            return ways
        view = self._entered(thread, message.cell)
        sure = always_stores(message)
        for behind in range(1, min(len(writes), MAX_BEHIND + 1)):
            met, missed = writes[-1 - behind], writes[-behind]
            if view >> missed.block & 1:
                break
            if missed.adjacent and sure:
                continue
            if self._closes_cycle(view, message, role, met, missed, sure):
                continue
            if (stale := rule(message, met.value)) is None:
                continue
            if (
                not sure
                and stores(message, met.value, *stale)
                and (missed.adjacent or self._closes_cycle(view, message, role, met, missed, True))
            ):
                continue
            ways.append(Way(behind, *stale))
        if ways and answer is None:
            # A wait may sleep through the value that it wants. Then it has to go on waiting.
            ways.insert(0, Way(0, latest, Again()))
        return ways

    def missed(self, cell: str, way: Way) -> int:
        """How many writes come after the one that a way meets."""
        return sum(write.weight for write in self.writes[cell][-way.behind :]) if way.behind else 0

    def take(
        self, thread: str, message: Message, latest: Value, way: Way, site: Any = None
    ) -> Value:
        """Take a step. Returns the latest value of its cell."""
        role, cell = role_of(message), message.cell
        if role == "other":
            self._synchronise(thread, message, way.reply)
            if type(message) is Exit:
                self.dismiss(thread)
            return way.new
        if role == "fence":
            self._fence(thread, order_of(message))
            return way.new
        self.views[thread, CURRENT] = self._entered(thread, cell)
        self.last[thread], origin = cell, (thread, site)
        if role not in _ATOMIC or not self.foresight or self.foresight.users(cell).plain_writers:
            self._note_access(thread, cell, role in ("write", "free"), site)
        if role in _ATOMIC:
            self._access(thread, message, role, latest, way, origin)
        elif role != "read":
            self.writes.pop(cell, None)
        return latest if way.behind else way.new

    def _entered(self, thread: str, cell: str) -> int:
        """The thread's view as it begins an event."""
        view, lane = self.views.get((thread, CURRENT), 0), self.masks.lane
        earlier = view >> TO_ACCESS & lane
        if self.last.get(thread) != cell:
            earlier |= view >> ELSEWHERE & lane
            view |= earlier << TO_ACCESS | earlier << ELSEWHERE
        return view | earlier << TO_FENCE

    def _lane_of(self, cell: str) -> int:
        return self.lanes.setdefault(cell, VARIABLES + 2 * (len(self.lanes) % _LANES))

    def _before_access(self, view: int, cell: str, met: Stored, wrote: bool) -> int:
        """The tokens that lead to a seq_cst access."""
        tokens = view >> FENCES | view >> TO_ACCESS | view >> self._lane_of(cell)
        return (tokens | met.view >> TO_WRITE if wrote else tokens) & self.masks.lane

    def _closes_cycle(
        self, view: int, message: Message, role: Role, met: Stored, missed: Stored, wrote: bool
    ) -> bool:
        order = order_of(message)
        if role != "store" and order in ACQUIRING:
            view |= met.view & self.masks.carried
        if view >> FENCES + missed.block + READ & 1:
            return True
        if order != "seq_cst":
            return False
        tokens = self._before_access(view, message.cell, met, wrote)
        return bool(tokens >> missed.block + WRITTEN & 1)

    def _access(
        self, thread: str, message: Message, role: Role, latest: Value, way: Way, origin: Origin
    ) -> None:
        cell, order, views = message.cell, order_of(message), self.views
        if (writes := self.writes.get(cell)) is None:
            writes = self.writes[cell] = [Stored(0, latest, _key(latest), 0, False)]
        index = len(writes) - 1 - way.behind
        met = writes[index]
        wrote = stores(message, met.value, way.new, way.reply)
        if wrote:
            index += 1
            self._insert(writes, index, way.new, role == "update", origin)
        lane, carried = self.masks.lane, self.masks.carried

        view = views[thread, CURRENT]
        if role != "store" and order in ACQUIRING:
            view |= met.view & carried
        elif role != "store":
            views[thread, ACQUIRABLE] = views.get((thread, ACQUIRABLE), 0) | met.view & carried
        passed = sum(1 << write.block for write in writes[1 : index + 1])
        # A later fence of this thread is among the events that these tokens stand for.
        tokens = passed << READ | (passed << WRITTEN if wrote else 0)
        to_fence = tokens | met.view >> (TO_WRITE if wrote else TO_READER) & lane
        view |= passed | to_fence << TO_FENCE
        to_access = 0
        if order == "seq_cst":
            to_access = self._before_access(view, cell, met, wrote) | (tokens if wrote else 0)
            view |= to_access << TO_ACCESS | to_access << self._lane_of(cell)
        views[thread, CURRENT] = view

        fences = view >> FENCES & lane
        if wrote:
            released = view if order in RELEASING else views.get((thread, FENCED), 0)
            if role == "update":
                released |= met.view  # It continues the release sequence of the write it reads.
            coherent = met.view >> TO_LATER_READER & lane | fences
            inherited = met.view & lane << TO_WRITE | coherent << TO_LATER_READER
            writes[index].view = released & carried & ~passed | inherited | coherent << TO_READER
        self._precede(writes[index:], fences, to_access)

    def _precede(self, writes: list[Stored], fences: int, to_access: int) -> None:
        """Add the edges from an access to the first of these writes, and from earlier fences."""
        marks = (fences | to_access) << TO_WRITE | fences << TO_LATER_READER
        writes[0].view |= marks
        for write in writes[1:]:
            write.view |= marks | fences << TO_READER
        if len(writes) > 1:
            self._lead_back(fences, writes[1].block + READ)
            self._lead_back(to_access, writes[1].block + WRITTEN)

    def _insert(
        self, writes: list[Stored], index: int, value: Value, adjacent: bool, origin: Origin
    ) -> None:
        block, self.made = self.new_block(), self.made + 1
        if index < len(writes):
            # Whoever is past the next write is past this one too.
            following, bits = writes[index].block, (1 << self.width) - 1
            self.rewrite(lambda view: view | (view >> following & bits) << block)
        writes.insert(index, Stored(block, value, _key(value), 0, adjacent, 1, origin))

    def _lead_back(self, tokens: int, token: int) -> None:
        """Add an edge to a token: each lane that it leads to, these tokens now lead to."""
        if tokens:
            starts = self.masks.starts
            self.rewrite(lambda view: view | tokens * (view >> token & starts))

    def _note_access(self, thread: str, cell: str, wrote: bool, site: Any) -> None:
        """What happens after this access happens after the reads that it knows of."""
        view, block = self.views[thread, CURRENT], self.new_block()
        earlier = () if wrote else self.accesses.get(cell, ())
        kept = [each for each in earlier if each.wrote or not view >> each.block & 1]
        self.accesses[cell] = [*kept, Accessed(block, wrote, thread, site)]
        self.views[thread, CURRENT] = view | 1 << block

    def _fence(self, thread: str, order: str) -> None:
        if order == "relaxed":
            return
        view = self._entered(thread, NO_CELL)
        self.last.pop(thread, None)
        if order in ACQUIRING:
            view |= self.views.pop((thread, ACQUIRABLE), 0)
        if order == "seq_cst":
            view |= (view >> TO_FENCE & self.masks.lane) << FENCES
        if order in RELEASING:
            self.views[thread, FENCED] = view & self.masks.carried
        self.views[thread, CURRENT] = view

    def _synchronise(self, thread: str, message: Message, reply: Value) -> None:
        acquired, released = message.channels()
        if not (acquired or released) or (reply is False and message.may_fail):
            return
        views, view = self.views, self._entered(thread, NO_CELL)
        self.last.pop(thread, None)
        for channel in acquired:
            view |= views.get((channel, CHANNEL), 0)
        for channel in released:
            views[channel, CHANNEL] = views.get((channel, CHANNEL), 0) | view & self.masks.carried
        views[thread, CURRENT] = view


def _key(value: Value) -> object:
    return (type(value), value) if type(value) in PLAIN else canonical(value)
