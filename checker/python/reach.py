"""Everything that a thread's code can get at, other than through a message.

The walk follows each object's parts. From a function it follows the globals that its code names,
and since a module can be passed anywhere, any name in the code may be a module's attribute.
"""

import gc
import sys
from collections.abc import Collection, Container, Iterator
from contextlib import suppress
from importlib import import_module
from itertools import repeat
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ...actors.faults import is_library
from ...actors.process import IsolateData, Process
from .bytecode import REFLECTION, nested, usage_of
from .caches import contents_of, dispatch_cache_of, is_plain_cache
from .libraries import Refusal, is_known, is_test_session
from .parts import is_ours, reader_for
from .readers import ATOMS, UNSET, Leaf, Opaque

MAX_OBJECTS = 200_000
CODE_OF_A_PROCESS = ("rules", "always", "at_end")

# Python's own entries in a namespace. Some lead to the whole interpreter.
_MACHINERY = frozenset(
    {"__builtins__", "__loader__", "__spec__", "__warningregistry__", "__annotations__", "__dict__"}
)


class Bindings:
    """Some names in the namespace of a module, or of a library's class or function."""

    def __init__(self, namespace: Any) -> None:
        self.namespace = namespace
        # Who uses each.
        self.names: dict[str, list[str]] = {}
        self.whole = False

    def watched(self) -> Collection[str]:
        return [n for n in self.namespace if n not in _MACHINERY] if self.whole else self.names

    def values(self) -> list[Any]:
        return list(map(self.namespace.get, self.watched(), repeat(UNSET)))


class Found:
    __slots__ = ("label", "obj", "owners")

    def __init__(self, obj: Any, label: str, owner: str) -> None:
        self.obj = obj
        # The name in the user's code that leads to it.
        self.label = label
        # Two are enough to know that it is shared, and to say by whom.
        self.owners = [owner]


class Reach:
    """Walks from each owner's roots. With `follow_globals` it enters the modules' globals too."""

    def __init__(self, skip: Container[int] = (), *, follow_globals: bool) -> None:
        self.found: dict[int, Found] = {}
        self.bindings: dict[int, Bindings] = {}
        # The users' functions, and every name in their code.
        self.functions: list[Found] = []
        self.codes: dict[CodeType, None] = {}
        self.names: set[str] = set()
        self.assigned: set[str] = set()
        # The libraries' functions, classes and modules that those can get at.
        self.libraries: dict[int, Any] = {}
        self._skip = skip
        self._harmless: set[int] = set()
        self._follow_globals = follow_globals

    def explore(self, owner: str, roots: list[tuple[Any, str]]) -> None:
        self._owner, self._stack = owner, roots[::-1]
        self._used: dict[str, None] = {}
        self._stored: set[str] = set()
        self._holders: dict[Any, None] = {}
        while self._stack:
            while self._stack:
                self._visit(*self._stack.pop())
            for holder in self._holders:
                self._bind(holder, vars(holder), self._attributes(holder))
        self.names.update(self._used)
        self.assigned |= self._stored

    def _visit(self, obj: Any, label: str) -> None:
        if type(obj) in ATOMS or id(obj) in self._skip or id(obj) in self._harmless:
            return
        found = self.found.get(id(obj))
        if found and (self._owner in found.owners or len(found.owners) > 1):
            return
        kind: type = type(obj)
        if is_test_session(kind):
            raise Refusal(
                f"{self._owner} can reach pytest's {kind.__name__}, through `{label}`. It "
                "leads to the whole test session, which cannot be watched for changes. Take what "
                "the threads need from it before the check, and read what it captured afterwards."
            )
        parts = _leads(obj)
        if isinstance(parts, Leaf):
            self.libraries[id(obj)] = obj
            if self._follow_globals and isinstance(obj, ModuleType | FunctionType | type):
                self._holders[obj] = None
            return
        if found:
            found.owners.append(self._owner)
        elif len(self.found) < MAX_OBJECTS:
            self.found[id(obj)] = found = Found(obj, label, self._owner)
        else:
            raise Refusal(
                f"{self._owner} can reach more than {MAX_OBJECTS:,} Python objects, through "
                f"`{label}`, which is too many to watch for changes behind the messages"
            )
        self._stack += [(part, label) for part in parts if type(part) not in ATOMS]
        if type(obj) is FunctionType:
            self._harmless.add(id(dispatch_cache_of(obj)))
            self._stack += zip(obj.__closure__ or (), obj.__code__.co_freevars, strict=True)
            if self._follow_globals and not is_known(obj.__globals__.get("__name__")):
                self.functions.append(found)
                self._enter(obj)

    def _enter(self, function: FunctionType) -> None:
        codes = list(nested(function.__code__))
        self.codes.update(dict.fromkeys(codes))
        used = dict.fromkeys(name for code in codes for name in code.co_names)
        self._used.update(used)
        self._stored.update(name for code in codes for name in usage_of(code).stored)
        self._bind(function.__globals__, function.__globals__, used)
        if not REFLECTION.isdisjoint(used):
            texts = [text for code in codes for text in code.co_consts if type(text) is str]
            self._used.update(dict.fromkeys(texts))
            self._stored.update(texts)
            texts += [function.__module__] * ("__name__" in used)
            self._stack += [(sys.modules[text], text) for text in texts if text in sys.modules]
        package = function.__globals__.get("__package__")
        for code in codes:
            self._stack += [(module, module.__name__) for module in _imported(code, package)]

    def _attributes(self, holder: Any) -> Collection[str]:
        if isinstance(holder, ModuleType) and not is_library(holder.__name__):
            return self._used
        if isinstance(holder, type) and holder.__flags__ & 1 << 8:
            return ()
        # Its own code and constants are the library's business, unless a thread replaces them.
        own = vars(holder)
        added = (n for n in self._used if n in own and not is_known(type(own[n]).__module__))
        data = (n for n in self._used if isinstance(own.get(n), list | dict | set))
        return sorted({*self._stored, *added, *data})

    def _bind(self, holder: object, namespace: Any, names: Collection[str]) -> None:
        if not names:
            return
        key = id(namespace if type(namespace) is dict else holder)
        bindings = self.bindings.setdefault(key, Bindings(namespace))
        is_users = "__builtins__" in namespace and not is_known(namespace.get("__name__"))
        if is_users and not REFLECTION.isdisjoint(names):
            bindings.whole = True
            names = [*names, *bindings.watched()]
        for name in names:
            if name not in _MACHINERY:
                users = bindings.names.setdefault(name, [])
                if self._owner not in users and len(users) < 2:
                    users.append(self._owner)
                    self._stack.append((namespace.get(name), name))


def _leads(obj: Any) -> list[Any] | Leaf:
    """The objects that this one leads to."""
    if is_plain_cache(obj):
        return contents_of(obj)
    try:
        parts = reader_for(type(obj))(obj)
    except Opaque:
        # Its own state is hidden, but it may still lead to something that is shared.
        return [] if is_ours(type(obj)) else gc.get_referents(obj)
    # These belong to those who may run them, and not to all who can see the isolate.
    if isinstance(obj, IsolateData):
        return [part for part in parts if part is not obj.tasks]
    if isinstance(obj, Process):
        return [part for name, part in vars(obj).items() if name not in CODE_OF_A_PROCESS]
    return parts


def _imported(code: CodeType, package: str | None) -> Iterator[ModuleType]:
    """The modules that `import` statements inside a function would bring in."""
    for name, members in usage_of(code).imports:
        joint = "" if name.endswith(".") else "."
        for target in (name, name.partition(".")[0], *(name + joint + m for m in members)):
            with suppress(ImportError, ValueError, TypeError):
                yield import_module(target, package)
