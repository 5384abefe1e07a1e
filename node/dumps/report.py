"""A diagnosis: its fields, and its text for a terminal."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from textwrap import wrap
from typing import Any, Literal

from msgspec import Struct, to_builtins

from ...traces.describe import printable
from .saved import JsFrame

Finding = Literal["none", "incomplete", "stall", "blocked", "spinning", "deadlock"]
_MOST_FRAMES = 16
_MOST_OF_NODES = 4
_WIDTH = 100


class ThreadSummary(Struct, frozen=True):
    name: str
    role: str
    job: str | None
    state: Literal["waiting", "working", "idle", "unknown"]
    waits_for: str | None
    frame: str
    call: str | None = None
    javascript: tuple[JsFrame, ...] = ()


class Wait(Struct, frozen=True):
    """One thread's wait. `frame` is seen; `evidence` says whether `on` is."""

    thread: str
    waits_for: str
    frame: str
    on: tuple[str, ...]
    evidence: Literal["seen", "inferred"]
    why: str


class Bug(Struct, frozen=True):
    scenario: str
    title: str
    report: str | None
    workaround: str
    reproduce: str


class Diagnosis(Struct, frozen=True):
    diagnosis: Finding
    known_bug: str | None
    summary: str
    function: str | None = None
    pid: int | None = None
    node: str | None = None
    threads: tuple[ThreadSummary, ...] = ()
    waits: tuple[Wait, ...] = ()
    cycle: tuple[str, ...] = ()
    bug: Bug | None = None
    resembles: Bug | None = None
    advice: tuple[str, ...] = ()
    capture: tuple[str, ...] = ()

    @property
    def is_stuck(self) -> bool:
        return self.diagnosis in ("deadlock", "blocked", "spinning")

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = to_builtins(self)
        return fields

    def __str__(self) -> str:
        return _text(self)


def _text(found: Diagnosis) -> str:
    head = _fill(f"{found.diagnosis}: {found.summary}", 2)
    facts = [f"Process {found.pid}"] * bool(found.pid) + [f"Node {found.node}"] * bool(found.node)
    parts = (
        head,
        _waits(found),
        _other_threads(found),
        _javascript(found),
        _bug("Known bug", found.bug),
        _bug("Not confirmed, but it resembles", found.resembles),
        [line for advice in found.advice for line in _fill(advice, 2)],
        _capture(found.capture),
        [", ".join(facts)],
    )
    return "\n\n".join(filter(None, ("\n".join(map(printable, part)) for part in parts)))


def _fill(text: str, indent: int) -> list[str]:
    return wrap(
        text, _WIDTH, subsequent_indent=" " * indent, break_on_hyphens=False, break_long_words=False
    )


def _waits(found: Diagnosis) -> Iterator[str]:
    roles = {thread.name: thread.role for thread in found.threads}
    ring = [wait for wait in found.waits if wait.thread in found.cycle]
    for index, wait in enumerate(ring):
        lines = list(_wait(wait, roles))
        yield ("+-> " if index == 0 else "|   ") + lines[0]
        yield from ("|   " + line for line in lines[1:])
    if ring:
        yield "+---'"
    else:
        for wait in found.waits:
            yield from ("    " + line for line in _wait(wait, roles))


def _wait(wait: Wait, roles: dict[str, str]) -> Iterator[str]:
    yield ": ".join(dict.fromkeys((wait.thread, roles[wait.thread])))
    yield f"  seen      waits for {wait.waits_for}, in {wait.frame}"
    if wait.on:
        yield f"  {wait.evidence:<9} needs {', '.join(wait.on)}: {wait.why}"


def _other_threads(found: Diagnosis) -> Iterator[str]:
    shown = set(found.cycle or (wait.thread for wait in found.waits))
    rest = [thread for thread in found.threads if thread.name not in shown]
    if rest:
        yield "Other threads:" if shown else "Threads:"
    for thread in rest:
        if thread.state != "idle" or thread.role not in ("helper", "pool worker"):
            yield f"  {thread.name}: {thread.role}, {_doing(thread)}"
    idle = Counter(
        t.role for t in rest if t.state == "idle" and t.role in ("helper", "pool worker")
    )
    if idle:
        yield "  idle: " + ", ".join(f"{n} {role}{'s' * (n > 1)}" for role, n in idle.items())


def _doing(thread: ThreadSummary) -> str:
    if thread.state == "unknown":
        return "no names in its frames"
    doing = f"waits for {thread.waits_for}," if thread.state == "waiting" else thread.state
    return f"{doing} in {thread.frame}" + (f", {thread.call}" if thread.call else "")


def _javascript(found: Diagnosis) -> Iterator[str]:
    for thread in found.threads:
        if frames := thread.javascript:
            yield f"JavaScript on {thread.name}:"
            lines = list(_calls(frames))
            yield from lines[:_MOST_FRAMES] + ["  ..."] * (len(lines) > _MOST_FRAMES)


def _calls(frames: tuple[JsFrame, ...]) -> Iterator[str]:
    """Of Node's own calls, the few that tell what the user's code asked for."""
    runs = [(is_users, list(run)) for is_users, run in groupby(frames, lambda f: f.is_users)]
    if runs[1:] and not runs[-1][0]:
        runs.pop()  # It is only how Node came to call the user's code.
    for is_users, run in runs:
        lines = [f"  at {frame}" for frame in run]
        is_short = is_users or len(lines) <= _MOST_OF_NODES
        yield from lines if is_short else [*lines[:2], "  ...", lines[-1]]


def _bug(title: str, bug: Bug | None) -> Iterator[str]:
    if bug:
        yield f"{title}: {bug.scenario}"
        yield f"  {bug.title}"
        yield f"  report      {bug.report or 'none: the gallery constructs this case'}"
        yield from _fill(f"  workaround  {bug.workaround}", 14)
        yield f"  reproduce   {bug.reproduce}"


def _capture(commands: tuple[str, ...]) -> Iterator[str]:
    if commands:
        yield "Capture every thread, while the process hangs, with one of:"
        yield from (f"  {command}" for command in commands)
