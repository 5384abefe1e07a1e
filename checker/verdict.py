"""From a search's report to a result: every counterexample is run on the stepped driver first."""

from collections.abc import Iterable

from ..actors.faults import place
from ..actors.scenario import Setup
from ..drivers.ending import Ending
from ..drivers.recording import TracePath, record, seeded
from ..drivers.result import Result
from ..drivers.stepped import Machine
from ..protocol.values import canonical
from ..traces.events import declaration
from .findings import Finding, Step
from .search import Options, Report, unrepeatable
from .supervisor import INTERRUPTED

_MODEL = "Each message is one atomic step, and memory is sequentially consistent."


def conclude(setup: Setup, options: Options, report: Report, trace: TracePath | None) -> Result:
    if report.finding is not None:
        result = _confirm(setup, options, report.finding, trace)
    elif report.cut_short is not None:
        result = Result(verdict="inconclusive", explanation=report.cut_short)
        result.scenario, result.params = setup.scenario.name, setup.params
        result.without = tuple(sorted(setup.without))
    else:
        result = _example(setup, options, trace)
    for name in ("states", "runs", "outcomes", "configurations", "exhaustive", "unreached"):
        setattr(result, name, getattr(report, name))
    result.time_to_safepoint = report.time_to_safepoint
    result.slowest_to_stop = report.slowest_to_stop
    result.interrupted = report.cut_short == INTERRUPTED
    result.coverage = _coverage(report, options)
    if options.reach is not None and result.verdict != "inconclusive":
        result.reached = report.finding is not None and report.finding.verdict == "ok"
        if result.ok and not result.reached:
            result.explanation = f"no schedule reaches {options.reach}"
    return result


def _example(setup: Setup, options: Options, trace: TracePath | None) -> Result:
    """A result that passed has no schedule to show, but one run gives its output and its trace."""
    seed, limit = options.seed, setup.step_limit(options.max_steps)
    result = record(setup, seeded(seed, limit), seed=seed, max_steps=limit, trace=trace)
    if result.verdict == "inconclusive":
        result.verdict, result.explanation, result.threads = "ok", "", []
    result.seed, result.steps, result.journal = None, 0, None
    return result


def _confirm(setup: Setup, options: Options, finding: Finding, trace: TracePath | None) -> Result:
    def schedule(machine: Machine) -> Ending:
        _take(setup, machine, finding.steps)
        if machine.ending is None and finding.verdict == "ok":
            machine.journal.entries.append(declaration("goal", point=options.reach))
            return Ending("ok", f"reached {options.reach}")
        if machine.ending is None and finding.verdict == "livelock":
            return _go_round(setup, machine, finding)
        ending = machine.conclude()
        if ending is None or ending.verdict == "ok":
            raise unrepeatable(setup)
        return ending

    return record(setup, schedule, driver="checker", trace=trace)


def _take(setup: Setup, machine: Machine, steps: Iterable[Step]) -> None:
    threads = list(machine.threads.values())
    for number, choice in steps:
        # Nothing in a found schedule ever tries a blocked step, yet a reader needs to see waits.
        machine.notice_blocked()
        if machine.ending is not None:
            return
        if threads[number] not in machine.ready:
            raise unrepeatable(setup)
        machine.step(threads[number], choice)


def _go_round(setup: Setup, machine: Machine, finding: Finding) -> Ending:
    def state() -> bytes:
        cells = [
            (name, value) for name, value in machine.process.cells.items() if value is not None
        ]
        return canonical((*sorted(cells), *(thread.site for thread in threads)))

    threads = list(machine.threads.values())
    machine.notice_blocked()
    machine.journal.entries.append(declaration("loop"))
    before = state()
    _take(setup, machine, finding.loop)
    machine.notice_blocked()
    if state() != before:
        raise unrepeatable(setup)
    looping = [threads[number] for number in dict.fromkeys(number for number, _ in finding.loop)]
    who = " and ".join(f"{thread.name} (at {place(thread.site)})" for thread in looping[:4])
    verb = "goes" if len(looping) == 1 else "go"
    return Ending("livelock", f"{who} {verb} round for ever, and no schedule from there ends")


def _coverage(report: Report, options: Options) -> str:
    sampled = f"{report.runs:,} {report.method} schedule{'s' * (report.runs != 1)}"
    explored = f"{count(report.states)} state{'s' * (report.states != 1)}"
    if report.finding is not None:
        if report.planned_runs:
            return f"Found by seed {options.seed + report.runs - 1}, after {sampled}, and shrunk."
        shortest = " No shorter schedule gets there." * report.shortest
        return f"Found by {report.method} search, after {explored}.{shortest}"
    outcomes = f"{count(report.outcomes)} outcome{'s' * (report.outcomes != 1)}"
    if report.exhaustive:
        return (
            f"Every schedule is covered, of any length, for these threads and parameters: "
            f"{explored}, {outcomes} ({report.method} search). {_MODEL}"
        )
    if report.cut_short is not None:
        parts = [explored] * bool(report.states or not report.runs) + [sampled] * bool(report.runs)
        return f"No violation in {' and '.join(parts)}, but not all schedules were covered."
    seeds = f"seeds {options.seed} to {options.seed + report.runs - 1}"
    return (
        f"{report.sampled_because} This is a sample, not a proof: no violation in {sampled} "
        f"({seeds}), with {outcomes}."
    ).strip()


def count(number: int) -> str:
    return f"{number:,}" if number < 10**12 else f"{number:.2e}"
