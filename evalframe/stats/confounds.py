"""Whether two models stand on the same ground: the same mix of classes, and the same questions answered."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from evalframe.counts.fast.codes import Array
from evalframe.metrics.measures import Measure
from evalframe.stats.answers import ALPHA, Difference
from evalframe.stats.compare import Pair
from evalframe.stats.design.effect import SamplingUnits, is_independent
from evalframe.stats.groups import Groups
from evalframe.stats.label_shift import gain_from_mix
from evalframe.stats.methods.formulas import fisher
from evalframe.stats.statistics.samples import SILENT
from evalframe.tasks.tally import Tally

DROPPED_GAP = 0.02
MIX_GAP, MIX_RATIO = 0.05, 1.5
"""Differences this large are always material; smaller ones are if they decide the test."""
_MIX_ALPHA = 0.01
_MOST_SUSPECTS = 10

Overturns = Callable[[float], bool]


@dataclass(frozen=True)
class Confound:
    """Why two models cannot be compared."""

    kind: Literal["dropped", "mix", "size"]
    shares: tuple[float, float]
    """Of each model's rows that were dropped, or of its cases that are of the class; or its cases."""
    code: int | None = None


def find_confound(
    tally: Tally, pair: Pair, by: Measure, test: Difference, overturns: Overturns
) -> Confound | None:
    groups, is_paired = Groups.of(tally), test.method.pairing == "paired"
    return _uneven_drops(groups, pair, by, test, overturns) or (
        None if is_paired else _unlike_sizes(groups, pair, by) or _unlike_mixes(groups, pair, by, overturns)
    )


def _unlike_sizes(groups: Groups, pair: Pair, by: Measure) -> Confound | None:
    first, second = (float(groups.cells[model,][groups.tally.mass].sum()) for model in pair)
    return (
        Confound("size", (first, second)) if by.metric.is_total and not math.isclose(first, second) else None
    )


def _uneven_drops(
    groups: Groups, pair: Pair, by: Measure, test: Difference, overturns: Overturns
) -> Confound | None:
    tally = groups.tally
    if tally.dropped is None:
        return None
    dropped, kept = (
        [tally.dropped.filter(model=model) for model in pair],
        [groups.cells[model,] for model in pair],
    )
    lost = [float(rows["n"].sum()) for rows in dropped]
    whole = [gone + float(rows["n"].sum()) for gone, rows in zip(lost, kept, strict=True)]
    confound = Confound("dropped", (lost[0] / whole[0], lost[1] / whole[1]))

    # Rows that one model skipped more often than the other are counted as its misses.
    gone, stayed = (np.array([tally.by_class(rows, "n") for rows in tables]) for tables in (dropped, kept))
    rates = gone / np.maximum(gone + stayed, 1)
    first, second = (
        _price_of_misses(groups, model, by, skipped)
        for model, skipped in zip(pair, rates - rates.min(axis=0), strict=True)
    )
    if overturns(first - second):
        return confound
    is_gross = abs(confound.shares[0] - confound.shares[1]) >= DROPPED_GAP and fisher(lost, whole) < ALPHA
    if not is_gross or test.method.pairing != "paired" or test.p_value is None or test.p_value >= ALPHA:
        return confound if is_gross else None
    # A lead on shared examples stands if it survived those misses, or if it is the loser that skipped rows.
    winner = 0 if (test.value or 0) * by.sign > 0 else 1
    is_unknown = (
        dropped[winner]["truth"].null_count() > 0 and confound.shares[winner] > confound.shares[1 - winner]
    )
    return confound if is_unknown else None


def _price_of_misses(groups: Groups, model: str, by: Measure, skipped: Array) -> float:
    """The value, less what it would be if this share of each class were misses."""
    if not skipped.any():
        return 0
    if by.uses_scores:
        return by.sign * float(skipped.sum()) / max(len(skipped) - 1, 1)
    sample = groups.rows((model,)).sample
    counts, share = sample.counts(), skipped[sample.codes].clip(0, 1 - 1e-9)
    # A miss also adds to the first of the sums: a step from the truth, or a case that is not exact.
    counts[0, 2:4] += sample.support * share / (1 - share)
    return float(np.nan_to_num(sample.observed([by])[0] - sample.values([by], counts)[0, 0]))


def _unlike_mixes(groups: Groups, pair: Pair, by: Measure, overturns: Overturns) -> Confound | None:
    tally, cells = groups.tally, [groups.cells[model,] for model in pair]
    squared = "weight_sq" if tally.settings.weight else "n"
    mass, mass_sq = (
        np.array([tally.by_class(rows, column) for rows in cells]) for column in (tally.mass, squared)
    )
    totals = np.array([[rows[tally.mass].sum()] for rows in cells], float)
    if not totals.all():
        return None
    shares, pooled = mass / totals, mass.sum(axis=0) / totals.sum()
    # The weight of one case, as far as a class's share goes. With it, the split of a class is binomial.
    own_unit = mass_sq.sum(axis=0) / np.maximum(mass.sum(axis=0), 1e-300)
    squares = sum(float(rows[squared].sum()) for rows in cells)
    other_unit = (squares - mass_sq.sum(axis=0)) / np.maximum(totals.sum() - mass.sum(axis=0), 1e-300)
    unit = np.maximum((1 - pooled) * ((1 - pooled) * own_unit + pooled * other_unit), 1e-300)
    classes = np.count_nonzero(pooled)
    level = 1 - _MIX_ALPHA / (classes if classes > 2 or tally.sets else 1)

    def is_beyond_noise(codes: Array, effect: float) -> Array:
        first, second = mass[:, codes] / unit[codes] / effect
        chance = totals[0, 0] / totals.sum()
        tails = special.betainc(first, second + 1, chance), special.betainc(second, first + 1, 1 - chance)
        unusual: Array = 2 * np.fmin(*tails) < 1 - level
        return unusual

    def effect_of(code: int) -> float:
        if is_independent(tally):
            return 1
        return max(
            SamplingUnits(tally, rows).of_share(tally.holds(rows["truth"].to_numpy(), [code])).effect(level)
            for rows in cells
        )

    gaps = abs(shares[0] - shares[1])
    differing = np.flatnonzero((gaps > 1e-12) & (pooled < 1))
    suspects = differing[is_beyond_noise(differing, 1)].tolist()
    suspects = sorted(suspects, key=lambda code: (-round(gaps[code], 9), pooled[code]))[:_MOST_SUSPECTS]
    shown = [code for code in suspects if is_beyond_noise(np.array([code]), effect_of(code))[0]]
    gross = [
        code
        for code in shown
        if gaps[code] >= MIX_GAP or shares[:, code].max() >= MIX_RATIO * shares[:, code].min()
    ]
    if not gross and not (shown and overturns(gain_from_mix(groups, (pair[1],), by, shares))):
        return None
    code = (gross or shown)[0]
    return Confound("mix", (float(shares[0, code]), float(shares[1, code])), code)


def gain_from_silence(tally: Tally, model: str, by: Measure) -> float:
    """The value, less what it would be if the model gave a wrong class wherever it gave none."""
    if by.uses_scores or model in tally.unpredicted or tally.sets:
        return 0
    sample = Groups.of(tally).rows((model,)).sample
    (answer,), support = sample.answers, sample.support
    is_silent = (answer == SILENT) | (support[answer] == 0)
    others = support.sum() - support
    if not is_silent.any() or not others.all():
        return 0
    rates = np.bincount(sample.truth, sample.mass * is_silent, len(support)) / others
    counts = sample.counts()
    counts[0, 1] = np.where(support > 0, counts[0, 1] + support * (rates.sum() - rates), 0)
    return float(np.nan_to_num(sample.observed([by])[0] - sample.values([by], counts)[0, 0]))
