"""Turns class logits or margins into the log-odds of their softmax.

A class's raw logit ranks its cases wrongly, since adding a constant to a row changes nothing. The log-odds
rank as the softmax does, keep their digits near certainty, and are never taken for probabilities.
"""

from typing import Any

import polars as pl

from evalframe.counts.raw import RawCounts
from evalframe.counts.targets import target_of
from evalframe.rows.log import Log
from evalframe.rows.numbers import number

ROUNDING = 0.001
"""How far past 0 or 1 a probability may lie."""
_LARGEST = 1e300


def has_other_than_probabilities(counts: RawCounts) -> bool:
    """Whether a log of one label a case has class scores, some of which lie outside 0 to 1."""
    if counts.scores is None or not target_of(counts.settings).has_class_scores:
        return False
    scores = counts.scores["score"].filter(counts.scores["scored"] >= 0).explode()
    return not scores.is_between(-ROUNDING, 1 + ROUNDING).all()


def models_with_logits(log: Log) -> list[str]:
    """List the models whose class scores are logits. Votes and percentages, with one sum, are not."""

    def extremes(ns: Any, frame: Any) -> Any:
        scores = [number(ns, role) for role in log.roles.numbered("score")]
        rows = frame.with_columns(
            model=_model(ns, frame),
            low=ns.min_horizontal(*scores),
            high=ns.max_horizontal(*scores),
            total=ns.sum_horizontal(*scores),
        )
        total = ns.col("total")
        return (
            rows.filter(~ns.col("low").is_null())
            .group_by("model")
            .agg(ns.col("low").min(), ns.col("high").max(), least=total.min(), most=total.max())
        )

    models = (
        log.collect(extremes)
        .group_by("model")
        .agg(pl.col("low", "least").min(), pl.col("high", "most").max())
    )
    has_one_sum = pl.col("least") > 0.95 * pl.col("most")
    are_logits = (pl.col("low") < -ROUNDING) | ((pl.col("high") > 1 + ROUNDING) & ~has_one_sum)
    return sorted(models.filter(are_logits)["model"].drop_nulls())


def as_log_odds(log: Log, models: list[str]) -> Log:
    """Replace the class scores of these models with the log-odds of their softmax."""
    roles = log.roles.numbered("score")

    def change(ns: Any, frame: Any) -> Any:
        logits = {f"logit_{role}": number(ns, role).clip(-_LARGEST, _LARGEST) for role in roles}
        own, top, rest = [*map(ns.col, logits)], ns.col("top"), ns.col("rest")
        rows = frame.with_columns(**logits).with_columns(top=ns.max_horizontal(*own))
        # The top class's own term is left out of the sum, where it would swallow the others' digits.
        terms = (ns.when(each < top).then((each - top).exp()).otherwise(0.0) for each in own)
        ties = ns.sum_horizontal(*((each == top).cast(ns.Int32) for each in own)) - 1
        rows = rows.with_columns(
            rest=ns.sum_horizontal(*terms) + ties, has_logits=_model(ns, frame).is_in(models)
        )
        odds = (each - top - (rest + (1 - (each - top).exp())).clip(1 / _LARGEST).log() for each in own)
        scores = {
            role: ns.when(ns.col("has_logits")).then(value).otherwise(number(ns, role))
            for role, value in zip(roles, odds, strict=True)
        }
        return rows.with_columns(**scores).drop(*logits, "top", "rest", "has_logits")

    return log.mapped(change)


def _model(ns: Any, frame: Any) -> Any:
    return ns.col("model").cast(ns.String) if "model" in frame.collect_schema() else ns.lit("model")
