"""JSON Lines, and JSON lists of rows. Every value is read as text."""

import glob
import json
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from evalframe.errors import InputError, listing
from evalframe.reading.table import Table

_FIRST_ROWS = 1000
_PROBES = 50


def open_list(path: str, where: str) -> Table:
    return _of_rows(
        json.loads(Path(path).read_text(encoding="utf-8-sig"), parse_float=str, parse_int=str), where
    )


def open_lines(path: str, where: str, scratch: Callable[[], str]) -> Table:
    sample = _of_rows([_parse(line, where) for line in _sample(path)], where)
    with Path(path).open("rb") as file:
        # Python's json module writes NaN, which is not JSON, and which Polars refuses.
        if any(b"NaN" in block + file.readline() for block in iter(partial(file.read, 1 << 22), b"")):
            path = _with_nulls(path, scratch())

    def scan(positions: list[int], _: list[str]) -> pl.LazyFrame:
        frame = pl.scan_ndjson(glob.escape(path), schema={sample.header[at]: pl.String for at in positions})
        return frame.select(pl.nth(order).alias(str(at)) for order, at in enumerate(positions))

    return Table(sample.header, scan, sample.sample)


def _parse(line: bytes, where: str) -> Any:
    try:
        return json.loads(line.decode())
    except json.JSONDecodeError as error:
        raise InputError(
            f"{where} has a line that is not JSON ({error.msg}): {listing([error.doc.strip()])}. Each line "
            "must be one whole object: mend it or, if the file is half-written, export it again."
        ) from error


def _sample(path: str) -> list[bytes]:
    """The first rows and some from all through the file, since a key may appear late."""
    with Path(path).open("rb") as file:
        lines = list(islice(filter(bytes.strip, file), _FIRST_ROWS))
        start, size = file.tell(), Path(path).stat().st_size
        for probe in range(1, _PROBES + 1) if start < size else ():
            file.seek(max(start + (size - start) * probe // _PROBES - 4096, start - 1))
            lines += [*filter(bytes.strip, file.readlines(8192)[1:])][-2:]
    return lines


def _with_nulls(path: str, folder: str) -> str:
    with Path(path).open("rb") as lines, tempfile.NamedTemporaryFile(dir=folder, delete=False) as copy:
        for line in lines:
            strict = json.dumps(json.loads(line, parse_constant=lambda _: None)) if b"NaN" in line else None
            copy.write(f"{strict}\n".encode() if strict else line)
    return copy.name


def _of_rows(rows: list[Any], where: str) -> Table:
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise InputError(f'{where} has no rows. It should hold objects such as {{"y_true": 1, "y_pred": 0}}.')
    header = list(dict.fromkeys(key for row in rows for key in row))

    def scan(positions: list[int], _: list[str]) -> pl.LazyFrame:
        columns = {
            str(at): [None if (value := row.get(header[at])) is None else str(value) for row in rows]
            for at in positions
        }
        return pl.LazyFrame(columns, schema=dict.fromkeys(columns, pl.String))

    return Table(header, scan, lambda: [rows[0].get(key) for key in header])
