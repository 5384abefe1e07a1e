"""What a Python object is made of, as far as a thread could ever tell.

`reader_for(type)` gives a function from an object to its parts, and a `Leaf` where there are no
parts to look at. Whatever cannot be taken apart raises `Opaque`: it is never guessed at.
"""

import gc
import sys
import types
import warnings
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from enum import Enum
from functools import lru_cache
from io import TextIOWrapper
from itertools import chain
from operator import indexOf
from typing import Any, TypeAlias

from msgspec import Struct, structs

from ...actors.endpoint import Endpoint
from ...actors.faults import is_library
from ...actors.isolate import Isolate
from ...actors.process import Mutex, Process, ThreadSpec, Variable
from ...actors.thread import Thread
from ...protocol.values import Blob
from .dead_locals import dead_locals, plain_locals

# These are their own tokens. Every other token is a tuple, or an object compared by identity.
ATOMS = frozenset({type(None), int, str})

_TRUSTED_PACKAGES = sys.stdlib_module_names | {
    *("anyio", "msgspec", "structlog", "rich", "trio", "pytest", "_pytest", "typing_extensions")
}
# Immutable, apart from caches.
_CONSTANTS = frozenset(
    {"_struct", "pathlib", "re", "decimal", "fractions", "datetime", "uuid", "typing"}
)
# A thread writes to these, and learns nothing back.
_OUTLETS = frozenset({"logging", "structlog", "rich"})
_BY_REPR = frozenset({"count", "repeat", "lock", "RLock"})
_DESCRIPTORS = (
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.WrapperDescriptorType),
    *(types.MethodDescriptorType, types.ClassMethodDescriptorType),
)
_CLASS_MACHINERY = frozenset(
    """_abc_impl __annotations__ __annotations_cache__ __dataclass_fields__ __dataclass_params__
    __orig_bases__ __parameters__ __slotnames__ __struct_defaults__ __msgspec_cache__
    _value2member_map_""".split()  # noqa: SIM905
)
# Those whose pickled form and referents together show their whole state.
_ITERTOOLS = frozenset({"chain", "combinations", "cycle", "islice", "permutations", "product"})
_UNSET = ("unset",)


class Opaque(Exception):
    def __init__(self, kind: type) -> None:
        self.kind = kind


class Leaf(tuple[Any, ...]):
    """A token that stands for a whole object."""

    __slots__ = ()


Reader: TypeAlias = Callable[[Any], list[Any] | Leaf]


def package_of(module: object) -> str:
    return str(module).partition(".")[0]


@lru_cache(maxsize=4096)
def is_trusted(module: object) -> bool:
    """Whether a module is a library whose globals are no channel between threads."""
    if not isinstance(module, str):  # As in code that `exec` has run, and in some C metatypes.
        return False
    if is_library(module):
        return True
    if package_of(module) not in _TRUSTED_PACKAGES:
        return False
    # A user's module may have the name of a standard one that was never imported.
    file = getattr(sys.modules.get(module), "__file__", None)
    standard = package_of(module) in sys.stdlib_module_names
    return not (standard and file) or str(file).startswith(sys.base_prefix)


def _reader_for(kind: type) -> Reader:
    if kind in _READERS:
        return _READERS[kind]
    if getattr(kind, "keyed_by_history", False):
        return opaque
    for bases, reader in _FAMILIES:
        if issubclass(kind, bases):
            return reader
    package = package_of(kind.__module__)
    if is_trusted(kind.__module__) and package in _CONSTANTS:
        return lambda obj: Leaf((kind, repr(obj)))
    if package in _OUTLETS or kind.__name__ == "EncodedFile":
        return lambda obj: Leaf((kind, "outlet"))
    return _native(kind) if _is_native(kind) else _instance(kind)


reader_for: Callable[[type], Reader] = lru_cache(maxsize=1024)(_reader_for)


def _is_native(kind: type) -> bool:
    """Whether a class is written in C, and so may have state that no attribute shows."""
    immutable, heap = 1 << 8, 1 << 9
    if kind.__flags__ & immutable or not kind.__flags__ & heap:
        return True
    return isinstance(vars(kind).get("__new__"), types.BuiltinFunctionType)


def _instance(kind: type) -> Reader:
    slots = [
        slot
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for slot in vars(base).values()
        if isinstance(slot, types.MemberDescriptorType)
    ]
    base = next(base for base in kind.__mro__ if _is_native(base))
    inherited = None if base is object else _READERS.get(base) or _native(base)

    def read(obj: Any) -> list[Any]:
        parts = [kind, *(_slot(slot, obj) for slot in slots)]
        if kind.__dictoffset__:
            parts.append(object.__getattribute__(obj, "__dict__"))
        if inherited is not None:
            own = inherited(obj)
            parts += [own] if isinstance(own, Leaf) else own
        return parts

    return read


def _slot(slot: Any, obj: object) -> Any:
    try:
        return slot.__get__(obj)
    except AttributeError:
        return Leaf(_UNSET)


def _native(kind: type) -> Reader:
    name = kind.__name__
    if name in _BY_REPR:
        return lambda obj: [kind, repr(obj).partition(" at 0x")[0], *gc.get_referents(obj)]
    if name in _SHOWN_BY_REFERENTS:
        return lambda obj: [kind, *gc.get_referents(obj)]
    if name in _SPECIAL:
        return lambda obj: [kind, *_SPECIAL[name](obj)]
    if kind.__module__ == "itertools":
        return _itertool if name in _ITERTOOLS else opaque
    return _reduced


def _itertool(obj: Any) -> list[Any]:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return [*_reduced(obj), *gc.get_referents(obj)]


def _file(file: Any) -> list[Any] | Leaf:
    if not file.closed and "r" in getattr(file, "mode", "w"):
        raise Opaque(type(file))
    return Leaf((type(file), "outlet"))


def _reduced(obj: Any) -> list[Any]:
    """The state that pickling would keep: this is what shows an iterator's position."""
    try:
        recipe = obj.__reduce_ex__(4)
    except Exception:
        raise Opaque(type(obj)) from None
    if isinstance(recipe, str):
        return [type(obj), recipe, *gc.get_referents(obj)]
    streams = [list(stream) for stream in recipe[3:5] if stream is not None]
    # A dictionary's iterator pickles as a copy, which would hide the dictionary itself. An
    # exception pickles without its cause.
    source = [r for r in gc.get_referents(obj) if isinstance(r, dict | set | BaseException)]
    return [type(obj), *recipe[1:3], *streams, *source]


def opaque(obj: Any) -> list[Any]:
    raise Opaque(type(obj))


def _pairs(items: Iterable[tuple[Any, Any]]) -> list[Any]:
    return list(chain.from_iterable(items))


def _dict(mapping: dict[Any, Any]) -> list[Any] | Leaf:
    # The table of modules leads to everything. Those that code names are followed instead.
    return Leaf(("sys.modules",)) if mapping is sys.modules else _pairs(dict.items(mapping))


def _cell(cell: types.CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _function(function: types.FunctionType) -> list[Any] | Leaf:
    module = function.__globals__.get("__name__")
    if function.__closure__ is None and is_trusted(module) and "<" not in function.__qualname__:
        return Leaf((function,))
    return [
        *(function.__code__, module, function.__defaults__, function.__kwdefaults__),
        *_pairs(function.__dict__.items()),
        *(function.__closure__ or ()),
    ]


def _builtin(function: Any) -> list[Any] | Leaf:
    owner = function.__self__
    if owner is None or isinstance(owner, types.ModuleType):
        return Leaf((function,))
    return [function.__name__, owner]


def _class(kind: type) -> list[Any] | Leaf:
    if _is_a_librarys(kind):
        return Leaf((kind,))
    members = [
        (name, member)
        for name, member in vars(kind).items()
        # A subclass of a Protocol notes its inherited `__init__` when it is first called.
        if name not in _CLASS_MACHINERY and member is not object.__init__
    ]
    return [kind.__qualname__, *kind.__bases__, *_pairs(members)]


def _is_a_librarys(kind: type) -> bool:
    if not is_trusted(kind.__module__) or "<" in kind.__qualname__:
        return False
    # A class that `exec` or `make_dataclass` makes claims a module that does not hold it.
    outermost = kind.__qualname__.partition(".")[0]
    return _is_native(kind) or hasattr(sys.modules.get(kind.__module__), outermost)


def _member(member: Enum) -> list[Any]:
    own = [(name, value) for name, value in vars(member).items() if not _is_reserved(name)]
    return [type(member).__qualname__, member.name, member.value, *_pairs(own)]


def _is_reserved(name: str) -> bool:
    return name.startswith("_") and name.endswith("_")


def _suspended(prefix: str) -> Reader:
    def read(obj: Any) -> list[Any]:
        frame = getattr(obj, f"{prefix}_frame")
        if frame is None:
            return []
        named = frame.f_locals
        # The collector sees the value stack too, where loops keep their iterators. It skips
        # unbound locals, so their names say which value is which.
        held = [r for r in gc.get_referents(obj) if r is not frame and r is not named]
        if sys.version_info >= (3, 15):
            held += _loop_indices(obj, frame.f_code)
        if is_trusted(module := frame.f_globals.get("__name__")) and not is_library(str(module)):
            return [Leaf((frame.f_lasti, *named)), *held]
        try:
            return _without_dead_locals(frame.f_code, frame.f_lasti, named, held)
        except ValueError:  # The collector is not shown the locals of a frame that is running.
            raise Opaque(type(obj)) from None

    return read


def _loop_indices(suspended: object, code: types.CodeType) -> list[int]:
    """From Python 3.15, a loop over a sequence keeps a tagged index, which the collector skips.

    The frame is part of the object, and its one pointer into itself is the top of its stack.
    `frames_are_readable` tests that this still holds.
    """
    from ctypes import string_at

    start = id(suspended)
    words = memoryview(string_at(start, suspended.__sizeof__())).cast("P")
    for position, word in enumerate(words):
        if start < word <= start + words.nbytes:
            top = (word - start) // words.itemsize
            return [
                w for w in words[max(position + 2, top - code.co_stacksize) : top] if w & 3 == 3
            ]
    raise Opaque(type(suspended))


def _without_dead_locals(
    code: types.CodeType, offset: int, named: Mapping[str, Any], held: list[Any]
) -> list[Any]:
    dead = dead_locals(code, offset)
    values = []
    # Locals come before the stack, so taking the first match of each leaves the stack as it is.
    for name in plain_locals(code):
        if name in named:
            del held[indexOf(map(id, held), id(value := named[name]))]
            if hasattr(type(value), "__del__"):  # Overwriting it would run code.
                dead -= {name}
            if name not in dead:
                values.append(value)
    return [Leaf((offset, *(name for name in named if name not in dead))), *values, *held]


def _struct(struct: Struct) -> list[Any]:
    return [type(struct), *structs.astuple(struct), getattr(struct, "__dict__", None)]


def _by_value(obj: Hashable) -> Leaf:
    return Leaf((type(obj), obj))


def _by_repr(obj: object) -> Leaf:
    return Leaf((type(obj), repr(obj)))


_READERS: dict[type, Reader] = {
    Leaf: lambda leaf: leaf,
    bool: _by_value,
    bytes: _by_value,
    types.CodeType: _by_value,
    Blob: _by_value,
    Mutex: _by_value,
    float: _by_repr,
    complex: _by_repr,
    range: _by_repr,
    type(...): _by_repr,
    type(NotImplemented): _by_repr,
    types.GenericAlias: _by_repr,
    types.UnionType: _by_repr,
    int: lambda number: [int.__repr__(number)],
    str: lambda text: [str.__str__(text)],
    object: lambda sentinel: [],
    tuple: lambda items: list(tuple.__iter__(items)),
    list: list.copy,
    set: lambda items: list(set.__iter__(items)),
    frozenset: list,
    deque: lambda items: [items.maxlen, *deque.__iter__(items)],
    dict: _dict,
    TextIOWrapper: _file,
    types.CellType: _cell,
    types.FunctionType: _function,
    types.BuiltinFunctionType: _builtin,
    types.MethodType: lambda method: [method.__func__, method.__self__],
    types.MethodWrapperType: _builtin,
    types.CoroutineType: _suspended("cr"),
    types.GeneratorType: _suspended("gi"),
    types.AsyncGeneratorType: _suspended("ag"),
    Variable: lambda variable: Leaf((Variable, variable.cell)),
}

_FAMILIES: list[tuple[Any, Reader]] = [
    (type, _class),
    (types.ModuleType, lambda module: Leaf((module,))),
    (_DESCRIPTORS, lambda descriptor: Leaf(("descriptor", descriptor.__qualname__))),
    # The checker keys a thread's own state itself, and the rest of these never changes.
    ((Endpoint, Thread, ThreadSpec), lambda thread: Leaf(("thread", thread.name))),
    (Isolate, lambda isolate: Leaf(("isolate", isolate.suffix))),
    (Process, lambda process: Leaf(("process",))),
    (Enum, _member),
    (Struct, _struct),
]

# Types whose whole state is the objects that they refer to.
_SHOWN_BY_REFERENTS = frozenset(
    {
        *("property", "staticmethod", "classmethod", "mappingproxy", "_lru_cache_wrapper"),
        *("dict_keys", "dict_values", "dict_items", "coroutine_wrapper", "super"),
        *("async_generator_asend", "async_generator_athrow", "_tuplegetter"),
    }
)

_SPECIAL: dict[str, Callable[[Any], list[Any]]] = {
    "ReferenceType": lambda reference: [reference()],
    "ProxyType": lambda proxy: [proxy.__repr__.__self__],
    "CallableProxyType": lambda proxy: [proxy.__repr__.__self__],
    "ContextVar": lambda variable: [variable.get(Leaf(_UNSET))],
    "_local": lambda local: [local.__dict__],
    "Random": lambda generator: [generator.getstate()],
}
