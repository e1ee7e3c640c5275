"""What a cut-off is chosen for."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np

from evalframe.counts.fast.codes import Array
from evalframe.errors import UsageError, argument
from evalframe.metrics.draws import of_two_classes
from evalframe.metrics.measures import Measure, cost_measure, measure
from evalframe.stats.methods.binomial import upper_tail
from evalframe.tasks.tally import Tally

Rate = Literal["recall", "precision", "specificity", "unflagged"]
_FLOORS: dict[str, Rate] = {
    "min_recall": "recall",
    "min_precision": "precision",
    "min_specificity": "specificity",
    "max_flagged": "unflagged",
}
HITS_AND_MISSES = {
    "recall": (("tp",), ("fn",)),
    "precision": (("tp",), ("fp",)),
    "specificity": (("tn",), ("fp",)),
    "unflagged": (("tn", "fn"), ("tp", "fp")),
}


class Confusion(NamedTuple):
    """The counts of a binary confusion matrix."""

    tp: float
    fp: float
    fn: float
    tn: float


_ONES = Confusion(1, 1, 1, 1)


@dataclass(frozen=True)
class Floor:
    """The least value that a rate may have."""

    rate: Rate
    least: float
    level: float | None = None
    """If set, the rate's one-sided bound must reach the floor, and not only its estimate."""
    units: Confusion = _ONES
    """What one independent case adds to each count."""

    @property
    def is_monotone(self) -> bool:
        """Whether the true rate moves one way with the cut-off, so that testing each needs no correction."""
        return self.rate != "precision"

    def fewest_trials(self, level: float) -> float:
        """The least mass of trials that meets the floor at a level, if all of them are hits."""
        return self.units.tp * math.log(1 - level) / math.log(self.least) if self.least < 1 else math.inf

    def is_met(self, tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
        """For arrays of counts, whether each meets the floor."""
        counts = {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
        hits, misses = (
            np.sum([counts[name] for name in names], axis=0) for names in HITS_AND_MISSES[self.rate]
        )
        met: Array = hits >= (self.least - 1e-12) * (hits + misses)
        if self.level is None:
            return met
        # Clopper and Pearson's bound, where a hit and a miss may weigh differently.
        hit, miss = (max(getattr(self.units, name) for name in names) for names in HITS_AND_MISSES[self.rate])
        least = self.least * miss / (self.least * miss + (1 - self.least) * hit)
        met[met] = upper_tail(hits[met] / hit, misses[met] / miss, least) <= 1 - self.level
        return met


@dataclass(frozen=True)
class Goal:
    """The best value of a measure, or the best cut-off that keeps a rate above a floor."""

    measure: Measure | None = None
    floor: Floor | None = None

    @classmethod
    def at(cls, goal: str, limit: float) -> "Goal":
        """The goal behind a metric's operating point."""
        ceilings: dict[str, Rate] = {"fpr": "specificity", "flagged": "unflagged"}
        return cls(
            floor=Floor(ceilings[goal], 1 - limit)
            if goal in ceilings
            else Floor(_FLOORS[f"min_{goal}"], limit)
        )

    def on(self, tally: Tally) -> "Goal":
        """Adapt to a log in which each label has its own cut-off: an average is then served by each label's
        own value.
        """
        by = self.measure
        return (
            Goal(Measure(by.metric.name, by.metric)) if tally.task.one_vs_rest and by and by.average else self
        )

    def merit(self, tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
        """Score arrays of counts. Higher is better, and minus infinity means that the floor is not met."""
        if self.floor is None:
            assert self.measure
            values = self.measure.sign * of_two_classes(self.measure, tp, fp, fn, tn)
            return np.where(np.isnan(values), -np.inf, values)
        met = self.floor.is_met(tp, fp, fn, tn)
        if self.floor.rate == "recall":
            return np.where(met, tp / np.maximum(tp + fn, 1e-300) * 1e-9 - fp, -np.inf)
        return np.where(met & (tp > 0), tp, -np.inf)

    def merit_of(self, *outcomes: Confusion) -> list[float]:
        merits: list[float] = self.merit(*np.array(outcomes, float).T).tolist()
        return merits


def goal_of(metric: str | None, miss_cost: float | None, level: float | None, **floors: float | None) -> Goal:
    """Check the arguments of `best_threshold`, and make its one goal of them."""
    given = [
        name
        for name, value in {"metric": metric, "miss_cost": miss_cost, **floors}.items()
        if value is not None
    ]
    if len(given) > 1:
        raise UsageError(f"A cut-off serves one goal. Give only one of {' and '.join(map(argument, given))}.")
    for name, limit in floors.items():
        if limit is not None:
            if not (isinstance(limit, Real) and 0 < limit <= 1):
                raise UsageError(f"{argument(name, limit)} must be above 0 and at most 1.")
            if level is not None and not (isinstance(level, Real) and 0.5 <= level < 1):
                raise UsageError(f"{argument('level', level)} must lie between 0.5 and 1, such as 0.95.")
            return Goal(floor=Floor(_FLOORS[name], 1 - limit if name == "max_flagged" else limit, level))
    if level is not None:
        raise UsageError(
            f"{argument('level')} says how surely a limit must be met. Give one, such as "
            f"{argument('min_recall', 0.9)}, or leave it out."
        )
    chosen = cost_measure(miss_cost) if miss_cost is not None else measure(metric or "macro_f1")
    if chosen.uses_scores:
        raise UsageError(
            f"{chosen.name} does not depend on the cut-off. Choose a metric such as macro_f1 or f2."
        )
    return Goal(chosen)
