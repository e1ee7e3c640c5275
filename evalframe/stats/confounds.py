"""Whether two models are comparable: tested on the same mix of classes, and with the same rows dropped."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evalframe.counts.fast.codes import Array
from evalframe.counts.raw import sizes
from evalframe.metrics.measures import Measure
from evalframe.stats.answers import ALPHA, Difference
from evalframe.stats.compare import Pair
from evalframe.stats.design.units import design_effect_of_share
from evalframe.stats.groups import Groups, groups_of
from evalframe.stats.label_shift import gain_from_mix
from evalframe.stats.methods.binomial import fisher, upper_tail
from evalframe.stats.statistics.choice import statistic_of
from evalframe.tasks.tally import Tally

DROPPED_GAP = 0.02
MIX_GAP, MIX_RATIO = 0.05, 1.5
"""A class whose shares differ by this gap or ratio is always a confound. A smaller one is if it decides the
test.
"""
_MIX_ALPHA = 0.01
_MOST_SUSPECTS = 10

Overturns = Callable[[float], bool]
"""Says whether so much of a difference, if it came from the cases and not the models, would change the
result.
"""


@dataclass(frozen=True)
class Confound:
    """A difference between two models' test sets that could explain the difference between their values."""

    kind: Literal["dropped", "mix", "tasks", "size"]
    shares: tuple[float, float]
    """For each model, by `kind`: the share of rows dropped, the share of the `label`, or the number of cases.
    """
    label: object = None
    """The class, or the value of a slice, whose share differs."""


def find_confound(
    tally: Tally, pair: Pair, by: Measure, test: Difference, overturns: Overturns
) -> Confound | None:
    """Find a reason why a test says nothing about the models themselves. Paired examples rule out all but
    drops.
    """
    groups, is_paired = groups_of(tally), test.method.pairing == "paired"
    if (drops := _uneven_drops(groups, pair, by, test, overturns)) or is_paired:
        return drops
    if not tally.task.has_classes:
        return _unlike_tasks(groups, pair)
    return _unlike_sizes(groups, pair, by) or _unlike_mixes(groups, pair, by, overturns)


def _unlike_tasks(groups: Groups, pair: Pair) -> Confound | None:
    """Without classes, slices show the mix. Each value has Fisher's test, with Bonferroni's correction."""
    for key in groups.tally.settings.slice_keys:
        first, second = (sizes(groups.cells[model,], key) for model in pair)
        totals = [float(sum(own.values())) for own in (first, second)]
        rows = {
            value: [float(own.get(value, 0)) for own in (first, second)]
            for value in sorted(first | second, key=str)
        }
        shares = {value: (one / totals[0], other / totals[1]) for value, (one, other) in rows.items()}
        # Many small tasks may each differ little, so the gap is that of all together.
        is_gross = sum(abs(one - other) for one, other in shares.values()) / 2 >= MIX_GAP
        value = min(rows, key=lambda each: fisher(rows[each], totals))
        if is_gross and fisher(rows[value], totals) < _MIX_ALPHA / len(rows):
            return Confound("tasks", shares[value], value[0])
    return None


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
        statistic_of(groups[model,], by).bias_from_dropped_rows(skipped) if skipped.any() else 0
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


def _unlike_mixes(groups: Groups, pair: Pair, by: Measure, overturns: Overturns) -> Confound | None:
    """Test each class's share for a difference, by an exact binomial test with Bonferroni's correction."""
    tally, cells = groups.tally, [groups.cells[model,] for model in pair]
    squared = tally.design.mass_sq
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
    level = 1 - _MIX_ALPHA / (1 if tally.task.is_binary(int(classes)) else classes)

    def is_beyond_noise(codes: Array, effect: float) -> Array:
        first, second = mass[:, codes] / unit[codes] / effect
        chance = totals[0, 0] / totals.sum()
        tails = upper_tail(first, second, chance), upper_tail(second, first, 1 - chance)
        unusual: Array = 2 * np.fmin(*tails) < 1 - level
        return unusual

    def effect_of(code: int) -> float:
        hits = (tally.task.holds(rows["truth"].to_numpy(), [code]) for rows in cells)
        return max(
            design_effect_of_share(tally.design, *each).at(level) for each in zip(cells, hits, strict=True)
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
    if not gross and not (shown and overturns(gain_from_mix(groups[pair[1],], by, shares))):
        return None
    code = (gross or shown)[0]
    return Confound("mix", (float(shares[0, code]), float(shares[1, code])), tally.label(code))
