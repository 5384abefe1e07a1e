"""What a machine needs before a process on it can be looked into."""

import platform
import shutil

from ...protocol.errors import InputError

# The quickest first.
_DEBUGGERS = ("eu-stack", "gdb", "lldb")


def require_linux(what: str) -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise InputError(
            f"{what} works only on Linux on x86-64. Here, give `safepoint diagnose` the output of: "
            "lldb -p PID -b -o 'thread backtrace all'"
        )


def find_debugger() -> str:
    if name := next(filter(shutil.which, _DEBUGGERS), None):
        return name
    raise InputError(
        "reading native stacks takes eu-stack, gdb or lldb, and none is on PATH. "
        "Install the package elfutils, which has eu-stack: for example, apt install elfutils"
    )
