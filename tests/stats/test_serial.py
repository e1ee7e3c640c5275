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


def test_folds_that_share_their_days_do_not_hide_the_runs():
    rng, day = np.random.default_rng(0), np.arange(60).repeat(200)
    truth = rng.binomial(1, 0.5, len(day))
    answers = {
        "a": truth ^ (rng.random(len(day)) > 0.82 + 0.15 * np.sin(day / 5)),
        "b": truth ^ (rng.random(len(day)) > 0.78),
    }
    options = [{"time": np.datetime64("2026-01-01") + day}, {}]
    timed, plain = (evaluate(truth, answers, fold=np.arange(len(day)) % 5, **each) for each in options)
    p_values = [each.compare(metrics="accuracy", method="folds")["p_value"].item() for each in (timed, plain)]
    assert p_values[0] > 0.2 > 0.05 > p_values[1]


def test_truth_that_lags_does_not_bias_an_estimate():
    rng, day = np.random.default_rng(0), np.arange(60).repeat(200)
    truth = rng.binomial(1, 0.3, len(day))
    answers = truth ^ (rng.random(len(day)) < np.where(day < 30, 0.05, 0.35))
    labels = np.where((day < 30) | (rng.random(len(day)) < 0.1), truth, np.nan)
    time = np.datetime64("2026-01-01") + day
    evaluation = evaluate(labels, answers, missing="estimate", time=time, explore={"half": day % 2})
    assert evaluation.to_dict(metrics="accuracy")["accuracy"] == pytest.approx(
        np.mean(truth == answers), abs=0.025
    )
    assert "2026" in evaluation.report().to_html()
