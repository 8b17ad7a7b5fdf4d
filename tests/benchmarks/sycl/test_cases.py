"""The benchmark's kernels give NumPy's results, at small sizes."""

import pytest

import numba_ext as nx
from benchmarks import opencl
from benchmarks.case import checked_on_host, python_launch
from benchmarks.device import checked, to_device
from tests.benchmarks.scales import cases_at

CASES = cases_at("small")


@pytest.mark.parametrize("name", CASES)
def test_the_kernel(name):
    case = CASES[name]
    arrays = case.arrays()
    expected = case.reference(*arrays)
    checked_on_host(name, python_launch(nx, case, arrays), arrays, expected, case.may_differ)


@pytest.mark.parametrize("name", ["fortran_order", "laplacian", "group_sums", "tiled_matmul"])
def test_the_opencl_c(name):
    case = CASES[name]
    host = case.arrays()
    arrays = to_device(host)
    launch_in = opencl.launcher(case, arrays, opencl.Build("long", is_guarded=True))
    group = case.local_size or opencl.groups_for(case.ordered_items, most_items=256)[0]
    checked(name, launch_in(group), arrays, case.reference(*host))
