"""A thread's learned table, as relations over its position and the cells that it touches."""

from ...protocol.cells import Cell
from ..model import Model, Position, Stop
from .space import AND, NEXT, Set, Space

# In diagram nodes.
_LARGEST_CLOSURE = 4000
# A relation must tell apart every combination of the cells that lie above its thread's position.
_MOST_COMBINATIONS = 1000


def relations_of(model: Model, space: Space, thread: int, *, hub: bool) -> list["Relation"]:
    """One relation if that stays small, and otherwise a few that share the thread's cells."""
    base, order = len(model.names), list(space.widths)
    touched = {position.cell for position in model.positions[thread]}
    if hub:  # It touches most variables, and one that it came to late would mean starting again.
        kinds = {Cell.of(model.cells[cell].name).kind for cell in touched} - {"life"}
        cells = (v - base for v in order if v > base)
        touched |= {cell for cell in cells if Cell.of(model.cells[cell].name).kind in kinds}
    above = [v - base for v in order[: order.index(thread)] if v - base in touched]
    groups, combinations = [{0, *touched} - set(above)], 1
    for cell in reversed(above):
        combinations *= len(model.cells[cell].values)
        if combinations > _MOST_COMBINATIONS:
            groups.append(set())
            combinations = len(model.cells[cell].values)
        groups[-1].add(cell)
    return [Relation(model, space, thread, cells, {0, *touched}, hub=hub) for cells in groups]


class Relation:
    """The thread's steps on `cells`, which are some of those `laid_out` for it."""

    def __init__(
        self,
        model: Model,
        space: Space,
        thread: int,
        cells: set[int],
        laid_out: set[int],
        *,
        hub: bool,
    ) -> None:
        self.model = model
        self.space = space
        self.thread = thread
        self.cells = cells
        self._laid_out = laid_out
        self._base = len(model.names)
        self.variables = tuple(v for v in space.widths if v == thread or v - self._base in cells)
        # One step of the thread; and any number of them, if that is affordable.
        self.step = space.nothing
        self._closure: Set | None = None if hub else self._frame(None) & space.unchanged(thread)
        self._closed = True
        # The states whose move is in the table, can be taken, and is a violation.
        self.known = space.nothing
        self.enabled = space.nothing
        self.stops = space.nothing
        # A move did not fit the variables. The search must start again with wider ones.
        self.outgrown = False
        self._absorbed = 0
        self._frames: dict[int, Set] = {}
        self._absorb()

    def at(self, position: Position, value: int | None = None) -> Set:
        """The states in which the thread is at this position, and its cell has this value."""
        here = self.space.equals(self.thread, position.index)
        if value is None or not position.cell:
            return here
        return here & self.space.equals(self._base + position.cell, value)

    def where(self, positions: list[Position]) -> Set:
        return self.space.union(
            self.at(position) for position in positions if self._fits(position, 0)
        )

    def advance(self, states: Set, touched: set[int]) -> Set:
        """The states one step on. Adds the variables of the cells that it used to `touched`."""
        view = self.space.project(states, self.variables)
        self.learn(view)
        touched.update(
            self._base + position.cell for position in self._positions_in(view & self.enabled)
        )
        return self.space.image(states, self.step, self.variables)

    def _positions_in(self, view: Set) -> list[Position]:
        space, positions = self.space, self.model.positions[self.thread]
        return [
            positions[i] for (i,) in space.values(space.project(view, [self.thread]), [self.thread])
        ]

    def saturate(self, states: Set) -> Set:
        """The states, and all that this thread can reach from them on its own."""
        space = self.space
        # Its view of the states is small, and whatever it does alone is really reachable.
        view = space.project(states, self.variables)
        while True:
            self.learn(view)
            wider = self._repeat(view)
            if wider == view or (view & self.stops) != space.nothing:
                break
            view = wider
        if not self._closed and self._closure is not None:
            self._close(states.node_count())
        return self._repeat(states)

    def _repeat(self, states: Set) -> Set:
        space = self.space
        if self._closure is not None and self._closed:
            return space.image(states, self._closure, self.variables)
        fresh = states
        while fresh != space.nothing:
            fresh = space.image(fresh, self.step, self.variables) & ~states
            states |= fresh
        return states

    def _close(self, size_of_states: int) -> None:
        """A closure turns many images of the states into one. That pays only while it is small."""
        assert self._closure is not None
        if size_of_states < self.step.node_count():
            return
        closure, previous = self._closure | self.step, None
        while closure != previous:
            if closure.node_count() > _LARGEST_CLOSURE:
                self._closure = None
                return
            closure, previous = self.space.compose(closure, closure, self.variables), closure
        self._closure, self._closed = closure, True

    def learn(self, view: Set) -> None:
        space, positions = self.space, self.model.positions[self.thread]
        unknown = view & ~self.known
        if unknown == space.nothing:
            return
        by_cell: dict[int, list[Position]] = {}
        for position in self._positions_in(unknown):
            by_cell.setdefault(position.cell, []).append(position)
        for cell, here in by_cell.items():
            if cell not in self.cells:
                self.known |= self.where(here)
                continue
            if not cell:
                for position in here:
                    self.model.moves(position, 0)
                continue
            pair = [self.thread, self._base + cell]
            others = space.cube(tuple(v for v in self.variables if v not in pair))
            for index, value in space.values(
                unknown.apply_exists(AND, self.where(here), others), pair
            ):
                self.model.moves(positions[index], value)
        self._absorb()

    def _absorb(self) -> None:
        """Add the moves that the model has learned since last time."""
        space, learned = self.space, self.model.learned
        known, enabled, stops = [], [], []
        steps: dict[int, list[Set]] = {}
        for position, value in learned[self._absorbed :]:
            if position.thread != self.thread or position.cell not in self.cells:
                continue
            known.append(source := self.at(position, value))
            moves = position.moves[value]
            if isinstance(moves, Stop):
                stops.append(source)
                moves = []
            elif not moves:
                continue
            enabled.append(source)
            for after, new, _ in moves:
                if self._fits(after, 0) and self._fits(position, new):
                    steps.setdefault(position.cell, []).append(
                        source & self._becomes(position, after, new)
                    )
                else:
                    self.outgrown = True
        self._absorbed = len(learned)
        self.known |= space.union(known)
        self.enabled |= space.union(enabled)
        self.stops |= space.union(stops)
        for cell, parts in steps.items():
            if cell not in self._frames:
                self._frames[cell] = self._frame(self._base + cell)
            self.step |= space.union(parts) & self._frames[cell]
            self._closed = False

    def _becomes(self, position: Position, after: Position, new: int) -> Set:
        there = self.space.equals(self.thread, after.index, NEXT)
        return (
            there & self.space.equals(self._base + position.cell, new, NEXT)
            if position.cell
            else there
        )

    def _fits(self, position: Position, value: int) -> bool:
        if position.cell not in self._laid_out or not self.space.fits(self.thread, position.index):
            return False
        return not position.cell or self.space.fits(self._base + position.cell, value)

    def _frame(self, changed: int | None) -> Set:
        """Every other cell keeps its value."""
        kept = (v for v in self.variables if v not in (self.thread, changed))
        return self.space.intersection(map(self.space.unchanged, kept))


class AnyStep:
    """One step of any of several relations. One image of it shows that all of them are done."""

    def __init__(self, space: Space, relations: list[Relation]) -> None:
        self._space = space
        used = {variable for relation in relations for variable in relation.variables}
        self._variables = tuple(variable for variable in space.widths if variable in used)
        self._included = dict.fromkeys(relations, space.nothing)
        self._frames: dict[Relation, Set] = {}
        self._step = space.nothing

    def leaves(self, states: Set) -> bool:
        """Whether some step leads out of these states."""
        space = self._space
        known = space.intersection(relation.known for relation in self._included)
        if (unknown := states & ~known) != space.nothing:
            for relation in self._included:
                relation.learn(space.project(unknown & ~relation.known, relation.variables))
        for relation, included in self._included.items():
            if relation.step != included:
                self._included[relation] = relation.step
                self._step |= relation.step & self._frame(relation)
        return (space.image(states, self._step, self._variables) & ~states) != space.nothing

    def _frame(self, relation: Relation) -> Set:
        if relation not in self._frames:
            others = (v for v in self._variables if v not in relation.variables)
            self._frames[relation] = self._space.intersection(map(self._space.unchanged, others))
        return self._frames[relation]
