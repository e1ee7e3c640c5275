"""The values of score metrics, for groups and for classes."""

from collections.abc import Mapping, Sequence

import polars as pl

from evalframe.counts import bins
from evalframe.metrics.kinds import ScoreMetric
from evalframe.metrics.measures import Measure, spans_classes
from evalframe.metrics.ranking import Ranking, on_each, pooled, rankings
from evalframe.tasks.tally import Tally


def class_shares(tally: Tally, measure: Measure, by_class: Mapping[int, Ranking]) -> dict[int, float]:
    """How much each class counts in a measure. An average covers the classes in the group's truth."""
    if not measure.average:
        return {code: 1.0 for code in by_class if code == tally.positive_code}
    support = {code: each.positives.total for code, each in by_class.items() if each.positives.total}
    weights = support if measure.average == "weighted" else dict.fromkeys(support, 1.0)
    total = sum(weights.values())
    return {code: weight / total for code, weight in weights.items()}


def score_value(tally: Tally, measure: Measure, model: str, by_class: Mapping[int, Ranking]) -> float | None:
    """A score metric's value from a group's rankings, or None if it is undefined."""
    metric = measure.metric
    assert isinstance(metric, ScoreMetric)
    if metric.needs_probabilities and model not in tally.probabilities:
        return None
    if measure.average == "micro":
        return metric.value(pooled(list(by_class.values())))
    if metric.of_classes and spans_classes(tally, measure):
        return metric.of_classes(list(by_class.values()))
    total, shares = 0.0, class_shares(tally, measure, by_class)
    for code, share in shares.items():
        if (value := metric.value(by_class[code])) is None:
            return None
        total += share * value
    return total if shares else None


def score_metrics(tally: Tally, keys: Sequence[str], measures: Sequence[Measure]) -> pl.DataFrame:
    """A column for each score metric, in the order of the rows of `label_metrics`."""
    ranked = [each for each in measures if not each.top]
    rows = on_each(
        tally, keys, lambda group, by_class: [score_value(tally, each, group[0], by_class) for each in ranked]
    )
    columns = (
        pl.DataFrame(rows, {each.name: pl.Float64 for each in ranked}, orient="row").get_columns()
        if ranked
        else []
    )
    if tops := [top_share(each.top, pl.col(tally.mass)).alias(each.name) for each in measures if each.top]:
        assert tally.true_ranks is not None
        columns += (
            bins.flatten(tally.true_ranks)
            .group_by(keys)
            .agg(tops)
            .sort(keys, nulls_last=True)
            .drop(keys)
            .get_columns()
        )
    return pl.DataFrame(columns)


def top_credit(count: int) -> pl.Expr:
    """For rows of true ranks: the chance that the true class is in the top `count`, if ties are broken at
    random.
    """
    return ((count - pl.col("score")) / -pl.col("scored")).clip(0, 1)


def top_share(count: int, mass: pl.Expr) -> pl.Expr:
    """Aggregate rows of true ranks into top-k accuracy."""
    return ((mass * top_credit(count)).sum() / mass.sum()).fill_nan(None)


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
