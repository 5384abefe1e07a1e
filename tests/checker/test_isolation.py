"""No false `ok`: what threads do behind the messages is refused, and what is harmless is not."""

import sys
import textwrap

import pytest

import safepoint as sp

TEMPLATE = """
import collections, contextvars, dataclasses, datetime, enum, functools, io, itertools, logging
import os, pathlib, queue, random, secrets, sys, threading, time, types, uuid
import safepoint as sp
{module}

@sp.scenario
def scenario(isolate):
    x = isolate.variable("x", 0, atomic=True)
{body}

    @isolate.background
    async def writer(thread):
        await thread.read(x)
{write}

    @isolate.background
    async def reader(thread):
        await thread.read(x)
{read}
"""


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


SHARED = {
    "list": ("s = []", "s.append(1)", "assert not s"),
    "nested": ("s = {'a': ([],)}", "s['a'][0].append(1)", "assert not s['a'][0]"),
    "set": ("s = set()", "s.add(1)", "assert not s"),
    "type": ("s = [1]", "s[0] = True", "assert s[0] is not True"),
    "namespace": ("s = types.SimpleNamespace(n=0)", "s.n = 1", "assert not s.n"),
    "attribute": ("class S: pass\ns = S()", "s.n = 1", "assert not hasattr(s, 'n')"),
    "slots": ("class S: __slots__ = 'n',\ns = S()", "s.n = 1", "assert not hasattr(s, 'n')"),
    "class": ("class s: n = 0", "s.n = 1", "assert not s.n"),
    "dunder": ("class s: __n__ = 0", "s.__n__ = 1", "assert not s.__n__"),
    "method": (
        "class S:\n  n = 0\n  def bump(self): self.n += 1\nS = S(); s = S.bump",
        "s()",
        "assert not S.n",
    ),
    "function": ("def s(): pass", "s.n = 1", "assert not hasattr(s, 'n')"),
    "default": ("def s(log=[]): return log", "s().append(1)", "assert not s()"),
    "deque": ("s = collections.deque()", "s.append(1)", "assert not s"),
    "counter": ("s = collections.Counter()", "s['a'] += 1", "assert not s"),
    "defaultdict": ("s = collections.defaultdict(int)", "s['a']", "assert not s"),
    "bytearray": ("s = bytearray(1)", "s[0] = 1", "assert not s[0]"),
    "count": ("s = itertools.count()", "next(s)", "assert not next(s)"),
    "cycle": ("s = itertools.cycle([0, 1])", "next(s)", "assert not next(s)"),
    "iterator": ("s = iter(range(9))", "next(s)", "assert not next(s)"),
    "generator": ("s = (n for n in range(9))", "next(s)", "assert not next(s)"),
    "stringio": ("s = io.StringIO()", "s.write('a')", "assert not s.getvalue()"),
    "queue": ("s = queue.Queue()", "s.put(1)", "assert s.empty()"),
    "event": ("s = threading.Event()", "s.set()", "assert not s.is_set()"),
    "lock": ("s = threading.Lock()", "s.acquire(False)", "assert not s.locked()"),
    "local": ("s = threading.local()", "s.n = 1", "assert not hasattr(s, 'n')"),
    "context": ("s = contextvars.ContextVar('s')", "s.set(1)", "assert not s.get(0)"),
    "cache": ("s = functools.cache(lambda: [])", "s().append(1)", "assert not s()"),
    "partial": ("t = []; s = functools.partial(t.append, 1)", "s()", "assert not t"),
    "seeded": ("s = random.Random(1)", "s.random()", "assert s.random() < 0.5"),
}


@pytest.mark.parametrize("where", ["body", "module"])
@pytest.mark.parametrize("kind", SHARED)
def test_threads_that_share_a_python_object_are_refused_by_name(check, kind, where):
    declared, write, read = SHARED[kind]

    with pytest.raises(sp.ScenarioError, match=r"thread '(writer|reader)'.* `\w+`"):
        check(**{where: declared}, write=write, read=read)


@pytest.mark.parametrize(
    "case",
    [
        {"body": "n = 0", "write": "nonlocal n; n = 1", "read": "assert not n"},
        {"module": "n = 0", "write": "global n; n = 1", "read": "assert not n"},
        {"write": "global n; n = 1", "read": "assert 'n' not in globals()"},
        {"module": "n = 0", "write": "globals()['n' * 1] = 1", "read": "assert not n"},
        {"module": "n = 0", "write": "sys.modules[__name__].n = 1", "read": "assert not n"},
        {"module": "import neighbour as m", "write": "m.set()", "read": "assert not m.flag"},
        {
            "write": "from neighbour import set; set()",
            "read": "import neighbour; assert not neighbour.flag",
        },
        {"write": "types.mark = object()", "read": "assert not hasattr(types, 'mark')"},
    ],
)
def test_threads_that_share_a_name_are_refused(check, case):
    with pytest.raises(sp.ScenarioError, match="thread 'writer' changes"):
        check(**case)
    vars(sys.modules["types"]).pop("mark", None)


@pytest.mark.parametrize(
    ("module", "expression", "cause"),
    [
        ("", "time.time()", "reads a clock"),
        ("from time import monotonic_ns", "monotonic_ns()", "reads a clock"),
        ("", "datetime.datetime.now()", "reads a clock"),
        ("", "datetime.date.today()", "reads a clock"),
        ("", "__import__('time').perf_counter()", "reads a clock"),
        ("now = functools.partial(time.time)", "now()", "reads a clock"),
        ("", "random.random()", "random number"),
        ("from random import choice", "choice([1, 2])", "random number"),
        ("", "random.Random().random()", "without a seed"),
        ("", "uuid.uuid4()", "random number"),
        ("", "secrets.randbelow(2)", "random number"),
        ("", "os.path.exists('flag')", "operating system"),
        ("", "open(__file__).close()", "operating system"),
        ("", "id(thread)", "`id`"),
    ],
)
@pytest.mark.parametrize("strategy", ["exhaustive", "random"])
def test_a_thread_that_looks_outside_is_refused(check, module, expression, cause, strategy):
    with pytest.raises(sp.ScenarioError, match=f"thread 'reader'.*{cause}"):
        check(module, read=expression, strategy=strategy)


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"body": "n = random.randrange(2)"}, "random number"),
        ({"module": "c = itertools.count()", "body": "n = next(c)", "read": "n"}, "different"),
        ({"body": "global s; s = []", "read": "s"}, "building scenario"),
        ({"body": "class R(sp.Record, frozen=True): pass", "read": "R()"}, "module level"),
        (
            {
                "body": "s = []\nclass M(sp.Message, frozen=True):\n"
                "  def rule(self, v): s.append(1); return v, len(s)",
                "read": "await thread.send(M(''))",
            },
            "rules changes",
        ),
    ],
)
def test_a_scenario_that_is_not_the_same_each_time_is_refused(check, case, cause):
    with pytest.raises(sp.ScenarioError, match=cause):
        check(**case)


@pytest.mark.parametrize(
    "case",
    [
        {"body": "table = {'a': [1]}", "write": "table['a']", "read": "table['a']"},
        {"body": "mine = []", "write": "mine.append(1); await thread.poll(); assert mine == [1]"},
        {"body": "n = 0", "write": "nonlocal n; n += 1; await thread.poll(); assert n == 1"},
        {"write": "r = random.Random(3); r.random(); await thread.poll(); r.random()"},
        {"write": "print('hello', file=sys.stderr)", "read": "print('world')"},
        {
            "module": "log = logging.getLogger('x')",
            "write": "log.error('a')",
            "read": "log.info('')",
        },
        {"module": "P = pathlib.Path('a') / 'b'", "write": "str(P)", "read": "P.name"},
        {"module": "class E(enum.Enum): A = 1", "write": "E.A.value", "read": "E(1)"},
        {
            "body": "@dataclasses.dataclass\nclass D: n: int = 0",
            "write": "d = D(); await thread.poll(); d.n += 1",
            "read": "D(2)",
        },
        {"module": "P = collections.namedtuple('P', 'a')", "write": "P(1).a", "read": "P(2)"},
        {"write": "for _ in itertools.product('ab', 'c'): await thread.poll()"},
        {"write": "try: 1 / 0\nexcept ZeroDivisionError: await thread.poll()"},
    ],
)
def test_what_is_private_or_never_changes_is_proved(check, case):
    assert check(**case).exhaustive


def test_sampling_gives_the_true_verdict_for_state_shared_within_a_run(check):
    result = check(body="s = []", write="s.append(1)", read="assert not s", strategy="random")

    assert result.verdict == "invariant"
