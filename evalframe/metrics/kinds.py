"""The kinds of entry that the registry holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

if TYPE_CHECKING:
    from evalframe.counts.fast.codes import Array
    from evalframe.metrics.ranking import Ranking

DISTANCES = ("apart", "apart_squared")
"""Columns of a class table that add up how far answers are from the truth, in steps of ordered classes."""
OF_CASES = ("cases", "exact", "commonest")
"""Those that add up the cases of a multilabel log: all, the wholly right, and those of the commonest set."""


class Outcomes(NamedTuple):
    """One class against the rest, as Float64: products of counts overflow integers."""

    tp: pl.Expr
    fp: pl.Expr
    fn: pl.Expr
    tn: pl.Expr

    @property
    def support(self) -> pl.Expr:
        return self.tp + self.fn


@dataclass(frozen=True, eq=False, kw_only=True)
class Metric:
    name: str
    title: str
    meaning: str
    formula: str
    """For people. The report puts the log's numbers in place of each `{name}`."""
    sklearn: str
    higher_is_better: bool = True
    range: tuple[float, float] = (0.0, 1.0)
    family: str | None = None
    """With its `parameter`, names a metric of which there are many, such as F-beta, to a translation."""
    parameter: float | None = None
    same_as: str | None = None
    """The metric that this is another name of."""
    is_total: bool = False
    """It grows with the number of cases."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelMetric(Metric):
    """Give `expression`, or `proportion` as hits and trials, which earns a closed-form interval.

    Leave 0/0 as NaN: it becomes null in results.
    """

    per_class: bool
    """True if the expression gives a value for each class; False if it aggregates over them."""
    expression: Callable[[Outcomes], pl.Expr] | None = None
    proportion: Callable[[Outcomes], tuple[pl.Expr, pl.Expr]] | None = None
    averages_classes: bool = False
    """It is a plain mean over the classes, so a class that is only predicted pulls it down."""
    undefined_as: float = 0
    """What a class without a value counts as in an average. Not 0 where that would flatter it, or mislead."""
    sums: tuple[str, ...] = ()
    """Further columns of the class table that it adds up."""
    for_tags: dict[str, Any] | None = None
    """The fields that change in a multilabel log. None if a metric of a whole model has no meaning there."""

    def of(self, outcomes: Outcomes) -> pl.Expr:
        if self.expression:
            return self.expression(outcomes)
        assert self.proportion
        hits, trials = self.proportion(outcomes)
        return hits / trials


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreMetric(Metric):
    value: Callable[["Ranking"], float | None]
    """For one class against the rest."""
    influence: Callable[["Ranking", "Array", bool], "Array"] | None = None
    """How one more positive (or negative) at each score would move the value, for intervals and tests."""
    of_classes: Callable[[Sequence["Ranking"]], float | None] | None = None
    """The value for class probabilities, where that is not the positive class's."""
    loss: Callable[["Array", bool], "Array"] | None = None
    """For a mean over cases, in place of `influence`: what a positive (or negative) at each score adds."""
    loss_of_classes: Callable[["Array", "Array"], "Array"] | None = None
    """The same, from a row of class probabilities for each case, and a like-shaped mark of its truth."""
    needs_probabilities: bool = False
    top: int | None = None
    """Set for the share of cases whose truth is among so many best-scored classes."""
