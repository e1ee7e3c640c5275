"""Records what a source holds that is not counted, and why. A report lists it under Inputs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

Reason = Literal[
    "hidden",
    "other_kind",
    "unfinished",
    "link",
    "retried",
    "no_table",
    "sheet",
    "title",
    "blank",
    "repeated_header",
    "no_id",
]
"""Why something was left out. Reasons up to `no_table` are for files, and those after `sheet` for rows."""
_NAMES_KEPT = 4


@dataclass(frozen=True)
class Exclusion:
    """A number of files, sheets or rows that were left out for one reason."""

    reason: Reason
    n: int
    names: tuple[str, ...] = ()
    """The names of the first few files or sheets."""


def by_reason(exclusions: Iterable[Exclusion]) -> tuple[Exclusion, ...]:
    """Add up exclusions into one for each reason that applies, in a fixed order."""
    totals: dict[Reason, Exclusion] = {}
    for each in exclusions:
        known = totals.get(each.reason, Exclusion(each.reason, 0))
        names = tuple(dict.fromkeys(known.names + each.names))[:_NAMES_KEPT]
        totals[each.reason] = Exclusion(each.reason, known.n + each.n, names)
    return tuple(totals[reason] for reason in get_args(Reason) if reason in totals and totals[reason].n)
