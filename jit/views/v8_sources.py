"""The source text in a --trace-turbo file: the lines of nodes, and the strings that V8 garbles.

V8 gives the text of each function, and positions as offsets into the script. It gives no line
numbers, so lines count from the function's first, and on through the functions that it inlined.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping

from msgspec import Struct

from ..js.values import from_code_units, to_code_units
from .history import Source

OUTERMOST = -1
_SHORT_STRING = re.compile(r"<String\[(\d{1,4})\]: u?#")
_WORDS = re.compile(r"""([\w$]+)|(?=(["'`])(.{1,200}?)\2)""")


class Function(Struct, rename="camel"):
    function_name: str = ""
    source_text: str = ""
    start_position: int = 0


class Inlining(Struct, rename="camel"):
    source_id: int


class Position(Struct, rename="camel"):
    script_offset: int = -1
    inlining_id: int = OUTERMOST


class Sources:
    def __init__(
        self, function: Function, others: Mapping[int, Function], inlinings: Mapping[int, Inlining]
    ) -> None:
        self._ids = {OUTERMOST: OUTERMOST} | {id: each.source_id for id, each in inlinings.items()}
        # By source id: the first line, and the offsets at which each line and the text's end lie.
        self._lines: dict[int, tuple[int, list[int]]] = {}
        self._spellings: defaultdict[int, dict[str, str]] = defaultdict(dict)
        self.texts: list[Source] = []
        first_line = 1
        for id, each in ({OUTERMOST: function} | dict(others) | {OUTERMOST: function}).items():
            units = to_code_units(each.source_text)
            starts = [0, *(found.end() for found in re.finditer("\n", units)), len(units) + 1]
            self._lines[id] = first_line, [each.start_position + start for start in starts]
            name = from_code_units(each.function_name)
            self.texts.append(Source(name, first_line, from_code_units(units)))
            self._learn_strings(self.texts[-1].text)
            first_line += len(starts) - 1

    def line(self, position: Position | None) -> int:
        """0 if there is no position, or it lies in no text that the file holds."""
        if position is None or self._ids.get(position.inlining_id) not in self._lines:
            return 0
        first_line, starts = self._lines[self._ids[position.inlining_id]]
        index = bisect_right(starts, position.script_offset)
        return first_line + index - 1 if 0 < index < len(starts) else 0

    def _learn_strings(self, text: str) -> None:
        for name, _, quoted in () if text.isascii() else _WORDS.findall(text):
            if not (word := name or quoted).isascii():
                units = to_code_units(word)
                self._spellings[len(units)][word] = "".join(map(_as_printed, units)) + ">"

    def restore(self, text: str) -> str:
        """V8 prints a character outside ASCII as an escape, or as its low byte alone.

        Where just one name or string of the source would be printed so, that takes its place.
        """
        if self._spellings and "<String[" in text:
            for found in reversed(list(_SHORT_STRING.finditer(text))):
                head, rest = text[: found.end()], text[found.end() :]
                known = self._spellings.get(int(found[1]), {}).items()
                fits = [(word, match) for word, form in known if (match := re.match(form, rest))]
                if len(fits) == 1:
                    text = f"{head}{fits[0][0]}>{rest[fits[0][1].end() :]}"
        if text.isascii():
            return text
        return re.sub("[\udc80-\udcff]", lambda raw: f"\\x{ord(raw[0]) & 0xFF:02x}", text)


def _as_printed(unit: str) -> str:
    low_byte = bytes([ord(unit) & 0xFF]).decode(errors="surrogateescape")
    return f"(?:\\\\x{ord(unit):02x}|{re.escape(low_byte)})"
