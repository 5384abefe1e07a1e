import safepoint as sp


@sp.scenario
def abba(isolate):
    a, b = isolate.mutex("a"), isolate.mutex("b")
    done = isolate.variable("done", False, atomic=True)

    async def w(t, x, y):
        async with t.lock(x), t.lock(y):
            await t.write(done, True)

    async def watcher(t):
        while not await t.read(done):
            pass

    isolate.background(w, a, b)
    isolate.background(w, b, a)
    isolate.background(watcher)
