"""Litmus programs: as scenarios, at random, and judged by RC11's axioms with no cleverness at all.

A program is a list of threads, each a list of steps. `x`, `y` and `z` are atomic, `d` is plain, and
all start at 0. An outcome is each thread's results, and then the last values of `x`, `y` and `z`.

    ["read", v, order]                                            gives the value
    ["write", v, value, order], ["fence", order]
    ["fetch_add", v, n, order], ["exchange", v, value, order]     give the old value
    ["if", wanted, step]    skipped unless "the last result is not 0" is `wanted`; a read gives -1
"""

from itertools import count, permutations, product
from random import Random

import safepoint as sp
from safepoint.protocol.memory.rules import Memory
from safepoint.protocol.memory.tidying import tidy
from safepoint.protocol.memory.uses import Foresight, uses_of
from safepoint.protocol.variables import Fence, Read, ReadModifyWrite, Write, ordered

LOADS, STORES = ("relaxed", "acquire", "seq_cst"), ("relaxed", "release", "seq_cst")
FENCES = ("acquire", "release", "acq_rel", "seq_cst", "seq_cst")


def scenario_of(threads):
    def litmus(isolate):
        variables = {name: isolate.variable(name, 0, atomic=name != "d") for name in "xyzd"}

        async def steps(thread, program):
            results = ()
            for step in program:
                if step[0] == "if":
                    if (results[-1] != 0) != step[1]:
                        results += (-1,) * (step[2][0] == "read")
                        continue
                    step = step[2]
                operation, *arguments, order = step
                if operation == "fence":
                    await thread.fence(order)
                    continue
                order = None if order == "plain" else order
                method = getattr(thread, operation)
                result = await method(variables[arguments[0]], *arguments[1:], order=order)
                results += (result,) * (operation != "write")
            return results

        handles = [isolate.background(steps, _frozen(program)) for program in threads]

        @isolate.background
        async def last(thread):
            for handle in handles:
                await thread.join(handle)
            return [await thread.read(variables[name]) for name in "xyz"]

    return sp.scenario(litmus)


def _frozen(step):
    return tuple(map(_frozen, step)) if isinstance(step, list | tuple) else step


def searched(threads, **options):
    """The checker's verdict; or, if that is ok, the outcomes."""
    result = sp.check(scenario_of(threads), list_outcomes=True, **options)
    return {tuple(each.values()) for each in result.results} if result.ok else result.verdict


def by_the_rules(threads):
    """The same, from `protocol.memory` alone, which is quick enough for every program."""
    steps = [[step[2] if step[0] == "if" else step for step in each] for each in threads]
    messages = [list(map(_message, each)) for each in steps]
    memory = Memory(
        Foresight(u for t, ms in enumerate(messages) for m in ms for u in uses_of(str(t), m))
    )
    memory.threads.update(map(str, range(len(threads))))
    first = ((0, ()),) * len(threads), (0,) * 5, memory.snapshot()
    seen, pending, outcomes = {first}, [first], set()
    for places, values, snapshot in pending:
        if all(done == len(each) for (done, _), each in zip(places, threads, strict=True)):
            outcomes.add((*(results for _, results in places), values[:3]))
        for t, (done, results) in enumerate(places):
            if done == len(threads[t]):
                continue
            step, message, afters = threads[t][done], messages[t][done], []
            gives = steps[t][done][0] not in ("write", "fence")
            if step[0] == "if" and (results[-1] != 0) != step[1]:
                afters.append((results + (-1,) * gives, values, snapshot))
            elif memory.restore(snapshot).rival(str(t), message):
                return "race"
            else:
                cell = "xyzd ".index(message.cell[-1:] or " ")
                for way in memory.ways(str(t), message, values[cell], type(message).rule):
                    new = memory.restore(snapshot).take(str(t), message, values[cell], way)
                    tidy(memory)
                    changed = (*values[:cell], new, *values[cell + 1 :])
                    afters.append((results + (way.reply,) * gives, changed, memory.snapshot()))
            for got, *rest in afters:
                if (state := ((*places[:t], (done + 1, got), *places[t + 1 :]), *rest)) not in seen:
                    seen.add(state)
                    pending.append(state)
    return outcomes


def _message(step):
    operation, *arguments, order = step
    if operation == "fence":
        return Fence("", order)
    fields = f"variable:{arguments[0]}", order != "plain", False
    if operation in ("read", "write"):
        access = {"read": Read, "write": Write}[operation](*fields, *arguments[1:])
    else:
        access = ReadModifyWrite(*fields, operation, arguments[1])
    return access if order == "plain" else ordered(access, order)


def as_recorded(program):
    return "race" if program["race"] else set(map(_frozen, program["outcomes"]))


def generate(seed):
    """A ring of threads, each beginning on the variable with which the one before it ends.

    Half of the orders are seq_cst, since it is among weaker ones that RC11 is at its most subtle.
    """
    random, values = Random(seed), count(1)

    def access(name):
        kind = random.choice(["read"] * 4 + ["write"] * 4 + ["exchange"])
        weak = {"read": LOADS, "write": STORES}.get(kind, ("relaxed", *FENCES))
        order = random.choice(["seq_cst", random.choice(weak)])
        return [kind, name, order] if kind == "read" else [kind, name, next(values), order]

    def thread(first, last, size):
        names = [first, random.choice([first, last, "z"]), last][:: 1 if size == 3 else 2][:size]
        steps = [access(name) for name in names]
        if size > 1 and random.random() < 0.35:
            steps.insert(random.randrange(1, size), ["fence", random.choice(FENCES)])
        return steps

    sizes = random.choice([(3, 3), (3, 2, 2), (2, 2, 2), (2, 3, 2), (3, 3, 2), (2, 2, 2, 1)])
    names = [*random.choice(["xyz", "xyy", "xyx", "xxy"])[: len(sizes)].ljust(len(sizes), "x"), "x"]
    return [thread(*names[n : n + 2], size) for n, size in enumerate(sizes)]


def by_the_axioms(threads):
    """The outcomes of a program without `if`, `fetch_add` or `d`: every graph is tried."""
    events = [(t, *step) for t, steps in enumerate(threads) for step in steps]
    ids = range(len(events))
    where = [None if event[1] == "fence" else event[2] for event in events]
    reads = [e for e in ids if events[e][1] in ("read", "exchange")]
    writes = [e for e in ids if events[e][1] in ("write", "exchange")]
    on = {name: [w for w in writes if where[w] == name] for name in "xyz"}
    loads = [r for r in reads if r not in writes]

    def value(write):
        return 0 if write is None else events[write][3]

    outcomes = set()
    for orders in product(*map(permutations, on.values())):
        before = {w: ([None, *order])[n] for order in orders for n, w in enumerate(order)}
        for sources in product(*([None, *on[where[r]]] for r in loads)):
            source = dict(zip(loads, sources, strict=True)) | {
                r: before[r] for r in reads if r in before
            }
            results = (
                tuple(value(source[r]) for r in reads if events[r][0] == t)
                for t in range(len(threads))
            )
            outcome = *results, tuple(value(order[-1] if order else None) for order in orders)
            if outcome not in outcomes and _consistent(events, where, source, orders):
                outcomes.add(outcome)
    return outcomes


def _consistent(events, where, source, orders):
    ids = range(len(events))

    def only(*wanted):
        return {(e, e) for e in ids if events[e][-1] in wanted}

    same = {(e, e) for e in ids}
    fence = {(e, e) for e in ids if where[e] is None}
    sb = {(a, b) for a in ids for b in ids if a < b and events[a][0] == events[b][0]}
    rf = {(w, r) for r, w in source.items() if w is not None}
    if not _acyclic(sb | rf):
        return False
    mo = {(a, b) for order in orders for n, a in enumerate(order) for b in order[n + 1 :]}
    located = {(a, b) for a in ids for b in ids if where[a] and where[a] == where[b]}
    written = {w for order in orders for w in order}
    rb = {(r, w) for r, w in located - same if w in written and r in source} & (
        _then({(r, w) for w, r in rf}, mo)
        | {(r, w) for r, w in located if source.get(r, 0) is None}
    )
    eco = _closure(rf | mo | rb)
    sequence = same | _closure({(w, r) for w, r in rf if r in written})
    release = _then(only("release", "acq_rel", "seq_cst"), same | _then(fence, sb))
    acquire = _then(same | _then(sb, fence), only("acquire", "acq_rel", "seq_cst"))
    hb = _closure(sb | _then(release, sequence, rf, acquire))
    if same & (hb | _then(hb, eco)):
        return False
    sc, elsewhere = only("seq_cst"), sb - located
    scb = sb | _then(elsewhere, hb, elsewhere) | hb & located | mo | rb
    base = _then(sc | _then(sc & fence, hb), scb, sc | _then(hb, sc & fence))
    return _acyclic(base | _then(sc & fence, hb | _then(hb, eco, hb), sc & fence))


def _then(first, *rest):
    for second in rest:
        first = {(a, d) for a, b in first for c, d in second if b == c}
    return first


def _closure(relation):
    while more := _then(relation, relation) - relation:
        relation = relation | more
    return relation


def _acyclic(relation):
    return all(a != b for a, b in _closure(relation))
