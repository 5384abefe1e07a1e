"""Replay: check a trace against the rules and, given the scenario, against the threads' code."""

import os
from collections.abc import Callable, Iterator
from itertools import chain, tee
from operator import index
from pathlib import Path

from msgspec import convert, json

from ..actors.scenario import Scenario
from ..protocol.values import from_json
from ..protocol.versions import FIRST_RELEASE, FIRST_RELEASE_LATER, version_in
from ..traces.audit import Audit, Divergence
from ..traces.events import Event
from ..traces.files import is_stream, read_blocks
from ..traces.reader import read_run
from .conclusion import attach, broken_off, examine
from .ending import Standing
from .recording import TracePath, header, record, seeded
from .rerun import Raised, Rerun
from .result import Result
from .watchdog import MAX_MEMORY, Overrun, Watch

_GATHERED = frozenset({"start", "standing", "print", "probe"})
# Release 0.1 had two barriers, and only its events show which one wrote a trace.
_OF_THE_LATER_BARRIER = frozenset({"TryRequestGCKind", "RequestedGC", "ResumeThreadsAwaitingKind"})
_RERUN = "Every event matches the rules, and the threads' code, which was re-run."


def replay(
    path: TracePath, find_scenario: Callable[[Event], Scenario | None], run: str | None = None
) -> Result:
    """Raises Divergence at the first event that differs. `find_scenario` sees the header."""
    events = read_run(path, run)
    first = next(events)
    scenario = find_scenario(first[1])
    if scenario and run is None and (result := _by_seed(Path(path), scenario, first[1])):
        return result
    version = version_in(first[1])
    if scenario and version is FIRST_RELEASE:
        events, ahead = tee(events)
        if any(event["event"] in _OF_THE_LATER_BARRIER for _, event in ahead):
            version = FIRST_RELEASE_LATER
    audit = Audit() if scenario is None else Rerun(scenario, version)
    result = Result(verdict="inconclusive", runs=1, node=version.node, trace=os.fspath(path))
    error: BaseException | None = None
    try:
        with Watch(MAX_MEMORY):
            _feed(audit, chain([first], events), result)
    except Raised as raised:
        error = raised.args[0]
    except Overrun as overrun:
        error, result.explanation = overrun, str(overrun)
    finally:
        result.steps, result.returns = audit.steps, audit.returns
        result.coverage = _coverage(audit, result.scenario)
        if isinstance(audit, Rerun) and (machine := audit.machine):
            result.reference = None if audit.scenario.builtin else audit.scenario.reference
            if error is not None:
                ending, result.threads = broken_off(machine, error)
                result.explanation, result.steps = ending.explanation, machine.steps
            if not result.ok:
                result.keep_variables(machine.process.cells)
                examine(result, machine, list(audit.recent), error)
            machine.close()
        elif not result.ok:
            result.keep_variables(audit.cells)
    if isinstance(error, Exception):
        attach(error, result)
        raise error
    return result


class _Comparison:
    """A sink that writes nothing, and raises Divergence unless a file has the same bytes."""

    def __init__(self, path: Path) -> None:
        self._blocks = read_blocks(path)
        self._unmatched = bytearray()

    def write(self, lines: bytes) -> None:
        while len(self._unmatched) <= len(lines) and (block := next(self._blocks, None)):
            self._unmatched += block
        if not self._unmatched.startswith(lines):
            raise Divergence("the bytes differ")
        del self._unmatched[: len(lines)]

    def close(self) -> None:
        if self._unmatched:
            raise Divergence("the file goes on")


def _by_seed(path: Path, scenario: Scenario, start: Event) -> Result | None:
    """The same seed gives the same bytes, and then no event need be decoded.

    Returns None if anything differs or is raised, for the audit to say what.
    """
    try:
        params = {name: from_json(value) for name, value in start["params"].items()}
        setup = scenario.configure(params, start["without"], start["node"])
        seed, limit = index(start["seed"]), index(start["max_steps"])
        if is_stream(path) or start != start | header(setup, "stepped", seed, limit):
            return None
        result = record(
            setup,
            seeded(seed, limit),
            seed=seed,
            max_steps=limit,
            sinks=[_Comparison(path)],
            max_memory=MAX_MEMORY,
        )
    except Exception:
        return None
    result.coverage, result.trace, result.journal = _RERUN, os.fspath(path), None
    result.threads = [] if result.ok else result.threads
    return result if result.steps else None  # A scenario that overran in declaring wrote nothing.


def _feed(audit: Audit, events: Iterator[tuple[int, Event]], result: Result) -> None:
    printed: list[str] = []
    feed = audit.feed
    for line, recorded in events:
        try:
            if (event := feed(recorded))["event"] in _GATHERED:
                _gather(result, event, printed)
        except Divergence as divergence:
            raise divergence.locate(str(result.trace), line, recorded) from None
    result.output = "".join(printed)
    if audit.end is None:
        result.explanation = f"the trace is cut off after line {line}, so it has no verdict"
    else:
        result.verdict, result.explanation = audit.end["verdict"], audit.end["explanation"]
        result.outcomes = int(result.ok)


def _gather(result: Result, event: Event, printed: list[str]) -> None:
    match event["event"]:
        case "start":
            result.scenario, result.seed = event["scenario"], event["seed"]
            result.without = tuple(event["without"])
            result.params = {name: from_json(value) for name, value in event["params"].items()}
        case "standing":
            result.threads.append(convert(event, Standing))
        case "print" if "text" in event:
            printed.append(f"{event['text']}\n")
        case "probe" if "json" in event:
            try:
                result.probes.append(json.decode(event["json"]))
            except (TypeError, ValueError) as error:
                raise Divergence(f"a probe is malformed ({error})") from None


def _coverage(audit: Audit, scenario: str) -> str:
    if isinstance(audit, Rerun):
        edited = " The scenario has been edited since, so lines were not compared." * audit.edited
        if audit.interrupted:
            edited += " A thread that was interrupted was re-run up to that point."
        return _RERUN + edited
    trusted = ""
    if audit.trusted:
        trusted = f" The scenario's own rules ({', '.join(sorted(audit.trusted))}) were trusted."
    # The threads of `sp.live` are a test's own tasks, and belong to no scenario.
    way = "`pytest --safepoint-replay`" if scenario == "live" else "--scenario"
    return (
        "Every event matches the rules. The threads' code was not re-run; "
        f"{way} does that.{trusted}"
    )
