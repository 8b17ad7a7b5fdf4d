"""Prints and errors show what Python would show, and where they come from."""

import enum
import re

import numpy as np
import pytest

import numba_ext as nx


class Colour(enum.Enum):
    RED, GREEN = 1, 2


def show(i, row, table):
    x, name = row[i] / 7, ("{0} %s", "it's é")[i % 2]
    print(f"{i:3d}|{x:8.3f}|{x:{i + 5}.{i}e}|{name!r:>10}|{name!a}|{{}}|{i:{'{'}>4}|{i > 0:3}")
    print(f"{np.float32(x)}|{Colour(1 + i):>12}|{complex(x, 1):.2f}|{(i or 0.5):.1f}")
    print(row, row[:0], f"{row.reshape(2, 3)[:, ::-1]!r}", (row[:i], i), row if i else None)
    print(table[i, :20], table[:, i:], f"{table[i:]!r}", [i, name], {"key": i})
    print(row / 4, f"{table[0, i:] > 1}")
    before = f"{row}"
    row[0] = 99
    print(before, row)


def test_prints_are_pythons(launch, capsys):
    helper = nx.device_func(show)

    @nx.kernel
    def kernel(item, rows, table):
        (i,) = item
        helper(i, rows[i], table)

    rows, table = np.arange(12).reshape(2, 6) ** 2, np.arange(3000, dtype="f4").reshape(10, -1) / 7
    for i, row in enumerate(rows.copy()):
        show(i, row, table)
    expected = capsys.readouterr().out
    launch(kernel, nx.Range(2), rows, table)
    assert sorted(capsys.readouterr().out.splitlines()) == sorted(expected.splitlines())


def test_errors_carry_formatted_text_and_arrays(launch, capsys):
    @nx.kernel
    def kernel(item, a, digits):
        (i,) = item
        assert a[i, 0] >= 0, f"row {i:02d} is {a[i]} {{}} {a[i, 0]:.{digits}f}"
        if a[i, 1] < 0:
            raise ValueError("bad", a[i], [i])

    a = np.ones((300, 80))
    a[7, 0] = -0.25
    with pytest.raises(AssertionError) as caught:
        launch(kernel, nx.Range(300), a, 1)
    assert caught.value.args == (f"row 07 is {a[7]} {{}} -0.2",)
    with pytest.raises(ValueError, match="Format specifier missing precision"):
        launch(kernel, nx.Range(300), a, -1)
    a[7, :2] = 0, -3
    with pytest.raises(ValueError, match="bad") as caught:
        launch(kernel, nx.Range(300), a, 1)
    assert str(caught.value) == str(ValueError("bad", a[7], [7]))
    assert not capsys.readouterr().out


def test_a_helper_may_return_any_value_early(launch, capsys):
    @nx.device_func
    def first(i, early, late):
        if i < 2:
            return early
        return late

    @nx.kernel
    def kernel(item, a):
        (i,) = item
        colour, number = Colour.RED if i else None, a[i] if i else None
        print(first(i, f"<{i}>", f"<{-i}>"), first(i, colour, colour), first(i, number, a[0]))

    launch(kernel, nx.Range(3), np.array([5, 6, 7]))
    lines = ["<-2> Colour.RED 5", "<0> None None", "<1> Colour.RED 6"]
    assert sorted(capsys.readouterr().out.splitlines()) == lines


def test_a_spec_that_fails_on_the_host_raises_after_the_earlier_lines(launch, capsys):
    @nx.kernel
    def kernel(item, a):
        for digits in a:
            print(f"{0.5:.{digits}f}")

    with pytest.raises(ValueError, match="Format specifier missing precision"):
        launch(kernel, nx.Range(1), np.array([1, -1]))
    launch(kernel, nx.Range(1), np.array([2]))
    assert capsys.readouterr().out == "0.5\n0.50\n"


@nx.device_func
def inner(a, k):
    return a[k]


@nx.device_func
def middle(a, k):
    return inner(a, k) + 1


@nx.device_func
def outer(a, k):
    return sum(middle(a, k) for _ in range(2))


@nx.kernel
def calling(item, a, k):
    a[0] = outer(a, k)


def lines_in(error):
    return [int(number) for number in re.findall(r"line (\d+)", str(error))]


CHAIN = [each.py_func.__code__.co_firstlineno + 2 for each in (inner, middle, outer, calling)]


def test_a_failure_in_a_helper_shows_the_chain_of_calls(launch):
    with pytest.raises(IndexError) as caught:
        launch(calling, nx.Range(1), np.zeros(2), 5)
    assert lines_in(caught.value) == CHAIN


def test_a_refusal_in_a_helper_shows_the_chain_of_calls(on_device):
    with pytest.raises(nx.CompileError, match="an index must be an integer") as caught:
        on_device(calling, nx.Range(1), np.zeros(2), 0.5)
    assert lines_in(caught.value) == CHAIN
