"""Rows of text in aligned columns."""

from collections.abc import Iterable, Sequence

from .columns import Paint, plain
from .describe import printable

# A row stays on one line, however narrow the terminal, so that a path in it can be copied.
_UNBOUNDED = 1 << 30


def table(rows: Iterable[Sequence[str]], paint: Paint = plain, *, figures: bool = False) -> str:
    """The first row is the heading. With `figures`, all columns but the first align right."""
    # These take as long to import as a short run does, and `run` prints no table.
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table.grid(padding=(0, 2))
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    for column in grid.columns[1:]:
        column.justify = "right" if figures else "left"
    lines = Console(width=_UNBOUNDED, height=_UNBOUNDED).render_lines(grid, pad=False)
    heading, *body = ("".join(piece.text for piece in line).rstrip() for line in lines)
    return "\n".join([paint(heading, "bold"), *body])
