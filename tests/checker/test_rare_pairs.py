"""Faults that need two rare choices, which confirmation alone would seldom put together."""

import contextlib
import enum
import io
import itertools
import logging
import re
import sys

import pytest
import structlog

import safepoint as sp

LOG = logging.getLogger("rare_pairs")
First, Second = enum.Enum("E", "X"), enum.Enum("E", "X")


def counted(n):
    class Counted:
        __slots__ = ("field",)
        count = n

    return Counted


ONE, NONE = counted(1), counted(0)


@pytest.fixture(autouse=True)
def restore_logging():
    yield
    LOG.handlers.clear()
    structlog.reset_defaults()


@pytest.mark.parametrize(
    ("make", "holds"),
    [
        (lambda n: itertools.accumulate([n]), next),
        (lambda n: re.finditer(".", str(n)), lambda found: next(found)[0] == "1"),
        (lambda n: memoryview(bytes([n])), lambda view: view[0]),
        (lambda n: OSError(n, "why"), lambda error: error.errno),
        (lambda n: structlog.get_logger().bind(a=n), lambda log: "'a': 1" in repr(log)),
        (lambda n: list[ONE if n else NONE], lambda hint: hint.__args__[0].count),
        (lambda n: (ONE if n else NONE).field, lambda slot: slot.__objclass__.count),
    ],
)
def test_threads_whose_arguments_only_look_alike_are_each_learned(make, holds):
    async def worker(thread, argument):
        if await thread.choose(12) == 7:
            assert holds(argument)

    def scenario(isolate):
        isolate.background(worker, make(1))
        isolate.background(worker, make(0))

    assert sp.check(scenario).verdict == "invariant"


def test_two_enums_of_one_name_are_two_values():
    def scenario(isolate):
        x = isolate.variable("x", First.X, atomic=True)

        @isolate.main
        async def main(thread):
            if await thread.choose(12) == 7:
                await thread.write(x, Second.X)
            await thread.poll()
            if await thread.choose(12) == 3:
                assert await thread.read(x) is First.X

    assert sp.check(scenario).verdict == "invariant"


def two_writers(install, write):
    async def writer(thread, word):
        if await thread.choose(12) == 7:
            write(word)

    def scenario(isolate):
        install()
        isolate.background(writer, "close")
        isolate.background(writer, "use")

    return scenario


class NotAfterClose(logging.Handler):
    closed = False

    def emit(self, record):
        assert not self.closed
        self.closed = record.msg == "close"


class Collects(logging.Handler):
    def __init__(self):
        super().__init__()
        self.lines = []

    def emit(self, record):
        self.lines.append(self.format(record))


class Shouts(logging.Formatter):
    def format(self, record):
        return record.msg.upper() if record.levelno > logging.INFO else record.msg


def once():
    seen = []

    def accept(*arguments):
        assert not seen
        seen.append(arguments)
        return "text"

    return accept


def stream(formatter=None, *filters):
    handler = logging.StreamHandler(io.StringIO())
    handler.formatter, handler.filters = formatter, list(filters)
    return handler


def handled_by(make):
    return two_writers(lambda: setattr(LOG, "handlers", [make()]), lambda word: LOG.warning(word))


@pytest.mark.parametrize(
    "scenario",
    [
        handled_by(NotAfterClose),
        handled_by(lambda: stream(None, once())),
        two_writers(
            lambda: structlog.configure([once()]), lambda word: structlog.get_logger().info(word)
        ),
    ],
)
def test_a_loggers_own_code_that_keeps_state_and_decides_by_it_is_refused(scenario):
    with pytest.raises(sp.ScenarioError, match="a logger's own code"):
        sp.check(scenario)


@pytest.mark.parametrize("make", [Collects, lambda: stream(Shouts())])
def test_a_handler_that_only_collects_or_keeps_no_state_is_proved(make):
    assert sp.check(handled_by(make)).exhaustive


def test_output_cannot_stay_redirected_while_others_run():
    async def body(thread, waits):
        with contextlib.redirect_stdout(io.StringIO()):
            if waits:
                await thread.poll()
        await thread.poll()

    before = sys.stdout
    with pytest.raises(sp.ScenarioError, match=r"sys\.stdout"):
        sp.check(lambda isolate: isolate.background(body, True))

    assert sys.stdout is before
    assert sp.check(lambda isolate: isolate.background(body, False)).exhaustive


def test_huge_ranges_and_named_tuples_of_the_system_are_read():
    async def body(thread, version):
        span = range(10**5000)
        await thread.poll()
        assert version.major in span

    assert sp.check(lambda isolate: isolate.background(body, sys.version_info)).exhaustive


def test_pytests_own_failures_are_violations_with_a_schedule():
    async def body(thread):
        if await thread.choose(12) == 7:
            pytest.fail("not seven")

    result = sp.check(lambda isolate: isolate.background(body))

    assert (result.verdict, result.explanation[-9:]) == ("invariant", "not seven")
