"""What a source holds that is not counted, and why. A report lists it under Inputs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

Reason = Literal[
    "hidden",
    "other_kind",
    "unfinished",
    "link",
    "no_table",
    "sheet",
    "title",
    "blank",
    "repeated_header",
    "no_id",
]
"""Those up to `no_table` are of files, `sheet` is of a workbook's sheets, and the rest are of rows."""
_NAMES_KEPT = 4


@dataclass(frozen=True)
class Exclusion:
    reason: Reason
    n: int
    names: tuple[str, ...] = ()
    """Of the first few files or sheets."""


def by_reason(exclusions: Iterable[Exclusion]) -> tuple[Exclusion, ...]:
    """One for each reason that applies, in a fixed order."""
    totals: dict[Reason, Exclusion] = {}
    for each in exclusions:
        known = totals.get(each.reason, Exclusion(each.reason, 0))
        names = tuple(dict.fromkeys(known.names + each.names))[:_NAMES_KEPT]
        totals[each.reason] = Exclusion(each.reason, known.n + each.n, names)
    return tuple(totals[reason] for reason in get_args(Reason) if reason in totals and totals[reason].n)
