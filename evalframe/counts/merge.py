"""Merges the counts of several shards, and splits counts by their last slice."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import polars as pl

from evalframe.counts import discretizers
from evalframe.counts.clusters import with_like_buckets
from evalframe.counts.raw import SOURCES_KEPT, Origin, RawCounts, add_up, score_columns, within_caps
from evalframe.counts.settings import Settings
from evalframe.errors import InputError, argument
from evalframe.schema.spellings import stack
from evalframe.sources.exclusions import by_reason

_ARGUMENTS = {
    "score_labels": "score",
    "truth_flags": "truth",
    "multilabel": "truth",
    "answer_flags": "prediction",
    "thresholds": "threshold",
    "cut_models": "threshold",
    "prevalence": "at_prevalence",
    "estimates": "missing",
}
"""The argument behind each setting that is not named for one."""


_SKETCHES_KEPT = 100


def merge(shards: Sequence[RawCounts]) -> RawCounts:
    """Add up the counts of some shards into the counts that their concatenated logs would have."""
    shards = with_like_buckets(shards)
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
    """Split counts by the value of their last slice, which the results no longer have."""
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
