"""The paired permutation test of a label metric (Yeh, 2000).

If two models are equally good, it is chance which of them gave which answer to a case. So the answers are
swapped at random, a confusion cell at a time, to see how often that gives as large a gap as the real one.
"""

from collections.abc import Sequence

import numpy as np

from evalframe.counts.fast.codes import Array
from evalframe.metrics.draws import observed, values_of
from evalframe.metrics.measures import Measure
from evalframe.stats.design.effect import DesignEffect
from evalframe.stats.methods.influence import cell_influences
from evalframe.stats.methods.resampling import DRAWS, chunks_of_draws, divisors_and_stretches
from evalframe.tasks.sample import Sample


def permutation_test(
    sample: Sample,
    measures: Sequence[Measure],
    design_effects: Sequence[DesignEffect],
    level: float,
    seed: int,
) -> Array:
    """The two-sided p-value of the gap between a joint sample's two models, for each measure."""
    divisors, stretches = divisors_and_stretches(design_effects, level)
    p_values = np.ones(len(measures))
    for divisor in np.unique(divisors):
        at, effective = np.flatnonzero(divisors == divisor), sample.at_effective_size(divisor)
        own = [measures[each] for each in at.tolist()]
        if divisor > 1:
            stretches[at] *= [_lost_to_rounding(effective, each) for each in own]
        p_values[at] = _permutation_test(effective, own, stretches[at], np.random.default_rng(seed))
    return p_values


def _whole_cases(size: Array) -> Array:
    cases: Array = np.maximum(np.round(size), 1).astype(np.int64)
    return cases


def _lost_to_rounding(sample: Sample, measure: Measure) -> float:
    """The stretch that makes up for cells of under one effective case, which vary more than swapping them
    whole    shows.
    """
    differ = (sample.answers[0] != sample.answers[1]) & (sample.size > 0)
    squares = (cell_influences(sample, measure, sample.truth, sample.answers)[0] * sample.mass)[differ] ** 2
    shown = np.sum(squares / _whole_cases(sample.size[differ]))
    return max(float(np.sum(squares / sample.size[differ]) / shown), 1) ** 0.5 if shown else 1


def _permutation_test(
    sample: Sample, measures: Sequence[Measure], stretch: Array, rng: np.random.Generator
) -> Array:
    first, second = sample.counters
    differ = sample.order.cells[(sample.answers[0] != sample.answers[1])[sample.order.cells]]
    cases = _whole_cases(sample.size[differ])
    actual = abs(observed(sample, measures, 0) - observed(sample, measures, 1))
    gaps = []
    for draws in chunks_of_draws(sample, 2 * DRAWS):
        moved = np.zeros((draws, len(sample.mass)), order="F")
        moved[:, differ] = rng.binomial(cases, 0.5, (draws, len(differ))) / cases * sample.mass[differ]
        kept = sample.mass - moved
        gaps.append(
            values_of(sample, measures, first(kept) + second(moved))
            - values_of(sample, measures, second(kept) + first(moved))
        )
    gap = np.concatenate(gaps) * stretch
    as_large = np.count_nonzero(~(abs(gap) < actual - 1e-12), axis=0)
    p_values: Array = (as_large + 1) / (len(gap) + 1)
    for column in np.flatnonzero(as_large == 0):
        # Past the last draw, Hoeffding's bound for sums of random signs takes over.
        variance = np.mean(gap[:, column] ** 2)
        if variance > 0:
            p_values[column] = min(p_values[column], 2 * np.exp(-(actual[column] ** 2) / variance / 2))
    return p_values
