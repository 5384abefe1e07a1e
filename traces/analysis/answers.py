"""The parts of the report that say when it paused, what was slow, and what lost its code."""

from collections.abc import Iterator

from ..columns import Paint
from ..describe import printable
from .figures import Deopt, Http, Pause, Recompilation, Request, Requests
from .spans import TIER_NAMES
from .text import more, time_text

_MOST_FUNCTIONS, _MOST_REQUESTS, _MOST_PLACES = 10, 5, 3
_URL = 60
# What V8's commonest reasons mean, by how they begin.
_MEANINGS = {
    "wrong map": "it was given an object of a shape that it was not compiled for",
    "Insufficient type feedback": "it reached code that had not yet run when it was compiled",
    "not a Smi": "a value that had always been a small integer was not",
    "overflow": "the result of integer arithmetic no longer fitted",
    "lost precision": "a value that had always been a whole number was not",
    "out of bounds": "an index was outside its array or string",
    "wrong call target": "a call that had always gone to one function went to another",
    "prepare for on stack replacement": "harmless: a hot loop moves on to better code",
    "exit from OSR": "harmless: a loop that was compiled on its own has ended",
    "(unknown)": "its code was thrown away while it ran, since an assumption no longer held",
}


def _pause(pause: Pause) -> str:
    return printable(f"{pause.kind} GC ({pause.reason})")


def longest_pauses(pauses: list[Pause], paint: Paint) -> Iterator[str]:
    if pauses:
        yield paint("The longest pauses", "bold")
    for pause in pauses:
        when = f"{printable(pause.thread)} at {time_text(pause.start_us)}"
        yield f"{time_text(pause.duration_us):>11}  {when}: {_pause(pause)}"


def slow_requests(http: Http | None, paint: Paint) -> Iterator[Iterator[str]]:
    if http:
        yield _requests("served", http.server, paint)
        yield _requests("made", http.client, paint)


def _requests(verb: str, requests: Requests, paint: Paint) -> Iterator[str]:
    if not requests.count and not requests.unfinished:
        return
    heading = paint(f"The slowest requests {verb}", "bold")
    if requests.overlapping_a_pause is not None:
        heading += f": {requests.overlapping_a_pause:,} of {requests.count:,} overlap a pause"
    yield heading + (f"; {requests.unfinished:,} more never ended" if requests.unfinished else "")
    shown = requests.slowest[:_MOST_REQUESTS]
    yield from map(_request, shown)
    if paused := [request for request in requests.paused[:_MOST_REQUESTS] if request not in shown]:
        yield "  and the next slowest that overlap a pause:"
        yield from map(_request, paused)


def _request(request: Request) -> str:
    url = request.url if len(request.url) <= _URL else f"{request.url[: _URL - 3]}..."
    text = (
        f"{time_text(request.duration_us):>11}  {printable(url)} at {time_text(request.start_us)}"
    )
    if not (pause := request.longest_pause):
        return text
    which = "a" if request.pauses == 1 else f"{request.pauses:,} pauses, the longest a"
    return (
        f"{text}: {time_text(request.paused_us)} in {which} {_pause(pause)} "
        f"at {time_text(pause.start_us)}"
    )


def functions(heading: str, deopts: list[Deopt] | None, paint: Paint) -> Iterator[str]:
    if not deopts:
        return
    yield f"{paint(heading, 'bold')}: {sum(deopt.count for deopt in deopts):,} in all"
    for deopt in deopts[:_MOST_FUNCTIONS]:
        yield printable(f"{deopt.count:>11,}  {deopt.function}: {_counted(deopt.reasons)}")
        for place, count in list(deopt.at.items())[:_MOST_PLACES]:
            yield paint(printable(f"{'':>13}{count:,} at {place}"), "dim")
    yield from more(len(deopts) - _MOST_FUNCTIONS)


def _counted(counts: dict[str, int]) -> str:
    if len(counts) == 1:
        return next(iter(counts))
    return ", ".join(f"{name} ({count:,})" for name, count in counts.items())


def meanings(deopts: list[Deopt], paint: Paint) -> Iterator[str]:
    reasons = [reason for deopt in deopts[:_MOST_FUNCTIONS] for reason in deopt.reasons]
    for opening, meaning in _MEANINGS.items():
        if any(reason.startswith(opening) for reason in reasons):
            yield paint(f"{opening}: {meaning}", "dim")


def queue(recompilation: Recompilation | None, paint: Paint) -> Iterator[str]:
    if not recompilation:
        return
    yield paint("Concurrent recompilation", "bold")
    for tier, count in recompilation.marked.items():
        yield f"{count:>11,}  marked for {TIER_NAMES.get(tier, tier)}"
    most = dict(list(recompilation.queued_by_function.items())[:_MOST_PLACES])
    yield printable(
        f"{recompilation.queued:>11,}  queued" + f", most often {_counted(most)}" * bool(most)
    )
    for reason, count in recompilation.postponed.items():
        yield f"{count:>11,}  put off: {reason}"
