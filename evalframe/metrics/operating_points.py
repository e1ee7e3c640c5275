"""Metrics that are read off the ROC curve: any metric at an operating point, partial AUC, and KS.

Each is a function of the true and false positives at every threshold, from flagging nothing to flagging all.
Those lie along the last axis, so one call serves a ranking or all the draws of a bootstrap.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from evalframe.metrics.draws import of_two_classes
from evalframe.metrics.kinds import LabelMetric
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Array, Ranking

_TOLERANCE = 1e-12


class Curve(NamedTuple):
    """The mass of positives and of negatives at or above each threshold. The first threshold is infinite."""

    thresholds: Array
    tp: Array
    fp: Array

    @classmethod
    def of(cls, ranking: Ranking) -> "Curve":
        cuts = ranking.thresholds()
        tp, fp = (np.append(0.0, side.at_least(cuts)) for side, _ in ranking.sides)
        return cls(np.append(np.inf, cuts), tp, fp)


class CurveFunction(Protocol):
    """A metric as a function of a curve's counts."""

    def position(self, tp: Array, fp: Array) -> Array:
        """The index of the threshold that the metric depends on most."""

    def values(self, tp: Array, fp: Array) -> Array:
        """The metric, or NaN where it is undefined."""


def counts_at(tp: Array, fp: Array, position: Array) -> Array:
    """The four counts of a confusion matrix at a position, along the first axis."""
    hits, alarms = (np.take_along_axis(each, position[..., None], -1)[..., 0] for each in (tp, fp))
    return np.array([hits, alarms, tp[..., -1] - hits, fp[..., -1] - alarms]).clip(0)


def goal_rate(goal: str, tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """The rate that a goal limits, which is NaN where it is undefined."""
    hits, trials = {
        "fpr": lambda: (fp, fp + tn),
        "specificity": lambda: (tn, fp + tn),
        "recall": lambda: (tp, tp + fn),
        "precision": lambda: (tp, tp + fp),
        "flagged": lambda: (tp + fp, tp + fp + fn + tn),
    }[goal]()  # type: ignore[no-untyped-call]
    with np.errstate(invalid="ignore"):
        rate: Array = hits / trials
    return rate


@dataclass(frozen=True)
class OperatingPoint:
    """A metric at the lowest threshold that meets a goal or, for a goal on recall, at the highest."""

    metric: LabelMetric
    goal: str
    limit: float

    def is_met(self, tp: Array, fp: Array) -> Array:
        rate = goal_rate(self.goal, tp, fp, tp[..., -1:] - tp, fp[..., -1:] - fp)
        is_ceiling = self.goal in ("fpr", "flagged")
        return rate <= self.limit + _TOLERANCE if is_ceiling else rate >= self.limit - _TOLERANCE

    def position(self, tp: Array, fp: Array) -> Array:
        """Where no threshold meets the goal, this is 0, which flags nothing."""
        met = self.is_met(tp, fp)
        if self.goal == "recall":
            return np.asarray(met.argmax(axis=-1))
        return np.asarray((met.shape[-1] - 1 - met[..., ::-1].argmax(axis=-1)) * met.any(axis=-1))

    def of_counts(self, counts: Array) -> Array:
        found = of_two_classes(Measure(self.metric.name, self.metric), *counts.reshape(4, -1))
        return found.reshape(counts.shape[1:])

    def values(self, tp: Array, fp: Array) -> Array:
        return self.of_counts(counts_at(tp, fp, self.position(tp, fp)))


@dataclass(frozen=True)
class PartialAuc:
    """The area up to a false positive rate, standardized so that guessing scores 0.5 (McClish, 1989)."""

    limit: float

    @property
    def slope(self) -> float:
        """How far the standardized area moves with the plain one."""
        return 1 / (2 * self.limit - self.limit**2)

    def position(self, tp: Array, fp: Array) -> Array:
        return np.asarray((fp <= self.limit * fp[..., -1:]).sum(axis=-1) - 1)

    def values(self, tp: Array, fp: Array) -> Array:
        x, y = fp / fp[..., -1:], tp / tp[..., -1:]
        width, inside = np.diff(x), np.diff(x.clip(max=self.limit))
        share = np.divide(inside, width, out=np.zeros(width.shape), where=width > 0)
        area = (inside * (y[..., :-1] + share * np.diff(y) / 2)).sum(axis=-1)
        return np.asarray(0.5 + (area - self.limit**2 / 2) * self.slope)


class KolmogorovSmirnov:
    """The largest gap between the distributions of the positives' and the negatives' scores."""

    def position(self, tp: Array, fp: Array) -> Array:
        return np.asarray(self._gaps(tp, fp).argmax(axis=-1))

    def values(self, tp: Array, fp: Array) -> Array:
        return np.asarray(self._gaps(tp, fp).max(axis=-1))

    def _gaps(self, tp: Array, fp: Array) -> Array:
        return abs(tp / tp[..., -1:] - fp / fp[..., -1:])


def function_of(goal: tuple[str, float] | None, metric: LabelMetric | None) -> CurveFunction:
    """The function behind a `ScoreMetric` with this `goal` and `at_goal`."""
    if goal is None:
        return KolmogorovSmirnov()
    return OperatingPoint(metric, *goal) if metric else PartialAuc(goal[1])


def value_of(function: CurveFunction, ranking: Ranking) -> float | None:
    """A metric of one ranking. It is None without both classes, or if no threshold meets its goal."""
    if not (ranking.positives.total and ranking.negatives.total):
        return None
    _, tp, fp = Curve.of(ranking)
    if isinstance(function, OperatingPoint) and not function.is_met(tp, fp).any():
        return None
    return None if np.isnan(value := float(function.values(tp, fp))) else value
