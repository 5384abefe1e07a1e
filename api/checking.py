"""`check`, of one scenario or of many."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, Any

from .actors.faults import catching_forgotten_awaits
from .actors.scenario import Setup
from .checker.fairness import Fairness
from .checker.hash_seeds import Answer
from .checker.options import Options, Report, Strategy
from .checker.search import Search
from .checker.verdict import conclude
from .drivers.recording import TracePath
from .drivers.result import Result
from .loading import ScenarioLike, load
from .protocol.errors import InputError
from .traces.sinks import check_replaceable

if TYPE_CHECKING:
    from .workers import Portable

Progress = Callable[[Report], None]


def check(
    scenario: ScenarioLike,
    *,
    params: Mapping[str, object] | None = None,
    without: Iterable[str] | None = None,
    node: int | str | None = None,
    trace: TracePath | None = None,
    strategy: Strategy | None = None,
    runs: int | None = None,
    seed: int = 0,
    timeout: float | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    max_memory: int = 4096,
    max_steps: int | None = None,
    reach: str | None = None,
    all: bool = False,
    fair: Fairness | None = None,
    list_outcomes: bool = False,
    merge: bool = True,
    symmetry: bool = True,
    partial_order: bool = True,
    progress: Progress | None = None,
    cancelled: Event | None = None,
) -> Result:
    """Try every schedule; or, with `runs` or the strategy "random" or "pct", a sample of them.

    `trace` gets the schedule that fails, or else one that passes. `reach` looks for the shortest
    way to a slow path, a V8 function or a pause point. `all` goes on past a violation, to list
    each distinct one in `violations`. `fair` also looks for starvation. `list_outcomes` fills
    `results`. `max_memory` is in MB. `jobs` and
    `scheduler` spread a sample over processes; one exhaustive search runs on one core.
    """
    options = Options(
        strategy=strategy,
        runs=runs,
        seed=seed,
        timeout=timeout,
        max_memory=max_memory,
        max_steps=max_steps,
        reach=reach,
        all=all,
        fair=fair,
        list_outcomes=list_outcomes,
        merge=merge,
        symmetry=symmetry,
        partial_order=partial_order,
    )
    setup = configure(scenario, params, without, node, options)
    return check_one(setup, options, trace, jobs, scheduler, progress, cancelled)


async def check_async(scenario: ScenarioLike, **options: Any) -> Result:
    """`check`, on a worker thread. Cancelling it ends the search."""
    from anyio import to_thread

    cancelled = Event()
    try:
        call = partial(check, scenario, cancelled=cancelled, **options)
        return await to_thread.run_sync(call, abandon_on_cancel=True)
    finally:
        cancelled.set()


def configure(
    scenario: ScenarioLike,
    params: Mapping[str, object] | None,
    without: Iterable[str] | None,
    node: int | str | None,
    options: Options,
) -> Setup:
    if sys.flags.optimize:
        raise InputError("under `python -O` no assert can fail, so `check` would pass anything")
    found = load(scenario)
    defaults = found.check_params | ({} if options.samples else found.search_params)
    return found.configure({**defaults, **(params or {})}, without, node)


def check_one(
    setup: Setup,
    options: Options,
    trace: TracePath | None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
    cancelled: Event | None = None,
) -> Result:
    if trace is not None:
        check_replaceable(trace)
    spread = None
    if jobs != 1 or scheduler is not None:
        from .workers import Workers

        spread = partial(Workers(jobs, scheduler).sample, setup)
    with catching_forgotten_awaits():
        report = Search(setup, options, _elsewhere, spread).run(progress, cancelled)
        return conclude(setup, options, report, trace)


def check_each(
    cases: Sequence[tuple[Setup, TracePath | None]],
    options: Options,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Iterator[Result]:
    """A result for each case, in order. Each is one piece of work for the workers."""
    if jobs == 1 and scheduler is None:
        for setup, trace in cases:
            yield check_one(setup, options, trace, progress=progress)
        return
    from .workers import Workers, portable

    calls = [(portable(setup), options) for setup, _ in cases]
    for index, report in enumerate(Workers(jobs, scheduler).map(_search, calls)):
        setup, trace = cases[index]
        with catching_forgotten_awaits():
            result = conclude(
                setup, options, report or Search(setup, options, _elsewhere).run(), trace
            )
        yield result


def _elsewhere(*call: Any) -> Iterator[Answer]:
    from .workers import under_hash_seeds

    return under_hash_seeds(*call)


def _search(package: "Portable", options: Options) -> Report | None:
    """None if the scenario is at fault: the caller then meets the fault itself, with its line."""
    from .workers import unpack

    try:
        with catching_forgotten_awaits():
            return Search(unpack(package), options, _elsewhere).run()
    except Exception:
        return None
