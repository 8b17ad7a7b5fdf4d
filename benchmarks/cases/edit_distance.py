"""The edit distance from each word to one query, with a row of the table in a private array."""

import numpy as np

from benchmarks.case import Case, kapi
from benchmarks.sizes import size

N, LENGTH, QUERY = size(50_021, small=101, card=2_000_003), 19, 17


def make_arrays(rng):
    words = rng.integers(4, size=(N, LENGTH), dtype=np.uint8)
    return [words, words[0, :QUERY].copy(), np.zeros(N, np.int32)]


def reference(words, query, out):
    row = [np.full(N, k) for k in range(QUERY + 1)]
    for j in range(LENGTH):
        above, row = row, [np.full(N, j + 1)]
        for k in range(QUERY):
            changed = above[k] + (words[:, j] != query[k])
            row.append(np.minimum(changed, np.minimum(row[k], above[k + 1]) + 1))
    return [row[QUERY]]


def edit_distance(item, words, query, out):
    i = item.get_id(0)
    row = kapi.PrivateArray(QUERY + 1, out.dtype)
    for k in range(len(query) + 1):
        row[k] = k
    for j in range(words.shape[1]):
        diagonal = row[0]
        row[0] = j + 1
        for k in range(len(query)):
            changed = diagonal + (words[i, j] != query[k])
            diagonal = row[k + 1]
            row[k + 1] = min(changed, min(row[k], diagonal) + 1)
    out[i] = row[len(query)]


OPENCL = """
kernel void run(global const uchar *restrict words, global const uchar *restrict query,
                global int *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    int row[QUERY + 1];
    for (int k = 0; k <= QUERY; k++)
        row[k] = k;
    for (int j = 0; j < LENGTH; j++) {
        int diagonal = row[0];
        row[0] = j + 1;
        for (int k = 0; k < QUERY; k++) {
            int changed = diagonal + (words[i * LENGTH + j] != query[k]);
            diagonal = row[k + 1];
            row[k + 1] = min(changed, min(row[k], diagonal) + 1);
        }
    }
    out[i] = row[QUERY];
}
"""

CASE = Case(make_arrays, reference, edit_distance, OPENCL, (N,))
