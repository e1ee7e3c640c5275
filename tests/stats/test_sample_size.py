"""How many cases would settle a test, and what would overturn one."""

import pytest
from scipy import stats

from evalframe.stats import sample_size
from evalframe.stats.answers import Difference, Method, SampleSize


def normal(value, half_width, seeds=()):
    p_value = 2 * stats.norm.sf(abs(value) / half_width * 1.96)
    return Difference(
        value, value - half_width, value + half_width, p_value, Method.PERMUTATION, repeat_variances=seeds
    )


@pytest.mark.parametrize("tests", [1, 3])
def test_an_equal_candidate_fails_to_pass_some_test_15_times_in_100(tests):
    half_width = sample_size.half_width_to_pass(0.02, 0.9, tests)
    assert tests * stats.norm.cdf(
        half_width - 0.02, scale=half_width / stats.norm.isf(0.05)
    ) == pytest.approx(0.15)


def test_the_neediest_test_decides():
    assert SampleSize.of_all(
        [SampleSize(10, 7, 50), SampleSize(30, None, 20), SampleSize(20, 3, 5)]
    ) == SampleSize(30, 7, 50)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("value", "shift", "is_lost"),
    [
        *[(0.5, 0.21, True), (0.5, 0.19, False), (0.5, -0.4, False), (0.25, 0.2, False)],
        # A lead that only just shows is not lost to a shift under a tenth of it.
        *[(0.31, 0.03, False), (0.31, 0.032, True)],
    ],
)
def test_a_lead_is_overturned_by_a_shift_that_leaves_it_within_noise(value, shift, is_lost, sign):
    assert normal(sign * value, 0.3).is_overturned_by(sign * shift) == is_lost


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("near", "implied"), [(0.2, 0.4), (0.4, 0.2)])
def test_the_surer_of_the_nearer_end_and_the_p_value_must_be_lost(near, implied, sign):
    ends = sorted(sign * end for end in (0.5 - near, 0.51))
    test = Difference(sign * 0.5, *ends, normal(0.5, implied).p_value, Method.PERMUTATION)
    assert [test.is_overturned_by(sign * shift) for shift in (0.29, 0.31)] == [False, True]


@pytest.mark.parametrize(
    ("half_width", "shift", "is_lost"),
    [(0.05, 0.06, True), (0.05, -0.04, False), (0.099, 0.009, False), (0.099, -0.011, True)],
)
def test_an_equivalence_is_overturned_by_a_shift_past_the_margin(half_width, shift, is_lost):
    assert normal(0, half_width).is_overturned_by(shift, margin=0.1) == is_lost
