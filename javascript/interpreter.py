"""The interpreter, which is also the runtime that compiled code calls."""

from __future__ import annotations

from collections.abc import Awaitable
from typing import TYPE_CHECKING

from ..actors.endpoint import endpoint_of
from ..actors.objects import Heap, JSFunction
from ..actors.thread import Thread
from ..jit.js.bytecode import CLOSURE, Bytecode
from ..jit.js.compiler import Script
from ..jit.js.values import SMI_MAX, Value
from ..protocol.errors import InputError
from .errors import EngineError, Misuse, Thrown, range_error, type_error
from .formatting import brief, describe
from .handlers import make_handler
from .realm import Realm
from .slow_paths import SLOW_PATHS
from .stack import MAX_DEPTH, SEGMENT_DEPTH, NewSegment
from .vector import FeedbackVector, Frame, Handler, Site
from .wiring import RETURN

if TYPE_CHECKING:
    from .host import Host

# While no job can interrupt, a stack check is a message only now and then. The budget counts the
# calls and loop turns until the next. Costly work spends it too, so steps keep pace with time.
MAX_INTERVAL = 128
INSTRUCTIONS_PER_STEP = 2560
CALL_COST = 24  # Instructions.
CATCH_COST = 16  # Loop turns.
SEMI_SPACE_OBJECTS = 512


class Interpreter:
    # The whole JavaScript heap hangs off this, which is too much for the checker to compare.
    keyed_by_history = True

    def __init__(self, thread: Thread, heap: Heap, script: Script, host: Host) -> None:
        self.thread = thread
        self.endpoint = endpoint_of(thread)
        self.heap = heap
        self.script = script
        self.host = host
        self.slow_paths = SLOW_PATHS
        self.realm = Realm(heap, script)
        self.site: Site = None  # type: ignore[assignment]  # The latest to take a slow path.
        self.depth = 0
        self.budget = self._interval = MAX_INTERVAL
        self.allocated = 0
        self.caught: Thrown | None = None
        self._vectors: dict[int, FeedbackVector] = {}

    async def run_script(self) -> None:
        main = self.new_closure(self.script.main, None)
        vector = self.vector_of(main)
        vector.never_optimize = True
        try:
            await self._resume(vector, vector.new_frame(main, self.realm.global_object, ()), 0)
        except Thrown as thrown:
            assert thrown.place
            self.endpoint.source = self.source_of(thrown.place[0])
            shown = describe(await self.catch(thrown))
            await self.host.fail(f"{self._place(*thrown.place)}: Uncaught {shown}")
        except Misuse as misuse:
            place = self._place(self.site.instruction.line, self.site.instruction.column)
            raise InputError(f"{place}: {misuse}") from None

    def _place(self, line: int, column: int) -> str:
        return f"{self.script.filename}:{line}:{column}"

    def source_of(self, line: int) -> tuple[str, int, str]:
        return self.script.filename, line, self.script.lines[line - 1][:200].strip()

    def new_closure(self, code: Bytecode, context: Value) -> JSFunction:
        self.allocated += 1
        return self.heap.new_function(
            code.name, code, context, code.expected_properties, code.is_constructor
        )

    def vector_of(self, function: JSFunction) -> FeedbackVector:
        bytecode = function.shared
        if bytecode.id not in self._vectors:
            self._vectors[bytecode.id] = FeedbackVector(self, bytecode)
        function.feedback = vector = self._vectors[bytecode.id]
        return vector

    def stub(self, vector: FeedbackVector, offset: int) -> Handler:
        def make_and_run(frame: Frame) -> int:
            handler = vector.handlers[offset] = make_handler(self, vector, offset)
            return handler(frame)

        return make_and_run

    async def call(self, function: Value, this: Value, arguments: tuple[Value, ...]) -> Value:
        if type(function) is not JSFunction:
            raise type_error(f"{brief(function)} is not a function")
        depth = self.depth + 1
        if depth > MAX_DEPTH:
            raise range_error("Maximum call stack size exceeded")
        self.depth = depth
        try:
            if not depth % SEGMENT_DEPTH:
                return await NewSegment(self.call(function, this, arguments))
            vector = function.feedback
            if vector is None:
                if type(function.shared) is not Bytecode:
                    self.budget -= function.shared.cost(this)
                    return await function.shared.call(self, this, *arguments)
                vector = self.vector_of(function)
            vector.budget -= 1
            self.budget -= 1
            if self.budget < 0 or vector.budget < 0:
                length = CALL_COST + len(vector.handlers)
                await self._stack_check(function, length, at_entry=True)
            if (code := vector.code) is not None:
                return await code.entry(self, function, this, arguments)
            frame = vector.new_frame(function, this, arguments)
            handlers, offset = vector.handlers, 0
            while offset >= 0:  # Many functions never need a slow path, or a coroutine for it.
                offset = handlers[offset](frame)
            if offset == RETURN:
                return frame[vector.accumulator]
            return await self._resume(vector, frame, offset)
        finally:
            self.depth = depth - 1

    async def _resume(self, vector: FeedbackVector, frame: Frame, offset: int) -> Value:
        handlers, sites, accumulator = vector.handlers, vector.sites, vector.accumulator
        while True:
            while offset >= 0:
                offset = handlers[offset](frame)
            if offset == RETURN:
                return frame[accumulator]
            self.site = site = sites[~offset]
            self.endpoint.source = site.source
            try:
                frame[accumulator] = await site.run(self, site, *site.inputs(frame))
                offset = site.next
            except Thrown as thrown:
                offset = await self._unwind(vector, frame, site.offset, thrown)

    async def _unwind(
        self, vector: FeedbackVector, frame: Frame, offset: int, thrown: Thrown
    ) -> int:
        """The offset of the handler that catches an exception. Raises it again if none does."""
        thrown.place = thrown.place or (self.site.instruction.line, self.site.instruction.column)
        for handler in vector.bytecode.handlers:
            if handler.start <= offset < handler.end:
                frame[vector.accumulator] = await self.catch(thrown)
                return handler.target
        raise thrown.with_traceback(None)

    async def catch(self, thrown: Thrown) -> Value:
        if isinstance(thrown, EngineError) and thrown.value is None:
            thrown.value = await self.realm.new_error(thrown.kind, thrown.message)
        # Python walks the chain of contexts at every raise, and it would grow with the stack.
        self.caught, thrown.__context__ = thrown, None
        self.budget -= CATCH_COST
        return thrown.value

    async def _stack_check(self, function: JSFunction, length: int, at_entry: bool) -> None:
        """Handles interrupts and tiering. `length` is the instructions until the next check."""
        tiering = self.host.tiering
        if self.budget < 0:
            if self.allocated >= SEMI_SPACE_OBJECTS:
                self.allocated = 0
                await self.host.collect(requested=False)
            for _ in range(min(1 + -self.budget // MAX_INTERVAL, MAX_INTERVAL)):
                await self.host.handle_interrupts()
            self.budget = self._interval = min(INSTRUCTIONS_PER_STEP // length, MAX_INTERVAL)
        if function.feedback.budget < 0:
            if tiering:
                await tiering.on_budget_spent(function, at_entry)
            else:
                function.feedback.budget = SMI_MAX
        if tiering and tiering.wants_every_check():
            self.budget = self._interval = 0

    # What compiled code calls.

    def generic(self, closure: JSFunction, offset: int, *inputs: Value) -> Awaitable[Value]:
        """Runs one instruction by its slow path."""
        self.site = site = closure.feedback.sites[offset]
        self.endpoint.source = site.source
        return site.run(self, site, *inputs)  # type: ignore[no-any-return]

    async def interrupt(self, closure: JSFunction, offset: int) -> None:
        """A back edge has used up the budget. Its function is charged for the whole interval."""
        site = closure.feedback.sites[offset]
        self.endpoint.source = site.source
        closure.feedback.budget -= self._interval + 1
        await self._stack_check(closure, offset - site.next + 1, at_entry=False)

    async def deoptimize(
        self,
        closure: JSFunction,
        offset: int,
        registers: list[Value],
        accumulator: Value,
        reason: str | None,
        owner: JSFunction | None = None,
        thrown: Exception | None = None,
    ) -> Value:
        """Finishes a compiled activation in the interpreter. A `reason` makes it eager."""
        if thrown is not None and not isinstance(thrown, Thrown):
            raise thrown
        vector = closure.feedback
        frame = [*registers, accumulator, *vector.constants]
        frame[CLOSURE] = closure
        if thrown is not None:
            offset = await self._unwind(vector, frame, offset, thrown)
        elif self.host.tiering:
            if reason is not None:
                vector.failed_checks[offset, reason] += 1
            self.endpoint.source = self.source_of(vector.bytecode.instructions[offset].line)
            self.host.tiering.on_bailout((owner or closure).feedback, reason)
        return await self._resume(vector, frame, offset)
