"""Explicit search in numpy, a level at a time."""
