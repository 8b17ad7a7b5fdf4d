"""Discrete Fourier transforms of many short signals, from a table of the roots of unity."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

SIGNALS, N = size(53, small=5, card=4099), size(211, small=31, card=211)


def make_arrays(rng):
    roots = np.exp(-2j * np.pi * np.arange(N) / N).astype(np.complex64)
    x = rng.random((SIGNALS, N), np.float32)
    return [x, roots.real.copy(), roots.imag.copy(), np.zeros_like(x)]


def reference(x, cosines, sines, power):
    return [abs(np.fft.fft(x.astype(float))) ** 2]


def dft(item, x, cosines, sines, power):
    s, k = item.get_id(0), item.get_id(1)
    real, imaginary = 0.0, 0.0
    for t in range(x.shape[1]):
        turn = k * t % len(cosines)
        real += x[s, t] * cosines[turn]
        imaginary += x[s, t] * sines[turn]
    power[s, k] = real * real + imaginary * imaginary


OPENCL = """
kernel void run(global const float *restrict x, global const float *restrict cosines,
                global const float *restrict sines, global float *restrict power) {
    INDEX s = get_global_id(1), k = get_global_id(0);
    GUARD(s >= SIGNALS || k >= N);
    float real = 0, imaginary = 0;
    for (INDEX t = 0; t < N; t++) {
        INDEX turn = k * t % N;
        real += x[s * N + t] * cosines[turn];
        imaginary += x[s * N + t] * sines[turn];
    }
    power[s * N + k] = real * real + imaginary * imaginary;
}
"""

CASE = Case(make_arrays, reference, dft, OPENCL, (SIGNALS, N))
