"""How a JavaScript exception, or a feature that is missing, travels through Python."""

from ..jit.js.values import Value


class Thrown(Exception):
    """A JavaScript exception. The first frame that it leaves fills in `place`."""

    def __init__(self, value: Value) -> None:
        self.value = value
        self.place: tuple[int, int] | None = None  # Line and column.


class EngineError(Thrown):
    """An error that the engine throws. Its object is made only if somebody catches it."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(None)
        self.kind = kind
        self.message = message


class Quit(Exception):
    """The script has asked to end."""


class Misuse(Exception):
    """The script cannot be run any further. It is bad input, and no `catch` can hide it."""


class Unsupported(Misuse):
    def __init__(self, what: str) -> None:
        super().__init__(f"unsupported built-in: {what}")


def type_error(message: str) -> EngineError:
    return EngineError("TypeError", message)


def range_error(message: str) -> EngineError:
    return EngineError("RangeError", message)


def uninitialized(name: str) -> EngineError:
    if name == "this":
        return EngineError(
            "ReferenceError",
            "Must call super constructor in derived class before accessing 'this' "
            "or returning from derived constructor",
        )
    return EngineError("ReferenceError", f"Cannot access '{name}' before initialization")
