"""A seeded generator of functions that stay in compiled code, and are mostly loads and stores.

Their objects alias on some calls only, and they print the whole heap after every call. The last
calls pass values that fail a check somewhere in the middle.
"""

from random import Random

PRELUDE = """\
var g = 0, h = 0; g = 1; h = 2;
function P(x, y) { this.x = x; this.y = y; }
for (let i = 0; i < 8; i++) new P(i, i);
var first = new P(1, 2), second = new P(3, 4), odd = {w: 0, y: 5, x: 6};
for (const each of [first, second, odd]) { each.x = each.x; each.y = each.y; }
var ones = [1, 2, 3, 4], twos = [5, 6, 7, 8];
function opaque(o) { o.x = (o.x + g) & 255; h = (h + 1) & 255; return o.y; }
%NeverOptimizeFunction(opaque);
function small(o, n) { if (n & 1) return o.x; o.y = n & 63; return g; }
function looping(v, n) { for (let i = 0; i < 4; i++) if (v[i] > n) return i; return n & 7; }
function cell() { let n = 0; return (d) => n = (n + d) & 255; }
const tick = cell();
"""
DRIVER = """\
function call(i, b) {
  const result = f(i, b, first, i & 1 ? first : %s, ones, i & 2 ? ones : twos);
  console.log(result, g, h, first.x, first.y, second.x, second.y, odd.x, odd.y, ones + twos);
}
%%PrepareFunctionForOptimization(f);
for (let i = 0; i < 16; i++) call(i, i * 5 & 7);
%%OptimizeFunctionOnNextCall(f);
for (let i = 0; i < 16; i++) call(i, i * 3 & 7);
call(%d, %s);
call(2, 1);
"""


def program(seed):
    random = Random(seed)
    writer = _Writer(random)
    body = writer.block(3, random.randint(3, 8))
    late = random.choice(["0.5", "2147483647", "-2147483648", "-1", "undefined"])
    driver = DRIVER % (random.choice(["second", "second", "odd"]), random.randrange(16), late)
    head = "function f(a, b, o, p, u, v) {\nlet c = 1, d = b, q = o;"
    return f"{PRELUDE}{head}\n{body}\nreturn c + d + q.x;\n}}\n{driver}"


class _Writer:
    def __init__(self, random):
        self.random, self.pick = random, random.choice
        self.counters, self.labels = [], 0

    def block(self, depth, length=None):
        return "\n".join(self.statement(depth) for _ in range(length or self.random.randint(1, 3)))

    def statement(self, depth):
        roll = self.random.random()
        if depth and roll < 0.2:
            other = f" else {{\n{self.block(depth - 1)}\n}}" if roll < 0.1 else ""
            return f"if ({self.condition()}) {{\n{self.block(depth - 1)}\n}}{other}"
        if depth and roll < 0.36:
            return self.loop(depth - 1)
        if roll < 0.8:
            return f"{self.place()} = {self.value(2)};"
        x, y = self.value(1), self.value(1)
        last, jumps = ["", "opaque(o);", f"{self.place()} = {y};"], [f"return {x}"]
        jumps += [f"{jump} L{name}" for name in self.counters for jump in ("break", "continue")]
        return self.pick(
            [
                *[f"if ({self.condition()}) {{ {self.pick(last)} {self.pick(jumps)}; }}"] * 3,
                f"q = {self.pick(['o', 'p', f'new P({x}, {y})', f'{{x: {x}, y: 2}}'])};",
                f"{self.pick(['u', 'v'])} = [{x}, 2, {y}, 4];",
                f"if (u.length < 7) u.push({x});",
                "{ const t = c; c = d; d = t; }",
                "{ const t = o; o = p; p = t; }",
            ]
        )

    def loop(self, depth):
        self.labels += 1
        i, limit = f"i{self.labels}", self.pick(["2", "(a & 3)", "(a & 3)", "4"])
        self.counters.append(i)
        body = self.block(depth)
        self.counters.pop()
        return self.pick(
            [
                f"L{i}: for (let {i} = 0; {i} < {limit}; {i}++) {{\n{body}\n}}",
                f"var {i} = 0; L{i}: do {{\n{body}\n}} while (++{i} < {limit});",
                f"var {i} = -1; L{i}: while (true) {{ if (++{i} >= {limit}) break;\n{body}\n}}",
            ]
        )

    def place(self):
        index = self.pick(["0", "1", "a & 3", "c & 3", *self.counters])
        field = f"{self.pick('oopq')}.{self.pick('xxy')}"
        return self.pick(["c", "d", "g", "g", "h", *[field] * 4, f"{self.pick('uv')}[{index}]"])

    def value(self, depth):
        if not depth or self.random.random() < 0.4:
            leaves = ["0", "1", "7", "a", "b", "u.length", *self.counters]
            return self.place() if self.random.random() < 0.6 else self.pick(leaves)
        x, y = self.value(depth - 1), self.value(depth - 1)
        if self.random.random() < 0.15:
            calls = ["opaque(p)", f"small(q, {x})", f"looping(v, {x})", f"tick({x})"]
            return self.pick(calls)
        operator = self.pick(["+", "+", "-", "*", "^", "|", "%", "/", "<<", ">>", ">>>"])
        return self.pick(
            [f"(({x} {operator} {y}) & 255)"] * 3 + [f"({self.condition()} ? {x} : {y})"]
        )

    def condition(self):
        x, y = self.value(0), self.value(0)
        comparison = f"{x} {self.pick(['<', '<=', '>', '===', '!=='])} {y}"
        return f"({self.pick([comparison, comparison, 'a & 1', 'a & 4', 'b & 2', 'o === p', x])})"
