"""From a search's report to a result: every counterexample is run on the stepped driver first."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from msgspec import DecodeError, json

from ..actors.faults import place
from ..actors.scenario import Setup
from ..drivers.ending import Ending, deadlock_text, find_cycle
from ..drivers.recording import TracePath, record, seeded
from ..drivers.result import Result, result_in
from ..drivers.stepped import Machine
from ..protocol.values import Value, canonical, from_json
from ..protocol.variables import conflict, may_race
from ..traces.events import declaration
from .findings import Finding, Step
from .options import Options, Report
from .ordered.model import foreseen
from .search import unrepeatable
from .supervisor import INTERRUPTED

_MODEL = "Each message is one atomic step, and memory is sequentially consistent."
_WEAK_MODEL = "Each message is one atomic step, and memory is C++'s (RC11)."


def conclude(setup: Setup, options: Options, report: Report, trace: TracePath | None) -> Result:
    if report.findings:
        result = _violations(foreseen(setup, report.uses), options, report, trace)
    elif report.cut_short is not None:
        result = Result(verdict="inconclusive", explanation=report.cut_short)
        result.scenario, result.params = setup.scenario.name, setup.params
        result.without, result.node = tuple(sorted(setup.without)), setup.version.node
    else:
        result = _example(setup, options, trace)
    for name in ("states", "runs", "outcomes", "configurations", "exhaustive", "unreached"):
        setattr(result, name, getattr(report, name))
    result.time_to_safepoint, result.uses_protocol = report.time_to_safepoint, report.uses_protocol
    result.slowest_to_stop, result.orders = report.slowest_to_stop, report.orders
    names = list(setup.build().threads) if report.results else []
    result.results = [dict(zip(names, map(_decoded, row), strict=True)) for row in report.results]
    result.interrupted = report.cut_short == INTERRUPTED
    result.coverage = _coverage(report, options)
    if options.reach is not None and result.verdict != "inconclusive":
        result.reached = any(finding.verdict == "ok" for finding in report.findings)
        if result.ok and not result.reached:
            result.explanation = f"no schedule reaches {options.reach}"
    return result


def _decoded(result: bytes) -> Value:
    try:
        return from_json(json.decode(result))
    except DecodeError:  # A string with a lone surrogate, which JSON cannot hold.
        return result.decode()


def _violations(setup: Setup, options: Options, report: Report, trace: TracePath | None) -> Result:
    """The first violation, with any others in its `violations`. An exception alone is raised."""
    findings = sorted(report.findings, key=lambda finding: finding.verdict == "exception")
    results: list[Result] = []
    for number, finding in enumerate(findings, 1):
        if trace is not None and number > 1:
            stem, dot, suffixes = Path(trace).name.partition(".jsonl")
            path: TracePath | None = Path(trace).with_name(f"{stem}.{number}{dot}{suffixes}")
        else:
            path = trace
        try:
            results.append(_confirm(setup, options, finding, path))
        except Exception as error:
            if result := result_in(error):
                result.coverage = _coverage(report, options)
            if result is None or not results:
                raise
            results.append(result)
        results[-1].coverage = _coverage(report, options)
    return replace(results[0], violations=results * options.all)


def _example(setup: Setup, options: Options, trace: TracePath | None) -> Result:
    """A result that passed has no schedule to show, but one run gives its output and its trace."""
    seed, limit = options.seed, setup.step_limit(options.max_steps)
    result = record(setup, seeded(seed, limit), seed=seed, max_steps=limit, trace=trace)
    if result.verdict not in ("ok", "inconclusive"):
        raise unrepeatable(setup)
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
        if machine.ending is None and finding.loop:
            return _go_round(setup, machine, finding, options)
        if machine.ending is None and finding.verdict == "race" and options.all:
            return _race(machine, finding) or machine.conclude() or Ending("ok", "")
        ending = machine.conclude()
        if ending is None or ending.verdict == "ok":
            raise unrepeatable(setup)
        return ending

    return record(setup, schedule, driver="checker", trace=trace, find_races=not options.all)


def _race(machine: Machine, finding: Finding) -> Ending | None:
    """With races ignored on the way, so that one does not hide another, show the one at its end."""
    threads = [t for t in machine.threads.values() if t.message and may_race(t.message)]
    for one, other in combinations(threads, 2):
        wanted = finding.signature == ("race", frozenset({one.site, other.site}))
        if wanted and one.message and other.message and conflict(one.message, other.message):
            heap = machine.services.heap
            race = heap.begin_access(one) or heap.begin_access(other)
            return None if race is None else Ending(race.verdict, race.rule)
    return None


def _take(setup: Setup, machine: Machine, steps: Iterable[Step]) -> None:
    threads = list(machine.threads.values())
    for number, choice in steps:
        # Nothing in a found schedule ever tries a blocked step, yet a reader needs to see waits.
        machine.notice_blocked()
        if machine.ending is not None:
            return
        if not machine.is_ready(threads[number]):
            raise unrepeatable(setup)
        machine.step(threads[number], choice)


def _go_round(setup: Setup, machine: Machine, finding: Finding, options: Options) -> Ending:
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
    # However long a bystander could go on, threads that wait for each other are the cause.
    if cycle := find_cycle([each for each in machine.standings() if each.status == "blocked"]):
        return Ending("deadlock", deadlock_text(cycle))
    looping = [threads[number] for number in dict.fromkeys(number for number, _ in finding.loop)]
    who = " and ".join(f"{thread.name} (at {place(thread.site)})" for thread in looping[:4])
    verb = "goes" if len(looping) == 1 else "go"
    if finding.verdict == "starvation":
        specs, standings = machine.process.threads, machine.standings()
        left = [s for s in standings if s.status != "ended" and not specs[s.actor].daemon]
        starved = next((s for s in left if s.status != "idle"), left[0])
        return Ending(
            "starvation",
            f"{starved.actor} (at {starved.at}) never ends while {who} {verb} round for ever, "
            f"which is {options.fair}ly fair to every thread",
        )
    return Ending("livelock", f"{who} {verb} round for ever, and no schedule from there ends")


def _coverage(report: Report, options: Options) -> str:
    sampled = _some(report.runs, f"{report.method} schedule")
    explored = _some(report.states, "state")
    if report.findings:
        if report.planned_runs:
            return f"Found by seed {options.seed + report.runs - 1}, after {sampled}, and shrunk."
        if report.method == "confirmation":
            return "Found in a whole run, where the threads did otherwise than each had alone."
        if options.all:
            raises = any(each.verdict == "exception" for each in report.findings)
            gap = report.cut_short or ("an exception hides the choices beside it" * raises)
            whole = f"There may be more ({gap})" if gap else "These are all"
            return f"{whole}: {_some(len(report.findings), 'distinct violation')} in {explored}."
        shortest = " No shorter schedule gets there." * report.shortest
        return f"Found by {report.method} search, after {explored}.{shortest}"
    outcomes = _some(report.outcomes, "outcome")
    if report.exhaustive:
        reduced = f", reduced by {' and '.join(report.reductions)}" * bool(report.reductions)
        fair = f"No thread starves under {options.fair} fairness. " * bool(options.fair)
        seeds = bool(report.hash_seeds) * (
            f" That the order of a set does not matter ({report.hash_doubt}) is tested, not "
            f"proved: the search passed under {report.hash_seeds} more hash seeds."
        )
        return (
            f"Every schedule is covered, of any length, for these threads and parameters: "
            f"{explored}, {outcomes} ({report.method} search{reduced}). {report.left_out}"
            f"{_MODEL if report.uses is None else _WEAK_MODEL} "
            f"{fair}Confirmed on the real code: {_some(report.confirmed, 'learned step')}, in "
            f"{_some(report.confirming_runs, 'whole run')}.{seeds}"
        )
    if report.cut_short is not None:
        parts = [explored] * bool(report.states or not report.runs) + [sampled] * bool(report.runs)
        advice = " To accept a sample, ask for one with `--runs N`."
        return (
            f"No violation in {' and '.join(parts)}, but not all schedules were covered."
            + advice * (bool(report.runs) and not options.samples)
        )
    seeds = f"seeds {options.seed} to {options.seed + report.runs - 1}"
    return f"This is a sample, not a proof: no violation in {sampled} ({seeds}), with {outcomes}."


def _some(number: int, thing: str) -> str:
    return f"{count(number)} {thing}{'s' * (number != 1)}"


def count(number: int) -> str:
    return f"{number:,}" if number < 10**12 else f"{number:.2e}"
