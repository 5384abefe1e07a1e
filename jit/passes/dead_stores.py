"""Removes stores that are overwritten on every path before anything can see them."""

from .. import operators as ops
from ..cfg import Block
from ..graph import Graph, Node
from ..models import Model
from ..operators import Sort
from ..scheduler import schedule
from .alias import Address, address_of

MAX_HIDDEN = 100


def eliminate_dead_stores(graph: Graph, model: Model) -> None:
    at_entry: dict[Block, set[Address]] = {}
    dead: list[Node] = []
    for block in reversed(schedule(graph, model, early=True).blocks):
        # A back edge hides nothing: the interrupt check on it may deoptimise.
        after = [at_entry.get(each, set()) for each in block.successors]
        hidden = set.intersection(*after) if after else set()
        for node in reversed(block.nodes):
            if _sees_everything(node):
                hidden = set()
            elif node.op.sort is Sort.LOAD:
                hidden = {each for each in hidden if each.place != node.param.place}
            elif node.op.sort is Sort.STORE and node.op not in (ops.AddField, ops.AddElement):
                if address_of(node) in hidden:
                    dead.append(node)
                elif len(hidden) < MAX_HIDDEN:
                    hidden.add(address_of(node))
        at_entry[block] = hidden
    for store in reversed(dead):
        store.remove()


def _sees_everything(node: Node) -> bool:
    return node.op is not ops.TypeGuard and node.op.sort in (Sort.CHECK, Sort.CALL)
