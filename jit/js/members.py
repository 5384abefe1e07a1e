"""The members of a class, and the nodes that stand for the functions which have no text."""

from tree_sitter import Node

from .early_errors import is_static, part_of
from .literals import property_name
from .source import Source, field, parts, tokens


def heritage(node: Node) -> Node | None:
    return next((parts(each)[0] for each in parts(node) if each.type == "class_heritage"), None)


def constructor(source: Source, node: Node) -> Node:
    """The keyword `class` stands for a constructor that is left out."""
    found = [
        each
        for each in parts(field(node, "body"))
        if each.type == "method_definition"
        and not is_static(each)
        and property_name(source, field(each, "name")) == "constructor"
    ]
    if len(found) > 1:
        raise source.syntax_error(found[1], "A class may only have one constructor")
    if found and part_of(found[0]) != "value":
        raise source.syntax_error(found[0], "Class constructor may not be an accessor")
    return found[0] if found else tokens(node)[0]


def statements_of(function: Node) -> list[Node]:
    """A class's body stands for the function that gives each instance its fields. A static field
    or block is a function of its own.
    """
    if function.type == "class_body":
        return [
            each
            for each in parts(function)
            if each.type == "field_definition" and not is_static(each)
        ]
    if function.type == "field_definition":
        return [function]
    body = function.child_by_field_name("body") or function
    return parts(body) if body is function or body.type == "statement_block" else [body]


def static_initializers(node: Node) -> list[Node]:
    members = parts(field(node, "body"))
    return [each for each in members if each.type != "method_definition" and is_static(each)]
