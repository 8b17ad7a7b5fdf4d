"""A collective that only part of a group reaches is an error. Parting elsewhere is none."""

import operator  # noqa: F401 (the kernels' text uses it)
import re
import textwrap

import numpy as np
import pytest

import numba_ext as nx
from numba_ext import kernel_api as kapi
from tests.device import to_host, xp
from tests.fuzz import barriers
from tests.generated import llvm_of

SIZE = 8  # Within one sub-group, on every device.
SPACE = nx.NdRange((2 * SIZE,), (SIZE,))
GROUPS = {"work-group": "item.get_group()", "sub-group": "item.get_sub_group()"}
# With n == 3 the group parts around a barrier. With n == 0 it does not.
PARTING = {
    "a branch": "if l < n: WAIT",
    "two arms": "if l < n: WAIT\nelse:\n    out[i] = 1\n    WAIT",
    "a for loop": "for _ in range(min(l, n)): WAIT",
    "a while loop": "k = min(l, n)\nwhile k:\n    k -= 1\n    WAIT",
    "a break": "for k in range(4):\n    WAIT\n    if l < n: break",
    "a continue": "for k in range(4):\n    if l < n: continue\n    WAIT",
    "around a loop": "if l >= n:\n    for _ in range(len(out)): WAIT",
    "a helper's return": "def wait():\n    if l < n: return\n    WAIT\nwait()",
}
TOGETHER = {
    "both ways lead to it": "if out[i] < l or n: WAIT",
    "no way leads to it": "if l < n:\n    out[i] = 1\n    if n > 5: WAIT",
    "a break in the last round": "for k in range(n):\n    WAIT\n    if k + l > SIZE: break",
    "a loop that does not run": "if l < n:\n    for _ in range(n - 3): WAIT",
    "uneven loops that never wait": "for _ in range(l):\n    out[i] += 1\n    if n > 5: WAIT",
    "a continue in a while loop": (
        "k = 0\nwhile k < n:\n    k += 1\n    WAIT\n    if l < k: continue\n    out[i] += 1"
    ),
    "the same by another way": "for _ in range(i // SIZE + 1): WAIT",
}


def kernel_of(body, group):
    lines = f"i, l, g = item.get_global_id(0), item.get_local_id(0), {GROUPS[group]}\n{body}"
    lines = lines.replace("WAIT", "kapi.group_barrier(g)") + "\nout[i] += 10"
    exec(f"def kernel(item, out, n):\n{textwrap.indent(lines, '    ')}", globals(), found := {})
    return nx.kernel(found["kernel"])


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("name", PARTING)
def test_a_barrier_that_running_items_skip_raises(launch, name, group):
    kernel, out = kernel_of(PARTING[name], group), np.zeros(2 * SIZE, int)
    with pytest.raises(RuntimeError, match=r"not every .*work-item .* reaches (a|this) barrier"):
        launch(kernel, SPACE, out.copy(), 3)
    launch(kernel, SPACE, out, 0)
    assert out.min() >= 10


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("name", TOGETHER)
def test_ways_may_differ_where_no_barrier_is_skipped(on_device, name, group):
    kernel, (out, expected) = kernel_of(TOGETHER[name], group), np.zeros((2, 2 * SIZE), int)
    on_device(kernel, SPACE, out, 3)
    kapi.call_kernel(kernel, SPACE, expected, 3)
    np.testing.assert_array_equal(out, expected)


def test_the_error_names_the_barrier(on_device):
    @nx.kernel
    def kernel(item, out):
        kapi.group_barrier(item.get_group())
        if item.get_local_id(0) < 3:
            kapi.group_barrier(item.get_group())  # This one.
        out[item.get_global_id(0)] = 1

    with pytest.raises(RuntimeError, match="This one"):
        on_device(kernel, SPACE, np.zeros(2 * SIZE))


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("ending", ["return", "out[i] = -1; return", "return done()"])
def test_a_return_is_no_way_around_a_barrier(on_device, group, ending):
    body = f"""
def done(): out[i] = -1
s = nx.local.array(SIZE, np.int64)
s[l] = l
if l >= n: {ending}
WAIT
out[i] = s[n - 1 - l]"""
    on_device(kernel_of(body, group), SPACE, out := np.full(2 * SIZE, -1), 3)
    assert out.tolist() == [12, 11, 10, -1, -1, -1, -1, -1] * 2


@pytest.mark.parametrize("group", GROUPS)
def test_items_with_nothing_left_to_do_have_returned(on_device, group):
    source = f"if (i := item.get_local_id(0)) < 3: kapi.group_barrier({GROUPS[group]}); out[i] = 1"
    exec(f"def kernel(item, out):\n    {source}", globals(), found := {})
    on_device(nx.kernel(found["kernel"]), SPACE, out := np.zeros(4, int))
    assert out.tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize("leaving", ["if l < n: return\nout[i] = CALL", "if l >= n: out[i] = CALL"])
@pytest.mark.parametrize(
    ("call", "group"),
    [
        *[("group_broadcast(g, l, 1)", group) for group in GROUPS],
        *[("reduce_over_group(g, 1, operator.mul)", group) for group in GROUPS],
        ("shift_group_left(g, l, 0) * 0 + 1", "sub-group"),
        ("any_of_group(g, True)", "sub-group"),
    ],
)
def test_a_group_algorithm_needs_every_item(launch, call, group, leaving):
    kernel = kernel_of(leaving.replace("CALL", f"kapi.{call}"), group)
    with pytest.raises(RuntimeError, match=r"every work-item"):
        launch(kernel, SPACE, np.zeros(2 * SIZE, int), 3)
    launch(kernel, SPACE, out := np.zeros(2 * SIZE, int), 0)
    assert set(out) == {11}


@pytest.mark.parametrize("group", GROUPS)
def test_a_broadcast_needs_one_source(launch, group):
    kernel = kernel_of("out[i] = kapi.group_broadcast(g, l, 1 + (l < n))", group)
    with pytest.raises(ValueError, match="needs one local_linear_id"):
        launch(kernel, SPACE, np.zeros(2 * SIZE, int), 3)
    launch(kernel, SPACE, out := np.zeros(2 * SIZE, int), 0)
    assert set(out) == {11}


def test_a_group_whose_items_have_all_returned_ends():
    @nx.kernel
    def kernel(item, out, step):
        if step <= 0 or item.get_local_id(0) > 5:
            return
        k = 0
        while k < 3:
            kapi.group_barrier(item.get_group())
            k += step
        for k in range(2**62):
            kapi.group_barrier(item.get_group())
            if k == item.get_local_id(0):
                out[item.get_global_id(0)] = k
                return

    for step, expected in ((0, [0] * 8), (1, [0, 1, 2, 3, 4, 5, 0, 0])):
        nx.call_kernel(kernel, SPACE, out := xp.zeros(2 * SIZE, dtype="int64"), step)
        assert to_host(out).tolist() == expected * 2


def test_a_return_before_a_loop_adds_no_barrier_to_it(on_device):
    @nx.kernel
    def kernel(item, a, shared, rounds):
        i, lane = item.get_global_id(0), item.get_local_id(0)
        shared[lane] = 0
        if i >= len(a):
            return
        for _ in range(rounds):
            shared[lane] = a[i]
            kapi.group_barrier(item.get_group())
            a[i] += shared[lane]
            kapi.group_barrier(item.get_group())

    on_device(kernel, SPACE, a := np.ones(SIZE + 3, int), kapi.LocalAccessor(SIZE, int), 3)
    assert set(a) == {8}
    # One vote on whether anybody is left, and one barrier to clear its memory.
    assert len(re.findall(r"call .*(Barrier|barrier)", llvm_of(kernel))) == 2 + 2
    assert "GroupSMax" not in llvm_of(kernel)


# 5038 is a heavy launch in which items leave with a failed sub-group. 50614 crashes the register
# allocator of Intel's CPU driver.
@pytest.mark.parametrize("seed", [*range(10), 5038, 50614])
def test_random_barriers(seed):
    barriers.check(seed)
