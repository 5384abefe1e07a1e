"""Symmetry: finding threads that are interchangeable, so that a search stores one order of them.

Threads may own cells, and store their numbers in cells, so exchanging two must also exchange cells
and values. Nothing here knows which. A `Swap` guesses only that threads a and b trade places, and
derives the rest by running the tables in lockstep. An *atom* is a variable with one value. If

    a's first step takes tail=None to tail=0, and b's takes tail=None to tail=1,

then the atom tail=0 must map to tail=1, and the two positions that follow to each other. Every pair
that the search uses is checked against its image in this way, and the first contradiction raises
`Asymmetric`. So a symmetry that lasts to the end of a search has been proved for all of it.

A thread that joins the others one by one tells them apart, but learns nothing until the last has
ended. So it is *held* until then, and the search goes on from there without symmetry.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import factorial, prod
from typing import TypeAlias

from ..actors.faults import place
from ..protocol.cells import Cell
from ..protocol.lifecycle import Join
from .model import Model, Pair, Position, Stop, onward

Atom: TypeAlias = tuple[int, int]
# The variables that are not zero in the state from which a search starts.
Seed: TypeAlias = dict[int, int]


class Asymmetric(Exception):
    def __init__(self, threads: tuple[int, int], position: Position) -> None:
        self.threads = threads
        self.position = position

    def explain(self, model: Model) -> str:
        a, b = (model.names[thread] for thread in self.threads)
        who = model.names[self.position.thread]
        return f"{who!r} tells {a!r} from {b!r} at {place(self.position.node.site)}"


def joined_by(model: Model, position: Position) -> int | None:
    """The thread that this position waits to join, if it does."""
    if type(message := position.message) is Join and model.is_standard(message):
        return model.numbers.get(Cell.of(message.cell).label)
    return None


class Swap:
    """What exchanging two threads does to every atom that has been met."""

    def __init__(self, model: Model, a: int, b: int, seed: Seed, held: frozenset[int]) -> None:
        self.threads = a, b
        self.atoms: dict[Atom, Atom] = {}
        self.variables: dict[int, int] = {}
        self._model = model
        self._seed = seed
        self._held = held
        for thread, positions in enumerate(model.positions):
            other = self.variables[thread] = self.thread(thread)
            first = positions[seed.get(thread, 0)]
            self._bind_positions(first, model.positions[other][seed.get(other, 0)])

    def thread(self, thread: int) -> int:
        a, b = self.threads
        return b if thread == a else a if thread == b else thread

    def image(self, position: Position, value: int) -> Pair:
        """The pair that corresponds to one, once their moves are shown to correspond too."""
        model, atoms = self._model, self.atoms
        thread, index = atoms[position.thread, position.index]
        other, variable = model.positions[thread][index], model.variable(position)
        other_variable, other_value = atoms[variable, value]
        moves, others = model.moves(position, value), model.moves(other, other_value)
        if isinstance(moves, Stop) or isinstance(others, Stop):
            if moves[:1] != others[:1]:
                raise Asymmetric(self.threads, position)
        elif len(moves) != len(others):
            raise Asymmetric(self.threads, position)
        else:
            for (after, new, _), (other_after, other_new, _) in zip(moves, others, strict=True):
                self._bind((variable, new), (other_variable, other_new), position)
                self._bind_positions(after, other_after)
        return other, other_value

    def _bind(self, atom: Atom, other: Atom, position: Position) -> bool:
        if self.atoms.get(atom) == other:
            return False
        if atom in self.atoms or other in self.atoms:
            raise Asymmetric(self.threads, position)
        self.atoms[atom], self.atoms[other] = other, atom
        return True

    def _bind_positions(self, one: Position, other: Position) -> None:
        if not self._bind((one.thread, one.index), (other.thread, other.index), one):
            return
        if self._role(one) != self._role(other):
            raise Asymmetric(self.threads, one)
        if one.message is not None and joined_by(self._model, one) not in self._held:
            a, b = self._model.variable(one), self._model.variable(other)
            self._bind((a, self._seed.get(a, 0)), (b, self._seed.get(b, 0)), one)
            self.variables[a], self.variables[b] = b, a

    def _role(self, position: Position) -> object:
        if (message := position.message) is None:
            return None
        held = joined_by(self._model, position) in self._held
        racing = position.racy and message.access
        return position.resting, position.node.parked, racing, held, Cell.of(message.cell).kind


class Symmetry:
    """Classes of interchangeable threads. Swapping neighbours in a class gives every order."""

    def __init__(self, model: Model, classes: list[list[int]], seed: Seed) -> None:
        self.classes = classes
        self.seed = seed
        self.members = [thread for each in classes for thread in each]
        self.held = held_threads(model, classes)
        self.swaps = [
            Swap(model, a, b, seed, self.held) for each in classes for a, b in pairwise(each)
        ]
        # Each pair that has been checked, and the pair and swap that first led to it.
        self.derived: dict[Pair, tuple[Pair, Swap] | None] = {}

    def close(self, pair: Pair) -> None:
        """Check a pair that the search has met, and all of its images."""
        if pair in self.derived:
            return
        self.derived[pair] = None
        pending = [pair]
        for pair in pending:
            for swap in self.swaps:
                if (image := swap.image(*pair)) not in self.derived:
                    self.derived[image] = pair, swap
                    pending.append(image)

    def orbits(self, rows: Iterable[Sequence[Atom]]) -> set[frozenset[Atom]]:
        """Parts of states, with every image of each."""
        found = set(map(frozenset, rows))
        pending = list(found)
        for row in pending:
            for swap in self.swaps:
                if (image := frozenset([swap.atoms.get(a, a) for a in row])) not in found:
                    found.add(image)
                    pending.append(image)
        return found

    def arrangements(self, rows: Iterable[Sequence[bytes]]) -> int:
        """How many distinct rows there are once the entries of each class may be in any order."""
        members, total = set(self.members), 0
        for _, *classes in {
            (
                tuple(entry for thread, entry in enumerate(row) if thread not in members),
                *(tuple(sorted(row[thread] for thread in each)) for each in self.classes),
            )
            for row in rows
        }:
            total += prod(
                factorial(len(each)) // prod(map(factorial, Counter(each).values()))
                for each in classes
            )
        return total


def held_threads(model: Model, classes: list[list[int]]) -> frozenset[int]:
    """The members of each class that somebody joins."""
    joined = {joined_by(model, p) for positions in model.positions for p in positions}
    return frozenset(t for each in classes if not joined.isdisjoint(each) for t in each)


def may_hold(model: Model, held: frozenset[int]) -> bool:
    """Whether a thread that joins one of these does nothing but join until it has them all."""
    pending: list[tuple[Position, frozenset[int]]] = [(p[0], frozenset()) for p in model.positions]
    seen = set(pending)
    while pending and held:
        position, joined = pending.pop()
        other = joined_by(model, position)
        if (joined and other is None) or (other in held and position.thread in held):
            return False
        joined |= held & {other}
        for moves in position.moves.values() if joined != held else ():
            if isinstance(moves, Stop) and joined:
                return False
            fresh = {(move.after, joined) for move in onward(moves)} - seen
            seen |= fresh
            pending += fresh
    return True


def find_classes(
    model: Model, candidates: list[list[int]], seed: Seed, runs: list[list[Pair]]
) -> list[list[int]]:
    """Split groups of threads into classes that some runs from the seed do not tell apart."""
    found = []
    for group in candidates:
        held, classes = held_threads(model, [group]), list[list[int]]()
        for thread in group:
            fitting = (c for c in classes if not objection(model, c[-1], thread, seed, held, runs))
            if (home := next(fitting, None)) is None:
                classes.append(home := [])
            home.append(thread)
        found += [each for each in classes if len(each) > 1]
    found.sort(key=len, reverse=True)
    while not may_hold(model, held := held_threads(model, found)):
        found.remove(next(each for each in reversed(found) if each[0] in held))
    return found


def objection(
    model: Model, a: int, b: int, seed: Seed, held: frozenset[int], runs: list[list[Pair]]
) -> Asymmetric | None:
    """The first thing in these runs that tells two threads apart."""
    try:
        swap = Swap(model, a, b, seed, held)
        for run in runs:
            waiting = set()
            for position, value in run:
                if joined_by(model, position) in held:
                    waiting.add(position.thread)
                if position.thread not in waiting:
                    swap.image(position, value)
    except Asymmetric as asymmetric:
        return asymmetric
    except KeyError:  # The run has gone past the point at which a joiner would be let go.
        return None
    return None
