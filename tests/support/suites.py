"""Running pytest on a suite of its own."""

import os
import shlex
import subprocess
import sys
from xml.etree import ElementTree


def run_pytest(folder, *arguments, **variables):
    """Each test's failure and error text, by name; empty if it passed."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    command = [sys.executable, "-m", "pytest", "--junitxml=report.xml", *arguments]
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment | variables,
        capture_output=True,
        text=True,
        timeout=60,
    )
    outcomes = {}
    for case in ElementTree.parse(folder / "report.xml").iter("testcase"):
        texts = "".join(f"{part.tag}: {part.text}" for part in case)
        outcomes[case.get("name")] = outcomes.get(case.get("name"), "") + texts
    return outcomes, done.stdout


def replay_words(text):
    """The arguments of the command that a failure prints."""
    return shlex.split(text.partition("To run exactly this schedule: ")[2].splitlines()[0])[1:]
