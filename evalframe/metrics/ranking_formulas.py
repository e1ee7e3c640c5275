"""The arithmetic behind the registry's score metrics."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalframe.metrics.ranking import Array, Ranking

_EPSILON = sys.float_info.epsilon


def roc_auc(ranking: "Ranking") -> float | None:
    positives, negatives = ranking.positives, ranking.negatives
    if not (positives.total and negatives.total):
        return None
    outranked_by = positives.sum(ranking.fp) + positives.sum(negatives.above(positives.scores))
    return 1 - outranked_by / (2 * float(positives.total) * float(negatives.total))


def roc_auc_influence(ranking: "Ranking", scores: "Array", positive: bool) -> "Array":
    """DeLong's placement values, centred."""
    own, other = (ranking.positives, ranking.negatives)[:: 1 if positive else -1]
    higher = (other.at_least(scores) + other.above(scores)) / (2 * other.total)
    placement = 1 - higher if positive else higher
    influence: Array = (placement - (roc_auc(ranking) or 0)) / own.total
    return influence


def average_precision(ranking: "Ranking") -> float | None:
    positives = ranking.positives
    return (
        positives.sum(ranking.tp / (ranking.tp + ranking.fp)) / positives.total if positives.total else None
    )


def average_precision_influence(ranking: "Ranking", scores: "Array", positive: bool) -> "Array":
    positives, tp, fp = ranking.positives, ranking.tp, ranking.fp
    # A case moves the precision of every positive scored no higher than itself.
    knock_on = positives.sum_up_to((fp if positive else -tp) / (tp + fp) / (tp + fp), scores)
    if positive:
        found = positives.at_least(scores)
        knock_on += found / (found + ranking.negatives.at_least(scores)) - (average_precision(ranking) or 0)
    influence: Array = knock_on / positives.total
    return influence


def _surprise(probabilities: "Array") -> "Array":
    import numpy as np

    surprise: Array = -np.log(probabilities.clip(_EPSILON, 1 - _EPSILON))
    return surprise


def log_loss(ranking: "Ranking") -> float | None:
    positives, negatives = ranking.positives, ranking.negatives
    return ranking.per_case(
        positives.sum(_surprise(positives.scores)) + negatives.sum(_surprise(1 - negatives.scores))
    )


def log_loss_of_classes(rankings: Sequence["Ranking"]) -> float | None:
    return rankings[0].per_case(
        sum(each.positives.sum(_surprise(each.positives.scores)) for each in rankings)
    )


def _squared_error(ranking: "Ranking") -> float:
    positives, negatives = ranking.positives, ranking.negatives
    return positives.sum((1 - positives.scores) ** 2) + negatives.sum(negatives.scores**2)


def brier(ranking: "Ranking") -> float | None:
    return ranking.per_case(_squared_error(ranking))


def brier_of_classes(rankings: Sequence["Ranking"]) -> float | None:
    return rankings[0].per_case(sum(map(_squared_error, rankings)) / (2 if len(rankings) == 2 else 1))


def _calibration_gap(ranking: "Ranking") -> float:
    bins = ranking.calibration(10)
    return float(abs(bins.score_sum - bins.positives).sum())


def calibration_error(ranking: "Ranking") -> float | None:
    return ranking.per_case(_calibration_gap(ranking))


def calibration_error_of_classes(rankings: Sequence["Ranking"]) -> float | None:
    return rankings[0].per_case(sum(map(_calibration_gap, rankings)) / len(rankings))
