"""Built-in functions, runtime functions and intrinsics. Importing a module registers its own."""

from . import (  # noqa: F401
    arrays,
    assertions,
    attributes,
    classes,
    intrinsics,
    numbers,
    objects,
    probe,
    runtime_functions,
    shell,
    spreading,
    status,
    strings,
)
from .registry import BUILTINS, RUNTIME

__all__ = ["BUILTINS", "RUNTIME"]
