"""A metric's name, such as `macro_f2`, as something that can be computed."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from numbers import Real
from typing import Literal, cast

import polars as pl

from evalframe.errors import InputError, UsageError, argument, nearest, quoted, suggested
from evalframe.language.phrase import FallbackPhrase, Phrase
from evalframe.metrics import families
from evalframe.metrics.kinds import COUNTS, LabelMetric, Metric, Operand, Outcomes, ScoreMetric
from evalframe.metrics.registry import REGISTRY
from evalframe.options import names_in
from evalframe.tasks.tally import MAX_ORDERED, Tally
from evalframe.tasks.task import DISTANCES, Task
from evalframe.utils.cache import memoized

Names = str | Iterable[str] | None
Wanted = str | Iterable["str | Measure"] | None
"""Names, among which a measure may stand for one that needs more than its name."""

AVERAGES = ("macro", "weighted", "micro")
OUTCOMES = Outcomes(pl.col)
_F_BETA = re.compile(r"f([0-9]{1,4}(\.[0-9]{1,6})?)")
_TOP = re.compile(r"top([1-9][0-9]{0,4})_accuracy")
_OF_TRUE_CLASSES = " of the true classes"
_PER_CLASS = ("precision", "recall", "specificity", "f1")


@dataclass(frozen=True, eq=False)
class Measure:
    """A metric of the registry, and how it is averaged over the classes, if it is."""

    name: str
    metric: Metric
    average: str | None = None
    true_classes_only: bool = False
    """Whether an average leaves out classes that are only predicted, so that such an answer is only a miss.
    """

    @property
    def public_name(self) -> str:
        return self.name.removesuffix(_OF_TRUE_CLASSES)

    @property
    def plain(self) -> "Measure":
        """The measure as the caller named it."""
        return Measure(self.public_name, self.metric, self.average)

    def words(self, part: Literal["title", "meaning", "formula"], **values: str) -> Phrase:
        """Its title, meaning or formula. A language may have its own, under `metric.<family>.<part>`."""
        metric = self.metric
        text = getattr(metric, part).format(**values) if values else getattr(metric, part)
        own: dict[str, object] = {"parameter": metric.parameter}
        if isinstance(metric, ScoreMetric) and metric.goal:
            inner = metric.at_goal and Measure(self.name, metric.at_goal)
            own |= {
                "share": families.percentage(metric.goal[1]),
                "of": inner and inner.words("meaning" if part == "meaning" else "title"),
            }
        return FallbackPhrase(f"metric.{metric.family or metric.name}.{part}", text, **values, **own)

    @property
    def title(self) -> Phrase:
        title = self.words("title")
        title = Phrase(f"average.{self.average}", title=title) if self.average else title
        return Phrase("average.true_classes", title=title) if self.true_classes_only else title

    @cached_property
    def of_true_classes(self) -> "Measure":
        """The measure without classes that are only predicted. It is itself if they make no difference."""
        metric = self.metric
        if isinstance(metric, LabelMetric) and (self.average == "macro" or metric.averages_classes):
            return Measure(self.name + _OF_TRUE_CLASSES, metric, self.average, true_classes_only=True)
        return self

    @memoized
    def for_task(self, task: str) -> "Measure":
        """The measure as it is computed, and called, in a log of the task of this name."""
        changes = (self.metric.variants or {}).get(task)
        return replace(self, metric=replace(self.metric, **changes, variants=None)) if changes else self

    def is_defined_for(self, task: Task) -> bool:
        return task.has_classes if self.metric.variants is None else task.name in self.metric.variants

    @property
    def without_predictions(self) -> pl.Expr | None:
        return self.metric.without_predictions if isinstance(self.metric, LabelMetric) else None

    @property
    def sums(self) -> tuple[str, ...]:
        """The extra columns of a class table that it needs."""
        return self.metric.sums if isinstance(self.metric, LabelMetric) else ()

    @property
    def top(self) -> int | None:
        return self.metric.top if isinstance(self.metric, ScoreMetric) else None

    @property
    def has_interval(self) -> bool:
        metric = self.metric
        return not isinstance(metric, ScoreMetric) or (bool(metric.statistic) and self.average != "micro")

    @property
    def operating_point(self) -> tuple[str, float] | None:
        """The goal and the limit that set its threshold, if it has one."""
        return self.metric.goal if isinstance(self.metric, ScoreMetric) and self.metric.at_goal else None

    @property
    def uses_scores(self) -> bool:
        """Whether it is a function of the scores, which needs no predictions and ignores the cut-off."""
        return isinstance(self.metric, ScoreMetric)

    @property
    def is_of_one_class(self) -> bool:
        """Whether it describes one class against the rest, and not a whole model."""
        return not (self.average or self.top) and (
            not isinstance(self.metric, LabelMetric) or self.metric.per_class
        )

    @property
    def sign(self) -> int:
        """1 if higher is better, and otherwise -1."""
        return 1 if self.metric.higher_is_better else -1

    @cached_property
    def of_each_class(self) -> pl.Expr:
        """An expression for its value on each row of a class table."""
        return cast(pl.Expr, self.by_class(OUTCOMES).alias(self.name))

    @cached_property
    def of_group(self) -> pl.Expr:
        """An expression that aggregates a group's rows of a class table."""
        return cast(pl.Expr, self.overall(OUTCOMES).alias(self.name))

    def by_class(self, c: Outcomes) -> Operand:
        """Its value for each class. 0/0 is still NaN."""
        assert isinstance(self.metric, LabelMetric)
        return self.metric.of(c)

    def overall(self, c: Outcomes) -> Operand:
        """Its one value over all the classes. 0/0 is still NaN."""
        assert isinstance(self.metric, LabelMetric)
        of, undefined = self.metric.of, self.metric.undefined_as
        if self.average == "weighted":
            return (of(c).fill_nan(undefined) * c.support).filter(c.support > 0).sum() / c.support.sum()
        if self.average == "micro":
            return of(c.map(lambda count: count.sum()))
        seen = self._seen(c)
        return of(seen).fill_nan(undefined).mean() if self.average else of(seen)

    def _seen(self, c: Outcomes) -> Outcomes:
        """The counts that its formula is given: the positive class's, the true classes', or all."""
        if self.true_classes_only:
            is_true = c.support > 0
            return c.map(lambda count: count.filter(is_true))
        return _of_positive(c) if self.is_of_one_class else c

    @property
    def is_proportion(self) -> bool:
        return (
            isinstance(self.metric, LabelMetric) and self.metric.proportion is not None and not self.average
        )

    @property
    def is_share_correct(self) -> bool:
        return isinstance(self.metric, LabelMetric) and self.metric.is_share_correct

    def hits_and_trials(self, each_class: bool = False) -> tuple[pl.Expr, pl.Expr]:
        assert isinstance(self.metric, LabelMetric)
        assert self.metric.proportion
        return self.metric.proportion(OUTCOMES if each_class else self._seen(OUTCOMES))


_OTHER_NAMES = {
    **{
        "hit_rate": "recall",
        "qwk": "quadratic_kappa",
        "exact_match": "accuracy",
        "subset_accuracy": "accuracy",
    },
    **dict.fromkeys(("auc", "auroc", "roc"), "roc_auc"),
    **dict.fromkeys(("ap", "auprc", "aupr", "pr_auc"), "average_precision"),
    **{"iou": "jaccard", "dice": "f1", "cross_entropy": "log_loss"},
}
"""Spelling alone would lead from these to another metric, or to none."""
_SCORERS = {
    "matthews_corrcoef": "mcc",
    "top_k_accuracy": "top2_accuracy",
    "roc_auc_ovr": "macro_roc_auc",
    "roc_auc_ovr_weighted": "weighted_roc_auc",
    "positive_likelihood_ratio": "lr_positive",
    "neg_negative_likelihood_ratio": "lr_negative",
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier",
}
"""scikit-learn's names that differ from ours by more than the place of the average."""
_REDEFINABLE = ("lift", "ks")
"""Stored job files may define these, since they were not always built in."""


@cache
def _of_positive(c: Outcomes) -> Outcomes:
    """The positive class's counts in a group. Without that class, every case is a true negative."""
    is_positive = c.column("is_positive")
    counts = {name: (c.column(name) * is_positive).sum() for name in COUNTS}
    counts["tn"] += c.support.sum() * ~is_positive.any()
    return Outcomes(counts.__getitem__)


@cache
def _of_family(name: str) -> Metric | None:
    if (beta := _F_BETA.fullmatch(name)) and float(beta[1]) > 0:
        return families.f_beta(float(beta[1]))
    return families.top_accuracy(int(top[1])) if (top := _TOP.fullmatch(name)) else None


_the_measure = cache(Measure)
"""Measures are compared by identity, so a name gives the same one until its metric is defined again."""


_at_goal, _partial_auc = cache(families.at_goal), cache(families.partial_auc)


def _split(name: str) -> tuple[str | None, str]:
    """Split a name into its average, if it has one, and its metric. scikit-learn puts the average last."""
    name = name if name in REGISTRY else _SCORERS.get(name, name)
    (prefix, _, rest), (stem, _, suffix) = name.partition("_"), name.rpartition("_")
    if prefix in AVERAGES:
        return prefix, rest
    return (suffix, stem) if suffix in AVERAGES and name not in REGISTRY else (None, name)


def _with_goal(name: str, plain: Measure, text: str) -> Measure:
    """Make `METRIC@GOAL=VALUE` of a plain measure, and of the text after the @."""
    goal, _, number = (each.strip() for each in text.partition("="))
    limit = float(number) if re.fullmatch(r"\d*\.?\d+([eE]-?\d+)?", number) else math.nan
    if goal not in families.GOALS or not (0 < limit <= 1 or (limit == 0 and goal == "fpr")):
        raise UsageError(
            f"{name!r} needs a goal after the @: one of {', '.join(families.GOALS)}, and a share above 0 "
            "and at most 1, as in recall@fpr=0.01."
        )
    if isinstance(plain.metric, LabelMetric) and plain.metric.per_class:
        return _the_measure(name, _at_goal(plain.metric, goal, limit), plain.average)
    if plain.metric.name == "roc_auc" and goal == "fpr" and limit:
        return _the_measure(name, _partial_auc(limit), plain.average)
    raise UsageError(
        f"{name!r} is no metric. Before the @ goes a metric of one class's predictions, such as recall or "
        "lift; or roc_auc, up to an fpr above 0."
    )


def measure(name: str) -> Measure:
    """Look up a metric by its name, such as `recall`, `macro_f2`, `top5_accuracy` or `recall@fpr=0.01`."""
    if name == "cost":
        raise UsageError(
            f"cost needs the price of a miss. Give {argument('miss_cost')} or, for a gate, define a metric."
        )
    plain, has_goal, goal = name.partition("@")
    if has_goal:
        return _with_goal(name, measure(plain.strip()), goal)
    if name.startswith("neg_") and name in _SCORERS and name not in REGISTRY:
        # The value is not negated, so it must not carry that name.
        return measure(_SCORERS[name])
    average, base = _split(name)
    metric = REGISTRY.get(base) or _of_family(base)
    if metric is None or (average and not Measure(base, metric).is_of_one_class):
        per_class = [entry for entry in REGISTRY if measure(entry).is_of_one_class]
        known = [*REGISTRY, *(f"{average}_{entry}" for average in AVERAGES for entry in per_class)]
        meant = "_".join(filter(None, [average, _OTHER_NAMES.get(base.lower(), base.lower())]))
        raise UsageError(
            f"There is no metric {name!r}.{nearest(meant, known)} "
            f"Choose from {', '.join(REGISTRY)}, or any such as f2, top5_accuracy or recall@fpr=0.01. "
            "Put macro_, weighted_ or micro_ before a metric of one class."
        )
    return _the_measure(name, metric, average)


def is_built_in(name: str) -> bool:
    """Whether a name is that of a built-in metric."""
    is_listed = name in REGISTRY and REGISTRY[name].family != "defined" and name not in _REDEFINABLE
    return is_listed or bool(_F_BETA.fullmatch(name) or _TOP.fullmatch(name))


def cost_measure(miss_cost: float, labels: int | None = None) -> Measure:
    """The expected cost per case at this price of a miss, of one class or summed over so many `labels`."""
    if isinstance(miss_cost, bool) or not (isinstance(miss_cost, Real) and 0 < miss_cost < 1e15):
        raise UsageError(
            f"{argument('miss_cost', miss_cost)} must be a number above 0: the false alarms that one miss "
            "is worth."
        )
    return Measure("cost", families.cost(float(miss_cost), labels))


def cost_of(tally: Tally, miss_cost: float) -> Measure:
    """The cost per case of the positive class or, in a multilabel log without one, of all labels."""
    tally.task.require("price of a miss")
    if tally.positive is None and not tally.task.one_vs_rest:
        raise InputError(
            f"{argument('miss_cost')} prices the misses of one class. Name it with {argument('positive')}: "
            f"one of {quoted(tally.classes)}."
        )
    return cost_measure(miss_cost, len(tally.task.one_vs_rest) if tally.positive is None else None)


def priced(tally: Tally, names: Names, miss_cost: float | None) -> Wanted:
    """Put the cost at a price in place of its name. With no names, it comes after the defaults."""
    if miss_cost is None:
        return names
    if not (given := names_in(names)):
        return [*for_groups(tally, None), cost_of(tally, miss_cost)]
    if "cost" not in given:
        raise UsageError(
            f"{argument('miss_cost')} is the price in the metric cost. Add that to {argument('metrics')}."
        )
    return [cost_of(tally, miss_cost) if name == "cost" else name for name in given]


def for_groups(tally: Tally, names: Wanted) -> list[Measure]:
    """The measures of a whole model that were asked for, or the defaults. Those that the log cannot give are
    refused.
    """
    if names is None:
        names = [
            *tally.task.default_metrics,
            *(_PER_CLASS if tally.positive is not None else ()),
        ]
        if tally.settings.may_abstain:
            names.insert(1, "answered")
        if tally.settings.score:
            prefix = "macro_" if tally.settings.score == "classes" else ""
            names += [f"{prefix}roc_auc", f"{prefix}average_precision"]
    measures = _measures(tally, names)
    for each in measures:
        if each.is_of_one_class and tally.positive is None and not spans_classes(tally, each):
            raise InputError(
                f"{each.name} is a metric of one class. Name it with {argument('positive')} (one of "
                f"{quoted(tally.classes)}), or ask for macro_{each.name}."
            )
        if each.average and each.uses_scores and tally.settings.score == "single":
            raise InputError(
                f"{each.name} needs a score for every class, and this log has one. Ask for "
                f"{each.metric.name}."
            )
    return measures


def or_defaults(tally: Tally, names: Sequence[str]) -> list[Measure]:
    """The named measures if the log's task has them all, and otherwise its default ones."""
    return for_groups(
        tally, names if all(measure(name).is_defined_for(tally.task) for name in names) else None
    )


def spans_classes(tally: Tally, measure: Measure) -> bool:
    """Whether a score metric is of all the class probabilities at once, as log loss is."""
    metric = measure.metric
    is_joint = (
        isinstance(metric, ScoreMetric) and bool(metric.of_classes or metric.top) and not measure.average
    )
    return is_joint and tally.has_class_distribution


def for_classes(tally: Tally, names: Wanted) -> list[Measure]:
    """The measures of each class that were asked for, or the defaults."""
    tally.task.require("table by class")
    measures = _measures(tally, _PER_CLASS if names is None else names)
    for each in measures:
        if not each.is_of_one_class:
            raise UsageError(
                f"{each.name} describes a whole model, not one class. Ask for it in the summary, or choose "
                f"from {', '.join(name for name in REGISTRY if measure(name).is_of_one_class)}."
            )
    return measures


def _measures(tally: Tally, names: Wanted) -> list[Measure]:
    given = [names] if isinstance(names, str) else () if names is None else names
    measures = list(
        dict.fromkeys(each if isinstance(each, Measure) else measure(str(each)) for each in given)
    )
    for each in measures:
        if each.uses_scores and each.is_defined_for(tally.task):
            require_scores(tally, each.name)
        _check_kind_of_log(tally, each)
    return [each.for_task(tally.task.name) for each in measures]


def _check_kind_of_log(tally: Tally, measure: Measure) -> None:
    name, task = measure.name, tally.task
    if not measure.is_defined_for(task):
        raise InputError(
            f"{name} needs one label a case, and this log is {task.name}. Ask for one of "
            f"{', '.join(task.default_metrics)}."
        )
    if measure.top and tally.true_ranks is None:
        fix = (
            "Evaluate the log again, since part of this was saved without them"
            if tally.settings.score == "classes"
            else f"Give {argument('score')} a column for each"
        )
        raise InputError(f"{name} needs the order of each case's classes. {fix}.")
    if measure.sums == DISTANCES and not tally.is_ordered:
        fix = f"Give their order with {argument('labels')}: these are {quoted(tally.classes)}"
        if tally.raw.origin.columns and tally.raw.origin.labels_name_columns:
            fix = f"{fix}. To free it from the order of the vectors, map each class to a path such as p.0"
        if tally.settings.may_abstain or len(tally.classes) > MAX_ORDERED:
            fix = f"It takes up to {MAX_ORDERED} of them, and no abstention: ask for kappa"
        raise InputError(f"{name} needs ordered classes. {fix}.")


def require_scores(tally: Tally, purpose: str) -> None:
    """Refuse a log without scores, and name a column that may hold them."""
    if tally.scores is None:
        if not tally.task.has_classes:
            tally.task.require("tune")
        column = tally.raw.origin.hints.get("score")
        given = suggested("score", column) if column else argument("score")
        raise InputError(f"{purpose} needs scores. Evaluate the log with {given}.")
