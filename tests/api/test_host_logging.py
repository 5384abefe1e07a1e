import io
import json
import logging
from functools import partial

import anyio
import pytest
import structlog
from structlog import processors

import safepoint as sp


class Nested(logging.Formatter):
    def format(self, record):
        return json.dumps({"level": record.levelname, "log": record.getMessage()})


class Flat(logging.Formatter):
    def format(self, record):
        return json.dumps(vars(record), sort_keys=True, default=str)


def standard(formatter, file):
    logger = logging.Logger("host", logging.INFO)
    logger.addHandler(handler := logging.StreamHandler(file))
    handler.setFormatter(formatter)
    return logger


def structured(file, *steps, **rendering):
    chain = [
        structlog.contextvars.merge_contextvars,
        processors.add_log_level,
        processors.TimeStamper(),
        *steps,
        processors.JSONRenderer(**rendering),
    ]
    return structlog.wrap_logger(structlog.WriteLogger(file), chain).bind(service="api")


def bridged(*steps):
    return structlog.stdlib.ProcessorFormatter(
        processors.JSONRenderer(), foreign_pre_chain=list(steps)
    )


HOSTS = {
    "structlog": structured,
    "sorted keys": partial(structured, sort_keys=True),
    "renamed event": lambda file: structured(file, processors.EventRenamer("message")),
    "text": partial(standard, logging.Formatter("%(asctime)s %(levelname)s %(message)s")),
    "text on both sides": partial(standard, logging.Formatter("[host] %(message)s (%(lineno)d)")),
    "event renamed freely": lambda file: structured(file, processors.EventRenamer("@action")),
    "JSON in JSON": partial(standard, Nested()),
    "structlog's JSON in JSON": lambda file: structlog.wrap_logger(
        standard(Nested(), file), [processors.JSONRenderer(sort_keys=True)]
    ),
    "attributes": partial(standard, Flat()),
    "adapter": lambda file: logging.LoggerAdapter(standard(Flat(), file), {"service": "api"}),
    "bridge": partial(standard, bridged()),
    "bridge with extras": partial(standard, bridged(structlog.stdlib.ExtraAdder())),
}


@pytest.mark.parametrize("host", HOSTS)
def test_a_mixed_log_of_several_runs_replays(host, tmp_path):
    async def side_by_side():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(partial(sp.run_live, "stress", logger=logger))
            tasks.start_soon(partial(sp.run_live, "stress", without=["parked-wait"], logger=logger))
            await anyio.lowlevel.checkpoint()
            logger.info("something else")

    with (tmp_path / "host.log").open("w") as file:
        logger = HOSTS[host](file)
        file.write("not JSON at all\n")
        sp.run("stress", seed=4, logger=logger)
        anyio.run(side_by_side)

    replayed = [sp.replay(tmp_path / "host.log", run=run) for run in (1, 2, 3)]
    assert [result.verdict for result in replayed] == ["ok", "ok", "deadlock"]
    with pytest.raises(sp.InputError, match="holds 3 runs"):
        sp.replay(tmp_path / "host.log")


def test_records_of_maps_survive_sorted_keys(tmp_path):
    with (tmp_path / "host.log").open("w") as file:
        sp.run("maglev", logger=structured(file, sort_keys=True))

    assert sp.replay(tmp_path / "host.log").ok


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_each_event_has_the_context_of_the_task_that_caused_it(backend):
    async def handle(isolate, name):
        structlog.contextvars.bind_contextvars(request=name)
        async with isolate.attach(name, main=name == "main") as thread:
            await (thread.collect() if thread.is_main else thread.pause_point("p"))

    async def main():
        async with sp.live(logger=structured(file)) as isolate, anyio.create_task_group() as tasks:
            for name in ("a", "b", "main"):
                tasks.start_soon(handle, isolate, name)

    file = io.StringIO()
    anyio.run(main, backend=backend)

    events = [event for line in file.getvalue().splitlines() if "t" in (event := json.loads(line))]
    assert {(e["actor"], e["request"], e["service"]) for e in events} == {
        ("a", "a", "api"),
        ("b", "b", "api"),
        ("main", "main", "api"),
        ("gc", "main", "api"),
    }
    assert not structlog.is_configured()


def test_the_file_holds_the_lines_that_structlog_writes(tmp_path):
    for run in (sp.run, lambda *args, **options: anyio.run(partial(sp.run_live, *args, **options))):
        file = io.BytesIO()

        run("maglev", trace=tmp_path / "t.jsonl", logger=sp.json_lines_logger(file))

        assert file.getvalue() == (tmp_path / "t.jsonl").read_bytes()


def test_a_logger_that_fails_stops_the_run_with_its_error():
    class Full:
        def info(self, **event):
            if event["event"] == "Arm":
                raise OSError("no space")

    with pytest.raises(OSError, match="no space"):
        anyio.run(partial(sp.run_live, "stress", logger=Full()))


def test_something_that_is_no_logger_is_refused():
    with pytest.raises(sp.InputError, match="structlog or `logging`"):
        sp.run("stress", logger="host.log")
