"""Defines the fixed grid that `score_bins` counts scores on, and reshapes tables of scores."""

from typing import TYPE_CHECKING, Any

import polars as pl

from evalframe.counts.raw import MASSES, SCORE_LISTS, add_up, among

if TYPE_CHECKING:
    from evalframe.counts.fast.numbering import Numbering

STEPS = 256
"""The number of bins for each unit of logit."""
_FINE_RANGE = 16.0
_SIDE = 30_000
_FEW_TIES = 5


def with_bins(ns: Any, rows: Any) -> Any:
    """Add a `bin` that rises with the `score`: by logit from 0 to 1, by logarithm beyond, mirrored below 0.

    The grid needs no knowledge of the scores, so one pass fills it and any two shards share it.
    """
    score, step = ns.col("score"), ns.col("bin")
    small = score.abs() < 1
    steps = (
        score.abs().clip(1e-300, 1e150),
        step / ns.when(small).then(1 - step).otherwise(1 / step),
        step.log(),
    )
    # A column for each step, since Spark would plan every use of a nested expression anew.
    for each in steps:
        rows = rows.with_columns(bin=each)
    rows, reach = rows.with_columns(reach=(step.abs() / _FINE_RANGE).clip(1.0)), ns.col("reach")
    # The far tails widen, which keeps the grid small when probabilities reach 1e-300.
    rows = rows.with_columns(bin=step * (1 + reach.log()) / reach).drop("reach")
    rows = rows.with_columns(
        bin=(step * STEPS).floor().cast(ns.Int64) + ns.when(small).then(_SIDE).otherwise(3 * _SIDE)
    )
    return rows.with_columns(
        bin=ns.when(score > 0).then(step).otherwise(ns.when(score < 0).then(0 - step).otherwise(0))
    )


def bins_of(scores: pl.Series) -> pl.Series:
    """Compute the bins of `with_bins`, with a fast path for probabilities that are not in the far tails."""
    import numpy as np

    values = scores.to_numpy()
    with np.errstate(all="ignore"):
        logits = np.subtract(1, values)
        np.log(np.divide(values, logits, out=logits), out=logits)
        is_usual = len(values) and logits.min() > -_FINE_RANGE and logits.max() < _FINE_RANGE
        unusual = np.empty(0, int) if is_usual else np.flatnonzero(~(np.abs(logits) < _FINE_RANGE))
        logits *= STEPS
        bins = np.floor(logits, out=logits).astype(np.int32)
    bins += _SIDE
    if len(unusual):
        bins[unusual] = with_bins(pl, pl.LazyFrame({"score": scores.gather(unusual)})).collect()["bin"]
    return pl.Series("bin", bins)


def counted(cells: "Numbering", scores: pl.Series, masses: pl.DataFrame) -> pl.DataFrame:
    """Count scores into a row for each bin of each cell, with its lowest `score` and its `high`est."""
    scores = scores.rechunk()
    return _with_extremes(cells.split_by(bins_of(scores)), masses, scores, scores)


def _with_extremes(
    bins: "Numbering", masses: pl.DataFrame, lows: pl.Series, highs: pl.Series
) -> pl.DataFrame:
    import numpy as np

    low, high = (
        bins.reduced(np.minimum, lows.to_numpy(), np.inf),
        bins.reduced(np.maximum, highs.to_numpy(), -np.inf),
    )
    return bins.totals(masses).hstack([pl.Series("score", low), pl.Series("high", high)])


def flatten(scores: pl.DataFrame) -> pl.DataFrame:
    """Expand a table of scores in lists into one row for each score."""
    lists = [name for name in SCORE_LISTS if name in scores.columns]
    ones = scores.filter(pl.col("n").is_null()).drop("n").explode([name for name in lists if name != "n"])
    counted = scores.filter(pl.col("n").is_not_null()).explode(lists)
    return pl.concat([counted, ones.with_columns(n=pl.lit(1, pl.Int64))], how="diagonal")


def nest(flat: pl.DataFrame) -> pl.DataFrame:
    """Gather a flat table of scores into one row for each cell, with its scores in lists."""
    lists = [name for name in SCORE_LISTS if name in flat.columns]
    return flat.drop("bin", strict=False).group_by(pl.exclude(lists)).agg(lists)


def add_up_scores(flat: pl.DataFrame) -> pl.DataFrame:
    """Add up a flat table of scores into one row for each bin or, without bins, each distinct score."""
    from evalframe.counts.fast.numbering import Numbering

    if "bin" not in flat:
        return add_up(flat)
    bins = Numbering.of(flat, flat.drop(SCORE_LISTS, strict=False).columns)
    return _with_extremes(bins, among(flat, *MASSES), flat["score"], flat["high"])


def snap(scores: pl.DataFrame) -> tuple[pl.DataFrame, float]:
    """Give each bin the lowest score that a model put in it, so that `score >= threshold` counts exactly.

    Also returns the most by which the ties that this makes could move a model's ROC AUC. A few ties count as
    none, since a small log has those by chance.
    """
    flat = flatten(scores)
    flat = flat.with_columns(bins_of(flat["score"]))
    per_bin = ("model", "scored", "bin")
    flat = flat.with_columns(pl.col("score").min().over(per_bin), pl.col("high").max().over(per_bin))
    mass, hit = pl.col("weight" if "weight" in flat.columns else "n"), pl.col("truth") == pl.col("scored")
    positives, negatives = pl.col("positives"), pl.col("negatives")
    doubt = (
        flat.group_by(per_bin)
        .agg(
            positives=(mass * hit).sum().cast(pl.Float64),
            negatives=(mass * ~hit).sum().cast(pl.Float64),
            mixed=(pl.col("high") > pl.col("score")).any() & (pl.col("n").sum() > _FEW_TIES),
        )
        .group_by("model", "scored")
        .agg(doubt=(positives * negatives * pl.col("mixed")).sum() / (2 * positives.sum() * negatives.sum()))
        .select(pl.col("doubt").fill_nan(0).max())
    )
    return nest(flat.drop("high")), doubt.item() or 0.0
