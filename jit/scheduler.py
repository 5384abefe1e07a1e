"""Global code motion: gives every floating node a block, and every block an order.

A node *floats* if it has no control input. It may then go in any block that its inputs dominate and
that dominates its uses. Those blocks form one path in the dominator tree, found in two passes:

1. Early: inputs first, each node takes the deepest block of its inputs.
2. Late: users first, it takes the common dominator of its uses, and then leaves every loop that
   its early block is outside of.

So in `for (...) if (c) use(a * b)`, the product goes before the loop if `a` and `b` come from
there, and otherwise inside the `if`.

One order is not in the graph. A load must run before a *kill*, a store or call that replaces the
memory state which it reads, yet in most models no edge joins the two. `_Kills` lifts the load above
any such block, and orders the pair where they share one. Last, each block is sorted.
"""

from heapq import heapify, heappop, heappush
from random import Random

from . import operators as ops
from .cfg import Block, Cfg, common_dominator
from .graph import Graph, Node
from .memory_ssa import MEMORY, variable_of
from .models import Model
from .operators import Sort

_TERMINATORS = frozenset({ops.Branch, ops.Return, ops.Goto})


def schedule(
    graph: Graph, model: Model, *, early: bool = False, shuffle: Random | None = None
) -> Cfg:
    """Place nodes outside loops, and otherwise late. `shuffle` picks any legal schedule."""
    nodes = [node for node in graph.trim() if node.op not in (ops.End, ops.Terminate)]
    cfg = Cfg(graph)
    floating = _schedule_early(cfg, nodes)
    kills = _Kills(graph, cfg, nodes) if model.has_memory and not model.is_chained else None
    if not early:
        _schedule_late(cfg, nodes, floating, kills, shuffle)
    if kills:
        for load in nodes:
            if load.op.sort is Sort.LOAD and (kill := kills.first(cfg.block_of[load], load)):
                cfg.precedence.append((load, kill))
    _order_blocks(cfg, nodes, shuffle)
    return cfg


def _schedule_early(cfg: Cfg, nodes: list[Node]) -> set[Node]:
    block_of, floating = cfg.block_of, set()
    for node in nodes:
        if node in block_of:
            continue
        if node.control:
            block_of[node] = block_of[node.control[0]]
            continue
        deepest = cfg.blocks[0]
        for each in node.inputs:
            if block_of[each].index > deepest.index:
                deepest = block_of[each]
        block_of[node] = deepest
        if node.op is not ops.Constant:
            floating.add(node)
    return floating


def _schedule_late(
    cfg: Cfg, nodes: list[Node], floating: set[Node], kills: "_Kills | None", shuffle: Random | None
) -> None:
    latest: dict[Node, Block] = {}

    def use(node: Node, block: Block) -> None:
        if node in floating:
            latest[node] = common_dominator(latest.get(node, block), block)

    for phi in nodes:
        if phi.op.sort is Sort.PHI:
            predecessors = cfg.block_of[phi].predecessors
            for each, block in zip(phi.edges(phi.op.carries), predecessors, strict=True):
                use(each, block)
    for node in reversed(nodes):
        if node in floating:
            early, late = cfg.block_of[node], latest.get(node, cfg.block_of[node])
            if kills and node.op.sort is Sort.LOAD:
                late = kills.lift(node, early, late)
            cfg.block_of[node] = _any(early, late, shuffle) if shuffle else _hoisted(early, late)
        if node.op.sort is not Sort.PHI:
            for each in node.inputs:
                use(each, cfg.block_of[node])


def _hoisted(early: Block, block: Block) -> Block:
    while block.loop and not block.loop.contains(early):
        block = block.loop.entry
    return block


def _any(early: Block, late: Block, shuffle: Random) -> Block:
    chain = [late]
    while chain[-1] is not early:
        chain.append(chain[-1].dominator)
    return shuffle.choice(chain)


class _Kills:
    """Anti-dependences, for the models in which a load yields nothing that a store could take."""

    def __init__(self, graph: Graph, cfg: Cfg, nodes: list[Node]) -> None:
        self._graph = graph
        self._writers: dict[Block, list[Node]] = {}
        for node in nodes:
            if node.op.sort in (Sort.STORE, Sort.CALL):
                self._writers.setdefault(cfg.block_of[node], []).append(node)
        self._next: dict[tuple[Block, str], dict[Node | None, Node | None]] = {}
        self._clean: dict[tuple[Node, str], set[Block]] = {}

    def first(self, block: Block, load: Node) -> Node | None:
        """The first node of the block that overwrites the state which the load reads."""
        if block not in self._writers:
            return None
        name = variable_of(self._graph, load)
        if (block, name) not in self._next:
            writers = self._writers[block]
            kills = [each for each in writers if variable_of(self._graph, each) in (name, MEMORY)]
            self._next[block, name] = dict(zip([None, *kills], [*kills, None], strict=True))
        state, following = load.memory[0], self._next[block, name]
        while state.op is ops.LoopExitMemory:
            state = state.memory[0]
        return following.get(state, following[None])

    def lift(self, load: Node, early: Block, late: Block) -> Block:
        """The lowest dominator of `late` that no kill can come before."""
        if late is early or self.first(early, load):
            return early
        clean = self._clean.setdefault((load.memory[0], variable_of(self._graph, load)), set())
        seen, stack, killed = {early}, list(late.predecessors), False
        while stack and late is not early:
            block = stack.pop()
            if block not in seen and block not in clean:
                seen.add(block)
                stack += block.predecessors
                if self.first(block, load):
                    killed, late = True, common_dominator(late, _hoisted(early, block))
        if not killed:
            clean |= seen
        return late


def _order_blocks(cfg: Cfg, nodes: list[Node], shuffle: Random | None) -> None:
    """Sort each block topologically: head, phis, the rest in source order, and the jump."""
    block_of = cfg.block_of
    last = {block: block.nodes[-1] for block in cfg.blocks if block.nodes[-1].op in _TERMINATORS}
    for block in cfg.blocks:
        block.nodes = [block.head]
    waiting: dict[Node, int] = {}
    for node in nodes:
        block = block_of[node]
        if node.op.sort is Sort.PHI:
            block.nodes.append(node)
        elif node is not block.head and node is not last.get(block):
            waiting[node] = 0
    followers: dict[Node, list[Node]] = {node: [] for node in waiting}
    edges = [(each, node) for node in waiting for each in node.inputs]
    for before, after in edges + cfg.precedence:
        if before in waiting and block_of[before] is block_of[after]:
            waiting[after] += 1
            followers[before].append(after)

    def entry(node: Node) -> tuple[float, int, Node]:
        return shuffle.random() if shuffle else 0, node.id, node

    ready = [entry(node) for node, count in waiting.items() if not count]
    heapify(ready)
    while ready:
        node = heappop(ready)[2]
        block_of[node].nodes.append(node)
        del waiting[node]
        for follower in followers[node]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heappush(ready, entry(follower))
    assert not waiting, f"a cycle of dependences holds {list(waiting)[:8]}"
    for block, terminator in last.items():
        block.nodes.append(terminator)
