"""Defines the primitives that an engine supplies. No rule about logs belongs in an engine.

Rules and queries are written in the part of Polars' API that narwhals shares, through `Engine.ns`. An engine
adds only what that API lacks, or does differently on each backend. Polars' result is the right one.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol, TypeAlias

import polars as pl

from evalframe.sources.table import SourceTable

AnyFrame: TypeAlias = Any
"""A lazy frame of Polars or narwhals."""
AnyExpr: TypeAlias = Any
"""An expression of Polars or narwhals."""
AnyType: TypeAlias = Any
"""A data type of Polars or narwhals."""
Native: TypeAlias = Any
"""An expression in the engine's own language, such as SQL text. Only that engine's methods accept one."""
JsonPath = tuple[str | int, ...]
"""The keys of objects and the indices of arrays that lead to a value in JSON."""


class Engine(Protocol):
    """A backend that runs lazy queries on a table: Polars, DuckDB, Spark, or a database through Ibis."""

    is_local: bool
    """Whether the rows are read in this process, in their order, so that Polars' fast paths can run."""
    ns: Any
    """The module whose functions build this engine's expressions: `polars` or `narwhals`."""

    # Operations on frames.

    def open(self, data: Any) -> SourceTable:
        """Wrap one of the engine's own tables, without reading its rows."""

    def snapshot(self) -> AbstractContextManager[object]:
        """Make all queries in a block see the same rows, if the engine has transactions."""
        return nullcontext()

    def can_join(self, other: "Engine") -> bool:
        """Whether another engine's frames are in the same database as this one's."""
        return False

    def collect(self, frame: AnyFrame) -> pl.DataFrame:
        """Run a query, and bring its result into this process."""

    def finished(self, frame: AnyFrame) -> Any:
        """Give a query's result as the engine's users hold one: lazy in a database, and else in memory."""

    def select_native(self, frame: AnyFrame, columns: Mapping[str, Native]) -> AnyFrame:
        """Return a frame of only these columns."""

    def with_native(self, frame: AnyFrame, columns: Mapping[str, Native]) -> AnyFrame:
        """Add these columns to a frame, or replace those of the same name."""

    def explode(self, frame: AnyFrame, name: str, values: Sequence[Native]) -> AnyFrame:
        """Repeat each row once for each of the values, which go into a new column."""

    def concat(self, frames: Sequence[AnyFrame]) -> AnyFrame:
        """Concatenate frames by column name, widening integers of different sizes."""

    def left_join(self, frame: AnyFrame, table: AnyFrame, *on: str) -> AnyFrame:
        """Left-join a table to a frame: a Polars DataFrame, or the frame of an engine that it `can_join`."""

    def sample(self, frame: AnyFrame, share: float) -> AnyFrame:
        """Keep about this share of the rows, at random with a fixed seed."""

    def with_row_index(self, frame: AnyFrame, name: str) -> AnyFrame:
        """Add a number that differs in every row."""

    # Expressions of `ns`.

    def strip(self, text: AnyExpr) -> AnyExpr:
        """Remove Unicode white space from both ends of a text."""

    def replace(self, text: AnyExpr, pattern: str, template: str) -> AnyExpr:
        """Replace the match of an anchored regular expression. In the template, `$1` is its first group."""

    def as_text(self, value: AnyExpr, dtype: AnyType) -> AnyExpr:
        """Cast to text: a whole float without its point, NaN as null, a time with the digits of its unit."""

    def to_float(self, text: AnyExpr) -> AnyExpr:
        """Parse text as a 64-bit float, or give null. White space around it does not parse."""

    def to_integer(self, value: AnyExpr, dtype: AnyType, target: pl.DataType) -> AnyExpr:
        """Cast digits or a number to Int64 or Int128, or null if it does not fit. Fractions go either way."""

    # Native expressions, for `select_native` and `with_native`.

    def column(self, name: str) -> Native:
        """Refer to a column by its name."""

    def sql(self, text: str) -> Native:
        """Compile standard SQL: arithmetic, comparisons, CASE, casts and simple functions of text."""

    def plain(self, value: Native, dtype: AnyType) -> tuple[Native, AnyType]:
        """Convert a value of a type that only this engine has to an ordinary one, and give that type."""

    def child(self, value: Native, dtype: AnyType, step: str) -> tuple[Native, AnyType] | None:
        """Select a struct's field or a list's item, with its type. Give None if the type has neither."""

    def in_json(self, value: Native, dtype: AnyType, paths: Sequence[JsonPath]) -> Native:
        """Read a value as JSON, and give as text what the first of these paths that exists leads to."""

    def length(self, items: Native, dtype: AnyType) -> Native:
        """Count the items of a list. A null list has a null length."""

    def extract_all(self, text: Native, pattern: str) -> Native:
        """List the matches of a regular expression in a text."""

    def join_items(self, items: Native, separator: str) -> Native:
        """Join the items of a list into one text, leaving out those that are null."""

    def decode(self, binary: Native) -> Native:
        """Decode bytes as UTF-8."""

    def hex(self, binary: Native) -> Native:
        """Spell bytes in lower-case hexadecimal."""

    def bytes_modulo(self, text: Native, modulus: int) -> Native:
        """Read a text's UTF-8 bytes as one big-endian number, modulo a number under 2**31."""

    def hash(self, values: Sequence[Native]) -> Native:
        """Hash some values into one Int64, 0 or more. Each engine has a hash function of its own."""

    def row_number(self, any_column: Native) -> Native:
        """Give rows arbitrary numbers, 0 or more, that differ at least within each batch of rows."""
