"""Signs that shards cannot be merged: they hold the same cases, or their clusters cannot be matched."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evalframe.counting.raw import Origin, RawCounts
from evalframe.counting.sketches import overlapping
from evalframe.doubts import Doubt
from evalframe.errors import argument


def doubts(shards: Sequence[RawCounts], merged: RawCounts) -> Iterator[Doubt]:
    origins = [shard.origin for shard in shards]
    if max(Counter(token for origin in origins for token in origin.tokens).values(), default=0) > 1:
        refusal = "One evaluation is given twice, perhaps within an earlier merge. Give each once."
        yield Doubt("overlapping_shards", (), refusal)
    yield from _shared_ids(origins)
    if len(shards) > 1 and merged.settings.cluster and merged.origin.has_shuffled_buckets:
        column = merged.origin.column("cluster")
        refusal = (
            f"A saved evaluation hides which {column!r} is which, so one that is in two shards would count "
            f"as two, and results would look surer than they are. Give {argument('key')} to both save and "
            f"load, or split the log so that each {column!r} is in one shard."
        )
        yield Doubt("unmatched_clusters", (column,), "" if merged.origin.has_found_cluster else refusal)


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
