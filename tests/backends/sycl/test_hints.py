"""What is done to a kernel for a SYCL driver."""

import numpy as np

import numba_ext as nx
from numba_ext.backends.spirv import Driver
from tests.generated import llvm_of

N = 512


def test_a_walk_over_lists_of_indices_is_left_unvectorised(on_device):
    @nx.kernel
    def walk(item, starts, links, x, out):
        for k in range(starts[item.get_id(0)], starts[item.get_id(0) + 1]):
            out[item.get_id(0)] += x[links[k]]

    rng = np.random.default_rng(0)
    starts = np.append(0, rng.integers(1, 5, N).cumsum())
    links, x, out = rng.integers(N, size=starts[-1]), np.arange(N), np.zeros(N, int)
    on_device(walk, nx.Range(N), starts, links, x, out)
    np.testing.assert_array_equal(out, np.add.reduceat(x[links], starts[:-1]))
    (variant,) = walk._variants.values()
    assert ("vec_type_hint" in llvm_of(walk)) == (
        variant.binaries[0].backend.driver is Driver.INTEL_CPU
    )


def test_loops_over_a_short_row_are_unrolled(on_device):
    @nx.kernel
    def gram(item, a, out):
        for j in range(a.shape[1]):
            for k in range(a.shape[1]):
                out[item.get_id(0)] += a[item.get_id(0), j] * a[item.get_id(0), k]

    a, out = np.arange(N * 3).reshape(N, 3), np.zeros(N, int)
    on_device(gram, nx.Range(N), a, out)
    np.testing.assert_array_equal(out, a.sum(axis=1) ** 2)
    assert llvm_of(gram).count("load") >= 3 * 3


def test_only_stores_with_gaps_are_left_scalar():
    @nx.kernel
    def fill(item, a, count: nx.constexpr):
        for k in nx.static_range(count):
            a[item.get_id(0), k] = 1

    for count in (3, 2):
        a = np.zeros((300, 3), np.float32)
        nx.call_kernel(fill, nx.Range(300), a, count)
        assert (a == (np.arange(3) < count)).all()
    whole, partial = ("vec_type_hint" in each for each in fill.inspect_llvm().values())
    driver = next(iter(fill._variants.values())).binaries[0].backend.driver
    assert (whole, partial) == (False, driver is Driver.INTEL_CPU)
