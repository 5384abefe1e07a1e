"""The interpreter beside `node --jitless`, and each compiled tier beside the interpreter."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from measure import SAFEPOINT, Cost, Row, call, command

import safepoint as sp

PROGRAMS = Path(__file__).parents[1] / "tests" / "data" / "node" / "programs"

# Each defines `work`, which is called again and again.
KERNELS = {
    "integer loop": """
        function work() {
          let s = 0;
          for (let i = 0; i < 1000; i++) s = (s + (i ^ (i >> 3)) * 3) % 10007;
          return s;
        }""",
    "double fields": """
        const p = {x: 0.5, v: 1.5};
        function work() {
          for (let i = 0; i < 1000; i++) { p.v -= p.x * 0.01; p.x += p.v * 0.01; }
          return p.x;
        }""",
    "array scan": """
        const a = [];
        for (let i = 0; i < 1000; i++) a.push(i * 7 % 13);
        function work() {
          let s = 0;
          for (let i = 1; i < a.length; i++) if (a[i] > a[i - 1]) s += a[i];
          return s;
        }""",
    "recursion": """
        function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        function work() { return fib(13); }""",
    "methods and allocation": """
        function Vector(x, y) { this.x = x; this.y = y; }
        Vector.prototype.plus = function (o) { return new Vector(this.x + o.x, this.y + o.y); };
        function work() {
          let v = new Vector(0, 0);
          for (let i = 0; i < 300; i++) v = v.plus({x: i, y: 1});
          return v.x;
        }""",
    "closures": """
        function counter() { let n = 0; return (d) => n = (n + d) & 0xffff; }
        const tick = counter();
        function work() { for (let i = 0; i < 1000; i++) tick(i); return tick(0); }""",
    "strings": """
        function work() {
          let text = "", s = 0;
          for (let i = 0; i < 200; i++) text += i;
          for (let i = 0; i < text.length; i++) s += text.charCodeAt(i);
          return s;
        }""",
}

TOP_LEVEL_LOOP = "var s = 0; for (let i = 0; i < %d; i++) s = (s + i) & 0xffff;"
HOT_RACE = """
    var k = 3, s = 0;
    function f(n) { return n * k; }
    function run() { for (let i = 0; i < %d; i++) s += f(i); }
    run(); k = 4; print(f(1), s);"""

# Node is timed from inside, so that neither side pays for starting up.
_TIMED = """
const start = performance.now();
require("vm").runInThisContext(require("fs").readFileSync(process.argv[1], "utf8"));
console.log((performance.now() - start) / 1000);
"""


def jitless(script: Path) -> Cost | None:
    if not shutil.which("node"):
        return None
    runs = [command(["node", "--jitless", "-e", _TIMED, script], repeat=1) for _ in range(3)]
    return Cost(min(json.loads(run.output.splitlines()[-1]) for run in runs))


def emulated(script: Path, tier: str) -> Cost:
    def run() -> None:
        result = sp.run(script, params={"tier": tier})
        assert result.ok, result.explanation

    return call(run)


def searched(script: Path) -> Cost:
    def check() -> None:
        result = sp.check(script)
        assert result.ok and result.exhaustive, result.explanation

    return call(check)


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    script = scratch / "kernel.js"
    for name, kernel in KERNELS.items():
        turns = 100 if quick else 400
        script.write_text(f"{kernel}\nfor (let k = 0; k < {turns}; k++) work();\n")
        interpreted = emulated(script, "interpreter")
        yield Row(f"{name}, interpreted", "API", interpreted, "node --jitless", jitless(script))
        compiled = {tier: emulated(script, tier) for tier in ("maglev", "turbofan")}
        for tier, cost in compiled.items():
            yield Row(f"{name}, {tier}", "API", cost, "our interpreter", interpreted, 2)
        if name == "recursion":
            yield Row(
                f"{name}, top tier",
                "API",
                compiled["turbofan"],
                "our Maglev",
                compiled["maglev"],
                1,
            )

    script.write_text(TOP_LEVEL_LOOP % (10**6 if quick else 10**7))
    yield Row(
        "top-level loop", "API", emulated(script, "turbofan"), "node --jitless", jitless(script)
    )
    script.write_text(HOT_RACE % (100 if quick else 1000))
    yield Row("hot loop with a race, searched", "API", searched(script))

    slowest = max(sorted(PROGRAMS.glob("*.js")), key=lambda p: emulated(p, "turbofan").seconds)
    peer = command(["node", "--jitless", slowest]) if shutil.which("node") else None
    ours = command([SAFEPOINT, "run", slowest])
    yield Row(f"slowest recorded program, {slowest.stem}", "command", ours, "node --jitless", peer)
