"""`check` over many cases: each value of a parameter, each protection, or each file of a folder."""

from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from ..actors.scenario import Scenario, Setup
from ..checker.options import Options
from ..checker.verdict import count
from ..checking import check_each, configure
from ..drivers.result import Result
from ..loading import is_folder, load, scenarios_under
from ..protocol.errors import InputError
from ..protocol.versions import VERSIONS
from ..traces.tables import table
from . import output
from .progress import showing_progress

_NOTHING = "-"


class Case(NamedTuple):
    setup: Setup
    # What sets it apart from the other rows, by column.
    labels: dict[str, str]


def list_cases(
    reference: str,
    each: list[str],
    settings: list[str] | None,
    without: list[str] | None,
    node: str | None,
    options: Options,
    **shorthands: str | None,
) -> list[Case]:
    folder = is_folder(reference)
    cases = []
    for scenario in scenarios_under(Path(reference)) if folder else [load(reference)]:
        params = output.parameters(scenario, settings, **shorthands)
        axes = dict(_axis(scenario, text) for text in each)
        if "without" in each:
            first = {name: axes[name][0] for name in axes if name in scenario.parameters}
            axes["without"] += configure(scenario, params | first, (), node, options).protections()
        for values in product(*axes.values()):
            varied = dict(zip(axes, values, strict=True))
            labels = {"scenario": str(scenario.reference)} if folder else {}
            labels |= {name: str(value) for name, value in varied.items()}
            removed = [*(without or ()), varied.pop("without", _NOTHING)]
            version = node if "node" in scenario.parameters else varied.pop("node", node)
            setup = configure(
                scenario, params | varied, set(removed) - {_NOTHING}, version, options
            )
            cases.append(Case(setup, labels))
    return cases


def _axis(scenario: Scenario, text: str) -> tuple[str, list[Any]]:
    name, equals, listed = text.partition("=")
    if name == "without":
        return name, listed.split(",") if equals else [_NOTHING]
    if name == "node" and name not in scenario.parameters:
        return name, listed.split(",") if equals else [*VERSIONS]
    parameter = scenario.parameter(name)
    if equals:
        return name, [parameter.accept(value, text=True) for value in listed.split(",")]
    if not parameter.choices:
        raise InputError(f"{name} has no fixed set of values; list them, as in --each {name}=1,2,3")
    return name, list(parameter.choices)


def check_table(
    cases: list[Case],
    skip: int,
    options: Options,
    folder: Path | None,
    jobs: int,
    scheduler: str | None,
    expect: str | None,
    json: bool,
) -> int:
    if skip >= len(cases):
        raise InputError(f"--skip {skip} leaves none of the table's {len(cases)} rows")
    traces = _trace_paths(cases, folder or output.TRACES)[skip:]
    cases = cases[skip:]
    work = [(case.setup, trace) for case, trace in zip(cases, traces, strict=True)]
    results: list[Result] = []
    try:
        with output.only_json(json), showing_progress() as progress:
            for result in check_each(work, options, jobs, scheduler, progress):
                if result.interrupted:
                    break
                results.append(result)
    except KeyboardInterrupt:
        pass
    resume = output.again(skip=skip + len(results)) if len(results) < len(cases) else None
    if json:
        rows = [{"row": c.labels, **r.to_json()} for c, r in zip(cases, results, strict=False)]
        output.emit_json({"results": rows, "continue": resume})
    else:
        _print(cases, results, resume)
    statuses = {output.check_status(result, expect) for result in results}
    if resume:
        statuses.add(output.INCONCLUSIVE)
    return min(statuses - {0}, default=0)


def _trace_paths(cases: list[Case], folder: Path) -> list[Path]:
    taken: dict[str, int] = {}
    paths = []
    for case in cases:
        words = [text for name, text in case.labels.items() if name != "scenario"]
        stem = output.file_stem(case.setup.scenario.name, *words)
        taken[stem] = taken.get(stem, 0) + 1
        paths.append(folder / f"{stem}{f'.{taken[stem]}' if taken[stem] > 1 else ''}.jsonl")
    return paths


def _print(cases: list[Case], results: list[Result], resume: str | None) -> None:
    columns = list(cases[0].labels)
    if "scenario" not in columns:
        setup = cases[0].setup
        fixed = [f"{name}={v}" for name, v in setup.params.items() if name not in columns]
        print(output.paint(setup.scenario.name + f" ({', '.join(fixed)})" * bool(fixed), "bold"))
    rows = [[*columns, "verdict", "covered", "steps", "to safepoint", "trace"]]
    for case, result in zip(cases, results, strict=False):
        steps = f"{result.steps:,}" if result.steps else _NOTHING
        facts = [result.verdict, _covered(result), steps, _to_safepoint(result)]
        rows.append([*case.labels.values(), *facts, result.trace or _NOTHING])
    print(table(rows, output.paint))
    if "node" not in columns:
        print(f"Rules: {'; '.join(dict.fromkeys(case.setup.version.title for case in cases))}.")
    reasons = [
        [" ".join(case.labels.values()), result.explanation]
        for case, result in zip(cases, results, strict=False)
        if result.explanation
    ]
    if reasons:
        print("\n" + table([["why", ""], *reasons], output.paint))
    if resume:
        print(f"\nInterrupted. To continue: {resume}")


def _covered(result: Result) -> str:
    if result.exhaustive:
        return f"all {count(result.states)} states"
    return f"sample of {result.runs:,}" if result.runs else _NOTHING


def _to_safepoint(result: Result) -> str:
    if result.slowest_to_stop is None:
        return _NOTHING
    return "unbounded" if result.time_to_safepoint is None else f"{result.time_to_safepoint} steps"
