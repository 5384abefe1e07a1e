"""Bytecode for expressions. Each leaves its value in the accumulator."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from tree_sitter import Node

from . import literals
from .bytecode import THIS, Op
from .early_errors import FUNCTIONS, PROPERTIES
from .emitter import Emitter, Label
from .literals import COMPUTED, constant
from .source import field, parts, unwrap
from .values import NULL

_BINARY = {
    "+": Op.Add,
    "-": Op.Sub,
    "*": Op.Mul,
    "/": Op.Div,
    "%": Op.Mod,
    "**": Op.Exp,
    "&": Op.BitwiseAnd,
    "|": Op.BitwiseOr,
    "^": Op.BitwiseXor,
    "<<": Op.ShiftLeft,
    ">>": Op.ShiftRight,
    ">>>": Op.ShiftRightLogical,
    "==": Op.TestEqual,
    "===": Op.TestEqualStrict,
    "<": Op.TestLessThan,
    "<=": Op.TestLessThanOrEqual,
    ">": Op.TestGreaterThan,
    ">=": Op.TestGreaterThanOrEqual,
}
_NEGATED = {"!=": "==", "!==": "==="}
_UNARY = {"-": Op.Negate, "+": Op.ToNumber, "~": Op.BitwiseNot, "!": Op.LogicalNot}
_RELATIONS = {"instanceof": "InstanceOf", "in": "HasProperty"}
_LOGICAL = ("&&", "||", "??")


class Reference(NamedTuple):
    """A place whose object and key are evaluated already."""

    load: Callable[[], None]
    store: Callable[[], None]


class Expressions(Emitter, ABC):
    @abstractmethod
    def closure(self, node: Node, name: str) -> None: ...

    def expression(self, node: Node, name: str = "") -> None:
        """An anonymous function takes `name`."""
        node = unwrap(node)
        if node.type in FUNCTIONS:
            self.closure(node, name)
        elif (value := constant(self.source, node)) is not COMPUTED:
            self.load_constant(value)
        else:
            with self.temporaries():
                getattr(self, f"_{node.type}")(node)

    def effect(self, node: Node) -> None:
        """Evaluates an expression whose value nobody wants."""
        if node.type == "update_expression":
            with self.temporaries():
                self._update_expression(node, wanted=False)
        else:
            self.expression(node)

    def register(self, node: Node, whole: Node) -> int:
        """A register that keeps the value of `node` while the rest of `whole` is evaluated."""
        variable = self.own_register(unwrap(node))
        if variable and not variable.is_assigned_between(node.end_byte, whole.end_byte):
            return variable.index
        self.expression(node)
        return self.star()

    def branch(self, node: Node, label: Label, when: bool) -> None:
        """Jumps if the condition is `when`. The accumulator is left unspecified."""
        node = unwrap(node)
        token = node.child_by_field_name("operator")
        operator = token.type if token else ""
        if operator == "!":
            self.branch(field(node, "argument"), label, not when)
        elif operator in ("&&", "||"):
            decisive = operator == "||"
            done: Label = []
            self.branch(field(node, "left"), label if when == decisive else done, decisive)
            self.branch(field(node, "right"), label, when)
            self.bind(done)
        else:
            if operator in _NEGATED:
                with self.temporaries():
                    self._operation(node, _NEGATED[operator])
                when = not when
            else:
                self.expression(node)
            self.jump(label, Op.JumpIfTrue if when else Op.JumpIfFalse)

    _identifier = _shorthand_property_identifier = Emitter.load_variable

    def _this(self, node: Node) -> None:
        self.load_variable(node)
        variable = self.variable(node)
        if variable and not variable.scope.is_strict:
            self.runtime("ConvertReceiver", self.star(), at=node)

    def _sequence_expression(self, node: Node) -> None:
        for each in parts(node):
            self.expression(each)

    def _ternary_expression(self, node: Node) -> None:
        otherwise: Label = []
        self.branch(field(node, "condition"), otherwise, when=False)
        self.expression(field(node, "consequence"))
        done = self.jump_ahead()
        self.bind(otherwise)
        self.expression(field(node, "alternative"))
        self.bind(done)

    def _template_string(self, node: Node) -> None:
        def text_until(end: int) -> str:
            return literals.unescape(self.source, node, self.source.between(start, end))

        start, text = node.start_byte + 1, self.constant_register("")
        for part in parts(node):
            if part.type == "template_substitution":
                self.load_constant(text_until(part.start_byte))
                self.emit(Op.Add, text, at=part)
                self.star(text)
                self.runtime("ToString", self.register(parts(part)[0], part), at=part)
                self.emit(Op.Add, text)
                self.star(text)
                start = part.end_byte
        self.load_constant(text_until(node.end_byte - 1))
        self.emit(Op.Add, text)

    def _unary_expression(self, node: Node) -> None:
        operator, argument = field(node, "operator").type, unwrap(field(node, "argument"))
        if operator == "delete":
            return self._delete(argument)
        if operator == "typeof" and argument.type == "identifier" and not self.variable(argument):
            name = self.constant_register(self.name(argument))
            self.runtime("LoadGlobalInsideTypeof", name, at=argument)
        else:
            self.expression(argument)
        if operator == "void":
            self.load_constant(None)
        else:
            self.emit(_UNARY.get(operator, Op.TypeOf), at=node)

    def _delete(self, node: Node) -> None:
        holder = self.register(field(node, "object"), node)
        if name := node.child_by_field_name("property"):
            key = self.constant_register(self.name(name))
        else:
            key = self.register(field(node, "index"), node)
        self.runtime("DeleteProperty", holder, key, at=node)

    def _binary_expression(self, node: Node) -> None:
        operator, left, right = (field(node, name) for name in ("operator", "left", "right"))
        if operator.type in _LOGICAL:
            self.expression(left)
            done = self._short_circuit(operator.type)
            self.expression(right)
            self.bind(done)
        elif operator.type in _RELATIONS:
            operands = self.register(left, node), self.register(right, node)
            self.runtime(_RELATIONS[operator.type], *operands, at=operator)
        elif operator.type in _NEGATED:
            self._operation(node, _NEGATED[operator.type])
            self.emit(Op.LogicalNot)
        else:
            self._operation(node, operator.type)

    def _operation(self, node: Node, operator: str) -> None:
        left = self.register(field(node, "left"), node)
        self.expression(field(node, "right"))
        self.emit(_BINARY[operator], left, at=field(node, "operator"))

    def _short_circuit(self, operator: str) -> Label:
        """Jumps, with the accumulator intact, if it settles the operator."""
        if operator != "??":
            return self.jump_ahead(Op.JumpIfFalse if operator == "&&" else Op.JumpIfTrue)
        left = self.star()
        self.load_constant(NULL)
        self.emit(Op.TestEqual, left)
        nullish = self.jump_ahead(Op.JumpIfTrue)
        self.emit(Op.Ldar, left)
        done = self.jump_ahead()
        self.bind(nullish)
        return done

    def _receiver(self, node: Node, whole: Node) -> int:
        """An access through the THIS register converts a sloppy receiver on its slow path."""
        holder = field(node, "object")
        if holder.type == "this" and (this := self.variable(holder)) and not this.captured:
            return THIS
        return self.register(holder, whole)

    def _load_property(self, node: Node, receiver: int) -> None:
        if name := node.child_by_field_name("property"):
            self.emit(Op.GetNamedProperty, receiver, operand=self.name(name), at=name)
        else:
            self.expression(field(node, "index"))
            self.emit(Op.GetKeyedProperty, receiver, at=node)

    def _member_expression(self, node: Node) -> None:
        self._load_property(node, self._receiver(node, node))

    _subscript_expression = _member_expression

    def reference(self, node: Node, whole: Node) -> Reference:
        node = unwrap(node)
        if node.type == "identifier":
            return Reference(lambda: self.load_variable(node), lambda: self.store_variable(node))
        receiver = self._receiver(node, whole)
        if name := node.child_by_field_name("property"):
            return Reference(
                lambda: self._load_property(node, receiver),
                lambda: self.emit(Op.SetNamedProperty, receiver, operand=self.name(name), at=name),
            )
        key = self.register(field(node, "index"), whole)

        def load() -> None:
            self.emit(Op.Ldar, key)
            self.emit(Op.GetKeyedProperty, receiver, at=node)

        return Reference(load, lambda: self.emit(Op.SetKeyedProperty, receiver, key, at=node))

    def _assigned_value(self, node: Node) -> None:
        left = field(node, "left")
        self.expression(field(node, "right"), self.name(left) if left.type == "identifier" else "")

    def _assignment_expression(self, node: Node) -> None:
        target = self.reference(field(node, "left"), node)
        self._assigned_value(node)
        target.store()

    def _augmented_assignment_expression(self, node: Node) -> None:
        left, token = unwrap(field(node, "left")), field(node, "operator")
        target, operator = self.reference(left, node), token.type[:-1]
        done: Label = []
        if operator in _LOGICAL:
            target.load()
            done = self._short_circuit(operator)
            self._assigned_value(node)
        else:
            if left.type == "identifier":
                old = self.register(left, node)
            else:
                target.load()
                old = self.star()
            self.expression(field(node, "right"))
            self.emit(_BINARY[operator], old, at=token)
        target.store()
        self.bind(done)

    def _update_expression(self, node: Node, wanted: bool = True) -> None:
        token = field(node, "operator")
        target = self.reference(field(node, "argument"), node)
        target.load()
        old = None
        if wanted and token.start_byte > node.start_byte:
            self.emit(Op.ToNumber, at=token)
            old = self.star()
        self.emit(Op.Inc if token.type == "++" else Op.Dec, at=token)
        target.store()
        if old is not None:
            self.emit(Op.Ldar, old)

    def _arguments(self, node: Node) -> list[int]:
        listed = node.child_by_field_name("arguments")
        return [self.register(each, node) for each in parts(listed)] if listed else []

    def _callee_text(self, callee: Node) -> str:
        is_short = callee.end_byte - callee.start_byte <= 60
        return self.source.text(callee) if is_short else "(intermediate value)"

    def _call_expression(self, node: Node) -> None:
        callee = unwrap(field(node, "function"))
        if self.source.is_intrinsic(callee):
            return self.runtime("%" + self.name(callee), *self._arguments(node), at=callee)
        if callee.type in PROPERTIES:
            receiver = self._receiver(callee, node)
            self._load_property(callee, receiver)
            function = self.star()
        else:
            function, receiver = self.register(callee, node), self.constant_register(None)
        registers = function, receiver, *self._arguments(node)
        place = callee.child_by_field_name("property") or callee
        self.emit(Op.Call, *registers, operand=self._callee_text(callee), at=place)

    def _new_expression(self, node: Node) -> None:
        callee = field(node, "constructor")
        registers = self.register(callee, node), *self._arguments(node)
        self.emit(Op.Construct, *registers, operand=self._callee_text(callee), at=node)

    def _array(self, node: Node) -> None:
        description = literals.describe_array(self.source, node)
        self.emit(Op.CreateArrayLiteral, operand=description, at=node)
        if COMPUTED in description.values:
            array = self.star()
            for index, element in enumerate(literals.elements(node)):
                if element and description.values[index] is COMPUTED:
                    self.expression(element)
                    self.emit(Op.StaInArrayLiteral, array, operand=index, at=element)
            self.emit(Op.Ldar, array)

    def _object(self, node: Node) -> None:
        description = literals.describe_object(self.source, node)
        self.emit(Op.CreateObjectLiteral, operand=description, at=node)
        known = {i for i, value in enumerate(description.values) if value is not COMPUTED}
        remaining = [member for i, member in enumerate(parts(node)) if i not in known]
        prototypes = [member for member in remaining if self._sets_prototype(member)]
        if len(prototypes) > 1:
            raise self.source.syntax_error(prototypes[1], "Duplicate __proto__ fields")
        if remaining:
            literal = self.star()
            for member in remaining:
                with self.temporaries():
                    self._define(literal, member)
            self.emit(Op.Ldar, literal)

    def _sets_prototype(self, member: Node) -> bool:
        key = member.child_by_field_name("key")
        return key is not None and literals.property_name(self.source, key) == "__proto__"

    def _define(self, literal: int, member: Node) -> None:
        key, value = literals.key_and_value(member)
        name = literals.property_name(self.source, key)
        if self._sets_prototype(member):
            self.runtime("SetLiteralPrototype", literal, self.register(value, member), at=key)
        elif name is not None and literals.is_plain_name(name):
            self.expression(value, name)
            self.emit(Op.DefineNamedOwnProperty, literal, operand=name, at=key)
        else:
            if name is None:
                self.runtime("ToString", self.register(parts(key)[0], key), at=key)
            else:
                self.load_constant(name)
            computed = self.star()
            self.expression(value)
            function = unwrap(value)
            is_named = function.type == "function_expression" and function.child_by_field_name(
                "name"
            )
            if function.type in FUNCTIONS and not is_named:
                self.runtime("SetFunctionName", self.star(), computed)
            self.runtime("DefineKeyedOwnProperty", literal, computed, self.star(), at=key)
