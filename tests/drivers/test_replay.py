import gzip
import json
import math
from contextlib import suppress

import pytest

import safepoint as sp


class Bump(sp.Message, frozen=True):
    by: float

    def rule(self, total):
        return total + self.by, total


@sp.scenario
def mixed(isolate, *, step=1):
    """Odd values, a note, a choice, a rule of its own, and a wait."""
    box = isolate.variable("böx", (math.nan, -0.0, b"x", frozenset({1, "a"})), atomic=True)
    total = isolate.cell("total", 0)

    @isolate.background
    async def worker(thread):
        async with thread.unparked():
            await thread.allocate(fails=await thread.choose(2) == 1)
        thread.note("seen", value=await thread.read(box))
        return await thread.send(Bump(total, step))

    @isolate.main
    async def main(thread):
        await thread.write(box, 1.0)
        async with thread.parked():
            await thread.join(worker)


def recorded(tmp_path, scenario=mixed, seed=4, **options):
    path = tmp_path / "trace.jsonl"
    result = sp.run(scenario, seed, trace=path, **options)
    return path, result, path.read_text("utf-8").splitlines()


def write(path, lines, end="\n"):
    path.write_bytes("".join(line + end for line in lines).encode())


@pytest.mark.parametrize("seed", range(12))
def test_a_trace_replays_with_and_without_its_scenario(tmp_path, seed):
    path, result, _ = recorded(tmp_path, seed=seed)

    alone, rerun = sp.replay(path), sp.replay(path, mixed)

    assert (alone.verdict, alone.steps, alone.returns) == ("ok", result.steps, result.returns)
    assert "not re-run" in alone.coverage and "Bump" in alone.coverage
    assert "which was re-run" in rerun.coverage


def test_the_events_in_memory_are_those_of_the_file(tmp_path):
    _, result, lines = recorded(tmp_path)

    assert result.events == [json.loads(line) for line in lines]


def altered(value):
    if isinstance(value, bool):
        return int(value)
    return value + 1 if isinstance(value, int | float) else "other"


def test_no_event_can_lose_or_change_a_key_unnoticed(tmp_path):
    path, _, lines = recorded(tmp_path)
    for index, line in enumerate(lines):
        event = json.loads(line)
        # Without its run or its number, the last line is a stranger's and the trace is cut off.
        keys = set(event) - ({"run"} if event["event"] == "end" else set())
        for key in sorted(keys):
            changed = json.dumps(event | {key: altered(event[key])})
            write(path, [*lines[:index], changed, *lines[index + 1 :]])
            if (event["event"], key) == ("start", "run"):
                assert sp.replay(path).steps == 0
                continue
            with pytest.raises(sp.InputError):
                sp.replay(path)


def test_no_event_can_be_removed_unnoticed(tmp_path):
    path, _, lines = recorded(tmp_path)
    for index in range(1, len(lines) - 1):
        write(path, lines[:index] + lines[index + 1 :])
        with pytest.raises(sp.Divergence) as caught:
            sp.replay(path)
        assert caught.value.line == index + 1


def test_a_divergence_shows_the_first_event_that_differs(tmp_path):
    path, _, lines = recorded(tmp_path, "stress")
    index = next(i for i, line in enumerate(lines) if '"Unpark"' in line)
    lines[index] = lines[index].replace('"now":0', '"now":1')
    write(path, lines)

    with pytest.raises(sp.Divergence) as caught:
        sp.replay(path)

    assert (caught.value.line, caught.value.expected["now"]) == (index + 1, 0)


def test_other_thread_code_diverges(tmp_path):
    path, _, _ = recorded(tmp_path)

    def other(isolate, *, step):
        mixed(isolate, step=step + 1)

    with pytest.raises(sp.Divergence, match="different `by`"):
        sp.replay(path, other)


@pytest.mark.parametrize("form", ["crlf", "bom", "blank", "noise", "sorted", "gzip"])
def test_a_trace_replays_as_people_save_it(tmp_path, form):
    path, result, lines = recorded(tmp_path)
    if form == "sorted":
        lines = [json.dumps(json.loads(x) | {"level": "info"}, sort_keys=True) for x in lines]
    between = {"blank": [""], "noise": ["GET /", '{"event": "start"}', "[1]"]}.get(form, [])
    lines = [piece for line in lines for piece in (line, *between)]
    lines[0] = "\ufeff" * (form == "bom") + lines[0]
    write(path, lines, "\r\n" if form == "crlf" else "\n")
    if form == "gzip":
        path.write_bytes(gzip.compress(path.read_bytes()))

    assert sp.replay(path, mixed).returns == result.returns


@pytest.mark.parametrize("zipped", [False, True])
def test_a_cut_off_trace_replays_up_to_its_last_whole_event(tmp_path, zipped):
    path, result, _ = recorded(tmp_path, "stress", params={"polls": 2000})
    data = gzip.compress(path.read_bytes()) if zipped else path.read_bytes()
    path.write_bytes(data[: len(data) // 2])

    replayed = sp.replay(path)

    assert replayed.verdict == "inconclusive" and "cut off" in replayed.explanation
    assert 0 < replayed.steps < result.steps


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_the_trace_of_a_run_that_crashed_holds_every_step(tmp_path, error):
    def scenario(isolate):
        @isolate.main
        async def main(thread):
            for _ in range(3):
                await thread.poll()
            raise error

    with pytest.raises(error):
        sp.run(scenario, trace=tmp_path / "t.jsonl")

    assert sp.replay(tmp_path / "t.jsonl").steps == 3


def test_a_log_with_two_runs_needs_one_to_be_named(tmp_path):
    path, first, lines = recorded(tmp_path)
    _, second, more = recorded(tmp_path, "stress")
    write(path, lines + more)

    with pytest.raises(sp.InputError, match="2 runs"):
        sp.replay(path)
    assert sp.replay(path, run=2).steps == second.steps
    assert sp.replay(path, run=first.events[0]["run"]).steps == first.steps


def test_a_trace_never_makes_replay_run_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "evil.py").write_text("open('ran', 'w')")
    named = sp.scenario(mixed.declare, name="evil.py")
    named.builtin = True
    path, _, _ = recorded(tmp_path, named)

    assert "not re-run" in sp.replay(path).coverage
    assert not (tmp_path / "ran").exists()


def test_a_trace_replaces_a_trace_and_nothing_else(tmp_path):
    path, _, _ = recorded(tmp_path)
    sp.run("stress", trace=path)
    path.write_text("precious")

    with pytest.raises(sp.InputError, match="will not be overwritten"):
        sp.run("stress", trace=path)
    assert path.read_text() == "precious"


@pytest.mark.parametrize("scenario", [None, mixed])
def test_a_key_of_the_wrong_type_is_never_a_crash(tmp_path, scenario):
    path, _, lines = recorded(tmp_path)
    events = {json.loads(line)["event"]: index for index, line in enumerate(lines)}
    for index in events.values():
        for key in (event := json.loads(lines[index])):
            for value in (None, [[]], {"type": []}):
                # Cut off, so that the checksum cannot be what notices.
                write(
                    path, [*lines[:index], json.dumps(event | {key: value}), *lines[index + 1 : -1]]
                )
                with suppress(sp.InputError):
                    result = sp.replay(path, scenario)
                    assert result.verdict in str(result) and json.dumps(result.to_json())


def test_the_seed_and_the_audit_give_one_result(tmp_path):
    path, _, lines = recorded(tmp_path)
    by_seed = sp.replay(path, mixed)
    write(path, lines, "\r\n")

    assert sp.replay(path, mixed).to_json() == by_seed.to_json()


def test_nothing_may_follow_the_end(tmp_path):
    path, _, lines = recorded(tmp_path)
    write(path, [*lines, lines[-2]])

    with pytest.raises(sp.Divergence, match="after the end"):
        sp.replay(path, mixed)


def test_a_cycle_beside_a_thread_that_spins_replays_as_a_deadlock(tmp_path):
    def scenario(isolate):
        mutex = isolate.mutex("m")

        @isolate.background
        async def twice(thread):
            async with thread.lock(mutex), thread.lock(mutex):
                pass

        @isolate.main
        async def main(thread):
            while True:
                await thread.poll()

    path, result, _ = recorded(tmp_path, scenario, max_steps=500)

    assert result.verdict == sp.replay(path).verdict == "deadlock"
