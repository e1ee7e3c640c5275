"""Bootstrap intervals and tests of label metrics. Cells are resampled, so cost does not grow with the log.

The percentile bootstrap (Efron, 1979) cannot draw an error that it has not seen, and covers 60% of the time
with ten rare cases. A Dirichlet posterior (Rubin, 1981) with a light prior can, but drifts with many classes.
The interval is the union of both, and of the bootstrap with its bias reflected.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from evalframe.counts.fast.codes import Array
from evalframe.metrics.draws import observed, values_of
from evalframe.metrics.measures import Measure
from evalframe.stats.design.effect import DesignEffect
from evalframe.stats.methods.resampling import chunks_of_draws, thinning
from evalframe.tasks.sample import Sample

_RARE_CASES = 2.5


_UNSEEN_BIAS = 6
"""Fitted to simulated long tails of 50 to 1,000 classes, so that macro averages keep their coverage."""


@dataclass(frozen=True)
class Draws:
    """Bootstrap and posterior draws of some quantities, with a column for each."""

    estimate: Array
    bootstrap: Array
    posterior: Array
    bias_multiple: Array
    """The estimate's own bias may be this many times the bias that resampling shows. -1 reflects none."""

    def minus(self, other: "Draws") -> "Draws":
        """The draws of the difference from an independent sample."""
        most = min(len(self.bootstrap), len(other.bootstrap))
        return Draws(
            self.estimate - other.estimate,
            self.bootstrap[:most] - other.bootstrap[:most],
            self.posterior[:most] - other.posterior[:most],
            np.maximum(self.bias_multiple, other.bias_multiple),
        )

    def times(self, sign: int) -> "Draws":
        return Draws(sign * self.estimate, sign * self.bootstrap, sign * self.posterior, self.bias_multiple)

    def _schemes(self, column: int) -> list[Array]:
        bootstrap, posterior = (
            draws[~np.isnan(draws[:, column]), column] for draws in (self.bootstrap, self.posterior)
        )
        # Resampling repeats the estimate's own bias, so the truth may lie as far on the other side.
        bias = bootstrap.mean() - self.estimate[column] if len(bootstrap) else 0
        unbiased = bootstrap - (1 + self.bias_multiple[column]) * bias
        return [draws for draws in (bootstrap, unbiased, posterior) if len(draws)]

    def interval(self, column: int, level: float) -> tuple[float, float]:
        """The union of the percentile intervals of the three schemes."""
        tails = np.array([1 - level, 1 + level]) / 2
        bounds = [np.full(2, self.estimate[column])]
        for draws in self._schemes(column):
            bounds.append(np.quantile(draws, tails))
            if len(draws) * tails[0] < 20:
                bounds.append(draws.mean() + ndtri(tails) * draws.std())
        return float(np.min(bounds)), float(np.max(bounds))

    def p_value(self, column: int) -> float:
        """The two-sided p-value against zero, under the scheme that is least sure."""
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
    sample: Sample,
    measures: Sequence[Measure],
    design_effects: Sequence[DesignEffect],
    level: float,
    seed: int | Sequence[int],
    each_class: bool = False,
) -> Draws:
    """Draw one model's measures or, from joint cells, the first model's lead over the second.

    There is a column and a design effect for each measure or, with `each_class`, for each class and measure.
    """
    divisors, stretches = thinning(design_effects, level)
    parts, columns = [], []
    for divisor in np.unique(divisors):
        wanted = (divisors == divisor).reshape(-1, len(measures))
        needed = wanted.any(axis=0)
        own = [each for each, is_needed in zip(measures, needed, strict=True) if is_needed]
        drawn = _resample(sample.thinned(divisor), own, np.random.default_rng(seed), each_class)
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
    multiple = 1 if each_class else _bias_multiple(sample, divisors.max())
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
            lambda model: values_of(sample, measures, counters[model](masses) + extra[model], each_class)
        )

    size, place = sample.size[sample.order.cells], np.argsort(sample.order.cells)
    cases = max(round(size.sum()), 1)
    bootstrap, posterior = [], []
    for draws in chunks_of_draws(sample):
        resampled = rng.multinomial(cases, size / size.sum(), draws)[:, place]
        bootstrap.append(evaluate(resampled * sample.unit, (0.0, 0.0)))
        believed = rng.standard_gamma(size, (draws, len(size)))[:, place]
        posterior.append(evaluate(believed * sample.unit, _prior(sample, draws, rng, is_of_one_class)))
    estimate = combined(lambda model: observed(sample, measures, model, each_class))
    return estimate, np.concatenate(bootstrap), np.concatenate(posterior)


def _at_fixed_totals(sample: Sample, masses: Array) -> Array:
    """Rescale draws so that what the design fixed does not vary: the number of cases, and perhaps the
    prevalence.
    """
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
    """Draw the pseudo-counts of each of two models: for each of K true classes, 1/K of a right case and of a
    wrong one.

    The second model gets the same two cases the other way round. Unequal weights add up to a third of an
    error, since a small class that has not met its heaviest errors looks better than it is. A measure of one
    class cannot drift with K, so it gets Jeffreys' half a case, even for a class that has none.
    """
    classes, support, place = len(sample.codes), sample.support, np.argsort(sample.order.classes)
    weight = sample.by_class(sample.mass * sample.unit)
    usual = sample.mass @ sample.unit / (sample.mass.sum() or 1) if is_of_one_class else 0.0
    unit = np.divide(weight, support, out=np.full(classes, usual), where=support > 0)
    one, other = (
        rng.standard_gamma(1 / (2 if is_of_one_class else classes), (2, draws, classes))[..., place]
        * unit
        * (classes > 1)
    )
    errors = sample.mass * np.any([answer != sample.truth for answer in sample.answers], axis=0)
    heavy = np.maximum(unit, errors @ sample.unit / (errors.sum() or 1)) * (support > 0) * (classes > 1)
    unseen = (
        rng.standard_gamma(sample.unevenness / 3, (2, draws, classes))[..., place] * heavy
        if sample.unevenness
        else (0, 0)
    )
    # An error goes to one other class, chosen anew in each draw, which keeps the prior sparse.
    source = sample.order.classes[(place + rng.integers(1, max(classes, 2), (draws, 1))) % classes]
    return sample.pseudo_counts(one, other + unseen[0], source), sample.pseudo_counts(
        other, one + unseen[1], source
    )
