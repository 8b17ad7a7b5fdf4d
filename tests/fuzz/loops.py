"""Random loops that gather and that write the item's own elements, with a few bad indices.

They are for the passes that promote elements and make checks cheap. The oracle is plain Python,
and the same kernel without those passes. Errors must agree in their numbers and in their line.
"""

import random
import re
import traceback
from types import SimpleNamespace
from unittest import mock

import numpy as np

import numba_ext as nx
from numba_ext.transforms import narrowing, pipeline, promotion, small_integers, speculation
from tests.device import to_host, xp
from tests.fuzz.grammar import PRELUDE, Grammar, View, guarded, indented
from tests.heavy import heavy_launches

PASSES = {promotion.promote_elements, speculation.speculate, narrowing.narrow_gathers}
PASSES |= {small_integers.narrow_small_integers}
ITEMS, WIDTH, LENGTH, MARGIN = 259, 5, 300, 20

RULES = {
    "index": [
        "{index} + {small}",
        "{index} - {small}",
        "{own} + {counter}",
        "{own} - {counter}",
        "i + {shared}",
        "{shared} + {counter} * {factor}",
        "{own} + {counter} + {counter}",
        "{far}",
    ],
    "value": ["{value} + {value}", "{value} - {value}", "({value} if {test} else {value})"],
}
LEAVES = {
    "index": ["{own}", "{own}", "i + {shared}", "i", "{far}", "i - {counter}", "-1 - {counter}"],
    "far": ["{own} * {factor} + {shared}", "p", "int(x[i] * {small})"],
    "own": ["int(keys[i, {column}])"] * 3 + ["int(x[i])", "int(keys[i][0])"],
    "shared": ["int(steps[{column}])", "int(steps[0])", "n"],
    "column": ["0", "1"],
    "counter": ["1"],
    "whole": ["t", "{byte}", "{byte} * 2**22", "{byte} * 2**24", "int(tally[{column} % 2])"],
    "byte": ["(int(keys[i, {column}]) & 127)", "int(np.int8(keys[i, 0] & 127) * np.int8(-1))"],
    "small": ["1", "2", "7"],
    "factor": ["1", "(-1)", "n", "(1 - n)"],
    "value": [*["a[{index}]"] * 4, "g[{own}, {column}]", "a[{small}:][{index}]", "x[i]", "s"],
    "test": [
        *["{own} % 3 == 0", "{own} >= 30", "n > 0", "{counter} != 1", "i % 5 < 3", "i < m"],
        *["{value} > 3", "{shared} > 4"],
    ],
    "bound": [*["len(steps)", "keys.shape[1]", "3"] * 2, "n", "min(n, 1)", "i % 4", "{own} % 5"],
    "rare": ["{own} == 25 and i > m", "i == m + {counter}", "n == 4"],
}
ELEMENTS = [
    *["c[i, 0]", "c[i, 0]", "c[i, 1]", "c[i, n % 3]", "c[i, {column} % 3]", "c[i - ITEMS, 2]"],
    *["y[i]", "y[i]", "y[order[i]]", "c[i // 1, n]"],
]
STATEMENTS = [
    *["s += {value}"] * 5,
    *["s += a[{own}]", "if {test}: s += g[{own}, {column}]", "s += a[i + {shared}]"] * 2,
    "if {test}: s += {value}",
    "p = int(keys[p % ITEMS, 0])",
    "own[{column} % 4] += {value}",
    "s += own[{own} % 4]",
]
INTEGERS = [
    *["t += {whole}", "t -= {whole}", "if {test}: t += {whole}", "t = max(t, {whole}) + 1"],
    *["tally[{column} % 2] = min({whole} + 1, {whole})", "t += {whole} < {whole}"],
    *["t = (t * 1103515245 + {whole}) % 2**32", "t = (t ^ t << 13 ^ {whole}) & 0x7FFFFFFF"],
]
WRITES = [
    *["{element} += {value}", "{element} = {value}", "if {test}: {element} = {value}"] * 2,
    *["if {test}: {element} -= {value}", "s += {element}"],
    "if {test}: c[i, order[i] % 3] += {value}\nelse: c[i, order[i] % 3] -= 1",
    "if p % 3 - 1 < 0: c[i, p % 3 - 1] = {value}\nelse: c[i, p % 3 - 1] = 1",
]
RARE = ["assert not ({rare})", "if {rare}: return", "s += 12 // ({own} % 99 - 21)"]
JUMPS = ["if {test}: continue", "if {test}: break"]
LOOPS = [*["for K in range({bound}):"] * 4, "for K in range(1, {bound}):"]
LOOPS += ["for K in range({bound} - 1, -1, -1):", "K = -1\nwhile K + 1 < {bound}:\n    K += 1"]


def _block(grammar, statements, depth, in_loop):
    rng, lines = grammar.rng, []
    for _ in range(rng.randint(1, 2)):
        if depth and rng.random() < (0.35 if in_loop else 0.85):
            name = f"k{depth}"
            lines += grammar.expand(rng.choice(LOOPS).replace("K", name), 0).split("\n")
            for kind in ("counter", "column"):
                grammar.leaves[kind] += [name] * 4
            lines += indented(_block(grammar, statements, depth - 1, True))
            for kind in ("counter", "column"):
                del grammar.leaves[kind][-4:]
        else:
            choices = statements if rng.random() < 0.8 else RARE + JUMPS * in_loop
            lines += grammar.expand(rng.choice(choices), rng.randint(0, 2)).split("\n")
    return lines


def source_of(seed):
    rng = random.Random(seed)
    # Two spellings of one item's element may be those of two items' in `y`.
    elements = [*rng.sample(ELEMENTS[:6] + ELEMENTS[9:], 2), rng.choice(ELEMENTS[6:9])]
    grammar = Grammar(rng, RULES, LEAVES | {"element": rng.sample(elements, rng.randint(1, 3))})
    statements = STATEMENTS + WRITES * rng.choice((0, 1, 3)) + INTEGERS * rng.choice((0, 0, 6))
    block = _block(grammar, statements, 2, False)
    if any("tally[" in line for line in block):
        block.insert(0, "tally = zeros(2, np.int64)")
    if any("own[" in line for line in block):
        block.insert(0, "own = zeros(4, np.float32)")
    body = ["i, s, p, t = item.get_id(0), np.float32(0), 30, 0", *block]
    body += ["out[i] = s + np.float32(t % 1021)"]
    head = "def kernel(item, out, c, y, a, g, keys, steps, x, order, n, m):"
    return "\n".join([PRELUDE, f"ITEMS, zeros = {ITEMS}, np.zeros", head, *indented(body), ""])


def _arguments(rng, layouts, dtype, n):
    """Indices are well inside, but for a few that are negative, just outside or very large."""
    numbers = np.random.default_rng(rng.randrange(2**32))
    keys = numbers.integers(MARGIN + 2, 60, (ITEMS, WIDTH)).astype(dtype)
    steps = numbers.integers(2, 9, WIDTH).astype(dtype)
    x = numbers.integers(MARGIN, 40, ITEMS).astype(np.float32) + np.float32(0.25)
    limits = np.iinfo(dtype)
    odd = [-1, -7, -LENGTH, -LENGTH - 1, LENGTH - 1, LENGTH, 21, 2**32 + 30, limits.max, limits.min]
    odd = [number for number in odd if limits.min <= number <= limits.max]
    for _ in range(rng.choice((0, 1, 1, 2, 20))):
        keys[rng.randrange(ITEMS), rng.randrange(WIDTH)] = rng.choice(odd)
    if rng.random() < 0.25:
        steps[rng.randrange(WIDTH)] = rng.choice([*odd[:-1], LENGTH - ITEMS, LENGTH - ITEMS + 1])
    if rng.random() < 0.25:
        x[rng.randrange(ITEMS)] = rng.choice([np.nan, -3.5, LENGTH, 2.0**32 + 512])
    length = LENGTH * (rng.random() > 0.02)
    a, g = (numbers.integers(8, size=s).astype(np.float32) for s in (length, (LENGTH, WIDTH)))
    rows = ITEMS - (rng.random() < 0.05)
    c, y = np.ones((ITEMS, 3), np.float32), np.ones(rows, np.float32)
    views = [guarded(each, random.Random(layouts)) if layouts else each for each in (c, y, a, g)]
    m = rng.choice((200, ITEMS - 2))
    order = numbers.permutation(ITEMS)
    return [np.zeros(ITEMS, np.float32), *views, keys, steps, x, order, n, m]


def _placed(arguments, copy):
    """The three buffers that a kernel may write, and its arguments."""
    buffers = [copy(x.buffer if isinstance(x, View) else x) for x in arguments[:-2]]
    pairs = zip(buffers, arguments, strict=False)
    arrays = [buffer[x.where] if isinstance(x, View) else buffer for buffer, x in pairs]
    return buffers[:3], [*arrays, *arguments[-2:]]


def _in_python(function, arguments):
    """What is written, and the class, message and line of each item's error."""
    (written, placed), errors = _placed(arguments, np.copy), {}
    for i in range(ITEMS):
        try:
            function(SimpleNamespace(get_id=lambda _, i=i: i), *placed)
        except Exception as error:
            errors[i] = error, traceback.extract_tb(error.__traceback__)[-1].lineno
    return written, errors


def _on_device(kernel, arguments):
    (written, placed), failure = _placed(arguments, xp.asarray), None
    try:
        nx.call_kernel(kernel, nx.Range(ITEMS), *placed)
    except (IndexError, AssertionError, ValueError, ZeroDivisionError) as error:
        failure = error
    return list(map(to_host, written)), failure


def _compare_errors(error, errors):
    if error is None:
        assert not errors, f"only Python raises: {next(iter(errors.items()))!r}"
        return
    report = " ".join([str(error), *getattr(error, "__notes__", ())])
    item, line = (int(re.search(x, report)[1]) for x in (r"work-item \((\d+)", r"line (\d+)"))
    assert item in errors, f"only the device raises: {report}"
    expected, expected_line = errors[item]
    if "beyond 64 bits" not in report and not isinstance(expected, OverflowError):
        assert (type(error), line) == (type(expected), expected_line), f"{report}, not {expected!r}"
        if "out of bounds" in str(expected):
            assert report.startswith(str(expected)), f"{report}, not {expected!r}"


def check(seed):
    rng, namespace = random.Random(seed), {"__name__": "fuzzed"}
    exec(source_of(seed), namespace)
    function, n = namespace["kernel"], 0
    dtype, layouts = rng.choice((np.int32, np.int32, np.int64, np.uint16)), seed * (seed % 5 == 0)
    kernel, plain = nx.kernel(function), nx.kernel(function)
    for turn in range(6):
        n = n if turn % 5 else rng.choice((0, 1, 2, 2, 2, 3, 4))  # Each takes a binary.
        arguments = _arguments(rng, layouts, dtype, n)
        expected, errors = _in_python(function, arguments)
        with heavy_launches():
            actual, error = _on_device(kernel, arguments)
        _compare_errors(error, errors)
        np.testing.assert_equal(actual, expected)
        if not turn:
            with mock.patch.object(pipeline, "DISABLED", PASSES):
                np.testing.assert_equal(actual, _on_device(plain, arguments)[0])
