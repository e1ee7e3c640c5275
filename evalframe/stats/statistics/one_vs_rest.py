"""Score metrics of one class against the rest, and their averages over classes."""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.metrics.ranking import Ranking
from evalframe.metrics.scores import class_shares
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.design.effect import RepeatVariance
from evalframe.stats.design.units import Influence, SamplingUnits, design_effect_of
from evalframe.stats.statistics.linearized import UNSEEN_CASES, JointScores, Linearization, Linearized


class ClassError(NamedTuple):
    """A class's value, with its variance and effective sizes after the design effect."""

    value: float
    variance: float
    positives: float
    rarer: float
    """The size of the positives or of the negatives, whichever is less."""


class OneVsRest(Linearized):
    """A subclass gives the influence function of one class's metric, and the form of its interval."""

    @abstractmethod
    def influence(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        """How far one more positive, or negative, at each of these scores would move the metric."""

    @abstractmethod
    def _bounds(self, error: ClassError, ranking: Ranking, level: float) -> Estimate:
        """The confidence interval of one class."""

    def _unseen_drop(self, ranking: Ranking, level: float) -> float:
        """`Linearization.unseen_drop` for one class."""
        return 0

    def _unseen_variance(self, shares: list[float], sizes: list[float]) -> float:
        """`Linearization.unseen_variance` for an average with these shares of classes of these sizes."""
        return sum(
            (UNSEEN_CASES * share / max(size, 1)) ** 2 for share, size in zip(shares, sizes, strict=True)
        )

    @property
    def _shares(self) -> dict[int, float]:
        return class_shares(self.cases.tally, self.measure, self.cases.rankings)

    def _on_rows(self, ranking: Ranking, scores: Array, is_positive: Array) -> Array:
        """The influence of some rows, and under it the largest that each could have."""
        found = np.zeros((2, len(scores)))
        for side, positive in ranking.sides:
            if side.total:
                rows = is_positive == positive
                found[0, rows], found[1, rows] = (
                    self.influence(ranking, scores[rows], positive),
                    1 / side.total,
                )
        return found

    def _of_class(self, code: int, share: float = 1) -> Influence:
        rows = self.cases.score_rows(code)
        found = self._on_rows(
            self.cases.rankings[code], rows["score"].to_numpy(), rows["truth"].to_numpy() == code
        )
        return Influence(SamplingUnits(self.cases.design, rows), *(share * found))

    def influences(self) -> list[Influence]:
        return [self._of_class(code, share) for code, share in self._shares.items()]

    def _class_interval(self, code: int, value: float, level: float) -> Estimate:
        ranking = self.cases.rankings[code]
        design_effect = design_effect_of(self.cases.design, lambda: self._of_class(code))
        effect = design_effect.at(level)
        variance = sum(
            side.sum_of_squares(self.influence(ranking, side.scores, positive))
            for side, positive in ranking.sides
        )
        sizes = [side.size / effect for side, _ in ranking.sides]
        error = ClassError(value, effect * variance, sizes[0], min(sizes))
        return replace(self._bounds(error, ranking, level), design_effect=design_effect)

    def _interval(self, value: float, level: float) -> Estimate:
        parts = [(share, self.class_estimate(code, level)) for code, share in self._shares.items()]
        if not self.measure.average:
            return parts[0][1]
        # The counts do not say how the classes' errors correlate, so assume that they do so perfectly.
        lower, upper = (sum(share * (part.bounds[end] or 0) for share, part in parts) for end in (0, 1))
        if self.cases.tally.task.one_vs_rest:
            down, up = self._half_widths_of_labels(parts, level)
            lower, upper = max(value - down, lower), min(value + up, upper)
        effect = max((part.design_effect for _, part in parts), key=lambda each: each.at(level))
        spread = sum(
            share * math.sqrt(each.variance) for share, part in parts for each in part.repeat_variances
        )
        effect = replace(
            effect, repeat_variances=(RepeatVariance(spread**2, effect.repeats),) if spread else ()
        )
        is_heavy = any(part.heavy_weights for _, part in parts)
        return Estimate(value, min(lower, value), max(upper, value), Method.CLASS_AVERAGE, effect, is_heavy)

    def _half_widths_of_labels(
        self, parts: list[tuple[float, Estimate]], level: float
    ) -> tuple[float, float]:
        """Labels err together only within a case or a cluster, which bounds how far their errors add up.

        The labels' half-widths are added as if independent, and inflated by that bound.
        """
        design, each_label = self.cases.design, self.influences()
        rows = pl.concat(each.units.rows.drop("score") for each in each_label)
        values, most = (np.concatenate([each[at] for each in each_label]) for at in (1, 2))
        stacked = Influence(SamplingUnits(design, rows), values, most)
        if design.cluster:
            together = stacked.design_effect().at(level) * stacked.variance
            alone = sum(
                part.design_effect.at(level) * each.variance
                for (_, part), each in zip(parts, each_label, strict=True)
            )
        else:
            # Cauchy and Schwarz's bound, among the cases that have one set of labels.
            squares = rows.select("set", "scored", square=values**2 * stacked.units.mass_sq)
            norms = squares.group_by("set", "scored").agg(pl.col("square").sum().sqrt())
            together = float((norms.group_by("set").agg(pl.col("square").sum())["square"] ** 2).sum())
            alone = stacked.variance
        factor = math.sqrt(max(together / alone, 1)) if alone else math.inf
        down, up = (
            math.hypot(*(share * ((part.bounds[end] or 0) - (part.value or 0)) for share, part in parts))
            for end in (0, 1)
        )
        return factor * (down or 1), factor * (up or 1)

    def _linearize(self, examples: JointScores, level: float) -> Linearization | None:
        rankings = examples.rankings
        if (value := self.value_on(rankings)) is None:
            return None
        shares, total = (
            class_shares(self.cases.tally, self.measure, rankings),
            np.zeros((2, len(examples.mass))),
        )
        for code, share in shares.items():
            total += share * self._on_rows(rankings[code], examples.scores[code], examples.is_true[code])
        drop = sum(share * self._unseen_drop(rankings[code], level) for code, share in shares.items())
        sizes = [rankings[code].positives.size for code in shares]
        unseen = self._unseen_variance(list(shares.values()), sizes) if self.measure.average else 0
        return Linearization(value, total[0], total[1], min(sizes), drop, unseen)


def unbiased(influence: Array, ranking: Ranking, positive: bool) -> Array:
    """Scale one side's influences in place by Bessel's correction, since they are centred on its own mean."""
    size = (ranking.positives if positive else ranking.negatives).size
    influence *= math.sqrt(size / (size - 1) if size > 1 else 1)
    return influence
