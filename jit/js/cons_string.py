"""Long strings as trees, so that adding to one or cutting from it does not copy the whole.

A short string is a Python `str`. A long one may be a `ConsString`: two strings, of either kind,
that stand for their concatenation. Trees never change, so they share their parts, and
`s + "x"` copies only the last leaf and the path that leads to it.

V8 lets such a tree grow lopsided, and flattens it at the first read. Here the depths of a node's
two parts differ by one at most, as in an AVL tree, so a loop that appends and reads in turn stays
cheap too.
"""

from __future__ import annotations

from functools import total_ordering
from typing import TypeAlias

LONG_STRING = 2**13  # `+` copies its operands only if the result is shorter than this.
_READ_COST = 4096  # Finding a character in a tree takes about as long as copying so many.


@total_ordering
class ConsString:
    """Its length, characters and order are those of `str(self)`, so compiled code takes either."""

    __slots__ = ("_flat", "_reads", "depth", "first", "length", "second")

    def __init__(self, first: String, second: String) -> None:
        self.first, self.second = first, second
        self.length: int = len(first) + len(second)
        self.depth: int = 1 + max(_depth(first), _depth(second))
        self._flat: str | None = None
        self._reads = 0

    def __len__(self) -> int:
        return self.length

    def __str__(self) -> str:
        if self._flat is None:
            leaves, stack = [], [self.second, self.first]
            while stack:
                if isinstance(part := stack.pop(), str):
                    leaves.append(part)
                else:
                    stack += part.second, part.first
            self._flat = "".join(leaves)
        return self._flat

    def __getitem__(self, index: int) -> str:
        if self._flat is not None:
            return self._flat[index]
        self._reads += 1
        if self._reads * _READ_COST > self.length:  # By now one flat copy would have been cheaper.
            return str(self)[index]
        return str(substring(self, index, index + 1))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, str | ConsString) or len(other) != self.length:
            return False
        return self is other or str(self) == str(other)

    def __lt__(self, other: String) -> bool:
        return str(self) < str(other)

    def __hash__(self) -> int:
        return hash(str(self))


String: TypeAlias = str | ConsString


def _depth(text: String) -> int:
    return 0 if isinstance(text, str) else text.depth


def concatenate(a: String, b: String) -> String:
    if not (a and b):
        return a or b
    if len(a) + len(b) < LONG_STRING:
        return f"{a}{b}"
    # A leaf goes all the way down, where a short one merges with its neighbour.
    if isinstance(a, ConsString) and (isinstance(b, str) or a.depth > b.depth + 1):
        return _balanced(a.first, concatenate(a.second, b))
    if isinstance(b, ConsString) and (isinstance(a, str) or b.depth > a.depth + 1):
        return _balanced(concatenate(a, b.first), b.second)
    return ConsString(a, b)


def _balanced(a: String, b: String) -> ConsString:
    """Joins two trees whose depths differ by two at most, with AVL's rotations."""
    if isinstance(a, ConsString) and a.depth > _depth(b) + 1:
        outer, inner = a.first, a.second
        if isinstance(inner, ConsString) and inner.depth > _depth(outer):
            return ConsString(ConsString(outer, inner.first), ConsString(inner.second, b))
        return ConsString(outer, ConsString(inner, b))
    if isinstance(b, ConsString) and b.depth > _depth(a) + 1:
        inner, outer = b.first, b.second
        if isinstance(inner, ConsString) and inner.depth > _depth(outer):
            return ConsString(ConsString(a, inner.first), ConsString(inner.second, outer))
        return ConsString(ConsString(a, inner), outer)
    return ConsString(a, b)


def substring(text: String, start: int, end: int) -> String:
    """The characters from `start` up to `end`. Positions outside the string hold nothing."""
    start, end = max(start, 0), min(end, len(text))
    if start >= end:
        return ""
    if end - start == len(text):
        return text
    if isinstance(text, ConsString):
        split = len(text.first)
        rest = substring(text.second, start - split, end - split)
        return concatenate(substring(text.first, start, end), rest)
    if end - start < LONG_STRING:
        return text[start:end]
    # In two halves, so that a loop that eats a long string from one end copies less and less.
    middle = (start + end) // 2
    return ConsString(text[start:middle], text[middle:end])


def find(text: String, part: str, start: int) -> int:
    """As `str.find`. It flattens only about as much as lies before the match."""
    if isinstance(text, str):
        return text.find(part, start)
    window = LONG_STRING
    while (found := str(substring(text, start, start + window)).find(part)) < 0:
        if start + window >= text.length:
            return -1
        window *= 4
    return start + found
