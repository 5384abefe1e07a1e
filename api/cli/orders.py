"""`check --each order`: which of a scenario's memory orders are needed."""

from pathlib import Path
from typing import Any

from ..actors.scenario import Setup
from ..checker.options import Options
from ..traces import tables
from ..weakening import OrderSite, weaken_each
from . import output
from .progress import showing_progress

_ALONE = "Each order was weakened alone. Two that could each be weaker may not both be."


def check_orders(
    setup: Setup,
    options: Options,
    folder: Path | None,
    jobs: int,
    scheduler: str | None,
    json: bool,
) -> int:
    """The status is that of the scenario as written, unless some check was inconclusive."""
    with output.only_json(json), showing_progress() as progress:
        orders = weaken_each(setup, options, folder or output.TRACES, jobs, scheduler, progress)
    as_written, sites = orders.as_written, orders.sites
    if not as_written.ok:
        output.save_by_default(as_written)
    if json:
        output.emit_json({"as_written": as_written.to_json(), "orders": list(map(_to_json, sites))})
    elif not as_written.ok:
        output.show(as_written, 200)
        print("It is not proved as written, so no order was weakened.")
    elif not sites:
        print(f"{setup.scenario.name} is ok, and has no order that could be weaker.")
    else:
        _print(setup, sites)
    verdicts = {result.verdict for site in sites for result in site.results.values()}
    return output.status("inconclusive" if "inconclusive" in verdicts else as_written.verdict)


def _to_json(site: OrderSite) -> dict[str, Any]:
    fields = ("at", "operation", "order", "needed", "enough")
    results = {order: result.to_json() for order, result in site.results.items()}
    return {name: getattr(site, name) for name in fields} | {"results": results}


def _print(setup: Setup, sites: list[OrderSite]) -> None:
    print(output.paint(f"{setup.scenario.name} is ok as written.", "bold"))
    rows = [["source", "operation", "order", "finding", "if weaker", "trace"]]
    reasons = [["why", ""]]
    for site in sites:
        weakened = trace = "-"
        if site.failure:
            order, result = site.failure
            weakened, trace = f"{_name(site, order)}: {result.verdict}", result.trace or "-"
            reasons.append([site.at, result.explanation])
        rows.append([site.at, site.operation, site.order, _finding(site), weakened, trace])
    for table in (rows, reasons):
        if table[1:]:
            print(tables.table(table, output.paint), end="\n\n")
    print(_ALONE)


def _finding(site: OrderSite) -> str:
    if site.enough:
        return f"could be {' or '.join(_name(site, order) for order in site.enough)}"
    return "needed" if site.needed else "unknown"


def _name(site: OrderSite, order: str) -> str:
    return "removed" if (site.operation, order) == ("fence", "relaxed") else order
