"""Which slices does a model serve worse than the rest, beyond noise?"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from evalframe.counting.tally import Tally
from evalframe.inference.answers import ALPHA
from evalframe.inference.cases import hit_dependence
from evalframe.inference.formulas import fisher
from evalframe.inference.groups import Groups
from evalframe.metrics.ranking import Array, Group

MATERIAL_GAP = 0.02


class WeakSlice(NamedTuple):
    model: str
    key: str
    value: Any
    label: int | None
    """The class whose recall is low; None when the weakness is spread over the classes."""
    right: float
    cases: float
    elsewhere: float
    """The rate in the other slices, for the same mix of classes."""
    p_adjusted: float


def _hits(tally: Tally, key: str) -> pl.DataFrame:
    """`model value truth right cases repeats`, in rows, whatever their weights."""
    repeats = pl.col("repeat").n_unique().over("model", key) if tally.settings.repeat else pl.lit(1)
    n = pl.col("n").cast(pl.Float64)
    return (
        tally.cells.drop_nulls("prediction")
        .with_columns(repeats=repeats)
        .group_by("model", pl.col(key).alias("value"), "truth")
        .agg(
            pl.col("repeats").first(),
            right=(n * (pl.col("truth") == pl.col("prediction"))).sum(),
            cases=n.sum(),
        )
    )


def weak_slices(tally: Tally) -> list[WeakSlice]:
    """The most certain first. Bonferroni's correction covers every model, slice and class tested."""
    right, cases, all_right, all_cases = map(pl.col, ("right", "cases", "all_right", "all_cases"))
    families = []
    for key in tally.settings.slice_keys:
        # Class is held against class, so that a slice's mix of classes cannot make it look weak.
        by_class = (
            _hits(tally, key)
            .with_columns(
                all_right=right.sum().over("model", "truth"), all_cases=cases.sum().over("model", "truth")
            )
            .filter(all_cases - cases > 0.5)
            .with_columns(elsewhere=(all_right - right) / (all_cases - cases))
        )
        overall = by_class.group_by("model", "value").agg(
            right.sum(),
            cases.sum(),
            pl.col("repeats").first(),
            all_cases.sum(),
            truth=pl.lit(None, pl.Int32),
            elsewhere=(pl.col("elsewhere") * cases).sum() / cases.sum(),
            expected=(all_right / all_cases * cases).sum() / cases.sum(),
        )
        families += [(key, by_class), (key, overall)]

    tests = sum(table.height for _, table in families)
    found: dict[tuple[str, str, Any], WeakSlice] = {}
    for key, table in families:
        table = table.filter(pl.col("elsewhere") - right / cases >= MATERIAL_GAP)
        effects = table["repeats"].to_numpy()
        if tally.settings.buckets:
            # Clusters only ever raise a p-value, so they are looked at only where it is low without them.
            table = table.filter(_p_values(table, np.ones(table.height)) * tests < ALPHA)
            effects = _effects(tally, key, table, 1 - 2 * ALPHA / tests)
        table = table.with_columns(p=np.minimum(_p_values(table, effects) * tests, 1)).filter(
            pl.col("p") < ALPHA
        )
        columns = table.sort("p", "truth").select(
            "model", "value", "truth", right / pl.col("repeats"), cases / pl.col("repeats"), "elsewhere", "p"
        )
        for model, value, *rest in columns.iter_rows():
            found.setdefault((model, key, value), WeakSlice(model, key, value, *rest))
    return sorted(
        found.values(),
        key=lambda weak: (weak.p_adjusted, weak.right / weak.cases, weak.model, str(weak.value)),
    )


def _effects(tally: Tally, key: str, table: pl.DataFrame, level: float) -> Array:
    """The design effect of each slice's gap to the rest."""

    @cache
    def effect(group: Group, truth: int | None) -> float:
        rows = Groups.of(tally, ["model", key][: len(group)]).cells[group]
        rows = rows if truth is None else rows.filter(truth=truth)
        return hit_dependence(tally, rows, weighted=False, by_class=True).effect(level)

    columns = table.select("model", "value", "truth", pl.col("cases") / pl.col("all_cases"))
    return np.array(
        [
            (1 - share) * effect((model, value), truth) + share * effect((model,), truth)
            for model, value, truth, share in columns.iter_rows()
        ]
    )


def _p_values(table: pl.DataFrame, effects: Array) -> Array:
    """The chance of so few right answers if the slice were like the whole."""
    right, cases, all_cases = (table[name].to_numpy() / effects for name in ("right", "cases", "all_cases"))
    if "expected" in table.columns:
        return np.asarray(special.betainc(cases - right, right + 1, 1 - table["expected"].to_numpy()))
    all_right = table["all_right"].to_numpy() / effects
    p_values: Array = special.betainc(cases - right, right + 1, 1 - all_right / all_cases)
    # The binomial tail is too cautious for a slice that is much of the whole; there, use Fisher's.
    for at in np.flatnonzero((cases > all_cases / 20) & (p_values < 0.4)):
        hits, trials = (right[at], all_right[at] - right[at]), (cases[at], all_cases[at] - cases[at])
        p_values[at] = fisher(hits, trials, "less")
    return p_values
