"""Hash counts, so that the ledger can tell whether a file that was written again holds anything new."""

import polars as pl

from evalframe.counts import bins
from evalframe.counts.raw import RawCounts, add_up, among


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
