"""Bytecode for what makes a new object: array and object literals, and classes."""

from tree_sitter import Node

from . import literals, members
from .assignments import Assignments
from .bytecode import Op
from .early_errors import FUNCTIONS, is_static, part_of
from .literals import COMPUTED
from .source import field, parts, unwrap
from .values import HOLE


def _is_anonymous(node: Node) -> bool:
    node = unwrap(node)
    has_name = node.type != "method_definition" and node.child_by_field_name("name")
    return node.type in (*FUNCTIONS, "class") and not has_name


class Definitions(Assignments):
    def _array(self, node: Node) -> None:
        elements = literals.elements(node)
        if any(each and each.type == "spread_element" for each in elements):
            values = [
                self.register(e, node) if e else self.constant_register(HOLE) for e in elements
            ]
            return self.runtime("NewArrayWithSpread", *values, at=node)
        description = literals.describe_array(self.source, node)
        self.emit(Op.CreateArrayLiteral, operand=description, at=node)
        if COMPUTED in description.values:
            array = self.star()
            for index, element in enumerate(elements):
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
        if member.type == "spread_element":
            source = self.register(parts(member)[0], member)
            return self.runtime("CopyDataProperties", literal, source, at=member)
        key, value = literals.key_and_value(member)
        if self._sets_prototype(member):
            self.runtime("SetLiteralPrototype", literal, self.register(value, member), at=key)
        elif part_of(member) != "value":
            self._define_member(literal, member, enumerable=True)
        else:
            self._define_data(literal, key, value)

    def _define_data(self, holder: int, key: Node, value: Node | None) -> None:
        name = literals.property_name(self.source, key)
        is_named = name is not None and literals.is_plain_name(name)
        computed = -1 if is_named else self.property_key(key)
        if value is None:
            self.load_constant(None)
        else:
            self.expression(value, name or "")
            if name is None and _is_anonymous(value):
                self.runtime("SetFunctionName", self.star(), computed)
            if value.type == "method_definition" and self.scopes.of[value.id].uses_home_object:
                self.runtime("SetHomeObject", self.star(), holder)
        if is_named:
            self.emit(Op.DefineNamedOwnProperty, holder, operand=name, at=key)
        else:
            self.runtime("DefineKeyedOwnProperty", holder, computed, self.star(), at=key)

    def _define_member(self, holder: int, member: Node, enumerable: bool) -> None:
        key, part = field(member, "name"), part_of(member)
        computed, name = self.property_key(key), literals.property_name(self.source, key) or ""
        self.closure(member, name if part == "value" else f"{part} {name}")
        method = self.star()
        how = self.constant_register(part), self.constant_register(enumerable)
        self.runtime("DefineMember", holder, computed, method, *how, at=key)

    def _field_definition(self, node: Node) -> None:
        value = node.child_by_field_name("value")
        self._define_data(self.implicit("this"), field(node, "property"), value)

    def class_definition(self, node: Node, name: str) -> None:
        outer, own = self.scope, node.child_by_field_name("name")
        with self.temporaries():
            self.allocate_variables(self.scopes.of[node.id])
            heritage = members.heritage(node)
            parent = [self.register(heritage, node)] if heritage else []
            self.closure(members.constructor(self.source, node), self.name(own) if own else name)
            constructor = self.star()
            self.runtime("DefineClass", constructor, *parent, at=heritage or node)
            self._class_members(node, constructor, prototype=self.star())
            self.emit(Op.Ldar, constructor)
        self.scope = outer

    def _class_members(self, node: Node, constructor: int, prototype: int) -> None:
        body, own = field(node, "body"), members.constructor(self.source, node)
        for member in parts(body):
            if member.type == "method_definition" and member != own:
                with self.temporaries():
                    holder = constructor if is_static(member) else prototype
                    self._define_member(holder, member, enumerable=False)
        if members.statements_of(body):
            initializer = self._initializer(body, "<instance_members_initializer>", prototype)
            self.runtime("SetInitializer", constructor, initializer)
        if name := node.child_by_field_name("name"):
            self.emit(Op.Ldar, constructor)
            self.initialize_name(name)
        for member in members.static_initializers(node):
            with self.temporaries():
                initializer = self._initializer(member, "<static_initializer>", constructor)
                self.emit(Op.Call, initializer, constructor, operand="<static_initializer>")

    def _initializer(self, node: Node, name: str, home: int) -> int:
        self.closure(node, name)
        self.runtime("SetHomeObject", self.star(), home)
        return self.star()
