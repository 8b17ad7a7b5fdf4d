"""What the passes for loops and for heavy launches must not change."""

import math
import operator
import re
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import numba_ext as nx
from numba_ext import kernel_api as kapi
from numba_ext.backends import spirv
from numba_ext.launcher import scheduling
from tests.device import to_host, xp
from tests.generated import binaries_of

N = 259


@pytest.fixture(autouse=True)
def _heavy(monkeypatch):
    monkeypatch.setattr(scheduling, "WORTH_SCHEDULING", 0)


def in_python(kernel, *arguments):
    """As on a device, an item that fails does not stop the others."""
    errors = []
    for i in range(N):
        try:
            kernel.py_func(SimpleNamespace(get_id=lambda _, i=i: i), *arguments)
        except (IndexError, AssertionError) as error:
            errors.append(error)
    return errors


def test_a_promoted_element_holds_what_was_written_before_a_failure_or_a_return(on_device):
    @nx.kernel
    def search(item, a, keys, sums, labels):
        i, best = item.get_id(0), 5
        for j in range(keys.shape[1]):
            sums[i] += a[keys[i, j]]
            if a[keys[i, j]] < best:
                best, labels[i] = a[keys[i, j]], j
            if i % 7 == j:
                return

    rng = np.random.default_rng(0)
    a, keys = rng.integers(20, size=50), rng.integers(-50, 50, (N, 5), np.int32)
    keys[6, 3] = 50
    actual, expected = np.full((2, 2, N), -1)
    (error,) = in_python(search, a, keys, *expected)
    with pytest.raises(IndexError, match=rf"{error}, .* work-item \(6,\)"):
        on_device(search, nx.Range(N), a, keys, *actual)
    np.testing.assert_array_equal(actual, expected)


def test_an_element_that_another_argument_reaches_is_not_kept_in_a_register():
    @nx.kernel
    def accumulate(item, out, rows):
        for j in range(rows.shape[1]):
            out[item.get_id(0)] = 2 * rows[item.get_id(0), 0] + j

    host = np.arange(3 * N).reshape(N, 3)
    rows = xp.asarray(host)
    for out in (xp.zeros_like(rows)[:, 0], rows[:, 0]):
        nx.call_kernel(accumulate, nx.Range(N), out, rows)
    in_python(accumulate, host[:, 0], host)
    np.testing.assert_array_equal(to_host(rows), host)


def test_an_item_that_starts_again_does_nothing_twice(on_device, capsys):
    @nx.kernel
    def count(item, a, keys, out, counts, total):
        i = item.get_id(0)
        out[i] = a[keys[i, 0]]
        counts[i] += 1
        out[i] = a[keys[i, 1]]
        if i == 3:
            print("once")
        nx.atomic.add(total, 0, 1)
        counts[i] += a[keys[i, 2]]

    a, keys = np.arange(9), np.random.default_rng(0).integers(-9, 9, (N, 3))
    keys[3] = 1, 1, -1
    (out, counts), total = np.zeros((2, N), int), np.zeros(1, int)
    on_device(count, nx.Range(N), a, keys, out, counts, total)
    np.testing.assert_array_equal([out, counts], [a[keys[:, 1]], 1 + a[keys[:, 2]]])
    assert (total[0], capsys.readouterr().out) == (N, "once\n")


def test_a_uniform_choice_of_neighbouring_elements_holds_where_some_lanes_are_off(on_device):
    @nx.kernel
    def choose(item, out, a, steps, n, first):
        i = item.get_id(0)
        if 0 <= i - first < 5:
            for k in range(len(steps)):
                out[i, 1] = a[i + steps[k]] if n > 0 else a[i - k]
                for j in range(len(steps)):
                    assert i != first + j

    a, steps = np.arange(300, dtype="f4"), np.array([5, 2, 5, 8, 8], np.uint16)
    actual, expected = np.zeros((2, N, 3), "f4")
    in_python(choose, expected, a, steps.astype(int), 2, 200)
    with pytest.raises(AssertionError):
        on_device(choose, nx.Range(N), actual, a, steps, 2, 200)
    np.testing.assert_array_equal(actual, expected)


def test_a_failure_between_barriers_is_reported_before_the_next(on_device):
    @nx.kernel
    def mix(item, keys, out):
        shared, own, x = nx.local.array(32, np.float32), item.get_local_id(0), np.float32(1)
        for k in range(keys.shape[1]):
            shared[own] = x + own
            nx.barrier()
            x += shared[keys[item.get_global_id(0), k]]
            nx.barrier()
        out[item.get_global_id(0)] = x

    keys, out = np.random.default_rng(0).integers(-32, 32, (64, 3), np.int32), np.zeros(64, "f4")
    expected = np.ones(32, "f4")
    for column in keys[:32].T:
        expected += (expected + np.arange(32, dtype="f4"))[column]
    keys[37, 1] = -33
    with pytest.raises(IndexError, match=r"index -33 .* size 32, .* work-item \(37,\)"):
        on_device(mix, nx.NdRange(64, 32), keys, out)
    np.testing.assert_array_equal(out, [*expected, *[0] * 32])


@pytest.mark.parametrize("adds", [0, 1])
def test_an_element_that_two_arms_name_has_the_address_of_the_arm_that_runs(on_device, adds):
    @nx.kernel
    def either(item, keys, columns, a, c, adds):
        i = item.get_id(0)
        k = keys[i]
        for j in range(len(columns) // 50):
            if adds:
                c[i, columns[i]] += j
            else:
                c[i, columns[i]] -= 2 * j
            if k < 0:
                a[i, k] = -j
            else:
                a[i, k] = j

    rng = np.random.default_rng(0)
    keys, columns = rng.integers(-5, 5, (2, N))
    actual, expected = np.zeros((2, 2, N, 5), np.int64)
    assert not in_python(either, keys, columns, *expected, adds)
    on_device(either, nx.Range(N), keys, columns, *actual, adds)
    np.testing.assert_array_equal(actual, expected)


def test_an_element_behind_an_or_is_not_read_before_the_loop(on_device):
    @nx.kernel(boundscheck=False)
    def some(item, keys, c, m):
        i = item.get_id(0)
        k = keys[i]
        for j in range(m):
            if k == 0 or (k == 1 and j > 3):
                c[i, k] += j

    keys = np.arange(N) % 3
    keys[5] = 1 << 40
    actual, expected = np.zeros((2, N, 2), np.int64)
    assert not in_python(some, keys, expected, 20)
    on_device(some, nx.Range(N), keys, actual, 20)
    np.testing.assert_array_equal(actual, expected)


def test_a_float_that_becomes_an_index_may_need_64_bits(on_device):
    @nx.kernel
    def sample(item, x, shifts, a, out):
        i = item.get_id(0)
        out[i] = a[int(x[i]) - shifts[i]]

    shifts = np.resize([0, 2**31 - 3, -(2**31) - 3, 2**40], N)
    x, a = shifts + np.arange(N) % 7 + 0.5, np.arange(9)
    actual, expected = np.zeros((2, N), np.int64)
    x[8] = 2**32 + 1
    assert len(in_python(sample, x, shifts, a, expected)) == 1
    with pytest.raises(IndexError, match=rf"index {2**32 + 1} .* work-item \(8,\)"):
        on_device(sample, nx.Range(N), x, shifts, a, actual)
    (llvm_ir,) = binaries_of(sample)
    assert re.search(r"fptosi double \S+ to i32", llvm_ir)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("factor", [1, 2**17, 2**20])
def test_sums_of_small_integers_keep_their_64_bits_where_they_need_them(on_device, factor):
    @nx.kernel
    def sums(item, data, out):
        i, total, doubled = item.get_id(0), 0, 0
        row = np.zeros(3, np.int64)
        for j in range(data.shape[1]):
            byte = int(data[i, j])
            doubled += doubled + byte
            for k in range(3):
                total -= byte * factor
                row[(j + k) % 3] = max(row[k], row[0]) + byte * factor
        out[i, 0], out[i, 1], out[i, 2] = total, doubled, row[i % 3]

    data = np.random.default_rng(0).integers(200, 256, (N, 30), np.uint8)
    actual, expected = np.zeros((2, N, 3), np.int64)
    assert not in_python(sums, data, expected)
    on_device(sums, nx.Range(N), data, actual)
    np.testing.assert_array_equal(actual, expected)


def test_updates_of_local_memory_give_each_item_its_own_old_value(on_device):
    @nx.kernel
    def rank(item, keys, ranks, extremes):
        i, counts = item.get_global_id(0), nx.local.array(4, np.int32)
        for k in range(keys.shape[1]):
            ranks[i, k] = nx.atomic.add(counts, keys[i, k], 1)
            nx.atomic.max(counts, 3, keys[i, k] * k)
        nx.barrier()
        extremes[i] = counts[3]

    keys = np.random.default_rng(0).integers(3, size=(128, 9), dtype=np.int32)
    ranks, extremes = np.zeros_like(keys), np.zeros(128, np.int32)
    on_device(rank, nx.NdRange((128,), (64,)), keys, ranks, extremes)
    for group in np.s_[:64, 64:]:
        assert (extremes[group] == (keys[group] * np.arange(9)).max()).all()
        for key in range(3):
            found = np.sort(ranks[group][keys[group] == key])
            np.testing.assert_array_equal(found, np.arange(len(found)))


def tally(item, keys, x, sums):
    i, counts = item.get_global_id(0), nx.local.array(4, np.int32)
    for k in range(keys.shape[1]):
        nx.atomic.add(counts, keys[i, k], 1)
    sums[i] = kapi.reduce_over_group(item.get_group(), x[i], operator.add)


def branch_often(item, keys, x, sums):
    i = item.get_global_id(0)
    for k in nx.static_range(33):
        if keys[i, k] == 0:
            keys[i, k] = k
    sums[i] = kapi.reduce_over_group(item.get_group(), x[i], operator.add)


@pytest.mark.parametrize("function", [tally, branch_often])
def test_a_groups_sum_has_the_bits_of_a_light_launch(on_device, monkeypatch, function):
    monkeypatch.setattr(spirv, "_MOST_BRANCHES", 25)
    rng, space = np.random.default_rng(0), nx.NdRange((512,), (64,))
    keys, x = rng.integers(4, size=(512, 33)), rng.random(512, np.float32)
    heavy, light = np.zeros_like(x), np.zeros_like(x)
    on_device(nx.kernel(function), space, keys, x, heavy)
    with mock.patch.object(scheduling, "WORTH_SCHEDULING", math.inf):
        on_device(nx.kernel(function), space, keys, x, light)
    np.testing.assert_array_equal(heavy, light)


def test_a_triangular_nest_and_a_generator_of_32_bits(on_device):
    @nx.kernel
    def shuffle_and_sort(item, seeds, out):
        i = item.get_id(0)
        state, whole, numbers = int(seeds[i]), int(seeds[i]), np.zeros(5, np.int64)
        for k in range(5):
            state = (state * 1103515245 + 12345) % 2**32
            whole = whole * 3 + (state << 4)
            numbers[k] = state
        for end in range(4, 0, -1):
            for k in range(end):
                if numbers[k] > numbers[k + 1]:
                    numbers[k], numbers[k + 1] = numbers[k + 1], numbers[k]
        out[i, :5], out[i, 5] = numbers, whole

    seeds = np.random.default_rng(0).integers(-(2**31), 2**31, N, np.int32)
    actual, expected = np.zeros((2, N, 6), np.int64)
    assert not in_python(shuffle_and_sort, seeds, expected)
    on_device(shuffle_and_sort, nx.Range(N), seeds, actual)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_quotients_and_remainders_of_any_size_are_exact(on_device, dtype):
    @nx.kernel
    def divide(item, xs, ys, out):
        i = item.get_id(0)
        out[0, i], out[1, i] = xs[i] // ys[i], xs[i] % ys[i]
        if i % 3:
            out[2, i], out[3, i] = xs[i] // dtype(10), xs[i] % dtype(1_000_003)

    rng, limits, n = np.random.default_rng(0), np.iinfo(dtype), 2**15
    xs, ys = rng.integers(limits.min, limits.max, (2, n), dtype, endpoint=True)
    xs[::2] >>= rng.integers(limits.bits, size=n // 2).astype(dtype)
    ys >>= rng.integers(limits.bits, size=n).astype(dtype)
    ends = np.array([limits.min, limits.min + 1, 1, 2, 3, limits.max - 1, limits.max], dtype)
    xs[:49], ys[:49] = np.repeat(ends, 7), np.tile(ends, 7)
    ys[(ys == 0) | (ys == -1)] = 7
    xs[n // 2 :] -= (xs % ys + (np.arange(n) % 2).astype(dtype))[
        n // 2 :
    ]  # At a multiple, or below.
    actual, expected = (
        np.zeros((4, n), dtype),
        np.array([*divmod(xs, ys), xs // 10, xs % 1_000_003]),
    )
    expected[2:, ::3] = 0
    on_device(divide, nx.Range(n), xs, ys, actual)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("is_heavy", [False, True])
def test_an_index_that_a_loops_exits_choose_for_some_items(on_device, monkeypatch, is_heavy):
    @nx.kernel
    def shifted(item, a, steps, out, limit, forward, back):
        i = item.get_id(0)
        if i >= 12 and i % 16 > 2:
            for k in range(len(steps)):
                if steps[k] > limit:
                    j = i + forward
                    break
            else:
                j = i - back
            out[i] = a[j]

    monkeypatch.setattr(scheduling, "WORTH_SCHEDULING", 0 if is_heavy else 2**60)
    a, steps = np.arange(400, dtype=np.float32), np.array([1, 2, 5, 3, 9])
    for limit in 4, 99:
        actual, expected = np.zeros((2, N), np.float32)
        assert not in_python(shifted, a, steps, expected, limit, 7, 3)
        on_device(shifted, nx.Range(N), a, steps, actual, limit, 7, 3)
        np.testing.assert_array_equal(actual, expected)
