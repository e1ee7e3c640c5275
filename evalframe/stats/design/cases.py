"""How many independent cases some rows are, and the share of them that a model gets right."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from evalframe.rows.buckets import BUCKETS
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.design.effect import INDEPENDENT, SamplingUnits, is_independent
from evalframe.stats.intervals import bounded
from evalframe.stats.methods.formulas import wilson
from evalframe.stats.statistics.samples import partition
from evalframe.tasks.tally import NO_ANSWER, Tally

_NEARLY_FULL = 0.95


def _effective_rows(weighted: bool) -> pl.Expr:
    """Kish's: the equal cases that carry as much information."""
    if not weighted:
        return pl.col("n").sum().cast(pl.Float64)
    return (pl.col("weight").sum() ** 2 / pl.col("weight_sq").sum()).fill_nan(0)


def count_cases(tally: Tally, rows: pl.DataFrame, part: pl.Expr) -> dict[Any, float]:
    """For each `part` of one model's rows: a cluster is one case, as are the repeats of one example."""
    rows = rows.with_columns(part=part)
    repeats = tally.rounds(rows)
    # Weights that differ between classes cost no class any of its cases.
    by_class = rows.group_by("part", *([] if tally.sets else ["truth"])).agg(
        cases=_effective_rows(tally.settings.weight) / repeats
    )
    table = by_class.group_by("part").agg(pl.col("cases").sum())
    if tally.settings.cluster:
        filled, n = pl.len() / BUCKETS, pl.col("n").cast(pl.Float64)
        clusters = -BUCKETS * (1 - filled.clip(0, 1 - 0.5 / BUCKETS)).log()
        # Full buckets no longer count their clusters, but larger clusters still fill them less evenly.
        by_size = n.sum() ** 2 / ((n**2).sum() - n.sum() ** 2 / BUCKETS).clip(1)
        most = pl.when(filled > _NEARLY_FULL).then(pl.max_horizontal(clusters, by_size)).otherwise(clusters)
        buckets = rows.group_by("part", "bucket").agg(pl.col("n").sum()).group_by("part").agg(most=most)
        table = table.join(buckets, on="part", nulls_equal=True).select(
            "part", pl.min_horizontal("cases", "most")
        )
    return dict(table.iter_rows())


def of_classes(tally: Tally, rows: pl.DataFrame, classes: Collection[int]) -> pl.DataFrame:
    """The rows of some true classes. A case has a row for each of its tags, right if that is given."""
    if not tally.sets:
        return rows.filter(pl.col("truth").is_in(list(classes)))
    codes, matrix = np.array(list(classes), int), tally.sets.matrix
    owner, at = matrix[rows["truth"].to_numpy()][:, codes].nonzero()
    is_given = matrix[rows["prediction"].to_numpy()[owner], codes[at]] > 0 if len(at) else at > 0
    own: pl.DataFrame = rows[owner]
    return own.with_columns(truth=codes[at], prediction=np.where(is_given, codes[at], NO_ANSWER))


def hit_rates(
    tally: Tally, rows: pl.DataFrame, classes: Collection[int] | None, key: str | None
) -> dict[Any, tuple[float, Estimate]]:
    """The rows of one repeat, and the share of right answers, for each value of `key`, or under None."""
    rows = rows.with_columns(part=pl.col(key) if key else pl.lit(None, pl.Int8))
    rows = rows if classes is None else of_classes(tally, rows, classes)
    mass = pl.col(tally.mass)
    right = (mass * (pl.col("truth") == pl.col("prediction"))).sum() / mass.sum()
    table = rows.group_by("part").agg(
        pl.col("n").sum(), rate=right.clip(0, 1), size=_effective_rows(tally.settings.weight)
    )
    table = table.filter(pl.col("size") > 0)
    design_effects = [INDEPENDENT] * table.height
    if not is_independent(tally):
        parts = partition(rows, ["part"])
        design_effects = [
            SamplingUnits(tally, own).of_share(own["truth"].to_numpy() == own["prediction"].to_numpy())
            for own in (parts[part,] for part in table["part"])
        ]
    cases = table["size"].to_numpy() / np.array([each.effect() for each in design_effects])
    bounds = (each.tolist() for each in wilson(table["rate"].to_numpy(), cases, 0.95))
    return {
        part: (
            n / design_effect.repeats,
            bounded(Estimate(rate, lower, upper, Method.WILSON, design_effect), 0.95, (0, 1)),
        )
        for (part, n, rate, _), lower, upper, design_effect in zip(
            table.iter_rows(), *bounds, design_effects, strict=True
        )
    }
