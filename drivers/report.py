"""The parts of a result, as a person reads them."""

from collections.abc import Iterator, Mapping, Sequence

from rich.cells import cell_len

from ..protocol.values import Value
from ..traces.columns import Paint, padded
from ..traces.describe import printable
from .ending import Standing
from .postmortem import Frame, brief

_SHOWN_THREADS = 24
_SHOWN_VALUES = 24


def standings(threads: Sequence[Standing], paint: Paint, is_plain: bool = False) -> Iterator[str]:
    """A run that `is_plain` uses none of V8's protocol, so Running and Parked mean nothing."""
    shown = sorted(threads, key=lambda t: t.status in ("idle", "ended") and not t.wait)
    del shown[_SHOWN_THREADS:]
    size = max((cell_len(printable(thread.actor)) for thread in shown), default=0)
    for thread in shown:
        doing = thread.wait or ("ended" if thread.status == "ended" else "")
        if thread.waits_for:
            doing += f"; waits for {', '.join(thread.waits_for[:8])}"
        name = paint(padded(printable(thread.actor), size), "bold")
        words = [doing or "can run"] if is_plain else [thread.state, doing]
        yield f"  {name}  {printable(', '.join(filter(None, words)))}"
        if thread.at:
            yield paint(f"  {'':{size}}  {printable(f'{thread.at}: {thread.text}')}", "dim")
    if len(threads) > len(shown):
        yield f"  and {len(threads) - len(shown):,} more threads"


def stacks(frames: Sequence[Frame], error: str, paint: Paint) -> Iterator[str]:
    """Each failing thread's calls. One with nothing to add to its standing is left out."""
    for actor in dict.fromkeys(frame.actor for frame in frames):
        calls = [frame for frame in frames if frame.actor == actor]
        if not (error or calls[1:] or calls[0].locals or calls[0].values):
            continue
        yield paint(printable(f"Traceback of {actor}:" if error else f"In {actor}:"), "bold")
        for frame in calls:
            yield printable(f"  {frame.at}, in {frame.function}: {frame.text}")
            others = {k: v for k, v in frame.locals.items() if k not in frame.values}
            yield from _values("    where  ", frame.values)
            yield from _values("    locals ", others)
        if error:
            yield from (paint(printable(line), "red") for line in error.splitlines())


def variables(values: Mapping[str, Value]) -> Iterator[str]:
    return _values("Variables: ", {name: brief(value) for name, value in values.items()})


def _values(heading: str, texts: Mapping[str, str]) -> Iterator[str]:
    lines = [f"{name} = {text}" for name, text in texts.items()]
    if lines[_SHOWN_VALUES:]:
        lines[_SHOWN_VALUES:] = [f"and {len(lines) - _SHOWN_VALUES:,} more"]
    for index, line in enumerate(lines):
        yield (" " * len(heading) if index else heading) + printable(line)
