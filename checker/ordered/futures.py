"""What each thread may yet do, and so which other threads a step has to reckon with.

A thread's automaton has a node for each state of its locals, and new ones keep appearing. So nodes
that send the same kind of message to the same cell from the same line count as one *location*. The
graph of locations is soon complete. An edge that it lacks raises Unforeseen.
"""

from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from ...protocol.cells import Cell
from ...protocol.lifecycle import Exit, Join
from ...protocol.memory.uses import Foresight, Use, role_of
from ...protocol.mutex import Lock, Unlock
from ...protocol.variables import WaitUntil, WaitWhile
from ..model import Position
from .model import OrderedModel, Unforeseen

# A cell and a way of touching it. A step *needs* the threads whose future *has* such a mark.
Mark: TypeAlias = tuple[str, str]
_WATCHED: Mark = "", "watched"


class Future(NamedTuple):
    uses: frozenset[Use]
    marks: frozenset[Mark]


class Location:
    __slots__ = (
        "future",
        "is_watched",
        "marks",
        "may_wait",
        "needs",
        "only_reads",
        "position",
        "successors",
    )

    def __init__(self, model: OrderedModel, position: Position, watched: frozenset[str]) -> None:
        self.position = position
        self.successors: set[Location] = set()
        self.future = Future(frozenset(), frozenset())
        self.marks: frozenset[Mark] = frozenset()
        self.needs: frozenset[Mark] = frozenset()
        # No step of another thread has to come after it, unless it turns out to store.
        self.only_reads = True
        self.is_watched = self.may_wait = False
        message: Any = position.message
        if message is None or not (cell := message.cell):
            return
        role, standard = role_of(message), model.is_standard(message)
        self.may_wait = (
            role == "other" or not standard or isinstance(message, WaitUntil | WaitWhile)
        )
        marks, needs = set(), set()
        if role == "other":
            looks = standard and message.read_only and not message.channels()[1]
            marks.add((cell, "touches"))
            if not looks:
                marks.add((cell, "writes"))
            if not (standard and type(message) in (Lock, Unlock)):
                marks.add((cell, "tries"))
            if not (standard and type(message) is Exit):
                unlocks = standard and type(message) is Unlock
                needs.add((cell, "writes" if looks else "tries" if unlocks else "touches"))
        self.only_reads = role not in ("other", "free")
        if role in ("store", "update", "write", "free"):
            marks.add((cell, "writes"))
        if role in ("load", "update") or isinstance(message, WaitUntil | WaitWhile):
            needs.add((cell, "writes"))
        if cell in watched and role not in ("load", "read"):
            marks.add(_WATCHED)
            needs.add(_WATCHED)
            self.only_reads, self.is_watched = False, True
        self.marks, self.needs = frozenset(marks), frozenset(needs)


class Futures:
    """`watched` are the cells that a property reads, whose writes have to keep their order."""

    def __init__(self, model: OrderedModel, watched: frozenset[str]) -> None:
        self._model = model
        self._watched = watched
        self._by_key: dict[Hashable, Location] = {}
        self.locations: dict[Position, Location] = {}
        for positions in model.positions:
            for position in positions:
                nodes = (edge.after for edge in position.node.edges.values() if edge.after)
                afters = (model.position(position.thread, node) for node in nodes)
                self._locate(position).successors.update(map(self._locate, afters))
        for location in self._by_key.values():
            ahead = reachable(location)
            uses = (model.uses.get(each.position, ()) for each in ahead)
            marks = (each.marks for each in ahead)
            location.future = Future(frozenset().union(*uses), frozenset().union(*marks))
        self._last_channels = self._find_last_channels()
        self.foresight = cache(self._foresight)

    def after(self, location: Location, position: Position) -> Location:
        """The location of a position that follows another's."""
        found = self.locations.get(position) or self._locate(position)
        if found is not location and found not in location.successors:
            raise Unforeseen
        return found

    def _locate(self, position: Position) -> Location:
        message = position.message
        step = message and (type(message), message.cell, self._model.uses[position])
        key = position.thread, message and position.node.site, step
        if key not in self._by_key:
            self._by_key[key] = Location(self._model, position, self._watched)
        self.locations[position] = self._by_key[key]
        return self._by_key[key]

    def _foresight(self, futures: tuple[frozenset[Use], ...]) -> Foresight:
        return Foresight(frozenset().union(*futures), self._last_channels)

    def _find_last_channels(self) -> set[str]:
        """Those after which no thread touches an atomic variable, or passes on what it knows."""
        acquirers: dict[str, list[Location]] = {}
        for location in self._by_key.values():
            for channel in _channels(location)[0]:
                acquirers.setdefault(channel, []).append(location)

        def only_checks(location: Location) -> bool:
            message = location.position.message
            plain = message is None or role_of(message) in ("read", "write", "free", "other")
            told = (each for name in _channels(location)[1] for each in acquirers.get(name, ()))
            return plain and all(each.position.thread == location.position.thread for each in told)

        return {
            channel
            for channel, locations in acquirers.items()
            if all(only_checks(each) for location in locations for each in reachable(location))
        }

    def only_awaited(self) -> set[str]:
        """The variables that are loaded only to wait for a given value."""
        loads = [p.message for p in self.locations if p.message and role_of(p.message) == "load"]
        awaited = {load.cell for load in loads if isinstance(load, WaitUntil)}
        return awaited - {load.cell for load in loads if not isinstance(load, WaitUntil)}

    def interchangeable(self) -> Iterator[list[int]]:
        """Groups of twins that share only variables, end alike, and are only joined all at once."""
        model = self._model
        groups: dict[object, list[int]] = {}
        for thread, automaton in enumerate(model.automata):
            groups.setdefault(automaton, []).append(thread)
        for group in groups.values():
            names = {model.names[thread] for thread in group}
            results = {p.result for t in group for p in model.positions[t] if p.message is None}
            if len(group) > 1 and len(results) < 2:  # noqa: SIM102
                if all(self._is_blind(each, group, names) for each in self._by_key.values()):
                    yield group

    def _is_blind(self, location: Location, group: list[int], names: set[str]) -> bool:
        """Whether a location does nothing to tell these threads apart."""
        position = location.position
        if (message := position.message) is None:
            return True
        if position.thread in group:
            return type(message) is Exit or role_of(message) != "other" or not message.cell
        if Cell.of(message.cell).thread not in names:
            return True
        if type(message) is not Join:
            return False
        # Only the first of a row of joins is judged: the others must all follow it at once.
        before = (each for each in self._by_key.values() if location in each.successors)
        if location is not self.locations[self._model.positions[position.thread][0]] and all(
            _joined(each) in names for each in before
        ):
            return True
        left = set(names)
        while (name := _joined(location)) in left:
            left.remove(name)
            if left and len(location.successors) != 1:
                return False
            location = next(iter(location.successors), location)
        return not left


def _channels(location: Location) -> tuple[tuple[str, ...], tuple[str, ...]]:
    message = location.position.message
    return message.channels() if message and role_of(message) == "other" else ((), ())


def _joined(location: Location) -> str | None:
    message = location.position.message
    return Cell.of(message.cell).thread if type(message) is Join else None


def reachable(start: Location) -> Iterable[Location]:
    found, pending = {start}, [start]
    for location in pending:
        pending += (fresh := location.successors - found)
        found |= fresh
    return found
