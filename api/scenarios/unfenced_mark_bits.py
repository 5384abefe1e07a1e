from typing import Literal

import safepoint as sp


@sp.scenario
def unfenced_mark_bits(isolate: sp.Isolate, *, fix: Literal["none", "fence"] = "none") -> None:
    """A marker sees the pointer to a black-allocated object before it sees the object's mark.

    Fixed in V8's commit 711073a340.
    """
    marked = isolate.variable("object.mark", False, atomic=True)
    slot: sp.Variable[str | None] = isolate.variable("host.field", None, atomic=True)

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await thread.write(marked, True, order="relaxed")  # The whole area's bits.
        if fix == "fence":
            await thread.fence("seq_cst")
        await thread.write(slot, "object", order="relaxed")

    @isolate.background(registered=False)
    async def marker(thread: sp.Thread) -> None:
        # V8's load is relaxed. The mark's address is computed from the pointer, which orders the
        # two accesses on a processor. C++ has no such order, so acquire stands for it.
        if await thread.read(slot, order="acquire"):
            won = await thread.compare_exchange(marked, False, True, order="release")
            await thread.check(not won, "a black-allocated object is taken for white, and scanned")
