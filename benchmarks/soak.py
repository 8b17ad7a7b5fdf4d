"""Launches a million kernels, and fails if memory, descriptors or child processes grow."""

import argparse
import gc
import sys
from typing import NamedTuple

import dpnp
import psutil

import numba_ext as nx

BATCHES = 10
ASYNC_CHAIN = 100
# The allocators settle within this. A leak of 16 bytes a launch exceeds it in a million launches.
MEMORY_ALLOWANCE = 8 * 2**20


class Usage(NamedTuple):
    memory: int
    descriptors: int
    children: int

    @classmethod
    def now(cls) -> "Usage":
        gc.collect()
        process = psutil.Process()
        return cls(process.memory_info().rss, process.num_fds(), len(process.children(True)))


@nx.kernel
def count(item, counts, slots, step: nx.constexpr):
    # An index from data keeps its check, so each launch also carries an error report.
    counts[slots[item.get_id(0)]] += step


def launch_batch(counts: dpnp.ndarray, slots: dpnp.ndarray, chains: int) -> None:
    """Each launch gets a new view, so an argument that is kept alive shows as growth."""
    space = nx.Range(slots.size)
    for _ in range(chains):
        for _ in range(ASYNC_CHAIN):
            nx.call_kernel(count, space, counts[:], slots, 1)
        events = []
        for _ in range(ASYNC_CHAIN):
            _, done = nx.call_kernel_async(count, space, events, counts[:], slots, 1)
            events = [done]
        nx.synchronize()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--launches", type=int, default=1_000_000, help="half are asynchronous")
    chains = max(1, parser.parse_args().launches // (BATCHES * 2 * ASYNC_CHAIN))
    per_batch = chains * 2 * ASYNC_CHAIN
    counts, slots = dpnp.zeros(64, dtype="int64"), dpnp.arange(64)

    launch_batch(counts, slots, chains)  # Compiles, and fills the driver's pools.
    counts[:] = 0
    first = last = Usage.now()
    print("  launches  memory (MiB)  descriptors  children")
    for batch in range(BATCHES + 1):
        if batch:
            launch_batch(counts, slots, chains)
            last = Usage.now()
        row = f"{last.memory / 2**20:13.1f} {last.descriptors:12} {last.children:9}"
        print(f"{batch * per_batch:10,} {row}", flush=True)

    if (dpnp.asnumpy(counts) != BATCHES * per_batch).any():
        sys.exit(f"Launches were lost: counted {counts.min()} of {BATCHES * per_batch}.")
    limits = first._replace(memory=first.memory + MEMORY_ALLOWANCE)
    grown = [name for name in Usage._fields if getattr(last, name) > getattr(limits, name)]
    if grown:
        sys.exit(f"Grew: {', '.join(grown)}.")
    print("Memory, descriptors and child processes stayed flat.")


if __name__ == "__main__":
    main()
