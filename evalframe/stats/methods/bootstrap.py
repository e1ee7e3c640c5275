"""Bootstrap intervals and tests of label metrics. Cells are resampled, so cost does not grow with the log.

The percentile bootstrap (Efron, 1979) cannot draw an error that it has not seen, and covers 60% of the time
with ten rare cases. A Dirichlet posterior (Rubin, 1981) with a light prior can, but drifts with many classes.
The interval is the union of both, and of the bias-corrected bootstrap.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from evalframe.counts.fast.codes import Array
from evalframe.metrics.draws import observed, values_of
from evalframe.metrics.measures import Measure
from evalframe.stats import unseen
from evalframe.stats.design.effect import DesignEffect
from evalframe.stats.methods.resampling import chunks_of_draws, divisors_and_stretches
from evalframe.stats.methods.stratified import StratifiedDraws, against_rest
from evalframe.tasks.sample import Sample


@dataclass(frozen=True)
class Draws:
    """Bootstrap and posterior draws of some quantities, with a column for each."""

    estimate: Array
    bootstrap: Array
    posterior: Array
    bias_multiple: Array
    """The estimate's own bias may be this many times the bias that resampling shows. -1 corrects none."""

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
        # The draws are biased from the estimate as it is from the truth, so both biases are taken off.
        bias = bootstrap.mean() - self.estimate[column] if len(bootstrap) else 0
        bias_corrected = bootstrap - (1 + self.bias_multiple[column]) * bias
        return [draws for draws in (bootstrap, bias_corrected, posterior) if len(draws)]

    def interval(self, column: int, level: float) -> tuple[float, float]:
        """The union of the percentile intervals of the three schemes."""
        tails = np.array([1 - level, 1 + level]) / 2
        bounds = [np.full(2, self.estimate[column])]
        for draws in self._schemes(column):
            bounds.append(np.interp(tails * (len(draws) - 1), np.arange(len(draws)), np.sort(draws)))
            # Too few draws in a tail make its quantile noisy, so normal bounds join the union.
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
            # A count of under five draws is too coarse, and the normal tail refines it.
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
    if each_class and sample.strata:
        effects = np.array(design_effects).reshape(-1, len(measures))
        found = [
            resample(against_rest(sample, [code]), measures, list(own), level, seed)
            for code, own in zip(sample.codes, effects, strict=True)
        ]
        return Draws(*map(np.hstack, zip(*(vars(each).values() for each in found), strict=True)))
    divisors, stretches = divisors_and_stretches(design_effects, level)
    parts, columns = [], []
    # Only measures that are drawn alike share draws, so that none depends on which others were asked for.
    kinds = np.resize(
        [at if sample.strata else _kind_of_draw(sample, each) for at, each in enumerate(measures)],
        len(divisors),
    )
    for divisor, kind in sorted(set(zip(divisors, kinds, strict=True))):
        wanted = ((divisors == divisor) & (kinds == kind)).reshape(-1, len(measures))
        needed = wanted.any(axis=0)
        own = [each for each, is_needed in zip(measures, needed, strict=True) if is_needed]
        drawn = _resample(sample.at_effective_size(divisor), own, np.random.default_rng(seed), each_class)
        parts.append([values[..., wanted[:, needed].ravel()] for values in drawn])
        columns.append(np.flatnonzero(wanted))
    order = np.argsort(np.concatenate(columns))
    estimate, *schemes = (np.concatenate(values, axis=-1)[..., order] for values in zip(*parts, strict=True))
    bootstrap, posterior = (draws + (draws - estimate) * (stretches - 1) for draws in schemes)
    # A ratio with a few false positives below the line is skewed, so the mean of its draws shows no bias.
    is_skewed = [
        each.metric.range == (0, math.inf)
        or (sample.has_fixed_mix and each.is_of_one_class)
        or _needs_no_bootstrap(sample, each)
        for each in measures
    ]
    multiples = 1 if each_class else [_bias_multiple(sample, each) for each in divisors]
    return Draws(estimate, bootstrap, posterior, np.resize(np.where(is_skewed, -1, multiples), len(estimate)))


def _kind_of_draw(sample: Sample, measure: Measure) -> int:
    """A number that two measures share if `_resample` gives them the same prior and the same totals."""
    has_own_prior = measure.is_of_one_class and not (len(sample.codes) == 2 and sample.support.all())
    return has_own_prior + 2 * measure.metric.is_total


def _needs_no_bootstrap(sample: Sample, measure: Measure) -> bool:
    """Whether a stratified sample's posterior serves alone. Ratios within many classes make it drift."""
    is_simple = len(sample.codes) <= 2 or measure.is_of_one_class or measure.is_proportion
    return bool(sample.strata) and len(sample.answers) == 1 and is_simple


def _bias_multiple(sample: Sample, effect: float) -> float:
    """The estimate's bias over the bootstrap's, which underestimates it in classes of a case or two."""
    cases = sample.by_class(sample.size) / effect
    return 1 + unseen.TINY_CLASS_BIAS * float(np.mean(cases < unseen.TINY_CLASS))


def _resample(
    sample: Sample, measures: Sequence[Measure], rng: np.random.Generator, each_class: bool
) -> tuple[Array, Array, Array]:
    """The estimates, the bootstrap draws and the posterior draws of measures that are drawn alike."""
    drawn = (
        _stratified_draws(StratifiedDraws(sample, sample.strata, measures[0]), measures[0], rng)
        if sample.strata
        else _simple_draws(sample, measures, rng, each_class)
    )
    bootstrap, posterior = map(np.concatenate, zip(*drawn, strict=True))
    return (
        _combined(sample, lambda model: observed(sample, measures, model, each_class)),
        bootstrap,
        posterior,
    )


def _simple_draws(
    sample: Sample, measures: Sequence[Measure], rng: np.random.Generator, each_class: bool
) -> Iterator[tuple[Array, Array]]:
    size, place = sample.size[sample.order.cells], np.argsort(sample.order.cells)
    cases, is_of_one_class = max(round(size.sum()), 1), all(each.is_of_one_class for each in measures)
    for draws in chunks_of_draws(sample):
        resampled = rng.multinomial(cases, size / size.sum(), draws)[:, place]
        weights = rng.standard_gamma(size, (draws, len(size)))[:, place]
        prior = _prior(sample, draws, rng, is_of_one_class)
        yield (
            _values(sample, measures, resampled * sample.unit, each_class),
            _values(sample, measures, weights * sample.unit, each_class, prior),
        )


def _stratified_draws(
    stratified: StratifiedDraws, measure: Measure, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    sample = stratified.sample
    for draws in chunks_of_draws(sample):
        resampled, weights = stratified.masses(draws, rng)
        posterior = _values(sample, [measure], weights)
        yield (
            posterior
            if _needs_no_bootstrap(stratified.seen, measure)
            else _values(sample, [measure], resampled),
            posterior,
        )


def _values(
    sample: Sample,
    measures: Sequence[Measure],
    masses: Array,
    each_class: bool = False,
    prior: Sequence[Array | float] = (0.0, 0.0),
) -> Array:
    """The measures on each draw of the cells' masses, with each model's pseudo-counts added."""
    if sample.has_fixed_mix or any(each.metric.is_total for each in measures):
        masses = _at_fixed_totals(sample, masses)
    return _combined(
        sample,
        lambda model: values_of(sample, measures, sample.counters[model](masses) + prior[model], each_class),
    )


def _combined(sample: Sample, values: Callable[[int], Array]) -> Array:
    """One model's values, or the first's lead over the second."""
    return values(0) - values(1) if len(sample.answers) == 2 else values(0)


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
        rng.standard_gamma(unseen.PRIOR_CASES / (2 if is_of_one_class else classes), (2, draws, classes))[
            ..., place
        ]
        * unit
        * (classes > 1)
    )
    errors = sample.mass * np.any([answer != sample.truth for answer in sample.answers], axis=0)
    heavy = np.maximum(unit, errors @ sample.unit / (errors.sum() or 1)) * (support > 0) * (classes > 1)
    heavy_errors = (
        rng.standard_gamma(sample.weighting_loss * unseen.HEAVY_ERRORS, (2, draws, classes))[..., place]
        * heavy
        if sample.weighting_loss
        else (0, 0)
    )
    # An error goes to one other class, chosen anew in each draw, which keeps the prior sparse.
    steps = rng.integers(1, max(classes, 2), draws)
    source = sample.order.classes.take(place[:, None] + steps, mode="wrap").T
    return sample.pseudo_counts(one, other + heavy_errors[0], source), sample.pseudo_counts(
        other, one + heavy_errors[1], source
    )
