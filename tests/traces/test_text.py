"""Events in words, and words in columns."""

import pytest
from rich.cells import cell_len
from tracing import SAMPLES, events_of

import safepoint as sp
from safepoint.traces.columns import columns
from safepoint.traces.describe import describe, show
from safepoint.traces.tables import table


@pytest.mark.parametrize(
    ("label", "options", "shown"),
    [
        ("choice", 2, "1"),
        ("slot", 2, "1"),
        ("Which lock?", 2, "1"),
        ("left or right?", 2, "1"),
        ("time out?", 3, "1"),
        ("time out?", 2, "yes"),
        ("allocation fails", 2, "yes"),
    ],
)
def test_only_a_question_is_answered_with_yes(label, options, shown):
    event = {"event": "Choose", "label": label, "options": options, "reply": 1}
    assert describe(event) == f"{label}: {shown}"


def test_the_questions_in_a_recorded_trace_keep_their_answers():
    choices = [e for e in events_of(SAMPLES / "deadlock.jsonl") if e["event"] == "Choose"]
    assert {describe(event).rpartition(": ")[2] for event in choices} - {"no"} == {"yes"}


def test_a_long_tuple_is_shown_by_what_the_log_keeps_of_it():
    assert show({"type": "LongTuple", "length": 1500}) == "(1,500 items)"
    assert show({"type": "TupleEdit", "head": 99, "insert": [7], "tail": 0}) == "(99 as before, 7)"


def test_a_table_aligns_wide_characters_and_leaves_text_as_it_is(monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    monkeypatch.setenv("TERM", "dumb")
    rows = [("name", "n"), ("日本語", "10"), ("[red]:x:", "\x1b"), ("w" * 9, "")]

    assert table(rows, figures=True).split("\n") == [
        "name          n",
        "日本語       10",
        "[red]:x:   \\x1b",
        "wwwwwwwww",
    ]


def test_a_schedule_aligns_wide_characters():
    def scenario(isolate):
        variable = isolate.variable("変数", "", atomic=True)

        async def write(thread):
            await thread.write(variable, "値 " * 25)

        for name in ("日本語の名前" * 4, "plain", "終"):
            isolate.background(write, name=name)

    heading, *rows = columns(sp.run(scenario).events)

    starts = {cell_len(row.partition("test_text.py")[0]) for row in rows if "test_text.py" in row}
    assert starts == {cell_len(heading.removesuffix("source"))}
