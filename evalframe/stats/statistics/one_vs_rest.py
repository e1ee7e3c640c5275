"""Score metrics of one class against the rest, and their averages over classes."""

import math
from abc import abstractmethod
from dataclasses import replace
from functools import reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.metrics.ranking import Ranking
from evalframe.metrics.scores import class_shares
from evalframe.stats import unseen
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.design.effect import DesignEffect, RepeatVariance
from evalframe.stats.design.units import Influence, SamplingUnits, design_effect_of
from evalframe.stats.statistics.linearized import (
    JointScores,
    Linearization,
    Linearized,
    max_influence,
    places_by_side,
)
from evalframe.utils.cache import memoized

_UNBIASED_CASES = 30
"""With fewer cases in a class, its interval is too skewed to be added to others in squares."""


class ClassError(NamedTuple):
    """A class's value, with its variance and effective sizes after the design effect."""

    value: float
    variance: float
    positives: float
    rarer: float
    """The size of the positives or of the negatives, whichever is less."""


class OneVsRest(Linearized):
    """A subclass gives the influence function of one class's metric, and the form of its interval."""

    is_of_ranks: ClassVar[bool] = False
    """Whether a negative's influence depends only on which positives outrank it."""

    @abstractmethod
    def influence(self, ranking: Ranking, scores: Array, positive: bool) -> Array:
        """How far one more positive, or negative, at each of these scores would move the metric."""

    @abstractmethod
    def _bounds(self, error: ClassError, ranking: Ranking, level: float) -> Estimate:
        """The confidence interval of one class."""

    def _unseen_drop(self, ranking: Ranking, code: int, level: float) -> float:
        """`Linearization.unseen_drop` for one class.

        A heavy stratum that shows no positive may have three, at a middling score. One that shows no
        negative may have as many, at its highest.
        """
        if not self.cases.design.strata:
            return 0
        units, *places = self.cases.sampled_alike(code)
        # In a clustered log, what is unseen is a whole cluster.
        units = units * self._class_design_effect(code).at(level)
        drop, value = 0.0, self.metric.value(ranking) or 0
        for (side, positive), scores in zip(ranking.sides, places, strict=True):
            masses = -math.log(1 - level) * (units[:, 1 - positive] - side.unit).clip(0)
            if not (side.total and masses.any()):
                continue
            at = np.argmin(self.measure.sign * masses * self.influence(ranking, scores, positive))
            more = side.with_case(scores[at], masses[at])
            changed = self.metric.value(replace(ranking, **{"positives" if positive else "negatives": more}))
            drop = max(drop, self.measure.sign * (value - (changed or 0)))
        return drop

    def _bias(self, ranking: Ranking) -> float:
        """How far one class's estimate runs high. Unlike noise, that does not average out over classes."""
        return 0

    def _unseen_variance(self, shares: list[float], sizes: list[float]) -> float:
        """`Linearization.unseen_variance` for an average with these shares of classes of these sizes."""
        return sum(
            (unseen.TINY_CLASS_CASES * share / max(size, 1)) ** 2
            for share, size in zip(shares, sizes, strict=True)
        )

    @property
    def _shares(self) -> dict[int, float]:
        return class_shares(self.cases.tally, self.measure, self.cases.rankings)

    def _in_order(self, ranking: Ranking, scores: Array, positive: bool, share: float = 1) -> Array:
        """The influence of some of one side's scores, ascending, on an average in which it has this share."""
        if positive or not self.is_of_ranks:
            return share * self.influence(ranking, scores, positive)
        firsts, lengths = ranking.runs_in(scores)
        return (share * self.influence(ranking, firsts, False)).repeat(lengths)

    def _of_class(self, code: int, share: float = 1) -> Influence:
        rows, ranking = self.cases.score_rows(code), self.cases.rankings[code]
        scores, is_true = rows["score"].to_numpy(), (rows["truth"] == code).to_numpy()
        values = np.zeros(len(scores))
        for (side, positive), places in zip(ranking.sides, places_by_side(scores, is_true), strict=True):
            if side.total:
                values[places] = self._in_order(ranking, scores.take(places), positive, share)
        return Influence(
            SamplingUnits(self.cases.design, rows), values, max_influence(ranking, is_true, share)
        )

    def influences(self) -> list[Influence]:
        return [self._of_class(code, share) for code, share in self._shares.items()]

    @memoized
    def _class_design_effect(self, code: int) -> DesignEffect:
        return design_effect_of(self.cases.design, lambda: self._of_class(code))

    def _class_interval(self, code: int, value: float, level: float) -> Estimate:
        ranking, design_effect = self.cases.rankings[code], self._class_design_effect(code)
        effect = design_effect.at(level)
        variance = sum(
            side.sum_of_squares(self._in_order(ranking, side.scores, positive))
            for side, positive in ranking.sides
        )
        sizes = [side.size / effect for side, _ in ranking.sides]
        error = ClassError(value, effect * variance, sizes[0], min(sizes))
        found = replace(self._bounds(error, ranking, level), design_effect=design_effect)
        if not (drop := self._unseen_drop(ranking, code, level)):
            return found
        sign, end = self.measure.sign, "lower" if self.measure.sign > 0 else "upper"
        worst: Any = value - sign * math.hypot(value - getattr(found, end), drop)
        return replace(found, heavy_weights=True, **{end: worst})

    def _interval(self, value: float, level: float) -> Estimate:
        parts = [(share, self.class_estimate(code, level)) for code, share in self._shares.items()]
        if not self.measure.average:
            return parts[0][1]
        # The average of the bounds holds however the classes' errors correlate, and whatever their bias.
        lower, upper = (sum(share * (part.bounds[end] or 0) for share, part in parts) for end in (0, 1))
        effect = max((part.design_effect for _, part in parts), key=lambda each: each.at(level))
        scarcest = min(self.cases.rankings[code].positives.size for code in self._shares) / effect.at(level)
        if self.cases.tally.task.one_vs_rest or scarcest >= _UNBIASED_CASES:
            down, up = self._joint_half_widths(parts, level)
            down += sum(share * self._bias(self.cases.rankings[code]) for code, share in self._shares.items())
            lower, upper = max(value - down, lower), min(value + up, upper)
        spread = sum(
            share * math.sqrt(each.variance) for share, part in parts for each in part.repeat_variances
        )
        effect = replace(
            effect, repeat_variances=(RepeatVariance(spread**2, effect.repeats),) if spread else ()
        )
        is_heavy = any(part.heavy_weights for _, part in parts)
        return Estimate(value, min(lower, value), max(upper, value), Method.CLASS_AVERAGE, effect, is_heavy)

    def _joint_half_widths(self, parts: list[tuple[float, Estimate]], level: float) -> tuple[float, float]:
        """Classes err together only within a case or a cluster, which bounds how far their errors add up.

        The classes' half-widths are added as if independent, and inflated by that bound.
        """
        design, each_class = self.cases.design, self.influences()
        rows = pl.concat(each.units.rows.drop("score") for each in each_class)
        values, most = (np.concatenate([each[at] for each in each_class]) for at in (1, 2))
        stacked = Influence(SamplingUnits(design, rows), values, most)
        if design.cluster:
            together = stacked.design_effect().at(level) * stacked.variance
            alone = sum(
                part.design_effect.at(level) * each.variance
                for (_, part), each in zip(parts, each_class, strict=True)
            )
        else:
            together, alone = _most_variance(stacked), stacked.variance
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
        shares = class_shares(self.cases.tally, self.measure, rankings)

        def of_class(code: int) -> Array:
            found = np.zeros(len(examples.mass))
            for (side, positive), places in zip(rankings[code].sides, examples.places[code], strict=True):
                if side.total:
                    found[places] = self._in_order(rankings[code], side.scores, positive, shares[code])
            return found

        influence, most = reduce(np.add, map(of_class, shares)), examples.max_influence([*shares.items()])
        drop = sum(share * self._unseen_drop(rankings[code], code, level) for code, share in shares.items())
        sizes = [rankings[code].positives.size for code in shares]
        variance = self._unseen_variance(list(shares.values()), sizes) if self.measure.average else 0
        return Linearization(value, influence, most, min(sizes), drop, variance)


def _most_variance(stacked: Influence) -> float:
    """Bound the variance of the sum of each case's influences, one for each scored class.

    The counts do not say which scores are of one case, but they do say which confusion cell each is in. So
    the cells' means add up exactly, and Cauchy and Schwarz's inequality bounds what varies within a cell.
    """
    rows, value, weight = stacked.units.rows, pl.col("value"), pl.col("weight")
    cell = ["set"] if "set" in rows else ["truth", "prediction"]
    table = rows.select(*cell, "scored", value=stacked.values, weight=stacked.units.mass_sq)
    mean = (value * weight).sum() / weight.sum()
    by_class = table.group_by(*cell, "scored").agg(
        between=mean * weight.sum().sqrt(),
        within=((value**2 * weight).sum() - mean**2 * weight.sum()).clip(0).sqrt(),
    )
    by_cell = by_class.group_by(cell).agg(pl.col("between", "within").sum() ** 2)
    return float((by_cell["between"] + by_cell["within"]).sum())


def unbiased(influence: Array, ranking: Ranking, positive: bool) -> Array:
    """Scale one side's influences in place by Bessel's correction, since they are centred on its own mean."""
    size = (ranking.positives if positive else ranking.negatives).size
    influence *= math.sqrt(size / (size - 1) if size > 1 else 1)
    return influence
