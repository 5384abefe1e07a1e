"""A script's text and its syntax tree."""

import re
from bisect import bisect_right
from collections.abc import Iterator

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from ...protocol.errors import InputError

MAX_SOURCE_BYTES = 2**21

_INTRINSIC = re.compile(rb"%(?=[A-Z_]\w*\s*\()")
_COMMENTS = frozenset({"comment", "html_comment", "hash_bang_line"})
_ENDS_OPERAND = frozenset(
    {"identifier", "property_identifier", "number", "this", "true", "false", "null", "undefined"}
    | {")", "]", '"', "'", "`", "++", "--"}
)
_CONVERSIONS = frozenset({"Number", "String", "Boolean", "Array", "Object"})


class Source:
    """The grammar does not know `%Name(`, so it is given a copy with a space for each such `%`.

    Every offset stays the same, and all text is read from the original. Strings and comments are
    therefore untouched.
    """

    def __init__(self, text: str, filename: str) -> None:
        self.filename = filename
        self._data = text.encode()
        if len(self._data) > MAX_SOURCE_BYTES:
            raise InputError(f"{filename}: a script may have at most {MAX_SOURCE_BYTES:,} bytes")
        self._line_starts = [0, *(match.end() for match in re.finditer(b"\n", self._data))]
        self._marks = {match.start() for match in _INTRINSIC.finditer(self._data)}
        self._parsed = bytearray(self._data)
        self.root = self._parse()
        if self._blank_block_comments():
            self.root = self._parse()
        if self._marks and (remainders := self._remainders()):
            self._marks -= remainders
            self.root = self._parse()

    def _parse(self) -> Node:
        blanked = self._parsed.copy()
        for mark in self._marks:
            blanked[mark] = ord(" ")
        return Parser(Language(tree_sitter_javascript.language())).parse(bytes(blanked)).root_node

    def _blank_block_comments(self) -> bool:
        """The grammar misjudges where statements end when a comment holds the line break."""
        found = False
        for match in re.finditer(rb"/\*", self._data):
            node = self.root.descendant_for_byte_range(*match.span())
            if node and node.type == "comment" and node.start_byte == match.start():
                span = slice(node.start_byte, node.end_byte)
                self._parsed[span] = re.sub(rb"[^\n]", b" ", self._data[span])
                found = True
        return found

    def _remainders(self) -> set[int]:
        """The marks that are the `%` of `a %F(b)`, where `F` is a name of the script's own."""
        tokens = [node for node, _ in walk(self.root) if not node.child_count]
        own = _CONVERSIONS | {
            self.text(token)
            for token in tokens
            if token.type == "identifier" and not self.is_intrinsic(token)
        }
        return {
            token.start_byte - 1
            for before, token in zip(tokens, tokens[1:], strict=False)  # noqa: RUF007
            if self.is_intrinsic(token) and self.text(token) in own and before.type in _ENDS_OPERAND
        }

    def is_intrinsic(self, node: Node) -> bool:
        return node.start_byte - 1 in self._marks and node.type == "identifier"

    def text(self, node: Node) -> str:
        return self.between(node.start_byte, node.end_byte)

    def between(self, start: int, end: int) -> str:
        return self._data[start:end].decode(errors="replace")

    def position(self, node: Node) -> tuple[int, int]:
        """Line and column, both from 1."""
        offset = node.start_byte - self.is_intrinsic(node)
        line = bisect_right(self._line_starts, offset)
        start = self._line_starts[line - 1]
        if offset - start > 1000:  # Counting characters would be quadratic in minified code.
            return line, offset - start + 1
        return line, len(self.between(start, offset)) + 1

    def error(self, node: Node, text: str) -> InputError:
        line, column = self.position(node)
        return InputError(f"{self.filename}:{line}:{column}: {text}")

    def syntax_error(self, node: Node, text: str) -> InputError:
        return self.error(node, f"SyntaxError: {text}")

    def unsupported(self, node: Node, what: str) -> InputError:
        return self.error(node, f"unsupported syntax: {what}")


def walk(root: Node) -> Iterator[tuple[Node, int]]:
    """Every node but the comments, in source order, with its depth."""
    stack = [(root, 0)]
    while stack:
        node, depth = stack.pop()
        if node.type not in _COMMENTS:
            yield node, depth
            stack.extend((child, depth + 1) for child in reversed(node.children))


def tokens(node: Node) -> list[Node]:
    return [child for child in node.children if child.type not in _COMMENTS]


def parts(node: Node) -> list[Node]:
    """The children that are neither punctuation nor comments."""
    return [child for child in node.named_children if child.type not in _COMMENTS]


def field(node: Node, name: str) -> Node:
    child = node.child_by_field_name(name)
    assert child is not None, f"a {node.type} has no {name}"
    return child


def unwrap(node: Node) -> Node:
    while node.type == "parenthesized_expression":
        node = parts(node)[0]
    return node
