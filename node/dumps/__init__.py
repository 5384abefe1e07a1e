"""Thread dumps of hung processes: read them, and say who waits for whom."""
