"""A schedule as text, with a column per actor."""

from collections.abc import Callable, Iterable, Iterator
from textwrap import wrap

from .describe import describe, printable
from .events import DECLARATIONS, Event

# Styles a piece of text: the name is "bold", "dim", "red", or "actor0", "actor1" and so on.
Paint = Callable[[str, str], str]

_NARROWEST = 18
_WIDEST = 44
_PLACE = 22


def plain(text: str, style: str) -> str:
    return text


def columns(
    events: list[Event], width: int = 120, paint: Paint = plain, limit: int | None = None
) -> Iterator[str]:
    """The lines to show. With a `limit`, a longer schedule loses its beginning."""
    rows = [e for e in events if e["event"] not in DECLARATIONS or e["event"] == "loop"]
    # Making an object visible to compilers is the emulator's bookkeeping, and no step of V8's.
    rows = [e for e in rows if e["event"] != "Publish" or "violation" in e]
    omitted = 0 if limit is None else max(0, len(rows) - limit)
    rows = rows[omitted:]
    actors = _actors(events, rows)
    if not actors:
        return
    room = width - 7 - _PLACE
    size = min(_WIDEST, room // len(actors))
    if size < _NARROWEST:
        yield from _listed(rows, actors, paint, omitted)
        return
    heads = (paint(printable(a)[: size - 1].ljust(size), f"actor{i}") for a, i in actors.items())
    yield paint("event  ", "dim") + "".join(heads) + paint("source", "dim")
    if omitted:
        yield paint(f"  ...  {omitted:,} earlier events", "dim")
    for event in rows:
        if event["event"] == "loop":
            yield _loop(paint)
        else:
            yield from _row(event, actors, size, paint)


def _actors(events: list[Event], rows: list[Event]) -> dict[str, int]:
    """Main, its collector, and then the others as they were declared."""
    acting = dict.fromkeys(row["actor"] for row in rows if "actor" in row)
    declared = [e["actor"] for e in events if e["event"] == "thread" and e["actor"] in acting]
    names = sorted(dict.fromkeys([*declared, *acting]), key=lambda n: (n != "main", n != "gc"))
    return {name: index for index, name in enumerate(names)}


def _style(event: Event, index: int) -> str:
    if "violation" in event or event["event"] == "pending":
        return "red"
    return "dim" if event["event"] in ("slow_path", "blocked") else f"actor{index}"


def _loop(paint: Paint) -> str:
    return paint("       -- the steps from here on can repeat for ever --", "red")


def _row(event: Event, actors: dict[str, int], size: int, paint: Paint) -> Iterator[str]:
    index = actors[event["actor"]]
    rails = "|".ljust(size) * len(actors)
    text = printable(describe(event))
    # V8's long names are kept whole, and run over the next column's rail if they must.
    pieces = wrap(text, size - 1, subsequent_indent="  ", break_long_words=False) or [""]
    for number, piece in enumerate(pieces):
        seq, at = ("", "") if number else (event["seq"], printable(event["at"]))
        before = f"{seq:>5}  {rails[: index * size]}"
        after = f" {rails[index * size + len(piece) + 1 :]}{at}".rstrip()
        yield paint(before, "dim") + paint(piece, _style(event, index)) + paint(after, "dim")


def _listed(
    rows: Iterable[Event], actors: dict[str, int], paint: Paint, omitted: int
) -> Iterator[str]:
    """The form for more actors than there is room for columns."""
    size = min(24, max(map(len, actors)))
    if omitted:
        yield paint(f"  ...  {omitted:,} earlier events", "dim")
    for event in rows:
        if event["event"] == "loop":
            yield _loop(paint)
            continue
        index = actors[event["actor"]]
        actor = paint(printable(event["actor"]).ljust(size), f"actor{index}")
        text = paint(printable(describe(event)), _style(event, index))
        yield f"{event['seq']:>5}  {actor}  {text}  {paint(printable(event['at']), 'dim')}"
