"""Floors, ceilings, and drops that are both large and beyond noise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalframe.counting.raw import RawCounts, merge
from evalframe.counting.settle import settle
from evalframe.counting.tally import Tally
from evalframe.errors import InputError, listing
from evalframe.findings.profile import profiles
from evalframe.inference.answers import ALPHA, Difference
from evalframe.inference.evidence import Evidence
from evalframe.jobs.config import Gate
from evalframe.jobs.outcome import Check, Result
from evalframe.metrics.measures import Measure, for_groups
from evalframe.reading.spellings import clean, fold_case, key_of

BASELINE_PERIODS = 7
_DUST = 1e-12


def check(gate: Gate, tally: Tally, baseline: Sequence[RawCounts]) -> Iterator[Check]:
    """A check for each model that the gate covers. What cannot be judged raises, so that it never passes."""
    models = tally.models if gate.model in (None, "") else [clean(gate.model)]
    focused = _focused(tally, gate)
    (measure,) = for_groups(focused, [gate.metric])
    intervals = Evidence(focused).ranges([measure])
    earlier = settle(merge([replace(each, joint=None) for each in baseline])) if baseline else None
    label = focused.positive if measure.is_of_one_class else None
    for model in models:
        if model not in tally.models:
            raise InputError(f"The gated model {model!r} is absent. The period has {listing(tally.models)}.")
        if label is not None and not profiles(tally)[model].of(focused.positive_code or 0).n:
            raise InputError(
                f"The gated class {label!r} is absent for {model!r}, so its {gate.metric} cannot be judged."
            )
        estimate = intervals[(model,), measure.name]
        if (value := estimate.value) is None:
            raise InputError(
                f"The gated {gate.metric} of {model!r} is undefined in this period, so it cannot pass."
            )
        test = _against_baseline(gate, measure, model, focused, earlier)
        before = None if test is None or test.value is None else value - test.value
        p_value = test.p_value if test else None
        limits = gate.min, gate.max, gate.max_drop
        result = _result(gate, value, None if before is None else (before - value) * measure.sign, p_value)
        yield Check(gate.metric, model, label, value, *estimate.bounds, *limits, before, p_value, result)


def _result(gate: Gate, value: float, drop: float | None, p_value: float | None) -> Result:
    if gate.min is not None and value < gate.min - _DUST:
        return "below_min"
    if gate.max is not None and value > gate.max + _DUST:
        return "above_max"
    if gate.max_drop is None:
        return "passed"
    if drop is None or p_value is None:
        return "no_baseline"
    if drop < max(gate.max_drop - _DUST, _DUST):
        return "passed"
    return "dropped" if p_value < ALPHA else "within_noise"


def code_of(tally: Tally, label: object) -> int | None:
    keys, key = [key_of(each) for each in tally.classes], key_of(label)
    matches = [
        at
        for at, each in enumerate(keys)
        if each == key or (key not in keys and fold_case(each) == fold_case(key))
    ]
    return matches[0] if len(matches) == 1 else None


def _focused(tally: Tally, gate: Gate) -> Tally:
    """The tally with the gate's class as its positive one."""
    if gate.label in (None, ""):
        return tally
    if (code := code_of(tally, gate.label)) is None:
        raise InputError(
            f"The gated class {gate.label!r} is absent. The period has {listing(tally.classes)}."
        )
    return tally.about(code)


def _against_baseline(
    gate: Gate, measure: Measure, model: str, now: Tally, before: Tally | None
) -> Difference | None:
    if before is None or model not in before.models:
        return None
    if gate.label not in (None, "") and code_of(before, gate.label) is None:
        return None
    return Evidence(now).change_since(Evidence(_focused(before, gate)), model, measure)
