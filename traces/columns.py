"""A schedule as text, with a column per actor."""

from collections.abc import Callable, Iterable, Iterator
from textwrap import wrap

from rich.cells import cell_len, set_cell_size

from .describe import describe, printable
from .events import DECLARATIONS, Event

# Styles a piece of text: the name is "bold", "dim", "red", or "actor0", "actor1" and so on.
Paint = Callable[[str, str], str]

# An actor's text may run over the columns to its right, which are empty in its row. So the
# columns can be narrow, apart from the last.
_NARROWEST = 12
_WIDEST = 28
_LAST = 44
_PLACE = 24


def plain(text: str, style: str) -> str:
    return text


def padded(text: str, size: int) -> str:
    """Like `ljust`, but by the room that the text takes on a terminal."""
    return text + " " * (size - cell_len(text))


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
    size = min(_WIDEST, (room - min(_LAST, room // 2)) // max(1, len(actors) - 1))
    if size < _NARROWEST:
        yield from _listed(rows, actors, paint, omitted)
        return
    room = min(room, size * (len(actors) - 1) + 2 * _LAST - _WIDEST)
    names = [set_cell_size(printable(actor), size - 1) + " " for actor in actors]
    names[-1] = padded(printable(list(actors)[-1]), room - size * (len(actors) - 1))
    heads = (paint(name, f"actor{index}") for index, name in enumerate(names))
    yield paint("event  ", "dim") + "".join(heads) + paint("source", "dim")
    rails = ("|".ljust(size) * len(actors)).rstrip().ljust(room)
    if omitted:
        yield paint(f"  ...  {omitted:,} earlier events", "dim")
    for event in rows:
        if event["event"] == "loop":
            yield _loop(paint)
        else:
            yield from _row(event, actors[event["actor"]], size, rails, paint)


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


def _row(event: Event, index: int, size: int, rails: str, paint: Paint) -> Iterator[str]:
    text, room = printable(describe(event)), len(rails) - index * size - 1
    for number, piece in enumerate(_wrapped(text, room)):
        seq, at = ("", "") if number else (event["seq"], printable(event["at"]))
        before = f"{seq:>5}  {rails[: index * size]}"
        after = f" {rails[index * size + cell_len(piece) + 1 :]}{at}".rstrip()
        yield paint(before, "dim") + paint(piece, _style(event, index)) + paint(after, "dim")


def _wrapped(text: str, room: int) -> list[str]:
    if cell_len(text) <= room:
        return [text.rstrip()]
    # `wrap` counts characters, so a wide one is followed by a filler that no printable text has.
    filled = "".join(character.ljust(cell_len(character), "\0") for character in text)
    lines = wrap(filled, room, subsequent_indent="  ", break_long_words=False)
    return [line.replace("\0", "") for line in lines]


def _listed(
    rows: Iterable[Event], actors: dict[str, int], paint: Paint, omitted: int
) -> Iterator[str]:
    """The form for more actors than there is room for columns."""
    size = min(24, max(map(cell_len, actors)))
    if omitted:
        yield paint(f"  ...  {omitted:,} earlier events", "dim")
    for event in rows:
        if event["event"] == "loop":
            yield _loop(paint)
            continue
        index = actors[event["actor"]]
        actor = paint(padded(printable(event["actor"]), size), f"actor{index}")
        text = paint(printable(describe(event)), _style(event, index))
        yield f"{event['seq']:>5}  {actor}  {text}  {paint(printable(event['at']), 'dim')}"
