"""Variables, and the scopes that hold them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import field as default

from tree_sitter import Node

from .source import parts

LEXICAL = ("let", "const")
# Every function but an arrow has these, as soon as something in it uses them.
THIS_FUNCTION, NEW_TARGET, ARGUMENTS = ".this_function", ".new.target", "arguments"


@dataclass(eq=False)
class Variable:
    name: str
    kind: str  # var, let, const, function, parameter, catch, this, or callee: a function's own name
    scope: Scope
    ready: int = 0  # The source offset after which it is surely initialised.
    captured: bool = False
    needs_hole: bool = False
    index: int = -1  # Its register or context slot, which the generator chooses.
    assignments: list[int] = default(default_factory=list)

    @property
    def is_global(self) -> bool:
        return self.scope.outer is None and self.kind != "this"

    def is_assigned_between(self, start: int, end: int) -> bool:
        return bisect_left(self.assignments, start) < bisect_left(self.assignments, end)


class Scope:
    """`role` is empty for a block. A function is "plain", "arrow", "method" or "initializer", or
    the constructor of a "base" or a "derived" class.
    """

    def __init__(self, node: Node, outer: Scope | None, role: str = "") -> None:
        self.node = node
        self.outer = outer
        self.role = role
        self.function: Scope = self if role or outer is None else outer.function
        # Where `var` goes. A body has its own if code in the parameters must not see it.
        self.home: Scope = self if role or outer is None else outer.home
        self.is_strict: bool = outer is not None and outer.is_strict
        self.variables: dict[str, Variable] = {}
        self.hoisted: list[Node] = []  # Function declarations.
        self.vars_within: set[str] = set()
        self.this_assignments = 0
        self.uses_arguments = self.uses_home_object = self.has_fields = False
        self.context = -1  # The register of its context, if it has one.

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def lookup(self, name: str) -> Variable | None:
        return next((each.variables[name] for each in self.chain() if name in each.variables), None)

    @property
    def receiver_scope(self) -> Scope:
        """The function whose `this` it sees."""
        return next(each for each in self.chain() if each.role not in ("", "arrow"))

    @property
    def maps_arguments(self) -> bool:
        """Whether `arguments[0]` is the first parameter, and not just a copy."""
        return self.uses_arguments and not self.is_strict and has_plain_parameters(self.node)

    def needs_check(self, variable: Variable, use: Node) -> bool:
        """Whether this use might find the variable in its temporal dead zone."""
        if variable.kind == "this":
            return variable.scope.role == "derived"
        return variable.kind in LEXICAL and (
            variable.scope.function is not self.function
            or use.start_byte < variable.ready
            or variable.scope.node.type == "switch_body"
        )


def parameters(function: Node) -> list[Node]:
    if single := function.child_by_field_name("parameter"):
        return [single]
    listed = function.child_by_field_name("parameters")
    return parts(listed) if listed else []


def has_plain_parameters(function: Node) -> bool:
    return all(not each.type.endswith("_pattern") for each in parameters(function))


def parameter_count(function: Node) -> int:
    """Those that have a register, which a rest parameter does not."""
    return sum(each.type != "rest_pattern" for each in parameters(function))
