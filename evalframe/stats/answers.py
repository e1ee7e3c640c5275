"""The results that `Evidence` gives: estimates, differences, sample sizes and skill."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from enum import Enum
from typing import NamedTuple

from evalframe.counts.design import Design
from evalframe.language.phrase import Phrase
from evalframe.metrics.measures import Measure
from evalframe.stats.design.effect import INDEPENDENT, DesignEffect, RepeatVariance
from evalframe.stats.methods.normal import z_of

MOST_GROWTH = 10
"""To gather more than this many times a log is no step that a reader can take."""
ALPHA = 0.05
LEVEL = 1 - ALPHA
TOLERANCE = 1e-13
"""Values closer than this are equal."""
SLIGHT = 0.1
"""A shift under this share of a difference overturns nothing."""


class Method(Enum):
    """The method behind an answer, or the reason that there is none."""

    WILSON = "wilson"
    RESAMPLED = "resampled"
    STRATIFIED = "stratified"
    ANY_TRUTH = "any_truth"
    DELONG = "delong"
    DELONG_WIDENED = "delong_widened"
    EFFECTIVE_POSITIVES = "effective_positives"
    CURVE_BOOTSTRAP = "curve_bootstrap"
    MEAN_LOSS = "mean_loss"
    CLASS_AVERAGE = "class_average"
    MCNEMAR = "paired.mcnemar"
    PERMUTATION = "paired.swap"
    PAIRED_STRATIFIED = "paired.stratified"
    PAIRED_DELONG = "paired.delong"
    PAIRED_INFLUENCE = "paired.influence"
    PAIRED_LOSS = "paired.loss"
    NADEAU_BENGIO = "folds.nadeau_bengio"
    FISHER = "unpaired.fisher"
    UNPAIRED_Z = "unpaired.z"
    UNPAIRED_BOOTSTRAP = "unpaired.bootstrap"
    UNDEFINED = "none.undefined"
    UNDEFINED_FOR_ONE = "none.undefined_for_one"
    GOAL_NOT_MET = "none.goal_not_met"
    NO_PREDICTIONS = "none.no_predictions"
    NO_LABELS = "none.no_labels"
    ONE_CLASS = "none.one_class"
    NO_INTERVAL = "none.no_interval"
    FOLDS_ONLY = "none.folds_only"

    @property
    def pairing(self) -> str:
        """What a test rests on: paired, folds, unpaired or none."""
        return self.value.partition(".")[0]


@dataclass(frozen=True)
class Estimate:
    """A value with its confidence interval."""

    value: float | None
    lower: float | None
    upper: float | None
    method: Method
    design_effect: DesignEffect = INDEPENDENT
    heavy_weights: bool = False
    """Whether the lower bound allows for a heavy case that the sample may have missed."""

    @classmethod
    def lacking(cls, reason: Method, value: float | None = None) -> "Estimate":
        """An estimate without an interval, for this reason."""
        return cls(value, None, None, reason)

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        return self.lower, self.upper

    @property
    def repeat_variances(self) -> tuple[RepeatVariance, ...]:
        return self.design_effect.repeat_variances


@dataclass(frozen=True)
class Difference:
    """One model's value minus another's, with its confidence interval and two-sided p-value."""

    value: float | None
    lower: float | None
    upper: float | None
    p_value: float | None
    method: Method
    n: int = 0
    """The number of paired rows or folds, or 0 when nothing was paired."""
    sides: tuple[float | None, float | None] | None = None
    """The two values on the examples that were tested, if they were paired."""
    repeat_variances: tuple[RepeatVariance, ...] = ()
    heavy_weights: bool = False

    @classmethod
    def lacking(cls, reason: Method, value: float | None = None, n: int = 0) -> "Difference":
        """A difference without a test, for this reason."""
        return cls(value, None, None, None, reason, n)

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        return self.lower, self.upper

    def holds(self, gap: float) -> bool:
        """Whether the interval contains a value."""
        return self.lower is not None and self.upper is not None and self.lower <= gap <= self.upper

    def scaled(self, factor: float, by: Measure) -> "Difference":
        """Multiply the interval's half-widths, as far as the measure's range allows."""
        if self.value is None or self.lower is None or self.upper is None:
            return self
        lower, upper = (self.value + factor * (end - self.value) for end in (self.lower, self.upper))
        widest = by.metric.range[1] - by.metric.range[0]
        return replace(self, lower=max(lower, -widest), upper=min(upper, widest))

    def is_within(self, margin: float) -> bool:
        """Whether the whole interval lies inside the margin, which shows equivalence."""
        return (
            self.lower is not None and self.upper is not None and -margin < self.lower <= self.upper < margin
        )

    def is_overturned_by(self, shift: float, margin: float | None = None) -> bool:
        """Whether what this shows, a lead or a gap under the margin, is lost once `shift` is taken off it."""
        if self.value is None or self.lower is None or self.upper is None or self.p_value is None:
            return False
        if margin is not None and self.is_within(margin):
            moved = replace(self, lower=self.lower - shift, upper=self.upper - shift)
            return abs(shift) > SLIGHT * margin and not moved.is_within(margin)
        if self.p_value >= ALPHA or shift * self.value <= SLIGHT * self.value**2:
            return False
        near = self.value - self.lower if self.value > 0 else self.upper - self.value
        implied = abs(self.value) * z_of(1 - ALPHA) / z_of(1 - self.p_value)
        return abs(self.value) - abs(shift) < (
            min(near, implied) if implied and math.isfinite(implied) else near
        )


@dataclass(frozen=True)
class SampleSize:
    """How much data a test would need, in all and for each model."""

    cases: int
    repeats: int | None = None
    """Set when the repeats differ too much for more cases to be enough."""
    for_lead: float = math.inf
    """The cases that would show the lead, if it is as large as it looks."""
    growth: float = 1
    """How many times as many rows that is, over all repeats, as the log has."""

    @classmethod
    def of_all(cls, sample_size: Sequence["SampleSize"]) -> "SampleSize":
        """The sample size that serves several tests."""
        repeats = max(each.repeats or 0 for each in sample_size) or None
        cases, _, for_lead, growth = zip(*map(astuple, sample_size), strict=True)
        return cls(max(cases), repeats, max(for_lead), max(growth))

    @property
    def is_within_reach(self) -> bool:
        return self.growth <= MOST_GROWTH

    @property
    def lead_is_within_reach(self) -> bool:
        return self.growth * self.for_lead / self.cases <= MOST_GROWTH


def method_of(answer: Estimate | Difference, design: Design) -> Phrase:
    """Name the method of an interval or a test, and the sources of noise that it allows for."""
    method = Phrase(f"stats.{answer.method.value}")
    noises = {
        "clusters": design.cluster,
        "periods": design.has_periods,
        "seeds": answer.repeat_variances,
        "heavy_weights": answer.heavy_weights,
    }
    allowed = [Phrase(f"stats.allowing.{noise}") for noise, is_there in noises.items() if is_there]
    return (
        Phrase("stats.allowing", method=method, noises=allowed)
        if allowed and answer.lower is not None
        else method
    )


@dataclass(frozen=True)
class Skill:
    """A test of whether a model's output goes with the truth, with a figure that illustrates it."""

    measure: Measure
    value: float
    dummy: float
    """The measure's value for any classifier that ignores its input."""
    is_shown: bool

    @property
    def is_ahead(self) -> bool:
        return self.value - self.dummy > TOLERANCE


class Constant(NamedTuple):
    """A classifier that always gives one answer, and its value of some measure."""

    code: int | None
    """The class. None for giving no label, or one score for every case."""
    value: float
