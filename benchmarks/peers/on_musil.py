"""on_musil.py PROGRAM N: the programs of examples/literature.py as musil state machines.

A state is (memory, each thread's own state). A thread's step gives both anew, or None at its end.
"""

import sys

from musil import Action, Model, check


def put(items, index, value):
    return (*items[:index], value, *items[index + 1 :])


def readers(n):
    def writer(memory, own):
        return None if own else ((1,), ("wrote",))

    def reader(memory, own):
        return None if own else (memory, memory)

    return (0,), [writer] + [reader] * n


def lastzero(n):
    def searcher(memory, seen):
        return None if seen[-1:] == (0,) else (memory, (*seen, memory[n - len(seen)]))

    def filler(j):
        def step(memory, own):
            if not own:
                return memory, (memory[j - 1],)
            return (put(memory, j, own[0] + 1), (*own, "wrote")) if len(own) == 1 else None

        return step

    return (0,) * (n + 1), [searcher, *map(filler, range(1, n + 1))]


def indexer(n):
    def inserter(t):
        def step(memory, own):
            slots, probes = own or ((), 0)
            if len(slots) == 4:
                return None
            word = 11 * (len(slots) + 1) + t
            slot = (7 * word + probes) % 128
            if memory[slot]:
                return memory, (slots, probes + 1)
            return put(memory, slot, word), ((*slots, slot), 0)

        return step

    return (0,) * 128, list(map(inserter, range(n)))


def action(index, step):
    def apply(state):
        memory, own = step(state[0], state[1][index])
        return memory, put(state[1], index, own)

    return Action(str(index), lambda state: step(state[0], state[1][index]) is not None, apply)


memory, threads = globals()[sys.argv[1]](int(sys.argv[2]))
actions = [action(index, step) for index, step in enumerate(threads)]
model = Model(init=[(memory, ((),) * len(threads))], actions=actions, terminal=lambda state: True)
result = check(model, max_states=10**9)
assert result.ok and not result.truncated
print(result.states_explored)
