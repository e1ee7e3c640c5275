"""Is a model shown to beat every dummy classifier, which is one that ignores its input?"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from evalframe.metrics.draws import of_two_classes
from evalframe.metrics.measures import Measure, measure
from evalframe.stats.answers import ALPHA, Skill
from evalframe.stats.groups import ModelCases
from evalframe.stats.statistics.choice import statistic_of
from evalframe.stats.statistics.roc_auc import RocAuc
from evalframe.tasks.task import OF_CASES


def find_skill(cases: ModelCases, by: Measure, is_tuned: bool) -> Skill:
    """Test a model against the best dummy classifier, on `by` if that can show skill.

    A model judged on its scores, or at a tuned threshold, must also rank the cases better than chance,
    since tuning can find skill in noise. The level is Bonferroni's, over the models.
    """
    level = 1 - ALPHA / len(cases.tally.models)
    if is_one_sided(by):
        by = measure(cases.tally.task.skill_metric(by.is_of_one_class))
    skill = statistic_of(cases, by).against_dummy(level)
    if skill and not (skill.is_shown and (is_tuned or by.uses_scores)):
        return skill
    ranking = _of_ranking(cases, level)
    return skill if skill and ranking.is_shown else ranking


def _of_ranking(cases: ModelCases, level: float) -> Skill:
    """Test whether ROC AUC is above a half."""
    by = measure("roc_auc" if cases.tally.settings.score == "single" else "macro_roc_auc")
    auc = RocAuc.of(cases, by).estimate(level)
    skill = Skill(by, auc.value or 0.5, 0.5, None, (auc.lower or 0) > 0.5)
    if by.average and not skill.is_shown:
        # With a few cases a class, the classes' intervals are too wide to show what the predictions can.
        of_labels = statistic_of(cases, measure(cases.tally.task.skill_metric())).against_dummy(level)
        return replace(skill, is_shown=bool(of_labels and of_labels.is_shown))
    return skill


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
