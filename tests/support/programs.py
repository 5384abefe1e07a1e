"""Random straight-line scenarios, for comparing what `analyze` predicts with what `check` finds."""

from random import Random

import safepoint as sp


def racy(seed):
    """Plain variables, touched with and without a lock, a flag, a join or a safepoint."""
    rng = Random(seed)

    def block(role):
        touch = [(rng.choice(("read", "write")), rng.choice("xy"))]
        wrappers = ["lock", "lock", "if flag", "safepoint" if role == "main" else "lock"]
        step = rng.choice([*wrappers, "bare", "set flag", "poll"])
        return touch[0] if step == "bare" else (step, touch if step in wrappers else None)

    return _scenario({r: [block(r) for _ in range(rng.randint(1, 3))] for r in ("main", "a", "b")})


def locking(seed):
    """Nested locks of both kinds, polls and safepoints. No thread takes a lock twice."""
    rng = Random(seed)

    def blocks(role, free, depth):
        for _ in range(rng.randint(1, 2) if depth < 2 else 1):
            kind = rng.choice(["lock", "guard", "guard", "safepoint" if role == "main" else "poll"])
            if kind == "poll" or not free or depth == 3:
                yield "poll", None
            elif kind == "safepoint":
                yield kind, list(blocks(role, free, depth + 1)) if rng.random() < 0.4 else []
            else:
                name = rng.choice(free)
                inner = blocks(role, free.replace(name, ""), depth + 1)
                yield f"{kind} {name}", list(inner) if rng.random() < 0.5 else []

    return _scenario({role: list(blocks(role, "mn", 0)) for role in ("main", "a", "b")})


def _scenario(program):
    def declare(isolate):
        variables = {name: isolate.variable(name, 0) for name in "xy"}
        mutexes = {name: isolate.mutex(name) for name in "mn"}
        flag = isolate.variable("flag", 0, atomic=True)

        async def perform(thread, steps):
            for step, argument in steps:
                match step.split():
                    case ["read"]:
                        await thread.read(variables[argument])
                    case ["write"]:
                        await thread.write(variables[argument], 1)
                    case ["set", "flag"]:
                        await thread.write(flag, 1)
                    case ["if", "flag"]:
                        await perform(thread, argument if await thread.read(flag) else ())
                    case ["poll"]:
                        await thread.poll()
                    case words:
                        async with scope(thread, *words):
                            await perform(thread, argument)

        def scope(thread, kind, name=None):
            if kind == "safepoint":
                return thread.safepoint_scope()
            plain = kind == "lock" and name
            return (thread.lock if plain else thread.parked_lock)(mutexes[name or "m"])

        async def background(thread, steps):
            async with thread.unparked():
                await perform(thread, steps)

        isolate.main(perform, program["main"])
        for name in "ab":
            isolate.background(background, program[name], name=name)

    declare.program = program
    return sp.scenario(declare)
