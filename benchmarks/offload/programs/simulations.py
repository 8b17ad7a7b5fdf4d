"""Particles, prices and fractals: much arithmetic for each element."""

import math

import numpy as np
import numpy as xp
from numba import prange

from benchmarks.offload.program import program

SOFTENING = 0.01


def _bodies(rng, n):
    return *rng.standard_normal((2, n, 3)), rng.random(n) / n, 0.05


@program(_bodies, tiny=(7,), small=(61,), large=(1009,))
def nbody(position, velocity, mass, dt):
    """One step, which returns the kinetic energy."""
    offset = position[None, :, :] - position[:, None, :]
    square = (offset * offset).sum(axis=2) + SOFTENING
    pull = mass / (square * xp.sqrt(square))
    velocity += dt * (pull[:, :, None] * offset).sum(axis=1)
    position += dt * velocity
    return 0.5 * xp.sum(mass * (velocity**2).sum(axis=1))


@program(_bodies, style="prange", in_numpy=nbody, tiny=(5,), small=(61,), large=(1009,))
def nbody_loops(position, velocity, mass, dt):
    n = len(mass)
    for i in prange(n):
        ax = ay = az = 0.0
        for j in range(n):
            dx = position[j, 0] - position[i, 0]
            dy = position[j, 1] - position[i, 1]
            dz = position[j, 2] - position[i, 2]
            square = dx * dx + dy * dy + dz * dz + SOFTENING
            pull = mass[j] / (square * math.sqrt(square))
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        velocity[i, 0] += dt * ax
        velocity[i, 1] += dt * ay
        velocity[i, 2] += dt * az
    energy = 0.0
    for i in prange(n):
        for d in range(3):
            position[i, d] += dt * velocity[i, d]
            energy += 0.5 * mass[i] * velocity[i, d] ** 2
    return energy


def _options(rng, n):
    spot, strike, years = rng.random((3, n), np.float32)
    return 40 + 20 * spot, 40 + 20 * strike, 0.5 + years, 0.03, 0.25


def _normal_cdf(x):
    """Abramowitz and Stegun's formula 26.2.16, since NumPy has no `erf`."""
    t = 1 / (1 + 0.33267 * xp.abs(x))
    density = 0.3989422804 * xp.exp(-0.5 * x * x)
    tail = density * t * (0.4361836 + t * (-0.1201676 + t * 0.937298))
    return xp.where(x < 0, tail, 1 - tail)


@program(_options, tiny=(37,), small=(4099,), large=(1_000_003,))
def black_scholes(spot, strike, years, rate, volatility):
    spread = volatility * xp.sqrt(years)
    discounted = strike * xp.exp(-rate * years)
    above = xp.log(spot / discounted) / spread + 0.5 * spread
    below = above - spread
    call = spot * _normal_cdf(above) - discounted * _normal_cdf(below)
    put = call - spot + discounted
    return call, put


def _shocks(rng, paths, days):
    return rng.standard_normal((paths, days)), 50.0, 49.0, 0.02


def _asian_in_numpy(shocks, spot, strike, volatility):
    prices = spot * np.exp(volatility * shocks - volatility**2 / 2).cumprod(axis=1)
    payoff = np.maximum(prices.mean(axis=1) - strike, 0)
    return payoff.mean(), payoff.std()


def _growth(shock, volatility):
    return math.exp(volatility * shock - 0.5 * volatility * volatility)


@program(
    _shocks,
    style="prange",
    in_numpy=_asian_in_numpy,
    tiny=(11, 5),
    small=(311, 13),
    large=(50_021, 23),
)
def asian_option(shocks, spot, strike, volatility):
    """The mean and the deviation of a payoff, by Monte Carlo."""
    paths, days = shocks.shape
    total = squares = 0.0
    for path in prange(paths):
        price, average = spot, 0.0
        for day in range(days):
            price *= _growth(shocks[path, day], volatility)
            average += price / days
        payoff = max(average - strike, 0.0)
        total += payoff
        squares += payoff * payoff
    mean = total / paths
    return mean, math.sqrt(squares / paths - mean * mean)


def _darts(rng, n):
    return (rng.random(2 * n),)


def _pi_in_numpy(darts):
    return 4 * np.mean(darts[::2] ** 2 + darts[1::2] ** 2 < 1)


@program(
    _darts, style="prange", in_numpy=_pi_in_numpy, tiny=(37,), small=(4099,), large=(2_000_003,)
)
def monte_carlo_pi(darts):
    hits = 0
    for i in prange(0, len(darts), 2):
        if darts[i] ** 2 + darts[i + 1] ** 2 < 1:
            hits += 1
    return 8 * hits / len(darts)


def _plane(rng, rows, columns, steps):
    return np.linspace(-2.03, 0.61, columns), np.linspace(-1.13, 1.19, rows), steps


@program(_plane, tiny=(5, 7, 6), small=(61, 67, 5), large=(1009, 1013, 2))
def mandelbrot(xs, ys, steps):
    c = xs + 1j * ys[:, None]
    z = xp.zeros_like(c)
    counts = xp.zeros(c.shape, dtype=xp.int32)
    for _ in range(steps):
        inside = z.real**2 + z.imag**2 < 4
        z[inside] = z[inside] * z[inside] + c[inside]
        counts[inside] += 1
    return counts


@program(
    _plane,
    style="prange",
    in_numpy=mandelbrot,
    tiny=(5, 7, 6),
    small=(61, 67, 16),
    large=(1009, 1013, 16),
)
def mandelbrot_loops(xs, ys, steps):
    counts = xp.empty((len(ys), len(xs)), dtype=xp.int32)
    for i in prange(len(ys)):
        for j in prange(len(xs)):
            x = y = 0.0
            count = 0
            while count < steps and x * x + y * y < 4:
                x, y = x * x - y * y + xs[j], 2 * x * y + ys[i]
                count += 1
            counts[i, j] = count
    return counts
