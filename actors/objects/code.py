"""Optimised code, and the lists that throw it away when one of its assumptions breaks."""

from dataclasses import dataclass
from typing import Any, Protocol

from ...protocol.refs import Dependency
from ...protocol.values import Blob

TRANSITION_GROUP = "kTransitionGroup"
PROTOTYPE_CHECK_GROUP = "kPrototypeCheckGroup"
FIELD_CONST_GROUP = "kFieldConstGroup"
FIELD_TYPE_GROUP = "kFieldTypeGroup"
FIELD_REPRESENTATION_GROUP = "kFieldRepresentationGroup"
INITIAL_MAP_CHANGED_GROUP = "kInitialMapChangedGroup"
SITE_TRANSITION_CHANGED_GROUP = "kAllocationSiteTransitionChangedGroup"
PROPERTY_CELL_CHANGED_GROUP = "kPropertyCellChangedGroup"


class Optimizable(Protocol):
    """What a job compiles code for: a function, or the feedback that closures share."""

    name: str
    code: Any
    tiering_in_progress: bool


@dataclass(eq=False, slots=True)
class Code:
    function: Optimizable
    tier: str
    blob: Blob
    dependencies: tuple[Dependency, ...]
    entry: Any = None  # The executable form, once it has been linked.
    marked: bool = False  # A frame of marked code deoptimises when control returns to it.
