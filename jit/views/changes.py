"""What became of the nodes that a phase removed.

No compiler records it, so it is read from the two graphs: where a user has lost one input and
gained another, the second replaced the first. A user that was itself merged into an equal node
is compared with that node.
"""

from collections import Counter
from collections.abc import Iterator

from ..snapshot import ANTI_DEPENDENCE, EdgeView, NodeView, Snapshot
from .history import inputs_of

_RESULTS = ("value", "frame-state", "context")


def replacements(before: Snapshot, after: Snapshot) -> dict[int, int | None]:
    """For each node that is gone, the node that its users take instead, if there is one."""
    old, new = ({node.id: node for node in graph.nodes} for graph in (before, after))
    found: dict[int, int | None] = {id: None for id in old if id not in new}
    old_inputs, new_inputs = inputs_of(before), inputs_of(after)
    results = {edge.source for edge in before.edges if edge.kind in _RESULTS}
    users = dict.fromkeys(edge.target for edge in before.edges if edge.source in found)
    pairs = [(id, id) for id in users if id in new]

    def settle(id: int, successor: int) -> None:
        if id not in found or found[id] is not None:
            return
        found[id] = successor
        if _are_merged(old[id], old.get(successor)):
            pairs.append((id, successor))
        elif _only_renames(old[id], new[successor], old_inputs[id]):
            settle(old_inputs[id][0].source, successor)

    for user, survivor in pairs:
        for kind, lost, gained in _exchanges(old_inputs[user], new_inputs[survivor]):
            # A chain closes over a node that is taken out of it. That is no replacement.
            is_lowered = gained not in old and old[lost].role in (new[gained].role, "call")
            if kind in _RESULTS or (lost not in results and is_lowered):
                settle(lost, gained)
    return found


def _are_merged(node: NodeView, other: NodeView | None) -> bool:
    return other is not None and node.label == other.label and not node.opcode.endswith("Phi")


def _only_renames(node: NodeView, successor: NodeView, inputs: list[EdgeView]) -> bool:
    """A check passes its first input on, so what replaced the check replaced that as well."""
    has_value = bool(inputs) and inputs[0].kind == "value"
    return node.role == "check" and successor.role != "check" and has_value


def _exchanges(old: list[EdgeView], new: list[EdgeView]) -> Iterator[tuple[str, int, int]]:
    """The kind, and the input that was lost and gained. Operands may have changed places."""
    for kind in dict.fromkeys(edge.kind for edge in old if edge.kind != ANTI_DEPENDENCE):
        had, has = ([e.source for e in edges if e.kind == kind] for edges in (old, new))
        if len(had) == len(has):
            for lost, gained in zip(_without(had, has), _without(has, had), strict=True):
                yield kind, lost, gained


def _without(ids: list[int], others: list[int]) -> Iterator[int]:
    left = Counter(others)
    for id in ids:
        left[id] -= 1
        if left[id] < 0:
            yield id
