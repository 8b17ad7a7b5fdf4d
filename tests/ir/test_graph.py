"""Dominators, against their definition."""

import random

from numba_ext.ir import graph


def test_a_node_is_dominated_by_those_without_which_it_is_not_reached():
    for seed in range(500):
        rng = random.Random(seed)
        nodes = range(rng.randint(1, 12))
        edges = {node: rng.choices(nodes, k=rng.randint(0, 3)) for node in nodes}
        found = graph.immediate_dominators(edges, 0)
        assert list(found) == graph.postorder(edges, [0])[::-1]
        before = {node: graph.reachable(edges, [0], {node}.__contains__) for node in found}
        for node in found:
            expected = {other for other in found if node not in before[other]} | {node}
            assert graph.reachable({x: [y] for x, y in found.items()}, [node]) == expected
