import dpnp
import numpy as np
import pytest
from llvmlite import ir
from numba.extending import intrinsic

import numba_ext as nx
from numba_ext.kernel_api import LocalAccessor, group_barrier
from numba_ext.launcher import limits


@pytest.fixture
def out():
    return dpnp.zeros(4, dtype="i8")


def assert_refused(kernel, space, out, *args, mentions):
    with pytest.raises(ValueError) as caught:
        nx.call_kernel(kernel, space, out, *args)
    assert all(str(each) in str(caught.value) for each in mentions), caught.value
    assert not dpnp.asnumpy(out).any()


@nx.kernel
def use_local(item, out, scratch):
    scratch[item.get_local_id(0)] = 1
    group_barrier(item.get_group())
    out[0] = scratch[0]


@nx.kernel
def use_private(out, n):
    scratch, i = nx.private.array(n, "i8"), nx.get_global_id(0)
    for j in range(n):
        scratch[j] = i + j
    if i < out.size:
        out[i] = scratch[out[i] - 1]


def test_a_work_group_too_large_for_the_device(out):
    limit = out.sycl_device.max_work_group_size
    space = nx.NdRange((2 * limit,), (2 * limit,))
    assert_refused(use_local, space, out, LocalAccessor(8, "i4"), mentions=[2 * limit, limit])


def test_a_work_group_too_large_for_the_kernel(out):
    @nx.kernel
    def hoard(item, out):
        scratch = nx.private.array(2**13, "i8")
        for j in range(len(scratch)):
            scratch[j] = item.get_local_id(0) + j
        group_barrier(item.get_group())
        out[0] = scratch[out[1]]

    assert_refused(hoard, nx.NdRange((4096,), (4096,)), out, mentions=[4096, "kernel's limit"])


def test_too_much_local_memory(out):
    limit = out.sycl_device.local_mem_size
    space, scratch = nx.NdRange((1,), (1,)), LocalAccessor(limit + 8, "u1")
    assert_refused(use_local, space, out, scratch, mentions=[limit + 8, limit, "local memory"])
    nx.call_kernel(use_local, space, out, LocalAccessor(limit // 2, "u1"))
    assert int(out[0]) == 1


def test_a_huge_local_array_is_refused_with_the_devices_limit(out):
    @nx.kernel
    def hoard(item, out):
        scratch = nx.local.array(2**32, "f8")
        scratch[0] = 1
        out[0] = scratch[out[1]]

    mentions = [2**35, out.sycl_device.local_mem_size]
    assert_refused(hoard, nx.NdRange((1,), (1,)), out, mentions=mentions)


def test_private_memory_works_up_to_the_limit_and_no_further(out):
    most = limits.PRIVATE_BYTES_PER_ITEM
    for n in (most // 8 + 1, 2**40):
        assert_refused(use_private, nx.Range(256), out, n, mentions=[8 * n, "private memory"])
    nx.call_kernel(use_private, nx.Range(256), out, most // 8)
    np.testing.assert_array_equal(dpnp.asnumpy(out), np.arange(4) + most // 8 - 1)


@nx.kernel
def total(item, out, arrays, *numbers):
    out[0] = sum(numbers)
    for array in arrays:
        out[1] += array[-1]


def test_numbers_take_no_room_but_arrays_do(out):
    arrays = tuple(dpnp.arange(1, 300)[:n] for n in range(1, 300))
    assert_refused(total, nx.Range(1), out, arrays, mentions=[8 * 255, "bytes of parameters"])
    numbers = (*range(600), np.float32(0.5), 1.5)
    nx.call_kernel_async(total, nx.Range(1), [], out, arrays[:200], *numbers)
    assert dpnp.asnumpy(out[:2]).tolist() == [sum(numbers), sum(range(1, 201))]


def test_a_build_that_the_driver_refuses_brings_its_log(out):
    @intrinsic
    def unknown_to_drivers(context):
        def generate(context, builder, signature, args):
            kind = ir.FunctionType(ir.IntType(64), [])
            callee = ir.Function(builder.module, kind, "_Z24__spirv_no_such_functionv")
            callee.calling_convention = "spir_func"
            return builder.call(callee, [])

        return nx.int64(), generate

    @nx.kernel
    def broken(item, out):
        out[0] = unknown_to_drivers()

    with pytest.raises(nx.BackendError, match=r"(?s)could not build.*no_such_function") as caught:
        nx.call_kernel(broken, nx.Range(1), out)
    assert "no_such_function" in caught.value.llvm_ir
