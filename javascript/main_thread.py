"""An isolate that runs one script: its main thread, and the compiler threads behind it."""

from functools import partial
from typing import NoReturn

from ..actors.compiler import CompilerPool, Compilers, Queues
from ..actors.endpoint import endpoint_of
from ..actors.isolate import Isolate
from ..actors.objects import Heap
from ..actors.thread import Thread
from ..jit.js.bytecode import Op
from ..jit.js.compiler import Script
from ..jit.js.values import Value, from_code_units
from ..jit.pipeline import Options, Pipeline
from ..protocol.errors import InputError
from .feedback_vector import Site, Tiered
from .flags import Flags, read_flags
from .host import Host
from .install_points import InstallPoints
from .interpreter import Interpreter
from .oracle import END, Observation, Oracle
from .stack import segmented
from .tiering import TieringManager

# A seed gives each thread about as many steps, so a large job could outlast the script. After
# this many checks the main thread takes more steps for each, and the job catches up.
CHECKS_BEFORE_EXTRA_POLLS = 64
EXTRA_POLLS = 5


def declare_script(
    isolate: Isolate,
    script: Script,
    tier: str,
    options: Options,
    oracle: bool = False,
    every_turn: bool = True,
) -> None:
    """Adds the threads. `tier` is the highest that a function may reach.

    Without `every_turn`, they leave out the steps that only repeat one before (`InstallPoints`).
    """
    flags = read_flags(script).up_to(tier)
    pipelines = dict.fromkeys(flags.tiers[1:], partial(Pipeline, options=options))
    blockable = any(
        each.operand == "%BlockAt" for each in script.instructions() if each.op is Op.CallRuntime
    )
    pool = None
    if pipelines:
        pool = CompilerPool(isolate, pipelines, blockable=blockable, repeats_steps=every_turn)
        if not every_turn:
            isolate.process.left_out = (
                "But within a stretch of like turns, code is installed at its first chance or "
                "never; `--set every_turn=true` tries each turn. "
            )

    async def main(thread: Thread) -> None:
        if queues := await MainThread(thread, script, flags, pool, oracle, every_turn).run():
            await queues.tear_down()

    isolate.main(main)


class MainThread(Host):
    keyed_by_history = True

    def __init__(
        self,
        thread: Thread,
        script: Script,
        flags: Flags,
        pool: CompilerPool | None,
        oracle: bool,
        every_turn: bool,
    ) -> None:
        self._thread = thread
        self._checks_with_jobs = 0
        self.flags = flags
        heap = Heap(thread)
        self._oracle = Oracle(thread, script, flags) if oracle and pool else None
        self._interpreter = rt = Interpreter(thread, heap, script, self)
        self.tiering = TieringManager(rt.realm, Compilers(pool, heap), flags) if pool else None
        self._points = None
        if self.tiering and not every_turn:
            self._points = InstallPoints(self.tiering.compilers, rt)

    async def run(self) -> Queues | None:
        """Runs the script, and gives what is left to tear down."""
        try:
            await segmented(self._interpreter.run_script())
        except Exception as crash:
            await self._report_type_confusion(crash)
            raise
        await self._observe(END)
        endpoint_of(self._thread).source = None
        return self.tiering.compilers.without_heap() if self.tiering else None

    async def _report_type_confusion(self, crash: Exception) -> None:
        """Code that trusts a stale layout would crash V8. Here it raises a Python exception.

        With every protection in place there is no stale code, so the fault is the emulator's own.
        """
        has_run_code = self.tiering and self.tiering.has_run_code
        is_reported = isinstance(crash, InputError | AssertionError)
        if has_run_code and self._thread.isolate.without and not is_reported:
            cause = type(crash).__name__
            await self.fail(
                f"wrong answer: compiled code trusted a stale layout, and crashed ({cause})"
            )

    async def _observe(self, observation: Observation) -> None:
        if self._oracle and self.tiering:
            await self._oracle.observe(observation, self.tiering.has_run_code)

    async def print(self, text: str) -> None:
        self._thread.note("print", text=from_code_units(text))
        await self._observe(Observation("prints", text))

    async def fail(self, text: str) -> NoReturn:
        await self._thread.check(False, from_code_units(text))
        raise AssertionError("a failed check ends the run")

    async def handle_interrupts(self) -> None:
        if self._oracle:
            self._oracle.record_interrupt_check()
        if self._points:
            await self._points.tick()
        elif not (self.tiering and self.tiering.compilers.pending):
            self._checks_with_jobs = 0
            await self._thread.poll()

    async def look_for_code(self, entering: Tiered, site: Site) -> bool:
        assert self.tiering
        if self._points:
            return await self._points.stack_check(entering, site)
        self._checks_with_jobs += 1
        for _ in range(EXTRA_POLLS if self._checks_with_jobs > CHECKS_BEFORE_EXTRA_POLLS else 0):
            await self._thread.poll()
        await self.tiering.compilers.handle_interrupts()
        return True

    async def collect(self, requested: bool) -> None:
        if requested:
            await self._thread.collect()
        elif not self._points or self._points.is_new_collection():
            await self._thread.allocate(fails=True)

    async def before_question(self) -> None:
        if self._points:
            await self._points.before_question()

    def answer(self, truth: int) -> Value:
        if self._oracle:
            self._oracle.record_answer(truth)
        self.on_intrinsic()
        return truth

    def on_intrinsic(self) -> None:
        if self._points:
            self._points.on_question()
