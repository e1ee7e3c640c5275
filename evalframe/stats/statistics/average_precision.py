"""Average precision, by its influence function."""

import math

from scipy import special

from evalframe.counts.fast.codes import Array
from evalframe.metrics.ranking import Ranking
from evalframe.metrics.ranking_formulas import average_precision
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.methods.binomial import wilson
from evalframe.stats.statistics.linearized import UNSEEN_CASES
from evalframe.stats.statistics.one_vs_rest import ClassError, OneVsRest, unbiased

_HEAVIER = 2
"""Negatives count as heavy when one weighs more than this many positives, as after downsampling them."""


class AveragePrecision(OneVsRest):
    """Wilson's interval, on the positives or on as many fewer trials as the variance implies."""

    paired_method = Method.PAIRED_INFLUENCE

    def influence(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        return unbiased(average_precision_influence(ranking, scores, positive), ranking, positive)

    def _bounds(self, error: ClassError, ranking: Ranking, level: float) -> Estimate:
        value, trials = error.value, error.positives
        if error.variance > 1e-30 and 0 < value < 1:
            trials = min(trials, value * (1 - value) / error.variance)
        lower, upper = wilson(min(value, 1.0), trials, level)
        drop = self._unseen_drop(ranking, level)
        lower = value - math.hypot(value - lower, drop)
        return Estimate(value, lower, float(upper), Method.EFFECTIVE_POSITIVES, heavy_weights=drop > 0)

    def _unseen_drop(self, ranking: Ranking, level: float) -> float:
        """What heavy negatives would cost at the top of the ranking, where a thin sample may show none."""
        positives, negatives = ranking.positives, ranking.negatives
        extra = negatives.unit - _HEAVIER * positives.unit
        if extra <= 0 or not negatives.total:
            return 0
        weight = extra * float(special.gammaincinv(UNSEEN_CASES, (1 + level) / 2))
        tp, fp = ranking.tp, ranking.fp
        return positives.sum(tp / (tp + fp) - tp / (tp + fp + weight)) / positives.total


def average_precision_influence(ranking: Ranking, scores: Array, positive: bool) -> Array:
    """The derivative of average precision by the weight of a positive, or negative, at each score."""
    positives, tp, fp = ranking.positives, ranking.tp, ranking.fp
    # A case moves the precision of every positive scored no higher than itself.
    knock_on = positives.sum_up_to((fp if positive else -tp) / (tp + fp) / (tp + fp), scores)
    if positive:
        found = positives.at_least(scores)
        knock_on += found / (found + ranking.negatives.at_least(scores)) - (average_precision(ranking) or 0)
    influence: Array = knock_on / positives.total
    return influence
