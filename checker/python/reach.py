"""Everything that a thread's code can get at, other than through a message."""

import dis
import gc
import sys
from collections.abc import Collection, Container, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from itertools import repeat
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ...actors.faults import is_library
from ...protocol.errors import ScenarioError
from .parts import ATOMS, Leaf, Opaque, is_trusted, package_of, reader_for

MAX_OBJECTS = 200_000

# Code that uses one of these may touch a global that it never names.
_REFLECTION = frozenset(
    {"globals", "vars", "getattr", "setattr", "eval", "exec", "__dict__", "__globals__"}
)
_ABSENT = Leaf(("absent",))


class Refusal(ScenarioError):
    """The threads are not functions of their replies, so no verdict on them could be trusted."""


class Bindings:
    """The globals of one module that some thread names."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.names: dict[str, None] = {}
        self.whole = False

    def watched(self) -> Collection[str]:
        return [n for n in self.namespace if not _is_special(n)] if self.whole else self.names

    def values(self) -> list[Any]:
        return list(map(self.namespace.get, self.watched(), repeat(_ABSENT)))

    def items(self) -> list[tuple[str, Any]]:
        return list(zip(self.watched(), self.values(), strict=True))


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
        # For each (module, name), who uses it.
        self.users: dict[tuple[int, str], list[str]] = {}
        self.codes: dict[CodeType, None] = {}
        # Library functions, classes and modules that the user's code holds.
        self.libraries: list[tuple[Any, str]] = []
        self._skip = skip
        self._follow_globals = follow_globals

    def explore(self, owner: str, roots: list[tuple[Any, str]]) -> None:
        stack = roots[::-1]
        names: dict[str, None] = {}
        modules: dict[ModuleType, None] = {}
        while stack:
            while stack:
                self._visit(owner, stack, names, modules)
            # A module can be passed anywhere, so any name in the code may be its attribute.
            for module in modules:
                stack += self._bind(owner, vars(module), names)

    def _visit(
        self,
        owner: str,
        stack: list[tuple[Any, str]],
        names: dict[str, None],
        modules: dict[ModuleType, None],
    ) -> None:
        obj, label = stack.pop()
        if type(obj) in ATOMS or id(obj) in self._skip:
            return
        known = self.found.get(id(obj))
        if known and (owner in known.owners or len(known.owners) > 1):
            return
        try:
            parts = reader_for(type(obj))(obj)
        except Opaque:
            # Its own state is hidden, but it may still lead to something that is shared.
            parts = [] if hasattr(type(obj), "keyed_by_history") else gc.get_referents(obj)
        if isinstance(parts, Leaf):
            if self._follow_globals:
                self._note_leaf(obj, label, modules)
            return
        if known:
            known.owners.append(owner)
        elif len(self.found) < MAX_OBJECTS:
            self.found[id(obj)] = Found(obj, label, owner)
        else:
            raise Refusal(
                f"{owner} can reach more than {MAX_OBJECTS:,} Python objects, through `{label}`, "
                "which is too many to watch for changes behind the messages"
            )
        stack += [(part, label) for part in parts if type(part) not in ATOMS]
        if type(obj) is FunctionType:
            stack += zip(obj.__closure__ or (), obj.__code__.co_freevars, strict=True)
            if self._follow_globals and not is_trusted(obj.__globals__.get("__name__")):
                stack += self._enter(owner, obj, names)

    def _note_leaf(self, obj: Any, label: str, modules: dict[ModuleType, None]) -> None:
        if isinstance(obj, ModuleType):
            if is_library(obj.__name__):
                return
            modules[obj] = None
        self.libraries.append((obj, label))

    def _enter(
        self, owner: str, function: FunctionType, names: dict[str, None]
    ) -> list[tuple[Any, str]]:
        codes = list(_nested(function.__code__))
        self.codes.update(dict.fromkeys(codes))
        used = dict.fromkeys(name for code in codes for name in code.co_names)
        names.update(used)
        reached = self._bind(owner, function.__globals__, used)
        if not _REFLECTION.isdisjoint(used) or "modules" in used or "import_module" in used:
            texts = [c for code in codes for c in code.co_consts if type(c) is str]
            names.update(dict.fromkeys(texts))
            reached += [(sys.modules[text], text) for text in texts if text in sys.modules]
            if "__name__" in used and (own := sys.modules.get(function.__module__)):
                reached.append((own, function.__module__))
        package = function.__globals__.get("__package__")
        for code in codes:
            reached += [(m, m.__name__) for m in _imported(code, package)]
        return reached

    def _bind(
        self, owner: str, namespace: dict[str, Any], names: dict[str, None]
    ) -> list[tuple[Any, str]]:
        bindings = self.bindings.setdefault(id(namespace), Bindings(namespace))
        if not is_trusted(namespace.get("__name__")) and not _REFLECTION.isdisjoint(names):
            bindings.whole = True
            names = dict.fromkeys(bindings.watched())
        fresh = []
        for name in names:
            users = self.users.setdefault((id(namespace), name), [])
            if owner not in users and len(users) < 2 and not _is_special(name):
                users.append(owner)
                bindings.names[name] = None
                fresh.append((namespace.get(name), name))
        return fresh

    def pause_points(self) -> list[str]:
        """The names that the code passes to `pause_point` as literals."""
        points: dict[str, None] = {}
        for code in self.codes:
            if "pause_point" in code.co_names:
                steps = [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]
                for load, argument, call in zip(steps, steps[1:], steps[2:], strict=False):
                    if load.argval == "pause_point" and "CALL" in call.opname:  # noqa: SIM102
                        if argument.opname == "LOAD_CONST":
                            points[argument.argval] = None
        return list(points)


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@lru_cache(maxsize=256)
def _import_statements(code: CodeType) -> list[tuple[str, tuple[str, ...]]]:
    if dis.opmap["IMPORT_NAME"] not in code.co_code[::2]:
        return []
    steps = [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]
    return [
        ("." * level.argval + step.argval, members.argval or ())
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False)
        if step.opname == "IMPORT_NAME"
    ]


def _imported(code: CodeType, package: str | None) -> list[ModuleType]:
    """The modules that `import` statements inside a function would bring in."""
    modules = []
    for name, members in _import_statements(code):
        joint = "" if name.endswith(".") else "."
        for target in (name, package_of(name), *(name + joint + m for m in members)):
            with suppress(ImportError, ValueError, TypeError):
                modules.append(import_module(target, package))
    return modules
