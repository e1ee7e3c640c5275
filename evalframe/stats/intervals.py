"""What range could a value have? An interval for every metric."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from evalframe.metrics.measures import Measure
from evalframe.metrics.outcomes import class_table, ready
from evalframe.metrics.ranking import Group, on_each
from evalframe.metrics.tables import class_metric_table, metric_table
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.design import repeat_variance
from evalframe.stats.design.effect import INDEPENDENT, DesignEffect, is_independent
from evalframe.stats.groups import Groups
from evalframe.stats.methods.formulas import wilson
from evalframe.stats.methods.resampling import resample
from evalframe.stats.statistics.scores import metric_of
from evalframe.tasks.tally import Tally
from evalframe.utils import progress
from evalframe.utils.parallel import in_parallel

Found = dict[tuple[Group, str], Estimate]
"""By group, which ends with the class where there is one, and by measure."""


def has_closed_form(tally: Tally, measure: Measure) -> bool:
    return measure.is_proportion and not tally.settings.weight


def find_intervals(
    groups: Groups, measures: Sequence[Measure], level: float, per_class: bool, seed: int
) -> Found:
    tally, keys = groups.tally, groups.keys
    closed = [each for each in measures if has_closed_form(tally, each)]
    scored = [each for each in measures if each.uses_scores]
    resampled = [each for each in measures if each not in closed + scored]
    found = _of_proportions(groups, closed, level, per_class)
    found |= _of_scores(groups, scored, level, per_class) if scored else {}
    found |= _of_resampling(groups, resampled, level, per_class, seed) if resampled else {}

    table = (class_metric_table if per_class else metric_table)(tally, keys, measures)
    rows = table.select([*keys, "label"] if per_class else keys).rows()
    for each in measures:
        for row, value in zip(rows, table[each.name], strict=True):
            estimate = found.get((row, each.name), Estimate.lacking(Method.NO_PREDICTIONS))
            found[row, each.name] = bounded(replace(estimate, value=value), level, each.metric.range)
    return found


def bounded(estimate: Estimate, level: float, limits: tuple[float, float]) -> Estimate:
    """Widened for seeds, around its value, and within what the metric can be."""
    if (value := estimate.value) is None:
        return Estimate.lacking(Method.UNDEFINED)
    lower, upper = repeat_variance.widened(estimate, level).bounds
    if lower is None or upper is None or np.isnan(lower):
        return Estimate.lacking(estimate.method, value)
    low, high = limits
    return replace(
        estimate,
        lower=float(max(min(lower, value), low)),
        upper=float(min(max(upper, value), high)),
    )


def proportions(
    groups: Groups, measure: Measure, per_class: bool = False
) -> dict[Group, tuple[float, float]]:
    """Hits and trials, in rows."""

    def compute() -> dict[Group, tuple[float, float]]:
        tally, keys = groups.tally, groups.keys
        table = ready(class_table(tally, keys).lazy(), tally.positive_code)
        hits, trials = measure.on(tally).hits_and_trials(per_class)
        counts = {"hits": hits, "trials": trials}
        table = table.select(*keys, "label", **counts) if per_class else table.group_by(keys).agg(**counts)
        return {row[:-2]: row[-2:] for row in table.collect(engine="in-memory").iter_rows() if row[-1]}

    return groups.tally.cached(("proportions", *groups.keys, measure, per_class), compute)


def _design_effects(
    groups: Groups, group: Group, measure: Measure, per_class: bool
) -> dict[Group, DesignEffect]:
    if not per_class:
        return {group: groups.design_effect(group, measure)}
    rows = groups.rows(group)
    return dict(
        zip(
            [(*group, int(code)) for code in rows.sample.codes],
            rows.class_design_effects(measure),
            strict=True,
        )
    )


def _of_proportions(groups: Groups, measures: list[Measure], level: float, per_class: bool) -> Found:
    found = {}
    for each in measures:
        if not (counts := proportions(groups, each, per_class)):
            continue
        known: dict[Group, DesignEffect] = {}
        for group in () if is_independent(groups.tally) else filter(groups.has_answers, groups.cells):
            known |= _design_effects(groups, group, each, per_class)
        design_effects = [known.get(row, INDEPENDENT) for row in counts]
        hits, trials = np.array(list(counts.values())).T
        bounds = wilson(hits / trials, trials / [one.effect(level) for one in design_effects], level)
        for row, lower, upper, design_effect in zip(counts, *bounds, design_effects, strict=True):
            found[row, each.name] = Estimate(None, lower, upper, Method.WILSON, design_effect)
    return found


def _of_resampling(
    groups: Groups, measures: list[Measure], level: float, per_class: bool, seed: int
) -> Found:
    def of_group(group: Group) -> Found:
        sample = groups.rows(group).sample
        rows = [(*group, int(code)) for code in sample.codes] if per_class else [group]
        wanted = [(row, each.name) for row in rows for each in measures]
        if len(sample.codes) < 2 or not sample.mass.any():
            return dict.fromkeys(wanted, Estimate.lacking(Method.ONE_CLASS))
        known = {each.name: _design_effects(groups, group, each, per_class) for each in measures}
        design_effects = [known[name][row] for row, name in wanted]
        # Each group starts from the seed, so its interval depends on its own rows alone.
        draws = resample(sample, measures, design_effects, level, seed, per_class)
        return {
            key: Estimate(None, *draws.interval(at, level), Method.RESAMPLED, design_effects[at])
            for at, key in enumerate(wanted)
        }

    found: Found = {}
    answering = list(filter(groups.has_answers, groups.cells))
    with progress.task("Resampling", len(answering)) as advance:
        for each in in_parallel(of_group, answering):
            found |= each
            advance(1)
    return found


def _of_scores(groups: Groups, measures: list[Measure], level: float, per_class: bool) -> Found:
    found: Found = {}
    every = groups.scored

    def estimate(group: Group, classes: Collection[int]) -> Found:
        if not per_class:
            return {(group, each.name): every[group].estimate(each, level) for each in measures}
        return {
            ((*group, code), each.name): every[group].of_class(metric_of(each), code, level)
            for each in measures
            if group[0] in groups.tally.probabilities or not metric_of(each).needs_probabilities
            for code in classes
        }

    for own in on_each(groups.tally, groups.keys, estimate):
        found |= own
    return found
