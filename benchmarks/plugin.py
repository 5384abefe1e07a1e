"""The pytest plugin: what it adds to a suite that ignores it, and to a test that uses it."""

import sys
from collections.abc import Iterator
from pathlib import Path

from measure import Cost, Row, command

TESTS = """
import pytest

@pytest.mark.{marker}
@pytest.mark.parametrize("number", range({count}))
async def test_nothing(number, {fixture}):
    pass

@pytest.fixture
def anyio_backend():
    return "asyncio"

@{declare}
async def empty():
    yield
"""
RUNNERS = {"asyncio": "pytest_asyncio.fixture", "anyio": "pytest.fixture"}


def pytest(folder: Path, source: str, *options: str, repeat: int = 3) -> float:
    (folder / "test_it.py").write_text(source, "utf-8")
    words = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options]
    return command(words, repeat, cwd=folder).seconds


def per_test(folder: Path, marker: str, fixture: str, count: int) -> Cost:
    def suite(size: int) -> float:
        tests = TESTS.format(marker=marker, fixture=fixture, count=size, declare=RUNNERS[marker])
        return pytest(folder, f"import pytest_asyncio\n{tests}", repeat=2)

    return Cost((suite(count + 1) - suite(1)) / count)


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    plain = "def test_nothing():\n    pass\n"
    ours = Cost(pytest(scratch, plain, repeat=7))
    peer = Cost(pytest(scratch, plain, "-p", "no:safepoint", repeat=7))
    yield Row("A suite of one test that does not use it", "pytest", ours, "no plugin", peer)
    count = 500 if quick else 2000
    for marker in RUNNERS:
        ours = per_test(scratch, marker, "isolate", count)
        feature = f"One {marker} test with the fixture"
        yield Row(feature, "pytest", ours, "an empty test", per_test(scratch, marker, "", count))
        peer = per_test(scratch, marker, "empty", count)
        yield Row(feature, "pytest", ours, "with an empty async fixture", peer)
