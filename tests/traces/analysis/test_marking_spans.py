from tracing import record

from safepoint.any_trace import read_trace


def spans_of(folder, **options):
    return read_trace(record(folder, "marking", **options)).spans


def test_markers_work_inside_the_marking_phase_which_ends_in_the_pause(tmp_path):
    spans = spans_of(tmp_path, schedule=[("main", 14), ("marker-1", 5)])

    (phase,) = (s for s in spans if (s.kind, s.name) == ("phase", "concurrent marking"))
    (pause,) = (s for s in spans if s.kind == "pause")
    turns = [s for s in spans if s.kind == "collecting"]
    assert (phase.thread, {turn.thread for turn in turns}) == ("main", {"marker-1"})
    assert all(phase.first < turn.first < turn.last < phase.last for turn in turns)
    assert phase.first < pause.first < phase.last < pause.last


def test_a_phase_that_the_trace_cuts_short_is_drawn_to_its_end(tmp_path):
    spans = spans_of(tmp_path, schedule=[("main", 14)], max_steps=14)

    assert [s.finished for s in spans if s.kind == "phase"] == [False]
