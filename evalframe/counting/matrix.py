"""Confusion matrices as `RawCounts`."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import polars as pl

from evalframe.counting.plan import MAX_COUNT
from evalframe.counting.raw import Origin, RawCounts
from evalframe.counting.settings import Settings, plain
from evalframe.errors import InputError, UsageError, argument
from evalframe.reading.request import Label
from evalframe.reading.spellings import stack


def count_matrices(
    matrix: Any, rows: str, labels: Iterable[Label] | None, positive: Label | None
) -> RawCounts:
    if rows not in ("truth", "prediction"):
        raise UsageError(
            f"{argument('rows', rows)} is not a choice. Say what the rows are: 'truth' or 'prediction'."
        )
    matrices = (
        {str(name): one for name, one in matrix.items()} if isinstance(matrix, Mapping) else {"model": matrix}
    )
    if not matrices:
        raise InputError("There is no matrix to evaluate. Give one, or one for each model.")
    declared = None if labels is None else [plain(label) for label in labels]
    tables = []
    seen: dict[Label, None] = {}
    for model, one in matrices.items():
        values = _values(one, model)
        down, across = _axes(one, values, declared, model)
        if not hasattr(one, "index") or isinstance(one, list | tuple):
            declared = across
        seen |= dict.fromkeys(down + across)
        cells = [
            (str(a), str(b), int(n))
            for a, row in zip(down, values, strict=True)
            for b, n in zip(across, row, strict=True)
            if n
        ]
        if not cells:
            raise InputError(f"The matrix of {model!r} holds no cases. It needs one at least.")
        schema = {rows: pl.String, "prediction" if rows == "truth" else "truth": pl.String, "n": pl.Int64}
        tables.append(pl.DataFrame(cells, schema, orient="row").with_columns(model=pl.lit(model)))
    settings = Settings(positive=plain(positive), labels=tuple(declared or seen))
    return RawCounts(settings, Origin(model_order=tuple(matrices)), stack(tables))


def _values(matrix: Any, model: str) -> list[list[Any]]:
    matrix = matrix.to_numpy() if hasattr(matrix, "to_numpy") else matrix
    try:
        values = [list(row) for row in (matrix.tolist() if hasattr(matrix, "tolist") else matrix)]
    except TypeError:
        raise InputError(
            f"The matrix of {model!r} must be a list of rows, such as [[9, 1], [3, 7]]."
        ) from None
    for value in (value for row in values for value in row):
        if not (isinstance(value, Real) and 0 <= float(value) <= MAX_COUNT and float(value).is_integer()):
            raise InputError(
                f"The matrix of {model!r} holds {value!r}. Its cells must be whole counts of cases from 0 to "
                f"{MAX_COUNT:.0e}, not shares or labels."
            )
    return values


def _axes(
    matrix: Any, values: list[list[Any]], declared: list[Label] | None, model: str
) -> tuple[list[Any], list[Any]]:
    """The labels down and across. A pandas crosstab brings its own, which need not be the same."""
    if hasattr(matrix, "iloc") and type(matrix.columns).__name__ != "RangeIndex":
        across = [plain(label) for label in matrix.columns]
        if type(matrix.index).__name__ != "RangeIndex" or len(across) != len(values):
            return [plain(label) for label in matrix.index], across
        return across, across
    size = len(values)
    if any(len(row) != size for row in values):
        raise InputError(
            f"The matrix of {model!r} is not square. It needs one row and one column for each class."
        )
    if declared is not None and len(declared) != size:
        raise InputError(
            f"The matrix of {model!r} has {size} classes, not {len(declared)}. Every matrix needs one row "
            f"for each entry of {argument('labels')}."
        )
    labels = declared or list(range(size))
    return labels, labels
