"""Prices of European options: bound by log, exp and erf."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N = size(1_000_003, small=1009, card=16_000_057)
RATE, VOLATILITY = 0.02, 0.3
DRIFT = RATE + VOLATILITY**2 / 2
ROOT_HALF = math.sqrt(0.5)


def make_arrays(rng):
    price, strike = rng.uniform(10, 50, (2, N)).astype(np.float32)
    years = rng.uniform(0.25, 2, N).astype(np.float32)
    return [price, strike, years, np.zeros(N, np.float32), np.zeros(N, np.float32)]


def reference(price, strike, years, call, put):
    erf = np.vectorize(math.erf)
    spread = VOLATILITY * np.sqrt(years)
    d1 = (np.log(price / strike) + DRIFT * years) / spread
    n1, n2 = (0.5 + 0.5 * erf(d * ROOT_HALF) for d in (d1, d1 - spread))
    discounted = strike * np.exp(-RATE * years)
    return [price * n1 - discounted * n2, discounted * (1 - n2) - price * (1 - n1)]


def black_scholes(item, price, strike, years, call, put):
    i = item.get_id(0)
    spread = VOLATILITY * math.sqrt(years[i])
    d1 = (math.log(price[i] / strike[i]) + DRIFT * years[i]) / spread
    n1 = 0.5 + 0.5 * math.erf(d1 * ROOT_HALF)
    n2 = 0.5 + 0.5 * math.erf((d1 - spread) * ROOT_HALF)
    discounted = strike[i] * math.exp(-RATE * years[i])
    value = price[i] * n1 - discounted * n2
    call[i] = value
    put[i] = value - price[i] + discounted


OPENCL = """
kernel void run(global const float *restrict price, global const float *restrict strike,
                global const float *restrict years, global float *restrict call,
                global float *restrict put) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    float spread = VOLATILITY * sqrt(years[i]);
    float d1 = (log(price[i] / strike[i]) + DRIFT * years[i]) / spread;
    float n1 = 0.5f + 0.5f * erf(d1 * ROOT_HALF);
    float n2 = 0.5f + 0.5f * erf((d1 - spread) * ROOT_HALF);
    float discounted = strike[i] * exp(-RATE * years[i]);
    float value = price[i] * n1 - discounted * n2;
    call[i] = value;
    put[i] = value - price[i] + discounted;
}
"""

CASE = Case(make_arrays, reference, black_scholes, OPENCL, (N,))
