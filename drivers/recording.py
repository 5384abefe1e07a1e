"""A stepped run from beginning to end: its header, its schedule, its verdict and its trace."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from random import Random
from typing import Any

from msgspec import json, structs

from ..actors.faults import catching_forgotten_awaits
from ..actors.process import Process
from ..actors.scenario import Setup
from ..protocol import VERSION
from ..protocol.errors import unknown
from ..protocol.lifecycle import life_cell
from ..protocol.values import loggable, to_json
from ..traces.events import FORMAT, declaration
from ..traces.journal import Journal, Sink
from ..traces.sinks import FileSink
from .conclusion import attach, broken_off, culprit, examine
from .ending import Ending, Standing, at_step_limit
from .policies import in_bursts
from .result import Result
from .stepped import Machine
from .watchdog import Overrun, Watch

TracePath = str | os.PathLike[str]
# Takes the steps of a run. If it stops early, it says how the run is to end.
Schedule = Callable[[Machine], Ending | None]
# A thread, how many steps it takes, and perhaps the answer to its choices.
Turn = tuple[str, int] | tuple[str, int, int]


def header(setup: Setup, driver: str, seed: int | None, max_steps: int | None) -> dict[str, Any]:
    scenario = setup.scenario
    return {
        "format": FORMAT,
        "safepoint": VERSION,
        "scenario": scenario.name,
        "builtin": scenario.builtin,
        "source_hash": scenario.source_hash,
        "driver": driver,
        "seed": seed,
        "params": {name: loggable(to_json(value)) for name, value in sorted(setup.params.items())},
        "without": sorted(setup.without),
        "max_steps": max_steps,
        "node": setup.version.node,
    }


def open_journal(
    start: dict[str, Any], process: Process, sinks: Sequence[Sink], run: str | None = None
) -> Journal:
    """A journal that begins with the header and with all that the process has declared."""
    journal = Journal(run or sha256(json.encode(start)).hexdigest()[:8], sinks, process.rules)
    journal.max_steps = start.get("max_steps")
    journal.entries.append(declaration("start", **start))
    for name, spec in process.threads.items():
        kind = "main" if spec.main else "background"
        journal.entries.append(declaration("thread", actor=name, kind=kind))
    for cell, service in process.services.items():
        now = to_json(process.cells[cell])
        journal.entries.append(declaration("cell", cell=cell, service=service, now=now))
    return journal


def close_journal(
    journal: Journal, ending: Ending, standings: Sequence[Standing], steps: int
) -> None:
    if ending.verdict != "ok":
        for thread in standings:
            fields = structs.asdict(thread) | {"waits_for": list(thread.waits_for)}
            journal.entries.append(declaration("standing", **fields))
    journal.end(ending.verdict, ending.explanation, steps)
    journal.close()


def seeded(seed: int, max_steps: int) -> Schedule:
    def schedule(machine: Machine) -> Ending | None:
        in_bursts(machine, Random(seed).random, max_steps)
        return machine.conclude() or at_step_limit(max_steps, machine.standings())

    return schedule


def guided(turns: Sequence[Turn], seed: int, max_steps: int) -> Schedule:
    """A turn ends early if its thread blocks or ends, so a schedule outlives edits to the code."""

    def schedule(machine: Machine) -> Ending | None:
        for name, count, *choice in turns:
            if (thread := machine.threads.get(name)) is None:
                raise unknown("thread", name, machine.threads)
            for _ in range(min(count, max_steps - machine.steps)):
                if not machine.is_ready(thread):
                    break
                options = machine.options(thread) or 1
                machine.step(thread, min(*choice or [0], options - 1))
        return seeded(seed, max_steps)(machine)

    return schedule


def record(
    setup: Setup,
    schedule: Schedule,
    *,
    driver: str = "stepped",
    seed: int | None = None,
    max_steps: int | None = None,
    trace: TracePath | None = None,
    sinks: Sequence[Sink] = (),
    max_memory: int | None = None,
    find_races: bool = True,
) -> Result:
    """An exception from a thread is raised once the trace is whole; see `result_in`."""
    try:
        with Watch(max_memory):
            process = setup.build()
    except Overrun as overrun:
        return result_of(setup, Journal(""), Ending("inconclusive", str(overrun)), [], 0)
    if trace is not None:
        sinks = [*sinks, FileSink(trace)]
    journal = open_journal(header(setup, driver, seed, max_steps), process, sinks)
    machine = Machine(process, journal, find_races=find_races)
    try:
        ending, standings, error = _take_steps(machine, schedule, max_memory)
        close_journal(journal, ending, standings, machine.steps)
        result = result_of(setup, journal, ending, standings, machine.steps)
        result.seed = seed
        result.returns = {
            name: thread.result
            for name, thread in machine.threads.items()
            if process.cells[life_cell(name)].ended
        }
        if not result.ok:
            result.keep_variables(process.cells)
            examine(result, machine, journal.recent(), error)
    finally:
        # After Ctrl-C the trace has no end, but holds every step that was taken.
        journal.close()
        with suppress(Overrun), Watch():  # A `finally` block can loop too.
            machine.close()
    if isinstance(error, Exception):
        attach(error, result)
        raise error
    return result


def _take_steps(
    machine: Machine, schedule: Schedule, max_memory: int | None
) -> tuple[Ending, list[Standing], BaseException | None]:
    forgotten: list[str] = []
    try:
        with Watch(max_memory), catching_forgotten_awaits() as forgotten:
            machine.start()
            ending = schedule(machine) or machine.conclude()
    except (Exception, Overrun) as error:
        if not (forgotten or isinstance(error, Overrun) or culprit(machine, error)):
            raise
        return *broken_off(machine, error), error
    assert ending is not None
    return ending, machine.standings(), None


def result_of(
    setup: Setup, journal: Journal, ending: Ending, standings: list[Standing], steps: int
) -> Result:
    return Result(
        verdict=ending.verdict,
        explanation=ending.explanation,
        coverage="This is one schedule; `check` tries the others.",
        scenario=setup.scenario.name,
        params=setup.params,
        without=tuple(sorted(setup.without)),
        node=setup.version.node,
        steps=steps,
        runs=1,
        outcomes=int(ending.verdict == "ok"),
        threads=standings,
        output="".join(f"{line}\n" for line in journal.printed),
        probes=[json.decode(probe) for probe in journal.probes],
        trace=journal.file.name if journal.file else None,
        journal=journal,
        reference=None if setup.scenario.builtin else setup.scenario.reference,
    )
