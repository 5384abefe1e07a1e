"""The interpreter: calls, the dispatch loop, exceptions, and the way back from compiled code.

A frame is one list: the registers, the accumulator and the constants. Each instruction has two
implementations:

- Its *handler* (`handlers.py`) is a plain function, specialised for the inputs that the instruction
  has met so far. It never awaits, so the dispatch loop is just `offset = handlers[offset](frame)`.
- Its *slow path* (`slow_paths.py`) is a coroutine that takes any inputs. It records them in the
  instruction's `Site`, and may change maps, call functions and send messages.

A handler leaves the loop by returning a negative number: `RETURN`, or `~offset` to ask for the slow
path. Take `p.x`. At first its handler knows no map, so the slow path looks `x` up, records the map
of `p`, and puts a stub in the handler's place. The next time, the stub makes a handler that reads
the field straight from any object with that map. The compilers speculate on the same records.

Compiled code runs what it has not specialised through the same slow paths (`generic`). When it
deoptimises, it builds a frame and enters the dispatch loop part of the way through. A loop's own
code is entered from that loop, so it hands its frame back, as a `Continuation`.
"""

from collections.abc import Awaitable
from typing import NamedTuple

from ..actors.endpoint import endpoint_of
from ..actors.objects import Code, Heap, JSFunction
from ..actors.thread import Thread
from ..jit.code import LEAVES_LOOP
from ..jit.js.bytecode import CLOSURE, THIS, Bytecode
from ..jit.js.compiler import Script
from ..jit.js.values import Value
from ..protocol.errors import InputError
from .builtins import BUILTINS
from .errors import Misuse, Quit, Thrown, range_error, type_error
from .feedback_vector import FeedbackVector, Frame, Handler, Loop, Site, Source
from .formatting import brief, describe
from .handlers import make_handler
from .host import Host
from .operands import RETURN
from .realm import Realm
from .runtime import Runtime
from .slow_paths import SLOW_PATHS
from .stack import MAX_DEPTH, SEGMENT_DEPTH, NewSegment

CALL_COST = 24  # Instructions.


class Continuation(NamedTuple):
    frame: Frame
    offset: int


class Interpreter(Runtime):
    def __init__(self, thread: Thread, heap: Heap, script: Script, host: Host) -> None:
        super().__init__(endpoint_of(thread), Realm(heap, script, BUILTINS), host)
        self.script = script
        self._vectors: dict[int, FeedbackVector] = {}

    async def run_script(self) -> None:
        main = self.new_closure(self.script.main, None)
        vector = self.vector_of(main)
        self.site = vector.sites[0]
        self.activations[0] = main, self.site, None
        try:
            await self._resume(vector, vector.new_frame(main, self.realm.global_object, ()), 0)
        except Thrown as thrown:
            assert thrown.place
            self.endpoint.source = self.source_of(thrown.place[0])
            shown = describe(await self.catch(thrown))
            await self.host.fail(f"{self._place(*thrown.place)}: Uncaught {shown}")
        except Quit:
            pass
        except Misuse as misuse:
            place = self._place(self.site.instruction.line, self.site.instruction.column)
            raise InputError(f"{place}: {misuse}") from None

    def _place(self, line: int, column: int) -> str:
        return f"{self.script.filename}:{line}:{column}"

    def source_of(self, line: int) -> Source:
        return self.script.filename, line, self.script.lines[line - 1][:200].strip()

    def vector_of(self, function: JSFunction) -> FeedbackVector:
        if function.feedback is None:
            vector = first = self._vectors.get(function.shared.id)
            if vector is None or vector.is_specialized:
                vector = self._vectors[function.shared.id] = self._new_vector(
                    function.shared, first
                )
            vector.closures += 1
            function.feedback = vector
        return function.feedback  # type: ignore[no-any-return]

    def _new_vector(self, bytecode: Bytecode, first: FeedbackVector | None) -> FeedbackVector:
        vector = FeedbackVector(bytecode, self, self.host.flags)
        if first:
            vector.closures = first.closures
            vector.is_manual, vector.never_optimize = first.is_manual, first.never_optimize
        if self.host.tiering and self.host.flags.always_turbofan and bytecode.id:
            self.host.tiering.request(vector, "turbofan", concurrent=False)
        return vector

    def new_site(self, vector: FeedbackVector, offset: int) -> Site:
        instruction = vector.bytecode.instructions[offset]
        return Site(
            vector, offset, self.source_of(instruction.line), SLOW_PATHS.get(instruction.op)
        )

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
            self.new_target = None
            raise range_error("Maximum call stack size exceeded")
        self.depth = depth
        try:
            if not depth % SEGMENT_DEPTH:
                self.activations[depth] = None
                return await NewSegment(self.call(function, this, arguments))
            vector = function.feedback
            if vector is None:
                if type(function.shared) is not Bytecode:
                    self.budget -= function.shared.cost
                    self.activations[depth] = None
                    return await function.shared.call(self, this, *arguments)
                vector = self.vector_of(function)
            vector.budget -= 1
            self.budget -= 1
            if self.budget < self.overdraft or vector.budget < 0:
                length = CALL_COST + len(vector.handlers)
                await self._stack_check(function, vector, self.site, length)
            code = vector.code
            self.activations[depth] = function, self.site, code
            if code is not None:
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
                if site.loop and site.loop.code:
                    left = await self._replace_on_stack(site.loop.code, vector, frame)
                    if type(left) is not Continuation:
                        return left
                    frame, offset = left
            except Thrown as thrown:
                offset = await self._find_handler(vector, frame, site.offset, thrown)

    def _replace_on_stack(
        self, code: Code, vector: FeedbackVector, frame: Frame
    ) -> Awaitable[Value]:
        self._run_in(code)
        registers = tuple(frame[: vector.accumulator])
        return code.entry(self, frame[CLOSURE], frame[THIS], registers)  # type: ignore[no-any-return]

    def _run_in(self, code: Code | None) -> None:
        if activation := self.activations[self.depth]:
            self.activations[self.depth] = *activation[:2], code

    async def _find_handler(
        self, vector: FeedbackVector, frame: Frame, offset: int, thrown: Thrown
    ) -> int:
        """The offset of the handler that catches an exception. Raises it again if none does."""
        thrown.place = thrown.place or (self.site.instruction.line, self.site.instruction.column)
        for handler in vector.bytecode.handlers:
            if handler.start <= offset < handler.end:
                frame[vector.accumulator] = await self.catch(thrown)
                return handler.target
        raise thrown.with_traceback(None)

    # What compiled code calls, besides `interrupt`.

    def generic(self, closure: JSFunction, offset: int, *inputs: Value) -> Awaitable[Value]:
        """Runs one instruction by its slow path."""
        self.site = site = closure.feedback.sites[offset]
        self.endpoint.source = site.source
        return site.run(self, site, *inputs)  # type: ignore[no-any-return]

    async def deoptimize(
        self,
        closure: JSFunction,
        offset: int,
        values: Frame,
        reason: str | None,
        code: Code,
        is_inlined: bool,
    ) -> Value:
        """Finishes an activation of `code` in the interpreter. A `reason` makes it eager.

        `values` are the registers and the accumulator.
        """
        vector = closure.feedback
        if reason != LEAVES_LOOP:
            if reason is not None:
                vector.failed_checks[offset, reason] += 1
            self.endpoint.source = self.source_of(vector.bytecode.instructions[offset].line)
            assert self.host.tiering
            self.host.tiering.on_bailout(code, reason)
        frame = vector.restored_frame(closure, values)
        if not is_inlined:
            return await self._leave(code, vector, frame, offset)
        self.depth += 1
        self.activations[self.depth] = closure, self.site, None
        try:
            return await self._resume(vector, frame, offset)
        finally:
            self.depth -= 1

    async def unwind(
        self, closure: JSFunction, offset: int, registers: Frame, error: Exception, code: Code
    ) -> Value:
        """Compiled code never runs a `catch`. It leaves the rest of the call to the interpreter."""
        if not isinstance(error, Thrown):
            raise error
        vector = closure.feedback
        frame = vector.restored_frame(closure, [*registers, None])
        offset = await self._find_handler(vector, frame, offset, error)
        return await self._leave(code, vector, frame, offset)

    async def _leave(self, code: Code, vector: FeedbackVector, frame: Frame, offset: int) -> Value:
        self._run_in(None)
        if type(code.function) is Loop:
            return Continuation(frame, offset)
        return await self._resume(vector, frame, offset)
