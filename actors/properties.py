"""What a scenario asserts of its state as a whole: always, or at the end of a run."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from ..protocol.errors import ScenarioError
from ..protocol.values import Value
from ..traces.events import Entry, Site, declaration
from .faults import assertion_text, assertions, located, place, raised_at
from .process import Property, Variable

T = TypeVar("T")


class State:
    """What a property is handed. `state[variable]` is the variable's latest value."""

    __slots__ = ("_value_of",)

    def __init__(self, value_of: Callable[[str], Value]) -> None:
        self._value_of = value_of

    def __getitem__(self, variable: Variable[T]) -> T:
        if not isinstance(variable, Variable):
            raise ScenarioError(f"a state is indexed by a variable, not by {variable!r}")
        return self._value_of(variable.cell)  # type: ignore[no-any-return]

    def __setitem__(self, variable: object, value: object) -> None:
        raise ScenarioError("a property only looks at the state, and must not change it")


class Breach(NamedTuple):
    """A property that has failed."""

    name: str
    at: str
    text: str

    def __str__(self) -> str:
        return f"the property {self.name} fails at {self.at}: {self.text}"

    def entry(self) -> Entry:
        return declaration("breach", property=self.name, at=self.at, text=self.text)


def breach(properties: Iterable[Property], value_of: Callable[[str], Value]) -> Breach | None:
    """The first of these properties that fails, given each cell's value."""
    for holds in properties:
        name = getattr(holds, "__name__", "property")
        try:
            result = holds(State(value_of))
        except assertions() as error:
            return Breach(name, place(raised_at(error) or _site(holds)), assertion_text(error))
        except (Exception, SystemExit) as error:
            raise located(error) from error.__cause__
        if result is False:
            return Breach(name, place(_site(holds)), "it returned False")
    return None


def _site(holds: Property) -> Site:
    code = getattr(holds, "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else ("", 0)
