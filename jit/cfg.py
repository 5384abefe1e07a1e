"""Basic blocks, dominators and loops, recovered from a graph's control nodes."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from . import operators as ops
from .graph import Graph, Node

T = TypeVar("T", bound=Hashable)


class Loop:
    __slots__ = ("depth", "header", "parent")

    def __init__(self, header: "Block") -> None:
        self.header = header
        self.parent: Loop | None = None
        self.depth = 1

    @property
    def entry(self) -> "Block":
        return self.header.predecessors[0]

    def contains(self, block: "Block") -> bool:
        loop = block.loop
        while loop is not None and loop.depth > self.depth:
            loop = loop.parent
        return loop is self


class Block:
    __slots__ = ("dominator", "index", "last", "loop", "nodes", "predecessors", "successors")

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes  # Its control chain at first; a schedule puts in all its nodes.
        self.predecessors: list[Block] = []
        self.successors: list[Block] = []  # After a branch, the true arm comes first.
        self.dominator = self
        self.loop: Loop | None = None
        # The block dominates exactly those whose index lies between these two.
        self.index = self.last = 0

    @property
    def head(self) -> Node:
        return self.nodes[0]

    def dominates(self, other: "Block") -> bool:
        return self.index <= other.index <= self.last

    def __repr__(self) -> str:
        return f"B{self.index}"


def common_dominator(a: Block, b: Block) -> Block:
    if b.index < a.index:
        a, b = b, a
    while a.last < b.index:
        a = a.dominator
    return a


class Cfg:
    """`blocks` is a preorder of the dominator tree in which only back edges point backwards."""

    def __init__(self, graph: Graph) -> None:
        self.block_of: dict[Node, Block] = {}
        self.precedence: list[tuple[Node, Node]] = []  # A load, and the kill that must follow it.
        self._find_blocks(graph)
        self.blocks = _order_by_dominance(_reverse_postorder(self.block_of[graph.start]))
        self.loops = _find_loops(self.blocks)  # Inner loops come first.

    def per_loop(self, describe: Callable[[Node], Iterable[T]]) -> dict[Loop, dict[T, None]]:
        """For each loop, all that `describe` says of its nodes and of its inner loops' nodes."""
        found: dict[Loop, dict[T, None]] = {loop: {} for loop in self.loops}
        for block in self.blocks:
            if block.loop:
                items = (item for node in block.nodes for item in describe(node))
                found[block.loop].update(dict.fromkeys(items))
        for loop in self.loops:
            if loop.parent:
                found[loop.parent].update(found[loop])
        return found

    def _find_blocks(self, graph: Graph) -> None:
        heads = [
            last.control[0] if last.op is ops.Terminate else self._block_ending_in(last).head
            for last in graph.end.control
        ]
        seen: dict[Node, list[Block]] = {}
        while heads:
            head = heads.pop()
            if head not in seen:
                seen[head] = [self._block_ending_in(tail) for tail in head.control]
                heads += [block.head for block in seen[head]]
        for head, predecessors in seen.items():
            block = self.block_of[head]
            block.predecessors = predecessors
            for each in predecessors:
                each.successors.insert(head.op is ops.IfFalse, block)

    def _block_ending_in(self, tail: Node) -> Block:
        if tail not in self.block_of:
            chain = [tail]
            while chain[-1].op not in ops.BLOCK_HEADS:
                chain.append(chain[-1].control[0])
            self.block_of.update(dict.fromkeys(chain, Block(chain[::-1])))
        return self.block_of[tail]


def _reverse_postorder(entry: Block) -> list[Block]:
    order: list[Block] = []
    seen: set[Block] = set()
    stack = [(entry, False)]
    while stack:
        block, expanded = stack.pop()
        if expanded:
            order.append(block)
        elif block not in seen:
            seen.add(block)
            stack.append((block, True))
            stack += [(each, False) for each in block.successors]
    return order[::-1]


def _order_by_dominance(blocks: list[Block]) -> list[Block]:
    """The graph is reducible, so one pass over the forward edges finds the dominators."""
    rank = {block: index for index, block in enumerate(blocks)}
    children: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in blocks[1:]:
        forward = [each for each in block.predecessors if rank[each] < rank[block]]
        forward.sort(key=rank.__getitem__)
        dominator = forward.pop()
        for other in reversed(forward):
            while dominator is not other:
                if rank[dominator] > rank[other]:
                    dominator = dominator.dominator
                else:
                    other = other.dominator
        block.dominator = dominator
        children[dominator].append(block)
    order: list[Block] = []
    stack = blocks[:1]
    while stack:
        block = stack.pop()
        block.index = block.last = len(order)
        order.append(block)
        stack += reversed(children[block])
    for block in reversed(order):
        block.dominator.last = max(block.dominator.last, block.last)
    return order


def _find_loops(blocks: list[Block]) -> list[Loop]:
    loops = [Loop(block) for block in reversed(blocks) if block.head.op is ops.Loop]
    for loop in loops:
        loop.header.loop = loop
        stack = [loop.header.predecessors[1]]
        while stack:
            block = stack.pop()
            inner = block.loop
            if inner is None:
                block.loop = loop
                stack += block.predecessors
                continue
            while inner.parent is not None:
                inner = inner.parent
            if inner is not loop:
                inner.parent = loop
                stack.append(inner.entry)
    for loop in reversed(loops):
        if loop.parent is not None:
            loop.depth = loop.parent.depth + 1
    return loops
