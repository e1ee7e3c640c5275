"""The order of the models, each at the better of its logged cut-off and its best one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from evalframe.decisions.criteria import Criteria
from evalframe.decisions.profile import profiles
from evalframe.errors import InputError, UsageError, argument, listing, quoted, suggested
from evalframe.language.phrase import Phrase
from evalframe.metrics.curves import positive_code
from evalframe.metrics.measures import Measure, cost_of, for_groups, measure
from evalframe.metrics.tables import by_model
from evalframe.stats.answers import TOLERANCE, Estimate, Skill
from evalframe.stats.evidence import Confusion, Cutoff, Evidence, Goal, Look, evidence_of, is_one_sided
from evalframe.tasks.tally import Tally
from evalframe.tasks.task import Task
from evalframe.utils.parallel import in_parallel

Values = Mapping[str, float | None]
MATERIAL_GAIN = 0.03
"""A cut-off moves only to close at least this share of the gap to a perfect result."""
_LEAST_MARGIN = 1e-12


@dataclass(frozen=True)
class Leaderboard:
    """The models in order of the ranking metric, and the cut-offs at which they were ranked."""

    criteria: Criteria
    measure: Measure
    """The ranking metric."""
    logged: Tally
    """The tally with the predictions as they were logged."""
    tally: Tally
    """The tally with the `moved` models at their new cut-offs, in which every model has predictions."""
    goal: Measure
    """The metric that the cut-offs were tuned for."""
    tunes: bool
    better: dict[str, Cutoff]
    """Cut-offs that are clearly better than the logged ones."""
    moved: dict[str, Cutoff]
    """The cut-offs that the ranking uses in place of the logged predictions."""

    look: Look

    @property
    def task(self) -> Task:
        return self.logged.task

    @cached_property
    def evidence(self) -> Evidence:
        """The evidence that the ranking rests on."""
        return evidence_of(self.logged if self.measure.uses_scores else self.tally, self.look)

    @property
    def logged_evidence(self) -> Evidence:
        """The evidence about the predictions as they were logged."""
        return evidence_of(self.logged, self.look)

    def skill(self, model: str) -> Skill:
        """A tuned cut-off can find skill in noise, so such a model is tested on its scores."""
        of_scores = self.measure.uses_scores or model in self.moved or model in self.logged.unpredicted
        return self.logged_evidence.skill(model, of_scores, self.measure.is_of_one_class)

    @cached_property
    def eligible(self) -> Values:
        """The values of the models that may lead: those with skill or, if none has any, all."""
        skills = zip(self.values.items(), in_parallel(self.skill, self.values), strict=True)
        return {model: value for (model, value), skill in skills if skill.is_shown} or self.values

    @property
    def values(self) -> Values:
        """Each model's value of the ranking metric."""
        return by_model(self.evidence.tally, self.measure)

    def shares_only_some(self, pair: tuple[str, str]) -> bool:
        """Whether the models are paired on fewer examples than one of them answered."""
        shared = self.evidence.shared_rows(pair)
        return bool(shared) and any(profiles(self.logged)[model].n != shared for model in pair)

    @property
    def is_on_shared_cases(self) -> bool:
        """Whether the leader and the runner-up are ranked on fewer cases than one of them has."""
        return bool(self.rivals) and self.shares_only_some((self.leader, self.rivals[0]))

    @cached_property
    def order(self) -> list[str]:
        """The models, best first, with those that are not eligible last.

        One that beats the leader on their shared examples takes its place.
        """
        order = ranked(self.eligible, self.measure)
        if len(tied := winners(self.eligible, self.measure)) > 1:
            order[: len(tied)] = sorted(tied, key=self._merits, reverse=True)
        leader = order[0]
        for rival in order[1:]:
            if self.shares_only_some((leader, rival)):
                test = self.evidence.lead((leader, rival), self.measure)
                if test.sides and (test.value or 0) * self.measure.sign < -TOLERANCE:
                    leader = rival
        return list(dict.fromkeys([leader, *order, *ranked(self.values, self.measure)]))

    @property
    def rivals(self) -> list[str]:
        """The eligible models behind the leader."""
        return self.order[1 : len(self.eligible)]

    def estimate(self, of: Measure) -> Estimate:
        """The leader's value of a measure, with an interval that allows for its having been picked."""
        return self.evidence.leader_estimate([self.leader, *self.rivals], self.measure, of)

    def _merits(self, model: str) -> tuple[list[float], list[tuple[float, ...]]]:
        """A sort key by which the best tested of tied models leads, and then counts decide, and not names."""
        counts = sorted(
            (each.support, round(each.tp, 6), -round(each.fp, 6))
            for each in profiles(self.tally)[model].classes
        )
        return sorted(round(cases, 6) for cases in self.evidence.cases_by_class(model).values()), [*counts]

    @property
    def leader(self) -> str:
        return self.order[0]

    @cached_property
    def scale(self) -> float:
        """The factor that turns a cost per case into a total, or 1 if the models' sizes differ."""
        if not self.criteria.miss_cost or any(
            self.shares_only_some((self.leader, each)) for each in self.order[1:]
        ):
            return 1
        totals = [profile.total for profile in profiles(self.logged).values()]
        return totals[0] if math.isclose(min(totals), max(totals)) else 1

    @property
    def has_scale(self) -> bool:
        """Whether a gap of a given size means much the same at any value, as it does not for a cost."""
        return not self.criteria.miss_cost and self.measure.metric.range[1] <= 2

    @property
    def title(self) -> Phrase:
        """The title of the ranking metric once it is multiplied by `scale`."""
        return self.measure.title if self.scale == 1 else Phrase("total_cost")

    def scaled(self, value: float | None) -> float | None:
        return None if value is None else value * self.scale

    def remarks(self, *models: str) -> list[Phrase | str]:
        """For models named in one sentence, a note of each one's cut-off. All are empty if none has moved."""
        if self.measure.uses_scores or not self.moved.keys() & set(models):
            return [""] * len(models)
        cuts = (self.moved.get(model) for model in models)
        texts = (Phrase("remark.cutoff", cut=cut.short) if cut else Phrase("remark.logged") for cut in cuts)
        return [Phrase("remark", text=text) for text in texts]

    @property
    def logged_leader(self) -> str | None:
        """The model that would lead if no cut-off moved, when that is another one."""
        logged = by_model(self.logged, self.measure)
        best = winners({model: logged[model] for model in self.eligible}, self.measure)
        has_moved = self.moved and not self.logged.unpredicted
        return best[0] if has_moved and best and self.leader not in best else None

    @property
    def most_accurate(self) -> str | None:
        """The model with the highest accuracy as logged. Of several, the one that ranks highest."""
        best = winners(by_model(self.logged, measure("accuracy")), measure("accuracy"))
        return min(best, key=self.order.index, default=None)


def ranked(values: Values, by: Measure) -> list[str]:
    """Sort models from best to worst, with undefined values last. Rounding error breaks no tie."""
    return sorted(
        values,
        key=lambda model: (1, 0.0) if (value := values[model]) is None else (0, round(-by.sign * value, 13)),
    )


def winners(values: Values, by: Measure) -> list[str]:
    """The models that share the best value."""
    order = ranked(values, by)
    best = values[order[0]]
    return [
        model
        for model in order
        if best is not None and (value := values[model]) is not None and abs(value - best) < TOLERANCE
    ]


def on_true_classes(tally: Tally, by: Measure) -> Measure:
    """Average over the true classes alone if a model predicts others, so that those cost no whole class."""
    return by.of_true_classes if any(each.outside_answers for each in profiles(tally).values()) else by


def rank_models(tally: Tally, criteria: Criteria) -> Leaderboard:
    """Choose the ranking metric, and move the cut-offs that are clearly worth moving."""
    by, evidence = _ranking_measure(tally, criteria), evidence_of(tally)
    look, tunes = Look.at(tally, tally.models, criteria.planned_cases), _may_tune(evidence, by, criteria.tune)
    goal = measure("macro_f1") if by.uses_scores or (is_one_sided(by) and not criteria.tune) else by
    cutoffs = evidence.cutoffs(Goal(goal)) if tunes or (tally.unpredicted and evidence.can_retune) else {}
    better = {
        model: cutoff
        for model, cutoff in cutoffs.items()
        if tunes and cutoff.logged and _is_worth_moving(evidence, goal, model, cutoff)
    }
    applied = better if criteria.tune or not by.uses_scores else {}
    moved = {
        model: cutoff for model, cutoff in cutoffs.items() if model in tally.unpredicted or model in applied
    }
    return Leaderboard(
        criteria, by, tally, evidence.at_cutoffs(moved).tally, goal, tunes, better, moved, look
    )


def _ranking_measure(tally: Tally, criteria: Criteria) -> Measure:
    if criteria.miss_cost is None:
        (by,) = for_groups(tally, [criteria.rank_by or usual_metric(tally)])
    else:
        by = cost_of(tally, criteria.miss_cost)
    check_margin(by, criteria.margin or 0)
    _check_it_can_rank(tally, by)
    return on_true_classes(tally, by)


def _check_it_can_rank(tally: Tally, by: Measure) -> None:
    if by.top and by.top >= len(tally.scored):
        raise InputError(
            f"With {len(tally.scored)} classes, {by.name} is 1 for any model. Rank by a smaller k."
        )
    if by.operating_point and all(value is None for value in by_model(tally, by).values()):
        raise InputError(
            f"No cut-off of any model meets the goal of {by.name} on these cases, or they lack a class. "
            "Lower the goal: `thresholds` lists what each cut-off gives."
        )
    if by.metric.range[1] == math.inf and not by.uses_scores and not tally.unpredicted:
        values = by_model(tally, on_true_classes(tally, by))
        if 0 < len(lacking := [model for model, value in values.items() if value is None]) < len(values):
            raise InputError(
                f"{by.name} divides by 0 for {listing(lacking, 3)}, which may well be the best or the worst. "
                "Rank by a metric that every model has, such as youden or f1."
            )


def usual_metric(tally: Tally) -> str:
    """The default ranking metric. Macro F1 cannot see labels that no case has, so it may be micro F1."""
    if tally.task.one_vs_rest and any(each.invents_tags for each in profiles(tally).values()):
        return "micro_f1"
    return "average_precision" if tally.unpredicted else tally.task.ranking_metric


def check_margin(by: Measure, margin: float) -> None:
    """Refuse a margin that is within rounding error, or wider than the metric's range."""
    low, high = by.metric.range
    if 0 < margin < _LEAST_MARGIN:
        raise UsageError(
            f"{argument('margin', margin)} is within rounding error. Give {_LEAST_MARGIN} or more."
        )
    if margin >= high - low:
        raise UsageError(
            f"{argument('margin', margin)} is in the units of {by.metric.title}, which runs from "
            f"{low:g} to {high:g}. One point is 0.01."
        )


def _may_tune(evidence: Evidence, by: Measure, tune: bool | None) -> bool:
    tally = evidence.tally
    if tally.unlabelled is not None:
        return False
    if tune is None:
        # A cut-off answers every case, so it would overrule an abstention.
        abstains = any(each.abstained for profile in profiles(tally).values() for each in profile.classes)
        is_fixed = any(map(tally.settings.has_threshold, tally.models))
        return evidence.can_retune and not (is_fixed or abstains or is_one_sided(by))
    if tune and not evidence.can_retune:
        tally.task.require("tune")
        positive_code(tally, argument("tune", True))
        raise InputError(
            f"{argument('tune', True)} moves a cut-off between two classes, and this log has "
            f"{quoted(tally.classes)}. Leave it out."
        )
    if not tune and tally.unpredicted and not by.uses_scores:
        raise InputError(
            f"{argument('tune', False)} judges the logged predictions, and "
            f"{listing(sorted(tally.unpredicted))} logged only scores. Cut them with "
            f"{argument('threshold')}, or use {suggested('rank_by', 'average_precision')}."
        )
    return tune


def _is_worth_moving(evidence: Evidence, goal: Measure, model: str, cutoff: Cutoff) -> bool:
    assert cutoff.logged
    if (
        cutoff.threshold is None
        or not math.isfinite(cutoff.threshold)
        or not cutoff.tuned.tn + cutoff.tuned.fn
    ):
        return False
    before, after = Goal(goal).merit_of(cutoff.logged, cutoff.tuned)
    tp, fp, fn, tn = cutoff.logged
    (perfect,) = Goal(goal).merit_of(Confusion(tp + fn, 0, 0, fp + tn))
    return not after - before < MATERIAL_GAIN * (perfect - before) and evidence.gains_by_moving(
        model, cutoff, goal
    )
