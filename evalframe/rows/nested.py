"""Selects the values inside a column: the fields of structs and JSON, and the items of vectors."""

from collections.abc import Mapping, Sequence

from evalframe.rows.engines.protocol import AnyFrame, AnyType, Engine, Native
from evalframe.schema.nested import Steps

_ITEM = r'[^\[\]",\s]+'
"""An item of a vector in text, as JSON or NumPy writes it."""


def with_paths(engine: Engine, frame: AnyFrame, paths: Mapping[str, tuple[int, Steps]]) -> AnyFrame:
    """Add a column for each path, which is the position of a column and the steps that lead into it."""
    if not paths:
        return frame
    schema = frame.collect_schema()
    found = {
        name: _follow(engine, engine.column(str(at)), schema[str(at)], steps)
        for name, (at, steps) in paths.items()
    }
    return engine.with_native(frame, found)


def with_items(
    engine: Engine, frame: AnyFrame, source: str, names: Sequence[str], gaps: Sequence[str] = ()
) -> AnyFrame:
    """Add a column with each of these names for the items of a vector, and `size` for its length.

    The vector may be a list, the struct that Spark ML saves, or text, whose items are then text too. Text
    that is blank or among the `gaps` is no vector.
    """
    ns, dtype, vector = engine.ns, frame.collect_schema()[source], engine.column(source)
    if dtype == ns.Struct:
        vector = _follow(engine, vector, dtype, ("values",))
    elif not dtype.is_nested():
        text = ns.col(source).cast(ns.String)
        is_given = engine.strip(text) != ""
        frame = frame.with_columns(
            vector=ns.when(is_given & ~text.is_in(gaps) if gaps else is_given).then(text)
        )
        vector = engine.extract_all(engine.column("vector"), _ITEM)
    frame = engine.with_native(frame, {"vector": vector})
    vector, dtype = engine.column("vector"), frame.collect_schema()["vector"]
    items = {name: _follow(engine, vector, dtype, (str(at),)) for at, name in enumerate(names)}
    return engine.with_native(frame, items | {"size": engine.length(vector, dtype)})


def _follow(engine: Engine, value: Native, dtype: AnyType, steps: Steps) -> Native:
    """Step into structs and lists for as long as there are any, and read what is left as JSON."""
    if not steps:
        return value
    if child := engine.child(value, dtype, steps[0]):
        return _follow(engine, *child, steps[1:])
    # A step that is a number may be an index or a key.
    with_indices = tuple(int(step) if step.isdigit() else step for step in steps)
    return engine.in_json(value, dtype, [*dict.fromkeys([with_indices, steps])])
