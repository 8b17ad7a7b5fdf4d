"""Turns an image about its centre, taking the nearest pixel, and black from outside it."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

HEIGHT, WIDTH = size(1013, small=31, card=8191), size(1409, small=37, card=8209)
COSINE, SINE = 0.875, 0.5  # With few bits, so that every contestant takes the same pixels.


def make_arrays(rng):
    image = rng.random((HEIGHT, WIDTH), np.float32)
    return [image, np.array([COSINE, SINE], np.float32), np.zeros_like(image)]


def reference(image, turn, out):
    i, j = np.ogrid[:HEIGHT, :WIDTH]
    y = COSINE * (i - HEIGHT // 2) - SINE * (j - WIDTH // 2) + HEIGHT // 2
    x = SINE * (i - HEIGHT // 2) + COSINE * (j - WIDTH // 2) + WIDTH // 2
    inside = (y >= 0) & (y < HEIGHT) & (x >= 0) & (x < WIDTH)
    return [inside * image[y.astype(int) % HEIGHT, x.astype(int) % WIDTH]]


def rotate(item, image, turn, out):
    i, j = item.get_id(0), item.get_id(1)
    down, along = i - image.shape[0] // 2, j - image.shape[1] // 2
    y = turn[0] * down - turn[1] * along + image.shape[0] // 2
    x = turn[1] * down + turn[0] * along + image.shape[1] // 2
    if y >= 0.0 and y < image.shape[0] and x >= 0.0 and x < image.shape[1]:
        out[i, j] = image[int(y), int(x)]
    else:
        out[i, j] = 0.0


OPENCL = """
kernel void run(global const float *restrict image, global const float *restrict turn,
                global float *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= HEIGHT || j >= WIDTH);
    int down = i - HEIGHT / 2, along = j - WIDTH / 2;
    float y = turn[0] * down - turn[1] * along + HEIGHT / 2;
    float x = turn[1] * down + turn[0] * along + WIDTH / 2;
    if (y >= 0 && y < HEIGHT && x >= 0 && x < WIDTH)
        out[i * WIDTH + j] = image[(int)y * WIDTH + (int)x];
    else
        out[i * WIDTH + j] = 0;
}
"""

# Warp does not mix integers with floats.
CASE = Case(
    make_arrays,
    reference,
    rotate,
    OPENCL,
    (HEIGHT, WIDTH),
    indices_from_data=True,
    not_for=["warp"],
)
