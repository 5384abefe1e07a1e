from typing import Literal

import safepoint as sp


@sp.scenario
def assumed_fence(isolate: sp.Isolate, *, fix: Literal["none", "try-make-ref"] = "none") -> None:
    """MapRef::GetConstructor takes a slot for immutable, and main stores a new object in it.

    Reported in https://github.com/nodejs/node/issues/66126.
    """
    old = isolate.variable("old_constructor.map", "function", atomic=True, on_heap=True)
    new = isolate.variable("new_constructor.map", "uninitialised", atomic=True, on_heap=True)
    slot = isolate.variable("map.constructor_or_back_pointer", old, atomic=True, on_heap=True)
    is_pending, lock = isolate.variable("is_pending", True), isolate.mutex("linear_area_lock")

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await thread.write(new, "function", order="relaxed")
        await thread.write(slot, new, order="relaxed")
        async with thread.lock(lock):
            await thread.write(is_pending, False)

    @isolate.background
    async def compiler(thread: sp.Thread) -> str:
        async with thread.unparked():
            constructor = await thread.read(slot, order="relaxed")
            if fix == "try-make-ref":
                async with thread.lock(lock):
                    if constructor == new and await thread.read(is_pending):
                        return "bailed out"
            found = await thread.read(constructor, order="acquire")
            await thread.check(found == "function", "the job inspects an uninitialised constructor")
            return constructor.name
