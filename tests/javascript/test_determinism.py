"""The checker trusts the emulator's own code not to depend on the order of a set."""

import os
import subprocess
import sys
from pathlib import Path

PROGRAM = """
import hashlib, safepoint as sp
from js_scripts import DATA, MODELS, recorded

runs = [("maglev", {"tier": tier}) for tier in ("maglev", "turbofan")] * 3
scripts = recorded("programs")[::6] + sorted((DATA / "mjsunit").glob("*.js"))
runs += [(path, {"model": MODELS[n % len(MODELS)]}) for n, path in enumerate(scripts)]
for seed, (scenario, params) in enumerate(runs):
    events = sp.run(scenario, seed, params=params).events[1:]  # The first names the run.
    jobs = sum(event["event"] == "job" for event in events)
    print(scenario, jobs, hashlib.sha256(ascii(events).encode()).hexdigest())
"""


def test_the_hash_seed_changes_no_event_of_a_script_or_a_compile_job():
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", PROGRAM],
            cwd=Path(__file__).parents[1] / "support",
            env=os.environ | {"PYTHONHASHSEED": seed},
            text=True,
        ).splitlines()
        for seed in "12"
    )

    assert first == second
    assert sum(int(line.split()[-2]) > 0 for line in first) > 12
