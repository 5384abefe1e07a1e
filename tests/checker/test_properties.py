"""`always`, `at_end`, daemons, `all` and the list of outcomes, under each search."""

import pytest
from schedules import LITERATURE, cli

import safepoint as sp
from safepoint.checker import exhaustive, search


@pytest.fixture(params=["small", "numpy", "symbolic"])
def check(request, monkeypatch):
    if request.param == "numpy":
        monkeypatch.setattr(exhaustive, "_SMALL_LOOK_UPS", 0)
        monkeypatch.setattr(exhaustive, "_WARM_UP_RUNS", 0)
    strategy = "symbolic" if request.param == "symbolic" else "explicit"
    return lambda scenario, **params: sp.check(scenario, params=params, strategy=strategy)


def transfer(isolate, *, locked=True, when="always"):
    """Each teller's own pocket is private to it, so only the property makes its steps visible."""
    pockets = [isolate.variable(f"pocket{i}", 0, atomic=True) for i in range(3)]
    total, mutex = isolate.variable("total", 0, atomic=True), isolate.mutex("mutex")

    async def count(thread, pocket):
        await thread.write(pocket, 1)
        await thread.write(total, await thread.read(total) + 1)
        await thread.write(pocket, 0)

    async def teller(thread, pocket):
        if locked:
            async with thread.lock(mutex):
                await count(thread, pocket)
        else:
            await count(thread, pocket)

    for pocket in pockets:
        isolate.background(teller, pocket)

    def one_at_a_time(state):
        assert sum(state[pocket] for pocket in pockets) <= 1

    def all_counted(state):
        assert state[total] == 3

    isolate.always(one_at_a_time) if when == "always" else isolate.at_end(all_counted)


@pytest.mark.parametrize(("when", "name"), [("always", "one_at_a_time"), ("end", "all_counted")])
def test_a_property_is_proved_or_broken(check, when, name):
    assert check(transfer, when=when).exhaustive

    broken = check(transfer, when=when, locked=False)

    assert (broken.verdict, f"the property {name} fails" in broken.explanation) == (
        "invariant",
        True,
    )


@pytest.mark.parametrize("which", range(3))
def test_a_property_about_one_of_some_alike_threads_is_not_lost(check, which):
    def scenario(isolate):
        flags = [isolate.variable(f"flag{i}", 0, atomic=True) for i in range(3)]

        async def worker(thread, flag):
            await thread.write(flag, 1)

        for flag in flags:
            isolate.background(worker, flag)
        isolate.always(lambda state: state[flags[which]] == 0 or sum(state[f] for f in flags) > 1)

    assert check(scenario).verdict == "invariant"


def test_a_property_that_changes_anything_is_refused(check):
    def scenario(isolate):
        seen = []
        isolate.background(lambda thread: thread.poll())
        isolate.always(lambda state: seen.append(1))

    with pytest.raises(sp.ScenarioError, match="a property changes `seen`"):
        check(scenario)


def ticking(isolate, *, daemon=True, fails=False):
    tick = isolate.variable("tick", 0, atomic=True)

    async def ticker(thread):
        while True:
            await thread.write(tick, 1 - await thread.read(tick))

    isolate.background(ticker, daemon=daemon)

    @isolate.main
    async def main(thread):
        seen = await thread.read(tick)
        assert not (fails and seen)
        return seen


@pytest.mark.parametrize("look_ups", [0, 10**6])
def test_a_daemon_may_run_for_ever(look_ups, monkeypatch):
    monkeypatch.setattr(exhaustive, "_SMALL_LOOK_UPS", look_ups)

    assert sp.check(ticking).outcomes == 2
    assert sp.check(ticking, params={"daemon": False}).verdict == "livelock"
    assert sp.check(ticking, params={"fails": True}).verdict == "invariant"


def troubled(isolate):
    data = isolate.variable("data", 0)
    a, b = isolate.mutex("a"), isolate.mutex("b")

    async def worker(thread, first, second):
        await thread.write(data, 1)
        async with thread.lock(first), thread.lock(second):
            assert not await thread.choose(2), "unlucky"

    isolate.background(worker, a, b)
    isolate.background(worker, b, a)


@pytest.mark.parametrize("look_ups", [0, 10**6])
def test_all_lists_each_distinct_violation_with_a_trace(look_ups, monkeypatch, tmp_path):
    monkeypatch.setattr(exhaustive, "_SMALL_LOOK_UPS", look_ups)

    found = sp.check(troubled, all=True, trace=tmp_path / "t.jsonl").violations

    assert sp.check(troubled).verdict == "race"
    assert sorted(each.verdict for each in found) == ["deadlock", "invariant", "race"]
    assert [sp.replay(each.trace, troubled).verdict for each in found] == [e.verdict for e in found]


def test_the_command_lists_violations_and_outcomes(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    violations = cli(capsys, "check", f"{__file__}:troubled", "--all", "--json").json["violations"]
    listed = cli(capsys, "check", f"{LITERATURE}:readers", "--set", "n=1", "--outcomes").out

    assert len({each["trace"] for each in violations}) == 3
    assert listed.split()[-6:] == ["writer", "reader", "None", "0", "None", "1"]


def test_outcomes_are_listed_up_to_a_limit(monkeypatch):
    result = sp.check(f"{LITERATURE}:readers", params={"n": 2}, list_outcomes=True)
    monkeypatch.setattr(search, "MAX_LISTED", 3)

    assert {(r["reader"], r["reader-2"]) for r in result.results} == {
        (0, 0),
        (0, 1),
        (1, 0),
        (1, 1),
    }
    with pytest.raises(sp.InputError, match="4 outcomes are over the 3"):
        sp.check(f"{LITERATURE}:readers", params={"n": 2}, list_outcomes=True)


def test_a_search_that_cannot_fit_says_so_early():
    result = sp.check("stress", params={"compilers": 9}, strategy="explicit", max_memory=200)

    assert result.verdict == "inconclusive"
    assert "would outgrow the memory limit" in result.explanation
