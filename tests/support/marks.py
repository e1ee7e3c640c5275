import pytest


def slow_but_for(quick, cases):
    """Parameters, of which `make test` takes the quick ones and `make test-all` every one."""
    assert set(quick) <= set(cases)
    return [pytest.param(case, marks=[] if case in quick else pytest.mark.slow) for case in cases]
