"""The built-in scenarios."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..actors.scenario import Scenario

# Each is the function of that name, with underscores, in the module of that name.
BUILTINS = (
    "maglev",
    "stress",
)


def builtin(name: str) -> "Scenario":
    identifier = name.replace("-", "_")
    found: Scenario = getattr(import_module(f"{__name__}.{identifier}"), identifier)
    found.name = found.reference = name
    found.builtin = True
    return found
