"""Is a model shown to beat every rule that ignores its input?"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from evalframe.metrics.kinds import OF_CASES, ScoreMetric
from evalframe.metrics.measures import Measure, measure, spans_classes
from evalframe.metrics.ranking import Ranking, Side
from evalframe.metrics.scores import score_value
from evalframe.stats.answers import ALPHA, TOLERANCE
from evalframe.stats.groups import Groups
from evalframe.stats.methods.formulas import t_of
from evalframe.stats.methods.resampling import resample
from evalframe.stats.statistics.samples import of_two_classes
from evalframe.stats.statistics.scores import Scored


@dataclass(frozen=True)
class Skill:
    measure: Measure
    """What it was judged on: the ranking metric, unless that alone cannot show skill."""
    value: float
    guess: float
    """The value of the best such rule."""
    constant: int | None
    """The class that this rule always answers; None for a random answer, or one score for every case."""
    is_shown: bool

    @property
    def is_ahead(self) -> bool:
        return self.measure.sign * (self.value - self.guess) > TOLERANCE


@lru_cache(maxsize=64)
def is_one_sided(by: Measure) -> bool:
    """Whether flagging all or next to nothing would win it, as with recall and precision."""
    if by.uses_scores or by.sums == OF_CASES:
        return False
    perfect, *flawed = of_two_classes(by, *np.array([[2, 0, 0, 2], [2, 1, 0, 1], [1, 0, 1, 2]]).T)
    if by.average in ("macro", "weighted"):
        constant = of_two_classes(
            Measure(by.metric.name, by.metric), *np.array([[0, 0, 1, 1], [1, 1, 0, 0]]).T
        )
        return bool(np.isnan(constant).any())
    return bool(np.isnan(perfect) or np.isclose(flawed, perfect).any())


def majority_value(groups: Groups, model: str, by: Measure) -> float | None:
    """For always answering the commonest class, or no tag, or giving every case one score."""
    if by.top:
        sizes = np.sort(groups.tally.by_class(groups.cells[model,], groups.tally.mass))
        return float(sizes[-by.top :].sum() / sizes.sum()) if sizes.any() else None
    if by.uses_scores:
        scored = groups.scored[model,]
        return score_value(
            groups.tally, by, model, {code: _flat(each) for code, each in scored.by_class.items()}
        )
    sample = groups.rows((model,)).sample
    (value,) = sample.values([by], sample.guessed(sample.counts(), sample.dummy_classifiers()[0]))[0]
    return None if np.isnan(value) or not sample.mass.any() else float(value)


def _flat(ranking: Ranking) -> Ranking:
    share = np.array([ranking.per_case(ranking.positives.total) or 0.0])
    return Ranking(
        *(Side(share, {"n": np.array([side.total])}) if side.total else side for side, _ in ranking.sides)
    )


def of_answers(groups: Groups, model: str, by: Measure, level: float) -> Skill:
    rows = groups.rows((model,))
    by = _two_sided(groups, by) if is_one_sided(by) else by
    sample, rules = rows.sample, rows.sample.dummy_classifiers()
    guesses = sample.values([by], sample.guessed(sample.counts(), rules))[:, 0]
    best = int(np.argmax(np.nan_to_num(by.sign * guesses, nan=-np.inf).round(12)))
    lead = replace(sample, guess=rules[best])
    draws = resample(lead, [by], [design_effect := rows.design_effect(by, lead)], level, seed=0)
    is_shown = (
        by.sign * draws.estimate[0] > TOLERANCE and design_effect.tail(draws.p_value(0), level) < 1 - level
    )
    value, constant = float(sample.observed([by])[0]), sample.constant_of(rules[best])
    return Skill(by, value, float(guesses[best]), constant, bool(is_shown))


def _two_sided(groups: Groups, like: Measure) -> Measure:
    """A measure of answers that no guess can win."""
    if not groups.tally.sets:
        return measure("balanced_accuracy")
    return measure("youden" if like.is_of_one_class else "macro_youden")


def of_scores(groups: Groups, model: str, by: Measure, level: float) -> Skill:
    """Whatever the metric, the scores must also rank the cases better than chance."""
    tally, scored = groups.tally, groups.scored[model,]
    ranking = of_ranking(groups, model, level)
    value, guess = groups.values(by)[model,], majority_value(groups, model, by)
    assert isinstance(by.metric, ScoreMetric)
    if value is None or guess is None or not (by.metric.influence or by.metric.loss or by.top):
        return ranking
    is_shown = by.sign * (value - guess) > TOLERANCE
    if by.metric.loss and not tally.sets and (len(scored.by_class) == 1 or spans_classes(tally, by)):
        is_shown &= guess - value > _half_width_of_loss(scored, by.metric, level)
    elif (by.metric.influence or by.top) and not by.average:
        is_shown &= (scored.estimate(by, level).lower or 0) > guess
    return Skill(by, value, guess, None, is_shown) if ranking.is_shown or not is_shown else ranking


def _half_width_of_loss(scored: Scored, metric: ScoreMetric, level: float) -> float:
    shares = {code: each.per_case(each.positives.total) or 0.0 for code, each in scored.by_class.items()}
    variance, cases, _ = scored.loss_variance(metric, level, shares)
    return t_of(level, max(cases - 1, 1)) * math.sqrt(variance)


def of_ranking(groups: Groups, model: str, level: float) -> Skill:
    by = measure("roc_auc" if groups.tally.settings.score == "single" else "macro_roc_auc")
    auc = groups.scored[model,].estimate(by, level)
    skill = Skill(by, auc.value or 0.5, 0.5, None, (auc.lower or 0) > 0.5)
    if by.average and not skill.is_shown:
        # With a few cases a class, the classes' intervals are too wide to show what the answers can.
        return replace(skill, is_shown=of_answers(groups, model, _two_sided(groups, by), level).is_shown)
    return skill


def level_for(models: int) -> float:
    """The best of several guesses is luckier than one."""
    return 1 - ALPHA / models
