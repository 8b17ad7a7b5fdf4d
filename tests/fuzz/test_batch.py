import pytest

from tests.fuzz.compare import check


@pytest.mark.parametrize("seed", range(100))
def test_the_device_agrees_with_the_simulator(seed):
    check(seed)
