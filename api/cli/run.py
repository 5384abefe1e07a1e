from typing import Annotated

import typer

from . import output


def command(
    scenario: output.ScenarioArgument,
    seed: Annotated[int, typer.Option(metavar="N", help="Picks the schedule.")] = 0,
    settings: output.Set = None,
    without: output.Without = None,
    trace: output.Trace = None,
    max_steps: output.MaxSteps = None,
    tier: output.Tier = None,
    model: output.Model = None,
    events: output.Events = None,
    json: output.Json = False,
) -> None:
    """Run one schedule, and show how the threads interleave."""
    from ..loading import load
    from ..running import run

    with output.only_json(json):
        found = load(scenario)
        params = output.parameters(found, settings, tier=tier, model=model)
        result = run(found, seed, params=params, without=without, trace=trace, max_steps=max_steps)
    if json:
        output.emit_json(result.to_json())
        raise typer.Exit(output.status(result.verdict))

    # A script's output is the point of running it, so that alone goes to standard output.
    script = scenario.endswith(".js")
    if script:
        output.show_printed(result.output)
    if script and result.ok and events is None:
        return
    if events is None:
        events = 1000 if result.steps <= 1000 and not script else 40
    with output.only_json(script):
        output.show(result, events)
        if trace is not None:
            print("To replay it:", output.replay_command(str(trace), found))
        elif not result.ok:
            print("To replay it:", output.again())
    raise typer.Exit(output.status(result.verdict))
