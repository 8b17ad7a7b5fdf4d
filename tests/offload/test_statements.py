import dataclasses
import functools
import traceback

import numba
import numpy as np
import numpy as xp
import pytest

import numba_ext as nx
from tests.device import to_host
from tests.offload.compare import LIBRARY, assert_same, check, fetched, library, offloaded, placed

RNG = np.random.default_rng(2)
VECTOR, MATRIX = RNG.standard_normal(101), RNG.standard_normal((7, 9))


def cumulative(d):
    k = 1 / (1 + 0.23 * xp.abs(d))
    return xp.where(d > 0, 1 - k * xp.exp(-d * d), k)


def test_many_lines_and_helpers_are_one_kernel():
    def prices(s, t):
        root = xp.sqrt(t)
        d = (xp.log(s) + 0.05 * t) / root
        d -= 0.1
        call = s * cumulative(d) - cumulative(d - root)
        return call, call - s

    assert len(check(prices, np.abs(VECTOR).astype("f4"), np.float32(VECTOR**2))) == 1


def test_the_two_sides_may_overlap():
    def shift(u, m):
        u[1:-1] = 0.5 * (u[2:] + u[:-2])
        u[::-1] += u
        m[:, :7] = m[:, :7].T

    def apart(u, m):
        u[:50] = u[50:100] * 2
        u[1::2] += u[:-1:2]

    check(shift, VECTOR, MATRIX)
    assert len(check(apart, VECTOR, MATRIX)) == 2


def test_aliases_among_the_arguments():
    def run(a, b, c):
        old = a + 0
        b[...] = a * 2
        c += old
        return old - a

    host, device = VECTOR.copy(), LIBRARY.array(VECTOR)
    for views in [lambda x: (x, x, x), lambda x: (x[1:], x[:-1], x[::-1][1:])]:
        assert_same(fetched([offloaded(run)(*views(device)), device]), [run(*views(host)), host])


def test_an_element_is_a_copy_and_a_slice_a_view():
    def run(a):
        first, rest = a[0], a[1:]
        a[0], a[1] = a[1], a[0]
        first += 0.5
        made = a * 2
        row = made[2:]
        made += 1
        return first, rest, made, row

    check(run, np.arange(5))
    *_, made, row = offloaded(run)(LIBRARY.arange(5))
    made[...] = 0
    assert not to_host(row).any()


def test_masks():
    def fused(a, b):
        inside = xp.abs(a) < 1
        a[inside] = a[inside] ** 2 + b[inside]
        b[inside] += 1
        a[b > 1.5] = -1
        return a

    def gathered(a, b):
        chosen = a[a > 0]
        a[a > 0] = 7
        b[b < 0] = xp.arange(int((b < 0).sum()))
        return chosen, a[b > 0].mean(), b[a < 0].sum(), a[a < 0].max()

    assert len(check(fused, VECTOR, VECTOR[::-1].copy())) == 1
    check(gathered, VECTOR, VECTOR[::-1].copy())


@pytest.mark.parametrize("shape", [(5, 7, 3), (301, 67, 3), (3, 5, 2003)], ids=str)
def test_reductions(shape):
    def reduce(a):
        return (
            (a.sum(), xp.max(a, axis=0), (a + 1).mean(axis=(0, 1), keepdims=True)),
            (
                xp.transpose(a).min(axis=-1),
                a.std(axis=1, ddof=1),
                xp.argmax(a, 2),
                (a > 3).any(axis=(1, 2)),
            ),
            (xp.count_nonzero(a > 0), xp.prod(1 + a / 1e4, axis=2), a[:, ::-2].var()),
        )

    check(reduce, RNG.standard_normal(shape))


def test_dtypes_are_numpys():
    def mix(small, flags, real, z):
        return (
            (small + small, small * 1.5, small // 0, -small, small.sum(), small.mean(), small**2),
            (flags + flags, ~flags, flags.sum(), flags * 2, xp.where(flags, small, 7), small < 300),
            (
                real * 0.1,
                real * np.float64(2),
                real + small,
                real.astype(xp.int16),
                real.clip(0, 1),
            ),
            (z * real, abs(z), z.conj().sum(), xp.outer(small, real), xp.full_like(small, 2.7)),
        )

    real = np.float32([-1.5, 0.25, 3])
    check(mix, np.uint8([200, 3, 99]), real > 0, real, real * np.complex64(1 + 2j))


def test_nan_wins():
    def extremes(a):
        return a.max(), a.min(axis=0), a.argmin(axis=1), xp.maximum(a, 0)

    check(extremes, np.where(MATRIX > 1.5, np.nan, MATRIX))


def test_empty_arrays_and_many_dimensions():
    def run(a):
        a[..., 1:] += a[..., :1] * 2
        return a * 2, a.sum(axis=0)

    for shape in [(0, 3), (2, 3, 2, 5, 2)]:
        check(run, RNG.random(shape))


def test_the_library_does_the_rest():
    def run(m, v):
        square = m @ m.T + xp.eye(len(m))
        solved = xp.linalg.solve(square, v[:7] * 2)
        order = xp.argsort(v)
        v.sort()
        counts, _ = xp.histogram(v + 1, 4)
        if solved[0] > solved.max() + 1 or not (v[0] < 0):
            raise AssertionError
        flat = (m * 2).reshape(-1)
        flat[order[:3] % 60] = float(v[1])
        return solved + 1, counts, flat, xp.concatenate((v[:2] + 1, v[:1])), int(order[0])

    check(run, MATRIX, VECTOR)


def test_numpys_functions_stand_for_the_librarys():
    found = nx.dpjit(lambda a: np.dot(np.sqrt(np.abs(a)), np.ones_like(a)))(LIBRARY.array(VECTOR))
    assert_same(fetched(found), np.sqrt(np.abs(VECTOR)).sum())


def test_the_library_takes_by_position_what_numpy_does():
    def run(m):
        return xp.triu(m, 1), np.tril(m, -1), xp.concatenate((m, m * 2), 1), xp.take(m, 2, 1)

    check(run, MATRIX)


def test_errors_are_pythons_and_keep_what_was_done():
    def run(a, b):
        a += 1
        return a + b

    a, b = placed([np.zeros(3), np.zeros(4)])
    with pytest.raises(ValueError, match="broadcast") as caught:
        offloaded(run)(a, b)
    assert "return a + b" in "".join(traceback.format_exception(caught.value))
    assert to_host(a).tolist() == [1, 1, 1]
    with pytest.raises(TypeError, match="in place"):
        nx.dpjit(_halve)(LIBRARY.arange(2))


def _halve(a):
    a *= 0.5
    return a


@dataclasses.dataclass
class Field:
    values: object

    @property
    def first(self):
        return float(self.values[0])

    def scaled(self, by=2):
        return self.values * by


def test_all_of_python_stays():
    calls = 0

    def run(a, *rest, scale=2.0, **named):
        nonlocal calls
        import math

        def count():
            nonlocal calls
            calls += 1

        field, seen = Field(a), {}
        a *= scale
        seen["first"] = field.first
        with np.errstate(all="ignore"):
            b = field.scaled(by=3) + calls
            count()
            b += calls * math.pi
        try:
            c = b - 1
            c = c + None
        except TypeError:
            c = c * 2
        finally:
            a[0] = len(rest) + len(named)
        parts = [a * k for k in (1, 2)]
        x, *others = (part.sum() for part in parts)
        calls = 0
        return f"{seen['first']:.3f}", c, x, others, sorted(locals())[-1]

    check(run, VECTOR)


def test_a_generator_is_offloaded():
    def powers(a):
        for _ in range(2):
            a = a * a + 1
            yield a

    with nx.profile() as launches:
        found = list(offloaded(powers)(LIBRARY.array(VECTOR)))
    assert_same(fetched(found), list(powers(VECTOR)))
    assert len(launches) == 2


def test_a_function_without_source_or_array_arguments():
    namespace = {"xp": library()}
    exec("def größe(n):\n    return (xp.ones(n, dtype=xp.int32) + 1) * xp.arange(n)", namespace)
    with nx.profile() as launches:
        assert to_host(nx.dpjit(namespace["größe"])(n=np.int64(3))).tolist() == [0, 2, 4]
    assert [launch.name for launch in launches] == ["größe:2"]


def test_other_sizes_and_numbers_compile_nothing():
    @nx.dpjit
    def run(a, factor, k):
        a[1:-1] = factor * (a[2:] - a[-1]) + a[k]

    run(LIBRARY.ones(300), 2.0, 3)
    with nx.profile() as launches:
        run(LIBRARY.ones(411), 3.0, 8)
    assert launches and not any(launch.compile_seconds for launch in launches)


def test_inspecting_changes_no_argument():
    def run(a, m):
        a += 1
        return m @ a[:9]

    a, m = placed([VECTOR, MATRIX])
    fused, left = offloaded(run).inspect_offload(a, m)
    assert (fused.kind, left.kind, left.line - fused.line) == ("fused", "library", 1)
    assert "matmul" in left.text and np.array_equal(to_host(a), VECTOR)
    assert "nothing is offloaded" in str(nx.dpjit(lambda x: x + 1).inspect_offload(VECTOR))


def test_a_signature_restricts_and_converts():
    a = LIBRARY.ones(2, dtype="f4")
    kind = nx.dpjit(lambda: 0).typeof_pyval(a)
    scaled = nx.dpjit((kind, numba.float32))(lambda a, x: (a * x, type(x)))
    assert scaled(a, 3)[1] is np.float32
    with pytest.raises(TypeError, match="no signature"):
        scaled(a.astype("i4"), 3)


SCALE = 2.0


def test_each_call_sees_its_own_numbers_helpers_and_aliases():
    def run(a, b, x, n, helper):
        old = helper(a) * x + SCALE
        b[1:] += a[:-1] ** x * n
        return old, a.sum(axis=n - 1)

    function, halve = offloaded(run), lambda a: a / 2
    for x, n, helper, is_aliased, scale in [
        *[(2.0, 1, halve, False, 2.0)] * 2,
        (3.0, 1, halve, False, 2.0),
        (3.0, 1, halve, False, -0.5),
        (3.0, 2, halve, False, 2.0),
        (3.0, 2, lambda a: a / 4, False, 2.0),
        (3.0, 2, halve, True, 2.0),
        (np.float64(3), 2, halve, False, 2.0),
    ]:
        on_host = list(RNG.random((2, 5, 5), "f4"))
        on_device = placed(on_host)
        for pair in (on_host, on_device) * is_aliased:
            pair[1] = pair[0]
        function.py_func.__globals__["SCALE"] = scale
        old, total = run(*on_host, x, n, helper)
        expected = [(old + (scale - SCALE), total), on_host]
        assert_same(fetched([function(*on_device, x, n, helper), on_device]), expected, 1e-5)


def test_each_call_combines_its_own_intermediate_results():
    def run(a, k, combine):
        pair = (a + 1, a * 3)
        return pair[k] - a, combine(*pair)

    function, a = offloaded(run), RNG.random(9)
    ordered, swapped = (lambda x, y: x - y), (lambda x, y: y - x)
    first, second = (lambda x, y: x), (lambda x, y: y)
    for k, combine in [(0, ordered), (1, ordered), (1, swapped), (1, first), (1, second)] * 2:
        assert_same(fetched(function(*placed([a]), k, combine)), run(a, k, combine))


def test_an_argument_is_not_taken_for_the_view_that_it_once_was():
    def add(rows, i, row):
        rows[i] += row

    function, (rows, other) = offloaded(add), placed([np.ones((3, 2)), np.full(2, 5.0)])
    function(rows, 1, rows[1])
    function(rows, 1, other)
    assert_same(fetched([rows[:, 0], other]), [np.array([1.0, 7, 1]), np.full(2, 5.0)])


def test_each_call_reads_the_integers_on_the_device():
    function = offloaded(lambda a, n: a.sum(axis=n) + 1)
    for n in (0, 1, 0):
        assert_same(fetched(function(*placed([MATRIX, np.array(n)]))), MATRIX.sum(axis=n) + 1)


def test_comprehensions_are_no_loops_of_their_own():
    def run(a, rows):
        pairs = [a[i] * k for i in range(2) for k in (1, 2) if i < k]
        named = {(i, k): a * i + k for i in range(2) for k in range(2)}
        found = {int(a[i] > 0) + k for i in range(3) for k in range(2)}
        for i in range(2):
            rows[i] += sum([a[k] * n for k in range(2) for n in [*range(i), 3]])
        for each in [a + i for i in range(2)]:
            rows[:2, 0] += each[:2]
        return pairs, named[1, 1], sorted(found)

    check(run, VECTOR, MATRIX)


def test_unary_plus_is_fused():
    def run(a):
        return +a * -a + 1

    assert len(check(run, VECTOR)) == 1
    (note,) = offloaded(run).inspect_offload(*placed([VECTOR]))
    assert "positive" in note.text


def test_a_generator_expression_over_one_of_two_iterables():
    def run(a, is_short):
        k = 1
        later = (x * k for x in (range(2) if is_short else range(3)))
        for k in range(3):
            a[k] += 1
        return list(later)

    check(run, VECTOR, True)


def test_a_comprehension_leaves_a_variable_of_the_same_name():
    def run(a):
        x = a + 1
        plain = [-x for x in range(3)]
        captured = [[sum(x * j for j in range(3)) for x in (x, 2)] for x in range(2)]

        def inner():
            return [a * 2 for a in (x, x)], a + 1

        y = a * 2
        return x, plain, captured, inner(), [-y for y in range(2)], y

    check(run, VECTOR)


def test_a_property_runs_after_the_stores_before_it():
    class Field:
        def __init__(self):
            self.u = LIBRARY.ones(4)

        @functools.cached_property
        def total(self):
            return self.u.sum()

    def share(field):
        field.u[:] *= 2
        return field.u / field.total

    function, old = offloaded(share), Field()
    assert [float(function(each)[0]) for each in (old, old, Field())] == [0.25, 0.5, 0.25]


def test_an_output_of_no_dimensions_stays_an_array():
    def run(a, out):
        xp.dot(a, a, out=out)
        out += 1

    check(run, VECTOR, np.zeros(()))


def test_a_helper_may_be_numbas():
    cube = numba.njit(lambda x: x * x * x)
    assert len(check(lambda a: cube(a[1:]) + cube(a[2]), VECTOR)) == 1
