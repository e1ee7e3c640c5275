"""Data that is already in memory, as a `Table`. Only the columns in use are converted."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from evalframe.errors import InputError, UsageError
from evalframe.reading.table import Table, by_position, first_row, of_frame


def library_of(data: object) -> str:
    return type(data).__module__.partition(".")[0].lstrip("_")


def open_frame(data: Any) -> Table:
    if isinstance(data, pl.DataFrame):
        return Table(data.columns, lambda at, _: by_position(data.lazy(), at), lambda: first_row(data.lazy()))
    if isinstance(data, pl.LazyFrame):
        return of_frame(data)
    if isinstance(data, Mapping):
        return _of_columns(list(data), list(data.values()))
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        levels = [name for name in data.index.names if name is not None and name not in data.columns]
        columns = [data.iloc[:, at] for at in range(data.shape[1])]
        indexes = [data.index.get_level_values(name).to_series() for name in levels]
        return _of_columns([*data.columns, *levels], columns + indexes)
    if hasattr(data, "column_names") and library_of(data) == "pyarrow":
        return _of_columns(data.column_names, data.columns)
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pl.Series):
        return of_frame(pl.DataFrame(data).lazy())
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = list(dict.fromkeys(name for row in data for name in row))
        return _of_columns(names, [[row.get(name) for row in data] for name in names])
    raise UsageError(
        f"Cannot read a log from {'an empty' if isinstance(data, list) and not data else 'a'} "
        f"{type(data).__name__}. Pass a dataframe, a path, or columns by name, such as "
        '{"y_true": [0, 1], "y_pred": [0, 0]}.'
    )


def to_polars(data: Any) -> pl.DataFrame | pl.LazyFrame:
    """Every column of an in-memory table."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data
    table = open_frame(data)
    frame = table.scan(list(range(len(table.header))), [])
    return frame.rename({str(at): name for at, name in enumerate(table.header)}).collect()


def _of_columns(names: Sequence[object], columns: Sequence[Any]) -> Table:
    header = [str(name) for name in names]

    def scan(positions: list[int], _: list[str]) -> pl.LazyFrame:
        series = {at: _series(header[at], columns[at]) for at in positions}
        if len({len(column) for column in series.values()}) > 1:
            lengths = ", ".join(f"{header[at]!r} has {len(column):,}" for at, column in series.items())
            raise InputError(f"The columns differ in length: {lengths}. Give each one value per row.")
        return pl.LazyFrame({str(at): column for at, column in series.items()})

    def sample() -> list[Any]:
        firsts = (next(iter(column), None) if hasattr(column, "__iter__") else None for column in columns)
        return [None if value is None else str(value) for value in firsts]

    return Table(header, scan, sample)


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise InputError(f"Column {name!r} must be a flat list or array, with one value per row.")
    if isinstance(values, pl.Series):
        return values
    if library_of(values) == "pandas":
        if library_of(values.dtype) == "numpy" and values.dtype.kind != "O":
            return pl.Series(values.to_numpy(), nan_to_null=True)
        if hasattr(getattr(values, "array", None), "_pa_array"):
            return pl.Series(values.array.__arrow_array__())
        values = values.astype(object).where(values.notna(), None).tolist()
    elif library_of(values) == "pyarrow" or (library_of(values) == "numpy" and values.dtype.kind != "O"):
        return pl.Series(values)
    values = list(values)
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1:
        # Polars would coerce mixed values to the first type it meets; as text they all survive.
        return pl.Series([None if value is None or value != value else str(value) for value in values])
    return pl.Series(values, strict=False)
