"""Concatenation, and the properties of a string."""

from .. import operators as ops
from .. import types
from ..graph import Node
from ..types import SMI, STRING
from .frame import AbstractFrame, may_be

METHODS = {
    "String.prototype.charAt": ops.StringCharAt,
    "String.prototype.charCodeAt": ops.StringCharCodeAt,
}


def check_string(frame: AbstractFrame, value: Node) -> Node:
    return frame.check_type(value, STRING, "not a String")


def concatenate(frame: AbstractFrame) -> Node:
    a, b = (frame.check_type(each, types.STRING_OR_SMI, "not a String") for each in frame.inputs)
    return frame.check(ops.CheckConcatenation, frame.emit(ops.StringConcat, a, b), a, b)


def length(frame: AbstractFrame) -> Node:
    return frame.emit(ops.StringLength, check_string(frame, frame.inputs[0]))


def character(frame: AbstractFrame) -> Node:
    string = check_string(frame, frame.inputs[0])
    index = frame.check_type(frame.inputs[1], SMI, "not a Smi")
    index = frame.check(ops.CheckBounds, index, frame.emit(ops.StringLength, string))
    return frame.emit(ops.StringCharAt, string, index)


def method(frame: AbstractFrame, name: str, receiver: Node, index: Node) -> Node | None:
    if not (may_be(receiver, STRING) and may_be(index, SMI)):
        return None
    string = check_string(frame, receiver)
    return frame.emit(METHODS[name], string, frame.check_type(index, SMI, "not a Smi"))
