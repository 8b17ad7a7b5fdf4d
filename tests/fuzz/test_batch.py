import pytest

from tests.fuzz.compare import check


# In 405915, Intel's CPU driver reads a private array at -1 as if that were 2**32 - 1.
@pytest.mark.parametrize("seed", [*range(100), 405915])
def test_the_device_agrees_with_the_simulator(seed):
    check(seed)
