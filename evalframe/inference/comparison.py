"""Is one model better than another? Tests on paired examples, on folds, or unpaired."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from evalframe import progress
from evalframe.counting.raw import answer_column
from evalframe.counting.tally import By, Tally
from evalframe.errors import InputError, UsageError, argument
from evalframe.inference import delong, formulas
from evalframe.inference.formulas import Test, untestable
from evalframe.inference.intervals import Found, check_level, find_intervals, proportions
from evalframe.inference.resampling import Draws, resample, swap_test
from evalframe.inference.samples import Sample, partition
from evalframe.metrics.measures import Measure, Names, for_groups
from evalframe.metrics.presenting import presented
from evalframe.metrics.ranking import Group
from evalframe.metrics.tables import fold_keys, metric_table, require_model

METHODS = ("auto", "examples", "folds")
Pair = tuple[str, str]
"""A model and its baseline."""


class Comparer:
    """Tests pairs of models on some measures, within each group of `slices`."""

    def __init__(
        self,
        tally: Tally,
        measures: Sequence[Measure],
        slices: Sequence[str] = (),
        level: float = 0.95,
        seed: int = 0,
    ) -> None:
        self._tally, self._measures, self._level, self._seed = tally, list(measures), level, seed
        self._slices, self._keys = list(slices), ["model", *slices]
        self._draws: dict[Group, Draws] = {}

    def tests(self, pair: Pair, group: Group = (), method: str = "auto") -> list[Test]:
        """A test for each measure: the best that the log allows, or the one asked for."""
        tests: list[Test | None] = [None] * len(self._measures)
        if method != "folds":
            tests = self.on_examples(pair, group)
        if method != "examples" and None in tests:
            tests = [
                test or self.on_folds(pair, each, group)
                for test, each in zip(tests, self._measures, strict=True)
            ]
        return [
            test or self.unpaired(pair, each, group) for test, each in zip(tests, self._measures, strict=True)
        ]

    def on_examples(self, pair: Pair, group: Group = ()) -> list[Test | None]:
        tally, answers = self._tally, [answer_column(model) for model in pair]
        joint = self._joints.get(group)
        if joint is None or not set(answers) <= set(joint.columns):
            return [None] * len(self._measures)
        joint = joint.drop_nulls(answers)
        if not joint[tally.mass].sum():
            return [None] * len(self._measures)
        labelled = [each for each in self._measures if not each.uses_scores]
        tests: dict[Measure, Test | None] = {}
        if labelled and not tally.unpredicted.intersection(pair):
            tests |= zip(
                labelled, self._on_joint_cells(Sample.of(tally, joint, answers), labelled), strict=True
            )
        for each in self._measures:
            if each.uses_scores:
                tests[each] = delong.paired_test(tally, each, joint, pair, self._level)
        return [tests.get(each) for each in self._measures]

    def _on_joint_cells(self, sample: Sample, measures: list[Measure]) -> list[Test]:
        draws = resample(sample, measures, np.random.default_rng(self._seed))
        p_values = swap_test(sample, measures, np.random.default_rng(self._seed))
        tests = []
        for at, each in enumerate(measures):
            p_value, method = float(p_values[at]), "swap test on paired examples"
            if each.name == "accuracy" and not self._tally.settings.weight:
                first, second = (answer == sample.truth for answer in sample.answers)
                alone = (round(sample.size[rows].sum()) for rows in (first & ~second, second & ~first))
                p_value, method = formulas.mcnemar(*alone), "McNemar's exact test on paired examples"
            if np.isnan(difference := float(draws.estimate[at])):
                tests.append(untestable("undefined for one of the models", n=sample.n))
            else:
                tests.append(Test(difference, *draws.interval(at, self._level), p_value, method, sample.n))
        return tests

    def fold_values(self, model: str, measure: Measure, group: Group = ()) -> dict[Group, float | None]:
        table = self._by_fold.get((model, *group))
        if table is None:
            return {}
        return dict(zip(table.select(fold_keys(self._tally)).iter_rows(), table[measure.name], strict=True))

    def on_folds(self, pair: Pair, measure: Measure, group: Group = ()) -> Test | None:
        ours, theirs = (self.fold_values(model, measure, group) for model in pair)
        shared = [fold for fold in ours if fold in theirs and fold[-1] is not None]
        values = [(ours[fold], theirs[fold]) for fold in shared]
        differences = [one - other for one, other in values if one is not None and other is not None]
        folds_a_repeat = len(shared) / max(len({fold[:-1] for fold in shared}), 1)
        return formulas.nadeau_bengio(differences, folds_a_repeat, self._level)

    def unpaired(self, pair: Pair, measure: Measure, group: Group = (), one_sided: bool = False) -> Test:
        """With `one_sided`, the p-value is for the model being worse than its baseline."""
        tally, groups = self._tally, [(model, *group) for model in pair]
        values = [self._values[each][measure.name] for each in groups]
        if None in values:
            return untestable("undefined for one of the models")
        if measure.uses_scores or measure in self._closed_form:
            first, second = (self._intervals[each, measure.name] for each in groups)
            test = formulas.from_two_intervals(first, second, self._level, "unpaired z-test")
            if measure in self._closed_form:
                counts = tally.cached(
                    ("proportions", measure, *self._keys), lambda: proportions(tally, self._keys, measure)
                )
                hits, trials = zip(*(counts[each] for each in groups), strict=True)
                side = ("less" if measure.sign > 0 else "greater") if one_sided else "two-sided"
                return test._replace(
                    p_value=formulas.fisher(hits, trials, side), method="unpaired Fisher's exact test"
                )
        elif tally.unpredicted.intersection(pair):
            return untestable("no predictions")
        else:
            draws, at = self._drawn(groups[0]).minus(self._drawn(groups[1])), self._resampled.index(measure)
            bounds = draws.interval(at, self._level)
            test = Test(values[0] - values[1], *bounds, draws.p_value(at), "unpaired bootstrap", 0)
        if one_sided and test.p_value is not None and test.difference is not None:
            return test._replace(
                p_value=test.p_value / 2 if test.difference * measure.sign < 0 else 1 - test.p_value / 2
            )
        return test

    def _drawn(self, group: Group) -> Draws:
        if group not in self._draws:
            rng = np.random.default_rng([self._seed, zlib.crc32(group[0].encode())])
            self._draws[group] = resample(Sample.of(self._tally, self._cells[group]), self._resampled, rng)
        return self._draws[group]

    @cached_property
    def _closed_form(self) -> list[Measure]:
        tally = self._tally
        return [
            each
            for each in self._measures
            if each.is_proportion and not (tally.settings.weight or tally.unpredicted)
        ]

    @cached_property
    def _resampled(self) -> list[Measure]:
        return [each for each in self._measures if not each.uses_scores and each not in self._closed_form]

    @cached_property
    def _intervals(self) -> Found:
        measures = [each for each in self._measures if each not in self._resampled]
        return find_intervals(self._tally, self._keys, measures, self._level)

    @cached_property
    def _values(self) -> dict[Group, dict[str, Any]]:
        rows = metric_table(self._tally, self._keys, self._measures).iter_rows(named=True)
        return {tuple(row[key] for key in self._keys): row for row in rows}

    @cached_property
    def _cells(self) -> dict[Group, pl.DataFrame]:
        return partition(self._tally.cells, self._keys)

    @cached_property
    def _joints(self) -> dict[Group, pl.DataFrame]:
        joint = self._tally.joint
        return (
            {}
            if joint is None or not set(self._slices) <= set(joint.columns)
            else partition(joint, self._slices)
        )

    @cached_property
    def _by_fold(self) -> dict[Group, pl.DataFrame]:
        if not (folds := fold_keys(self._tally)):
            return {}
        return partition(
            metric_table(self._tally, list(dict.fromkeys(self._keys + folds)), self._measures), self._keys
        )


def compare(
    tally: Tally, baseline: str | None, by: By, metrics: Names, method: str, level: float, seed: int
) -> pl.DataFrame:
    check_level(level, seed)
    _check_method(tally, method)
    keys, measures = tally.keys(by), for_groups(tally, metrics or None)
    if not metrics:
        measures = [each for each in measures if each.name != "majority_accuracy"]
    pairs = [(model, base) for base, model in combinations(tally.models, 2)]
    if baseline is not None:
        baseline = require_model(tally, baseline, "baseline")
        pairs = [(model, baseline) for model in tally.models if model != baseline]

    comparer = Comparer(tally, measures, list(keys)[1:], level, seed)
    groups = metric_table(tally, list(keys), []).select(list(keys))
    position = {group: at for at, group in enumerate(groups.iter_rows())}
    slices = list(dict.fromkeys(group[1:] for group in position))
    rows = []
    with progress.task("Comparing", len(slices) * len(pairs)) as advance:
        for group in slices:
            tested = {}
            for pair in pairs:
                if all((model, *group) in position for model in pair):
                    tested[pair] = comparer.tests(pair, group, method)
                advance(1)
            for at, each in enumerate(measures):
                adjusted = formulas.holm([tests[at].p_value for tests in tested.values()])
                for ((model, base), tests), p_adjusted in zip(tested.items(), adjusted, strict=True):
                    test, order = tests[at], (position[model, *group], tally.models.index(base), at)
                    rows.append((order, (base, each.name, *test[:4], p_adjusted, test.method, test.n)))
    rows.sort()
    numbers = dict.fromkeys(("difference", "lower", "upper", "p_value", "p_adjusted"), pl.Float64)
    schema = {"baseline": pl.String, "metric": pl.String, **numbers, "method": pl.String, "n": pl.Int64}
    leading = groups.select(pl.all().gather(pl.Series([order[0] for order, _ in rows], dtype=pl.UInt32)))
    return presented(
        tally, keys, leading.hstack(pl.DataFrame([row for _, row in rows], schema, orient="row"))
    )


def _check_method(tally: Tally, method: str) -> None:
    if method not in METHODS:
        raise UsageError(f"{argument('method', method)} is not a choice. Use one of {', '.join(METHODS)}.")
    if method == "folds":
        fold_keys(tally, argument("method", method))
    if method == "examples" and tally.joint is None and len(tally.models) > 1:
        cause = "Its table of joint answers passed the cap, so use 'auto'"
        if not tally.raw.pairs_dropped:
            cause = f"Name the column that identifies an example with {argument('id')}"
        raise InputError(
            f"{argument('method', method)} needs paired examples, and this log has none. {cause}."
        )
