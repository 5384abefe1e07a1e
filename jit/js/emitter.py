"""The bytecode generator's lowest level: instructions, labels, registers and variables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace
from tree_sitter import Node

from .bytecode import CLOSURE, CONTEXT, FIRST_PARAMETER, THIS, Instruction, Op, Slot
from .scopes import Scopes
from .source import Source
from .values import HOLE, Value, to_code_units
from .variables import Scope, Variable, parameter_count, parameters

Label = list[int]  # The offsets of the forward jumps that wait for it.


class Emitter:
    def __init__(self, source: Source, scopes: Scopes, function: Node) -> None:
        self.source = source
        self.scopes = scopes
        self.scope = scopes.of[function.id]
        self.instructions: list[Instruction] = []
        self.position = source.position(function)
        has_rest = len(parameters(function)) > parameter_count(function)
        is_forwarding = self.scope.role == "derived" and not function.is_named
        self.takes_all_arguments = has_rest or is_forwarding or self.scope.uses_arguments
        self.all_arguments = FIRST_PARAMETER + parameter_count(function)  # Their register.
        self._next_register = self.register_count = self.all_arguments + self.takes_all_arguments

    def emit(self, op: Op, *registers: int, operand: Any = None, at: Node | None = None) -> None:
        if at is not None:
            self.position = self.source.position(at)
        self.instructions.append(Instruction(op, registers, operand, *self.position))

    def load_constant(self, value: Value) -> None:
        self.emit(Op.LdaConstant, operand=value)

    def runtime(self, name: str, *registers: int, at: Node | None = None) -> None:
        self.emit(Op.CallRuntime, *registers, operand=name, at=at)

    def name(self, node: Node) -> str:
        return to_code_units(self.source.text(node))

    @property
    def offset(self) -> int:
        return len(self.instructions)

    def jump(self, label: Label, op: Op = Op.Jump) -> None:
        label.append(self.offset)
        self.emit(op)

    def jump_ahead(self, op: Op = Op.Jump) -> Label:
        """Jumps to a new label."""
        self.emit(op)
        return [self.offset - 1]

    def bind(self, label: Label) -> None:
        for offset in label:
            self.instructions[offset] = replace(self.instructions[offset], operand=self.offset)

    def new_register(self) -> int:
        self._next_register += 1
        self.register_count = max(self.register_count, self._next_register)
        return self._next_register - 1

    def star(self, register: int | None = None) -> int:
        """Saves the accumulator, by default in a new temporary."""
        register = self.new_register() if register is None else register
        self.emit(Op.Star, operand=register)
        return register

    def constant_register(self, value: Value) -> int:
        self.load_constant(value)
        return self.star()

    @contextmanager
    def temporaries(self) -> Iterator[None]:
        first = self._next_register
        yield
        self._next_register = first

    def allocate_variables(self, scope: Scope) -> None:
        """Enters the scope, and gives its variables their places and first values."""
        self.scope = scope
        local = [variable for variable in scope.variables.values() if not variable.is_global]
        given = self._given_registers(scope)
        captured = [variable for variable in local if variable.captured]
        for variable in local:
            if not variable.captured:
                variable.index = given[variable] if variable in given else self.new_register()
                if variable.needs_hole:
                    self.load_constant(HOLE)
                    self.star(variable.index)
        if captured:
            slots = tuple(HOLE if variable.needs_hole else None for variable in captured)
            self.emit(Op.CreateContext, self.current_context(), operand=slots)
            scope.context = self.star()
        for slot, variable in enumerate(captured, 1):
            variable.index = slot
            if variable in given:
                self.emit(Op.Ldar, given[variable])
                self.initialize(variable)

    def _given_registers(self, scope: Scope) -> dict[Variable, int]:
        """The variables whose values the caller passes."""
        if scope is not scope.function:
            return {}
        fixed = {"this": THIS, "callee": CLOSURE}
        given = {each: fixed[each.kind] for each in scope.variables.values() if each.kind in fixed}
        for register, parameter in enumerate(parameters(scope.node), FIRST_PARAMETER):
            variable = scope.variables.get(self.source.text(parameter))
            if variable and variable.kind == "parameter":
                given[variable] = register
        return given

    def current_context(self) -> int:
        for scope in self.scope.chain():
            if scope.function is self.scope.function and scope.context >= 0:
                return scope.context
        return CONTEXT

    def _context_slot(self, op: Op, variable: Variable) -> None:
        function = self.scope.function
        if variable.scope.function is function:
            return self.emit(op, variable.scope.context, operand=Slot(0, variable.index))
        contexts = [each for each in function.chain() if each.context >= 0 and each is not function]
        slot = Slot(contexts.index(variable.scope), variable.index, variable.kind == "const")
        self.emit(op, CONTEXT, operand=slot)

    def initialize(self, variable: Variable) -> None:
        """Stores the accumulator with no check, as a declaration does."""
        if variable.is_global and variable.kind == "var":
            self.emit(Op.StaGlobal, operand=to_code_units(variable.name))
        elif variable.is_global:
            with self.temporaries():
                value, name = self.star(), self.constant_register(to_code_units(variable.name))
                self.runtime("InitializeGlobal", name, value)
        elif variable.captured:
            self._context_slot(Op.StaContextSlot, variable)
        else:
            self.star(variable.index)

    def variable(self, node: Node) -> Variable | None:
        return self.scope.lookup(self.source.text(node))

    def own_register(self, node: Node) -> Variable | None:
        """The variable that this node names, if it can be read straight from its register."""
        variable = self.variable(node) if node.type == "identifier" else None
        if variable is None or variable.is_global or variable.captured:
            return None
        return None if self.scope.needs_check(variable, node) else variable

    def load(self, variable: Variable) -> None:
        """Loads a local variable with no check."""
        if variable.captured:
            self._context_slot(Op.LdaContextSlot, variable)
        else:
            self.emit(Op.Ldar, variable.index)

    def implicit(self, name: str) -> int:
        """A register with the value of `this` or its like, even if that is still the hole."""
        self.load(self.scope.receiver_scope.variables[name])
        return self.star()

    def load_variable(self, node: Node, name: str = "") -> None:
        variable = self.scope.lookup(name) if name else self.variable(node)
        if variable is None or variable.is_global:
            return self.emit(Op.LdaGlobal, operand=self.name(node), at=node)
        self.load(variable)
        if self.scope.needs_check(variable, node):
            self.emit(Op.ThrowIfHole, operand=variable.name, at=node)

    def store_variable(self, node: Node) -> None:
        """Assigns the accumulator, and leaves it as it was."""
        variable = self.variable(node)
        if variable is None or (variable.is_global and variable.kind != "const"):
            return self.emit(Op.StaGlobal, operand=self.name(node), at=node)
        if self.scope.needs_check(variable, node):
            with self.temporaries():
                value = self.star()
                self.load_variable(node)
                self.emit(Op.Ldar, value)
        if variable.kind == "const" or (variable.kind == "callee" and self.scope.is_strict):
            self.runtime("ThrowConstAssignError", at=node)
        elif variable.kind != "callee":
            self.initialize(variable)
