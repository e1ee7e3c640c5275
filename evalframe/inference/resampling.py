"""Resampling the cells, not the rows, so that cost does not grow with the log.

The plain bootstrap cannot imagine an error it has not seen, and covers 60% of the time with ten rare
cases. A Dirichlet posterior with a light prior can, but drifts with many classes. Their union holds.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from evalframe.inference.samples import Sample
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Array

DRAWS = 2000
_FEWEST_DRAWS = 200
_WORK = 2_000_000
"""Cells times draws, past which there are fewer draws and their tails are taken as normal."""
_CHUNK = 1_000_000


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

    def minus(self, other: "Draws") -> "Draws":
        """The difference from an independent sample."""
        most = min(len(self.bootstrap), len(other.bootstrap))
        return Draws(
            self.estimate - other.estimate,
            self.bootstrap[:most] - other.bootstrap[:most],
            self.posterior[:most] - other.posterior[:most],
        )

    def _schemes(self, column: int) -> list[Array]:
        bootstrap, posterior = (
            draws[~np.isnan(draws[:, column]), column] for draws in (self.bootstrap, self.posterior)
        )
        # Resampling repeats the estimate's own bias, so the truth may lie as far on the other side.
        unbiased = bootstrap - 2 * (bootstrap.mean() - self.estimate[column]) if len(bootstrap) else bootstrap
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


def resample(
    sample: Sample, measures: Sequence[Measure], rng: np.random.Generator, each_class: bool = False
) -> Draws:
    """Draws of one model's measures or, for joint cells, of the first model's lead over the second."""
    counters = [sample.counter(answer) for answer in sample.answers]

    def combined(values: Callable[[int], Array]) -> Array:
        return values(0) - values(1) if len(counters) == 2 else values(0)

    def evaluate(masses: Array, extra: Sequence[Array | float]) -> Array:
        return combined(
            lambda model: sample.values(measures, counters[model](masses) + extra[model], each_class)
        )

    cases = max(round(sample.size.sum()), 1)
    bootstrap, posterior = [], []
    for draws in _chunks(sample):
        resampled = rng.multinomial(cases, sample.size / sample.size.sum(), draws)
        bootstrap.append(evaluate(resampled * sample.unit, (0.0, 0.0)))
        believed = rng.standard_gamma(sample.size, (draws, len(sample.size)))
        posterior.append(evaluate(believed * sample.unit, _prior(sample, draws, rng)))
    estimate = combined(lambda model: sample.observed(measures, model, each_class))
    return Draws(estimate, np.concatenate(bootstrap), np.concatenate(posterior))


def _prior(sample: Sample, draws: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """For each true class, 1/K of a case that a model gets right and 1/K that it gets wrong.

    A second model gets the same two cases the other way round. Unequal weights add up to a third of an error:
    a small class that has not met its heaviest errors looks better than it is.
    """
    classes = len(sample.codes)
    support = np.bincount(sample.truth, sample.mass, classes)
    weight = np.bincount(sample.truth, sample.mass * sample.unit, classes)
    unit = np.divide(weight, support, out=np.zeros(classes), where=support > 0)
    one, other = rng.standard_gamma(1 / classes, (2, draws, classes)) * unit * (classes > 1)
    errors = sample.mass * np.any([answer != sample.truth for answer in sample.answers], axis=0)
    heavy = np.maximum(unit, errors @ sample.unit / (errors.sum() or 1)) * (support > 0) * (classes > 1)
    unseen = (
        rng.standard_gamma(sample.unevenness / 3, (2, draws, classes)) * heavy
        if sample.unevenness
        else (0, 0)
    )
    # An error goes to one other class, chosen anew in each draw, which keeps the prior sparse.
    source = (np.arange(classes) + rng.integers(1, max(classes, 2), (draws, 1))) % classes
    first, second = (
        np.stack([right, np.take_along_axis(wrong, source, axis=1), wrong], axis=1)
        for right, wrong in ((one, other + unseen[0]), (other, one + unseen[1]))
    )
    return first, second


def swap_test(sample: Sample, measures: Sequence[Measure], rng: np.random.Generator) -> Array:
    """Two-sided p-values: how often swapping the two models' answers at random gives as large a gap."""
    first, second = map(sample.counter, sample.answers)
    differ = np.flatnonzero(sample.answers[0] != sample.answers[1])
    cases = np.maximum(np.round(sample.size[differ]), 1).astype(np.int64)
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
    gap = np.concatenate(gaps)
    as_large = np.count_nonzero(~(abs(gap) < observed - 1e-12), axis=0)
    p_values: Array = (as_large + 1) / (len(gap) + 1)
    for column in np.flatnonzero(as_large == 0):
        # Past the last draw, Hoeffding's bound for sums of random signs takes over.
        variance = np.mean(gap[:, column] ** 2)
        if variance > 0:
            p_values[column] = min(p_values[column], 2 * np.exp(-(observed[column] ** 2) / variance / 2))
    return p_values
