"""Figures and predictions from a trace, in one pass over it."""
