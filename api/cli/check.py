from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from ..protocol.errors import InputError, Verdict, unknown
from . import output

if TYPE_CHECKING:
    from ..actors.scenario import Scenario
    from ..checker.options import Options
    from ..drivers.result import Result


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def command(
    scenario: Annotated[
        str,
        typer.Argument(
            metavar="SCENARIO",
            help="A built-in, file.py, file.py:function, file.js, or a folder of such files.",
        ),
    ],
    settings: output.Set = None,
    without: output.Without = None,
    node: output.Node = None,
    trace: Annotated[
        Path | None, _option("PATH", "Where to save the schedule; for a table, a folder.")
    ] = None,
    strategy: Annotated[
        str | None, _option("NAME", "exhaustive (or explicit, or symbolic), random or pct.")
    ] = None,
    runs: Annotated[int | None, _option("N", "Sample N schedules. [default: 1000]")] = None,
    seed: Annotated[int, _option("N", "The first seed of a sample.")] = 0,
    each: Annotated[
        list[str] | None,
        _option(
            "NAME[=A,B]", "A table: once per value of a parameter, `without`, `node` or `order`."
        ),
    ] = None,
    reach: Annotated[
        str | None, _option("NAME", "Find the shortest way to a slow path or pause point.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="List each distinct violation.")] = False,
    fair: Annotated[str | None, _option("weak|strong", "Look for starvation too.")] = None,
    outcomes: Annotated[
        bool, typer.Option("--outcomes", help="List what the threads can return.")
    ] = False,
    expect: Annotated[str | None, _option("VERDICT", "Exit with 0 only for this verdict.")] = None,
    timeout: Annotated[float | None, _option("SECONDS", "Then stop, as inconclusive.")] = None,
    max_memory: Annotated[int, _option("MB", "Likewise, for memory.")] = 4096,
    max_steps: output.MaxSteps = None,
    no_symmetry: Annotated[
        bool, typer.Option("--no-symmetry", help="Store every order of interchangeable threads.")
    ] = False,
    no_partial_order: Annotated[
        bool, typer.Option("--no-partial-order", help="Try every order of steps that commute.")
    ] = False,
    jobs: Annotated[int, _option("N", "Processes for a sample, a table or a folder.")] = 1,
    scheduler: Annotated[str | None, _option("ADDRESS", "Use a Dask cluster for those.")] = None,
    skip: Annotated[int, typer.Option(metavar="N", min=0, help="Omit a table's first rows.")] = 0,
    tier: output.Tier = None,
    model: output.Model = None,
    events: output.Events = None,
    json: output.Json = False,
) -> None:
    """Try every schedule, or a sample: prove the scenario, or show a short way to break it."""
    from ..checker.options import Options
    from ..checking import check_one, configure
    from ..loading import is_folder, load
    from .progress import showing_progress

    if expect is not None and expect not in get_args(Verdict):
        raise unknown("verdict", expect, get_args(Verdict))
    options = Options(
        strategy=strategy,  # type: ignore[arg-type]
        runs=runs,
        seed=seed,
        timeout=timeout,
        max_memory=max_memory,
        max_steps=max_steps,
        reach=reach,
        all=every,
        fair=fair,  # type: ignore[arg-type]
        list_outcomes=outcomes,
        symmetry=not no_symmetry,
        partial_order=not no_partial_order,
    )
    if (
        each
        and "order" in each
        and (is_folder(scenario) or "order" not in load(scenario).parameters)
    ):
        from .orders import check_orders

        if len(each) > 1 or is_folder(scenario) or skip or expect:
            raise InputError("--each order is a table of its own, for one scenario")
        with output.only_json(json):
            found = load(scenario)
            params = output.parameters(found, settings, tier=tier, model=model)
        setup = configure(found, params, without, node, options)
        raise typer.Exit(check_orders(setup, options, trace, jobs, scheduler, json))
    if each or is_folder(scenario):
        from .tables import check_table, list_cases

        with output.only_json(json):
            cases = list_cases(
                scenario, each or [], settings, without, node, options, tier=tier, model=model
            )
        raise typer.Exit(check_table(cases, skip, options, trace, jobs, scheduler, expect, json))
    if skip:
        raise InputError("--skip is for a table: give --each, or a folder")

    with output.only_json(json), showing_progress() as progress:
        found = load(scenario)
        setup = configure(
            found,
            output.parameters(found, settings, tier=tier, model=model),
            without,
            node,
            options,
        )
        result = check_one(setup, options, trace, jobs, scheduler, progress)
    if trace is None:
        _save(result)
    if json:
        output.emit_json(result.to_json())
    else:
        _show(result, found, options, events)
    raise typer.Exit(output.check_status(result, expect))


def _save(result: "Result") -> None:
    for number, each in enumerate(result.violations, 1):
        output.save_by_default(each, *[str(number)] * (number > 1))
    result.trace = result.violations[0].trace if result.violations else None
    output.save_by_default(result)


def _show(result: "Result", found: "Scenario", options: "Options", events: int | None) -> None:
    from ..checker.options import DEFAULT_RUNS

    for number, each in enumerate(result.violations or [result], 1):
        if result.violations:
            print(
                output.paint(
                    "\n" * (number > 1) + f"Violation {number} of {len(result.violations)}", "bold"
                )
            )
        output.show(each, 200 if events is None else events)
        if each.trace is not None:
            print("To replay it:", output.replay_command(each.trace, found))
    if result.results:
        from ..drivers.postmortem import brief
        from ..traces.tables import table

        rows = [list(map(brief, each.values())) for each in result.results]
        print("\n" + table([list(result.results[0]), *rows], output.paint))
    left = (options.runs or DEFAULT_RUNS) - result.runs
    if result.verdict == "inconclusive" and options.samples and left:
        print("To continue:", output.again(seed=options.seed + result.runs, runs=left))
