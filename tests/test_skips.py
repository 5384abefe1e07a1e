import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SKIPS = {
    "test_call.py": "def test(): pytest.skip('no tool')",
    "test_mark.py": "@pytest.mark.skipif(True, reason='no tool')\ndef test(): pass",
    "test_module.py": "pytest.importorskip('no_such_module')",
    "test_sound.py": "def test(): pass",
}


@pytest.mark.parametrize(
    ("setting", "status", "summary"),
    [("", 0, "1 passed, 3 skipped"), ("1", 1, "1 failed, 1 passed, 2 errors")],
)
def test_each_kind_of_skip_fails_only_when_ci_says_so(tmp_path, setting, status, summary):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    for name, source in SKIPS.items():
        (tmp_path / name).write_text(f"import pytest\n{source}\n")

    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env=os.environ | {"FAIL_ON_SKIP": setting, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )

    assert (done.returncode, summary in done.stdout) == (status, True), done.stdout
