"""Which variable each name means, and whether it lives in a register, a context or a global."""

from bisect import insort
from collections.abc import Callable

from tree_sitter import Node

from . import members
from .early_errors import CLASSES, FUNCTIONS, NAMES, PATTERNS, check_target
from .source import Source, field, parts, unwrap
from .variables import (
    ARGUMENTS,
    LEXICAL,
    NEW_TARGET,
    THIS_FUNCTION,
    Scope,
    Variable,
    has_plain_parameters,
    parameters,
)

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


_ROLES = {"arrow_function": "arrow", "method_definition": "method"}


class Scopes:
    """The scopes of one script, by the id of the node that opens each."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._uses: list[tuple[Scope, Node, str, bool]] = []
        self._block_functions: list[tuple[Scope, Node]] = []
        self.of: dict[int, Scope] = {}
        self.also_var: dict[int, Variable] = {}  # By a function declaration in a block.
        self._function(source.root, None, "plain")
        for scope, node in self._block_functions:
            self._hoist_out_of_block(scope, node)
        for use in self._uses:
            self._resolve(*use)

    def _open(self, node: Node, outer: Scope | None, role: str = "") -> Scope:
        scope = self.of[node.id] = Scope(node, outer, role)
        return scope

    def _function(self, node: Node, outer: Scope | None, role: str) -> Scope:
        scope = inner = self._open(node, outer, role)
        statements, is_plain = members.statements_of(node), has_plain_parameters(node)
        if self._asks_for_strict(statements):
            scope.is_strict = True
            if not is_plain:
                text = "Illegal 'use strict' directive in function with non-simple parameter list"
                raise self._source.syntax_error(statements[0], text)
        if role != "arrow":
            scope.variables["this"] = Variable("this", "this", scope)
        for parameter in parameters(node):
            if self._source.text(parameter) in scope.variables:
                raise self._source.unsupported(parameter, "a repeated parameter name")
            self._declare_all(scope, parameter, "parameter" if is_plain else "let", parameter)
        if not is_plain and field(node, "body").type == "statement_block":
            inner = self._open(field(node, "body"), scope)
            inner.home = inner
        for statement in statements:
            self._visit(statement, inner)
        if node.type == "function_expression" and (own := node.child_by_field_name("name")):
            name = self._name(scope, own, binding=True)
            scope.variables.setdefault(name, Variable(name, "callee", scope))
        return scope

    def _class(self, node: Node, outer: Scope) -> None:
        """Its code is strict, and sees the class's name as a constant."""
        scope, body = self._open(node, outer), field(node, "body")
        scope.is_strict = True
        if name := node.child_by_field_name("name"):
            self._declare(scope, name, "const", node.end_byte)
            if node.type == "class_declaration":
                self._declare(outer, name, "let", node.end_byte)
        if parent := members.heritage(node):
            self._visit(parent, scope)
        own = members.constructor(self._source, node)
        constructor = self._function(own, scope, "derived" if parent else "base")
        self._implicit(constructor, own, THIS_FUNCTION, NEW_TARGET)
        if members.statements_of(body):
            constructor.has_fields = True
            self._function(body, scope, "initializer")
        for member in parts(body):
            if member.type == "method_definition" and member != own:
                self._visit(member, scope)
        for member in members.static_initializers(node):
            self._function(member, scope, "initializer")

    def _asks_for_strict(self, statements: list[Node]) -> bool:
        for statement in statements:
            if statement.type != "expression_statement" or parts(statement)[0].type != "string":
                break
            if self._source.text(parts(statement)[0])[1:-1] == "use strict":
                return True
        return False

    def _visit(self, node: Node, scope: Scope) -> None:
        kind = node.type
        if kind in ("identifier", "shorthand_property_identifier"):
            if not self._source.is_intrinsic(node):
                self._use(scope, node)
        elif kind in ("this", "super", "meta_property"):
            self._keyword(node, scope)
        elif kind in FUNCTIONS:
            if kind == "function_declaration":
                self._declare_function(scope, node)
            elif kind == "method_definition":
                self._visit(field(node, "name"), scope)
            self._function(node, scope, _ROLES.get(kind, "plain"))
        elif kind in CLASSES:
            self._class(node, scope)
        elif kind in ("variable_declaration", "lexical_declaration"):
            for declarator in parts(node):
                self._declare_all(
                    scope, field(declarator, "name"), node.children[0].type, declarator
                )
                if value := declarator.child_by_field_name("value"):
                    self._visit(value, scope)
        else:
            if kind in _BLOCKS:
                scope = self._open(node, scope)
            target = self._head(node, scope)
            for child in parts(node):
                if child != target:
                    self._visit(child, scope)

    def _head(self, node: Node, scope: Scope) -> Node | None:
        """Notes what this node binds or assigns, and returns that."""
        if node.type == "catch_clause" and (target := node.child_by_field_name("parameter")):
            self._declare_all(scope, target, "let" if target.type in PATTERNS else "catch", target)
            return target
        if node.type == "field_definition":
            scope.this_assignments += 1
        if node.type not in (*_ASSIGNMENTS, "for_in_statement"):
            return None
        target = node.child_by_field_name("left") or field(node, "argument")
        if kind := node.child_by_field_name("kind"):
            self._declare_all(scope, target, kind.type, field(node, "right"))
            return target
        self._targets(scope, target, lambda each: self._assign(scope, each))
        holder = unwrap(target).child_by_field_name("object")
        if node.type == "assignment_expression" and holder and holder.type == "this":
            scope.function.this_assignments += 1
        return target

    def _targets(self, scope: Scope, node: Node, found: Callable[[Node], None]) -> None:
        """Finds the places in a pattern, and visits its defaults and computed keys."""
        if node.type in (*PATTERNS, "rest_pattern"):
            for each in parts(node):
                self._targets(scope, each, found)
        elif node.type == "pair_pattern":
            self._visit(field(node, "key"), scope)
            self._targets(scope, field(node, "value"), found)
        elif node.type.endswith("assignment_pattern"):
            self._targets(scope, field(node, "left"), found)
            self._visit(field(node, "right"), scope)
        else:
            found(node)

    def _declare_all(self, scope: Scope, pattern: Node, kind: str, ready_after: Node) -> None:
        self._targets(scope, pattern, lambda n: self._declare(scope, n, kind, ready_after.end_byte))

    def _assign(self, scope: Scope, node: Node) -> None:
        check_target(self._source, node)
        if unwrap(node).type in NAMES:
            self._use(scope, unwrap(node), assigns=True)
        else:
            self._visit(node, scope)

    def _use(self, scope: Scope, node: Node, assigns: bool = False) -> None:
        self._uses.append((scope, node, self._name(scope, node, assigns), assigns))

    def _keyword(self, node: Node, scope: Scope) -> None:
        function, parent = scope.receiver_scope, node.parent
        if node.type == "this":
            self._implicit(scope, node, "this")
        elif node.type == "meta_property":
            if function.outer is None:
                raise self._source.syntax_error(node, "new.target expression is not allowed here")
            self._implicit(scope, node, NEW_TARGET)
        elif (
            parent and parent.child_by_field_name("function") == node and function.role == "derived"
        ):
            self._implicit(scope, node, "this", THIS_FUNCTION, NEW_TARGET)
            self._uses.append((scope, node, "this", True))
        elif parent and parent.child_by_field_name("object") == node and function.role != "plain":
            self._implicit(scope, node, "this", THIS_FUNCTION)
            function.uses_home_object = True
        else:
            raise self._source.syntax_error(node, "'super' keyword unexpected here")

    def _implicit(self, scope: Scope, node: Node, *names: str) -> None:
        function = scope.receiver_scope
        for name in names:
            kind = "callee" if name == THIS_FUNCTION else "var"
            function.variables.setdefault(name, Variable(name, kind, function))
            self._uses.append((scope, node, name, False))

    def _name(self, scope: Scope, node: Node, binding: bool) -> str:
        name = self._source.text(node)
        is_name = "identifier" in node.type or node.type == "undefined"
        if not is_name or name in _RESERVED or (scope.is_strict and name in _STRICT_RESERVED):
            raise self._source.syntax_error(node, f"Unexpected token '{name}'")
        if name == ARGUMENTS and binding and scope.is_strict:
            raise self._source.syntax_error(node, "Unexpected eval or arguments in strict mode")
        if name in ("let", "eval") or (binding and name in FIXED_GLOBALS):
            raise self._source.unsupported(node, f"{name!r} as a variable")
        return name

    def _declare(self, scope: Scope, node: Node, kind: str, ready: int = 0) -> None:
        name = self._name(scope, node, binding=True)
        clash = self._clashes_as_var(scope, name) if kind == "var" else self._clashes(scope, name)
        if clash:
            raise self._source.syntax_error(node, f"Identifier '{name}' has already been declared")
        home = scope.home if kind == "var" else scope
        home.variables.setdefault(name, Variable(name, kind, home, ready))

    @staticmethod
    def _clashes(scope: Scope, name: str) -> bool:
        outer = scope.outer
        is_body = outer and outer.node.child_by_field_name("body") == scope.node
        has_parameters = outer and (outer.node.type == "catch_clause" or scope.home is scope)
        if outer and is_body and has_parameters and not scope.role and name in outer.variables:
            return True
        return name in scope.variables or name in scope.vars_within

    @staticmethod
    def _clashes_as_var(scope: Scope, name: str, mark: bool = True) -> bool:
        for each in scope.chain():
            if name in each.variables and each.variables[name].kind in (*LEXICAL, "function"):
                return True
            if mark:
                each.vars_within.add(name)
            if each is scope.home:
                break
        return False

    def _declare_function(self, scope: Scope, node: Node) -> None:
        scope.hoisted.append(node)
        name = field(node, "name")
        if scope is scope.home:
            return self._declare(scope, name, "var")
        earlier = scope.variables.get(self._source.text(name))
        if scope.is_strict or earlier is None or earlier.kind != "function":
            self._declare(scope, name, "function")
        if not scope.is_strict:
            self._block_functions.append((scope, node))

    def _hoist_out_of_block(self, scope: Scope, node: Node) -> None:
        """In sloppy code a function in a block is a `var` too, wherever that would be legal."""
        assert scope.outer
        name, function = self._source.text(field(node, "name")), scope.home
        if self._clashes_as_var(scope.outer, name, mark=False):
            return
        if name not in function.variables or function.variables[name].kind == "callee":
            function.variables[name] = Variable(name, "var", function)
        if function.variables[name].kind == "var":
            self.also_var[node.id] = function.variables[name]

    def _resolve(self, scope: Scope, node: Node, name: str, assigns: bool) -> None:
        if name == ARGUMENTS:
            self._declare_arguments(scope, node)
        if variable := scope.lookup(name):
            variable.captured |= variable.scope.function is not scope.function
            variable.needs_hole |= scope.needs_check(variable, node)
            if assigns:
                insort(variable.assignments, node.start_byte)

    def _declare_arguments(self, scope: Scope, node: Node) -> None:
        """A `var` of that name starts out as the object. Any other declaration hides it."""
        function, known = scope.receiver_scope, scope.lookup(ARGUMENTS)
        is_inside = known and known.scope.receiver_scope is function and known.kind != "callee"
        if function.outer is None or (known and is_inside and known.kind != "var"):
            return
        if function.role == "initializer":
            raise self._source.syntax_error(
                node, "'arguments' is not allowed in class field initializer"
            )
        if not function.uses_arguments and ARGUMENTS not in map(
            self._source.text, parameters(function.node)
        ):
            function.uses_arguments = True
            if not (known and is_inside and known.scope is function):
                function.variables[ARGUMENTS] = Variable(ARGUMENTS, "var", function)
            for parameter in parameters(function.node) if function.maps_arguments else ():
                function.variables[self._source.text(parameter)].captured = True
