"""A tally reweighted to another share of its positive class."""

from dataclasses import replace
from numbers import Real

import polars as pl

from evalframe.counts import bins
from evalframe.errors import InputError, UsageError, argument, quoted
from evalframe.tasks.tally import Tally


def at_prevalence(tally: Tally, share: float) -> Tally:
    """Reweight each model's rows so that the positive class has this share of an unchanged total weight."""
    if isinstance(share, bool) or not (isinstance(share, Real) and 1e-12 <= share < 1):
        raise UsageError(
            f"A prevalence lies between 0 and 1, and {share!r} does not. One in a thousand is 0.001."
        )
    tally.task.require("prevalence")
    if tally.positive_code is None:
        raise InputError(
            f"A prevalence is of one class. Name it with {argument('positive')}: one of "
            f"{quoted(tally.classes)}."
        )
    mass, is_positive = pl.col(tally.mass), pl.col("truth") == tally.positive_code
    own = (mass * is_positive).sum() / mass.sum()
    shares = dict(tally.cells.group_by("model").agg(own).sort("model").iter_rows())
    for model in (model for model, found in shares.items() if not 0 < found < 1):
        raise InputError(
            f"To reweight {model!r}, it needs cases of {tally.positive!r} and of another class. Add some."
        )

    def reweighted(table: pl.DataFrame, found: pl.Expr) -> pl.DataFrame:
        factor = pl.when(is_positive).then(share / found).otherwise((1 - share) / (1 - found))
        return table.with_columns(weight=mass * factor, weight_sq=pl.col(tally.design.mass_sq) * factor**2)

    of_model = pl.col("model").cast(pl.String).replace_strict(shares, return_dtype=pl.Float64)
    scores, true_ranks = (
        None if each is None else bins.nest(reweighted(bins.flatten(each), of_model))
        for each in (tally.scores, tally.true_ranks)
    )
    return replace(
        tally,
        raw=replace(tally.raw, settings=replace(tally.raw.settings, prevalence=float(share))),
        bucketed_cells=reweighted(tally.bucketed_cells, of_model),
        scores=scores,
        ranked={},
        odds_shift=tally.odds_shift * share / (1 - share) * (1 / max(shares.values()) - 1),
        true_ranks=true_ranks,
        joint=None if tally.joint is None else reweighted(tally.joint, own),
        slice_counts=None if tally.slice_counts is None else reweighted(tally.slice_counts, of_model),
    )
