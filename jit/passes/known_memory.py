"""Two ways to learn what an address holds: tables beside the graph, or the graph's own edges."""

from collections.abc import Hashable
from typing import Generic, Protocol, TypeVar

from .. import operators as ops
from ..cfg import Block, Cfg, Loop
from ..graph import Graph, Node
from ..operators import Sort
from .alias import EVERYTHING, Address, address_of, created, may_alias, written

T = TypeVar("T")

# Both bounds keep the time linear. Reaching one only forgets a fact.
MAX_TABLE_SIZE = 100
MAX_WALK = 32


class ScopedTable(Generic[T]):
    """Facts that hold wherever their block dominates. Blocks must come in the order of a Cfg."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, list[tuple[Block, T]]] = {}

    def get(self, key: Hashable, block: Block) -> T | None:
        stack = self._entries.get(key)
        while stack and not stack[-1][0].dominates(block):
            stack.pop()
        return stack[-1][1] if stack else None

    def put(self, key: Hashable, block: Block, fact: T) -> None:
        self._entries.setdefault(key, []).append((block, fact))


class KnownMemory(Protocol):
    """Told of each block and node in the order of a legal schedule."""

    def enter(self, block: Block) -> None: ...

    def value_at(self, access: Node) -> Node | None:
        """What the address of a load or a store holds just before it."""

    def record(self, node: Node) -> None:
        """Note a node that stays in the graph."""


class Tables:
    """Forward dataflow over a table of addresses, as in TurboFan and Maglev."""

    def __init__(self, graph: Graph, cfg: Cfg) -> None:
        self._graph = graph
        self._written = cfg.per_loop(written)
        # With each value goes its alias class, unless only an allocation has touched it.
        self._table: dict[Address, tuple[Node, str | None]] = {}
        self._at_exit: dict[Block, dict[Address, tuple[Node, str | None]]] = {}

    def enter(self, block: Block) -> None:
        if block.head.op is ops.Loop:
            assert block.loop
            self._enter_loop(block.loop)
        elif block.predecessors:
            self._table, *others = (self._at_exit[each] for each in block.predecessors)
            self._table = self._table.copy()
            for other in others:
                self._table = {
                    key: fact for key, fact in self._table.items() if other.get(key) == fact
                }
        self._at_exit[block] = self._table

    def _enter_loop(self, loop: Loop) -> None:
        writes = self._written[loop]
        places = {place for _, place in writes}
        self._table = {
            address: (value, name)
            for address, (value, name) in self._at_exit[loop.entry].items()
            if EVERYTHING not in writes
            and ((name, address.place) not in writes if name else address.place not in places)
        }

    def value_at(self, access: Node) -> Node | None:
        return self._table.get(address_of(access), (None,))[0]

    def record(self, node: Node) -> None:
        table, sort = self._table, node.op.sort
        if sort is Sort.CALL:
            table.clear()
        elif sort is Sort.LOAD:
            table[address_of(node)] = node, node.param.alias_class
        elif sort is Sort.STORE:
            address, name = address_of(node), node.param.alias_class
            for other in [each for each in table if each.place == address.place]:
                if table[other][1] in (name, None) and may_alias(address, other):
                    del table[other]
            table[address] = node.values[-1], name
        if sort is Sort.ALLOCATE or node.op is ops.AddField:
            for address, value in created(self._graph, node):
                table[address] = value, None
        while len(table) > MAX_TABLE_SIZE:
            del table[next(iter(table))]


class Edges:
    """Walks back along memory edges to the last write that may matter, as in the other models."""

    def __init__(self, graph: Graph, cfg: Cfg) -> None:
        self._graph = graph
        self._cfg = cfg
        self._written = cfg.per_loop(written)
        nodes = (node for block in cfg.blocks for node in block.nodes)
        self._position = {node: index for index, node in enumerate(nodes)}
        self._block = cfg.blocks[0]
        self._skips: dict[Node, Node] = {}  # From a link of a chain to the last that wrote.
        self._loaded: ScopedTable[Node] = ScopedTable()
        self._created: ScopedTable[tuple[Node, Node]] = ScopedTable()

    def enter(self, block: Block) -> None:
        self._block = block

    def value_at(self, access: Node) -> Node | None:
        address, kill = address_of(access), self._last_kill(access, access.memory[0])
        creation = self._created.get(address, self._block)
        if creation and self._position[creation[0]] >= self._position[kill]:
            return creation[1]
        known = _stored(kill, address) or self._loaded.get((address, kill), self._block)
        if known is None and kill.op is ops.MemoryPhi and access.op.sort is Sort.LOAD:
            return self._split(access, kill)
        return known

    def record(self, node: Node) -> None:
        sort = node.op.sort
        if sort is Sort.LOAD:
            key = address_of(node), self._last_kill(node, node.memory[0])
            self._loaded.put(key, self._block, node)
        if sort is Sort.ALLOCATE or node.op is ops.AddField:
            for address, value in created(self._graph, node):
                self._created.put(address, self._block, (node, value))
        if node.memory and sort in (Sort.LOAD, Sort.CHECK, Sort.ALLOCATE):
            self._skips[node] = self._skips.get(node.memory[0], node.memory[0])

    def _last_kill(self, access: Node, state: Node) -> Node:
        for _ in range(MAX_WALK):
            state = self._skips.get(state, state)
            if not self._can_pass(access, state):
                break
            state = state.memory[0]
        return state

    def _can_pass(self, access: Node, state: Node) -> bool:
        name = access.param.alias_class
        if state.op.sort is Sort.STORE:
            same_class = state.param.alias_class == name
            return not (same_class and may_alias(address_of(state), address_of(access)))
        if state.op is ops.MemoryPhi and state.control[0].op is ops.Loop:
            loop = self._cfg.block_of[state].loop
            assert loop
            writes = self._written[loop]
            return EVERYTHING not in writes and (name, access.param.place) not in writes
        return False

    def _split(self, load: Node, phi: Node) -> Node | None:
        """A load after a merge becomes a phi, if every arm has just stored to its address."""
        merge, address = phi.control[0], address_of(load)
        if merge.op is ops.Loop:
            return None
        values = []
        for state in phi.memory:
            value = _stored(self._last_kill(load, state), address)
            if value is None:
                return None
            values.append(value)
        joined = self._graph.join("values", merge, values)
        self._loaded.put((address, phi), self._block, joined)
        return joined


def _stored(kill: Node, address: Address) -> Node | None:
    return kill.values[-1] if kill.op.sort is Sort.STORE and address_of(kill) == address else None
