"""What the tests of the live driver share."""

from contextlib import asynccontextmanager

import anyio
import pytest

import safepoint as sp
from safepoint.traces.audit import Audit

on_both_loops = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])]


def isolate_tasks():
    names = [task.name or "" for task in anyio.get_running_tasks()]
    return sorted(name.removeprefix("safepoint: ") for name in names if "safepoint: " in name)


def assert_replays(result):
    audit = Audit()
    for event in result.events:
        audit.feed(event)
    assert audit.end["verdict"] == result.verdict


def assert_ended_clean(isolate):
    assert isolate.leftovers() == []
    assert isolate_tasks() == []
    assert "safepoint host" not in [task.name for task in anyio.get_running_tasks()]


@asynccontextmanager
async def checked_live(**options):
    """An isolate that must end clean, with a log that replays."""
    async with sp.live(**options) as isolate:
        yield isolate
    assert_ended_clean(isolate)
    assert_replays(await isolate.finish())


async def turns(count):
    for _ in range(count):
        await anyio.lowlevel.checkpoint()
