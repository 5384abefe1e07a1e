"""Random threads with spin loops, both as Python source and as code for a machine of their own.

That machine shares nothing with the package, and knows its whole state, so it sees livelocks.
"""

import random
from itertools import combinations

import safepoint as sp

KINDS = ["read", "write", "write", "swap", "choose", "set", "spin", "spin"] * 3
KINDS += ["if", "for", "try", "lock"] * 2 + ["wait", "assert"]
REGISTERS = "abc"


class Program:
    def __init__(self, rng, variables, length):
        self.rng, self.variables, self.lines, self.code = rng, variables, [], []
        self.block(1, length)
        self.returned = rng.sample(REGISTERS, rng.randrange(3))
        head = ["async def body(t, v, m):", "    a = b = c = 0"]
        self.source = "\n".join([*head, *self.lines, f"    return [{', '.join(self.returned)}]"])

    def emit(self, depth, line, *instruction):
        self.lines.append("    " * depth + line)
        self.code += [list(instruction)] * bool(instruction)

    def block(self, depth, length=1):
        self.emit(depth, "pass")
        for _ in range(length):
            self.statement(depth)

    def statement(self, depth):
        rng, code, start = self.rng, self.code, len(self.code)
        kind, r, v = rng.choice(KINDS), rng.choice(REGISTERS), rng.choice(self.variables)
        n, inner = rng.randrange(3), rng.randrange(3) * (depth < 3)
        simple = {
            "read": f"{r} = await t.read(v[{v}])",
            "write": f"await t.write(v[{v}], ({r} + {n}) % 3)",
            "swap": f"{r} = int(await t.compare_exchange(v[{v}], 0, {n}))",
            "choose": f"{r} = await t.choose(2)",
            "set": f"{r} = ({r} + 1) % 3",
            "wait": f"await t.wait_until(v[{v}], {n})",
            "assert": f"assert {r} != 2",
        }
        if kind in simple:
            return self.emit(depth, simple[kind], kind, r, v, n)
        if kind == "lock":
            self.emit(depth, "async with t.lock(m):", "lock", r, "m", n)
            self.block(depth + 1, inner)
            return code.append(["unlock", r, "m", n])
        if kind == "spin":
            self.emit(depth, f"while await t.read(v[{v}]) == {n}:", "unless", r, v, n)
            self.block(depth + 1, inner)
            code.append(["jump", r, v, n, start])
        elif kind == "if":
            self.emit(depth, f"if {r}:", "if", r, v, n)
            self.block(depth + 1, inner)
        elif kind == "try":
            self.emit(depth, "try:")
            self.emit(depth + 1, f"await t.read(v[{v}]) == {n} and 1 / 0", "unless", r, v, n)
            self.emit(depth, "except ZeroDivisionError:")
            self.block(depth + 1, inner)
        else:
            self.emit(depth, "for _ in range(2):")
            self.block(depth + 1, inner)
            size = len(code) - start
            return code.extend([[*i[:4], *(to + size for to in i[4:])] for i in code[start:]])
        return code[start].append(len(code))

    def settle(self, pc, registers):
        """Run on to the next instruction that is a step."""
        while pc < len(self.code):
            kind, r, _, _, *target = self.code[pc]
            if kind == "set":
                registers = registers | {r: (registers[r] + 1) % 3}
            elif kind not in ("jump", "if", "assert") or (kind == "assert" and registers[r] == 2):
                break
            pc = target[0] if kind == "jump" or (kind == "if" and not registers[r]) else pc + 1
        return pc, tuple(registers.values())

    def steps(self, pc, values, memory):
        """Each (thread, memory) that the next step can lead to."""
        kind, r, v, n, *target = self.code[pc]
        registers, old = dict(zip(REGISTERS, values, strict=True)), memory[v]
        effects = {
            "read": [({r: old}, old)],
            "write": [({}, (registers[r] + n) % 3)],
            "swap": [({r: int(old == 0)}, old or n)],
            "choose": [({r: 0}, old), ({r: 1}, old)],
            "wait": [({}, old)] * (old == n),
            "lock": [({}, 1)] * (old == 0),
            "unlock": [({}, 0)],
            "unless": [({}, old)],
        }
        after = target[0] if kind == "unless" and old != n else pc + 1
        for loaded, stored in effects[kind]:
            yield self.settle(after, registers | loaded), memory | {v: stored}


class Generated:
    def __init__(self, seed, *, wide=False):
        rng = random.Random(seed)
        count = rng.randint(4, 6) if wide else rng.randint(1, 3)
        self.atomic = [rng.random() < 0.95 for _ in range(count)]
        self.programs = [
            Program(rng, rng.choices(range(count), k=3), rng.randint(1, 3 if wide else 4))
            for _ in range(count if wide else rng.randint(2, 3))
        ]

    def scenario(self):
        atomic, bodies = self.atomic, []
        for program in self.programs:
            exec(program.source, namespace := {})
            bodies.append(namespace["body"])

        def declare(isolate):
            variables = [isolate.variable(f"v{i}", 0, flag) for i, flag in enumerate(atomic)]
            mutex = isolate.mutex("m")
            for body in bodies:
                isolate.background(body, variables, mutex)

        return sp.scenario(declare)

    def solve(self, limit):
        """Every violation and every outcome; None if there are more than `limit` states."""
        names = [*range(len(self.atomic)), "m"]
        threads = tuple(p.settle(0, dict.fromkeys(REGISTERS, 0)) for p in self.programs)
        states = [(threads, (0,) * len(names))]
        sources, ends, verdicts, outcomes = {states[0]: []}, [], set(), set()
        for state in states:
            threads, memory = state[0], dict(zip(names, state[1], strict=True))
            going = [(i, p) for i, p in enumerate(self.programs) if threads[i][0] < len(p.code)]
            if wrong := self.violations([p.code[threads[i][0]] for i, p in going]):
                verdicts |= wrong
            following = [
                ((*threads[:i], thread, *threads[i + 1 :]), tuple(changed.values()))
                for i, p in going
                if p.code[threads[i][0]][0] != "assert"
                for thread, changed in p.steps(*threads[i], memory)
            ]
            for after in following:
                states += [after] * (after not in sources)
                sources.setdefault(after, []).append(state)
            if wrong or not following:
                ends.append(state)
            if not going:
                outcomes.add(self.outcome(threads))
            elif not following and "invariant" not in wrong:
                verdicts.add("deadlock")
            if len(states) > limit:
                return None
        for state in ends:
            ends += sources.pop(state, ())
        return verdicts | ({"livelock"} if sources else set()), outcomes

    def outcome(self, threads):
        return tuple(
            tuple(values[REGISTERS.index(r)] for r in program.returned)
            for program, (_, values) in zip(self.programs, threads, strict=True)
        )

    def violations(self, pending):
        accesses = [
            (i[2], i[0] in ("write", "swap"))
            for i in pending
            if i[0] in ("read", "write", "swap", "wait", "unless") and not self.atomic[i[2]]
        ]
        race = any(a[0] == b[0] and (a[1] or b[1]) for a, b in combinations(accesses, 2))
        found = {"race": race, "invariant": any(i[0] == "assert" for i in pending)}
        return {verdict for verdict, holds in found.items() if holds}
