"""The metrics that have a parameter, such as F-beta. Each function makes one entry."""

from functools import partial
from typing import Any

from evalframe.metrics import ranking_formulas
from evalframe.metrics.kinds import LabelMetric, Operand, Outcomes, ScoreMetric
from evalframe.tasks.single_label.task import SingleLabel

GOALS = {
    "fpr": "a false alarm rate of {share}",
    "specificity": "a specificity of {share}",
    "recall": "a recall of {share}",
    "precision": "a precision of {share}",
    "flagged": "{share} flagged",
}
"""The rates that may set an operating point, with their words."""
SINGLE_LABEL_ONLY: dict[str, dict[str, Any]] = {SingleLabel.name: {}}


def top_accuracy(count: int) -> ScoreMetric:
    """The entry for top-k accuracy."""
    return ScoreMetric(
        name=f"top{count}_accuracy",
        title=f"top-{count} accuracy",
        meaning=f"Having the truth among the {count} classes with the highest scores",
        formula=f"share of cases whose class has one of the {count} highest scores",
        sklearn="top_k_accuracy_score",
        family="top_accuracy",
        parameter=count,
        top=count,
        variants=SINGLE_LABEL_ONLY,
        value=lambda _: None,
        statistic="top_k",
    )


def f_beta(beta: float) -> LabelMetric:
    """The entry for F-beta."""
    square = beta * beta
    hits, misses = ("" if factor == 1 else f"{factor:g} × " for factor in (1 + square, square))
    return LabelMetric(
        name=f"f{beta:g}",
        title=f"F{beta:g}",
        meaning="Few misses and few false alarms"
        + ("" if beta == 1 else f", with recall {beta:g} times as important as precision"),
        formula=f"{hits}{{tp}} / ({hits}{{tp}} + {{fp}} + {misses}{{fn}})",
        sklearn="f1_score" if beta == 1 else "fbeta_score",
        family=None if beta == 1 else "f_beta",
        parameter=beta,
        per_class=True,
        expression=lambda c: (1 + square) * c.tp / ((1 + square) * c.tp + c.fp + square * c.fn),
    )


def cost(miss_cost: float, labels: int | None = None) -> LabelMetric:
    """The entry for the cost per case, of one class or summed over so many `labels`."""

    def of_class(c: Outcomes) -> Operand:
        return (miss_cost * c.fn + c.fp) / (c.tp + c.fp + c.fn + c.tn)

    return LabelMetric(
        name="cost",
        title="cost per case",
        meaning="Few misses and few false alarms, at the price given",
        formula=f"({miss_cost:g} × {{fn}} + {{fp}}) / {{total}}",
        sklearn="",
        parameter=miss_cost,
        higher_is_better=False,
        range=(0, max(miss_cost, 1) * (labels or 1)),
        per_class=not labels,
        expression=(lambda c: of_class(c).sum()) if labels else of_class,
    )


def percentage(share: float) -> str:
    """Spell a goal's limit with all its digits."""
    return f"{100 * share:.10g}%"


def at_goal(metric: LabelMetric, goal: str, limit: float) -> ScoreMetric:
    """The entry for a metric of one class, at the threshold that meets a goal."""
    where, end = GOALS[goal].format(share=percentage(limit)), "highest" if goal == "recall" else "lowest"
    return ScoreMetric(
        name=f"{metric.name}@{goal}={limit:g}",
        title=f"{metric.title} at {where}",
        meaning=f"{metric.meaning}, at the cut-off that gives {where}",
        formula=f"{metric.title} at the {end} cut-off that meets the goal",
        sklearn="",
        higher_is_better=metric.higher_is_better,
        range=metric.range,
        is_total=metric.is_total,
        family=f"at_{goal}",
        value=partial(ranking_formulas.on_curve, goal=(goal, limit), metric=metric),
        statistic="operating_point",
        goal=(goal, limit),
        at_goal=metric,
    )


def partial_auc(limit: float) -> ScoreMetric:
    """The entry for the ROC AUC up to a false positive rate."""
    return ScoreMetric(
        name=f"roc_auc@fpr={limit:g}",
        title=f"ROC AUC up to {GOALS['fpr'].format(share=percentage(limit))}",
        meaning="Catching many cases of the class at every low rate of false alarms; guessing scores 0.5",
        formula="area under the ROC curve up to that rate, rescaled so that the best is 1",
        sklearn="roc_auc_score(max_fpr=)",
        family="partial_auc",
        value=partial(ranking_formulas.on_curve, goal=("fpr", limit)),
        statistic="partial_auc",
        goal=("fpr", limit),
    )
