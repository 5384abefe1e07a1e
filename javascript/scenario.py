"""A JavaScript file as a scenario."""

from pathlib import Path
from typing import Literal

from ..actors.isolate import Isolate
from ..actors.scenario import Scenario
from ..jit.js.compiler import Script, compile_script
from ..jit.pipeline import Options
from ..traces.files import read_source
from .builtins.intrinsics import check_intrinsics
from .flags import read_flags
from .main_thread import declare_script

Tier = Literal["interpreter", "maglev", "turbofan"]
Model = Literal["click", "c2", "firm", "graal", "turbofan"]

# A step stands for about a tenth of a millisecond of the script's work, at most.
MAX_STEPS = 100_000


def load_script(text: str, filename: str) -> Script:
    """Compiles a script. Raises InputError for anything that can be refused before the run."""
    script = compile_script(text, filename)
    check_intrinsics(script)
    read_flags(script)
    return script


def javascript_scenario(path: Path) -> Scenario:
    return script_scenario(read_source(path), str(path))


def script_scenario(text: str, filename: str = "script.js") -> Scenario:
    script = load_script(text, filename)

    def javascript(
        isolate: Isolate,
        *,
        tier: Tier = "turbofan",
        model: Model = "turbofan",
        oracle: bool = False,
        every_turn: bool = True,
    ) -> None:
        """Run a script on the main thread while compiler threads optimise it."""
        declare_script(isolate, script, tier, Options(model=model), oracle, every_turn)

    return Scenario(
        javascript,
        name=Path(filename).name,
        source=text,
        max_steps=MAX_STEPS,
        check_params={"oracle": True},
        search_params={"every_turn": False},
    )
