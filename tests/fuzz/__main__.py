"""Fuzz the compiler: `python -m tests.fuzz FIRST STOP` runs those seeds, `--show` prints them."""

import argparse
import multiprocessing
import sys

from tests import device
from tests.fuzz import compare, fusion

PATIENCE_SECONDS = 120
# A driver keeps memory for each kernel that it has built.
SEEDS_PER_PROCESS = 250


def _outcomes(check, seeds):
    """Each seed with its fault or None. A crash or a hang costs only the seed that caused it."""
    context = multiprocessing.get_context("spawn")
    while seeds:
        receiver, sender = context.Pipe(duplex=False)
        batch = seeds[:SEEDS_PER_PROCESS]
        worker = context.Process(target=compare.check_each, args=(check, batch, sender))
        worker.start()
        sender.close()
        for seed in batch:
            seeds = seeds[1:]
            try:
                if not receiver.poll(PATIENCE_SECONDS):
                    raise TimeoutError
                yield seed, receiver.recv()
            except (EOFError, TimeoutError) as error:
                yield seed, "the process died" if isinstance(error, EOFError) else "it hangs"
                worker.kill()
                break
        worker.join()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int, nargs="?", help="by default, the seed after the first")
    parser.add_argument("--show", action="store_true", help="print the kernels, and run nothing")
    parser.add_argument("--schedules", action="store_true", help="only the seeds that test those")
    parser.add_argument("--fusion", action="store_true", help="array statements under dpjit")
    device.add_option(parser.add_argument)
    options = parser.parse_args()
    seeds = range(options.first, options.stop or options.first + 1)
    grammar = fusion if options.fusion else compare
    if options.schedules:
        seeds = list(filter(compare.is_scheduled, seeds))
    if options.show:
        for seed in seeds:
            print(f"# seed {seed}\n{grammar.source_of(seed)}")
        return 0
    device.choose(options.device)
    if reason := device.missing_part():
        parser.error(reason)
    faults = []
    for count, (seed, fault) in enumerate(_outcomes(grammar.check, seeds), 1):
        if fault:
            faults.append(seed)
            print(f"seed {seed}: {fault}", flush=True)
        if count % 100 == 0 or count == len(seeds):
            print(f"{count} of {len(seeds)} kernels, {len(faults)} faults", flush=True)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
