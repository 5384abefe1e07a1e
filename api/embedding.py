"""`live`, `run_live` and `script`: the emulator inside other people's tests."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from .actors.isolate import Isolate
from .actors.scenario import Scenario
from .drivers.recording import TracePath
from .drivers.result import Result
from .drivers.script.stepped import Script
from .drivers.watchdog import MAX_MEMORY
from .loading import ScenarioLike, load
from .traces.sinks import LoggerSink

if TYPE_CHECKING:
    from .drivers.live.isolate import Live


def _declared_by_the_host(isolate: Isolate) -> None:
    pass


HOSTED = Scenario(_declared_by_the_host, name="live", source="")


def live(
    *,
    trace: TracePath | None = None,
    logger: Any = None,
    without: Iterable[str] | None = None,
    node: int | str | None = None,
    seed: int = 0,
    shuffle: bool | Literal["random", "pct", "pos", "level"] = False,
    expect: str | None = None,
) -> "Live":
    """An isolate on the running asyncio or trio loop, for `async with`.

    Leaving it waits for the threads that it runs, and raises any violation but the one to
    `expect`. `logger` is structlog's or the standard library's. The seed answers choices, such as
    whether an allocation fails. With `shuffle` it also decides which thread is answered next;
    without, the loop does.
    """
    from .drivers.live.isolate import Live
    from .drivers.live.orders import Shuffled
    from .drivers.live.scheduler import Scheduler

    setup = HOSTED.configure(None, without, node)
    if not shuffle:
        return Live(setup, seed, trace, logger, expect)
    order = Shuffled(seed, None if shuffle is True else shuffle)
    return Live(setup, seed, trace, logger, expect, partial(Scheduler, order=order))


async def run_live(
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
) -> Result:
    """As `run`, but each actor is a task of the running loop, and threads may await anything."""
    from .drivers.live.isolate import run_scenario

    setup = load(scenario).configure(params, without, node)
    return await run_scenario(setup, seed, setup.step_limit(max_steps), max_memory, trace, logger)


def script(
    scenario: ScenarioLike,
    seed: int = 0,
    *,
    params: Mapping[str, object] | None = None,
    without: Iterable[str] | None = None,
    node: int | str | None = None,
    trace: TracePath | None = None,
    max_steps: int | None = None,
    logger: Any = None,
    expect: str | None = None,
) -> Script:
    """A scenario that takes only the steps that it is told to, for `with`.

    Leaving the block runs it to its end, and raises any violation but the one to `expect`.
    """
    setup = load(scenario).configure(params, without, node)
    sinks = [] if logger is None else [LoggerSink(logger)]
    return Script(setup, seed, setup.step_limit(max_steps), trace, sinks, expect)
