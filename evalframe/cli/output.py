"""Print result tables for terminals, spreadsheets and programs."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evalframe.errors import RenderError, UsageError
from evalframe.language import formatted, say
from evalframe.language.formatting import extra_digits
from evalframe.language.shortening import shorten, telling_apart, width_of
from evalframe.utils.strict_json import to_json

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")  # noqa: RUF001 - spreadsheets read the wide forms too
_HARMLESS = re.compile(r"[+-]+|-[0-9]*[.]?[0-9]+(e[+-]?[0-9]+)?", re.IGNORECASE)
_PIPED_WIDTH = 160
_GAP = 3
_COMPARED_ROWS = 10
"""In a longer column, some figures are near each other by chance."""


class _StandardOutput(io.FileIO):
    """This stream raises `RenderError` when a write fails, unless its reader has closed the pipe."""

    def write(self, content: Any) -> int:
        """Write some bytes, and return how many were taken."""
        try:
            return os.write(self.fileno(), content)
        except BrokenPipeError:
            return len(content)  # Its reader, such as `head`, has all that it wants.
        except OSError as error:
            raise RenderError(
                f"Cannot write the results: {error.strerror}. What was written of them is not whole."
            ) from error


@contextmanager
def strict_stdout() -> Iterator[None]:
    """Print in UTF-8, and fail if any output is lost. Unbuffered, Python ignores a short write."""
    if (own := sys.__stdout__) is None or sys.stdout is not own:
        yield
        return
    raw = _StandardOutput(own.fileno(), "w", closefd=False)
    with io.TextIOWrapper(io.BufferedWriter(raw), "utf-8") as text, redirect_stdout(text):
        yield


def _escape_formula(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return "'" + text if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def as_csv(table: pl.DataFrame) -> str:
    """Write a table as CSV in which no cell can run as a spreadsheet formula."""
    for name in (
        name for name, dtype in table.schema.items() if dtype.is_nested() or dtype in (pl.Binary, pl.Duration)
    ):
        raise UsageError(f"CSV cannot hold the column {name!r}. Write a .parquet file, with --output.")
    table = table.cast({pl.selectors.enum() | pl.selectors.categorical(): pl.String})
    text = [column for column in table.iter_columns() if column.dtype == pl.String]
    safe = table.with_columns(
        column.replace({each: _escape_formula(each) for each in column.unique().drop_nulls()})
        for column in text
    )
    return safe.rename(_escape_formula).write_csv()


def as_parquet(table: pl.DataFrame) -> bytes:
    """Write a table as Parquet."""
    table.write_parquet(content := io.BytesIO())
    return content.getvalue()


def print_csv(table: pl.DataFrame) -> None:
    """Print a table as `as_csv` writes it."""
    sys.stdout.write(as_csv(table))


def print_json(table: pl.DataFrame) -> None:
    """Print a table as a JSON list with an object for each row."""
    print(to_json(table.to_dicts()))


def _formatted_column(column: pl.Series, is_key: bool) -> list[str]:
    if is_key or not column.dtype.is_numeric():
        with telling_apart(column):
            return [
                "" if value is None else shorten(value, 80 if column.name == "slice" else 40)
                for value in column
            ]
    if column.name in ("n", "labelled", "support", "tp", "fp", "fn", "tn", "errors", "expected"):
        return [formatted(value, "n") for value in column]
    if column.name == "threshold":
        return [formatted(value, "exact") if value is not None else "" for value in column]
    if column.name == "p_adjusted":
        return [formatted(value, "p") for value in column]
    places = 4 + extra_digits(column if column.len() <= _COMPARED_ROWS else (), "4")
    return [formatted(None, "v") if value is None else f"{value:.{places}f}" for value in column]


def print_table(table: pl.DataFrame) -> None:
    """Print a table for people. One too wide for the terminal is transposed or split, never cut off."""
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    figures = ("n", "support", "threshold" if "contender" in table else "difference")
    keys = next(at for at, name in enumerate(table.columns) if name in figures)
    columns = [
        [shorten(column.name), *_formatted_column(column, at < keys)]
        for at, column in enumerate(table.iter_columns())
    ]
    if _width(columns) > console.width:
        turned = [list(row) for row in zip(*columns, strict=True)]
        if _width(turned) <= console.width:
            return console.print(_grid(turned, 1))
    parts = [columns[:keys]]
    for column in columns[keys:]:
        if len(parts[-1]) > keys and _width([*parts[-1], column]) > console.width:
            parts.append(columns[:keys])
        parts[-1].append(column)
    for at, part in enumerate(parts):
        if at:
            console.print()
        console.print(_grid(part, keys))


def print_slices(table: pl.DataFrame) -> None:
    """Print the table of weak slices, and then each one's SQL condition whole, on a line of its own."""
    if table.is_empty():
        return print(say("slices.heading.none") + say("stop"))
    numbered = table.with_row_index("#", offset=1)
    print_table(numbered.drop("where"))
    print()
    for number, where in numbered.select("#", "where").iter_rows():
        print(f"{number}: WHERE {shorten(where, 2 * len(where))}")


def _width(columns: list[list[str]]) -> int:
    return sum(max(map(width_of, column)) + _GAP for column in columns) - _GAP


def _grid(columns: list[list[str]], keys: int) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, column in enumerate(columns):
        grid.add_column(Text(column[0]), justify="left" if at < keys else "right", overflow="fold")
    for row in zip(*(column[1:] for column in columns), strict=True):
        grid.add_row(*map(Text, row))
    return grid
