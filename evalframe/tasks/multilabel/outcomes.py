"""Each label's tp, fp, fn and tn in a multilabel log."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse

from evalframe.counts.settings import MAX_CELLS
from evalframe.errors import InputError, argument
from evalframe.tasks.multilabel.tag_sets import TagSets
from evalframe.tasks.tally import Tally


def label_table(tally: Tally, sets: TagSets, keys: Sequence[str]) -> pl.DataFrame:
    """A class table with every label in every group.

    A group's first row also has its `rows`, and the mass of its `cases`, of those that are `exact`, and of
    those with its `commonest` set of tags.
    """
    cells, labels, mass = tally.cells, len(tally.classes), pl.col(tally.mass)
    by_group = cells.lazy().with_row_index("cell").group_by(keys)
    by_truth = cells.lazy().group_by(*keys, "truth").agg(mass.sum()).group_by(keys).agg(commonest=mass.max())
    totals = by_group.agg(
        "cell",
        rows=pl.col("n").sum(),
        cases=mass.sum(),
        exact=(mass * (pl.col("truth") == pl.col("prediction"))).sum(),
    )
    groups = totals.join(by_truth, keys, nulls_equal=True).sort(keys, nulls_last=True).collect()
    if groups.height * labels > MAX_CELLS:
        raise InputError(
            f"{groups.height:,} groups of {labels:,} labels are more than {MAX_CELLS:,} rows, the limit. Ask "
            f"for coarser ones with {argument('by')}."
        )
    members, starts = groups["cell"].explode().to_numpy(), np.append(0, groups["cell"].list.len().cum_sum())

    def summed(column: str, table: sparse.csr_array) -> np.ndarray:
        weights = sparse.csr_array(
            (cells[column].to_numpy()[members], members, starts), (groups.height, cells.height)
        )
        return np.asarray((weights @ table).toarray())

    outcomes = sets.outcomes(cells["truth"].to_numpy(), cells["prediction"].to_numpy())
    tp, fp, fn = (summed(tally.mass, each) for each in outcomes)
    total = groups["cases"].to_numpy()[:, None]
    tn = total - tp - fp - fn
    tn[tn < 1e-13 * total] = 0
    n = summed("n", outcomes[0] + outcomes[2]) if tally.design.is_weighted else tp + fn
    columns = {"n": n, "support": tp + fn, "tp": tp, "fp": fp, "fn": fn, "tn": tn}
    table = groups.drop("cell")[np.repeat(np.arange(groups.height), labels)]
    label = pl.Series("label", np.tile(np.arange(labels, dtype=np.int32), groups.height))
    return table.select(
        *keys,
        label,
        *(pl.Series(name, values.ravel()) for name, values in columns.items()),
        pl.exclude(keys) * (label == 0),
    )
