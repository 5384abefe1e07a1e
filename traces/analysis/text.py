"""What the parts of the printed report share."""

from collections.abc import Iterable, Iterator, Sequence

from ..columns import Paint
from ..tables import table
from .spans import duration_text

MOST_ROWS = 20

Row = Sequence[str]


def figures_table(rows: Iterable[Row], paint: Paint, most: int = MOST_ROWS) -> Iterator[str]:
    """A table with only its heading is left out."""
    heading, *body = rows
    if body:
        yield table([heading, *body[:most]], paint, figures=True)
    yield from more(len(body) - most)


def more(count: int) -> Iterator[str]:
    if count > 0:
        yield f"... and {count:,} more, which --json lists"


def time_text(microseconds: int | None) -> str:
    return "-" if microseconds is None else duration_text(microseconds)
