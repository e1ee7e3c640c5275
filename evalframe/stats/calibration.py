"""The reliability curve with its confidence intervals, and the calibration error that is only noise."""

from typing import Literal

import numpy as np
import polars as pl
from scipy import special

from evalframe.counts.fast.codes import Array
from evalframe.errors import InputError, UsageError, argument
from evalframe.metrics.curves import positive_code, with_keys
from evalframe.metrics.ranking import TENTHS, Ranking
from evalframe.stats.design.units import design_effect_of_share
from evalframe.stats.groups import ModelCases, groups_of
from evalframe.stats.methods.binomial import wilson
from evalframe.stats.methods.normal import check_level
from evalframe.tasks.tally import By, Tally

MAX_BINS = 10_000
_FIGURES = ("mean_score", "positive_rate", "rate_lower", "rate_upper")
_COLUMNS = {"group": pl.Int32, "lower": pl.Float64, "upper": pl.Float64, "n": pl.Int64} | dict.fromkeys(
    _FIGURES, pl.Float64
)


def calibration(tally: Tally, by: By, count: int, strategy: str, level: float) -> pl.DataFrame:
    """Build the table of `Evaluation.calibration`, for the positive class."""
    code, keys = positive_code(tally, "calibration"), tally.keys(by)
    check_level(level)
    if not isinstance(count, int) or not 1 <= count <= MAX_BINS:
        raise UsageError(f"{argument('bins', count)} must be a whole number from 1 to {MAX_BINS:,}.")
    if strategy not in ("uniform", "quantile"):
        raise UsageError(f"{argument('strategy', strategy)} is not a choice. Use uniform or quantile.")
    if not tally.probabilities:
        raise InputError(
            "Calibration needs probabilities, and these scores run outside 0 to 1. Convert them first."
        )
    groups, shares, tables = groups_of(tally, list(keys)[1:]), np.arange(count + 1) / count, []
    for at, (group, by_class) in enumerate(groups.rankings.items()):
        if group[0] in tally.probabilities and by_class[code].per_case(1):
            edges = shares if strategy == "uniform" else by_class[code].quantiles(shares)
            table = _bins(groups[group], code, edges, "left" if strategy == "uniform" else "right", level)
            tables.append(
                table.filter(strategy == "uniform" or pl.col("n") > 0).select(
                    pl.lit(at).alias("group"), pl.all()
                )
            )
    return with_keys(tally, keys, pl.concat(tables or [pl.DataFrame(schema=_COLUMNS)]))


def _bins(
    cases: ModelCases, code: int, edges: Array, closed: Literal["left", "right"], level: float
) -> pl.DataFrame:
    """Each bin's rate has Wilson's interval, on its effective size."""
    sums, design = cases.rankings[code].calibration(edges[1:-1], closed), cases.design
    sizes = sums.n.astype(float)
    if not design.is_simple:
        rows = cases.score_rows(code)
        rows = rows.with_columns(
            bin=np.searchsorted(edges[1:-1], rows["score"], "right" if closed == "left" else "left")
        )
        for (at,), own in rows.group_by("bin"):
            effect = design_effect_of_share(design, own, own["truth"].to_numpy() == code)
            sizes[at] = own.select(design.effective_rows).item() / effect.at(level)
    with np.errstate(invalid="ignore", divide="ignore"):
        rate = sums.positives / sums.mass
        lower, upper = wilson(rate, sizes, level)
        figures = dict(zip(_FIGURES, (sums.score_sum / sums.mass, rate, lower, upper), strict=True))
    return pl.DataFrame({"lower": edges[:-1], "upper": edges[1:], "n": sums.n, **figures}).fill_nan(None)


def error_if_calibrated(ranking: Ranking) -> float:
    """The calibration error that these scores would show on as many cases, if they were exactly right.

    In each bin it is a binomial's mean absolute deviation, by de Moivre's formula.
    """
    sums, total = ranking.calibration(TENTHS), ranking.positives.total + ranking.negatives.total
    unit = sum(side.total * side.unit for side, _ in ranking.sides) / total
    mass = sums.mass[sums.mass > 0]
    size, chance = (
        np.maximum(np.round(mass / unit), 1),
        (sums.score_sum[sums.mass > 0] / mass).clip(1e-300, 1 - 1e-16),
    )
    above = np.floor(size * chance) + 1
    log_choices = special.gammaln(size + 1) - special.gammaln(above) - special.gammaln(size - above + 1)
    deviation = 2 * np.exp(log_choices + above * np.log(chance) + (size - above + 1) * np.log1p(-chance))
    return float(deviation / size @ mass / total)
