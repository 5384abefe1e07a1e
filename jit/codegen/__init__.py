"""A scheduled graph to the text of a Python function."""

from .emitter import generate

__all__ = ["generate"]
