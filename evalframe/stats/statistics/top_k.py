"""Top-k accuracy, which is a share of cases: Wilson's interval, and a t-test bounded by McNemar's."""

from functools import partial

import numpy as np
import polars as pl

from evalframe.counts.design import effective_size
from evalframe.counts.fast.codes import Array
from evalframe.metrics.scores import top_credit, top_share
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.design.units import Influence, SamplingUnits
from evalframe.stats.methods.binomial import mcnemar, wilson
from evalframe.stats.statistics.linearized import JointScores, Linearization, Linearized


class TopK(Linearized):
    """It is computed from the rank of each case's true class, and not from the rankings of classes."""

    paired_method = Method.PAIRED_LOSS

    @property
    def _k(self) -> int:
        assert self.metric.top
        return self.metric.top

    @property
    def _ranks(self) -> pl.DataFrame:
        return self.cases.groups.true_ranks[self.cases.group]

    def _own_value(self) -> float | None:
        value: float | None = self._ranks.select(top_share(self._k, pl.col(self.cases.design.mass))).item()
        return value

    def influences(self) -> list[Influence]:
        units = SamplingUnits(self.cases.design, self._ranks)
        return [Influence.of_share(units, self._ranks.select(top_credit(self._k)).to_series().to_numpy())]

    def _interval(self, value: float, level: float) -> Estimate:
        (influence,) = self.influences()
        units, design_effect = influence.units, influence.design_effect()
        trials = effective_size(units.mass.sum(), units.mass_sq.sum()) / design_effect.at(level)
        return Estimate(value, *wilson(min(value, 1), trials, level), Method.WILSON, design_effect)

    def _linearize(self, examples: JointScores, level: float) -> Linearization:
        return examples.mean_of(partial(_credit, count=self._k))

    def _least_p_value(self, gap: Influence, difference: float, design_effect: float) -> float:
        """McNemar's, on the few cases that only one model has near the top."""
        sizes = effective_size(gap.units.mass, gap.units.mass_sq) / design_effect
        gains = (gap.values / gap.max + difference).round(9)
        return mcnemar(sizes @ gains.clip(0), sizes @ (-gains).clip(0))

    def dummy_value(self) -> float | None:
        sizes = np.sort(self.cases.tally.by_class(self.cases.cells, self.cases.design.mass))
        return float(sizes[-self._k :].sum() / sizes.sum()) if sizes.any() else None

    def gain_from_shift(self, factors: Array, others: Array) -> float:
        mass = pl.col(self.cases.design.mass) * pl.Series(factors).gather(self._ranks["truth"])
        return (self._ranks.select(top_share(self._k, mass)).item() or 0) - (self.value or 0)


def _credit(scores: Array, is_true: Array, count: int) -> Array:
    """The chance that the true class is among the top `count`, if tied classes are put in a random order."""
    own = scores[is_true][:, None]
    credit: Array = ((count - (scores > own).sum(axis=1)) / (scores == own).sum(axis=1)).clip(0, 1)
    return credit
