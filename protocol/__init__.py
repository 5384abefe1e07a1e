"""Messages and the pure rules that answer them. No I/O and no `async`."""

VERSION = "0.2.0"
