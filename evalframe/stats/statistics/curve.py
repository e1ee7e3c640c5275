"""Metrics of the ROC curve. Their threshold is estimated too, so each draw of a bootstrap finds its own."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from evalframe.counts.fast.codes import Array
from evalframe.metrics.operating_points import (
    Curve,
    CurveFunction,
    OperatingPoint,
    PartialAuc,
    counts_at,
    function_of,
    goal_rate,
)
from evalframe.metrics.ranking import Ranking, Side
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.statistics.one_vs_rest import ClassError, OneVsRest, unbiased
from evalframe.utils.cache import memoized

_DRAWS = 1000
_GROWTH = 1.06
"""Thresholds are pooled into bins that grow by this factor, away from the top and from the metric's own."""
_PRIOR = 0.5
"""Jeffreys' prior puts so many cases of each class above all the scores, and below them."""
_WHOLE_BIAS = 1 / (1 - 2 ** (-2 / 3))
"""The bias of a maximum grows as the variance to the power 2/3 (Kim and Pollard, 1990), and a draw has twice
the sample's variance. So the draws lie above the truth by this multiple of their rise over the sample."""
_STEP = 1e-6


class CurveStatistic(OneVsRest):
    """The interval is a Bayesian bootstrap (Rubin, 1981). Tests use the subclass's influence function."""

    paired_method = Method.PAIRED_INFLUENCE

    @property
    def _function(self) -> CurveFunction:
        return function_of(self.metric.goal, self.metric.at_goal)

    @property
    def _is_a_maximum(self) -> bool:
        """Whether the threshold is searched for, which biases the estimate, and its draws once more."""
        return False

    @abstractmethod
    def _influence(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        """The influence function, before Bessel's correction."""

    def influence(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        return unbiased(self._influence(ranking, scores, positive), ranking, positive)

    def _unseen_step(self, first: float, second: float) -> float:
        return max(abs(first), abs(second), 1)

    def _why_undefined(self) -> Method:
        has_both = all(side.total for code in self._shares for side, _ in self.cases.rankings[code].sides)
        return Method.GOAL_NOT_MET if self._shares and has_both and self.metric.at_goal else Method.UNDEFINED

    def _bounds(self, error: ClassError, ranking: Ranking, level: float) -> Estimate:
        function, value = self._function, error.value
        cuts = _edges(curve := _curve(ranking), int(function.position(curve.tp, curve.fp)))
        rng, effect = np.random.default_rng(0), ranking.positives.size / error.positives
        tp, fp = (_drawn(side, curve.thresholds[cuts], effect, rng) for side, _ in ranking.sides)
        draws = function.values(tp, fp)
        if len(draws := draws[~np.isnan(draws)]) < _DRAWS / 2:
            return Estimate(value, *self.metric.range, Method.CURVE_BOOTSTRAP)
        pooling = value - float(function.values(curve.tp[cuts], curve.fp[cuts]))
        lower, upper = np.quantile(draws + pooling, [(1 - level) / 2, (1 + level) / 2]).tolist()
        if self._is_a_maximum:
            seen = float(np.nan_to_num(draws.mean() - function.values(tp.mean(axis=0), fp.mean(axis=0))))
            lower, upper = min(lower, lower - _WHOLE_BIAS * seen), max(upper, upper - _WHOLE_BIAS * seen)
        return Estimate(value, lower, upper, Method.CURVE_BOOTSTRAP)


@memoized
def _curve(ranking: Ranking) -> Curve:
    return Curve.of(ranking)


def _edges(curve: Curve, position: int) -> Array:
    last = len(curve.tp) - 1
    steps = np.append(0, _GROWTH ** np.arange(np.log(last + 1) / np.log(_GROWTH))).astype(int)
    edges = np.concatenate([steps, position - steps, position + steps, [last]])
    return np.asarray(np.unique(edges.clip(0, last)))


def _drawn(side: Side, thresholds: Array, effect: float, rng: np.random.Generator) -> Array:
    """Draw one class's mass at or above each threshold, with a bin for the prior at each end."""
    squares = Side(side.scores, {"weight": side.squared_mass * np.ones(len(side.scores))})
    mass, spread = (np.diff(np.append(0.0, each.at_least(thresholds[1:]))) for each in (side, squares))
    units = effect * np.divide(spread, mass, out=np.zeros(len(mass)), where=mass > 0)
    sizes = np.divide(mass, units, out=np.zeros(len(mass)), where=units > 0)
    sizes, units = (
        np.pad(sizes, 1, constant_values=_PRIOR),
        np.pad(units, 1, constant_values=effect * side.unit),
    )
    return np.pad(np.cumsum(rng.gamma(sizes, units, (_DRAWS, len(sizes))), axis=1), ((0, 0), (1, 0)))


class AtOperatingPoint(CurveStatistic):
    """A case moves the metric at a fixed threshold, and also the threshold that meets the goal."""

    @property
    def _is_a_maximum(self) -> bool:
        return self.metric.goal is not None and self.metric.goal[0] == "precision"

    def _influence(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        threshold, slopes = self._slopes(ranking)
        flagged, passed = slopes[0::2] if positive else slopes[1::2]
        return np.asarray(np.where(scores >= threshold, flagged, passed))

    @memoized
    def _slopes(self, ranking: Ranking) -> tuple[float, Array]:
        """The threshold, and the derivative of the metric by each count once the threshold has followed."""
        point, (thresholds, tp, fp) = self._function, _curve(ranking)
        assert isinstance(point, OperatingPoint)
        counts = counts_at(tp, fp, position := point.position(tp, fp))
        step = _STEP * np.maximum(counts, min(ranking.positives.unit, ranking.negatives.unit))
        nudged = np.column_stack([counts, counts[:, None] + np.diag(step)])
        of_metric, of_goal = (
            (each[1:] - each[0]) / step for each in (point.of_counts(nudged), goal_rate(point.goal, *nudged))
        )
        # Woodruff (1952): the slope along the curve, over two standard errors of the goal's rate.
        units = np.array([side.unit for side, _ in 2 * ranking.sides])
        reach = 2 * max(np.sqrt(of_goal**2 @ (counts * units)), np.max(abs(of_goal) * units))
        low, high = max(point.limit - reach, _STEP), min(point.limit + reach, 1)
        under, over = (replace(point, limit=each).values(tp, fp) for each in (low, high))
        slope = np.nan_to_num((over - under) / (high - low))
        return float(thresholds[position]), np.nan_to_num(of_metric - slope * of_goal)


class PartialRocAuc(CurveStatistic):
    """DeLong's placement values, cut off at the limit (Dodd and Pepe, 2003)."""

    def _influence(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        own = ranking.positives if positive else ranking.negatives
        placements = self._placements(ranking, scores, positive)
        return (placements - own.sum(self._placements(ranking, own.scores, positive)) / own.total) / own.total

    def _placements(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        area, (_, tp, fp) = self._function, _curve(ranking)
        assert isinstance(area, PartialAuc)
        other = ranking.negatives if positive else ranking.positives
        above = sum(ranking.rivals_around(scores, positive)) / (2 * other.total)
        limit = area.limit if positive else np.interp(area.limit * fp[-1], fp, tp) / tp[-1]
        placements: Array = np.clip(limit - above, 0, None) * area.slope * (1 if positive else -1)
        return placements


class LargestGap(CurveStatistic):
    """At its maximum the gap is flat, so a case moves it only at that threshold."""

    @property
    def _is_a_maximum(self) -> bool:
        return True

    def _influence(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        thresholds, tp, fp = _curve(ranking)
        at, own = int(self._function.position(tp, fp)), tp if positive else fp
        sign = 1 if (tp[at] / tp[-1] >= fp[at] / fp[-1]) == positive else -1
        influence: Array = sign * ((scores >= thresholds[at]) - own[at] / own[-1]) / own[-1]
        return influence
