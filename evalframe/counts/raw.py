"""`RawCounts`: the additive tables, with labels still in their raw spellings."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import polars as pl

from evalframe.counts import discretizers
from evalframe.counts.discretizers import Discretizer
from evalframe.counts.settings import Settings
from evalframe.doubts import Doubt
from evalframe.errors import InputError, argument
from evalframe.options import Label
from evalframe.schema.names import loose
from evalframe.schema.spellings import stack
from evalframe.sources.exclusions import Exclusion, by_reason

MASSES = ("n", "weight", "weight_sq")
"""What each table sums: rows and, in a weighted log, their weights and squared weights."""
MAX_JOINT_ROWS = 5_000_000
MAX_JOINT_SCORES = 20_000_000
"""Examples times score columns; past it, scores are compared unpaired."""

_WORTH_NUMBERING = 100_000

_ARGUMENTS = {
    "score_labels": "score",
    "truth_flags": "truth",
    "multilabel": "truth",
    "answer_flags": "prediction",
    "thresholds": "threshold",
    "prevalence": "at_prevalence",
}
"""Behind the settings that are not named for one."""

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
_SKETCHES_KEPT = 100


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


def merge(shards: Sequence[RawCounts]) -> RawCounts:
    """The counts of the shards' logs, concatenated."""
    shards = _with_like_buckets(shards)
    first = shards[0]
    for shard in shards:
        for name in (setting.name for setting in fields(Settings)):
            ours, theirs = getattr(first.settings, name), getattr(shard.settings, name)
            if ours != theirs:
                raise InputError(
                    f"Cannot merge evaluations made with different settings: {name} is {ours!r} in one and "
                    f"{theirs!r} in another. Evaluate each with the same "
                    f"{argument(_ARGUMENTS.get(name, name))}."
                )
    dropped = [shard.dropped for shard in shards if shard.dropped is not None]
    scores = [shard.scores for shard in shards if shard.scores is not None]
    joints = [shard.joint for shard in shards if shard.joint is not None]
    joined = [shard.joined for shard in shards if shard.joined is not None]
    explored = [
        (shard.discretizers, shard.slice_counts) for shard in shards if shard.slice_counts is not None
    ]
    shared_discretizers, by_slice = discretizers.merged(explored) if explored else ((), [])
    joint = None
    if joints and not any(shard.pairs_dropped for shard in shards):
        joint = within_caps(_merge_joints(joints, first.settings), first.settings)
    return RawCounts(
        first.settings,
        _merge_origins(shards),
        add_up(stack([shard.cells for shard in shards])),
        add_up(stack(dropped)) if dropped else None,
        stack(scores) if scores else None,
        joint,
        pairs_dropped=joint is None and (bool(joints) or any(shard.pairs_dropped for shard in shards)),
        joined=add_up(stack(joined)) if joined else None,
        slice_counts=add_up(stack(by_slice)) if by_slice else None,
        discretizers=shared_discretizers,
        inputs=frozenset().union(*(shard.inputs for shard in shards)),
    )


def _with_like_buckets(shards: Sequence[RawCounts]) -> Sequence[RawCounts]:
    """Buckets that not all shards share are given up, unless they are those of a named cluster."""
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
        return [without_buckets(shard, unused) for shard in shards]
    are_alike = all(shard.settings.buckets for shard in shards)
    if are_alike and columns == {None} and any(shard.origin.has_shuffled_buckets for shard in shards):
        # These are of ids, which only shards of different repeats have in common.
        are_alike = len({frozenset(map(str, distinct(shard.cells["repeat"]))) for shard in shards}) == 1
    return shards if are_alike else [without_buckets(shard) for shard in shards]


def without_buckets(counts: RawCounts, *doubts: Doubt) -> RawCounts:
    """Its tables are not yet added up again."""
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


def _merge_joints(joints: list[pl.DataFrame], settings: Settings) -> pl.DataFrame:
    merged = stack(joints)
    partial = [key for key in settings.keys if not all(key in joint.columns for joint in joints)]
    if not all(map(score_columns, joints)):
        partial += score_columns(merged)
    return add_up(merged.drop(partial, strict=False))


def _merge_origins(shards: Sequence[RawCounts]) -> Origin:
    origins = [shard.origin for shard in shards]
    untyped = {key for origin in origins for key in origin.untyped}
    untyped |= {key for key in shards[0].settings.keys if len({s.cells.schema[key] for s in shards}) > 1}
    constants = sorted({pair for origin in origins for pair in origin.constants.items()})
    values = Counter(name for name, _ in constants)
    return replace(
        origins[0],
        sources=tuple(dict.fromkeys(name for origin in origins for name in origin.sources))[:SOURCES_KEPT],
        files=sum(origin.files for origin in origins),
        model_order=tuple(dict.fromkeys(name for origin in origins for name in origin.model_order)),
        untyped=tuple(sorted(untyped)),
        truth_sources=tuple(dict.fromkeys(name for each in origins for name in each.truth_sources))[
            :SOURCES_KEPT
        ],
        truth_default=next((each.truth_default for each in origins if each.truth_default is not None), None),
        logit_models=tuple(dict.fromkeys(model for origin in origins for model in origin.logit_models)),
        constants={name: value for name, value in constants if values[name] == 1},
        truth_ids=max(origin.truth_ids for origin in origins),
        has_found_cluster=all(origin.has_found_cluster for origin in origins),
        has_shuffled_buckets=any(origin.has_shuffled_buckets for origin in origins),
        doubts=tuple(dict.fromkeys(doubt for origin in origins for doubt in origin.doubts)),
        allowed=tuple(dict.fromkeys(code for origin in origins for code in origin.allowed)),
        exclusions=by_reason(each for origin in origins for each in origin.exclusions),
        tokens=tuple(dict.fromkeys(token for origin in origins for token in origin.tokens)),
        sketches={
            model: [sketch for origin in origins for sketch in origin.sketches.get(model, ())][
                -_SKETCHES_KEPT:
            ]
            for model in dict.fromkeys(model for origin in origins for model in origin.sketches)
        },
    )


def split_by_last_slice(counts: RawCounts) -> dict[Any, RawCounts]:
    """The counts for each value of the last slice, without that slice."""
    key = counts.settings.keys[-1]
    tables = {name: table for name, table in counts.tables.items() if key in table.columns}
    pieces: dict[str, Any] = {
        name: table.partition_by(key, as_dict=True, include_key=False) for name, table in tables.items()
    }
    origin = counts.origin
    columns = {role: names for role, names in origin.columns.items() if role != "by"}
    *slices, time = origin.columns["by"]
    columns |= ({"by": slices} if slices else {}) | {"period": [time]}
    blank = RawCounts(
        replace(counts.settings, by=counts.settings.by[:-1]),
        replace(origin, columns=columns, untyped=tuple(name for name in origin.untyped if name != key)),
        counts.cells.clear().drop(key),
        pairs_dropped=counts.pairs_dropped,
        discretizers=counts.discretizers,
        inputs=counts.inputs,
    )
    return {
        value[0]: replace(blank, **{name: found[value] for name, found in pieces.items() if value in found})
        for value in {*pieces["cells"], *pieces.get("dropped", ())}
    }
