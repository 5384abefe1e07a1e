"""The source of a scenario's code: of its functions, and of what ran before it was declared."""

import ast
import linecache
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.util import resolve_name
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from .libraries import is_known

Function = ast.FunctionDef | ast.AsyncFunctionDef
Namespace = dict[str, Any]
_Definition = Function | ast.ClassDef


class Piece(NamedTuple):
    node: ast.AST
    file: str
    # The globals, if it has run already. Otherwise it can be watched as it runs.
    ran_in: Namespace | None = None

    def nodes(self) -> list[ast.AST]:
        return _nodes(self.node)


def parent_of(node: ast.AST) -> ast.AST | None:
    return getattr(node, "parent", None)


def function_around(node: ast.AST | None) -> Function | None:
    while node is not None and not isinstance(node, Function):
        node = parent_of(node)
    return node


@lru_cache(maxsize=4096)
def _nodes(root: ast.AST) -> list[ast.AST]:
    """All but annotations, where `set[str]` makes no set."""
    found = [root]
    for node in found:
        skipped = getattr(node, "annotation", None) or getattr(node, "returns", None)
        for child in ast.iter_child_nodes(node):
            if child is not skipped:
                vars(child)["parent"] = node
                found.append(child)
    return found


@lru_cache(maxsize=4096)
def _names(root: ast.AST) -> frozenset[str]:
    return frozenset(getattr(n, "id", None) or getattr(n, "attr", "") for n in _nodes(root)) - {""}


def _tree(file: str) -> ast.Module:
    return _parse("".join(linecache.getlines(file)), file)


@lru_cache(maxsize=64)
def _parse(text: str, file: str) -> ast.Module:
    try:
        return ast.parse(text, file)
    except (SyntaxError, ValueError):  # It has been saved again since it was run.
        return ast.Module([], [])


@lru_cache(maxsize=64)
def _functions(tree: ast.Module) -> dict[tuple[str, int], list[ast.AST]]:
    found: dict[tuple[str, int], list[ast.AST]] = {}
    for node in _nodes(tree):
        if isinstance(node, Function | ast.Lambda):
            first = [*getattr(node, "decorator_list", ()), node][0]
            found.setdefault((getattr(node, "name", "<lambda>"), first.lineno), []).append(node)
    return found


def pieces_of(code: CodeType) -> list[Piece]:
    """A function's definition, or each lambda of its line. Nothing, if the source is lost."""
    nodes = _functions(_tree(code.co_filename)).get((code.co_name, code.co_firstlineno), ())
    return [Piece(node, code.co_filename) for node in nodes]


class History:
    """Gathers the statements that gave some globals their values, in whichever module."""

    def __init__(self) -> None:
        self.pieces: dict[ast.AST, Piece] = {}
        self._seen: set[tuple[int, str, bool]] = set()
        # So that their ids stay their own.
        self._kept: list[Namespace] = []

    def add(self, namespace: Namespace, names: Iterable[str], *, called: bool = False) -> None:
        """Unless `called`, the bodies of the functions that are named have yet to run."""
        file = str(namespace.get("__file__") or "")
        if not file or is_known(namespace.get("__name__")) or "site-packages" in file:
            return
        names = list(names)
        for name in names:
            if name in namespace and (key := (id(namespace), name, called)) not in self._seen:
                self._seen.add(key)
                ran = called or hasattr(type(namespace[name]), "cache_info")
                for statement in _origins(_tree(file), name):
                    self._add_statement(statement, name, namespace, ran)
            if isinstance(module := namespace.get(name), ModuleType):
                rest = (each for each in names if each != name)
                self.add(vars(module), rest, called=called)

    def add_nonlocals(self, function: FunctionType, values: Namespace) -> None:
        """What the functions around this one did to the nonlocals that it was given."""
        namespace = function.__globals__ | values
        self._kept.append(namespace)
        for piece in pieces_of(function.__code__) if "__file__" in namespace else ():
            node = piece.node
            while outer := function_around(parent_of(node)):
                node, pending, seen = outer, list(values), set(values)
                for name in pending:
                    for statement in _origins(outer, name):
                        self._add_statement(statement, name, namespace, False)
                        if not isinstance(statement, _Definition):
                            pending += sorted(_names(statement) - seen)
                            seen |= _names(statement)

    def _add_statement(self, node: ast.stmt, name: str, namespace: Namespace, ran: bool) -> None:
        for each in _nodes(node) if not isinstance(node, _Definition) or ran else ():
            if isinstance(each, ast.ImportFrom):
                path = resolve_name(
                    "." * each.level + (each.module or ""), namespace.get("__package__")
                )
                wanted = [name if alias.name == "*" else alias.name for alias in each.names]
                if each is node:
                    wanted = [a.name for a in each.names if a.asname == name] or [name]
                if path in sys.modules:
                    self.add(vars(sys.modules[path]), wanted, called=ran or each is not node)
        for part in [node] if ran else _run_at_once(node):
            if part not in self.pieces:
                self.pieces[part] = Piece(part, str(namespace["__file__"]), namespace)
                self.add(namespace, _names(part), called=True)


def _run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of a statement that run when it does."""
    if isinstance(node, Function):
        yield from filter(None, [*node.decorator_list, *node.args.defaults, *node.args.kw_defaults])
    elif isinstance(node, ast.ClassDef):
        yield from node.bases
        for statement in node.body:
            yield from _run_at_once(statement)
    else:
        yield node


@lru_cache(maxsize=4096)
def _origins(tree: ast.Module | Function, name: str) -> list[ast.stmt]:
    """The statements of a module or function that may bind a name, or change what it holds."""
    functions = {each.name: each for each in tree.body if isinstance(each, Function)}
    is_data = not any(isinstance(each, _Definition) and each.name == name for each in tree.body)

    def changes(node: ast.AST, entered: frozenset[str]) -> bool:
        for each in _nodes(node):
            if isinstance(each, ast.Name) and each.id == name:
                holder = parent_of(each)
                outer = parent_of(holder) if holder else None
                stored = any(isinstance(getattr(n, "ctx", 0), ast.Store) for n in (each, holder))
                if stored or (is_data and isinstance(getattr(outer, "parent", 0), ast.Expr)):
                    return True
                if is_data and isinstance(holder, ast.Call) and isinstance(outer, ast.Expr):
                    return True
            elif isinstance(each, ast.alias) and (each.asname or each.name) in (name, "*"):
                return True
            elif isinstance(each, ast.Call):
                callee = getattr(each.func, "id", "")
                if callee in functions.keys() - entered and changes(
                    functions[callee], entered | {callee}
                ):
                    return True
        return False

    return [
        each
        for each in tree.body
        if (each.name == name if isinstance(each, _Definition) else changes(each, frozenset()))
    ]
