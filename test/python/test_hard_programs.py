"""A few seeds of the programs that are sensitive to rounding are as accurate as in eager."""

import pytest
from check_hard import find_faults
from compiled import fresh_compiler  # noqa: F401
from hard_programs import generate


@pytest.mark.parametrize("seed", range(24))
def test_seed(seed):
    assert find_faults(seed, with_gradients=True)[0] == [], generate(seed).spell()
