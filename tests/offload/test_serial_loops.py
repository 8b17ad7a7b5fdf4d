import math
from fractions import Fraction

import numpy as np
import numpy as xp
import pytest

from numba_ext import prange
from tests.offload.compare import LIBRARY, check, kinds, offloaded

RNG = np.random.default_rng(1)
FLOATS, INTEGERS = RNG.standard_normal(301), RNG.integers(0, 200, 301)


def test_a_loop_over_elements_is_one_launch():
    def scan(a, b):
        carry, largest, steps = 0, b[0], 0
        for i, x in enumerate(a):
            carry = carry / 2 + x
            a[i] = carry
            if b[i] > largest:
                largest, steps = b[i], steps + 1
        return carry, largest, steps, i

    assert len(check(scan, FLOATS.astype("f4"), INTEGERS.astype("u1"))) == 2


def test_each_way_out_of_a_loop():
    def search(a, wanted):
        for i in range(len(a)):
            for j in range(i):
                if a[i] + a[j] == wanted:
                    return "pair", i, j
            if a[i] == -wanted:
                break
            if 5 < a[i] < wanted - 1000:
                raise ValueError(f"{a[i]:>4} at {i}")
        else:
            return "none", i, -1
        return "single", i, -1

    for wanted in (150, -int(INTEGERS[7]), 999):
        assert len(check(search, INTEGERS, wanted)) == 1
    with pytest.raises(ValueError, match=f"{INTEGERS[0]:>4} at 0"):
        offloaded(search)(LIBRARY.array(INTEGERS), 5000)


def test_while_loops():
    def collatz(a):
        k = steps = 0
        while k < len(a) and steps < 10**6:
            if a[k] <= 1:
                k += 1
                continue
            a[k] = a[k] // 2 if a[k] % 2 == 0 else 3 * a[k] + 1
            steps += 1
        while True:
            k -= 1
            if a[k] == 0 or k == 0:
                return k, steps

    assert len(check(collatz, INTEGERS)) <= 3


def test_arrays_can_be_swapped():
    def relax(u, v, steps):
        for _ in range(steps):
            v[1:-1] = 0.5 * (u[2:] + u[:-2])
            u, v = v, u
        u += 1
        return u

    for steps in (3, 4, 0):
        assert len(check(relax, FLOATS, FLOATS * 2, steps)) == 2


def test_large_statements_get_kernels_of_their_own():
    def relax(u):
        for _ in range(3):
            u[1:-1] = 0.5 * (u[2:] + u[:-2])

    assert len(check(relax, RNG.random(40_000))) == 6
    assert kinds(relax, RNG.random(40_000))[0] == "host"


def test_a_statement_that_needs_a_temporary_array_is_still_right():
    def shift(a, b):
        for _ in range(2):
            b[0] += 1
            a[...] = 2 * b

    base = np.arange(50.0)
    a = LIBRARY.array(base)
    offloaded(shift)(a[1:], a[:-1]), shift(base[1:], base[:-1])
    assert a.tolist() == base.tolist()


def test_a_loop_that_is_no_kernel_reads_its_arrays_once():
    def collect(a, b):
        found, total = [], Fraction(0)
        for i in range(len(a)):
            if a[i] > 190:
                found.append(int(a[i]))
                total += Fraction(1, int(a[i]))
                b[i] = len(found)
        return found, total

    assert check(collect, INTEGERS, FLOATS) == []
    assert "on copies" in str(
        offloaded(collect).inspect_offload(*map(LIBRARY.array, (INTEGERS, FLOATS)))
    )


def test_pythons_own_loops_get_numpys_numbers():
    def run(a):
        b = a[::2] + 1
        return sum(b), max(b), sorted(b)[:3], any(b > 300), len(set(b)), max(b[0], b[1])

    found = offloaded(run)(LIBRARY.array(INTEGERS))
    assert repr(found[:-1]) == repr(run(INTEGERS)[:-1])
    assert found[-1] == run(INTEGERS)[-1]


def test_a_handler_sees_the_variables_of_a_loop():
    def overrun(a):
        count = 0
        try:
            for i in range(9):
                a[i] = i
                count += 1
        except IndexError:
            return count

    check(overrun, np.zeros(3))


def test_a_lambda_sees_the_counter():
    def run(a):
        k = 0
        scale = lambda x, by=2: x * by * k  # noqa: E731
        for k in range(len(a)):
            a[k] = scale(a[k])
        return xp.sqrt(xp.abs(a))

    check(run, FLOATS[:3])


def test_small_prange_loops_stay_in_the_kernel_of_the_loop_around_them():
    def relax(u, v, steps):
        rows, columns = u.shape
        for _ in range(steps):
            for i in prange(1, rows - 1):
                for j in prange(1, columns - 1):
                    v[i, j] = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) / 4
            u, v = v, u
        return u

    for side, launches in [(20, 1), (200, 3)]:
        assert len(check(relax, *RNG.random((2, side, side)), 3)) == launches


def test_pythons_integers_do_not_wrap():
    def series(a, b):
        factorial, state = 1, 12345
        for i in range(len(a)):
            a[i] += 1 / factorial
            factorial *= i + 1
        for i in range(len(b)):
            state = (state * 25214903917 + 11) % 1000000007000
            b[i] += state
        return factorial, state

    assert len(check(series, np.ones(20), np.ones(1))) == 2
    check(series, np.ones(25), np.ones(4))


def test_numbers_are_numpys_and_pythons():
    def run(small, real, out):
        for i in range(1, len(small)):
            out[i] = (small[i] + small[i - 1]) // 2 + 4 // small[i] + math.sqrt(real[i]) * 1e9
            last = -small[i]
        return last

    def divide(a, x):
        for i in range(len(a)):
            a[i] += math.log(x - i) / (i - 1.0)

    assert len(check(run, np.uint8([200, 100, 0, 250]), np.float32([1, 2, 3, 5]), np.ones(4))) == 1
    with pytest.raises(ZeroDivisionError):
        offloaded(divide)(LIBRARY.ones(3), 9)
    with pytest.raises(ValueError, match=r"math domain|positive"):
        offloaded(divide)(LIBRARY.ones(3), 0)


def test_an_element_stays_a_number_past_a_branch():
    def run(integers, reals):
        total = first = integers[1]
        for x in reals:
            total += x
        mean = integers.sum()
        old = mean
        if len(reals):
            mean /= len(integers)
        place = xp.argmax(integers)
        integers[place], integers[0] = integers[0], integers[place]
        return first, old, mean, xp.stack([total, total])

    check(run, INTEGERS, FLOATS)


def test_a_loop_with_try_is_a_kernel_until_something_is_raised():
    def gather(a, keys):
        total = missing = 0
        for key in keys:
            try:
                total += a[key]
                a[key] = 0
            except IndexError:
                missing += 1
        return total, missing

    assert len(check(gather, FLOATS, INTEGERS)) == 1
    check(gather, FLOATS, np.array([1, 999, 2, 1]))


def test_inner_functions_and_containers_share_the_loops_variables():
    def run(a):
        total, counts, signs = 0, {}, [1, -1]

        def add(x):
            nonlocal total
            total += x

        for i in range(3):
            add(int(a[i]))
        for i in range(len(a)):
            key = int(a[i]) % 3
            counts[key] = counts.get(key, 0) + 1
        for i in range(2):
            a[i] = signs == [1, -1]
        return total, sorted(counts.items())

    check(run, INTEGERS)


def test_a_function_is_known_by_more_than_its_name():
    def shortest(p):
        for k in range(len(p)):
            p[:] = xp.minimum(p, xp.add.outer(p[:, k], p[k, :]))

    check(shortest, RNG.random((4, 4)))


def test_a_loop_that_starts_again_prints_once(capsys):
    def run(a):
        s = 2**61
        for i in range(3):
            print(i)
            s *= 2
            a[i] = s

    offloaded(run)(LIBRARY.zeros(3))
    assert capsys.readouterr().out.split() == ["0", "1", "2"]


def test_pythons_functions_on_integers():
    def narrow(a, out):
        for i in range(len(out)):
            out[i] = pow(a[i], 2) / sum((a[i], a[i + 1], 1)) + divmod(a[i], 0)[0]

    def wide(a, out):
        for i in range(len(out)):
            out[i] = math.prod((2**40 + i, 2**40)) + int(a[i] * 1e30)

    def beyond(a):
        for i in range(len(a)):
            a[i] = a[i] + (i + 250)

    assert len(check(narrow, INTEGERS.astype("u1") // 2 * 2, np.zeros(9))) == 1
    check(wide, FLOATS, np.zeros(9))
    with pytest.raises(OverflowError, match="256"):
        offloaded(beyond)(LIBRARY.zeros(9, dtype="u1"))
