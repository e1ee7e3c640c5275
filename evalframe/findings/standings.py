"""The order of the models, each at the better of its logged cut-off and its best one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evalframe.counting.tally import Tally
from evalframe.errors import InputError, argument, listing
from evalframe.findings.criteria import Criteria
from evalframe.findings.profile import profiles, title
from evalframe.inference.cutoffs import Cutoff, Goal, beats_logged, choose_cutoffs
from evalframe.inference.retuning import can_retune, retuned
from evalframe.language import say
from evalframe.metrics.measures import Measure, cost_measure, for_groups, measure
from evalframe.metrics.ranking import Ranking, Side, rankings
from evalframe.metrics.scores import score_value
from evalframe.metrics.tables import by_model

Values = Mapping[str, float | None]
MATERIAL_GAIN = 0.03
"""A cut-off moves only to close at least this share of the gap to a perfect result."""


@dataclass(frozen=True)
class Standings:
    measure: Measure
    miss_cost: float | None
    logged: Tally
    tally: Tally
    """With the `moved` models at their new cut-offs, so that every model has predictions."""
    goal: Measure
    """What the cut-offs were chosen for."""
    cutoffs: dict[str, Cutoff]
    moved: dict[str, Cutoff]

    @property
    def values(self) -> Values:
        return by_model(self.logged if self.measure.uses_scores else self.tally, self.measure)

    @property
    def scale(self) -> float:
        """Turns a cost per case into a total, if the models have as many cases; otherwise 1."""
        totals = [profile.total for profile in profiles(self.logged).values()]
        return totals[0] if self.miss_cost and math.isclose(min(totals), max(totals)) else 1

    @property
    def title(self) -> str:
        """Of the ranking metric, times `scale`."""
        return title(self.measure) if self.scale == 1 else say("total_cost")

    def scaled(self, value: float | None) -> float | None:
        return None if value is None else value * self.scale

    @property
    def order(self) -> list[str]:
        return ranked(self.values, self.measure)

    @property
    def leader(self) -> str:
        return self.order[0]

    @property
    def logged_leader(self) -> str | None:
        """The model that would lead if no cut-off moved, when that is another one."""
        best = winners(by_model(self.logged, self.measure), self.measure)
        return best[0] if best and self.leader not in best and not self.logged.unpredicted else None

    @property
    def most_accurate(self) -> str | None:
        """As logged; of several, the one that ranks highest."""
        best = winners(by_model(self.logged, measure("accuracy")), measure("accuracy"))
        return min(best, key=self.order.index, default=None)

    def majority_value(self, model: str) -> float | None:
        """The ranking metric for always answering the commonest class, or giving every case one score."""
        tally = self.tally
        if self.measure.uses_scores:
            by_class = dict(rankings(self.logged, ["model"]))[(model,)]
            return score_value(
                self.logged, self.measure, model, {code: _flat(each) for code, each in by_class.items()}
            )
        guess = pl.lit(profiles(tally)[model].commonest.code, pl.Int32)
        cells = tally.cells.filter(model=model).with_columns(prediction=guess)
        return by_model(replace(tally, cells=cells), self.measure)[model]


def _flat(ranking: Ranking) -> Ranking:
    share = np.array([ranking.per_case(ranking.positives.total) or 0.0])
    sides = (ranking.positives, ranking.negatives)
    return Ranking(*(Side(share, {"n": np.array([side.total])}) if side.total else side for side in sides))


def ranked(values: Values, by: Measure) -> list[str]:
    """Best first, undefined last. Rounding keeps float dust from breaking a tie."""
    return sorted(
        values,
        key=lambda model: (1, 0.0) if (value := values[model]) is None else (0, round(-by.sign * value, 13)),
    )


def winners(values: Values, by: Measure) -> list[str]:
    order = ranked(values, by)
    best = values[order[0]]
    return [
        model
        for model in order
        if best is not None and (value := values[model]) is not None and abs(value - best) < 1e-13
    ]


def standings(tally: Tally, criteria: Criteria) -> Standings:
    by = _ranking_measure(tally, criteria.rank_by, criteria.miss_cost)
    return tally.cached(("standings", criteria), lambda: _standings(tally, by, criteria.miss_cost))


def _ranking_measure(tally: Tally, rank_by: str | None, miss_cost: float | None) -> Measure:
    if miss_cost is None:
        return for_groups(tally, [rank_by or ("average_precision" if tally.unpredicted else "macro_f1")])[0]
    cost = cost_measure(miss_cost)
    if tally.positive is None:
        raise InputError(
            f"{argument('miss_cost')} prices the misses of one class. Name it with {argument('positive')}: "
            f"one of {listing(tally.classes)}."
        )
    return cost


def _standings(tally: Tally, by: Measure, miss_cost: float | None) -> Standings:
    goal = Goal(measure("macro_f1") if by.uses_scores else by)
    assert goal.measure
    cutoffs = choose_cutoffs(tally, goal) if can_retune(tally) else {}
    moved = {
        model: cutoff
        for model, cutoff in cutoffs.items()
        if model in tally.unpredicted
        or (not by.uses_scores and is_worth_moving(tally, goal.measure, model, cutoff))
    }
    return Standings(by, miss_cost, tally, retuned(tally, moved), goal.measure, cutoffs, moved)


def is_worth_moving(tally: Tally, goal: Measure, model: str, cutoff: Cutoff) -> bool:
    """A gain measured on the rows that chose the cut-off flatters, so it must be clearer."""
    own, unit = tally.cells.filter(model=model), float(profiles(tally)[model].repeats)
    if tally.settings.weight:
        unit *= float(own["weight_sq"].sum()) / (float(own["weight"].sum()) or 1)
    sorts_cases = (
        cutoff.threshold is not None
        and np.isfinite(cutoff.threshold)
        and cutoff.tuned.tn + cutoff.tuned.fn > 0
    )
    if cutoff.logged:
        before, after = Goal(goal).merit_of(cutoff.logged, cutoff.tuned)
        perfect = max(goal.sign * end for end in goal.metric.range)
        if after - before < MATERIAL_GAIN * (perfect - before):
            return False
    return bool(sorts_cases) and beats_logged(Goal(goal), cutoff, 1 if cutoff.held_out else 2, unit)
