"""Tables computed from scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from evalframe.counting.tally import By, Tally
from evalframe.errors import InputError, UsageError, argument, listing
from evalframe.metrics.kinds import ScoreMetric
from evalframe.metrics.measures import Measure, require_scores
from evalframe.metrics.outcomes import label_metrics
from evalframe.metrics.presenting import presented
from evalframe.metrics.ranking import Ranking, pooled, rankings

MAX_CALIBRATION_BINS = 10_000


def class_shares(tally: Tally, measure: Measure, by_class: Mapping[int, Ranking]) -> dict[int, float]:
    """How much each class counts in a measure. An average covers the classes in the group's truth."""
    if not measure.average:
        return {code: 1.0 for code in by_class if code == tally.positive_code}
    support = {code: each.positives.total for code, each in by_class.items() if each.positives.total}
    weights = support if measure.average == "weighted" else dict.fromkeys(support, 1.0)
    total = sum(weights.values())
    return {code: weight / total for code, weight in weights.items()}


def score_value(tally: Tally, measure: Measure, model: str, by_class: Mapping[int, Ranking]) -> float | None:
    metric = measure.metric
    assert isinstance(metric, ScoreMetric)
    if metric.needs_probabilities and model not in tally.probabilities:
        return None
    if measure.average == "micro":
        return metric.value(pooled(list(by_class.values())))
    if not measure.average and metric.of_classes and tally.settings.score == "classes":
        return metric.of_classes(list(by_class.values()))
    total, shares = 0.0, class_shares(tally, measure, by_class)
    for code, share in shares.items():
        if (value := metric.value(by_class[code])) is None:
            return None
        total += share * value
    return total if shares else None


def score_metrics(tally: Tally, keys: Sequence[str], measures: Sequence[Measure]) -> pl.DataFrame:
    """The measures' columns, in the order of `label_metrics`' rows."""
    rows = [
        [score_value(tally, each, group[0], by_class) for each in measures]
        for group, by_class in rankings(tally, keys)
    ]
    return pl.DataFrame(rows, {each.name: pl.Float64 for each in measures}, orient="row")


def class_score_metrics(
    tally: Tally, keys: Sequence[str], measures: Sequence[Measure], classes: pl.DataFrame
) -> pl.DataFrame:
    """The measures' columns for the rows of a class table; null for a class with no score."""
    values = {}
    for group, by_class in rankings(tally, keys):
        for code, ranking in by_class.items():
            values[*group, code] = [
                metric.value(ranking)
                if group[0] in tally.probabilities or not metric.needs_probabilities
                else None
                for metric in (each.metric for each in measures)
                if isinstance(metric, ScoreMetric)
            ]
    rows = [values.get(row, [None] * len(measures)) for row in classes.select(*keys, "label").iter_rows()]
    return pl.DataFrame(rows, {each.name: pl.Float64 for each in measures}, orient="row")


def positive_code(tally: Tally, purpose: str) -> int:
    """The class whose score a cut-off applies to."""
    require_scores(tally, purpose)
    if tally.positive_code is None or tally.positive_code not in tally.scored:
        raise InputError(
            f"{purpose} follows the score of one class. Name it with {argument('positive')}: one of "
            f"{listing(tally.classes)}."
        )
    return tally.positive_code


def thresholds(tally: Tally, by: By) -> pl.DataFrame:
    code, keys = positive_code(tally, "thresholds"), tally.keys(by)
    tables = []
    for at, (_, by_class) in enumerate(rankings(tally, list(keys))):
        ranking = by_class[code]
        cuts = ranking.thresholds()
        columns = {
            "threshold": cuts,
            "tp": ranking.positives.at_least(cuts),
            "fp": ranking.negatives.at_least(cuts),
        }
        # The last row flags every case, so these reach exactly 0 even with weights.
        columns |= {"fn": columns["tp"][-1:] - columns["tp"], "tn": columns["fp"][-1:] - columns["fp"]}
        tables.append(pl.DataFrame({"group": np.full(len(cuts), at), **columns}))
    tp, fp, fn, tn = map(pl.col, ("tp", "fp", "fn", "tn"))
    rates = {"precision": tp / (tp + fp), "recall": tp / (tp + fn), "fpr": fp / (fp + tn)}
    table = pl.concat(tables).with_columns(rate.fill_nan(None).alias(name) for name, rate in rates.items())
    return _with_keys(tally, keys, table)


def calibration(tally: Tally, by: By, count: int) -> pl.DataFrame:
    code, keys = positive_code(tally, "calibration"), tally.keys(by)
    if not isinstance(count, int) or not 1 <= count <= MAX_CALIBRATION_BINS:
        raise UsageError(
            f"{argument('bins', count)} must be a whole number from 1 to {MAX_CALIBRATION_BINS:,}."
        )
    if not tally.probabilities:
        raise InputError(
            "Calibration needs probabilities, and these scores run outside 0 to 1. Convert them first."
        )
    edges, tables = np.arange(count + 1) / count, []
    for at, (group, by_class) in enumerate(rankings(tally, list(keys))):
        if group[0] in tally.probabilities:
            sums = by_class[code].calibration(count)
            tables.append(
                pl.DataFrame({"group": at, "lower": edges[:-1], "upper": edges[1:], **sums._asdict()})
            )
    mass = pl.col("mass")
    table = pl.concat(tables).select(
        "group",
        "lower",
        "upper",
        "n",
        mean_score=(pl.col("score_sum") / mass).fill_nan(None),
        positive_rate=(pl.col("positives") / mass).fill_nan(None),
    )
    return _with_keys(tally, keys, table)


def _with_keys(tally: Tally, keys: dict[str, str], table: pl.DataFrame) -> pl.DataFrame:
    groups = label_metrics(tally, list(keys), []).select(list(keys))
    return presented(tally, keys, groups[table["group"]].hstack(table.drop("group")))
