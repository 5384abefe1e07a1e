"""Optimised code, and the lists that throw it away when one of its assumptions breaks."""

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


class Code:
    __slots__ = ("blob", "dependencies", "entry", "function", "marked", "tier")

    def __init__(
        self, function: Optimizable, tier: str, blob: Blob, dependencies: tuple[Dependency, ...]
    ) -> None:
        self.function = function
        self.tier = tier
        self.blob = blob
        self.dependencies = dependencies
        self.entry: Any = None  # The executable form, once it has been linked.
        self.marked = False  # A frame of marked code deoptimises when control returns to it.
