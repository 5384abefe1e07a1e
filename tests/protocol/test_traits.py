"""What a message declares of itself is checked against its rule, on the steps of real runs."""

from functools import cache

import pytest

import safepoint as sp
from safepoint.protocol.cells import Cell
from safepoint.protocol.message import Message, own_messages
from safepoint.scenarios import BUILTINS


@cache
def steps():
    """Each answered message of the built-in scenarios, with its cell's value before it."""
    found = []
    for name in BUILTINS:
        for seed in range(3):
            cells = dict(sp.load(name).configure(None, None).build().cells)
            journal = sp.run(name, seed, max_steps=400).journal
            for message, _, _, reply, now, _ in journal.entries_from(0):
                if isinstance(message, Message) and type(reply).__name__ not in NO_REPLY:
                    found.append((message, cells.get(message.cell), reply, now))
                    cells[message.cell] = now
    return [step for step in found if type(step[0]).__name__ in own_messages()]


NO_REPLY = ("Marker", "Violation")


def test_a_read_only_message_leaves_its_cell_as_it_was():
    looks = [(old, now) for message, old, _, now in steps() if message.read_only]

    assert len(looks) > 100
    assert [pair for pair in looks if pair[0] != pair[1]] == []


def test_each_debt_can_be_paid_at_once_and_is_then_settled():
    debts = [(debt, now) for message, _, reply, now in steps() for debt in message.undo(reply)]

    assert len({type(debt) for debt, _ in debts}) >= 5
    for debt, now in debts:
        assert debt.rule(now) is not None
        assert debt.repays() == debt


@pytest.mark.parametrize("kind", own_messages().values(), ids=lambda kind: kind.__name__)
def test_a_field_that_names_a_thread_is_declared(kind):
    assert set(kind.thread_fields) == {"owner"}.intersection(kind.__struct_fields__)


@pytest.mark.parametrize(
    ("text", "cell", "thread"),
    [
        ("barrier", Cell("barrier"), None),
        ("heap@a:b", Cell("heap", "", "@a:b"), None),
        ("variable:x:y", Cell("variable", "x:y"), None),
        ("state:w@client", Cell("state", "w", "@client"), "w@client"),
    ],
)
def test_a_cells_name_is_written_as_it_was_read(text, cell, thread):
    assert (Cell.of(text), str(cell), cell.thread) == (cell, text, thread)
