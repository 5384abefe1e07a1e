"""A verdict does not depend on the order of a set, or it says that this was only tested."""

import os
import runpy
import subprocess
import sys
from textwrap import indent

import pytest

import safepoint as sp
from safepoint.checker import hash_seeds, search
from safepoint.checker.keys import key_of
from safepoint.checker.python.isolation import Isolation
from safepoint.checker.python.sets import is_numeric
from safepoint.loading import load


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def write(body, top="", declared=""):
        file = tmp_path / "model.py"
        file.write_text(
            f"import safepoint as sp\n{top}\n@sp.scenario\ndef model(isolate):\n"
            f"{indent(declared, '  ')}\n  @isolate.main\n  async def main(thread):\n"
            f"    s = {{'a', 'b', 'c'}}\n    await thread.poll()\n{indent(body, '    ')}\n"
        )
        return file

    return write


@pytest.fixture
def two_seeds(monkeypatch):
    for module in (hash_seeds, search):
        monkeypatch.setattr(module, "SEEDS", (1, 2))


@pytest.mark.parametrize(
    "body",
    [
        "assert 'a' in s and len(s) == 3 and s != {'a'}, f'only {s}'",
        "s.add('d'); s.discard('a'); s |= {'e'}; s -= {'b'}; s.update(['f'])",
        "assert sorted(s - {'a'} | set('xy')) == list('bcxy')",
        "assert min(s) < max(s) and sum(len(x) for x in s) == 3 and all(x < 'z' for x in s)",
        "assert {x.upper() for x in s}.isdisjoint(s) and sorted(list(s))",
        "n = 0\nfor x in s:\n  if x != 'a':\n    n += 1\n  assert x\nassert n == 2",
        "def more(old: set[str]):\n  return old | {'z'}\nassert 'z' in more(s)",
        "print(s)",
        "d = dict(a=1, b=2)\nassert list(d.keys())[0] in s and not d.keys() - s",
        "t = set()\nfor x in s: t.add(x * 2)\nfor x in t: assert len(x) == 2",
        "ring = []; ring.append(ring)\nassert {len(ring)}",
    ],
)
def test_uses_that_cannot_see_the_order_are_proved_in_this_process(write, body):
    result = sp.check(write(body))

    assert result.exhaustive and "hash seeds" not in result.coverage


@pytest.mark.parametrize(
    "body",
    [
        "assert next(iter({f'w{n}' for n in range(40)})) != 'w5'",
        "if await thread.choose(12) == 7: first = next(iter(s))",
        "t = {0}; t.clear(); t |= dict(a=1, b=2).keys()\nfirst = next(iter(t))",
        "first = s.pop()",
        "def make(): return set(s)\nassert next(iter(make()))",
        "d = dict(a=1, b=2, c=3)\nassert list(d.keys() - {'c'})[0]",
        "first, *rest = s",
        "order = [x for x in s]; assert order[0]",
        "order = [*s - {'a'}]",
        "assert ''.join(s) != 'cab'",
        "for first in s: break",
        "order = []\nfor x in s: order.append(x)\nassert order[0]",
        "box = {'names': s}\nassert next(iter(box['names']))",
        "text = f'{s}'",
        "def head(items): return list(items)[0]\nhead(s)",
        "assert hash('a') % 1000",
    ],
)
def test_taking_the_order_is_refused_at_its_line(write, body):
    with pytest.raises(sp.ScenarioError, match=r"model.py:1[01] uses .* PYTHONHASHSEED.* Use "):
        sp.check(write(body))


@pytest.mark.parametrize(
    "declared",
    [
        "first = list({'a', 'b'})[0]",
        "@isolate.at_end\ndef last(state): assert next(iter({'a', 'b'})) == 'a'",
    ],
)
def test_a_declaration_or_a_property_cannot_take_the_order_either(write, declared):
    with pytest.raises(sp.ScenarioError, match="uses the order of a set"):
        sp.check(write("pass", declared=declared))


@pytest.mark.parametrize("as_file", [True, False])
@pytest.mark.parametrize(
    "top",
    [
        "ORDER = list({'a', 'b'})",
        "def names(): return list({'a', 'b'})\nORDER = names()",
        "ORDER = []\ndef fill(): ORDER.extend({'a', 'b'})\nfill()",
        "ORDER = []\nfor x in {'a', 'b'}: ORDER.append(x)",
        "from ordered_names import NAMES as ORDER",
        "import ordered_names\nORDER = ordered_names.NAMES",
    ],
)
def test_an_order_taken_on_import_is_refused(write, tmp_path, monkeypatch, top, as_file):
    (tmp_path / "ordered_names.py").write_text("NAMES = tuple({'a', 'b'})")
    monkeypatch.delitem(sys.modules, "ordered_names", raising=False)
    file = write("assert ORDER[0] == 'a'", top)

    with pytest.raises(sp.ScenarioError, match="uses the order of a set"):
        sp.check(file if as_file else runpy.run_path(file)["model"])


def test_an_order_taken_by_the_function_around_a_scenario_is_refused():
    names = {"a", "b"}
    order = list(names)

    async def body(thread):
        assert order[0] == "a"

    with pytest.raises(sp.ScenarioError, match="uses the order of a set"):
        sp.check(lambda isolate: isolate.background(body))


def test_an_order_that_the_scenario_never_sees_is_no_matter(write):
    result = sp.check(write("assert 'a' in KNOWN", "KNOWN = {'a', 'b'}\nOTHER = list(KNOWN)"))

    assert result.exhaustive and "hash seeds" not in result.coverage


@pytest.mark.parametrize(
    "body",
    [
        "for x in s: pass\nlast = x",
        "for x in s:\n  if x > 'a': break",
        "order = list(s); order.sort(); assert order[0] == 'a'",
        "found = []\nfor x in s: found.append(x)\nassert sorted(found)[0] == 'a'",
        "text = ''\nfor x in s: text += x",
        "first = min(s, key=len)",
        "box = [s]",
        "known = dict.fromkeys('abc', 1)\nassert any(known[x] for x in s)",
        "t = set()\nfor x in s:\n  if not t: t.add(x)",
        "seen = []\nany(seen.append(x) for x in s)",
        "while s: s.pop()",
    ],
)
def test_what_is_neither_proved_nor_refused_says_that_it_was_tested(write, body, monkeypatch):
    monkeypatch.setattr(search, "compare_hash_seeds", lambda *arguments: None)

    assert "is tested, not proved" in sp.check(write(body)).coverage


def test_a_sound_loop_passes_under_other_seeds(write, two_seeds):
    result = sp.check(write("sizes = {}\nfor x in s: sizes[x] = 1\nassert len(sizes) == 3"))

    assert result.exhaustive
    assert "(model.py:11) is tested, not proved: the search passed under 2 more" in result.coverage


@pytest.mark.parametrize("seed", ["0", "2"])
def test_threads_that_merge_under_one_seed_only_are_refused(write, seed):
    file = write(
        "pick = 'a'\nif await thread.choose(12) == 7:\n  pick = min({'a', 'b'}, key=len)\n"
        "await thread.poll()\nif await thread.choose(12) == 10: assert pick == 'a'"
    )
    words = [sys.executable, "-c", "from safepoint.cli import main; main()", "check", file]

    done = subprocess.run(
        words, env=os.environ | {"PYTHONHASHSEED": seed}, cwd=file.parent, capture_output=True
    )

    assert (done.returncode, b"changes with PYTHONHASHSEED" in done.stderr) == (2, True)


def test_equal_sets_in_different_orders_are_different_values():
    # Which pair competes for a place depends on the hash of None, so there are several.
    pairs = [(frozenset([n, n + 8, None]), frozenset([n + 8, n, None])) for n in range(8)]
    one, other = next((a, b) for a, b in pairs if list(a) != list(b))

    assert one == other and key_of(one) != key_of(other)


def test_removing_protections_costs_no_other_process():
    setup = load("marking").configure({}, ["on-hold", "root-rescan"], None)

    assert Isolation(setup).sets.doubt is None


def test_a_list_that_holds_itself_is_judged_by_the_rest():
    ring = [1]
    ring.append(ring)

    assert is_numeric(ring) and not is_numeric([ring, "a"])
