"""Learning a thread as an automaton: a node holds its next message, and an edge is a reply.

The coroutine runs only to discover an edge. A node keeps the live coroutine for its first child;
for the others, the thread is run again from its start. So

    if await thread.read(flag):
        await thread.write(total, 1)

begins as one node, Read(flag). When a search first finds the flag False, the coroutine is given
that reply, and leads to Exit. When it finds it True, a new coroutine is led to the same node and
given True. Two nodes that are equal (see `python.fingerprint`) are merged.
"""

import gc
from collections.abc import Awaitable, Hashable
from contextlib import suppress
from operator import attrgetter
from types import CoroutineType, FrameType
from typing import Any, Literal

from msgspec.structs import replace

from ..actors.endpoint import MEMORY
from ..actors.faults import place
from ..actors.process import Body, ThreadSpec
from ..actors.thread import Thread
from ..actors.thread_actor import ThreadActor, live_out
from ..drivers.stepped import abandon, resume
from ..protocol.errors import ScenarioError
from ..protocol.lifecycle import PausePoint
from ..protocol.message import Message, identity
from ..protocol.values import Value, canonical
from ..traces.events import Entry, Note, Site
from .keys import key_of
from .names import ANY_TWIN, NamesMatter
from .python.fingerprint import Keys, frames_are_readable
from .python.isolation import Build, Isolation
from .python.lasting import owner_name, tasks_of
from .python.libraries import Refusal
from .python.parts import reader_for
from .python.readers import Opaque, opaque

# Whether to merge equal nodes. "history" merges only those that have been given equal results.
Merge = bool | Literal["history"]

MAX_NODES = 400_000
# Running a thread again costs as much as its history is long, so a thread that never repeats a
# state would take quadratic time. Only re-runs of a history longer than this count.
_LONG_HISTORY = 400
_MAX_RERUN_STEPS = 3_000_000
# A thread that holds more objects than this is keyed by its history instead.
_MAX_KEYED_PARTS = 4_000

_OWN_STATE = attrgetter("site", *MEMORY)


class Unbounded(Exception):
    """A thread has more states than the checker will learn."""


class _Twin(Thread):
    __slots__ = ()

    @property
    def name(self) -> str:
        thread: Any = self._endpoint
        thread.knows_its_name = True
        return super().name


class LearnedThread(ThreadActor):
    """A thread that also keeps the history of what its operations have returned."""

    __slots__ = (
        *("build", "callbacks", "coroutine", "knows_its_name", "notes", "open", "result"),
        "results",
    )

    def __init__(self, spec: ThreadSpec, build: Build) -> None:
        self.notes: list[Entry] = []
        super().__init__(spec, self.notes.append)
        if spec.name.startswith(ANY_TWIN):
            self.thread = _Twin(self, self.scope_type)
        self.knows_its_name = False
        self.build = build
        self.result: Value = None
        self.results: list[Any] = []
        # The operations in progress, outermost first; None stands for a callback inside one.
        self.open: list[Awaitable[Any] | None] = []
        self.callbacks: list[Any] = []
        self.wrap = self._summarised
        self.coroutine = live_out(self, spec)

    async def _summarised(self, steps: Awaitable[Any]) -> Any:
        self.open.append(steps)
        try:
            result = await steps
        finally:
            self.open.pop()
        self.results.append(("returned", result))
        return result

    async def invoke(self, name: str, body: Body, arguments: tuple[Value, ...]) -> None:
        self.results.append(("invoked", name, arguments))
        callback = super().invoke(name, body, arguments)
        self.open.append(None)
        self.callbacks.append(callback)
        try:
            await callback
        finally:
            self.open.pop()
            self.callbacks.pop()


class Node:
    __slots__ = (
        *("build", "depth", "edges", "history", "live", "message", "parent", "parked", "reply"),
        *("result", "site"),
    )

    def __init__(self, thread: LearnedThread, parent: "Node | None", reply: Value) -> None:
        self.parent = parent
        self.reply = reply
        self.depth: int = 0 if parent is None else parent.depth + 1
        # None once the thread has ended.
        self.message: Message | None = None
        self.site: Site = thread.site
        self.parked = thread.is_parked
        self.result = canonical(thread.result)
        self.history = 0
        self.live: LearnedThread | None = None
        # A kind of message may be a new class in each build, which only that build's rules know.
        self.build = thread.build
        self.edges: dict[Hashable, Edge] = {}


class Stretch:
    """What the scenario's own code does from one `await` to the next, given one result.

    An operation may take many ways to one result, as Unpark does. Its edges then share a stretch.
    """

    __slots__ = ("confirmed",)

    def __init__(self, confirmed: bool = False) -> None:
        # Whether a whole run has taken it.
        self.confirmed = confirmed


# For an edge inside an operation, on which none of that code runs.
NO_STRETCH = Stretch(confirmed=True)


class Edge:
    __slots__ = ("after", "places", "stretch")

    def __init__(self, after: Node | None, places: tuple[str, ...], stretch: Stretch) -> None:
        # None if the thread raises an exception.
        self.after = after
        # The slow paths, V8 functions and pause points on the way.
        self.places = places
        self.stretch = stretch


class Automaton:
    """Of the thread `name`, and of its twins if it is `shared`."""

    def __init__(self, name: str, isolation: Isolation, *, merge: Merge, shared: bool) -> None:
        self.nodes: list[Node] = []
        # By the history that each ends.
        self.stretches: dict[int, Stretch] = {}
        self.shared = shared
        self._name = name
        self._isolation = isolation
        self._owner = owner_name(name)
        self._merge = merge and frames_are_readable()
        self._by_value = merge is True and not isolation.sees_frames
        self._by_key: dict[Hashable, Node] = {}
        self._histories: dict[tuple[int, Hashable], int] = {}
        self._keys = Keys(isolation.habits)
        self._rerun_steps = 0
        try:
            self.start = self._advance(self._spawn(), None, None)
        except BaseException:
            self.close()  # A thread may be inside a `with` that has something to put back.
            raise

    def follow(self, node: Node, reply: Value) -> Edge:
        edge = node.edges.get(key := key_of(reply))
        if edge is None:
            thread, node.live = node.live or self._rerun(node), None
            node.edges[key] = edge = self._advance(thread, node, reply)
        return edge

    def close(self) -> None:
        for node in self.nodes:
            if node.live is not None:
                abandon(node.live.coroutine)
                node.live = None

    def _spawn(self) -> LearnedThread:
        build = self._isolation.build_for(self._name)
        spec = build.process.threads[self._name]
        if self.shared:
            spec = replace(spec, name=ANY_TWIN + spec.isolate.suffix)
        return LearnedThread(spec, build)

    def _rerun(self, node: Node) -> LearnedThread:
        if node.depth > _LONG_HISTORY:
            self._rerun_steps += node.depth
            if self._rerun_steps > _MAX_RERUN_STEPS:
                raise self._unbounded(node)
        path = [node]
        while (parent := path[-1].parent) is not None:
            path.append(parent)
        thread = self._spawn()
        for step in reversed(path):
            try:
                message = resume(thread, step.reply)
            except Exception:
                message = None
            if thread.site != step.site or (message != step.message and differ(message, step)):
                abandon(thread.coroutine)
                raise Refusal(
                    f"{self._owner} did something else at {place(step.site)} when it was run again "
                    "with the same replies. It must depend on nothing but those."
                )
        thread.results.clear()
        thread.notes.clear()
        return thread

    def _advance(self, thread: LearnedThread, parent: Node | None, reply: Value) -> Edge:
        if not thread.open or thread.open[-1] is None:
            thread.results.append(("replied", reply))  # No operation will sum this reply up.
        node, isolation, stretch = None, self._isolation, NO_STRETCH
        try:
            message = isolation.run(thread.build, resume, thread, reply)
        except Refusal:
            raise
        except Exception:  # The stepped driver will raise it again, after the schedule to here.
            pass
        else:
            before = parent.history if parent else 0
            if (history := self._extend(before, thread.results)) != before and parent:
                stretch = self.stretches.setdefault(history, Stretch())
            node = self._node(thread, message, history, parent, reply)
        finally:
            if node is None or node.live is not thread:
                abandon(thread.coroutine)
        self._verify(thread)
        return Edge(node, _places(parent, thread.notes), stretch)

    def _verify(self, thread: LearnedThread) -> None:
        common = self._isolation.common
        was_pristine = self._owner not in common.used_by
        self._isolation.verify(self._owner, thread.build)
        if thread.knows_its_name:
            raise NamesMatter("twins")
        if was_pristine and self._owner in common.used_by:
            self.close()  # Its other coroutines in that build would see what this one has done.
            self._isolation.verify(self._owner, common)

    def _node(
        self,
        thread: LearnedThread,
        message: Message | None,
        history: int,
        parent: Node | None,
        reply: Value,
    ) -> Node:
        key = self._key(thread, message, history)
        if key is not None and (node := self._by_key.get(key)):
            return node
        self._by_key[key] = node = Node(thread, parent, reply)
        node.message, node.history, node.live = message, history, thread if message else None
        self.nodes.append(node)
        if len(self.nodes) > MAX_NODES:
            raise self._unbounded(node)
        return node

    def _extend(self, history: int, results: list[Any]) -> int:
        for result in results:
            try:
                token = key_of(result)
            except ScenarioError:
                token = object()
            history = self._histories.setdefault((history, token), len(self._histories) + 1)
        results.clear()
        return history

    def _key(self, thread: LearnedThread, message: Message | None, history: int) -> Hashable:
        """Equal only for two histories after which the thread must behave alike. None: unknown."""
        if message is None:
            return canonical(thread.result)
        if not self._merge:
            return None
        own, fixed = _OWN_STATE(thread), thread.build.fixed
        if self._by_value and not _holds_opaque(thread.coroutine):
            tasks = tasks_of(thread.build.process.threads[self._name]).values()
            with suppress(Opaque):
                roots = [*tasks, message, thread.coroutine]
                return own, self._keys.of(roots, fixed, _MAX_KEYED_PARTS)
        # The user's code has seen only what its operations returned, so that history stands for
        # all of it. Just the operations in progress are left to compare.
        if not thread.open:
            return own, history, "history"
        if thread.callbacks:
            fixed = fixed | {id(callback): ("callback",) for callback in thread.callbacks}
        with suppress(Opaque):
            return own, history, self._keys.of([message, *thread.open], fixed, _MAX_KEYED_PARTS)
        return None

    def _unbounded(self, node: Node) -> Unbounded:
        return Unbounded(
            f"{self._owner} keeps reaching new states ({len(self.nodes):,} so far, the last at "
            f"{place(node.site)}). If a loop there counts its turns or builds up a list, bound it"
        )


def _holds_opaque(coroutine: Any) -> bool:
    """A quick look at the frames themselves, which spares most walks that would be in vain."""
    while type(coroutine) is CoroutineType:
        if opaque in map(reader_for, set(map(type, gc.get_referents(coroutine))) - {FrameType}):
            return True
        coroutine = coroutine.cr_await
    return False


def differ(message: Message | None, other: Any) -> bool:
    """The slow comparison: NaN is not equal to itself, and a class may be new in each build."""
    if message is None or other.message is None:
        return message is not other.message
    return identity(message) != identity(other.message)


def _places(parent: Node | None, notes: list[Entry]) -> tuple[str, ...]:
    places = []
    if parent is not None and (message := parent.message) is not None:
        places.append(message.point if type(message) is PausePoint else message.v8)
    for note, *_ in notes:
        if isinstance(note, Note) and note.kind in ("slow_path", "v8"):
            places.append(note.values.get("function", ""))
    notes.clear()
    return tuple(filter(None, places))
