"""Heavy launches get the schedule that suits them, and the results of a launch without one."""

import numpy as np
import pytest

import numba_ext as nx
from numba_ext.analysis.mapping.hardware import Hardware
from numba_ext.analysis.mapping.search import Features
from numba_ext.dispatcher import variant
from numba_ext.launcher import planning, scheduling
from tests.device import DEVICE, to_host, xp

rng = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _small_launches_are_heavy(monkeypatch, also_for_nvidia):
    monkeypatch.setattr(scheduling, "WORTH_SCHEDULING", 2**15)
    # On a large device they would have too few threads to share any.
    monkeypatch.setattr(scheduling, "Hardware", lambda is_cpu, _, room: Hardware(is_cpu, 2, room))


def floats(*shape):
    return rng.random(shape, np.float32)


def run(kernel, extents, *arguments):
    """The binary's assumptions, and the arrays afterwards."""
    placed = [xp.asarray(x) if isinstance(x, np.ndarray) else x for x in arguments]
    nx.call_kernel(kernel, space := nx.Range(*extents), *placed)
    plan, _ = planning.prepare(kernel, space, tuple(placed))
    return plan.binary.assumptions, [to_host(x) for x in placed if hasattr(x, "dtype") and x.ndim]


def product(item, a, b, c):
    i, j = item.get_id(0), item.get_id(1)
    if i >= c.shape[0] or j >= c.shape[1]:
        return
    total = np.float32(0)
    for k in range(a.shape[1]):
        total += a[i, k] * b[k, j]
    c[i, j] += total


def product_in_order(a, b, c):
    return c + sum((a[:, k, None] * b[k] for k in range(len(b))), np.float32(0))


def test_a_product_is_coarsened_at_any_size_and_keeps_its_bits():
    kernel = nx.kernel(product)
    for n, m, beyond in (515, 509, 0), (509, 643, 0), (515, 509, 5):
        arrays = floats(n, 131), floats(131, m), floats(n, m)
        assumed, (*_, c) = run(kernel, (n + beyond, m + beyond), *arrays)
        assert assumed.schedule.items > 1
        np.testing.assert_array_equal(c, product_in_order(*arrays))


def test_no_feature_is_used_once_it_is_turned_off(monkeypatch):
    monkeypatch.setattr(scheduling, "FEATURES", Features(*[False] * len(Features._fields)))
    arrays = floats(515, 31), floats(31, 509), floats(515, 509)
    assumed, (*_, c) = run(nx.kernel(product), (515, 509), *arrays)
    assert assumed.schedule is None and 31 not in dict(assumed.constants).values()
    np.testing.assert_array_equal(c, product_in_order(*arrays))


def test_a_light_launch_has_no_schedule():
    assumed, _ = run(nx.kernel(product), (17, 19), floats(17, 2), floats(2, 19), floats(17, 19))
    assert not assumed.heavy and assumed.schedule is None


def test_a_failure_names_its_work_item_and_spares_the_others():
    @nx.kernel
    def weigh(item, rows, table, b, c):
        i, j = item.get_id(1), item.get_id(0)
        total = np.float32(0)
        for k in range(len(b)):
            total += table[rows[i], k] * b[k, j]
        c[i, j] = total + table[rows[i] + (i == 301 and j == 77), 0]

    rows, table, b = rng.integers(-4, 4, 515), floats(5, 131), floats(131, 509)
    expected = product_in_order(table[rows], b, 0) + table[rows, :1]
    assumed, _ = run(weigh, (509, 515), rows, table, b, np.zeros_like(expected))
    assert assumed.schedule.items > 1 and assumed.schedule.axes[-1].dimension == 0
    rows[301] = 4
    expected = product_in_order(table[rows], b, 0) + table[rows, :1]
    expected[301, 77] = 0
    arrays = list(map(xp.asarray, (rows, table, b, np.zeros_like(expected))))
    with pytest.raises(IndexError, match=r"index 5 .*work-item \(77, 301\)"):
        nx.call_kernel(weigh, nx.Range(509, 515), *arrays)
    np.testing.assert_array_equal(to_host(arrays[-1]), expected)


def test_the_fast_axis_follows_the_memory():
    @nx.kernel
    def double(item, a, out):
        i, j = item.get_id(0), item.get_id(1)
        out[i, j] = 2 * a[i, j]

    a = floats(307, 211).T
    assumed, (_, out) = run(double, a.shape, a, np.zeros_like(a))
    assert assumed.schedule.axes[-1].dimension == 0
    np.testing.assert_array_equal(out, 2 * a)
    for width in 3, 4:  # A binary that runs whole rows must not serve another width.
        a = floats(20011, width)
        np.testing.assert_array_equal(run(double, a.shape, a, np.zeros_like(a))[1][1], 2 * a)


def test_an_id_that_is_divided_becomes_a_row_and_a_column():
    @nx.kernel
    def flat(item, x, y, out, width):
        t = item.get_id(0)
        out[t] = sum(x[t // width, k] * y[k, t % width] for k in range(len(y)))

    x, y = rng.integers(9, size=(303, 130)), rng.integers(9, size=(130, 303))
    for width in 202, 303, 211:  # The last leaves a part of a row.
        assumed, (*_, out) = run(flat, (202 * 303,), x, y, np.zeros(202 * 303, int), width)
        assert bool(assumed.schedule and assumed.schedule.has_rows) == (width != 211)
        np.testing.assert_array_equal(out, (x @ y[:, :width]).ravel()[: len(out)])
    with pytest.raises(IndexError, match=r"work-item \(61205,\)"):
        run(flat, (202 * 303,), x, y, np.zeros(202 * 303 - 1, int), 202)


def test_clamps_and_guards_still_hold_at_the_edges():
    @nx.kernel
    def blur(item, a, out, radius):
        i, j = item.get_id(0), item.get_id(1)
        n, m = a.shape
        total = 0
        for p in range(-radius, radius + 1):
            for q in range(-1, 2):
                total += a[(i + p) % n, min(max(j + q, 0), m - 1)]
        out[i, j] = total

    a = rng.integers(100, size=(203, 1031), dtype=np.int32)
    padded = np.pad(a, ((0, 0), (1, 1)), "edge")
    across = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    for radius in 1, 2, 1:
        assumed, (_, out) = run(blur, a.shape, a, np.zeros_like(a), radius)
        assert assumed.schedule.interior
        shifts = range(-radius, radius + 1)
        np.testing.assert_array_equal(out, sum(np.roll(across, p, 0) for p in shifts))


def test_edges_are_found_behind_an_added_period_and_a_divided_counter():
    @nx.kernel
    def around(item, a, out):
        i, j = item.get_id(0), item.get_id(1)
        n, m = a.shape
        for q in range(9):
            out[q, i, j] = a[(i + n + 1 - q // 3) % n, (j + m + 1 - q % 3) % m]

    a = floats(203, 1031)
    assumed, (_, out) = run(around, a.shape, a, floats(9, *a.shape))
    assert assumed.schedule.interior or DEVICE == "cuda"  # Only a CPU's loops are unrolled early.
    np.testing.assert_array_equal(
        out, [np.roll(a, divmod(q, 3) - np.int8(1), (0, 1)) for q in range(9)]
    )


def test_rows_that_wait_for_their_own_last_element_run_side_by_side():
    @nx.kernel
    def fractions(item, a):
        i = item.get_id(0)
        for k in range(1, a.shape[1]):
            a[i, k] = 1 / (a[i, k - 1] + 1)

    expected = floats(1009, 131)
    assumed, (a,) = run(fractions, (1009,), expected.copy())
    assert DEVICE == "cuda" or assumed.schedule.items > 1  # A GPU has other warps to run.
    for k in range(1, 131):
        expected[:, k] = 1 / (expected[:, k - 1] + 1)
    np.testing.assert_array_equal(a, expected)


def test_bounds_of_loops_are_compiled_in_a_few_times(monkeypatch):
    monkeypatch.setattr(variant, "_MOST_SPECIALIZED", 2)

    @nx.kernel
    def head(item, a, out, count):
        for k in range(count):
            out[item.get_id(0)] += a[k, item.get_id(0)]

    a, found = rng.integers(100, size=(30, 4096)), []
    for count in 20, 21, 20, 22, 23, 24:
        assumed, (_, out) = run(head, (4096,), a, np.zeros(4096, np.int64), count)
        np.testing.assert_array_equal(out, a[:count].sum(axis=0))
        found.append(count in dict(assumed.constants).values())
    assert found == [True, True, True, False, False, False]


def test_a_longer_loop_makes_a_launch_heavy():
    @nx.kernel
    def count(item, out, steps):
        for k in range(steps):
            out[item.get_id(0)] ^= k

    launches = [run(count, (64,), np.zeros(64, np.int64), steps) for steps in (2, 5002)]
    assert [(assumed.heavy, out[0]) for assumed, (out,) in launches] == [(False, 1), (True, 1)]


def statistics(item, a, total, of_rows, counts, highest):
    i, j = item.get_id(0), item.get_id(1)
    total[1] += np.float32(a[i, j] % 4)
    of_rows[i] -= a[i, j]
    counts[a[i, j]] += 1
    nx.atomic.max(highest, j % 3, a[i, j])


@pytest.mark.parametrize(("bins", "as_on_a_gpu"), [(7, False), (300, False), (300, True)])
def test_sums_and_histograms_are_collected(bins, as_on_a_gpu, monkeypatch):
    if as_on_a_gpu:
        monkeypatch.setattr(scheduling, "Hardware", lambda *_: Hardware(False, 1, 2**15))
    kernel, a = nx.kernel(statistics), rng.integers(bins, size=(401, 1009), dtype=np.int32)
    for wrapped in 0, 1:
        a[200, 500] -= wrapped * bins
        outputs = -np.zeros(2, "f4"), np.ones(401, "i8"), np.ones(bins, "i4"), np.full(3, -9, "i4")
        assumed, (_, total, of_rows, counts, highest) = run(kernel, a.shape, a, *outputs)
        assert assumed.schedule.is_looped and assumed.schedule.bins
        assert assumed.schedule.shares_bins or not as_on_a_gpu
        assert np.signbit(total[0]) and total[1] == (a % 4).sum()
        np.testing.assert_array_equal(of_rows, 1 - a.sum(axis=1))
        np.testing.assert_array_equal(counts, 1 + np.bincount(a.ravel() % bins))
        assert highest.tolist() == [a[:, k::3].max() for k in range(3)]


def test_a_histogram_fails_at_the_right_item_and_counts_the_others():
    @nx.kernel
    def count(item, keys, counts):
        counts[keys[item.get_id(0)]] += 1

    keys = rng.integers(100, size=100_003)
    keys[77_777] = 100
    counts = xp.zeros(203, dtype="i8")
    with pytest.raises(IndexError, match=r"work-item \(77777,\)"):
        nx.call_kernel(count, nx.Range(len(keys)), xp.asarray(keys), counts[3::2])
    expected = np.zeros(203, int)
    expected[3::2] = np.bincount(keys)[:100]
    np.testing.assert_array_equal(to_host(counts), expected)


def test_a_sum_is_not_held_back_from_an_array_that_overlaps_it():
    @nx.kernel
    def look(item, total, view, seen):
        total[0] += 1
        seen[item.get_id(0)] = nx.kernel_api.AtomicRef(view, 0).load()

    total, other, seen = (xp.zeros(n, dtype="i4") for n in (1, 1, 50_021))
    for view in other, total:
        nx.call_kernel(look, nx.Range(len(seen)), total, view, seen)
    assert to_host(seen).min() > len(seen) and int(total[0]) == 2 * len(seen)


def test_the_disk_cache_keeps_schedules_apart(monkeypatch):
    def launches():
        kernel = nx.kernel(product, cache=True)
        for n, m in (515, 509), (3, 20011):
            arrays = floats(n, 131), floats(131, m), floats(n, m)
            assumed, (*_, c) = run(kernel, (n, m), *arrays)
            np.testing.assert_array_equal(c, product_in_order(*arrays))
            yield assumed.schedule

    first = list(launches())
    monkeypatch.setattr(variant, "build", None)
    assert list(launches()) == first and len(set(first)) == 2


def test_a_default_that_a_spare_copy_stores_does_not_stay():
    @nx.kernel
    def lower_triangle(item, a, b, c):
        i, j = item.get_id(0), item.get_id(1)
        c[i, j] = 0
        if j <= i:
            total = np.float32(0)
            for k in range(len(b)):
                total += a[i, k] * b[k, j]
            c[i, j] = total

    a, b = floats(515, 131), floats(131, 515)
    assumed, (*_, c) = run(lower_triangle, (515, 515), a, b, floats(515, 515))
    assert assumed.schedule.items > 1
    np.testing.assert_array_equal(c, np.tril(product_in_order(a, b, 0)))


@pytest.mark.parametrize("length", [3, 2**16])
def test_a_kernel_with_a_loop_may_always_raise(length):
    @nx.kernel
    def unfinished(item, a):
        for k in range(len(a)):
            a[item.get_id(0)] += k
        raise ValueError("not yet")

    with pytest.raises(ValueError, match="not yet"):
        run(unfinished, (2,), floats(length))


def test_a_spare_copy_does_not_repeat_what_a_failing_item_does():
    @nx.kernel
    def checked_product(item, a, b, c, failures):
        i, j = item.get_id(0), item.get_id(1)
        total = np.float32(0)
        for k in range(len(b)):
            total += a[i, k] * b[k, j]
        if total < 0:
            failures[0] += 1
            raise ValueError("negative")
        c[i, j] = total

    a, b, c, failures = floats(515, 131), floats(131, 509), floats(515, 509), np.zeros(1, np.int32)
    assert run(checked_product, c.shape, a, b, c, failures)[0].schedule.items > 1
    arrays = list(map(xp.asarray, (-a, b, c, failures)))
    with pytest.raises(ValueError, match="negative"):
        nx.call_kernel(checked_product, nx.Range(*c.shape), *arrays)
    assert to_host(arrays[-1]) == c.size


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_counts_in_the_bytes_of_registers_do_not_overflow(dtype):
    @nx.kernel
    def count(item, values, counts):
        value = values[item.get_id(0)]
        counts[int(value * len(counts))] += 1
        if value > 0.5:
            counts[9] += 2

    values = np.where(floats(200_003) < 0.9, 0.875, rng.integers(64, size=200_003) / 64)
    assumed, (_, counts) = run(count, values.shape, values.astype(np.float32), np.ones(11, dtype))
    expected = 1 + np.bincount((values * 11).astype(int))
    expected[9] += 2 * (values > 0.5).sum()
    assert assumed.schedule.bins
    np.testing.assert_array_equal(counts, expected)


def test_searches_that_run_side_by_side_each_end_in_their_own_place():
    @nx.kernel
    def orbit(item, starts, limits, out):
        i, j = item.get_id(0), item.get_id(1)
        x, steps = starts[i, j], 0
        while x < 40:
            x = x * x * np.float32(0.25) + x + np.float32(0.01)
            steps += 1
            if steps == limits[j]:
                steps = -steps
                break
        out[i, j] = steps

    starts, limits = floats(301, 83) ** 9 * 60, rng.integers(1, 20, 83)
    x, expected, is_active = starts.copy(), np.zeros(starts.shape, np.int32), starts < 40
    while is_active.any():
        x[is_active] = (x * x * np.float32(0.25) + x + np.float32(0.01))[is_active]
        expected += is_active
        expected[is_active & (expected == limits)] *= -1
        is_active &= (x < 40) & (expected > 0)
    assumed, (*_, out) = run(orbit, starts.shape, starts, limits, np.zeros_like(expected))
    assert assumed.schedule.items > 1 or DEVICE == "cuda"
    np.testing.assert_array_equal(out, expected)


def test_whole_rows_are_summed_privately_unless_they_overlap():
    @nx.kernel
    def add_rows(item, a, labels, sums):
        i = item.get_id(0)
        sums[labels[i]] += a[i]

    a, labels = rng.integers(9, size=(20_011, 3)), rng.integers(5, size=20_011)
    assumed, (*_, sums) = run(add_rows, labels.shape, a, labels, np.zeros((5, 3), np.int64))
    assert assumed.schedule.bins
    np.testing.assert_array_equal(sums, [a[labels == n].sum(axis=0) for n in range(5)])
    both = xp.asarray(a)
    nx.call_kernel(add_rows, nx.Range(len(a)), both[:, :2], xp.arange(len(a)), both[:, 1:])
    np.testing.assert_array_equal(to_host(both)[:, 1:], a[:, 1:] + a[:, :2])
