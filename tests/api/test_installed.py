"""A separate project, with only the built wheel and the test runners installed."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
ROOMS = SETUP["package-dir"]
EXAMPLE = re.compile(r"^```python\n(# (test_\w+\.py)\n.*?)^```$", re.MULTILINE | re.DOTALL)
MARK = "pytestmark = pytest.mark.asyncio"

SCENARIO = """
import actors, protocol, traces
import safepoint as sp

@sp.scenario
def mine(isolate):
    @isolate.main
    async def main(thread):
        await thread.collect()
        return actors.OWNER, protocol.OWNER, traces.OWNER
"""

# The runner's options, the example's mark, and how many tests that makes.
RUNNERS = {
    "strict": (["--asyncio-mode=strict", "-p", "no:anyio"], MARK, 8),
    "auto": (["--asyncio-mode=auto"], "", 8),
    "anyio": (["-p", "no:asyncio"], "pytestmark = pytest.mark.anyio", 11),
    "xdist": (["-n", "2"], MARK, 8),
}


def run(words, folder):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "PYTHON"))}
    done = subprocess.run(
        words, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("installed")
    # Built from a copy, since a build leaves files beside its source.
    for name in ROOMS.values():
        shutil.copytree(ROOT / name, scratch / "source" / name, ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, scratch / "source")
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    run([*pip, "wheel", "--no-deps", "./source"], scratch)
    venv.create(scratch / "venv")
    runners = ["pytest", "pytest-asyncio", "pytest-xdist", "trio"]
    install = ["--python", scratch / "venv", "install", "--no-compile"]
    run([*pip, *install, *scratch.glob("*.whl"), *runners], scratch)
    return scratch / "venv" / "bin"


def test_the_listed_packages_are_the_folders_that_hold_modules():
    """A folder that is left out would be missing from the wheel."""
    rooms = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"benchmarks", "tests"}
    in_tree = {
        ".".join([package, *module.parent.relative_to(ROOT / room).parts])
        for package, room in ROOMS.items()
        for module in (ROOT / room).rglob("*.py")
    }

    assert set(ROOMS.values()) == rooms
    assert sorted(SETUP["packages"]) == sorted(in_tree)


def test_the_wheel_works_in_a_project_of_its_own(programs, tmp_path):
    """One test, so that xdist builds and installs the wheel only once."""
    for name in ("actors", "drivers", "javascript", "node", "protocol", "traces"):
        (tmp_path / f"{name}.py").write_text(f"OWNER = 'my {name}'\n")
    (tmp_path / "my_scenario.py").write_text(SCENARIO)
    safepoint = programs / "safepoint"

    shown = run([safepoint, "run", "my_scenario.py", "--trace", "t.jsonl"], tmp_path)
    assert "'my actors'" in shown
    assert "Every event matches" in run([safepoint, "replay", "t.jsonl"], tmp_path)

    examples = EXAMPLE.findall((ROOT / "docs" / "testing.md").read_text("utf-8"))
    for runner, (options, mark, count) in RUNNERS.items():
        for source, name in examples:
            (tmp_path / name).write_text(source.replace(MARK, mark), "utf-8")
        command = [programs / "python", "-m", "pytest", "-q", "--strict-markers"]
        assert f"{count} passed" in run([*command, *options], tmp_path), runner

    shutil.copytree(ROOT / "tests" / "data" / "service", tmp_path / "service")
    assert "3 passed" in run([*command, "service_tests.py"], tmp_path / "service")
