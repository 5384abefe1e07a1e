"""Search over sets of states. It suits wide models: many threads that seldom meet.

A set of states is one decision diagram, whose size follows how much the threads know of each other
and not how many states there are. Twelve compilers that each poll their own ThreadState have 10**15
states together, but the diagram is twelve small ones in a row.

Each thread's table is a `Relation`, and taking its image moves that thread in all states at once.
Whatever a thread can do alone is done first, to a fixed point, which keeps the diagrams near their
final and simplest shape. A *hub*, such as a main thread that flags every other, would undo that, so
it takes one step at a time in between. So for `stress`: all compilers run as far as they can; main
arms the barrier; they run again; main flags the first; it runs again; and so on.

No path is kept. Every state that was reached has a predecessor that was, so one can walk back.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..automaton import Edge
from ..contest import PAIR_WORK
from ..cycles import looping_pairs
from ..findings import Finding, Step
from ..model import Model, Position, Stop
from ..properties import When, fault, watched_variables
from ..small import Small
from .order import lay_out
from .relation import AnyStep, Relation, relations_of
from .space import NEXT, Set, Space
from .walk import Walk

_GARBAGE_NODES = 12_000_000
# An image of all threads' steps costs about as much as this many of one thread's.
_CROWD = 5


class Symbolic:
    def __init__(self, model: Model) -> None:
        self.model = model
        # Running totals: of states, and of what has been done, in the explicit search's look-ups.
        self.states = self.work = 0

    @property
    def covered(self) -> int:
        return self.states

    def _begin(self) -> None:
        layout = lay_out(self.model)
        self.space = Space(layout.widths)
        by_thread = [
            relations_of(self.model, self.space, thread, hub=thread in layout.hubs)
            for thread in range(len(self.model.names))
        ]
        self._hubs = [r for thread in layout.hubs for r in by_thread[thread]]
        self._others = [r for thread in reversed(layout.others) for r in by_thread[thread]]
        self.relations = [*self._hubs, *self._others]
        # For questions about a thread's position alone, any one of its relations will do.
        self._threads = [relations[0] for relations in by_thread]
        self._neighbours = {
            one: [two for two in self._others if not set(one.variables).isdisjoint(two.variables)]
            for one in self._others
        }
        crowded = self._hubs and len(self._others) > _CROWD
        self._any_step = AnyStep(self.space, self._others) if crowded else None
        self.reached = self.space.nothing
        self._racing = (0, self.space.nothing)
        self._collect_at, self._nodes_seen = _GARBAGE_NODES, 0
        self._pairs_seen = 0

    def search(self) -> Iterator[Finding | None]:
        """The first violation, if there is one, and None now and then."""
        while True:
            self._begin()
            for finding in self._explore():
                yield finding
                if finding:
                    return
            if not any(relation.outgrown for relation in self.relations):
                break
        self.states = self.space.count(self.reached, self.space.widths)
        if not self.model.goal and (trapped := self._trapped()) != self.space.nothing:
            yield Small(self.model).lasso(self._walk().to(self.space.pick(trapped)))

    def _explore(self) -> Iterator[Finding | None]:
        """Run the other threads to a fixed point before each step of a hub."""
        space, counted = self.space, 0
        frontier = space.intersection(space.equals(v, 0) for v in space.widths)
        disturbed = self._others
        while frontier != space.nothing:
            for states in self._saturate(frontier, disturbed):
                if self._tally():
                    self.states = max(self.states, counted + space.count(states, space.widths))
                yield None
            fresh = states & ~self.reached
            self.reached |= fresh
            frontier, touched = space.nothing, set[int]()
            for hub in self._hubs:
                frontier |= hub.advance(fresh, touched)
            # A thread that shares no cell with those steps has nothing new to do after them.
            disturbed = [other for other in self._others if not touched.isdisjoint(other.variables)]
            frontier &= ~self.reached
            counted += space.count(fresh, space.widths)
            self.states = max(self.states, counted)
            yield self._wrong(fresh)

    def _saturate(self, states: Set, disturbed: list[Relation]) -> Iterator[Set]:
        """Ever more states, until no thread but a hub can add to them, or one is a violation."""
        pending, nothing = set(disturbed), self.space.nothing
        yield states
        if self._any_step and len(disturbed) == 1:
            # When a hub has touched one thread, the others seldom have anything new to do.
            yield (states := disturbed[0].saturate(states))
            pending = set(self._others) if self._any_step.leaves(states) else set()
        while pending:
            for relation in filter(pending.__contains__, self._others):
                wider = relation.saturate(states)
                if wider != states:
                    states = wider
                    pending.update(self._neighbours[relation])
                pending.discard(relation)
                yield states
                if relation.stops != nothing and (states & relation.stops) != nothing:
                    return
            if self.model.has_racy_positions and (states & self._races()) != nothing:
                return

    def _tally(self) -> bool:
        """Note the work done. Returns whether it is time to count the states again."""
        self.model.pulse()
        manager, before = self.space.manager, self.work
        nodes = manager.approx_num_inner_nodes()
        pairs, self._pairs_seen = (
            len(self.model.learned) - self._pairs_seen,
            len(self.model.learned),
        )
        self.work += 8000 + 60 * max(0, nodes - self._nodes_seen) + PAIR_WORK * pairs
        self._nodes_seen = nodes
        if nodes > self._collect_at:
            manager.gc()
            self._nodes_seen = manager.num_inner_nodes()
            self._collect_at = max(_GARBAGE_NODES, 2 * self._nodes_seen)
        return (self.work**4).bit_length() > (before**4).bit_length()

    def _wrong(self, states: Set) -> Finding | None:
        space, model = self.space, self.model
        if finding := self._broken("always", states):
            return finding
        for relation in self.relations:
            if (
                relation.stops != space.nothing
                and (bad := states & relation.stops) != space.nothing
            ):
                state = space.pick(bad)
                position = model.positions[relation.thread][state[relation.thread]]
                stop = position.moves[state.get(model.variable(position), 0)]
                assert isinstance(stop, Stop)
                return Finding(
                    stop.verdict, [*self._walk().to(state), (position.thread, stop.choice)]
                )
        if model.goal:
            return None
        if model.has_racy_positions and (bad := states & self._races()) != space.nothing:
            return Finding("race", self._walk().to(space.pick(bad)))
        stuck = self._stuck(states)
        if stuck != space.nothing and (bad := stuck & ~self._resting()) != space.nothing:
            return Finding("deadlock", self._walk().to(space.pick(bad)))
        return self._broken("at_end", stuck)

    def _broken(self, when: When, states: Set) -> Finding | None:
        space, model, watched = self.space, self.model, None
        while getattr(model.process, when) and not model.goal and watched != len(model.watched):
            watched = len(model.watched)
            variables = [v for v in watched_variables(model) if v in space.widths]
            for values in space.values(space.project(states, variables), variables):
                known = dict(zip(variables, values, strict=True))
                stop = fault(model, when, [known.get(v, 0) for v in range(len(model.sizes()))])
                if watched != len(model.watched):  # It was shown too little of the state.
                    break
                if stop:
                    there = states & space.intersection(space.equals(*a) for a in known.items())
                    return Finding(stop.verdict, self._walk().to(space.pick(there)))
        return None

    def _walk(self) -> Walk:
        return Walk(self.model, self.space, self.reached)

    def _stuck(self, states: Set) -> Set:
        for relation in self.relations:
            if (states := states & ~relation.enabled) == self.space.nothing:
                break
        return states

    def _positions(self, relation: Relation) -> list[Position]:
        return self.model.positions[relation.thread]

    def _resting(self) -> Set:
        return self.space.intersection(
            r.where([each for each in self._positions(r) if each.resting]) for r in self._threads
        )

    def _races(self) -> Set:
        size = sum(map(len, self.model.positions))
        if self._racing[0] != size:
            racing = nothing = self.space.nothing
            # By cell: the states where some earlier thread accesses it, and where one writes it.
            earlier: dict[int, tuple[Set, Set]] = {}
            for relation in self._threads:
                racy: dict[int, list[Position]] = {}
                for position in self._positions(relation):
                    if position.racy:
                        racy.setdefault(position.cell, []).append(position)
                for cell, positions in racy.items():
                    uses = relation.where(positions)
                    writes = relation.where(
                        [p for p in positions if p.message and p.message.access == "write"]
                    )
                    used, written = earlier.get(cell, (nothing, nothing))
                    racing |= uses & written | writes & used
                    earlier[cell] = used | uses, written | writes
            self._racing = size, racing
        return self._racing[1]

    def _trapped(self) -> Set:
        """The states from which no run ends."""
        space = self.space
        pairs = [looping_pairs(self.model, thread) for thread in range(len(self._threads))]
        looping = [
            space.union(r.at(p, value) for p, value in pairs[r.thread] if p.cell in r.cells)
            for r in self.relations
        ]
        if all(loop == space.nothing for loop in looping):
            return space.nothing
        trapped = self.reached
        for relation, loop in zip(self.relations, looping, strict=True):
            trapped &= loop | ~relation.enabled
        trapped &= ~self._stuck(trapped)
        previous = None
        while trapped not in (previous, space.nothing):
            previous = trapped
            for relation in self.relations:
                self.model.pulse()
                trapped &= ~space.preimage(~trapped, relation.step, relation.variables)
        return trapped

    def reductions(self) -> list[str]:
        return []

    def count(self, variables: Sequence[int]) -> int:
        return self.space.count(self.space.project(self.reached, variables), variables)

    def pairs(self, thread: int, variable: int) -> set[tuple[int, int]]:
        both = self.space.project(self.reached, (thread, variable))
        return {(a, b) for a, b in self.space.values(both, (thread, variable))}

    def _ends(self) -> Set:
        """The threads' positions at the ends of runs, with one position for each result."""
        space = self.space
        ends = space.project(self._stuck(self.reached), range(len(self._threads)))
        for relation in self._threads:
            resting = [each for each in self._positions(relation) if each.resting]
            standing_for = {each.result: each.index for each in resting}
            if len(standing_for) < len(resting):
                merged = space.union(
                    relation.at(p) & space.equals(relation.thread, standing_for[p.result], NEXT)
                    for p in resting
                )
                ends = space.image(ends, merged, (relation.thread,))
        return ends

    def outcomes(self) -> int:
        return self.space.count(self._ends(), range(len(self._threads)))

    def results(self) -> Iterator[tuple[bytes, ...]]:
        for values in self.space.values(self._ends(), range(len(self._threads))):
            yield tuple(position.result for position in self.model.positions_in(values))

    def ways(self) -> Iterator[tuple[Edge, Callable[[], list[Step]]]]:
        walk = self._walk()

        def way(position: Position, value: int, choice: int) -> list[Step]:
            there = self.reached & self._threads[position.thread].at(position, value)
            return [*walk.to(self.space.pick(there)), (position.thread, choice)]

        for thread in range(len(self._threads)):
            for position, value, choice, move in reversed(list(self.model.steps(thread))):
                yield move.edge, partial(way, position, value, choice)
