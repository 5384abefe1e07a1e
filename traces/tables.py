"""Rows of text in aligned columns."""

from collections.abc import Iterable, Sequence
from itertools import starmap, zip_longest

from rich.cells import cell_len

from .columns import Paint, plain
from .describe import printable


def table(rows: Iterable[Sequence[str]], paint: Paint = plain, *, figures: bool = False) -> str:
    """The first row is the heading. With `figures`, all columns but the first align right.

    A row stays on one line, however narrow the terminal, so that a path in it can be copied.
    """
    # rich's own tables take as long to import as a small trace takes to analyse.
    cells = [list(map(printable, row)) for row in rows]
    sizes = [max(map(cell_len, column)) for column in zip_longest(*cells, fillvalue="")]

    def aligned(column: int, cell: str) -> str:
        room = " " * (sizes[column] - cell_len(cell))
        return room + cell if figures and column else cell + room

    heading, *body = ("  ".join(starmap(aligned, enumerate(row))).rstrip() for row in cells)
    return "\n".join([paint(heading, "bold"), *body])
