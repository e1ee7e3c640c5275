"""Runs Ibis queries on the database's own driver, for PostgreSQL and SQLite.

Ibis would fetch through pandas, which rounds large integers, or through a cursor, which PostgreSQL never
runs in parallel.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import ibis.expr.operations as ops
import polars as pl
from sqlglot import exp
from sqlglot.optimizer.eliminate_subqueries import eliminate_subqueries

from evalframe.rows.engines.database import WHITE_SPACE
from evalframe.rows.engines.ibis.engine import IbisEngine
from evalframe.rows.engines.ibis.expressions import Table, Value, call
from evalframe.rows.engines.protocol import AnyFrame


class DriverEngine(IbisEngine):
    """The base of the engines that fetch rows of Python values from a connection."""

    end_mark = r"\Z"

    @abstractmethod
    def _rows(self, query: str) -> list[Sequence[Any]]:
        """Run a query on the connection."""

    @abstractmethod
    def _fence(self, query: exp.Select) -> None:
        """Stop the planner from merging a subquery into the query around it."""

    def finished(self, frame: AnyFrame) -> Table:
        table = super().finished(frame)
        return self.backend.sql(self._text(table), schema=table.schema())

    def _text(self, table: Table) -> str:
        query = self.backend.compiler.to_sqlglot(table)
        # A merged subquery's columns are computed again for each use, which nesting makes exponential.
        for inner in query.find_all(exp.Select):
            is_step = isinstance(inner.parent, exp.Subquery) and isinstance(inner.parent.parent, exp.From)
            if (
                is_step
                and not inner.args.get("limit")
                and any(each.find(exp.Case, exp.If) for each in inner.selects)
            ):
                self._fence(inner)
        # SQLite parses only a dozen nested queries.
        return str(eliminate_subqueries(query).sql(self.backend.dialect))

    def _fetch(self, table: Table) -> pl.DataFrame:
        columns = [*zip(*self._rows(self._text(table)), strict=True)] or [()] * len(table.columns)
        named = zip(table.schema().items(), columns, strict=True)
        return pl.DataFrame([_series(name, values, kind) for (name, kind), values in named])

    def _mended(self, node: Any) -> Value | None:
        if isinstance(node, ops.RegexReplace) and getattr(node.pattern, "value", "") == self._ends_pattern:
            return call(
                "rtrim", "string", call("ltrim", "string", node.arg.to_expr(), WHITE_SPACE), WHITE_SPACE
            )
        return super()._mended(node)


def _series(name: str, values: Sequence[Any], kind: Any) -> pl.Series:
    """Give fetched values their column's type. A sum of integers may arrive as a decimal, and a flag as 1."""
    if kind.is_decimal() and any(each is not None for each in values):
        return pl.Series(name, values, strict=False)
    if kind.is_interval():
        return pl.Series(name, values, pl.Duration)
    return pl.Series(name, values, strict=False).cast(kind.to_polars(), strict=False)
