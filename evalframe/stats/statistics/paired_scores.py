"""Tests of a score metric on the examples that two models share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.counts.raw import MASSES, score_column
from evalframe.metrics.measures import Measure, spans_classes
from evalframe.metrics.ranking import Ranking, Side
from evalframe.metrics.scores import class_shares, score_value
from evalframe.stats.answers import Difference, Method
from evalframe.stats.design.effect import INDEPENDENT, DesignEffect, SamplingUnits, is_independent
from evalframe.stats.methods.formulas import mcnemar, student, t_of
from evalframe.stats.statistics.scores import UNSEEN_CASES, class_influences, metric_of, unseen_drop
from evalframe.tasks.tally import Tally


def paired_test(
    tally: Tally, measure: Measure, joint: pl.DataFrame, models: Sequence[str], level: float
) -> tuple[Difference, DesignEffect] | None:
    """None where the examples cannot give a test."""
    metric = metric_of(measure)
    if not measure.has_interval or not {score_column(model, 0) for model in models} <= set(joint.columns):
        return None
    is_whole = tally.joint is not None and joint.height == tally.joint.height
    n, joint = int(joint["n"].sum()), joint.filter(pl.col(tally.mass) > 0)

    def side(model: str) -> _OnExamples | None:
        compute = partial(_on_examples, tally, measure, joint, model, level)
        # On the whole table, a model's side is the same against every rival.
        return tally.cached(("on examples", measure, model, level), compute) if is_whole else compute()

    first, second = map(side, models)
    if first is None or second is None:
        return None
    units, influence = SamplingUnits(tally, joint), first.influence - second.influence
    design_effect = (
        INDEPENDENT if is_independent(tally) else units.design_effect(influence, first.max_influence)
    )
    effect, difference = design_effect.effect(level), first.value - second.value
    error = math.sqrt(effect * (float(influence**2 @ units.mass_sq) + first.unseen_variance))
    df = math.inf if metric.name == "roc_auc" else max(first.cases / effect - 1, 1)
    down, up = (math.hypot(error, each.unseen_drop / t_of(level, df)) for each in (first, second))
    if abs(difference) < 1e-12 and error < 1e-12:
        difference = down = up = 0.0
    elif error < 1e-12 or (first.cases < 2 and not measure.average):
        return None
    method = (
        Method.PAIRED_LOSS
        if metric.loss_of_classes
        else Method.PAIRED_DELONG
        if df == math.inf
        else Method.PAIRED_INFLUENCE
    )
    lower, upper, p_value = student(difference, (down, up), df, level)
    if metric.top:
        # A t-test is too bold on the few cases that only one model has near the top.
        cases, gains = (
            units.mass**2 / units.mass_sq / effect,
            (influence / first.max_influence + difference).round(9),
        )
        p_value = max(p_value, mcnemar(cases @ gains.clip(0), cases @ (-gains).clip(0)))
    # Models that agree on every case seen may still differ on the next few.
    unseen = (
        0 if first.unseen_variance else UNSEEN_CASES * -math.log(1 - level) * effect / max(first.cases, 1)
    )
    unseen *= max(first.value, second.value) if metric.loss else 1
    bounds = min(lower, difference - unseen), max(upper, difference + unseen), p_value
    test = Difference(
        difference, *bounds, method, n, (first.value, second.value), heavy_weights=first.unseen_drop > 0
    )
    return test, design_effect


@dataclass(frozen=True)
class _OnExamples:
    value: float
    influence: Array
    max_influence: Array
    cases: float
    """Of the scarcest class that the value rests on."""
    unseen_drop: float = 0
    unseen_variance: float = 0
    """Of an average: a class of a case or two shows none of its own, and still has its full share."""


def _on_examples(
    tally: Tally, measure: Measure, joint: pl.DataFrame, model: str, level: float
) -> _OnExamples | None:
    metric, truth = metric_of(measure), joint["truth"].to_numpy()
    masses = {name: joint[name].to_numpy() for name in MASSES if name in joint.columns}
    scores = {code: joint[score_column(model, at)].to_numpy() for at, code in enumerate(tally.scored)}
    is_true = {code: tally.holds(truth, [code]) for code in scores}
    by_class = {code: _ranking(values, is_true[code], masses) for code, values in scores.items()}
    if metric.loss_of_classes and spans_classes(tally, measure):
        if metric.needs_probabilities and model not in tally.probabilities:
            return None
        loss = metric.loss_of_classes(*(np.column_stack(list(each.values())) for each in (scores, is_true)))
        max_influence = np.full(len(truth), 1 / masses[tally.mass].sum())
        mean, sizes = (
            float(loss @ (masses[tally.mass] * max_influence)),
            [each.positives.size for each in by_class.values()],
        )
        return _OnExamples(mean, (loss - mean) * max_influence, max_influence, sum(sizes) - max(sizes))
    if (value := score_value(tally, measure, model, by_class)) is None:
        return None
    shares, (influence, max_influence) = class_shares(tally, measure, by_class), np.zeros((2, len(truth)))
    for code, share in shares.items():
        own_influence, own_max = class_influences(metric, by_class[code], scores[code], is_true[code])
        influence += share * own_influence
        max_influence += share * own_max
    drop = sum(share * unseen_drop(metric, by_class[code], level) for code, share in shares.items())
    sizes = [by_class[code].positives.size for code in shares]
    unseen = sum(
        (UNSEEN_CASES * share / max(size, 1)) ** 2 for share, size in zip(shares.values(), sizes, strict=True)
    )
    return _OnExamples(
        value,
        influence,
        max_influence,
        min(sizes),
        drop,
        unseen if measure.average and metric.influence else 0,
    )


def _ranking(scores: Array, is_positive: Array, masses: dict[str, Array]) -> Ranking:
    return Ranking(
        *(
            Side.of(scores[rows], {name: mass[rows] for name, mass in masses.items()})
            for rows in (is_positive, ~is_positive)
        )
    )
