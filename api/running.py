"""`run` and `replay`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from .actors.scenario import Scenario
from .drivers.recording import TracePath, Turn, guided, record, seeded
from .drivers.result import Result
from .drivers.watchdog import MAX_MEMORY
from .loading import ScenarioLike, load
from .protocol import VERSION
from .scenarios import BUILTINS, builtin
from .traces.events import Event
from .traces.sinks import LoggerSink


def run(
    scenario: ScenarioLike,
    seed: int = 0,
    *,
    params: Mapping[str, object] | None = None,
    without: Iterable[str] | None = None,
    node: int | str | None = None,
    trace: TracePath | None = None,
    max_steps: int | None = None,
    max_memory: int = MAX_MEMORY,
    logger: Any = None,
    schedule: Sequence[Turn] | None = None,
) -> Result:
    """Run the one schedule that the seed picks. The same arguments give the same trace.

    A `schedule`, such as `[("main", 3), ("worker", 1)]`, says which threads take how many steps
    before the seed takes over. `node` is 20, 22, 24, 26 or "next". `max_memory` is in MB.
    """
    setup = load(scenario).configure(params, without, node)
    max_steps = setup.step_limit(max_steps)
    sinks = [] if logger is None else [LoggerSink(logger)]
    run_as = partial(record, max_steps=max_steps, trace=trace, sinks=sinks, max_memory=max_memory)
    if schedule is not None:
        return run_as(setup, guided(schedule, seed, max_steps), driver="script")
    return run_as(setup, seeded(seed, max_steps), seed=seed)


def replay(
    path: TracePath, scenario: ScenarioLike | None = None, run: str | int | None = None
) -> Result:
    """Check every event of a trace. Raises Divergence at the first that differs.

    The threads' code is re-run too if the scenario is built in or is passed here. Nothing that
    the trace names is ever imported.
    """
    from .drivers import replay as replaying

    given = None if scenario is None else load(scenario)
    return replaying.replay(
        path, lambda start: given or _builtin_of(start), None if run is None else str(run)
    )


def _builtin_of(start: Event) -> Scenario | None:
    """The built-in that wrote a trace, unless its code may have changed since."""
    name = str(start.get("scenario"))
    if start.get("builtin") and start["safepoint"] == VERSION and name in BUILTINS:
        found = builtin(name)
        if found.source_hash == start.get("source_hash"):
            return found
    return None


async def run_async(scenario: ScenarioLike, seed: int = 0, **options: Any) -> Result:
    """`run`, on a worker thread."""
    from anyio import to_thread

    return await to_thread.run_sync(partial(run, scenario, seed, **options))


async def replay_async(
    path: TracePath, scenario: ScenarioLike | None = None, run: str | int | None = None
) -> Result:
    """`replay`, on a worker thread."""
    from anyio import to_thread

    return await to_thread.run_sync(replay, path, scenario, run)
