"""One period against earlier ones, in the cases that have a closed form."""

import math

import numpy as np
import pytest
from scipy import stats

from evalframe.stats.answers import Estimate, Method
from evalframe.stats.periods import Reading, Transform, change

SHARES, COUNTS, PLAIN = Transform(0, 1), Transform(0, math.inf), Transform(-math.inf, math.inf)


def test_scales():
    assert [
        SHARES(0.25),
        Transform(-1, 1)(0),
        Transform(1, math.inf)(1 + math.e),
        PLAIN(-3),
    ] == pytest.approx([math.pi / 6, math.pi / 4, 1, -3])


def test_a_share_of_n_cases_has_the_variance_of_an_arcsine():
    bounds = stats.binomtest(800, 1000).proportion_ci(method="wilson")
    reading = Reading.of(Estimate(0.8, *bounds, Method.WILSON), SHARES, shift=0.05)
    assert reading == pytest.approx((0.85, 1 / 4000), rel=0.01)


@pytest.mark.parametrize(("rows", "seen"), [(80, 80), (0, 0.5)])
def test_against_one_period_a_count_gets_the_z_test_of_its_logarithm(rows, seen):
    z = math.log(seen / 100) / math.sqrt(1 / max(rows, 1) + 1 / 100)
    found = change(Reading.of_count(rows), [Reading.of_count(100)], COUNTS, 10)
    assert 1 - found.p_higher == pytest.approx(stats.norm.cdf(z), rel=1e-4)


@pytest.mark.parametrize(
    ("values", "edge"), [([0.8, 0.84, 0.78, 0.82], 0.75), ([0.01, 0.03, 0.02, 0.04], 0.085)]
)
def test_without_sampling_noise_it_is_a_prediction_interval_with_two_periods_of_prior(values, edge):
    """`edge` is the limit's distance from the mean: downwards, if there is room."""
    usual = np.mean(values)
    prior = (SHARES(edge) - SHARES(usual)) / 3
    between = (3 * np.var([*map(SHARES, values)], ddof=1) + 2 * prior**2) / 5
    t = (SHARES(usual + 0.05) - SHARES(usual)) / math.sqrt(between * (1 + 1 / 4))
    found = change(Reading(usual + 0.05, 0), [Reading(each, 0) for each in values], SHARES, 0.06)
    assert found == pytest.approx((usual, stats.t.sf(t, 5 * (1 + 1 / 4) ** 2)))


def test_sampling_noise_is_not_counted_twice_and_a_surer_period_weighs_more():
    found = change(Reading(4, 1), [Reading(0, 1), Reading(0.5, 4)], PLAIN, 0)
    assert found == pytest.approx((0.1, stats.norm.sf(3.9 / math.sqrt(1 + 0.8))))


def test_a_single_date_takes_its_spread_from_the_steps_between_neighbours():
    slide = [Reading(each, 0) for each in (0, 3, 6, 9)]
    between = (3 * 3**2 / 2 + 2 * 1**2) / 5
    found = change(Reading(5, 0), [Reading(0, 0)], PLAIN, 3, slide)
    assert found.p_higher == pytest.approx(stats.t.sf(5 / math.sqrt(2 * between), 5 * 2**2))
