"""Finding the scenario that a name or a path stands for."""

import linecache
import os
import re
import sys
from hashlib import sha256
from pathlib import Path
from types import ModuleType

from .actors.faults import located
from .actors.scenario import Declare, Scenario
from .protocol.errors import InputError, unknown
from .scenarios import BUILTINS, builtin
from .traces.files import read_source

ScenarioLike = Scenario | Declare | str | os.PathLike[str]

# The function follows the last colon, so the one in C:\x.py is part of the path.
_PYTHON = re.compile(r"(?P<file>.*\.py)(?::(?P<function>[^:/\\]*))?", re.DOTALL | re.IGNORECASE)


def load(reference: ScenarioLike) -> Scenario:
    """A built-in's name, `file.py`, `file.py:function`, `file.js`, or the scenario itself."""
    if isinstance(reference, Scenario):
        return reference
    if not isinstance(reference, str | os.PathLike):
        return Scenario(reference)
    text = os.fspath(reference)
    if text in BUILTINS:
        return builtin(text)
    if _PYTHON.fullmatch(text):
        found = _choose(*split_reference(text))
    elif text.lower().endswith(".js"):
        from .javascript.scenario import javascript_scenario

        found = javascript_scenario(Path(text))
    elif Path(text).exists():
        raise InputError(f"{text} is not a scenario: that is a built-in, a .py file or a .js file")
    else:
        raise unknown("scenario", text, BUILTINS)
    found.reference = text
    return found


def split_reference(reference: str) -> tuple[Path, str | None]:
    match = _PYTHON.fullmatch(reference)
    return (Path(match["file"]), match["function"]) if match else (Path(reference), None)


def is_folder(reference: str) -> bool:
    """A built-in's name wins over a folder of that name."""
    return reference not in BUILTINS and Path(reference).is_dir()


def scenarios_under(folder: Path) -> list[Scenario]:
    """The scenarios of a folder's own files. Python that never says `scenario` is not run."""
    found = []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() == ".js":
            found.append(load(path))
        elif path.suffix.lower() == ".py" and "scenario" in read_source(path):
            for name, scenario in _marked(_execute(path), own_only=True).items():
                scenario.reference = f"{path}:{name}"
                found.append(scenario)
    if not found:
        raise InputError(f"{folder} holds no .js file, and no .py file with a @safepoint.scenario")
    return found


def _marked(module: ModuleType, *, own_only: bool = False) -> dict[str, Scenario]:
    found = {name: s for name, s in vars(module).items() if isinstance(s, Scenario)}
    own = {name: s for name, s in found.items() if s.declare.__module__ == module.__name__}
    return own if own or own_only else found


def _choose(path: Path, function: str | None) -> Scenario:
    module = _execute(path)
    found = _marked(module)
    if function:
        if not callable(chosen := getattr(module, function, None)):
            raise unknown(f"scenario in {path}", function, found)
        return load(chosen)
    if not found:
        raise InputError(f"{path} has no function marked with @safepoint.scenario")
    if len(found) > 1:
        raise InputError(
            f"{path} has {len(found)} scenarios ({', '.join(found)}); "
            f"name one, as in {path}:{next(iter(found))}"
        )
    return next(iter(found.values()))


def _execute(path: Path) -> ModuleType:
    source, file = read_source(path), str(path.resolve())
    try:
        code = compile(source, file, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise InputError(f"{path}:{line}: syntax error: {cause}") from None
    except (RecursionError, MemoryError):
        raise InputError(f"{path}: the code is nested too deeply for Python") from None
    linecache.checkcache(file)
    # Not named after the file, which might be called `random.py` or `safepoint.py`.
    module = ModuleType(f"_scenario_{sha256(os.fsencode(file)).hexdigest()[:8]}")
    module.__file__ = file
    sys.modules[module.__name__] = module
    # As for a script, its neighbours can be imported; but they cannot shadow what is installed.
    if (folder := os.path.dirname(file)) not in sys.path:
        sys.path.append(folder)
    try:
        exec(code, vars(module))
    except (Exception, SystemExit) as error:
        raise located(error) from error.__cause__
    return module
