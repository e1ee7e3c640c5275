"""The arithmetic behind the registry's score metrics."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalframe.counts.fast.codes import Array
    from evalframe.metrics.ranking import Ranking

_EPSILON = sys.float_info.epsilon


def roc_auc(ranking: "Ranking") -> float | None:
    positives, negatives = ranking.positives, ranking.negatives
    if not (positives.total and negatives.total):
        return None
    outranked_by = sum(map(positives.sum, ranking.outranking))
    return max(1 - outranked_by / (2 * float(positives.total) * float(negatives.total)), 0.0)


def roc_auc_influence(ranking: "Ranking", scores: "Array", positive: bool) -> "Array":
    """DeLong's placement values, centred."""
    own, other = (ranking.positives, ranking.negatives)[:: 1 if positive else -1]
    at_least, above = other.around(scores)
    influence: Array = (at_least + above) / ((-2 if positive else 2) * other.total)
    influence += positive - (roc_auc(ranking) or 0)
    influence /= own.total
    return influence


def average_precision(ranking: "Ranking") -> float | None:
    positives = ranking.positives
    if not positives.total:
        return None
    return min(positives.sum(ranking.tp / (ranking.tp + ranking.fp)) / positives.total, 1.0)


def average_precision_influence(ranking: "Ranking", scores: "Array", positive: bool) -> "Array":
    positives, tp, fp = ranking.positives, ranking.tp, ranking.fp
    # A case moves the precision of every positive scored no higher than itself.
    knock_on = positives.sum_up_to((fp if positive else -tp) / (tp + fp) / (tp + fp), scores)
    if positive:
        found = positives.at_least(scores)
        knock_on += found / (found + ranking.negatives.at_least(scores)) - (average_precision(ranking) or 0)
    influence: Array = knock_on / positives.total
    return influence


def surprise(scores: "Array", positive: bool) -> "Array":
    import numpy as np

    losses: Array = -np.log((scores if positive else 1 - scores).clip(_EPSILON, 1 - _EPSILON))
    return losses


def surprise_of_classes(scores: "Array", is_true: "Array") -> "Array":
    return surprise((scores * is_true).sum(axis=1), True)


def squared_error(scores: "Array", positive: bool) -> "Array":
    losses: Array = (scores - positive) ** 2
    return losses


def squared_error_of_classes(scores: "Array", is_true: "Array") -> "Array":
    losses: Array = ((scores - is_true) ** 2).sum(axis=1) / (2 if scores.shape[1] == 2 else 1)
    return losses


def top_credit(scores: "Array", is_true: "Array", count: int) -> "Array":
    """The chance that the true class is among the top `count`, if tied classes are put in a random order."""
    own = scores[is_true][:, None]
    credit: Array = ((count - (scores > own).sum(axis=1)) / (scores == own).sum(axis=1)).clip(0, 1)
    return credit


def _total(loss: Callable[["Array", bool], "Array"], ranking: "Ranking") -> float:
    return sum(side.sum(loss(side.scores, positive)) for side, positive in ranking.sides)


def log_loss(ranking: "Ranking") -> float | None:
    return ranking.per_case(_total(surprise, ranking))


def log_loss_of_classes(rankings: Sequence["Ranking"]) -> float | None:
    return rankings[0].per_case(
        sum(each.positives.sum(surprise(each.positives.scores, True)) for each in rankings)
    )


def brier(ranking: "Ranking") -> float | None:
    return ranking.per_case(_total(squared_error, ranking))


def brier_of_classes(rankings: Sequence["Ranking"]) -> float | None:
    total = sum(_total(squared_error, each) for each in rankings)
    return rankings[0].per_case(total / (2 if len(rankings) == 2 else 1))


def _calibration_gap(ranking: "Ranking") -> float:
    bins = ranking.calibration(10)
    return float(abs(bins.score_sum - bins.positives).sum())


def calibration_error(ranking: "Ranking") -> float | None:
    return ranking.per_case(_calibration_gap(ranking))


def calibration_error_of_classes(rankings: Sequence["Ranking"]) -> float | None:
    return rankings[0].per_case(sum(map(_calibration_gap, rankings)) / len(rankings))
