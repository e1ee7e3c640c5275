"""The design effect of periods, against a cosine transform of the daily sums."""

import numpy as np
import pytest
from scipy import fft, signal, stats
from statsmodels.stats.proportion import proportion_confint

from evalframe import evaluate


def test_an_interval_has_the_long_run_variance_of_the_days():
    rng, day = np.random.default_rng(0), np.arange(60).repeat(300)
    level = 0.8 + signal.lfilter([1], [1, -0.7], rng.normal(0, 0.03, 60))
    truth, is_right = rng.binomial(1, 0.5, len(day)), rng.random(len(day)) < level[day]
    evaluation = evaluate(truth, truth ^ ~is_right, time=np.datetime64("2026-01-01") + day)
    found = evaluation.intervals(metrics="accuracy").select("lower", "upper").row(0)

    share, cosines = is_right.mean(), 6
    variance = np.mean(fft.dct(np.bincount(day, is_right - share), norm="ortho")[1 : cosines + 1] ** 2) * 60
    effect = (
        variance
        / (len(day) * share * (1 - share))
        * (stats.t.ppf(0.975, cosines) / stats.norm.ppf(0.975)) ** 2
    )
    cases = len(day) / effect
    assert found == pytest.approx(proportion_confint(share * cases, cases, method="wilson"))
