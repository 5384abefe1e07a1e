"""The function that is compiled, and what the main thread does meanwhile, in JavaScript:

function Point(x, y) { this.x = x; this.y = y; }
Point.prototype.norm = function () { ... };

function hot(point, list) {
  const box = {size: {depth: 1}, width: 2};
  const origin = new Point(0, 0);
  point.norm, point.x;
  for (...) list[i];
}

box.width = 0.5;      // Deprecates the literal's map. Making a new one may need a collection.
hot(point, list);     // Migrates the boilerplate, and ends Point's slack tracking.
point.x = "text";     // Generalises the field in place.
"""

from typing import Literal

import safepoint as sp

from ..actors.compiler import CompilerPool, Compilers
from ..actors.compiler.dependencies import KINDS, first_invalid
from ..actors.compiler.outline import Bytecode, OutlineCompiler, freeze
from ..actors.objects import AllocationSite, Heap, JSFunction, JSObject
from ..protocol.objects import HOLEY_SMI, PACKED_SMI, ObjectLiteral

BOX = ObjectLiteral(("size", "width"), (ObjectLiteral(("depth",), (1,)), 2))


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
        heap = Heap(thread)
        compilers = Compilers(pool, heap)
        hot = heap.new_function("hot")
        constructor = heap.new_function("Point", expected_properties=2)
        await heap.set(await heap.get(constructor, "prototype"), "norm", heap.new_function("norm"))
        site = AllocationSite(BOX, "box")
        for _ in range(6):  # One short of the end of slack tracking.
            box = await heap.create_literal(site)
            point = await _new_point(heap, constructor)

        body = _body_of_hot(heap, site, constructor, point, bytecodes)
        await compilers.compile(hot, tier, freeze(heap, body))

        await heap.set(box, "width", 0.5)
        await heap.create_literal(site)
        await _new_point(heap, constructor)
        await compilers.handle_interrupts()
        await _call(thread, heap, hot)
        installed = hot.code
        await heap.set(point, "x", "text")

        await compilers.finalize()
        await _call(thread, heap, hot)
        return "optimised" if hot.code else "deoptimised" if installed else "discarded"


async def _new_point(heap: Heap, constructor: JSFunction) -> JSObject:
    point = await heap.construct(constructor)
    await heap.set(point, "x", 0)
    await heap.set(point, "y", 0)
    return point


def _body_of_hot(
    heap: Heap, site: AllocationSite, constructor: JSFunction, point: JSObject, length: int
) -> list[Bytecode]:
    lists = [heap.array_maps[PACKED_SMI], heap.array_maps[HOLEY_SMI]]
    load_x = ("GetNamedProperty", "x", [point.map])
    body: list[Bytecode] = [
        ("CreateObjectLiteral", site),
        ("Construct", constructor),
        ("GetNamedProperty", "norm", [point.map]),
        load_x,
        ("JumpLoop", [("GetKeyedProperty", lists)]),
    ]
    return body[:length] + [load_x] * (length - len(body))


async def _call(thread: sp.Thread, heap: Heap, function: JSFunction) -> None:
    """Optimised code checks none of the assumptions that the heap has promised to watch."""
    if function.code:
        watched = [each for each in function.code.dependencies if KINDS[each.kind].group]
        broken = first_invalid(heap, watched)
        await thread.check(not broken, f"stale code is installed: {broken} does not hold")
