"""What a slice's rows have in common, and the SQL that selects them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from evalframe.counts.discretizers import FIRST, MISSING, POOLED, Discretizer
from evalframe.options import Edge
from evalframe.rows import sql
from evalframe.schema.spellings import Key, clean, is_missing, key_of
from evalframe.tasks.tally import Tally


@dataclass(frozen=True)
class Condition:
    """A test on one column: for a value, for a missing one, for the pooled rare ones, or for a span between
    edges.
    """

    discretizer: Discretizer
    kind: Literal["value", "missing", "pooled", "span"]
    value: Any = None
    spellings: tuple[Any, ...] = ()
    """The value as the log spells it."""
    low: Edge | None = None
    high: Edge | None = None

    def up_to(self, other: "Condition") -> "Condition":
        """Extend a span to the end of another."""
        return replace(self, high=other.high)

    @property
    def sql(self) -> str:
        discretizer, column = self.discretizer, self.discretizer.operand
        if self.kind == "value":
            return _among(column, self.spellings)
        if self.kind == "missing":
            tests = [f"{column} IS NULL", *([_among(column, self.spellings)] if self.spellings else [])]
            tests += [f"{column} = {sql.NAN}"] if discretizer.may_be_nan else []
            return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"
        ends = ((">=", self.low), ("<", self.high))
        tests = [f"{column} {mark} {sql.literal(end)}" for mark, end in ends if end is not None]
        if discretizer.values:
            tests.append(f"{column} NOT IN ({', '.join(map(sql.literal, discretizer.values))})")
        if discretizer.may_be_nan and self.high is None:
            # Both engines sort NaN above every number.
            tests.append(f"{column} <> {sql.NAN}")
        return " AND ".join(tests) or f"{column} IS NOT NULL"


def _among(column: str, values: Sequence[Any]) -> str:
    literals = list(dict.fromkeys(map(sql.literal, values)))
    return f"{column} = {literals[0]}" if len(literals) == 1 else f"{column} IN ({', '.join(literals)})"


def of_discretizer(discretizer: Discretizer, used: Collection[int]) -> Iterator[tuple[Condition, list[int]]]:
    """The conditions of an explored column, each with its codes. Spans come in order, and one value's
    spellings are one.
    """
    discretizer = replace(discretizer, may_be_nan=discretizer.may_be_nan and MISSING in used)
    families: dict[Key | None, dict[int, Any]] = {None: {}}
    for code, value in enumerate(discretizer.values, FIRST):
        families.setdefault(None if is_missing(value) else key_of(value), {})[code] = value
    blanks = families.pop(None)
    yield Condition(discretizer, "missing", spellings=tuple(blanks.values())), [MISSING, *blanks]
    yield Condition(discretizer, "pooled"), [POOLED]
    for family in sorted(families.values(), key=lambda family: min(map(str, family.values()))):
        spellings = tuple(sorted(family.values(), key=lambda value: (len(str(value)), value)))
        shown = clean(spellings[0]) if isinstance(spellings[0], str) else spellings[0]
        yield Condition(discretizer, "value", shown, spellings), list(family)
    spans = (
        zip((None, *discretizer.edges), (*discretizer.edges, None), strict=True) if discretizer.edges else ()
    )
    for code, (low, high) in enumerate(spans, FIRST):
        yield Condition(discretizer, "span", low=low, high=high), [code]


def of_slice(tally: Tally, key: str) -> tuple[list[Condition], pl.Expr]:
    """The conditions of a column of `by`, and an expression for the position among them of each cell's."""
    at, origin = tally.settings.slice_keys.index(key), tally.raw.origin
    spelled = pl.DataFrame(
        {"raw": tally.raw.cells[key], "value": tally.all_rows.bucketed_cells[key]}
    ).unique()
    spelled = spelled.sort("value", "raw", nulls_last=True)
    path = origin.paths.get(key) or origin.columns["by"][at : at + 1]
    found = sql.understood(spelled["raw"], path, key in origin.untyped, by_day=False)
    discretizer = Discretizer(tally.settings.by[at], found.operand, found.reading, found.may_be_nan)
    spellings: dict[Any, list[Any]] = {}
    for value, raw in zip(spelled["value"], found.values, strict=True):
        spellings.setdefault(value, []).extend([] if raw is None else [sql.whole_if_can(raw)])
    # Python drops nanoseconds, so times that differ only in those share a condition.
    values, place = spelled["value"].unique(), {value: at for at, value in enumerate(spellings)}
    places = pl.col(key).replace_strict(values, pl.Series([place[each] for each in values], dtype=pl.Int32))
    return [
        Condition(discretizer, "value" if own and value is not None else "missing", value, tuple(own))
        for value, own in spellings.items()
    ], places
