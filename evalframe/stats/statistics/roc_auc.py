"""ROC AUC, by the method of DeLong, DeLong and Clarke-Pearson (1988)."""

import math

from evalframe.counts.fast.codes import Array
from evalframe.metrics.ranking import Ranking
from evalframe.metrics.ranking_formulas import roc_auc
from evalframe.stats import unseen
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.methods.binomial import korn_graubard
from evalframe.stats.statistics.one_vs_rest import ClassError, OneVsRest, unbiased


class RocAuc(OneVsRest):
    """A score interval on DeLong's variance, which unlike a normal one keeps its level near 1."""

    paired_method = Method.PAIRED_DELONG

    def influence(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        return unbiased(roc_auc_influence(ranking, scores, positive), ranking, positive)

    def _df(self, cases: float) -> float:
        return math.inf

    def _bounds(self, error: ClassError, ranking: Ranking, level: float) -> Estimate:
        most = unseen.most_trials(unseen.ROC_AUC_TRIALS, error.rarer)
        lower, upper, trials = korn_graubard(
            error.value, error.variance, max(error.rarer - 1, 1), most, level
        )
        return Estimate(error.value, lower, upper, Method.DELONG if trials < most else Method.DELONG_WIDENED)


def roc_auc_influence(ranking: Ranking, scores: Array, positive: bool) -> Array:
    """The derivative of ROC AUC by a case's weight: its centred placement value, over its side's total."""
    own, other = (ranking.positives, ranking.negatives)[:: 1 if positive else -1]
    at_least, above = other.around(scores)
    influence: Array = (at_least + above) / ((-2 if positive else 2) * other.total)
    influence += positive - (roc_auc(ranking) or 0)
    influence /= own.total
    return influence
