"""Generated functions give the interpreter's output in every model, under other legal schedules."""

import pytest
from graphs import EVERY_MODEL, agrees
from memory_programs import program


@pytest.mark.parametrize("seed", range(8))
def test_every_model_and_schedule_agrees_with_the_interpreter(seed):
    for index, model in enumerate(EVERY_MODEL):
        turn = seed + index
        options = {"shuffle": seed if turn % 3 else None, "optimize": bool(turn % 4)}
        agrees(program(seed), model, verify=turn % 2 == 0, **options)


def test_a_shuffled_schedule_really_differs():
    orders = set()
    for shuffle in range(3):
        seen = []
        agrees(program(30), "c2", shuffle=shuffle, verify=False, observer=seen.append)
        orders.add(next(each.blocks for each in seen if each.blocks))
    assert len(orders) == 3
