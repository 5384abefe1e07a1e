"""Rewrites the order of the control chain as the edges of a model.

The builder chains every effect in source order. A model keeps only the order that matters, by
treating memory as a variable: a store takes one state of it and yields the next, and a load names
the state that it reads. Some models have a variable for each *slice*, the accesses that can
overlap, and one for I/O. In `p.x = 1; p.y = 2; return p.x` the load takes the second store's state
if memory is whole, and the first store's if `.x` is a slice.

This is ordinary SSA construction over those hidden variables. Blocks are visited with dominators
first, keeping the latest node for each variable. A merge gets a phi where its arms differ. A loop
gets one for each variable that it writes, whose back edge is filled in at the end. A call may touch
anything, so it takes all slices, bundled in a MergeMem, and replaces them all.
"""

from collections.abc import Iterator

from . import operators as ops
from .cfg import Block, Cfg
from .graph import Graph, Node, remove_trivial_phis
from .models import FIXED, PINNED, READS, WRITES, Model
from .operators import Kind, Sort

# A MergeMem lists every slice that has changed, so their number must not grow with the function.
MAX_SLICES = 24
MEMORY, IO = "memory", "io"  # Any other variable is a slice. One that is unset equals MEMORY.

Variables = dict[str, Node]


def thread_memory(graph: Graph, model: Model) -> None:
    if model.has_memory:
        _Threader(graph, model).run()


def variable_of(graph: Graph, node: Node) -> str:
    """The memory state that an access consumes."""
    if node.op.sort in (Sort.LOAD, Sort.STORE):
        return graph.slices.get(node.param.alias_class, MEMORY)
    return MEMORY


def _kind(variable: str) -> Kind:
    return "io" if variable == IO else "memory"


def _param(variable: str) -> str | None:
    return None if variable in (MEMORY, IO) else variable


def _get(variables: Variables, name: str) -> Node:
    return variables.get(name) or variables[MEMORY]


class _Threader:
    def __init__(self, graph: Graph, model: Model) -> None:
        self._graph = graph
        self._model = model
        self._cfg = Cfg(graph)
        if model.sliced:
            self._assign_slices()
        self._written = self._cfg.per_loop(self._writes)
        self._at_exit: dict[Block, Variables] = {}
        self._loop_phis: dict[Block, Variables] = {}
        self._variables: Variables = {}
        self._bundle: Node | None = None

    def _assign_slices(self) -> None:
        """A class that nothing stores to costs nothing. Of the others, the last ones share."""
        nodes = [node for block in self._cfg.blocks for node in block.nodes]
        slices = self._graph.slices
        for node in nodes:
            if node.op.sort is Sort.STORE:
                name = node.param.alias_class
                slices.setdefault(name, name if len(slices) < MAX_SLICES else "others")
        for node in nodes:
            if node.op.sort is Sort.LOAD:
                slices.setdefault(node.param.alias_class, node.param.alias_class)

    def _writes(self, node: Node) -> Iterator[str]:
        if WRITES in self._model.order_of(node):
            yield variable_of(self._graph, node)
        if node.op is ops.Call and self._model.has_io:
            yield IO

    def run(self) -> None:
        tails: dict[Block, Node] = {}
        for block in self._cfg.blocks:
            self._variables, self._bundle = self._enter(block), None
            control = block.head
            for node in block.nodes[1:]:
                control = self._visit(node, control)
            self._at_exit[block] = self._variables
            tails[block] = control
        for block in self._cfg.blocks:
            block.head.set("control", tuple(tails[each] for each in block.predecessors))
        for header, phis in self._loop_phis.items():
            for name, phi in phis.items():
                back = _get(self._at_exit[header.predecessors[1]], name)
                phi.set(_kind(name), (*phi.edges(_kind(name)), back))
        remove_trivial_phis(phi for phis in self._loop_phis.values() for phi in phis.values())
        self._graph.trim()

    def _enter(self, block: Block) -> Variables:
        if block.head is self._graph.start:
            return dict.fromkeys((MEMORY, IO) if self._model.has_io else (MEMORY,), block.head)
        if block.head.op is ops.Loop:
            return self._enter_loop(block)
        incoming = [self._at_exit[each] for each in block.predecessors]
        if len(incoming) == 1:
            return incoming[0].copy()
        return {
            name: self._graph.join(
                _kind(name), block.head, [_get(each, name) for each in incoming], _param(name)
            )
            for name in dict.fromkeys(name for each in incoming for name in each)
        }

    def _enter_loop(self, block: Block) -> Variables:
        assert block.loop
        entry, written = self._at_exit[block.loop.entry], self._written[block.loop]
        phis = self._loop_phis[block] = {
            name: self._graph.phi(_kind(name), block.head, [_get(entry, name)], _param(name))
            for name in ({**entry, **written} if MEMORY in written else written)
        }
        if self._model.is_chained:
            (terminate,) = (user for user in block.head.uses if user.op is ops.Terminate)
            terminate.set("memory", (phis[MEMORY],))
        return entry | phis

    def _visit(self, node: Node, control: Node) -> Node:
        order, name = self._model.order_of(node), variable_of(self._graph, node)
        node.set("control", (control, *node.control[1:]) if order & (FIXED | PINNED) else ())
        if READS in order:
            is_access = node.op.sort in (Sort.LOAD, Sort.STORE)
            node.set("memory", (_get(self._variables, name) if is_access else self._all(),))
        if self._model.has_io and node.op in (ops.Call, ops.Return):
            node.set("io", (self._variables[IO],))
            node.set("frame", (self._graph.start,) * (1 + (node.op is ops.Return)))
        if node.op is ops.Call:
            self._variables = {}
        for name in self._writes(node):
            self._variables[name], self._bundle = node, None
        if node.op is ops.LoopExit:
            self._variables, self._bundle = self._proxies(node), None
        return node if FIXED in order else control

    def _all(self) -> Node:
        slices = {name: node for name, node in self._variables.items() if _param(name)}
        if slices and self._bundle is None:
            inputs = (self._variables[MEMORY], *slices.values())
            self._bundle = self._graph.add(ops.MergeMem, tuple(slices), memory=inputs)
        return self._bundle or self._variables[MEMORY]

    def _proxies(self, exit: Node) -> Variables:
        """Whatever was written since the loop was entered leaves it through a proxy."""
        loop = self._cfg.block_of[exit.control[1]].loop
        assert loop
        variables, entry = self._variables.copy(), self._at_exit[loop.entry]
        for name, state in self._variables.items():
            if state is not _get(entry, name):
                proxy = self._graph.add(ops.PROXY_OF[_kind(name)], _param(name), control=(exit,))
                proxy.set(_kind(name), (state,))
                variables[name] = proxy
        return variables


def mark_blocks(graph: Graph, model: Model) -> None:
    """Give each block the opening and closing nodes that the model has, and no others."""
    if not model.has_jumps:
        return
    nodes = graph.trim()
    for node in nodes:
        if _is_stray(node):
            node.remove()
    for node in nodes:
        if node.op in (ops.IfTrue, ops.IfFalse) and model.has_block_nodes and _needs_block(node):
            begin = graph.add(ops.Begin)
            node.redirect("control", begin)
            begin.set("control", (node,))
    for node in nodes:
        if node.op in (ops.Merge, ops.Loop):
            node.set("control", tuple(_jump(graph, model, tail) for tail in node.control))


def _is_edge(node: Node) -> bool:
    return all(user.op in (ops.Merge, ops.Loop) for user in node.uses)


def _is_stray(node: Node) -> bool:
    if node.op is ops.Begin:
        return node.control[0].op not in (ops.IfTrue, ops.IfFalse)
    return node.op is ops.Goto and not _is_edge(node)


def _needs_block(arm: Node) -> bool:
    return not _is_edge(arm) and all(user.op is not ops.Begin for user in arm.uses)


def _jump(graph: Graph, model: Model, tail: Node) -> Node:
    if tail.op is ops.Goto or (model.has_block_nodes and tail.op in (ops.IfTrue, ops.IfFalse)):
        return tail
    return graph.add(ops.Goto, control=(tail,))
