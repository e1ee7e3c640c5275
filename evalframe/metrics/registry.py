"""Every metric. A new one is an entry here, its words in `language/korean.py` and an oracle in the tests."""

import math
from dataclasses import replace
from typing import Any

import polars as pl

from evalframe.metrics import ranking_formulas
from evalframe.metrics.kinds import LabelMetric, Metric, Outcomes, ScoreMetric
from evalframe.metrics.label_formulas import (
    agreement,
    f1_of_macro,
    linear_kappa,
    mcc,
    quadratic_kappa,
    ratio,
    recall_of,
)
from evalframe.tasks.multilabel.task import MultiLabel
from evalframe.tasks.single_label.task import SingleLabel
from evalframe.tasks.task import DISTANCES, OF_CASES

_SINGLE_LABEL_ONLY: dict[str, dict[str, Any]] = {SingleLabel.name: {}}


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
        variants=_SINGLE_LABEL_ONLY,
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

    def of_class(c: Outcomes) -> pl.Expr:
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


_ENTRIES: list[Metric] = [
    LabelMetric(
        name="accuracy",
        title="accuracy",
        meaning="Getting the most cases right, whatever their class",
        formula="{correct} / {total}",
        sklearn="accuracy_score",
        per_class=False,
        proportion=lambda c: (c.tp.sum(), c.support.sum()),
        variants={
            SingleLabel.name: {},
            MultiLabel.name: {
                "title": "exact match",
                "meaning": "Getting every label of a case right at once",
                "family": "exact_match",
                "proportion": lambda _: (pl.col("exact").sum(), pl.col("cases").sum()),
                "sums": OF_CASES,
            },
        },
        is_share_correct=True,
    ),
    LabelMetric(
        name="majority_accuracy",
        title="majority accuracy",
        meaning="What always answering the commonest class would score",
        formula="{commonest} / {total}",
        sklearn='accuracy_score of DummyClassifier(strategy="most_frequent")',
        per_class=False,
        proportion=lambda c: (c.support.max(), c.support.sum()),
        variants={
            SingleLabel.name: {},
            MultiLabel.name: {
                "proportion": lambda _: (pl.col("commonest").sum(), pl.col("cases").sum()),
                "sums": OF_CASES,
            },
        },
        without_predictions=pl.col("support").max() / pl.col("support").sum(),
    ),
    LabelMetric(
        name="hamming_loss",
        title="Hamming loss",
        meaning="Few wrong labels, whether missed or wrongly given",
        formula="{wrong} / {decisions}",
        sklearn="hamming_loss",
        higher_is_better=False,
        per_class=False,
        expression=lambda c: c.fn.sum() / c.support.sum(),
        variants={
            SingleLabel.name: {},
            MultiLabel.name: {"expression": lambda c: (c.fp + c.fn).sum() / (c.support + c.fp + c.tn).sum()},
        },
    ),
    LabelMetric(
        name="answered",
        title="share answered",
        meaning="Giving an answer, right or wrong",
        formula="{answered} / {total}",
        sklearn="none",
        per_class=False,
        proportion=lambda c: (pl.min_horizontal((c.tp + c.fp).sum(), c.support.sum()), c.support.sum()),
        variants=_SINGLE_LABEL_ONLY,
    ),
    LabelMetric(
        name="answered_accuracy",
        title="accuracy when answering",
        meaning="Being right when giving an answer, however seldom",
        formula="{correct} / {answered}",
        sklearn="accuracy_score of the answered rows",
        per_class=False,
        proportion=lambda c: (c.tp.sum(), (c.tp + c.fp).sum()),
        variants=_SINGLE_LABEL_ONLY,
    ),
    LabelMetric(
        name="balanced_accuracy",
        title="balanced accuracy",
        meaning="Finding every class, however rare, even at the price of false alarms",
        formula="mean({recalls})",
        sklearn="balanced_accuracy_score",
        per_class=False,
        expression=lambda c: recall_of(c).fill_nan(None).mean(),
        variants=_SINGLE_LABEL_ONLY,
        ignores_mix=True,
    ),
    LabelMetric(
        name="mcc",
        title="Matthews correlation",
        meaning="Answers that move with the truth; guessing scores 0",
        formula="({correct} × {total} − {chance}) / √({truth_spread} × {prediction_spread})",
        sklearn="matthews_corrcoef",
        range=(-1, 1),
        per_class=False,
        expression=mcc,
        variants=_SINGLE_LABEL_ONLY,
    ),
    LabelMetric(
        name="kappa",
        title="Cohen's kappa",
        meaning="Accuracy beyond what chance would give; guessing scores 0",
        formula="({correct} × {total} − {chance}) / ({total}² − {chance})",
        sklearn="cohen_kappa_score",
        range=(-1, 1),
        per_class=False,
        expression=lambda c: agreement(c) / (c.support * (c.fn + c.tn)).sum(),
        variants=_SINGLE_LABEL_ONLY,
    ),
    LabelMetric(
        name="linear_kappa",
        title="linear kappa",
        meaning="Answers near the true grade, beyond what chance would give",
        formula="1 − mean steps from the truth / the same by chance",
        sklearn='cohen_kappa_score(weights="linear")',
        range=(-1, 1),
        per_class=False,
        expression=linear_kappa,
        sums=DISTANCES,
        variants=_SINGLE_LABEL_ONLY,
    ),
    LabelMetric(
        name="quadratic_kappa",
        title="quadratic kappa",
        meaning="Never being far from the true grade, beyond what chance would give",
        formula="1 − mean squared steps from the truth / the same by chance",
        sklearn='cohen_kappa_score(weights="quadratic")',
        range=(-1, 1),
        per_class=False,
        expression=quadratic_kappa,
        sums=DISTANCES,
        variants=_SINGLE_LABEL_ONLY,
    ),
    LabelMetric(
        name="f1_of_macro",
        title="F1 of the macro averages",
        meaning="High macro precision and high macro recall together; some textbooks call it F1",
        formula="harmonic mean(macro precision, macro recall)",
        sklearn="none",
        per_class=False,
        expression=f1_of_macro,
        averages_classes=True,
    ),
    LabelMetric(
        name="precision",
        title="precision",
        meaning="Being right when naming a class",
        formula="{tp} / ({tp} + {fp})",
        sklearn="precision_score",
        per_class=True,
        proportion=lambda c: (c.tp, c.tp + c.fp),
    ),
    LabelMetric(
        name="recall",
        title="recall",
        meaning="Finding the cases of a class",
        formula="{tp} / ({tp} + {fn})",
        sklearn="recall_score",
        per_class=True,
        proportion=lambda c: (c.tp, c.support),
        ignores_mix=True,
    ),
    LabelMetric(
        name="specificity",
        title="specificity",
        meaning="Leaving the cases of other classes alone",
        formula="{tn} / ({tn} + {fp})",
        sklearn="recall_score of the rest",
        per_class=True,
        proportion=lambda c: (c.tn, c.tn + c.fp),
    ),
    LabelMetric(
        name="npv",
        title="negative predictive value",
        meaning="Being right when ruling a class out",
        formula="{tn} / ({tn} + {fn})",
        sklearn="precision_score of the rest",
        per_class=True,
        proportion=lambda c: (c.tn, c.tn + c.fn),
    ),
    LabelMetric(
        name="fpr",
        title="false alarm rate",
        meaning="Few false alarms among the cases of other classes",
        formula="{fp} / ({fp} + {tn})",
        sklearn="1 - recall_score of the rest",
        higher_is_better=False,
        per_class=True,
        proportion=lambda c: (c.fp, c.fp + c.tn),
    ),
    LabelMetric(
        name="fnr",
        title="miss rate",
        meaning="Few misses among the cases of a class",
        formula="{fn} / ({fn} + {tp})",
        sklearn="1 - recall_score",
        higher_is_better=False,
        per_class=True,
        proportion=lambda c: (c.fn, c.support),
        # Its recall counts as 0. Otherwise inventing a class would lower the average.
        undefined_as=1,
        ignores_mix=True,
    ),
    LabelMetric(
        name="predicted_share",
        title="predicted share",
        meaning="How often a class is named, rightly or not. It needs no truth",
        formula="({tp} + {fp}) / {total}",
        sklearn="none",
        per_class=True,
        proportion=lambda c: (c.tp + c.fp, c.tp + c.fp + c.fn + c.tn),
    ),
    LabelMetric(
        name="prevalence",
        title="prevalence",
        meaning="How common a class is. It describes the log, not the model",
        formula="({tp} + {fn}) / {total}",
        sklearn="none",
        per_class=True,
        proportion=lambda c: (c.support, c.support + c.fp + c.tn),
        ignores_mix=True,
    ),
    LabelMetric(
        name="lr_positive",
        title="positive likelihood ratio",
        meaning="An alarm that raises the odds of a class many times over",
        formula="({tp} / ({tp} + {fn})) / ({fp} / ({fp} + {tn}))",
        sklearn="class_likelihood_ratios",
        range=(0, math.inf),
        per_class=True,
        undefined_as=math.nan,
        expression=lambda c: ratio(recall_of(c), c.fp / (c.fp + c.tn)),
    ),
    LabelMetric(
        name="lr_negative",
        title="negative likelihood ratio",
        meaning="An all-clear that leaves little of the odds of a class",
        formula="({fn} / ({tp} + {fn})) / ({tn} / ({fp} + {tn}))",
        sklearn="class_likelihood_ratios",
        higher_is_better=False,
        range=(0, math.inf),
        per_class=True,
        undefined_as=math.nan,
        expression=lambda c: ratio(c.fn / c.support, c.tn / (c.fp + c.tn)),
    ),
    LabelMetric(
        name="youden",
        title="Youden's J",
        meaning="Finding a class more often than raising a false alarm; guessing scores 0",
        formula="{tp} / ({tp} + {fn}) + {tn} / ({tn} + {fp}) − 1",
        sklearn="balanced_accuracy_score(adjusted=True)",
        range=(-1, 1),
        per_class=True,
        expression=lambda c: recall_of(c) - c.fp / (c.fp + c.tn),
    ),
    LabelMetric(
        name="jaccard",
        title="Jaccard index",
        meaning="Overlap between a class and the cases named as it",
        formula="{tp} / ({tp} + {fp} + {fn})",
        sklearn="jaccard_score",
        per_class=True,
        proportion=lambda c: (c.tp, c.support + c.fp),
    ),
    f_beta(1),
    ScoreMetric(
        name="roc_auc",
        title="ROC AUC",
        meaning="Scoring a random case of the class above a random other case",
        formula="share of (case, other) pairs in the right order; ties count half",
        sklearn="roc_auc_score",
        value=ranking_formulas.roc_auc,
        statistic="roc_auc",
    ),
    ScoreMetric(
        name="average_precision",
        title="average precision",
        meaning="Putting the cases of a class at the top of the list, whatever the cut-off",
        formula="mean, over the cases of the class, of the precision at that case's score",
        sklearn="average_precision_score",
        value=ranking_formulas.average_precision,
        statistic="average_precision",
    ),
    ScoreMetric(
        name="log_loss",
        title="log loss",
        meaning="Never being confidently wrong",
        formula="mean of −ln(probability given to the truth)",
        sklearn="log_loss",
        higher_is_better=False,
        range=(0, math.inf),
        value=ranking_formulas.log_loss,
        of_classes=ranking_formulas.log_loss_of_classes,
        statistic="mean_loss",
        loss=ranking_formulas.negative_log,
        loss_of_classes=ranking_formulas.negative_log_of_classes,
        needs_probabilities=True,
    ),
    ScoreMetric(
        name="brier",
        title="Brier score",
        meaning="Probabilities close to what happened",
        formula="mean of (probability − outcome)², summed over classes if there are more than two",
        sklearn="brier_score_loss",
        higher_is_better=False,
        range=(0, 2),
        value=ranking_formulas.brier,
        of_classes=ranking_formulas.brier_of_classes,
        statistic="mean_loss",
        loss=ranking_formulas.squared_error,
        loss_of_classes=ranking_formulas.squared_error_of_classes,
        needs_probabilities=True,
    ),
    ScoreMetric(
        name="ece",
        title="calibration error",
        meaning="Probabilities that come true as often as they say",
        formula="mean gap between score and outcome in 10 equal bins, averaged over classes",
        sklearn="from calibration_curve(n_bins=10)",
        higher_is_better=False,
        value=ranking_formulas.calibration_error,
        of_classes=ranking_formulas.calibration_error_of_classes,
        needs_probabilities=True,
    ),
]

_ALIASES = {
    "sensitivity": ("recall", "sensitivity"),
    "tpr": ("recall", "true positive rate"),
    "ppv": ("precision", "positive predictive value"),
    "tnr": ("specificity", "true negative rate"),
}

REGISTRY = {metric.name: metric for metric in _ENTRIES}
REGISTRY |= {
    name: replace(REGISTRY[same], name=name, title=title, same_as=same)
    for name, (same, title) in _ALIASES.items()
}
