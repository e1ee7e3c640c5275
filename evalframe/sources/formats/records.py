"""Opens JSON Lines and whole JSON documents. Every value is read as text, and a nested one as JSON."""

import glob
import json
from collections.abc import Callable
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from evalframe.errors import InputError, quoted
from evalframe.schema.names import TIERS, loose
from evalframe.schema.nested import as_json_text
from evalframe.sources import limits
from evalframe.sources.table import SourceTable

MAX_CONTAINERS = 20_000_000
"""The most objects and lists in a document, which has to be read whole."""
_FIRST_ROWS = 1000
_PROBES = 50
_ESCAPE = b"\\"
_AWKWARD = (_ESCAPE, b"NaN", b"Infinity")
_EXAMPLE = '{"y_true": 1, "y_pred": 0}'


class Fraction(str):
    """A number with a point or an exponent, as the document spells it: 3.10 may be a version."""

    __slots__ = ()


def has_lines(path: str) -> bool:
    """Whether a file is JSON Lines: it starts with an object on one line, and has more lines."""
    with Path(path).open("rb") as file:
        lines = list(islice(filter(bytes.strip, iter(partial(file.readline, limits.MAX_LINE_BYTES), b"")), 2))
    return (
        len(lines) == 2 and lines[0].strip()[:1] + lines[0].strip()[-1:] == b"{}" and lines[0].endswith(b"\n")
    )


def open_document(path: str, where: str, known: set[str]) -> SourceTable:
    """Open a whole JSON document, in any layout that holds rows."""
    text = Path(path).read_text(encoding="utf-8")
    if not text.strip():
        raise InputError(f"{where} is empty. Export the log again, with its rows.")
    if text.count("{") + text.count("[") > MAX_CONTAINERS:
        raise InputError(
            f"{where} holds over {MAX_CONTAINERS:,} objects and lists, the limit for a format that cannot "
            "stream. Save it as JSON Lines, Parquet or CSV."
        )
    return _of_rows(_rows_in(json.loads(text, parse_float=Fraction), where, known), where)


def _rows_in(document: Any, where: str, known: set[str]) -> list[Any]:
    """Find the rows: one object, lists under a key or a key per model, columns, or a layout of pandas."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    answers = known.difference(*(tier for role in ("model", "fold", "repeat") for tier in TIERS[role]))
    shared = {key: value for key, value in document.items() if not isinstance(value, list | dict)}
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    if answers.intersection(map(loose, shared)):
        return [document]
    if {"columns", "data"} <= lists.keys() and all(isinstance(row, list) for row in lists["data"]):
        return [dict(zip(map(str, lists["columns"]), row, strict=False)) for row in lists["data"]]
    of_rows = {key: rows for key, rows in lists.items() if all(isinstance(row, dict) for row in rows)}
    named = {key: values for key, values in lists.items() if loose(key) in answers and key not in of_rows}
    logs = {
        key: rows for key, rows in of_rows.items() if answers.intersection(map(loose, rows[0]))
    } or of_rows
    if logs and not named:
        return [
            shared | ({"model": key} if len(logs) > 1 else {}) | row
            for key, rows in logs.items()
            for row in rows
        ]
    if len(lists) > 1:
        if len(lengths := {len(values) for values in (named or lists).values()}) > 1:
            sizes = ", ".join(
                f"{key!r} has {len(each):,}" for key, each in islice((named or lists).items(), 12)
            )
            raise InputError(f"The lists of {where} differ in length: {sizes}. Give each one value per row.")
        columns = {key: values for key, values in lists.items() if len(values) in lengths}
        return [shared | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if (
        shared
        or lists
        or not all(isinstance(value, dict) and value for value in document.values())
        or not document
    ):
        return [document]
    first, *others = document.values()
    if all(map(str.isdigit, document)) or (
        others and all(answers.intersection(map(loose, row)) for row in (first, *others))
    ):
        return list(document.values())
    if any(column.keys() != first.keys() for column in others):
        return [document]
    return [{name: column[key] for name, column in document.items()} for key in first]


def open_lines(path: str, where: str, new_path: Callable[[], str]) -> SourceTable:
    """Open JSON Lines. Lines with Python's NaN or nested escapes, which Polars misreads, are rewritten."""
    with Path(path).open("rb") as file:
        blocks = iter(lambda: file.read(1 << 22) + file.readline(), b"")
        marks = {mark for block in blocks for mark in _AWKWARD if mark in block}
    rows = [_parse(line, where) for line in _sample(path)]
    sample = _of_rows(rows, where)
    nested = {key for row in rows for key, value in row.items() if isinstance(value, dict | list)}
    rewritten = cache(lambda: _with_flat_rows(path, new_path(), where))

    def scan(positions: list[int], _: list[str]) -> pl.LazyFrame:
        keys = [sample.header[at] for at in positions]
        is_awkward = marks - {_ESCAPE} or (marks and nested.intersection(keys))
        source = rewritten() if is_awkward else path
        frame = pl.scan_ndjson(glob.escape(source), schema=dict.fromkeys(keys, pl.String))
        return frame.select(pl.nth(order).alias(str(at)) for order, at in enumerate(positions))

    return SourceTable(sample.header, scan, sample.sample, "text")


def _parse(line: bytes, where: str) -> Any:
    try:
        return json.loads(line.decode())
    except json.JSONDecodeError as error:
        raise InputError(
            f"{where} has a line that is not JSON ({error.msg}): {quoted([error.doc.strip()])}. Each line "
            "must be one whole object: mend it or, if the file is half-written, export it again."
        ) from error


def _sample(path: str) -> list[bytes]:
    """Read the first lines and some from all through the file, since a key may appear late."""
    with Path(path).open("rb") as file:
        lines = list(islice(filter(bytes.strip, file.readlines(limits.MAX_LINE_BYTES >> 2)), _FIRST_ROWS))
        start, size = sum(map(len, lines)), Path(path).stat().st_size
        for probe in range(1, _PROBES + 1) if start < size else ():
            file.seek(max(start + (size - start) * probe // _PROBES - 4096, start - 1))
            lines += [*filter(bytes.strip, file.readlines(8192)[1:])][-2:]
    return lines


def _with_flat_rows(path: str, copied: str, where: str) -> str:
    """Copy a file so that each line that Polars would misread holds only text and nulls."""
    with Path(path).open("rb") as lines, Path(copied).open("wb") as copy:
        for line in lines:
            if any(mark in line for mark in _AWKWARD) and isinstance(row := _parse(line, where), dict):
                flat = {key: as_json_text(value) for key, value in row.items()}
                line = json.dumps(flat, ensure_ascii=False).encode(errors="replace") + b"\n"
            copy.write(line)
    return copied


def _of_rows(rows: list[Any], where: str) -> SourceTable:
    if not rows:
        raise InputError(f"{where} has no rows. It should hold objects such as {_EXAMPLE}.")
    for row in rows:
        if not isinstance(row, dict):
            kind = "null" if row is None else "a list" if isinstance(row, list) else "a bare value"
            raise InputError(
                f"{where} has {kind} where a row should be. Each row must be an object, such as {_EXAMPLE}: "
                "mend or remove the others."
            )
    header = list(dict.fromkeys(key for row in rows for key in row))
    limits.check_columns(len(header), where)

    def scan(positions: list[int], _: list[str]) -> pl.LazyFrame:
        columns = {str(at): [as_json_text(row.get(header[at])) for row in rows] for at in positions}
        return pl.LazyFrame(columns, schema=dict.fromkeys(columns, pl.String))

    return SourceTable(header, scan, lambda count: [[*map(row.get, header)] for row in rows[:count]], "text")
