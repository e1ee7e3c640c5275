"""Selects the values inside a column: the fields of structs and JSON, and the items of vectors."""

import json
from typing import Any

import polars as pl

from evalframe.schema.nested import Steps, as_json_text, found_at


def follow(column: pl.Expr, dtype: Any, steps: Steps) -> pl.Expr:
    for done, step in enumerate(steps):
        if isinstance(dtype, pl.Struct):
            # By position, since a name may read as a pattern.
            at = next((at for at, field in enumerate(dtype.fields) if field.name == step), None)
            if at is None:
                raise pl.exceptions.StructFieldNotFoundError(f"it has no field {step!r}")
            column, dtype = column.struct[at], dtype.fields[at].dtype
        elif isinstance(dtype, pl.Map):
            column, dtype = column.map.get(pl.lit(step).cast(dtype.key)), dtype.value
        elif isinstance(dtype, pl.List | pl.Array):
            column, dtype = (
                column.cast(pl.List(dtype.inner)).list.get(int(step), null_on_oob=True),
                dtype.inner,
            )
        else:
            return _in_json(column.cast(pl.String), steps[done:])
    return column


def _in_json(text: pl.Expr, steps: Steps) -> pl.Expr:
    """A step that is a number may be a place in a list, or a key."""
    keys = [json.dumps(step, ensure_ascii=False) for step in steps]
    places = [step if step.isdigit() else key for step, key in zip(steps, keys, strict=True)]
    paths = dict.fromkeys("$" + "".join(f"[{each}]" for each in way) for way in (places, keys))
    found = pl.coalesce(text.str.json_path_match(path) for path in paths)

    def slowly(texts: pl.Series) -> pl.Series:
        values = (next(iter(found_at([each], steps)), None) for each in texts.drop_nulls())
        return texts.clone().scatter(
            texts.is_not_null().arg_true(), pl.Series([*map(as_json_text, values)], dtype=pl.String)
        )

    # Polars finds nothing in JSON that it cannot parse, such as Python's with a bare NaN.
    unparsed = pl.when(found.is_null()).then(text).map_batches(slowly, pl.String, is_elementwise=True)
    return pl.when(found.is_not_null()).then(found).otherwise(unparsed)


def as_list(column: pl.Expr, dtype: Any) -> pl.Expr:
    """A column of vectors, however it holds them. From text, the items are text."""
    if isinstance(dtype, pl.Struct):
        return column.struct.field("values")
    if isinstance(dtype, pl.List | pl.Array):
        return column.cast(pl.List(dtype.inner))
    text = column.cast(pl.String).str.strip_chars().replace("", None)
    return text.str.extract_all(r'[^\[\]",\s]+')
