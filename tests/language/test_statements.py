"""Ordinary Python, as people write it."""

import enum

import numpy as np
import pytest

import numba_ext as nx
from tests.language.plain_python import Cases, assert_like_python

case = Cases()


class Colour(enum.IntEnum):
    RED = 1
    BLUE = 2


class State(enum.Enum):
    OUTSIDE = 10
    INSIDE = 20


@case
def branches_and_conditions(i, row, out):
    if row[0] < 0:
        out[0] = 1
    elif row[1] > 3 and not row[2]:
        out[0] = 2
    elif row[1] > 3 or row[2] == 5:
        out[0] = 3
    out[1] = 0 <= row[0] < row[1] <= 8
    out[2] = row[0] != row[1] == row[1] > 2
    out[3] = row[0] if i % 2 else -row[1] if i % 3 else 7
    out[4] = row[0] or row[1] or 11
    out[5] = row[0] and row[1] and 12
    out[6] = i < 6 and row[i] > 0
    out[7] = row[0] in (1, 2, 3, i)
    out[8] = row[1] not in [3, 4, 5]
    out[9] = row[2] in {0, 4, 6}
    out[10] = i in range(1, 7, 2)
    out[11] = bool(i > 2) is True


@case
def loops_with_else_break_and_continue(i, row, out):
    for j in range(6):
        if row[j] < 0:
            continue
        if row[j] == i:
            break
    else:
        j = 50
    out[0] = j
    k = 0
    while k < 6:
        if row[k] > 6:
            break
        k += 1
    else:
        k = -1
    out[1] = k
    count = 0
    for p in range(i):
        for q in range(p):
            if q == 3:
                break
            count += q
        else:
            continue
        count += 100
    out[2] = count
    n, steps = i + 1, 0
    while True:
        if n == 1:
            out[3] = steps
            return
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1


@case
def ranges(i, row, out):
    out[:8] = 0
    for j in range(i, -3, -2):
        out[0] += j
    for j in range(row[0], row[1], i + 1):
        out[1] += j * j
    for j in range(9, row[2], -i - 1):
        out[2] += j
    for j in reversed(range(row[0], 9, 3)):
        out[3] = 10 * out[3] + j
    for j in range(2**63 - 5 - i, 2**63 - 1, 3):
        out[4] += j & 15
    for j in range(3):
        j += 10
        out[5] += j
    n = 3
    for _ in range(n):
        n += 1
    out[6] = n
    span = range(row[0], row[1] + 9, 2)
    out[7] = len(span) + span.start + span.stop + span.step
    out[8] = sum(span) + sum(span)
    out[9] = range(i, 40, 3)[i] + range(i, 40, 3)[-1]
    out[10] = len(range(-(2**62) - i, 2**62 + i, 2**61))
    out[11] = 1 if range(i, 4) else 2
    out[12] = max(range(i + 1)) + min(range(9, i, -2))


@case
def assignments(i, row, out):
    x = y = row[0]
    x, y = y + 1, x
    (p, q), r = (x, y), i
    [s, t] = row[:2]
    row[0], row[5] = row[5], row[0]
    if (n := row[1] * 2) > 4:
        out[0] = n
    if 0 < (m := row[2]) < 5:
        out[10] = m
    while (n := n - 3) > 0:
        x += n
    z: int = 5
    z <<= 2
    z ^= i
    z %= 7
    row[i % 6] *= 3
    a, b = 0, 1
    for _ in range(i):
        a, b = b, a + b
    out[1:9] = x, y, p, q, r + z, s - t, a, b
    del x
    x = 2.5
    out[9] = x * 2


@case
def stars(i, row, out):
    def weigh(first, *rest, scale=1):
        total = first
        for each in rest:
            total = 3 * total + each
        return total * scale

    pair = row[0], i
    out[0] = weigh(*pair)
    out[1] = weigh(1, *pair, 2, *pair)
    out[2] = weigh(*pair, scale=i)
    out[3] = weigh(*(*pair, 5, *(1, 2)))
    out[4] = max(*pair, 3)
    out[5] = weigh(*pair, 1 if i % 2 else 2, *range(3), scale=i or 5)


@case
def starred_targets(i, row, out):
    first, *rest = row[0], row[1], i, 4
    *most, last = rest
    a, *none, b = most
    out[:5] = first, last, a, b, len(none)


@case
def match_on_constants(i, row, out):
    match row[0]:
        case 0:
            out[0] = 10
        case 1 | 2 | -1:
            out[0] = 20
        case value if value > 5:
            out[0] = value
        case _:
            out[0] = 40
    match i:
        case Colour.RED:
            out[1] = 1
        case Colour.BLUE:
            out[1] = 2
    match "odd" if i % 2 else "even":
        case "odd":
            out[2] = 1
        case None:
            out[2] = 2


@case
def a_machine_whose_states_are_an_enum(i, row, out):
    state, entries = State.OUTSIDE, 0
    for x in row:
        match state:
            case State.OUTSIDE if x > 0:
                state, entries = State.INSIDE, entries + 1
            case State.INSIDE if x < 0:
                state = State.OUTSIDE
    out[:4] = entries, state is State.INSIDE, state.value, state.name == "OUTSIDE"


@case
def first_assigned_later_in_a_loop(i, row, out):
    for j in range(6):
        if j > 0:
            out[j] = row[j] - previous  # noqa: F821
        previous = row[j]
    out[6] = previous
    if i > 3:
        late = i
    if i > 5:
        out[7] = late


@case
def none_or_value(i, row, out):
    def find(wanted):
        for j in range(6):
            if row[j] == wanted:
                return j

    best = None
    for x in row:
        if x > 0 and (best is None or x < best):
            best = x
    out[0] = -1 if best is None else best
    found = find(i)
    out[1] = found is not None
    out[2] = found or 77
    out[3] = (found == 2) + 2 * isinstance(found, int)
    out[4] = row[:found].sum()
    if found is not None:
        out[5] = row[found] + max(found, 2)
    if found is None:
        found = 9
    for j in range(found):
        out[6] = j
    sure = 3 if i < 100 else None
    out[7] = sure
    out[8] = min(sure, i)
    view = row[1:] if i % 2 else None
    if view is not None:
        out[9] = view[0] + view.size


@case
def inner_functions(i, row, out):
    total = 0

    def add(x: int, times: int = 2) -> None:
        nonlocal total
        total += x * times

    def twice(function, x):
        return function(function(x))

    def adder(amount):
        return lambda x: x + amount

    for x in row:
        if x > 0:
            add(x)
    add(i, times=row[0])
    out[0] = total
    offset = 1
    shifted = lambda x, by=i: x + offset + by  # noqa: E731
    offset = row[1]
    out[1] = twice(shifted, 5)
    out[2] = adder(i)(3) + adder(row[2])(4)
    for j in range(3):
        out[3 + j] = (lambda: j * i)()
    for function in (min, max, lambda x, y: x - y):
        out[6] += function(i, row[0])


@case
def operands_are_read_from_left_to_right(i, row, out):
    count = i

    def bump():
        nonlocal count
        count += 1
        return count

    def later():
        return defined_later

    out[0] = count + 10 * bump() + 100 * count
    x = row[0]
    out[1] = x + (x := 5) + x
    k = 2
    k = out[k] = k + 1
    out[bump() - i + 2] = bump()
    defined_later = i
    out[9] = later()


@case
def what_cannot_run_may_stand_in_a_dead_branch(i, row, out):
    if row.ndim == 2:
        import os

        try:
            print(f"{os.sep} {i:3}", [x for x in row if x], {i: i})
        finally:
            raise
    out[0] = i


@case
def names_beyond_ascii(i, row, out):
    def größe(值, λ=2):
        return 值 * λ

    π = größe(row[0], λ=i)
    out[0] = π


@case
def variables_change_type(i, row, out):
    total = 0
    for x in row:
        total += x / 4
    out[0] = total * 4
    x = 1 if i % 2 else 2.5
    out[1] = x * 2
    flag = False
    for y in row:
        flag = flag + int(y > 0)
    out[2] = flag
    pair = (0, 0)
    for y in row:
        pair = (pair[1] + 0.5, y)
    out[3] = pair[0] * 2
    view = row
    while len(view) > 1:
        view = view[::2] if i % 2 else view[1:]
    out[4] = view[0]


@case
def unrolled_loops(i, row, out):
    for j, x in enumerate((i, 2.5, True)):
        if row[j] < 0:
            continue
        if row[j] == 8:
            break
        out[j] = 2 * x
    else:
        out[3] = 1
    for x in [row[0], row[1]]:
        for y in nx.static_range(3):
            if x == y:
                return
            out[4] += x * y


@pytest.mark.parametrize("function", case)
def test_computes_as_python(launch, function):
    assert_like_python(launch, function)


def test_long_functions_and_calls(launch):
    """Past 30 arguments and 256 names, Python compiles the same thing in other ways."""
    names = [f"x{n}" for n in range(300)]
    lines = [
        f"def weigh({', '.join(names[:40])}): return x0 + 2 * x17 + 3 * x39",
        *(f"{name} = i + {1000 + n}" for n, name in enumerate(names)),
        f"out[0] = weigh({', '.join(names[200:239])}, 1 if i % 2 else row[0])",
        f"out[1] = weigh({', '.join(f'x{n}=x{n + 9} if i else 0' for n in range(40))})",
        "out[2] = x299",
    ]
    namespace = {}
    exec("def function(i, row, out):\n" + "".join(f" {line}\n" for line in lines), namespace)
    assert_like_python(launch, namespace["function"])


def test_a_kernel_without_a_source_file_or_a_body(launch):
    namespace = {}
    exec("def ядро(item, 出):\n 出[item.get_id(0)] = 3\ndef idle(item, a): pass", namespace)
    out = np.zeros(4, np.int32)
    launch(nx.kernel(namespace["ядро"]), nx.Range(3), out)
    launch(nx.kernel(namespace["idle"]), nx.Range(3), out)
    assert out.tolist() == [3, 3, 3, 0]
