"""Sampling error of score metrics, from each case's influence. For ROC AUC this is DeLong's method."""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl

from evalframe.counting.raw import MASSES, score_column
from evalframe.counting.tally import Tally
from evalframe.inference.formulas import Interval, Test, from_standard_error, wilson, z_of
from evalframe.inference.samples import repeats_in
from evalframe.metrics.kinds import ScoreMetric
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Array, Ranking, Side
from evalframe.metrics.scores import class_shares, score_value

_ENOUGH_MISRANKED = 5
"""DeLong's interval is too narrow when fewer cases than this are out of order."""


def _influence(metric: ScoreMetric, ranking: Ranking, scores: Array, positive: bool) -> Array:
    assert metric.influence
    size = (ranking.positives if positive else ranking.negatives).size
    return metric.influence(ranking, scores, positive) * math.sqrt(size / (size - 1) if size > 1 else 1)


def class_interval(metric: ScoreMetric, ranking: Ranking, repeats: int, level: float) -> Interval:
    value = metric.value(ranking)
    if value is None:
        return Interval(None, None, None, "none: the metric is undefined")
    if metric.influence is None:
        return Interval(value, None, None, "none: this metric has no interval")
    sides = ((ranking.positives, True), (ranking.negatives, False))
    variance = repeats * sum(
        float(np.sum(_influence(metric, ranking, side.scores, positive) ** 2 * side.squared_mass))
        for side, positive in sides
    )
    if metric.name != "roc_auc":
        cases = ranking.positives.size / repeats
        if variance > 1e-30 and 0 < value < 1:
            cases = min(cases, value * (1 - value) / variance)
        low, high = wilson(min(value, 1.0), cases, level)
        return Interval(value, float(low), float(high), "Wilson, on the effective positives")
    reach, rarer = z_of(level) * math.sqrt(variance), min(side.size for side, _ in sides) / repeats
    lower, upper = max(value - reach, 0.0), min(value + reach, 1.0)
    if rarer * min(value, 1 - value) >= _ENOUGH_MISRANKED:
        return Interval(value, lower, upper, "DeLong")
    low, high = wilson(value, 2 * rarer, level)
    return Interval(
        value, min(lower, float(low)), max(upper, float(high)), "DeLong, widened for few misranked cases"
    )


def group_interval(
    tally: Tally, measure: Measure, model: str, by_class: Mapping[int, Ranking], repeats: int, level: float
) -> Interval:
    metric, value = measure.metric, score_value(tally, measure, model, by_class)
    assert isinstance(metric, ScoreMetric)
    if value is None:
        return Interval(None, None, None, "none: the metric is undefined")
    if metric.influence is None or measure.average == "micro":
        return Interval(value, None, None, "none: this metric has no interval")
    shares = class_shares(tally, measure, by_class)
    parts = {code: class_interval(metric, by_class[code], repeats, level) for code in shares}
    if not measure.average:
        return next(iter(parts.values()))
    # The counts do not say how the classes' errors correlate, so assume the worst.
    lower = sum(share * (parts[code].lower or 0) for code, share in shares.items())
    upper = sum(share * (parts[code].upper or 0) for code, share in shares.items())
    return Interval(
        value, min(lower, value), max(upper, value), "average of the classes' intervals (conservative)"
    )


def paired_test(
    tally: Tally, measure: Measure, joint: pl.DataFrame, models: tuple[str, str], level: float
) -> Test | None:
    """None where the examples cannot give a test."""
    metric = measure.metric
    assert isinstance(metric, ScoreMetric)
    columns = [score_column(model, 0) for model in models]
    if metric.influence is None or measure.average == "micro" or not set(columns) <= set(joint.columns):
        return None
    n, joint = int(joint["n"].sum()), joint.filter(pl.col(tally.mass) > 0)
    truth = joint["truth"].to_numpy()
    masses = {name: joint[name].to_numpy() for name in MASSES if name in joint.columns}
    influence, difference, fewest = np.zeros(len(truth)), 0.0, math.inf
    for model, sign in zip(models, (1, -1), strict=True):
        scores = {code: joint[score_column(model, at)].to_numpy() for at, code in enumerate(tally.scored)}
        by_class = {code: _ranking(values, truth == code, masses) for code, values in scores.items()}
        if (value := score_value(tally, measure, model, by_class)) is None:
            return None
        difference += sign * value
        own = np.zeros(len(truth))
        for code, share in class_shares(tally, measure, by_class).items():
            fewest = min(fewest, by_class[code].positives.size)
            for positive in (True, False):
                rows = (truth == code) == positive
                own[rows] += share * _influence(metric, by_class[code], scores[code][rows], positive)
        influence += sign * own
    repeats = repeats_in(joint)
    error = math.sqrt(repeats * float(np.sum(influence**2 * masses.get("weight_sq", masses["n"]))))
    if abs(difference) < 1e-12 and error < 1e-12:
        difference = error = 0.0
    elif error < 1e-12 or (fewest < 2 and not measure.average):
        return None
    if metric.name == "roc_auc":
        return from_standard_error(difference, error, math.inf, level, "DeLong's test on paired examples", n)
    freedom = max(fewest / repeats - 1, 1)
    return from_standard_error(difference, error, freedom, level, "influence t-test on paired examples", n)


def _ranking(scores: Array, is_positive: Array, masses: dict[str, Array]) -> Ranking:
    return Ranking(
        *(
            Side.of(scores[rows], {name: mass[rows] for name, mass in masses.items()})
            for rows in (is_positive, ~is_positive)
        )
    )
