"""A seeded generator of small scenarios that mix orders with loops, waits, locks and twins."""

from random import Random

from litmus import FENCES, LOADS, STORES

import safepoint as sp

_KINDS = ["read"] * 2 + ["write"] * 3
_KINDS += ["add", "swap", "fence", "wait", "spin", "locked", "guarded", "choose"]


def generate(seed):
    random = Random(seed)

    def step():
        kind = random.choice(_KINDS)
        orders = {"write": STORES, "fence": FENCES, "add": FENCES, "swap": FENCES}.get(kind, LOADS)
        return kind, random.randrange(2), random.choice([0, 1, 1, 2]), random.choice(orders)

    def program(most):
        return tuple(step() for _ in range(random.randint(1, most)))

    twins, silent, joins = (random.random() < 0.5 for _ in range(3))
    programs = [program(2)] * 2 if twins else [program(3), program(3)]
    if random.random() < 0.4:
        programs = [(*each, ("guarded", 0, 0, "")) for each in programs]
    own = (("write", 0, 1, "release"), *program(2), ("write", 1, 1, random.choice(STORES)))
    watched = random.choice([None, None, None, (2, 0), (0, 2), (2, 2)])

    def generated(isolate):
        atomics = isolate.array("v", [0, 0], atomic=True)
        data, mutex = isolate.variable("data", 0), isolate.mutex("m")

        async def steps(thread, program, silent):
            seen = 0
            for kind, index, value, order in program:
                variable = atomics[index]
                if kind == "read":
                    seen = await thread.read(variable, order=order)
                elif kind == "write":
                    await thread.write(variable, value or seen, order=order)
                elif kind == "add":
                    seen = await thread.fetch_add(variable, 1, order=order)
                elif kind == "swap":
                    seen = int(await thread.compare_exchange(variable, value, 2, order=order))
                elif kind == "fence":
                    await thread.fence(order)
                elif kind == "wait":
                    await thread.wait_until(variable, 1, order=order)
                elif kind == "spin":
                    while not await thread.read(variable, order=order):
                        pass
                elif kind == "locked":
                    async with thread.lock(mutex):
                        await thread.write(variable, seen := value, order="relaxed")
                elif kind == "guarded" and seen:
                    await (thread.write(data, 2) if index else thread.read(data))
                elif kind == "choose":
                    seen = await thread.choose(2)
            return None if silent else seen

        others = [isolate.background(steps, each, silent and twins) for each in programs]

        @isolate.main
        async def main(thread):
            await thread.write(data, 1)
            seen = await steps(thread, own, False)
            for other in others if joins else ():
                await thread.join(other)
            return seen, joins and await thread.read(atomics[0], order="relaxed")

        if watched:

            @isolate.always
            def never(state):
                assert (state[atomics[0]], state[atomics[1]]) != watched

    return sp.scenario(generated)
