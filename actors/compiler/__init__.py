"""The compiler thread: its broker, its dependencies and the life of a job."""

from .broker import JSHeapBroker
from .dispatcher import Compilers
from .job import TIER_OF_PHASE
from .pool import CompilerPool
from .queues import Queues

__all__ = ["TIER_OF_PHASE", "CompilerPool", "Compilers", "JSHeapBroker", "Queues"]
