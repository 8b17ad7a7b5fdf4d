import math

import dpnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import numba_ext as nx
from numba_ext.launcher import geometry


@nx.kernel
def count_visits(item, out):
    out[item.get_linear_id()] += item.get_linear_range()


@pytest.mark.parametrize("sizes", [(1,), (10007,), (101, 103), (1, 9001), (9001, 1), (7, 11, 13)])
def test_every_item_of_an_awkward_range_runs_once(sizes):
    total = math.prod(sizes)
    out = dpnp.zeros(total + 50, dtype="i8")
    nx.call_kernel(count_visits, nx.Range(*sizes), out)
    assert dpnp.asnumpy(out).tolist() == [total] * total + [0] * 50


@pytest.mark.parametrize("space", [nx.Range(0), nx.Range(3, 0), nx.NdRange((0,), (4,))], ids=repr)
def test_an_empty_range_does_nothing(space):
    @nx.kernel
    def mark(out):
        out[nx.get_global_id(0) - 1] = 1

    out = dpnp.zeros(1)
    nx.call_kernel(mark, space, out)
    for event in nx.call_kernel_async(mark, space, [], out):
        event.wait()
    assert float(out[0]) == 0


@nx.kernel
def geometry_of(out, ndim: nx.constexpr):
    for d in range(ndim):
        out[0, d], out[1, d] = nx.get_global_size(d), nx.get_local_size(d)


@pytest.mark.parametrize(
    ("subscript", "expected"),
    [
        (10, [[10], [10]]),
        ((np.int32(10),), [[10], [10]]),
        (((4, 5),), [[4, 5], [4, 5]]),
        ([4, 5], [[4, 5], [4, 5]]),
        ((12, 4), [[12], [4]]),
        (((4, 6), [2, 3]), [[4, 6], [2, 3]]),
        (nx.NdRange((8,), (2,)), [[8], [2]]),
        (nx.Range(4, 5), [[4, 5], [4, 5]]),
    ],
    ids=repr,
)
def test_subscript_launches(subscript, expected):
    out = dpnp.zeros(np.shape(expected), dtype="i8")
    geometry_of[subscript](out, ndim=len(expected[0]))
    assert dpnp.asnumpy(out).tolist() == expected


def test_group_ids_under_a_range_get_the_largest_dividing_group():
    out = dpnp.zeros((2, 1), dtype="i8")
    size, limit = 2 * 3 * 5 * 7 * 11 * 13, out.sycl_device.max_work_group_size
    geometry_of[size](out, 1)
    assert int(out[1, 0]) == max(n for n in range(1, limit + 1) if size % n == 0)


LARGE = 2**31 + 2**12


@pytest.mark.parametrize("space", [nx.Range(LARGE + 1), nx.Range(2**16 + 1, 2**15 + 1)], ids=repr)
def test_a_range_beyond_two_to_the_31(space):
    @nx.kernel
    def last(item, out):
        if (back := item.get_linear_range() - 1 - item.get_linear_id()) < 2:
            out[back] += item.get_linear_id()

    out = dpnp.zeros(2, dtype="i8")
    nx.call_kernel(last, space, out)
    assert dpnp.asnumpy(out).tolist() == [space.size() - 1, space.size() - 2]


def test_an_nd_range_beyond_two_to_the_31():
    @nx.kernel
    def last(item, out):
        group = item.get_group()
        if item.get_global_id(0) == item.get_global_range(0) - 1:
            out[:] = item.get_local_id(0), group.get_group_id(0), group.get_group_range(0)

    out = dpnp.zeros(3, dtype="i8")
    nx.call_kernel(last, nx.NdRange((LARGE,), (2048,)), out)
    assert dpnp.asnumpy(out).tolist() == [2047, LARGE // 2048 - 1, LARGE // 2048]


@given(
    st.lists(st.integers(1, 2**12), min_size=1, max_size=3) | st.tuples(st.integers(1, 2**36)),
    st.sampled_from([1, 7, 64, 256, 8192]),
    st.booleans(),
)
def test_chosen_groups_fit_and_submissions_cover_the_range(extents, most, is_cpu):
    limits = geometry.GroupLimits(most, (64, 1024, 1024)[-len(extents) :])
    group = geometry.choose_group(tuple(extents), limits, 4, is_cpu)
    assert math.prod(group) <= most
    assert all(0 < size <= limit for size, limit in zip(group, limits.per_dimension, strict=True))
    boxes = list(geometry.submissions(tuple(extents), group))
    padded = [math.ceil(extent / size) * size for extent, size in zip(extents, group, strict=True)]
    assert sum(math.prod(box.sizes) for box in boxes) == math.prod(padded)
    assert len({box.offsets for box in boxes}) == len(boxes)
    for box in boxes:
        assert math.prod(box.sizes) < 2**31
        assert not any(np.mod(box.sizes, group)) and all(np.add(*box) <= padded)
