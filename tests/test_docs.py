"""Runs the examples of the README and of each page of the manual, in order, in a scratch folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from installed import program

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SAVED_AS = re.compile(r"(?:#|//) (\S+\.(?:py|js|toml|ini))\n")
OPTIONAL_PROGRAMS = ("jq", "node", "dot")


def shell(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    return subprocess.run(
        command,
        shell=isinstance(command, str),
        cwd=folder,
        env=environment | {"PATH": path, "COLUMNS": "100"},
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=200,
    )


def run_console(block, folder):
    for example in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        command, _, shown = example.partition("\n")
        for name in OPTIONAL_PROGRAMS:
            if re.search(rf"(?:^|[|&;] )(?:\w+=\S+ )*{name} ", command):
                program(name)
        done = shell(command, folder)
        assert "Traceback" not in done.stdout, f"{command}\n{done.stdout}"
        assert shown.strip() or done.returncode in (0, 1), f"{command}\n{done.stdout}"
        rest = " ".join(done.stdout.split())
        for piece in re.split(r"\n|\.\.\.", shown):
            piece = " ".join(piece.split())
            assert piece in rest, f"{command}\ndoes not print: {piece}\n{done.stdout}"
            rest = rest[rest.index(piece) + len(piece) :]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_do_what_the_page_says(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "traces" / "samples", tmp_path / "traces" / "samples")
    for number, (language, block) in enumerate(BLOCK.findall(page.read_text("utf-8"))):
        if language == "console":
            run_console(block, tmp_path)
        elif saved := SAVED_AS.match(block):
            (tmp_path / saved[1]).write_text(block, "utf-8")
        elif language == "python":
            (tmp_path / f"example_{number}.py").write_text(block, "utf-8")
            done = shell([sys.executable, f"example_{number}.py"], tmp_path)
            assert done.returncode == 0, f"{block}\n{done.stdout}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_that_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text("utf-8")))

    assert [target for target in targets if not (page.parent / target).exists()] == []
