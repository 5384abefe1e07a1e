"""Random scenarios that tempt a reduction: threads that are nearly alike, cells that are private
until late, data that is nearly always locked, and threads that spin."""

import random
import textwrap

import safepoint as sp

SOURCE = """
def declare(isolate):
    x = isolate.variable("x", 0, atomic=True)
    last = isolate.variable("last", {nobody}, atomic=True)
    data = isolate.variable("data", 0, atomic={atomic})
    own = [isolate.variable(f"own{{i}}", 0, atomic=True) for i in range({n})]
    mutex = isolate.mutex("mutex")

    async def worker(t, me):
        a = 0
{worker}
        return {returned}

    workers = [isolate.background(worker, {me}, started={started}) for i in range({n})]

    @isolate.main
    async def main(t):
        a = 0
{main}
        return a
{properties}
"""

STRAIGHT = [
    "a = await t.read(x)",
    "await t.write(x, (a + 1) % 3)",
    "a = int(await t.compare_exchange(x, 0, 1))",
    "await t.write(own[me], (a + 1) % 3)",
    "a = await t.read(own[me])",
    "await t.write(last, me)",
    "a = int(await t.read(last) == me)",
    "if (other := await t.exchange(last, me)) is not None: await t.write(own[other], 1)",
    "async with t.lock(mutex): await t.write(data, ((a := await t.read(data)) + 1) % 4)",
    "async with t.lock(mutex): a = await t.read(data)",
    "await t.pause_point('p')",
    "a = await t.choose(2)",
    "async with t.unparked(): await t.poll()",
]
RARE = [
    "if me == 0 and a: await t.write(x, 2)",
    "if a == 2: await t.write(own[0], 2)",
    "if a == 2: a = await t.read(own[(me + 1) % len(own)])",
    "if a == 2: await t.write(data, 0)",
    "if a == 1: a = await t.read(data)",
    "assert a != 2",
    "assert (a, me) != (2, 1)",
    "await t.wait_until(x, 1)",
    "async with t.lock(mutex): await t.wait_until(own[me], 0)",
]
SPINS = [
    "while await t.read(x) == 2: pass",
    "while not await t.read(own[me]) and await t.read(last) not in (me, None): pass",
    "while await t.read(own[me]) == 2: pass",
    "while not await t.compare_exchange(x, a := await t.read(x), (a + 1) % 3): pass",
]
JOINS = [
    "",
    "for w in workers: await t.join(w)",
    "for w in workers: await t.join(w)",
    "for w in reversed(workers): a = (2 * a + (await t.join(w) == 1)) % 5",
    "for w in workers[1:]: await t.join(w)",
    "for w in workers: await t.join(w); await t.write(x, 1)",
]
AFTER = [
    "a = await t.read(x)",
    "a += await t.read(own[0])",
    "a += await t.read(last) == 1",
    "assert await t.read(own[-1]) != 2",
    "async with t.lock(mutex): a += await t.read(data)",
    "assert await t.read(x) != 2",
]
BEFORE = ["", "", "", "await t.write(x, 1)", "await t.collect()"]
PROPERTIES = [
    *[""] * 5,
    "isolate.always(lambda s: sum(s[v] == 2 for v in own) < 2)",
    "isolate.always(lambda s: s[x] != 1 or s[own[-1]] != 2)",
    "isolate.always(lambda s: s[data] < 3)",
    "isolate.at_end(lambda s: s[own[0]] + s[x] != 3)",
]


def source(seed, *, spins=True):
    rng = random.Random(seed)
    lines = rng.choices(STRAIGHT, k=rng.randint(2, 4))
    for pool, chance in ((RARE, 0.6), (SPINS, 0.4 * spins)):
        if rng.random() < chance:
            lines.insert(rng.randint(1, len(lines)), rng.choice(pool))
    started = rng.random() < 0.85
    main = [rng.choice(BEFORE), "" if started else "for w in workers: await t.start(w)"]
    main += [rng.choice(JOINS), *rng.choices(AFTER, k=rng.randint(0, 2))]
    return SOURCE.format(
        n=rng.choice([2, 3, 3]) if spins and started else 2,
        me=rng.choice(["i", "i", "0"]),
        nobody=rng.choice([None, None, None, 0]),
        atomic=rng.random() < 0.5,
        started=started,
        worker=textwrap.indent("\n".join(lines), " " * 8),
        returned=rng.choice(["None", "a", "a", "a and me"]),
        main=textwrap.indent("\n".join(main), " " * 8),
        properties=" " * 4 + rng.choice(PROPERTIES),
    )


def generate(seed, **options):
    exec(source(seed, **options), namespace := {})
    return sp.scenario(namespace["declare"], name=f"crowd-{seed}")
