"""A classic script, from text to bytecode."""

import sys
from collections.abc import Iterator

from msgspec import Struct

from .bytecode import Bytecode, Instruction
from .early_errors import MAX_NESTING, check_syntax
from .generator import Generator
from .scopes import Scopes
from .source import Source
from .values import to_code_units

_FRAMES_PER_LEVEL = 10


class Script(Struct, frozen=True, eq=False):
    filename: str
    lines: tuple[str, ...]
    main: Bytecode
    functions: tuple[Bytecode, ...]  # Inner functions come before those that hold them.
    variables: tuple[str, ...]  # The globals that `var` and `function` declare.
    lexicals: tuple[str, ...]  # Those that `let` and `const` declare.

    def instructions(self) -> Iterator[Instruction]:
        for function in (self.main, *self.functions):
            yield from function.instructions


def compile_script(text: str, filename: str = "script.js") -> Script:
    """Raises InputError, with the line and column, for wrong or unsupported syntax."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    source = Source(text, filename)
    check_syntax(source)
    functions: list[Bytecode] = []
    # The nesting is bounded by now, and calls between Python functions use no C stack.
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _FRAMES_PER_LEVEL * MAX_NESTING)
    try:
        scopes = Scopes(source)
        main = Generator(source, scopes, source.root, functions).generate("")
    finally:
        sys.setrecursionlimit(limit)
    declared = [each for each in scopes.of[source.root.id].variables.values() if each.is_global]
    return Script(
        filename,
        tuple(text.split("\n")),
        main,
        tuple(functions[:-1]),
        variables=tuple(to_code_units(each.name) for each in declared if each.kind == "var"),
        lexicals=tuple(to_code_units(each.name) for each in declared if each.kind != "var"),
    )
