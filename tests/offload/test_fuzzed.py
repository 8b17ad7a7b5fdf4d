import pytest

from tests.fuzz import fusion


@pytest.mark.parametrize("seed", range(16))
def test_random_statements_on_aliasing_views(seed):
    fusion.check(seed)
