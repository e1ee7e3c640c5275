"""Spark frames and DuckDB relations, as narwhals frames whose columns carry the names of their roles."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import polars as pl

from evalframe.errors import UsageError
from evalframe.rows import tags
from evalframe.rows.ids import KEY
from evalframe.rows.normalize import (
    UUID_PARTS,
    check_type,
    is_binary_text,
    is_numeric_role,
    is_unusable_cluster,
)
from evalframe.rows.probes import Probe, Query, name_at
from evalframe.rows.tag_shapes import recognised
from evalframe.rows.truth_join import IS_LISTED, MAX_TRUTHS, Lookup, too_many_truths
from evalframe.schema import nested
from evalframe.schema.numbers import NO_VALUE
from evalframe.schema.roles import REPEAT_IN_FOLD, Assign
from evalframe.sources.frames import library_of

_SAMPLE_ROWS = 200
"""One query serves every smaller sample."""


class Engine(ABC):
    """What the two dialects of SQL do not share. Columns have plain names by the time that it is used."""

    extra: str
    quote: str
    length: str
    """The function for a list's."""
    everywhere: str
    """What makes REGEXP_REPLACE replace every match."""
    group_mark: str
    decoded: str
    joined: str
    """A list as one text."""
    spread: str
    """A row for each of some values."""
    hashed: str
    """Some values as one BIGINT, 0 or more."""
    row_number: str

    def quoted(self, name: str) -> str:
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    @abstractmethod
    def by_position(self, data: Any) -> Any:
        """As c0, c1 and so on: the one way to reach a column with a dot or a quote in its name."""

    @abstractmethod
    def select(self, data: Any, columns: Sequence[str]) -> Any: ...

    @abstractmethod
    def head(self, data: Any, count: int) -> list[Sequence[Any]]: ...

    @abstractmethod
    def item(self, vector: str, at: int) -> str: ...

    @abstractmethod
    def in_json(self, column: str, steps: nested.Steps) -> str: ...

    @abstractmethod
    def left_join(self, data: Any, table: pl.DataFrame) -> Any:
        """On `KEY`."""

    @abstractmethod
    def sample(self, data: Any, share: float) -> Any: ...

    def as_array(self, data: Any, column: str) -> Any:
        return data


def _in_quotes(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class _Spark(Engine):
    extra, quote, length, everywhere, group_mark = "spark", "`", "SIZE", "", "$"
    decoded, spread = "CAST({} AS STRING)", "EXPLODE(ARRAY({}))"
    hashed, row_number = "SHIFTRIGHTUNSIGNED(XXHASH64({}), 1)", "MONOTONICALLY_INCREASING_ID()"
    joined = "ARRAY_JOIN(CAST({} AS ARRAY<STRING>), '{}')"

    def by_position(self, data: Any) -> Any:
        return data.toDF(*(f"c{at}" for at in range(len(data.columns))))

    def select(self, data: Any, columns: Sequence[str]) -> Any:
        return data.selectExpr(*columns)

    def head(self, data: Any, count: int) -> list[Sequence[Any]]:
        return [list(row.asDict(True).values()) for row in self.by_position(data).head(count)]

    def item(self, vector: str, at: int) -> str:
        return f"GET({vector}, {at})"

    def in_json(self, column: str, steps: nested.Steps) -> str:
        path = "$" + "".join(f"[{step}]" if step.isdigit() else f"['{step}']" for step in steps)
        return f"GET_JSON_OBJECT({column}, DECODE(X'{path.encode().hex()}', 'UTF-8'))"

    def left_join(self, data: Any, table: pl.DataFrame) -> Any:
        arrow = table.to_arrow(compat_level=pl.CompatLevel.oldest())
        return data.join(data.sparkSession.createDataFrame(arrow), KEY, "left")

    def sample(self, data: Any, share: float) -> Any:
        return data.sample(fraction=share, seed=0)

    def as_array(self, data: Any, column: str) -> Any:
        if data.schema[column].dataType.typeName() != "vectorudt":
            return data
        from pyspark.ml.functions import vector_to_array

        return data.withColumn(column, vector_to_array(data[column]))


class _DuckDB(Engine):
    extra, quote, length, everywhere, group_mark = "duckdb", '"', "LEN", ", 'g'", "\\"
    decoded, spread = "DECODE({})", "UNNEST([{}])"
    hashed, row_number = "CAST(HASH({}) >> 1 AS BIGINT)", "ROW_NUMBER() OVER ()"
    joined = "CASE WHEN {0} IS NOT NULL THEN COALESCE(ARRAY_TO_STRING({0}, '{1}'), '') END"

    def by_position(self, data: Any) -> Any:
        return self.select(data, [f"#{at + 1} AS c{at}" for at in range(len(data.columns))])

    def select(self, data: Any, columns: Sequence[str]) -> Any:
        return data.project(", ".join(columns))

    def head(self, data: Any, count: int) -> list[Sequence[Any]]:
        # Through Arrow, since DuckDB's own rows need pytz for a time with a zone.
        return list(pl.DataFrame(self.by_position(data).limit(count)).rows())

    def item(self, vector: str, at: int) -> str:
        return f"{vector}[{at + 1}]"

    def in_json(self, column: str, steps: nested.Steps) -> str:
        pointer = "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)
        return f"JSON_EXTRACT_STRING({column}, {_in_quotes(pointer)})"

    def left_join(self, data: Any, table: pl.DataFrame) -> Any:
        import duckdb

        # DuckDB finds a table among the local variables.
        evalframe_truths = table.to_arrow()  # noqa: F841
        try:
            return data.query("evalframe_log", f"FROM evalframe_log LEFT JOIN evalframe_truths USING ({KEY})")
        except duckdb.CatalogException:
            # A connection without external access does not, so there the table goes into the query.
            lists = (duckdb.ConstantExpression(each.to_list()).alias(each.name) for each in table)
            one_row = data.limit(0).aggregate("COUNT(*)").select(*lists)
            truths = self.select(one_row, [f"UNNEST({name}) AS {name}" for name in table.columns])
            return data.join(truths.set_alias("evalframe_truths"), KEY, "left")

    def sample(self, data: Any, share: float) -> Any:
        return data.query(
            "evalframe_rows", f"FROM evalframe_rows USING SAMPLE {100 * share:f}% (bernoulli, 0)"
        )


_ENGINES = {"pyspark": _Spark(), "duckdb": _DuckDB()}


def is_remote(data: object) -> bool:
    """Whether the rows live in another engine, which should count them itself."""
    return library_of(data) in _ENGINES


def _narwhals(engine: Engine) -> Any:
    try:
        import narwhals
    except ImportError as error:
        raise UsageError(
            f"This data needs evalframe's {engine.extra} extra: pip install narwhals pyarrow"
        ) from error
    return narwhals


class Remote(Probe):
    """A table in another engine, and the roles of its columns."""

    def __init__(self, data: Any, assign: Assign, where: str) -> None:
        self.engine = engine = _ENGINES[library_of(data)]
        self._nw, self._data = _narwhals(engine), engine.by_position(data)
        head = cache(lambda count: engine.head(data, count))
        self.sample = lambda count: head(max(count, _SAMPLE_ROWS))[:count]
        self.roles = assign(data.columns, where, self.sample)

    def results(self, positions: Sequence[int], query: Query) -> Iterator[pl.DataFrame]:
        types, sources = self._types(self._data), {at: self.roles.paths.get(at, (at, ())) for at in positions}
        columns = {
            name_at(at): f"c{base}"
            if types[f"c{base}"].is_integer()
            else f"CAST({self._follow(f'c{base}', types[f'c{base}'], steps)} AS STRING)"
            for at, (base, steps) in sources.items()
        }
        rows = self._nw.from_native(self._select(self._data, columns))
        yield query(self._nw, rows).collect(backend="polars").to_native()

    def followed(self) -> Any:
        """A column for each role, as it is. The items of a vector are still in the first."""
        roles, types = self.roles, self._types(self._data)
        items = roles.numbered("score")[1:] if roles.has_vectors else []
        sources = {role: roles.source(role) for role in roles.positions if role not in items}
        columns = {
            role: self._follow(f"c{at}", types[f"c{at}"], steps) for role, (at, steps) in sources.items()
        }
        return self._select(self._data, columns)

    def in_roles(self) -> Any:
        """Text that should be a number and is not goes to `unreadable_<role>`."""
        engine, native, faults = self.engine, self.followed(), {}
        if self.roles.has_vectors:
            native, faults["unreadable_score_0"] = (
                self._with_items(engine.as_array(native, "score_0")),
                "fault",
            )
        types = self._types(native)
        self.roles = roles = recognised(self.roles, types, self.sample, may_hide_lists=False)
        columns = {role: self._tags(role, types) for role in roles.tagged}
        flags = {flag for role in roles.tagged for flag in roles.flags_of(role)}
        for role in (role for role in roles.positions if role not in flags and role not in roles.tagged):
            if is_unusable_cluster(role, roles, types[role]):
                columns[role] = "CAST(NULL AS STRING)"
                continue
            check_type(role, roles, types[role])
            column, name = engine.quoted(role), f"unreadable_{role}"
            columns[role] = self._countable(role, types[role])
            if is_numeric_role(role) and types[role] == self._nw.String:
                gap = f"LOWER(TRIM({column})) IN ({', '.join(map(_in_quotes, NO_VALUE))})"
                fault = f"CASE WHEN {columns[role]} IS NULL AND NOT {gap} THEN {column} END"
                faults[name] = f"COALESCE({faults[name]}, {fault})" if name in faults else fault
        return self._nw.from_native(self._select(native, columns | faults))

    def _types(self, native: Any) -> Any:
        return self._nw.from_native(native).collect_schema()

    def _select(self, native: Any, columns: dict[str, str]) -> Any:
        return self.engine.select(
            native, [f"{sql} AS {self.engine.quoted(name)}" for name, sql in columns.items()]
        )

    def _follow(self, column: str, dtype: Any, steps: nested.Steps) -> str:
        nw, engine = self._nw, self.engine
        for done, step in enumerate(steps):
            if dtype == nw.Struct:
                column, dtype = f"{column}.{engine.quoted(step)}", dtype.to_schema()[step]
            elif dtype.is_nested():
                column, dtype = engine.item(column, int(step)), dtype.inner
            else:
                return engine.in_json(column if dtype == nw.String else f"TO_JSON({column})", steps[done:])
        return column

    def _with_items(self, native: Any) -> Any:
        """A column for each item of the vector in `score_0`, and the `fault` of one of another length."""
        engine, scores, vector = self.engine, self.roles.numbered("score"), "score_0"
        if self._types(native)[vector] == self._nw.String:
            vector = f"SPLIT(REGEXP_REPLACE({vector}, '[^-+.,0-9A-Za-z]', ''{engine.everywhere}), ',')"
        columns = {role: engine.quoted(role) for role in self.roles.positions}
        columns |= {role: engine.item(vector, at) for at, role in enumerate(scores)}
        size = f"{engine.length}({vector})"
        fault = f"CASE WHEN {size} <> {len(scores)} THEN CONCAT('a vector of ', {size}) END"
        return self._select(native, columns | {"fault": fault})

    def _tags(self, role: str, types: Any) -> str:
        engine, dtype = self.engine, types[role]
        if flags := self.roles.flags_of(role):
            if dtype.is_nested():
                items = [(engine.item(role, at), dtype.inner) for at in range(len(flags))]
                # Without ANSI mode, Spark gives a null list the size -1.
                return tags.flags_sql(items, f"NULLIF({engine.length}({role}), -1)")
            return tags.flags_sql([(flag, types[flag]) for flag in flags])
        text = (
            engine.joined.format(role, tags.BETWEEN)
            if dtype.is_nested()
            else f"COALESCE(CAST({role} AS STRING), '')"
        )
        return f"'{tags.LISTED}' || {text}"

    def _countable(self, role: str, dtype: Any) -> str:
        nw, engine, column = self._nw, self.engine, self.engine.quoted(role)
        if is_numeric_role(role) and dtype == nw.String:
            return f"TRY_CAST({column} AS DOUBLE)"
        if dtype == nw.Binary and is_binary_text(self.roles, role, self.sample(100)):
            return engine.decoded.format(column)
        if dtype == nw.Binary:
            dashed = "-".join(engine.group_mark + at for at in "12345")
            return f"REGEXP_REPLACE(LOWER(HEX({column})), '{UUID_PARTS}', '{dashed}')"
        if role == "repeat" and self.roles.has_repeat_in_fold:
            return f"TRY_CAST(REGEXP_EXTRACT(CAST({column} AS STRING), '{REPEAT_IN_FOLD}', 1) AS BIGINT)"
        return f"CAST({column} AS STRING)" if dtype in (nw.Enum, nw.Unknown) else column


def stacked(frames: dict[str, Any]) -> Any:
    """With a `model` column. A column whose types differ becomes text, or a float if it is a number."""
    nw = _narwhals(_ENGINES[library_of(next(iter(frames.values())).to_native())])
    schemas = [frame.collect_schema() for frame in frames.values()]
    names = list(dict.fromkeys(name for schema in schemas for name in schema))
    mixed = [name for name in names if len({schema.get(name) for schema in schemas}) > 1]

    def column(name: str, schema: Any) -> Any:
        if name not in schema:
            return nw.lit(None, nw.String).alias(name)
        if name not in mixed:
            return nw.col(name)
        is_whole = all(name in each and each[name].is_integer() for each in schemas)
        return nw.col(name).cast(nw.Int64 if is_whole else nw.Float64 if is_numeric_role(name) else nw.String)

    tables = []
    for (model, frame), schema in zip(frames.items(), schemas, strict=True):
        floats = (name for name in mixed if name in schema and schema[name].is_float())
        frame = with_sql(frame, {name: _float_as_text(name) for name in floats if not is_numeric_role(name)})
        tables.append(frame.select(*(column(name, schema) for name in names), model=nw.lit(model)))
    return nw.concat(tables)


def _float_as_text(column: str) -> str:
    """As `as_text` does it. Spark would write 10000000 as 1.0E7."""
    whole = f"TRY_CAST({column} AS BIGINT)"
    return (
        f"CASE WHEN {column} = {whole} THEN CAST({whole} AS STRING) "
        f"WHEN NOT ISNAN({column}) THEN CAST({column} AS STRING) END"
    )


def with_sql(frame: Any, columns: dict[str, str]) -> Any:
    """`with_columns`, in SQL."""
    engine = _ENGINES[library_of(frame.to_native())]
    kept = [engine.quoted(name) for name in frame.collect_schema() if name not in columns]
    added = [f"{sql} AS {name}" for name, sql in columns.items()]
    return _narwhals(engine).from_native(engine.select(frame.to_native(), kept + added))


def with_hash(frame: Any, columns: Sequence[str]) -> Any:
    """With a `key` that is the same for the same text in these columns. Without any, it numbers the rows."""
    engine = _ENGINES[library_of(frame.to_native())]
    texts = ", ".join(f"CAST({engine.quoted(name)} AS STRING)" for name in columns)
    return with_sql(frame, {"key": engine.hashed.format(texts) if columns else engine.row_number})


def spread(frame: Any, values: Sequence[str], name: str) -> Any:
    """Each row once for each of some SQL values."""
    return with_sql(frame, {name: _ENGINES[library_of(frame.to_native())].spread.format(", ".join(values))})


def sampled(frame: Any, share: float) -> Any:
    engine = _ENGINES[library_of(frame.to_native())]
    return frame if share >= 1 else _narwhals(engine).from_native(engine.sample(frame.to_native(), share))


def joined(frame: Any, lookup: Lookup) -> Any:
    """As `Truths.joined_to` does it."""
    engine = _ENGINES[library_of(frame.to_native())]
    nw, dtype, table = _narwhals(engine), frame.collect_schema()["id"], lookup.rows
    whole = "DECIMAL(38, 0)" if lookup.key_type == pl.Int128 else "BIGINT"
    text = f"REGEXP_REPLACE(CAST(id AS STRING), '^[ \t\r\n]+|[ \t\r\n]+$', ''{engine.everywhere})"
    digits = f"NULLIF(REGEXP_EXTRACT({text}, '^([+-]?[0-9]+)([.]0)?$', 1), '')"
    number = "id" if dtype.is_numeric() else f"TRY_CAST({text} AS DOUBLE)"
    key = f"CASE WHEN {number} = TRY_CAST({number} AS {whole}) THEN TRY_CAST({number} AS {whole}) END"
    if not lookup.key_type.is_integer():
        key = f"COALESCE({digits}, {text})"
    elif not dtype.is_numeric():
        key = f"COALESCE(TRY_CAST({digits} AS {whole}), CASE WHEN ABS({number}) < {2**53} THEN {key} END)"
    table = table.cast(
        {pl.Int128: pl.Decimal(38, 0), pl.selectors.enum() | pl.selectors.categorical(): pl.String}
    )
    frame = nw.from_native(
        engine.left_join(engine.select(frame.to_native(), ["*", f"{key} AS {KEY}"]), table)
    ).drop(KEY)
    frame = frame.with_columns((~nw.col("truth").is_null()).alias(IS_LISTED))
    return frame if lookup.default is None else frame.with_columns(nw.col("truth").fill_null(lookup.default))


def fetch(data: Any, assign: Assign, where: str) -> pl.DataFrame:
    """The columns of a remote `truth_from` that have a role, under their own names."""
    remote = Remote(data, assign, where)
    as_they_are, frame = remote.followed(), remote.in_roles()
    if remote.roles.tagged:
        frame = remote._nw.from_native(as_they_are)
    if frame.select(remote._nw.len()).collect().item() > MAX_TRUTHS:
        raise too_many_truths()
    table: pl.DataFrame = frame.collect(backend="polars").to_native()
    return pl.DataFrame(
        {remote.roles.name(role): table[role] for role in remote.roles.positions if role in table.columns}
    )
