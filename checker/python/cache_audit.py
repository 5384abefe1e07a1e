"""`functools.cache` is state that threads share, but a pure function's cache tells them nothing.

A hit gives what a miss would have given, on three conditions:

1. The function changes nothing, and reads nothing that changes. `isolation` watches for that.
2. Arguments that are equal are alike in every way, which 1 and True are not, and cannot change.
   A hit runs no Python, so each key in the table is exchanged for a `_Key`, which sees its hits.
3. Nobody changes a result. A new one may have been changed by the step that made it, so it is
   compared with that of a second call. From then on it is watched.

No cache is ever emptied: a program may rely on what it has put there.
"""

import threading
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from enum import Enum
from itertools import islice
from operator import is_
from typing import Any, TypeVar

from ...actors.endpoint import Endpoint
from ...actors.thread import Thread
from .caches import call_afresh, entries_of, is_plain_cache, table_of
from .fingerprint import fingerprint
from .lasting import ADVICE, CACHES
from .libraries import Refusal, is_known, package_of
from .parts import reader_for
from .reach import Found, Reach
from .readers import ATOMS, Leaf, Opaque
from .watch import Watch, is_frozen, is_opaque, outline

T = TypeVar("T")
Names = dict[int, Hashable]

_VALUES = frozenset({"datetime", "fractions", "ipaddress", "uuid"})
_UNLIKE = "is given arguments that are equal but not alike, such as 1 and True"
_CHANGED = f"has returned an object that is then changed, and that every caller shares. {ADVICE}"
_running = threading.local()


class _Key(tuple[Any, ...]):
    """Outside an audit, it is just the tuple that it replaces."""

    function: str
    __hash__ = tuple.__hash__

    def __eq__(self, other: Any) -> bool:
        if tuple.__eq__(self, other) is not True:
            return False
        if (audit := getattr(_running, "audit", None)) and not all(map(is_, self, other)):
            audit.compare(self.function, self, other)
        return True


class _Ledger:
    """What is known of one cache, and of its like in other builds."""

    def __init__(self, cached: Any) -> None:
        self.name: str = getattr(cached, "__name__", "cache")
        # How the newest stood when it was last looked at.
        self.cached, self.misses, self.size = cached, -1, 0
        # Each key that it has held, and the latest result.
        self.entries: dict[Any, tuple[Any, Any]] = {}
        self.has_tuples = self.has_mutables = False


class CacheAudit:
    """Unless `strict`, each call of `run` is a whole run, with objects of its own."""

    def __init__(self, *, strict: bool) -> None:
        self._strict = strict
        self._ledgers: dict[Hashable, _Ledger] = {}
        self._fixed: Names = {}
        self._fault: str | None = None
        # What the results hold. A thread that holds one differs from one that holds a copy.
        self._tokens: Names = {}
        self._watch = Watch(self._tokens)
        self._watch.begin()

    def run(self, caches: list[Any], fixed: Names, function: Callable[[], T]) -> T:
        """Run some of the user's code, and name in `fixed` all that the results hold."""
        self._fixed = fixed
        # Between two runs of a sample, its tables may have been learned.
        self._update(caches, observed=not self._strict and bool(self._ledgers))
        _running.audit = self
        try:
            return function()
        finally:
            _running.audit = None
            self._update(caches, observed=True)

    def verify(self, who: str) -> None:
        if self._fault:
            raise Refusal(f"{who} uses a function under `cache`, {self._fault}")

    def compare(self, name: str, key: Any, other: Any) -> None:
        pair = tuple(key), tuple(other)
        try:
            first, second = (_exactly(each, self._fixed) for each in pair)
        except Opaque as opaque:
            self._note_mutable(name, opaque.kind)
            first, second = (fingerprint([each], self._fixed) for each in pair)
        if first != second:
            self._note(name, f"{_UNLIKE}. So its result depends on who calls it first.")

    def _note_mutable(self, name: str, kind: type) -> None:
        if self._strict:
            self._note(name, f"takes a {kind.__name__}, which can be changed.")

    def _note(self, name: str, fault: str) -> None:
        self._fault = self._fault or f"`{name}`, which {fault}"

    def _update(self, caches: Iterable[Any], *, observed: bool) -> None:
        """Take in new entries. Those not `observed` come from a declaration or a repeated step."""
        for item in self._watch.changes():
            assert isinstance(item.about, Found)
            self._note(item.about.label, _CHANGED)
        watched = len(self._tokens)
        for cached in caches:
            if (token := self._fixed[id(cached)]) not in self._ledgers:
                self._ledgers[token] = _Ledger(cached)
            self._read(cached, self._ledgers[token], observed)
        if len(self._tokens) > watched:
            self._watch.begin()
        self._fixed.update(self._tokens)

    def _read(self, cached: Any, ledger: _Ledger, observed: bool) -> None:
        _, misses, limit, size = cached.cache_info()
        if cached is not ledger.cached or misses < ledger.misses:
            ledger.cached, ledger.size = cached, 0
        elif misses == ledger.misses:
            return
        entries = entries_of(cached, ledger.size)
        new = sum(self._enter(cached, ledger, *entry, observed) for entry in entries)
        _listen(cached, ledger.name, 0 if limit else ledger.size)
        # An entry that came and went unseen might have been a hit in another order.
        unseen = observed and misses - ledger.misses > new and ledger.has_tuples
        if limit and misses > size == limit and (unseen or ledger.has_mutables):
            self._note(ledger.name, "drops results for lack of room. Give it `maxsize=None`.")
        ledger.misses, ledger.size = misses, size

    def _enter(self, cached: Any, ledger: _Ledger, key: Any, result: Any, observed: bool) -> bool:
        """Whether the entry is new."""
        key = tuple(key) if type(key) is _Key else key
        before = ledger.entries.get(key)
        if before and isinstance(key, tuple) and not all(map(is_, key, before[0])):
            self.compare(ledger.name, key, before[0])
        if before and before[1] is result:
            return False
        try:
            _exactly(key, self._fixed)
        except Opaque as opaque:
            if observed:
                self._note_mutable(ledger.name, opaque.kind)
            if _hashes_by_identity(opaque.kind):  # No other run can make this call.
                return True
        ledger.entries[key] = key, result
        ledger.has_tuples |= isinstance(key, tuple) and bool(key)
        if mutables := self._mutables(result, ledger.name):
            ledger.has_mutables = True
            if observed and not self._is_as_returned(cached, key, result):
                self._note(ledger.name, _CHANGED)
            self._keep(mutables)
        return True

    def _mutables(self, result: Any, name: str) -> list[Found]:
        if type(result) in ATOMS:
            return []
        reach = Reach(self._fixed, follow_globals=False)
        reach.explore(CACHES, [(result, name)])
        return [found for found in reach.found.values() if not is_frozen(found.obj)]

    def _is_as_returned(self, cached: Any, key: Any, result: Any) -> bool:
        def picture(obj: Any) -> Any:
            hidden = (found.obj for found in self._mutables(obj, "") if is_opaque(found.obj))
            return fingerprint([obj, *map(outline, hidden)], self._fixed)

        try:
            return bool(picture(result) == picture(call_afresh(cached, key)))
        except Exception:
            return False

    def _keep(self, mutables: list[Found]) -> None:
        for found in mutables:
            if id(found.obj) in self._tokens:
                continue
            self._tokens[id(found.obj)] = ("cached", len(self._tokens))
            if is_plain_cache(found.obj) or is_opaque(found.obj):
                if self._strict:
                    kind = type(found.obj).__name__
                    self._note(found.label, f"returns a {kind} that cannot be watched for changes.")
                self._watch.add_outline(found)
            else:
                self._watch.add(found)


def _hashes_by_identity(kind: Any) -> bool:
    return kind.__hash__ is object.__hash__


def _listen(cached: Any, name: str, known: int) -> None:
    table = table_of(cached)
    for key in [key for key in islice(table, known, None) if type(key) is tuple and key]:
        listener = _Key(key)
        listener.function = name
        with suppress(KeyError):  # Its hash has changed, so nothing will find it again.
            table[listener] = table.pop(key)


def _exactly(obj: Any, fixed: Names) -> Any:
    """Equal only for values that are alike. Raises Opaque for what might be changed unseen."""
    kind = type(obj)
    if kind in ATOMS:
        return obj
    try:
        return _value(obj, fixed)
    except Opaque:
        if id(obj) in fixed or kind is object or isinstance(obj, Enum):
            return kind, id(obj)
        raise


def _value(obj: Any, fixed: Names) -> Any:
    kind = type(obj)
    if isinstance(obj, Thread | Endpoint | Enum):
        raise Opaque(kind)
    if isinstance(leaf := reader_for(kind)(obj), Leaf):
        return leaf
    if package_of(kind.__module__) in _VALUES and is_known(kind.__module__):
        return kind, repr(obj)
    config = getattr(kind, "__dataclass_params__", None) or getattr(kind, "__struct_config__", None)
    if isinstance(obj, tuple | frozenset):
        parts = list(obj)
    elif config is not None and config.frozen:
        names = getattr(kind, "__struct_fields__", None) or getattr(
            kind, "__dataclass_fields__", ()
        )
        parts = [getattr(obj, name, None) for name in names]
    else:
        raise Opaque(kind)
    parts += getattr(obj, "__dict__", {}).items()
    return kind, *(_exactly(part, fixed) for part in parts)
