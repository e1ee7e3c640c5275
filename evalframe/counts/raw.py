"""Defines `RawCounts`, the additive tables of a log, with labels still in their raw spellings."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from evalframe.counts.discretizers import Discretizer
from evalframe.counts.settings import Settings
from evalframe.doubts import Doubt
from evalframe.options import Label
from evalframe.schema.spellings import is_missing
from evalframe.sources.exclusions import Exclusion

MASSES = ("n", "weight", "weight_sq")
"""What each table sums: rows and, in a weighted log, their weights and squared weights."""
MAX_JOINT_ROWS = 5_000_000
MAX_JOINT_SCORES = 20_000_000
"""The most examples times score columns that are paired. Past it, scores are compared unpaired."""

_WORTH_NUMBERING = 100_000


TRUE_RANKS = -1
"""In `scores`, this `scored` stands for the rank of the true class: how many are scored above it.

Where several classes share the true one's score, `scored` is minus their number.
"""
FLAGGED, UNFLAGGED = "(at or over the threshold)", "(under the threshold)"
"""The predictions of a model whose scores were cut anew, among the logged ones of other models."""
SCORE_LISTS = ("score", "high", *MASSES)


@dataclass(frozen=True)
class Origin:
    """Where some counts came from, and what was noticed while they were read."""

    columns: dict[str, list[str]] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    """The first few files."""
    files: int = 0
    hints: dict[str, str] = field(default_factory=dict)
    model_order: tuple[str, ...] = ()
    """The models in the user's order, when each had a column, source or matrix of its own."""
    untyped: tuple[str, ...] = ()
    """Keys that were read as text, and may really be numbers."""
    truth_sources: tuple[str, ...] = ()
    """The first few files of `truth_from`."""
    truth_default: Label | None = None
    paths: dict[str, list[str]] = field(default_factory=dict)
    """For each slice that lies inside a column: that column's name, and the fields that lead to it."""
    labels_name_columns: bool = False
    """Whether the `labels` name a matrix's columns or a vector's items, and so had to be in that order."""
    logit_models: tuple[str, ...] = ()
    """The models whose class scores were logits, and are kept as the log-odds of their softmax."""
    constants: dict[str, str] = field(default_factory=dict)
    """Unused columns such as `split` and `model_version` that have one value. A merge compares them."""
    truth_ids: int = 0
    """The number of ids that `truth_from` lists."""
    has_found_cluster: bool = False
    """Whether the cluster was only found by its name."""
    has_shuffled_buckets: bool = False
    """Whether the buckets were renumbered at random on saving, and so match no other evaluation's."""
    doubts: tuple[Doubt, ...] = ()
    """The doubts that only the rows or a merge could raise."""
    allowed: tuple[str, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    tokens: tuple[str, ...] = ()
    """A random token for each evaluation in the counts, by which a merge knows one that it gets twice."""
    sketches: dict[str, list[str]] = field(default_factory=dict)
    """For each model, a sketch of its ids in each shard."""

    arguments: dict[str, Any] | None = None
    """The keywords with which `errors` reads the log again, if they are known."""

    def column(self, role: str) -> str:
        """Name the user's column or columns for a role."""
        return ", ".join(self.columns.get(role, [role]))


SOURCES_KEPT = 5


@dataclass(frozen=True)
class RawCounts:
    """All that is kept of a log: tables of counts that add up across shards, before labels are encoded."""

    settings: Settings
    origin: Origin
    cells: pl.DataFrame
    """The confusion counts: `model`, the keys, `truth`, `prediction` and the masses."""
    dropped: pl.DataFrame | None = None
    """The rows left out: `model`, the keys, the `column` that had no value, any `truth`, and `n`.

    A row that lacks only its truth has its `prediction`.
    """
    scores: pl.DataFrame | None = None
    """A cell's columns, the `scored` column's number, and lists: `score` and the masses of each.

    A null `n` means one row for each score. With bins, `score` and `high` are a bin's extremes.
    """
    joint: pl.DataFrame | None = None
    """The paired answers: the keys that all models share, `truth`, each model's answers, and the masses."""
    pairs_dropped: bool = False
    """Whether the joint table passed its limit, and was given up."""
    joined: pl.DataFrame | None = None
    """With `truth_from`: the slices, whether it `listed` the rows' ids, and `n`.

    With a `truth_default`, also `model`, `truth` and `prediction`.
    """
    slice_counts: pl.DataFrame | None = None
    """With `explore`: the cells without their `pooled_keys`, for each `first` and `second` condition."""
    discretizers: tuple[Discretizer, ...] = ()
    inputs: frozenset[str] = frozenset()
    """Every file that was read, so that no output overwrites one. It is not saved."""

    @cached_property
    def truths(self) -> list[Any]:
        """The distinct spellings of the truth."""
        found, settings = distinct(self.cells["truth"]), self.settings
        return [
            each for each in found if not (settings.estimates and is_missing(each, settings.labels or ()))
        ]

    @cached_property
    def predictions(self) -> list[Any]:
        """The distinct spellings of the prediction, apart from `FLAGGED` and `UNFLAGGED`."""
        return [each for each in distinct(self.cells["prediction"]) if each not in (FLAGGED, UNFLAGGED)]

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The tables that these counts have, by the name of their field."""
        names = ("cells", "dropped", "scores", "joint", "joined", "slice_counts")
        return {name: table for name in names if (table := getattr(self, name)) is not None}


def answer_column(model: str) -> str:
    """Name the column of the joint table that holds a model's prediction."""
    return f"prediction:{model}"


def score_column(model: str, scored: int) -> str:
    """Name the column of the joint table that holds one of a model's scores."""
    return f"score{scored}:{model}"


def score_columns(joint: pl.DataFrame) -> list[str]:
    """List the score columns of a joint table."""
    return [name for name in joint.columns if name.startswith("score")]


def among(table: pl.DataFrame, *names: str) -> pl.DataFrame:
    """Select those of these columns that the table has. A query would wait for a thread, and copy chunks."""
    return pl.DataFrame(height=table.height).hstack([table[name] for name in table.columns if name in names])


def distinct(column: pl.Series) -> list[Any]:
    """List a column's distinct values. On a short one, Python is done before Polars has planned a query."""
    if len(column) >= _WORTH_NUMBERING and not column.dtype.is_float():
        from evalframe.counts.fast.numbering import Numbering

        return Numbering.of(column.to_frame(), [column.name]).legend.to_series().to_list()
    if len(column) > 1000 or column.dtype.is_float():
        return column.unique().to_list()
    return list(dict.fromkeys(column.to_list()))


def sizes(cells: pl.DataFrame, *keys: str) -> dict[tuple[Any, ...], int]:
    """Count the rows for each combination of some keys. As in `distinct`, Python does a short table."""
    if cells.height > 1000:
        cells = cells.group_by(keys).agg(pl.col("n").sum())
    found: dict[tuple[Any, ...], int] = defaultdict(int)
    for key, n in zip(
        zip(*(cells[key].to_list() for key in keys), strict=True), cells["n"].to_list(), strict=True
    ):
        found[key] += n
    return found


def add_up(table: pl.DataFrame) -> pl.DataFrame:
    """Sum the masses, leaving one row for each combination of all other columns."""
    masses = [name for name in MASSES if name in table.columns]
    keys, sums = table.drop(masses).columns, [pl.col(name).sum() for name in masses]
    if table.height < _WORTH_NUMBERING:
        return table.lazy().group_by(keys).agg(sums).collect()
    from evalframe.counts.fast.numbering import grouped

    return grouped(table, keys).select(*keys, *masses).cast(table.schema)


def has_too_many_scores(joint: pl.DataFrame) -> bool:
    """Whether a joint table is too large to keep its scores."""
    columns = len(score_columns(joint))
    return columns > 0 and (joint.height * columns > MAX_JOINT_SCORES or joint.height > MAX_JOINT_ROWS)


def within_caps(joint: pl.DataFrame, settings: Settings) -> pl.DataFrame | None:
    """Shrink a joint table to its limits by dropping its scores and then its ids' buckets, or give None."""
    if has_too_many_scores(joint):
        joint = add_up(joint.drop(score_columns(joint)))
    if joint.height > MAX_JOINT_ROWS and "bucket" in joint.columns and not settings.cluster:
        joint = add_up(joint.drop("bucket"))
    return joint if joint.height <= MAX_JOINT_ROWS else None
