"""Real Node as a reference.

As a program, it compares generated programs with Node: python js_node.py FIRST_SEED COUNT
"""

import json
import subprocess
import sys

from js_modern_programs import modern_program
from js_programs import program
from js_scripts import MODELS, run_script

# Each script gets a context of its own, and Node's own formatting.
_RUNNER = """
const vm = require("vm"), util = require("util"), fs = require("fs");
const outputs = JSON.parse(fs.readFileSync(0, "utf8")).map((script) => {
  let output = "";
  const write = (text) => { output += text.toWellFormed() + "\\n"; };
  const console = {log: (...values) => write(util.format(...values))};
  const print = (...values) => write(values.map(String).join(" "));
  try { vm.runInNewContext(script, {console, print}); } catch (e) { write(`Uncaught ${e}`); }
  return output;
});
fs.writeFileSync(process.argv[1], JSON.stringify(outputs));
"""


def node_outputs(scripts, scratch):
    """What each script prints under Node."""
    results = scratch / "outputs.json"
    words = ["node", "--allow-natives-syntax", "--no-opt", "-e", _RUNNER, str(results)]
    # Node aborts if a function asks for this before it has been prepared.
    scripts = [each.replace("%OptimizeOsr()", "0") for each in scripts]
    subprocess.run(words, input=json.dumps(scripts), text=True, check=True, timeout=600)
    return json.loads(results.read_text("utf-8"))


def differences(seeds, scratch, write=program):
    """The seed, tier and model of every run of a generated program that differs from Node."""
    scripts = [write(seed) for seed in seeds]
    for seed, script, expected in zip(seeds, scripts, node_outputs(scripts, scratch), strict=True):
        model = MODELS[seed % len(MODELS)]
        for tier in ("interpreter", "maglev", "turbofan"):
            result = run_script(script, seed, tier=tier, model=model)
            if not result.ok or result.output != expected:
                yield seed, tier, model


if __name__ == "__main__":
    import tempfile
    from pathlib import Path

    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        found = 0
        for write in (modern_program, program):
            for difference in differences(range(first, first + count), Path(folder), write):
                found += 1
                print("differs:", write.__name__, *difference, flush=True)
    print(f"{found} runs of {2 * count} programs differ from Node")
    sys.exit(bool(found))
