"""The test of two models on their differences over cross-validation folds."""

import math
from collections.abc import Sequence
from functools import cached_property

import polars as pl

from evalframe.counts.fast.numbering import grouped
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group
from evalframe.metrics.tables import fold_keys, metric_table
from evalframe.stats.answers import Difference, Method
from evalframe.stats.design import repeat_variance
from evalframe.stats.design.repeat_variance import Gaps
from evalframe.stats.design.serial import long_run_variance
from evalframe.stats.groups import Groups, partition
from evalframe.stats.methods.normal import nadeau_bengio, t_test
from evalframe.stats.statistics.statistic import Statistic
from evalframe.utils.cache import memoized


class FoldTests:
    """Nadeau and Bengio's corrected resampled t-test, for some measures within some groups."""

    def __init__(self, groups: Groups, measures: Sequence[Measure], level: float) -> None:
        self._groups, self._measures, self._level = groups, measures, level
        self._folds = fold_keys(groups.tally)

    def gaps(self, first: Statistic, second: Statistic) -> Gaps:
        """The difference in each fold that both models have, or None where it is undefined."""
        values = []
        for each in (first, second):
            if (table := self._by_fold.get(each.cases.group)) is None:
                return {}
            values.append(
                dict(zip(table.select(self._folds).iter_rows(), table[each.measure.name], strict=True))
            )
        ours, theirs = values
        return {
            fold: None if own is None or theirs[fold] is None else own - theirs[fold]
            for fold, own in ours.items()
            if fold in theirs and fold[-1] is not None
        }

    def test(self, first: Statistic, second: Statistic) -> Difference | None:
        """The test as published. None if the folds cannot give one."""
        return self._test(first, second, self.gaps(first, second))

    def test_of_pooled(self, first: Statistic, second: Statistic) -> Difference | None:
        """The test with repeat variance allowed for, if it speaks for the gap between the pooled values."""
        gaps = self.gaps(first, second)
        test = self._test(first, second, repeat_variance.without_copies(gaps))
        if test is None or test.lower == test.upper:
            return None
        test = repeat_variance.with_repeat_variance(test, repeat_variance.among_folds(gaps), self._level)
        ours, theirs = first.value, second.value
        return test if ours is None or theirs is None or test.holds(ours - theirs) else None

    def _test(self, first: Statistic, second: Statistic, gaps: Gaps) -> Difference | None:
        defined = [gap for gap in gaps.values() if gap is not None]
        folds = len(gaps) / max(len({fold[:-1] for fold in gaps}), 1)
        if (found := nadeau_bengio(defined, folds)) is None:
            return None
        mean, variance = found
        across_periods, cosines = self._serial_covariance(first, second)
        hidden = self._cluster_covariance(first, second) + across_periods
        error = math.sqrt(variance + hidden * folds / (folds - 1))
        bounds = t_test(mean, (error, error), min(len(defined) - 1, cosines), self._level)
        return Difference(mean, *bounds, Method.NADEAU_BENGIO, len(defined))

    def _influence_on_gap(self, first: Statistic, second: Statistic, unit: str) -> pl.DataFrame | None:
        ours, theirs, influence = _by_fold_and(first, unit), _by_fold_and(second, unit), pl.col("influence")
        if ours is None or theirs is None:
            return None
        both = pl.concat([ours, theirs.with_columns(-influence)])
        return both.group_by(*self._folds, unit).agg(influence.sum())

    def _cluster_covariance(self, first: Statistic, second: Statistic) -> float:
        """The variance that the folds' spread hides, because folds that share clusters agree too well."""
        design = self._groups.tally.design
        if not design.cluster or (gaps := self._influence_on_gap(first, second, "bucket")) is None:
            return 0
        repeat, influence = self._folds[:-1], pl.col("influence")
        crossed = gaps.group_by(*repeat, "bucket").agg(influence.sum() ** 2 - (influence**2).sum())
        # Each repeat deals the same clusters again.
        return max(float(crossed["influence"].sum()), 0) * (gaps.n_unique(repeat) if repeat else 1)

    def _serial_covariance(self, first: Statistic, second: Statistic) -> tuple[float, float]:
        """The same for folds that share periods, with its degrees of freedom."""
        design = self._groups.tally.design
        if not design.has_periods or (gaps := self._influence_on_gap(first, second, "period")) is None:
            return 0, math.inf
        repeats, crossed, df = partition(gaps, self._folds[:-1]), 0.0, math.inf
        for own in repeats.values():
            table = own.with_columns(pl.col("fold").rank("dense").fill_null(0)).pivot(
                "fold", index="period", values="influence"
            )
            if len(by_fold := table.sort("period").drop("period").fill_null(0).to_numpy()) > 1:
                together, df = long_run_variance(by_fold.sum(axis=1))
                crossed += float(together - long_run_variance(by_fold)[0].sum())
        return (crossed * len(repeats), df) if crossed > 0 else (0, math.inf)

    @cached_property
    def _by_fold(self) -> dict[Group, pl.DataFrame]:
        if not self._folds:
            return {}
        tally, keys = self._groups.tally, self._groups.keys
        return partition(metric_table(tally, list(dict.fromkeys(keys + self._folds)), self._measures), keys)


@memoized
def _by_fold_and(statistic: Statistic, unit: str) -> pl.DataFrame | None:
    """The summed `influence` of each bucket's or period's rows in each fold, if the statistic has any."""
    keys = [*fold_keys(statistic.cases.tally), unit]
    parts = [
        each.units.rows.select(*keys, weight=each.units.mass * each.values) for each in statistic.influences()
    ]
    return grouped(pl.concat(parts), keys).select(*keys, influence="weight") if parts else None
