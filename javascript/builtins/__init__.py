"""Built-in functions, runtime functions and intrinsics. Importing a module registers its own."""

from . import arrays, assertions, intrinsics, numbers, objects, runtime, shell, strings
from .registry import BUILTINS, RUNTIME, Builtin

__all__ = [
    "BUILTINS",
    "RUNTIME",
    "Builtin",
    "arrays",
    "assertions",
    "intrinsics",
    "numbers",
    "objects",
    "runtime",
    "shell",
    "strings",
]
