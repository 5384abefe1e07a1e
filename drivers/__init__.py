"""What runs the actors: by a seed, on an event loop, by a script, or from a trace."""
