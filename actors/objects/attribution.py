"""Gives an event the line of the algorithm that caused it, and not that of a helper.

While a script runs, its own line is already set as the source, and stays.
"""

from collections.abc import Callable
from sys import _getframe
from typing import Any, TypeVar

from ..endpoint import endpoint_of
from ..thread import Thread

T = TypeVar("T")


def for_caller(thread: Thread, operation: Callable[..., T], /, *args: Any, **values: Any) -> T:
    """Begin an operation as if from the nearest frame outside the calling file."""
    endpoint = endpoint_of(thread)
    if endpoint.source:
        return operation(*args, **values)
    frame = _getframe(1)
    helper = frame.f_code.co_filename
    while frame.f_code.co_filename == helper and frame.f_back:
        frame = frame.f_back
    endpoint.source = frame.f_code.co_filename, frame.f_lineno
    try:
        return operation(*args, **values)
    finally:
        endpoint.source = None
