"""The strata of a log that has only its labelled rows, each with a weight."""

from dataclasses import replace

import polars as pl

from evalframe.counts.design import Stratum
from evalframe.doubts import Doubt
from evalframe.errors import InputError, argument, listing
from evalframe.tasks.strata.names import name_of
from evalframe.tasks.tally import Tally

MAX_STRATA = 10_000
_HEAVIER = 3
_EVEN_WEIGHTS = 1.001
"""The most that the mean squared weight in a stratum may be, over the square of its mean, from rounding."""
_N, _WEIGHT, _SQUARES = pl.col("n").sum(), pl.col("weight").sum(), pl.col("weight_sq").sum()


def with_strata(tally: Tally) -> Tally:
    """Number the strata that were named. Weights that follow a model's answers make the log one stratum."""
    keys = tally.settings.strata_keys
    if not keys and not _follow_answers(tally):
        return tally
    cells = tally.bucketed_cells
    values = cells.select(*keys, stratum=0).unique().sort(pl.all(), nulls_last=True)
    if values.height > MAX_STRATA:
        raise InputError(
            f"{argument('strata')} makes {values.height:,} strata, and the limit is {MAX_STRATA:,}. Name the "
            "column of the groups that were sampled from, and not an id or a score."
        )
    values = values.with_columns(stratum=pl.int_range(pl.len(), dtype=pl.Int32))

    def numbered(table: pl.DataFrame) -> pl.DataFrame:
        if keys and set(keys) <= set(table.columns):
            return table.join(values, keys, "left", nulls_equal=True, maintain_order="left")
        return table.with_columns(stratum=pl.lit(None if keys else 0, pl.Int32))

    names = ("bucketed_cells", "scores", "joint")
    tables = {name: numbered(table) for name in names if (table := getattr(tally, name)) is not None}
    cells = tables["bucketed_cells"]
    own = cells.group_by("stratum", "model").agg(_N, _WEIGHT, spread=(_SQUARES * _N / _WEIGHT**2).fill_nan(1))
    sums = own.group_by("stratum").agg(pl.col("n", "weight", "spread").max()).sort("stratum")
    # Weights may have any scale, so the lightest stratum is taken to have been labelled in full.
    unit = pl.col("weight") / pl.col("n")
    sums = sums.with_columns(size=pl.col("weight") / unit.filter(unit > 0).min())
    answers = answers_by_stratum(cells)
    for model in tally.models if keys else ():
        # Only if every stratum shows one answer were they cut by it. Otherwise any may lie anywhere.
        if any(len(each.get(model, ())) > 1 for each in answers.values()):
            every = frozenset().union(*(each.get(model, ()) for each in answers.values()))
            answers = {at: each | {model: every} for at, each in answers.items()}
    strata = tuple(
        Stratum(name_of(tally, {key: [row[key]] for key in keys}), weight, n, size or 0, answers[at])
        for row, (at, n, weight, _, size) in zip(values.iter_rows(named=True), sums.iter_rows(), strict=True)
    )
    uneven = values.filter(sums["spread"] > _EVEN_WEIGHTS) if keys else values.clear()
    return replace(tally, strata=strata, doubts=_uneven_weights(tally, uneven), **tables)  # type: ignore[arg-type]


def answers_by_stratum(cells: pl.DataFrame) -> dict[int, dict[str, frozenset[int]]]:
    """For each stratum of some cells, the codes that each model answers in it."""
    found: dict[int, dict[str, frozenset[int]]] = {}
    for at, model, codes in (
        cells.group_by("stratum", "model").agg(pl.col("prediction").unique().drop_nulls()).iter_rows()
    ):
        found.setdefault(at, {})[model] = frozenset(codes)
    return found


def _follow_answers(tally: Tally) -> bool:
    """Whether the rows that a model gives the commonest class weigh far more than its others.

    Then it was the answers that were sampled, and not the classes, so a heavy miss may be unseen. The two
    are compared within one true class, the commonest if that has both.
    """
    cells = tally.cells.drop_nulls("prediction")
    if cells.is_empty():
        return False
    commonest = cells.group_by("truth").agg(_WEIGHT).sort("weight", "truth")["truth"][-1]
    if commonest == tally.positive_code:
        # Weights that put most on the class of interest are prices, and no sampling rates.
        return False
    sides = cells.group_by(
        "model", is_true=pl.col("truth") == commonest, is_said=pl.col("prediction") == commonest
    )
    table = sides.agg(
        _N, mean=_WEIGHT / _N, spread=(_SQUARES * _N / _WEIGHT**2 - 1).clip(0).sqrt()
    ).drop_nans()
    found = {row[:3]: row[3:] for row in table.iter_rows()}
    for model in tally.models:
        right, alarms, misses, hits = (
            found.get((model, true, said)) for true, said in ((1, 1), (1, 0), (0, 1), (0, 0))
        )
        heavy, light = (right, alarms) if alarms else (misses or right, hits)
        if heavy and light and heavy[1] > light[1] * _HEAVIER * (1 + 4 * heavy[2] / light[0] ** 0.5):
            return True
    return False


def _uneven_weights(tally: Tally, strata: pl.DataFrame) -> tuple[Doubt, ...]:
    if strata.is_empty():
        return ()
    weight = tally.raw.origin.column("weight")
    refusal = (
        f"The rows of a stratum are a random sample, so they have one weight, but {weight!r} varies where "
        f"{listing(tally.settings.strata)} is {listing(strata.drop('stratum').row(0))}. If two audits were "
        f"joined, weigh each row anew, by its stratum's rows over its labelled ones."
    )
    return (Doubt("uneven_weights", (weight,), refusal),)
