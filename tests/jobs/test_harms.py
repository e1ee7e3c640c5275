"""A night that would fail on its true data is never [OK], whatever happened to its log."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.simulations.nights import HARMS, harmed_night


@pytest.mark.slow
@pytest.mark.parametrize("harm", HARMS, ids=lambda harm: harm.__name__)
@settings(max_examples=settings().max_examples // 10)
@given(seed=st.integers(0, 2**32))
def test_a_harmed_night_is_not_ok(harm, seed):
    assert harmed_night(harm, np.random.default_rng(seed)) != "passed"
