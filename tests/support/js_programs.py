"""A seeded generator of JavaScript programs that get hot and then break their own assumptions.

Every program ends, and prints only primitives.
"""

from random import Random

SMALL = ["0", "1", "2", "3", "5", "7", "-1", "-4", "31", "100"]
EDGES = ["0.5", "-0", "-2.5", "1e21", "NaN", "Infinity", "2147483647", "-2147483648", "4294967296"]
ODD = ["undefined", "null", "true", "false", '""', '"a"', '"12"', '" 0x10 "']
ARITHMETIC = ["-", "-", "*", "*", "/", "%", "&", "|", "^", "<<", ">>", ">>>"]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!=", "===", "!=="]
MATH = ["abs", "floor", "ceil", "round", "trunc", "sqrt", "sign", "min", "max", "imul"]
FIELDS = ["x", "x", "y", "y", "z"]

PRELUDE = """\
var g = 1, h = 2;
let k = 3;
const fixed = 4;
function Point(x, y) { this.x = x; this.y = y; }
Point.prototype.sum = function (n) { return this.x - n + this.y; };
const base = {z: 9, sum(n) { return n - this.z; }};
function literal(v) { return {x: v, y: 2, inner: {x: 1}, __proto__: base}; }
function counter() { let n = 0; return (d) => n = (n + d) | 0; }
const tick = counter();
function optimize(f, concurrently) {
  %PrepareFunctionForOptimization(f, "allow heuristic optimization");
  if (concurrently) %OptimizeFunctionOnNextCall(f, "concurrent");
  else %OptimizeFunctionOnNextCall(f);
}
var shared = new Point(1, 2), other = new Point(3, 4), list = [1, 2, 3, 4];
"""
MUTATIONS = [
    "g = {value};",
    "h = {value};",
    "k = {value};",
    "shared.{field} = {value};",
    "other.{field} = {value};",
    "other = shared;",
    "other = literal({value});",
    "other = Object.create(shared);",
    "new Point({value}, {value});",
    "list[{index}] = {value};",
    "list = [{value}, , {value}];",
    "list.length = {index};",
    "base.z = {value};",
    "Point.prototype.z = {value};",
    "Point.prototype.sum = function (n) {{ return n * 2; }};",
    "Object.setPrototypeOf(other, base);",
    "Object.prototype[{index}] = {value};",
    "delete other.{field};",
    "f0 = function (a) {{ return a; }};",
]


def program(seed):
    return _Writer(Random(seed)).program()


class _Writer:
    def __init__(self, random):
        self.random = random
        self.pick = random.choice
        # Tame programs stay on the compilers' fast paths for longer.
        self.wildness = self.pick([0, 0, 0.02, 0.1, 0.3])
        self.functions = self.loops = self.names = 0
        self.locals = []

    def program(self):
        functions = [self.function() for _ in range(self.random.randint(1, 3))]
        turns = self.random.randint(50, 90)
        changes = [
            f"if (i === {self.random.randint(20, turns)}) {{ {self.mutation()} }}"
            for _ in range(self.random.randint(1, 5))
        ]
        late = f"i < {self.random.randint(40, turns)} ? i & 3 : {self.pick(EDGES + ODD)}"
        top = f"f{self.functions - 1}"
        call = f"{top}(i, {late}, shared, other, list)"
        changes += [
            f"if (i === {self.random.randint(3, turns)}) optimize({top}, {self.pick(['0', '1'])});"
            for _ in range(3)
        ]
        return "\n".join(
            [
                PRELUDE,
                *functions,
                f"for (let i = 0; i < {turns}; i++) {{",
                *changes,
                f"try {{ console.log(i, {call}); }} catch (e) {{ console.log(i, e.name, e > 0); }}",
                "}",
                "console.log(0, g, h, k, shared.x, shared.y, other.x, other.z, list.join());\n",
            ]
        )

    def mutation(self, indices=6):
        value, index = self.pick(SMALL + EDGES + ODD), self.random.randrange(indices)
        return self.pick(MUTATIONS).format(value=value, field=self.pick(FIELDS), index=index)

    def function(self):
        self.locals = ["a", "b", "c", "d"]
        body = self.block(2, self.random.randint(2, 6))
        head = (
            f"function f{self.functions}(a, b, o, p, v) {{\nlet c = {self.constant()}; var d = a;"
        )
        result = self.value(2)
        self.functions += 1
        return f"{head}\n{body}\nreturn {result};\n}}"

    def block(self, depth, length=None):
        outer = list(self.locals)
        lines = [self.statement(depth) for _ in range(length or self.random.randint(1, 3))]
        self.locals = outer
        return "\n".join(lines)

    def statement(self, depth):
        if depth and self.random.random() < 0.4:
            compound = self.pick([self.branch, self.branch, self.loop, self.loop, self.rare])
            return compound(depth - 1)
        return self.pick([self.assignment] * 5 + [self.simple] * 2)()

    def assignment(self):
        if self.random.random() < 0.3:
            operator = self.pick(["+", *ARITHMETIC])
            return f"{self.place()} {operator}= {self.number(1)};"
        return f"{self.place()} = {self.value(2)};"

    def simple(self):
        x, y = self.value(1), self.value(1)
        jump = self.pick(["break", "continue"]) if self.loops else f"return {x}"
        return self.pick(
            [
                f"{self.place()}{self.pick(['++', '--'])};",
                f"if ({self.condition(1)}) {jump};",
                f"o = new Point({x}, {y});",
                f"p = {self.pick([f'literal({x})', f'{{x: {x}, y: {y}}}', '{y: 2.5}', 'o'])};",
                f"v = {self.pick([f'[{x}, {y}, 3]', '[1, 2, 3]', '[]', '[1.5, , 2]'])};",
                f"if (v.length < 9) v.push({x});",
                f"if (a === {self.random.randint(40, 70)}) {{ {self.mutation()} }}",
                f"if (a === {self.random.randint(40, 70)}) throw {self.number(1)};",
                "{ const t = c; c = d; d = t; }",
            ]
        )

    def branch(self, depth):
        otherwise = f" else {{\n{self.block(depth)}\n}}" if self.random.random() < 0.5 else ""
        return f"if ({self.condition(2)}) {{\n{self.block(depth)}\n}}{otherwise}"

    def loop(self, depth):
        self.names += 1
        self.loops += 1
        i, limit = f"i{self.names}", self.pick(["2", "3", "(a & 3)"])
        body = f"c = {self.pick([i, 'c', f'c - {i}', f'v[{i}]'])};\n{self.block(depth)}"
        self.loops -= 1
        return self.pick(
            [
                f"for (let {i} = 0; {i} < {limit}; {i}++) {{\n{body}\n}}",
                f"var {i} = 0; while ({i}++ < {limit}) {{\n{body}\n}}",
                f"var {i} = 0; do {{\n{body}\n}} while (++{i} < {limit});",
            ]
        )

    def rare(self, depth):
        one, two, three = (self.block(depth, 1) for _ in range(3))
        return self.pick(
            [
                f"switch ({self.number(1)} & 3) {{\ncase 0: {one} break;\ncase 1: {two}\n"
                f"default: {three}\n}}",
                f"try {{\n{one}\n{two}\n}} catch (e) {{ c = typeof e; {three} }}",
                f"try {{\n{one}\n}} finally {{\n{two}\n}}",
                f"{{ let n = {self.value(1)}; const step = () => n++; {one} step(); d = n; }}",
            ]
        )

    def constant(self):
        return self.pick(EDGES + ODD if self.random.random() < self.wildness else SMALL)

    def place(self):
        field = f"{self.pick(['o', 'p', 'shared'])}.{self.pick(FIELDS)}"
        index = self.pick(["0", "1", "a & 3", "b & 1", "a & 7"])
        return self.pick([*self.locals[1:] * 2, "g", "k", field, field, field, f"v[{index}]"])

    def leaf(self):
        return self.pick(
            [self.constant(), self.place(), self.place(), "a", "h", "fixed", "v.length"]
        )

    def value(self, depth):
        """At most one operand of a sum may be a string, so strings grow slowly."""
        if not depth or self.random.random() < 0.2:
            return self.leaf()
        x, y = self.value(depth - 1), self.value(depth - 1)
        n = self.number(depth - 1)
        choices = [f"({x} + {n})", f"({n} + {x})", f"({x} + {n})", *[self.number(depth)] * 4]
        choices += [f"({self.condition(depth - 1)} ? {x} : {y})", f"({self.place()} = {x})"]
        choices += [f"({x} {self.pick(['&&', '||', '??'])} {y})", f"tick({n})"]
        choices += [f"+{self.pick('op')}.sum({n})"]
        if self.functions and not self.loops:
            callee = f"f{self.random.randrange(self.functions)}"
            choices += [f"+{callee}(a, {x}, {self.pick(['o, p', 'p, o', 'o, o'])}, v)"] * 3
        if self.random.random() < self.wildness:
            choices = [f"(typeof {x})", self.condition(depth)]
        return f"({self.pick(choices)})"

    def number(self, depth):
        if not depth:
            return f"({self.pick(['+', '+', '+', '-', '~'])}({self.leaf()}))"
        x, y = self.value(depth - 1), self.value(depth - 1)
        if self.random.random() < 0.15:
            return f"Math.{self.pick(MATH)}({x}, {y})"
        return f"({x} {self.pick(ARITHMETIC)} {y})"

    def condition(self, depth):
        x, y = self.value(max(depth - 1, 0)), self.value(max(depth - 1, 0))
        comparison = f"({x} {self.pick(COMPARISONS)} {y})"
        both = f"({comparison} {self.pick(['&&', '||'])} a & 2)"
        return self.pick([comparison, comparison, both, x, f"(!{x})", "(a & 1)", "(o === p)"])
