"""Checking a scenario that names memory orders."""
