import dpctl.program
import dpnp
import pytest
from llvmlite import ir
from numba.extending import intrinsic

import numba_ext as nx
from numba_ext.kernel_api import group_barrier
from numba_ext.launcher.sycl import building, interop


@pytest.fixture
def out():
    return dpnp.zeros(4, dtype="i8")


def test_a_work_group_too_large_for_the_kernel(out):
    @nx.kernel
    def hoard(item, out):
        scratch = nx.private.array(2**13, "i8")
        for j in range(len(scratch)):
            scratch[j] = item.get_local_id(0) + j
        group_barrier(item.get_group())
        out[0] = scratch[out[1]]

    with pytest.raises(ValueError, match="4096 items, but this kernel's limit"):
        nx.call_kernel(hoard, nx.NdRange((4096,), (4096,)), out)
    assert not dpnp.asnumpy(out).any()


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


def test_a_kernel_that_the_driver_will_not_create_is_an_error(out, monkeypatch):
    @nx.kernel
    def mark(item, out):
        out[0] = 1

    with monkeypatch.context() as patch:
        patch.setattr(building, "ENTRY_POINT", "absent")
        with pytest.raises(nx.BackendError, match="would not create the kernel"):
            mark[1](out)
    mark[1](out)
    assert int(out[0]) == 1


def test_a_kernel_that_is_handed_over_to_sycl_runs(out):
    queue, source = out.sycl_queue, "kernel void f(global long *a) { a[get_global_id(0)] = 7; }"
    built = dpctl.program.create_program_from_source(queue, source)
    kernel = interop.owned_by_sycl(built, built.get_sycl_kernel("f"), queue)
    del built
    queue.wait()
    queue.submit(kernel, [out.get_array().usm_data], [3])
    assert (kernel.get_function_name(), dpnp.asnumpy(out).tolist()) == ("f", [7, 7, 7, 0])
