"""How a diagnosis speaks of a thread."""

from typing import Literal

from .report import ThreadSummary
from .threads import DumpedThread

MOST_NAMED = 8


def role(thread: DumpedThread) -> str:
    if thread.is_foreign and thread.role != "main":
        return "other"
    if thread.role == "pool":
        return f"{thread.job} job" if thread.job else "pool worker"
    names = {"main": "main thread", "worker": "Worker", "isolate": "isolate's main thread"}
    return names.get(thread.role, "helper" if thread.role == "helper" else "other")


def describe(thread: DumpedThread) -> str:
    name = role(thread)
    return (
        thread.label if name in ("other", thread.label.lower()) else f"the {name} [{thread.label}]"
    )


def listed(names: list[str]) -> str:
    if len(names) > MOST_NAMED:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def doing(thread: DumpedThread) -> str:
    """The rest of a sentence that begins with the thread."""
    if thread.is_idle:
        return "is idle"
    call = thread.stack.sample.call
    if thread.wait == "outside" and call:
        return f"is {call}{place(thread)}"
    verb = f"waits for {thread.waits_for}" if thread.wait else f"is {thread.doing or 'working'}"
    return verb + place(thread)


def place(thread: DumpedThread) -> str:
    return f", in {thread.function}" if thread.function else ""


def summarise(thread: DumpedThread) -> ThreadSummary:
    state: Literal["waiting", "working", "idle", "unknown"] = "unknown"
    if thread.kind:
        state = "idle" if thread.is_idle else "waiting"
    elif thread.is_working:
        state = "working"
    return ThreadSummary(
        name=thread.label,
        role=role(thread),
        job=thread.job,
        state=state,
        waits_for=thread.waits_for,
        frame=thread.frame,
        call=thread.stack.sample.call or None,
        javascript=thread.stack.sample.javascript,
    )
