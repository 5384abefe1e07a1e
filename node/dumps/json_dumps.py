"""The two kinds of dump that are JSON: our own, and the report of `node --report-*`."""

import json
import re

import msgspec
from msgspec import Struct

from ...protocol.errors import InputError
from .processes import Heading, Process, Stack, from_saved
from .saved import JsFrame, Sample, SavedDump
from .symbols import UNKNOWN, function_names

_MAX_CALL = 600
_KEY = r'"(safepoint_dump|reportVersion)"\s*:'
# Amid other text it is as it was written. Alone, a tool may have sorted its keys.
_AMID = re.compile(rf'\{{\s*(?:"header"\s*:\s*\{{\s*)?{_KEY}')
_ALONE = re.compile(rf"(?s)\{{.*?{_KEY}")
_CALL = re.compile(
    r"\s*at (?:async )?(?:(?P<function>.*?) \()?(?P<file>.*?)(?::(?P<line>\d{1,9}):\d+)?\)?"
)


class _Header(Struct, rename="camel"):
    event: str = ""
    process_id: int | None = None
    nodejs_version: str = ""


class _Native(Struct):
    symbol: str = ""


class _Script(Struct):
    stack: list[str] = []


class _Report(Struct, rename="camel"):
    header: _Header
    javascript_stack: _Script = msgspec.field(default_factory=_Script)
    native_stack: list[_Native] = []


def read_json(text: str, source: str) -> tuple[list[Process], str]:
    """The processes, and the text around them."""
    processes, around, end = [], [], 0
    found = _AMID.search(text) or _ALONE.match(text)
    while found:
        is_ours = found[1] == "safepoint_dump"
        around.append(text[end : found.start()])
        try:
            data, end = json.JSONDecoder().raw_decode(text, found.start())
            if is_ours:
                processes.append(from_saved(msgspec.convert(data, SavedDump)))
            else:
                processes.append(_from_report(msgspec.convert(data, _Report)))
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            what = "saved dump" if is_ours else "report of Node's"
            raise InputError(f"{source}: this {what} is damaged or cut short: {error}") from None
        found = _AMID.search(text, end)
    return processes, "\n".join([*around, text[end:]])


def _from_report(report: _Report) -> Process:
    header = report.header
    names = [name for frame in report.native_stack for name in function_names(frame.symbol)]
    calls = filter(
        None, (_CALL.fullmatch(line[:_MAX_CALL]) for line in report.javascript_stack.stack)
    )
    frames = tuple(
        JsFrame(c["function"] or "", c["file"] if c["line"] else "", int(c["line"] or 0) or None)
        for c in calls
    )
    stack = Stack(
        Heading(name="the report's thread"), names or [UNKNOWN], sample=Sample(javascript=frames)
    )
    version = header.nodejs_version.removeprefix("v") or None
    return Process([stack], pid=header.process_id, node=version, reported=header.event or "?")
