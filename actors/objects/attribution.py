"""Gives an event the line of the algorithm that caused it, and not that of a helper."""

from __future__ import annotations

from collections.abc import Callable
from sys import _getframe
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from ..thread import Thread

T = TypeVar("T")


def for_caller(thread: Thread, operation: Callable[..., T], /, *args: Any, **values: Any) -> T:
    """Begin an operation as if from the nearest frame outside the calling file."""
    if thread.source:
        return operation(*args, **values)
    frame = _getframe(1)
    helper = frame.f_code.co_filename
    while frame.f_code.co_filename == helper and frame.f_back:
        frame = frame.f_back
    thread.source = frame.f_code.co_filename, frame.f_lineno
    try:
        return operation(*args, **values)
    finally:
        thread.source = None
