"""The share of cases that a model gets right, which is what a report's charts of slices and classes show."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.counts.raw import answer_column
from evalframe.metrics.measures import measure
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.design.effect import INDEPENDENT
from evalframe.stats.design.units import Influence, SamplingUnits, design_effect_of_share
from evalframe.stats.groups import ModelCases, partition
from evalframe.stats.intervals import bounded
from evalframe.stats.methods.binomial import wilson
from evalframe.stats.methods.bootstrap import resample
from evalframe.stats.methods.stratified import against_rest
from evalframe.tasks.sample import sample_of


def hit_rates(
    cases: ModelCases, classes: Collection[int] | None, key: str | None, level: float
) -> dict[Any, tuple[float, Estimate]]:
    """For each value of `key`, or under None: the rows of one repeat, and the share that is right.

    Only cases of the true `classes` count, if any are given. The interval is Wilson's, on the effective size,
    or under strata that of the stratified draws.
    """
    design, cells = cases.design, cases.cells.with_columns(part=pl.col(key) if key else pl.lit(None, pl.Int8))
    rows = cells if classes is None else cases.tally.task.of_classes(cells, classes)
    mass = pl.col(design.mass)
    right = (mass * (pl.col("truth") == pl.col("prediction"))).sum() / mass.sum()
    table = rows.group_by("part").agg(pl.col("n").sum(), rate=right.clip(0, 1), size=design.effective_rows)
    table = table.filter(pl.col("size") > 0)
    effects = [INDEPENDENT] * table.height
    if not design.is_independent:
        parts = partition(rows, ["part"])
        effects = [
            design_effect_of_share(design, own, own["truth"].to_numpy() == own["prediction"].to_numpy())
            for own in (parts[part,] for part in table["part"])
        ]
    if design.strata:
        method, parts = Method.STRATIFIED, partition(cells, ["part"])
        samples = (
            against_rest(sample_of(cases.tally, parts[part,], ["prediction"]), classes)
            for part in table["part"]
        )
        bounds = [
            resample(sample, [measure("recall")], [effect], level, 0).interval(0, level)
            for sample, effect in zip(samples, effects, strict=True)
        ]
    else:
        method, sizes = (
            Method.WILSON,
            table["size"].to_numpy() / np.array([each.at(level) for each in effects]),
        )
        bounds = list(
            zip(*(each.tolist() for each in wilson(table["rate"].to_numpy(), sizes, level)), strict=True)
        )
    return {
        part: (n / effect.repeats, bounded(Estimate(rate, *ends, method, effect), level, (0, 1)))
        for (part, n, rate, _), ends, effect in zip(table.iter_rows(), bounds, effects, strict=True)
    }


def hit_influence(cases: ModelCases, classes: Collection[int] | None, joint: pl.DataFrame) -> Array:
    """The influence of each of some rows of the joint table on the share that is right."""
    truth, answer = joint["truth"].to_numpy(), joint[answer_column(cases.model)].to_numpy()
    among = np.full(len(truth), True) if classes is None else cases.tally.task.holds(truth, classes)
    return Influence.of_share(
        SamplingUnits(cases.design, joint), truth == answer, among.astype(np.intp), among
    ).values
