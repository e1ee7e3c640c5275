"""Opens in-memory data as a `SourceTable`. Only the columns in use are converted."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import combinations, islice, zip_longest
from typing import Any

import polars as pl

from evalframe.doubts import Doubt
from evalframe.errors import InputError, UsageError
from evalframe.schema.nested import as_json_text
from evalframe.schema.roles import Roles
from evalframe.sources.faults import reading
from evalframe.sources.table import SourceTable, by_position, of_frame
from evalframe.utils.parallel import check_not_forked

_UNKNOWN_UNITS = ("[s]", "[m]", "[h]", "[W]", "[M]", "[Y]")
"""These units of time exist in NumPy, and not in Polars."""


def library_of(data: object) -> str:
    """Name the package that an object's type comes from, without importing it."""
    return type(data).__module__.partition(".")[0].lstrip("_")


def is_table(data: object) -> bool:
    """Whether an object has named columns, as a data frame or a mapping does."""
    return (
        isinstance(data, pl.LazyFrame | Mapping) or hasattr(data, "column_names") or hasattr(data, "columns")
    )


def open_frame(data: Any) -> SourceTable:
    """Open a frame of Polars, pandas or Arrow, a structured array, a mapping of columns, or records."""
    if isinstance(data, pl.DataFrame):
        if pl.Object in data.dtypes:
            return _of_columns(data.columns, data.get_columns())
        return SourceTable(
            data.columns,
            lambda positions, _: by_position(data.lazy(), positions),
            lambda count: data.head(count).rows(),
            "memory",
        )
    if isinstance(data, pl.LazyFrame):
        return of_frame(data, "columnar" if "Parquet SCAN" in data.explain(optimized=False) else "lazy")
    if isinstance(data, Mapping):
        return _of_columns(list(data), list(data.values()))
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        # The outer levels of an index hold the keys of `pandas.concat`, and get the names of `reset_index`.
        *outer, last = data.index.names
        names = [*(f"level_{at}" if name is None else name for at, name in enumerate(outer)), last]
        levels = {at: name for at, name in enumerate(names) if name is not None and name not in data.columns}
        columns = [data.iloc[:, at] for at in range(data.shape[1])]
        indexes = [data.index.get_level_values(at).to_series(data.index) for at in levels]
        return _of_columns([*data.columns, *levels.values()], columns + indexes)
    if hasattr(data, "column_names") and library_of(data) == "pyarrow":
        return _of_columns(data.column_names, data.columns)
    if getattr(getattr(data, "dtype", None), "names", None):
        return _of_columns(data.dtype.names, [data[name] for name in data.dtype.names])
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        return open_frame(pl.DataFrame(data))
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = list(dict.fromkeys(name for row in data for name in row))
        return _of_columns(names, [[row.get(name) for row in data] for name in names])
    raise UsageError(
        f"Cannot read a log from {'an empty' if isinstance(data, list) and not data else 'a'} "
        f"{type(data).__name__}. Pass a dataframe, a path, or columns by name, such as "
        '{"y_true": [0, 1], "y_pred": [0, 0]}.'
    )


def rereadable(data: Any) -> Any:
    """Read an Arrow stream, or that of each model, into memory, since it can be read only once."""
    if isinstance(data, dict):
        return {name: rereadable(each) for name, each in data.items()}
    with reading("the Arrow stream"):
        return pl.DataFrame(data) if hasattr(type(data), "read_next_batch") else data


def to_polars(data: Any) -> pl.DataFrame | pl.LazyFrame:
    """Convert every column of an in-memory table to Polars."""
    check_not_forked()
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data
    table = open_frame(data)
    if repeated := [name for name, times in Counter(table.header).items() if times > 1]:
        raise InputError(f"The data has several columns called {repeated[0]!r}. Rename all but one.")
    frame = table.scan(list(range(len(table.header))), [])
    return frame.rename({str(at): name for at, name in enumerate(table.header)}).collect()


def _of_columns(names: Sequence[object], columns: Sequence[Any]) -> SourceTable:
    header = [str(name) for name in names]

    @cache
    def converted(at: int) -> pl.Series:
        return series_of(header[at], columns[at])

    def side_by_side(series: dict[int, pl.Series]) -> pl.LazyFrame:
        if len({len(column) for column in series.values()}) > 1:
            lengths = ", ".join(f"{header[at]!r} has {len(column):,}" for at, column in series.items())
            raise InputError(f"The columns differ in length: {lengths}. Give each one value per row.")
        return pl.LazyFrame({str(at): column for at, column in series.items()})

    def scan(positions: list[int], _: list[str]) -> pl.LazyFrame:
        return side_by_side({at: converted(at) for at in positions})

    def ends(positions: list[int], count: int) -> pl.LazyFrame:
        rows = slice(count) if count > 0 else slice(count, None)
        return side_by_side(
            {at: series_of(header[at], getattr(columns[at], "iloc", columns[at])[rows]) for at in positions}
        )

    def sample(count: int) -> list[tuple[Any, ...]]:
        return list(zip_longest(*(_first_values(column, count) for column in columns)))

    def doubts(roles: Roles) -> Iterator[Doubt]:
        return _misaligned(
            {header[at]: columns[at].index for at in roles.read if hasattr(columns[at], "iloc")}
        )

    return SourceTable(header, scan, sample, "memory", doubts=doubts, ends=ends)


def _first_values(column: Any, count: int) -> list[Any]:
    if not is_column(column):
        return []
    if library_of(column) == "pyarrow":
        return list(column[:count].to_pylist())
    column = column.iloc[:count].to_numpy() if hasattr(column, "iloc") else column
    values = [_plain(value) for value in islice(column, count)]
    return [value[0] for value in values] if getattr(column, "shape", ())[1:] == (1,) else values


def _plain(value: Any) -> Any:
    """Convert NumPy scalars, arrays and tensors to Python's own, and pandas' NA and NaT to None."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=str)
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return (
        value.tolist()
        if hasattr(value, "tolist")
        else value.to_list()
        if isinstance(value, pl.Series)
        else value
    )


def is_column(values: Any) -> bool:
    """Whether an object holds a value, or a vector, for each row."""
    is_sized = hasattr(values, "__len__") and not isinstance(values, str | bytes | Mapping | set)
    return is_sized and getattr(values, "ndim", 1) in (1, 2)


def _misaligned(indexes: dict[str, Any]) -> Iterator[Doubt]:
    """Yield a doubt for two Series with one index in two orders, which pandas would pair by index."""
    for (first, index), (name, other) in combinations(indexes.items(), 2):
        if not other.equals(index) and other.nlevels == index.nlevels and other.isin(index).all():
            yield Doubt(
                "misaligned_index",
                (first, name),
                f"{first!r} and {name!r} have the same index in two orders. To pair their rows by index, "
                "pass a pandas.DataFrame of them; to pair them by position, pass each one's .to_numpy().",
            )


def series_of(name: str, values: Any) -> pl.Series:
    """Convert any column to Polars. `name` is what errors call it."""
    if hasattr(values, "tocsr"):
        raise InputError(f"Column {name!r} is a sparse matrix. Pass its toarray(), or lists of tags.")
    if not is_column(values):
        raise InputError(f"Column {name!r} must be a list or an array, with one value per row.")
    if isinstance(values, pl.Series) and values.dtype != pl.Object:
        return values
    if library_of(values) == "pyarrow":
        return _of_arrow(values)
    if library_of(values) == "pandas" and values.ndim == 1:
        if hasattr(array := getattr(values, "array", values), "_pa_array"):
            return _of_arrow(array.__arrow_array__())
        if library_of(values.dtype) == "numpy" and values.dtype.kind != "O":
            return _of_array(values.to_numpy())
        return _of_objects(
            [None if blank else each for each, blank in zip(array.tolist(), array.isna(), strict=True)]
        )
    if hasattr(values, "filled") and values.mask.any():
        # A masked array's list has None where it is masked.
        return _of_objects(values.tolist())
    if hasattr(values, "__array__") and not isinstance(values, pl.Series):
        array = values.__array__()
        return _of_objects(array.tolist()) if array.dtype.kind == "O" else _of_array(array)
    return _of_objects(list(values))


def _of_arrow(values: Any) -> pl.Series:
    series = pl.Series(values)
    return series.ext.storage() if isinstance(series.dtype, pl.BaseExtension) else series


def _of_array(array: Any) -> pl.Series:
    """Convert a NumPy array. A matrix becomes a column of vectors."""
    if array.dtype.kind in "mM" and str(array.dtype).endswith(_UNKNOWN_UNITS):
        array = array.astype(f"{array.dtype.kind}8[ms]")
    return pl.Series(array.ravel() if array.shape[1:] == (1,) else array, nan_to_null=True)


def _of_objects(values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if any(hasattr(kind, "__len__") and not issubclass(kind, str | bytes) for kind in kinds):
        values = [_plain(value) for value in values]
        for item in (
            () if any(issubclass(kind, Mapping) for kind in kinds) else (pl.Int64, pl.Float64, pl.String)
        ):
            with suppress(TypeError, pl.exceptions.PolarsError):
                return pl.Series(values, dtype=pl.List(item))
        return pl.Series([as_json_text(value) for value in values], dtype=pl.String)
    if len(kinds) <= 1 and (series := pl.Series(values, strict=False)).dtype != pl.Object:
        return series
    # Polars would coerce mixed values to the first type it meets; as text they all survive.
    return pl.Series([None if value is None or value != value else str(value) for value in values])
