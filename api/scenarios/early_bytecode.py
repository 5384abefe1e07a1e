from typing import Literal

import safepoint as sp


@sp.scenario
def early_bytecode(isolate: sp.Isolate, *, fix: Literal["none", "bytecode-last"] = "none") -> None:
    """A function's bytecode is published before its feedback metadata, and Maglev sees only that.

    Fixed in https://github.com/electron/electron/pull/41014.
    """
    shared = isolate.object("shared", atomic=("bytecode", "metadata"), bytecode=None, metadata=None)

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        stores = [(shared.bytecode, "LdaZero"), (shared.metadata, "3 slots")]
        for field, value in stores if fix == "none" else stores[::-1]:
            await thread.write(field, value, order="release")

    @isolate.background
    async def maglev(thread: sp.Thread) -> None:
        async with thread.unparked():
            if await thread.read(shared.bytecode, order="acquire"):
                metadata = await thread.read(shared.metadata, order="acquire")
                await thread.check(metadata, "the function has bytecode but no feedback metadata")
