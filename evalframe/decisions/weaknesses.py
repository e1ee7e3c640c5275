"""Weak slices as findings and tables show them."""

from typing import Any

from evalframe.decisions.profile import profiles
from evalframe.language.phrase import Phrase
from evalframe.options import Label
from evalframe.stats.evidence import Condition, WeakSlice
from evalframe.tasks.tally import Tally


def slice_name(name: str, value: object) -> Phrase:
    """Name the slice in which a column has one value."""
    return Phrase("slice.name", name=name, value=Phrase("slice.null") if value is None else value)


def _name_of(condition: Condition) -> Phrase:
    name, low, high = condition.discretizer.name, condition.low, condition.high
    if condition.kind == "span":
        form = "below" if low is None else "from" if high is None else "between"
        return Phrase(f"slice.{form}", name=name, low=low, high=high)
    return slice_name(name, Phrase("slice.pooled") if condition.kind == "pooled" else condition.value)


def name_of(weak: WeakSlice) -> Phrase:
    """Name a weak slice by its conditions."""
    return Phrase("slice.all_of", names=list(map(_name_of, weak.conditions)))


def group_of(weak: WeakSlice) -> dict[str, Any]:
    """A weak slice as a value for each column. A span is its two ends, and pooled values an empty list."""
    return {
        each.discretizer.name: {"span": [each.low, each.high], "pooled": []}.get(each.kind, each.value)
        for each in weak.conditions
    }


def fault_of(tally: Tally, weak: WeakSlice) -> tuple[str, Label | None]:
    """The kind of error and its class. In a binary log, a miss of the negative class is told as a false
    alarm.
    """
    kind, code = weak.outcome
    is_silent = any(each.abstained for each in profiles(tally)[weak.model].classes)
    is_plain = tally.is_binary and tally.positive is not None and not is_silent
    if is_plain and kind == "misses" and code not in (None, tally.positive_code):
        return "false_alarms", tally.positive
    return kind, None if code is None else tally.label(code)


def unsearched(tally: Tally) -> list[str]:
    """The explored columns in which no value is common, as in ids and free text."""
    return [
        discretizer.name
        for discretizer in tally.raw.discretizers
        if not (discretizer.values or discretizer.edges)
    ]
