"""ROC AUC, by the method of DeLong, DeLong and Clarke-Pearson (1988)."""

import math

from evalframe.counts.fast.codes import Array
from evalframe.metrics.ranking import Ranking
from evalframe.metrics.ranking_formulas import roc_auc
from evalframe.stats import unseen
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.design.effect import DesignEffect
from evalframe.stats.design.units import largest_design_effect
from evalframe.stats.methods.binomial import korn_graubard
from evalframe.stats.methods.normal import z_of
from evalframe.stats.statistics.one_vs_rest import ClassError, OneVsRest, unbiased

_ENOUGH_MISRANKED = 5
"""The usual limit of the normal approximation."""


class RocAuc(OneVsRest):
    """DeLong's normal interval or, near 0 and 1 where that is too narrow, Wilson's on its variance."""

    paired_method, is_of_ranks = Method.PAIRED_DELONG, True

    def influence(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        return unbiased(roc_auc_influence(ranking, scores, positive), ranking, positive)

    def _df(self, cases: float) -> float:
        return math.inf

    def _bounds(self, error: ClassError, ranking: Ranking, level: float) -> Estimate:
        value, half_width = error.value, z_of(level) * math.sqrt(error.variance)
        if error.rarer * min(value, 1 - value) >= _ENOUGH_MISRANKED:
            return Estimate(value, max(value - half_width, 0), min(value + half_width, 1), Method.DELONG)
        most = unseen.most_trials(unseen.ROC_AUC_TRIALS, error.rarer)
        bounds = korn_graubard(value, error.variance, max(error.rarer - 1, 1), most, level)
        return Estimate(value, *bounds, Method.DELONG_WIDENED)

    def beats_chance(self, level: float) -> bool:
        """Whether the interval lies above 0.5. If it does at worst, the design effect need not be found."""
        design, kinds = self.cases.design, [RocAuc]
        if design.has_buckets and not (design.has_periods or self.measure.average):
            kinds.insert(0, _AtWorst)
        return any((each.of(self.cases, self.measure).estimate(level).lower or 0) > 0.5 for each in kinds)


class _AtWorst(RocAuc):
    def _class_design_effect(self, code: int) -> DesignEffect:
        return largest_design_effect(self.cases.cells)


def roc_auc_influence(ranking: Ranking, scores: Array, positive: bool) -> Array:
    """The derivative of ROC AUC by a case's weight: its centred placement value, over its side's total."""
    own, other = (ranking.positives, ranking.negatives)[:: 1 if positive else -1]
    at_least, above = ranking.rivals_around(scores, positive)
    influence: Array = (at_least + above) / ((-2 if positive else 2) * other.total)
    influence += positive - (roc_auc(ranking) or 0)
    influence /= own.total
    return influence
