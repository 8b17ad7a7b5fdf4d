"""The code that a heavy launch gets on a GPU. Any device can run it, and ptxas can assemble it."""

import math
import mmap
import re

import numpy as np
import pytest

import numba_ext as nx
from numba_ext.analysis.bounds.widths import input_spans
from numba_ext.analysis.mapping.search import Features
from numba_ext.backends.ptx import PtxBackend
from numba_ext.launcher import arguments, planning, scheduling
from numba_ext.launcher.cuda.devices import device_for
from tests import tools
from tests.device import to_host, xp
from tests.heavy import small_gpu

rng = np.random.default_rng(0)


@pytest.fixture
def _as_on_a_gpu(monkeypatch, also_for_nvidia):
    monkeypatch.setattr(scheduling, "WORTH_SCHEDULING", 0)
    monkeypatch.setattr(scheduling, "Hardware", small_gpu)


as_on_a_gpu = pytest.mark.usefixtures("_as_on_a_gpu")


def run(kernel, extents, *args):
    """The binary that has run."""
    nx.call_kernel(kernel, space := nx.Range(*extents), *args)
    return planning.prepare(kernel, space, args)[0].binary


def ptx_of(function, extents, *args):
    ptx = nx.kernel(function).inspect_ptx(nx.Range(*extents), *args)
    assert "0 bytes spill stores" in tools.assemble(ptx.encode(), "sm_90")
    return ptx


def floats(*shape):
    return rng.random(shape, np.float32)


def unbacked(*shape):
    """An array that may be too large for the machine. Only its description is read."""
    memory = mmap.mmap(-1, 4 * math.prod(shape), mmap.MAP_PRIVATE, mmap.PROT_READ)
    return np.frombuffer(memory, np.float32).reshape(shape)


def cross(item, a, out):
    i, j = item.get_id(0), item.get_id(1)
    if 0 < i < len(a) - 1:
        out[i, j] = a[i - 1, j] + a[i + 1, j]


@pytest.mark.parametrize(("side", "fits"), [(5003, True), (50_021, False)])
def test_offsets_have_32_bits_only_where_they_fit(side, fits):
    ptx = ptx_of(cross, (side, side), unbacked(side, side), unbacked(side, side))
    assert not (fits and re.search(r"setp\.\w+\.[su]64", ptx))
    assert bool(re.search(r"(mul|mad)\.lo\.s64|(mul|mad)\.wide\.\w+\s.*, %r\d+, %r", ptx)) != fits


@as_on_a_gpu
def test_a_scalar_that_outgrows_its_limit_gets_another_binary():
    @nx.kernel
    def pick(item, a, out, start, step):
        i = item.get_id(0)
        if (k := start + i * step) >= 0:
            out[i] = a[k % 7] + k

    a, ids, binaries = np.arange(7) ** 2, np.arange(1000), []
    for start, step in (3, 5), (-9, 2**14 - 1), (3, 2**29), (2**32 + 1, 5), (3, -(2**23)), (7, 6):
        out, k = xp.zeros(1000, dtype="i8"), start + ids * step
        binaries.append(run(pick, (1000,), xp.asarray(a), out, start, step))
        np.testing.assert_array_equal(to_host(out), np.where(k >= 0, a[k % 7] + k, 0))
    assert "mul nsw i32" in binaries[0].llvm_ir
    assert binaries[0] is binaries[1] is binaries[-1] and len(set(binaries)) == 4


def axpy(item, x, y):
    i = item.get_id(0)
    y[i] += 2 * x[i]


def dot_rows(item, a, out):
    i = item.get_id(0)
    out[i] = a[i, 0] * a[i, 1] + a[i, 2] * a[i, 3]


def product(item, a, b, c):
    i, j = item.get_id(0), item.get_id(1)
    for k in range(a.shape[1]):
        c[i, j] += a[i, k] * b[k, j]


def product_in_order(a, b, c):
    return sum((a[:, k, None] * b[k] for k in range(len(b))), c)


@pytest.mark.parametrize("n", [2**10 - 1, 2**14 - 1, 2**16 - 1, 2**20 - 1])
@pytest.mark.parametrize("function", [cross, product])
def test_a_launch_is_within_the_intervals_of_its_binary(function, n):
    kernel, extents = nx.kernel(function), (n, 2**14 - 1)
    arrays = [unbacked(*extents), unbacked(extents[1], extents[1]), unbacked(*extents)]
    named = kernel.bind(tuple(arrays if function is product else arrays[::2]), {})
    binary, inputs = planning.build_for(kernel, nx.Range(*extents), named, device_for(PtxBackend()))
    assert binary.assumptions.schedule
    for source, (low, high) in input_spans(binary.assumptions).items():
        assert low <= inputs.constant(source) <= high


def wide_accesses(ptx):
    return re.findall(r"(ld|st)\.global\S*\.v4\.", ptx)


def test_neighbours_are_read_and_written_16_bytes_at_a_time_only_if_aligned():
    x, y = unbacked(n := 10**7 + 3), unbacked(n + 1)
    assert wide_accesses(ptx_of(axpy, (n,), x, y[:-1])) == ["ld", "ld", "st"]
    assert "st" not in wide_accesses(ptx_of(axpy, (n,), x, y[1:]))


@pytest.mark.parametrize(
    ("row", "start", "is_wide"), [(20, 4, True), (20, 2, False), (22, 4, False)]
)
def test_a_row_is_read_at_once_only_if_every_row_is_aligned(row, start, is_wide):
    a = unbacked(n := 10**6, row)[:, start : start + 4]
    assert ("ld" in wide_accesses(ptx_of(dot_rows, (n,), a, unbacked(n)))) == is_wide


def test_the_channels_of_neighbouring_pixels_are_read_as_whole_vectors():
    def brightest(item, image, out):
        i, j = item.get_id(0), item.get_id(1)
        out[i, j] = max(image[i, j, 0], image[i, j, 1], image[i, j, 2])

    image, out = np.empty((2160, 3840, 3), np.uint8), np.empty((2160, 3840), np.uint8)
    found = re.findall(r"ld\.global\S*\.(v\d\.b\d+)", ptx_of(brightest, out.shape, image, out))
    assert found in (["v2.b32"] * 3, ["v4.b32"] * 3)


@as_on_a_gpu
def test_a_plan_for_aligned_arrays_does_not_suit_others():
    x, y = xp.zeros((2, 20_000), dtype="f4")[0], xp.zeros(20_001, dtype="f4")
    plan, flat = planning.prepare(nx.kernel(axpy), nx.Range(len(x)), (x, y[:-1]))
    assert plan.suits(flat) and not plan.suits(arguments.flatten((x, y[1:]), []))


@as_on_a_gpu
def test_the_items_after_the_last_aligned_tile_run_once():
    kernel = nx.kernel(axpy)
    for n in range(20_000, 20_004):
        x, y = floats(n), floats(n + 4)
        binary = run(kernel, (n,), xp.asarray(x), (on_device := xp.asarray(y))[:n])
        assert binary.assumptions.schedule.is_aligned
        y[:n] += 2 * x
        np.testing.assert_array_equal(to_host(on_device), y)


def test_a_product_is_staged_but_not_a_sum_that_is_slow_to_compute():
    def pull(item, x, out):
        i = item.get_id(0)
        for j in range(len(x)):
            out[i] += 1 / math.sqrt((x[j] - x[i]) ** 2 + 1)

    ptx = ptx_of(product, (2039, 2053), *(unbacked(n, 2053) for n in (2039, 2053, 2039)))
    assert set(re.findall(r"(?:ld|st)\.shared\.(\w+)", ptx)) == {"v4"}
    assert "shared" not in ptx_of(pull, (10**5,), unbacked(10**5), unbacked(10**5))


def is_staged(binary):
    return "barrier" in binary.llvm_ir.lower()


@as_on_a_gpu
def test_a_staged_product_keeps_its_bits_at_any_size(monkeypatch):
    kernel = nx.kernel(product)
    for n, inner, m, is_on in (251, 167, 255, True), (256, 160, 253, True), (251, 167, 255, False):
        monkeypatch.setattr(scheduling, "FEATURES", Features(staging=is_on))
        host = floats(n, inner), floats(inner, m), floats(n, m)
        a, b, c = map(xp.asarray, host)
        assert is_staged(run(kernel if is_on else nx.kernel(product), (n, m), a, b, c)) == is_on
        np.testing.assert_array_equal(to_host(c), product_in_order(*host))


@as_on_a_gpu
def test_a_group_of_which_some_items_miss_the_loop_gives_up_as_one():
    @nx.kernel
    def distances(item, x, y, weights, keys, out):
        i, j = item.get_id(0), item.get_id(1)
        if j > i + 100:
            return
        total = weights[keys[j]]
        for d in range(x.shape[1]):
            total += abs(x[i, d] - y[j, d])
        out[i, j] += total

    x, y, weights, keys = floats(149, 150), floats(203, 150), floats(5), rng.integers(5, size=203)
    expected = sum((abs(x[:, d, None] - y[:, d]) for d in range(150)), weights[keys])
    expected = np.tril(expected, 100)
    *arrays, out = map(xp.asarray, (x, y, weights, keys, np.zeros_like(expected)))
    assert is_staged(run(distances, out.shape, *arrays, out))
    np.testing.assert_array_equal(to_host(out), expected)
    arrays[-1][77], out[...], expected[:, 77] = 5, 0, 0
    with pytest.raises(IndexError, match=r"index 5 .*work-item \(\d+, 77\)"):
        run(distances, out.shape, *arrays, out)
    np.testing.assert_array_equal(to_host(out), expected)


@as_on_a_gpu
def test_an_array_that_may_change_is_not_staged():
    a, b = xp.zeros((131, 149), dtype="f4"), xp.zeros((149, 149), dtype="f4")
    assert not is_staged(run(nx.kernel(product), a.shape, a, b, a))
