"""The mean of the embeddings of each sentence's words, with -1 for padding."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, LENGTH = size(10_007, small=31, card=60_013), 23
WORDS, DIMS = size(20_011, small=101, card=200_003), 101


def make_arrays(rng):
    words = rng.integers(WORDS, size=(N, LENGTH))
    words[np.arange(LENGTH) >= rng.integers(5, LENGTH + 1, (N, 1))] = -1
    return [rng.random((WORDS, DIMS), np.float32), words, np.zeros((N, DIMS), np.float32)]


def reference(table, words, out):
    total = sum(table[column] * (column >= 0)[:, None] for column in words.T)
    return [total / (words >= 0).sum(axis=1, keepdims=True)]


def embedding_bag(item, table, words, out):
    i, d = item.get_id(0), item.get_id(1)
    total, count = 0.0, 0
    for k in range(words.shape[1]):
        if words[i, k] < 0:
            break
        total += table[words[i, k], d]
        count += 1
    out[i, d] = total / count


OPENCL = """
kernel void run(global const float *restrict table, global const long *restrict words,
                global float *restrict out) {
    INDEX i = get_global_id(1), d = get_global_id(0);
    GUARD(i >= N || d >= DIMS);
    float total = 0;
    int count = 0;
    for (INDEX k = 0; k < LENGTH && words[i * LENGTH + k] >= 0; k++, count++)
        total += table[words[i * LENGTH + k] * DIMS + d];
    out[i * DIMS + d] = total / count;
}
"""

CASE = Case(make_arrays, reference, embedding_bag, OPENCL, (N, DIMS), indices_from_data=True)
