"""Bytecode for property accesses and calls, and for the chains that `?.` can cut short."""

from collections.abc import Callable
from typing import NamedTuple

from tree_sitter import Node

from .bytecode import THIS, Op
from .early_errors import LINKS, NAMES, PROPERTIES
from .emitter import Label
from .expressions import Expressions
from .source import field, parts, unwrap
from .variables import NEW_TARGET, THIS_FUNCTION


class Reference(NamedTuple):
    """A place whose object and key are evaluated already."""

    load: Callable[[], None]
    store: Callable[[], None]


def _is_super(access: Node) -> bool:
    return field(access, "object").type == "super"


class Accesses(Expressions):
    """`cut` is where a chain goes when a `?.` in it meets undefined or null."""

    def chain(self, node: Node, deletes: bool = False) -> None:
        cut: Label = []
        with self.temporaries():
            if deletes:
                self._delete_link(node, cut)
            else:
                self._link(node, cut)
        if cut:
            done = self.jump_ahead()
            self.bind(cut)
            self.load_constant(True if deletes else None)
            self.bind(done)

    def _link(self, node: Node, cut: Label) -> None:
        if node.type == "call_expression":
            self._call(node, cut)
        else:
            self._load_property(node, self._receiver(node, node, cut))

    def _delete_link(self, node: Node, cut: Label) -> None:
        if node.type == "call_expression":
            self._call(node, cut)
            return self.load_constant(True)
        if _is_super(node):
            raise self.source.unsupported(node, "deleting a property of super")
        holder = self._head(node, node, cut)
        self.runtime("DeleteProperty", holder, self._key(node, node), at=node)

    def _head(self, link: Node, whole: Node, cut: Label) -> int:
        """What is indexed or called."""
        head = parts(link)[0]
        if head.type in LINKS:
            with self.temporaries():
                self._link(head, cut)
            register = self.star()
        else:
            register = self.register(head, whole)
        if link.child_by_field_name("optional_chain"):
            self.jump_if_nullish(register, cut)
        return register

    def _receiver(self, node: Node, whole: Node, cut: Label) -> int:
        """An access through the THIS register converts a sloppy receiver on its slow path."""
        holder = field(node, "object")
        if holder.type == "super":
            self._this(holder)
            return self.star()
        this = self.variable(holder) if holder.type == "this" else None
        if this and not this.captured and not this.needs_hole:
            return THIS
        return self._head(node, whole, cut)

    def _key(self, node: Node, whole: Node) -> int:
        if name := node.child_by_field_name("property"):
            return self.constant_register(self.name(name))
        return self.register(field(node, "index"), whole)

    def _load_property(self, node: Node, receiver: int) -> None:
        if _is_super(node):
            method, key = self.implicit(THIS_FUNCTION), self._key(node, node)
            self.runtime("LoadFromSuper", method, receiver, key, at=node)
        elif name := node.child_by_field_name("property"):
            self.emit(Op.GetNamedProperty, receiver, operand=self.name(name), at=name)
        else:
            self.expression(field(node, "index"))
            self.emit(Op.GetKeyedProperty, receiver, at=node)

    def reference(self, node: Node, whole: Node) -> Reference:
        node = unwrap(node)
        if node.type in NAMES:
            return Reference(lambda: self.load_variable(node), lambda: self.store_variable(node))
        receiver = self._receiver(node, whole, [])
        if _is_super(node):
            place = self.implicit(THIS_FUNCTION), receiver, self._key(node, whole)
            return Reference(
                lambda: self.runtime("LoadFromSuper", *place, at=node),
                lambda: self.runtime("StoreToSuper", *place, self.star(), at=node),
            )
        if name := node.child_by_field_name("property"):
            return Reference(
                lambda: self._load_property(node, receiver),
                lambda: self.emit(Op.SetNamedProperty, receiver, operand=self.name(name), at=name),
            )
        key = self._key(node, whole)

        def load() -> None:
            self.emit(Op.Ldar, key)
            self.emit(Op.GetKeyedProperty, receiver, at=node)

        return Reference(load, lambda: self.emit(Op.SetKeyedProperty, receiver, key, at=node))

    def _spread_element(self, node: Node) -> None:
        self.runtime("Spread", self.register(parts(node)[0], node), at=node)

    def _arguments(self, node: Node) -> tuple[list[int], bool]:
        """Their registers, and whether any is spread."""
        listed = node.child_by_field_name("arguments")
        arguments = parts(listed) if listed else []
        spreads = any(each.type == "spread_element" for each in arguments)
        return [self.register(each, node) for each in arguments], spreads

    def _callee_text(self, callee: Node) -> str:
        is_short = callee.end_byte - callee.start_byte <= 60
        return self.source.text(callee) if is_short else "(intermediate value)"

    def _call(self, node: Node, cut: Label) -> None:
        callee = unwrap(field(node, "function"))
        if callee.type == "super":
            return self.call_super(callee, self._arguments(node)[0])
        if self.source.is_intrinsic(callee):
            arguments, spreads = self._arguments(node)
            if spreads:
                raise self.source.unsupported(node, "spreading the arguments of an intrinsic")
            return self.runtime("%" + self.name(callee), *arguments, at=callee)
        if callee.type in PROPERTIES:
            receiver = self._receiver(callee, node, cut)
            self._load_property(callee, receiver)
            function = self.star()
            if receiver == THIS and not self.scope.is_strict:
                self._this(callee)
                receiver = self.star()
            if node.child_by_field_name("optional_chain"):
                self.jump_if_nullish(function, cut)
        else:
            function, receiver = self._head(node, node, cut), self.constant_register(None)
        arguments, spreads = self._arguments(node)
        registers, place = (function, receiver, *arguments), callee.child_by_field_name("property")
        if spreads:
            self.runtime("CallWithSpread", *registers, at=place or callee)
        else:
            self.emit(Op.Call, *registers, operand=self._callee_text(callee), at=place or callee)

    def call_super(self, node: Node, arguments: list[int]) -> None:
        function, constructor = self.scope.receiver_scope, self.implicit(THIS_FUNCTION)
        self.runtime("ConstructSuper", constructor, self.implicit(NEW_TARGET), *arguments, at=node)
        instance = self.star()
        self.runtime("ThrowSuperAlreadyCalledIfNotHole", self.implicit("this"))
        self.emit(Op.Ldar, instance)
        self.initialize(function.variables["this"])
        if function.has_fields:
            self.runtime("InitializeInstance", constructor, instance)
            self.emit(Op.Ldar, instance)

    def _new_expression(self, node: Node) -> None:
        callee = field(node, "constructor")
        function = self.register(callee, node)
        arguments, spreads = self._arguments(node)
        if spreads:
            self.runtime("ConstructWithSpread", function, *arguments, at=node)
        else:
            self.emit(
                Op.Construct, function, *arguments, operand=self._callee_text(callee), at=node
            )
