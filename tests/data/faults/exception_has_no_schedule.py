import safepoint as sp


@sp.scenario
def null_deref(isolate):
    p = isolate.variable("p", (1,), atomic=True)

    @isolate.background
    async def reader(t):
        if await t.read(p) is not None:
            return (await t.read(p))[0]

    @isolate.main
    async def main(t):
        await t.write(p, None)
