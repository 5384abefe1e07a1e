"""Lays a reducible control-flow graph out as `if` and `while`, since Python has no goto.

A block with one predecessor goes inside its branch. Any other follows its dominator. Where
control can fall out of a statement towards several blocks, the variable `at` says which.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from ...protocol.refs import Declined
from .. import operators as ops
from ..cfg import Block, Cfg, Loop

# Python allows 20 nested loops and `try`s, and 100 levels of indentation. These limits also bound
# the recursion here: deeper branches are laid out flat.
MAX_LOOP_DEPTH = 15
MAX_NESTING = 24


class Compound(NamedTuple):
    header: str
    body: "list[Statement]"


# A block stands for the assignment to `at` that heads for it.
Statement: TypeAlias = str | Compound | Block
Targets = dict[Block, None]


class Body(NamedTuple):
    statements: list[Statement]
    condition: str = ""  # Of the branch that ends the block, if one does.


class _Suite:
    def __init__(self, parent: "_Suite | None", loop: Loop | None) -> None:
        self.parent = parent
        self.loop = loop
        self.depth: int = parent.depth + 1 if parent else 0
        self.blocks: list[Block] = []


def lay_out(cfg: Cfg, bodies: dict[Block, Body], indent: int) -> list[str]:
    if any(loop.depth > MAX_LOOP_DEPTH for loop in cfg.loops):
        raise Declined(f"loops are nested more than {MAX_LOOP_DEPTH} deep")
    layout = _Layout(cfg, bodies)
    return list(layout.lines(layout.statements(layout.top)[0], indent))


class _Layout:
    def __init__(self, cfg: Cfg, bodies: dict[Block, Body]) -> None:
        self._bodies = bodies
        self.top = _Suite(None, None)
        self._suite_of = {cfg.blocks[0]: self.top}
        self._arms: dict[Block, _Suite] = {}
        self._exits: dict[Loop, Targets] = {loop: {} for loop in cfg.loops}
        self._tested: set[Block] = set()
        for block in cfg.blocks:
            self._place(block)

    def _place(self, block: Block) -> None:
        suite, is_header = self._suite_of[block.dominator], block.head.op is ops.Loop
        around = block.loop.parent if block.loop and is_header else block.loop
        is_arm = block.head.op in (ops.IfTrue, ops.IfFalse)
        if is_arm and suite.loop is around and suite.depth < MAX_NESTING:
            suite = self._arms[block] = _Suite(suite, around)
        while suite.loop is not around:
            assert suite.parent
            suite = suite.parent
        suite.blocks.append(block)
        if is_header:
            suite = _Suite(suite, block.loop)
            suite.blocks.append(block)
        self._suite_of[block] = suite

    def statements(self, suite: _Suite) -> tuple[list[Statement], Targets]:
        """The suite's code, and the blocks that control may be heading for when it falls out."""
        statements: list[Statement] = []
        pending: Targets = {suite.blocks[0]: None}
        for block in suite.blocks:
            inner = self._suite_of[block]
            code, targets = self._block(block) if inner is suite else self._loop(inner)
            if len(pending) > 1:
                self._tested.update(pending)
                code = [Compound(f"if at == {block.index}:", code)]
            del pending[block]
            pending |= targets
            statements += code
        return statements, pending

    def _loop(self, suite: _Suite) -> tuple[list[Statement], Targets]:
        assert suite.loop
        code, beyond = self.statements(suite)
        if beyond:
            code.append("break")
        return [Compound("while True:", code)], self._exits[suite.loop] | beyond

    def _block(self, block: Block) -> tuple[list[Statement], Targets]:
        code, condition = self._bodies[block]
        arms = [self._edge(block, each) for each in block.successors]
        if len(arms) < 2:
            return (code + arms[0][0], arms[0][1]) if arms else (code, {})
        (true, after_true), (false, after_false) = arms
        if not after_false and (after_true or len(false) < len(true)):
            return [*code, Compound(f"if not ({condition}):", false), *true], after_true
        if not after_true:
            return [*code, Compound(f"if {condition}:", true), *false], after_false
        both = [Compound(f"if {condition}:", true), Compound("else:", false)]
        return code + both, after_true | after_false

    def _edge(self, block: Block, target: Block) -> tuple[list[Statement], Targets]:
        if target in self._arms:
            return self.statements(self._arms[target])
        if block.loop and target is block.loop.header:
            return ["continue"], {}
        if block.loop and not block.loop.contains(target):
            self._exits[block.loop][target] = None
            return [target, "break"], {}
        return [target], {target: None}

    def lines(self, statements: list[Statement], depth: int) -> Iterator[str]:
        indent = "  " * depth
        for each in statements:
            if isinstance(each, str):
                yield indent + each
            elif isinstance(each, Compound):
                body = list(self.lines(each.body, depth + 1))
                if body or each.header != "else:":
                    yield indent + each.header
                    yield from body or [indent + "  pass"]
            elif each in self._tested:
                yield f"{indent}at = {each.index}"
