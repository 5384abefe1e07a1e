import pytest

import safepoint as sp
from safepoint.protocol.thread_state import Park


def slow_to_stop(isolate, writes=3):
    word = isolate.variable("word", 0, atomic=True)

    @isolate.background
    async def compiler(thread):
        async with thread.unparked():
            for _ in range(writes):
                await thread.write(word, 1.0)
            await thread.poll()

    isolate.main(lambda thread: thread.collect())


@pytest.fixture(scope="module")
def events():
    with sp.script(slow_to_stop) as script:
        script.step("compiler")
        script.advance("main")
        return sp.Events(script.finish())


def test_events_are_selected_by_kind_thread_and_field(events):
    assert len(events.select("Write", thread="compiler", cell="word")) == 3
    assert [e["actor"] for e in events.select(Park, thread="main")] == ["main"]
    assert len(events.select("Arm", thread="main")) == len(events.select("Arm", thread="gc")) == 1
    assert len(events.select("Poll", reply=sp.ThreadState.SafepointRequested)) == 1
    assert len(events.select("Write", value=lambda value: value > 0)) == 3


def test_a_field_tells_a_smi_from_a_double(events):
    assert (len(events.select(value=1.0)), len(events.select(value=1))) == (3, 0)


def test_a_wrong_order_shows_both_places(events):
    events.assert_order("Arm", "Write", "Write", "BeginCollection")

    with pytest.raises(AssertionError, match="no Arm comes after event") as caught:
        events.assert_order("Disarm", "Arm")

    marked = [line.split()[3] for line in str(caught.value).splitlines() if line.startswith(">")]
    assert marked == ["Arm", "Disarm"]


def test_one_event_does_not_serve_twice_in_an_order(events):
    with pytest.raises(AssertionError):
        events.assert_order("Arm", "Arm")


def test_a_present_event_fails_absence_with_its_neighbours(events):
    events.between("BeginCollection", "Disarm").assert_absent("Write")

    with pytest.raises(AssertionError, match="expected no Write, but found 3") as caught:
        events.between("Arm", "Disarm").assert_absent("Write")

    assert "flag compiler (Running)" in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "rest", "meant"),
    [
        ("Wirte", {}, "Write"),
        ("Write", {"thread": "complier"}, "compiler"),
        ("Write", {"valeu": 1}, "value"),
        ("Write", {"cell": "wrod"}, "word"),
        ("Write", {"actor": "complier"}, "compiler"),
    ],
)
def test_a_typo_cannot_pass_for_absence(events, kind, rest, meant):
    with pytest.raises(sp.InputError, match=f"Did you mean '{meant}'"):
        events.assert_absent(kind, **rest)


@pytest.mark.parametrize(
    ("kinds", "fields"),
    [(["arm"], {}), (["GC"], {}), ([], {"kind": "Write"}), (["Write"], {"name": "word"})],
)
def test_a_guessed_name_cannot_pass_for_absence(events, kinds, fields):
    with pytest.raises(sp.InputError, match="unknown"):
        events.assert_absent(*kinds, **fields)


def test_a_kind_of_ones_own_can_be_absent(events):
    class NeverSent(sp.Message, frozen=True):
        pass

    events.assert_absent(NeverSent)
    events.assert_absent("NeverSent")
    events.assert_absent(event="never_noted")
    with pytest.raises(AssertionError, match="but found"):
        events.assert_absent(event="Write")


def test_the_bound_on_time_to_safepoint_is_exact(events):
    arm, stopped = events.assert_order("Arm", "WaitUntilRunningThreadsInSafepoint")
    time = stopped["t"] - arm["t"]
    events.assert_time_to_safepoint(steps=5, microseconds=time)  # Three writes, Poll, SetParked.

    with pytest.raises(AssertionError, match="compiler took 5 steps"):
        events.assert_time_to_safepoint(steps=4)
    with pytest.raises(AssertionError, match=f"took {time} µs"):
        events.assert_time_to_safepoint(microseconds=time - 1)


def test_no_bound_holds_of_a_safepoint_that_is_missing_or_never_reached():
    quiet = sp.run(lambda isolate: isolate.main(lambda thread: thread.poll()))
    stuck = sp.check("stress", params={"compilers": 1}, without=["parked-wait"])

    with pytest.raises(AssertionError, match="no safepoint"):
        sp.Events(quiet).assert_time_to_safepoint(steps=99)
    with pytest.raises(AssertionError, match="never reached"):
        sp.Events(stuck).assert_time_to_safepoint(steps=99)


def test_a_file_gives_the_same_events_as_its_result(tmp_path):
    result = sp.run("stress", trace=tmp_path / "t.jsonl")

    assert list(sp.Events(tmp_path / "t.jsonl")) == list(sp.Events(result))
