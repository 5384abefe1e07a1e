"""What import-linter's order of rooms, in pyproject.toml, leaves unsaid.

Imports inside a function or under TYPE_CHECKING count as any other.
"""

import tomllib
from pathlib import Path

import grimp
import pytest

from safepoint.protocol.graphs import find_cycle

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("safepoint", cache_dir=None)


def test_no_files_import_each_other_in_a_circle(graph):
    def imported_by(module):
        return sorted(graph.find_modules_directly_imported_by(module))

    assert find_cycle(sorted(graph.modules), imported_by) == []


def test_no_room_imports_from_api(graph):
    """The files of api/ install beside the rooms, so they make no layer of their own."""
    rooms = PROJECT["tool"]["setuptools"]["package-dir"].keys() - {"safepoint"}
    in_rooms = rooms.union(*map(graph.find_descendants, rooms))

    upwards = [
        (module, imported)
        for module in sorted(in_rooms)
        for imported in graph.find_modules_directly_imported_by(module) - in_rooms
    ]

    assert upwards == []
