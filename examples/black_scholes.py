"""Prices European call options. Python floats never widen float32 data, so no doubles are used."""

import math

import dpnp
import numpy as np

import numba_ext as nx


@nx.device_func
def normal_cdf(x):
    return 0.5 + 0.5 * math.erf(x / math.sqrt(2.0))


@nx.kernel
def black_scholes(item, price, strike, years, call, rate, volatility):
    i = item.get_id(0)
    spread = volatility * math.sqrt(years[i])
    d1 = (math.log(price[i] / strike[i]) + rate * years[i]) / spread + 0.5 * spread
    discounted = strike[i] * math.exp(-rate * years[i])
    call[i] = price[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)


def with_numpy(price, strike, years, rate, volatility):
    cdf = np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)
    d1 = (np.log(price / strike) + (rate + volatility**2 / 2) * years) / (volatility * years**0.5)
    d2 = d1 - volatility * years**0.5
    return price * cdf(d1) - strike * np.exp(-rate * years) * cdf(d2)


def main():
    count, rate, volatility = 10_000, 0.02, 0.3
    rng = np.random.default_rng(0)
    price, strike = rng.uniform(10, 50, (2, count)).astype(np.float32)
    years = rng.uniform(0.25, 2, count).astype(np.float32)

    inputs = [dpnp.asarray(array) for array in (price, strike, years)]
    call = dpnp.empty(count, dtype="float32")
    nx.call_kernel(black_scholes, nx.Range(count), *inputs, call, rate, volatility)

    expected = with_numpy(price, strike, years, rate, volatility)
    prices = dpnp.asnumpy(call)
    np.testing.assert_allclose(prices, expected, atol=1e-3)
    print(f"The mean price of {count} calls is {prices.mean():.2f}; each matches NumPy.")


if __name__ == "__main__":
    main()
