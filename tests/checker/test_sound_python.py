"""Everyday calls into libraries are proved, and their neighbours that keep state are not."""

import pytest

import safepoint as sp

LOG = "log = logging.getLogger('sound')\n"


@pytest.mark.filterwarnings("ignore:old")
@pytest.mark.parametrize(
    ("module", "call"),
    [
        ("import warnings", "warnings.warn('old')"),
        ("", "sys.stdout.write('a'); sys.stdout.flush()"),
        ("import pytest", "assert 0.1 + 0.2 == pytest.approx(0.3)"),
        (LOG, "log.hasHandlers(), logging.getLevelNamesMapping()"),
        (LOG + "c = collections.namedtuple('C', 'manager')(1)", "log.info('%s', c.manager)"),
        (
            LOG + "class C:\n  def handlers(self): pass\n  def go(self): self.handlers()\nc = C()",
            "log.info('a'); c.handlers(); c.go()",
        ),
        ("import traceback", "try: 1 / 0\nexcept Exception: traceback.print_exc()"),
        ("import csv", "csv.writer(io.StringIO()).writerows(csv.DictReader(['a,b', '1,2']))"),
        ("", "datetime.datetime.strptime('May 2020', '%B %Y')"),
        ("", "time.strptime('2020', '%Y')"),
        ("import calendar", "calendar.isleap(4), calendar.monthrange(2020, 2)"),
        ("import inspect", "inspect.iscoroutinefunction(len), inspect.signature(lambda a: 0)"),
        ("import ast, tomllib", "ast.literal_eval('[1]'), tomllib.loads('a = 1')"),
        ("import codecs, colorsys", "codecs.encode('a', 'rot13'), colorsys.rgb_to_hsv(1, 0, 0)"),
        ("import gzip, hmac", "gzip.compress(b'', mtime=0), hmac.digest(b'k', b'', 'md5')"),
        ("from urllib.parse import urlsplit", "assert urlsplit('a://b/c').path == '/c'"),
    ],
)
def test_what_keeps_no_state_is_proved(check, module, call):
    assert check(module, write=call, read=call).exhaustive


def test_a_warning_that_is_shown_is_proved(check):
    with pytest.warns(UserWarning, match="old"):
        assert check("import warnings", read="warnings.warn('old')").exhaustive


@pytest.mark.parametrize(
    ("module", "call", "cause"),
    [
        ("import csv", "csv.field_size_limit()", "field_size_limit"),
        ("import calendar", "calendar.setfirstweekday(0)", "setfirstweekday"),
        ("import gzip", "gzip.GzipFile('', 'w', 9, io.BytesIO())", "reads a clock"),
        ("import configparser", "configparser.ConfigParser().read('x')", "operating system"),
        ("import inspect", "inspect.currentframe()", "currentframe"),
        ("import statistics", "statistics.NormalDist().samples(1)", "random number"),
        ("import traceback", "traceback.extract_stack()", "extract_stack"),
        ("import linecache", "linecache.getline(__file__, 1)", "getline"),
        (LOG, "log.handlers", "logger's `handlers`"),
        (LOG, "[log][0].manager", "logger's `manager`"),
        (LOG + "def f(c): c.handlers = 1", "f, log.handlers", "logger's `handlers`"),
        (LOG + "c = types.SimpleNamespace(manager=1)", "c.manager, (log or 0).manager", "manager"),
    ],
)
def test_what_could_read_state_back_is_refused(check, module, call, cause):
    with pytest.raises(sp.ScenarioError, match=cause):
        check(module, read=call)


@pytest.mark.parametrize("name", ["caplog", "capsys", "request", "pytestconfig"])
@pytest.mark.parametrize("options", [{}, {"runs": 3}])
def test_a_fixture_that_leads_to_the_whole_session_is_refused(request, name, options):
    fixture = request if name == "request" else request.getfixturevalue(name)

    async def body(thread):
        assert fixture

    with pytest.raises(sp.ScenarioError, match=r"'body' can reach pytest's \w+, through `fixture`"):
        sp.check(lambda isolate: isolate.background(body), **options)
