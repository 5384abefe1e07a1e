"""Real Node: its thread dumps and its trace events."""
