"""The two kinds of dump that are JSON: our own, and the report of `node --report-*`."""

import json
import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from ...protocol.errors import InputError
from .processes import Heading, Process, Stack, from_saved
from .saved import JsFrame, Sample, SavedDump
from .symbols import UNKNOWN, function_names

_MAX_CALL = 600
_START = re.compile(r'\{\s*"(safepoint_dump|header(?="\s*:\s*\{\s*"(?:reportVersion|event)"))"')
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


def read_json(text: str, source: str) -> list[Process]:
    return list(_processes(text, source))


def _processes(text: str, source: str) -> Iterator[Process]:
    end = 0
    while found := _START.search(text, end):
        is_ours = found[1] == "safepoint_dump"
        try:
            data, end = json.JSONDecoder().raw_decode(text, found.start())
            if is_ours:
                yield from_saved(msgspec.convert(data, SavedDump))
            else:
                yield _from_report(msgspec.convert(data, _Report))
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            what = "saved dump" if is_ours else "report of Node's"
            raise InputError(f"{source}: this {what} is damaged or cut short: {error}") from None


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
