"""Which slices does a model serve worse than the rest, beyond noise?"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from evalframe.counting.tally import Tally
from evalframe.inference.formulas import fisher
from evalframe.metrics.ranking import Array

ALPHA = 0.05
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


def weak_slices(tally: Tally) -> list[WeakSlice]:
    """The most certain first. Bonferroni's correction covers every model, slice and class tested."""
    return tally.cached("weak slices", lambda: _weak_slices(tally))


def slice_keys(tally: Tally) -> list[str]:
    return [f"slice_{at}" for at in range(len(tally.settings.by))]


def slice_hits(tally: Tally, key: str) -> pl.DataFrame:
    """`model value truth right cases`, in rows, whatever their weights, counting each case once."""
    repeats = pl.col("repeat").n_unique() if tally.settings.repeat else pl.lit(1)
    right = pl.col("n") * (pl.col("truth") == pl.col("prediction"))
    return (
        tally.cells.drop_nulls("prediction")
        .with_columns(repeats=repeats.over("model", key) if tally.settings.repeat else repeats)
        .group_by("model", pl.col(key).alias("value"), "truth")
        .agg(
            right=right.sum() / pl.col("repeats").first(), cases=pl.col("n").sum() / pl.col("repeats").first()
        )
    )


def _weak_slices(tally: Tally) -> list[WeakSlice]:
    right, cases, all_right, all_cases = map(pl.col, ("right", "cases", "all_right", "all_cases"))
    families = []
    for key in slice_keys(tally):
        # Class is held against class, so that a slice's mix of classes cannot make it look weak.
        by_class = (
            slice_hits(tally, key)
            .with_columns(
                all_right=right.sum().over("model", "truth"), all_cases=cases.sum().over("model", "truth")
            )
            .filter(all_cases - cases > 0.5)
            .with_columns(elsewhere=(all_right - right) / (all_cases - cases))
        )
        overall = by_class.group_by("model", "value").agg(
            right.sum(),
            cases.sum(),
            truth=pl.lit(None, pl.Int32),
            elsewhere=(pl.col("elsewhere") * cases).sum() / cases.sum(),
            expected=(all_right / all_cases * cases).sum() / cases.sum(),
        )
        families += [(key, by_class), (key, overall)]

    tests = sum(table.height for _, table in families)
    found: dict[tuple[str, str, Any], WeakSlice] = {}
    for key, table in families:
        table = table.filter(pl.col("elsewhere") - right / cases >= MATERIAL_GAP)
        table = table.with_columns(p=np.minimum(_p_values(table) * tests, 1)).filter(pl.col("p") < ALPHA)
        columns = table.sort("p", "truth").select(
            "model", "value", "truth", "right", "cases", "elsewhere", "p"
        )
        for model, value, *rest in columns.iter_rows():
            found.setdefault((model, key, value), WeakSlice(model, key, value, *rest))
    return sorted(
        found.values(),
        key=lambda weak: (weak.p_adjusted, weak.right / weak.cases, weak.model, str(weak.value)),
    )


def _p_values(table: pl.DataFrame) -> Array:
    """The chance of so few right answers if the slice were like the whole."""
    right, cases = table["right"].to_numpy(), table["cases"].to_numpy()
    share = (
        table["expected"] if "expected" in table.columns else table["all_right"] / table["all_cases"]
    ).to_numpy()
    p_values: Array = special.betainc(cases - right, right + 1, 1 - share)
    if "all_cases" in table.columns:
        # The binomial tail is too cautious for a slice that is much of the whole; there, use Fisher's.
        large = np.flatnonzero((cases > table["all_cases"].to_numpy() / 20) & (p_values < 0.4))
        for at, (all_right, all_cases) in zip(
            large, table[large].select("all_right", "all_cases").iter_rows(), strict=True
        ):
            p_values[at] = fisher(
                (right[at], all_right - right[at]), (cases[at], all_cases - cases[at]), "less"
            )
    return p_values
