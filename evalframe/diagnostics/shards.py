"""Detects shards that must not be merged: they hold the same cases, unlike rows, or unmatched clusters."""

from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from evalframe.counts.raw import Origin, RawCounts
from evalframe.counts.sketches import overlapping
from evalframe.diagnostics import training_rows
from evalframe.diagnostics.named_columns import most_pooled
from evalframe.doubts import Doubt
from evalframe.errors import argument, quoted
from evalframe.schema.spellings import stack


def doubts(shards: Sequence[RawCounts], merged: RawCounts) -> Iterator[Doubt]:
    """Yield every doubt about merging these shards."""
    origins = [shard.origin for shard in shards]
    if max(Counter(token for origin in origins for token in origin.tokens).values(), default=0) > 1:
        refusal = "One evaluation is given twice, perhaps within an earlier merge. Give each once."
        yield Doubt("overlapping_shards", (), refusal)
    yield from _shared_ids(origins)
    yield from unlike(shards)
    if len(shards) > 1 and merged.settings.cluster and merged.origin.has_shuffled_buckets:
        column = merged.origin.column("cluster")
        refusal = (
            f"A saved evaluation hides which {column!r} is which, so one that is in two shards would count "
            f"as two, and results would look surer than they are. Give {argument('key')} to both save and "
            f"load, or split the log so that each {column!r} is in one shard."
        )
        yield Doubt("unmatched_clusters", (column,), "" if merged.origin.has_found_cluster else refusal)


def unlike(shards: Sequence[RawCounts]) -> Iterator[Doubt]:
    """Yield what would be a doubt about the whole log, though no one shard holds both sides of it."""
    origins = [shard.origin for shard in shards]
    for model in dict.fromkeys(model for origin in origins for model in origin.logit_models):
        if any(model not in each.origin.logit_models and model in each.cells["model"] for each in shards):
            yield Doubt(
                "mixed_scales",
                (model,),
                f"The class scores of {model!r} are logits in one shard, and not in another. Make all of "
                "them probabilities.",
            )
    for column in dict.fromkeys(name for origin in origins for name in origin.constants):
        own = [each for each in shards if column in each.origin.constants]
        if len({each.origin.constants[column] for each in own}) > 1:
            keys = ["model", *own[0].settings.keys]
            groups = [
                each.cells.select(*keys, "n", value=pl.lit(each.origin.constants[column])) for each in own
            ]
            values, _ = most_pooled(stack(groups), keys, "value")
            is_split = training_rows.is_split(column)
            if training_rows.are_mixed(column, values) if is_split else len(values) > 1:
                yield Doubt(
                    "training_rows" if is_split else "pooled_models",
                    (column,),
                    f"Column {column!r} holds {quoted(values, 4)} in different shards, whose rows would be "
                    f"pooled. Merge only those that belong together, or evaluate each with {argument('by')} "
                    "naming it.",
                )


def _shared_ids(origins: Sequence[Origin]) -> Iterator[Doubt]:
    for model in dict.fromkeys(model for origin in origins for model in origin.sketches):
        owned = [
            (at, sketch) for at, origin in enumerate(origins) for sketch in origin.sketches.get(model, ())
        ]
        for one, other in overlapping([sketch for _, sketch in owned]):
            if owned[one][0] != owned[other][0]:
                yield Doubt(
                    "overlapping_shards",
                    (),
                    f"Shards {owned[one][0] + 1} and {owned[other][0] + 1} hold many of the same ids for "
                    f"{model!r}, whose cases would count twice. Split the log so that each id is in one "
                    "shard.",
                )
                return
