"""The CRC-32 of each record of bytes, by a table."""

import zlib

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, LENGTH = size(50_021, small=101, card=1_000_003), 83


def make_arrays(rng):
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = (table >> 1) ^ (table & 1) * np.uint32(0xEDB88320)
    return [table, rng.integers(256, size=(N, LENGTH), dtype=np.uint8), np.zeros(N, np.uint32)]


def reference(table, records, out):
    return [np.array([zlib.crc32(record) for record in records], np.uint32)]


def crc32(item, table, records, out):
    i = item.get_id(0)
    crc = 0xFFFFFFFF
    for k in range(records.shape[1]):
        crc = int(table[(crc ^ int(records[i, k])) & 255]) ^ (crc >> 8)
    out[i] = crc ^ 0xFFFFFFFF


OPENCL = """
kernel void run(global const uint *restrict table, global const uchar *restrict records,
                global uint *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    uint crc = ~0u;
    for (INDEX k = 0; k < LENGTH; k++)
        crc = table[(crc ^ records[i * LENGTH + k]) & 255] ^ (crc >> 8);
    out[i] = ~crc;
}
"""

_SIGNED_32_BITS = "warp", "taichi"
CASE = Case(
    make_arrays, reference, crc32, OPENCL, (N,), indices_from_data=True, not_for=_SIGNED_32_BITS
)
