"""An isolate that runs one script: its main thread, and the compiler threads behind it."""

from functools import partial
from typing import NoReturn

from ..actors.compiler import CompilerPool, Compilers
from ..actors.endpoint import endpoint_of
from ..actors.isolate import Isolate
from ..actors.objects import Heap
from ..actors.thread import Thread
from ..jit.js.bytecode import Op
from ..jit.js.compiler import Script
from ..jit.js.values import from_code_units
from ..jit.pipeline import Options, Pipeline
from ..protocol.errors import InputError
from .host import Host
from .interpreter import Interpreter
from .oracle import END, Observation, Oracle
from .stack import segmented
from .tiering import TIERS, TieringManager

# A seed gives each thread about as many steps, so a large job could outlast the script. After
# this many checks the main thread takes more steps for each, and the job catches up.
CHECKS_BEFORE_EXTRA_POLLS = 64
EXTRA_POLLS = 5


def declare_script(
    isolate: Isolate, script: Script, tier: str, options: Options, oracle: bool = False
) -> None:
    """Adds the threads. `tier` is the highest that a function may reach."""
    pipelines = dict.fromkeys(TIERS[1 : TIERS.index(tier) + 1], partial(Pipeline, options=options))
    blockable = any(
        each.operand == "%BlockAt" for each in script.instructions() if each.op is Op.CallRuntime
    )
    pool = CompilerPool(isolate, pipelines, blockable=blockable) if pipelines else None

    async def main(thread: Thread) -> None:
        await MainThread(thread, script, tier, pool, oracle).run()

    isolate.main(main)


class MainThread(Host):
    keyed_by_history = True

    def __init__(
        self, thread: Thread, script: Script, tier: str, pool: CompilerPool | None, oracle: bool
    ) -> None:
        self._thread = thread
        self._checks_with_jobs = 0
        self.highest_tier = tier
        heap = Heap(thread)
        self._oracle = Oracle(thread, script, tier) if oracle and pool else None
        self._interpreter = rt = Interpreter(thread, heap, script, self)
        self.tiering = TieringManager(rt.realm, Compilers(pool, heap), tier) if pool else None

    async def run(self) -> None:
        try:
            await segmented(self._interpreter.run_script())
        except Exception as crash:
            await self._report_type_confusion(crash)
            raise
        await self._observe(END)
        endpoint_of(self._thread).source = None
        if self.tiering:
            await self.tiering.compilers.tear_down()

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
        if self.tiering and self.tiering.compilers.pending:
            self._checks_with_jobs += 1
            for _ in range(
                EXTRA_POLLS if self._checks_with_jobs > CHECKS_BEFORE_EXTRA_POLLS else 0
            ):
                await self._thread.poll()
            await self.tiering.compilers.handle_interrupts()
        else:
            self._checks_with_jobs = 0
            await self._thread.poll()

    async def collect(self, requested: bool) -> None:
        await (self._thread.collect() if requested else self._thread.allocate(fails=True))

    def answer(self, truth: bool) -> bool:
        if self._oracle:
            self._oracle.record_answer(truth)
        return truth
