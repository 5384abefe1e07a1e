"""Symbolic search: sets of states as binary decision diagrams."""
