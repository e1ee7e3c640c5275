"""The release check: a non-inferiority test of a candidate against its baseline."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Literal

from evalframe.decisions.criteria import check_planned_cases
from evalframe.decisions.leaderboard import check_margin, usual_metric
from evalframe.errors import InputError, UsageError, argument, listing, suggested
from evalframe.metrics.measures import Measure, Names, for_groups, priced
from evalframe.metrics.ranking import Group
from evalframe.metrics.tables import metric_table, require_model
from evalframe.options import names_in
from evalframe.stats.answers import ALPHA, SLIGHT, TOLERANCE, Difference, SampleSize
from evalframe.stats.evidence import Confound, Look, evidence_of, significant_among
from evalframe.tasks.tally import By, Tally
from evalframe.utils import progress
from evalframe.utils.parallel import in_parallel

CheckOutcome = Literal["pass", "fail", "unsure"]


@dataclass(frozen=True)
class MetricChange:
    """The candidate minus the baseline on one metric, on the whole log or in one slice."""

    group: Group
    measure: Measure
    margin: float
    test: Difference
    outcome: CheckOutcome = "unsure"

    @property
    def sides(self) -> tuple[float | None, float | None]:
        return self.test.sides or (None, None)


@dataclass(frozen=True)
class Release:
    """The results of a release check, before their words are chosen."""

    tally: Tally
    pair: tuple[str, str]
    margin: float | dict[str, float]
    """It is as the caller gave it: one for all the metrics, or one for each."""
    keys: dict[str, str]
    """The internal keys of the slices, and their names."""
    whole: list[MetricChange]
    slices: list[MetricChange]
    confound: Confound | None
    look: Look

    @property
    def outcome(self) -> CheckOutcome:
        if any(each.outcome == "fail" for each in self.whole + self.slices):
            return "fail"
        return "pass" if all(each.outcome == "pass" for each in self.whole) else "unsure"

    def sample_size(self, as_observed: bool = False) -> SampleSize | None:
        """If the outcome is unsure, the sample size at which the candidate would pass.

        It is supposed to equal its baseline or, `as_observed`, to keep any lead that it has.
        """
        if self.outcome != "unsure" or self.confound or not all(each.margin for each in self.whole):
            return None
        evidence, tests, found = evidence_of(self.tally, self.look), len(self.whole), []
        for each in self.whole:
            lead = max(each.measure.sign * (each.test.value or 0), 0) if as_observed else 0
            found.append(evidence.sample_size_to_pass(self.pair[0], each.test, each.margin + lead, tests))
        return None if None in found else SampleSize.of_all([each for each in found if each])


def check_release(
    tally: Tally,
    candidate: object,
    baseline: object,
    metrics: Names,
    margin: float | Mapping[str, float],
    miss_cost: float | None,
    by: By,
    planned_cases: int | None,
) -> Release:
    """Test the candidate on the whole log and in each slice. A confound leaves every outcome unsure."""
    pair = require_model(tally, candidate, "candidate"), require_model(tally, baseline, "baseline")
    if pair[0] == pair[1]:
        raise UsageError(f"{pair[0]!r} is both the candidate and the baseline. Name two models.")
    check_planned_cases(planned_cases)
    margins, look = _margins(tally, pair, metrics, margin, miss_cost), Look.at(tally, pair, planned_cases)
    measures = list(margins)
    evidence, keys = (
        evidence_of(tally, look),
        {key: name for key, name in tally.keys(by).items() if key != "model"},
    )
    whole = [
        MetricChange((), *each)
        for each in zip(measures, margins.values(), evidence.changes(pair, measures), strict=True)
    ]
    slices = []
    groups = metric_table(tally.only(pair), ["model", *keys], []).drop("model", "n").unique()
    with progress.task("Checking slices", groups.height) as advance:
        every = groups.sort(list(keys), nulls_last=True).rows() if keys else []
        found = in_parallel(partial(evidence.changes, pair, measures, list(keys)), every)
        for group, tests in zip(every, found, strict=True):
            slices += [
                MetricChange(group, *each) for each in zip(measures, margins.values(), tests, strict=True)
            ]
            advance(1)
    confounds = (
        evidence.confound_of(pair, each.measure, each.test, partial(_is_overturned, each)) for each in whole
    )
    if not (confound := next(filter(None, confounds), None)):
        whole, slices = _judged(whole, ALPHA), _judged(slices, ALPHA / 2)
    return Release(
        tally,
        pair,
        dict(margin) if isinstance(margin, Mapping) else margin,
        keys,
        whole,
        slices,
        confound,
        look,
    )


def _margins(
    tally: Tally,
    pair: tuple[str, str],
    metrics: Names,
    margin: float | Mapping[str, float],
    miss_cost: float | None,
) -> dict[Measure, float]:
    """Find the measures to check, each with its margin. A mapping of margins names them too."""
    names = names_in(metrics) or (
        list(margin) if isinstance(margin, Mapping) else ["cost" if miss_cost else usual_metric(tally)]
    )
    if isinstance(margin, Mapping) and (not margin or set(margin) != set(names)):
        raise UsageError(
            f"{argument('margin')} must have one for each of {argument('metrics')}, and no other."
        )
    margins: dict[Measure, float] = {}
    for name, wanted in zip(names, priced(tally, names, miss_cost) or (), strict=True):
        (each,), own = for_groups(tally, [wanted]), margin[name] if isinstance(margin, Mapping) else margin
        if isinstance(own, bool) or not (isinstance(own, Real) and 0 <= own < math.inf):
            raise UsageError(f"{argument('margin', own)} must be a number, 0 or more, such as 0.01.")
        check_margin(each, own)
        if not (each.has_interval or tally.settings.fold):
            raise UsageError(f"{each.name} has no test for noise without folds. Check another metric.")
        if not each.uses_scores and (uncut := sorted(tally.unpredicted.intersection(pair))):
            raise InputError(
                f"{each.name} needs predictions, and {listing(uncut)} logged only scores. Cut them with "
                f"{argument('threshold')}, or check {suggested('metrics', ['average_precision'])}."
            )
        # A small slice often lacks a class, and one stray answer must not halve its average.
        margins[each.of_true_classes] = own
    return margins


def _passes(change: MetricChange, shift: float = 0) -> bool:
    worst = change.test.lower if change.measure.sign > 0 else change.test.upper
    return worst is not None and change.measure.sign * (worst - shift) > -change.margin


def _drops(change: MetricChange, shift: float = 0) -> bool:
    return change.measure.sign * ((change.test.value or 0) - shift) < -change.margin - TOLERANCE


def _is_overturned(change: MetricChange, shift: float) -> bool:
    """Whether this much of the difference, which came from the cases, decides the outcome."""
    if _passes(change):
        return abs(shift) > SLIGHT * change.margin and not _passes(change, shift)
    return _drops(change) and (not _drops(change, shift) or change.test.is_overturned_by(shift))


def _judged(changes: Sequence[MetricChange], alpha: float) -> list[MetricChange]:
    """Give each change its outcome. The p-values are two-sided, so chance gives a failure half of `alpha`."""
    fails = significant_among([each.test for each in changes], [_drops(each) for each in changes], alpha)
    return [
        replace(each, outcome="fail" if has_failed else "pass" if _passes(each) else "unsure")
        for each, has_failed in zip(changes, fails, strict=True)
    ]
