"""Frames in the forms of Windows and Android, and names that are only nearest exports."""

import re
from collections import Counter

from .symbols import MAX_OFFSET, UNKNOWN

_MODULE = r"[\w.-]{1,80}"
_COLUMNS = (
    r"[\s>]*(?:[\da-f]{2,3} )?"  # WinDbg's number, or Visual Studio's arrow
    r"(?:(?:[\da-f]{8}(?:`?[\da-f]{8})?|\(Inline(?: Function)?\)|-{8}(?:`-{8})?"
    r"|:|\[Inline Frame\]) +)*"
)
_WINDOWS = re.compile(
    rf"{_COLUMNS}{_MODULE}(?:!#?(?P<name>[\w`~<].*)|(?<![\d.])\+0x[\da-f]+|(?<=\w\w)\+[\da-f]+$)"
)
_WINDOWS_TAIL = re.compile(r"\+(?:0x)?[\da-f]+\b.*|\t.*| Line \d.*")
_BREAKPAD = re.compile(rf"\s?(\d{{1,4}})  (?:{_MODULE}!(.*)|(?:{_MODULE} \+ )?0x[\da-f]+$)")
_ANDROID = re.compile(
    r"#(\d{1,4}) pc [\da-f]{8,16} +\S+(?: \(offset \w+\))?(?: \((?!BuildId)(.*))?"
)
_ANDROID_TAIL = re.compile(r"(?:\+\d+)?\)(?: \(BuildId.*)?$")

# Each gives a frame's module, and its name with the offset from that name.
_OFFSETS = [
    re.compile(pattern)
    for pattern in (
        r"^\s*\d{1,4}\s+(?P<module>\S.{0,60}?)\s+0x[\da-f]+ (?P<frame>.* \+ (?P<ten>\d{1,12}))\b",
        r"^[\s+!:|*]*\d{1,9} (?P<frame>.*?  \(in (?P<module>[^)]{1,60})\) \+ (?P<ten>\d{1,12}))\b",
        r"[^`]{0,60}?0x[\da-f]+ (?P<module>[^`]{1,60})`(?P<frame>.* \+ (?P<ten>\d{1,12}))$",
        rf"{_COLUMNS}(?P<module>{_MODULE})!(?P<frame>.*?\+(?:0x)?(?P<hex>[\da-f]{{1,12}}))\b",
    )
]
_MAYBE_FAR = re.compile(r"\+(?: \d{5}|(?:0x)?[\da-f]{4})")
# A build with symbols has a few huge functions. In one without, most names are far.
_LEAST_FAR_SHARE = 1 / 5


def windows_frame(line: str) -> str | None:
    """The function in a line of WinDbg or Visual Studio."""
    if not ("!" in line or "+" in line) or not (found := _WINDOWS.match(line)):
        return None
    return _WINDOWS_TAIL.sub("", found["name"] or UNKNOWN)


def numbered_frame(line: str) -> tuple[int, str] | None:
    """The number and the function in a line of Breakpad or of an Android tombstone."""
    if found := _BREAKPAD.match(line):
        return int(found[1]), found[2] or UNKNOWN
    if " pc " in line and (found := _ANDROID.search(line)):
        return int(found[1]), _ANDROID_TAIL.sub("", found[2] or UNKNOWN)
    return None


def without_nearest_exports(lines: list[str]) -> list[str]:
    """In a module with no symbols, a tool names the last export before each address.

    That shows as huge offsets. A small one there is luck, so none of the module's names is kept.
    """
    if not any(map(_MAYBE_FAR.search, lines)):
        return lines
    frames = [
        next(filter(None, (pattern.match(line) for pattern in _OFFSETS)), None)
        if "+" in line
        else None
        for line in lines
    ]
    every = Counter(frame["module"] for frame in frames if frame)
    far = Counter(frame["module"] for frame in frames if frame and _offset(frame) > MAX_OFFSET)
    stripped = {
        module for module, count in far.items() if count >= every[module] * _LEAST_FAR_SHARE
    }
    return [
        line[: frame.start("frame")] + "n/a" if frame and frame["module"] in stripped else line
        for line, frame in zip(lines, frames, strict=True)
    ]


def _offset(frame: re.Match[str]) -> int:
    fields = frame.groupdict()
    return int(fields["ten"]) if "ten" in fields else int(fields["hex"], 16)
