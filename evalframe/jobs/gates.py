"""Floors, ceilings, and drops that are both large and beyond noise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from evalframe.counting.labels import clean, fold_case, key_of
from evalframe.counting.raw import Origin, RawCounts, merge
from evalframe.counting.settle import settle
from evalframe.counting.tally import Tally
from evalframe.errors import InputError, listing
from evalframe.findings.profile import profiles
from evalframe.inference.comparison import Comparer
from evalframe.inference.formulas import Test
from evalframe.inference.intervals import find_intervals
from evalframe.jobs.config import Gate
from evalframe.jobs.outcome import Check, Result
from evalframe.metrics.measures import Measure, for_groups

ALPHA = 0.05
BASELINE_PERIODS = 7
_DUST = 1e-12


def check(gate: Gate, tally: Tally, baseline: Sequence[RawCounts]) -> Iterator[Check]:
    """A check for each model that the gate covers. What cannot be judged raises, so that it never passes."""
    models = tally.models if gate.model in (None, "") else [clean(gate.model)]
    focused = _focused(tally, gate)
    (measure,) = for_groups(focused, [gate.metric])
    intervals = find_intervals(focused, ["model"], [measure])
    label = focused.positive if measure.is_of_one_class else None
    for model in models:
        if model not in tally.models:
            raise InputError(f"The gated model {model!r} is absent. The period has {listing(tally.models)}.")
        if label is not None and not profiles(tally)[model].of(focused.positive_code or 0).n:
            raise InputError(
                f"The gated class {label!r} is absent for {model!r}, so its {gate.metric} cannot be judged."
            )
        value, lower, upper, _ = intervals[(model,), measure.name]
        if value is None:
            raise InputError(
                f"The gated {gate.metric} of {model!r} is undefined in this period, so it cannot pass."
            )
        test = _against_baseline(gate, measure, model, tally.raw, baseline)
        before = None if test is None or test.difference is None else value - test.difference
        p_value = test.p_value if test else None
        limits = gate.min, gate.max, gate.max_drop
        result = _result(gate, value, None if before is None else (before - value) * measure.sign, p_value)
        yield Check(gate.metric, model, label, value, lower, upper, *limits, before, p_value, result)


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
    return replace(tally, positive=tally.label(code), positive_code=code)


def _renamed(counts: RawCounts, model: str, name: str) -> RawCounts:
    """One model's counts under another name."""
    own = pl.col("model").is_in([each for each in counts.cells["model"].unique() if clean(each) == model])
    cells, scores = (
        None if table is None else table.filter(own).with_columns(model=pl.lit(name))
        for table in (counts.cells, counts.scores)
    )
    assert cells is not None
    return RawCounts(
        replace(counts.settings, id=False), Origin(untyped=counts.origin.untyped), cells, scores=scores
    )


def _against_baseline(
    gate: Gate, measure: Measure, model: str, now: RawCounts, baseline: Sequence[RawCounts]
) -> Test | None:
    """The period and its pooled baseline, compared as two models on different cases."""
    before = [each for counts in baseline if (each := _renamed(counts, model, "before")).cells.height]
    if not before:
        return None
    both = _focused(settle(merge([_renamed(now, model, "now"), *before])), gate)
    return Comparer(both, [measure]).unpaired(("now", "before"), measure, one_sided=True)
