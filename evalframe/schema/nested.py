"""Follows dotted paths into sampled Python values. `rows.nested` does the same in queries."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

Steps = tuple[str, ...]
_DEEPEST = 8
_ITEMS_LISTED = 2
_PRINTED_ARRAY = re.compile(r"\[[-+.\de\s]+\]")
_SPARK_VECTOR = {"type", "size", "indices", "values"}


def opened(value: Any) -> Any:
    """Parse JSON text, and turn a tuple or a Spark vector into a list. Other values stay as they are."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            # NumPy prints an array without commas.
            return value.strip()[1:-1].split() if _PRINTED_ARRAY.fullmatch(value.strip()) else value
    if isinstance(value, Mapping) and value.keys() == _SPARK_VECTOR:
        return value["values"]
    return list(value) if hasattr(value, "toArray") or isinstance(value, tuple) else value


def as_json_text(value: Any) -> str | None:
    """Spell a value as Polars does when it reads JSON Lines as text, with a nested one as JSON."""
    if isinstance(value, dict | list | tuple | bool):
        # Half of a surrogate pair, as in a model's cut-off answer, is no UTF-8.
        return json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace").decode()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return None if value is None or value != value else str(value)


def at_path(value: Any, steps: Steps) -> Any:
    """Return what some steps lead to inside a value, or raise LookupError."""
    for step in steps:
        value = opened(value)
        if not (isinstance(value, Mapping) or (isinstance(value, list) and step.isdigit())):
            raise LookupError(step)
        value = value[step] if isinstance(value, Mapping) else value[int(step)]
    return value


def found_at(values: Sequence[Any], steps: Steps) -> list[Any]:
    """Return what some steps lead to in each value, leaving out those that have nothing there."""
    found = []
    for value in values:
        with suppress(LookupError):
            found.append(at_path(value, steps))
    return found


def steps_into(value: Any, parts: Sequence[str]) -> Steps | None:
    """Find the steps into a value that a dotted path's parts spell, given that a key may hold dots."""
    for count in range(len(parts), 0, -1):
        with suppress(LookupError):
            inner = at_path(value, (step := ".".join(parts[:count]),))
            if (rest := steps_into(inner, parts[count:]) if parts[count:] else ()) is not None:
                return (step, *rest)
    return None


def leaves(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield each dotted path into a value, with what it leads to."""
    inner = opened(value)
    if isinstance(inner, list) and 0 < len(inner) < _ITEMS_LISTED:
        inner = dict(enumerate(inner))
    if isinstance(inner, Mapping) and inner and depth < _DEEPEST:
        for key, item in inner.items():
            yield from leaves(f"{name}.{key}", item, depth + 1)
    else:
        yield name, value
