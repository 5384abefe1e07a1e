"""`analyze`, `view` and `export`. Each reads the emulator's traces, and Node's traces and logs."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .any_trace import is_log, read_trace
from .node.traces.events import open_trace, raw_events
from .protocol.errors import InputError, unknown
from .traces.analysis.report import Analysis, WholeTrace
from .traces.events import FIRST_BYTES
from .traces.files import STANDARD, FilePath, is_stream, write_file

FORMATS = ("perfetto", "mermaid", "pytest")
_BY_SUFFIX = {".mmd": "mermaid", ".mermaid": "mermaid", ".md": "mermaid", ".py": "pytest"}

# How the emulator's traces and Node's begin. An exported file has a new line after the bracket.
_RECORDINGS = (FIRST_BYTES, b'{"traceEvents":[{')


def analyze(
    path: FilePath,
    run: str | int | None = None,
    *,
    baseline: FilePath | None = None,
    budget: Mapping[str, int | float | str] | None = None,
) -> Analysis:
    """Pauses, waits, locks and jobs; and the races and deadlocks that other schedules may show.

    `baseline` is an earlier run to compare with. `budget` gives some figures their limits, as in
    `{"gc_pauses.major.max_us": "50ms"}`; the analysis is `ok` only if none is over.
    """
    if baseline is not None and Path(baseline) == Path(path) == STANDARD:
        raise InputError("only one of the two runs can come from standard input")
    earlier = None if baseline is None else read_trace(baseline, run, keep=False).analysis
    analysis = read_trace(path, run, keep=False).analysis
    if earlier or budget:
        from .traces.analysis import fields

        if earlier:
            fields.compare(earlier, analysis)
        analysis.budgets = fields.budgets(analysis, budget or {})
    return analysis


def view(path: FilePath, output: FilePath, run: str | int | None = None) -> Analysis:
    """Write the timeline as one HTML file that works offline."""
    from .pages import timeline_page

    _protect_recording(output)
    whole = _drawable(path, run)
    write_file(output, timeline_page(whole), inputs=[path])
    return whole.analysis


def export(
    path: FilePath,
    output: FilePath,
    run: str | int | None = None,
    *,
    format: str | None = None,
    events: int | None = None,
    scenario: str | None = None,
) -> Analysis:
    """Write trace-event JSON for Perfetto, or a Mermaid diagram of the last `events` events.

    Without a `format`, an output that ends in .mmd, .mermaid or .md is Mermaid. One that ends
    in .py is a pytest regression test, for which `scenario` says where the scenario is.
    """
    from .traces.export import mermaid, trace_events

    format = format_for(output, format)
    if events is not None and (format != "mermaid" or events < 0):
        raise InputError("--events takes a count of 0 or more, and is for a Mermaid diagram only")
    if scenario is not None and format != "pytest":
        raise InputError("--scenario is for a regression test only")
    if format == "pytest" and is_stream(Path(path)):
        raise InputError("a regression test is made from a file, and not from a pipe")
    _protect_recording(output)
    whole = _drawable(path, run)
    if format == "pytest":
        from .regression import export_test

        export_test(path, output, run, scenario)
    elif format == "mermaid":
        text = mermaid.diagram(whole, events)
        fenced = Path(output).suffix.lower() == ".md"
        write_file(output, f"```mermaid\n{text}```\n" if fenced else text, inputs=[path])
    else:
        # A trace of Node is in this format already, but may be gzipped or lack its end.
        is_raw = not whole.events and not whole.analysis.flags
        pieces = trace_events.encoded(
            raw_events(Path(path)) if is_raw else trace_events.converted(whole)
        )
        zipped = Path(output).suffix.lower() == ".gz"
        write_file(output, trace_events.gzipped(pieces) if zipped else pieces, inputs=[path])
    return whole.analysis


def _drawable(path: FilePath, run: str | int | None) -> WholeTrace:
    whole = read_trace(path, run)
    if whole.analysis.flags and not whole.spans:
        raise InputError(
            f"{path} has nothing to draw: of V8's lines only those of --trace-gc have a time. "
            "`analyze` reads the rest."
        )
    return whole


def format_for(output: FilePath, format: str | None) -> str:
    if format is None:
        return _BY_SUFFIX.get(Path(output).suffix.lower(), "perfetto")
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    return format


def _protect_recording(output: FilePath) -> None:
    """A page can be made again, but a live run or a real process may never repeat."""
    path = Path(output)
    head = b""
    if os.path.isfile(path) and not is_stream(path):
        with suppress(InputError):  # What cannot be read as a trace is none.
            head = open_trace(path)[0]
    if head.startswith(_RECORDINGS) or (head and is_log(head)):
        raise InputError(f"{output} is a recorded trace, so it will not be overwritten")
