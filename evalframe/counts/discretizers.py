"""Divides each column of `explore` into slices: by its common values, or at round edges."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import polars as pl

from evalframe.errors import InputError, argument, quoted, suggested
from evalframe.options import Edge, Label, Request
from evalframe.rows import sql
from evalframe.rows.engines.protocol import AnyFrame, Engine
from evalframe.rows.rows import Rows
from evalframe.schema.spellings import stack

SAMPLE_ROWS = 100_000
LONGEST_VALUE = 200
MISSING, POOLED, FIRST = range(3)
"""These are the codes of a column's slices. From `FIRST` on, each value or span between edges has one."""
CODES = 1024
"""A condition's number is its discretizer's index times this, plus its code."""
_FEW_NUMBERS = 12
_MOST_VALUES = (250, 100, 50, 25, 12)
_MOST_PAIRS = 200_000
_RARE_SHARE, _RARE_ROWS = 0.001, 10
_QUINTILES, _LEEWAY = (0.2, 0.4, 0.6, 0.8), 0.04


@dataclass(frozen=True)
class Discretizer:
    """Maps one explored column to small codes, by a list of its `values` or by the `edges` of spans."""

    name: str
    operand: str
    """The SQL that a condition compares."""
    reading: str
    """The SQL that counting compares, with `{}` for the column. It also reads numbers from text."""
    may_be_nan: bool
    values: tuple[Label, ...] = ()
    edges: tuple[Edge, ...] = ()

    @property
    def width(self) -> int:
        """The number of codes, including those for missing and for pooled values."""
        return FIRST + (len(self.edges) + 1 if self.edges else len(self.values))

    @property
    def is_text(self) -> bool:
        """Whether the column is compared as text with a list of values."""
        return not self.edges and self.reading == sql.TEXT

    def code_sql(self, column: str) -> str:
        """Write the SQL for a column's code. Text is left to `coded`, since engines escape it differently."""
        value = self.reading.format(column)
        if self.is_text:
            return value
        lacks = f"{value} IS NULL" + (f" OR {value} = {sql.NAN}" if self.may_be_nan else "")
        mark, last = ("<", self.width - 1) if self.edges else ("=", POOLED)
        cases = (
            f"WHEN {value} {mark} {sql.literal(each)} THEN {code}"
            for code, each in enumerate(self.edges or self.values, FIRST)
        )
        return f"CASE WHEN {lacks} THEN {MISSING} {' '.join(cases)} ELSE {last} END"

    def coded(self, ns: Any, column: Any) -> Any:
        """Turn the result of `code_sql` into the final code."""
        if self.is_text:
            codes = ns.lit(POOLED)
            if self.values:
                known = list(self.values), list(range(FIRST, self.width))
                codes = column.replace_strict(*known, default=POOLED, return_dtype=ns.Int16)
            column = ns.when(column.is_null()).then(MISSING).otherwise(codes)
        return column.cast(ns.Int16)


def discretizers_of(
    samples: Sequence[pl.DataFrame], request: Request, parts: Sequence[Rows]
) -> tuple[Discretizer, ...]:
    """Choose a discretizer for each explored column, from samples of the parts' rows."""
    samples = [each.cast({pl.selectors.enum() | pl.selectors.categorical(): pl.String}) for each in samples]
    sample = stack([each for each in samples if each.height] or samples[:1])
    # A column whose type differs between the samples is now text.
    untyped = {
        name for each in samples for name, dtype in each.schema.items() if dtype != sample.schema[name]
    }
    untyped, roles, discretizers = untyped.union(*(part.untyped for part in parts)), parts[0].roles, []
    for role, (name, edges) in zip(roles.numbered("explore"), request.explored.items(), strict=True):
        found = sql.understood(sample[role].drop_nulls(), roles.path_of(role), role in untyped)
        discretizer = Discretizer(name, found.operand, found.reading, found.may_be_nan)
        discretizers.append(_divided(discretizer, found.values.drop_nulls(), edges))
    # Pairs of wide columns multiply, so many of those keep fewer values each.
    fits = (
        most
        for most in _MOST_VALUES
        if sum(min(each.width, most) for each in discretizers) ** 2 <= 2 * _MOST_PAIRS
    )
    most = next(fits, _MOST_VALUES[-1])
    return tuple(replace(each, values=each.values[:most]) for each in discretizers)


def _divided(discretizer: Discretizer, values: pl.Series, edges: tuple[Edge, ...] | None) -> Discretizer:
    is_days = discretizer.reading in sql.DAYS
    if values.dtype == pl.Duration:
        raise InputError(
            f"Column {discretizer.name!r} holds durations. Turn them into seconds to explore them."
        )
    if edges is not None:
        are_days = isinstance(edges[0], str)
        if values.is_empty():
            return replace(discretizer, reading=sql.DAY if are_days else sql.NUMBER, edges=edges)
        if not (is_days if are_days else values.dtype.is_numeric()):
            raise InputError(
                f"Column {discretizer.name!r} holds {quoted(values.head(1))}, so it cannot be cut at "
                f"{edges[0]!r}. Give {argument('explore')} no edges for it."
            )
        return replace(discretizer, edges=edges)
    if (is_days or values.dtype.is_numeric()) and values.n_unique() > _FEW_NUMBERS:
        return replace(discretizer, edges=_quintiles(values))
    counts = values.rename("value").value_counts().sort("count", "value", descending=[True, False])
    if values.dtype == pl.String:
        counts = counts.filter(pl.col("value").str.len_chars() <= LONGEST_VALUE)
    if counts.height > _MOST_VALUES[0] or (counts.height > _FEW_NUMBERS and counts["count"][0] == 1):
        counts = counts.filter(pl.col("count") >= max(_RARE_SHARE * len(values), _RARE_ROWS))
    return replace(discretizer, values=tuple(map(sql.whole_if_can, counts["value"])))


def _quintiles(values: pl.Series) -> tuple[Edge, ...]:
    is_days = values.dtype == pl.String
    ordered = (values if is_days else values.filter(values.cast(pl.Float64).is_finite())).sort()
    edges: set[Edge] = set()
    for share in _QUINTILES:
        low, middle, high = (
            ordered[int(len(ordered) * at)] for at in (share - _LEEWAY, share, share + _LEEWAY)
        )
        spans = [(low, middle, high)]
        if low == high:
            # So common a value, as 0 often is, gets a span of its own.
            below, above = ordered.filter(ordered < low).tail(1), ordered.filter(ordered > low).head(1)
            spans = [*((each, low, low) for each in below), *((low, each, each) for each in above)]
        edges |= {span[2 if span[0] == span[1] else 1] if is_days else _roundest(*span) for span in spans}
    return tuple(sorted(edges))


def _roundest(low: float, near: float, high: float) -> Edge:
    """Find the roundest number near a value that is above `low` and at most `high`."""
    for power in count(math.floor(math.log10(max(abs(low), abs(high)))) + 1, -1):
        for digit, exponent in ((1, power), (5, power - 1)):
            if not (step := float(f"{digit}e{exponent}")) > 1e-15 * abs(near) + 1e-300:
                return high
            multiples = sorted(
                {math.floor(near / step), math.ceil(near / step)}, key=lambda at: abs(at * step - near)
            )
            for edge in (float(f"{at * digit}e{exponent}") for at in multiples):
                if low < edge <= high:
                    return int(edge) if edge.is_integer() and abs(edge) < 2**53 else edge
    raise AssertionError


def merged(
    shards: Sequence[tuple[tuple[Discretizer, ...], pl.DataFrame]],
) -> tuple[tuple[Discretizer, ...], list[pl.DataFrame]]:
    """Unite the shards' discretizers, and recode their slice counts. What one pooled is pooled in all."""
    discretizers, renumbered = [], [dict[int, int]() for _ in shards]
    used = [set(table["first"].unique()) for _, table in shards]
    for at, versions in enumerate(zip(*(own for own, _ in shards), strict=True)):
        start = at * CODES
        filled = [
            (each, start + POOLED in codes)
            for each, codes in zip(versions, used, strict=True)
            if not codes.isdisjoint(range(start + POOLED, start + CODES))
        ] or [(versions[0], False)]
        _check_edges([each for each, _ in filled], shards[0][0])
        values = dict.fromkeys(value for each, _ in filled for value in each.values)
        pooling = [set(each.values) for each, pools in filled if pools]
        kept = [value for value in values if all(value in own for own in pooling)][: CODES - FIRST]
        wariest = max((each for each, _ in filled), key=lambda each: len(each.operand))
        discretizers.append(
            replace(wariest, values=tuple(kept), may_be_nan=any(e.may_be_nan for e, _ in filled))
        )
        codes = {value: start + code for code, value in enumerate(kept, FIRST)}
        for each, numbers in zip(versions, renumbered, strict=True):
            numbers |= {
                old: codes.get(value, start + POOLED) for old, value in enumerate(each.values, start + FIRST)
            }
    return tuple(discretizers), [
        table.with_columns(pl.col("first", "second").replace(numbers)) if numbers else table
        for (_, table), numbers in zip(shards, renumbered, strict=True)
    ]


def _check_edges(versions: list[Discretizer], discretizers: tuple[Discretizer, ...]) -> None:
    first = max(versions, key=lambda each: bool(each.edges))
    for other in versions:
        if other.edges != first.edges:
            fixed: Mapping[str, Any] = {each.name: list(each.edges) for each in discretizers} | {
                first.name: list(first.edges)
            }
            raise InputError(
                f"Cannot merge: {first.name!r} was cut at {list(first.edges)} in one shard, and at "
                f"{list(other.edges) or 'each value'} in another. Evaluate each with the same edges, as in "
                f"{suggested('explore', fixed)}."
            )
        if len({isinstance(value, str) for each in (first, other) for value in each.values}) > 1:
            raise InputError(
                f"Cannot merge: {first.name!r} is text in one shard, and not in another. Give it one type."
            )


def with_codes(engine: Engine, frame: AnyFrame, discretizers: Sequence[Discretizer]) -> AnyFrame:
    """Replace the values of the explored columns with their codes."""
    explored = {f"explore_{at}": each for at, each in enumerate(discretizers)}
    frame = engine.with_native(
        frame, {role: engine.sql(each.code_sql(role)) for role, each in explored.items()}
    )
    codes = {role: each.coded(engine.ns, engine.ns.col(role)) for role, each in explored.items()}
    return frame.with_columns(**codes) if codes else frame
