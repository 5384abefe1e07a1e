"""A result as a person reads it."""

from collections.abc import Iterator
from textwrap import fill

from ..traces.columns import Paint, columns, plain
from ..traces.describe import printable
from .ending import Standing
from .result import Result

SHOWN_EVENTS = 200
_SHOWN_THREADS = 24


def report(
    result: Result,
    *,
    width: int = 120,
    paint: Paint = plain,
    events: int | None = SHOWN_EVENTS,
) -> str:
    """The schedule, the verdict and what it covers. `events` limits the first; None does not."""
    lines = [paint(printable(title(result)), "bold"), ""]
    if result.journal is not None and events != 0:
        lines += [*columns(result.journal.events(), width, paint, events), ""]
    verdict = paint(result.verdict, "green" if result.ok else "red")
    explanation = printable(result.explanation)
    lines.append(f"{verdict}: {explanation}" if explanation else verdict)
    if not result.ok and result.threads:
        lines += ["", *_standings(result.threads, paint), ""]
    lines += [fill(printable(fact), width, subsequent_indent="  ") for fact in _facts(result)]
    return "\n".join(lines)


def title(result: Result) -> str:
    options = [f"{name}={value}" for name, value in result.params.items()]
    options += [f"without {name}" for name in result.without]
    if result.seed is not None:
        options.append(f"seed {result.seed}")
    return f"{result.scenario} ({', '.join(options)})" if options else result.scenario


def _standings(threads: list[Standing], paint: Paint) -> Iterator[str]:
    shown = sorted(threads, key=lambda t: t.status in ("idle", "ended"))[:_SHOWN_THREADS]
    size = max(len(thread.actor) for thread in shown)
    for thread in shown:
        doing = thread.wait or ("ended" if thread.status == "ended" else "")
        if thread.waits_for:
            doing += f"; waits for {', '.join(thread.waits_for[:8])}"
        name = paint(printable(thread.actor).ljust(size), "bold")
        yield f"  {name}  {printable(', '.join(filter(None, [thread.state, doing])))}"
        if thread.at:
            yield paint(f"  {'':{size}}  {printable(f'{thread.at}: {thread.text}')}", "dim")
    if len(threads) > len(shown):
        yield f"  and {len(threads) - len(shown):,} more threads"


def _facts(result: Result) -> Iterator[str]:
    steps = f"{result.steps:,} step{'s' * (result.steps != 1)}. " if result.steps else ""
    yield steps + result.coverage
    if result.slowest_to_stop is not None:
        worst = result.time_to_safepoint
        bound = "unbounded" if worst is None else f"at most {worst:,} steps"
        yield f"Time to safepoint: {bound}, in {result.slowest_to_stop}."
    if result.unreached:
        yield f"Never reached: {', '.join(n.rpartition('::')[2] for n in result.unreached)}."
