"""Small random scenarios, and a naive enumerator that knows nothing of the checker."""

import random

from safepoint.actors.scenario import Scenario
from safepoint.checker.engines import SteppedRun
from safepoint.protocol.lifecycle import Choose
from safepoint.protocol.values import canonical

KINDS = ["read"] * 4 + ["write"] * 3 + ["swap", "wait", "assert", "choose", "branch"]
KINDS += ["lock"] * 3 + ["unparked", "poll", "collect", "repeat"]


def program(rng, depth=0):
    block = []
    for _ in range(rng.randint(1, 2 if depth else 3)):
        kind = rng.choice(KINDS)
        nests = kind in ("lock", "unparked", "branch", "repeat")
        inner = program(rng, depth + 1) if nests and depth < 2 else ()
        block.append((kind, rng.randrange(2), rng.choice([0, 1, True, 2]), inner))
    return tuple(block)


async def interpret(thread, block, variables, mutexes, seen):
    for kind, which, value, inner in block:
        variable, rest = variables[which], (inner, variables, mutexes, seen)
        if kind == "read":
            seen.append(await thread.read(variable))
        elif kind == "write":
            await thread.write(variable, value)
        elif kind == "swap":
            seen.append(await thread.compare_exchange(variable, 0, value))
        elif kind == "wait":
            await thread.wait_until(variable, value)
        elif kind == "assert":
            assert await thread.read(variable) != 2
        elif kind == "choose":
            seen.append(await thread.choose(2))
        elif kind == "poll":
            await thread.poll()
        elif kind == "collect" and not thread.is_parked:
            seen.append(await thread.collect())
        elif kind == "branch" and await thread.read(variable):
            await interpret(thread, *rest)
        elif kind == "repeat":
            for _ in "ab":
                await interpret(thread, *rest)
        elif kind in ("lock", "unparked"):
            async with (
                thread.lock(mutexes[which]) if kind == "lock" else thread.unparked_if_needed()
            ):
                await interpret(thread, *rest)


class Unkeyable:
    keyed_by_history = True


def generate(seed):
    rng = random.Random(seed)
    programs = [program(rng) for _ in range(rng.choice([2, 2, 3]))]
    atomic = [rng.random() < 0.85 for _ in range(2)]
    with_main, opaque = rng.random() < 0.5, rng.random() < 0.3

    def declare(isolate):
        variables = [isolate.variable(f"v{i}", 0, atomic[i]) for i in range(2)]
        mutexes = [isolate.mutex("plain"), isolate.mutex("recursive", recursive=True)]

        async def body(thread, block):
            seen, _held = [], opaque and Unkeyable()
            await interpret(thread, block, variables, mutexes, seen)
            return seen[-2:]

        for index, block in enumerate(programs):
            (isolate.main if with_main and not index else isolate.background)(body, block)

    return Scenario(declare, name=f"generated-{seed}")


def enumerate_naively(scenario, limit):
    """Every verdict and outcome of the stepped driver; None if there are more than `limit` states.

    Two schedules are the same state only if each thread has had the very same replies.
    """
    setup = scenario.configure()
    verdicts, outcomes, seen, stack = set(), set(), set(), [()]
    while stack:
        path = stack.pop()
        run = SteppedRun(setup)
        for number, choice in path:
            run.step(run.order[number], choice)
        entries = [e for e in run.journal.entries if not hasattr(e[3], "event")]
        if run.ending is None:
            replies = sorted(
                ((e[1].replace("gc", "main"), e[3]) for e in entries), key=lambda e: e[0]
            )
            state = canonical((*replies, *run.process.cells.values()))
            if state in seen:
                run.close()
                continue
            seen.add(state)
        if len(seen) > limit:
            run.close()
            return None
        run.notice_blocked()
        for thread in run.ready:
            options = thread.message.options if type(thread.message) is Choose else 1
            stack += [(*path, (thread.number, choice)) for choice in range(options)]
        if run.ready:
            run.close()
            continue
        verdict, outcome = run.finish()
        verdicts.add(verdict)
        if verdict == "ok":
            outcomes.add(outcome)
    return verdicts, outcomes
