"""Tests between two models whose cases are not paired."""

import math
from dataclasses import dataclass, replace

from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group
from evalframe.stats.answers import Difference, Estimate, Method
from evalframe.stats.design import repeat_variance
from evalframe.stats.design.effect import DesignEffect, SamplingUnits
from evalframe.stats.groups import Groups
from evalframe.stats.intervals import has_closed_form, proportions
from evalframe.stats.methods.formulas import fisher, student, wilson, z_of
from evalframe.stats.methods.resampling import Draws, resample


@dataclass(frozen=True)
class Party:
    """One side of a test."""

    groups: Groups
    group: Group
    level: float
    seed: int

    def value(self, measure: Measure) -> float | None:
        return self.groups.values(measure).get(self.group)

    def estimate(self, measure: Measure) -> Estimate:
        """Of a score metric."""
        key = ("estimate", *self.groups.keys, self.group, measure, self.level)
        return self.groups.tally.cached(
            key, lambda: self.groups.scored[self.group].estimate(measure, self.level)
        )

    def design_effect(self, measure: Measure) -> DesignEffect:
        return (
            self.estimate(measure).design_effect
            if measure.uses_scores
            else self.groups.design_effect(self.group, measure)
        )

    def proportion(self, measure: Measure) -> tuple[float, float]:
        """Hits and trials, in independent cases."""
        hits, trials = proportions(self.groups, measure)[self.group]
        effect = self.design_effect(measure).effect(self.level)
        return hits / effect, trials / effect

    def step(self, measure: Measure, test: Difference) -> float:
        """How far one independent case of those in a test can move the value."""
        rows = int(self.groups.cells[self.group]["n"].sum())
        tested = test.n if test.method.pairing == "paired" else rows
        max_influences = [
            (SamplingUnits(self.groups.tally, own), max_influence)
            for own, _, max_influence in self.groups.influences(self.group, measure)
        ]
        # Sized as the cases are that hold the stake, so that a rare class has its say.
        squares = sum(float(max_influence**2 @ units.mass_sq) for units, max_influence in max_influences)
        total = sum(float(max_influence @ units.mass) for units, max_influence in max_influences)
        return (
            squares / total * self.design_effect(measure).effect(self.level) * rows / tested if total else 0
        )

    def draws(self, measure: Measure, is_higher: bool) -> Draws:
        """The two sides of a test need streams of their own, which their names must not choose."""

        def compute() -> Draws:
            stream = [self.seed, int(is_higher)]
            return resample(
                self.groups.rows(self.group).sample,
                [measure],
                [self.design_effect(measure)],
                self.level,
                stream,
            )

        return self.groups.tally.cached(
            ("draws", *self.groups.keys, self.group, measure, self.level, self.seed, is_higher), compute
        )


def unpaired_test(first: Party, second: Party, measure: Measure) -> Difference:
    parties, level = (first, second), first.level
    ours, theirs = (each.value(measure) for each in parties)
    if ours is None or theirs is None:
        return Difference.lacking(Method.UNDEFINED_FOR_ONE)
    if measure.uses_scores:
        test = _of_intervals(first.estimate(measure), second.estimate(measure), level)
    elif not all(each.groups.has_answers(each.group) for each in parties):
        return Difference.lacking(Method.NO_PREDICTIONS)
    elif has_closed_form(first.groups.tally, measure):
        test = _of_proportions(first, second, measure)
    else:
        draws = first.draws(measure, ours >= theirs).minus(second.draws(measure, ours < theirs))
        test = Difference(
            ours - theirs, *draws.interval(0, level), draws.p_value(0), Method.UNPAIRED_BOOTSTRAP
        )
    if test.p_value is None:
        return test

    design_effects = [each.design_effect(measure) for each in parties]
    test = replace(test, p_value=max(each.tail(test.p_value, level) for each in design_effects))
    spread = [
        each.repeat_variances if each.repeats > 1 else repeat_variance.of_one_repeat(design_effects)
        for each in design_effects
    ]
    return repeat_variance.with_repeat_variance(test, [*spread[0], *spread[1]], level)


def _of_proportions(first: Party, second: Party, measure: Measure) -> Difference:
    hits, trials = zip(first.proportion(measure), second.proportion(measure), strict=True)
    estimates = [
        Estimate(hit / total, *wilson(hit / total, total, first.level), Method.WILSON)
        for hit, total in zip(hits, trials, strict=True)
    ]
    test = _of_intervals(estimates[0], estimates[1], first.level)
    return replace(test, p_value=fisher(hits, trials), method=Method.FISHER)


def _of_intervals(first: Estimate, second: Estimate, level: float) -> Difference:
    """Newcombe's combination of two independent intervals."""
    if first.value is None or second.value is None:
        return Difference.lacking(Method.UNDEFINED_FOR_ONE)
    difference = first.value - second.value
    if first.lower is None or first.upper is None or second.lower is None or second.upper is None:
        return Difference.lacking(Method.FOLDS_ONLY, difference)
    down = math.hypot(first.value - first.lower, second.upper - second.value) / z_of(level)
    up = math.hypot(first.upper - first.value, second.value - second.lower) / z_of(level)
    lower, upper, p_value = student(difference, (down, up), math.inf, level)
    is_heavy = first.heavy_weights or second.heavy_weights
    return Difference(
        difference, lower, upper, p_value if down or up else 1.0, Method.UNPAIRED_Z, heavy_weights=is_heavy
    )
