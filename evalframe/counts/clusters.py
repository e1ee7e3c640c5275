"""Decides when counts keep their buckets of clusters: in a whole log, and in a merge of shards."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from evalframe.counts.raw import RawCounts, add_up, distinct
from evalframe.doubts import Doubt
from evalframe.errors import InputError, argument
from evalframe.rows.buckets import BUCKETS
from evalframe.schema.names import loose

FEWEST_CLUSTERS = 10
_LEAST_SIZE = 1.15
"""Kish's mean size of a row's cluster. Where no two rows share one, its estimate is 1, give or take 0.045."""


def cluster_size(cells: pl.DataFrame) -> float:
    """Estimate Kish's mean size of a row's cluster, from how unevenly some cells fill their buckets."""
    if "bucket" not in cells.columns or cells.is_empty():
        # Without ids, each case is taken to be in every repeat.
        return max(cells["repeat"].n_unique(), 1) if "repeat" in cells.columns else 1
    n = pl.col("n").cast(pl.Float64)
    buckets = cells.group_by("model", "bucket").agg(n.sum())
    spread = (n**2).sum() - n.sum() ** 2 / BUCKETS
    models = buckets.group_by("model").agg(spread=spread / (1 - 1 / BUCKETS), n=n.sum())
    return max(float(models.select(pl.col("spread").sum() / n.sum()).item()), 1)


def in_use(counts: RawCounts) -> RawCounts:
    """Return the counts, without a found cluster if no rows share one or it has too few values."""
    if not counts.origin.has_found_cluster:
        return counts
    are_shared = cluster_size(counts.cells) > _LEAST_SIZE
    if (clusters := counts.cells["bucket"].n_unique()) >= FEWEST_CLUSTERS and are_shared:
        return counts
    unused = (
        [Doubt("unused_clusters", (counts.origin.column("cluster"),))] if are_shared and clusters > 1 else []
    )
    counts = _without_buckets(counts, *unused)
    tables: dict[str, Any] = {
        name: add_up(table) for name, table in counts.tables.items() if name != "scores"
    }
    return replace(counts, **tables)


def with_like_buckets(shards: Sequence[RawCounts]) -> Sequence[RawCounts]:
    """Drop buckets that the shards do not all share, or refuse the merge if their cluster was named."""
    columns = {shard.origin.column("cluster") if shard.settings.cluster else None for shard in shards}
    if any(shard.settings.cluster and not shard.origin.has_found_cluster for shard in shards):
        if None not in columns:
            return shards
        raise InputError(
            f"Cannot merge an evaluation made with {argument('cluster')} and one that knows no clusters. "
            f"Evaluate each log with the same {argument('cluster')}."
        )
    if len({column and loose(column) for column in columns}) > 1:
        unused = Doubt("unused_clusters", (min(filter(None, columns)),))
        return [_without_buckets(shard, unused) for shard in shards]
    are_alike = all(shard.settings.buckets for shard in shards)
    if are_alike and columns == {None} and any(shard.origin.has_shuffled_buckets for shard in shards):
        # These are of ids, which only shards of different repeats have in common.
        are_alike = len({frozenset(map(str, distinct(shard.cells["repeat"]))) for shard in shards}) == 1
    return shards if are_alike else [_without_buckets(shard) for shard in shards]


def _without_buckets(counts: RawCounts, *doubts: Doubt) -> RawCounts:
    """Drop the buckets from some counts, without adding up their tables again."""
    tables: dict[str, Any] = {
        name: table.drop("bucket", strict=False) for name, table in counts.tables.items()
    }
    origin = replace(
        counts.origin,
        columns={role: names for role, names in counts.origin.columns.items() if role != "cluster"},
        has_found_cluster=False,
        has_shuffled_buckets=False,
        doubts=(*(each for each in counts.origin.doubts if each.code != "unmatched_clusters"), *doubts),
    )
    return replace(
        counts, settings=replace(counts.settings, cluster=False, buckets=False), origin=origin, **tables
    )
