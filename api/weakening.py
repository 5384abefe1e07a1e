"""What each memory order of a scenario is for: weaken one at a time, and see what breaks."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from .actors.scenario import Setup
from .checker.options import Options
from .checking import Progress, check_each, check_one, configure
from .drivers.recording import TracePath
from .drivers.result import Result
from .loading import ScenarioLike
from .protocol.errors import InputError
from .protocol.orders import MemoryOrder, weaker


class OrderSite(Struct):
    """The accesses or fences of one kind and order on one line."""

    at: str
    operation: str
    order: MemoryOrder
    # The result with each weaker order that was tried. A relaxed fence is no fence.
    results: dict[MemoryOrder, Result] = {}

    @property
    def enough(self) -> list[MemoryOrder]:
        """The weakest orders with which the scenario is still proved."""
        return [order for order, result in self.results.items() if result.ok]

    @property
    def failure(self) -> tuple[MemoryOrder, Result] | None:
        """The strongest order that is too weak, and what goes wrong with it."""
        failures = (each for each in reversed(self.results.items()) if not each[1].ok)
        return min(failures, key=lambda each: each[1].verdict == "inconclusive", default=None)

    @property
    def needed(self) -> bool:
        """Whether every weaker order breaks the scenario."""
        return all(each.verdict not in ("ok", "inconclusive") for each in self.results.values())

    @property
    def name(self) -> str:
        return f"{self.at}:{self.operation}:{self.order}"

    def next_to_try(self) -> MemoryOrder | None:
        """An order above one that is enough is enough too, and is not tried."""
        untried = (o for o in weaker(self.operation, self.order) if o not in self.results)
        return next((o for o in untried if not {*self.enough} & {*weaker(self.operation, o)}), None)


class Orders(Struct):
    """`sites` is empty unless the scenario, `as_written`, is proved."""

    as_written: Result
    sites: list[OrderSite]


def check_orders(
    scenario: ScenarioLike,
    *,
    params: Mapping[str, object] | None = None,
    without: Iterable[str] | None = None,
    node: int | str | None = None,
    traces: TracePath | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    **options: Any,
) -> Orders:
    """Check a scenario, and then again with each atomic access or fence weakened in turn.

    `traces` is a folder for the schedules. The other options are those of `check`.
    """
    chosen = Options(**options)
    setup = configure(scenario, params, without, node, chosen)
    return weaken_each(setup, chosen, traces, jobs, scheduler)


def weaken_each(
    setup: Setup,
    options: Options,
    folder: TracePath | None,
    jobs: int,
    scheduler: str | None,
    progress: Progress | None = None,
) -> Orders:
    if options.samples or options.reach:
        raise InputError("to say that an order is not needed takes a proof, not `runs` or `reach`")

    def case(site: OrderSite, order: str) -> tuple[Setup, Path | None]:
        file, _, line = site.at.rpartition(":")
        name = f"{Path(file).stem}-{line}-{site.operation}-{site.order}-to-{order}.jsonl"
        weakened = structs.replace(setup, without=setup.without | {f"{site.name}={order}"})
        return weakened, None if folder is None else Path(folder, name)

    as_written = check_one(setup, options, None, progress=progress)
    sites = [OrderSite(*name.rsplit(":", 2)) for name in as_written.orders]  # type: ignore[arg-type]
    while round := [(site, order) for site in sites if (order := site.next_to_try())]:
        results = check_each([case(*each) for each in round], options, jobs, scheduler, progress)
        for (site, order), result in zip(round, results, strict=True):
            if result.interrupted:
                raise KeyboardInterrupt
            site.results[order] = result
            if site.name in result.orders:
                sites.remove(site)  # It is a step inside an operation that takes no order.
    return Orders(as_written, sites)
