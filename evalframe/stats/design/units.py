"""Rows by the units in which they were sampled, and their influence on a statistic."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from evalframe.counts.design import Design
from evalframe.counts.fast.codes import Array
from evalframe.rows.buckets import BUCKETS
from evalframe.stats.design.effect import (
    INDEPENDENT,
    NO_VARIANCE,
    DesignEffect,
    UnitSums,
    estimate_design_effect,
)
from evalframe.stats.design.serial import with_serial_correlation

_BLOCK_ROWS = 1 << 14
"""Arithmetic on so many rows stays within the processor's cache."""
_MOST_UNITS = 1 << 20
_MOST_PERIODS = 256
"""More are pooled into so many runs."""


class SamplingUnits:
    """Some rows of a tally, each with its mass and its unit: a bucket in one repeat and one period."""

    def __init__(self, design: Design, rows: pl.DataFrame, buckets: int = BUCKETS) -> None:
        self.rows = rows
        self.mass = rows[design.mass].cast(pl.Float64).to_numpy()
        self.mass_sq = rows[design.mass_sq].to_numpy() if design.is_weighted else self.mass
        # Where the repeats of an example cannot be told apart, they are a cluster like any other.
        self._has_clusters = bool(design.cluster) or "repeat" not in rows.columns
        self.unit, repeats = _numbered(rows, "repeat")
        period, periods = _numbered(rows, "period")
        runs, buckets = min(periods, _MOST_PERIODS), buckets if "bucket" in rows.columns else 1
        if "bucket" in rows.columns:
            while buckets > 2 and runs * buckets * repeats > _MOST_UNITS:
                buckets //= 2
            self.unit += (rows["bucket"].to_numpy().astype(np.intp) & (buckets - 1)) * repeats
        if runs > 1:
            self.unit += period * runs // periods * (buckets * repeats)
        self._shape = runs, buckets, repeats
        self.count = math.prod(self._shape)

    def totals(self, values: Array | float) -> Array:
        """Sum a value of each case in each unit."""
        return np.bincount(self.unit, values * self.mass, self.count)

    def covariance(self, first: Array, second: Array) -> float:
        """The covariance of two statistics with these influences, from the buckets' totals, if any."""
        if self._shape[1] == 1:
            return float((first * second) @ self.mass_sq)
        one, other = (self.totals(each).reshape(self._shape).sum(axis=(0, 2)) for each in (first, second))
        return float(one @ other)

    def design_effect(
        self, influence: Array, influence_sq: float, most: Array, most_sq: float
    ) -> DesignEffect:
        """Estimate the design effect from the fields of `UnitSums`, with a flat array for the units."""
        influence, most = influence.reshape(self._shape), most.reshape(self._shape)
        sums = UnitSums(influence.sum(axis=0), influence_sq, most.sum(axis=0), most_sq)
        effect = estimate_design_effect(sums, self._has_clusters)
        if len(influence) == 1 or influence_sq <= NO_VARIANCE * most_sq:
            return effect
        centred = influence - influence.sum() * most / (most.sum() or 1)
        return with_serial_correlation(effect, centred.sum(axis=2), influence_sq)


def _numbered(rows: pl.DataFrame, key: str) -> tuple[Array, int]:
    """Number the values of a key in their order from 0, and count them. A key that is absent has one."""
    if key not in rows.columns or rows.is_empty():
        return np.zeros(rows.height, np.intp), 1
    numbers = rows[key].rank("dense").fill_null(0).to_numpy().astype(np.intp)
    numbers -= numbers.min()
    return numbers, int(numbers.max()) + 1


class Influence(NamedTuple):
    """How far one case in each of some rows moves a statistic: its empirical influence function."""

    units: SamplingUnits
    values: Array
    max: Array
    """How far each could move it, whether or not it does. It shows a cluster's size where nothing varies."""

    @classmethod
    def of_share(
        cls, units: SamplingUnits, hit: Array, strata: Array | None = None, among: Array | None = None
    ) -> "Influence":
        """The influence on the share of hits, at a fixed mix of `strata`, `among` some of the rows."""
        strata = np.zeros(len(hit), np.intp) if strata is None else strata
        hits, sizes = np.bincount(strata, hit * units.mass), np.bincount(strata, units.mass)
        shares = np.divide(hits, sizes, out=np.zeros(sizes.shape), where=sizes > 0)
        most = np.full(len(hit), 1 / (units.mass.sum() or 1)) * (1 if among is None else among)
        return cls(units, (hit - shares[strata]) * most, most)

    @property
    def variance(self) -> float:
        """The statistic's variance if the rows are independent."""
        return float(np.einsum("i,i,i", self.values, self.values, self.units.mass_sq))

    @property
    def effective_cases(self) -> float:
        """How many rows carry the variance: Kish's effective size of their shares in it."""
        rows, total, squares = self.units.rows["n"].to_numpy(), 0.0, 0.0
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            shares = self.values[block] ** 2 * self.units.mass_sq[block]
            total += float(shares.sum())
            squares += float(np.sum(shares**2 / np.maximum(rows[block], 1)))
        return total**2 / squares if squares else 0

    def design_effect(self) -> DesignEffect:
        units, most_sq = self.units, float(self.max**2 @ self.units.mass_sq)
        return units.design_effect(units.totals(self.values), self.variance, units.totals(self.max), most_sq)


def design_effect_of(design: Design, influence: Callable[[], Influence]) -> DesignEffect:
    """The design effect of a statistic. Its influence is computed only if the rows are not independent."""
    return INDEPENDENT if design.is_independent else influence().design_effect()


def design_effect_of_share(design: Design, rows: pl.DataFrame, hit: Array) -> DesignEffect:
    """The design effect of the share of some rows that are hits."""
    return design_effect_of(design, lambda: Influence.of_share(SamplingUnits(design, rows), hit))


def largest_design_effect(rows: pl.DataFrame) -> DesignEffect:
    """A bound on the design effect of buckets: the rows of the fullest, if they were copies of each other."""
    fullest = np.bincount(rows["bucket"].to_numpy(), rows["n"].to_numpy()).max()
    return DesignEffect(float(fullest) * BUCKETS / (BUCKETS - 1))
