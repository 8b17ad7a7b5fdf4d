"""The kernels' translations for the peers, and the check that they all must pass."""

import numpy as np
import pytest

from benchmarks.case import check_outputs
from benchmarks.translate import source, to_njit
from tests.benchmarks.scales import cases_at

CASES = cases_at("small")


@pytest.mark.parametrize("name", CASES)
def test_the_loop_nest_gives_numpys_results_as_plain_python(name):
    case = CASES[name]
    arrays = case.arrays()
    expected = case.reference(*arrays)
    (case.parallel_loop or to_njit.loop_nest(case, arrays))(*arrays)
    check_outputs(name, arrays, expected, case.may_differ)


def test_a_peer_gets_constant_sizes_and_the_datas_precision():
    case = CASES["fir"]
    lines = source.text(source.specialised(case, case.arrays())).splitlines()
    assert lines[2:4] == ["    total = np.float32(0.0)", "    for k in range(63):"]


@pytest.mark.parametrize("wrong", [1.001, np.nan])
def test_one_wrong_output_fails_the_check(wrong):
    actual = np.ones(1000, np.float32)
    actual[7] = wrong
    with pytest.raises(AssertionError, match="peer: 1 of 1000 outputs differ"):
        check_outputs("peer", [actual], [np.ones(1000)])
