"""Implements the primitives that are the same for the engines whose native expressions are SQL text."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw

from evalframe.rows.engines.database import DatabaseEngine
from evalframe.rows.engines.protocol import AnyFrame, AnyType


class SqlTextEngine(DatabaseEngine):
    """The base of the engines of DuckDB and Spark."""

    quote: str
    """The mark that goes around a column's name."""

    @abstractmethod
    def _select(self, data: Any, columns: Sequence[str]) -> Any:
        """Select SQL expressions from one of the engine's own tables."""

    @abstractmethod
    def _item(self, items: str, at: int) -> str:
        """Select a list's item by its index from 0, or null if the list is too short."""

    def select_native(self, frame: AnyFrame, columns: Mapping[str, str]) -> AnyFrame:
        named = [f"{sql} AS {self.column(name)}" for name, sql in columns.items()]
        return nw.from_native(self._select(frame.to_native(), named))

    def column(self, name: str) -> str:
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    def sql(self, text: str) -> str:
        return text

    def plain(self, value: str, dtype: AnyType) -> tuple[str, AnyType]:
        return (f"CAST({value} AS STRING)", nw.String()) if dtype in (nw.Enum, nw.Unknown) else (value, dtype)

    def child(self, value: str, dtype: AnyType, step: str) -> tuple[str, AnyType] | None:
        if dtype == nw.Struct:
            return f"{value}.{self.column(step)}", dtype.to_schema()[step]
        return (self._item(value, int(step)), dtype.inner) if dtype in (nw.List, nw.Array) else None

    def hex(self, binary: str) -> str:
        return f"LOWER(HEX({binary}))"

    def _hex_words(self, binary: str) -> str:
        """List the bytes four at a time in hexadecimal, after zeros that fill the first four."""
        digits = f"HEX({binary})"
        words: str = self.extract_all(f"REPEAT('0', (8 - LENGTH({digits}) % 8) % 8) || {digits}", ".{8}")
        return words
