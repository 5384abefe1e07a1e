"""Events and waits in a few words."""

import re
from collections.abc import Callable
from typing import Any

from msgspec import structs

from ..protocol.cells import Cell
from ..protocol.message import Message
from ..protocol.thread_state import PARKED, ThreadState
from ..protocol.values import to_json
from .events import RESERVED, STALE, Event
from .formatter import kind_name

_LONGEST_VALUE = 60


def cell_name(cell: str) -> str:
    """A cell's name without the prefix that says what kind it is."""
    return Cell.of(cell).label


def show(data: Any) -> str:
    """An encoded value, much as Python writes it."""
    text = _show(data, _LONGEST_VALUE)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."


def _show(data: Any, depth: int) -> str:
    """Each level and item adds a character, so what lies beyond `depth` would be cut off anyway."""
    match data:
        case list() | dict() if not depth:
            return "..."
        case list():
            return f"({', '.join(_show(item, depth - 1) for item in data[:depth])})"
        case {"type": "Ref" | "Oddball", "name": str(name)}:
            return cell_name(name)
        case {"type": "Descriptor", "name": name, "const": const, "representation": form}:
            return f"{name}: {'const ' if const else ''}{form}"
        case {"type": "LongTuple", "length": int(length)}:
            return f"({length:,} items)"
        case {"type": "TupleEdit", "head": int(head), "insert": list(new), "tail": int(tail)}:
            before, after = ([f"{kept:,} as before"] * (kept > 0) for kept in (head, tail))
            return f"({', '.join([*before, *(_show(x, depth - 1) for x in new[:depth]), *after])})"
        case {"type": name, **fields}:
            return f"{name}({', '.join(f'{k}={_show(v, depth - 1)}' for k, v in fields.items())})"
        case {"float": text} | {"blob": text} | {"enum": text} | {"ref": text}:
            return str(text)
        case {"set": list(items)}:
            return f"{{{', '.join(_show(item, depth - 1) for item in items[:depth])}}}"
    return repr(data)


def printable(text: str) -> str:
    """The text with control characters escaped, so that a terminal only displays it."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _name(event: Event) -> str:
    return cell_name(event["cell"])


def _object(event: Event) -> str:
    return _name(event).replace(".mark", "")


def _transition(event: Event) -> str:
    if event["now"] != event["reply"]:
        return str(event["event"])
    return f"{event['event']} refused: {ThreadState(event['reply'])}"


def _poll(event: Event) -> str:
    quiet = not event["reply"] or event["reply"] & PARKED
    return "poll" if quiet else f"poll sees {ThreadState(event['reply'])}"


def _locked(event: Event) -> str:
    if event["reply"] is False:
        return f"{_name(event)} is busy"
    depth = event["now"]["depth"]
    return f"lock {_name(event)}" + (f" (depth {depth})" if depth > 1 else "")


def _read_words(event: Event) -> str:
    # Of the words that never change, which come first, only the last is worth the room.
    pairs = list(zip(event["words"], event["reply"], strict=True))
    shown = pairs if len(pairs) <= 3 else pairs[-1:]
    return f"read {_name(event)}: " + ", ".join(f"{word}={show(value)}" for word, value in shown)


def _order(event: Event) -> str:
    return f" ({event['order']})" if "order" in event else ""


def _read(event: Event) -> str:
    return f"read {_name(event)} -> {show(event['reply'])}{_order(event)}"


def _write(event: Event) -> str:
    return f"write {_name(event)} = {show(event['value'])}{_order(event)}"


def _saw(event: Event) -> str:
    value = event["reply" if event["event"].endswith("While") else "value"]
    return f"saw {_name(event)} == {show(value)}{_order(event)}"


def _swap(event: Event) -> str:
    return (
        f"{'swap' if event['reply'] else 'fail to swap'} {_name(event)}: "
        f"{show(event['expected'])} to {show(event['value'])}{_order(event)}"
    )


def _modify(event: Event) -> str:
    call = f"{event['operation']}({_name(event)}, {show(event['operand'])})"
    return f"{call} -> {show(event['reply'])}{_order(event)}"


def _stale(event: Event) -> str:
    newer = f"{_name(event)} = {show(event['newer'])} ({event['newer_by']})"
    newer += f" and {event['missed'] - 1} more" if event["missed"] > 1 else ""
    if not event["reads"]:
        return f"-- is ordered before {newer}"
    return f"-- misses {newer}; sees {show(event['met'])} ({event['met_by'] or 'initial'})"


def _sharing(event: Event) -> str:
    return f"{_name(event)} ({'shared' if event['shared'] else 'exclusive'})"


_STEPS: dict[str, Callable[[Event], str]] = {
    "Park": _transition,
    "Unpark": _transition,
    "Poll": _poll,
    "SetSafepointRequested": lambda e: f"flag {_name(e)} ({ThreadState(e['reply'])})",
    "ClearSafepointRequested": lambda e: f"unflag {_name(e)}",
    "WithdrawSafepointRequested": lambda e: f"give up on {_name(e)}",
    "interrupted": lambda e: f"-- cleaning up ({e['cause']})",
    "SetCollectionRequested": lambda e: f"ask {_name(e)} to collect ({ThreadState(e['reply'])})",
    "WaitUntilRunningThreadsInSafepoint": lambda e: f"world stopped ({e['running']} waited for)",
    "NotifyPark": lambda e: f"NotifyPark ({e['now']['stopped']} stopped)",
    "NotifyStopped": lambda e: f"stop at the poll ({e['now']['stopped']} stopped)",
    "WaitInSafepoint": lambda e: "wake from WaitInSafepoint",
    "WaitInUnpark": lambda e: "wake from WaitInUnpark",
    "EnterSafepointScope": lambda e: "enter safepoint" + (" (nested)" * (e["reply"] is None)),
    "LeaveSafepointScope": lambda e: "leave safepoint" + (" (nested)" * (e["reply"] is None)),
    "BeginCollection": lambda e: f"collect ({e['reason']})",
    "EndCollection": lambda e: "objects moved",
    "BlockForCollection": lambda e: "request lapsed" if e["reply"] is None else "join the waiters",
    "AwaitCollection": lambda e: "wake: collected" if e["reply"] else "wake: no collection",
    "Allocate": lambda e: "allocate" if e["reply"] else "allocate: the heap is full",
    "AccessHeap": lambda e: "access the heap",
    "Lock": _locked,
    "TryLock": _locked,
    "Unlock": lambda e: f"unlock {_name(e)}" + (" (still held)" if e["now"] else ""),
    "Read": _read,
    "Write": _write,
    "WaitUntil": _saw,
    "WaitWhile": _saw,
    "CompareExchange": _swap,
    "ReadModifyWrite": _modify,
    "Fence": lambda e: f"fence ({e['order']})",
    "Touch": lambda e: f"touch {_name(e)}",
    "Free": lambda e: f"free {_name(e)}",
    STALE: _stale,
    "delayed": lambda e: f"-- delayed by {e['seconds']:g} s",
    "LockShared": lambda e: f"lock {_sharing(e)}",
    "UnlockShared": lambda e: f"unlock {_sharing(e)}",
    "RequestInterrupt": lambda e: f"raise {e['interrupt']}",
    "FetchInterrupts": lambda e: f"interrupts: {', '.join(e['reply']) or 'none'}",
    "PostTask": lambda e: f"post {e['task']}",
    "PopTask": lambda e: f"run {e['reply'][0]}" if e["reply"] else "no foreground task",
    "Start": lambda e: f"start {_name(e)}",
    "WaitForStart": lambda e: "started",
    "Join": lambda e: (
        f"joined {_name(e)}" + ("" if e["reply"] is None else f" -> {show(e['reply'])}")
    ),
    "Exit": lambda e: "exit" if e["result"] is None else f"return {show(e['result'])}",
    "PausePoint": lambda e: f"[{e['point']}]",
    "Choose": lambda e: f"{e['label']}: {('no', 'yes')[e['reply']] if _asks(e) else e['reply']}",
    "BeginWait": lambda e: f"wait on {_name(e)}",
    "AwaitSignal": lambda e: f"{'woken from' if e['reply'] else 'time out on'} {_name(e)}",
    "NotifyOne": lambda e: f"signal {_name(e)}",
    "NotifyAll": lambda e: f"broadcast {_name(e)}",
    "AcquireSemaphore": lambda e: f"{'acquire' if e['reply'] else 'time out on'} {_name(e)}",
    "ReleaseSemaphore": lambda e: f"release {_name(e)}",
    "PostWorkerTask": lambda e: f"post {e['task']} to the pool",
    "TakeWorkerTask": lambda e: f"take {e['reply']['task']}" if e["reply"] else "pool stopped",
    "FinishWorkerTask": lambda e: "task done",
    "BeginDrain": lambda e: "pool is drained" if e["reply"] else "drain the pool",
    "AwaitDrain": lambda e: "woken from the drain" if e["reply"] else "drain times out",
    "StopPool": lambda e: "stop the pool",
    "TryRequestGCKind": lambda e: "GC refused" if e["reply"] is None else f"want {e['wanted']} GC",
    "RequestedGC": lambda e: f"{e['reply'] or 'no'} GC is requested",
    "IsStillRequested": lambda e: "join the waiters" if e["reply"] else "request lapsed",
    "AwaitCollectionOfKind": lambda e: "wake: collected" if e["reply"] else "wake: no collection",
    "ResumeThreadsAwaitingKind": lambda e: f"resume waiters for {e['wanted']} GC",
    "EnterGlobalSafepointScope": lambda e: "enter global safepoint",
    "LeaveGlobalSafepointScope": lambda e: "leave global safepoint",
    "Publish": lambda e: f"publish {_name(e)}",
    "WriteWord": lambda e: f"write {_name(e)}.{e['word']} = {show(e['value'])}",
    "WriteField": lambda e: f"write {_name(e)}[{e['index']}] = {show(e['value'])}",
    "WriteDescriptor": lambda e: f"write {_name(e)}.{show(e['descriptor'])}",
    "ReadWords": _read_words,
    "ReadField": lambda e: f"read {_name(e)}[{e['index']}] -> {show(e['reply'])}",
    "ReadDescriptor": lambda e: f"look up {e['key']} in {_name(e)} -> {show(e['reply'])}",
    "QueueJob": lambda e: f"queue {e['job']['function']}" if e["reply"] else "the queue is full",
    "NextJob": lambda e: f"dequeue {e['reply']['function']}" if e["reply"] else "no more jobs",
    "QueueFinishedJob": lambda e: f"hand back ({len(e['job']['dependencies'])} dependencies)",
    "EndCompileTask": lambda e: "task done",
    "AwaitCompileTasks": lambda e: "compile tasks are done",
    "TakeJobsUpTo": lambda e: f"take finished jobs ({len(e['reply'])})",
    "TakeFinishedJobs": lambda e: f"take finished jobs ({len(e['reply'])})",
    "StartMajorMarking": lambda e: "start marking",
    "StopMajorMarking": lambda e: "marking is done",
    "AllocateObject": lambda e: f"allocate {_object(e)} ({e['mark']})",
    "TryMarkObject": lambda e: f"mark {_object(e)}" + ("" if e["reply"] else ": marked already"),
    "ScannedObject": lambda e: f"{_object(e)} is scanned",
    "SweepObject": lambda e: f"sweep {_object(e)}" + (": dead" if e["reply"] else ""),
    "PublishSegment": lambda e: f"publish work: {', '.join(e['segment'])}",
    "StealSegment": lambda e: f"take work: {', '.join(e['reply']) or 'none'}",
    "PushOnHold": lambda e: f"put {e['target']} on hold",
    "MergeOnHold": lambda e: "take back what is on hold",
    "ScheduleMarkers": lambda e: "post the markers' job",
    "RunMarker": lambda e: "begin to mark",
    "EndMarker": lambda e: "out of work",
    "JoinMarkers": lambda e: "joined the markers",
    "LinkBarrier": lambda e: f"{_name(e)} is {'active' if e['active'] else 'off'}",
    "ActivateBarrier": lambda e: f"{_name(e)} is {'active' if e['now']['active'] else 'off'}",
    "EnterWriteBarrier": lambda e: f"barrier for {e['target']}" + ("" if e["reply"] else ": off"),
    "LeaveWriteBarrier": lambda e: "barrier pushes it" if e["push"] else "barrier pushes nothing",
    "TakeBarrierSegment": lambda e: f"empty {_name(e)}: {', '.join(e['reply']) or 'nothing'}",
    "statement": lambda e: f"> {e['text']}  // {e['effect']}",
    "deoptimize": lambda e: f"deoptimise {e['function']} ({e['reason']})",
    "slow_path": lambda e: f"slow path: {e['function'].rpartition('::')[2]}",
    "v8": lambda e: f"{e['function']}",
    "enter_code": lambda e: f"run {e['tier']} code of {e['function']}",
    "bailout": lambda e: f"{e['how']} bailout from {e['function']} ({e['reason']})",
    "print": lambda e: f"print {e['text']}",
    "job": lambda e: (
        f"{e['tier']} job for {e['function']}: {e['stage']}"
        + (f" ({e['reason']})" if e.get("reason") else "")
    ),
}

_WAITS: dict[str, Callable[[Event], str]] = {
    "Lock": lambda e: f"locking {_name(e)}",
    "LockShared": lambda e: f"locking {_sharing(e)}",
    "WaitUntil": lambda e: f"waiting until {_name(e)} == {show(e['value'])}",
    "WaitWhile": lambda e: f"waiting for {_name(e)} to change from {show(e['value'])}",
    "Join": lambda e: f"joining {_name(e)}",
    "WaitUntilRunningThreadsInSafepoint": lambda e: "waiting for Running threads to stop",
    "WaitInSafepoint": lambda e: "asleep in a safepoint",
    "WaitInUnpark": lambda e: "unparking during a safepoint",
    "AwaitCollection": lambda e: "awaiting a collection",
    "AwaitCollectionOfKind": lambda e: "awaiting a collection",
    "AwaitSignal": lambda e: f"waiting on {_name(e)}",
    "AcquireSemaphore": lambda e: f"acquiring {_name(e)}",
    "TakeWorkerTask": lambda e: "waiting for a worker task",
    "AwaitDrain": lambda e: "draining the pool",
    "PopTask": lambda e: "waiting for a foreground task",
    "WaitForStart": lambda e: "not started",
    "NextJob": lambda e: "idle",
    "RunMarker": lambda e: "idle",
    "JoinMarkers": lambda e: "joining the markers",
    "AwaitCompileTasks": lambda e: "waiting for compile tasks",
}

_VERBS = {"Read": "read", "WaitUntil": "read", "WaitWhile": "read"}
_QUESTION = re.compile(r"(?!.*\b(?:which|what|who|whom|whose|where|when|why|how|or)\b).*\?$")
# Replay compares labels, so those of the model and the built-in scenarios cannot gain a "?".
_OWN_QUESTIONS = (
    "allocation fails",
    "spurious wake-up",
    "a late gc frees a registered object",
    "the field changes before finalisation",
    "the marking limit is crossed",
    "the compile fails",
    "the heap is nearly full",
)
_BOOKKEEPING = frozenset({"cell", "owner", "parked", "parked_on_heap", "atomic", "main"})


def _asks(choice: Event) -> bool:
    """Whether a choice answers a yes-or-no question. Any other is a number, even if 0 or 1."""
    label = str(choice["label"]).strip().lower()
    return choice["options"] == 2 and (label in _OWN_QUESTIONS or bool(_QUESTION.match(label)))


def _call(kind: str, event: Event) -> str:
    """The form for any kind that has no words of its own."""
    cell = Cell.of(str(event.get("cell", "")))
    parts = [cell.label] if cell.name and cell.kind != "state" else []
    parts += [f"{k}={show(v)}" for k, v in event.items() if k not in RESERVED | _BOOKKEEPING]
    return f"{kind}({', '.join(parts)})" if parts else kind


def _wait(kind: str, event: Event) -> str:
    words = _WAITS.get(kind.removeprefix("Ordered"))
    return words(event) if words else f"waiting in {_call(kind, event)}"


def describe(event: Event) -> str:
    """What an actor did in an event. Pass it through `printable` for a terminal."""
    kind = event["event"]
    try:
        if kind == "blocked":
            return f"blocked: {_wait(event['on'], event)}"
        if kind == "pending":
            return f"about to {_VERBS.get(event['on'], 'write')} {_name(event)}"
        if event.get("violation") == "race":
            return f"!! {event['rule']}"
        if "violation" in event:
            attempt = "" if kind == "Fail" else f"{_call(kind, event)}: "
            return f"!! {attempt}{event['rule']}"
        if event.get("reply") == {"type": "Again"}:
            return f"look at {_name(event)} too late{_order(event)}"
        if words := _STEPS.get(kind.removeprefix("Ordered")):
            return words(event)
    except (LookupError, TypeError, ValueError, AttributeError):
        pass  # A replaced rule may reply with anything, and a note may have any fields.
    reply = event.get("reply")
    return _call(kind, event) + ("" if reply is None else f" -> {show(reply)}")


def describe_wait(message: Message) -> str:
    fields = {name: to_json(value) for name, value in structs.asdict(message).items()}
    return _wait(kind_name(type(message)), fields)
