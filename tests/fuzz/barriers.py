"""Random barriers under conditions on which a group may disagree, among returns and failures.

The oracle runs each work-item as a Python generator that yields wherever it waits.
"""

import itertools
import random
from contextlib import nullcontext
from functools import cache

import numpy as np

import numba_ext as nx
from numba_ext import kernel_api as kapi
from tests.device import to_host, xp
from tests.fuzz.grammar import indented
from tests.heavy import heavy_launches

GROUPS = 2
GROUP_GETTERS = "get_group", "get_sub_group"  # By scope.
RETURNED, END = -1, (1000, 0)
# Each `t[k, l]` is true for all, none or some of the items, as the launch has it.
CONDITIONS = ["t[K, l]", "t[K, l]", "t[K, 0]", "(t[K, l] or n > 1)", "(t[K, l] and n > 1)", "n > K"]
BLOCKS = [
    "if C:\n    ...",
    "if C:\n    ...\nelse:\n    ...",
    "for _ in range(n):\n    LOOP",
    "for _ in range(t[K, l] + 1):\n    LOOP",
    "kD = 0\nwhile kD < t[K, l] + n:\n    kD += 1\n    LOOP",
]
STATEMENTS = [
    *["x = (3 * x + l) % 1000", "x += y", "y = x % 7", "if C: return", "if C: out[i] = -x; return"],
    "assert not (t[K, l] and n == 3)",
    *["s[l] = x\nWAIT 0\nx += s[size - 1 - l]\nWAIT 0"] * 3,
    "u[l] = x\nWAIT 1\nx += u[l ^ 1]\nWAIT 1",
]
JUMPS = ["if C: break", "if C: continue"]
# What is not written here must read as zero.
STARTS = [*["s[l] = u[l] = 0"] * 2, "s[l] = u[l // 2] = 0", "if t[0, l]: s[l] = u[l] = 0", "pass"]


def _block(rng, depth, in_loop):
    lines = []
    for _ in range(rng.randint(1, 3)):
        is_simple = not depth or rng.random() < 0.5
        template = rng.choice(STATEMENTS + JUMPS * in_loop if is_simple else BLOCKS)
        template = template.replace("C", rng.choice(CONDITIONS)).replace("D", str(depth))
        for line in template.replace("K", str(rng.randrange(4))).split("\n"):
            if line.strip() in ("...", "LOOP"):
                lines += indented(_block(rng, depth - 1, in_loop or "LOOP" in line))
            else:
                lines.append(line)
    return lines


def sources(seed):
    """The kernel, and the generator that stands for one of its items.

    The generator notes in `way` where it is at each barrier and at its end. A place is the line and
    the iteration of each loop, then its own line. So places compare in the order of execution.
    """
    rng = random.Random(seed)
    middle, start = _block(rng, 2, False), rng.choice(STARTS)
    body = ["x, y, size = l, 1, len(s)", start, "WAIT 0", *middle, "out[i] = x + y + u[l]"]
    kernel, item, loops = ["i, l = item.get_global_id(0), item.get_local_id(0)"], [], []
    for number, line in enumerate(body):
        margin = line[: len(line) - len(line.lstrip())]
        loops = [loop for loop in loops if loop[1] < margin]
        place = "".join(f"{start}, round{start}, " for start, _ in loops) + f"{number},"
        if scope := line.partition("WAIT ")[2]:
            kernel.append(f"{margin}kapi.group_barrier(item.{GROUP_GETTERS[int(scope)]}())")
            item.append(f"{margin}way.append((({place}), {scope})); yield {number}, {scope}")
            continue
        kernel.append(line)
        if line.split()[0] in ("for", "while"):
            loops.append((number, margin))
            item += [f"{margin}round{number} = 0", line, f"{margin}    round{number} += 1"]
        else:
            item.append(line.replace("return", f"way.append((({place}), RETURNED)); return"))
    item.append(f"way.append((({len(body)},), RETURNED)); yield END")
    return (
        "\n".join(["def kernel(item, out, t, s, u, n):", *indented(kernel), ""]),
        "\n".join(["def item(i, l, way, out, t, s, u, n):", *indented(item)]),
    )


def _go_together(ways, scope):
    """Whether all come to each barrier in the same iteration, or have returned before it."""
    steps = ([step for step in way if step[1] <= scope] for way in ways)
    for step in itertools.zip_longest(*steps):
        waits = {place for place, kind in filter(None, step) if kind != RETURNED}
        returns = [place for place, kind in filter(None, step) if kind == RETURNED]
        if len(waits) > 1 or any(place > wait for place in returns for wait in waits):
            return False
    return True


@cache
def _sub_groups(size):
    @nx.kernel
    def probe(item, out):
        kapi.group_barrier(item.get_sub_group())
        out[item.get_local_id(0)] = item.get_sub_group().get_group_id()

    nx.call_kernel(probe, nx.NdRange((size,), (size,)), out := xp.zeros(size, dtype="int64"))
    return to_host(out).tolist()


def _expect(make_item, size, first, out, t, n):
    """Run one group. Gives the errors that the device may raise, and whether it must."""
    s, u, ways, sub_groups = [0] * size, [0] * size, [[] for _ in range(size)], _sub_groups(size)
    items = [make_item(first + k, k, ways[k], out, t, s, u, n) for k in range(size)]
    waiting, released = {}, range(size)
    while released:
        for k in released:
            try:
                waiting[k] = next(items[k])
            except StopIteration:
                waiting.pop(k, None)
            except AssertionError:
                return {AssertionError, RuntimeError}, True
        released = []
        for k, place in waiting.items():
            members = [m for m in waiting if not place[1] or sub_groups[m] == sub_groups[k]]
            if place != END and all(waiting[m] == place for m in members):
                released.append(k)
    parts = ([ways[k] for k in range(size) if sub_groups[k] == part] for part in set(sub_groups))
    is_valid = _go_together(ways, 0) and all(_go_together(part, 1) for part in parts)
    return set() if is_valid else {RuntimeError}, bool(set(waiting.values()) - {END})


def check(seed):
    kernel_source, item_source = sources(seed)
    namespace, rng = {"kapi": kapi, "END": END, "RETURNED": RETURNED}, random.Random(seed)
    exec(kernel_source + item_source, namespace)
    kernel = nx.kernel(namespace["kernel"])
    for size in [8, 40] * 6:
        lanes = np.arange(size)
        rows = [lanes < 0, lanes >= 0] * 3 + [lanes % 3 == 0, lanes < 32, lanes == size - 1]
        t, n = np.array([rng.choice(rows) for _ in range(4)], np.int64), rng.randint(0, 3)
        expected = [0] * (GROUPS * size)
        for first in range(0, GROUPS * size, size):
            allowed, must_fail = _expect(namespace["item"], size, first, expected, t, n)
        out = xp.zeros(GROUPS * size, dtype="int64")
        s, u = (kapi.LocalAccessor(size, np.int64) for _ in "su")
        try:
            with heavy_launches() if seed // 24 % 2 else nullcontext():
                nx.call_kernel(kernel, nx.NdRange(out.shape, (size,)), out, xp.asarray(t), s, u, n)
        except tuple(allowed):
            continue
        assert not must_fail, f"nothing is raised for n = {n} and t =\n{t}"
        np.testing.assert_array_equal(to_host(out), expected)
