"""The tests of a period against earlier ones err seldom, and find what is there."""

import numpy as np
import pytest

from evalframe.stats.periods import Reading, Transform, change_points
from evalframe.stats.shortfalls import Observed, longest_gap, shortfalls


def is_short(rng, mean, spread, periods, kept):
    def counts(share):
        return dict(enumerate(rng.poisson(mean * rng.lognormal(0, spread, 10) * ([share] + [1] * 9))))

    earlier = [Observed(counts(1), at % 7) for at in range(periods)]
    return bool(shortfalls(counts(kept), earlier[periods % 7 :: 7], earlier))


@pytest.mark.parametrize(("mean", "spread"), [(3, 0), (60, 0), (60, 0.1), (5000, 0.05), (5000, 0.5)])
def test_healthy_counts_seldom_fall_short(mean, spread):
    rng = np.random.default_rng(0)
    assert np.mean([is_short(rng, mean, spread, 35, 1) for _ in range(400)]) <= 0.02


@pytest.mark.parametrize(("mean", "periods", "kept"), [(5000, 21, 0.75), (5000, 7, 0.5), (30, 35, 0.1)])
def test_a_loss_is_found(mean, periods, kept):
    rng = np.random.default_rng(0)
    assert np.mean([is_short(rng, mean, 0.02, periods, kept) for _ in range(100)]) >= 0.95


@pytest.mark.parametrize(("hourly", "session"), [(3, 1), (60, 1), (150, 30)])
def test_hours_that_are_empty_by_chance_are_no_gap_and_an_outage_is(hourly, session):
    days = session * np.random.default_rng(0).poisson(hourly / session, (300, 5, 24))
    assert np.mean([bool(longest_gap(each[0], each[1:], True)) for each in days]) <= 0.03
    days[:, 0, 16:] = 0
    assert np.mean([{18, 22} <= {*longest_gap(each[0], each[1:], True)} for each in days]) >= 0.9


@pytest.mark.parametrize(
    "levels",
    [
        [0.8] * 35,
        [0.6] * 12 + [0.8] * 23,
        [0.5] * 9 + [0.7] * 14 + [0.9] * 12,
        [0.4] * 14 + [0.8] * 9 + [0.9] * 12,
    ],
)
def test_steps_are_found_where_they_are(levels):
    rng, steps = np.random.default_rng(0), [*np.flatnonzero(np.diff(levels)) + 1]
    series = ([Reading(each, 1 / 2000) for each in rng.binomial(500, levels) / 500] for _ in range(200))
    assert np.mean([change_points(each, Transform(0, 1)) == steps for each in series]) >= 0.95
