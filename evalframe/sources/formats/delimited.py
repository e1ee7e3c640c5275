"""Opens CSV and similar text. It finds the separator and the header, and Polars reads each field as text."""

import codecs
import csv
import io
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import polars as pl

from evalframe.errors import InputError, quoted
from evalframe.schema.names import loose
from evalframe.sources import limits
from evalframe.sources.formats import quotes
from evalframe.sources.formats.sheets import SAMPLE_ROWS, Edges, find_header, header_fit
from evalframe.sources.table import PATH, SourceTable

SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 1 << 20
_TAIL_BYTES = 1 << 14


def open_delimited(path: str, where: str, known: set[str], rewrite: Callable[[], str] | None) -> SourceTable:
    """Open a file of delimited text, whose header is the row with the most `known` names.

    `rewrite` copies the file with plain line ends, which are all that Polars reads.
    """
    head, tail = _ends(path)
    if rewrite and any("\r" in text.replace("\r\n", "").rstrip("\r") for text in (head, tail)):
        return open_delimited(rewrite(), where, known, None)
    lines = list(islice(io.StringIO(head, newline="\n"), 2 * SAMPLE_ROWS))
    if not head.strip():
        raise InputError(f"{where} is empty. Export the log again, with a header and its rows.")

    limits.check_columns(max(line.count(mark) for line in lines[:1] for mark in SEPARATORS), where)
    if len(lines) == 1 and Path(path).stat().st_size > _SAMPLE_BYTES:
        raise InputError(
            f"The first line of {where} is over 1 MiB, the limit for a header. Check its line breaks."
        )

    layouts = []
    for separator in [mark for mark in SEPARATORS if any(mark in line for line in lines)] or ",":
        rows, ends = _parse(lines, separator)
        at = find_header(rows[:SAMPLE_ROWS], known)
        layouts.append(
            (header_fit(rows[at], known), separator, rows[: at + 1], rows[at + 1 :], [0, *ends][at:])
        )
    _, separator, (*titles, names), body, (above, through_header, *_) = max(
        layouts, key=lambda layout: layout[0]
    )

    header = [name.strip() for name in names]
    limits.check_columns(len(header), where)
    if len(header) == 1 and len(known.intersection(map(loose, header[0].split()))) > 1:
        raise InputError(
            f"{where} has columns separated by spaces. Save it with commas or tabs between them."
        )
    padded = _pad(header, body)
    last_rows = (
        _parse(tail.split("\n")[1:][-SAMPLE_ROWS:], separator)[0] if len(body) >= SAMPLE_ROWS else body
    )

    if not tail.endswith(("\n", "\r")) and _stops_short(last_rows, body):
        raise InputError(
            f"{where} ends in the middle of a row, so it looks half-written: {quoted(last_rows[-1])}. "
            "Export it again or, if that row is whole, end it with a line break."
        )

    is_cut = len(body) > 1 and not lines[-1].endswith("\n") and Path(path).stat().st_size > _SAMPLE_BYTES

    def scan(_: list[int], paths: list[str]) -> pl.LazyFrame:
        return pl.scan_csv(
            paths,
            separator=separator,
            has_header=padded == header,
            skip_lines=above if padded == header else through_header,
            new_columns=[str(at) for at in range(len(padded))],
            infer_schema=False,
            infer_schema_files=1,
            glob=False,
            include_file_paths=PATH,
        )

    return SourceTable(
        padded,
        scan,
        lambda count: [row for row in body[: len(body) - is_cut] if "".join(row).strip()][:count],
        "text",
        layout=(separator, above, tuple(names), len(padded)),
        edges=Edges(titles, body[:SAMPLE_ROWS], last_rows),
        path=path,
        doubts=lambda roles: quotes.doubts(
            path, where, separator, lambda: scan([], [path]).drop(PATH), body, roles
        ),
        locate_fault=lambda: _first_bad_line(path, separator, above, len(padded)),
    )


def _ends(path: str) -> tuple[str, str]:
    with Path(path).open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
        file.seek(max(file.seek(0, io.SEEK_END) - _TAIL_BYTES, 0))
        tail = file.read()
    # A sample may cut a character in two; Polars still checks every byte.
    return codecs.getincrementaldecoder("utf-8-sig")().decode(head), tail.decode(errors="replace")


def _parse(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Split lines into rows, and give the line on which each row ends."""
    # The limit is the process's own, and logs of long texts pass its default.
    csv.field_size_limit(max(csv.field_size_limit(), _SAMPLE_BYTES))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    parsed = [(row, reader.line_num) for row in reader]
    return [row for row, _ in parsed], [end for _, end in parsed]


def _pad(header: list[str], body: list[list[str]]) -> list[str]:
    """Name the extra field of rows that all end in a separator, or begin with R's row numbers."""
    rows = [row for row in body[:SAMPLE_ROWS] if row]
    if not rows or not body[0] or any(len(row) != len(header) + 1 for row in rows):
        return header
    if not any(row[-1] for row in rows):
        return [*header, ""]
    numbers = {row[0] for row in rows if row[0].isdigit()}
    return ["", *header] if len(numbers) == len(rows) > 2 else header


def _stops_short(tail: list[list[str]], head: list[list[str]]) -> bool:
    """Whether the last row lacks fields, or ends on the start of a word that other rows spell out."""
    rows = [row for row in tail if "".join(row).strip()]
    if len(rows) < 3 or rows[-1] is not tail[-1]:
        return False
    *others, last = rows
    if len(last) < min(map(len, others)):
        return True
    cells = {cell.strip() for row in (*others, *head[: len(head) - 1]) for cell in row} | set(last[:-1])
    end, column = last[-1].strip(), {row[-1].strip() for row in others}
    is_label = len(column) <= len(others) / 2 and not end[-1:].isdigit()
    return end not in cells and (not end or (is_label and any(cell.startswith(end) for cell in column)))


def _first_bad_line(path: str, separator: str, above: int, width: int) -> int | None:
    """Find the first line with too many fields or an unclosed quote, in a file that Polars refused."""
    with Path(path).open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader, line = csv.reader(islice(file, above, above + 2_000_000), delimiter=separator, strict=True), 0
        try:
            for row in reader:
                if len(row) > width:
                    return above + line + 1
                line = reader.line_num
        except csv.Error:
            return above + line + 1
    return None
