"""Decide which counts stand for a period whose files have changed.

Old logs get deleted or trimmed as a matter of course, and that must not revise a period. New rows must.
"""

from collections import Counter
from collections.abc import Callable, Collection

import polars as pl

from evalframe.counts import bins
from evalframe.counts.raw import RawCounts, add_up, among
from evalframe.schema.spellings import key_of, stack

_CELL = pl.selectors.exclude("n", "weight", "weight_sq", "bucket")


def digest(counts: RawCounts, like: RawCounts | None = None) -> str:
    """Hash everything that was counted, whatever the order of the rows.

    With `like`, leave out the detail that `like` lacks, such as pairs or buckets of clusters: the same rows
    counted in more detail are not new data. The hash is Polars', so equal counts may get another in a new
    version of it.
    """
    marks = []
    for name, table in counts.tables.items():
        if like and name in like.tables:
            table = among(table, *like.tables[name].columns)
        elif like and name == "joint":
            continue
        table = bins.flatten(table) if name == "scores" else table
        if "weight" in table:
            # Sums of floats differ in their last digits from run to run.
            table = add_up(table).with_columns(pl.col("^weight(_sq)?$").round_sig_figs(9))
        mark = pl.lit(0, pl.UInt64)
        for column in sorted(set(table.columns) - {"n"}):
            mark = (mark ^ pl.col(column).hash()).hash()
        total = table.select((mark * pl.col("n").cast(pl.UInt64)).sum()).item()
        marks.append((name, sorted(table.schema.items()), total))
    return str(marks)


def difference(keys: list[str], others: list[str]) -> list[str]:
    """Subtract one list of keys from another as multisets, since two files may have the same key."""
    return list((Counter(keys) - Counter(others)).elements())


def reconcile(
    judged: list[str],
    present: list[str],
    rewritten: Collection[str],
    remains: list[str],
    load: Callable[[list[str]], RawCounts],
) -> tuple[list[str], bool]:
    """Return the keys of the counts that stand for a period, and whether they hold new data.

    `judged` are the keys that its outcome rests on, and `present` are those of its files today. `rewritten`
    are those of files that are still there, with other contents. `remains` are those of files that an earlier
    run found to hold only some of the judged rows.
    """
    gone, new = difference(judged, present), difference(present, judged)
    if not new:
        return judged, False
    if not gone:
        return present, True
    before, after = load(gone), load(new)
    gained, lost = _has_more(after.cells, before.cells), _has_more(before.cells, after.cells)
    if not gained and not lost:
        return present, digest(before, like=after) != digest(after, like=before)
    if remains and not rewritten and not difference(remains, new):
        late = difference(new, remains)
        return sorted(judged + late), bool(late)
    if not (gained or _has_new_scores(before, after)) or has_only_lost_truth(before, after):
        return judged, False
    # A new export replaces what it rewrites. A few late rows do not replace a deleted log.
    if not set(gone) & set(rewritten) and 2 * _rows(after) < _rows(before):
        return sorted(judged + new), True
    return present, True


def _has_new_scores(before: RawCounts, after: RawCounts) -> bool:
    def flat(scores: pl.DataFrame) -> pl.DataFrame:
        rows = bins.flatten(scores)
        # A bin's extremes move when it loses rows.
        return rows.drop("high").with_columns(score=bins.bins_of(rows["score"])) if "high" in rows else rows

    return (
        before.scores is not None
        and after.scores is not None
        and _has_more(flat(after.scores), flat(before.scores))
    )


def _has_more(one: pl.DataFrame, other: pl.DataFrame) -> bool:
    """Return whether some cell has more rows or weight in the first table than in the second."""
    masses = [name for name in ("n", "weight") if name in one.columns]
    both = stack([one, other.with_columns(-pl.col(masses))])
    sums = both.group_by(_CELL).agg(pl.col(masses).sum())
    return bool(sums.select(pl.any_horizontal(pl.col(masses) > 1e-6).any()).item())


def _rows(counts: RawCounts) -> int:
    return sum(int(table["n"].sum()) for table in (counts.cells, counts.dropped) if table is not None)


def listed(counts: RawCounts) -> int:
    """Return the number of rows whose id was found in `truth_from`."""
    return 0 if counts.joined is None else int(counts.joined.filter("listed")["n"].sum())


def has_only_lost_truth(before: RawCounts, after: RawCounts) -> bool:
    """Return whether old truth was deleted: the same rows have fewer matches, and no new one."""

    def matched(counts: RawCounts) -> pl.DataFrame:
        truths = counts.cells["truth"].unique().to_list()
        own = [each for each in truths if key_of(each) != key_of(counts.origin.truth_default)]
        return counts.cells.filter(pl.col("truth").is_in(own)).select("model", "truth", "prediction", "n")

    has_lost = listed(after) < listed(before) and _rows(after) == _rows(before)
    return has_lost and not _has_more(matched(after), matched(before))
