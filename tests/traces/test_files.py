import gzip
import os
import subprocess
import sys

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


def safepoint(*words, folder, stdin=b"", file_bytes=None):
    limit = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({file_bytes}, {file_bytes}))\n"
    code = f"{limit if file_bytes else ''}from safepoint.cli import main; main()"
    command = [sys.executable, "-B", "-c", code, *words]
    return subprocess.run(command, cwd=folder, input=stdin, capture_output=True, timeout=60)


@pytest.mark.parametrize(
    "command",
    ["run stress --trace old.jsonl", "view old.jsonl -o old.html", "copy maglev new.py"],
)
def test_a_full_disk_changes_nothing(tmp_path, command):
    pytest.importorskip("resource")
    sp.run("stress", seed=1, trace=tmp_path / "old.jsonl")
    (tmp_path / "old.html").write_text("old")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    done = safepoint(*command.split(), folder=tmp_path, file_bytes=1000)

    assert (done.returncode, done.stderr.startswith(b"safepoint: cannot write")) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_replaced_trace_keeps_its_mode_and_leaves_nothing_behind(tmp_path):
    path = tmp_path / "run.jsonl"
    sp.run("stress", seed=1, trace=path)
    path.chmod(0o600)

    sp.run("stress", seed=2, trace=path)

    assert (sp.replay(path).seed, path.stat().st_mode & 0o777) == (2, 0o600)
    assert list(tmp_path.iterdir()) == [path]


def test_a_dash_is_standard_input_and_output(tmp_path):
    sp.run("stress", trace=tmp_path / "run.jsonl.gz")
    trace = (tmp_path / "run.jsonl.gz").read_bytes()
    words = ["export", "-", "-o", "-", "--format", "mermaid"]

    assert safepoint(*words, folder=tmp_path, stdin=trace).stdout.startswith(b"sequenceDiagram")
    assert safepoint(*words, "--json", folder=tmp_path).stdout.startswith(b'{"error": "--json')
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("read", [sp.replay, sp.analyze, sp.diagnose])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(b"x\n" * (1 << 19)) * 1000, "200 times its size"),
        ("{}".encode("utf-16"), "not UTF-8"),
        ("{}".encode("utf-16-le"), "not UTF-8"),
    ],
    ids=["bomb", "UTF-16", "UTF-16 with no mark"],
)
def test_every_reader_refuses_alike(tmp_path, read, content, cause):
    (tmp_path / "file").write_bytes(content)

    with pytest.raises(sp.InputError, match=cause):
        read(tmp_path / "file")


def test_a_dump_has_a_limit_on_lines():
    with pytest.raises(sp.InputError, match="500,000 lines"):
        sp.diagnose(text="a\n" * 500_001)


def test_a_deeply_nested_value_is_viewed(tmp_path):
    path = tmp_path / "run.jsonl"
    sp.run("stress", trace=path)
    path.write_text(path.read_text().replace('"now":0', f'"now":{"[" * 600}{"]" * 600}', 1))

    assert sp.view(path, tmp_path / "page.html").ok


def test_an_input_is_not_overwritten_through_a_redirection(tmp_path):
    log = tmp_path / "log"
    sp.run("stress", trace=log)
    log.write_bytes(before := b"a host's line\n" + log.read_bytes())
    command = [sys.executable, "-c", "from safepoint.cli import main; main()", "view", "-", "-o"]

    with log.open("rb") as stdin:
        done = subprocess.run([*command, log], stdin=stdin, capture_output=True, timeout=60)

    assert (b"is the input" in done.stderr, log.read_bytes()) == (True, before)
