"""Run a random kernel on the device and in the simulator, and compare."""

import linecache
import math
import re
import traceback
from contextlib import nullcontext

import numpy as np

import numba_ext as nx
from tests.device import to_host, xp
from tests.fuzz import arrays, barriers, groups, loops, programs, proofs, schedules
from tests.fuzz.grammar import View


def generate(seed):
    if _shares_data(seed):
        return schedules.generate(seed)
    return (proofs, groups, programs, proofs, programs, programs)[seed % 6].generate(seed)


def _shares_data(seed):
    return seed % 24 == 16


def is_scheduled(seed):
    return _shares_data(seed) or seed % 24 in (3, 5)


def _has_barriers(seed):
    return seed % 24 == 22


def _has_whole_arrays(seed):
    return seed % 24 == 10


def _has_loops(seed):
    return seed % 24 in (2, 9, 14)


def source_of(seed):
    if _has_loops(seed):
        return loops.source_of(seed)
    if _has_whole_arrays(seed):
        return arrays.source_of(seed)
    return barriers.sources(seed)[0] if _has_barriers(seed) else generate(seed).source


def check(seed):
    """Raises if the device and the oracle disagree on this seed's kernel."""
    if _has_barriers(seed) or _has_whole_arrays(seed) or _has_loops(seed):
        (barriers if _has_barriers(seed) else loops if _has_loops(seed) else arrays).check(seed)
        return
    source, launches = generate(seed)
    file, namespace = f"<seed {seed}>", {"__name__": "fuzzed"}
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), namespace)
    kernel = nx.kernel(namespace["kernel"])
    reference = namespace.get("reference", kernel)
    for extents, arguments, group in launches:
        space = nx.NdRange(extents, group) if group else nx.Range(*extents)
        arguments = np.zeros(math.prod(extents), np.int8), *arguments
        expected, failures = _simulate(reference, space, arguments)
        with schedules.random_schedules(seed) if is_scheduled(seed) else nullcontext():
            actual, error = _run(kernel, space, arguments)
        if _shares_data(seed) and not failures:  # A light launch has no schedule.
            _compare_memory(
                arguments, actual, _run(nx.kernel(kernel.py_func), space, arguments)[0], False
            )
        _compare_errors(error, failures, extents)
        # A failure stops the whole group at its next barrier.
        stopped = failures and groups.BARRIER in source
        is_uncertain = stopped or any(map(_overflowed, failures.values()))
        _compare_memory(arguments, actual, expected, is_uncertain)
    del linecache.cache[file]


def check_each(check, seeds, connection):
    for seed in seeds:
        try:
            check(seed)
        except Exception as error:
            connection.send("".join(traceback.format_exception(error, limit=-2)))
        else:
            connection.send(None)


def _place(arguments, copy):
    """A copy of each whole buffer, and the arguments that view those."""
    buffers, placed = {}, list(arguments)
    for position, each in enumerate(arguments):
        if isinstance(each, View):
            buffers[position] = copy(each.buffer)
            placed[position] = buffers[position][each.where]
        elif isinstance(each, np.ndarray):
            buffers[position] = placed[position] = copy(each)
    return buffers, placed


def _simulate(kernel, space, arguments):
    """As on a device, an item that fails does not stop the others."""
    failures = {}

    def surviving(item: nx.kernel_api.Item, *args):
        try:
            kernel(item, *args)
        except Exception as error:
            is_grouped = isinstance(space, nx.NdRange)
            failures[item.get_global_linear_id() if is_grouped else item.get_linear_id()] = error

    buffers, placed = _place(arguments, np.copy)
    nx.kernel_api.call_kernel(surviving, space, *placed)
    return buffers, failures


def _run(kernel, space, arguments):
    buffers, placed = _place(arguments, xp.asarray)
    failure = None
    kernel.warmup(space, *placed)
    try:
        nx.call_kernel(kernel, space, *placed)
    except Exception as error:
        failure = error
    return {position: to_host(each) for position, each in buffers.items()}, failure


def _overflowed(error):
    """The device goes on with such an index if a guard has shown its wrapped value in bounds."""
    return "beyond 64 bits" in str(error)


def _compare_errors(error, failures, extents):
    if error is None:
        missed = {item: each for item, each in failures.items() if not _overflowed(each)}
        assert not missed, f"only the simulator raises: {next(iter(missed.items()))!r}"
        return
    report = " ".join([str(error), *getattr(error, "__notes__", ())])
    if not (ids := re.search(r"work-item \((.*?),?\)", report)):
        raise error
    expected = failures.get(np.ravel_multi_index([*map(int, ids[1].split(","))], extents))
    agree = type(error) is type(expected) or _overflowed(expected)
    assert agree, f"the device raises {error!r}, the simulator {expected!r}"


def _compare_memory(arguments, actual, expected, is_uncertain):
    for position, buffer in actual.items():
        if is_uncertain and isinstance(view := arguments[position], View):
            buffer[view.where] = expected[position][view.where]  # Only the canaries are certain.
        elif is_uncertain:
            continue
        np.testing.assert_array_equal(buffer, expected[position], f"argument {position}")
