"""Score tables with their classes encoded, and what the scores say about each model."""

from dataclasses import replace

import polars as pl

from evalframe.counts import bins
from evalframe.counts.logits import ROUNDING
from evalframe.tasks.tally import Tally, is_among


def of_their_classes(scores: pl.DataFrame, scored: list[int]) -> pl.DataFrame:
    """Replace the number of each score's column, in `scored`, by the code of its class."""
    return scores.with_columns(pl.Series("scored", scored, pl.Int32).gather(scores["scored"]))


def _ranges(scores: pl.DataFrame) -> pl.DataFrame:
    score, n = pl.col("score"), pl.col("n")
    size = pl.when(n.is_null()).then(score.list.len().cast(pl.Int64)).otherwise(n.list.sum())
    total = pl.when(n.is_null()).then(score.list.sum()).otherwise((score * n).list.sum())
    return scores.select(
        "model",
        "scored",
        "truth",
        "prediction",
        n=size,
        total=total if scores["n"].count() else score.list.sum(),
        low=score.list.min(),
        high=pl.col("high" if "high" in scores.columns else "score").list.max(),
    )


def with_scores(tally: Tally, scores: pl.DataFrame, scored: list[int]) -> Tally:
    """Add encoded scores to a tally. Scores that are no probabilities get no default predictions."""
    settings = tally.settings
    ranges, bin_error = _ranges(scores), 0.0
    is_outside = (pl.col("low") < -ROUNDING) | (pl.col("high") > 1 + ROUNDING)
    probabilities = frozenset(ranges["model"].unique()) - frozenset(
        ranges.filter(is_outside)["model"].unique()
    )
    if settings.score_bins:
        scores, bin_error = bins.snap(scores)
    tally = replace(
        tally,
        scores=scores,
        scored=tuple(scored),
        probabilities=probabilities,
        score_ranges=ranges,
        bin_error=bin_error,
    )
    uncut = frozenset(model for model in tally.models if not settings.has_threshold(model)) - probabilities
    if settings.prediction != "cut" or not uncut:
        return tally
    cells = tally.bucketed_cells.with_columns(prediction=pl.when(~is_among(uncut)).then("prediction"))
    return replace(tally, bucketed_cells=cells, unpredicted=uncut)
