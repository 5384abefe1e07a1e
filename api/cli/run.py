from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import output

if TYPE_CHECKING:
    from ..drivers.result import Result

DRIVERS = ("stepped", "asyncio", "trio")


def command(
    scenario: output.ScenarioArgument,
    seed: Annotated[int, typer.Option(metavar="N", help="Picks the schedule.")] = 0,
    driver: Annotated[
        str, typer.Option(metavar="NAME", help="stepped; or asyncio or trio, to run it live.")
    ] = "stepped",
    settings: output.Set = None,
    without: output.Without = None,
    node: output.Node = None,
    trace: output.Trace = None,
    max_steps: output.MaxSteps = None,
    max_memory: output.MaxMemory = 4096,
    tier: output.Tier = None,
    model: output.Model = None,
    events: output.Events = None,
    json: output.Json = False,
) -> None:
    """Run one schedule, and show how the threads interleave."""
    from ..loading import load

    with output.only_json(json), output.interruptible(trace is not None):
        found = load(scenario)
        params = output.parameters(found, settings, tier=tier, model=model)
        result = _run(
            driver,
            found,
            seed,
            params=params,
            without=without,
            node=node,
            trace=trace,
            max_steps=max_steps,
            max_memory=max_memory,
        )
    if json:
        output.emit_json(result.to_json())
        raise typer.Exit(output.status(result.verdict))

    # A script's output is the point of running it, so that alone goes to standard output.
    script = scenario.lower().endswith(".js")
    if script:
        output.show_printed(result.output)
    if script and result.ok and events is None:
        return
    if events is None:
        events = 1000 if result.steps <= 1000 and not script else 40
    with output.only_json(script):
        output.show(result, events)
        if result.trace is not None:
            if result.trace != str(trace) and result.journal and result.journal.file:
                print(result.journal.file.whereabouts)
            # A live thread may await things that a re-run of its code cannot.
            rerun = found if driver == "stepped" else None
            print("To replay it:", output.replay_command(result.trace, rerun))
        elif not result.ok and driver != "stepped":
            print("To keep a live schedule for replay, add --trace FILE.")
        elif not result.ok:
            print("To replay it:", output.again())
    raise typer.Exit(output.status(result.verdict))


def _run(driver: str, *arguments: Any, **options: Any) -> "Result":
    from functools import partial
    from importlib.util import find_spec

    from ..protocol.errors import InputError, unknown
    from ..running import run

    if driver == "stepped":
        return run(*arguments, **options)
    if driver not in DRIVERS:
        raise unknown("driver", driver, DRIVERS)
    if find_spec(driver) is None:
        raise InputError("--driver trio needs trio: pip install trio")
    import anyio

    from ..embedding import run_live

    return anyio.run(partial(run_live, *arguments, **options), backend=driver)
