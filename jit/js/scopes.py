"""Which variable each name means, and whether it lives in a register, a context or a global."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import field as default

from tree_sitter import Node

from .early_errors import FUNCTIONS
from .source import Source, field, parts, unwrap

LEXICAL = ("let", "const")
FIXED_GLOBALS = ("undefined", "NaN", "Infinity")

_RESERVED = frozenset(
    """
    break case catch class const continue debugger default delete do else enum export extends
    false finally for function if import in instanceof new null return super switch this throw
    true try typeof var void while with
    """.split()  # noqa: SIM905
)
_STRICT_RESERVED = frozenset(
    {"implements", "interface", "package", "private", "protected", "public", "static", "yield"}
)
_BLOCKS = frozenset(
    {"statement_block", "for_statement", "for_in_statement", "switch_body", "catch_clause"}
)
_ASSIGNMENTS = frozenset(
    {"assignment_expression", "augmented_assignment_expression", "update_expression"}
)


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
    def __init__(self, node: Node, outer: Scope | None) -> None:
        self.node = node
        self.outer = outer
        self.function: Scope = self if outer is None or node.type in FUNCTIONS else outer.function
        self.is_strict: bool = outer is not None and outer.is_strict
        self.variables: dict[str, Variable] = {}
        self.hoisted: list[Node] = []  # Function declarations.
        self.vars_within: set[str] = set()
        self.this_assignments = 0
        self.context = -1  # The register of its context, if it has one.

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def lookup(self, name: str) -> Variable | None:
        return next((each.variables[name] for each in self.chain() if name in each.variables), None)

    def needs_check(self, variable: Variable, use: Node) -> bool:
        """Whether this use might find the variable in its temporal dead zone."""
        return variable.kind in LEXICAL and (
            variable.scope.function is not self.function
            or use.start_byte < variable.ready
            or variable.scope.node.type == "switch_body"
        )


class Scopes:
    """The scopes of one script, by the id of the node that opens each."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._uses: list[tuple[Scope, Node, bool]] = []
        self._block_functions: list[tuple[Scope, Node]] = []
        self.of: dict[int, Scope] = {}
        self.also_var: dict[int, Variable] = {}  # By a function declaration in a block.
        self._function(source.root, None)
        for scope, node in self._block_functions:
            self._hoist_out_of_block(scope, node)
        for use in self._uses:
            self._resolve(*use)

    def _open(self, node: Node, outer: Scope | None) -> Scope:
        scope = self.of[node.id] = Scope(node, outer)
        return scope

    def _function(self, node: Node, outer: Scope | None) -> None:
        scope = self._open(node, outer)
        body = field(node, "body") if outer else node
        statements = parts(body) if body.type in ("program", "statement_block") else [body]
        scope.is_strict |= self._asks_for_strict(statements)
        if node.type != "arrow_function":
            scope.variables["this"] = Variable("this", "this", scope)
        for parameter in parameters(node):
            if self._source.text(parameter) in scope.variables:
                raise self._source.unsupported(parameter, "a repeated parameter name")
            self._declare(scope, parameter, "parameter")
        for statement in statements:
            self._visit(statement, scope)
        if node.type == "function_expression" and (own := node.child_by_field_name("name")):
            name = self._name(scope, own, binding=True)
            scope.variables.setdefault(name, Variable(name, "callee", scope))

    def _asks_for_strict(self, statements: list[Node]) -> bool:
        for statement in statements:
            if statement.type != "expression_statement" or parts(statement)[0].type != "string":
                break
            if self._source.text(parts(statement)[0])[1:-1] == "use strict":
                return True
        return False

    def _visit(self, node: Node, scope: Scope) -> None:
        kind = node.type
        if kind in ("identifier", "shorthand_property_identifier", "this"):
            if not self._source.is_intrinsic(node):
                self._uses.append((scope, node, False))
        elif kind in FUNCTIONS:
            if kind == "function_declaration":
                self._declare_function(scope, node)
            elif kind == "method_definition":
                self._visit(field(node, "name"), scope)
            self._function(node, scope)
        elif kind in ("variable_declaration", "lexical_declaration"):
            for declarator in parts(node):
                name = field(declarator, "name")
                self._declare(scope, name, node.children[0].type, declarator.end_byte)
                if value := declarator.child_by_field_name("value"):
                    self._visit(value, scope)
        else:
            if kind in _BLOCKS:
                scope = self._open(node, scope)
            declared = self._head(node, scope)
            for child in parts(node):
                if child != declared:
                    self._visit(child, scope)

    def _head(self, node: Node, scope: Scope) -> Node | None:
        """Notes what this node binds or assigns. Returns the name if it declares one."""
        if node.type == "catch_clause" and (name := node.child_by_field_name("parameter")):
            self._declare(scope, name, "catch")
            return name
        if node.type == "for_in_statement" and (kind := node.child_by_field_name("kind")):
            self._declare(scope, field(node, "left"), kind.type, field(node, "right").end_byte)
            return field(node, "left")
        if node.type in _ASSIGNMENTS:
            target = unwrap(node.child_by_field_name("left") or field(node, "argument"))
            if target.type == "identifier":
                self._uses.append((scope, target, True))
            elif node.type == "assignment_expression" and field(target, "object").type == "this":
                scope.function.this_assignments += 1
        return None

    def _name(self, scope: Scope, node: Node, binding: bool) -> str:
        name = self._source.text(node)
        is_name = node.type.endswith("identifier") or node.type == "undefined"
        if not is_name or name in _RESERVED or (scope.is_strict and name in _STRICT_RESERVED):
            raise self._source.syntax_error(node, f"Unexpected token '{name}'")
        if name in ("let", "arguments", "eval") or (binding and name in FIXED_GLOBALS):
            raise self._source.unsupported(node, f"{name!r} as a variable")
        return name

    def _declare(self, scope: Scope, node: Node, kind: str, ready: int = 0) -> None:
        name = self._name(scope, node, binding=True)
        clash = self._clashes_as_var(scope, name) if kind == "var" else self._clashes(scope, name)
        if clash:
            raise self._source.syntax_error(node, f"Identifier '{name}' has already been declared")
        home = scope.function if kind == "var" else scope
        home.variables.setdefault(name, Variable(name, kind, home, ready))

    @staticmethod
    def _clashes(scope: Scope, name: str) -> bool:
        if scope.outer and scope.outer.node.type == "catch_clause":
            is_catch_body = scope.node == field(scope.outer.node, "body")
            if is_catch_body and name in scope.outer.variables:
                return True
        return name in scope.variables or name in scope.vars_within

    @staticmethod
    def _clashes_as_var(scope: Scope, name: str, mark: bool = True) -> bool:
        for each in scope.chain():
            if name in each.variables and each.variables[name].kind in (*LEXICAL, "function"):
                return True
            if mark:
                each.vars_within.add(name)
            if each is scope.function:
                break
        return False

    def _declare_function(self, scope: Scope, node: Node) -> None:
        scope.hoisted.append(node)
        name = field(node, "name")
        if scope is scope.function:
            return self._declare(scope, name, "var")
        earlier = scope.variables.get(self._source.text(name))
        if scope.is_strict or earlier is None or earlier.kind != "function":
            self._declare(scope, name, "function")
        if not scope.is_strict:
            self._block_functions.append((scope, node))

    def _hoist_out_of_block(self, scope: Scope, node: Node) -> None:
        """In sloppy code a function in a block is a `var` too, wherever that would be legal."""
        assert scope.outer
        name, function = self._source.text(field(node, "name")), scope.function
        if self._clashes_as_var(scope.outer, name, mark=False):
            return
        if name not in function.variables or function.variables[name].kind == "callee":
            function.variables[name] = Variable(name, "var", function)
        if function.variables[name].kind == "var":
            self.also_var[node.id] = function.variables[name]

    def _resolve(self, scope: Scope, node: Node, assigns: bool) -> None:
        name = "this" if node.type == "this" else self._name(scope, node, assigns)
        if variable := scope.lookup(name):
            variable.captured |= variable.scope.function is not scope.function
            variable.needs_hole |= scope.needs_check(variable, node)
            if assigns:
                variable.assignments.append(node.start_byte)


def parameters(function: Node) -> list[Node]:
    if single := function.child_by_field_name("parameter"):
        return [single]
    listed = function.child_by_field_name("parameters")
    return parts(listed) if listed else []
