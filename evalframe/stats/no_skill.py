"""Skill: whether a model's output goes with the truth beyond chance."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from evalframe.counts.design import effective_size
from evalframe.metrics.draws import of_two_classes
from evalframe.metrics.measures import Measure, measure
from evalframe.stats.answers import Skill
from evalframe.stats.groups import ModelCases
from evalframe.stats.methods.binomial import fisher_greater
from evalframe.stats.statistics.labels import LabelStatistic
from evalframe.stats.statistics.roc_auc import RocAuc
from evalframe.tasks.task import OF_CASES


def find_skill(cases: ModelCases, of_scores: bool, of_one_class: bool, alpha: float) -> Skill:
    """Test a model's predictions, or its scores, for association with the truth. `alpha` is two-sided.

    `of_one_class` asks about the positive class, which borrows no skill from the others.
    """
    if not of_scores:
        return _of_predictions(cases, of_one_class, alpha)
    by = measure("roc_auc" if of_one_class or cases.tally.settings.score == "single" else "macro_roc_auc")
    auc = RocAuc.of(cases, by)
    value = auc.value_on(cases.rankings)
    skill = Skill(by, 0.5 if value is None else value, 0.5, auc.beats_chance(1 - alpha))
    if by.average and not skill.is_shown:
        # With a few cases a class, the classes' intervals are too wide to show what the predictions can.
        return replace(skill, is_shown=_of_predictions(cases, of_one_class, alpha).is_shown)
    return skill


def _of_predictions(cases: ModelCases, of_one_class: bool, alpha: float) -> Skill:
    """With two classes, or for one against the rest, this is Fisher's test.

    With more, half of `alpha` goes to that test of each class, which finds skill on one rare class. The other
    half goes to a bootstrap of the mean over the classes, which finds a little skill on each of many.
    """
    sample, task = cases.predictions.sample, cases.tally.task
    classes = int(np.count_nonzero(sample.support))
    is_binary = task.is_binary(classes)
    by = measure("youden" if of_one_class and not is_binary else task.skill_metric)
    statistic = LabelStatistic.of(cases, by)
    if not task.has_classes:
        return Skill(by, statistic.value or 0, 0, True)
    if is_binary:
        is_shown = bool(_classes_with_skill(cases, alpha / (1 if sample.is_mirrored else 2)))
    elif of_one_class:
        is_shown = cases.tally.positive_code in _classes_with_skill(cases, alpha)
    else:
        is_shown = bool(_classes_with_skill(cases, alpha / 2 / max(classes, 1))) or statistic.beats_dummy(
            1 - alpha / 2
        )
    return Skill(by, statistic.value or 0, statistic.dummy_value() or 0, is_shown)


def _classes_with_skill(cases: ModelCases, alpha: float) -> list[int]:
    """The classes that pass Fisher's test against the rest, on effective counts."""
    sample, level = cases.predictions.sample, 1 - alpha
    (tp, fp, fn), squares = sample.counts()[0, :3], sample.mass * sample.unit
    of_class = sample.by_class(squares)
    if sample.strata:
        # It was the answers that were sampled, so they take the place of the classes.
        fp, fn, of_class = fn, fp, sample.counters[0](squares[None])[0, :2].sum(axis=0)
    masses = np.array([tp + fn, sample.mass.sum() - tp - fn])
    with np.errstate(divide="ignore", invalid="ignore"):
        # The class and the rest each keep their rate of flags, on their own effective size.
        scale = np.nan_to_num(
            effective_size(masses, np.array([of_class, squares.sum() - of_class])) / masses, posinf=0
        )
    effects = cases.predictions.class_design_effects(measure("youden"))
    own, rest = scale.clip(0) / [each.at(level) for each in effects]
    p_values = 2 * fisher_greater(tp * own, fp * rest, fn * own, (masses[1] - fp).clip(0) * rest)
    return [
        int(sample.codes[at])
        for at in np.flatnonzero(p_values < alpha)
        if effects[at].corrected_p(float(p_values[at]), level) < alpha
    ]


@lru_cache(maxsize=64)
def is_one_sided(by: Measure) -> bool:
    """Whether flagging everything, or next to nothing, would win a metric, as with recall and precision."""
    if by.uses_scores or by.sums == OF_CASES:
        return False
    perfect, *flawed = of_two_classes(by, *np.array([[2, 0, 0, 2], [2, 1, 0, 1], [1, 0, 1, 2]]).T)
    if by.average in ("macro", "weighted"):
        constant = of_two_classes(
            Measure(by.metric.name, by.metric), *np.array([[0, 0, 1, 1], [1, 1, 0, 0]]).T
        )
        return bool(np.isnan(constant).any())
    return bool(np.isnan(perfect) or np.isclose(flawed, perfect).any())
