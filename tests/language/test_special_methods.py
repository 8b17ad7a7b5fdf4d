"""The methods of a user's class mean in a kernel what they mean in Python."""

import enum
import operator
import random
from typing import NamedTuple

import numpy as np
import pytest

import numba_ext as nx
from tests.language.classes import (
    RANKS,
    THREE,
    Access,
    Bits,
    Day,
    Meters,
    Mod7,
    Point,
    Poly,
    Rank,
    Sorted,
    Step,
    V,
    Window,
    case,
)
from tests.language.plain_python import assert_like_python


@pytest.mark.parametrize("function", case)
def test_computes_as_python(launch, function):
    assert_like_python(launch, function)


def test_instances_as_arguments(launch):
    class Holder(NamedTuple):
        day: Day
        rank: Rank
        word: str

    @nx.kernel
    def use(item, out, window, pair, poly, holder, n):
        i = item.get_id(0)
        out[i] = window[i] + len(window) + pair.x + poly(i) + int(holder.day + 2) + int(n + 6)
        out[i] += holder.rank.weight + (holder.word == "yes")

    data = np.arange(10, 20)
    for day in (Day.TUE, Day.WED):
        args = Window(data, 2, 5), Sorted(9, 4), Poly(1, 2, 3), Holder(day, Rank.LOW, "yes"), THREE
        out, expected = np.zeros(4, int), np.zeros(4, int)
        launch(use, nx.Range(4), out, *args)
        for i in range(4):
            use.py_func(nx.kernel_api.Item((i,), (4,)), expected, *args)
        np.testing.assert_array_equal(out, expected)


def test_an_attribute_of_one_instance_is_never_taken_from_its_class(on_device):
    class Tagged(Point):
        tag = 0

    first, second = Tagged(1, 2), Tagged(3, 4)
    second.tag = 5
    read = nx.kernel(lambda item, out, p: operator.setitem(out, 0, p.tag + second.tag))
    choose = nx.kernel(lambda item, out: print((first if out[0] else second).tag, out[0]))

    on_device(read, nx.Range(1), out := np.zeros(1), first)
    assert out[0] == 5
    with pytest.raises(TypeError, match="'p' has its own 'tag'"):
        on_device(read, nx.Range(1), out, second)
    with pytest.raises(nx.CompileError, match="Tagged has its own 'tag'"):
        on_device(choose, nx.Range(1), out)


def test_a_member_that_is_a_tuple_stays_a_member_as_an_argument(launch):
    @nx.kernel
    def use(item, out, step):
        out[:] = step.x, step is Step.UP, len(step.name)

    for step in Step:
        launch(use, nx.Range(1), out := np.zeros(3), step)
        assert out.tolist() == [step.x, step is Step.UP, len(step.name)]


def test_instances_pass_between_work_items(launch):
    @nx.kernel
    def share(item, out):
        i = item.get_global_id(0)
        v, n = nx.kernel_api.group_broadcast(item.get_group(), (V(i, 1), Mod7(i + 5)), 1)
        out[i] = (v + v).x + int(n + 3)

    launch(share, nx.NdRange((2,), (2,)), out := np.zeros(2))
    assert out.tolist() == [2 + 2] * 2


def test_constants_that_their_class_calls_equal_are_still_told_apart(on_device):
    @nx.kernel
    def store(item, out, x):
        out[0] = x * 1

    out = np.zeros(1)
    for x in (Meters(1), Meters(2)):
        on_device(store, nx.Range(1), out, x)
        assert out[0] == x * 1


def test_a_method_that_only_python_can_run_serves_for_constants(launch):
    class Size(enum.Enum):
        S = 1
        L = 2

        def __int__(self):
            return {"S": 10, "L": 20}[self.name]

    class Both(Point):
        def __iter__(self):
            yield self.y
            yield self.x

    both = Both(1, 2)

    def function(i, row, out):
        out[0] = int(Size.L) + i
        out[1], out[2] = both

    assert_like_python(launch, function)


def test_print(launch, capsys):
    class Shown(Point):
        def __str__(self):
            return f"<{self.x}|{self.y!r}>"

        def __repr__(self):
            return "shown"

        def __format__(self, spec):
            return f"{spec}:{self.x}"

    class Loud(enum.IntEnum):
        A = 1
        B = 2

        def __str__(self):
            return self.name.lower() * 2

    def talk(i):
        shown, rank, loud = Shown(i, "y"), RANKS[i], Loud(i % 2 + 1)
        print(shown, (shown,), Point(i, rank), f"{shown:wide} {shown!s} {i}", Shown(1, 2))
        print(rank, f"{rank!r}", Day(i), (Day(i), "a" if i else "b"), Mod7(i + 6), Poly(i))
        print(Loud.B, f"{Loud.B!s}", loud, (loud,), Bits(i))

    for i in range(3):
        talk(i)
    expected, helper = capsys.readouterr().out, nx.device_func(talk)

    @nx.kernel
    def kernel(item, a):
        for i in range(len(a)):
            helper(i)

    launch(kernel, nx.Range(1), np.zeros(3))
    assert capsys.readouterr().out == expected


class Checked(Point):
    def __init__(self, x, y):
        assert x < 3, "too far"

    def __len__(self):
        return self.y


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda i: Checked(i, 0).x, AssertionError, "too far"),
        (lambda i: len(Checked(0, -i)), ValueError, "__len__"),
        (lambda i: Day(i), ValueError, "3 is not a valid Day"),
        (lambda i: Access(8 * i).value, ValueError, "Access"),
        (lambda i: (V(i, i) * Point(i, i)).x, TypeError, r"unsupported operand|can't multiply"),
        (lambda i: Meters(i) + THREE.real, TypeError, r"unsupported operand"),
        (lambda i: V(i, i).z, AttributeError, "z"),
    ],
)
def test_raises_as_python(on_device, function, error, message):
    with pytest.raises(error, match=message):
        list(map(function, range(4)))
    helper = nx.device_func(function)

    @nx.kernel
    def kernel(item, a):
        a[0] = helper(item.get_id(0))

    with pytest.raises(error, match=message):
        on_device(kernel, nx.Range(4), np.zeros(1))


class Spy(Point):
    def __getattribute__(self, name):
        return 0


class Finalized(Point):
    def __del__(self):
        pass


class Stepper(Point):
    def __iter__(self):
        return self

    def __next__(self):
        return 0


class Lenient(enum.Enum):
    A = 1

    @classmethod
    def _missing_(cls, value):
        return cls.A


class Hooked(float):
    def __array_ufunc__(self, *args, **kwargs):
        return 0


class Noisy(enum.Enum):
    A = 1

    def draw(self):
        return random.random()


class Endless(Point):
    def __add__(self, other):
        return Endless(self.y, self.x) + other


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda item, i: Spy(i, i).x, r"Spy\.__getattribute__ cannot run"),
        (lambda item, i: Finalized(i, i).x, r"Finalized\.__del__ cannot run"),
        (lambda item, i: sum(Stepper(i, i)), r"Stepper\.__next__ cannot run"),
        (lambda item, i: Lenient(i).value, r"Lenient\._missing_ cannot run"),
        (lambda item, i: np.sin(Hooked(i)), r"Hooked\.__array_ufunc__ cannot run"),
        (lambda item, i: len(tuple(Access(i))), r"Access\.__iter__ cannot run"),
        # Without `i * i`, Python 3.12 copies what follows the choice into each branch.
        (
            lambda item, i: (THREE if i else 3) + 1 + i * i,
            r"Mod7 or int\w* .* Mod7\.__add__ may or may not",
        ),
        (lambda item, i: ~(Bits.A if i else 0) + i * i, r"Flag\.__invert__ may or may not"),
        (
            lambda item, i: isinstance(Day.MON if i else 0, Day) + i * i,
            r"isinstance\(\) may or may not",
        ),
        (lambda item, i: Noisy.A.draw(), r"random\(\) cannot run"),
        (lambda item, i: Endless(i, 1) + 1, r"__add__\(\) calls itself"),
        (
            lambda item, i: nx.kernel_api.reduce_over_group(
                item.get_group(), Mod7(i), operator.add
            ),
            r"Mod7\.__add__ cannot run on a device in a group algorithm",
        ),
    ],
)
def test_what_is_not_honoured_is_refused_by_name(on_device, function, cause):
    helper = nx.device_func(function)

    @nx.kernel
    def kernel(item, a):
        a[0] = helper(item, item.get_global_id(0))

    with pytest.raises(nx.CompileError, match=cause):
        on_device(kernel, nx.NdRange((2,), (2,)), np.zeros(1))
