"""Which updates a launch proves to be each work-item's own, and which races it refuses."""

import random
import textwrap
from collections import defaultdict
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

import numba_ext as nx
from numba_ext.backends.ptx import PtxBackend
from numba_ext.launcher import arguments, planning
from numba_ext.launcher.cuda.devices import device_for
from numba_ext.launcher.specialization import Specialization

ITEMS, GROUPS = nx.Range(64), nx.NdRange(64, 16)
ARGUMENTS = {
    "a": np.zeros(4096),
    "m": np.zeros((64, 64)),
    "x": np.zeros(64),
    "keys": np.zeros(64, int),
    "n": 8,
}
LOCAL = "s = nx.local.array(32, a.dtype)\n"
IDS = {
    "i": "nx.get_global_id(0)",
    "j": "nx.get_global_id(1)",
    "l": "nx.get_local_id(0)",
    "g": "nx.get_group_id(0)",
}


def function_of(body, names, ids, library=nx):
    lines = [*(f"{name} = {IDS[name]}" for name in ids), body]
    scope = {"nx": library, "np": np}
    header = f"def kernel(item, {', '.join(names)}):\n"
    exec(header + textwrap.indent("\n".join(lines), "    "), scope)
    return scope["kernel"]


def ids_of(space):
    return "ilg" if isinstance(space, nx.NdRange) else "ij"[: len(space)]


def fitted(kernel, space, named):
    """The proofs of a launch, with no binary built."""
    flat, card = arguments.flatten(tuple(named.values()), []), device_for(PtxBackend())
    program = planning._dispatch(kernel, space, named).program
    return Specialization(program, space, arguments.describe(named, flat), flat, card, 256)


def verdict(body, space):
    kernel = nx.kernel(function_of(body, ARGUMENTS, ids_of(space)))
    try:
        updates = fitted(kernel, space, ARGUMENTS).proof.updates
    except nx.CompileError as error:
        return "refused" if "use nx.atomic" in str(error) else str(error)
    return "atomic" if updates.atomic else "own" if updates.facts else "no update"


SCAN = """offset, d = 1, 16
while d:
    nx.barrier()
    if l < d: s[offset * (2 * l + 2) - 1] += s[offset * (2 * l + 1) - 1]
    offset, d = 2 * offset, d // 2
for d in range(5):
    offset //= 2
    nx.barrier()
    if l < 1 << d:
        p, q = offset * (2 * l + 1) - 1, offset * (2 * l + 2) - 1
        t = s[p]; s[p] = s[q]; s[q] += t"""

CASES = {
    "own": {
        ITEMS: [
            "a[2 * i] += 1; a[2 * i + 1] *= 2; m[i, keys[i]] += 1; x[i - 1] += 1",
            "for k in range(n): a[i * n + k] += 1",
            "m[i] += x; m[i, 1:] += m[i, :-1]; a.reshape(64, -1)[i] *= 2",
            "m[:, i] += 1; a[i::64] += 1; x[(i + 1) % 64] += 1",
            "a[:500][i * n : (i + 1) * n] += 1",
            "k = i * n\nwhile k < min((i + 1) * n, 500): a[k] += 1; k += 1",
            "for k in range(i, keys[0], nx.get_global_size(0)): a[k] += 1",
            "m[i % n, i // n] += 1; x[i ^ 1] += 1; a[keys[0] + np.int32(i)] += 1",
            "p, q = a, x\nfor _ in range(n): p[i] += 1; p, q = q, p",
            "if i == keys[0]: a[0] += 1; x[0] = a[0]",
        ],
        nx.Range(1): ["a[0] = 0; a[0] += 1; a[0] *= 2; a[keys[0]] += 1"],
        nx.Range(5, 7): ["m[j, i] += 1; x[i * 7 + j] += 1"],
        nx.Range(5, 7, 9): ["a[item.get_linear_id()] += 1"],
        GROUPS: [
            "if l == 0: a[g] += 1\nx[g * 16 + l] += 1",
            "a[i] += 1; nx.barrier()\nif l == 0: a[16 * g + 3] += 1",
            LOCAL
            + "for d in range(4):\n    nx.barrier()\n    if l < 8 >> d: s[l] += s[l + (8 >> d)]",
            LOCAL + "s[l] += 1; nx.barrier(); s[l + 1] += 1",
            LOCAL + SCAN,
        ],
    },
    "atomic": {
        ITEMS: [
            "a[i] += 1; a[i + 1] += 1",
            "a[i] += 1; nx.atomic.add(a, 0, 1)",
            "for k in range(n + 1): a[i * n + k] += 1",
            "a[keys[i]] = a[keys[i]] + 1",
            "x[2 * i - 64] += 1",
            "a[i * 2**60 % 4096] += 1",
            "for k in range(0, 2**63 - 1, 2**62): x[i] = k\na[0] += 1",
            # These are right, by a lock or with the right data.
            "while nx.atomic.cas(keys, 0, 0, 1): pass\na[0] += 1; a[0] *= 2\n"
            "nx.atomic.exchange(keys, 0, 0)",
            "if keys[i] == n: a[0] = 0; a[0] += 1",
        ],
        nx.Range(5, 7): ["a[i] += 1"],
        GROUPS: [
            "if l == 0: a[0] += 1",
            LOCAL + "for k in range(8): s[k] += 1",
            "a[i] += 1; nx.barrier(); a[i + 1] += 1",
            LOCAL + SCAN.replace("nx.barrier()", "pass"),
            LOCAL + "for _ in range(n): s[l] += 1; nx.barrier(); s[l + 1] += 1",
            LOCAL + "if l == 0: s[0] = 1\nnx.barrier(); s[0] += 1; nx.barrier(); a[i] = s[0]",
        ],
    },
    "refused": {
        ITEMS: [
            "if x[i] > a[0]: a[0] = x[i]; keys[0] = i",
            "a[0] = max(a[0], x[i])\nif a[0] == x[i]: keys[0] = i",
            "if i == 0: a[0] = 0\nfor k in range(n): a[0] += x[k]",
            "a[0] += x[i]\nif i == 63: x[0] = a[0]",
            "a[0] += 1; a[0] *= 2",
            "a[0], a[1] = a[1], a[0]",
            "k = i % 2; a[k], a[k + 2] = a[k] + 1, a[k + 2] + 1",
            "a[n] = x[i]; x[i] = a[n]",
        ],
        GROUPS: [
            LOCAL + "s[0] += x[i]\nif l == 0: a[g] = s[0]",
            "a[0] += 1; nx.barrier(); x[i] = a[0]",
        ],
    },
    "no update": {
        ITEMS: ["a[0] = 1; x[i] = a[0]"],
        GROUPS: [
            "old = a[g]; nx.barrier(); old += 1; a[g] = old",
            "a[g] = nx.kernel_api.group_broadcast(item.get_group(), x[i]); m[i, 0] = a[g]",
        ],
    },
}


@pytest.mark.parametrize("expected", CASES)
def test_verdicts(expected):
    cases = [(body, space) for space, bodies in CASES[expected].items() for body in bodies]
    assert {case: found for case in cases if (found := verdict(*case)) != expected} == {}


def test_a_time_step_is_no_part_of_the_proof():
    body = "m[n, i] += n; a[64 * n + i] += 1; x[n] += 1"
    kernel = nx.kernel(function_of(body, ARGUMENTS, "i"))
    program = fitted(kernel, ITEMS, ARGUMENTS).inputs.program
    asked = []
    values = SimpleNamespace(
        read=lambda source: asked.append(source.kind.name) or 64, distance=lambda *_: None
    )
    updates = program.update_prover.judge(values)
    assert (len(updates.facts), len(updates.atomic)) == (2, 1)
    assert set(asked) == {"GLOBAL_SIZE", "SHAPE"}


# Random kernels, against a run of every work-item.

_OPERATIONS = [
    *["{x} + {y}", "{x} * {c} + {y}", "{x} * {c} + {c}", "{x} * {c}"] * 3,
    *("{x} - {y}", "{c} - {x}", "{x} // {c}", "{x} % {c}", "{x} * {y}", "{x} >> 1", "{x} << 2"),
    *("{x} & {m}", "{x} | {m}", "{x} ^ {m}", "min({x}, {y})", "max({x}, {c})", "keys[{x} % 9]"),
    *("{x} if {x} < {y} else {y} + {c}", "keys[{x} % 9] if {y} > 2 else {x}"),
    "int(np.int64({x} * 40).astype(np.int8))",
]
_STATEMENTS = [
    "for {k} in range({c}):",
    "for {k} in range({x}, 24, {c}):",
    "for {k} in range({x} * {c}, {x} * {c} + {c}):",
    "for {k} in range({x} + {c}, {x}, -2):",
    "{k} = {x} * {c}\nwhile ({k} := {k} + 1) < {y} * {c} + {c}:",
    "{k} = {x}\nif {x} == {c}:",
    "{k} = {x}\nif {x} < {c} or {y} == 1:",
    "{k} = {x}\nif {x} % 2 and {y} != {c}:",
]


def random_body(rng, ids):
    def fill(template, names, depth=0, **given):
        x, y = (expression(names, depth) for _ in range(2))
        template = template.format(x=x, y=y, c="{c}", m=rng.choice([1, 3, 6, -4, 5]), **given)
        while "{c}" in template:
            template = template.replace("{c}", rng.choice(["1", "2", "3", "8", "n", "n", "p"]), 1)
        return template

    def expression(names, depth):
        if depth <= 0 or rng.random() < 0.3:
            return rng.choice(names)
        return f"({fill(rng.choice(_OPERATIONS), names, depth - 1)})"

    def statement(names, arrays, depth):
        if depth and rng.random() < 0.5:
            header = fill(rng.choice(_STATEMENTS), names, k=(k := f"k{depth}"))
            return (
                f"{header}\n{textwrap.indent(statement([*names, k, k], arrays, depth - 1), '  ')}"
            )
        target = rng.choice(arrays)
        return fill(target, names, 2) + " += 1"

    arrays = ["a[{x}]", "b[{x}]", "m[{x}, {y}]", "a[{x} :: 3][{y}]"]
    if "l" not in ids:
        return "\n".join(statement(list(ids), arrays, 2) for _ in range(rng.choice([1, 1, 2])))
    arrays, names = rng.choice([(arrays, [*ids, "t"]), (["s[{x}]"], ["l", "l", "t"])])
    steps = [statement(names, arrays, 1) for _ in range(rng.choice([1, 2]))]
    steps += ["nx.barrier()"] * rng.choice([0, 1, 1, 2])
    rng.shuffle(steps)
    loop = f"for t in range(1, {rng.choice([2, 4])}):\n" + textwrap.indent("\n".join(steps), "  ")
    return f"s = nx.local.array(40, np.int64)\n{loop}"


def collides(body, space, named):
    """Whether two work-items update one element with no barrier between. Each counts in zeros."""
    has_groups = isinstance(space, nx.NdRange)
    size = space.local_range[0] if has_groups else 1
    memory, local, visitors = named["a"].base, np.zeros(40, int), defaultdict(set)

    def collect():
        for key, counts in (("global", memory), (group, local)):
            for element in np.flatnonzero(counts):
                visitors[key, element].add((group, len(barriers), ids))
            counts[:] = 0

    library = SimpleNamespace(
        get_global_id=lambda d: ids[d],
        get_local_id=lambda _: ids[0] % size,
        get_group_id=lambda _: ids[0] // size,
        barrier=lambda: (collect(), barriers.append(1)),
        local=SimpleNamespace(array=lambda *_: local),
    )
    function = function_of(body, named, ids_of(space), library)
    for ids in np.ndindex(*(space.global_range if has_groups else space)):
        group, barriers = ids[0] // size if has_groups else ids, []
        with suppress(IndexError):
            function(None, **named)
        collect()
    pairs = ((x, y) for found in visitors.values() for x in found for y in found)
    return any(x[2] != y[2] and (x[0] != y[0] or x[1] == y[1]) for x, y in pairs)


def random_arguments(rng):
    memory = np.zeros(400, int)
    start, step = rng.choice([0, 0, 1, 7, 200]), rng.choice([1, 2, 2, -1, 0])
    strided = np.lib.stride_tricks.as_strided
    return {
        "a": memory[: rng.choice([24, 60, 120]) : 2],
        "b": strided(memory[start + 40 * (step < 0) :], (40,), (8 * step,)),
        "m": strided(
            memory[rng.choice([0, 300]) :], (8, 6), rng.choice([(64, 8), (16, 40), (0, 8)])
        ),
        "keys": np.array([rng.randrange(-4, 9) for _ in range(9)]),
        "n": rng.choice([1, 2, 4, 5]),
        "p": rng.choice([3, 6, 12]),
    }


def proofs_that_hold(seeds):
    """How many launches are free of collisions, and how many of those are proven to be."""
    clean = proven = 0
    for rng in map(random.Random, seeds):
        shape = rng.choice([1, 2, None])
        spaces = [
            nx.Range(*(rng.choice([2, 3, 5, 12]) for _ in range(shape)))
            if shape
            else nx.NdRange.from_grid(rng.choice([1, 3]), rng.choice([2, 4, 6]))
            for _ in range(8)
        ]
        body = random_body(rng, ids_of(spaces[0]))
        kernel = nx.kernel(function_of(body, random_arguments(rng), ids_of(spaces[0])))
        for space in spaces:
            named = random_arguments(rng)
            is_clean = not collides(body, space, named)
            is_proven = not fitted(kernel, space, named).proof.updates.atomic
            assert is_clean or not is_proven, (body, space, named)
            clean, proven = clean + is_clean, proven + is_proven
    return clean, proven


def test_what_is_proven_of_random_kernels_is_true():
    clean, proven = proofs_that_hold(range(20))
    assert proven > 0.6 * clean > 20


@pytest.mark.parametrize("body", ["v[i, j] += 1", "v[j, i] += 1", "v[i, 0] += 1", "v[i][j] *= 2"])
def test_the_quick_proof_holds_only_where_items_have_elements_of_their_own(body):
    kernel, rng, outcomes = nx.kernel(function_of(body, "v", "ij")), random.Random(0), set()
    for _ in range(60):
        sizes = rng.randint(1, 4), rng.randint(1, 4)
        strides = [rng.choice((-8, 8)) * rng.randint(0, 5) for _ in sizes]
        v = np.lib.stride_tricks.as_strided(np.zeros(200)[100:], (4, 4), strides)
        places = {"v[j": lambda i, j: (j, i), "v[i, 0]": lambda i, _: (i, 0)}
        place = next((f for start, f in places.items() if body.startswith(start)), lambda *x: x)
        offsets = [np.dot(place(*ids), strides) for ids in np.ndindex(sizes)]
        is_own = not fitted(kernel, nx.Range(*sizes), {"v": v}).proof.updates.atomic
        assert is_own == (len(set(offsets)) == len(offsets)), (sizes, strides)
        outcomes.add(is_own)
    assert outcomes == {True, False}
