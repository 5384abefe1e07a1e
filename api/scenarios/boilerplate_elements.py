from typing import Any, Literal

import safepoint as sp


@sp.scenario
def boilerplate_elements(
    isolate: sp.Isolate, *, fix: Literal["none", "slot-dependencies"] = "none"
) -> None:
    """A compiler reads a boilerplate's map and elements across an elements-kind change.

    Reported in https://issues.chromium.org/issues/40061184.
    """
    map_ = isolate.variable("boilerplate.map", "SMI", atomic=True, on_heap=True)
    elements = isolate.variable("boilerplate.elements", "SMI", atomic=True, on_heap=True)
    job: sp.Variable[Any] = isolate.variable("job.literal", None)

    @isolate.background
    async def compiler(thread: sp.Thread) -> None:
        async with thread.unparked(), thread.boilerplate_guard():
            await thread.write(job, (await thread.read(map_), await thread.read(elements)))

    @isolate.main
    async def main(thread: sp.Thread) -> str:
        # Unlike a migration, this change does not take boilerplate_migration_access.
        await thread.write(map_, "DOUBLE")
        await thread.write(elements, "DOUBLE")

        await thread.parked_join(compiler)
        literal = await thread.read(job)
        now = await thread.read(map_), await thread.read(elements)
        if fix == "slot-dependencies" and literal != now:
            return "discarded"
        await thread.check(literal[0] == literal[1], "the code's map disagrees with its elements")
        return "installed"
