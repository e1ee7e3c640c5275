"""The kinds of entry that the registry holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

if TYPE_CHECKING:
    from evalframe.counts.fast.codes import Array
    from evalframe.metrics.ranking import Ranking


COUNTS = ("tp", "fp", "fn", "tn")
Operand = Any
"""A Polars expression, or a `ClassArray`, which has the same methods."""


@dataclass(frozen=True)
class Outcomes:
    """The columns of a class table. Counts are floats, since their products overflow integers."""

    column: Callable[[str], Operand]

    tp, fp, fn, tn = (property(methodcaller("column", name)) for name in COUNTS)

    @property
    def support(self) -> Operand:
        return self.tp + self.fn

    def map(self, function: Callable[[Operand], Operand]) -> "Outcomes":
        """Apply a function to every column."""
        return Outcomes(cache(lambda name: function(self.column(name))))


@dataclass(frozen=True, eq=False, kw_only=True)
class Metric:
    """An entry of the registry: what every kind of metric declares."""

    name: str
    title: str
    meaning: str
    formula: str
    """The formula for people. The report puts the log's numbers in place of each `{name}`."""
    sklearn: str
    higher_is_better: bool = True
    range: tuple[float, float] = (0.0, 1.0)
    family: str | None = None
    """With `parameter`, it names one of a family such as F-beta to a translation."""
    parameter: float | None = None
    same_as: str | None = None
    """The metric that this is another name of."""
    is_total: bool = False
    """Whether it grows with the number of cases, as a profit does."""

    ignores_mix: bool = False
    """Whether it is compared between periods as it stands, whatever their mix of classes."""
    variants: Mapping[str, Mapping[str, Any]] | None = None
    """The tasks for which it is defined, by name, each with the fields that change there. None means all."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelMetric(Metric):
    """A function of the confusion counts.

    Give `expression`, or `proportion` as hits and trials, which earns a closed-form interval. Leave 0/0 as
    NaN: it becomes null in results.
    """

    per_class: bool
    """True if the expression gives a value for each class; False if it aggregates over them."""
    expression: Callable[[Outcomes], Operand] | None = None
    proportion: Callable[[Outcomes], tuple[Operand, Operand]] | None = None
    averages_classes: bool = False
    """Whether it is a plain mean over the classes, so that a class that is only predicted lowers it."""
    undefined_as: float = 0
    """What a class without a value counts as in an average. Not 0 where that would flatter it, or mislead."""
    sums: tuple[str, ...] = ()
    """Further columns of the class table that it adds up."""
    without_predictions: pl.Expr | None = None
    """Its value from the class table's `support` alone, if it describes the log and not a model."""
    is_share_correct: bool = False
    """Whether it is the share of cases that are wholly right, which earns McNemar's exact paired test."""

    def of(self, outcomes: Outcomes) -> Operand:
        if self.expression:
            return self.expression(outcomes)
        assert self.proportion
        hits, trials = self.proportion(outcomes)
        return hits / trials


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreMetric(Metric):
    """A function of the scores, which no threshold changes."""

    value: Callable[["Ranking"], float | None]
    """Computes it for one class against the rest."""
    statistic: (
        Literal["roc_auc", "average_precision", "mean_loss", "top_k", "operating_point", "partial_auc", "ks"]
        | None
    ) = None
    """The module of `stats.statistics` that gives its intervals and tests. Without one it has none."""
    of_classes: Callable[[Sequence["Ranking"]], float | None] | None = None
    """Computes it for a distribution over the classes, where that is not the positive class's value."""
    loss: Callable[["Array", bool], "Array"] | None = None
    """For a mean over cases: the loss of a positive, or of a negative, at each score."""
    loss_of_classes: Callable[["Array", "Array"], "Array"] | None = None
    """The same loss, from each case's row of class probabilities and its one-hot truth."""
    needs_probabilities: bool = False
    top: int | None = None
    """The k of top-k accuracy."""
    goal: tuple[str, float] | None = None
    """The rate that sets the threshold of an operating point or the end of a partial AUC, and its limit."""
    at_goal: LabelMetric | None = None
    """The metric that is read at that threshold."""
