"""Values inside a column: the fields of a struct or of JSON, and the items of a vector."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

Steps = tuple[str, ...]
_DEEPEST = 8
_ITEMS_LISTED = 2
_SPARK_VECTOR = {"type", "size", "indices", "values"}


def opened(value: Any) -> Any:
    """JSON text as what it holds; a vector of Spark's as a list."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return value
    if isinstance(value, Mapping) and value.keys() == _SPARK_VECTOR:
        return value["values"]
    return list(value) if hasattr(value, "toArray") or isinstance(value, tuple) else value


def at_path(value: Any, steps: Steps) -> Any:
    """Raises LookupError where there is nothing."""
    for step in steps:
        value = opened(value)
        if not (isinstance(value, Mapping) or (isinstance(value, list) and step.isdigit())):
            raise LookupError(step)
        value = value[step] if isinstance(value, Mapping) else value[int(step)]
    return value


def leaves(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The dotted paths into a value, each with what it leads to."""
    inner = opened(value)
    if isinstance(inner, list) and 0 < len(inner) < _ITEMS_LISTED:
        inner = dict(enumerate(inner))
    if isinstance(inner, Mapping) and inner and depth < _DEEPEST:
        for key, item in inner.items():
            yield from leaves(f"{name}.{key}", item, depth + 1)
    else:
        yield name, value


def follow(column: pl.Expr, dtype: Any, steps: Steps) -> pl.Expr:
    for done, step in enumerate(steps):
        if isinstance(dtype, pl.Struct):
            # By position, since a name may read as a pattern.
            at = next((at for at, field in enumerate(dtype.fields) if field.name == step), None)
            if at is None:
                raise pl.exceptions.StructFieldNotFoundError(f"it has no field {step!r}")
            column, dtype = column.struct[at], dtype.fields[at].dtype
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
    return pl.coalesce(text.str.json_path_match(path) for path in paths)


def as_list(column: pl.Expr, dtype: Any) -> pl.Expr:
    """A column of vectors, however it holds them. From text, the items are text."""
    if isinstance(dtype, pl.Struct):
        return column.struct.field("values")
    if isinstance(dtype, pl.List | pl.Array):
        return column.cast(pl.List(dtype.inner))
    return column.cast(pl.String).str.replace_all(r'[\[\]"\s]', "").replace("", None).str.split(",")
