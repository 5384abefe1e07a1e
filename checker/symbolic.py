"""Search over sets of states. It suits wide models: many threads that seldom meet."""

from collections import deque
from collections.abc import Sequence

from ..protocol.errors import Verdict
from .automaton import Node
from .cycles import looping_pairs
from .explicit import Explicit, pack
from .findings import Finding, Step
from .layout import lay_out
from .model import Model, Stop
from .relation import Relation, relations_of
from .space import NEXT, Set, Space

_GARBAGE_NODES = 12_000_000

State = dict[int, int]


class Symbolic:
    def __init__(self, model: Model) -> None:
        self.model = model
        # A running total, for a search that is cut short.
        self.states = 0
        self._begin()

    def _begin(self) -> None:
        layout = lay_out(self.model)
        self.space = Space(layout.widths)
        by_thread = [
            relations_of(self.model, self.space, thread, hub=thread in layout.hubs)
            for thread in range(len(self.model.threads))
        ]
        self._hubs = [r for thread in layout.hubs for r in by_thread[thread]]
        self._others = [r for thread in reversed(layout.others) for r in by_thread[thread]]
        self.relations = [*self._hubs, *self._others]
        # For questions about a thread's node alone, any one of its relations will do.
        self._threads = [relations[0] for relations in by_thread]
        self._neighbours = {
            one: [two for two in self._others if not set(one.variables).isdisjoint(two.variables)]
            for one in self._others
        }
        self._start = self.space.intersection(self.space.equals(v, 0) for v in layout.widths)
        self.reached = self.space.nothing
        # While tracing a path back: every set reached so far, with the thread that added to it.
        self._rings: list[tuple[Set, int]] | None = None
        self._racing = (0, self.space.nothing)
        self._collect_at = _GARBAGE_NODES

    def search(self) -> Finding | None:
        while (found := self._explore()) is None and any(r.outgrown for r in self.relations):
            self._begin()
        if found is None:
            self.states = self.count()
            found = None if self.model.goal else self._trapped()
        return found and self._witness(*found)

    def _explore(self, target: Set | None = None) -> tuple[Verdict, Set] | None:
        """Run the other threads to a fixed point before each step of a hub."""
        space = self.space
        self.reached = space.nothing
        frontier, disturbed = self._start, self._others
        while frontier != space.nothing:
            fresh = self._saturate(frontier, disturbed, target) & ~self.reached
            self.reached |= fresh
            frontier, touched = space.nothing, set[int]()
            for hub in self._hubs:
                frontier |= hub.advance(fresh, touched)
                self._ring(frontier, hub)
            # A thread that shares no cell with those steps has nothing new to do after them.
            disturbed = [other for other in self._others if not touched.isdisjoint(other.variables)]
            frontier &= ~self.reached
            if target is None:
                if found := self._wrong(fresh):
                    return found
                self.states += space.count(fresh, space.widths)
            elif (target & fresh) != space.nothing:
                return None
        return None

    def _saturate(self, states: Set, disturbed: list[Relation], target: Set | None) -> Set:
        pending = set(disturbed)
        while pending:
            for relation in filter(pending.__contains__, self._others):
                wider = relation.saturate(states)
                if wider != states:
                    states = wider
                    self._ring(states, relation)
                    pending.update(self._neighbours[relation])
                pending.discard(relation)
                if (states & (relation.stops if target is None else target)) != self.space.nothing:
                    return states
                self._collect_garbage()
            racy = target is None and self.model.has_racy_nodes
            if racy and (states & self._races()) != self.space.nothing:
                break
        return states

    def _collect_garbage(self) -> None:
        manager = self.space.manager
        if manager.approx_num_inner_nodes() > self._collect_at:
            manager.gc()
            self._collect_at = max(_GARBAGE_NODES, 2 * manager.num_inner_nodes())

    def _wrong(self, states: Set) -> tuple[Verdict, Set] | None:
        nothing = self.space.nothing
        for relation in self.relations:
            if relation.stops != nothing and (bad := states & relation.stops) != nothing:
                return "invariant", bad  # The table says which verdict it really is.
        if self.model.goal:
            return None
        if self.model.has_racy_nodes and (bad := states & self._races()) != nothing:
            return "race", bad
        stuck = self._stuck(states)
        if stuck != nothing and (bad := stuck & ~self._resting()) != nothing:
            return "deadlock", bad
        return None

    def _stuck(self, states: Set) -> Set:
        for relation in self.relations:
            if (states := states & ~relation.enabled) == self.space.nothing:
                break
        return states

    def _nodes(self, relation: Relation) -> list[Node]:
        return self.model.threads[relation.thread].nodes

    def _resting(self) -> Set:
        return self.space.intersection(
            r.where([node for node in self._nodes(r) if node.resting]) for r in self._threads
        )

    def _races(self) -> Set:
        size = sum(len(thread.nodes) for thread in self.model.threads)
        if self._racing[0] != size:
            racing = nothing = self.space.nothing
            # By cell: the states where some earlier thread accesses it, and where one writes it.
            earlier: dict[int, tuple[Set, Set]] = {}
            for relation in self._threads:
                racy: dict[int, list[Node]] = {}
                for node in self._nodes(relation):
                    if node.racy:
                        racy.setdefault(node.cell, []).append(node)
                for cell, nodes in racy.items():
                    uses = relation.where(nodes)
                    writes = relation.where(
                        [n for n in nodes if n.message and n.message.access == "write"]
                    )
                    used, written = earlier.get(cell, (nothing, nothing))
                    racing |= uses & written | writes & used
                    earlier[cell] = used | uses, written | writes
            self._racing = size, racing
        return self._racing[1]

    def _trapped(self) -> tuple[Verdict, Set] | None:
        space = self.space
        pairs = [looping_pairs(self.model, thread) for thread in range(len(self._threads))]
        looping = [
            space.union(r.at(node, v) for node, v in pairs[r.thread] if node.cell in r.cells)
            for r in self.relations
        ]
        if all(loop == space.nothing for loop in looping):
            return None
        trapped = self.reached
        for relation, loop in zip(self.relations, looping, strict=True):
            trapped &= loop | ~relation.enabled
        trapped &= ~self._stuck(trapped)
        previous = None
        while trapped not in (previous, space.nothing):
            previous = trapped
            for relation in self.relations:
                trapped &= ~space.preimage(~trapped, relation.step, relation.variables)
        return None if trapped == space.nothing else ("livelock", trapped)

    def _ring(self, states: Set, relation: Relation) -> None:
        if self._rings is not None:
            self._rings.append((self._rings[-1][0] | states, relation.thread))

    def _witness(self, verdict: Verdict, bad: Set) -> Finding:
        """Search again, keeping every stage, and walk back through those from one bad state."""
        self._rings = [(self._start, -1)]
        self._explore(bad)
        first = next(both for ring, _ in self._rings if (both := ring & bad) != self.space.nothing)
        state = self.space.pick(first)
        steps = self._path(state)
        if verdict == "livelock":
            packed = pack([state.get(v, 0) for v in range(max(state) + 1)])
            return Explicit(self.model).lasso(packed, steps)
        base = len(self.model.threads)
        for thread, automaton in enumerate(self.model.threads):
            node = automaton.nodes[state[thread]]
            stop = node.moves.get(state.get(base + node.cell, 0))
            if verdict == "invariant" and isinstance(stop, Stop):
                return Finding(stop.verdict, [*steps, (thread, stop.choice)])
        return Finding(verdict, steps)

    def _path(self, state: State) -> list[Step]:
        assert self._rings is not None
        incoming: list[dict[int, list[tuple[Node, int, int, int]]]] = [{} for _ in self._threads]
        for thread, edges in enumerate(incoming):
            for node, value, choice, after, new in self.model.edges(thread):
                edges.setdefault(after.index, []).append((node, value, choice, new))
        steps: list[Step] = []
        for (earlier, _), (_, thread) in zip(self._rings[-2::-1], self._rings[:0:-1], strict=True):
            state, choices = self._back(state, thread, incoming[thread], earlier)
            steps[:0] = [(thread, choice) for choice in choices]
        return steps

    def _back(
        self,
        state: State,
        thread: int,
        incoming: dict[int, list[tuple[Node, int, int, int]]],
        earlier: Set,
    ) -> tuple[State, tuple[int, ...]]:
        """The nearest state in `earlier` from which this thread alone gets to `state`."""
        queue: deque[tuple[State, tuple[int, ...]]] = deque([(state, ())])
        seen = set()
        while not self.space.holds(earlier, queue[0][0]):
            state, choices = queue.popleft()
            for node, value, choice, new in incoming.get(state[thread], ()):
                cell = len(self._threads) + node.cell
                before = state | {thread: node.index} | ({cell: value} if node.cell else {})
                if state.get(cell, 0) == new and (key := tuple(before.values())) not in seen:
                    seen.add(key)
                    queue.append((before, (choice, *choices)))
        return queue[0]

    def count(self, variables: Sequence[int] | None = None) -> int:
        kept = self.space.widths if variables is None else variables
        return self.space.count(self.space.project(self.reached, kept), kept)

    def pairs(self, first: int, second: int) -> set[tuple[int, int]]:
        both = self.space.project(self.reached, (first, second))
        return {(a, b) for a, b in self.space.values(both, (first, second))}

    def outcomes(self) -> int:
        space, threads = self.space, range(len(self._threads))
        ends = space.project(self._stuck(self.reached), threads)
        for relation in self._threads:
            # A thread can be idle at several nodes, and they all have the same result.
            resting = [node for node in self._nodes(relation) if node.resting]
            standing_for = {node.result: node.index for node in resting}
            if len(standing_for) < len(resting):
                merged = space.union(
                    relation.at(n) & space.equals(relation.thread, standing_for[n.result], NEXT)
                    for n in resting
                )
                ends = space.image(ends, merged, (relation.thread,))
        return space.count(ends, threads)
