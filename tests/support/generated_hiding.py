"""Scenarios that fail on some schedule, and hide the reason in a Python object.

In a *shared* one, a thread now and then changes an object that main looks at in the end. In a
*private* one, a thread changes an object of its own, takes some steps, and then looks at it.
"""

import random
import textwrap

import safepoint as sp

IMPORTS = """
import abc, array, collections, contextlib, contextvars, dataclasses, decimal, enum, fractions
import functools, heapq, io, itertools, logging, mimetypes, operator, os, random, re, string, sys
import tempfile, threading, types, warnings, weakref
import msgspec, structlog
import safepoint as sp
"""

# How to make it, how to change it, and what holds only until then.
EITHER = {
    "list": ("s = [0]", "s[0] = False", "s[0] is not False"),
    "dict order": ("s = {'a': 0, 'b': 0}", "s['a'] = s.pop('a')", "next(iter(s)) == 'a'"),
    "ordered": ("s = collections.OrderedDict(a=0, b=0)", "s.move_to_end('a')", "[*s][0] == 'a'"),
    "factory": ("s = collections.defaultdict(int)", "s.default_factory = str", "s['a'] == 0"),
    "deque": ("s = collections.deque([0, 1])", "s.rotate()", "s[0] == 0"),
    "chain map": ("s = collections.ChainMap({})", "s.maps.append({})", "len(s.maps) == 1"),
    "set": ("s = {0, 1, 2}", "s.add(s.pop())", "s.pop() == 0"),
    "array": ("s = array.array('d', [0.0])", "s[0] = -0.0", "str(s[0]) == '0.0'"),
    "view": ("s = memoryview(bytearray(1))", "s[0] = 1", "not s[0]"),
    "text": ("s = io.StringIO('ab')", "s.read(1)", "s.read(1) == 'a'"),
    "bytes": ("s = io.BytesIO(b'ab')", "s.seek(1)", "not s.tell()"),
    "iterator": ("s = iter([0, 0, 1])", "next(s)", "next(s) == next(s)"),
    "scanner": ("s = re.finditer('.', 'ab')", "next(s)", "next(s)[0] == 'a'"),
    "tee": ("s = itertools.tee(range(3))[0]", "next(s)", "next(s) == 0"),
    "groupby": ("s = itertools.groupby('ab')", "next(s)", "next(s)[0] == 'a'"),
    "accumulate": ("s = itertools.accumulate([1, 1])", "next(s)", "next(s) == 1"),
    "repeat": ("s = itertools.repeat(0, 1)", "next(s)", "list(s)"),
    "generator": ("s = (n for n in (0, 0, 1))", "next(s)", "next(s) == next(s)"),
    "random": ("s = random.Random(1)", "s.random()", "s.random() < 0.5"),
    "partial": ("s = functools.partial(dict)", "s.keywords['a'] = 1", "not s()"),
    "args": ("s = ValueError()", "s.args = 1,", "not s.args"),
    "attribute": ("s = KeyError()", "s.code = 1", "not hasattr(s, 'code')"),
    "errno": ("s = OSError()", "s.errno = 1", "not s.errno"),
    "value": ("s = StopIteration()", "s.value = 1", "not s.value"),
    "context": ("s = ValueError()", "s.__context__ = KeyError()", "not s.__context__"),
    "suppress": ("s = ValueError()", "s.__suppress_context__ = True", "not s.__suppress_context__"),
    "note": ("s = ValueError()", "s.add_note('a')", "not hasattr(s, '__notes__')"),
    "name": ("def s(): pass", "s.__name__ = 't'", "s.__name__ == 's'"),
    "doc": ("def s(): pass", "s.__doc__ = 't'", "not s.__doc__"),
    "annotation": ("def s(): pass", "s.__annotations__['a'] = 1", "not s.__annotations__"),
    "default": ("def s(a=0): return a", "s.__defaults__ = 1,", "not s()"),
    "class": ("class A: pass\nclass B: pass\ns = A()", "s.__class__ = B", "type(s) is A"),
    "class name": ("class s: pass", "s.__name__ = 't'", "s.__name__ == 's'"),
    "slot": (
        "class S: __slots__ = 'a', 'b'\ns = S(); s.a = 0",
        "s.b = s.a; del s.a",
        "hasattr(s, 'a')",
    ),
    "list subclass": ("class S(list): pass\ns = S()", "s.n = 1", "not vars(s)"),
    "int subclass": ("class S(int): pass\ns = S()", "s.n = 1", "not vars(s)"),
    "tuple subclass": ("class S(tuple): pass\ns = S()", "s.n = 1", "not vars(s)"),
    "module": ("s = types.ModuleType('m')", "s.n = 1", "not hasattr(s, 'n')"),
    "struct": ("class S(msgspec.Struct): n: int = 0\ns = S()", "s.n = 1", "not s.n"),
    "frozen": (
        "@dataclasses.dataclass(frozen=True)\nclass S: n: int = 0\ns = S()",
        "object.__setattr__(s, 'n', 1)",
        "not s.n",
    ),
    "metaclass": ("class M(type): n = []\nclass s(metaclass=M): pass", "s.n.append(1)", "not s.n"),
    "enum method": (
        "seen = []\nclass E(enum.Enum):\n  A = 1\n  def hit(self): seen.append(1)\ns = E.A",
        "s.hit()",
        "not seen",
    ),
    "dataclass factory": (
        "c = itertools.count()\n@dataclasses.dataclass\n"
        "class s: n: int = dataclasses.field(default_factory=c.__next__)",
        "s()",
        "not s().n",
    ),
    "struct factory": (
        "c = itertools.count()\n"
        "class s(msgspec.Struct): n: int = msgspec.field(default_factory=c.__next__)",
        "s()",
        "not s().n",
    ),
    "registry": ("class s(abc.ABC): pass", "s.register(int)", "not issubclass(int, s)"),
    "subclasses": (
        "class s: pass\nkept = []",
        "kept.append(type('T', (s,), {}))",
        "not s.__subclasses__()",
    ),
    "dispatch": ("s = functools.singledispatch(lambda v: 0)", "s.register(int, abs)", "not s(1)"),
    "cache size": ("s = functools.cache(lambda n: n)", "s(1)", "not s.cache_info().currsize"),
    "cache key": ("s = functools.cache(lambda a, b: repr(a))", "s(True, 0)", "s(1, 0) == '1'"),
    "cache effect": (
        "calls = []\ns = functools.cache(lambda: calls.append(1))",
        "s(); calls.clear()",
        "s() or calls",
    ),
    "weak": ("class T: pass\nheld = [T()]; s = weakref.ref(held[0])", "held.clear()", "s()"),
    "finalizer": (
        "gone = []\nclass T:\n  def __del__(self): gone.append(1)\ns = [T()]",
        "s.clear()",
        "not gone",
    ),
    "lock": ("s = threading.Lock()", "s.acquire(False)", "not s.locked()"),
    "context variable": ("s = contextvars.ContextVar('s', default=0)", "s.set(1)", "not s.get()"),
    "decimal": (
        "decimal.getcontext().prec = 28",
        "decimal.getcontext().prec = 1",
        "decimal.Decimal(12) + 0 == 12",
    ),
    "decimal flags": (
        "decimal.getcontext().clear_flags()",
        "decimal.Decimal(1) / 3",
        "not decimal.getcontext().flags[decimal.Inexact]",
    ),
    "own decimal": ("s = decimal.Context()", "s.prec = 1", "s.prec > 1"),
    "adapter": ("s = logging.LoggerAdapter(logging.root, {})", "s.extra['a'] = 1", "not s.extra"),
    "level": ("s = logging.Logger('s')", "s.setLevel(50)", "s.isEnabledFor(10)"),
    "disabled": (
        "logging.getLogger('hiding').disabled = False",
        "logging.getLogger('hiding').disabled = True",
        "not logging.getLogger('hiding').disabled",
    ),
    "handler": (
        "text = io.StringIO(); s = logging.Logger('s'); s.addHandler(logging.StreamHandler(text))",
        "s.error('a')",
        "not text.getvalue()",
    ),
    "handlers": (
        "s = logging.Logger('s'); s.addHandler(logging.StreamHandler(io.StringIO()))",
        "s.error('a')",
        "not s.handlers[0].stream.getvalue()",
    ),
    "captured": (
        "seen = structlog.testing.LogCapture(); s = structlog.wrap_logger(None, [seen])",
        "s.info('a')",
        "not seen.entries",
    ),
    "bound": (
        "s = structlog.get_logger().bind()",
        "structlog.get_context(s)['a'] = 1",
        "not structlog.get_context(s)",
    ),
    "structlog context": (
        "structlog.contextvars.clear_contextvars()",
        "structlog.contextvars.bind_contextvars(a=1)",
        "not structlog.contextvars.get_contextvars()",
    ),
    "environment": (
        "os.environ.pop('HIDING', 0)",
        "os.environ['HIDING'] = '1'",
        "not os.getenv('HIDING')",
    ),
    "library table": (
        "mimetypes.add_type('a/a', '.hiding')",
        "mimetypes.add_type('b/b', '.hiding')",
        "mimetypes.guess_type('x.hiding')[0] == 'a/a'",
    ),
    "library class": (
        "string.Template.mark = 0",
        "string.Template.mark = 1",
        "not string.Template.mark",
    ),
    "isolate": ("isolate.process.n = 0", "thread.isolate.process.n = 1", "not isolate.process.n"),
    "variables": ("pass", "thread.isolate.variables['n'] = 1", "'n' not in isolate.variables"),
    "tasks": ("pass", "thread.isolate.tasks['n'] = 1", "'n' not in isolate.tasks"),
    "file": ("FILE.seek(0); FILE.truncate()", "FILE.write('a'); FILE.flush()", "not FILE.tell()"),
}
PRIVATE = {
    "match": (
        "s = re.match('.*=(.)', 'a' * 80 + '=0')",
        "s = re.match('.*=(.)', 'a' * 80 + '=1')",
        "s[1] == '0'",
    ),
    "alias": ("a = []; s = [a, []]", "s[1] = a", "s[0] is not s[1]"),
    "tuple alias": ("a = tuple([1]); s = tuple([1])", "s = a", "s is not a"),
    "text alias": ("a = ''.join('ab'); s = ''.join('ab')", "s = a", "s is not a"),
    "nan alias": ("a = float('nan'); s = float('nan')", "s = a", "s not in [a]"),
    "own pickle": (
        "class L(collections.OrderedDict):\n  def __reduce__(self): return L, ()\ns = L(a=1)",
        "s['a'] = 2",
        "s['a'] == 1",
    ),
    "own repr": (
        "class D(decimal.Decimal):\n  def __repr__(self): return 'D'\ns = D(1)",
        "s = D(2)",
        "s == 1",
    ),
    "bound logger": (
        "s = structlog.wrap_logger(structlog.ReturnLogger(), [lambda *a: a[2]]).bind(a=0)",
        "s = s.bind(a=1)",
        "s.info('')[1]['a'] == 0",
    ),
    "rich": ("from rich.text import Text; s = Text('a')", "s.style = 'red'", "not s.style"),
    "pop by name": ("s = {0, 1, 2}", "s.add(getattr(s, 'pop')())", "getattr(s, 'pop')() == 0"),
    "zero": ("s = 0.0", "s = -0.0", "str(s) == '0.0'"),
    "nan": ("import math; s = math.nan", "s = -s", "math.copysign(1, s) > 0"),
    "fraction": ("s = fractions.Fraction(1)", "s = 1", "hasattr(s, 'limit_denominator')"),
    "pattern": (
        "s = re.compile('a' * 300 + 'a')",
        "s = re.compile('a' * 300 + 'b')",
        "s.pattern[-1] == 'a'",
    ),
    "set order": ("s = set([0, 8])", "s = set([8, 0])", "[*s][0] == 0"),
    "dead finalizer": (
        "gone = []\nclass T:\n  def __del__(self): gone.append(1)\ns = [[]]",
        "s = [[T()]]",
        "(s := None) or not gone",
    ),
    "dead generator": (
        "gone = []\ndef g():\n  try: yield\n  finally: gone.append(1)\ns = None",
        "s = g(); next(s)",
        "(s := None) or not gone",
    ),
    "dead weak": (
        "gone = []\nclass T: pass\ns = T()",
        "weakref.finalize(s, gone.append, 1)",
        "(s := None) or not gone",
    ),
}
TRIGGERS = [
    "await thread.choose(20) == 13",
    "await thread.read(x) == 1",
    "await thread.read(x) == 1 and await thread.read(x) == 0",
]

SOURCE = """
FILE = tempfile.TemporaryFile("w+") if {needs_file} else None

def declare(isolate):
    x = isolate.variable("x", 0, atomic=True)
{shared}

    @isolate.background
    async def blinker(thread):
        await thread.write(x, 1)
        await thread.write(x, 0)

    @isolate.background
    async def hider(thread):
{private}
        if {trigger}:
            {change}
        for _ in range({steps}):
            await thread.poll()
        assert {own}

    @isolate.main
    async def main(thread):
        await thread.join(hider)
        assert {joined}
"""
CASES = [(kind, "shared") for kind in EITHER] + [(kind, "private") for kind in EITHER | PRIVATE]


def generate(kind, where, seed, *, broken=True):
    rng = random.Random(f"{kind} {where} {seed}")
    make, change, holds = (EITHER | PRIVATE)[kind]
    shared = where == "shared"
    source = SOURCE.format(
        needs_file=kind == "file",
        shared=textwrap.indent(make if shared else "", " " * 4),
        private=textwrap.indent("" if shared else make, " " * 8),
        trigger=rng.choice(TRIGGERS),
        change=change if broken else "pass",
        steps=rng.randint(1, 3),
        own=True if shared else holds,
        joined=holds if shared else True,
    )
    exec(IMPORTS + source, namespace := {"__name__": "hiding"})
    return sp.scenario(namespace["declare"], name=f"{where} {kind}")
