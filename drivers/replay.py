"""Replay: check a trace against the rules and, given the scenario, against the threads' code."""

import os
from collections import deque
from collections.abc import Callable
from typing import Any

from msgspec import convert, json

from ..actors.scenario import Scenario
from ..protocol.errors import InputError
from ..protocol.values import from_json
from ..traces.audit import Audit, Divergence, compare
from ..traces.events import DECLARATIONS, INTERRUPTED, Event, thread_of
from ..traces.formatter import Formatter
from ..traces.journal import Journal
from ..traces.reader import read_run
from .ending import Standing
from .recording import TracePath, open_journal
from .result import Result
from .stepped import Machine
from .watchdog import MAX_MEMORY, Overrun, Watch


class Rerun:
    """Steps the real threads in the order of a trace, and compares what they do."""

    def __init__(self, scenario: Scenario, start: Event) -> None:
        params = {name: from_json(value) for name, value in start["params"].items()}
        process = scenario.configure(params, start["without"]).build()
        # Lines move when a file is edited, and that alone is no divergence.
        self.edited = scenario.source_hash != start["source_hash"]
        self._journal: Journal = open_journal({}, process, ())
        self._formatter = Formatter(start["run"], process.rules)
        # The trace's own events show any race; a live run may have passed one by.
        self._machine = Machine(process, self._journal, find_races=False)
        self._declared: dict[tuple[str, str], Event] = {}
        # What each thread has done that the trace has yet to show.
        self._ahead: dict[str, deque[Event]] = {name: deque() for name in process.threads}
        # Threads that a live driver has cancelled. Only the rules can check their clean-up.
        self.interrupted: set[str] = set()
        self._live = start["driver"] in ("asyncio", "trio")
        self._machine.start()
        self._collect()

    def close(self) -> None:
        self._machine.close()

    def feed(self, event: Event) -> None:
        kind = event["event"]
        if kind in ("thread", "cell"):
            name = event["actor" if kind == "thread" else "cell"]
            if (kind, name) not in self._declared:
                raise Divergence(f"the scenario has no {kind} {name!r}")
            compare(event, self._declared.pop((kind, name)), "the scenario declares")
        elif kind == "end" and self._declared:
            raise Divergence("the scenario also declares the {} {!r}".format(*min(self._declared)))
        elif kind == INTERRUPTED and self._live:
            self.interrupted.add(name := thread_of(event["actor"]))
            self._machine.give_up(self._machine.threads[name])
        elif kind not in DECLARATIONS and thread_of(event["actor"]) in self.interrupted:
            if "now" in event:
                self._machine.impose(event["cell"], from_json(event["now"]))
        elif kind not in DECLARATIONS:
            expected = self._next(thread_of(event["actor"]), event)
            expected["seq"], expected["t"] = event["seq"], event["t"]
            if self.edited:
                expected["at"] = event["at"]
            compare(event, expected, "the thread's code gives")

    def _next(self, name: str, event: Event) -> Event:
        machine, ahead = self._machine, self._ahead[name]
        thread = machine.threads[name]
        if not ahead and thread.message is not None:
            if event["event"] == "pending":
                machine.show_pending(thread)
            elif thread in machine.ready:
                choice = event.get("reply")
                machine.step(thread, choice if type(choice) is int else 0)
            self._collect()
        if not ahead:
            raise Divergence(f"thread {name!r} has ended or is blocked")
        return ahead.popleft()

    def _collect(self) -> None:
        for event in self._formatter.format(self._journal.entries):
            kind = event["event"]
            if kind in ("thread", "cell"):
                del event["seq"]
                self._declared[kind, event["actor" if kind == "thread" else "cell"]] = event
            elif kind not in DECLARATIONS:
                self._ahead[thread_of(event["actor"])].append(event)
        self._journal.entries.clear()


def replay(
    path: TracePath, find_scenario: Callable[[Event], Scenario | None], run: str | None = None
) -> Result:
    """Raises Divergence at the first event that differs. `find_scenario` sees the header."""
    audit, rerun = Audit(), None
    result = Result(verdict="inconclusive", runs=1, trace=os.fspath(path))
    printed: list[str] = []
    try:
        with Watch(MAX_MEMORY):
            for line, recorded in read_run(path, run):
                try:
                    if recorded["event"] == "start":
                        start = audit.feed(recorded)
                        _begin(result, start)
                        if scenario := find_scenario(start):
                            rerun = Rerun(scenario, start)
                        continue
                    event = audit.feed(recorded)
                    if rerun is not None:
                        rerun.feed(event)
                    _gather(result, event, printed)
                except Divergence as divergence:
                    raise divergence.locate(os.fspath(path), line, recorded) from None
    except Overrun as overrun:
        result.explanation = str(overrun)
        return result
    finally:
        if rerun is not None:
            rerun.close()
    result.steps = audit.steps
    result.output = "".join(printed)
    result.coverage = _coverage(audit, rerun)
    if audit.end is None:
        result.explanation = f"the trace is cut off after line {line}, so it has no verdict"
    else:
        result.verdict, result.explanation = audit.end["verdict"], audit.end["explanation"]
        result.outcomes = int(result.ok)
    return result


def _checked(data: Any, kind: Any) -> Any:
    try:
        return convert(data, kind)
    except ValueError as error:
        raise Divergence(f"the event is malformed ({error})") from None


def _begin(result: Result, start: Event) -> None:
    result.scenario = _checked(start["scenario"], str)
    result.seed = _checked(start["seed"], int | None)
    result.without = _checked(start["without"], tuple[str, ...])
    result.params = {name: from_json(value) for name, value in start["params"].items()}


def _gather(result: Result, event: Event, printed: list[str]) -> None:
    match event["event"]:
        case "Exit":
            result.returns[event["actor"]] = from_json(event["result"])
        case "standing":
            result.threads.append(_checked(event, Standing))
        case "print" if "text" in event:
            printed.append(f"{event['text']}\n")
        case "probe" if "json" in event:
            try:
                result.probes.append(json.decode(_checked(event["json"], str)))
            except ValueError as error:
                raise InputError(f"a probe is malformed ({error})") from None
        case "end":
            _checked(event["explanation"], str)


def _coverage(audit: Audit, rerun: Rerun | None) -> str:
    if rerun is not None:
        edited = " The scenario has been edited since, so lines were not compared." * rerun.edited
        if rerun.interrupted:
            edited += " A thread that was interrupted was re-run up to that point."
        return f"Every event matches the rules, and the threads' code, which was re-run.{edited}"
    trusted = ""
    if audit.trusted:
        trusted = f" The scenario's own rules ({', '.join(sorted(audit.trusted))}) were trusted."
    return (
        "Every event matches the rules. The threads' code was not re-run; "
        f"--scenario does that.{trusted}"
    )
