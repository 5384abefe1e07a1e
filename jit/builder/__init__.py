"""Bytecode and feedback to an SSA graph, for both tiers and all models."""

from .assembler import Policy
from .function import build_graph

__all__ = ["Policy", "build_graph"]
