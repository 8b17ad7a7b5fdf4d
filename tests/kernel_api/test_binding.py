"""Which parameter is the item, and how arguments bind."""

import collections
import math
import types

import pytest

from numba_ext import kernel_api as kapi
from numba_ext.kernel_api.binding import KernelSignature

Pair = collections.namedtuple("Pair", "first second")


def helper(func):
    return types.SimpleNamespace(py_func=func)


@helper
def position(scale, where):
    return where.get_id(0) * scale


@helper
def position_twice_removed(p):
    return position(1, where=p)


@helper
def first_of(array):
    return array[0]


@helper
def endless(p):
    return endless(p)


library = types.ModuleType("library")
library.position = position


def define(body, header="p, q, r=3"):
    """The parameter names give nothing away, and `k(1, 2)` fits with and without an item."""
    scope = dict(globals(), math=math, kapi=kapi)
    exec(f"def k({header}):\n " + body.replace("\n", "\n "), scope)
    return KernelSignature(scope["k"])


@pytest.mark.parametrize(
    "body",
    [
        "q[p.get_id(0)] = r",
        "q[0] = p.get_group().leader",
        "alias = p\nq[alias.get_global_id(0)] = r",
        "x = y = p\nq[y.get_id(0)] = r",
        "x, y = p, q\ny[x.get_id(0)] = r",
        "q[position(r, p)] = r",
        "q[position(r if r > 1 else -r, p)] = r",
        "q[position(r and q[0], p)] = r",
        "q[position(where=p, scale=math.floor(r))] = r",
        "q[library.position(r, p)] = r",
        "q[position_twice_removed(p)] = r",
        "f = position\nq[f(r, p)] = r",
        "def inner():\n return p.get_id(0)\nq[inner()] = r",
        "def inner(w, s=1):\n return w.get_id(0) + r\nq[inner(p)] = r",
        "for j in range(r):\n if 0 < j < r:\n  print(p)\n  q[position(j, p)] = r",
        "try:\n q[0] = 1\nexcept Exception as e:\n q[position(r, p)] = r",
    ],
)
def test_use_shows_an_item(body):
    signature = define(body)
    assert signature.bind((1, 2), {}) == (True, {"q": 1, "r": 2})
    with pytest.raises(TypeError, match=r"k\(\) takes from 1 to 2 .* but 3 were given.*'p'"):
        signature.bind((1, 2, 3), {})


@pytest.mark.parametrize(
    "body",
    [
        "p[0] = r",
        "p[0] += r",
        "q[0] = p",
        "q[p] = r",
        "q[0] = r * p",
        "q[0] = -p",
        "q[0] = p.shape[0]",
        "q[0] = p(r)",
        "q[0] = math.sqrt(p)",
        "q[0] = first_of(p)",
        "q[0] = q[1:p].size",
        "x, y = p",
        "if p:\n q[0] = r",
        "if p is None:\n q[0] = r",
        "for x in p:\n q[0] = x",
        "for j in range(p):\n q[j] = r",
        "kapi.PrivateArray(p, q.dtype)",
        "kapi.private.array(dtype=q.dtype, shape=p)",
        "def inner():\n return p[0]\nq[0] = inner()",
        "q[kapi.get_global_id(0)] = r",
    ],
)
def test_use_shows_data(body):
    signature = define(body)
    assert signature.bind((1, 2), {}) == (False, {"p": 1, "q": 2, "r": 3})
    with pytest.raises(TypeError, match=r"k\(\) missing 1 required positional argument: 'q'"):
        signature.bind((1,), {})


@pytest.mark.parametrize(
    "body", ["q[0] = r", "print(p)", "q[0] = r(p)", "endless(p)", "Pair(p, q)", "x = (p, q)"]
)
def test_without_evidence_only_an_unambiguous_call_binds(body):
    signature = define(body)
    assert signature.bind((1,), {}) == (True, {"q": 1, "r": 3})
    assert signature.bind((1, 2, 4), {}) == (False, {"p": 1, "q": 2, "r": 4})
    with pytest.raises(TypeError, match=r"'p' is the work-item.*annotate"):
        signature.bind((1, 2), {})


@pytest.mark.parametrize(
    ("first", "takes_item"),
    [
        ("item", True),
        ("_nd_item", True),
        ("p: kapi.Item", True),
        ("p: 'kapi.NdItem'", True),
        ("p: kapi.Item | kapi.NdItem", True),
        ("p: kapi.constexpr", False),
        ("item: int", False),
    ],
)
def test_an_unused_parameter_goes_by_annotation_then_name(first, takes_item):
    assert define("pass", f"{first}, q, r=3").bind((1, 2), {})[0] is takes_item


def test_a_helper_may_be_defined_after_the_kernel():
    def k(p, q, r=3):
        later(p)

    signature = KernelSignature(k)

    def later(w):
        return w.get_id(0)

    assert signature.takes_item


def test_every_kind_of_parameter_binds_in_order():
    signature = define("pass", "item, größe, /, b=2, *rest, c, d=4, **more")
    takes_item, values = signature.bind((1, 5, 6, 7), {"d": 9, "c": 8, "e": 0})
    assert takes_item
    assert list(values.items()) == [
        ("größe", 1),
        ("b", 5),
        ("rest", (6, 7)),
        ("c", 8),
        ("d", 9),
        ("more", {"e": 0}),
    ]
    assert define("pass", "item=None, a=1").bind((), {}) == (True, {"a": 1})
    assert define("pass", "item, /").bind((), {}) == (True, {})
    assert define("pass", "").bind((), {}) == (False, {})
    assert define("pass", "*rest").bind((1,), {}) == (False, {"rest": (1,)})


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "missing 1 required positional argument: 'a'"),
        ((1,), {}, "missing 1 required keyword-only argument: 'b'"),
        ((1,), {"a": 1, "b": 2}, "got multiple values for argument 'a'"),
        ((1,), {"b": 2, "item": 3}, "got an unexpected keyword argument 'item'"),
    ],
)
def test_a_wrong_call_gets_pythons_error(args, kwargs, message):
    with pytest.raises(TypeError, match=rf"k\(\) {message}"):
        define("pass", "item, a, *, b").bind(args, kwargs)
