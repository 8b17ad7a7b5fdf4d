import dataclasses
import math
import weakref

import numba
import numpy as np
import numpy as xp
import pytest

import numba_ext as nx
from numba_ext import prange
from tests.device import to_host
from tests.offload.compare import LIBRARY, check, fetched, kinds, offloaded, placed

RNG = np.random.default_rng(0)
FLOATS, INTEGERS = RNG.standard_normal(1003), RNG.integers(-50, 50, 1003)
MATRIX = RNG.standard_normal((37, 29))


def test_a_parameter_that_an_inner_function_reads_too():
    def scale(a, k):
        def scaled():
            return a * k

        for i in prange(len(a)):
            a[i] += k
        return scaled()

    check(scale, FLOATS, 2.0)


def test_comprehensions_keep_their_variables_to_themselves():
    def run(a, x, y):
        total = 0.0
        for i in prange(len([k for k in range(9) if k % 2])):
            a[i] = sum([-x for x in (1.0, a[i])]) + x
            a[i] += sum([sum(y * j for j in range(3)) for y in (1.0, 2.0)]) + y
            total += a[i]
        return [i + total for i, total in [(1, 2)]], i, total

    check(run, FLOATS, 2.0, 3.0)


def test_a_range_that_assigns_a_variable():
    def outer(a):
        for i in prange(n := len(a)):
            a[i] = 1
        return n

    def inner(a):
        for i in prange(len(a)):
            for j in prange(n := a.shape[1]):
                a[i, j] = 1
        return n

    with pytest.warns(RuntimeWarning, match="its range assigns 'n'"):
        assert offloaded(outer)(*placed([FLOATS])) == len(FLOATS)
    check(inner, np.zeros((3, 300)))


def test_any_start_and_step():
    def fill(a, start, stop, step):
        i = -99
        for i in numba.prange(start, stop, step):
            if i % 5 == 0:
                continue
            square = i * i
            a[i] = square + 1
        return i

    for bounds in [(0, 1003, 1), (3, 900, 7), (1002, -1, -1), (np.int32(999), 2, -13), (-5, 0, 1)]:
        assert len(check(fill, INTEGERS, *bounds)) == 1
    assert check(fill, INTEGERS, 5, 5, 1) == []


def _raise_all(a, by=1, *, times=1):
    for i in prange(len(a)):
        a[i] += by * times
    return a


class _Raiser:
    def step(self, a, by):
        return _raise_all(a, by)


class _Twice(_Raiser):
    def step(self, a, by):
        return super().step(a, 2 * by)


def test_a_helper_is_offloaded_however_it_is_called():
    def run(a, flag):
        _raise_all(*(a, 2), **{"times": 3})
        _raise_all(a, 1 if flag else 2, times=flag is None)
        [_raise_all][0](a, sum(k for k in range(3)))
        _Twice().step(a, 1 if flag else 5)
        _Raiser().step(*(a, 7))
        try:
            raise KeyError
        except KeyError:
            _raise_all(a if flag else -a)
        return np.maximum(a if flag else -a, 3)

    assert sum(name.startswith("_raise_all") for name in check(run, INTEGERS, True)) == 6


def test_a_decorator_gets_the_function_itself():
    def run(a):
        def named(name):
            return lambda function: f"{name} {function.__name__} {type(function).__name__}"

        @named("the")
        def inner():
            pass

        return a + 1, inner

    check(run, INTEGERS)


def test_nested_loops_are_one_range():
    def fill(a):
        for i in prange(1, len(a)):
            for j in prange(a.shape[1] - 1, 0, -2):
                for k in prange(a.shape[2]):
                    a[i, j, k] += 100 * i + 10 * j + k
        return i, j, k

    def triangle(a):
        for i in prange(len(a)):
            for j in prange(i):
                a[i, j] = i - j

    a = np.ones((4, 6, 3))
    check(fill, a)
    assert "3 nested" in str(offloaded(fill).inspect_offload(*placed([a])))
    check(triangle, np.zeros((5, 5)))


def test_reductions_on_scalars():
    def summary(a, b, n):
        total, rest, product, count = 2.5, 7, np.float64(3), 0
        least, most, every, some, odd = math.inf, -1000, -1, 256, True
        for i in prange(n):
            total = total + a[i] - 0.5
            rest -= b[i]
            least, most = min(least, a[i]), max(b[i], most)
            some |= b[i] & 15
            odd ^= b[i] > 0
            if a[i] > 2:
                product *= a[i]
                every &= b[i] | 5
                count += 1
        return total, rest, product, count, least, most, every, some, odd

    for n in (1003, 40, 0):
        check(summary, FLOATS + 1, INTEGERS, n)


def test_a_reduction_has_the_type_that_python_gives():
    def total(a, start):
        for i in prange(len(a)):
            start += a[i]
        return start

    for dtype, start in [("f4", 0), ("f4", 0.5), ("f4", np.float64(1)), ("i4", 1), ("c8", 0)]:
        check(total, INTEGERS.astype(dtype), start)


def test_reductions_on_arrays():
    def reduce(a, labels, sums, counts):
        total, most, zero = xp.ones(a.shape[1]), a[0].copy(), xp.zeros(())
        for i in prange(len(a)):
            total -= a[i]
            most = xp.maximum(most, a[i])
            zero += a[i, 0]
            counts[labels[i]] += 1
            for d in range(a.shape[1]):
                sums[labels[i], d] += a[i, d]
        return total, most, zero

    check(reduce, MATRIX, INTEGERS % 3, np.ones((3, 29)), np.zeros(3, np.int32))


def test_an_inner_loop_that_owns_its_sum_needs_no_copies():
    def rows(a, out):
        total = 0.0
        for i in prange(a.shape[0]):
            for j in prange(a.shape[1]):
                out[i] += a[i, j]
        for i in prange(a.shape[0]):
            for j in prange(a.shape[1]):
                total += a[i, j] * j
        for i in prange(10):
            out[3 * i + 1] *= 2
        return total

    assert len(check(rows, MATRIX, np.ones(37))) == 3


def test_sums_of_floats_are_the_same_in_every_run():
    @nx.dpjit
    def total(a, keys, bins):
        found = 0.0
        for i in prange(len(a)):
            found += a[i]
            bins[keys[i]] += a[i]
        return found

    values = (RNG.standard_normal(200_003) * 10.0 ** RNG.integers(-6, 6, 200_003)).astype("f4")
    a, keys = placed([values, RNG.integers(0, 5, len(values))])
    runs = [
        (total(a, keys, bins := LIBRARY.zeros(5, dtype="f4")), *to_host(bins)) for _ in range(20)
    ]
    assert len(set(runs)) == 1
    assert runs[0][0] == pytest.approx(values.sum(dtype="f8"), rel=1e-3)


def test_a_variable_ends_with_the_last_iterations_value():
    def last(a, limit):
        found, where = False, -1
        for i in prange(len(a)):
            twice = 2 * a[i]
            if a[i] > limit:
                found, where = True, i
        return found, where, twice

    check(last, FLOATS, 2.0)
    check(last, FLOATS, 99.0)


def carries_previous(a):
    previous = 0.0
    for i in prange(len(a)):
        a[i], previous = previous, a[i]


def reads_its_sum(a):
    running = 0.0
    for i in prange(len(a)):
        running += a[i]
        a[i] = running


def mixes_operators(a):
    horner = 0.0
    for i in prange(len(a)):
        horner = horner * 2 + a[i]
    return horner


def subtracts_itself(a):
    alternating = 0.0
    for i in prange(len(a)):
        alternating = a[i] - alternating
    return alternating


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (carries_previous, "previous"),
        (reads_its_sum, "running"),
        (mixes_operators, "horner"),
        (subtracts_itself, "alternating"),
    ],
)
def test_another_dependence_is_named(function, name):
    with pytest.raises(nx.CompileError, match=f"carries '{name}'") as caught:
        offloaded(function)(*placed([FLOATS]))
    assert "test_prange.py" in str(caught.value) and len(str(caught.value).splitlines()) == 3


def test_errors_reach_the_caller():
    @nx.dpjit
    def gather(a, keys, out):
        try:
            for i in prange(len(keys)):
                if keys[i] == 7:
                    raise KeyError(f"key {keys[i]} at {i}")
                out[i] = a[keys[i]]
        except IndexError as error:
            return str(error)

    a, out = placed([FLOATS[:5], np.zeros(2)])
    assert "index 9 is out of bounds" in gather(a, LIBRARY.array([0, 9]), out)
    with pytest.raises(KeyError, match="key 7 at 1"):
        gather(a, LIBRARY.array([0, 7]), out)
    assert gather(a, LIBRARY.array([0, 1]), out) is None


@dataclasses.dataclass
class Settings:
    scale: float
    offsets: tuple


def cubed(x):
    return x**3


def test_what_a_loop_can_reach():
    class Model:
        def __init__(self, array):
            self.größe, self.parts = 2.0, {"weights": array}

    def run(a, out, settings, weights):
        model, signs = Model(weights), [1, -1]

        def shifted(k):
            return a[k] + settings.offsets[1]

        for i in prange(len(out)):
            near = sum(shifted(i + k) * signs[k] for k in range(2))
            out[i] = cubed(near) * settings.scale + model.größe * xp.sqrt(model.parts["weights"][i])

    assert len(check(run, FLOATS, np.zeros(9), Settings(0.5, (1, 2)), np.arange(9.0))) == 1


def test_arrays_in_closures_and_globals_are_written():
    inner, namespace = LIBRARY.zeros(4), {"OUTER": LIBRARY.zeros(4), "prange": prange}
    exec("def fill(n):\n for i in prange(n): OUTER[i] = i", namespace)

    @nx.dpjit
    def fill(n):
        for i in prange(n):
            inner[i] = -i

    fill(3), nx.dpjit(namespace["fill"])(2)
    assert np.array_equal(fetched([inner, namespace["OUTER"]]), [[0, -1, -2, 0], [0, 1, 0, 0]])


def test_a_loop_that_is_no_kernel_runs_with_a_warning():
    def first_negative(a):
        for i in prange(len(a)):
            if a[i] < 0:
                return i
        return -1

    def sort_rows(a):
        for i in prange(len(a)):
            a[i] = xp.unique(a[i])

    with pytest.warns(RuntimeWarning, match="one iteration at a time, since it has a break"):
        assert offloaded(first_negative)(LIBRARY.array([1, 2, -3, -4])) == 2
    with pytest.warns(RuntimeWarning, match="unique"):
        offloaded(sort_rows)(a := LIBRARY.array([[3, 1], [5, 4]]))
    assert to_host(a).tolist() == [[1, 3], [4, 5]]


def test_a_function_with_launches_and_loops():
    @nx.kernel
    def double(item, a):
        a[item.get_id(0)] *= 2

    def run(a):
        for i in prange(len(a)):
            a[i] += i
        nx.call_kernel(double, nx.Range(len(a)), a)
        return a[1:] - a[:-1]

    assert check(run, INTEGERS)[1] == "double"
    assert kinds(run, INTEGERS) == ["parallel", "fused"]


def test_reductions_spelled_with_branches():
    def run(a):
        most, least, positive = -math.inf, a[0], 0.0
        for i in prange(len(a)):
            if a[i] > most:
                most = a[i]
            x = a[i] * 2
            if least >= x:
                least = x
            positive = positive + a[i] if a[i] > 0 else positive
        return most, least, positive

    def norms(a):
        gap, odd, least, most = 0.0, -9.0, 9.0, -9.0
        for i in prange(len(a)):
            if abs(a[i] - 0.5) > gap:
                gap = abs(a[i] - 0.5)
            if a[i] > odd and i % 2:
                odd = a[i]
            least = a[i] if i > 9 and a[i] < least else least
            if a[i] <= most:
                continue
            most = a[i]
        return gap, odd, least, most

    def with_first(a):
        most = 9.0
        for i in prange(len(a)):
            if i == 0 or a[i] > most:
                most = a[i]

    def with_second_choice(a):
        most = 0.0
        for i in prange(len(a)):
            if a[i] > most:
                most = a[i]
            elif -a[i] > most:
                most = -a[i]

    def with_position(a):
        most = -math.inf
        for i in prange(len(a)):
            if a[i] > most:
                most = a[i]
                a[0] = i

    def with_reset(a):
        run = 0.0
        for i in prange(len(a)):
            run = run + a[i] if a[i] > 0 else 0.0
        return run

    check(run, FLOATS)
    check(norms, FLOATS)
    for function in (with_position, with_reset, with_first, with_second_choice):
        with pytest.raises(nx.CompileError, match="carries"):
            offloaded(function)(*placed([FLOATS]))


def test_an_inner_loop_can_break():
    def run(a):
        for i in prange(5):
            for j in prange(5):
                a[i, j] += 1
                if j == 2:
                    break

    check(run, np.zeros((5, 5)))


def test_a_call_that_cannot_launch_leaves_the_next_parallel():
    @nx.dpjit
    def run(a, n):
        for i in prange(len(a)):
            a[i] = n % 7

    with pytest.warns(RuntimeWarning, match="'n' is 1180591620717411303424"):
        run(a := LIBRARY.zeros(2), 2**70)
    assert [note.kind for note in run.inspect_offload(a, 3)] == ["parallel"]


def test_new_objects_and_lambdas_are_not_compiled_for_or_kept():
    class Spring:
        def __init__(self, k):
            self.k, self.x = k, LIBRARY.ones(4)

        def force(self, x):
            return -self.k * x

        @nx.dpjit
        def step(self, limit):
            for i in prange(len(self.x)):
                self.x[i] += limit(self.force(self.x[i]))

    for k in (0.5, 3.0):
        spring = Spring(k)
        with nx.profile() as launches:
            spring.step(lambda f: max(f, -2))
    assert to_host(spring.x).tolist() == [-1] * 4 and not launches[0].compile_seconds
    reference = weakref.ref(spring)
    del spring
    assert reference() is None


def test_floats_are_added_to_integers_one_by_one():
    def run(counts, keys):
        for i in prange(len(keys)):
            counts[keys[i]] -= 0.5

    check(run, np.full(3, 5000), INTEGERS % 3)
