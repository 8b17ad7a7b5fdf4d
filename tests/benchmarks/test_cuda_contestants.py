"""What the benchmarks give to NVRTC and to numba-cuda. None of this needs a card."""

import builtins
import dis
import inspect
import math

import pytest

from benchmarks.cuda import from_opencl
from benchmarks.cuda.grids import grids_for
from benchmarks.translate import source, to_numba_cuda
from tests.benchmarks.scales import cases_at

CASES = cases_at("small")
every_case = pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))


@every_case
def test_the_cuda_c_compiles_and_keeps_the_datas_precision(case):
    cuda_c = from_opencl.translate(case.opencl, case.defines)
    cubin, ptx = from_opencl.compile_cuda_c(cuda_c, "sm_90")
    assert cubin.startswith(b"\x7fELF") and ".entry run(" in ptx
    assert (".f64" in ptx) == (source.float_type(case.arrays()) == "float64")
    assert ("ld.global.nc" in ptx, "bar.sync" in ptx) == (True, bool(case.local_size))


def test_the_delay_compiles():
    _, ptx = from_opencl.compile_cuda_c(from_opencl.DELAY, "sm_75")
    assert ptx.count("%globaltimer") >= 2


def test_a_mistake_in_cuda_c_shows_the_compilers_message():
    with pytest.raises(RuntimeError, match='"missing" is undefined'):
        from_opencl.compile_cuda_c("__global__ void run() { missing(); }", "sm_90")


@every_case
def test_each_grid_covers_the_range_with_no_idle_block(case):
    grids = grids_for(case, most_threads=512)
    assert len(grids) == 1 if case.local_size else len(grids) >= 5
    for blocks, threads in grids:
        for count, edge, items in zip(blocks, threads, case.ordered_items[::-1], strict=True):
            assert (count - 1) * edge < items <= count * edge
        assert math.prod(threads) <= 512 and max(blocks[1:], default=1) <= 65535


@every_case
def test_numba_cudas_kernel_has_nothing_of_our_api_left(case):
    function = to_numba_cuda.kernel_function(case, case.arrays(), cuda=object())
    used = {each.argval for each in dis.get_instructions(function) if each.opname == "LOAD_GLOBAL"}
    assert "cuda" in used and "kapi" not in used
    assert used <= {*function.__globals__, *vars(builtins)}
    assert not [name for name in function.__code__.co_names if name.startswith(("get_", "fetch_"))]
    assert list(inspect.signature(function).parameters) == list(
        inspect.signature(case.reference).parameters
    )


def test_cudas_x_is_the_last_dimension():
    tree = source.parse("def run(item, a, s): a[item.get_id(0), item.get_local_id(1)] = s[0]")
    to_numba_cuda.translate(tree, [0, 1], [((4,), bool)])
    assert source.text(tree).splitlines() == [
        "def run(a):",
        "    s = cuda.shared.array((4,), np.bool)",
        "    a[cuda.grid(2)[1], cuda.threadIdx.x] = s[0]",
    ]


def test_a_cards_sizes_fill_it_and_fit_its_grids():
    for case in cases_at("card").values():
        assert math.prod(case.items) >= 2**15
        test_each_grid_covers_the_range_with_no_idle_block(case)
