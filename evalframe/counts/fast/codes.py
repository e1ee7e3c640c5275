"""Encodes a column as small whole numbers, with a legend of what each stands for."""

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import polars as pl

Array = npt.NDArray[Any]
_FEW_TEXTS = 8
_PEEK_ROWS = 256
_ANY_SPAN = 1 << 12


class Codes(NamedTuple):
    """A dictionary-encoded column."""

    numbers: Array
    """For each row, the index of its value in the legend."""
    legend: pl.DataFrame
    """The values, which may include some that no row has. A Categorical becomes text."""


def narrow_type(count: int) -> np.dtype[Any]:
    """Return the narrowest integer type that holds `count`, since a pass over rows costs its bytes."""
    return np.min_scalar_type(count) if count < 1 << 32 else np.dtype(np.int64)


def codes_of(column: pl.Series) -> Codes:
    """Encode a column by the fastest method that suits its type and its values."""
    if column.null_count() == len(column):
        numbers, values = np.zeros(len(column), np.uint8), pl.Series([None], dtype=column.dtype)
    elif column.dtype == pl.String:
        numbers, values = _by_comparing(column) or _by_categories(column)
    else:
        numbers, values = _by_offset(column) or _by_joining(column)
    values = values.cast(pl.String) if isinstance(values.dtype, pl.Categorical) else values
    return Codes(numbers, values.alias(column.name).to_frame())


def _by_offset(column: pl.Series) -> tuple[Array, pl.Series] | None:
    """Encode integers that lie close together, and types stored as such, by subtracting the least."""
    dtype = column.dtype
    is_coded = isinstance(dtype, pl.Categorical | pl.Enum)
    if not (is_coded or dtype.is_integer() or dtype == pl.Boolean):
        return None
    stored = column.to_physical() if is_coded else column
    low, high = int(stored.min()), int(stored.max())  # type: ignore[arg-type]
    if (span := high - low + 1) > len(column) + _ANY_SPAN or max(-low, high) >= 1 << 62:
        return None
    values = pl.Series(np.arange(low, high + 1)).cast(stored.dtype)
    values = values.cat.to(dtype) if is_coded else values
    narrow = narrow_type(span + 1)
    # Both wrap around alike, so their difference is right.
    numbers = stored.cast(pl.Series(np.empty(0, narrow)).dtype, wrap_numerical=True)
    numbers = numbers - pl.Series(np.array([low]).astype(narrow)) if low else numbers
    if column.has_nulls():
        numbers, values = numbers.fill_null(span), values.extend_constant(None, 1)
    return numbers.to_numpy(), values


def _by_comparing(text: pl.Series) -> tuple[Array, pl.Series] | None:
    """Encode text with few values by comparing it with each, which is ten times as fast as a lookup."""
    values = list(dict.fromkeys(text.gather_every(len(text) // _PEEK_ROWS + 1).to_list()))
    if len(values) > _FEW_TEXTS:
        return None
    matches = [text.eq_missing(value) for value in values]
    if sum(each.sum() for each in matches) < len(text):
        return None
    numbers = np.zeros(len(text), np.uint8)
    for at, each in enumerate(matches[1:], 1):
        numbers += each.to_numpy().view(np.uint8) * np.uint8(at)
    return numbers, pl.Series(values, dtype=pl.String)


def _by_categories(text: pl.Series) -> tuple[Array, pl.Series]:
    # The global categories would leave gaps among the codes.
    own = pl.Categorical(pl.Categories.random())
    found = _by_offset(text.to_frame().lazy().cast(own).collect().to_series())
    assert found
    return found


def _by_joining(column: pl.Series) -> tuple[Array, pl.Series]:
    values = column.unique().alias("value")
    indices = values.to_frame().lazy().with_row_index("index")
    rows = pl.LazyFrame({"value": column}).join(
        indices, "value", "left", nulls_equal=True, maintain_order="left"
    )
    return rows.select("index").collect().to_series().to_numpy().astype(narrow_type(len(values))), values
