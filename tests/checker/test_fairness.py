"""Starvation, on the textbook locks and against SPIN."""

import random
import subprocess

import pytest
from installed import program

import safepoint as sp


def contended(isolate, *, lock):
    """One thread wants the lock once, and a daemon takes it again and again."""
    wants = [isolate.variable(f"wants{i}", False, atomic=True) for i in range(2)]
    turn, held = isolate.variable("turn", 0, atomic=True), isolate.variable("held", 0, atomic=True)
    mutex = isolate.mutex("mutex")

    async def peterson(thread, me):
        await thread.write(wants[me], True)
        await thread.write(turn, 1 - me)
        while await thread.read(wants[1 - me]) and await thread.read(turn) != me:
            pass
        await thread.write(wants[me], False)

    async def test_and_set(thread, me):
        while await thread.exchange(held, 1):
            pass
        await thread.write(held, 0)

    async def plain(thread, me):
        async with thread.lock(mutex):
            pass

    once = {"peterson": peterson, "test-and-set": test_and_set, "mutex": plain}[lock]

    async def rival(thread):
        while True:
            await once(thread, 1)

    isolate.background(once, 0, name="patient")
    isolate.background(rival, daemon=True)


@pytest.mark.parametrize(
    ("lock", "weak", "strong"),
    [
        ("peterson", "ok", "ok"),
        ("test-and-set", "starvation", "starvation"),
        ("mutex", "starvation", "ok"),
    ],
)
def test_which_locks_starve(lock, weak, strong):
    verdicts = [
        sp.check(contended, params={"lock": lock}, fair=f).verdict for f in (None, "weak", "strong")
    ]

    assert verdicts == ["ok", weak, strong]


def test_starvation_is_a_prefix_and_a_loop_that_replays(tmp_path):
    path = tmp_path / "t.jsonl"

    result = sp.check(contended, params={"lock": "test-and-set"}, fair="strong", trace=path)

    events = [event.get("actor", event["event"]) for event in result.events]
    assert {"patient", "rival"} <= set(events[events.index("loop") :])
    assert result.explanation.startswith("patient (at test_fairness.py:")
    assert sp.replay(path, contended).verdict == "starvation"


def test_under_fairness_a_spinning_read_sees_the_last_write_in_the_end():
    def scenario(isolate):
        flag = isolate.variable("flag", False, atomic=True)
        isolate.background(lambda thread: thread.write(flag, True, order="relaxed"))

        @isolate.background
        async def spinner(thread):
            while not await thread.read(flag, order="relaxed"):
                pass

    assert sp.check(scenario, fair="weak").exhaustive


@pytest.mark.parametrize("options", [{"fair": "kind"}, {"fair": "weak", "runs": 5}])
def test_fairness_that_has_no_meaning_is_refused(options):
    with pytest.raises(sp.InputError, match="fair"):
        sp.check("stress", **options)


# Each statement in Python and in Promela.
STATEMENTS = {
    "write": ("await t.write(v[{0}], {1})", "v[{0}] = {1}"),
    "wait": ("await t.wait_until(v[{0}], {1})", "(v[{0}] == {1})"),
    "spin": (
        "while await t.read(v[{0}]) != {1}: pass",
        "do :: atomic {{ if :: v[{0}] == {1} -> break :: else fi }} od; skip",
    ),
}


def agrees_with_spin(seed, folder):
    """A run is starving if the one thread that ends never gets to its progress label."""
    rng = random.Random(seed)

    def block(kinds):
        return [(rng.choice(kinds), rng.randrange(2), rng.randrange(2)) for _ in range(3)]

    # The first daemon never blocks, so there is no deadlock to be reported instead.
    blocks = [block(list(STATEMENTS)), block(["write"]), block(["write", "write", "wait", "spin"])]
    python, promela = (
        [[STATEMENTS[kind][side].format(*rest) for kind, *rest in each] for each in blocks]
        for side in range(2)
    )

    def scenario(isolate):
        variables = [isolate.variable(f"v{i}", 0, atomic=True) for i in range(2)]
        for body, daemon in zip(bodies, (False, True, True), strict=True):
            isolate.background(body, variables, daemon=daemon)

    bodies = []
    for lines, head in zip(python, ("if True:", "while True:", "while True:"), strict=True):
        exec("\n  ".join([f"async def body(t, v):\n {head}", *lines]), namespace := {})
        bodies.append(namespace["body"])
    text = "byte v[2];\nactive proctype once() { " + "; ".join(promela[0])
    text += "; progress: do :: v[0] = v[0] od }\n"
    for number, lines in enumerate(promela[1:]):
        text += f"active proctype daemon{number}() {{ do :: true -> {'; '.join(lines)} od }}\n"
    (folder / "m.pml").write_text(text)
    for command in (
        [program("spin"), "-a", "m.pml"],
        [program("gcc"), "-DNP", "-DNOREDUCE", "-w", "-o", "pan", "pan.c"],
        [folder / "pan", "-l", "-f", "-w12"],
    ):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    starves = sp.check(scenario, fair="weak").verdict in ("starvation", "livelock")
    assert starves == ("non-progress cycle (" in done.stdout and "errors: 1" in done.stdout), seed
    return starves


def test_weak_fairness_agrees_with_spin(tmp_path):
    assert {agrees_with_spin(seed, tmp_path) for seed in range(8)} == {True, False}
