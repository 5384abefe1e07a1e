"""Bytecode for whole functions: what happens before and after their statements."""

from functools import partial

from tree_sitter import Node

from .bytecode import CLOSURE, FIRST_PARAMETER, Bytecode, Op
from .members import statements_of
from .scopes import Scopes
from .source import Source, parts
from .statements import Statements
from .variables import (
    ARGUMENTS,
    NEW_TARGET,
    THIS_FUNCTION,
    has_plain_parameters,
    parameter_count,
    parameters,
)


class Generator(Statements):
    def __init__(self, source: Source, scopes: Scopes, function: Node, done: list[Bytecode]):
        super().__init__(source, scopes, function)
        self._done = done

    def generate(self, name: str) -> Bytecode:
        node, scope = self._function, self.scope
        self._prologue()
        self._body()
        if scope.role == "derived":
            self.bind(self._returns)
            self.runtime("DerivedConstructorResult", self.star(), self.implicit("this"))
        self.emit(Op.Return)
        is_script, is_class = node.type == "program", scope.role in ("base", "derived")
        shown = scope.outer.node if is_class and scope.outer else node
        optional = ("assignment_pattern", "rest_pattern")
        required = [*(each.type not in optional for each in parameters(node)), False]
        bytecode = Bytecode(
            id=0 if is_script else len(self._done) + 1,
            name=name,
            parameter_count=parameter_count(node),
            register_count=self.register_count,
            instructions=tuple(self.instructions),
            handlers=tuple(self._handlers),
            expected_properties=scope.this_assignments,
            is_constructor=is_class or (scope.role == "plain" and not is_script),
            is_strict=scope.is_strict,
            is_class=is_class,
            is_derived=scope.role == "derived",
            takes_all_arguments=self.takes_all_arguments,
            takes_new_target=NEW_TARGET in scope.variables,
            length=required.index(False),
            line=self.source.position(shown)[0],
            text="" if is_script else self.name(shown),
        )
        self._done.append(bytecode)
        return bytecode

    def closure(self, node: Node, name: str) -> None:
        if node.type != "method_definition" and (own := node.child_by_field_name("name")):
            name = self.name(own)
        bytecode = Generator(self.source, self.scopes, node, self._done).generate(name)
        self.emit(Op.CreateClosure, self.current_context(), operand=bytecode, at=node)

    def _prologue(self) -> None:
        scope = self.scope
        if variable := scope.variables.get(NEW_TARGET):
            self.runtime("TakeNewTarget")
            new_target = self.star()
        self.allocate_variables(scope)
        if variable:
            self.emit(Op.Ldar, new_target)
            self.initialize(variable)
        if scope.role in ("base", "derived"):
            is_constructing = self.jump_ahead(Op.JumpIfTrue)
            self.runtime("ThrowConstructorNonCallableError", CLOSURE)
            self.bind(is_constructing)
        if scope.role == "base" and scope.has_fields:
            self.runtime("InitializeInstance", self.implicit(THIS_FUNCTION), self.implicit("this"))
        if scope.uses_arguments:
            self._arguments_object()
        if not has_plain_parameters(self._function):
            self._parameters()

    def _arguments_object(self) -> None:
        scope = self.scope
        with self.temporaries():
            more = [CLOSURE if scope.maps_arguments else self.constant_register(None)]
            if scope.maps_arguments and (listed := parameters(self._function)):
                slots = [scope.variables[self.source.text(each)].index for each in listed]
                more += [scope.context, *map(self.constant_register, slots)]
            self.runtime("NewArguments", self.all_arguments, *more)
        self.initialize(scope.variables[ARGUMENTS])

    def _parameters(self) -> None:
        def load_rest(start: int) -> None:
            self.runtime("NewRestParameter", self.all_arguments, self.constant_register(start))

        for index, each in enumerate(parameters(self._function)):
            if each.type == "rest_pattern":
                self.assign(parts(each)[0], partial(load_rest, index), declares=True)
            else:
                self.assign(each, self.from_register(FIRST_PARAMETER + index), declares=True)

    def _body(self) -> None:
        node, function = self._function, self.scope
        body = node.child_by_field_name("body")
        if body and body.type != "statement_block":
            return self.expression(body)
        if body and (inner := self.scopes.of.get(body.id)):
            self.allocate_variables(inner)
            for name, variable in inner.variables.items():
                # A `var` with a parameter's name starts with its value.
                if (parameter := function.variables.get(name)) and parameter.kind != "callee":
                    self.load(parameter)
                    self.initialize(variable)
        self._hoist(self.scope)
        self._statements(statements_of(node))
        if function.role == "derived" and not node.is_named:
            self.call_super(node, [self.all_arguments])
        self.load_constant(None)
