"""@pytest.mark.safepoint on a plain test: check a scenario under every schedule, or a sample."""

from collections.abc import Callable
from contextlib import suppress
from inspect import signature
from pathlib import Path
from typing import Any, NoReturn

import pytest

from ..actors.isolate import Isolate
from ..actors.scenario import Scenario
from ..checking import check
from ..drivers.result import Result, result_in
from ..drivers.script.failure import check_expectation
from ..loading import load
from ..protocol.errors import InputError
from ..running import replay
from ..traces.audit import Divergence
from ..traces.columns import columns
from ..traces.files import read_source
from ..traces.reader import read_run
from .failures import NO_LONGER, plain_failure
from .options import as_typed, marker_options, replay_command, trace_name, trace_path

_NOT_OPTIONS = ("trace", "progress", "cancelled")
_OPTIONS = ("expect", *(name for name in signature(check).parameters if name not in _NOT_OPTIONS))
_WIDTH = 110
_SHOWN_EVENTS = 200


def as_test(scenario: Scenario) -> Callable[..., None]:
    """The function of a test that was also decorated with `sp.scenario`."""
    test: Any = scenario.declare
    marks = [*getattr(test, "pytestmark", ()), *getattr(scenario, "pytestmark", ())]
    own = pytest.mark.safepoint(
        max_steps=scenario.max_steps, node=scenario.version.node, params=scenario.check_params
    )
    test.pytestmark = [*marks, own.mark]
    return test  # type: ignore[no-any-return]


def select_for_replay(config: pytest.Config, items: list[pytest.Item], trace: str) -> None:
    """Keep the test that saved the trace; or, if it has been renamed, all that could have."""
    ours = [
        item
        for item in items
        if item.get_closest_marker("safepoint") or "isolate" in getattr(item, "fixturenames", ())
    ]
    if not ours:
        raise pytest.UsageError("--safepoint-replay: no test here is marked or uses `isolate`")
    chosen = [item for item in ours if trace_name(item) == Path(trace).name] or ours
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = chosen


def run_checked(item: pytest.Function) -> None:
    needed = [p.name for p in signature(item.obj).parameters.values() if p.default is p.empty]
    arguments = {name: item.funcargs[name] for name in needed if name in item.funcargs}
    try:
        options = marker_options(item, _OPTIONS)
        expect = check_expectation(options.pop("expect", None)) or "ok"
        named = options.pop("scenario", None)
        if (named is None) != ("isolate" in arguments):
            raise InputError("a marked test either takes `isolate` or names a `scenario=`")
        scenario = _own_scenario(item, arguments, options) if named is None else load(named)
        if trace := item.config.getoption("safepoint_replay"):
            result = _replayed(item, scenario, item.config.invocation_params.dir / trace, expect)
        else:
            result = _checked(item, scenario, options, expect)
    except InputError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    if named is not None:
        if "safepoint_result" in arguments:
            arguments["safepoint_result"] = result
        item.obj(**arguments)


def _own_scenario(
    item: pytest.Function, arguments: dict[str, Any], options: dict[str, Any]
) -> Scenario:
    test, arguments = item.obj, arguments | dict(options.pop("params", None) or {})

    def declare(isolate: Isolate) -> None:
        test(**arguments | {"isolate": isolate})

    return Scenario(declare, name=item.name, source=read_source(item.path))


def _checked(item: pytest.Item, scenario: Scenario, options: dict[str, Any], expect: str) -> Result:
    try:
        result = check(scenario, **options)
    except Exception as error:
        if (way_there := result_in(error)) is not None:
            error.add_note("\n".join(_saved(item, scenario, options, way_there)))
        raise
    if result.interrupted:
        raise KeyboardInterrupt
    # With `all`, a violation that is expected hides no other.
    unexpected = [each for each in result.violations or [result] if each.verdict != expect]
    if not unexpected:
        return result
    first, *others = unexpected
    lines = [first.report(width=_WIDTH), *_saved(item, scenario, options, first)]
    lines += [f"\nAlso:\n{each.report(width=_WIDTH)}" for each in others]
    _fail(item, first, expect, lines)


def _saved(
    item: pytest.Item, scenario: Scenario, options: dict[str, Any], result: Result
) -> list[str]:
    """Save a counterexample's trace, and say how to run it again."""
    if result.journal is None or result.ok:
        return []
    path = trace_path(item)
    if result.journal.whole:
        result.save(path)
    elif result.error:  # The same exception comes again, once its trace has been written.
        with suppress(Exception):
            check(scenario, **options, trace=path)
    else:
        check(scenario, **options, trace=path)
    return [f"The trace is in {as_typed(path, item.config)}", replay_command(item, path)]


def _replayed(item: pytest.Item, scenario: Scenario, path: Path, expect: str) -> Result:
    try:
        result = replay(path, scenario)
    except Divergence as divergence:
        raise InputError(f"{divergence}\n{NO_LONGER}") from None
    if result.verdict != expect:
        events = [event for _, event in read_run(path)]
        schedule = columns(events, _WIDTH, limit=_SHOWN_EVENTS)
        _fail(item, result, expect, [*schedule, "", result.report(width=_WIDTH)])
    return result


def _fail(item: pytest.Item, result: Result, expect: str, lines: list[str]) -> NoReturn:
    found = f"{result.verdict}: {result.explanation}" if result.explanation else result.verdict
    headline = found if expect == "ok" else f"expected {expect}, but found {found}"
    raise plain_failure(item, "\n".join([headline, "", *lines]), result)
