from typing import Literal

import safepoint as sp


@sp.scenario
def deprecated_map(isolate: sp.Isolate, *, fix: Literal["none", "validate"] = "none") -> None:
    """A map is deprecated between graph building and installation. Constructed."""
    deprecated = isolate.variable("target.is_deprecated", False, atomic=True, on_heap=True)
    depends = isolate.variable("job.depends_on_target", False)
    code = isolate.variable("function.code", "none")

    @isolate.background
    async def compiler(thread: sp.Thread) -> None:
        async with thread.unparked():
            await thread.write(depends, not await thread.read(deprecated))

    async def deprecate(thread: sp.Thread) -> None:
        async with thread.lock(isolate.map_updater_access):
            await thread.write(deprecated, True)
            # DependentCode lists only code that has been installed.
            await thread.compare_exchange(code, "specialised", "deoptimised")

    async def finalize(thread: sp.Thread) -> None:
        await thread.parked_join(compiler)
        if not await thread.read(depends):
            await thread.write(code, "generic")
        elif fix == "validate" and await thread.read(deprecated):
            await thread.write(code, "discarded")
        else:
            await thread.write(code, "specialised")

    @isolate.main
    async def main(thread: sp.Thread) -> object:
        early = await thread.choose(2, "the field changes before finalisation")
        for step in (deprecate, finalize) if early else (finalize, deprecate):
            await step(thread)
        result = await thread.read(code)
        await thread.check(result != "specialised", "installed code uses a deprecated map")
        return result
