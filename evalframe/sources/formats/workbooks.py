"""Opens Excel and OpenDocument workbooks as tables of text."""

import re
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import fastexcel
import polars as pl

from evalframe.errors import InputError, listing, suggested
from evalframe.sources import limits
from evalframe.sources.exclusions import Exclusion
from evalframe.sources.faults import reading
from evalframe.sources.formats.sheets import SAMPLE_ROWS, Edges, find_header, header_fit
from evalframe.sources.table import SourceTable, by_position, first_rows

MAX_EMPTY_CELLS = 10_000_000
"""A sheet is read as a full rectangle, however little of it is filled."""
_MAX_UNPACKED_BYTES = 4 << 30
_FILLED_CELL = re.compile(rb' r="([A-Z]+)(\d+)"[^>/]*>')
_MERGE = re.compile(rb'mergeCell [^>]*ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')

Merge = tuple[int, int, int]
"""A column, and the first and last of its rows that are one cell; all from 0."""


def open_workbook(path: str, where: str, known: set[str], sheet: str | int | None) -> SourceTable:
    """Open the chosen sheet of a workbook or, by default, the one sheet that looks like a log."""
    with reading(where, fastexcel.FastExcelError, ElementTree.ParseError):
        _check_size(path, where)
        book = fastexcel.read_excel(Path(path).read_bytes())
        names = _sheet_names(book.sheet_names, sheet, where)
        merges = _survey(path, names, where)
        load = partial(book.load_sheet, header_row=None, skip_rows=0)
        sheets = {name: load(name, dtypes="string") for name in names}
        frames = {name: each.to_polars() for name, each in sheets.items()}
        name = _the_log(frames, known, where)
        frame = _with_all_digits(frames[name], load(name, dtypes="float").to_polars())
    frame = _unmerged(frame, merges.get(name, []), sheets[name].selected_columns[0].absolute_index)
    top = _top(frame)
    at = find_header(top[:SAMPLE_ROWS], known)
    body = frame.slice(_first_filled(frame) + at + 1)
    edges = Edges(top[:at], top[at + 1 :][:SAMPLE_ROWS], body.tail(SAMPLE_ROWS).fill_null("").rows())
    return SourceTable(
        [name.strip() for name in top[at]],
        lambda *_: by_position(body.lazy(), list(range(body.width))),
        partial(first_rows, body.lazy()),
        "text",
        edges=edges if name in merges else replace(edges, may_hide_merges=True),
        exclusions=[Exclusion("sheet", 1, (other,)) for other in book.sheet_names if other != name],
    )


def _sheet_names(names: list[str], sheet: str | int | None, where: str) -> list[str]:
    if sheet is None:
        return names
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    if found := (numbered | {name: name for name in names}).get(str(sheet)):
        return [found]
    raise InputError(f"{where} has no sheet {sheet!r}. Choose from {listing(names)}, or count from 1.")


def _first_filled(frame: pl.DataFrame) -> int:
    return min((column.is_not_null().arg_max() or 0 for column in frame if column.count()), default=0)


def _top(frame: pl.DataFrame) -> list[tuple[Any, ...]]:
    return frame.slice(_first_filled(frame), 2 * SAMPLE_ROWS).fill_null("").rows()


def _the_log(frames: dict[str, pl.DataFrame], known: set[str], where: str) -> str:
    tops = {name: _top(frame) for name, frame in frames.items()}
    fits = {name: max(header_fit(row, known)[0] for row in top) for name, top in tops.items() if top}
    if not fits:
        raise InputError(f"{where} is empty. Export the log again, with a header and its rows.")
    logs = [name for name, fit in fits.items() if fit >= min(2, max(fits.values()))]
    if len(logs) > 1:
        raise InputError(
            f"{where} has several sheets that could be the log: {listing(logs)}. "
            f"Choose one, such as {suggested('sheet', logs[0])}."
        )
    return logs[0]


def _with_all_digits(text: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """Restore the digits of numbers, which are rounded to nine places when they are read as text."""
    columns = []
    for cells, exact in zip(text, numbers, strict=True):
        is_rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(is_rounded, cells).alias(cells.name))
    return pl.DataFrame(columns)


def _unmerged(frame: pl.DataFrame, merges: list[Merge], first_column: int) -> pl.DataFrame:
    """Copy the value of each merged cell into all the rows that it spans."""
    sources: dict[int, dict[int, int]] = {}
    for column, first, last in merges:
        if 0 <= column - first_column < frame.width:
            rows = range(first + 1, min(last + 1, frame.height))
            sources.setdefault(column - first_column, {}).update(dict.fromkeys(rows, first))
    columns = frame.get_columns()
    return frame.with_columns(
        columns[at].clone().scatter(list(rows), columns[at].gather(list(rows.values())))
        for at, rows in sources.items()
        if rows
    )


def _check_size(path: str, where: str) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if limits.is_swollen(size, Path(path).stat().st_size):
            raise limits.too_swollen(where)
        if size > _MAX_UNPACKED_BYTES:
            raise InputError(f"{where} unpacks to over 4 GiB, the limit. Save it as Parquet or CSV.")


def _survey(path: str, names: list[str], where: str) -> dict[str, list[Merge]]:
    """Find the merged cells of an .xlsx file's sheets, which the reader hides, and check their extent."""
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        sheets, links = (
            ElementTree.fromstring(archive.read(name))
            for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        found = {}
        for sheet in sheets.iterfind("{*}sheets/{*}sheet"):
            target = next(targets.get(value, "") for key, value in sheet.items() if key.endswith("}id"))
            if (name := sheet.get("name", "")) in names:
                with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as content:
                    found[name] = _survey_sheet(content, f"Sheet {name!r} of {where}")
        return found


def _survey_sheet(content: Any, where: str) -> list[Merge]:
    merges: list[Merge] = []
    rows = columns = filled = 0
    rest = b""
    for block in iter(partial(content.read, 1 << 22), b""):
        whole, mark, rest = (rest + block).rpartition(b">")
        if cells := _FILLED_CELL.findall(whole + mark):
            letters, numbers = map(set, zip(*cells, strict=True))
            rows, columns = max(rows, *map(int, numbers)), max(columns, *map(_column_number, letters))
            filled += len(cells)
        merges += [
            (_column_number(a) - 1, int(top) - 1, int(end) - 1) for a, top, _, end in _MERGE.findall(whole)
        ]
    if rows * columns > max(MAX_EMPTY_CELLS + filled, 4 * filled):
        raise InputError(
            f"{where} reaches row {rows:,} and column {columns:,}, with over {MAX_EMPTY_CELLS:,} empty cells "
            "between, the limit. Press Ctrl+End there, and delete the stray cell."
        )
    return merges


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
