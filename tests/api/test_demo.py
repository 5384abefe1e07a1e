import re
import runpy
import shlex
from pathlib import Path

import pytest

from safepoint.cli import main

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


@pytest.mark.parametrize("width", [80, 120])
def test_the_demo_tells_its_story_in_two_screens_and_its_next_steps_work(
    width, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setattr("sys.argv", ["demo.py"])

    runpy.run_path(str(DEMO), run_name="__main__")
    shown = capsys.readouterr().out

    story = (
        r"\n1\. .* Unpark .*\n2\. .* poll .*\n3\. .*\.map .*\n4\. .* discarded.*matches the rules"
    )
    assert re.search(story, shown, re.DOTALL)
    assert len(shown.splitlines()) <= 66
    assert max(map(len, shown.splitlines())) <= width
    statuses = []
    for command in re.findall(r"^  safepoint (.*)", shown, re.MULTILINE):
        with pytest.raises(SystemExit) as end:
            main(shlex.split(command))
        statuses.append(end.value.code or 0)
    assert statuses == [0, 0, 1, 0]
