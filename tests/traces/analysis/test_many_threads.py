import tracemalloc

import pytest
from tracing import record

import safepoint as sp


def turns(isolate, n: int = 1, stray: int = -1):
    """Each thread counts under a mutex. One may then write a variable that main reads too."""
    mutex, total = isolate.mutex("m"), isolate.variable("total", 0)
    late = isolate.variable("late", 0)

    async def count(thread, index):
        async with thread.lock(mutex):
            await thread.write(total, await thread.read(total) + 1)
        if index == stray:
            await thread.write(late, 1)

    for index in range(n):
        isolate.background(count, index, name=f"t{index}")

    @isolate.main
    async def main(thread):
        await thread.read(late)


def test_memory_grows_in_proportion_to_the_threads(tmp_path):
    def peak(n):
        path = record(tmp_path, turns, params={"n": n})
        tracemalloc.start()
        try:
            assert sp.analyze(path).ok
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1200) < 5 * peak(300)


@pytest.mark.parametrize("stray", [3, 20, 290])
def test_the_one_race_among_many_threads_is_found(tmp_path, stray):
    analysis = sp.analyze(record(tmp_path, turns, params={"n": 300, "stray": stray}))

    [race] = analysis.races
    assert (analysis.verdict, race.variable) == ("ok", "late")
    assert {race.first.thread, race.second.thread} == {"main", f"t{stray}"}
