"""Summaries of data: moments, extremes and histograms."""

import math

import numpy as np
import numpy as xp
from numba import prange

from benchmarks.offload.program import program


def _table(rng, rows, columns):
    return (rng.standard_normal((rows, columns)) + rng.random(columns),)


@program(_table, tiny=(13, 5), small=(211, 19), large=(10_007, 101))
def covariance(table):
    """The covariances of the columns, and their correlations."""
    rows = table.shape[0]
    centred = table - table.sum(axis=0) / rows
    products = centred.T @ centred / (rows - 1)
    spread = xp.sqrt(xp.diag(products))
    return products, products / spread[:, None] / spread


def _moments_in_numpy(table):
    mean = table.mean(axis=0)
    return mean, (table * table).mean(axis=0) - mean * mean


@program(
    _table,
    style="prange",
    in_numpy=_moments_in_numpy,
    tiny=(13, 5),
    small=(211, 19),
    large=(60_013, 19),
)
def column_moments(table):
    """Reductions on whole arrays."""
    rows, columns = table.shape
    sums = xp.zeros(columns)
    squares = xp.zeros(columns)
    for i in prange(rows):
        sums += table[i]
        squares += table[i] * table[i]
    mean = sums / rows
    return mean, squares / rows - mean * mean


def _readings(rng, n):
    readings = rng.standard_normal(n)
    readings[3::7] = np.nan
    return readings, np.uint8(1) << rng.integers(0, 6, n, np.uint8)


def _summary_in_numpy(readings, flags):
    valid = ~np.isnan(readings)
    kept = readings[valid]
    return kept.min(), kept.max(), kept.mean(), np.bitwise_or.reduce(flags[valid])


@program(
    _readings,
    style="prange",
    in_numpy=_summary_in_numpy,
    tiny=(29,),
    small=(4099,),
    large=(2_000_003,),
)
def summary(readings, flags):
    """Five reductions at once, which skip what is missing."""
    lowest, highest = math.inf, -math.inf
    total, count, seen = 0.0, 0, 0
    for i in prange(len(readings)):
        reading = readings[i]
        if math.isnan(reading):
            continue
        lowest = min(lowest, reading)
        highest = max(highest, reading)
        total += reading
        count += 1
        seen |= flags[i]
    return lowest, highest, total / count, seen


def _signal(rng, n):
    return rng.standard_normal(n) ** 3, 2.0


@program(_signal, tiny=(41,), small=(4099,), large=(1_000_003,))
def clip_outliers(signal, limit):
    score = (signal - signal.mean()) / signal.std()
    far = xp.abs(score) > limit
    signal[far] = signal[~far].mean()
    return far.sum()


def _detector(rng, n, bins):
    return *rng.standard_normal((2, n)), rng.random(n), bins


@program(_detector, tiny=(53, 4), small=(4099, 13), large=(1_000_003, 101))
def radial_profile(x, y, brightness, bins):
    radius = xp.sqrt(x * x + y * y)
    counts, _ = xp.histogram(radius, bins, (0.0, 3.0))
    light, _ = xp.histogram(radius, bins, (0.0, 3.0), weights=brightness)
    return counts, light / xp.maximum(counts, 1)


def _samples(rng, chunks, length, bins):
    return rng.random((chunks, length)) ** 2, bins


def _histogram_in_numpy(samples, bins):
    return np.bincount((samples.ravel() * bins).astype(int), minlength=bins)


@program(
    _samples,
    style="prange",
    in_numpy=_histogram_in_numpy,
    tiny=(3, 11, 5),
    small=(13, 311, 17),
    large=(251, 8009, 101),
)
def histogram(samples, bins):
    """Each chunk is counted in a row of its own, so no two iterations meet."""
    chunks, length = samples.shape
    counts = xp.zeros((chunks, bins), dtype=xp.int64)
    for chunk in prange(chunks):
        for k in range(length):
            counts[chunk, int(samples[chunk, k] * bins)] += 1
    return counts.sum(axis=0)


def _series(rng, n):
    return (rng.standard_normal(n, np.float32),)


def _median_in_numpy(series):
    out = series.copy()
    out[2:-2] = np.sort(np.lib.stride_tricks.sliding_window_view(series, 5))[:, 2]
    return out


@program(
    _series,
    style="prange",
    in_numpy=_median_in_numpy,
    tiny=(13,),
    small=(4099,),
    large=(1_000_003,),
)
def running_median(series):
    """Each iteration sorts a window in an array of its own."""
    out = series.copy()
    for i in prange(2, len(series) - 2):
        window = xp.empty(5, dtype=series.dtype)
        for k in range(5):
            place = k
            while place > 0 and window[place - 1] > series[i - 2 + k]:
                window[place] = window[place - 1]
                place -= 1
            window[place] = series[i - 2 + k]
        out[i] = window[2]
    return out
