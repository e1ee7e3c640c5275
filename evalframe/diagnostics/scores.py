"""Signs that a score column does not hold what it was said to hold."""

import math
from collections.abc import Iterator
from statistics import NormalDist

import polars as pl

from evalframe.counts import bins
from evalframe.counts.logits import ROUNDING
from evalframe.doubts import Doubt
from evalframe.errors import argument, listing, suggested
from evalframe.tasks.tally import NO_ANSWER, Tally, is_among

_CHANCE = 1e-4
"""How often a log of models with no skill at all may be taken for reversed."""
_REVERSED_AUC = 0.35
_LEAST_EXCESS = 0.25
_MOST_TESTED = 5
_SUM_TOLERANCE = 0.02
_MOST_BIN_ERROR = 0.02
"""Of `Tally.bin_error`. It is a worst case, and smooth scores err by about twice its square."""
_FEWEST_CASES = 10


def doubts(tally: Tally) -> Iterator[Doubt]:
    """Yield the doubts about a log's scores: their sum, their order, their direction and their bins."""
    if (ranges := tally.score_ranges) is None:
        return
    if tally.has_class_distribution:
        yield from _unnormalized(tally, ranges)
    if found := _out_of_order(tally, ranges) or _confidence(tally, ranges) or _reversed(tally, ranges):
        yield found
    if tally.bin_error > _MOST_BIN_ERROR:
        yield Doubt(
            "coarse_bins",
            (tally.raw.origin.column("score"),),
            f"The scores lie in a band too narrow for the bins, so ROC AUC may be off by up to "
            f"{tally.bin_error:.3f}. Keep them exact with {suggested('score_bins', False)}, or rescale them "
            "to spread between 0 and 1.",
        )


def _whose(tally: Tally, model: str) -> str:
    return f"The scores of {model!r}" if len(tally.models) > 1 else "The scores"


def _unnormalized(tally: Tally, ranges: pl.DataFrame) -> Iterator[Doubt]:
    classes, n = len(tally.scored), pl.col("n")
    cells = (
        ranges.lazy().group_by("model", "truth", "prediction").agg(n.sum() // classes, pl.col("total").sum())
    )
    sums = cells.filter(is_among(tally.probabilities)).with_columns(sum=pl.col("total") / n).collect()
    # Rounding shows in the sum of many classes, and in the mean of few rows.
    slack = _SUM_TOLERANCE + math.sqrt(classes) * (0.005 + 0.1 / n.sqrt())
    off = sums.filter((pl.col("sum") - 1).abs() > slack).sort("model", -n, "sum")
    for model, total in off.select("model", "sum").head(1).rows():
        yield Doubt(
            "unnormalized_scores",
            (model,),
            f"{_whose(tally, model)} sum to about {total:.2f} in some rows, not to 1, so log loss and "
            f"calibration would be off. Check that {argument('score')} has every class once, or divide each "
            "row by its sum.",
        )


def _confidence(tally: Tally, ranges: pl.DataFrame) -> Doubt | None:
    """No score is below chance, and some case that is not flagged scores above the mean of those that are."""
    if tally.settings.prediction != "logged" or tally.settings.score != "single":
        return None
    least, low, high = 1 / max(len(tally.classes), 2), pl.col("low").min(), pl.col("high").max()
    # Chance, a half, certainty and a margin: as shares, as percentages, and as logarithms.
    scales = [
        (least, 0.5, 1 + ROUNDING, 0.01),
        (100 * least, 50, 100, 1),
        (math.log(least), -math.log(2), 0, 0.01),
    ]
    is_flagged, n = pl.col("prediction") == tally.positive_code, pl.col("n")
    mean = pl.col("total").filter(is_flagged).sum() / n.filter(is_flagged).sum()
    excess = pl.col("high").filter(~is_flagged).max() - mean.fill_nan(None)
    signs = (
        ranges.filter(pl.col("prediction") != NO_ANSWER)
        .group_by("model")
        .agg(
            is_confidence=pl.any_horizontal(
                (low >= start) & high.is_between(half, end) & (excess > margin)
                for start, half, end, margin in scales
            )
            & (n.filter(~is_flagged).sum() >= _FEWEST_CASES)
        )
    )
    for model in signs.filter("is_confidence")["model"].sort():
        return Doubt(
            "confidence_scores",
            (model,),
            f"{_whose(tally, model)} look like confidence in the predicted class: they are high whichever "
            f"class is predicted. {argument('score')} needs the score of {tally.positive!r}; with two "
            "classes, use 1 - score where the other class is predicted.",
        )
    return None


def _reversed(tally: Tally, ranges: pl.DataFrame) -> Doubt | None:
    """A class scores lower where it is predicted or, if the predictions cannot show that, where it is true.

    A model whose scores agree with its own predictions is only bad, however bad it is.
    """
    sides = (
        ["prediction", "truth"]
        if tally.settings.prediction == "logged" and not tally.task.one_vs_rest
        else ["truth"]
    )

    def gap(side: str) -> pl.Expr:
        """By how much the class's own rows score lower, in proportion to the noise."""
        n, total, other_n, other_total = (
            pl.col(f"{side}_{is_own}_{name}") for is_own in (True, False) for name in ("n", "total")
        )
        lower = other_total / other_n - total / n
        return (lower * pl.min_horizontal(n, other_n).sqrt()).fill_nan(None).alias(side)

    sums = {
        f"{side}_{is_own}_{name}": pl.when((pl.col(side) == pl.col("scored")) == is_own).then(name)
        for side in sides
        for is_own in (True, False)
        for name in ("n", "total")
    }
    answered = ranges.lazy().filter(pl.col("prediction").ne_missing(NO_ANSWER))
    totals = answered.select("model", "scored", **sums).group_by("model", "scored").sum()
    gaps = totals.select("model", "scored", *map(gap, sides)).collect()
    suspects = (
        gaps.filter(pl.coalesce(sides) > 0).sort(-pl.coalesce(sides), "model", "scored").head(_MOST_TESTED)
    )
    for model, code, first, *_ in suspects.rows():
        side = sides[0] if first is not None else "truth"
        if _p_of_reversal(tally, model, code, side) < _CHANCE / gaps.height:
            label = tally.label(code)
            fix = (
                f"the other class's. Check {argument('positive')} and {argument('score')}"
                if tally.settings.score == "single"
                else f"another class's. Check {argument('labels')} or {argument('score')} against the "
                "model's own order"
            )
            where = "is predicted" if side == "prediction" else "is true"
            sign = f"{_whose(tally, model)} for {label!r} are lower where it {where} than elsewhere"
            return Doubt("reversed_scores", (model,), f"{sign}, so they look like {fix}.")
    return None


def _p_of_reversal(tally: Tally, model: str, code: int, side: str) -> float:
    """The one-sided Mann-Whitney test, on the independent cases. 1 unless the AUC is far below a half."""
    assert tally.scores is not None
    rows = bins.flatten(tally.scores.filter(model=model, scored=code)).with_columns(own=pl.col(side) == code)
    # A model that gives each fold its training prior ranks the folds backwards, and no case at all.
    runs = max(tally.raw.origin.files, 1)
    if tally.settings.fold and rows.n_unique(["fold", "score"]) <= runs * rows["fold"].n_unique():
        return 1
    n, own = pl.col("n").cast(pl.Float64), pl.col("own")
    ranked = rows.group_by("score").agg(own=(n * own).sum(), rest=(n * ~own).sum()).sort("score")
    below = pl.col("rest").cum_sum() - pl.col("rest") / 2
    auc = ranked.select((own * below).sum() / own.sum() / pl.col("rest").sum()).item()
    if not auc < _REVERSED_AUC:
        return 1
    fewer, more = sorted(rows.group_by("own").agg(cases=tally.design.distinct_cases(rows))["cases"])
    normal = NormalDist(0.5, math.sqrt((fewer + more + 1) / (12 * fewer * more))).cdf(auc)
    # The normal tail is far too heavy for a few cases. Their ranks are uniform, which bounds their sum's.
    ranks = fewer * (auc * more + (fewer + 1) / 2) / (fewer + more)
    return min(normal, math.exp(min(fewer * math.log(ranks) - math.lgamma(fewer + 1), 0)))


def _out_of_order(tally: Tally, ranges: pl.DataFrame) -> Doubt | None:
    """Classes whose rows score far higher for another, in a cycle. Among many, that reverses no ranking."""
    if not tally.has_class_distribution:
        return None
    side = "prediction" if tally.settings.prediction == "logged" else "truth"
    n, total = pl.col("n"), pl.col("total")
    rivals = ranges["scored"].filter((ranges["high"] > _LEAST_EXCESS) & (ranges["scored"] != ranges[side]))
    means = (
        ranges.filter(pl.col("scored").is_in(rivals.unique().to_list()))
        .filter(is_among(tally.probabilities))
        .group_by("model", "scored", label=side)
        .agg(n.sum(), total.sum())
    )
    excess = total / n - (total.sum() / n.sum()).over("model", "scored")
    # By Hoeffding's bound, chance gives such an excess once in 3,000 times.
    strays = means.filter(excess > (4 / n).sqrt().clip(_LEAST_EXCESS), pl.col("label") != pl.col("scored"))
    for (model,), own in strays.sort("model", "label", "total").group_by("model", maintain_order=True):
        taken_for = dict(own.select("label", "scored").rows())
        while len(cycles := {code: to for code, to in taken_for.items() if to in taken_for}) < len(taken_for):
            taken_for = cycles
        if taken_for:
            return Doubt(
                "reversed_scores",
                (str(model),),
                f"{_whose(tally, str(model))} for {listing(map(tally.label, taken_for), 3)} are high for "
                f"each other's cases, so the classes look out of order. Check {argument('labels')} or "
                f"{argument('score')} against the model's own order.",
            )
    return None
