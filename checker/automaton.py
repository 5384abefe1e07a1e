"""Learning a thread as an automaton: a node holds its next message, and an edge is a reply.

The coroutine runs only to discover an edge. A node keeps the live coroutine for its first child;
for the others, the thread is run again from its start, in a fresh build.
"""

import gc
from collections.abc import Awaitable, Hashable
from contextlib import suppress
from operator import attrgetter
from types import CoroutineType
from typing import Any

from ..actors.endpoint import MEMORY
from ..actors.faults import place
from ..actors.process import Body, ThreadSpec
from ..actors.thread_actor import ThreadActor, live_out
from ..drivers.stepped import abandon, resume
from ..protocol.errors import ScenarioError
from ..protocol.lifecycle import PausePoint
from ..protocol.message import Message, identity
from ..protocol.values import Value, canonical
from ..traces.events import Entry, Note, Site
from .python.fingerprint import fingerprint, frames_are_readable
from .python.isolation import Build, Builder, owner_name, tasks_of
from .python.parts import Opaque, opaque, reader_for
from .python.reach import Refusal

MAX_NODES = 400_000
# Running a thread again costs as much as its history is long, so a thread that never repeats a
# state would take quadratic time. Only re-runs of a history longer than this count.
_LONG_HISTORY = 400
_MAX_RERUN_STEPS = 3_000_000
# A thread that holds more objects than this is keyed by its history instead.
_MAX_KEYED_PARTS = 4_000

_OWN_STATE = attrgetter(*MEMORY)


class Unbounded(Exception):
    """A thread has more states than the checker will learn."""


class LearnedThread(ThreadActor):
    """A thread that also keeps the history of what its operations have returned."""

    __slots__ = ("build", "callbacks", "coroutine", "notes", "open", "result", "results")

    def __init__(self, spec: ThreadSpec, build: Build) -> None:
        self.notes: list[Entry] = []
        super().__init__(spec, self.notes.append)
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

    def own_state(self) -> list[Any]:
        return list(_OWN_STATE(self))


class Node:
    __slots__ = (
        *("cell", "depth", "edges", "history", "index", "live", "message", "moves", "parent"),
        *("racy", "reply", "resting", "result", "site", "build"),
    )

    def __init__(self, index: int, parent: "Node | None", reply: Value) -> None:
        self.index = index
        self.parent = parent
        self.reply = reply
        self.depth: int = 0 if parent is None else parent.depth + 1
        # None once the thread has ended.
        self.message: Message | None = None
        self.site: Site = ("", 0)
        self.result = b""
        self.history = 0
        self.live: LearnedThread | None = None
        # The build that made the message, if its rule is the scenario's own code.
        self.build: Build | None = None
        # By reply: the next node, and the named places passed on the way there.
        self.edges: dict[bytes, tuple[Node, tuple[str, ...]]] = {}
        # The model fills these in.
        self.cell = 0
        self.racy = False
        self.resting = False
        self.moves: dict[int, Any] = {}


class Automaton:
    def __init__(self, name: str, builder: Builder, *, merge: bool = True) -> None:
        self.name = name
        self.nodes: list[Node] = []
        self._builder = builder
        self._owner = owner_name(name)
        self._merge = merge and frames_are_readable()
        self._by_key: dict[Hashable, Node] = {}
        self._histories: dict[tuple[int, Hashable], int] = {}
        self._constants: dict[int, Hashable] = {}
        self._rerun_steps = 0
        self.root, self.first_places = self._advance(self._spawn(), None, None)

    def follow(self, node: Node, reply: Value) -> tuple[Node, tuple[str, ...]]:
        key = canonical(reply)
        if key not in node.edges:
            thread, node.live = node.live or self._rerun(node), None
            node.edges[key] = self._advance(thread, node, reply)
        return node.edges[key]

    def close(self) -> None:
        for node in self.nodes:
            if node.live is not None:
                abandon(node.live.coroutine)
                node.live = None

    def _spawn(self) -> LearnedThread:
        build = self._builder.build_for(self.name)
        return LearnedThread(build.process.threads[self.name], build)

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
            message = resume(thread, step.reply)
            if thread.site != step.site or (message != step.message and _differs(message, step)):
                abandon(thread.coroutine)
                raise Refusal(
                    f"{self._owner} did something else at {place(step.site)} when it was run again "
                    "with the same replies. It must depend on nothing but those."
                )
        thread.results.clear()
        thread.notes.clear()
        return thread

    def _advance(
        self, thread: LearnedThread, parent: Node | None, reply: Value
    ) -> tuple[Node, tuple[str, ...]]:
        if not thread.open or thread.open[-1] is None:
            thread.results.append(("replied", reply))  # No operation will sum this reply up.
        try:
            with self._builder.watching(self._owner, thread.build):
                message = resume(thread, reply)
        except BaseException:
            abandon(thread.coroutine)
            raise
        places = _places(parent, thread.notes)
        history = self._extend(parent.history if parent else 0, thread.results)
        key = self._key(thread, message, history)
        if key is not None and key in self._by_key:
            abandon(thread.coroutine)
            return self._by_key[key], places
        node = Node(len(self.nodes), parent, reply)
        node.message, node.site, node.history = message, thread.site, history
        node.result = canonical(thread.result)
        self.nodes.append(node)
        self._by_key[key] = node
        if message is not None:
            node.live, node.build = thread, thread.build
        if len(self.nodes) > MAX_NODES:
            raise self._unbounded(node)
        return node, places

    def _extend(self, history: int, results: list[Any]) -> int:
        for result in results:
            try:
                token: Hashable = canonical(result)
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
        own, fixed = [message, thread.site, *thread.own_state()], thread.build.fixed
        tasks = tasks_of(thread.build.process.threads[self.name]).values()
        if not _holds_opaque(thread.coroutine):
            with suppress(Opaque):
                return self._fingerprint([*tasks, *own, thread.coroutine], fixed)
        # The user's code has seen only what its operations returned, so that history stands for
        # all of it. Just the operations in progress are left to compare.
        if thread.callbacks:
            fixed = fixed | {id(callback): ("callback",) for callback in thread.callbacks}
        with suppress(Opaque):
            return history, self._fingerprint([*own, *thread.open], fixed), "history"
        return None

    def _fingerprint(self, roots: list[Any], fixed: dict[int, Hashable]) -> Hashable:
        return fingerprint(roots, fixed, _MAX_KEYED_PARTS, constants=self._constants)

    def _unbounded(self, node: Node) -> Unbounded:
        return Unbounded(
            f"{self._owner} keeps reaching new states ({len(self.nodes):,} so far, the last at "
            f"{place(node.site)}). If a loop there counts its turns or builds up a list, bound it"
        )


def _holds_opaque(coroutine: Any) -> bool:
    """A quick look at the frames themselves, which spares most walks that would be in vain."""
    while type(coroutine) is CoroutineType:
        if opaque in map(reader_for, map(type, gc.get_referents(coroutine))):
            return True
        coroutine = coroutine.cr_await
    return False


def _differs(message: Message | None, node: Node) -> bool:
    """The slow comparison: NaN is not equal to itself, and a class may be new in each build."""
    return message is None or node.message is None or identity(message) != identity(node.message)


def _places(parent: Node | None, notes: list[Entry]) -> tuple[str, ...]:
    places = []
    if parent is not None and (message := parent.message) is not None:
        places.append(message.point if type(message) is PausePoint else message.v8)
    for note, *_ in notes:
        if isinstance(note, Note) and note.kind in ("slow_path", "v8"):
            places.append(note.values.get("function", ""))
    notes.clear()
    return tuple(name for name in places if name)
