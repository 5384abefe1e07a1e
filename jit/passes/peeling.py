"""Copies the first iteration out of each innermost loop.

That iteration then dominates the rest, so invariant loads and checks in the loop are redundant.
"""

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


def _body(loop: Node) -> list[Node] | None:
    """All that depends on the header before an exit. None if it holds a loop, or is large."""
    header = [loop, *loop.attached(Sort.PHI)]
    body, seen = header.copy(), set(header)
    for node in body:
        for user in node.uses:
            if user not in seen and user.op is not ops.Terminate and not _leaves(user, loop):
                assert user.op is not ops.Return, "something leaves the loop unmarked"
                if user.op is ops.Loop or len(body) > MAX_PEELED_NODES:
                    return None
                seen.add(user)
                body.append(user)
    return sorted(body[len(header) :], key=_age)


def _peel(graph: Graph, loop: Node, body: list[Node]) -> None:
    header = [(loop, "control"), *((phi, phi.op.carries) for phi in loop.attached(Sort.PHI))]
    exits = [user for user in loop.uses if user.op is ops.LoopExit and _leaves(user, loop)]
    copies = {node: node.edges(kind)[0] for node, kind in header}
    for node in body:
        copies[node] = graph.add(node.op, node.param)
        copies[node].type = node.type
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
