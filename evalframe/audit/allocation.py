"""Cuts the cells of an unlabelled log into strata, and shares a number of labels among them."""

import numpy as np
import polars as pl

from evalframe.counts.design import ENOUGH_LABELS
from evalframe.counts.fast.codes import Array

_GROWTH = 5
"""Each band of scores is this many times as large as the one before, which is nearer the threshold."""
_RARE = 2.5
"""An error among rare answers moves F1 about this much more than one among the commonest."""
_DISPUTED = 2
_LEAST_LABELS, _FEWEST_EACH = 2, 10
"""The labels that a stratum gets at least, and that the groups must get on average."""
_MOST_KEPT = 20
_N = pl.col("n")


def allocated(cells: pl.DataFrame, budget: int, is_confidence: bool) -> pl.DataFrame:
    """Give each cell its `stratum`, with that stratum's `rows` and its number of `labels`.

    A cell has `n` rows, a `bin` of scores, the name of its `group` and of the models' `answers` alone, and
    whether those are `disputed`. Labels go by the square root of a stratum's size (Bankier, 1988), which is
    Neyman's allocation if every stratum holds as many errors. So the scores need not be calibrated.
    """
    cells = _with_bands(_pooled(cells, budget), is_confidence, budget)
    alike = _N.sum().over("answers")
    rarity = (alike.max() / alike).sqrt().clip(1, _RARE)
    need = pl.when("disputed").then(rarity * _DISPUTED).otherwise(rarity)
    # A pool is many groups, and gets the labels of as many of the smallest that could be kept.
    pieces = (
        pl.when("is_pooled")
        .then((_N.sum().over("group") * _MOST_KEPT / _N.sum()).clip(1).sqrt())
        .otherwise(1)
    )
    strata = (
        cells.with_columns(need=need * pieces)
        .group_by("stratum")
        .agg(pl.col("need").min(), rows=_N.sum())
        .sort("stratum")
    )
    rows = strata["rows"].to_numpy().astype(float)
    shares = np.sqrt(rows) * strata["need"].to_numpy()
    return cells.join(strata.select("stratum", "rows", labels=_apportioned(budget, shares, rows)), "stratum")


def _pooled(cells: pl.DataFrame, budget: int) -> pl.DataFrame:
    """If there are more groups than the labels can serve, keep the large ones and pool the rest."""
    if cells["group"].n_unique() <= max(budget // _FEWEST_EACH, 1):
        return cells.with_columns(is_pooled=False)
    can_split = budget >= 2 * _FEWEST_EACH
    is_pooled = _N.sum().over("group") * min(_MOST_KEPT, budget // _FEWEST_EACH - 2) < _N.sum()
    rest = (
        pl.when(pl.col("disputed") & can_split)
        .then(pl.lit("other disagreements"))
        .otherwise(pl.lit("others"))
    )
    if 2 * cells["answers"].n_unique() * _FEWEST_EACH <= budget - _MOST_KEPT * _LEAST_LABELS:
        rest = pl.format("{}, others", "answers")
    return cells.with_columns(group=pl.when(is_pooled).then(rest).otherwise("group"), is_pooled=is_pooled)


def _with_bands(cells: pl.DataFrame, is_confidence: bool, budget: int) -> pl.DataFrame:
    """Cut each group into bands of scores, counted from the end at which errors are the likeliest."""
    whole = cells.with_columns(stratum="group")
    if not cells["bin"].count():
        return whole
    answers = (
        cells.group_by("answers").agg(_N.sum(), mean=(pl.col("bin") * _N).sum() / _N.sum()).sort("mean", "n")
    )
    # The answer with the lowest scores is the negative one, and its misses lie at its top.
    is_negative = (pl.col("answers") == answers["answers"][0]) & (not is_confidence)
    rarer = answers["n"].sum() - answers["n"].max() or answers["n"].sum() / 100  # type: ignore[operator]
    bins = cells.with_columns(place=pl.when(is_negative).then(-pl.col("bin")).otherwise("bin"))
    order = bins.group_by("group", "place").agg(_N.sum()).sort("place", nulls_last=True)
    before, size = (_N.cum_sum() - _N).over("group"), _N.sum().over("group")
    first = pl.min_horizontal(rarer, size / 2).clip(ENOUGH_LABELS)
    # The last band takes in what would be a smaller one after it.
    start = pl.min_horizontal(before, size / 2)
    band = (start / first * (_GROWTH - 1) + 1).log(_GROWTH).add(1e-9).floor().rank("dense").over("group")
    bands = order.select("group", "place", band=band, count=band.max().over("group"))
    name = pl.when(pl.col("count") > 1).then(pl.format("{}, band {}", "group", "band")).otherwise("group")
    banded = bins.join(bands, ["group", "place"], nulls_equal=True).with_columns(stratum=name)
    return banded if banded["stratum"].n_unique() * ENOUGH_LABELS / 2 <= budget else whole


def _apportioned(budget: int, shares: Array, rows: Array) -> Array:
    """Whole numbers in about these shares, each from the least that a stratum needs to all its rows."""
    budget, least = min(budget, int(rows.sum())), np.minimum(rows, min(_LEAST_LABELS, budget // len(rows)))
    low, high = 0.0, float(np.max(rows / shares))
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (middle, high) if np.clip(middle * shares, least, rows).sum() < budget else (low, middle)
    exact = np.clip(high * shares, least, rows)
    labels: Array = np.floor(exact).astype(np.int64)
    labels[np.argsort(labels - exact, kind="stable")[: budget - labels.sum()]] += 1
    return labels
