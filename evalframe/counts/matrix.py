"""Turns confusion matrices into `RawCounts`."""

import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import polars as pl

from evalframe.counts.masses import MAX_COUNT
from evalframe.counts.raw import Origin, RawCounts
from evalframe.counts.settings import Settings, plain
from evalframe.errors import InputError, UsageError, argument
from evalframe.options import Label
from evalframe.schema.spellings import Key, key_of, stack

_TOTALS = re.compile(r"All|(?i:(grand )?totals?|sum)|합계|총계")
"""This matches the name of a row of totals. It leaves out ALL, which is a leukaemia."""


def count_matrices(
    matrix: Any, rows: str, labels: Iterable[Label] | None, positive: Label | None
) -> RawCounts:
    """Count one confusion matrix, or one for each model. `rows` says which side their rows are."""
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
        down, across = _without_totals(values, *_axes(one, values, declared, model), declared, model)
        if not (declared or hasattr(one, "iloc")) and across == list(range(len(values))):
            declared = across
        seen |= dict.fromkeys(down + across)
        cells = [
            (str(a), str(b), int(n))
            for a, row in zip(down, values, strict=False)
            for b, n in zip(across, row, strict=False)
            if n
        ]
        if not cells:
            raise InputError(f"The matrix of {model!r} holds no cases. It needs one at least.")
        schema = {rows: pl.String, "prediction" if rows == "truth" else "truth": pl.String, "n": pl.Int64}
        tables.append(pl.DataFrame(cells, schema, orient="row").with_columns(model=pl.lit(model)))
    settings = Settings(positive=plain(positive), labels=tuple(declared or seen))
    origin = Origin(model_order=tuple(matrices), labels_name_columns=labels is None)
    return RawCounts(settings, origin, stack(tables))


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


def _without_totals(
    values: list[list[Any]], down: list[Any], across: list[Any], declared: list[Label] | None, model: str
) -> tuple[list[Any], list[Any]]:
    """Drop the last label of an axis if it is named like a total and its line adds up the others."""
    if not (down and across) or {down[-1], across[-1]} <= set(declared or ()):
        return down, across
    row_adds, column_adds = (
        all(sum(line[:-1]) == line[-1] for line in lines) for lines in (zip(*values, strict=True), values)
    )

    def kept(own: list[Any], other: list[Any], adds: bool) -> list[Any]:
        is_named = _TOTALS.fullmatch(str(own[-1])) and own[-1] not in (declared or ())
        # A class of that name is on both axes, and may add up on one by chance.
        return own[:-1] if is_named and adds and (own[-1] not in other or row_adds == column_adds) else own

    axes = kept(down, across, row_adds), kept(across, down, column_adds)
    if row_adds and column_adds and axes == (down, across) and min(map(len, axes)) > 2 and values[-1][-1]:
        raise InputError(
            f"The last row and column of the matrix of {model!r} add up the others, and would count as a "
            f"class. If they are totals, remove them; if not, declare the classes with {argument('labels')}."
        )
    return axes


def _axes(
    matrix: Any, values: list[list[Any]], declared: list[Label] | None, model: str
) -> tuple[list[Any], list[Any]]:
    """Find the labels down and across. A frame may bring its own, and a crosstab's two may differ."""
    across = [plain(label) for label in getattr(matrix, "columns", ())]
    down, indices = across, list(range(len(values)))
    if hasattr(matrix, "iloc"):
        down = [plain(label) for label in matrix.index]
        has_index, has_columns = (type(axis).__name__ != "RangeIndex" for axis in matrix.axes)
        if has_columns and (has_index or len(across) != len(down)):
            return down, across
        if down == indices or set(_keys(down)) != set(_keys(across)):
            # One axis only numbers the lines, so they are in the order of the other.
            down = across = down if has_index and across == indices else across
        if has_columns:
            return down, across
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
    # Other names may be mere headings, such as pred_0. They count if they are the classes, and not places.
    down, across = _keys(down), _keys(across)
    are_classes = (
        set(across) == set(_keys(declared)) if declared else all(isinstance(key, int) for key in across)
    )
    if are_classes and len(set(across)) == size and not down == across == indices:
        return down, across
    return declared or indices, declared or indices


def _keys(labels: Iterable[Label]) -> list[Key]:
    return [key_of(label) for label in labels]
