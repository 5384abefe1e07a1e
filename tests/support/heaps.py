"""Ways to run a piece of main-thread code against the JavaScript heap."""

import safepoint as sp
from safepoint.actors.compiler import CompilerPool, Compilers
from safepoint.actors.compiler.outline import OutlineCompiler, freeze
from safepoint.actors.objects import AllocationSite, Heap
from safepoint.protocol.objects import ArrayLiteral, ObjectLiteral


def now(steps):
    """The result of an operation on `Heap(None)`, which never has to wait."""
    try:
        message = steps.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError(f"a heap without a thread sent {message}")


def literal(value):
    """The description of a literal that is written as Python dicts and lists."""
    if isinstance(value, dict):
        return ObjectLiteral(tuple(value), tuple(map(literal, value.values())))
    return ArrayLiteral(tuple(map(literal, value))) if isinstance(value, list) else value


async def new(heap, constructor, **fields):
    instance = await heap.construct(constructor)
    for name, value in fields.items():
        await heap.set(instance, name, value)
    return instance


async def warm_site(heap, value):
    """A site that has its boilerplate, and a copy of that."""
    site = AllocationSite(literal(value))
    await heap.create_literal(site)
    return site, await heap.create_literal(site)


async def start(compilers, bytecodes, tier="maglev", concurrent=True):
    """Begin to compile a new function."""
    function = compilers.heap.new_function("f")
    await compilers.compile(function, tier, freeze(compilers.heap, bytecodes), concurrent)
    return function


def with_compilers(script, tiers=("maglev", "turbofan"), pipeline=OutlineCompiler, **options):
    """A scenario whose main thread is `script(heap, compilers)`."""

    @sp.scenario
    def scenario(isolate):
        pool = CompilerPool(isolate, dict.fromkeys(tiers, pipeline), **options)

        @isolate.main
        async def main(thread):
            heap = Heap(thread)
            return await script(heap, Compilers(pool, heap))

    return scenario


def results(scenario, seeds=10, without=()):
    """What main returns under each seed. No run may break a rule."""
    runs = [sp.run(scenario, seed=seed, without=without) for seed in range(seeds)]
    assert [run.explanation for run in runs if not run.ok] == []
    return {run.returns["main"] for run in runs}


def notes(result, kind):
    return [event for event in result.events if event["event"] == kind]
