"""Log loss and the Brier score, which are means over cases: Student's t on the scale of logarithms."""

import math

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.metrics.measures import spans_classes
from evalframe.metrics.ranking import Ranking
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.design.effect import INDEPENDENT, DesignEffect
from evalframe.stats.design.units import Influence, SamplingUnits
from evalframe.stats.methods.normal import t_of
from evalframe.stats.statistics.linearized import JointScores, Linearization
from evalframe.stats.statistics.one_vs_rest import ClassError, OneVsRest


class MeanLoss(OneVsRest):
    """The mean loss of one class's score or, where the scores are a distribution, of all classes at once."""

    paired_method = Method.PAIRED_LOSS

    @property
    def _spans_classes(self) -> bool:
        return spans_classes(self.cases.tally, self.measure)

    def influence(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        assert self.metric.loss
        total = ranking.positives.total + ranking.negatives.total
        return (self.metric.loss(scores, positive) - (self.metric.value(ranking) or 0)) / total

    def influences(self) -> list[Influence]:
        return [self._of_cases()] if self._spans_classes else super().influences()

    def influences_of_a_change(self) -> list[Influence]:
        if self._spans_classes:
            return self.influences()
        # A mean over all cases gives one of a rare class no more say: its loss may be 1, or the largest seen.
        return [
            each._replace(
                max=np.full_like(each.max, max(abs(each.values).max(), share / each.units.mass.sum()))
            )
            for share, each in zip(self._shares.values(), self.influences(), strict=True)
        ]

    def _bounds(self, error: ClassError, ranking: Ranking, level: float) -> Estimate:
        return _log_interval(error.value, self._half_width(error.variance, error.rarer, level))

    def _interval(self, value: float, level: float) -> Estimate:
        if not self._spans_classes:
            return super()._interval(value, level)
        influence, sizes = self._of_cases(), [each.positives.size for each in self.cases.rankings.values()]
        design_effect = influence.design_effect()
        # The degrees of freedom are the cases outside the commonest class, which carry the loss.
        effect, cases = design_effect.at(level), sum(sizes) - max(sizes)
        return _log_interval(
            value, self._half_width(effect * influence.variance, cases / effect, level), design_effect
        )

    def _linearize(self, examples: JointScores, level: float) -> Linearization | None:
        if not self._spans_classes:
            return super()._linearize(examples, level)
        assert self.metric.loss_of_classes
        is_defined = self.cases.model in self.cases.tally.probabilities
        return examples.mean_of(self.metric.loss_of_classes) if is_defined else None

    def _unseen_step(self, first: float, second: float) -> float:
        return max(first, second)

    def _unseen_variance(self, shares: list[float], sizes: list[float]) -> float:
        # Every case adds to every class's loss, so no class is tiny.
        return 0

    def _half_width(self, variance: float, cases: float, level: float) -> float:
        return t_of(level, self._df(cases)) * math.sqrt(variance)

    def _of_cases(self) -> Influence:
        """The influence of each case on the loss of a distribution over the classes.

        The counts keep each class's scores apart. So only the true class's score is used, and the rest of
        the probability is taken to lie on one other class, which is the worst case.
        """
        cases, loss_of_classes = self.cases, self.metric.loss_of_classes
        assert loss_of_classes
        rows = pl.concat(cases.score_rows(code).filter(truth=code) for code in cases.rankings)
        units, chance = SamplingUnits(cases.design, rows), rows["score"].to_numpy()
        spread = np.column_stack([chance, 1 - chance, 0 * chance][: max(len(cases.rankings), 2)])
        loss = loss_of_classes(spread, np.arange(spread.shape[1]) == 0)
        most = np.full(rows.height, 1 / units.mass.sum())
        return Influence(units, (loss - loss @ units.mass / units.mass.sum()) * most, most)


def _log_interval(value: float, half_width: float, design_effect: DesignEffect = INDEPENDENT) -> Estimate:
    """An interval that is symmetric in the logarithm, since a few confident errors carry a mean loss."""
    factor = math.exp(min(half_width / value, 50)) if value else 1
    return Estimate(value, value / factor, value * factor, Method.MEAN_LOSS, design_effect)
