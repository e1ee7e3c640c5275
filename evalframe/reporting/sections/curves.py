"""The curves of the cut-off section. They are thinned for drawing; every point drawn is exact."""

import math
from collections.abc import Mapping

import numpy as np

from evalframe.counts.fast.codes import Array
from evalframe.language import formatted, say
from evalframe.metrics import ranking_formulas
from evalframe.metrics.ranking import Ranking
from evalframe.reporting.blocks import GREY, Plot
from evalframe.reporting.plots import Canvas, Line, Point
from evalframe.reporting.scales import SHARES, Scale, percentage
from evalframe.reporting.subject import Subject
from evalframe.stats.evidence import Cutoff, error_if_calibrated

_POINTS = 100
_SMALL_HEIGHT = 180
_POSITIVES_A_BIN = 15


def _cuts(ranking: Ranking) -> Array:
    """The positives' scores, highest first: all of them, or an even selection."""
    scores = ranking.positives.scores
    return np.unique(scores[np.linspace(0, len(scores) - 1, min(len(scores), _POINTS)).round().astype(int)])[
        ::-1
    ]


def _line(subject: Subject, model: str, x: Array, y: Array) -> Line:
    label = formatted(model, "name") if len(subject.order) > 1 else ""
    points = list(zip(x.tolist(), y.tolist(), strict=True))
    return Line(points, subject.color(model), label, dash=min(subject.order.index(model), 3))


def _values(ranked: Mapping[str, float | None]) -> str:
    return say("list").join(say("curves.value", model=model, value=value) for model, value in ranked.items())


def precision_recall(subject: Subject, ranked: Mapping[str, Ranking]) -> Plot:
    """Plot each model's precision-recall curve."""
    canvas = Canvas(SHARES, SHARES, say("curves.recall"), say("curves.precision"))
    for model, ranking in ranked.items():
        tp, fp = (side.at_least(_cuts(ranking)) for side in (ranking.positives, ranking.negatives))
        # Steps, as average precision adds them up.
        recall = np.repeat(np.append(0, tp / ranking.positives.total), 2)[1:-1]
        canvas.lines.append(_line(subject, model, recall, np.repeat(tp / (tp + fp), 2)))
    values = _values({model: ranking_formulas.average_precision(each) for model, each in ranked.items()})
    return canvas.plot(
        "precision_recall",
        say("curves.pr"),
        say("curves.pr.alt", values=values),
        say("curves.pr.note", values=values),
    )


def roc(subject: Subject, ranked: Mapping[str, Ranking]) -> Plot:
    """Plot each model's ROC curve."""
    canvas = Canvas(SHARES, SHARES, say("curves.fpr"), say("curves.recall"), height=_SMALL_HEIGHT)
    for model, ranking in ranked.items():
        cuts = _cuts(ranking)
        x, y = (
            np.concatenate([[0], np.column_stack(side.around(cuts)[::-1]).ravel() / side.total, [1]])
            for side in (ranking.negatives, ranking.positives)
        )
        canvas.lines.append(_line(subject, model, x, y))
    canvas.lines.append(Line([(0, 0), (1, 1)], GREY, style="guide"))
    values = _values({model: ranking_formulas.roc_auc(each) for model, each in ranked.items()})
    return canvas.plot(
        "roc", say("curves.roc"), say("curves.roc.alt", values=values), say("curves.roc.note", values=values)
    )


def calibration(subject: Subject, ranked: Mapping[str, Ranking]) -> list[Plot]:
    """Plot the reliability diagram, unless no model gives probabilities."""
    ranked = {model: each for model, each in ranked.items() if model in subject.tally.probabilities}
    if not ranked:
        return []
    points = {model: _reliability(each) for model, each in ranked.items()}
    scale = Scale.around([0, *(float(each.max()) for own in points.values() for each in own)], percentage, 4)
    canvas = Canvas(scale, scale, say("curves.mean_score"), say("curves.rate"), height=_SMALL_HEIGHT)
    for model, (x, y) in points.items():
        canvas.lines.append(_line(subject, model, x, y))
        for point in zip(x, y, strict=True):
            canvas.dot(point, subject.color(model))
    canvas.lines.append(Line([(0, 0), (scale.high, scale.high)], GREY, style="guide"))
    errors = {model: ranking_formulas.calibration_error(each) for model, each in ranked.items()}
    model, ranking = next(iter(ranked.items()))
    note = say(
        "curves.calibration.note", model=model, error=errors[model], noise=error_if_calibrated(ranking)
    )
    return [
        canvas.plot(
            "calibration",
            say("curves.calibration"),
            say("curves.calibration.alt", values=_values(errors)),
            note,
        )
    ]


def _reliability(ranking: Ranking) -> tuple[Array, Array]:
    """The mean score and the rate in bins of equal expected positives, so that a rare class fills each."""
    both = ranking.both_sides
    expected = np.cumsum(both.scores * (1 if both.mass is None else both.mass))
    count = int(np.clip(ranking.positives.size // _POSITIVES_A_BIN, 3, 10))
    bins = ranking.calibration(
        both.scores[np.searchsorted(expected, expected[-1] * np.arange(1, count) / count)]
    )
    is_filled = bins.mass > 0
    return bins.score_sum[is_filled] / bins.mass[is_filled], bins.positives[is_filled] / bins.mass[is_filled]


def errors_by_cutoff(subject: Subject, ranking: Ranking, cutoff: Cutoff) -> Plot:
    """Plot the leader's misses and false alarms against its cut-off."""
    positives, negatives, leader = ranking.positives, ranking.negatives, subject.leader
    best = cutoff.short if cutoff.short is not None and math.isfinite(cutoff.short) else None
    cuts = _cuts(ranking)
    # A few extreme scores would squeeze the rest into a corner.
    inner = cuts[np.isfinite(cuts)][len(cuts) // 20 : len(cuts) - len(cuts) // 50]
    x = Scale.around([*inner, best, 0.0 if leader.model in subject.tally.probabilities else None], steps=4)
    y = Scale.around([0, max(1.25 * positives.total, 2 * cutoff.tuned.fp)], steps=4)
    stops = np.linspace(x.low, x.high, 2 * _POINTS + 1)
    misses, alarms = positives.total - positives.at_least(stops), negatives.at_least(stops)
    in_frame: list[Point | None] = [
        (stop, count)
        for stop, count, following in zip(stops, alarms, [*alarms[1:], 0], strict=True)
        if following <= y.high
    ]
    canvas = Canvas(x, y, say("curves.cutoff"), say("column.cases"))
    canvas.lines.append(Line(list(zip(stops, misses, strict=True)), leader.color, say("curves.misses")))
    canvas.lines.append(Line(in_frame, GREY, say("curves.false_alarms"), dash=1))
    if best is not None:
        canvas.lines.append(Line([(best, y.low), (best, y.high)], GREY, formatted(best, "exact"), "guide"))
    title = say("curves.errors", model=leader.model)
    return canvas.plot(
        "errors_by_cutoff", title, say("curves.errors.alt", title=title), say("curves.errors.note")
    )
