"""Scripted schedules: hold a thread, step it, and look at the state in between."""
