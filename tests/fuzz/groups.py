"""Random indices of a local id and counters, under branches on data and between barriers."""

import random
from collections import Counter
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import numpy as np

from tests.fuzz.grammar import PRELUDE, Case, Grammar, Launch, guarded, indented

RULES = {
    "index": [
        *["({index} {additive} {term})"] * 3,
        "({index} * {term})",
        "({index} {bitwise} {term})",
        "({index} // {small})",
        "({index} % ({term} + 1))",
        "({index} {shift} {small})",
        "({index} >> {term})",
        "({index} - ({index} & {term}))",
        "min({index}, {term})",
        "({index} if {guard} else {index})",
    ],
    "guard": ["({guard} and {guard})", "({guard} or {guard})", "(not {guard})", "{guard}"],
}
LEAVES = {
    "index": ["l", "l", "x", "y"],
    "term": ["{small}", "l", "x", "y", "size"],
    "guard": [*["{index} {comparison} {term}"] * 2, "{data} < 1", "{data} < {index}", "odd", "odd"],
    "data": ["table[i % 8]", "table[(i + x) % 8]", "table[i // size % 8]", "n"],
    "small": ["1", "2", "2", "3", "4"],
    "additive": ["+", "+", "-"],
    "shift": ["<<", ">>"],
    "bitwise": ["&", "|", "^"],
    "comparison": ["<", "<=", ">", ">=", "==", "!="],
}
STATEMENTS = [
    *["total += a[{index}]"] * 3,
    "total += {index} // (x | 1) + {index} % (abs(y) + 1)",
    *["x = {index}", "y = {index}", "x += {small}", "y *= 2", "x, y = y, x"],
    *["x = {small}", "y = n", "out[i] = {small}", "if n > {small}: out[i] += x", "assert n < 3"],
]
JUMPS = ["if {guard}: break", "if {guard}: continue", "if {guard}: return"]
BLOCKS = [
    "if {guard}:\n    ...",
    *["if {guard}:\n    ...\nelse:\n    ..."] * 2,
    "for x in range({small}):\n    ...",
    "for _ in range(min({index}, 3)):\n    ...",
    "for _ in range({data}):\n    ...",
    "K = 1\nwhile K < size:\n    y = K = 2 * K\n    ...",
]
# Every item of a group goes the same way through these, so they may hold barriers.
SHARED_BLOCKS = [
    *["for _ in range(n):\n    ...", "for x in range({small}):\n    ..."],
    "for _ in range(3):\n    ...\n    if {guard}: continue\n    total += a[{index}]",
    "K = 1\nwhile K < size:\n    y = K = 2 * K\n    ...",
    "if n > 1:\n    ...\nelse:\n    ...",
    "if table[i // size % 8] > 0:\n    ...",
]
BARRIER = "nx.kernel_api.group_barrier(item.get_group())"


def _filled(template, grammar, make_block):
    lines = []
    for line in template.split("\n"):
        lines += indented(make_block()) if line.strip() == "..." else [grammar.expand(line, 1)]
    return lines


def _shared_block(grammar, depth):
    rng, lines = grammar.rng, []
    for _ in range(rng.randint(1, 3)):
        if depth and rng.random() < 0.5:
            template = rng.choice(SHARED_BLOCKS).replace("K", f"shared{depth}")
            lines += _filled(template, grammar, lambda: _shared_block(grammar, depth - 1))
        else:
            lines += rng.choice(([BARRIER], [BARRIER], _block(grammar, rng.randint(0, 2))))
    return lines


def _block(grammar, depth, in_loop=False):
    rng, lines = grammar.rng, []
    for _ in range(rng.randint(1, 3)):
        if not depth or rng.random() < 0.5:
            lines.append(grammar.expand(rng.choice(STATEMENTS + JUMPS * in_loop), 2))
            continue
        block = rng.choice(BLOCKS).replace("K", f"k{depth}")
        may_jump = in_loop or not block.startswith("if")
        lines += _filled(block, grammar, partial(_block, grammar, depth - 1, may_jump))
    return lines


def generate(seed):
    """The array is as long as the highest index needs, or one element short of it."""
    rng = random.Random(seed)
    grammar = Grammar(rng, RULES, LEAVES)
    body = [
        "i, l, size = item.get_global_id(0), item.get_local_id(0), item.get_local_range(0)",
        "x, y, total, odd = 0, 1, 0, table[i % 8] % 2 == 1",
        *(_block(grammar, 3) if rng.random() < 0.5 else _shared_block(grammar, 2)),
        grammar.expand("out[i] += x + y + total + a[{index}]", 2),
        "done[i] = 1",
    ]
    kernel = "\n".join(["def kernel(item, done, out, a, table, n):", *indented(body), ""])
    reference = kernel.replace("kernel", "reference", 1).replace(BARRIER, "pass")
    source = PRELUDE + kernel + reference
    launches = []
    for size, short in ((20, 0), (20, 1), (16, 0), (16, 1)):
        table, n = np.array([rng.randint(-1, 3) for _ in range(8)]), rng.randint(0, 3)
        length = min(_length_needed(source, size, table, n) - short, 10_000)
        a = guarded(np.arange(1000, 1000 + length), random.Random(seed))
        launches.append(Launch((8 * size,), (np.zeros(8 * size, np.int64), a, table, n), (size,)))
    return Case(source, launches)


def _length_needed(source, size, table, n):
    lengths = [1]

    class Measure:
        def __getitem__(self, index):
            lengths.append(max(index + 1, -index))
            return 0

    namespace = {}
    exec(source, namespace)
    for i in range(8 * size):
        item = SimpleNamespace(
            get_global_id=lambda _, i=i: i,
            get_local_id=lambda _, i=i: i % size,
            get_local_range=lambda _: size,
        )
        with suppress(ArithmeticError, AssertionError, ValueError):
            namespace["reference"](item, {}, Counter(), Measure(), table.tolist(), n)
    return max(lengths)
