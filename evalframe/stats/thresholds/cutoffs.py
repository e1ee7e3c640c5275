"""Choosing a decision threshold (cut-off), and cross-validating it on folds that had no say in the choice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.metrics.curves import positive_code
from evalframe.metrics.outcomes import class_table
from evalframe.metrics.ranking import Group, Ranking, Side, on_each, pooled, rankings
from evalframe.metrics.tables import fold_keys
from evalframe.stats.design.units import design_effect_of_share
from evalframe.stats.groups import cases_of
from evalframe.stats.thresholds.goals import HITS_AND_MISSES, Confusion, Floor, Goal
from evalframe.stats.thresholds.recutting import recut
from evalframe.tasks.tally import Tally

_MOST_FOLDS = 100
"""With more folds than this, several are held out at a time, since each choice costs as much as the whole
log.
"""
_RUN = 128
"""Very many cut-offs are first judged in runs of this length."""
_MOST_STARTS, _STEPS = 20, 50
"""A sure floor on precision is tested from up to so many cut-offs, with so many finer steps between two."""
_NOTHING = Ranking(Side(np.empty(0), {}), Side(np.empty(0), {}))
_ROUNDING = 0.005
"""A rounder cut-off may flag this share more cases, where the quoted counts are estimates anyway."""


@dataclass(frozen=True)
class Cutoff:
    """A model's tuned cut-off, with its confusion counts before and after."""

    threshold: float | None
    """The best on all the data: positive when `score >= threshold`. None if no cut-off meets the goal."""
    short: float | None
    """The shortest number that flags the same cases, or all but the same if the counts are held out."""
    tuned: Confusion
    logged: Confusion | None
    held_out: bool
    by_fold: dict[Group, float]
    """The cut-off behind `tuned` in each fold."""

    @property
    def is_lower(self) -> bool:
        """Whether it flags more cases than the logged predictions do."""
        return self.logged is not None and self.tuned.tp + self.tuned.fp > self.logged.tp + self.logged.fp

    def gain(self, goal: Goal) -> float:
        """How much more merit it has than the logged predictions."""
        assert self.logged
        before, after = goal.merit_of(self.logged, self.tuned)
        return after - before


def _best(goal: Goal, whole: Ranking, held_out: Sequence[Ranking] = ()) -> list[float | None]:
    """The best cut-off for `whole` or, given its folds, for all that each fold leaves."""
    choices = [_Choice(goal, whole, fold) for fold in held_out or [_NOTHING]]
    if goal.floor and goal.floor.level and not goal.floor.is_monotone:
        every = whole.thresholds()
        return [each.certified(every, goal.floor, goal.floor.level) for each in choices]
    cuts = whole.positives.scores[whole.positives.is_first][::-1]
    return [each.best(each.promising(cuts)) for each in choices]


@dataclass(frozen=True)
class _Choice:
    """The search among descending cut-offs, on the cases of `whole` that are not in `fold`."""

    goal: Goal
    whole: Ranking
    fold: Ranking

    def best(self, cuts: Array) -> float | None:
        """The cut-off with the most merit: infinity to flag nothing, or None if none meets the goal."""
        (positives, negatives), (tp, fp) = self._totals, self._counts(cuts)
        cuts, tp, fp = np.append(np.inf, cuts), np.append(0, tp), np.append(0, fp)
        gains = np.append(True, np.diff(tp) > 1e-12 * positives)
        cuts, tp, fp = cuts[gains], tp[gains], fp[gains]
        merit = self._merit(tp, fp)
        # A cut-off is pointless if the next one catches more for no more false alarms, and is no worse.
        is_pointless = (np.diff(fp) <= 1e-12 * negatives) & (merit[1:] >= merit[:-1] - self._tolerance)
        merit[:-1][is_pointless] = -np.inf
        best = merit.max()
        return float(cuts[np.argmax(merit >= best - 1e-14)]) if best > -np.inf else None

    def certified(self, cuts: Array, floor: Floor, level: float) -> float | None:
        """Of the cut-offs shown to meet a floor by Learn then Test, the highest that catches the most.

        Testing every cut-off at the full level would find one that passes by luck. So a few starts share the
        level, by Bonferroni, and from each the cut-off is lowered only for as long as it keeps passing.
        """
        (positives, negatives), (tp, fp) = self._totals, self._counts(cuts)
        # The candidates are chosen by how much they flag, which does not depend on which cases are positive.
        most = min(positives / floor.least, positives + negatives)
        count = int(np.clip(most / floor.fewest_trials(level), 1, _MOST_STARTS))
        fewest = min(floor.fewest_trials(1 - (1 - level) / count), most)
        flagged = np.linspace(fewest, most, count * _STEPS + 1) * (1 - 1e-12)
        places = np.searchsorted(tp + fp, flagged).clip(max=len(cuts) - 1)
        starts, places = np.unique(places[:-1:_STEPS]), np.unique(places)
        tp, fp = tp[places], fp[places]
        surer = replace(floor, level=1 - (1 - level) / len(starts))
        is_met = surer.is_met(tp, fp, positives - tp, negatives - fp) & (tp > 0)
        last_start, last_failure = (
            np.maximum.accumulate(np.where(each, np.arange(len(places)), -1))
            for each in (np.isin(places, starts), ~is_met)
        )
        is_shown = last_start > last_failure
        return float(cuts[places[np.argmax(tp * is_shown)]]) if is_shown.any() else None

    def promising(self, cuts: Array) -> Array:
        """Branch and bound: drop each run of cut-offs that would lose even with the catches of its end and
        the alarms of its start.
        """
        if len(cuts) < _RUN**2 // 4:
            return cuts
        edges = np.append(np.arange(0, len(cuts) - 1, _RUN), len(cuts) - 1)
        tp, fp = self._counts(cuts[edges])
        at_edges, bound = self._merit(tp, fp), self._merit(tp[1:], fp[:-1])
        ends = np.maximum(at_edges[1:], at_edges[:-1])
        # Where the bound lies under an end, the goal does not simply reward catches, and it says nothing.
        is_kept = (bound >= at_edges.max() - self._tolerance) | (bound < ends)
        runs = is_kept.repeat(np.diff(edges))
        kept: Array = cuts[np.append(runs, False) | np.append(False, runs)]
        return kept

    @property
    def _tolerance(self) -> float:
        """The rounding error of a merit that is a difference of sums of weights."""
        return 1e-12 * max(sum(self._totals), 1000)

    @property
    def _totals(self) -> tuple[float, float]:
        whole, fold = self.whole, self.fold
        return whole.positives.total - fold.positives.total, whole.negatives.total - fold.negatives.total

    def _counts(self, cuts: Array) -> tuple[Array, Array]:
        whole, fold = self.whole, self.fold
        tp = whole.positives.at_least(cuts) - fold.positives.at_least(cuts)
        return tp, whole.negatives.at_least(cuts) - fold.negatives.at_least(cuts)

    def _merit(self, tp: Array, fp: Array) -> Array:
        positives, negatives = self._totals
        return self.goal.merit(tp, fp, np.maximum(positives - tp, 0), np.maximum(negatives - fp, 0))


def _at(ranking: Ranking, threshold: float) -> Confusion:
    tp, fp = (
        side.at_least(np.array([threshold, -np.inf])).tolist()
        for side in (ranking.positives, ranking.negatives)
    )
    return Confusion(tp[0], fp[0], tp[1] - tp[0], fp[1] - fp[0])


def _shortest(threshold: float, ranking: Ranking, tolerance: float) -> float:
    """Round a cut-off down to the fewest digits that flag at most `tolerance` more cases."""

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
    """Tune each model's cut-off for a goal. With folds, each is counted at the cut-off that the others
    choose.
    """
    code = positive_code(tally, "A cut-off")
    folds: dict[str, dict[Group, Ranking]] = {model: {} for model in tally.models}
    for group, by_class in rankings(tally, ["model", *fold_keys(tally)]):
        folds[group[0]][group[1:]] = by_class[code]
    logged = _logged(tally, code)

    def of_model(group: Group, by_class: dict[int, Ranking]) -> tuple[str, Cutoff]:
        (model,) = group
        whole, own = by_class[code], folds[model]
        aim = _in_independent_cases(tally, model, goal, whole, list(own))
        (threshold,) = _best(aim, whole)
        repeats: dict[Group, list[Group]] = {}
        for fold in own:
            repeats.setdefault(fold[:-1], []).append(fold)
        held_out = all(len(members) > 1 for members in repeats.values())
        chosen: dict[Group, float | None] = dict.fromkeys(own, threshold)
        for members in repeats.values() if held_out else ():
            # Another repeat holds the same examples, so it has no say either.
            count = min(len(members), _MOST_FOLDS)
            parts = [pooled([own[fold] for fold in members[at::count]]) for at in range(count)]
            together = whole if len(repeats) == 1 else pooled(parts)
            cuts = _best(aim, together, parts)
            if None in cuts and aim != _unsure(aim):
                # What a fold leaves may be too few cases to be sure on, though the whole is not.
                spare = _best(_unsure(aim), together, parts)
                cuts = [other if cut is None else cut for cut, other in zip(cuts, spare, strict=True)]
            chosen |= zip(members, cycle(cuts), strict=False)
        by_fold = {fold: math.inf if cut is None else cut for fold, cut in chosen.items()}
        tuned = Confusion(
            *map(sum, zip(*(_at(own[fold], cut) for fold, cut in by_fold.items()), strict=True))
        )
        short = None if threshold is None else _shortest(threshold, whole, _ROUNDING * held_out)
        return model, Cutoff(threshold, short, tuned, logged.get(model), held_out, by_fold)

    return dict(on_each(tally, ["model"], of_model))


def _logged(tally: Tally, code: int) -> dict[str, Confusion]:
    table = class_table(tally, ["model"]).drop_nulls("tp")
    totals = table.group_by("model").agg(pl.col("support").sum())
    logged = {model: Confusion(0, 0, 0, total) for model, total in totals.iter_rows()}
    rows = table.filter(label=code).select("model", *Confusion._fields).iter_rows()
    return logged | {model: Confusion(*counts) for model, *counts in rows}


def _in_independent_cases(
    tally: Tally, model: str, goal: Goal, whole: Ranking, folds: Sequence[Group]
) -> Goal:
    """Give a floor with a confidence level the mass of one independent case, near where it will be met."""
    floor = goal.floor
    if floor is None or floor.level is None:
        return goal
    (near,), effect = _best(_unsure(goal), whole), 1.0
    if near is not None and not tally.design.is_independent:
        rows = recut(tally, {model: dict.fromkeys(folds, near)})
        is_positive, flagged = rows["truth"].to_numpy() == tally.positive_code, rows["flagged"].to_numpy()
        outcome = np.where(flagged, np.where(is_positive, "tp", "fp"), np.where(is_positive, "fn", "tn"))
        hit, miss = (np.isin(outcome, names) for names in HITS_AND_MISSES[floor.rate])
        design_effect = design_effect_of_share(tally.design, rows.filter(hit | miss), hit[hit | miss])
        effect = design_effect.at(2 * floor.level - 1 or 0.5)
    units = [whole.positives.unit, whole.negatives.unit] * 2
    if tally.design.strata and near is not None and tally.positive_code is not None:
        # A case on either side of the cut-off may be of the heaviest stratum that reaches there.
        weights, _, tops = cases_of(tally, model).sampled_alike(tally.positive_code)
        units = [*weights[tops >= min(near, tops.max())].max(axis=0), *weights.max(axis=0)]
    return Goal(floor=replace(floor, units=Confusion(*(effect * each for each in units))))


def _unsure(goal: Goal) -> Goal:
    return Goal(floor=replace(goal.floor, level=None)) if goal.floor else goal
