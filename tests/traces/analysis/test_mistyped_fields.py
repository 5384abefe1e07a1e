import json

import pytest
from tracing import SAMPLES, events_of, record

import safepoint as sp

READERS = {
    "analyze": lambda path: str(sp.analyze(path)),
    "view": lambda path: sp.view(path, path.with_suffix(".html")),
    "perfetto": lambda path: sp.export(path, path.with_suffix(".json")),
    "mermaid": lambda path: sp.export(path, path.with_suffix(".mmd")),
}
EVENTS = events_of(SAMPLES / "lucky.jsonl")


def edited(folder, index, key, value):
    events = [*EVENTS[:index], EVENTS[index] | {key: value}, *EVENTS[index + 1 :]]
    (folder / "t.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in events))
    return folder / "t.jsonl"


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        *((kind, "cell", None) for kind in ("Lock", "Poll", "Arm", "cell")),
        ("Unlock", "cell", ["m"]),
        ("Unpark", "reply", "Parked"),
        ("Park", "actor", 7),
        ("Park", "t", 10**30),
    ],
)
def test_a_mistyped_field_is_refused_with_its_line(tmp_path, read, kind, key, value):
    index = next(index for index, event in enumerate(EVENTS) if event["event"] == kind)

    with pytest.raises(sp.InputError, match=rf"t\.jsonl:{index + 1}: the event is malformed"):
        read(edited(tmp_path, index, key, value))


def test_no_field_of_any_kind_crashes_a_reader_by_being_null(tmp_path):
    fields = {(e["event"], key): index for index, e in enumerate(EVENTS) for key in list(e)[6:]}
    refused = 0
    for (_, key), index in fields.items():
        try:
            for read in READERS.values():
                read(edited(tmp_path, index, key, None))
        except sp.InputError:
            refused += 1
    assert 0 < refused < len(fields)


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_a_note_may_call_anything_a_cell(tmp_path, read):
    def scenario(isolate):
        @isolate.main
        async def main(thread):
            thread.note("grid", cell=(1, 2))
            await thread.poll()

    assert read(record(tmp_path, scenario))
