"""Kernels whose work-items share data, on odd ranges, and random schedules for any kernel."""

import math
import random
from contextlib import contextmanager

import numpy as np
import pytest

from numba_ext.analysis.mapping.search import Choice, Search
from numba_ext.ir.schedule import Axis, Bins, Schedule, Staging
from numba_ext.launcher import scheduling
from numba_ext.transforms.mapping import privatize
from tests.fuzz.grammar import PRELUDE, Case, Grammar, Launch, guarded, indented
from tests.heavy import small_gpu

_privatize = privatize.privatize
_MOST_ITEMS = 9  # More take long to compile, and show nothing new.
SIDE = 7  # Of the square inputs.
SHAPES = {1: [(1,), (5,), (37,), (70,), (131,)], 2: [(3, 37), (35, 3), (9, 19), (17, 8), (5, 67)]}
SHAPES[3] = [(3, 5, 18), (17, 2, 4), (2, 33, 3)]

RULES = {
    "int": [
        "({int} + {int})",
        "({int} - {int})",
        "({int} * 3 % 11)",
        "min({int}, {int})",
        "max({int}, {int})",
        "({int} if {test} else {int})",
        "int(keys[{at}, {at}])",
    ],
    "real": [
        "({real} + {real})",
        "({real} * x[{at}, {at}])",
        "({real} - x[{at}, {at}])",
        "max({real}, {real})",
        "np.float32({int})",
        "({real} if {test} else {real})",
    ],
    "test": ["({test} and {test})", "({test} or {test})", "{int} < {int}", "{real} < {real}"],
    "at": ["{int} % 7", "min(max({int}, 0), 6)"],
}
LEAVES = {
    "int": ["{id}", "{id}", "{step}", "n", "2", "({id} + {step})", "({id} - 1)"],
    "real": [
        "x[{at}, {at}]",
        "np.float32(0.3)",
        "wide[min(max({id} + {step} - 2, 0), 60)]",
        "wide[({id} + len(wide) + 1 - {step} // 2) % len(wide)]",
    ],
    "test": [
        "{id} > 0",
        "{id} != 2",
        "{id} < len(wide) - 30",
        "0 <= {id} + {step} - 1 < 33",
        "{id} <= {id} + n",
        "{id} % 3 == 1",
        "{step} < n",
        "x[{at}, {at}] > 0",
    ],
    "at": ["{id} % 7", "{step} % 7", "({id} - 1) % 7", "3", "-1"],
    "step": ["1"],
}
LOOPS = [
    "for {new} in range(3):",
    "for {new} in range(n):",
    "for {new} in range(-1, 2):",
    "for {new} in range({id} % 3, 4):",
    "for {new} in range(keys[{at}, 0] % 4):",
    "for {new} in range(max({id} - 1, 0), min({id} + 2, 34)):",
]
PURE = [
    "s = s * np.float32(0.5) + {real}",
    "s += {real}",
    "t = {real}",
    "s, t = t, s",
    "k = ({int} + k) % 1000",
    "if t < s:\n    t, k = s, {int}",
    "while k % 4:\n    k += 1\n    s += {real}",
    "while abs(t) < 9:\n    t = 2 * abs(t) + 1\n    if {test}: break\n    k += keys[{at}, 2] % 3",
    "q = {int} % 40\nwhile q > 1 and {test}:\n    q = q // 2 if {test} else q - 1\n    k += 9 // q",
]
CHECKED = ["s += x[keys[{at}, {at}], 2]", "t += wide[{int}]", "k += 100 // ({int} - 9)"]
CHECKED += [
    "q = {id} % 7\nfor _ in range(9):\n    q = int(keys[q, {at}])\n    if q == 2: break\nk += q"
]
PRIVATE = ["own[{int} % 4] += {real}", "t += own[{at} % 4]"]
WRITES = ["out[{here}] += {real}", "out[{here}] = {real}", "t += out[{here}]"]
SUMS = [
    "counts[{at}, {at}] += k",
    "counts[{id} % 7, 1] -= 1",
    "counts[2, keys[{at}, 1]] += 1",
    "totals[0] += np.float32(k % 8)",
    "totals[{id} % 7] += np.float32(0.5)",
    "nx.atomic.max(highs, {int} % 7, np.int32(k))",
    "highs[1] = max(highs[1], np.int32(k))",
    "nx.atomic.min(lows, {at}, s + np.float32(0))",
]
COUNTS = ["highs[{at}] += 100", "highs[keys[{at}, 1]] += 1", "counts[{id} % 2, 3] += 127"]
# A loop that all work-items make alike, and reads that a work-group can stage.
UNIFORM_LOOPS = ["for u in range(4 * n - 1):", "for u in range(n - 2, 11):", "for u in range(8):"]
STAGEABLE = [
    "s = s * np.float32(0.5) + x[{id} % 7, u % 7] * x[u % 7, {id} % 7]",
    "t += wide[({id} + 2 * {id} + u) % 61] - wide[u % 61]",
    "k = (3 * k + int(keys[u % 7, {id} % 7]) - int(keys[{id} % 7, (u + 1) % 7])) % 1000",
    "s += wide[{id} // 3 + u]",
]


def is_for_a_gpu(seed):
    return seed % 48 >= 24


def generate(seed):
    rng = random.Random(seed)
    ndim = rng.choice((1, 2, 2, 2, 3))
    ids = "ijl"[:ndim]
    grammar = Grammar(rng, RULES, LEAVES | {"id": ids, "here": [", ".join(ids)]})
    simple = PURE + [
        x for kind in (CHECKED, PRIVATE, WRITES, SUMS) if rng.random() < 0.35 for x in kind
    ]
    counters = (f"c{n}" for n in range(100))

    def block(depth, in_loop):
        return [line for _ in range(rng.randint(1, 3)) for line in statement(depth, in_loop)]

    def statement(depth, in_loop):
        kind = rng.random() if depth else 1
        if kind < 0.3:
            head = grammar.expand(rng.choice(LOOPS).replace("{new}", name := next(counters)), 1)
            grammar.leaves["step"] += [name, name]
            body = block(depth - 1, True)
            del grammar.leaves["step"][-2:]
            return [head, *indented(body)]
        if kind < 0.5:
            lines = [grammar.expand("if {test}:", 1), *indented(block(depth - 1, in_loop))]
            if rng.random() < 0.3:
                return [
                    *lines,
                    "    " + rng.choice(("break", "continue") if in_loop else ("return",)),
                ]
            return lines + ["else:", *indented(block(depth - 1, in_loop))] * (rng.random() < 0.3)
        return grammar.expand(rng.choice(simple), 2).split("\n")

    body = [f"{name} = item.get_id({d})" for d, name in enumerate(ids)]
    if is_flat := ndim == 2 and rng.random() < 0.25:
        width = rng.choice(("out.shape[1]", "width"))
        column = rng.choice((f"p % {width}", f"p - i * {width}"))
        body = ["p = item.get_id(0)", f"i = p // {width}", f"j = {column}"]
    body += ["s, t, k = np.float32(0), np.float32(1), 0", "own = nx.private.array(4, np.float32)"]
    body += [grammar.expand("if not {test}:\n        return", 0)] * (rng.random() < 0.3)
    body += [grammar.expand("out[{here}] = -1", 0)] * (seed % 3 == 0)
    if is_for_a_gpu(seed):
        lines = [grammar.expand(line, 0) for line in rng.sample(STAGEABLE, rng.randint(1, 3))]
        body += statement(1, False) * (rng.random() < 0.3)
        body += [rng.choice(UNIFORM_LOOPS), *indented(lines + statement(rng.randint(0, 1), True))]
    body += [*statement(2, False), *block(3, False)]
    if seed % 5 == 0 and SUMS[0] not in simple:
        body += [grammar.expand(line, 0) for line in COUNTS]
    body += [
        grammar.expand("out[{here}] " + rng.choice(("=", "=", "+=")) + " s + t + np.float32(k)", 0)
    ]
    head = "def kernel(item, done, n, width, x, keys, wide, out, counts, totals, highs, lows):"
    source = "\n".join([PRELUDE, head, *indented([*body, "done[item.get_linear_id()] = 1"]), ""])
    return Case(source, [_launch(rng, shape, is_flat) for shape in rng.sample(SHAPES[ndim], 2)])


def _launch(rng, shape, is_flat):
    numbers = np.random.default_rng(rng.getrandbits(32))
    keys = numbers.integers(-3, SIDE, (SIDE, SIDE), np.int32)
    keys[rng.randrange(SIDE), rng.randrange(SIDE)] = rng.choice((0, SIDE))
    arrays = [
        numbers.normal(size=(SIDE, SIDE)).astype(np.float32),
        keys,
        numbers.normal(size=61).astype(np.float32),
        numbers.normal(size=shape).astype(np.float32),
        np.ones((SIDE, SIDE), np.int64),
        np.ones(SIDE, np.float32),
        np.zeros(SIDE, np.int32),
        np.full(SIDE, 0.25, np.float32),
    ]
    placed = [guarded(array, rng) if rng.random() < 0.3 else array for array in arrays]
    return Launch(
        (math.prod(shape),) if is_flat else shape, (rng.randint(0, 4), shape[-1], *placed)
    )


@contextmanager
def random_schedules(seed):
    """Meanwhile every launch gets a schedule that is allowed for it, however slow."""
    rng = random.Random(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scheduling, "WORTH_SCHEDULING", 0)
        if rng.random() < 0.3:  # A CPU can run a GPU's loops too.
            patch.setattr(
                privatize, "privatize", lambda f, s, _, *rest: _privatize(f, s, False, *rest)
            )
        if is_for_a_gpu(seed):
            patch.setattr(scheduling, "Hardware", small_gpu)
        if rng.random() < 0.9:
            patch.setattr(
                Search,
                "best",
                lambda x: _random_choice(rng, x, is_for_a_gpu(seed))._replace(
                    cycles=rng.random() - x.workload.has_rows
                ),
            )
        yield


def _random_choice(rng, search, on_a_gpu):
    workload, extents = search.workload, search.workload.extents
    order = rng.sample(range(len(extents)), len(extents))
    width = rng.choice([n for n in (1, 2, 16, 16) if n <= max(extents[order[-1]] // 2, 1)])
    schedule = Schedule(
        tuple(map(Axis, order)), width, rng.random() < 0.85, has_rows=workload.has_rows
    )
    row = rng.choice((None, 16))
    if not workload.contributions or rng.random() < 0.3:
        axes = tuple(_coarse(rng, d, extents[d], width if d == order[-1] else 1) for d in order)
        sides = ()
        if search.inside and rng.random() < 0.7:
            sides = tuple(x if rng.random() < 0.95 else -x for x in search.inside.sides)
        several = {axis.dimension: not axis.is_whole for axis in axes if axis.items > 1}
        if workload.allows_lock_step(several) and math.prod(x.items for x in axes) <= _MOST_ITEMS:
            if on_a_gpu and rng.random() < 0.8:
                return Choice(_for_gpu(rng, schedule._replace(axes=axes, interior=sides), workload))
            is_flush = axes[-1].items == 1 and rng.random() < 0.7
            return Choice(schedule._replace(axes=axes, interior=sides, is_flush=is_flush), row)
    if not workload.contributions:
        return Choice(schedule, row)
    looped = rng.sample(order, rng.randint(1, len(order)))
    arguments = sorted(
        {each.total.argument for each in workload.contributions} & search.spans.keys()
    )
    is_shared = rng.random() < 0.3
    in_registers = not is_shared and rng.random() < 0.5
    spans = {n: search.spans[n][0] for n in arguments if rng.random() < 0.8}
    return Choice(
        schedule._replace(
            axes=tuple(Axis(d, is_looped=d in looped) for d in order),
            bins=tuple(Bins(n, span + 1, in_registers and span < 20) for n, span in spans.items()),
            shares_bins=is_shared,
        )
    )


def _coarse(rng, dimension, extent, spacing):
    if 1 < extent <= 3 and spacing == 1 and rng.random() < 0.5:
        return Axis(dimension, extent, is_whole=True)
    return Axis(dimension, min(rng.choice((1, 2, 2, 3, 4)), extent // spacing))


def _for_gpu(rng, schedule, workload):
    arguments = sorted({x.argument for x in workload.streams if x.is_stageable})
    if schedule.axes[-1].items > 1 and (not arguments or rng.random() < 0.2):
        return schedule._replace(width=1, is_aligned=True)
    room = (workload.extents[axis.dimension] // axis.items for axis in schedule.axes)
    group = tuple(min(rng.choice((1, 2, 3, 4, 8)), most) for most in room)
    staged, along_loop = (frozenset(n for n in arguments if rng.random() < p) for p in (0.9, 0.5))
    staging = Staging(group, rng.choice((1, 2, 3, 4, 8)), staged, along_loop)
    return schedule._replace(width=group[-1], staging=staging)
