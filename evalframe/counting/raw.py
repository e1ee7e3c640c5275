"""`RawCounts`: the additive tables, with labels still in their raw spellings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal

import polars as pl

from evalframe.counting import facets
from evalframe.counting.facets import Facet
from evalframe.counting.packing import MASSES, group_packed
from evalframe.errors import InputError, UsageError, argument, suggested
from evalframe.reading.request import Label, Request, names_in
from evalframe.reading.roles import Roles
from evalframe.reading.spellings import Key, fold_case, is_missing, key_of, stack

MAX_CELLS = 20_000_000
MAX_BUCKETED_CELLS = 100_000_000
MAX_JOINT_ROWS = 5_000_000
MAX_JOINT_SCORES = 20_000_000
"""Examples times score columns; past it, scores are compared unpaired."""

_WORTH_PACKING = 100_000

_ARGUMENTS = {
    "score_labels": "score",
    "truth_flags": "truth",
    "multilabel": "truth",
    "answer_flags": "prediction",
    "thresholds": "threshold",
}
"""Behind the settings that are not named for one."""

PLACES = -1
"""In `scores`, stands for a column of how many classes are scored above the true one."""
SCORE_LISTS = ("score", "high", *MASSES)


@dataclass(frozen=True)
class Settings:
    """What must agree between shards for their counts to add up."""

    fold: bool = False
    repeat: bool = False
    by: tuple[str, ...] = ()
    weight: bool = False
    id: bool = False
    prediction: Literal["logged", "cut", "top"] = "logged"
    """Read from the log, made by cutting a score, or the class with the top score."""
    score: Literal["single", "classes"] | None = None
    score_labels: tuple[str, ...] = ()
    threshold: float | None = None
    score_bins: bool = False
    positive: Label | None = None
    labels: tuple[Label, ...] | None = None
    cluster: bool = False
    abstain: tuple[Label, ...] = ()
    missing: Literal["abstain"] | None = None
    """Set when a blank prediction is an abstention."""
    buckets: bool = False
    """The tables have a `bucket`: of the cluster or, in a log with repeats and no cluster, of the id."""
    explore: tuple[str, ...] = ()
    multilabel: bool = False
    separator: str | None = None
    truth_flags: tuple[str, ...] = ()
    """The tags, if each has a column of its own; `answer_flags` likewise."""
    answer_flags: tuple[str, ...] = ()
    thresholds: tuple[float, ...] = ()
    """One for each of the `score_labels`, if they differ."""
    prevalence: float | None = None
    """The share of the positive class that the counts are reweighted to once they are settled."""

    @classmethod
    def of(cls, request: Request, roles: Roles) -> "Settings":
        by_class = bool(roles.score_labels)
        multilabel = bool(roles.tagged or request.separator or isinstance(request.truth, Mapping))
        derived: Any = "top" if by_class and request.threshold is None and not multilabel else "cut"
        answers = roles.numbered("prediction")
        if multilabel:
            _check_multilabel(request, roles)
        return cls(
            fold="fold" in roles.positions,
            repeat="repeat" in roles.positions,
            by=(*request.slices.values(), *names_in(request.time)),
            weight=request.weight is not None,
            id=request.pairs_by_id,
            prediction="logged" if answers else derived,
            score=None if request.score is None else "classes" if by_class else "single",
            score_labels=roles.score_labels,
            threshold=None if isinstance(request.threshold, Mapping | None) else float(request.threshold),
            score_bins=bool(request.score_bins),
            positive=plain(request.positive),
            labels=None if request.labels is None else tuple(map(plain, request.labels)),
            cluster=request.cluster is not None,
            abstain=tuple(sorted(set(map(plain, request.abstentions)), key=str)),
            missing="abstain" if request.missing == "abstain" else None,
            buckets=bucketed_role(request, roles) is not None,
            explore=tuple(request.explored),
            multilabel=multilabel,
            separator=request.separator,
            truth_flags=roles.tagged.get("truth", ()),
            answer_flags=(roles.tagged.get(answers[0], ()) if answers else roles.score_labels)
            if multilabel
            else (),
            thresholds=_thresholds(request, roles.score_labels, multilabel),
        )

    @property
    def keys(self) -> list[str]:
        """The grouping columns that follow `model` in every table."""
        roles = [role for role in ("fold", "repeat") if getattr(self, role)]
        if self.buckets:
            roles.append("bucket")
        return roles + self.slice_keys

    @property
    def slice_keys(self) -> list[str]:
        return [f"slice_{at}" for at in range(len(self.by))]

    @property
    def most_cells(self) -> int:
        return MAX_BUCKETED_CELLS if self.buckets else MAX_CELLS

    @property
    def may_abstain(self) -> bool:
        return bool(self.abstain or self.missing)

    def is_abstention(self, prediction: object) -> bool:
        is_blank = self.missing is not None and is_missing(prediction, self.labels or ())
        return is_blank or fold_case(key_of(prediction)) in self._abstain_keys

    @cached_property
    def _abstain_keys(self) -> set[Key]:
        return {fold_case(key_of(label)) for label in self.abstain}


def _check_multilabel(request: Request, roles: Roles) -> None:
    if request.abstentions or request.missing == "abstain":
        raise UsageError(
            "In a multilabel log, no answer is an empty list of tags. Write it so, and leave out "
            f"{argument('abstain' if request.abstentions else 'missing')}."
        )
    if request.score is not None and not roles.score_labels:
        raise UsageError(
            f"A multilabel log needs a score for each label. Give {argument('score')} a mapping of label to "
            "column."
        )
    answers = roles.numbered("prediction")
    for role in [*(["truth"] if request.has_truth else []), *answers]:
        if role not in roles.tagged:
            raise InputError(
                f"Column {roles.name(role)!r} holds one label a row, and the other side holds several. If it "
                f"is text of tags, split it with {suggested('separator', '|')}. To judge only the first of a "
                "list, name it by a path such as answers.0."
            )
    flags = roles.tagged[answers[0]] if answers else ()
    if (flags and len(answers) > 1) or (
        flags and roles.score_labels and set(flags) != set(roles.score_labels)
    ):
        raise UsageError(
            f"{argument('prediction')} and {argument('score')} must name the same labels, for one model a "
            "row."
        )


def _thresholds(request: Request, labels: Sequence[str], multilabel: bool) -> tuple[float, ...]:
    if not isinstance(request.threshold, Mapping):
        return ()
    cuts = {key_of(label): float(cut) for label, cut in request.threshold.items()}
    if not multilabel or cuts.keys() != set(map(key_of, labels)):
        raise UsageError(
            f"{argument('threshold')} takes one number or, in a multilabel log, one for each label of "
            f"{argument('score')}."
        )
    return tuple(cuts[key_of(label)] for label in labels)


def bucketed_role(request: Request, roles: Roles) -> str | None:
    """The repeats of one example are a cluster too."""
    if "cluster" in roles.positions:
        return "cluster"
    return "id" if request.pairs_by_id and "repeat" in roles.positions else None


def plain(label: Any) -> Any:
    """A NumPy scalar or other object as a value that JSON can hold."""
    label = label.item() if hasattr(label, "item") else label
    return label if isinstance(label, Label | None) else str(label)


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
    tiles: pl.DataFrame | None = None
    """With `explore`: the cells without their folds and repeats, for each `first` and `second` condition."""
    facets: tuple[Facet, ...] = ()
    inputs: frozenset[str] = frozenset()
    """Every file that was read, so that no output overwrites one. It is not saved."""

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        names = ("cells", "dropped", "scores", "joint", "joined", "tiles")
        return {name: table for name in names if (table := getattr(self, name)) is not None}


def answer_column(model: str) -> str:
    return f"prediction:{model}"


def score_column(model: str, scored: int) -> str:
    return f"score{scored}:{model}"


def score_columns(joint: pl.DataFrame) -> list[str]:
    return [name for name in joint.columns if name.startswith("score")]


def distinct(column: pl.Series) -> list[Any]:
    """On a short column, Python finds the distinct values before Polars has planned its query."""
    if len(column) > 1000 or column.dtype.is_float():
        return column.unique().to_list()
    return list(dict.fromkeys(column.to_list()))


def add_up(table: pl.DataFrame) -> pl.DataFrame:
    """One row for each combination of everything but the masses."""
    masses = [name for name in MASSES if name in table.columns]
    keys, sums = table.drop(masses).columns, [pl.col(name).sum() for name in masses]
    if table.height < _WORTH_PACKING:
        return table.lazy().group_by(keys).agg(sums).collect()
    return group_packed(table.lazy(), keys, sums).select(*keys, *masses).cast(table.schema)


def within_caps(joint: pl.DataFrame, settings: Settings) -> pl.DataFrame | None:
    """Pairs give up their scores, then the buckets of their ids, before they are given up."""
    scores = score_columns(joint)
    if scores and (joint.height * len(scores) > MAX_JOINT_SCORES or joint.height > MAX_JOINT_ROWS):
        joint = add_up(joint.drop(scores))
    if joint.height > MAX_JOINT_ROWS and "bucket" in joint.columns and not settings.cluster:
        joint = add_up(joint.drop("bucket"))
    return joint if joint.height <= MAX_JOINT_ROWS else None


def merge(shards: Sequence[RawCounts]) -> RawCounts:
    """The counts of the shards' logs, concatenated."""
    if len({shard.settings.cluster for shard in shards}) > 1:
        is_old = any(shard.origin.predates_clusters for shard in shards)
        raise InputError(
            f"Cannot merge an evaluation made with {argument('cluster')} and one "
            f"{'saved in format 1, which knows no clusters' if is_old else 'that knows no clusters'}. "
            f"Evaluate each log with the same {argument('cluster')}."
        )
    if not all(shard.settings.buckets for shard in shards):
        shards = [_without_buckets(shard) for shard in shards]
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
    explored = [(shard.facets, shard.tiles) for shard in shards if shard.tiles is not None]
    shared_facets, tiles = facets.merged(explored) if explored else ((), [])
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
        tiles=add_up(stack(tiles)) if tiles else None,
        facets=shared_facets,
        inputs=frozenset().union(*(shard.inputs for shard in shards)),
    )


def _without_buckets(counts: RawCounts) -> RawCounts:
    """Format 1 kept no buckets of ids, and its shards still merge with later ones."""
    tables: dict[str, Any] = {
        name: table.drop("bucket", strict=False) for name, table in counts.tables.items()
    }
    return replace(counts, settings=replace(counts.settings, buckets=False), **tables)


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
        predates_clusters=any(origin.predates_clusters for origin in origins),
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
        facets=counts.facets,
        inputs=counts.inputs,
    )
    return {
        value[0]: replace(blank, **{name: found[value] for name, found in pieces.items() if value in found})
        for value in {*pieces["cells"], *pieces.get("dropped", ())}
    }
