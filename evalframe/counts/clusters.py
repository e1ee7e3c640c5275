"""Whether a cluster that was found by its name is used. Only the counts of the whole log can say."""

import polars as pl

from evalframe.counts.merge import merge, without_buckets
from evalframe.counts.raw import RawCounts
from evalframe.doubts import Doubt
from evalframe.rows.buckets import BUCKETS

FEWEST_CLUSTERS = 10
_LEAST_SIZE = 1.15
"""Kish's mean size of a row's cluster. Where no two rows share one, its estimate is 1, give or take 0.045."""


def in_use(counts: RawCounts) -> RawCounts:
    """The counts themselves, or without a found cluster that no rows share or that has too few values."""
    if not counts.origin.has_found_cluster:
        return counts
    n = pl.col("n").cast(pl.Float64)
    buckets = counts.cells.group_by("model", "bucket").agg(n.sum())
    spread = (n**2).sum() - n.sum() ** 2 / BUCKETS
    models = buckets.group_by("model").agg(spread=spread / (1 - 1 / BUCKETS), n=n.sum())
    are_shared = models.select(pl.col("spread").sum() / n.sum()).item() > _LEAST_SIZE
    if (clusters := buckets["bucket"].n_unique()) >= FEWEST_CLUSTERS and are_shared:
        return counts
    unused = (
        [Doubt("unused_clusters", (counts.origin.column("cluster"),))] if are_shared and clusters > 1 else []
    )
    return merge([without_buckets(counts, *unused)])
