"""Small kernels for the faults that were found, and for proofs that could easily go wrong."""

import dpnp
import numpy as np
import pytest

import numba_ext as nx
from tests.language.plain_python import assert_like_python

ITEMS = 256


def test_a_value_that_is_known_not_to_be_none_can_be_stored(launch):
    def function(i, row, out):
        kept, found = 0, row[0] if i % 2 else None
        if found is not None:
            kept = found
        out[0] = kept

    assert_like_python(launch, function)


def test_a_loop_too_long_for_a_short_jump_is_unrolled(launch):
    namespace = {}
    body = "".join(f"  out[{n}] += j * row[{n % 6}]\n" for n in range(32))
    exec(f"def function(i, row, out):\n for j in 1, i, 3:\n{body}", namespace)
    assert_like_python(launch, namespace["function"])


def stored_chain(item, a, out, margin):
    i = item.get_id(0)
    inside = i >= 3 and a[i] >= 0 and i < len(a) - margin
    if inside:
        for j in range(-3, 4):
            out[i] += a[i + j]


def guard_of_the_iteration_before(item, a, out, margin):
    i, inside = item.get_id(0), False
    for _ in range(3):
        if inside:
            out[item.get_id(0)] += a[i]
        inside = i < len(a) - margin
        i += 3


@pytest.mark.parametrize("function", [stored_chain, guard_of_the_iteration_before])
def test_a_stored_condition_proves_no_more_than_it_says(function):
    kernel, a, out = nx.kernel(function), dpnp.ones(ITEMS + 9)[:ITEMS], dpnp.zeros(ITEMS)
    nx.call_kernel(kernel, nx.Range(ITEMS), a, out, 3)
    expected = np.zeros(ITEMS)
    nx.kernel_api.call_kernel(kernel, nx.Range(ITEMS), np.ones(ITEMS), expected, 3)
    np.testing.assert_array_equal(dpnp.asnumpy(out), expected)
    with pytest.raises(IndexError, match=f"index {ITEMS} "):
        nx.call_kernel(kernel, nx.Range(ITEMS), a, out, 2)
