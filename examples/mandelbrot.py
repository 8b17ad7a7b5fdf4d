"""Draws the Mandelbrot set: python mandelbrot.py [FILE.png]. Needs Pillow."""

import argparse

import dpnp
import numpy as np
from PIL import Image

import numba_ext as nx

LIMIT = 100


@nx.kernel
def mandelbrot(item, plane, steps):
    i, j = item.get_id(0), item.get_id(1)
    z = c = plane[i, j]
    step = 0
    while step < LIMIT and z.real * z.real + z.imag * z.imag <= 4.0:
        z = z * z + c
        step += 1
    steps[i, j] = step


def with_numpy(plane):
    z, steps = plane.copy(), np.zeros(plane.shape, np.int32)
    for _ in range(LIMIT):
        inside = abs(z) <= 2
        z[inside] = z[inside] ** 2 + plane[inside]
        steps += inside
    return steps


def colour(steps):
    """Blue through to white as points take longer to escape, and black where they never do."""
    shade = np.where(steps < LIMIT, steps / LIMIT, 0)
    return (255 * shade[..., None] ** [1.0, 0.6, 0.3]).astype(np.uint8)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", default="mandelbrot.png")
    path = parser.parse_args().path

    y, x = np.ogrid[-1.2:1.2:600j, -2.2:1.0:800j]
    plane = (x + 1j * y).astype(np.complex64)
    on_device = dpnp.empty(plane.shape, dtype="int32")
    nx.call_kernel(mandelbrot, nx.Range(*plane.shape), dpnp.asarray(plane), on_device)
    steps = dpnp.asnumpy(on_device)

    # On the set's edge the iteration is chaotic, and the last bit of rounding changes the count.
    agreement = np.mean(steps == with_numpy(plane))
    assert agreement > 0.995, f"only {agreement:.2%} of the pixels agree with NumPy"
    Image.fromarray(colour(steps)).save(path)
    print(f"Wrote {path}, which matches NumPy in {agreement:.2%} of its pixels.")


if __name__ == "__main__":
    main()
