"""The arithmetic behind the registry's score metrics."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalframe.counts.fast.codes import Array
    from evalframe.metrics.kinds import LabelMetric
    from evalframe.metrics.ranking import Ranking

_EPSILON = sys.float_info.epsilon


def roc_auc(ranking: "Ranking") -> float | None:
    """The share of (positive, negative) pairs that are in the right order, with ties as half."""
    positives, negatives = ranking.positives, ranking.negatives
    if not (positives.total and negatives.total):
        return None
    outranked_by = sum(map(positives.sum, ranking.outranking))
    return max(1 - outranked_by / (2 * float(positives.total) * float(negatives.total)), 0.0)


def average_precision(ranking: "Ranking") -> float | None:
    """The mean, over the positives, of the precision at each one's own score."""
    positives = ranking.positives
    if not positives.total:
        return None
    return min(positives.sum(ranking.tp / (ranking.tp + ranking.fp)) / positives.total, 1.0)


def on_curve(
    ranking: "Ranking", goal: tuple[str, float] | None = None, metric: "LabelMetric | None" = None
) -> float | None:
    """A metric at a goal, the partial AUC up to a goal or, with neither, KS."""
    from evalframe.metrics.operating_points import function_of, value_of

    return value_of(function_of(goal, metric), ranking)


def negative_log(scores: "Array", positive: bool) -> "Array":
    """The log loss of a positive, or a negative, at each score."""
    import numpy as np

    losses: Array = -np.log((scores if positive else 1 - scores).clip(_EPSILON, 1 - _EPSILON))
    return losses


def negative_log_of_classes(scores: "Array", is_true: "Array") -> "Array":
    """The log loss of each row of class probabilities."""
    return negative_log((scores * is_true).sum(axis=1), True)


def squared_error(scores: "Array", positive: bool) -> "Array":
    """The Brier loss of a positive, or a negative, at each score."""
    losses: Array = (scores - positive) ** 2
    return losses


def squared_error_of_classes(scores: "Array", is_true: "Array") -> "Array":
    """The Brier loss of each row of class probabilities. It is halved for two classes, as in scikit-learn."""
    losses: Array = ((scores - is_true) ** 2).sum(axis=1) / (2 if scores.shape[1] == 2 else 1)
    return losses


def _total(loss: Callable[["Array", bool], "Array"], ranking: "Ranking") -> float:
    return sum(side.sum(loss(side.scores, positive)) for side, positive in ranking.sides)


def log_loss(ranking: "Ranking") -> float | None:
    """The mean log loss of one class's score."""
    return ranking.per_case(_total(negative_log, ranking))


def log_loss_of_classes(rankings: Sequence["Ranking"]) -> float | None:
    """The mean log loss of a distribution over the classes."""
    return rankings[0].per_case(
        sum(each.positives.sum(negative_log(each.positives.scores, True)) for each in rankings)
    )


def brier(ranking: "Ranking") -> float | None:
    """The Brier (1950) score of one class's score."""
    return ranking.per_case(_total(squared_error, ranking))


def brier_of_classes(rankings: Sequence["Ranking"]) -> float | None:
    """The Brier score of a distribution over the classes."""
    total = sum(_total(squared_error, each) for each in rankings)
    return rankings[0].per_case(total / (2 if len(rankings) == 2 else 1))


def _calibration_gap(ranking: "Ranking") -> float:
    from evalframe.metrics.ranking import TENTHS

    bins = ranking.calibration(TENTHS)
    return float(abs(bins.score_sum - bins.positives).sum())


def calibration_error(ranking: "Ranking") -> float | None:
    """The expected calibration error in ten equal bins (Naeini and others, 2015)."""
    return ranking.per_case(_calibration_gap(ranking))


def calibration_error_of_classes(rankings: Sequence["Ranking"]) -> float | None:
    """The classwise expected calibration error (Kull and others, 2019)."""
    return rankings[0].per_case(sum(map(_calibration_gap, rankings)) / len(rankings))
