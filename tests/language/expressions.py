"""Evaluate many expressions in one kernel, and compare numbers to within some ULP."""

import cmath
import itertools
import math
import operator

import dpnp
import dpnp.scipy.special
import numpy as np

import numba_ext as nx


@nx.device_func
def kind_of(x):
    """A number that tells types apart, Python's floats from NumPy's too."""
    is_python = type(x) is float or type(x) is complex
    return 1000 * is_python + 100 * "biufc".index(x.dtype.kind) + x.dtype.itemsize


SCOPE = {"math": math, "cmath": cmath, "np": np, "dpnp": dpnp, "special": dpnp.scipy.special}
SCOPE |= {"operator": operator, "kind_of": kind_of}


def kernel_of(expressions, prelude="x, y = xs[i], ys[i]", parameters="xs, ys", **options):
    lines = [f"def evaluate(item, out, {parameters}):", "i = item.get_id(0)", prelude]
    lines += [f"out[{k}, i] = {each}" for k, each in enumerate(expressions)]
    scope = dict(SCOPE)
    exec("\n    ".join(lines), scope)
    return nx.kernel(**options)(scope["evaluate"])


def evaluate(launch, expressions, xs, ys, dtype=None, **options):
    """A row of results for each expression in `x` and `y`."""
    out = np.zeros((len(expressions), len(xs)), dtype or xs.dtype)
    launch(kernel_of(expressions, **options), nx.Range(len(xs)), out, xs, ys)
    return dict(zip(expressions, out, strict=True))


def on_host(expression, x, y=None):
    with np.errstate(all="ignore"):
        return eval(expression, SCOPE, {"x": x, "y": y})


def program_of(kernel):
    (variant,) = kernel._by_signature().values()
    return variant.program


def edges(dtype):
    """NaN, and with both signs: zero, subnormal numbers, the extremes and infinity."""
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny / 4, info.tiny, info.max, np.inf]
    return np.array([np.nan, *sizes, *(-float(each) for each in sizes)], dtype)


def floats(dtype, *sizes):
    return np.concatenate([edges(dtype), np.array(sizes, dtype), -np.array(sizes, dtype)])


def pairs(values):
    return tuple(map(np.array, zip(*itertools.product(values, values), strict=True)))


def complexes(real, imag):
    out = np.empty(len(real), np.result_type(real, np.complex64))
    out.real, out.imag = real, imag
    return out


def differing(actual, expected, ulps, signed_zeros=True, scale=None):
    """Where two arrays of floats differ. The ULP are those of `scale`, or else of `expected`."""
    with np.errstate(all="ignore"):
        expected = np.asarray(expected).astype(actual.dtype)
        size = np.minimum(abs(expected if scale is None else scale), np.finfo(actual.dtype).max / 2)
        near = abs(actual - expected) <= ulps * np.spacing(size.astype(actual.dtype))
    agree = near | (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    if signed_zeros:
        agree &= (actual != 0) | (expected != 0) | (np.signbit(actual) == np.signbit(expected))
    return ~agree


def assert_none(faults):
    """`faults` has, for each expression, a mask and the arrays to show where it is set."""
    lines = [
        f"{expression}, {mask.sum()} times: {[tuple(a[k].item() for a in shown) for k in where]}"
        for expression, (mask, *shown) in faults.items()
        if len(where := np.flatnonzero(mask)[:4])
    ]
    assert not lines, "\n".join(lines)
