"""From the text of a dump to a diagnosis."""

from msgspec import structs

from ...protocol.errors import InputError
from ...traces.files import too_large
from .compare import by_process, compared
from .json_dumps import read_json
from .processes import Process
from .reader import read_processes
from .report import Diagnosis as Diagnosis
from .verdict import CAPTURE, judge

MAX_SIZE = 64 << 20
MAX_LINES = 500_000

_GRAVITY = ("none", "incomplete", "stall", "blocked", "spinning", "deadlock")


def diagnose_text(text: str, source: str = "the dump") -> Diagnosis:
    """Diagnose the process in `text`; of several, the one that is worst off."""
    if len(text) > MAX_SIZE:
        raise too_large(source, MAX_SIZE)
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise InputError(f"{source}: the dump has over {MAX_LINES:,} lines, which is the limit")
    dumps, text = read_json(text.removeprefix("\ufeff"), source)
    if not (dumps := dumps + read_processes(text)):
        raise InputError(f"{source}: no stack frames found. Capture some with: {CAPTURE[1]}")
    found = [(_judge_all(group), group) for group in by_process(dumps)]
    worst, group = max(reversed(found), key=lambda one: _GRAVITY.index(one[0].diagnosis))
    if len(dumps) == 1:
        return worst
    numbers = ", ".join(str(n) for n, dump in enumerate(dumps, 1) if dump in group)
    which = f"This compares numbers {numbers}." if group[1:] else f"This is number {numbers}."
    return structs.replace(
        worst, advice=(*worst.advice, f"The text holds {len(dumps)} dumps. {which}")
    )


def _judge_all(dumps: list[Process]) -> Diagnosis:
    """Nothing leaves a deadlock, so a later dump without it is of another run with the same ids.

    Only in Atomics.wait may a thread that has been woken still be seen asleep.
    """
    latest = judge(compared(dumps) if dumps[1:] and not dumps[-1].is_live else dumps[-1])
    earlier = (
        one
        for one in map(judge, dumps[:-1])
        if not any("Atomics" in w.waits_for for w in one.waits)
    )
    every = (latest, *earlier)
    return next((found for found in every if found.diagnosis == "deadlock"), latest)
