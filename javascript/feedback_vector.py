"""A function's feedback vector: what each instruction has seen, and its tiering state."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable
from operator import itemgetter
from typing import Any, Protocol

from ..actors.objects import AccessorPair, AllocationSite, Code, JSArray, JSFunction, Map
from ..jit.js.bytecode import CLOSURE, FIRST_PARAMETER, READS_ACCUMULATOR, Bytecode, Op
from ..jit.js.values import Value, from_code_units
from .flags import Flags

MAX_POLYMORPHISM = 4
CALLS_WITHOUT_FEEDBACK = 8

Frame = list[Value]  # The registers, then the accumulator, then the constants.
Handler = Callable[[Frame], int]
SlowPath = Callable[..., Awaitable[Value]]  # Takes the runtime, the site and its inputs.
Source = tuple[str, int, str]  # A file, a line's number and its text.


class Tiered:
    """What a job compiles code for: a function, or one of its loops."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.code: Code | None = None
        self.tiering_in_progress = False
        self.compiled_from: dict[FeedbackVector, int] = {}  # `sites_run`, as the last job saw it.
        self.was_asked_for = False  # Whether the script asked for that job.
        self.widenings_at_start = 0
        self.declined: set[str] = set()
        self.jobs = self.deoptimizations = 0

    @property
    def tier(self) -> str:
        """The tier that would run, if it were entered now."""
        return self.code.tier if self.code else "interpreter"

    def widenings(self) -> int:
        """A count that grows when an instruction that it was compiled from meets something new."""
        return sum(vector.widened for vector in self.compiled_from)


class Loop(Tiered):
    """Its code takes over a frame that is already running: on-stack replacement, or OSR."""

    def __init__(self, site: Site) -> None:
        super().__init__(f"{site.vector.name} (OSR at line {site.instruction.line})")
        self.site = site  # The back edge.

    def widenings(self) -> int:
        vector = self.site.vector
        span = vector.bytecode.span(self.site.offset)
        own = sum(vector.sites[offset].widened for offset in span if offset in vector.sites)
        return super().widenings() - vector.widened + own


class Site:
    """One instruction and its feedback."""

    def __init__(self, vector: FeedbackVector, offset: int, source: Source, run: Any) -> None:
        self.vector = vector
        self.offset = offset
        self.instruction = instruction = vector.bytecode.instructions[offset]
        self.operand: Any = instruction.operand
        self.next: int = self.operand if instruction.op is Op.JumpLoop else offset + 1
        self.source = source
        self.run: SlowPath = run
        accumulator = (vector.accumulator,) * (instruction.op in READS_ACCUMULATOR)
        self.loop = Loop(self) if instruction.op is Op.JumpLoop else None
        self.inputs = _reader(((CLOSURE,) if self.loop else instruction.registers) + accumulator)
        self.widened = 0
        self.clear()

    def clear(self) -> None:
        self.has_run = self.is_megamorphic = self.out_of_bounds = False
        self.hint = 0
        self.maps: list[Map] = []
        self.target: JSFunction | None = None
        self.first_element: tuple[JSArray, int] | None = None
        self.accessors: list[AccessorPair] = []
        self.allocation_site: AllocationSite | None = None

    def changed(self) -> None:
        self.vector.sites_run += not self.has_run
        self.widened += self.has_run
        self.vector.widened += self.has_run
        self.vector.dispatch.request_stack_check()
        self.has_run = True
        self.remake_handler()

    def remake_handler(self) -> None:
        """The handler before it goes too, as that may include this instruction."""
        for offset in range(max(self.offset - 1, 0), self.offset + 1):
            self.vector.handlers[offset] = self.vector.stubs[offset]

    def record_run(self) -> None:
        """For a global, whose handler holds a cell that may have been replaced."""
        if self.has_run:
            self.remake_handler()
        else:
            self.changed()

    def record_hint(self, hint: int) -> None:
        if hint & ~self.hint:
            self.hint |= hint
            self.changed()

    def record_map(self, receiver_map: Map | None) -> None:
        """None stands for an access that no inline cache can handle."""
        if self.is_megamorphic or receiver_map in self.maps:
            return
        self.maps = [each for each in self.maps if not each.is_deprecated]
        if receiver_map is None or len(self.maps) == MAX_POLYMORPHISM:
            self.is_megamorphic, self.maps = True, []
        else:
            self.maps.append(receiver_map)
        self.changed()

    def record_accessor(self, pair: AccessorPair | None) -> None:
        """A compiler can use just one, whose getter or setter is the site's target."""
        if pair and pair not in self.accessors and len(self.accessors) < 2:
            loads = self.instruction.op is Op.GetNamedProperty
            self.target = None if self.accessors else pair.getter if loads else pair.setter
            self.accessors.append(pair)
            self.changed()

    def record_target(self, callee: Value) -> None:
        self.is_megamorphic = self.has_run or type(callee) is not JSFunction
        self.target = None if self.is_megamorphic else callee
        self.changed()


def _reader(indices: tuple[int, ...]) -> Callable[[Frame], Any]:
    if len(indices) > 1:
        return itemgetter(*indices)
    return itemgetter(slice(indices[0], indices[0] + 1) if indices else slice(0))


class Sites(dict[int, Site]):
    """By offset. Most instructions never need one."""

    def __init__(self, vector: FeedbackVector, dispatch: Dispatch) -> None:
        self._vector, self._dispatch = vector, dispatch

    def __missing__(self, offset: int) -> Site:
        site = self[offset] = self._dispatch.new_site(self._vector, offset)
        return site


class Dispatch(Protocol):
    """The interpreter, as a vector sees it: it supplies the code that runs each instruction."""

    def new_site(self, vector: FeedbackVector, offset: int) -> Site: ...

    def stub(self, vector: FeedbackVector, offset: int) -> Handler: ...

    def request_stack_check(self) -> None: ...


class FeedbackVector(Tiered):
    """All closures of one function share it, and so share their optimised code.

    The exception is a first closure that was compiled while it was the only one.
    """

    def __init__(self, bytecode: Bytecode, dispatch: Dispatch, flags: Flags) -> None:
        anonymous = f"(anonymous, line {bytecode.line})" if bytecode.id else "(script)"
        super().__init__(from_code_units(bytecode.name) or anonymous)
        self.bytecode, self.dispatch = bytecode, dispatch
        self.sites = Sites(self, dispatch)
        self.sites_run = self.widened = 0
        # No call has -1 arguments, so each takes the long way through `new_frame`.
        self._usual_count = -1 if bytecode.takes_all_arguments else bytecode.parameter_count
        self.accumulator = bytecode.register_count
        loads = [i for i, each in enumerate(bytecode.instructions) if each.op is Op.LdaConstant]
        # Where the frame holds the constant that is loaded at each offset.
        self.constant_slots = {at: slot for slot, at in enumerate(loads, self.accumulator + 1)}
        self.constants = [bytecode.instructions[offset].operand for offset in loads]
        blanks = self.accumulator + 1 - FIRST_PARAMETER - bytecode.parameter_count
        self._rest_of_frame = [None] * (blanks - bytecode.takes_all_arguments) + self.constants
        self.stubs = [dispatch.stub(self, offset) for offset in range(len(bytecode.instructions))]
        self.handlers: list[Handler] = self.stubs.copy()

        # Calls and loop turns until the tiering manager looks again, and until it tries OSR.
        self.budget = flags.invocation_count_for_maglev
        # The budget stays above this for the calls in which V8 would have no vector yet.
        self._cold_above = self.budget - CALLS_WITHOUT_FEEDBACK * flags.lazy_feedback_allocation
        self.osr_budget = flags.invocation_count_for_osr
        self.request: tuple[str, bool] | None = None  # For the next call: tier, and concurrently?
        self.is_manual = self.never_optimize = False
        self.closures = 0  # Those that use it.
        self.is_specialized = False  # Its code holds the constants of its one closure.
        self.failed_checks: Counter[tuple[int, str]] = Counter()  # By offset and reason.

    def clear(self) -> None:
        """Forgets all feedback. Frames that are running go on with the new handlers."""
        for site in self.sites.values():
            site.clear()
        self.handlers[:] = self.stubs
        self.failed_checks.clear()

    @property
    def is_warm(self) -> bool:
        return self.is_manual or self.jobs > 0 or self.budget <= self._cold_above

    @property
    def is_lazy(self) -> bool:
        """Whether V8 would have no bytecode for it: it has not run since it was made or flushed."""
        return self.handlers == self.stubs and not any(s.has_run for s in self.sites.values())

    def new_frame(self, function: JSFunction, this: Value, arguments: tuple[Value, ...]) -> Frame:
        if len(arguments) != self._usual_count:
            count, whole = self.bytecode.parameter_count, (arguments,) * (self._usual_count < 0)
            arguments = (arguments + (None,) * count)[:count] + whole
        return [this, function, function.context, *arguments, *self._rest_of_frame]

    def restored_frame(self, function: JSFunction, values: list[Value]) -> Frame:
        return [*values[:CLOSURE], function, *values[CLOSURE + 1 :], *self.constants]

    @property
    def misspeculated(self) -> tuple[int, ...]:
        """Where a check has failed twice, though a wrong map leaves new feedback each time.

        At a call it leaves none, so there once is enough.
        """
        found = set()
        for (offset, reason), count in self.failed_checks.items():
            is_call = self.bytecode.instructions[offset].op is Op.Call
            if is_call if reason == "wrong map" else count > 1:
                found.add(offset)
        return tuple(sorted(found))
