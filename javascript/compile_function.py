"""Runs a script in the interpreter for its feedback, then compiles one function in each model."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from ..actors.compiler import CompilerPool, Compilers
from ..actors.endpoint import endpoint_of
from ..actors.isolate import Isolate
from ..actors.objects import AccessorPair, Heap, JSFunction, JSObject
from ..actors.scenario import Scenario
from ..actors.thread import Thread
from ..drivers.recording import record, seeded
from ..jit.broker import Broker
from ..jit.js.bytecode import Bytecode
from ..jit.js.compiler import Script
from ..jit.js.values import from_code_units, to_code_units
from ..jit.pipeline import Options, Pipeline
from ..jit.snapshot import Snapshot
from ..jit.views.history import History, Source
from ..protocol.errors import InputError, unknown
from .compilation_unit import compilation_unit
from .feedback_vector import FeedbackVector
from .host import Host
from .interpreter import Interpreter
from .scenario import MAX_STEPS, load_script
from .stack import segmented

MAGLEV = "maglev"


def compile_function(
    text: str,
    file: str,
    name: str | None,
    models: Sequence[str],
    warmup: Sequence[str],
    options: Options,
) -> tuple[History, bool]:
    """The function's graphs, and whether it ever ran."""
    compiler = _FunctionCompiler(text, file, warmup, name, models, options)
    setup = Scenario(compiler.declare, name=file, source=text).configure()
    result = record(setup, seeded(0, 2**62))
    assert result.ok and compiler.found, result.explanation
    return compiler.found


class _TooLong(Exception):
    pass


class _Host(Host):
    """No compiler runs beside the script, so there is nobody to send a message to."""

    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._interrupt_checks = 0

    async def fail(self, text: str) -> NoReturn:
        file, line = (endpoint_of(self._thread).source or ("", 0))[:2]
        text = from_code_units(text)
        raise InputError(text if text.startswith(f"{file}:") else f"{file}:{line}: {text}")

    async def handle_interrupts(self) -> None:
        self._interrupt_checks += 1
        if self._interrupt_checks > MAX_STEPS:
            raise _TooLong


class _Interpreter(Interpreter):
    """Remembers the latest closure that was called, for each function of the script."""

    def __init__(self, thread: Thread, script: Script) -> None:
        self.closures: dict[int, JSFunction] = {}
        super().__init__(thread, Heap(thread), script, _Host(thread))

    def vector_of(self, function: JSFunction) -> FeedbackVector:
        self.closures[function.shared.id] = function
        return super().vector_of(function)

    def has_run(self, bytecode: Bytecode) -> bool:
        # An intrinsic can give a function a vector without running it.
        closure = self.closures.get(bytecode.id)
        return closure is not None and not closure.feedback.is_lazy


@dataclass
class _Target:
    """Takes the code in the function's place, which therefore stays as the script left it."""

    name: str
    code: Any = None
    tiering_in_progress: bool = False


class _FunctionCompiler:
    def __init__(
        self,
        text: str,
        file: str,
        warmup: Sequence[str],
        name: str | None,
        models: Sequence[str],
        options: Options,
    ) -> None:
        self._name, self._models, self._options = name, models, options
        self._script = load_script(text, file)
        self._own_lines = len(self._script.lines)
        for each in warmup:
            load_script(each, "--warmup")  # For the place of a syntax error.
        if warmup:
            self._script = self._with_warmup(text, file, warmup)
        self._warnings: list[str] = []
        self.found: tuple[History, bool] | None = None

    def _with_warmup(self, text: str, file: str, warmup: Sequence[str]) -> Script:
        try:
            return load_script("\n;".join([text, *warmup]), file)
        except InputError as error:
            raise self._placed(error) from None

    def _placed(self, error: InputError) -> InputError:
        """The warm-up runs as more lines of the script, which the user has never seen."""
        found = re.match(rf"{re.escape(self._script.filename)}:(\d+)(:\d+)?", str(error))
        if found and int(found[1]) > self._own_lines:
            return InputError(f"--warmup{str(error)[found.end() :]}")
        return error

    def declare(self, isolate: Isolate) -> None:
        pool = CompilerPool(isolate, dict.fromkeys((MAGLEV, "turbofan"), self._pipeline), workers=0)

        @isolate.main
        async def main(thread: Thread) -> None:
            await self._main(thread, pool)

    def _pipeline(self, broker: Broker, tier: str, function: Any) -> Pipeline:
        return Pipeline(broker, tier, function, self._options)

    async def _main(self, thread: Thread, pool: CompilerPool) -> None:
        rt = _Interpreter(thread, self._script)
        try:
            await segmented(rt.run_script())
        except InputError as error:
            raise self._placed(error) from None
        except _TooLong:
            self._warnings.append("the script was stopped at the step limit, before any --warmup")
        bytecode = await self._find(rt)
        name = self._name or self._spellings(bytecode)[0]
        if not (has_run := rt.has_run(bytecode)):
            self._warnings.append(
                f"{name} never ran, so there is no feedback and its operations stay generic; "
                "call it in the script or with --warmup"
            )
        closure = rt.closures.get(bytecode.id) or rt.new_closure(bytecode, None)
        rt.vector_of(closure)
        compilers = Compilers(pool, rt.heap)
        models = {
            model: await self._compile(rt, compilers, closure, model) for model in self._models
        }
        source = from_code_units(bytecode.text)
        others = tuple(
            Source(from_code_units(each.name), each.line, from_code_units(each.text))
            for each in self._script.functions
            if each is not bytecode
        )
        file, warnings = self._script.filename, tuple(self._warnings)
        self.found = History(name, file, source, models, warnings, bytecode.line, others), has_run

    async def _compile(
        self, rt: Interpreter, compilers: Compilers, closure: JSFunction, model: str
    ) -> tuple[Snapshot, ...]:
        phases: list[Snapshot] = []
        tier = MAGLEV if model == MAGLEV else "turbofan"
        self._options = replace(
            self._options, model="turbofan" if model == MAGLEV else model, observer=phases.append
        )
        reasons: list[str] = []
        compilers.on_finalized = lambda _, tier, stage, reason: reasons.append(reason)
        unit = compilation_unit(rt.realm, closure)
        await compilers.compile(_Target(closure.name), tier, unit, concurrent=False)
        if not phases:
            raise InputError(f"{self._script.filename}: the compiler declines: {reasons[0]}")
        if reasons[0]:
            self._warnings.append(f"{model} would make no code from this graph: {reasons[0]}")
        return tuple(phases)

    async def _find(self, rt: _Interpreter) -> Bytecode:
        """By a path from a global such as `Point.prototype.add`, by name, or by `name:line`."""
        file = self._script.filename
        own = [each for each in self._script.functions if each.line <= self._own_lines]
        if not own:
            raise InputError(f"{file} defines no function")
        found = own
        if self._name is not None:
            named = [each for each in own if self._name in self._spellings(each)]
            if not (found := await _follow(rt, self._name) or named):
                known = {self._spellings(each)[0] for each in own}
                raise unknown(f"function in {file}", self._name, known)
        if len(found) > 1:
            choices = sorted(self._spellings(each)[1] for each in found)
            shown = ", ".join(choices[:20]) + ", ..." * (len(choices) > 20)
            raise InputError(f"{file}: choose one with --function: {shown}")
        return found[0]

    def _spellings(self, bytecode: Bytecode) -> tuple[str, str]:
        name = from_code_units(bytecode.name) or self._inferred_name(bytecode)
        return name, f"{name}:{bytecode.line}"

    def _inferred_name(self, bytecode: Bytecode) -> str:
        """A function in `P.prototype.add = function` has no name, yet everyone calls it `add`."""
        opening = from_code_units(bytecode.text).partition("\n")[0]
        before = self._script.lines[bytecode.line - 1].partition(opening)[0]
        found = re.search(r"\.([\w$]+)\s*=\s*$", before[-200:])
        return found[1] if found else "anonymous"


async def _follow(rt: Interpreter, path: str) -> list[Bytecode]:
    first, *rest = to_code_units(path).split(".")
    with suppress(KeyError):
        value = rt.heap.globals[first].value
        for name in rest:
            value = await rt.heap.get(value, name) if isinstance(value, JSObject) else None
        if isinstance(value, AccessorPair):
            value = value.getter or value.setter
        if isinstance(value, JSFunction) and isinstance(value.shared, Bytecode):
            return [value.shared]
    return []
