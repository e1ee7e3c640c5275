"""Parameters that `make test` leaves to `make test-all`."""

import pytest


def slow(case):
    return pytest.param(case, marks=pytest.mark.slow)


def slow_but_for(quick, cases):
    assert set(quick) <= set(cases)
    return [case if case in quick else slow(case) for case in cases]
