"""An analysis as a flat table of numbers, for comparing two runs and for holding one to a budget.

A field is the path of a number in `analyze --json`, such as `gc_pauses.major.max_us`. The items
of a list go by their names, as in `threads.main.blocked_us`, and the list has a `count`.
"""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import accumulate
from typing import Any

from ...protocol.errors import InputError, suggestion
from .figures import Budget, Change
from .report import Analysis

# Each list that has figures, with the key that names its items.
_NAMED_BY = {
    "threads": "thread",
    "locks": "lock",
    "deopts": "function",
    "invalidations": "function",
    "never_optimized": "function",
}
_COUNTED = ("races", "lock_cycles")
_LISTS = (*_NAMED_BY, *_COUNTED)
# Tables that list only what occurred, so a name that is not in one stands for 0.
_SPARSE = re.compile(
    r"(deopts|invalidations|never_optimized)\..+\.(count|(reasons|kinds|at)\..+)"
    r"|(gc_pauses\.by_reason\.(minor|major): |background_gc\.by_event\.V8).+"
    r"\.(count|(sum|max|p50|p90|p99)_us)"
    r"|(slow_paths|background_waits\.by_phase|jobs\.(maglev|turbofan)\.reasons"
    r"|recompilation\.(marked|queued_by_function|postponed))\..+"
)
_LIMIT = re.compile(r"(\+?)\s*(\d[\d_]{0,20}(?:\.\d+)?(?:e\d\d?)?)\s*(%|[uµμm]?s|)")
_SILENT = " A flag that was on but had nothing to print looks the same as one that was off."
_MICROSECONDS = {"s": 1_000_000, "ms": 1000}


class Fields:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        data = analysis.to_json()
        # The figures that are null, with the rest of those that the file does not record.
        self._absent = set(analysis.unrecorded)
        for key in ("baseline", "changes", "budgets"):
            del data[key]
        numbers = dict(self._flatten("", data))
        self.values = {name: n for name, n in numbers.items() if self.is_recorded(name)}

    def _flatten(self, path: str, value: Any) -> Iterator[tuple[str, int]]:
        if value is None:
            self._absent.add(path)
        elif type(value) is int:
            yield path, value
        elif type(value) is dict:
            for key, inner in value.items():
                yield from self._flatten(f"{path}.{key}" if path else key, inner)
        elif path in _COUNTED:
            yield f"{path}.count", len(value)
        elif path in _NAMED_BY:
            yield f"{path}.count", sum(item.get("count", 1) for item in value)
            yield from self._flatten(path, {item[_NAMED_BY[path]]: item for item in value})

    def is_recorded(self, field: str) -> bool:
        parts = field.split(".")
        groups = accumulate(parts, "{}.{}".format)
        return self._absent.isdisjoint([*groups, f"{parts[0]}.*.{parts[-1]}"])

    def is_whole(self, field: str) -> bool:
        partial = self._analysis.incomplete
        return self._analysis.complete or bool(partial and field.split(".")[0] not in partial)

    def get(self, field: str) -> int | None:
        if field in self.values:
            return self.values[field]
        return 0 if _SPARSE.fullmatch(field) and self.is_recorded(field) else None

    def need(self, field: str) -> int:
        """A budget must never pass because its figure is missing."""
        if (value := self.get(f"{field}.count" if field in _LISTS else field)) is not None:
            return value
        trace = self._analysis.trace
        if not self.is_recorded(field):
            raise InputError(
                f"{trace} does not record {field}, so the budget cannot be checked."
                + (_SILENT if self._analysis.flags else "")
            )
        inner = [name for name in self.values if name.startswith(f"{field}.")]
        hint = f" It has {', '.join(inner[:6])}." if inner else suggestion(field, self.values)
        raise InputError(f"{trace} has no figure {field!r}.{hint or ' --json shows them all.'}")


def compare(before: Analysis, after: Analysis) -> None:
    """Give the later run its baseline, and every figure that both record and that differs."""
    if before.clock != after.clock:
        raise InputError(
            f"the times in {before.trace} are {before.clock} and those in {after.trace} are "
            f"{after.clock}, so they cannot be compared"
        )
    old, new = Fields(before), Fields(after)
    pairs = ((field, old.get(field), new.get(field)) for field in new.values | old.values)
    shared = [Change(field, a, b) for field, a, b in pairs if a is not None and b is not None]
    if all(change.field == "events" for change in shared):
        raise InputError(f"{before.trace} and {after.trace} record no figure in common")
    after.baseline = before
    after.changes = [change for change in shared if change.before != change.after]
    if bool(before.flags) != bool(after.flags):
        after.warnings.append("A log and a trace time pauses and jobs in different ways.")
    for one, other in ((before, after), (after, before)):
        lacking = [f for f in other.unrecorded if f not in one.unrecorded and "*" not in f]
        if lacking:
            after.warnings.append(
                f"Not compared, since {other.trace} does not record them: {', '.join(lacking)}."
                + (_SILENT if other.flags else "")
            )


def budgets(analysis: Analysis, limits: Mapping[str, int | float | str]) -> list[Budget]:
    fields, checked = Fields(analysis), []
    for field, text in limits.items():
        value, limit = fields.need(field), _limit(field, str(text), analysis.baseline)
        checked.append(Budget(field, limit, value, value > limit, fields.is_whole(field)))
    return checked


def _limit(field: str, text: str, baseline: Analysis | None) -> int:
    match = _LIMIT.fullmatch(text.strip())
    if not match or (match[3] == "%" and not match[1]):
        raise InputError(
            f"the limit of {field} is {text!r}; give a number, a time such as 50ms, "
            "or a rise over the first of two runs such as +10%"
        )
    rise, number, unit = match[1], Decimal(match[2]), match[3]
    if unit.endswith("s") and not field.endswith("_us"):
        raise InputError(f"{field} is a count, so its limit cannot be the time {text}")
    amount = number * _MICROSECONDS.get(unit, 1)
    if not rise:
        return int(amount)
    if baseline is None:
        raise InputError(f"the limit {text} is a rise, so it needs an earlier run to compare with")
    before = Fields(baseline).need(field)
    return before + int(before * amount / 100 if unit == "%" else amount)
