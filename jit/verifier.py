"""Checks a graph against the rules of all models, and against those of its own."""

from collections import Counter
from itertools import combinations

from . import operators as ops
from .cfg import Block, Cfg
from .graph import Graph, Node, closes_loop
from .memory_ssa import IO, MEMORY, variable_of
from .models import FIXED, PINNED, READS, WRITES, Model
from .operators import Sort
from .passes.parallelize import are_independent
from .passes.peeling import dependents
from .scheduler import schedule

_YIELDS_VALUE = frozenset({Sort.LEAF, Sort.PURE, Sort.CHECK, Sort.LOAD, Sort.ALLOCATE, Sort.CALL})
_ORDERED = frozenset({Sort.PURE, Sort.LOAD, Sort.STORE, Sort.CHECK, Sort.ALLOCATE, Sort.CALL})

States = dict[str, Node | None]  # None where paths disagree and no phi joins them.


class VerificationError(Exception):
    """The compiler broke its own graph."""


def _require(condition: object, node: Node, rule: str) -> None:
    if not condition:
        raise VerificationError(f"{node}: {rule}")


def verify(graph: Graph, model: Model, cfg: Cfg | None = None) -> None:
    """Check the graph, and `cfg` or else its earliest schedule."""
    nodes = graph.trim()
    _verify_edges(nodes)
    for node in nodes:
        _verify_inputs(node, model)
        _verify_shape(node, model)
    cfg = cfg or schedule(graph, model, early=True)
    _verify_dominance(cfg)
    if model.has_memory:
        _MemoryReplay(graph, model, cfg).run()


def _verify_edges(nodes: list[Node]) -> None:
    uses: dict[Node, Counter[Node]] = {node: Counter() for node in nodes}
    earlier: set[Node] = set()
    for node in nodes:
        for index, each in enumerate(node.inputs):
            uses[each][node] += 1
            is_back_edge = index == 1 and closes_loop(node)
            _require(each in earlier or is_back_edge, node, "is on a cycle that is not a loop")
        earlier.add(node)
    for node in nodes:
        _require(uses[node] == node.uses, node, "its users do not mirror their inputs")


def _yields_value(node: Node) -> bool:
    passes_on = node.op.sort in (Sort.PHI, Sort.PROXY) and node.op.carries == "values"
    return passes_on or node.op.sort in _YIELDS_VALUE


def _yields_memory(node: Node, model: Model) -> bool:
    made_for_it = node.op.carries == "memory" or node.op.sort is Sort.BUNDLE
    return made_for_it or node.op is ops.Start or WRITES in model.order_of(node)


def _verify_inputs(node: Node, model: Model) -> None:
    op, order = node.op, model.order_of(node)
    _require(op.arity in (None, len(node.values)), node, f"takes {op.arity} values")
    _require(all(map(_yields_value, node.values)), node, "a value input yields no value")
    for each in node.memory:
        _require(_yields_memory(each, model), node, f"{each} yields no memory")
    for each in node.control:
        _require(FIXED in model.order_of(each), node, f"{each} yields no control")
    if op.sort in _ORDERED or op is ops.Return:
        _require(len(node.memory) == (READS in order), node, "has the wrong memory inputs")
        _require(len(node.control) == bool(order & (FIXED | PINNED)), node, "has the wrong control")
        takes_io = model.has_io and op in (ops.Call, ops.Return)
        _require(len(node.io) == bool(node.frame) == takes_io, node, "has the wrong I/O inputs")
    if op.sort in (Sort.CHECK, Sort.CALL) and op is not ops.TypeGuard:
        _require([each.op for each in node.state] == [ops.FrameState], node, "needs a frame state")


def _verify_shape(node: Node, model: Model) -> None:
    op = node.op
    if op.sort is Sort.PHI:
        merge = node.control[0]
        fits = merge.op in (ops.Merge, ops.Loop) and len(node.edges(op.carries)) == len(
            merge.control
        )
        _require(fits, node, "needs one input for each predecessor of its merge")
    elif op is ops.Branch:
        arms = Counter(user.op for user in node.uses)
        _require(arms == {ops.IfTrue: 1, ops.IfFalse: 1}, node, "needs exactly two arms")
    elif op is ops.Loop:
        _require(len(node.control) == 2, node, "needs an entry and a back edge")
        _require(any(user.op is ops.Terminate for user in node.uses), node, "is not tied to End")
        if any(user.op is ops.LoopExit and user.control[1] is node for user in node.uses):
            leaks = any(each.op is ops.Return for each in dependents(node))
            _require(not leaks, node, "something leaves it without a proxy")
    elif op is ops.Sync:
        pairs = combinations(node.memory, 2)
        _require(all(are_independent(a, b) for a, b in pairs), node, "joins dependent accesses")
    if op in (ops.Merge, ops.Loop) and model.has_jumps:
        allowed = (ops.Goto, ops.IfTrue, ops.IfFalse) if model.has_block_nodes else (ops.Goto,)
        _require(all(each.op in allowed for each in node.control), node, "is not reached by jumps")


def _verify_dominance(cfg: Cfg) -> None:
    position = {node: index for block in cfg.blocks for index, node in enumerate(block.nodes)}
    for block in cfg.blocks:
        for node in block.nodes[1:]:
            if node.op.sort is Sort.PHI:
                inputs = zip(node.edges(node.op.carries), block.predecessors, strict=True)
                late = [each for each, end in inputs if not cfg.block_of[each].dominates(end)]
            else:
                late = [
                    each
                    for each in node.inputs
                    if not cfg.block_of[each].dominates(block)
                    or (cfg.block_of[each] is block and position[each] > position[node])
                ]
            _require(not late, node, f"is not dominated by {late}")


def _unwrapped(state: Node | None) -> Node | None:
    while state is not None and state.op.sort is Sort.PROXY:
        state = state.edges(state.op.carries)[0]
    return state


def _current(states: States, name: str) -> Node | None:
    return states.get(name, states[MEMORY])


def _state_phis(block: Block) -> dict[str, Node]:
    phis = (node for node in block.nodes if node.op in (ops.MemoryPhi, ops.IoPhi))
    return {IO if phi.op is ops.IoPhi else phi.param or MEMORY: phi for phi in phis}


class _MemoryReplay:
    """Runs through a schedule, and checks that each memory or I/O input is the one current there.

    That covers a wrong slice, a state replaced twice on one path, an arm's effect lost at a
    merge, and a load that was placed after a kill.
    """

    def __init__(self, graph: Graph, model: Model, cfg: Cfg) -> None:
        self._graph = graph
        self._model = model
        self._cfg = cfg
        self._written = cfg.per_loop(self._writes)
        self._at_exit: dict[Block, States] = {}

    def _writes(self, node: Node) -> list[str]:
        if node.op is ops.Call:
            return [MEMORY, IO]
        return [variable_of(self._graph, node)] if WRITES in self._model.order_of(node) else []

    def run(self) -> None:
        for block in self._cfg.blocks:
            states = self._at_exit[block] = self._enter(block)
            for node in block.nodes:
                self._visit(node, states)
        for block in self._cfg.blocks:
            for name, phi in _state_phis(block).items():
                for each, end in zip(phi.edges(phi.op.carries), block.predecessors, strict=True):
                    self._expect(phi, each, self._at_exit[end], name)

    def _enter(self, block: Block) -> States:
        if not block.predecessors:
            return {MEMORY: block.head, IO: block.head}
        if block.loop and block.loop.header is block:
            states, written = self._at_exit[block.loop.entry], self._written[block.loop]
            states = {
                **({IO: states[IO]} if MEMORY in written else states),
                **dict.fromkeys(written),
            }
        else:
            incoming, states = [self._at_exit[each] for each in block.predecessors], {}
            for name in dict.fromkeys(name for each in incoming for name in each):
                first, *others = (_current(each, name) for each in incoming)
                states[name] = first if all(each is first for each in others) else None
        return {**states, **_state_phis(block)}

    def _visit(self, node: Node, states: States) -> None:
        if READS in self._model.order_of(node):
            (state,) = node.memory
            if node.op.sort in (Sort.LOAD, Sort.STORE):
                self._expect(node, state, states, variable_of(self._graph, node))
            else:
                named = state.param if state.op is ops.MergeMem else ()
                given = dict(
                    zip((MEMORY, *named), state.memory if named else (state,), strict=True)
                )
                for name in {**states, **given}:
                    if name != IO:
                        self._expect(node, given.get(name, given[MEMORY]), states, name)
            if node.io:
                self._expect(node, node.io[0], states, IO)
        if node.op is ops.Call:
            states.clear()
        if node.op is ops.Sync:
            states[MEMORY] = node
        elif not any(user.op is ops.Sync for user in node.uses):
            states.update(dict.fromkeys(self._writes(node), node))

    def _expect(self, node: Node, given: Node, states: States, name: str) -> None:
        current = _current(states, name)
        _require(_unwrapped(given) is current, node, f"takes {name} from {given}, not {current}")
