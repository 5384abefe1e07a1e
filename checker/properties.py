"""A scenario's `always` and `at_end`, as tables from the cells that they read to a verdict.

Which cells those are is learned too. A property that has looked only at some cells gives the same
answer wherever those hold the same values, so each combination is tried once.
"""

from collections.abc import Sequence
from typing import Literal

from ..actors.properties import breach
from .model import Model, Stop
from .python.lasting import PROPERTIES
from .python.libraries import Refusal

When = Literal["always", "at_end"]


def fault(model: Model, when: When, state: Sequence[int]) -> Stop | None:
    """How a state fails the properties of one kind, if it does."""
    isolation, build = model.isolation, model.isolation.common
    if not (properties := getattr(build.process, when)):
        return None
    if (key := (when, model.watched_values(state))) in model.judged:
        return model.judged[key]
    model.pulse()
    try:
        found = isolation.run(build, breach, properties, lambda name: model.value_in(state, name))
        stop = found and Stop("invariant", 0, f"{found.name} at {found.at}")
    except Refusal:
        raise
    except Exception:  # The stepped driver will raise it again, after the schedule to here.
        stop = Stop("exception", 0, when)
    isolation.verify(PROPERTIES, build)
    model.judged[(when, model.watched_values(state))] = stop
    return stop


def watched_variables(model: Model) -> list[int]:
    return [len(model.names) + cell for cell in sorted(model.watched)]
