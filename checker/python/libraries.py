"""Which libraries the checker knows, and what it knows of them. Each list is closed."""

import sys
from functools import lru_cache
from types import ModuleType

from ...actors.faults import is_library
from ...protocol.errors import ScenarioError


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Nothing in these leads outside, so code that uses no others need not be watched as it runs.
SEALED = _names(
    """abc array base64 binascii bisect builtins cmath collections contextlib copy dataclasses
    decimal difflib enum fractions functools graphlib hashlib heapq itertools json keyword math
    msgspec numbers operator pprint re reprlib string struct textwrap types typing
    typing_extensions unicodedata weakref zlib blake2 md5 sha1 sha2 sha256 sha3 sha512 sre
    collections_abc weakrefset"""
)
# These keep no state that a thread could read back, but some of their functions lead outside.
STATELESS = SEALED | _names(
    """datetime fnmatch genericpath html importlib frozen_importlib ipaddress ntpath os pathlib
    pickle posixpath queue random secrets shlex urllib uuid ast bz2 calendar codecs colorsys
    configparser csv encodings getopt gzip hmac lzma marshal plistlib quopri stat stringprep
    statistics strptime token tomllib"""
)
# A thread may write to these. What they do with it is no concern of its own.
OUTLETS = _names("logging structlog rich warnings py_warnings")
EVENT_LOOPS = _names("asyncio anyio trio sniffio")
# What an `assert` in a test module becomes, and the helpers that tests use beside it.
ASSERTIONS = tuple(
    f"_pytest.{module}" for module in ("approx", "assertion", "outcomes", "python_api", "raises")
)
# Each of these holds pytest's session, and with it every test, plugin and captured line.
_TEST_SESSION = _names("CaptureFixture Config FixtureRequest LogCaptureFixture Node Pytester")

_KNOWN = sys.stdlib_module_names | OUTLETS | EVENT_LOOPS | STATELESS | {"pytest", "_pytest"}


class Refusal(ScenarioError):
    """The threads are not functions of their replies, so no verdict on them could be trusted."""


@lru_cache(maxsize=4096)
def package_of(module: object) -> str:
    """A module's top package. One that is written in C, such as `_heapq`, counts as its twin."""
    return str(module).partition(".")[0].lstrip("_")


def home_of(obj: object) -> str:
    """The module that an object's behaviour comes from."""
    if isinstance(obj, ModuleType):
        return obj.__name__
    named = callable(obj) and isinstance(getattr(obj, "__module__", None), str)
    return obj.__module__ if named else type(obj).__module__


@lru_cache(maxsize=4096)
def is_known(module: object) -> bool:
    """Whether a module is a library, which is judged by its calls. All others are read through."""
    if not isinstance(module, str):  # As in code that `exec` has run, and in some C metatypes.
        return False
    if is_library(module):
        return True
    package = module.partition(".")[0]
    if package not in _KNOWN:
        return False
    # A user's module may have the name of a standard one that was never imported.
    file = getattr(sys.modules.get(module), "__file__", None)
    standard = package in sys.stdlib_module_names
    return not (standard and file) or str(file).startswith(sys.base_prefix)


@lru_cache(maxsize=4096)
def is_test_session(kind: type) -> bool:
    bases = (base for base in kind.__mro__ if base.__name__ in _TEST_SESSION)
    return any(package_of(base.__module__) == "pytest" for base in bases)


def is_sealed(module: str) -> bool:
    return is_library(module) or package_of(module) in SEALED or module.startswith(ASSERTIONS)
