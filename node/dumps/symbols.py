"""Reduces a frame, as any tool prints it, to the qualified name of its function."""

import re
from functools import lru_cache

UNKNOWN = "??"
SIGNAL = "sigtramp"  # Between a signal handler and the code that it interrupted.

# Past this, a tool has named the nearest exported symbol of a stripped binary, not the function.
MAX_OFFSET = 1 << 15
_MAX_NAME = 400

_NOISE = re.compile(r"[(`]anonymous namespace[)']::|\[abi:\w+\]|non-virtual thunk to ")
_OPERATOR = re.compile(r"\boperator ?(?:\(\)|[^\w\s(]+|new|delete)(?:\[\])?")
_BRACKET = re.compile(r"[<>]|\(| \+ ?\d|\+0x| (?:at|from|in|Line|-|#|//) | \[|  |\t")
_NAME = re.compile(r"[A-Za-z_~$][\w:~$.@]*")
_RETURN_TYPE = re.compile(r"\S*::\S+|(?:void|bool|int|long|char|auto|unsigned|const|static)[*&]*")
_DECORATION = re.compile(r"^_*(?:GI_+|libc_+)*|[@$.].*|:+$")
_OFFSET = re.compile(r" \+ (\d{1,12})\b|\+0x([\da-f]{1,12})\b")
_NAMELESS = re.compile(r"n/a|_*lldb_unnamed_symbol|unknown function")
_MANGLED = re.compile(r"(\d{1,3})|S[\dA-Z]*_|T\d*_|S[a-z]|[CD]\d|L(?=\d)|([INXJFZL]|Ul)|(E)|.")
_PASSED_IN = re.compile(r"\w*WhileParked|\b\w+::\w+(?=\()")


@lru_cache(maxsize=1 << 14)
def function_names(text: str) -> tuple[str, ...]:
    """The frame's function, then any that are named only in its template arguments.

    V8 parks through a template whose argument is a lambda. That frame is often all that an
    optimised build keeps of the function which waits.
    """
    if text.startswith("<signal handler called>"):
        return (SIGNAL,)
    name, _, rest = split_symbol(text)
    if not name or _NAMELESS.match(text) or _is_far(rest):
        return (UNKNOWN,)
    if "SetMarker" in name or name.endswith("WhileParked"):
        return (name, *dict.fromkeys(_PASSED_IN.findall(text[: len(text) - len(rest)])))
    return (name,)


def split_symbol(text: str) -> tuple[str, bool, str]:
    """The name; whether only a return type precedes it; and what follows it."""
    head, rest = _without_templates(_OPERATOR.sub("operator", _NOISE.sub("", text)))
    *before, last = head.split() or [""]
    last = last.lstrip("*&")
    if not _NAME.fullmatch(last):
        return "", False, rest
    if last.startswith(("_Z", "__Z")):
        last = _demangle(last.lstrip("_")[1:])
    return _DECORATION.sub("", last[-_MAX_NAME:]), all(map(_RETURN_TYPE.fullmatch, before)), rest


def _without_templates(text: str) -> tuple[str, str]:
    kept, depth, start = [], 0, 0
    for found in _BRACKET.finditer(text):
        if found[0] == ">":
            depth = max(depth - 1, 0)
            start = found.end()
        elif depth == 0:
            kept.append(text[start : found.start()])
            if found[0] != "<":
                return "".join(kept), text[found.start() :]
            depth = 1
        elif found[0] == "<":
            depth += 1
    return "".join(kept) + ("" if depth else text[start:]), ""


def _is_far(rest: str) -> bool:
    found = _OFFSET.search(rest)
    if not found or rest.count("(", 0, found.start()) > rest.count(")", 0, found.start()):
        return False  # In brackets, it is an offset into the library.
    return (int(found[1]) if found[1] else int(found[2], 16)) > MAX_OFFSET


def _demangle(symbol: str) -> str:
    """The qualified name in an Itanium symbol. Rules need no more, so types are skipped."""
    parts: list[str] = []
    symbol = symbol.lstrip("Z")
    outer = 1 if symbol.startswith("N") else 0
    depth = position = 0
    while token := _MANGLED.match(symbol, position):
        position = token.end()
        if token[1]:
            if depth == outer:
                parts.append(symbol[position : position + int(token[1])])
            position += int(token[1])
        elif depth == outer and re.fullmatch(r"[CD]\d", token[0]) and parts:
            parts.append(parts[-1] if token[0][0] == "C" else "~" + parts[-1])
        elif depth == outer and token[0] == "St":
            parts.append("std")
        depth += bool(token[2]) - bool(token[3])
        if depth == 0 and parts:
            break
    if "WhileParked" in symbol and "SetMarker" in "".join(parts):
        parts.append("ExecuteWhileParked")
    return "::".join(part for part in parts if not part.startswith("_GLOBAL__N"))
