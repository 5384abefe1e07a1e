"""Copies the first iteration out of each innermost loop.

That iteration then dominates the rest, so invariant loads and checks in the loop are redundant.
"""

from collections.abc import Iterator
from itertools import islice

from .. import operators as ops
from ..graph import Graph, Node, dissolve_exit
from ..operators import KINDS, Sort

MAX_PEELED_NODES = 1000


def peel_loops(graph: Graph) -> None:
    for loop in sorted((node for node in graph.trim() if node.op is ops.Loop), key=_age):
        if (body := _body(loop)) is not None:
            _peel(graph, loop, body)
    for exit in graph.trim():
        if exit.op is ops.LoopExit:
            dissolve_exit(exit)


def _age(node: Node) -> int:
    return node.id


def _leaves(node: Node, loop: Node) -> bool:
    exit = node.control[0] if node.op.sort is Sort.PROXY else node
    return exit.op is ops.LoopExit and exit.control[1] is loop


def dependents(loop: Node) -> Iterator[Node]:
    """All that depends on a loop's header or phis without passing one of its exits."""
    found = [loop, *loop.attached(Sort.PHI)]
    seen = set(found)
    for node in found:
        for user in node.uses:
            if user not in seen and user.op is not ops.Terminate and not _leaves(user, loop):
                seen.add(user)
                found.append(user)
                yield user


def _body(loop: Node) -> list[Node] | None:
    body = list(islice(dependents(loop), MAX_PEELED_NODES + 1))
    if len(body) > MAX_PEELED_NODES or any(node.op is ops.Loop for node in body):
        return None
    assert all(node.op is not ops.Return for node in body), "something leaves the loop unmarked"
    return sorted(body, key=_age)


def _peel(graph: Graph, loop: Node, body: list[Node]) -> None:
    header = [(loop, "control"), *((phi, phi.op.carries) for phi in loop.attached(Sort.PHI))]
    exits = [user for user in loop.uses if user.op is ops.LoopExit and _leaves(user, loop)]
    copies = {node: node.edges(kind)[0] for node, kind in header}
    for node in body:
        copies[node] = graph.add(node.op, node.param)
        copies[node].type, copies[node].line = node.type, node.line
    for node in body:
        for kind in KINDS:
            if inputs := node.edges(kind):
                copies[node].set(kind, tuple([copies.get(each, each) for each in inputs]))
    for node, kind in header:
        back = node.edges(kind)[1]
        node.set(kind, (copies.get(back, back), back))
    for exit in exits:
        _merge_exit(graph, exit, copies)


def _merge_exit(graph: Graph, exit: Node, copies: dict[Node, Node]) -> None:
    merge = graph.add(ops.Merge, control=(copies[exit.control[0]], exit.control[0]))
    for proxy in exit.attached(Sort.PROXY):
        kind = proxy.op.carries
        (inside,) = proxy.edges(kind)
        proxy.redirect(
            kind, graph.join(kind, merge, [copies.get(inside, inside), inside], proxy.param)
        )
        proxy.disconnect()
    exit.redirect("control", merge)
    exit.disconnect()
