"""Bytecode for statements."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from dataclasses import field as default
from functools import partial

from tree_sitter import Node

from .bytecode import Handler, Op
from .definitions import Definitions
from .emitter import Label
from .scopes import Scopes
from .source import Source, field, parts
from .variables import Scope

_LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")


@dataclass(eq=False)
class _Breakable:
    node: Node
    names: list[str]
    end: Label = default(default_factory=list)
    next_turn: Label = default(default_factory=list)


@dataclass(eq=False)
class _Finally:
    """Every way out of a `try` runs the one copy of its `finally`, and then goes on by number."""

    token: int
    value: int
    entry: Label = default(default_factory=list)
    exits: list[Callable[[], None]] = default(default_factory=list)


class Statements(Definitions):
    def __init__(self, source: Source, scopes: Scopes, function: Node):
        super().__init__(source, scopes, function)
        self._function = function
        self._handlers: list[Handler] = []
        self._control: list[_Breakable | _Finally] = []
        self._labels: list[str] = []  # Those of the statement that comes next.
        self._returns: Label = []  # A derived constructor has yet to check what it returns.

    def _hoist(self, scope: Scope) -> None:
        for declaration in scope.hoisted:
            self.closure(declaration, "")
            self.initialize_name(field(declaration, "name"))

    @contextmanager
    def _block(self, node: Node) -> Iterator[Scope]:
        outer = self.scope
        with self.temporaries():
            self.allocate_variables(self.scopes.of[node.id])
            self._hoist(self.scope)
            yield self.scope
        self.scope = outer

    def _statements(self, nodes: list[Node]) -> None:
        for node in nodes:
            self._statement(node)

    def _statement(self, node: Node) -> None:
        self.position = self.source.position(node)
        with self.temporaries():
            if node.type == "labeled_statement":
                self._labeled_statement(node)
            elif self._labels or node.type in (*_LOOPS, "switch_statement"):
                self._control.append(breakable := _Breakable(node, self._labels))
                self._labels = []
                getattr(self, f"_{node.type}")(node)
                self._control.pop()
                self.bind(breakable.end)
            else:
                getattr(self, f"_{node.type}")(node)

    def _labeled_statement(self, node: Node) -> None:
        name = self.name(field(node, "label"))
        if name in self._labels or any(name in each.names for each in self._breakables()):
            raise self.source.syntax_error(node, f"Label '{name}' has already been declared")
        self._labels.append(name)
        self._statement(field(node, "body"))

    def _breakables(self) -> list[_Breakable]:
        """Innermost first."""
        return [each for each in reversed(self._control) if isinstance(each, _Breakable)]

    def _empty_statement(self, node: Node) -> None:
        pass

    _debugger_statement = _empty_statement

    def _expression_statement(self, node: Node) -> None:
        self.effect(parts(node)[0])

    def _statement_block(self, node: Node) -> None:
        with self._block(node):
            self._statements(parts(node))

    def _function_declaration(self, node: Node) -> None:
        if variable := self.scopes.also_var.get(node.id):
            self.load_variable(field(node, "name"))
            self.initialize(variable)

    def _variable_declaration(self, node: Node) -> None:
        for declarator in parts(node):
            name = field(declarator, "name")
            if value := declarator.child_by_field_name("value"):
                given = self.name(name) if name.type == "identifier" else ""
                self.assign(name, partial(self.expression, value, given), declares=True)
            elif node.type == "lexical_declaration":
                self.assign(name, partial(self.load_constant, None), declares=True)

    _lexical_declaration = _variable_declaration

    def _class_declaration(self, node: Node) -> None:
        self.assign(field(node, "name"), partial(self.class_definition, node, ""), declares=True)

    def _if_statement(self, node: Node) -> None:
        skip: Label = []
        self.branch(field(node, "condition"), skip, when=False)
        self._statement(field(node, "consequence"))
        if alternative := node.child_by_field_name("alternative"):
            otherwise, skip = skip, self.jump_ahead()
            self.bind(otherwise)
            self._statement(parts(alternative)[0])
        self.bind(skip)

    @contextmanager
    def _loop(self, node: Node) -> Iterator[Label]:
        """Repeats what the block emits. Yields the way out."""
        header = self.offset
        yield self._breakables()[0].end
        self.emit(Op.JumpLoop, operand=header, at=node)

    def _loop_body(self, node: Node) -> None:
        self._statement(field(node, "body"))
        self.bind(self._breakables()[0].next_turn)

    def _while_statement(self, node: Node) -> None:
        with self._loop(node) as end:
            self.branch(field(node, "condition"), end, when=False)
            self._loop_body(node)

    def _do_statement(self, node: Node) -> None:
        with self._loop(node) as end:
            self._loop_body(node)
            self.branch(field(node, "condition"), end, when=False)

    def _fresh_bindings(self, scope: Scope) -> None:
        """A closure keeps the loop variables of its own turn."""
        if scope.context >= 0:
            slots = sum(variable.captured for variable in scope.variables.values())
            self.emit(Op.CloneContext, scope.context, operand=slots)
            self.star(scope.context)

    def _for_statement(self, node: Node) -> None:
        initializer, condition = field(node, "initializer"), field(node, "condition")
        with self._block(node) as scope:
            if initializer.type.endswith("_declaration"):
                self._variable_declaration(initializer)
            elif initializer.type != "empty_statement":
                self.effect(initializer)
            self._fresh_bindings(scope)
            with self._loop(node) as end:
                if condition.type != "empty_statement":
                    self.branch(condition, end, when=False)
                self._loop_body(node)
                self._fresh_bindings(scope)
                if increment := node.child_by_field_name("increment"):
                    self.effect(increment)

    def _for_in_statement(self, node: Node) -> None:
        """Both `for in` and `for of` count through an array."""
        right, of_keys = field(node, "right"), field(node, "operator").type == "in"
        with self._block(node) as scope:
            self.expression(right)
            subject = self.star()
            self.runtime("ForInEnumerate" if of_keys else "ForOfPrepare", subject, at=right)
            items, index = self.star(), self.constant_register(0)
            with self._loop(node) as end:
                self.emit(Op.GetNamedProperty, items, operand="length")
                self.emit(Op.TestLessThan, index)
                self.jump(end, Op.JumpIfFalse)
                self.emit(Op.Ldar, index)
                self.emit(Op.GetKeyedProperty, items)
                item = self.star()
                self.emit(Op.Ldar, index)
                self.emit(Op.Inc)
                self.star(index)
                if of_keys:
                    self.runtime("ForInFilter", subject, item)
                    self.jump(self._breakables()[0].next_turn, Op.JumpIfFalse)
                self._fresh_bindings(scope)
                declares = node.child_by_field_name("kind") is not None
                self.assign(field(node, "left"), self.from_register(item), declares)
                self._loop_body(node)

    def _switch_statement(self, node: Node) -> None:
        tag, body = self.register(field(node, "value"), node), field(node, "body")
        clauses: list[tuple[Node, Label]] = [(clause, []) for clause in parts(body)]
        no_match = self._breakables()[0].end
        with self._block(body):
            for clause, label in clauses:
                if value := clause.child_by_field_name("value"):
                    self.expression(value)
                    self.emit(Op.TestEqualStrict, tag, at=value)
                    self.jump(label, Op.JumpIfTrue)
                else:
                    no_match = label
            self.jump(no_match)
            for clause, label in clauses:
                self.bind(label)
                self._statements(parts(clause)[clause.type == "switch_case" :])

    def _target(self, node: Node, kinds: tuple[str, ...]) -> _Breakable:
        label = node.child_by_field_name("label")
        for each in self._breakables():
            if self.name(label) in each.names if label else each.node.type in kinds:
                return each
        if label:
            raise self.source.syntax_error(label, f"Undefined label '{self.name(label)}'")
        raise self.source.syntax_error(node, f"Illegal {node.children[0].type} statement")

    def _break_statement(self, node: Node) -> None:
        target = self._target(node, (*_LOOPS, "switch_statement"))
        self._leave(target, lambda: self.jump(target.end))

    def _continue_statement(self, node: Node) -> None:
        target = self._target(node, _LOOPS)
        if target.node.type not in _LOOPS:
            raise self.source.syntax_error(node, "Illegal continue statement")
        self._leave(target, lambda: self.jump(target.next_turn))

    def _return_statement(self, node: Node) -> None:
        if self._function.type in ("program", "class_static_block"):
            raise self.source.syntax_error(node, "Illegal return statement")
        if value := parts(node):
            self.expression(value[0])
        else:
            self.load_constant(None)
        is_derived = self.scope.function.role == "derived"
        self._leave(None, lambda: self.jump(self._returns) if is_derived else self.emit(Op.Return))

    def _throw_statement(self, node: Node) -> None:
        self.expression(parts(node)[0])
        self.emit(Op.Throw, at=node)

    def _leave(self, target: _Breakable | None, arrive: Callable[[], None]) -> None:
        """Goes to `target`, or out of the function, through every `finally` on the way."""
        for each in reversed(self._control):
            if each is target:
                break
            if isinstance(each, _Finally):
                return self._defer(each, lambda: self._leave(target, arrive))
        arrive()

    def _defer(self, block: _Finally, then: Callable[[], None]) -> None:
        self.star(block.value)
        self.load_constant(len(block.exits))
        self.star(block.token)
        self.jump(block.entry)
        block.exits.append(then)

    def _try_statement(self, node: Node) -> None:
        finalizer = node.child_by_field_name("finalizer")
        if finalizer is None:
            return self._try_catch(node)
        block = _Finally(self.constant_register(-1), self.new_register())
        self._control.append(block)
        start = self.offset
        self._try_catch(node)
        self.jump(block.entry)
        self._handlers.append(Handler(start, self.offset, self.offset))
        self.runtime("TakePendingException")
        self._defer(block, lambda: self.runtime("ReThrow", block.value))
        self._control.pop()
        self.bind(block.entry)
        self._statement(field(finalizer, "body"))
        for token, then in enumerate(block.exits):
            self.load_constant(token)
            self.emit(Op.TestEqualStrict, block.token)
            other = self.jump_ahead(Op.JumpIfFalse)
            self.emit(Op.Ldar, block.value)
            then()
            self.bind(other)

    def _try_catch(self, node: Node) -> None:
        start = self.offset
        self._statement(field(node, "body"))
        if clause := node.child_by_field_name("handler"):
            done = self.jump_ahead()
            self._handlers.append(Handler(start, self.offset, self.offset))
            exception = self.star()
            with self._block(clause):
                if parameter := clause.child_by_field_name("parameter"):
                    self.assign(parameter, self.from_register(exception), declares=True)
                self._statement(field(clause, "body"))
            self.bind(done)
