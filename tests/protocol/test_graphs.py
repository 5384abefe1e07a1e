import random
from itertools import product

from safepoint.protocol.graphs import components, find_cycle


def reachable(graph, start):
    found = list(graph[start])
    for vertex in found:
        found += [after for after in graph[vertex] if after not in found]
    return found


def test_random_graphs_agree_with_plain_reachability():
    draw, cyclic = random.Random(1), 0
    for _ in range(400):
        vertices = range(draw.randint(1, 8))
        graph = {a: [b for b in vertices if draw.random() < 0.15] for a in vertices}
        reach = {vertex: reachable(graph, vertex) for vertex in vertices}

        number, cycle = components(graph, graph.get), find_cycle(graph, graph.get)

        for a, b in product(vertices, repeat=2):
            assert (number[a] == number[b]) == (a == b or (a in reach[b] and b in reach[a]))
            assert b not in graph[a] or number[b] <= number[a]
        assert bool(cycle) == any(vertex in reach[vertex] for vertex in vertices)
        assert len(set(cycle)) == len(cycle)
        assert all(vertex in graph[cycle[i - 1]] for i, vertex in enumerate(cycle))
        cyclic += bool(cycle)
    assert 100 < cyclic < 300


def test_a_cycle_begins_where_the_first_start_enters_it():
    graph = {"tail": ["end", "b"], "end": [], "a": ["b"], "b": ["a"], "c": ["c"]}
    assert find_cycle(graph, graph.get) == ["b", "a"]
    assert find_cycle(["c"], graph.get) == ["c"]
    assert find_cycle(["end"], graph.get) == []


def test_a_long_ring_needs_no_recursion():
    assert find_cycle([0], lambda n: [(n + 1) % 20_000]) == list(range(20_000))
