"""Whether a metric rises or falls over the periods of one log."""

from datetime import date
from typing import NamedTuple

import polars as pl

from evalframe.metrics.tables import metric_table
from evalframe.stats.design.serial import trend_p_value
from evalframe.stats.statistics.statistic import Statistic

FEWEST_PERIODS = 6


class Trend(NamedTuple):
    """A metric in the first and the last third of the periods, and the p-value of a steady change."""

    before: float
    after: float
    since: date
    """The first period of the last third."""
    p_value: float


def trend_of(statistic: Statistic) -> Trend | None:
    """Test for a trend, unless there are too few periods, or the metric has no influence function."""
    tally, model = statistic.cases.tally, statistic.cases.model
    if statistic.value is None or not (parts := statistic.influences()):
        return None
    rows = pl.concat(
        each.units.rows.select("period", influence=each.values * each.units.mass) for each in parts
    )
    influence = rows.group_by("period").agg(pl.col("influence").sum()).sort("period")["influence"].to_numpy()
    if len(influence) < FEWEST_PERIODS or not (noise := sum(each.variance for each in parts)):
        return None
    thirds = metric_table(tally.only([model]).in_runs("period", 3), ["model", "period"], [statistic.measure])
    (*_, before), _, (_, since, _, after) = thirds.sort("period").rows()
    if before is None or after is None:
        return None
    return Trend(before, after, since, trend_p_value(influence, noise))
