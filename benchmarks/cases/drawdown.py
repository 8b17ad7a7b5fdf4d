"""For each column of a table of prices, the greatest fall from an earlier peak."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

DAYS, N = size(757, small=37, card=757), size(3011, small=31, card=200_003)


def make_arrays(rng):
    prices = 100 + rng.standard_normal((DAYS, N)).cumsum(axis=0) / 3
    return [prices, np.zeros(N)]


def reference(prices, out):
    return [(1 - prices / np.maximum.accumulate(prices)).max(axis=0)]


def drawdown(item, prices, out):
    j = item.get_id(0)
    peak, worst = prices[0, j], 0.0
    for day in range(1, prices.shape[0]):
        if prices[day, j] > peak:
            peak = prices[day, j]
        else:
            worst = max(worst, 1.0 - prices[day, j] / peak)
    out[j] = worst


OPENCL = """
kernel void run(global const double *restrict prices, global double *restrict out) {
    INDEX j = get_global_id(0);
    GUARD(j >= N);
    double peak = prices[j], worst = 0;
    for (INDEX day = 1; day < DAYS; day++) {
        double price = prices[day * N + j], fall = 1 - price / peak;
        if (price > peak) peak = price;
        else worst = fall > worst ? fall : worst;
    }
    out[j] = worst;
}
"""

CASE = Case(make_arrays, reference, drawdown, OPENCL, (N,))
