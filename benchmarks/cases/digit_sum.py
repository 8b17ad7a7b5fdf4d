"""The sum of the decimal digits of each number."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N = size(500_009, small=1009, card=30_000_001)


def make_arrays(rng):
    return [rng.integers(10**9, size=N, dtype=np.int32), np.zeros(N, np.int32)]


def reference(numbers, sums):
    return [sum(numbers // 10**place % 10 for place in range(9))]


def digit_sum(item, numbers, sums):
    i = item.get_id(0)
    number, total = numbers[i], 0
    while number > 0:
        total += number % 10
        number //= 10
    sums[i] = total


OPENCL = """
kernel void run(global const int *restrict numbers, global int *restrict sums) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    int total = 0;
    for (int number = numbers[i]; number > 0; number /= 10)
        total += number % 10;
    sums[i] = total;
}
"""

CASE = Case(make_arrays, reference, digit_sum, OPENCL, (N,))
