"""The parts of the report that set one run beside another, and beside its budgets."""

import re
from collections.abc import Iterator

from ..columns import Paint
from ..describe import printable
from .figures import Budget, Change
from .text import Row, figures_table, time_text

# The groups of durations, in the report's order, with their names there.
GROUPS = {
    "gc_pauses.minor": "minor GC pauses",
    "gc_pauses.major": "major GC pauses",
    "background_gc": "GC on the pool",
    "background_gc.concurrent_marking": "  marking",
    "time_to_safepoint": "time to safepoint",
    "time_to_global_safepoint": "  global",
    "background_waits.total": "background waits",
    "background_waits.safepoint": "  at a poll",
    "background_waits.unpark": "  in Unpark",
    "main_waits.total": "main threads' waits",
    "background_collection_requests": "requests for a GC",
    "jobs.maglev": "Maglev jobs",
    "jobs.turbofan": "TurboFan jobs",
    "deopt_time": "deoptimising",
    "http.server": "HTTP requests served",
    "http.client": "HTTP requests made",
}
# The changes that are printed. --json has the rest.
_MAIN = re.compile(
    rf"({'|'.join(field for field, name in GROUPS.items() if name[0] != ' ')})"
    r"\.(count|sum_us|max_us|discarded|overlapping_a_pause)|http\.\w+\.p(50|99)_us|duration_us"
    r"|(deopts|invalidations|never_optimized|races|lock_cycles)\.count"
    r"|recompilation\.(queued|marked\..+)"
)
_DETAILS = re.compile(r"(deopts|invalidations)\..+\.count|locks\..+\.(waits|holds)\.(sum|max)_us")


def _amount(field: str, value: int) -> str:
    return time_text(value) if field.endswith("_us") else f"{value:,}"


def _row(change: Change) -> Row:
    field, before, after = change.field, change.before, change.after
    rise = f"{after / before - 1:+,.1%}" if before else "new"
    return field, _amount(field, before), _amount(field, after), rise


def differences(changes: list[Change], paint: Paint) -> list[Iterator[str]]:
    if not changes:
        return [iter(["No figure differs."])]
    main = [_row(change) for change in changes if _MAIN.fullmatch(change.field)]
    details = [change for change in changes if _DETAILS.fullmatch(change.field)]
    details.sort(key=lambda change: -abs(change.after - change.before))
    return [
        figures_table([("", "A", "B", "change"), *main], paint, most=len(main)),
        figures_table([("", "A", "B", "change"), *map(_row, details)], paint),
        iter([f"--json lists all {len(changes):,} figures that differ."]),
    ]


def budgets(checked: list[Budget], paint: Paint) -> Iterator[str]:
    for budget in checked:
        limit, value = (_amount(budget.field, n) for n in (budget.limit, budget.value))
        if limit == value and budget.over:
            limit, value = f"{budget.limit:,}", f"{budget.value:,}"
        if budget.over:
            verdict = paint("over budget", "red")
        else:
            verdict = (
                "within budget"
                if budget.sure
                else "within budget so far, but some of the file is lost"
            )
        yield f"{verdict}: {printable(budget.field)} is {value}, and the limit is {limit}"
