"""Ranges and local accessors, as they are made on the host."""

import copy
import pickle

import numba
import numpy as np
import pytest

from numba_ext.kernel_api import LocalAccessor, NdRange, Range


def test_range():
    r = Range(np.int32(4), dim1=np.uint64(2**40))
    assert r == (4, 2**40)
    assert [type(size) for size in r] == [int, int]
    assert (r.ndim, r.size(), r.get(1), r.dim0, r.dim1, r.dim2) == (2, 2**42, 2**40, 4, 2**40, -1)
    assert (Range(0).size(), Range(2**63 - 1).dim1, Range(1, 2, 3).dim2) == (0, -1, 3)


def test_nd_range():
    r = NdRange([8, np.int64(6)], Range(4, 3))
    assert (r.global_range, r.local_range) == (r.get_global_range(), r.get_local_range())
    assert (r.global_range.size(), r.local_range.size()) == (48, 12)
    assert len({r, NdRange((8, 6), (4, 3)), NdRange((8, 6), (4, 2))}) == 2
    assert NdRange(8, 4) == NdRange(np.array([8]), (4,)) != (8, 4)
    with pytest.raises(AttributeError):
        r.global_range = Range(1, 1)


@pytest.mark.parametrize("dtype", [np.float32, "f4", np.dtype("float32"), numba.float32])
def test_local_accessor(dtype):
    accessor = LocalAccessor([2, np.int8(3)], dtype)
    assert (accessor.shape, accessor.dtype) == ((2, 3), np.float32)
    assert LocalAccessor(shape=5, dtype=numba.boolean).dtype == np.bool_


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("Range(-3)", ValueError, "negative, but is -3"),
        ("Range(4, -3)", ValueError, "negative, but is -3"),
        ("Range(2**63)", ValueError, str(2**63)),
        ("Range(2**21, 2**21, 2**21)", ValueError, "2097152.*multiply"),
        ("Range(2.0)", TypeError, "integer, not 2.0"),
        ("Range(1, True)", TypeError, "bool True"),
        ("Range(np.True_)", TypeError, "bool True"),
        ("Range(1, None, 3)", TypeError, "not None"),
        ("Range((4, 5))", TypeError, r"not \(4, 5\)"),
        ("NdRange((4, 4), (2,))", ValueError, r"\(4, 4\).*\(2,\).*dimensions"),
        ("NdRange((4,), (0,))", ValueError, r"\(0,\) must not be zero"),
        ("NdRange((4, 10), (2, 3))", ValueError, r"\(2, 3\) does not divide.*\(4, 10\)"),
        ("NdRange((), ())", ValueError, "one to three"),
        ("NdRange((1,) * 4, (1,) * 4)", ValueError, "one to three"),
        ("NdRange((4, None), (2,))", TypeError, "None"),
        ("NdRange('4', 2)", TypeError, "not '4'"),
        ("LocalAccessor(-1, 'f4')", ValueError, "negative, but is -1"),
        ("LocalAccessor((2, 1.5), 'f4')", TypeError, "not 1.5"),
        ("LocalAccessor(2, 'nonsense')", TypeError, "nonsense"),
        ("LocalAccessor(2, object)", TypeError, "not object"),
        ("LocalAccessor(2, 'f4')[0]", TypeError, "only inside a kernel"),
    ],
)
def test_bad_input(source, error, message):
    with pytest.raises(error, match=message):
        eval(source)


@pytest.mark.parametrize(
    "source", ["Range(3)", "Range(3, 4, 5)", "NdRange((8,), (4,))", "LocalAccessor((2,), 'int8')"]
)
def test_repr_and_pickle(source):
    value = eval(source)
    assert repr(pickle.loads(pickle.dumps(value))) == repr(copy.deepcopy(value)) == source
