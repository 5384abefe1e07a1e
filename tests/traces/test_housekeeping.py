import re

import pytest

import safepoint as sp
from safepoint.traces.events import DECLARATIONS
from safepoint.traces.housekeeping import without_protocol


def events_of(body):
    def scenario(isolate):
        late = isolate.background(idle, started=False)

        @isolate.main
        async def main(thread):
            await thread.start(late)
            await body(thread)
            await thread.join(late)

    return sp.run(sp.scenario(scenario)).events


async def idle(thread):
    await thread.pause_point("here")


async def parks(thread):
    async with thread.parked():
        pass


async def polls(thread):
    await thread.poll()


async def collects(thread):
    await thread.collect()


def test_a_run_of_plain_threads_keeps_only_their_own_steps():
    events = events_of(idle)

    kept = {event["event"] for event in without_protocol(events)} - DECLARATIONS.keys()

    assert kept - {"blocked"} == {"Start", "WaitForStart", "PausePoint", "Join", "Exit"}
    assert {"Park", "AddLocalHeap", "Lock"} <= {event["event"] for event in events}


@pytest.mark.parametrize("body", [parks, polls, collects])
def test_one_step_that_the_scenario_asks_for_is_a_use_of_the_protocol(body):
    assert without_protocol(events_of(body)) is None


@pytest.mark.parametrize(("body", "words"), [(idle, set()), (polls, {"Park", "Parked", "Rules"})])
def test_a_printed_result_speaks_of_the_protocol_only_if_the_run_used_it(body, words):
    def scenario(isolate):
        never = isolate.variable("never", 0, atomic=True)
        isolate.main(body)
        isolate.background(lambda thread: thread.wait_until(never, 1), name="waiter")

    result = sp.check(sp.scenario(scenario))

    assert result.verdict == "deadlock"
    assert set(re.findall("Parked|Park|Running|Rules", str(result))) == words
