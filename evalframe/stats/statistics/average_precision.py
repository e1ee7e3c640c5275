"""Average precision, by its influence function."""

import numpy as np
from scipy import special

from evalframe.counts.fast.codes import Array
from evalframe.metrics.ranking import Ranking
from evalframe.metrics.ranking_formulas import average_precision
from evalframe.stats import unseen
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.methods.binomial import korn_graubard
from evalframe.stats.statistics.one_vs_rest import ClassError, OneVsRest, unbiased


class AveragePrecision(OneVsRest):
    """A score interval on the variance of its influence function."""

    paired_method, is_of_ranks = Method.PAIRED_INFLUENCE, True

    def influence(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        return unbiased(average_precision_influence(ranking, scores, positive), ranking, positive)

    def _bounds(self, error: ClassError, ranking: Ranking, level: float) -> Estimate:
        value, most = error.value, unseen.most_trials(unseen.AVERAGE_PRECISION_TRIALS, error.positives)
        lower, upper = korn_graubard(value, error.variance, max(error.positives - 1, 1), most, level)
        return Estimate(value, lower, upper, Method.EFFECTIVE_POSITIVES)

    def _bias(self, ranking: Ranking) -> float:
        """Each positive counts itself in its own precision. This is what leaving it out would take off."""
        positives, flagged = ranking.positives, ranking.tp + ranking.fp
        others = np.maximum(flagged - positives.unit, positives.unit)
        return positives.sum(positives.unit * ranking.fp / flagged / others) / positives.total

    def _unseen_drop(self, ranking: Ranking, code: int, level: float) -> float:
        """What heavy negatives would cost at the top of the ranking, where a thin sample may show none."""
        if self.cases.design.strata:
            return super()._unseen_drop(ranking, code, level)
        positives, negatives = ranking.positives, ranking.negatives
        extra = negatives.unit - unseen.HEAVY * positives.unit
        if extra <= 0 or not negatives.total:
            return 0
        weight = extra * float(special.gammaincinv(unseen.HEAVY_NEGATIVES, (1 + level) / 2))
        tp, fp = ranking.tp, ranking.fp
        return positives.sum(tp / (tp + fp) - tp / (tp + fp + weight)) / positives.total


def average_precision_influence(ranking: Ranking, scores: Array, positive: bool) -> Array:
    """The derivative of average precision by the weight of a positive, or negative, at each score."""
    positives, tp, fp = ranking.positives, ranking.tp, ranking.fp
    # A case moves the precision of every positive scored no higher than itself.
    knock_on = positives.sum_up_to((fp if positive else -tp) / (tp + fp) / (tp + fp), scores)
    if positive:
        found = positives.at_least(scores)
        alarms, _ = ranking.rivals_around(scores, True)
        knock_on += found / (found + alarms) - (average_precision(ranking) or 0)
    influence: Array = knock_on / positives.total
    return influence
