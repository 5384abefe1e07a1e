"""The optimising compiler: how fast its code runs, and how its own time grows with a function."""

from collections.abc import Iterator
from pathlib import Path

from measure import Cost, Row, call

import safepoint as sp
from safepoint.javascript.main_thread import declare_script
from safepoint.jit.js.compiler import Script, compile_script
from safepoint.jit.models import MODELS
from safepoint.jit.pipeline import Options
from safepoint.jit.snapshot import Snapshot

LOOPS = {
    "integer sum": "function f(n) { let s = 0; for (let i = 0; i < n; i++) s += i; return s; }",
    "hash of an array": """
        var a = []; for (let i = 0; i < 1000; i++) a.push(i * 7919 % 65521);
        function f(n) {
          let h = 0;
          for (let i = 0; i < a.length; i++) h = (h * 31 + a[i]) | 0;
          return h;
        }""",
    "fields": """
        var o = {sum: 0, step: 0}; o.step = 3;
        function f(n) {
          for (let i = 0; i < n; i++) o.sum = (o.sum + o.step * n) & 0xffff;
          return o.sum;
        }""",
    "floats": """
        function f(n) {
          let x = 0.5, v = 0;
          for (let i = 0; i < n; i++) { v -= x * (1 / n); x += v * (1 / n); }
          return x;
        }""",
    "objects and methods": """
        function Vector(x, y) { this.x = x; this.y = y; }
        Vector.prototype.dot = function (v) { return this.x * v.x + this.y * v.y; };
        function f(n) {
          let s = 0;
          for (let i = 0; i < n; i++) s += new Vector(i & 15, 2).dot(new Vector(3, i & 7));
          return s;
        }""",
    "sieve": """
        var marks = []; for (let i = 0; i < 1000; i++) marks.push(0);
        function f(n) {
          let found = 0;
          for (let i = 0; i < n; i++) marks[i] = 0;
          for (let i = 2; i < n; i++) {
            if (marks[i]) continue;
            found++;
            for (let j = i * i; j < n; j += i) marks[j] = 1;
          }
          return found;
        }""",
}
HOT = """
%PrepareFunctionForOptimization(f); f(1000); f(1000);
%OptimizeFunctionOnNextCall(f);
for (let k = 0; k < CALLS; k++) f(1000);
"""

# About a hundred nodes: fields, elements, globals, a diamond and a loop.
PIECE = """
  s = (s + o.a{k}) & 1023;
  if (s & 1) o.a{j} = s; else v[s & 3] = g{k};
  for (let i = 0; i < n; i++) g{j} = (g{j} + v[i]) & 255;
"""
FIELDS = 40


def large_function(pieces: int) -> str:
    numbers = range(FIELDS)
    body = "".join(PIECE.format(k=k % FIELDS, j=k * 7 % FIELDS) for k in range(pieces))
    return f"""
        {"".join(f"var g{k} = 0; g{k} = 1;" for k in numbers)}
        var o = {{{", ".join(f"a{k}: {k}" for k in numbers)}}}, v = [1, 2, 3, 4];
        {"".join(f"o.a{k} = {k};" for k in numbers)}
        function f(o, v, n, s) {{ {body} return s; }}
        %PrepareFunctionForOptimization(f);
        for (let k = 0; k < 12; k++) f(o, v, 2, k);
    """


def run(script: Script, tier: str, options: Options) -> None:
    def javascript(isolate: sp.Isolate) -> None:
        declare_script(isolate, script, tier, options)

    result = sp.run(sp.scenario(javascript), max_steps=10_000_000)
    assert result.ok, result.explanation


def hot_loops(calls: int) -> Iterator[Row]:
    for name, source in LOOPS.items():
        script = compile_script(source + HOT.replace("CALLS", str(calls)), "loop.js")
        interpreter, maglev, turbofan = (
            call(lambda tier=tier, script=script: run(script, tier, Options()), repeat=5)
            for tier in ("interpreter", "maglev", "turbofan")
        )
        yield Row(f"Hot loop: {name}", "Maglev", maglev, "the interpreter", interpreter, target=2)
        yield Row(f"Hot loop: {name}", "TurboFan", turbofan, "Maglev", maglev, target=1)


def compile_cost(pieces: int, model: str) -> tuple[Cost, Snapshot]:
    """A run that compiles the function, less one that does not."""
    tier, model = ("turbofan", model) if model in MODELS else ("maglev", "turbofan")
    source = large_function(pieces)
    cold = compile_script(source + "f(o, v, 2, 1);", "large.js")
    hot = compile_script(source + "%OptimizeFunctionOnNextCall(f); f(o, v, 2, 1);", "large.js")
    with_job, without = (call(lambda s=s: run(s, tier, Options(model))) for s in (hot, cold))
    graphs: list[Snapshot] = []
    run(hot, tier, Options(model, observer=graphs.append))
    return Cost(with_job.seconds - without.seconds), graphs[0]


def compile_times(sizes: list[int]) -> Iterator[Row]:
    for model in ("maglev", *MODELS):
        measured = [compile_cost(pieces, model) for pieces in sizes]
        for index, (cost, graph) in enumerate(measured):
            larger = measured[index + 1 : index + 2]
            growth = larger[0][0].seconds / cost.seconds if larger else None
            size = f"{len(graph.nodes):,} nodes, {len(graph.edges):,} edges"
            yield Row(f"Compile {size}", model, cost, growth=growth)


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    yield from hot_loops(100 if quick else 400)
    yield from compile_times([3, 30] if quick else [3, 30, 300])
