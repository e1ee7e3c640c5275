"""`RawCounts`: the additive tables, with labels still in their raw spellings."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from evalframe.counts.discretizers import Discretizer
from evalframe.counts.settings import Settings
from evalframe.doubts import Doubt
from evalframe.options import Label
from evalframe.sources.exclusions import Exclusion

MASSES = ("n", "weight", "weight_sq")
"""What each table sums: rows and, in a weighted log, their weights and squared weights."""
MAX_JOINT_ROWS = 5_000_000
MAX_JOINT_SCORES = 20_000_000
"""Examples times score columns; past it, scores are compared unpaired."""

_WORTH_NUMBERING = 100_000


TRUE_RANKS = -1
"""In `scores`, stands for a column of how many classes are scored above the true one.

Where several classes share the true one's score, `scored` is minus their number.
"""
SCORE_LISTS = ("score", "high", *MASSES)


@dataclass(frozen=True)
class Origin:
    """Where the counts came from."""

    columns: dict[str, list[str]] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    """The first few files."""
    files: int = 0
    hints: dict[str, str] = field(default_factory=dict)
    model_order: tuple[str, ...] = ()
    """Set when each model had a column or matrix of its own."""
    untyped: tuple[str, ...] = ()
    """Keys that were read as text, and may really be numbers."""
    predates_clusters: bool = False
    """Saved in format 1, which could not know whether rows share a cluster."""

    truth_sources: tuple[str, ...] = ()
    """The first few files of `truth_from`."""
    truth_default: Label | None = None
    paths: dict[str, list[str]] = field(default_factory=dict)
    """For each slice that lies inside a column: that column's name, and the fields that lead to it."""
    labels_name_columns: bool = False
    """The `labels` are those of a matrix's columns or a vector's items, and so had to be in that order."""
    logit_models: tuple[str, ...] = ()
    """Those whose class scores were logits, and are kept as the log-odds of their softmax."""
    constants: dict[str, str] = field(default_factory=dict)
    """Unused columns such as `split` and `model_version` that have one value. A merge compares them."""
    truth_ids: int = 0
    """How many `truth_from` lists."""
    has_found_cluster: bool = False
    """The cluster was found by its name."""
    has_shuffled_buckets: bool = False
    """Its buckets were renumbered at random when it was saved, so they match no other evaluation's."""
    doubts: tuple[Doubt, ...] = ()
    """Those that only the rows or a merge could raise."""
    allowed: tuple[str, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    tokens: tuple[str, ...] = ()
    """A random one for each evaluation in it, by which a merge knows one that it is given twice."""
    sketches: dict[str, list[str]] = field(default_factory=dict)
    """For each model, one of its ids in each shard."""

    def column(self, role: str) -> str:
        return ", ".join(self.columns.get(role, [role]))


SOURCES_KEPT = 5


@dataclass(frozen=True)
class RawCounts:
    settings: Settings
    origin: Origin
    cells: pl.DataFrame
    """`model`, the keys, `truth`, `prediction` and the masses."""
    dropped: pl.DataFrame | None = None
    """`model`, the keys, the `column` that had no value, the `truth` if it is known, and `n`."""
    scores: pl.DataFrame | None = None
    """A cell's columns, the `scored` column's number, and lists: `score` and the masses of each.

    A null `n` means one row for each score. With bins, `score` and `high` are a bin's extremes.
    """
    joint: pl.DataFrame | None = None
    """The keys that all models share, `truth`, each model's answers, and the masses."""
    pairs_dropped: bool = False
    """The joint table passed its cap."""
    joined: pl.DataFrame | None = None
    """With `truth_from`: the slices, whether it `listed` the rows' ids, and `n`."""
    slice_counts: pl.DataFrame | None = None
    """With `explore`: the cells without their folds and repeats, for each `first` and `second` condition."""
    discretizers: tuple[Discretizer, ...] = ()
    inputs: frozenset[str] = frozenset()
    """Every file that was read, so that no output overwrites one. It is not saved."""

    @cached_property
    def truths(self) -> list[Any]:
        """The distinct spellings."""
        return distinct(self.cells["truth"])

    @cached_property
    def predictions(self) -> list[Any]:
        return distinct(self.cells["prediction"])

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        names = ("cells", "dropped", "scores", "joint", "joined", "slice_counts")
        return {name: table for name in names if (table := getattr(self, name)) is not None}


def answer_column(model: str) -> str:
    return f"prediction:{model}"


def score_column(model: str, scored: int) -> str:
    return f"score{scored}:{model}"


def score_columns(joint: pl.DataFrame) -> list[str]:
    return [name for name in joint.columns if name.startswith("score")]


def among(table: pl.DataFrame, *names: str) -> pl.DataFrame:
    """Those of these columns that the table has."""
    return table.drop(name for name in table.columns if name not in names)


def distinct(column: pl.Series) -> list[Any]:
    """On a short column, Python finds the distinct values before Polars has planned its query."""
    if len(column) > 1000 or column.dtype.is_float():
        return column.unique().to_list()
    return list(dict.fromkeys(column.to_list()))


def sizes(cells: pl.DataFrame, *keys: str) -> dict[tuple[Any, ...], int]:
    """The rows for each combination of some keys. Like `distinct`, it leaves a short table to Python."""
    if cells.height > 1000:
        cells = cells.group_by(keys).agg(pl.col("n").sum())
    found: dict[tuple[Any, ...], int] = defaultdict(int)
    for key, n in zip(
        zip(*(cells[key].to_list() for key in keys), strict=True), cells["n"].to_list(), strict=True
    ):
        found[key] += n
    return found


def add_up(table: pl.DataFrame) -> pl.DataFrame:
    """One row for each combination of everything but the masses."""
    masses = [name for name in MASSES if name in table.columns]
    keys, sums = table.drop(masses).columns, [pl.col(name).sum() for name in masses]
    if table.height < _WORTH_NUMBERING:
        return table.lazy().group_by(keys).agg(sums).collect()
    from evalframe.counts.fast.numbering import grouped

    return grouped(table, keys).select(*keys, *masses).cast(table.schema)


def has_too_many_scores(joint: pl.DataFrame) -> bool:
    columns = len(score_columns(joint))
    return columns > 0 and (joint.height * columns > MAX_JOINT_SCORES or joint.height > MAX_JOINT_ROWS)


def within_caps(joint: pl.DataFrame, settings: Settings) -> pl.DataFrame | None:
    """Pairs give up their scores, then the buckets of their ids, before they are given up."""
    if has_too_many_scores(joint):
        joint = add_up(joint.drop(score_columns(joint)))
    if joint.height > MAX_JOINT_ROWS and "bucket" in joint.columns and not settings.cluster:
        joint = add_up(joint.drop("bucket"))
    return joint if joint.height <= MAX_JOINT_ROWS else None
