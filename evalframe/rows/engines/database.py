"""Implements the primitives that are the same for every SQL engine that narwhals drives.

Each engine's own casts are more lenient than Polars', and each in another way: DuckDB reads 1_000 as a
number, and Spark reads 1d. So text is cast only after a regular expression has accepted it.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import narwhals as nw
import polars as pl

from evalframe.rows.engines.protocol import AnyExpr, AnyFrame, AnyType, Engine, Native
from evalframe.sources.table import SourceTable

_SAMPLE_ROWS = 200
"""One query of this many rows serves every smaller sample."""
WHITE_SPACE = "".join(filter(str.isspace, map(chr, [*range(0x1C), *range(0x20, 0x3001)])))
FLOAT = "^[+-]?(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?|[iI][nN][fF]([iI][nN][iI][tT][yY])?)"
_SECOND_DIGITS = {"us": 6, "ns": 9}


class DatabaseEngine(Engine):
    """The base of the SQL engines, whose frames are narwhals frames."""

    is_local = False
    ns = nw
    group_mark = "\\"
    """The mark that goes before a group's number in the template of a regular expression."""
    end_mark = r"\z"
    """The mark for the very end of a text in a regular expression."""

    @abstractmethod
    def _by_position(self, data: Any) -> Any:
        """Rename a table's columns to 0, 1 and so on, since narwhals cannot reach a name with a dot."""

    @abstractmethod
    def _head(self, data: Any, count: int) -> list[Sequence[Any]]:
        """Fetch a table's first rows as Python values."""

    @abstractmethod
    def _left_join(self, data: Any, table: pl.DataFrame, on: Sequence[str]) -> Any:
        """Upload a table of types that Arrow has, and left-join it to one of the engine's own."""

    def open(self, data: Any) -> SourceTable:
        frame, head = nw.from_native(self._by_position(data)), cache(lambda count: self._head(data, count))
        return SourceTable(
            data.columns,
            lambda positions, _: frame.select(*map(str, positions)),
            lambda count: head(max(count, _SAMPLE_ROWS))[:count],
            "remote",
        )

    def collect(self, frame: AnyFrame) -> pl.DataFrame:
        table: pl.DataFrame = frame.collect(backend="polars").to_native()
        return table

    def finished(self, frame: AnyFrame) -> Any:
        return frame.to_native()

    def with_native(self, frame: AnyFrame, columns: Mapping[str, Native]) -> AnyFrame:
        if not columns:
            return frame
        return self.select_native(frame, {name: self.column(name) for name in frame.columns} | {**columns})

    def concat(self, frames: Sequence[AnyFrame]) -> AnyFrame:
        return nw.concat(frames, how="diagonal")

    def left_join(self, frame: AnyFrame, table: AnyFrame, *on: str) -> AnyFrame:
        if not isinstance(table, pl.DataFrame):
            return frame.join(table, list(on), "left")
        table = table.cast(
            {pl.Int128: pl.Decimal(38, 0), pl.selectors.enum() | pl.selectors.categorical(): pl.String}
        )
        return nw.from_native(self._left_join(frame.to_native(), table, on))

    def with_row_index(self, frame: AnyFrame, name: str) -> AnyFrame:
        return self.with_native(frame, {name: self.row_number(None)})

    def strip(self, text: AnyExpr) -> AnyExpr:
        # DuckDB's TRIM with so many characters is eight times as slow.
        return text.str.replace_all(self._ends_pattern, "")

    @property
    def _ends_pattern(self) -> str:
        return f"^[{WHITE_SPACE}]+|[{WHITE_SPACE}]+{self.end_mark}"

    def replace(self, text: AnyExpr, pattern: str, template: str) -> AnyExpr:
        return text.str.replace_all(pattern, template.replace("$", self.group_mark))

    def as_text(self, value: AnyExpr, dtype: AnyType) -> AnyExpr:
        text = value.cast(nw.String)
        if dtype.is_float():
            # Spark would write 10000000 as 1.0E7.
            whole = nw.when(value.abs() < 1e16).then(value).cast(nw.Int64)
            return (
                nw.when(whole == value)
                .then(whole.cast(nw.String))
                .otherwise(nw.when(~value.is_nan()).then(text))
            )
        if dtype == nw.Datetime and dtype.time_zone is None:
            zeros = nw.when(text.str.contains("[.]")).then(nw.lit("0" * 9)).otherwise(nw.lit("." + "0" * 9))
            return nw.concat_str(text, zeros).str.head(20 + _SECOND_DIGITS.get(dtype.time_unit, 3))
        return text

    def to_float(self, text: AnyExpr) -> AnyExpr:
        nan = nw.when(text.str.contains("^[+-]?[nN][aA][nN]" + self.end_mark)).then(nw.lit("NaN"))
        return nw.when(text.str.contains(FLOAT + self.end_mark)).then(text).otherwise(nan).cast(nw.Float64)

    def to_integer(self, value: AnyExpr, dtype: AnyType, target: pl.DataType) -> AnyExpr:
        wide, is_wide = nw.Decimal(38, 0), target == pl.Int128
        if dtype == nw.String:
            number = nw.when(value.str.contains("^[+-]?0*[0-9]{1,38}" + self.end_mark)).then(value).cast(wide)
            if is_wide:
                return number
            # Most integers are short, and those need no slow decimal.
            short = (
                nw.when(value.str.contains("^[+-]?[0-9]{1,18}" + self.end_mark)).then(value).cast(nw.Int64)
            )
            return nw.coalesce(short, self.to_integer(number, wide, target))
        if dtype.is_float():
            value = nw.when(value.abs() < (1e38 if is_wide else 2.0**63)).then(value)
        elif not is_wide and dtype in (nw.Decimal, nw.UInt64, nw.Int128, nw.UInt128):
            value = nw.when(value.is_between(-(2**63), 2**63 - 1)).then(value)
        return value.cast(wide if is_wide else nw.Int64)
