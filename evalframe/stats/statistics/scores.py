"""Sampling error of score metrics, from each case's influence. For ROC AUC this is DeLong's method."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import special

from evalframe.counts import bins
from evalframe.counts.fast.codes import Array
from evalframe.metrics.kinds import ScoreMetric
from evalframe.metrics.measures import Measure, spans_classes
from evalframe.metrics.ranking import Ranking
from evalframe.metrics.scores import class_shares, score_value, top_credit, top_share
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.design.effect import (
    INDEPENDENT,
    DesignEffect,
    RepeatVariance,
    SamplingUnits,
    is_independent,
)
from evalframe.stats.methods.formulas import t_of, wilson, z_of
from evalframe.tasks.tally import Tally

_ENOUGH_MISRANKED = 5
"""DeLong's interval is too narrow when fewer cases than this are out of order."""
UNSEEN_CASES = 0.5
"""Jeffreys' prior for a kind of case that the sample does not hold."""
_HEAVIER = 2
"""Negatives are heavy when one weighs more than this many positives."""


def _influence(metric: ScoreMetric, ranking: Ranking, scores: Array, positive: bool) -> Array:
    if metric.loss:
        total = ranking.positives.total + ranking.negatives.total
        return (metric.loss(scores, positive) - (metric.value(ranking) or 0)) / total
    assert metric.influence
    size = (ranking.positives if positive else ranking.negatives).size
    influence = metric.influence(ranking, scores, positive)
    influence *= math.sqrt(size / (size - 1) if size > 1 else 1)
    return influence


def class_influences(
    metric: ScoreMetric, ranking: Ranking, scores: Array, is_positive: Array
) -> tuple[Array, Array]:
    """The influence of some rows, and what each has at stake."""
    influence, max_influence = np.zeros((2, len(scores)))
    for side, positive in ranking.sides:
        if side.total:
            rows = is_positive == positive
            influence[rows], max_influence[rows] = (
                _influence(metric, ranking, scores[rows], positive),
                1 / side.total,
            )
    return influence, max_influence


def unseen_drop(metric: ScoreMetric, ranking: Ranking, level: float) -> float:
    """What a heavy negative would cost at the top of the ranking, where a thin sample may show none."""
    positives, negatives = ranking.positives, ranking.negatives
    extra = negatives.unit - _HEAVIER * positives.unit
    if metric.name != "average_precision" or extra <= 0 or not negatives.total:
        return 0
    weight = extra * float(special.gammaincinv(UNSEEN_CASES, (1 + level) / 2))
    tp, fp = ranking.tp, ranking.fp
    return positives.sum(tp / (tp + fp) - tp / (tp + fp + weight)) / positives.total


def metric_of(measure: Measure) -> ScoreMetric:
    assert isinstance(measure.metric, ScoreMetric)
    return measure.metric


@dataclass(frozen=True)
class Scored:
    """One model's scores in one group: in order, and still in their buckets and repeats."""

    tally: Tally
    model: str
    by_class: Mapping[int, Ranking]
    cells: Callable[[], pl.DataFrame]
    true_ranks: Callable[[], pl.DataFrame]

    @cached_property
    def _cells(self) -> dict[tuple[int, ...], pl.DataFrame]:
        return self.cells().partition_by("scored", as_dict=True)

    def rows(self, code: int) -> pl.DataFrame:
        """A row for each score of one class."""
        return bins.flatten(self._cells[code,]).filter(pl.col(self.tally.mass) > 0)

    def influences(self, measure: Measure) -> list[tuple[pl.DataFrame, Array, Array]]:
        """Rows, with their influence on the measure and what they have at stake."""
        metric = metric_of(measure)
        if metric.top:
            rows = self.true_ranks()
            max_influence = np.full(rows.height, 1 / (float(rows[self.tally.mass].sum()) or 1))
            share = rows.select(top_share(metric.top, pl.col(self.tally.mass))).item() or 0
            return [
                (
                    rows,
                    (rows.select(top_credit(metric.top)).to_series().to_numpy() - share) * max_influence,
                    max_influence,
                )
            ]
        if spans_classes(self.tally, measure):
            return [self._loss_influences(metric, None)]
        found = []
        for code, share in class_shares(self.tally, measure, self.by_class).items():
            rows, influence, max_influence = self._class_influences(metric, code)
            found.append((rows, share * influence, share * max_influence))
        return found

    def _class_influences(self, metric: ScoreMetric, code: int) -> tuple[pl.DataFrame, Array, Array]:
        rows = self.rows(code)
        return rows, *class_influences(
            metric, self.by_class[code], rows["score"].to_numpy(), rows["truth"].to_numpy() == code
        )

    def of_class(self, metric: ScoreMetric, code: int, level: float) -> Estimate:
        ranking = self.by_class[code]
        if (value := metric.value(ranking)) is None:
            return Estimate.lacking(Method.UNDEFINED)
        if not (metric.influence or metric.loss):
            return Estimate.lacking(Method.NO_INTERVAL, value)
        design_effect = INDEPENDENT
        if not is_independent(self.tally):
            rows, influence, max_influence = self._class_influences(metric, code)
            design_effect = SamplingUnits(self.tally, rows).design_effect(influence, max_influence)
        effect = design_effect.effect(level)
        variance = effect * sum(
            side.sum_of_squares(_influence(metric, ranking, side.scores, positive))
            for side, positive in ranking.sides
        )
        rarer = min(side.size for side, _ in ranking.sides) / effect
        if metric.loss:
            return _of_mean_loss(value, variance, rarer, level, design_effect)
        if metric.name != "roc_auc":
            cases = ranking.positives.size / effect
            if variance > 1e-30 and 0 < value < 1:
                cases = min(cases, value * (1 - value) / variance)
            low, high = wilson(min(value, 1.0), cases, level)
            drop = unseen_drop(metric, ranking, level)
            low = value - math.hypot(value - low, drop)
            return Estimate(
                value, low, float(high), Method.EFFECTIVE_POSITIVES, design_effect, heavy_weights=drop > 0
            )
        half_width = z_of(level) * math.sqrt(variance)
        lower, upper = max(value - half_width, 0.0), min(value + half_width, 1.0)
        if rarer * min(value, 1 - value) >= _ENOUGH_MISRANKED:
            return Estimate(value, lower, upper, Method.DELONG, design_effect)
        low, high = wilson(value, 2 * rarer, level)
        return Estimate(
            value, min(lower, float(low)), max(upper, float(high)), Method.DELONG_WIDENED, design_effect
        )

    def estimate(self, measure: Measure, level: float) -> Estimate:
        if measure.top:
            return self._of_top(measure, measure.top, level)
        metric, value = metric_of(measure), score_value(self.tally, measure, self.model, self.by_class)
        if value is None:
            return Estimate.lacking(Method.UNDEFINED)
        if not measure.has_interval:
            return Estimate.lacking(Method.NO_INTERVAL, value)
        if spans_classes(self.tally, measure):
            variance, cases, design_effect = self.loss_variance(metric, level)
            return _of_mean_loss(value, variance, cases, level, design_effect)
        shares = class_shares(self.tally, measure, self.by_class)
        parts = [(share, self.of_class(metric, code, level)) for code, share in shares.items()]
        if not measure.average:
            return parts[0][1]
        # The counts do not say how the classes' errors correlate, so assume the worst.
        lower, upper = (sum(share * (part.bounds[end] or 0) for share, part in parts) for end in (0, 1))
        if self.tally.sets:
            lower, upper = self._of_labels(measure, value, parts, level, (lower, upper))
        design_effect = max((part.design_effect for _, part in parts), key=lambda each: each.effect(level))
        spread = sum(
            share * math.sqrt(each.variance) for share, part in parts for each in part.repeat_variances
        )
        design_effect = replace(
            design_effect,
            repeat_variances=(RepeatVariance(spread**2, design_effect.repeats),) if spread else (),
        )
        is_heavy = any(part.heavy_weights for _, part in parts)
        return Estimate(
            value, min(lower, value), max(upper, value), Method.CLASS_AVERAGE, design_effect, is_heavy
        )

    def _of_top(self, measure: Measure, count: int, level: float) -> Estimate:
        ((rows, influence, max_influence),) = self.influences(measure)
        if (value := rows.select(top_share(count, pl.col(self.tally.mass))).item()) is None:
            return Estimate.lacking(Method.UNDEFINED)
        units = SamplingUnits(self.tally, rows)
        design_effect = units.design_effect(influence, max_influence)
        cases = units.mass.sum() ** 2 / units.mass_sq.sum() / design_effect.effect(level)
        return Estimate(value, *wilson(min(value, 1), cases, level), Method.WILSON, design_effect)

    def _of_labels(
        self,
        measure: Measure,
        value: float,
        parts: list[tuple[float, Estimate]],
        level: float,
        widest: tuple[float, float],
    ) -> tuple[float, float]:
        """Labels err together only within a case or a cluster, which bounds how far their errors add up."""
        influences = self.influences(measure)
        rows = pl.concat(
            own.drop("score").with_columns(influence=influence, max_influence=max_influence)
            for own, influence, max_influence in influences
        )
        units, influence = SamplingUnits(self.tally, rows), rows["pull"].to_numpy()
        squares = rows.with_columns(square=influence**2 * units.mass_sq)
        if self.tally.settings.cluster:
            together = units.design_effect(influence, rows["stake"].to_numpy()).effect(level) * float(
                squares["square"].sum()
            )
            alone = sum(
                part.design_effect.effect(level) * float(own**2 @ SamplingUnits(self.tally, table).mass_sq)
                for (_, part), (table, own, _) in zip(parts, influences, strict=True)
            )
        else:
            # Cauchy and Schwarz's bound, among the cases that have one set of tags.
            norms = squares.group_by("set", "scored").agg(pl.col("square").sum().sqrt())
            together = float((norms.group_by("set").agg(pl.col("square").sum())["square"] ** 2).sum())
            alone = float(squares["square"].sum())
        factor = math.sqrt(max(together / alone, 1)) if alone else math.inf
        down, up = (
            math.hypot(*(share * ((part.bounds[end] or 0) - (part.value or 0)) for share, part in parts))
            for end in (0, 1)
        )
        return max(value - factor * (down or 1), widest[0]), min(value + factor * (up or 1), widest[1])

    def loss_variance(
        self, metric: ScoreMetric, level: float, rival: Mapping[int, float] | None = None
    ) -> tuple[float, float, DesignEffect]:
        """Of a mean loss, or of its gap to always giving the `rival` scores; with the cases behind it."""
        rows, influence, max_influence = self._loss_influences(metric, rival)
        units = SamplingUnits(self.tally, rows)
        design_effect = units.design_effect(influence, max_influence)
        effect = design_effect.effect(level)
        commonest = max(side.size for each in self.by_class.values() for side, own in each.sides if own)
        sizes = [side.size for side, _ in next(iter(self.by_class.values())).sides]
        cases = min(sizes) if len(self.by_class) == 1 else sum(sizes) - commonest
        return effect * float(influence**2 @ units.mass_sq), cases / effect, design_effect

    def _loss_influences(
        self, metric: ScoreMetric, rival: Mapping[int, float] | None
    ) -> tuple[pl.DataFrame, Array, Array]:
        """The counts keep each class's scores apart, so a case's other classes are taken at their worst."""
        if len(self.by_class) == 1:
            (code,) = self.by_class
            rows = self.rows(code)
            is_true = rows["truth"].to_numpy() == code
        else:
            own = (self.rows(code).filter(truth=code) for code in self.by_class)
            rows = pl.concat(own)
            is_true = np.ones(rows.height, bool)

        def losses(scores: Array) -> Array:
            assert metric.loss_of_classes
            chance = np.where(is_true, scores, 1 - scores)
            spread = np.column_stack([chance, 1 - chance, 0 * chance][: max(len(self.by_class), 2)])
            return metric.loss_of_classes(spread, np.arange(spread.shape[1]) == 0)

        loss, mass = losses(rows["score"].to_numpy()), rows[self.tally.mass].cast(pl.Float64).to_numpy()
        if rival is not None:
            loss = loss - losses(rows["scored"].replace_strict(rival, return_dtype=pl.Float64).to_numpy())
        max_influence = np.full(rows.height, 1 / mass.sum())
        return rows, (loss - loss @ mass / mass.sum()) * max_influence, max_influence


def _of_mean_loss(
    value: float, variance: float, cases: float, level: float, design_effect: DesignEffect
) -> Estimate:
    """On the scale of logarithms, since a few confident errors carry a mean loss."""
    half_width = t_of(level, max(cases - 1, 1)) * math.sqrt(variance)
    factor = math.exp(min(half_width / value, 50)) if value else 1
    return Estimate(value, value / factor, value * factor, Method.MEAN_LOSS, design_effect)
