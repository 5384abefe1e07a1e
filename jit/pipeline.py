"""The work of a compile job's phases. The job itself parks, unparks and pauses between them."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from random import Random

from ..protocol.errors import unknown
from ..protocol.refs import Declined
from ..protocol.values import Blob
from .broker import Broker
from .builder.assembler import Policy
from .builder.function import build_graph
from .cfg import Cfg
from .codegen.emitter import generate
from .graph import Graph
from .js.feedback import FunctionSnapshot
from .memory_ssa import mark_blocks, thread_memory
from .models import MAGLEV, MODELS
from .passes.dead_code import remove_dead_code
from .passes.dead_stores import eliminate_dead_stores
from .passes.parallelize import parallelize_memory
from .passes.peeling import peel_loops
from .passes.peephole import reduce
from .passes.redundancy import eliminate_redundancy
from .passes.sccp import propagate_constants, untag_phis
from .passes.truncation import apply_truncations
from .scheduler import schedule
from .snapshot import Snapshot, take_snapshot
from .verifier import VerificationError, verify

MAX_INSTRUCTIONS = 60_000
_MAGLEV = Policy(
    "BuildBody",
    fixes_pure_nodes=True,
    max_peeled_size=200,
    max_inlined_size=60,
    inlining_budget=300,
)
_TURBOFAN = Policy(
    "Tick", is_top_tier=True, marks_loop_exits=True, max_inlined_size=250, inlining_budget=900
)
_TICKS = frozenset({"TFTyper", "TFTypedLowering", "TFLoadElimination", "TFSimplifiedLowering"})

Step = tuple[str, Callable[[], None]]


@dataclass(frozen=True)
class Options:
    model: str = "turbofan"  # For the top tier.
    optimize: bool = True
    inline: bool = True
    verify: bool = False  # Run the model's verifier after every pass.
    shuffle: int | None = None  # A seed for the order of the worklist and for a legal schedule.
    observer: Callable[[Snapshot], None] | None = None  # Shown the graph after every pass.

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise unknown("model", self.model, MODELS)


@contextmanager
def _as_pass(title: str) -> Iterator[None]:
    # A pass makes no garbage cycles worth finding, and Python's searches for them through a
    # large graph would make its time grow faster than the graph.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    except AssertionError as error:
        # In a thread, a failed assertion would be reported as the script's violation.
        raise VerificationError(f"{title}: {error}") from error
    finally:
        if was_collecting:
            gc.enable()


class Pipeline:
    keyed_by_history = True  # Its state follows from the broker's answers.

    def __init__(
        self, broker: Broker, tier: str, function: FunctionSnapshot, options: Options | None = None
    ) -> None:
        self._broker = broker
        self._function = function
        self._options = options = options or Options()
        self._model = MAGLEV if tier == "maglev" else MODELS[options.model]
        self._shuffle = None if options.shuffle is None else Random(options.shuffle)
        self._graph = Graph()
        self._schedule: Cfg | None = None
        self._code: Blob | None = None

    async def run_phase(self, name: str) -> None:
        if name in ("MaglevGraphBuilding", "TFGraphBuilder"):
            await self._build()
        elif name in ("MaglevCodeAssembly", "TFCodeAssembly"):
            await self._broker.poll("Assemble")
            with _as_pass("CodeAssembly"):
                self._assemble()
        elif name in _TICKS:
            await self._broker.poll("Tick")
        for title, step in self._steps(name):
            with _as_pass(title):
                step()
                self._finish(title)

    def code(self) -> Blob:
        assert self._code is not None
        return self._code

    def _steps(self, phase: str) -> list[Step]:
        graph, model = self._graph, self._model
        steps: list[Step] = []
        if phase == "TFLoadElimination" and model.floated:
            steps.append(("FloatingReads", self._float_reads))
        if phase in ("MaglevRegisterAllocation", "TFScheduling"):
            steps.append(("Scheduling", self._place_nodes))
        if not self._options.optimize:
            return steps
        optimizations: dict[str, Step] = {
            "MaglevLoopOptimization": ("LoadElimination", self._eliminate_loads),
            "MaglevPhiUntagging": ("PhiUntagging", partial(untag_phis, graph)),
            "MaglevDeadNodeMarking": ("DeadCodeElimination", partial(remove_dead_code, graph)),
            "TFTyper": ("ConstantPropagation", partial(propagate_constants, graph)),
            "TFTypedLowering": ("Peepholes", self._simplify),
            "TFLoopPeeling": ("LoopPeeling", partial(peel_loops, graph)),
            "TFLoadElimination": ("LoadElimination", self._eliminate_loads),
            "TFSimplifiedLowering": ("LateOptimization", self._simplify_again),
            "TFEarlyOptimization": ("DeadStoreElimination", self._eliminate_stores),
        }
        if phase in optimizations:
            steps.append(optimizations[phase])
        if phase == "TFEarlyOptimization" and model.parallelizes:
            steps.append(("ParallelizeMemory", partial(parallelize_memory, graph)))
        return steps

    async def _build(self) -> None:
        if len(self._function.bytecode.instructions) > MAX_INSTRUCTIONS:
            raise Declined(f"the function has more than {MAX_INSTRUCTIONS} bytecodes")
        policy = _MAGLEV if self._model is MAGLEV else _TURBOFAN
        if not self._options.optimize:
            policy = policy._replace(marks_loop_exits=self._model.has_loop_exits, max_peeled_size=0)
        if not (self._options.optimize and self._options.inline):
            policy = policy._replace(inlining_budget=0)
        self._graph = await build_graph(self._broker, self._function, policy)
        with _as_pass("GraphBuilder"):
            if policy.is_top_tier and self._options.optimize:
                apply_truncations(self._graph)
            thread_memory(self._graph, self._model)
            self._finish("GraphBuilder")

    def _float_reads(self) -> None:
        assert self._model.floated
        self._model = self._model.floated
        thread_memory(self._graph, self._model)

    def _simplify(self) -> None:
        reduce(self._graph, self._shuffle)
        remove_dead_code(self._graph)

    def _simplify_again(self) -> None:
        propagate_constants(self._graph)
        self._simplify()

    def _eliminate_loads(self) -> None:
        eliminate_redundancy(self._graph, self._model)

    def _eliminate_stores(self) -> None:
        eliminate_dead_stores(self._graph, self._model)
        remove_dead_code(self._graph, fresh_objects=True)

    def _place_nodes(self) -> None:
        self._schedule = schedule(self._graph, self._model, shuffle=self._shuffle)

    def _assemble(self) -> None:
        assert self._schedule
        function = self._function
        is_top_tier = self._model is not MAGLEV
        code = generate(
            self._schedule, function.bytecode.name, function.parameter_count, is_top_tier
        )
        self._code = code.as_blob()

    def _finish(self, title: str) -> None:
        if self._schedule is None:
            mark_blocks(self._graph, self._model)
        if self._options.verify:
            verify(self._graph, self._model, self._schedule)
        if self._options.observer:
            self._options.observer(take_snapshot(title, self._graph, self._model, self._schedule))
