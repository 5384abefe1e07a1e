import sys
import textwrap

import pytest
from two_threads import TEMPLATE

import safepoint as sp


@pytest.fixture
def check(tmp_path):
    def check(module="", body="", write="pass", read="pass", **options):
        path = tmp_path / "case.py"
        path.write_text(
            TEMPLATE.format(
                module=module,
                body=textwrap.indent(body, " " * 4),
                write=textwrap.indent(write, " " * 8),
                read=textwrap.indent(read, " " * 8),
            )
        )
        return sp.check(path, **options)

    (tmp_path / "neighbour.py").write_text("flag = False\ndef set():\n  global flag; flag = True")
    yield check
    sys.modules.pop("neighbour", None)
    sys.path.remove(str(tmp_path))
