"""A scenario: a function that declares threads on an isolate, with its parameters."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, overload

from msgspec import Struct, ValidationError, convert

from ..protocol.cells import Cell
from ..protocol.errors import InputError, ScenarioError, unknown
from ..protocol.marking import MARKING_PROTECTIONS, WORKLIST
from ..protocol.orders import weakenings
from ..protocol.values import Value, frozen
from ..protocol.versions import DEFAULT, NodeLike, Version, version_named
from .faults import located
from .isolate import Isolate
from .process import Process

# What `--without` can remove from the compilers.
PROTECTIONS = {
    "unparked-scope": "the compile job's UnparkedScopeIfOnBackground",
    "safepoint-poll": "the poll before each bytecode",
    "parked-wait": "parking while a guard waits",
    "recursive-guard": "the guard's depth counter",
    "map-updater-guard": "the compiler's hold of map_updater_access",
    "boilerplate-guard": "the compiler's hold of boilerplate_migration_access",
    "whole-tree-lock": "one hold for all maps when slack tracking ends",
    "dependency-check": "validation of dependencies at commit",
}
ALL_PROTECTIONS = PROTECTIONS | MARKING_PROTECTIONS

MAX_STEPS = 1_000_000

Declare = Callable[..., None]
REQUIRED: Any = inspect.Parameter.empty


class Parameter(Struct, frozen=True):
    name: str
    default: Any
    annotation: Any

    @property
    def choices(self) -> tuple[Value, ...]:
        """Every value that it can have, or nothing if there is no end to them."""
        if get_origin(self.annotation) is Literal:
            return get_args(self.annotation)
        return (False, True) if self.annotation is bool else ()

    def accept(self, value: object, *, text: bool = False) -> Value:
        """Check a value, or convert the `text` of a command line."""
        if self.choices and self.annotation is not bool:
            by_text = {str(choice): choice for choice in self.choices}
            if str(value) not in by_text:
                raise unknown(f"value of {self.name}", str(value), by_text)
            return by_text[str(value)]
        if text and self.annotation not in (bool, int, float, str):
            return frozen(_literal(str(value)))
        if self.annotation in (bool, int, float, str):
            try:
                return convert(value, self.annotation, strict=not text)
            except ValidationError:
                expected = self.annotation.__name__
                raise InputError(f"parameter {self.name} takes {expected}, not {value!r}") from None
        return frozen(value)


def _literal(text: str) -> object:
    from ast import literal_eval

    try:
        return literal_eval(text)
    except (ValueError, SyntaxError):
        return text


class Scenario:
    """`source` is the text that traces identify it by, if that is not its Python file.

    `node` is its default version, and `max_steps` its default step limit. `check` uses
    `check_params` as defaults, and `search_params` too unless it only samples.
    """

    def __init__(
        self,
        declare: Declare,
        *,
        name: str | None = None,
        source: str | None = None,
        node: NodeLike = DEFAULT,
        max_steps: int = MAX_STEPS,
        check_params: Mapping[str, Value] | None = None,
        search_params: Mapping[str, Value] | None = None,
    ) -> None:
        if not callable(declare):
            raise InputError(f"a scenario is a function of an Isolate, not {declare!r}")
        self.declare = declare
        self.name: str = name or getattr(declare, "__name__", "scenario")
        self.__name__ = self.name
        self.__doc__ = declare.__doc__
        self.source = source
        self.version = version_named(node)
        self.max_steps = max_steps
        self.check_params = dict(check_params or {})
        self.search_params = dict(search_params or {})
        self.builtin = False
        # What to type to name it, when it came from the command line.
        self.reference: str | None = None
        if inspect.iscoroutinefunction(declare):
            raise ScenarioError(
                f"scenario {self.name} must be a plain `def`; its threads are async"
            )

    def __call__(self, isolate: Isolate, /, **params: Any) -> None:
        """Declare its threads on an isolate, as part of another scenario or of a live test."""
        self.declare(isolate, **params)

    def __repr__(self) -> str:
        return f"<Scenario {self.name}>"

    @property
    def summary(self) -> str:
        return inspect.cleandoc(self.__doc__ or "").partition("\n")[0]

    @property
    def file(self) -> Path | None:
        code = getattr(inspect.unwrap(self.declare), "__code__", None)
        return Path(code.co_filename) if code and Path(code.co_filename).is_file() else None

    @cached_property
    def source_hash(self) -> str:
        source = self.source
        if source is None:
            source = self.file.read_text("utf-8-sig", "replace") if self.file else ""
        return text_hash(source)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        declared = list(inspect.signature(self.declare).parameters.values())
        if not declared:
            raise ScenarioError(f"scenario {self.name} must take an Isolate as its first argument")
        return {
            p.name: Parameter(p.name, p.default, self._annotation(p))
            for p in declared[1:]
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        }

    def _annotation(self, parameter: inspect.Parameter) -> Any:
        annotation = parameter.annotation
        if isinstance(annotation, str):
            try:
                return eval(annotation, getattr(self.declare, "__globals__", {}))
            except NameError:
                return Any
        if annotation is parameter.empty and type(parameter.default) in (bool, str):
            return type(parameter.default)
        return annotation

    def parameter(self, name: str) -> Parameter:
        if name not in self.parameters:
            raise unknown(f"parameter of {self.name}", name, self.parameters)
        return self.parameters[name]

    def configure(
        self,
        params: Mapping[str, object] | None = None,
        without: Iterable[str] | str | None = None,
        node: NodeLike | None = None,
    ) -> "Setup":
        values = {name: self.parameter(name).accept(v) for name, v in (params or {}).items()}
        for name, parameter in self.parameters.items():
            if name not in values and parameter.default is REQUIRED:
                raise InputError(f"scenario {self.name} needs a value for its parameter {name}")
        version = self.version if node is None else version_named(node)
        return Setup(self, values, protections(without), version)


def text_hash(source: str) -> str:
    return sha256(source.encode()).hexdigest()[:16]


def protections(without: Iterable[str] | str | None) -> frozenset[str]:
    names = [without] if isinstance(without, str) else list(without or ())
    for name in names:
        if name not in ALL_PROTECTIONS and not weakenings([name]):
            raise unknown("protection", name, ALL_PROTECTIONS)
    return frozenset(names)


class Setup(Struct, frozen=True):
    """A scenario with its options: all that is needed to build it afresh."""

    scenario: Scenario
    given: dict[str, Value]
    without: frozenset[str]
    version: Version = DEFAULT

    @property
    def params(self) -> dict[str, Value]:
        """Every parameter's value, leaving out defaults that a log cannot hold."""
        values = {}
        for name, parameter in self.scenario.parameters.items():
            try:
                values[name] = frozen(self.given.get(name, parameter.default))
            except ScenarioError:
                continue
        return values

    def protections(self) -> list[str]:
        """Those worth removing in turn: the marker's if there is a graph, else the compilers'."""
        has_graph = any(Cell.of(cell).name == WORKLIST for cell in self.build().cells)
        return list(MARKING_PROTECTIONS if has_graph else PROTECTIONS)

    def step_limit(self, wanted: int | None) -> int:
        """The limit that was asked for, or else the scenario's own."""
        limit = self.scenario.max_steps if wanted is None else wanted
        if limit < 1:
            raise InputError(f"the step limit must be at least 1, not {limit}")
        return limit

    def build(self, isolate: Isolate | None = None) -> Process:
        isolate = isolate or Isolate(Process(self.without, self.version))
        process = isolate.process
        try:
            self.scenario.declare(isolate, **self.given)
        except (Exception, SystemExit) as error:
            raise located(error) from error.__cause__
        if not process.threads:
            raise ScenarioError(
                f"scenario {self.scenario.name} adds no thread; "
                "use `isolate.main` or `isolate.background`"
            )
        process.sealed = True
        return process


@overload
def scenario(declare: Declare, **options: Any) -> Scenario: ...


@overload
def scenario(**options: Any) -> Callable[[Declare], Scenario]: ...


def scenario(
    declare: Declare | None = None, **options: Any
) -> Scenario | Callable[[Declare], Scenario]:
    """Mark a function of an Isolate as a scenario. Its other arguments are its parameters.

    The options are those of `Scenario`.
    """
    return partial(Scenario, **options) if declare is None else Scenario(declare, **options)
