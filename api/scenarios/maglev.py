"""The main thread queues this function, and goes on running while it is compiled:

    function hot(point, list) {
      const box = {size: {depth: 1}, width: 2, height: 3, top: 4};
      point.norm, new Point(0, 0), point.x;
      for (...) list[i];
    }

Between them, the job and the main thread use every site at which V8 takes `map_updater_access` or
`boilerplate_migration_access`.
"""

from typing import Literal

import safepoint as sp

from ..actors.compiler import CompilerPool, Compilers
from ..actors.compiler.dependencies import KINDS, first_invalid
from ..actors.compiler.outline import Bytecode, OutlineCompiler, freeze
from ..actors.objects import AllocationSite, Heap, JSObject
from ..protocol.objects import HOLEY_SMI, PACKED_SMI, ObjectLiteral

BOX = ObjectLiteral(("size", "width", "height", "top"), (ObjectLiteral(("depth",), (1,)), 2, 3, 4))


@sp.scenario
def maglev(
    isolate: sp.Isolate, *, bytecodes: int = 5, tier: Literal["maglev", "turbofan"] = "maglev"
) -> None:
    """A function is compiled in the background, while main changes its maps and collects."""
    if bytecodes < 0:
        raise sp.InputError("maglev needs a count of bytecodes that is not negative")
    pool = CompilerPool(isolate, {tier: OutlineCompiler})

    @isolate.main
    async def main(thread: sp.Thread) -> str:
        script = Script(thread)
        heap, hot = script.heap, script.hot
        compilers = Compilers(pool, heap)
        stages: list[str] = []
        compilers.on_finalized = lambda function, tier, stage, reason: stages.append(stage)
        await script.warm_up()
        await compilers.compile(hot, tier, freeze(heap, script.body_of_hot(bytecodes)))

        script.say("point.y = 'text'", "generalises a field that the job does not use")
        await heap.set(script.point, "y", "text")
        # Collections make the compiler wait, which hides close races, so half the runs have none.
        if await thread.choose(2, "the heap is nearly full"):
            await script.migrate_boilerplate()
            await script.end_slack_tracking()
        else:
            heap.allocation_fails = False
            await script.end_slack_tracking()
            await script.migrate_boilerplate()
        script.say("gc()", "stops the compiler thread")
        await thread.collect()
        await compilers.handle_interrupts()

        script.say("point.x = 'text'", "the job may have taken x for a Smi")
        await heap.set(script.point, "x", "text")
        await compilers.finalize()
        await script.call_hot()

        script.say("Point.prototype.norm = other", "installed code has folded the old method")
        await heap.set(script.prototype, "norm", heap.new_function("other"))
        await script.call_hot()
        return stages[0]


class Script:
    """The script's objects, and the statements that take more than a line to emulate."""

    prototype: JSObject
    point: JSObject
    box: JSObject

    def __init__(self, thread: sp.Thread) -> None:
        self.thread = thread
        self.heap = Heap(thread)
        self.hot = self.heap.new_function("hot")
        self.constructor = self.heap.new_function("Point", expected_properties=2)
        self.site = AllocationSite(BOX, "box")

    def say(self, statement: str, effect: str) -> None:
        self.heap.note("statement", text=statement, effect=effect)

    async def warm_up(self) -> None:
        self.prototype = await self.heap.get(self.constructor, "prototype")
        await self.heap.set(self.prototype, "norm", self.heap.new_function("norm"))
        for _ in range(6):  # One short of the end of slack tracking.
            self.box = await self.heap.create_literal(self.site)
            self.point = await self.heap.construct(self.constructor)
            await self.heap.set(self.point, "x", 0)
            await self.heap.set(self.point, "y", 0)

    def body_of_hot(self, length: int) -> list[Bytecode]:
        lists = [self.heap.array_maps[PACKED_SMI], self.heap.array_maps[HOLEY_SMI]]
        load_x = ("GetNamedProperty", "x", [self.point.map])
        body: list[Bytecode] = [
            ("CreateObjectLiteral", self.site),
            ("GetNamedProperty", "norm", [self.point.map]),
            ("Construct", self.constructor),
            load_x,
            ("JumpLoop", [("GetKeyedProperty", lists)]),
        ]
        return body[:length] + [load_x] * (length - len(body))

    async def end_slack_tracking(self) -> None:
        self.say("new Point(0, 0)", "the seventh ends slack tracking")
        await self.heap.construct(self.constructor)

    async def migrate_boilerplate(self) -> None:
        self.say("box.width = 0.5", "deprecates the literal's map")
        await self.heap.set(self.box, "width", 0.5)
        self.say("box = {size: ...}", "migrates the boilerplate")
        await self.heap.create_literal(self.site)

    async def call_hot(self) -> None:
        """Optimised code tests none of the assumptions that the heap has promised to watch."""
        if code := self.hot.code:
            watched = [each for each in code.dependencies if KINDS[each.kind].group]
            broken = first_invalid(self.heap, watched)
            await self.thread.check(not broken, f"stale code is installed: {broken} does not hold")
