"""The pytest plugin. Every pytest run loads this file, so it imports nothing of the emulator."""

import sys
from collections.abc import AsyncIterator, Callable, Generator
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .testing.fixture import Session
    from .testing.runs import Runs

SESSION: "pytest.StashKey[Session | Runs]" = pytest.StashKey()
# Set on a test if one of its fixtures takes `isolate`.
_SHARED: "pytest.StashKey[bool]" = pytest.StashKey()
_LOOP_SCOPES = ("function", "class", "module", "package", "session")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("safepoint")
    group.addoption(
        "--safepoint-replay",
        metavar="TRACE",
        help="run the test that saved this trace, on exactly its schedule",
    )
    group.addoption(
        "--safepoint-traces",
        metavar="DIR",
        help="save traces here, and record each `isolate` as it runs (default: only failures, "
        "in pytest's cache)",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "safepoint(scenario=, expect=, runs=, without=, ...): check a scenario, by default "
        "the test itself, under every schedule; on an async test, `runs=` tries that many "
        "orders of its `isolate`",
    )
    if config.pluginmanager.hasplugin("asyncio") and "pytest_asyncio" in sys.modules:
        config.pluginmanager.register(_asyncio_fixtures(), "safepoint-asyncio")


def _new_fixture() -> Callable[..., AsyncIterator[Any]]:
    # Each runner marks or wraps the function that it is given, so each gets its own.
    async def fixture(request: pytest.FixtureRequest) -> AsyncIterator[Any]:
        from .testing.fixture import Session

        __tracebackhide__ = True
        session = Session(request.node)
        opened = await session.open()
        request.node.stash[SESSION] = session
        yield opened
        await session.tear_down()

    return fixture


_safepoint_anyio = pytest.fixture(name="_safepoint_anyio")(_new_fixture())


def _asyncio_fixtures() -> object:
    """A fixture for each loop scope, since the isolate must be on the test's own loop."""
    from types import ModuleType

    plugin = ModuleType("safepoint_asyncio")
    for scope in _LOOP_SCOPES:
        name = f"_safepoint_asyncio_{scope}"
        declare = sys.modules["pytest_asyncio"].fixture(name=name, loop_scope=scope)
        setattr(plugin, name, declare(_new_fixture()))
    return plugin


@pytest.fixture
def isolate(request: pytest.FixtureRequest) -> Any:
    """A live isolate on the test's event loop; or, in a scenario that is marked, its Isolate."""
    if _is_checked(request.node):
        return None  # The checker makes a new one each time that it calls the test.
    if _has_runs(request.node):
        from .testing.runs import Runs

        request.node.stash[SESSION] = Runs(request.node)
        return None  # So does each run.
    if marker := request.node.get_closest_marker("asyncio"):
        return request.getfixturevalue(f"_safepoint_asyncio_{_loop_scope(marker, request.config)}")
    if "anyio_backend" in request.fixturenames:
        return request.getfixturevalue("_safepoint_anyio")
    pytest.fail(
        "`isolate` needs an async test that pytest-asyncio or anyio runs, or a plain test with "
        "@pytest.mark.safepoint",
        pytrace=False,
    )


@pytest.fixture
def safepoint_result(request: pytest.FixtureRequest) -> None:
    """The Result of the check that @pytest.mark.safepoint(scenario=...) has run."""
    if not _is_checked(request.node):
        pytest.fail("`safepoint_result` needs @pytest.mark.safepoint(scenario=...)", pytrace=False)


def _loop_scope(marker: pytest.Mark, config: pytest.Config) -> str:
    if scope := marker.kwargs.get("loop_scope") or marker.kwargs.get("scope"):
        return str(scope)
    try:
        return str(config.getini("asyncio_default_test_loop_scope") or "function")
    except ValueError:  # Releases before 0.26 have no such option.
        return "function"


def _is_checked(item: Any) -> bool:
    marked = item.get_closest_marker("safepoint") is not None
    return marked and not iscoroutinefunction(item.obj) and SESSION not in item.stash


def _has_runs(item: Any) -> bool:
    runs = (mark.kwargs["runs"] for mark in item.iter_markers("safepoint") if "runs" in mark.kwargs)
    return next(runs, None) is not None and iscoroutinefunction(item.obj)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(
    fixturedef: "pytest.FixtureDef[object]", request: pytest.FixtureRequest
) -> Generator[None, object, object]:
    __tracebackhide__ = True
    try:
        return (yield)
    finally:
        # Only afterwards: pytest cannot tear down a fixture whose set-up was never tried.
        if "isolate" in fixturedef.argnames:
            request.node.stash[_SHARED] = True
            if _is_checked(request.node):
                refusal = "a fixture cannot use the `isolate` of a checked scenario"
                raise pytest.fail.Exception(refusal, pytrace=False) from None
            if _has_runs(request.node):
                refusal = (
                    f"the fixture {fixturedef.argname!r} cannot use `isolate`: a fixture is set up "
                    "once, and with `runs=` each run has a new isolate. Call it from the test."
                )
                raise pytest.fail.Exception(refusal, pytrace=False) from None


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: Any, name: str, obj: object) -> Any:
    """pytest collects only functions, and would pass over a test that is an `sp.scenario`."""
    module = sys.modules.get(f"{__package__}.actors.scenario")
    if module and isinstance(obj, module.Scenario) and collector.funcnamefilter(name):
        from .testing.marker import as_test

        setattr(collector.obj, name, test := as_test(obj))
        return collector.ihook.pytest_pycollect_makeitem(collector=collector, name=name, obj=test)
    return None


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if trace := config.getoption("safepoint_replay"):
        from .testing.marker import select_for_replay

        select_for_replay(config, items, trace)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    if pyfuncitem.get_closest_marker("safepoint") is None or not _is_checked(pyfuncitem):
        return None
    from .testing.marker import run_checked

    run_checked(pyfuncitem)
    return True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    if SESSION in item.stash:
        __tracebackhide__ = True
        yield from item.stash[SESSION].calling(shared=_SHARED in item.stash)
    elif item.get_closest_marker("safepoint") and iscoroutinefunction(getattr(item, "obj", None)):
        pytest.fail(
            "on an async test @pytest.mark.safepoint only configures `isolate`, which this test "
            "does not use. A scenario to check is a plain `def`.",
            pytrace=False,
        )
    else:
        __tracebackhide__ = True
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if SESSION in item.stash:
        if report.failed and (text := item.stash[SESSION].post_mortem(report.longreprtext)):
            report.sections.append(("safepoint", text))
        if report.when == "teardown":
            del item.stash[SESSION]
    return report
