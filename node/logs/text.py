"""A log as bytes. The program shares the file with V8, so it need not be UTF-8, or even text."""

from collections.abc import Iterable, Iterator

from ...traces.reader import MAX_LINE_BYTES


def whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut between V8's records; or anywhere, in a line that is over the limit."""
    rest = bytearray()
    for block in blocks:
        cut = block.rfind(b"\n") + 1
        if cut:
            lines = b"".join((rest, memoryview(block)[:cut]))
            # With --trace-deopt-verbose, the place of a bailout is on the line after it.
            last = lines.rfind(b"\n", 0, -1) + 1
            end = last if lines.find(b"[bailout (", last) >= 0 else len(lines)
            yield lines[:end]
            rest[:] = lines[end:]
        rest += block[cut:]
        if len(rest) > MAX_LINE_BYTES:
            yield bytes(rest)
            rest.clear()
    yield bytes(rest)


def as_printed(block: bytes) -> bytes:
    """Undo Docker's escapes, and the no-break spaces of a log that was copied from a page."""
    if b"\\" in block and b"\\u003" in block:
        block = block.replace(b"\\u003c", b"<").replace(b"\\u003e", b">")
    return block.replace(b"\xc2\xa0", b" ") if b"\xa0" in block else block


def decoded(text: bytes) -> str:
    return text.decode(errors="backslashreplace").strip()


def microseconds(milliseconds: bytes) -> int:
    return round(float(milliseconds) * 1000)
