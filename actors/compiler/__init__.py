"""The compiler thread: its broker, its dependencies and the life of a job."""
