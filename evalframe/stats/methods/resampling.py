"""Resampling the cells, not the rows, so that cost does not grow with the log.

The plain bootstrap cannot imagine an error it has not seen, and covers 60% of the time with ten rare
cases. A Dirichlet posterior with a light prior can, but drifts with many classes. Their union holds.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from evalframe.counts.fast.codes import Array
from evalframe.metrics.measures import Measure
from evalframe.stats.design.effect import DesignEffect
from evalframe.stats.statistics.influence import influences
from evalframe.stats.statistics.samples import Sample

DRAWS = 2000
_FEWEST_DRAWS = 200
_WORK = 2_000_000
"""Cells times draws, past which there are fewer draws and their tails are taken as normal."""
_CHUNK = 1_000_000
_RARE_CASES = 2.5
_UNSEEN_BIAS = 6
"""Fitted by simulation, to long tails of 50 to 1,000 classes."""


def _chunks(sample: Sample, most: int = DRAWS) -> Iterator[int]:
    width = len(sample.mass) + len(sample.codes)
    draws, step = int(np.clip(_WORK // width, _FEWEST_DRAWS, most)), max(_CHUNK // width, 1)
    for start in range(0, draws, step):
        yield min(step, draws - start)


@dataclass(frozen=True)
class Draws:
    """Plausible values of some quantities, one column each, under each scheme."""

    estimate: Array
    bootstrap: Array
    posterior: Array
    bias_multiple: Array
    """How many times the bias that resampling shows the estimate's own may be; -1 where it shows none."""

    def minus(self, other: "Draws") -> "Draws":
        """The difference from an independent sample."""
        most = min(len(self.bootstrap), len(other.bootstrap))
        return Draws(
            self.estimate - other.estimate,
            self.bootstrap[:most] - other.bootstrap[:most],
            self.posterior[:most] - other.posterior[:most],
            np.maximum(self.bias_multiple, other.bias_multiple),
        )

    def _schemes(self, column: int) -> list[Array]:
        bootstrap, posterior = (
            draws[~np.isnan(draws[:, column]), column] for draws in (self.bootstrap, self.posterior)
        )
        # Resampling repeats the estimate's own bias, so the truth may lie as far on the other side.
        bias = bootstrap.mean() - self.estimate[column] if len(bootstrap) else 0
        unbiased = bootstrap - (1 + self.bias_multiple[column]) * bias
        return [draws for draws in (bootstrap, unbiased, posterior) if len(draws)]

    def interval(self, column: int, level: float) -> tuple[float, float]:
        tails = np.array([1 - level, 1 + level]) / 2
        bounds = [np.full(2, self.estimate[column])]
        for draws in self._schemes(column):
            bounds.append(np.quantile(draws, tails))
            if len(draws) * tails[0] < 20:
                bounds.append(draws.mean() + ndtri(tails) * draws.std())
        return float(np.min(bounds)), float(np.max(bounds))

    def p_value(self, column: int) -> float:
        """Two-sided, against zero, under the scheme that is least sure."""
        sign, tails = np.sign(self.estimate[column]), []
        if abs(self.estimate[column]) < 1e-12:
            return 1.0
        for draws in self._schemes(column):
            crossing = int(np.count_nonzero(draws * sign <= 1e-12))
            tail = (crossing + 1) / (len(draws) + 1)
            if crossing < 5 and draws.std() > 0:
                normal = float(ndtr(-sign * draws.mean() / draws.std()))
                tail = max(crossing / len(draws), min(tail, normal))
            tails.append(tail)
        return min(2 * max(tails, default=1.0), 1.0)


def _rungs(design_effects: Sequence[DesignEffect], level: float) -> tuple[Array, Array]:
    """For each quantity, what to thin the sample by, and how far to stretch its draws for the rest.

    Effects are rounded down to rungs a factor of two apart, so that a few samples serve any number of them.
    """
    effects, repeats = np.array([(each.effect(level), each.repeats) for each in design_effects], float).T
    rungs = np.maximum(repeats * 2 ** np.floor(np.log2(effects / repeats) + 1e-9), 1)
    return rungs, np.sqrt(np.maximum(effects / rungs, 1))


def resample(
    sample: Sample,
    measures: Sequence[Measure],
    design_effects: Sequence[DesignEffect],
    level: float,
    seed: int | Sequence[int],
    each_class: bool = False,
) -> Draws:
    """Draws of one model's measures or, for joint cells, of the first model's lead over the second.

    There is a column, and a dependence, for each measure; with `each_class`, for each class and measure.
    """
    rungs, stretches = _rungs(design_effects, level)
    parts, columns = [], []
    for rung in np.unique(rungs):
        wanted = (rungs == rung).reshape(-1, len(measures))
        needed = wanted.any(axis=0)
        own = [each for each, is_needed in zip(measures, needed, strict=True) if is_needed]
        drawn = _resample(sample.thinned(rung), own, np.random.default_rng(seed), each_class)
        parts.append([values[..., wanted[:, needed].ravel()] for values in drawn])
        columns.append(np.flatnonzero(wanted))
    order = np.argsort(np.concatenate(columns))
    estimate, *schemes = (np.concatenate(values, axis=-1)[..., order] for values in zip(*parts, strict=True))
    bootstrap, posterior = (draws + (draws - estimate) * (stretches - 1) for draws in schemes)
    # What divides by a few false alarms has a long tail, which pulls the mean of its draws and is no bias.
    is_skewed = [
        each.metric.range == (0, math.inf) or (sample.has_fixed_mix and each.is_of_one_class)
        for each in measures
    ]
    multiple = 1 if each_class else _bias_multiple(sample, rungs.max())
    return Draws(estimate, bootstrap, posterior, np.resize(np.where(is_skewed, -1, multiple), len(estimate)))


def _bias_multiple(sample: Sample, effect: float) -> float:
    """A class of a case or two is about as biased as it can be, so resampling shows little of its bias."""
    cases = sample.by_class(sample.size) / effect
    return 1 + _UNSEEN_BIAS * float(np.mean(cases < _RARE_CASES))


def _resample(
    sample: Sample, measures: Sequence[Measure], rng: np.random.Generator, each_class: bool
) -> tuple[Array, Array, Array]:
    counters = sample.counters
    is_of_one_class = all(each.is_of_one_class for each in measures)
    is_total = any(each.metric.is_total for each in measures)

    def combined(values: Callable[[int], Array]) -> Array:
        return values(0) - values(1) if len(counters) == 2 else values(0)

    def evaluate(masses: Array, extra: Sequence[Array | float]) -> Array:
        masses = _at_fixed_totals(sample, masses) if sample.has_fixed_mix or is_total else masses
        return combined(
            lambda model: sample.values(measures, counters[model](masses) + extra[model], each_class)
        )

    cases = max(round(sample.size.sum()), 1)
    bootstrap, posterior = [], []
    for draws in _chunks(sample):
        resampled = rng.multinomial(cases, sample.size / sample.size.sum(), draws)
        bootstrap.append(evaluate(resampled * sample.unit, (0.0, 0.0)))
        believed = rng.standard_gamma(sample.size, (draws, len(sample.size)))
        posterior.append(evaluate(believed * sample.unit, _prior(sample, draws, rng, is_of_one_class)))
    estimate = combined(lambda model: sample.observed(measures, model, each_class))
    return estimate, np.concatenate(bootstrap), np.concatenate(posterior)


def _at_fixed_totals(sample: Sample, masses: Array) -> Array:
    """What was set does not vary: the number of cases, and perhaps the share of positives."""
    side = (
        sample.codes[sample.truth] == sample.positive
        if sample.has_fixed_mix
        else np.full(len(sample.mass), True)
    )
    for cells in (side, ~side):
        drawn = masses[:, cells].sum(axis=1, keepdims=True)
        masses[:, cells] *= np.divide(sample.mass[cells].sum(), drawn, out=0 * drawn, where=drawn > 0)
    return masses


def _prior(
    sample: Sample, draws: int, rng: np.random.Generator, is_of_one_class: bool
) -> tuple[Array, Array]:
    """For each true class, 1/K of a case that a model gets right and 1/K that it gets wrong.

    A second model gets the same two cases the other way round. Unequal weights add up to a third of an error:
    a small class that has not met its heaviest errors looks better than it is. A measure of one class
    cannot drift with K, so it gets half a case, even for a class that has none.
    """
    classes, support = len(sample.codes), sample.support
    weight = sample.by_class(sample.mass * sample.unit)
    usual = sample.mass @ sample.unit / (sample.mass.sum() or 1) if is_of_one_class else 0.0
    unit = np.divide(weight, support, out=np.full(classes, usual), where=support > 0)
    one, other = (
        rng.standard_gamma(1 / (2 if is_of_one_class else classes), (2, draws, classes))
        * unit
        * (classes > 1)
    )
    errors = sample.mass * np.any([answer != sample.truth for answer in sample.answers], axis=0)
    heavy = np.maximum(unit, errors @ sample.unit / (errors.sum() or 1)) * (support > 0) * (classes > 1)
    unseen = (
        rng.standard_gamma(sample.unevenness / 3, (2, draws, classes)) * heavy
        if sample.unevenness
        else (0, 0)
    )
    # An error goes to one other class, chosen anew in each draw, which keeps the prior sparse.
    source = (np.arange(classes) + rng.integers(1, max(classes, 2), (draws, 1))) % classes
    return sample.pseudo_counts(one, other + unseen[0], source), sample.pseudo_counts(
        other, one + unseen[1], source
    )


def permutation_test(
    sample: Sample,
    measures: Sequence[Measure],
    design_effects: Sequence[DesignEffect],
    level: float,
    seed: int,
) -> Array:
    """Two-sided p-values: how often swapping the two models' answers at random gives as large a gap."""
    rungs, stretches = _rungs(design_effects, level)
    p_values = np.ones(len(measures))
    for rung in np.unique(rungs):
        at, thinned = np.flatnonzero(rungs == rung), sample.thinned(rung)
        own = [measures[each] for each in at.tolist()]
        if rung > 1:
            stretches[at] *= [_lost_to_rounding(thinned, each) for each in own]
        p_values[at] = _permutation_test(thinned, own, stretches[at], np.random.default_rng(seed))
    return p_values


def _whole_cases(size: Array) -> Array:
    cases: Array = np.maximum(np.round(size), 1).astype(np.int64)
    return cases


def _lost_to_rounding(sample: Sample, measure: Measure) -> float:
    """A thinned cell may hold less than one case, and then varies more than swapping it whole can show."""
    differ = (sample.answers[0] != sample.answers[1]) & (sample.size > 0)
    squares = (influences(sample, measure, sample.truth, sample.answers)[0] * sample.mass)[differ] ** 2
    shown = np.sum(squares / _whole_cases(sample.size[differ]))
    return max(float(np.sum(squares / sample.size[differ]) / shown), 1) ** 0.5 if shown else 1


def _permutation_test(
    sample: Sample, measures: Sequence[Measure], stretch: Array, rng: np.random.Generator
) -> Array:
    first, second = sample.counters
    differ = np.flatnonzero(sample.answers[0] != sample.answers[1])
    cases = _whole_cases(sample.size[differ])
    observed = abs(sample.observed(measures, 0) - sample.observed(measures, 1))
    gaps = []
    for draws in _chunks(sample, 2 * DRAWS):
        moved = np.zeros((draws, len(sample.mass)))
        moved[:, differ] = rng.binomial(cases, 0.5, (draws, len(differ))) / cases * sample.mass[differ]
        kept = sample.mass - moved
        gaps.append(
            sample.values(measures, first(kept) + second(moved))
            - sample.values(measures, second(kept) + first(moved))
        )
    gap = np.concatenate(gaps) * stretch
    as_large = np.count_nonzero(~(abs(gap) < observed - 1e-12), axis=0)
    p_values: Array = (as_large + 1) / (len(gap) + 1)
    for column in np.flatnonzero(as_large == 0):
        # Past the last draw, Hoeffding's bound for sums of random signs takes over.
        variance = np.mean(gap[:, column] ** 2)
        if variance > 0:
            p_values[column] = min(p_values[column], 2 * np.exp(-(observed[column] ** 2) / variance / 2))
    return p_values
