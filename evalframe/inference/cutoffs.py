"""Choosing a cut-off, and counting what it would do on folds that had no say in the choice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
import polars as pl

from evalframe.counting.tally import Tally
from evalframe.errors import UsageError, argument, warn
from evalframe.inference.samples import Sample
from evalframe.metrics.curves import positive_code
from evalframe.metrics.measures import Measure, cost_measure, measure
from evalframe.metrics.outcomes import class_table
from evalframe.metrics.ranking import Array, Group, Ranking, pooled, rankings
from evalframe.metrics.tables import fold_keys

_TWO_CLASSES = Sample(np.arange(2), np.arange(2), (np.arange(2),), np.ones(2), np.ones(2), positive=1, n=2)


_ROUNDING = 0.005
"""The share more cases that a rounder cut-off may flag, where quoted counts are estimates anyway."""


class Confusion(NamedTuple):
    tp: float
    fp: float
    fn: float
    tn: float


@dataclass(frozen=True)
class Goal:
    """The best value of a measure, or the best cut-off that keeps recall or precision above a floor."""

    measure: Measure | None = None
    min_recall: float | None = None
    min_precision: float | None = None

    def merit(self, tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
        """Higher is better; minus infinity where the floor is not met."""
        if self.min_recall is not None:
            return np.where(
                tp >= (self.min_recall - 1e-12) * (tp + fn),
                tp / np.maximum(tp + fn, 1e-300) * 1e-9 - fp,
                -np.inf,
            )
        if self.min_precision is not None:
            return np.where((tp > 0) & (tp >= (self.min_precision - 1e-12) * (tp + fp)), tp, -np.inf)
        assert self.measure
        counts = np.array([[tn, tp], [fn, fp], [fp, fn]], float).transpose(2, 0, 1)
        values = self.measure.sign * _TWO_CLASSES.values([self.measure], counts)[:, 0]
        return np.where(np.isnan(values), -np.inf, values)

    def merit_of(self, *outcomes: Confusion) -> list[float]:
        merits: list[float] = self.merit(*np.array(outcomes, float).T).tolist()
        return merits


@dataclass(frozen=True)
class Cutoff:
    threshold: float | None
    """The best on all the data: positive when `score >= threshold`. None if no cut-off meets the goal."""
    short: float | None
    """The shortest number that flags the same cases; all but the same, if the counts are held out."""
    tuned: Confusion
    logged: Confusion | None
    held_out: bool
    by_fold: dict[Group, float]
    """The cut-off behind `tuned` in each fold."""

    @property
    def is_lower(self) -> bool:
        return self.logged is not None and self.tuned.tp + self.tuned.fp > self.logged.tp + self.logged.fp


def goal_of(
    metric: str | None, miss_cost: float | None, min_recall: float | None, min_precision: float | None
) -> Goal:
    floors = {"min_recall": min_recall, "min_precision": min_precision}
    given = [
        name
        for name, value in {"metric": metric, "miss_cost": miss_cost, **floors}.items()
        if value is not None
    ]
    if len(given) > 1:
        raise UsageError(f"A cut-off serves one goal. Give only one of {' and '.join(map(argument, given))}.")
    for name, floor in floors.items():
        if floor is not None:
            if not (isinstance(floor, Real) and 0 < floor <= 1):
                raise UsageError(f"{argument(name, floor)} must be above 0 and at most 1.")
            return Goal(None, min_recall, min_precision)
    chosen = cost_measure(miss_cost) if miss_cost is not None else measure(metric or "macro_f1")
    if chosen.uses_scores:
        raise UsageError(
            f"{chosen.name} does not depend on the cut-off. Choose a metric such as macro_f1 or f2."
        )
    return Goal(chosen)


def _choose(
    goal: Goal, cuts: Array, tp: Array, fp: Array, positives: float, negatives: float
) -> float | None:
    """The best of descending `cuts`; infinity flags nothing."""
    speck = 1e-12 * positives
    cuts, tp, fp = np.append(np.inf, cuts), np.append(0, tp), np.append(0, fp)
    gains = np.append(True, np.diff(tp) > speck)
    cuts, tp, fp = cuts[gains], tp[gains], fp[gains]
    # A cut-off is pointless if the next one catches more for no more false alarms.
    corners = np.append(np.diff(fp) > 1e-12 * negatives, True)
    cuts, tp, fp = cuts[corners], tp[corners], fp[corners]
    merit = goal.merit(tp, fp, np.maximum(positives - tp, 0), np.maximum(negatives - fp, 0))
    best = merit.max()
    return float(cuts[np.argmax(merit >= best - 1e-14)]) if best > -np.inf else None


def _best(goal: Goal, whole: Ranking, held_out: Sequence[Ranking] = ()) -> list[float | None]:
    """The best cut-off for `whole` or, given its folds, for all that each fold leaves."""
    cuts = np.unique(whole.positives.scores)[::-1]
    tp, fp = whole.positives.at_least(cuts), whole.negatives.at_least(cuts)
    positives, negatives = whole.positives.total, whole.negatives.total
    return [
        _choose(
            goal,
            cuts,
            tp - fold.positives.at_least(cuts),
            fp - fold.negatives.at_least(cuts),
            positives - fold.positives.total,
            negatives - fold.negatives.total,
        )
        for fold in held_out
    ] or [_choose(goal, cuts, tp, fp, positives, negatives)]


def _at(ranking: Ranking, threshold: float) -> Confusion:
    tp, fp = (
        side.at_least(np.array([threshold, -np.inf])).tolist()
        for side in (ranking.positives, ranking.negatives)
    )
    return Confusion(tp[0], fp[0], tp[1] - tp[0], fp[1] - fp[0])


def _shortest(threshold: float, ranking: Ranking, tolerance: float) -> float:
    def flagged(cut: float) -> float:
        return sum(_at(ranking, cut)[:2])

    if not math.isfinite(threshold) or threshold == 0:
        return threshold
    most = flagged(threshold) * (1 + tolerance)
    for digits in range(2, 16):
        places = digits - 1 - math.floor(math.log10(abs(threshold)))
        short = round(threshold, places)
        short = short if short <= threshold else round(short - 10.0**-places, places)
        if flagged(short) <= most:
            return short
    return threshold


def choose_cutoffs(tally: Tally, goal: Goal) -> dict[str, Cutoff]:
    code = positive_code(tally, "A cut-off")
    folds: dict[str, dict[Group, Ranking]] = {model: {} for model in tally.models}
    for group, by_class in rankings(tally, ["model", *fold_keys(tally)]):
        folds[group[0]][group[1:]] = by_class[code]
    logged = _logged(tally, code)
    cutoffs = {}
    for (model,), by_class in rankings(tally, ["model"]):
        whole, own = by_class[code], folds[model]
        (threshold,) = _best(goal, whole)
        repeats: dict[Group, list[Group]] = {}
        for fold in own:
            repeats.setdefault(fold[:-1], []).append(fold)
        held_out = all(len(members) > 1 for members in repeats.values())
        chosen: dict[Group, float | None] = dict.fromkeys(own, threshold)
        for members in repeats.values() if held_out else ():
            # Another repeat holds the same examples, so it has no say either.
            parts = [own[fold] for fold in members]
            chosen |= zip(
                members, _best(goal, whole if len(repeats) == 1 else pooled(parts), parts), strict=True
            )
        by_fold = {fold: math.inf if cut is None else cut for fold, cut in chosen.items()}
        tuned = Confusion(
            *map(sum, zip(*(_at(own[fold], cut) for fold, cut in by_fold.items()), strict=True))
        )
        short = None if threshold is None else _shortest(threshold, whole, _ROUNDING * held_out)
        cutoffs[model] = Cutoff(threshold, short, tuned, logged.get(model), held_out, by_fold)
    return cutoffs


def _logged(tally: Tally, code: int) -> dict[str, Confusion]:
    table = class_table(tally, ["model"]).drop_nulls("tp")
    totals = table.group_by("model").agg(pl.col("support").sum())
    logged = {model: Confusion(0, 0, 0, total) for model, total in totals.iter_rows()}
    rows = table.filter(label=code).select("model", *Confusion._fields).iter_rows()
    return logged | {model: Confusion(*counts) for model, *counts in rows}


def beats_logged(goal: Goal, cutoff: Cutoff, standard_errors: float = 0, unit: float = 1) -> bool:
    """Whether moving the cut-off gains more than so many standard errors of the cases that change sides.

    `unit` is what one independent case adds to the counts.
    """
    old, new = cutoff.logged, cutoff.tuned
    if old is None or cutoff.threshold is None:
        return cutoff.threshold is not None
    halfway = old._replace(tp=new.tp, fn=new.fn)
    before, between, after = goal.merit_of(old, halfway, new)
    if not (standard_errors and all(map(math.isfinite, (before, between, after)))):
        return after > before + 1e-14
    steps = ((between - before, new.tp - old.tp), (after - between, new.fp - old.fp))
    return after - before > standard_errors * math.sqrt(
        unit * sum(gain**2 / abs(moved) for gain, moved in steps if moved)
    )


def best_threshold(tally: Tally, goal: Goal) -> pl.DataFrame:
    rows: list[tuple[object, ...]] = []
    for model, cutoff in choose_cutoffs(tally, goal).items():
        if cutoff.threshold is None:
            warn(f"No cut-off of {model!r} meets the goal, so its row is null. Ask for less.")
            rows.append((model, None, None, None, None, None, cutoff.held_out))
        elif cutoff.held_out and cutoff.logged and goal.measure and not beats_logged(goal, cutoff):
            rows.append((model, None, *cutoff.logged, True))
        else:
            rows.append((model, cutoff.threshold, *cutoff.tuned, cutoff.held_out))
    counts = dict.fromkeys(Confusion._fields, pl.Float64 if tally.settings.weight else pl.Int64)
    return pl.DataFrame(
        rows, {"model": pl.String, "threshold": pl.Float64, **counts, "held_out": pl.Boolean}, orient="row"
    )
