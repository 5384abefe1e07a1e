"""Bytecode for operators. Each expression leaves its value in the accumulator.

A node of type `x` is translated by the method `_x`, here or in one of the subclasses: `Accesses`,
`Assignments`, `Definitions`, `Statements` and `Generator`, in that order.
"""

from abc import ABC, abstractmethod

from tree_sitter import Node

from . import literals
from .bytecode import Op
from .early_errors import FUNCTIONS, LINKS
from .emitter import Emitter, Label
from .literals import COMPUTED, constant
from .source import field, parts, unwrap
from .values import NULL
from .variables import NEW_TARGET

BINARY = {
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
LOGICAL = ("&&", "||", "??")


class Expressions(Emitter, ABC):
    @abstractmethod
    def closure(self, node: Node, name: str) -> None: ...

    @abstractmethod
    def class_definition(self, node: Node, name: str) -> None: ...

    @abstractmethod
    def chain(self, node: Node, deletes: bool = False) -> None: ...

    def expression(self, node: Node, name: str = "") -> None:
        """An anonymous function or class takes `name`."""
        node = unwrap(node)
        if node.type in FUNCTIONS:
            self.closure(node, name)
        elif node.type == "class":
            self.class_definition(node, name)
        elif node.type in LINKS:
            self.chain(node)
        elif (value := constant(self.source, node)) is not COMPUTED:
            self.load_constant(value)
        else:
            with self.temporaries():
                getattr(self, f"_{node.type}")(node)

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
        self.load_variable(node, "this")
        if not self.scope.receiver_scope.is_strict:
            self.runtime("ConvertReceiver", self.star(), at=node)

    def _meta_property(self, node: Node) -> None:
        self.load_variable(node, NEW_TARGET)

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
        if node.type in LINKS:
            return self.chain(node, deletes=True)
        if node.type not in ("identifier", "undefined"):
            self.expression(node)
            return self.load_constant(True)
        if self.scope.is_strict:
            raise self.source.syntax_error(
                node, "Delete of an unqualified identifier in strict mode."
            )
        if self.variable(node):
            return self.load_constant(False)
        self.runtime("DeleteGlobal", self.constant_register(self.name(node)), at=node)

    def _binary_expression(self, node: Node) -> None:
        operator, left, right = (field(node, name) for name in ("operator", "left", "right"))
        if operator.type in LOGICAL:
            self.expression(left)
            done = self.short_circuit(operator.type)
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
        self.emit(BINARY[operator], left, at=field(node, "operator"))

    def short_circuit(self, operator: str) -> Label:
        """Jumps, with the accumulator intact, if it settles the operator."""
        if operator != "??":
            return self.jump_ahead(Op.JumpIfFalse if operator == "&&" else Op.JumpIfTrue)
        left = self.star()
        nullish: Label = []
        self.jump_if_nullish(left, nullish)
        self.emit(Op.Ldar, left)
        done = self.jump_ahead()
        self.bind(nullish)
        return done

    def jump_if_nullish(self, register: int, label: Label) -> None:
        self.load_constant(NULL)
        self.emit(Op.TestEqual, register)
        self.jump(label, Op.JumpIfTrue)
