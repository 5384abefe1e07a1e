"""Bytecode for assignments, and for patterns, which become plain loads and stores."""

from collections.abc import Callable
from functools import partial

from tree_sitter import Node

from ...protocol.objects import ObjectLiteral
from . import literals
from .accesses import Accesses
from .bytecode import Op
from .early_errors import NAMES, PATTERNS
from .emitter import Label
from .expressions import BINARY, LOGICAL
from .source import field, parts, unwrap


class Assignments(Accesses):
    def effect(self, node: Node) -> None:
        """Evaluates an expression whose value nobody wants."""
        if node.type == "update_expression":
            with self.temporaries():
                self._update_expression(node, wanted=False)
        else:
            self.expression(node)

    def _assigned_value(self, node: Node) -> None:
        left = field(node, "left")
        self.expression(field(node, "right"), self.name(left) if left.type == "identifier" else "")

    def _assignment_expression(self, node: Node) -> None:
        if (left := field(node, "left")).type in PATTERNS:
            return self.assign(left, partial(self._assigned_value, node), declares=False)
        target = self.reference(left, node)
        self._assigned_value(node)
        target.store()

    def _augmented_assignment_expression(self, node: Node) -> None:
        left, token = unwrap(field(node, "left")), field(node, "operator")
        target, operator = self.reference(left, node), token.type[:-1]
        done: Label = []
        if operator in LOGICAL:
            target.load()
            done = self.short_circuit(operator)
            self._assigned_value(node)
        else:
            if left.type == "identifier":
                old = self.register(left, node)
            else:
                target.load()
                old = self.star()
            self.expression(field(node, "right"))
            self.emit(BINARY[operator], old, at=token)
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

    def initialize_name(self, name: Node) -> None:
        variable = self.variable(name)
        assert variable
        self.position = self.source.position(name)
        self.initialize(variable)

    def assign(self, target: Node, load: Callable[[], None], declares: bool) -> None:
        """Gives a name, a property or a pattern, which may have a default, what `load` loads."""
        with self.temporaries():
            whole, default = target, target.child_by_field_name("right")
            if default:
                target = field(whole, "left")
            store: Callable[[], None]
            if target.type in PATTERNS:
                store = partial(self._destructure, target, declares)
            elif declares:
                store = partial(self.initialize_name, target)
            else:
                store = self.reference(target, whole).store
            load()
            if default:
                self._unless_defined(default, self.name(target) if target.type in NAMES else "")
            store()

    def from_register(self, register: int) -> Callable[[], None]:
        return partial(self.emit, Op.Ldar, register)

    def _unless_defined(self, default: Node, name: str) -> None:
        value = self.star()
        self.load_constant(None)
        self.emit(Op.TestEqualStrict, value)
        defined = self.jump_ahead(Op.JumpIfFalse)
        self.expression(default, name)
        self.star(value)
        self.bind(defined)
        self.emit(Op.Ldar, value)

    def _destructure(self, pattern: Node, declares: bool) -> None:
        """Takes the accumulator apart, and leaves it as it was."""
        value = self.star()
        if pattern.type == "array_pattern":
            self._destructure_array(pattern, value, declares)
        else:
            self._destructure_object(pattern, value, declares)
        self.emit(Op.Ldar, value)

    def _destructure_array(self, pattern: Node, iterable: int, declares: bool) -> None:
        def load(index: int) -> None:
            position = self.constant_register(index)
            self.emit(Op.GetNamedProperty, items, operand="length")
            self.emit(Op.TestLessThan, position)
            exhausted = self.jump_ahead(Op.JumpIfFalse)
            self.emit(Op.Ldar, position)
            self.emit(Op.GetKeyedProperty, items)
            done = self.jump_ahead()
            self.bind(exhausted)
            self.load_constant(None)
            self.bind(done)

        def load_rest(index: int) -> None:
            self.runtime("RestElements", items, self.constant_register(index))

        self.runtime("ForOfPrepare", iterable, at=pattern)
        items = self.star()
        for index, each in enumerate(literals.elements(pattern)):
            if each is None:  # The iterator still reads it, which a getter can tell.
                with self.temporaries():
                    load(index)
            elif each.type == "rest_pattern":
                self.assign(parts(each)[0], partial(load_rest, index), declares)
            else:
                self.assign(each, partial(load, index), declares)

    def _destructure_object(self, pattern: Node, holder: int, declares: bool) -> None:
        def load(name: str | None, key: int, at: Node) -> None:
            if name is not None and literals.is_plain_name(name):
                self.emit(Op.GetNamedProperty, holder, operand=name, at=at)
            else:
                self.emit(Op.Ldar, key)
                self.emit(Op.GetKeyedProperty, holder, at=at)

        def load_rest() -> None:
            self.emit(Op.CreateObjectLiteral, operand=ObjectLiteral((), ()))
            self.runtime("CopyDataProperties", self.star(), holder, *taken)

        members, taken = parts(pattern), []
        keys = [
            each.child_by_field_name("key") or each.child_by_field_name("left") or each
            for each in members
        ]
        # The load of a first plain name finds a missing object just as soon.
        if not keys or keys[0].type in ("rest_pattern", "computed_property_name"):
            self.runtime("RequireObjectCoercible", holder, at=pattern)
        for member, key in zip(members, keys, strict=True):
            if member.type == "rest_pattern":
                self.assign(parts(member)[0], load_rest, declares)
            else:
                taken.append(self.property_key(key))
                name = literals.property_name(self.source, key)
                target = member.child_by_field_name("value") or member
                self.assign(target, partial(load, name, taken[-1], key), declares)

    def property_key(self, key: Node) -> int:
        """A register with the name that a key spells or computes."""
        if (name := literals.property_name(self.source, key)) is not None:
            return self.constant_register(name)
        self.runtime("ToString", self.register(parts(key)[0], key), at=key)
        return self.star()
