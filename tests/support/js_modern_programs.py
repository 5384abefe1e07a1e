"""Generated programs with classes, accessors, patterns and the like, whose loops use OSR."""

from random import Random

from js_programs import FIELDS, PRELUDE, _Writer

CLASSES = """\
class Shape {
  z = 1;
  constructor(x, y = 2) { this.x = x; this.w = y; }
  get y() { return this.w; }
  set y(n) { this.w = n; }
  sum(n = 1) { return this.x - n; }
}
class Square extends Shape {
  constructor(x, ...rest) { super(x, ...rest); this.side = x; }
  get z() { return super.y; }
  sum(n) { return super.sum(n) - this.side; }
}
function total() { let t = 0; for (const each of arguments) t -= each; return t; }
function aliased(a, b) { arguments[0] = b; return a; }
const table = (() => { const row = [4, 5, 6]; return {row, at: () => row[1]}; })();
loose = 1;
shared = new Shape(1);
"""
MUTATIONS = [
    "other = new Shape({value});",
    "other = new Square({value}, 3);",
    "shared = new Square(1);",
    "other = {{get x() {{ return g; }}, set x(n) {{ h = n; }}, y: {value}, sum: total}};",
    "other = Object.freeze(new Point({value}, 1));",
    "list = Object.freeze([1, {value}]);",
    "Object.defineProperty(other, '{field}', {{value: {value}, writable: false}});",
    "Object.defineProperty(shared, '{field}', {{get() {{ return {value}; }}}});",
    "Object.defineProperty(Shape.prototype, 'y', {{get() {{ return this.x; }}}});",
    "Object.defineProperty(Shape.prototype, 'y', {{value: {value}, writable: true}});",
    "Object.defineProperty(Point.prototype, '{field}', {{value: {value}, configurable: true}});",
    "Point.prototype.__defineSetter__('{field}', (n) => {{ k = n; }});",
    "Object.prototype.__defineSetter__({index}, (n) => {{ h = n; }});",
    "Object.defineProperty(list, {index}, {{get: () => {value}, configurable: true}});",
    "delete Shape.prototype.y;",
    "delete loose;",
    "loose = {value};",
    "globalThis.__defineGetter__('loose', () => {value});",
    "table.row[1] = {value};",
    "Point.prototype = Shape.prototype;",
    "Object.setPrototypeOf(Square.prototype, Point.prototype);",
]


def modern_program(seed):
    return _ModernWriter(Random(seed)).program().replace(PRELUDE, PRELUDE + CLASSES)


class _ModernWriter(_Writer):
    def mutation(self, indices=6):
        if self.random.random() < 0.3:
            change = super().mutation(indices)
        else:
            index, field = self.random.randrange(indices), self.pick(FIELDS)
            change = self.pick(MUTATIONS).format(value=self.constant(), field=field, index=index)
        return f"try {{ {change} }} catch (e) {{ console.log(0, e.name); }}"

    def simple(self):
        if self.random.random() < 0.4:
            return super().simple()
        x, y = self.value(1), self.value(1)
        return self.pick(
            [
                f"[{self.place()}, {self.place()} = {y}] = [{x}];",
                f"({{x: {self.place()}, y: d = {x}}} = {self.pick('op')});",
                f"{{ const [head = {x}, ...tail] = v; c = head; d = tail.length; }}",
                f"o = new {self.pick(['Shape', 'Square'])}({x}, {y});",
                f"p = {{...o, y: {x}, sum: total}};",
                f"v = [{x}, ...{self.pick(['list', 'table.row', '[]'])}];",
                f"v = new Array({x}, {y});",
                f"loose = {x};",
            ]
        )

    def loop(self, depth):
        ask = f"if (a === {self.random.randint(0, 30)}) %OptimizeOsr();"
        return super().loop(depth).replace("{\n", f"{{\n{ask}\n", 1)

    def leaf(self):
        newer = ["loose", "table.at()", "o.z?.x", "p?.y", "(o instanceof Shape)", "(o == p)"]
        return self.pick(newer) if self.random.random() < 0.2 else super().leaf()

    def number(self, depth):
        if not depth or self.random.random() < 0.7:
            return super().number(depth)
        x, y = self.value(depth - 1), self.value(depth - 1)
        return self.pick(
            [
                f"total({x}, ...v)",
                f"+aliased({x}, {y})",
                f"((m, n = {y}) => m - n)({x})",
                f"+Array.prototype.indexOf.call({{0: {x}, length: 1}}, {y})",
                f"Math.{self.pick(['abs', 'floor', 'max'])}((a - 45) * (45 - a | 0) * {x}, {y})",
            ]
        )
