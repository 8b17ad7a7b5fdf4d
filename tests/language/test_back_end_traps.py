"""Kernels of the kinds that LLVM's SPIR-V back end aborts on, or gets wrong, if lowered naively."""

import numpy as np
import pytest

from tests.language.plain_python import Cases, assert_like_python, sample

case = Cases()


@case
def structs_in_phis_and_selects(i, row, out):
    z, pair, view = 1j, (i, 0.5), row
    for x in row:
        z = z * (1 - 1j) if x > 0 else z + x
        pair = (pair[0] + 1, pair[1]) if x % 2 else (x, pair[1] * 2)
        view = view[::-1] if x > 3 else view
    out[:5] = z.real, z.imag, pair[0], pair[1], view[0]
    out[5] = (z, 2j)[i % 2].imag


@case
def sums_that_have_a_closed_form_in_65_bits(i, row, out):
    squares = cubes = 0
    for j in range(i * 100):
        squares += j * j
        cubes += j * j * j
    out[:2] = squares, cubes


@case
def idioms_of_checked_arithmetic(i, row, out):
    x, y = np.int32(row[0] * 2**27), np.int32(row[1] * 2**27)
    total, product = np.int64(x) + np.int64(y), np.int64(x) * np.int64(y)
    out[0] = not -(2**31) <= total < 2**31
    out[1] = x != 0 and product // x != y
    out[2] = len(range(row[0], row[1], i + 1)) + row.reshape(2, -1).shape[1]


@case
def bools_as_numbers(i, row, out):
    p, q = bool(row[0] > 0), bool(row[1] > 2)
    out[:4] = float(-p), -1.0 if q else 0.0, -1.0 * p, p - q
    out[4:9] = min(p, q), max(p, q), p < q, p >= q, (p, q)[p]
    match p:
        case True:
            out[9] = 1
        case False:
            out[9] = 2


@case
def minima_with_nan(i, row, out):
    x, y = np.nan if i & 1 else float(row[0]), np.nan if i & 2 else float(row[1])
    out[:5] = np.minimum(x, y), np.maximum(x, y), min(x, y), max(x, y), x if x < y or x != x else y


@case
def pointers_that_may_be_null(i, row, out):
    view = None
    for j in range(i):
        if row[j % 6] > 3:
            view = row[j % 6 :]
    out[0] = -1 if view is None else view[0]


@case
def chains_that_become_a_switch(i, row, out):
    if i == 0:
        x = 5
    elif i in (1, 3):
        x = row[0]
    elif i == 2:
        x = -1
    else:
        x = 9
    out[0] = x


@pytest.mark.parametrize("function", case)
def test_computes_as_python(launch, function):
    assert_like_python(launch, function, sample(), np.float64)
