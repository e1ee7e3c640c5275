"""Implements the primitives that are the same for every database that Ibis drives.

A native expression is a function of the table that it is selected from. Where Ibis would give a database
something that it lacks, or reads otherwise than Polars, `_mended` rewrites the operation before it runs.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar

import ibis
import ibis.expr.operations as ops
import narwhals as nw
import polars as pl

from evalframe.errors import InputError
from evalframe.rows.engines.database import FLOAT, DatabaseEngine
from evalframe.rows.engines.ibis.expressions import Table, Value, of_sql
from evalframe.rows.engines.protocol import AnyFrame, AnyType, Engine, JsonPath
from evalframe.sources.databases import explained

Native = Callable[[Table], Value]

MAX_UPLOADED = 10_000
"""The most rows that go into the text of a query, which warehouses limit to about a megabyte."""
_WORD_DIGITS, _WORDS = 14, 64
"""A text is read as hexadecimal words of 7 bytes. Past 448 bytes, only its last ones count."""
_BETWEEN = "\x1f"
_LEAST_EXPONENT = -708


@dataclass(frozen=True, eq=False)
class IbisEngine(DatabaseEngine):
    """The `Engine` of a database, which runs each query on one Ibis connection."""

    backend: Any
    title: ClassVar[str]
    """The database's name in messages."""

    @abstractmethod
    def _hex(self, value: Value) -> Value:
        """Spell bytes, or a text's UTF-8 bytes, in hexadecimal of either case."""

    def _of_hex(self, digits: Value) -> Value:
        """Read up to 14 hexadecimal digits as an integer."""
        return ("0x" + digits).cast("int64")

    # Running queries.

    def can_join(self, other: Engine) -> bool:
        # Ibis calls two connections equal if their arguments are.
        return isinstance(other, IbisEngine) and other.backend is self.backend

    def collect(self, frame: AnyFrame) -> pl.DataFrame:
        with explained(self.title):
            return self._fetch(self._runnable(frame.to_native()))

    def finished(self, frame: AnyFrame) -> Table:
        return self._runnable(frame.to_native())

    def _fetch(self, table: Table) -> pl.DataFrame:
        return pl.DataFrame(self.backend.to_pyarrow(table))

    def _runnable(self, table: Table) -> Table:
        def rebuilt(node: Any, children: dict[str, Any] | None) -> Any:
            node = node.__recreate__(children) if children else node
            return node if (mended := self._mended(node)) is None else mended.op()

        return table.op().replace(rebuilt).to_expr()

    def _mended(self, node: Any) -> Value | None:
        """Give what stands for an operation in this database, or None to keep it."""
        match node:
            case ops.Coalesce(arg=(only,)):
                return only.to_expr()
            case ops.Log(base=ops.Literal(value=math.e)):
                return node.arg.to_expr().ln()
            case ops.Exp():
                # An underflow is an error in some databases.
                return ibis.ifelse(node.arg.to_expr() < _LEAST_EXPONENT, 0.0, node.to_expr())
            case ops.Cast() if node.arg.dtype.is_boolean():
                flag, (yes, no) = node.arg.to_expr(), ("true", "false") if node.to.is_string() else (1, 0)
                return ibis.cases((flag, yes), (~flag, no)).cast(node.to)
            case ops.Min() | ops.Max() if node.dtype.is_boolean():
                return type(node)(node.arg.to_expr().cast("int32")).to_expr().cast("int32") == 1
            case ops.Least() | ops.Greatest() if node.dtype.is_floating() and not _has_constant(node):
                # In some databases one null makes these null.
                values = [each.to_expr().cast("float64") for each in node.arg]
                filled = [
                    each.fill_null(math.inf if isinstance(node, ops.Least) else -math.inf) for each in values
                ]
                return ibis.cases((ibis.coalesce(*values, None).notnull(), type(node)(filled).to_expr()))
            case ops.MapGet(arg=ops.Map(keys=keys, values=values)):
                return node.key.to_expr().cases(*zip(_items(keys), _items(values), strict=True))
        return None

    # Operations on frames.

    def typed(self, data: Table) -> Table:
        """Convert the columns whose types Ibis does not know to those that they stand for."""
        return data

    def _by_position(self, data: Table) -> Table:
        data = self.typed(data)
        return data.select(self._ordinary(data[name]).name(str(at)) for at, name in enumerate(data.columns))

    def _ordinary(self, column: Value) -> Value:
        """Convert a source's column to text, unless Polars has its type."""
        kind = column.type()
        is_known = kind.is_primitive() or kind.is_numeric() or kind.is_temporal() or kind.is_nested()
        return column if (is_known and not kind.is_null()) or kind.is_binary() else column.cast("string")

    def _head(self, data: Table, count: int) -> list[Sequence[Any]]:
        return list(self.collect(nw.from_native(self._by_position(data).limit(count))).rows())

    def select_native(self, frame: AnyFrame, columns: Mapping[str, Native]) -> AnyFrame:
        table = frame.to_native()
        return nw.from_native(table.select(value(table).name(name) for name, value in columns.items()))

    def explode(self, frame: AnyFrame, name: str, values: Sequence[Native]) -> AnyFrame:
        return self.with_native(
            frame, {name: lambda table: ibis.array([each(table) for each in values]).unnest()}
        )

    def concat(self, frames: Sequence[AnyFrame]) -> AnyFrame:
        tables, types = [frame.to_native() for frame in frames], dict[str, list[Any]]()
        for name, kind in (pair for table in tables for pair in table.schema().items()):
            types.setdefault(name, []).append(kind.copy(nullable=True))
        widest = {
            name: ibis.dtype("float64")
            if len(set(kinds)) > 1 and not all(kind.is_integer() for kind in kinds) and kinds[0].is_numeric()
            else ibis.expr.datatypes.highest_precedence(kinds)
            for name, kinds in types.items()
        }
        alike = (
            table.select(
                (table[name] if name in table.columns else ibis.null()).cast(kind).name(name)
                for name, kind in widest.items()
            )
            for table in tables
        )
        return nw.from_native(reduce(ibis.union, alike))

    def _left_join(self, data: Table, table: pl.DataFrame, on: Sequence[str]) -> Table:
        joined = data.left_join(self._uploaded(table), list(on))
        return joined.select(*data.columns, *table.drop(on).columns)

    def _uploaded(self, table: pl.DataFrame) -> Table:
        """Write a table into the query, since a role that only reads cannot make a temporary one."""
        if table.height > MAX_UPLOADED:
            raise InputError(
                f"This would send {table.height:,} rows to {self.title} inside a query, and the limit is "
                f"{MAX_UPLOADED:,}. If they are the truth, load them into a table of that database."
            )
        schema = ibis.Schema.from_polars(table.schema)
        rows = ibis.literal(table.to_dicts(), ibis.expr.datatypes.Array(schema.as_struct()))
        return rows.unnest().name("row").as_table().unpack("row")

    def sample(self, frame: AnyFrame, share: float) -> AnyFrame:
        numbered = self.with_row_index(frame, "draw")
        drawn = self.with_native(numbered, {"draw": self.hash([self.column("draw")])})
        return drawn.filter(nw.col("draw") < int(share * 2**63)).drop("draw")

    # Native expressions.

    def column(self, name: str) -> Native:
        return lambda table: table[name]

    def sql(self, text: str) -> Native:
        def to_float(text: Value) -> Value:
            return ibis.cases((text.re_search(FLOAT + self.end_mark), text)).cast("float64")

        return lambda table: of_sql(text, table, to_float)

    def plain(self, value: Native, dtype: AnyType) -> tuple[Native, AnyType]:
        return value, dtype

    def child(self, value: Native, dtype: AnyType, step: str) -> tuple[Native, AnyType] | None:
        if dtype == nw.Struct:
            return lambda table: value(table)[step], dtype.to_schema()[step]
        return (lambda table: value(table)[int(step)], dtype.inner) if dtype in (nw.List, nw.Array) else None

    def in_json(self, value: Native, dtype: AnyType, paths: Sequence[JsonPath]) -> Native:
        return lambda table: ibis.coalesce(*(self._json_text(value(table), path) for path in paths))

    def _json_text(self, document: Value, path: JsonPath) -> Value:
        found = reduce(lambda node, step: node[step], path, document.cast("json"))
        return ibis.coalesce(found.unwrap_as("string"), found.cast("string").nullif("null"))

    def length(self, items: Native, dtype: AnyType) -> Native:
        return lambda table: items(table).length()

    def extract_all(self, text: Native, pattern: str) -> Native:
        def matches(table: Table) -> Value:
            marked = text(table).re_replace(f"({pattern})|.|\n", f"{self.group_mark}1{_BETWEEN}")
            return marked.split(_BETWEEN).remove("")

        return matches

    def join_items(self, items: Native, separator: str) -> Native:
        def joined(table: Table) -> Value:
            texts = items(table).cast("array<string>")
            filled = texts.filter(lambda item: item.notnull()).join(separator).fill_null("")
            return ibis.cases((texts.notnull(), filled))

        return joined

    def decode(self, binary: Native) -> Native:
        return lambda table: binary(table).cast("string")

    def hex(self, binary: Native) -> Native:
        return lambda table: self._hex(binary(table)).lower()

    def bytes_modulo(self, text: Native, modulus: int) -> Native:
        powers = ibis.literal([pow(16, _WORD_DIGITS * at, modulus) for at in range(_WORDS)], "array<int64>")

        def number(table: Table) -> Value:
            digits = ibis.literal("0" * _WORD_DIGITS).concat(self._hex(text(table)))
            size = digits.length().cast("int64")

            def term(at: Value) -> Value:
                start = (size - (at + 1) * _WORD_DIGITS).cast("int32")
                return self._of_hex(digits.substr(start, _WORD_DIGITS)) % modulus * powers[at] % modulus

            terms = ibis.range(ibis.least((size - 1) // _WORD_DIGITS, _WORDS)).map(term)
            return ibis.cases((text(table).notnull(), terms.sums().cast("int64") % modulus))

        return number

    def hash(self, values: Sequence[Native]) -> Native:
        def hashed(table: Table) -> Value:
            texts = [each(table).cast("string").fill_null("\1") for each in values]
            return self._hash(reduce(lambda left, right: left.concat(_BETWEEN, right), texts))

        return hashed

    def _hash(self, text: Value) -> Value:
        return text.hash() & (2**63 - 1)

    def row_number(self, any_column: Native) -> Native:
        return lambda _: ibis.row_number()


def _has_constant(node: Any) -> bool:
    return any(isinstance(each, ops.Literal) and each.value is not None for each in node.arg)


def _items(array: Any) -> list[Any]:
    return [*array.value] if isinstance(array, ops.Literal) else [each.to_expr() for each in array.exprs]
