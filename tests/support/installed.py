"""Programs that some tests need and pip cannot install. A test that lacks one is skipped.

`.ci/run` installs them all, and there a skip is a failure.
"""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

NODE_VERSIONS = (20, 22, 24, 26)
TOOLS = Path(os.environ.get("SAFEPOINT_TOOLS") or Path.home() / ".cache" / "safepoint")


def program(name):
    """The path of a program that is on PATH."""
    return shutil.which(name) or pytest.skip(f"needs {name}")


@cache
def real_node(version):
    """The path of Node 24, say, or "18.15": the one that `.ci/run` installs, or that on PATH."""
    places = (TOOLS / f"node{version}" / "bin" / "node", "node")
    for path in filter(None, map(shutil.which, places)):
        if subprocess.check_output([path, "--version"], text=True).startswith(f"v{version}."):
            return str(path)
    pytest.skip(f"needs Node {version}")
