import math

import numpy as np
import pytest

import numba_ext as nx

SPACES = [((48,), (24,)), ((6, 20), (3, 5)), ((4, 3, 48), (2, 1, 24))]


def check(out, expected):
    """`out` has a last axis with one entry for each of `expected`."""
    for position, each in enumerate(expected):
        actual = out[..., position]
        np.testing.assert_array_equal(actual, np.broadcast_to(each, actual.shape), f"{position}")


@nx.device_func
def record(row, *values):
    for position in nx.static_range(len(values)):
        row[position] = values[position]


@nx.kernel
def item_queries(item, along, whole):
    i = item.get_linear_id()
    for d in range(item.dimensions):
        record(along[i, d], item.get_id(d), item.get_range(idx=d), nx.get_global_id(d))
    whole[i] = item.get_linear_range()


@pytest.mark.parametrize("sizes", [(7,), (3, 5), (2, 3, 37)], ids=str)
def test_item(launch, sizes):
    count = math.prod(sizes)
    along, whole = np.zeros((count, len(sizes), 3), np.int64), np.zeros(count, np.int64)
    launch(item_queries, nx.Range(*sizes), along, whole)
    ids = np.array(list(np.ndindex(sizes)))
    check(along, [ids, sizes, ids])
    assert (whole == count).all()


@nx.kernel
def nd_item_queries(item, along, whole):
    i, g = item.get_global_linear_id(), item.get_group()
    for d in nx.static_range(g.dimensions):
        row = along[i, d]
        record(row, item.get_global_id(d), item.get_local_id(d), g.get_group_id(dim=d))
        record(row[3:], item.get_global_range(d), item.get_local_range(d), g.get_group_range(d))
        record(row[6:], nx.get_global_id(d), nx.get_local_id(d), nx.get_group_id(d))
        record(row[9:], nx.get_global_size(d), nx.get_local_size(d), nx.get_num_groups(d))
        row[12] = g.get_local_range(d)
    record(whole[i], item.get_local_linear_id(), g.get_group_linear_id(), g.leader)
    record(whole[i, 3:], item.get_global_linear_range(), item.get_local_linear_range())
    record(whole[i, 5:], g.get_group_linear_range(), g.get_local_linear_range(), item.dimensions)


@pytest.mark.parametrize("sizes, group", SPACES, ids=str)
def test_nd_item_and_group(launch, sizes, group):
    count, members, ndim = math.prod(sizes), math.prod(group), len(sizes)
    along, whole = np.zeros((count, ndim, 13), np.int64), np.zeros((count, 8), np.int64)
    launch(nd_item_queries, nx.NdRange(sizes, group), along, whole)
    ids, counts = np.array(list(np.ndindex(sizes))), np.array(sizes) // group
    check(along, [ids, ids % group, ids // group, sizes, group, counts] * 2 + [group])
    rank = np.ravel_multi_index((ids % group).T, group)
    number = np.ravel_multi_index((ids // group).T, counts)
    check(whole, [rank, number, rank == 0, count, members, count // members, members, ndim])


@nx.kernel
def sub_group_queries(item, out):
    sg = item.get_sub_group()
    row = out[item.get_group().get_group_linear_id(), item.get_local_linear_id()]
    record(row, sg.get_group_id(), sg.get_group_range(), sg.get_local_id(), sg.get_local_range())
    record(row[4:], sg.leader, sg.get_local_range() <= sg.get_max_local_range())


@pytest.mark.parametrize("sizes, group", [*SPACES, ((2,), (1,)), ((256,), (256,))], ids=str)
def test_sub_groups_divide_the_work_group_in_order(launch, sizes, group):
    members = math.prod(group)
    out = np.zeros((math.prod(sizes) // members, members, 6), np.int64)
    launch(sub_group_queries, nx.NdRange(sizes, group), out)
    lengths = np.bincount(out[0, :, 0])
    numbers, lanes = np.array([(n, lane) for n, k in enumerate(lengths) for lane in range(k)]).T
    check(out, [numbers, len(lengths), lanes, lengths[numbers], lanes == 0, True])


@nx.kernel
def ask_for(item, out, dimension):
    out[0] = item.get_range(dimension)


@pytest.mark.parametrize("dimension", [-1, 2])
def test_a_dimension_that_the_launch_lacks(launch, dimension):
    with pytest.raises(ValueError, match=f"dimension {dimension}"):
        launch(ask_for, nx.Range(2, 3), np.zeros(1), dimension)


def test_a_query_of_the_other_kind_of_item_names_the_remedy(launch):
    with pytest.raises(TypeError, match=r"get_range\(\) needs .* a Range, not an NdRange"):
        launch(ask_for, nx.NdRange((2,), (2,)), np.zeros(1), 0)
