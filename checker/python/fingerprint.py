"""A key that is equal only for suspended threads that nobody could tell apart.

Merging is what makes a spin loop finite. Take

    while not await thread.read(flag):
        pass

After the reply False the coroutine stands at the same instruction, with the same locals and the
same stack, as before. So both get one key, and the automaton has a loop where a tree of histories
would grow for ever.

A wrong merge would be a false `ok`, and a missed one costs only states. So a key is a walk of all
that the frames can reach, and the walk gives up, with `Opaque`, at the first object whose parts
might not be the whole of it. The automaton then keys the thread by its history, which is always
sound.
"""

import gc
from collections.abc import Hashable, Iterable, Mapping
from functools import cache, lru_cache
from operator import indexOf
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple
from weakref import getweakrefcount

from msgspec import Struct

from ...actors.faults import is_library
from .flow import dead_locals, first_copy, plain_locals
from .libraries import is_known
from .parts import reader_for
from .readers import ATOMS, SUSPENDED, Leaf, Opaque, Reader, locals_of, opaque

Key = tuple[Hashable, ...]
Tokens = Mapping[int, Hashable]

_CONSTANT = frozenset({bool, type, CodeType, FunctionType, type(Struct)})
_NONE = frozenset({type(None)})
_PLAIN = ATOMS | {bool, float, bytes}
# What these show depends on when Python frees an object, or on a cache's order.
_FLEETING = frozenset({"ReferenceType", "ProxyType", "CallableProxyType", "_lru_cache_wrapper"})


class Habits(NamedTuple):
    """What the scenario's code might do that could tell two equal objects apart."""

    shrinks_sets: bool = True
    compares_identity: bool = True


def fingerprint(roots: Iterable[object], fixed: Tokens) -> Key:
    """What some objects hold now, to compare with what they held before. It never gives up."""
    return _walk(list(roots), fixed, {}, _Lenient(), float("inf"), False)


class Keys:
    """Makes the keys of one thread."""

    def __init__(self, habits: Habits) -> None:
        self._constants: dict[int, Hashable] = {}
        self._readers = _Strict(habits)
        self._identity = habits.compares_identity

    def of(self, roots: list[Any], fixed: Tokens, budget: float) -> Key:
        """Stops at the objects whose ids are in `fixed`. Raises Opaque past `budget` parts."""
        self._readers.fixed = fixed
        return _walk(roots, fixed, self._constants, self._readers, budget, self._identity)


def _walk(
    stack: list[Any],
    fixed: Tokens,
    constants: dict[int, Hashable],
    readers: Mapping[type, Reader],
    budget: float,
    identity: bool,
) -> Key:
    # Whether two lists are one always matters. For two tuples or strings, only `is` can tell.
    atoms, unaliased = (_NONE, ()) if identity else (ATOMS, (tuple,))
    tokens: list[Hashable] = []
    emit = tokens.append
    # Holding each object keeps its id from being reused by a later temporary.
    seen: dict[int, tuple[int, object]] = {}
    while stack:
        obj = stack.pop()
        kind = type(obj)
        if kind in atoms:
            emit(obj)
        elif token := constants.get(address := id(obj)) or fixed.get(address):
            emit(token)
        elif address in seen:
            emit(("again", seen[address][0]))
        elif type(parts := readers[kind](obj)) is Leaf:
            if kind in _CONSTANT and parts[-1] is obj:
                constants[address] = parts  # The token keeps the object, and so its id.
            emit(parts)
        else:
            if kind not in unaliased:
                seen[address] = len(seen), obj
            emit((kind.__name__, len(parts)))
            if (budget := budget - len(parts)) < 0:
                raise Opaque(kind)
            stack += parts
    return tuple(tokens)


class _Lenient(dict[type, Reader]):
    def __missing__(self, kind: type) -> Reader:
        def read(obj: object) -> list[Any] | Leaf:
            try:
                return reader_for(kind)(obj)
            except Opaque:
                return Leaf(("opaque", kind.__qualname__))

        return read


class _Strict(dict[type, Reader]):
    """Reads only what a key can hold whole."""

    def __init__(self, habits: Habits) -> None:
        self.fixed: Tokens = {}
        self._habits = habits

    def __missing__(self, kind: type) -> Reader:
        reader = reader_for(kind)
        if kind in SUSPENDED:
            reader = self._frame
        elif kind in (float, complex):
            reader = self._number
        elif kind in (int, str, bytes) and self._habits.compares_identity:
            reader = _aliased
        elif (
            hasattr(kind, "__del__") and not is_known(kind.__module__)
        ) or not _FLEETING.isdisjoint(base.__name__ for base in kind.__mro__):
            reader = opaque
        elif issubclass(kind, set):
            # After a removal, neither the holes in its table nor where `pop` resumes can be seen.
            reader = opaque if self._habits.shrinks_sets else _set
        self[kind] = reader
        return reader

    def _number(self, number: complex) -> list[Any] | Leaf:
        if number != number:  # A list finds a NaN only if it is that very object.
            raise Opaque(type(number))
        token = reader_for(type(number))(number)
        return [token] if self._habits.compares_identity else token

    def _frame(self, obj: Any) -> list[Any]:
        """A suspended frame, without the locals that it will never read again."""
        parts: Any = reader_for(type(obj))(obj)
        if not parts:
            return []
        frame = getattr(obj, f"{SUSPENDED[type(obj)]}_frame")
        module, code = frame.f_globals.get("__name__"), frame.f_code
        ours = isinstance(module, str) and is_library(module)
        if is_known(module) and not ours:
            return parts  # type: ignore[no-any-return]
        dead, named = dead_locals(code, frame.f_lasti), locals_of(frame)
        kept, values = list[object]([first_copy(code, frame.f_lasti)]), []
        # Locals come before the stack, so taking the first match of each leaves the stack as it is.
        for name in plain_locals(code):
            if name in named:
                try:
                    del parts[indexOf(map(id, parts), id(value := named[name]))]
                except ValueError:  # The collector is not shown the locals of a running frame.
                    raise Opaque(type(obj)) from None
                if name not in dead or not (ours or self._is_inert(value)):
                    kept.append(name)
                    values.append(value)
        return [Leaf(kept), *values, *parts[1:]]

    def _is_inert(self, value: object) -> bool:
        """Whether nobody can tell when this is let go: no finalizer or weak reference waits."""
        stack: list[Any] = [value]
        seen: set[int] = set()
        while stack and len(seen) < 1000:
            kind: type = type(obj := stack.pop())
            if kind in _PLAIN or id(obj) in self.fixed or id(obj) in seen or _is_permanent(kind):
                continue
            if hasattr(kind, "__del__") or getweakrefcount(obj) or "Reference" in kind.__name__:
                return False
            seen.add(id(obj))
            stack += obj.__closure__ or () if kind is FunctionType else gc.get_referents(obj)
        return not stack


@lru_cache(maxsize=1024)
def _is_permanent(kind: type) -> bool:
    return issubclass(kind, type | ModuleType) or hasattr(kind, "_endpoint")


def _aliased(value: Hashable) -> list[Any]:
    return [Leaf((value,))]


def _set(items: set[Any]) -> list[Any] | Leaf:
    """Its order and size fix its table, unless two numbers have competed for a place.

    The order of other members differs from process to process, and `hash_seeds` sees to that.
    """
    slots = max(8, (set.__sizeof__(items) - type(items).__basicsize__) // 16)
    numbers = [hash(item) % slots for item in set.__iter__(items) if type(item) is not str]
    if len(set(numbers)) < len(numbers):
        raise Opaque(set)
    return reader_for(type(items))(items)


@cache
def frames_are_readable() -> bool:
    """Whether this Python shows where a suspended loop has got to. Without that, frames that
    look equal might not be."""

    def loops() -> Any:
        for items in ([0, 0], (0, 0), "aa"):
            for _ in items:
                yield
        for _ in range(2):
            _ = 0
            yield

    generator, keys = loops(), Keys(Habits())
    try:
        return len({keys.of([generator], {}, 1000) for _ in generator}) == 8
    except Opaque:
        return False
