"""How many independent cases some rows are."""

from typing import Any

import polars as pl

from evalframe.counts.design import effective_size
from evalframe.rows.buckets import BUCKETS
from evalframe.tasks.tally import Tally

_NEARLY_FULL = 0.95


def count_cases(tally: Tally, rows: pl.DataFrame, part: pl.Expr, by_cluster: bool = True) -> dict[Any, float]:
    """Count the cases in each `part` of one model's rows.

    Weights leave Kish's effective size. An example's repeats are one case, as is a cluster if `by_cluster`.
    """
    design, rows = tally.design, rows.with_columns(part=part)
    # Weights that differ between classes cost no class any of its cases.
    by_class = rows.group_by("part", tally.task.stratum(pl.col("truth")).alias("stratum"))
    # One heavy case would leave a stratified sample with next to none, and its tests allow for those anyway.
    cases = pl.col("n").sum() if design.strata else design.effective_rows
    table = by_class.agg(cases=cases / design.repeats_in(rows))
    table = table.group_by("part").agg(pl.col("cases").sum())
    if design.cluster and by_cluster:
        buckets = (
            rows.group_by("part", "bucket").agg(pl.col("n").sum()).group_by("part").agg(most=_clusters())
        )
        table = table.join(buckets, on="part", nulls_equal=True).select(
            "part", pl.min_horizontal("cases", "most")
        )
    return dict(table.iter_rows())


def _clusters() -> pl.Expr:
    """Estimate the number of clusters from the buckets that they fill, by linear counting."""
    filled, n = pl.len() / BUCKETS, pl.col("n").cast(pl.Float64)
    clusters = -BUCKETS * (1 - filled.clip(0, 1 - 0.5 / BUCKETS)).log()
    # Full buckets no longer count their clusters, but larger clusters still fill them less evenly.
    by_size = effective_size(n.sum(), ((n**2).sum() - n.sum() ** 2 / BUCKETS).clip(1))
    return pl.when(filled > _NEARLY_FULL).then(pl.max_horizontal(clusters, by_size)).otherwise(clusters)
