"""These restate a formula of our own, so that no constant changes unnoticed. They are no oracle.

What shows that the formulas are right is their coverage, in `test_simulations.py` and `test_spread.py`.
"""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

from evalframe import evaluate
from evalframe.stats import sample_size
from evalframe.stats.answers import Difference, Method, SampleSize
from evalframe.stats.design.effect import RepeatVariance
from evalframe.stats.methods.bootstrap import Draws
from tests.support.logs import binary, scored

ONE = scored(skills=(2.0,))
TRUTH, SCORES = ONE["y_true"].to_numpy() == 1, ONE["score"].to_numpy()


def bounds(evaluation, metric):
    return evaluation.intervals(metrics=metric).select("lower", "upper").row(0)


@pytest.mark.parametrize("metric", ["log_loss", "brier"])
def test_a_mean_loss_has_students_on_its_logarithm(metric):
    chance = np.where(TRUTH, SCORES, 1 - SCORES)[:60]
    losses = -np.log(chance) if metric == "log_loss" else (1 - chance) ** 2
    error = losses.std() / math.sqrt(60) / losses.mean()
    expected = np.exp(stats.t.interval(0.95, TRUTH[:60].sum() - 1, np.log(losses.mean()), error))
    assert bounds(evaluate(ONE.head(60), score="score"), metric) == pytest.approx(expected)


def test_average_precision_allows_for_a_heavy_negative_that_ranks_first():
    log = ONE.with_columns(w=pl.when(y_true=1).then(1).otherwise(50))
    row = evaluate(log, score="score", weight="w").intervals(metrics="average_precision").row(0, named=True)
    unseen = (50 - 2) * stats.gamma.isf(0.025, 0.5)
    worst = average_precision_score([*TRUTH, 0], [*SCORES, 2], sample_weight=[*log["w"], unseen])
    assert 1 <= (row["estimate"] - row["lower"]) / (row["estimate"] - worst) < 1.25


def test_models_that_agree_on_every_case_may_still_differ():
    twins = pl.concat([ONE, ONE.with_columns(model=pl.lit("m1"))])
    evaluation = evaluate(twins, score="score", id="id")
    half_width = math.log(20) / TRUTH.sum()
    assert evaluation.compare(metrics="roc_auc")["lower", "upper"].row(0) == pytest.approx(
        (-half_width, half_width)
    )
    # A release check moves each bound by what one and a half answers could change.
    plain = evaluation.compare(metrics="recall", level=0.9)["lower"].item()
    checked = evaluation.check("m1", "m0", metrics="recall").table["lower"].item()
    assert checked == pytest.approx(plain - 1.5 / TRUTH.sum(), rel=0.01)


def test_past_its_last_draw_the_swap_test_has_hoeffdings_bound():
    old, new = binary(60, 40, 10, 890), binary(90, 10, 10, 890)
    evaluation = evaluate({"old": old.with_row_index("id"), "new": new.with_row_index("id")}, id="id")
    # Thirty answers differ, all one way, which is √30 standard deviations.
    p_value = evaluation.compare(metrics="recall")["p_value"].item()
    assert math.log(p_value / 2) == pytest.approx(-30 / 2, rel=0.06)


def test_draws_give_the_widest_interval_and_the_least_sure_test():
    normal = stats.norm.ppf((np.arange(2000)[:, None] + 0.5) / 2000)
    # The bootstrap runs 1 high, so the truth may be as far below the estimate.
    draws = Draws(np.array([3.0]), 4 + normal, 3 + normal / 2, np.array([1]))
    assert draws.interval(0, 0.95) == pytest.approx((2 - 1.96, 4 + 1.96), abs=0.01)
    assert draws.p_value(0) == pytest.approx(2 * stats.norm.cdf(-2), abs=0.002)
    assert Draws(np.array([6.0]), 6 + normal, 6 + normal, np.array([1])).p_value(0) == pytest.approx(
        2 * stats.norm.cdf(-6), rel=0.05
    )


def spanning(value, half_width, seeds=()):
    return Difference(
        value, value - half_width, value + half_width, None, Method.PERMUTATION, repeat_variances=seeds
    )


def test_cases_grow_with_the_square_of_the_half_width_and_round_up():
    # 1.2 × 1,001 × (0.04 / 0.005)² is 76,877, and 2 × 1,001 × (0.04 / 0.02)² is 8,008.
    assert sample_size.to_narrow(spanning(0.02, 0.04), 0.95, 0.005, 1001, 1) == SampleSize(
        77_000, None, 8100, 77_000 / 1001
    )
    assert sample_size.to_narrow(spanning(0.001, 0.04), 0.95, 0.1, 1001, 1) == SampleSize(
        1300, growth=1300 / 1001
    )


def with_seeds(reach_of_seeds):
    return spanning(0.03, 0.05, (RepeatVariance((reach_of_seeds / stats.t.isf(0.025, 4)) ** 2, 5),))


def test_seeds_leave_less_room_for_cases():
    whole, own = 0.05**2, 0.006**2
    cases, for_lead = ((whole - own) / (room - own) * 1000 for room in (0.012**2 / 1.2, 0.03**2 / 2))
    assert (round(cases), round(for_lead)) == (29_333, 5952)
    assert sample_size.to_narrow(with_seeds(0.006), 0.95, 0.012, 1000, 5) == SampleSize(
        30_000, None, 6000, 30
    )


def test_seeds_that_take_over_half_of_the_room_need_more_repeats():
    half = 0.012**2 / 1.2 / 2
    cases, repeats = (0.05**2 - 0.03**2) / half * 1000, 5 * (0.03 / 2.776 * 1.96) ** 2 / half
    assert (round(cases), math.ceil(repeats + 2)) == (26_667, 40)
    assert sample_size.to_narrow(with_seeds(0.03), 0.95, 0.012, 1000, 5) == SampleSize(
        27_000, 40, growth=27 * 8
    )
