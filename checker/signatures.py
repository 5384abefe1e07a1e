"""What makes two violations the same one, so that `--all` lists each once."""

import re
from collections.abc import Hashable, Iterator, Sequence

from ..protocol.cells import Cell
from ..protocol.graphs import find_cycle
from ..protocol.lifecycle import Fail, Join
from ..protocol.message import Message
from ..protocol.variables import conflict
from .model import Model, Position, Stop


def of_races(positions: Sequence[Position]) -> Iterator[Hashable]:
    """For each race between threads at these positions: its two lines."""
    racy = [(each.message, each.node.site) for each in positions if each.racy and each.message]
    for index, (message, site) in enumerate(racy):
        for other, other_site in racy[:index]:
            if conflict(message, other):
                yield "race", frozenset({site, other_site})


def of_property(stop: Stop) -> Hashable:
    return stop.verdict, stop.text


def of_stop(model: Model, position: Position, stop: Stop) -> Hashable:
    """The rule that is broken; and the line too, if the thread's own code found it so."""
    text = stop.text
    for name in sorted(model.names, key=len, reverse=True):
        text = text.replace(name, "")
    own = type(position.message) is Fail or stop.verdict == "exception"
    return stop.verdict, re.sub(r"\d+", "", text), own and position.node.site


def of_deadlock(model: Model, values: Sequence[int]) -> Hashable:
    """The waits that form a cycle, or else all waits. Those who only join are no part of it."""
    positions = model.positions_in(values)
    waits = {model.names[p.thread]: p.message for p in positions if p.message and not p.resting}
    cells = model.cells_in(values)
    cycle = find_cycle(waits, lambda name: filter(waits.__contains__, waits[name].waits_for(cells)))
    causes = [waits[name] for name in cycle] or [m for m in waits.values() if type(m) is not Join]
    return "deadlock", frozenset(map(_wait, causes))


def _wait(message: Message) -> Hashable:
    cell = Cell.of(message.cell)
    return type(message).__name__, cell.kind if cell.thread else re.sub(r"\d+", "", message.cell)
