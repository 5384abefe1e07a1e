"""Compiling one function from a test, with the verifier on, and looking at its graphs."""

import re
from functools import cache

import safepoint as sp
from safepoint.javascript.main_thread import declare_script
from safepoint.jit import pipeline
from safepoint.jit.js.compiler import compile_script
from safepoint.jit.models import MODELS
from safepoint.jit.pipeline import Options

MAGLEV = "maglev"
EVERY_MODEL = (*MODELS, MAGLEV)
_compiled = cache(compile_script)


def run(text, model=None, seed=0, without=(), max_steps=1_000_000, **options):
    """Run a script with the tier of `model` as the highest. None is the interpreter alone."""
    tier = {None: "interpreter", MAGLEV: MAGLEV}.get(model, "turbofan")
    options = Options(model if model in MODELS else "turbofan", **{"verify": True, **options})
    script = _compiled(text, "test.js")

    def javascript(isolate):
        declare_script(isolate, script, tier, options)

    return sp.run(sp.scenario(javascript), seed, without=without, max_steps=max_steps)


def optimized(source, warm_up, then=""):
    """A script that warms `f` up, compiles it, and calls it again."""
    prepare = f"{source}\n%PrepareFunctionForOptimization(f);\n" + f"{warm_up};\n" * 3
    return f"{prepare}%OptimizeFunctionOnNextCall(f);\n{warm_up};\n{then}"


def phases(source, warm_up, model, **options):
    """The graphs of `f`, by phase."""
    seen = []
    result = run(optimized(source, warm_up), model, observer=seen.append, **options)
    assert result.ok, result.explanation
    return {snapshot.phase: snapshot for snapshot in seen}


def final(source, warm_up, model, **options):
    return phases(source, warm_up, model, **options)["Scheduling"]


def count(snapshot, operator):
    return sum(node.operator == operator for node in snapshot.nodes)


def in_loops(snapshot):
    """The nodes that are scheduled inside a loop."""
    ids = {each for block in snapshot.blocks if block.loop_depth for each in block.nodes}
    return [node for node in snapshot.nodes if node.id in ids]


def bailouts(result):
    return [event["reason"] for event in result.events if event["event"] == "bailout"]


@cache
def interpreted(text):
    result = run(text)
    assert result.ok, result.explanation
    return result.output


def agrees(text, model, **options):
    """Run a script with compiled code, and require the interpreter's output."""
    result = run(text, model, **options)
    assert result.ok, result.explanation
    assert any(event["event"] == "enter_code" for event in result.events)
    assert result.output == interpreted(text)
    return result


_EXIT = re.compile(r"if [^\n]*: (?=return await deoptimize)")


def forced_exits(monkeypatch, text, model, **options):
    """Run a script once for each deoptimisation exit of `f`, with that exit always taken."""
    generate, exits = pipeline.generate, [None]

    def forcing(*arguments):
        code = generate(*arguments)
        if code.name != "f":
            return code
        exits[:] = _EXIT.finditer(code.source)
        if turn >= len(exits):
            return code
        start, end = exits[turn].span()
        source = f"{code.source[:start]}if True: {code.source[end:]}"
        return code._replace(source=re.sub(r"if \S*budget < 0:", "if True:", source))

    monkeypatch.setattr(pipeline, "generate", forcing)
    turn = 0
    while turn < len(exits):
        yield agrees(text, model, **options)
        turn += 1
    monkeypatch.setattr(pipeline, "generate", generate)
