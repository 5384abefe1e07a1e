"""A counterexample as a pytest file, which fails now and passes once the bug is fixed."""

import os
from ast import literal_eval
from contextlib import suppress
from pathlib import Path

from .actors.scenario import text_hash
from .drivers.recording import Turn
from .embedding import HOSTED
from .loading import split_reference
from .protocol.errors import InputError
from .protocol.memory.rules import Way
from .protocol.values import from_json
from .scenarios import BUILTINS
from .traces.audit import Audit
from .traces.comparison import checked_events
from .traces.describe import printable
from .traces.events import Event, thread_of
from .traces.files import STANDARD, FilePath, read_source, write_file

# A scenario whose failure takes more steps than this is too large to search whole.
_SEARCHED_STEPS = 800

_TEST = """\
# {headline}
{imports}import safepoint as sp

SCENARIO = {scenario}
OPTIONS = {options!r}
# Each turn is a thread, how many steps it takes, and perhaps a choice or a stale read.
SCHEDULE = [
{turns}]


def test_the_schedule_that_failed():
    result = sp.run(SCENARIO, schedule=SCHEDULE, **OPTIONS)

    assert result.ok, str(result)


def test_the_other_schedules():
    result = sp.check(SCENARIO, {sample}**OPTIONS)

    assert result.ok, str(result)
"""


def export_test(
    path: FilePath, output: FilePath, run: str | int | None = None, scenario: str | None = None
) -> None:
    """Write a test of a trace's schedule, and one of all others. This runs none of the scenario."""
    if os.path.lexists(output):
        raise InputError(f"{output} exists already; name another file")
    start, *events = checked_events(path, run)
    end = events[-1] if events else start
    if end["event"] != "end" or end["verdict"] == "ok":
        raise InputError(f"{path} does not end in a failure, so there is nothing to test for")
    if scenario is None and start["scenario"] == HOSTED.name and not start["builtin"]:
        raise InputError(
            f"{path} is a run of your own async code, so its test is the regression test. Keep the "
            "trace beside that, and mark it `@pytest.mark.safepoint(runs=N, schedule=TRACE)`"
        )
    scenario = scenario or _recognised(start, events)
    options = {"params": {name: from_json(value) for name, value in start["params"].items()}}
    if start["without"]:
        options["without"] = start["without"]
    options["node"] = start.get("node", "24")  # Release 0.1 named none, and was nearest to 24.
    try:
        literal_eval(repr(options))
    except ValueError:
        raise InputError(f"{path} has a parameter that cannot be written as a literal") from None
    is_large = end["steps"] > _SEARCHED_STEPS or scenario.lower().endswith(".js")
    text = _TEST.format(
        headline=printable(f"A regression test for {end['verdict']}: {end['explanation']}"),
        imports="from pathlib import Path\n\n" * (scenario not in BUILTINS),
        scenario=_expression(scenario, Path(output)),
        options=options,
        turns="".join(f"    {turn!r},\n" for turn in _turns([start, *events[:-1]])),
        sample="runs=200, " * is_large,
    )
    write_file(output, text, inputs=[path])


class _Choices(Audit):
    """A trace says which write a stale access met. Only the rules know which choice that is."""

    latest = 0

    def choice(self, thread: str, cell: str, ways: list[Way]) -> int:
        self.latest = super().choice(thread, cell, ways)
        return self.latest


def _turns(events: list[Event]) -> list[Turn]:
    """`events` are a trace without its end."""
    turns: list[Turn] = []
    audit = _Choices()
    for event in events:
        audit.latest = 0
        audit.feed(event)
        if "reply" not in event and "violation" not in event:
            continue
        thread = thread_of(event["actor"])
        if choice := event.get("reply", 0) if event["event"] == "Choose" else audit.latest:
            turns.append((thread, 1, choice))
        elif turns and turns[-1][0] == thread and len(turns[-1]) == 2:
            turns[-1] = (thread, turns[-1][1] + 1)
        else:
            turns.append((thread, 1))
    return turns


def _recognised(start: Event, events: list[Event]) -> str:
    """A built-in, or a file of this folder that has the very text that the trace was made from."""
    name: str = start["scenario"]
    if start["builtin"] and name in BUILTINS:
        return name
    files = {event["at"].rpartition(":")[0] for event in events if event["event"] == "source"}
    for file in sorted(files.intersection(os.listdir())):
        with suppress(InputError):
            if text_hash(text := read_source(Path(file))) == start["source_hash"]:
                return f"{file}:{name}" if f"def {name}(" in text else file
    raise InputError(f"say where the scenario {name} is, as in --scenario file.py:function")


def _expression(scenario: str, output: Path) -> str:
    """The scenario as the test names it, from whatever folder pytest is run in."""
    if scenario in BUILTINS:
        return repr(scenario)
    file, function = split_reference(scenario)
    if not file.is_file():
        raise InputError(f"{scenario} is not a built-in scenario, nor is {file} a file")
    relative = Path(os.path.relpath(file, Path() if output == STANDARD else output.parent))
    return f"Path(__file__).parent / {relative.as_posix() + (f':{function}' if function else '')!r}"
