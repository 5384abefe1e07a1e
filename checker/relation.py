"""One thread's learned table, as a relation over its node and the cells that it touches."""

from .automaton import Node
from .model import Model, Stop
from .space import AND, NEXT, Set, Space

# Past this many diagram nodes, a thread's closure costs more than the steps that it saves.
_LARGEST_CLOSURE = 20_000


class Relation:
    def __init__(self, model: Model, space: Space, thread: int, *, hub: bool) -> None:
        self.model = model
        self.space = space
        self.thread = thread
        self._base = len(model.threads)
        cells = {self._base + node.cell for node in model.threads[thread].nodes}
        self.variables = tuple(v for v in space.widths if v == thread or v in cells)
        # One step of the thread; and any number of them, if that is affordable.
        self.step = space.nothing
        self._closure: Set | None = None if hub else self._frame(None) & space.unchanged(thread)
        self._closed = True
        # The states whose move is in the table, can be taken, and is a violation.
        self._known = space.nothing
        self.enabled = space.nothing
        self.stops = space.nothing
        # A move did not fit the variables. The search must start again with wider ones.
        self.outgrown = False
        self._absorbed = 0
        self._frames: dict[int, Set] = {}
        self._absorb()

    def at(self, node: Node, value: int | None = None) -> Set:
        """The states in which the thread is at this node, and its cell has this value."""
        here = self.space.equals(self.thread, node.index)
        if value is None or not node.cell:
            return here
        return here & self.space.equals(self._base + node.cell, value)

    def where(self, nodes: list[Node]) -> Set:
        return self.space.union(self.at(node) for node in nodes if self._fits(node, 0))

    def advance(self, states: Set) -> Set:
        """The states one step on."""
        self.learn(self.space.project(states, self.variables))
        return self.space.image(states, self.step, self.variables)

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
        self._close()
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

    def _close(self) -> None:
        if self._closure is None or self._closed:
            return
        closure, previous = self._closure | self.step, None
        while closure != previous:
            if closure.node_count() > _LARGEST_CLOSURE:
                self._closure = None
                return
            closure, previous = self.space.compose(closure, closure, self.variables), closure
        self._closure, self._closed = closure, True

    def learn(self, view: Set) -> None:
        space, nodes = self.space, self.model.threads[self.thread].nodes
        unknown = view & ~self._known
        if unknown == space.nothing:
            return
        by_cell: dict[int, list[Node]] = {}
        for (index,) in space.values(space.project(unknown, [self.thread]), [self.thread]):
            by_cell.setdefault(nodes[index].cell, []).append(nodes[index])
        for cell, here in by_cell.items():
            if not cell:
                for node in here:
                    self.model.moves(self.thread, node, 0)
                continue
            pair = [self.thread, self._base + cell]
            others = space.cube(tuple(v for v in self.variables if v not in pair))
            for index, value in space.values(
                unknown.apply_exists(AND, self.where(here), others), pair
            ):
                self.model.moves(self.thread, nodes[index], value)
        self._absorb()

    def _absorb(self) -> None:
        """Add the moves that the model has learned since last time."""
        space, learned = self.space, self.model.learned[self.thread]
        known, enabled, stops = [], [], []
        steps: dict[int, list[Set]] = {}
        for node, value in learned[self._absorbed :]:
            known.append(source := self.at(node, value))
            moves = node.moves[value]
            if isinstance(moves, Stop):
                stops.append(source)
                moves = []
            elif not moves:
                continue
            enabled.append(source)
            for after, new in moves:
                if self._fits(after, 0) and self._fits(node, new):
                    steps.setdefault(node.cell, []).append(source & self._becomes(node, after, new))
                else:
                    self.outgrown = True
        self._absorbed = len(learned)
        self._known |= space.union(known)
        self.enabled |= space.union(enabled)
        self.stops |= space.union(stops)
        for cell, parts in steps.items():
            if cell not in self._frames:
                self._frames[cell] = self._frame(self._base + cell)
            self.step |= space.union(parts) & self._frames[cell]
            self._closed = False

    def _becomes(self, node: Node, after: Node, new: int) -> Set:
        there = self.space.equals(self.thread, after.index, NEXT)
        return there & self.space.equals(self._base + node.cell, new, NEXT) if node.cell else there

    def _fits(self, node: Node, value: int) -> bool:
        cell = self._base + node.cell
        in_reach = not node.cell or (cell in self.variables and self.space.fits(cell, value))
        return in_reach and self.space.fits(self.thread, node.index)

    def _frame(self, changed: int | None) -> Set:
        """Every other cell keeps its value."""
        kept = (v for v in self.variables if v not in (self.thread, changed))
        return self.space.intersection(map(self.space.unchanged, kept))
