"""Check a period against a gate: a floor, a ceiling, or a change that is both large and significant."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from evalframe.decisions.profile import profiles
from evalframe.decisions.verdict import labels_needed
from evalframe.decisions.weaknesses import slice_name
from evalframe.errors import InputError, listing, quoted
from evalframe.jobs.config import Gate
from evalframe.jobs.outcome import GateResult, GateStatus
from evalframe.language import say
from evalframe.metrics.measures import Measure, for_groups
from evalframe.schema.spellings import clean, fold_case, key_of
from evalframe.stats.answers import ALPHA
from evalframe.stats.evidence import Reading, Subset, evidence_of, last_step
from evalframe.tasks.tally import Tally

NIGHTLY_ALPHA = 0.01
"""A change is tested every period, so its significance level is stricter than a single test's."""
ENOUGH_CASES, ENOUGH_EXPECTED = 10, 30
"""A slice is large if it has, or at the model's prevalence should have, this many of the gated class."""
BASELINE_PERIODS = 28
BASELINE_GAP = 7
"""A rolling baseline omits this many recent periods, once it can spare them."""
_TOLERANCE = 1e-12


class Reference(NamedTuple):
    """This is an earlier period's tally, with the factor that brings its rows to the judged period's."""

    tally: Tally
    scale: float = 1


@dataclass(frozen=True)
class PastPeriods:
    """A gate compares a period with these earlier ones, which are listed oldest first."""

    periods: Sequence[Reference] = ()
    is_rolling: bool = False
    """Whether the baseline is chosen from them by `rolling_baseline`. Otherwise it is all of them."""
    neighbours: Sequence[Reference] = ()
    """Recent periods, which show how much periods vary when the baseline is a single date."""


def rolling_baseline(readings: Sequence[Reading], by: Measure, limit: float) -> Sequence[Reading]:
    """Choose a baseline that neither a slow decline nor the time before an upgrade can lower."""
    readings = readings[last_step(readings, by, limit, BASELINE_GAP) :]
    return readings[: max(len(readings) - BASELINE_GAP, BASELINE_GAP)][-BASELINE_PERIODS:]


@dataclass
class GateResults:
    """These are the results of one gate in one period, over all models and slices."""

    checks: list[GateResult] = field(default_factory=list)
    """There is one result for each model, and one for each slice that failed."""
    slices: set[tuple[str, str]] = field(default_factory=set)
    """The slices that were judged, as a model and a name."""
    too_small: int = 0
    new: int = 0
    """The number of slices that have no baseline yet."""
    warnings: dict[str, str] = field(default_factory=dict)

    @property
    def has_failed(self) -> bool:
        """Whether the gate failed for some model or slice."""
        return any(each.failed for each in self.checks)


def check(gate: Gate, tally: Tally, past: PastPeriods) -> GateResults:
    """Check one gate for every model and slice. What cannot be judged raises, so that it never passes."""
    checker, judged = _GateChecker(gate, tally, past), GateResults()
    judged.checks += map(checker.whole, checker.models)
    subsets = list(checker.slices())
    has_past = {each.model for each in judged.checks if each.baseline is not None}
    unjudged_columns = dict.fromkeys(product(checker.models, gate.by))
    for subset in subsets:
        if (found := checker.of_slice(subset, len(subsets))) is None:
            undefined = checker.undefined(subset)
            judged.warnings |= undefined
            judged.too_small += not undefined
            continue
        judged.slices.add((found.model, found.slice_name))
        judged.checks += [found] if found.failed else []
        if found.result == "no_baseline" and found.model in has_past:
            judged.new += 1
        elif subset.name and subset.value is not None:
            unjudged_columns.pop((subset.model, subset.name), None)
    for model, name in unjudged_columns:
        judged.warnings[f"slices {name} {model}"] = say("job.no_slices", column=name, model=model)
    return judged


class _GateChecker:
    """A checker applies one gate to one period, for a model or a slice at a time."""

    def __init__(self, gate: Gate, tally: Tally, past: PastPeriods) -> None:
        self._gate, self._past = gate, past
        self._tally = focused = _focused(tally, gate.label)
        self._evidence = evidence_of(focused)
        self._measure: Measure | None = None if gate.metric == "n" else for_groups(focused, [gate.metric])[0]
        self._label = focused.positive if self._measure and self._measure.is_of_one_class else None
        self._cases = cache(self._count_cases)
        self.models = tally.models if gate.model in (None, "") else (clean(gate.model),)

    def whole(self, model: str) -> GateResult:
        """Check the gate on all of a model's rows."""
        gate, tally = self._gate, self._tally
        if model not in tally.models:
            raise InputError(say("job.gate.no_model", model=repr(model), models=listing(tally.models)))
        if (
            self._label is not None
            and gate.needs_truth
            and not profiles(tally)[model].of(tally.positive_code or 0).n
        ):
            raise InputError(
                say("job.gate.no_cases", label=repr(self._label), model=repr(model), metric=gate.metric)
            )
        if (found := self._unjudged(Subset(model))) is None:
            strata = tally.design.unlabelled_strata
            problem = say("job.gate.undefined", metric=gate.metric, model=repr(model))
            raise InputError(" ".join([problem, *map(say, labels_needed(strata) if strata else ())]))
        found = self._against_past(found, Subset(model), NIGHTLY_ALPHA)
        return replace(found, result=_limit_broken(gate, found.value) or found.result)

    def slices(self) -> Iterator[Subset]:
        """Yield the slices to check. For `n`, they include any that has stopped logging."""
        tallies = [self._tally, *(each.tally for each in self._past.periods[-1:] if self._measure is None)]
        for model in self.models:
            for name in self._gate.by:
                seen = {
                    key_of(value): value
                    for each in reversed(tallies)
                    for value in evidence_of(each).values_of(model, name)
                }
                yield from (Subset(model, name, value) for value in seen.values())

    def of_slice(self, subset: Subset, slices: int) -> GateResult | None:
        """Check the gate on one slice, with Bonferroni's correction for the number of `slices`.

        Return None if its value is undefined, or if it is too small for any result to fail.
        """
        gate, alpha = self._gate, ALPHA / slices
        if (found := self._unjudged(subset)) is None:
            return None
        found = self._against_past(found, subset, NIGHTLY_ALPHA / slices)
        limits = {"below_min": (gate.min, -1), "above_max": (gate.max, 1)}
        beyond = {
            result: self._evidence.is_beyond(subset, self._measure, limit, side, alpha)
            for result, (limit, side) in limits.items()
            if limit is not None
        }
        if (broken := _limit_broken(gate, found.value)) and beyond[broken]:
            return replace(found, result=broken)
        return None if beyond and set(beyond.values()) == {None} and not found.failed else found

    def undefined(self, subset: Subset) -> dict[str, str]:
        """Return a warning if a slice has no value although it is large enough to have one."""
        evidence, measure = self._evidence, self._measure
        if not (measure and subset.name) or evidence.estimate(subset, measure).value is not None:
            return {}
        rows, whole = (evidence.estimate(each, None).value or 0 for each in (subset, Subset(subset.model)))
        cases = self._cases(subset.model, subset.name)
        if cases.get(subset.value, 0) < ENOUGH_CASES and sum(cases.values()) * rows < ENOUGH_EXPECTED * whole:
            return {}
        words = say("job.metric_in", metric=say(measure.title), slice=slice_name(subset.name, subset.value))
        sentence = say("job.undefined", model=subset.model, metric=words, rows=round(rows))
        return {f"slices {subset.name} {subset.model} {subset.value} {measure.name}": sentence}

    def _count_cases(self, model: str, name: str) -> dict[Any, float]:
        """Count each slice's rows of the gated class, or all its rows if the gate has no class."""
        (*_, key), code = self._tally.keys([name]), self._tally.positive_code
        rates = self._evidence.hit_rates(model, None if code is None else [code], key)
        return {value: rows for value, (rows, _) in rates.items()}

    def _unjudged(self, subset: Subset) -> GateResult | None:
        gate, estimate = self._gate, self._evidence.estimate(subset, self._measure)
        if estimate.value is None:
            return None
        limits = gate.min, gate.max, gate.max_drop
        found = GateResult(
            gate.metric,
            subset.model,
            self._label,
            estimate.value,
            *estimate.bounds,
            *limits,
            None,
            None,
            "passed",
        )
        own: dict[str, Any] = {} if subset.name is None else {subset.name: _plain(subset.value)}
        return replace(found, max_change=gate.max_change, slice=own)

    def _against_past(self, found: GateResult, subset: Subset, alpha: float) -> GateResult:
        gate, measure = self._gate, self._measure
        if not gate.looks_back:
            return found
        baseline, names = self._readings(self._past.periods, subset)
        if not baseline:
            return replace(found, result="no_baseline")
        neighbours, _ = self._readings(self._past.neighbours, subset)
        limit = gate.max_drop or (gate.max_change or 0) * abs(baseline[-1].value)
        if measure and self._past.is_rolling:
            baseline = rolling_baseline(baseline, measure, max(limit, _TOLERANCE))
        if (change := self._evidence.change(subset, measure, baseline, limit, neighbours)) is None:
            return replace(found, result="no_baseline")
        gap, sign = found.value - change.baseline, measure.sign if measure else 1
        p_worse = 1 - change.p_higher if sign > 0 else change.p_higher
        p_either = 2 * min(change.p_higher, 1 - change.p_higher)
        large: dict[GateStatus, float] = {}
        if gate.max_drop is not None and -gap * sign >= max(gate.max_drop - _TOLERANCE, _TOLERANCE):
            large["dropped"] = p_worse
        if gate.max_change is not None and abs(gap) > max(gate.max_change * abs(change.baseline), _TOLERANCE):
            large["changed"] = p_either
        sure = [result for result, p_value in large.items() if p_value < alpha]
        return replace(
            found,
            baseline=change.baseline,
            p_value=p_either if gate.max_drop is None else p_worse,
            result=sure[0] if sure else "within_noise" if large else "passed",
            baseline_model=next((name for name in reversed(names) if name != subset.model), None),
        )

    def _readings(self, past: Sequence[Reference], subset: Subset) -> tuple[Sequence[Reading], list[str]]:
        """Return the metric in each earlier period, and the name of the model that gave it."""
        readings, names = [], []
        # While both ran, the old model is still the one to match.
        replaced = (predecessor(subset.model, self._tally.models, each.tally.models) for each in past)
        lineage = [*filter(None, replaced if self._gate.model in (None, "") else ()), subset.model]
        for tally, scale in past:
            if (model := next((name for name in lineage if name in tally.models), None)) is None:
                continue
            if self._label is not None and key_of(tally.positive) != key_of(self._label):
                if (code := code_of(tally, self._label)) is None:
                    continue
                tally = tally.about(code)
            like = (self._evidence, subset) if self._gate.needs_truth else None
            if reading := evidence_of(tally).reading(subset._replace(model=model), self._measure, like):
                readings.append(reading if self._measure else reading._replace(value=reading.value * scale))
                names.append(model)
        return readings, names


def predecessor(model: str, models: Collection[str], earlier: Collection[str]) -> str | None:
    """Return the earlier model that one of today's replaced, if exactly one name went and one came."""
    gone, new = set(earlier) - set(models), set(models) - set(earlier)
    return gone.pop() if len(gone) == 1 and new == {model} else None


def _plain(value: object) -> object:
    return value if isinstance(value, bool | int | float | str | None) else str(value)


def _limit_broken(gate: Gate, value: float) -> GateStatus | None:
    if gate.min is not None and value < gate.min - _TOLERANCE:
        return "below_min"
    return "above_max" if gate.max is not None and value > gate.max + _TOLERANCE else None


def code_of(tally: Tally, label: object) -> int | None:
    """Return the index of a label among the classes, ignoring case if need be, or None if it is not there."""
    keys, key = [key_of(each) for each in tally.classes], key_of(label)
    matches = [
        at
        for at, each in enumerate(keys)
        if each == key or (key not in keys and fold_case(each) == fold_case(key))
    ]
    return matches[0] if len(matches) == 1 else None


def _focused(tally: Tally, label: object) -> Tally:
    """Return the tally with the gate's class as its positive class."""
    if label in (None, ""):
        return tally
    if (code := code_of(tally, label)) is None:
        raise InputError(say("job.gate.no_class", label=repr(label), labels=quoted(tally.classes)))
    return tally.about(code)
