"""Confidence intervals for every metric."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Real

import numpy as np
import polars as pl

from evalframe import progress
from evalframe.counting.tally import By, Tally
from evalframe.errors import UsageError, argument
from evalframe.inference import delong
from evalframe.inference.formulas import Interval, wilson
from evalframe.inference.resampling import resample
from evalframe.inference.samples import Sample, partition, repeats_by_group
from evalframe.metrics.kinds import ScoreMetric
from evalframe.metrics.measures import Measure, Names, for_classes, for_groups
from evalframe.metrics.outcomes import class_table, ready
from evalframe.metrics.presenting import presented
from evalframe.metrics.ranking import Group, rankings
from evalframe.metrics.tables import class_metric_table, metric_table

RESAMPLED = "bootstrap and Dirichlet, on the cells"
_THREADS = min(pl.thread_pool_size(), 4)
_UNDEFINED = Interval(None, None, None, "none: the metric is undefined")

Found = dict[tuple[Group, str], Interval]
"""Intervals by group, which ends with the class where there is one, and by measure."""


def check_level(level: float, seed: int) -> None:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise UsageError(f"{argument('level', level)} must lie between 0 and 1, such as 0.95.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise UsageError(f"{argument('seed', seed)} must be a whole number, 0 or more.")


def intervals(tally: Tally, by: By, metrics: Names, level: float, per_class: bool, seed: int) -> pl.DataFrame:
    check_level(level, seed)
    keys, measures = tally.keys(by), (for_classes if per_class else for_groups)(tally, metrics or None)
    found = find_intervals(tally, list(keys), measures, level, per_class, seed)
    rows = class_table(tally, list(keys)) if per_class else metric_table(tally, list(keys), [])
    rows = rows.select(*keys, *["label"] * per_class)
    schema = {
        "metric": pl.String,
        "estimate": pl.Float64,
        "lower": pl.Float64,
        "upper": pl.Float64,
        "method": pl.String,
    }
    values = [(each.name, *found[group, each.name]) for group in rows.iter_rows() for each in measures]
    table = rows[np.repeat(np.arange(rows.height), len(measures))].hstack(
        pl.DataFrame(values, schema, orient="row")
    )
    return presented(tally, keys, table, ["label"])


def find_intervals(
    tally: Tally,
    keys: list[str],
    measures: Sequence[Measure],
    level: float = 0.95,
    per_class: bool = False,
    seed: int = 0,
) -> Found:
    closed = [each for each in measures if each.is_proportion and not tally.settings.weight]
    scored = [each for each in measures if each.uses_scores]
    resampled = [each for each in measures if each not in closed + scored]
    found = _of_proportions(tally, keys, closed, level, per_class)
    found |= _of_scores(tally, keys, scored, level, per_class) if scored else {}
    found |= _of_resampling(tally, keys, resampled, level, per_class, seed) if resampled else {}

    table = (class_metric_table if per_class else metric_table)(tally, keys, measures)
    groups = table.select(*keys, *["label"] * per_class).rows()
    for each in measures:
        low, high = each.metric.range
        for group, estimate in zip(groups, table[each.name], strict=True):
            _, lower, upper, method = found.get(
                (group, each.name), Interval(None, None, None, "none: no predictions")
            )
            if estimate is None:
                found[group, each.name] = _UNDEFINED
            elif lower is None or upper is None or np.isnan(lower):
                found[group, each.name] = Interval(estimate, None, None, method)
            else:
                lower, upper = max(min(lower, estimate), low), min(max(upper, estimate), high)
                found[group, each.name] = Interval(estimate, float(lower), float(upper), method)
    return found


def proportions(
    tally: Tally, keys: list[str], measure: Measure, per_class: bool = False
) -> dict[Group, tuple[float, float]]:
    """Hits and trials, counting a case once however many repeats scored it."""
    table = ready(class_table(tally, keys).lazy(), tally.positive_code)
    hits, trials = measure.hits_and_trials(per_class)
    counts = {"hits": hits, "trials": trials}
    table = table.select(*keys, "label", **counts) if per_class else table.group_by(keys).agg(**counts)
    repeats = repeats_by_group(tally, keys)
    return {
        tuple(group): (hit / repeats[tuple(group[: len(keys)])], total / repeats[tuple(group[: len(keys)])])
        for *group, hit, total in table.collect(engine="in-memory").iter_rows()
        if total
    }


def _of_proportions(
    tally: Tally, keys: list[str], measures: list[Measure], level: float, per_class: bool
) -> Found:
    found = {}
    for each in measures:
        if counts := proportions(tally, keys, each, per_class):
            hits, trials = np.array(list(counts.values())).T
            for group, lower, upper in zip(counts, *wilson(hits / trials, trials, level), strict=True):
                found[group, each.name] = Interval(None, lower, upper, "Wilson")
    return found


def _of_resampling(
    tally: Tally, keys: list[str], measures: list[Measure], level: float, per_class: bool, seed: int
) -> Found:
    def of_group(group: Group, cells: pl.DataFrame) -> Found:
        sample = Sample.of(tally, cells)
        rows = [(*group, int(code)) for code in sample.codes] if per_class else [group]
        wanted = [(row, each.name) for row in rows for each in measures]
        if len(sample.codes) < 2 or not sample.mass.any():
            return dict.fromkeys(wanted, Interval(None, None, None, "none: only one class occurs"))
        # Each group starts from the seed, so its interval depends on its own rows alone.
        draws = resample(sample, measures, np.random.default_rng(seed), per_class)
        return {key: Interval(None, *draws.interval(at, level), RESAMPLED) for at, key in enumerate(wanted)}

    found: Found = {}
    groups = partition(tally.cells.drop_nulls("prediction"), keys)
    with progress.task("Resampling", len(groups)) as advance, ThreadPoolExecutor(_THREADS) as pool:
        for each in pool.map(of_group, groups, groups.values()):
            found |= each
            advance(1)
    return found


def _of_scores(
    tally: Tally, keys: list[str], measures: list[Measure], level: float, per_class: bool
) -> Found:
    found, repeats = {}, repeats_by_group(tally, keys)
    for group, by_class in rankings(tally, keys):
        for each in measures:
            assert isinstance(each.metric, ScoreMetric)
            if not per_class:
                found[group, each.name] = delong.group_interval(
                    tally, each, group[0], by_class, repeats[group], level
                )
            elif group[0] in tally.probabilities or not each.metric.needs_probabilities:
                for code, ranking in by_class.items():
                    found[(*group, code), each.name] = delong.class_interval(
                        each.metric, ranking, repeats[group], level
                    )
    return found
