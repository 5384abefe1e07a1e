import os

import pytest

import safepoint as sp
from safepoint.traces.files import write_file


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out"
    write_file(path, "old ✓\n")

    def pieces():
        yield b"new"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_file(path, pieces())

    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("out", "old ✓\n".encode())]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_not_overwritten_under_another_name(tmp_path, link):
    source = tmp_path / "in"
    source.write_text("input")
    link(source, tmp_path / "out")

    with pytest.raises(sp.InputError, match="is the input"):
        write_file(tmp_path / "out", "output", inputs=[source])

    assert source.read_text() == "input"


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    private, link = tmp_path / "private", tmp_path / "link"
    private.touch(0o600)
    link.symlink_to(private)

    write_file(link, "new")

    assert (link.is_symlink(), private.read_text()) == (True, "new")
    assert private.stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_file_that_output_is_redirected_to_is_added_to(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("earlier", file=log, flush=True)
        write_file(f"/dev/fd/{log.fileno()}", "new\n")
        print("later", file=log)

    assert (tmp_path / "log").read_text() == "earlier\nnew\nlater\n"


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(sp.InputError, match="cannot write"):
        write_file(tmp_path, "text")
