"""How to read each of Python's own types, and the few of its libraries' that are known whole."""

import builtins
import gc
import sys
import types
import warnings
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from enum import Enum
from functools import lru_cache
from itertools import chain
from operator import length_hint
from struct import pack
from typing import Any, TypeAlias

from msgspec import Struct, structs

from ...actors.endpoint import Endpoint
from ...actors.process import Mutex, ThreadSpec, Variable
from ...actors.thread import Thread
from ...protocol.values import Blob
from .libraries import home_of, is_known

# These are their own tokens. Every other token is a tuple, or an object compared by identity.
ATOMS = frozenset({type(None), int, str})
SUSPENDED = {types.CoroutineType: "cr", types.GeneratorType: "gi", types.AsyncGeneratorType: "ag"}

# Python fills these in when it pleases, and they change nothing that a class does.
_CLASS_MACHINERY = frozenset(
    """_abc_impl __annotations__ __annotations_cache__ __dataclass_params__ __orig_bases__
    __parameters__ __slotnames__ __msgspec_cache__ _value2member_map_""".split()  # noqa: SIM905
)


class Opaque(Exception):
    def __init__(self, kind: type) -> None:
        self.kind = kind


class Leaf(tuple[Any, ...]):
    """A token that stands for a whole object."""

    __slots__ = ()


UNSET = Leaf(("unset",))
Reader: TypeAlias = Callable[[Any], list[Any] | Leaf]


def is_native(kind: type) -> bool:
    """Whether a class is written in C."""
    immutable, heap = 1 << 8, 1 << 9
    if kind.__flags__ & immutable or not kind.__flags__ & heap:
        return True
    return isinstance(vars(kind).get("__new__"), types.BuiltinFunctionType)


@lru_cache(maxsize=1024)
def slots_of(kind: type) -> list[Any]:
    members = (member for base in kind.__mro__ for member in vars(base).values())
    return [
        member
        for member in members
        if isinstance(member, types.MemberDescriptorType) and member.__name__ != "__weakref__"
    ]


def read_slot(slot: Any, obj: object) -> Any:
    try:
        return slot.__get__(obj)
    except AttributeError:
        return UNSET


def opaque(obj: Any) -> list[Any]:
    raise Opaque(type(obj))


def flat(items: Iterable[tuple[Any, Any]]) -> list[Any]:
    return list(chain.from_iterable(items))


@lru_cache(maxsize=256)
def _one(size: int | None) -> int | None:
    """The same object each time, since a watch looks at identity first."""
    return size


def _by_value(obj: Hashable) -> Leaf:
    return Leaf((type(obj), obj))


def by_repr(obj: object) -> Leaf:
    return Leaf((type(obj), repr(obj)))


def read_outlet(obj: object) -> Leaf:
    return Leaf((type(obj), "outlet"))


def read_bound_logger(logger: Any) -> list[Any]:
    own = vars(logger)
    processors = [each for each in own.get("_processors") or () if not is_known(home_of(each))]
    context = own.get("_context", own.get("_initial_values"))
    wrapped = own.get("_logger")
    if is_known(home_of(wrapped)):
        wrapped = Leaf((type(wrapped), getattr(wrapped, "name", None)))
    return [read_outlet(logger), context, wrapped, *processors]


def read_generic(hint: Any) -> list[Any] | Leaf:
    """Two classes of one name print alike."""
    classes = [getattr(hint, "__origin__", None), *getattr(hint, "__args__", ())]
    return [by_repr(hint), *classes] if any(classes) else by_repr(hint)


def _descriptor(descriptor: Any) -> list[Any] | Leaf:
    if is_native(owner := descriptor.__objclass__) or _is_a_librarys(owner):
        return Leaf((descriptor,))
    if descriptor.__name__ in ("__dict__", "__weakref__"):  # Every class has these.
        return Leaf((descriptor.__qualname__,))
    return [descriptor.__name__, owner]


def read_referents(obj: Any) -> list[Any]:
    return [type(obj), *gc.get_referents(obj)]


def _pickled(obj: Any) -> list[Any]:
    """What pickling would keep, which shows an iterator's position, and what it refers to."""
    try:
        recipe = obj.__reduce_ex__(4)
    except Exception:
        raise Opaque(type(obj)) from None
    streams = [list(stream) for stream in recipe[3:5] if stream is not None]
    # A dictionary's iterator pickles as a copy, which would hide the dictionary itself.
    sources = [each for each in gc.get_referents(obj) if isinstance(each, dict | set)]
    return [type(obj), *recipe[1:3], *streams, *sources]


def _itertool(obj: Any) -> list[Any]:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return [*_pickled(obj), *gc.get_referents(obj)]


def _file(file: Any) -> Leaf:
    if file.closed:
        return Leaf((type(file), "closed"))
    if file.readable() and not any(file is stream for stream in (sys.stdout, sys.stderr)):
        raise Opaque(type(file))
    return read_outlet(file)


def read_exception(error: Any) -> list[Any]:
    trail, link = [], error.__traceback__
    while link is not None:
        trail.append((link.tb_frame.f_code, link.tb_lasti))
        link = link.tb_next
    kind: type = type(error)
    slots = [read_slot(slot, error) for slot in slots_of(kind)]
    links = [error.__cause__, error.__context__, Leaf(trail)]
    written = getattr(error, "characters_written", None) if isinstance(error, OSError) else None
    return [type(error), error.args, vars(error), *links, *slots, written]


def _dict(mapping: dict[Any, Any]) -> list[Any] | Leaf:
    # The table of modules leads to everything. Those that code names are followed instead.
    return Leaf(("sys.modules",)) if mapping is sys.modules else flat(dict.items(mapping))


def _cell(cell: types.CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _function(function: types.FunctionType) -> list[Any] | Leaf:
    module = function.__globals__.get("__name__")
    if function.__closure__ is None and is_known(module) and "<" not in function.__qualname__:
        return Leaf((function,))
    # Asking for its attributes or its annotations by name would create them.
    outer = id(function.__globals__), id(vars(builtins))
    tables = [t for t in gc.get_referents(function) if type(t) is dict and id(t) not in outer]
    return [
        *(function.__code__, module, function.__name__, function.__qualname__, function.__doc__),
        *(function.__defaults__, *flat(item for table in tables for item in table.items())),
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
    defaults = [getattr(d, "factory", d) for d in getattr(kind, "__struct_defaults__", ())]
    return [
        kind.__name__,
        kind.__qualname__,
        type(kind),
        *kind.__bases__,
        *flat(members),
        *defaults,
    ]


def _is_a_librarys(kind: type) -> bool:
    if kind.__flags__ & 1 << 8:  # Nobody can change it.
        return True
    if not is_known(kind.__module__) or "<" in kind.__qualname__:
        return False
    # A class that `exec` or `make_dataclass` makes claims a module that does not hold it.
    outermost = kind.__qualname__.partition(".")[0]
    return is_native(kind) or hasattr(sys.modules.get(kind.__module__), outermost)


def _member(member: Enum) -> list[Any]:
    own = [item for item in vars(member).items() if item[0] not in ("_inverted_", "__objclass__")]
    return [type(member), *flat(own)]


def _struct(struct: Struct) -> list[Any]:
    return [type(struct), *structs.astuple(struct), getattr(struct, "__dict__", None)]


def locals_of(frame: types.FrameType) -> dict[str, Any]:
    """Before Python 3.13 a frame keeps a copy of its locals, which would keep them all alive."""
    named = dict(snapshot := frame.f_locals)
    if type(snapshot) is dict:
        code = frame.f_code
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            snapshot.pop(name, None)
    return named


def _suspended(obj: Any) -> list[Any]:
    """Where a coroutine or a generator stands, and all that its frame holds."""
    frame = getattr(obj, f"{SUSPENDED[type(obj)]}_frame")
    if frame is None:
        return []
    snapshot, named = frame.f_locals, locals_of(frame)
    # The collector sees the value stack too, where loops keep their iterators. It skips unbound
    # locals, so their names say which value is which.
    held = [each for each in gc.get_referents(obj) if each is not frame and each is not snapshot]
    held += snapshot.values() if type(snapshot) is dict else ()  # What `exec` has assigned.
    if sys.version_info >= (3, 15):
        held += _loop_indices(obj, frame.f_code)
    return [Leaf((frame.f_lasti, *sorted(named))), *held]


def _loop_indices(suspended: object, code: types.CodeType) -> list[int]:
    """From Python 3.15, a loop over a sequence keeps a tagged index, which the collector skips.

    A history cannot stand in for it, or a spin loop inside a `for` would never repeat a state. The
    frame is part of the object, and its one pointer into itself is the top of its stack.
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


READERS: dict[type, Reader] = {
    Leaf: lambda leaf: leaf,
    **dict.fromkeys([bool, types.CodeType, Blob, Mutex], _by_value),
    **dict.fromkeys([type(None), type(...), type(NotImplemented)], by_repr),
    **dict.fromkeys([types.GenericAlias, types.UnionType], read_generic),
    range: lambda span: Leaf((range, span.start, span.stop, span.step)),
    **dict.fromkeys([types.BuiltinFunctionType, types.MethodWrapperType], _builtin),
    **dict.fromkeys(SUSPENDED, _suspended),
    bytes: lambda data: Leaf((bytes, bytes.hex(data))),
    float: lambda number: Leaf((float, pack("d", number))),
    complex: lambda number: Leaf((complex, pack("dd", number.real, number.imag))),
    int: lambda number: [int.__index__(number)],
    str: lambda text: [str.__str__(text)],
    object: lambda sentinel: [],
    slice: lambda part: [part.start, part.stop, part.step],
    tuple: lambda items: list(tuple.__iter__(items)),
    list: list.copy,
    set: lambda items: [_one(set.__sizeof__(items)), *set.__iter__(items)],
    frozenset: lambda items: list(frozenset.__iter__(items)),
    deque: lambda items: [_one(items.maxlen), *deque.__iter__(items)],
    dict: _dict,
    types.CellType: _cell,
    types.FunctionType: _function,
    types.MethodType: lambda method: [method.__func__, method.__self__],
    Variable: lambda variable: Leaf((Variable, variable.cell)),
}

_DESCRIPTORS = (
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.WrapperDescriptorType),
    *(types.MethodDescriptorType, types.ClassMethodDescriptorType),
)
FAMILIES: list[tuple[Any, Reader]] = [
    (type, _class),
    (types.ModuleType, lambda module: Leaf((module,))),
    (_DESCRIPTORS, _descriptor),
    # The checker keys a thread's own state itself.
    ((Endpoint, Thread), lambda thread: Leaf(("thread",))),
    (ThreadSpec, lambda spec: Leaf(("thread", spec.name))),
    (Enum, _member),
    (Struct, _struct),
]


def _each(package: str, names: str, reader: Reader) -> dict[tuple[str, str], Reader]:
    return {(package, name): reader for name in names.split()}


# By name, so that nothing is imported only to be listed.
BY_NAME: dict[tuple[str, str], Reader] = {
    **_each(
        "builtins",
        """list_iterator list_reverseiterator tuple_iterator str_iterator str_ascii_iterator
        bytes_iterator bytearray_iterator range_iterator longrange_iterator iterator set_iterator
        callable_iterator dict_keyiterator dict_valueiterator dict_itemiterator odict_iterator
        dict_reversekeyiterator dict_reversevalueiterator dict_reverseitemiterator
        enumerate reversed zip map filter bytearray""",
        _pickled,
    ),
    **_each(
        "builtins",
        """property staticmethod classmethod mappingproxy dict_keys dict_values dict_items super
        odict_keys odict_values odict_items coroutine_wrapper async_generator_asend
        async_generator_athrow anext_awaitable""",
        read_referents,
    ),
    **_each("collections", "OrderedDict _deque_iterator _deque_reverse_iterator", _pickled),
    **_each("collections", "_tuplegetter", _pickled),
    ("collections", "defaultdict"): lambda d: [d.default_factory, *flat(dict.items(d))],
    **_each("datetime", "date time datetime timedelta timezone", _pickled),
    **_each("io", "StringIO BytesIO", _pickled),
    **_each("io", "TextIOWrapper BufferedWriter", _file),
    **_each("itertools", "chain combinations cycle islice permutations product", _itertool),
    ("itertools", "count"): lambda counter: [repr(counter)],
    ("itertools", "repeat"): lambda again: [length_hint(again, -1), *read_referents(again)],
    **_each("operator", "attrgetter itemgetter methodcaller", _pickled),
    **_each("thread", "lock RLock", lambda lock: [repr(lock).partition(" at 0x")[0]]),
    **_each("weakref", "ProxyType CallableProxyType", lambda proxy: [proxy.__repr__.__self__]),
    ("weakref", "ReferenceType"): lambda reference: [reference(), reference.__callback__],
    ("builtins", "frozendict"): lambda table: flat(table.items()),
    ("builtins", "sentinel"): lambda mark: [mark.__name__, *read_referents(mark)],
    ("functools", "KeyWrapper"): read_referents,
    ("json", "Scanner"): lambda scanner: [scanner.strict, *read_referents(scanner)],
    ("array", "array"): lambda items: [items.typecode, items.tobytes()],
    ("contextvars", "ContextVar"): lambda variable: [
        variable.get(UNSET),
        *read_referents(variable),
    ],
    ("decimal", "Decimal"): by_repr,
    ("functools", "partial"): lambda call: [call.func, call.args, call.keywords, vars(call)],
    ("functools", "_lru_cache_wrapper"): read_referents,
    ("random", "Random"): lambda generator: [generator.getstate()],
    ("re", "Pattern"): lambda pattern: Leaf(("pattern", pattern.pattern, pattern.flags)),
    ("re", "Match"): lambda m: [m.re, m.string, m.pos, m.endpos, m.regs, m.lastindex],
    ("struct", "Struct"): lambda packer: [packer.format],
    ("thread", "_local"): lambda local: [local.__dict__],
    ("types", "SimpleNamespace"): lambda namespace: [vars(namespace)],
}
