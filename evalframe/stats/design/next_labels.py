"""Which stratum the next labels should come from."""

import polars as pl

from evalframe.counts.design import Stratum
from evalframe.metrics.measures import Measure
from evalframe.stats.groups import ModelCases


def most_informative(cases: ModelCases, by: Measure) -> Stratum | None:
    """Of the strata that have unlabelled rows, the one with the most variance for each of its labels.

    That is Neyman's rule. Each stratum is given two more errors, which it may not have met.
    """
    influence, value, weight = cases.predictions.influence(by), pl.col("value"), pl.col("weight")
    rows = cases.cells.with_columns(value=influence.values, most=influence.max)
    variance = ((value - (value * weight).sum() / weight.sum()) ** 2 * pl.col("weight_sq")).sum()
    unseen = 2 * (pl.col("most").max() * weight.sum() / pl.col("n").sum()) ** 2
    gains = rows.group_by("stratum").agg(gain=((variance + unseen) / pl.col("n").sum()).fill_nan(0))
    strata = (
        cases.design.strata[at]
        for at in gains.drop_nulls().sort("gain", "stratum", descending=True)["stratum"]
    )
    return next((each for each in strata if each.rows > each.labelled), None)
