"""Signs that a score column does not hold what it was said to hold."""

import math
from dataclasses import dataclass

import polars as pl

from evalframe.counting.tally import NO_ANSWER, Tally
from evalframe.errors import argument, listing, warn

MAX_BIN_DOUBT = 0.001
ROUNDING = 0.001
"""How far past 0 or 1 a probability may lie."""
_SUM_TOLERANCE = 0.02
_FEWEST_CASES = 20


@dataclass(frozen=True)
class Span:
    """The scores of one model in one cell."""

    truth: int
    prediction: int
    n: int
    total: float
    low: float
    high: float

    @property
    def is_probability(self) -> bool:
        return self.low >= -ROUNDING and self.high <= 1 + ROUNDING


def _size_and_total(scores: pl.DataFrame) -> tuple[pl.Expr, pl.Expr]:
    """The rows behind each list of scores, and the sum of their scores."""
    score, n = pl.col("score"), pl.col("n")
    size = pl.when(n.is_null()).then(score.list.len().cast(pl.Int64)).otherwise(n.list.sum())
    total = pl.when(n.is_null()).then(score.list.sum()).otherwise((score * n).list.sum())
    return size, total if scores["n"].count() else score.list.sum()


def ranges(scores: pl.DataFrame) -> dict[str, list[Span]]:
    spans: dict[str, list[Span]] = {}
    score, (size, total) = pl.col("score"), _size_and_total(scores)
    summary = (
        scores.select(
            "model",
            "truth",
            "prediction",
            n=size,
            total=total,
            low=score.list.min(),
            high=pl.col("high" if "high" in scores.columns else "score").list.max(),
        )
        .group_by("model", "truth", "prediction")
        .agg(pl.col("n", "total").sum(), pl.col("low").min(), pl.col("high").max())
    )
    for model, *span in summary.sort("model").rows():
        spans.setdefault(model, []).append(Span(*span))
    return spans


def warn_of_misread_scores(tally: Tally, spans: dict[str, list[Span]], probabilities: frozenset[str]) -> None:
    named = {
        f"The scores of {model!r}" if len(spans) > 1 else "The scores": own for model, own in spans.items()
    }
    if tally.settings.score == "classes":
        return _warn_of_class_scores(named, len(tally.settings.score_labels))
    _warn_of_direction(tally, named)
    two_valued = [whose for whose, own in named.items() if _are_labels(own)]
    # One tree among other models has such scores; a wrong column has them for every model.
    if two_valued and (len(two_valued) == len(named) or tally.raw.origin.model_order):
        warn(
            f"{two_valued[0]} are only 0 or 1, as predicted labels are, so ROC AUC and average precision see "
            f"one cut-off and come out too low. Give {argument('score')} probabilities, if the model has "
            "them."
        )
    if (
        tally.settings.prediction == "cut"
        and tally.settings.threshold is None
        and 0 < len(probabilities) < len(spans)
    ):
        warn(
            f"The scores of {listing(sorted(spans.keys() - probabilities), 3)} run outside 0 to 1, unlike "
            "the others, so they have no cut-off, and metrics that need one are null. Make them "
            "probabilities."
        )


def _are_labels(spans: list[Span]) -> bool:
    is_whole = all(
        {span.low, span.high} <= {0, 1} and (span.low == span.high or span.total % 1 == 0) for span in spans
    )
    is_telling = (
        any(span.low == span.high for span in spans)
        and len({end for span in spans for end in (span.low, span.high)}) > 1
    )
    return is_whole and is_telling and sum(span.n for span in spans) >= _FEWEST_CASES


def _warn_of_class_scores(named: dict[str, list[Span]], classes: int) -> None:
    for whose, spans in named.items():
        if not all(span.is_probability for span in spans):
            return warn(
                f"{whose} run from {min(span.low for span in spans):.3g} to "
                f"{max(span.high for span in spans):.3g}, so they are logits or margins, and no "
                "probabilities. Log loss is null, and a class's ROC AUC may differ from that of its "
                "probability. Apply a softmax first."
            )
        furthest = max((span.total * classes / span.n for span in spans), key=lambda total: abs(total - 1))
        if abs(furthest - 1) > _SUM_TOLERANCE + 0.005 * math.sqrt(classes):
            return warn(
                f"{whose} sum to about {furthest:.2f} in some rows, not to 1, so log loss and calibration "
                f"are off. Check that {argument('score')} has every class once, or divide each row by its "
                "sum."
            )


def _warn_of_direction(tally: Tally, named: dict[str, list[Span]]) -> None:
    for whose, spans in named.items():
        flagged = [span for span in spans if span.prediction == tally.positive_code]
        passed = [span for span in spans if span.prediction not in (tally.positive_code, NO_ANSWER)]
        logged = tally.settings.prediction == "logged" and flagged and passed
        if logged and _is_confidence(flagged, passed, len(tally.classes)):
            warn(
                f"{whose} look like confidence in the predicted class: they are high whichever class is "
                f"predicted. {argument('score')} needs the score of {tally.positive!r}; with two classes, "
                "use 1 - score where the other class is predicted."
            )
        elif (
            logged
            and max(s.high for s in flagged) <= min(s.low for s in passed) < max(s.high for s in passed)
        ) or (_runs_backwards(spans, tally.positive_code)):
            warn(
                f"{whose} are lower for {tally.positive!r} than for the rest, so they look like the other "
                f"class's probability. Check {argument('positive')} and {argument('score')}."
            )


def _is_confidence(flagged: list[Span], passed: list[Span], classes: int) -> bool:
    """No score is below chance, and no cut-off on the scores gives the predictions."""
    spans = flagged + passed
    overlap = max(s.high for s in passed) > min(s.low for s in flagged)
    overlap &= max(s.high for s in flagged) > min(s.low for s in passed)
    return overlap and all(span.low >= 1 / classes and span.high <= 1 + ROUNDING for span in spans)


def _runs_backwards(spans: list[Span], positive: int | None) -> bool:
    """Positives score lower on average, by more than chance allows for values in this range."""
    sides = [[span for span in spans if (span.truth == positive) is side] for side in (True, False)]
    if not all(sides):
        return False
    sizes = [sum(span.n for span in side) for side in sides]
    means = [sum(span.total for span in side) / size for side, size in zip(sides, sizes, strict=True)]
    widest_spread = (max(span.high for span in spans) - min(span.low for span in spans)) / 2
    noise = widest_spread * math.sqrt(1 / sizes[0] + 1 / sizes[1])
    return means[1] - means[0] > max(3 * noise, 1e-9 * abs(means[0]))


def warn_of_class_order(scores: pl.DataFrame, tally: Tally) -> None:
    """A class whose own cases score lower for it than the others do has another class's column."""
    lists, (size, total) = pl.col("score").list, _size_and_total(scores)
    sides = scores.group_by("model", "scored", own=pl.col("truth") == pl.col("scored")).agg(
        mean=total.sum() / size.sum(), size=size.sum(), low=lists.min().min(), high=lists.max().max()
    )
    gap = (pl.col("mean") * (1 - 2 * pl.col("own").cast(pl.Int8))).sum()
    noise = (pl.col("high").max() - pl.col("low").min()) / 2 * (1 / pl.col("size")).sum().sqrt()
    backwards = sides.group_by("model", "scored").agg(
        is_backwards=(pl.len() == 2) & (gap > (3 * noise).clip(1e-9))
    )
    if codes := sorted(set(backwards.filter("is_backwards")["scored"])):
        warn(
            f"The scores for {listing(map(tally.label, codes), 3)} are lower for that class than for the "
            f"rest, so the classes look out of order. Check {argument('labels')} or {argument('score')} "
            "against the model's own order."
        )


def warn_of_coarse_bins(doubt: float) -> None:
    if doubt > MAX_BIN_DOUBT:
        warn(
            f"The scores lie in a band too narrow for the bins, so ROC AUC may be off by up to {doubt:.3f}. "
            f"Leave out {argument('score_bins')}, or rescale the scores to spread between 0 and 1."
        )
