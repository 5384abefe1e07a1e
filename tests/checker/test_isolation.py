"""No false `ok`: what threads do behind the messages is refused, and what is harmless is not."""

import sys

import pytest
from two_threads import TEMPLATE

import safepoint as sp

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
    "chain": ("t = []; s = itertools.chain(t)", "t.append(1)", "assert not list(s)"),
    "view": ("t = bytearray(1); s = memoryview(t)", "t[0] = 1", "assert not s[0]"),
    "proxy": ("class T: n = 0\nt = T(); s = weakref.proxy(t)", "t.n = 1", "assert not s.n"),
    "member": ("class S(enum.Enum): A = 1", "S.A.n = 1", "assert not hasattr(S.A, 'n')"),
    "cause": ("s = ValueError()", "s.__cause__ = KeyError()", "assert not s.__cause__"),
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
        {"module": "__n = 0", "write": "global __n; __n = 1", "read": "assert not __n"},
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
        ("", "time.strftime('%S')", "reads a clock"),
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
        (
            {
                "body": "from safepoint.protocol.variables import Read\ns = []\n"
                "isolate.replace_rule(Read, lambda m, v: (v, s.append(1)))"
            },
            "a rule changes `s`",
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
        {"module": "import struct; S = struct.Struct('i')", "write": "S.pack(1)", "read": "S.size"},
        {"module": "class E(enum.Enum): A = 1", "write": "E.A.value", "read": "E(1)"},
        {
            "body": "@dataclasses.dataclass\nclass D: n: int = 0",
            "write": "d = D(); await thread.poll(); d.n += 1",
            "read": "D(2)",
        },
        {"module": "P = collections.namedtuple('P', 'a')", "write": "P(1).a", "read": "P(2)"},
        {"write": "for _ in itertools.product('ab', 'c'): await thread.poll()"},
        {"module": "class F(enum.IntFlag): A = 1; B = 2", "write": "F.A | F.B", "read": "~F.A"},
        {"module": "class P(typing.Protocol): ...\nclass K(P): ...", "write": "K()", "read": "K()"},
        {"write": "try: 1 / 0\nexcept ZeroDivisionError: await thread.poll()"},
    ],
)
def test_what_is_private_or_never_changes_is_proved(check, case):
    assert check(**case).exhaustive


def test_sampling_gives_the_true_verdict_for_state_shared_within_a_run(check):
    result = check(body="s = []", write="s.append(1)", read="assert not s", strategy="random")

    assert result.verdict == "invariant"


def test_what_a_pools_task_shares_with_main_is_refused(check):
    body = "s = []\npool = isolate.worker_pool()\n@isolate.task\nasync def add(thread): s.append(1)"
    body += "\n@isolate.main\nasync def main(thread): await thread.poll(); assert not s"

    with pytest.raises(sp.ScenarioError, match=r"'worker-1' changes `s`.*'main'"):
        check(body=body, write="await thread.post_worker_task(pool, add)")


@pytest.mark.parametrize(
    ("module", "write"),
    [("s = []", "s.append(1)"), ("class S: n = 0", "S.n = 1"), ("", "time.time()")],
)
def test_code_that_belongs_to_no_module_is_watched_too(module, write):
    exec(TEMPLATE.format(module=module, body="", write=" " * 8 + write, read=""), namespace := {})

    with pytest.raises(sp.ScenarioError, match="thread 'writer'"):
        sp.check(namespace["scenario"])


MESSAGE = "class M(sp.Message, frozen=True):\n  n: object = 0\n  def rule(self, v): return "


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"module": MESSAGE + "1", "read": "await thread.send(M(x.cell))"}, "returns 1, not"),
        ({"module": MESSAGE + "1, 1", "read": "await thread.send(M(''))"}, "does not name"),
        ({"module": MESSAGE + "v, v", "read": "await thread.send(M('', []))"}, "is no value"),
        ({"read": MESSAGE + "v, v\nawait thread.send(M(''))"}, "a thread defines"),
        ({"read": "assert not isolate.process.cells[x.cell]"}, "looks at the cells"),
        (
            {"module": "A, B = (type('R', (sp.Record,), {}) for _ in 'ab')", "read": "A(), B()"},
            "two Records are named R",
        ),
    ],
)
def test_what_the_tables_could_not_hold_truly_is_refused(check, case, cause):
    with pytest.raises(sp.ScenarioError, match=cause):
        check(**case)


def test_a_file_that_is_open_for_reading_is_refused(check):
    with pytest.raises(sp.ScenarioError, match="`f`, whose TextIOWrapper"):
        check("f = io.TextIOWrapper(io.BytesIO()); f.mode = 'r'", read="f.readline()")


def test_a_rule_is_replaced_for_a_message_that_is_declared_in_the_scenario(check):
    body = "class M(sp.Message, frozen=True):\n  def rule(self, v): return v, 0\n"
    body += "isolate.replace_rule(M, lambda message, v: (v, 1))"
    read = "if await thread.choose(50) == 49: assert not await thread.send(M(''))"

    assert check(body=body, read=read).verdict == "invariant"


@pytest.mark.parametrize(
    "loop",
    [
        "for _ in itertools.cycle('ab'):\n  if await thread.read(x): break",
        "for _ in itertools.product('ab', 'c'):\n  while not await thread.read(x): pass",
    ],
)
def test_a_spin_loop_may_hold_an_iterator_from_itertools(check, loop, monkeypatch):
    monkeypatch.setattr("safepoint.checker.automaton.MAX_NODES", 200)

    result = check(write="await thread.write(x, 1)", read=loop)

    # From Python 3.14 they no longer show their state.
    assert result.verdict == ("ok" if sys.version_info < (3, 14) else "inconclusive")


@pytest.mark.parametrize(
    "later",
    [
        "assert not n",
        "try: 1 / 0; n = 0\nexcept ZeroDivisionError: assert not n",
        "for i in range(2):\n  if i: assert not n\n  await thread.poll()",
        "assert not locals()['n']",
        "assert not (lambda: n)()",
        "assert not [n for _ in 'a'][0]",
    ],
)
def test_a_local_tells_states_apart_for_as_long_as_it_can_be_read(check, later):
    read = "n = await thread.choose(50) // 49\nawait thread.poll()\n" + later

    assert check(read=read).verdict == "invariant"


def test_a_local_that_is_never_read_again_adds_no_states(check):
    kept, dropped = (f"{n}await thread.choose(9)\nawait thread.poll()" for n in ("n = ", ""))

    assert check(read=kept).states == check(read=dropped).states


def test_a_cell_that_grows_without_end_is_named(check, monkeypatch):
    monkeypatch.setattr("safepoint.checker.model.MAX_NODES", 50)
    result = check(
        body="s = isolate.semaphore('s')",
        write="while not await thread.read(x): await thread.release(s)",
        read="await thread.write(x, 1)",
    )

    assert result.verdict == "inconclusive"
    assert "semaphore s keeps taking new values" in result.explanation
