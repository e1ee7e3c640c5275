"""Tables as people lay them out: a title above, blank rows, a repeated header, units and totals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from evalframe.errors import InputError, argument, quoted, warn
from evalframe.reading.names import loose
from evalframe.reading.numbers import NO_VALUE
from evalframe.reading.request import Request
from evalframe.reading.roles import Roles

Row = Sequence[str]

SAMPLE_ROWS = 100
"""The header is within this many rows of the top."""

_COLUMNS_TESTED = 8

_TOTAL = re.compile(
    r"(\w+ )?(sub|grand ?)?(totals?|sum|mean|average|overall|합계|총계|평균):?", re.IGNORECASE
)
_FOOTER = re.compile(
    r"^\(?\d+ (rows?|records?)\b|\b(accuracy|precision|recall|f1|auc|generated|exported)\b", re.IGNORECASE
)
_UNIT = re.compile(r"\(.*\)|\[.*\]|<.*>|[-=:%]+")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?|true|false", re.IGNORECASE)


def header_fit(row: Row, known: set[str]) -> tuple[int, int]:
    """The header is the first row that names the most columns we know, and then fills the most."""
    # pandas leaves the index's cell of the header blank.
    filled = sum(bool(cell.strip()) for cell in row[1:])
    return len(known.intersection(map(loose, row))), filled + bool(filled or "".join(row).strip())


def find_header(rows: Sequence[Row], known: set[str]) -> int:
    fits = [header_fit(row, known) for row in rows]
    return fits.index(max(fits))


def without_furniture(frame: pl.LazyFrame, columns: list[str], roles: Roles) -> pl.LazyFrame:
    """Drop blank rows and repeats of the header from a table of text."""
    used = sorted(at for at in roles.read if at < len(columns))[-_COLUMNS_TESTED:]
    if not used:
        return frame
    titles = {columns[at]: roles.header[at] for at in used}
    # A filter's cost grows with the square of its columns, so the others are one: the greatest of them. They
    # must all be read, or Polars would not notice a row with too many fields.
    others = [name for name in columns if name not in titles]
    frame = frame.with_columns(others=pl.max_horizontal(others) if others else pl.lit(""))
    stripped = {
        name: pl.col(name).str.strip_chars().str.strip_prefix("\ufeff") for name in (*titles, "others")
    }
    blank = pl.all_horizontal(cell.fill_null("") == "" for cell in stripped.values())
    repeat = pl.all_horizontal(stripped[name].eq_missing(title) for name, title in titles.items())
    # Polars skips the dear test for a batch in which one column vouches for every row.
    name, title = titles.popitem()
    plain = (pl.col(name) >= "!") & ~pl.col(name).is_between(pl.lit(title), pl.lit(title + " " * 64))
    return frame.filter(pl.when(plain).then(True).otherwise(~(blank | repeat)))


@dataclass(frozen=True)
class Edges:
    """The first and last rows of a table, where units and totals sit."""

    head: Sequence[Row]
    tail: Sequence[Row]
    may_hide_merges: bool = False
    """Of a workbook whose merged cells cannot be seen."""

    def check(self, roles: Roles, request: Request, where: str) -> None:
        width = len(roles.header)
        head, tail = (
            [[cell.strip() for cell in (*row, *[""] * width)[:width]] for row in rows if "".join(row).strip()]
            for rows in (self.head, self.tail)
        )
        if len(head) < 2 or not tail:
            return
        if self.may_hide_merges:
            _warn_of_merges(roles, head, where)
        labels = [at for role, at in roles.positions.items() if role.startswith(("truth", "prediction"))]
        labels = labels or list(roles.positions.values())
        declared = {str(label).casefold() for label in request.labels or ()}
        whole = len(self.head) < SAMPLE_ROWS
        suspects = [("first", "units", head[0], head[1:] + ([] if whole else tail), _is_units)]
        for edge, row, rest in (("first", head[0], head[1:]), ("last", tail[-1], tail[:-1])):
            suspects.append((edge, "totals", row, rest, _is_totals))
        if _FOOTER.search(" ".join(tail[-1])) and _has_new_labels(tail[-1], [*head[:-1], *tail[:-1]], labels):
            warn(
                f"The last row of {where} looks like a footer, and counts as a prediction: "
                f"{quoted(filter(None, tail[-1]))}. If it is one, delete it."
            )
        for edge, kind, row, rest, looks_like in suspects:
            if row[labels[0]].casefold() not in declared and rest and looks_like(row, rest, labels):
                raise InputError(
                    f"The {edge} row of {where} looks like a {kind} row, not a prediction: "
                    f"{quoted(cell for cell in row if cell)}. Delete it or, if it is a prediction, "
                    f"declare the classes with {argument('labels')}."
                )


def _warn_of_merges(roles: Roles, rows: Sequence[Row], where: str) -> None:
    for role, at in roles.positions.items():
        if (
            role.startswith(("slice", "fold", "repeat"))
            and rows[0][at]
            and sum(not row[at] for row in rows) > 0
        ):
            warn(
                f"Column {roles.name(role)!r} of {where} has blanks. If they are merged cells, save the file "
                "as .xlsx, in which those can be read."
            )


def _is_numeric(rows: Sequence[Row], at: int) -> bool:
    cells = [row[at] for row in rows if row[at].lower() not in NO_VALUE]
    return bool(cells) and all(_NUMBER.fullmatch(cell) for cell in cells)


def _breaks_numbers(row: Row, rest: Sequence[Row], at: int) -> bool:
    return row[at].lower() not in NO_VALUE and not _NUMBER.fullmatch(row[at]) and _is_numeric(rest, at)


def _has_new_labels(row: Row, rest: Sequence[Row], labels: list[int]) -> bool:
    seen = {other[at].casefold() for other in rest for at in labels} - {""}
    return all(row[at].casefold() not in seen for at in labels)


def _is_units(row: Row, rest: Sequence[Row], labels: list[int]) -> bool:
    filled = [at for at, cell in enumerate(row) if cell]
    if any(_NUMBER.fullmatch(row[at]) for at in filled) or not _has_new_labels(row, rest, labels):
        return False
    marked = all(_UNIT.fullmatch(row[at]) for at in filled) and not _UNIT.fullmatch(rest[0][labels[0]])
    return marked or any(_breaks_numbers(row, rest, at) for at in filled)


def _is_totals(row: Row, rest: Sequence[Row], labels: list[int]) -> bool:
    at = next(at for at, cell in enumerate(row) if cell)
    if not _TOTAL.fullmatch(row[at]):
        return False
    data = [other for other in rest if not _TOTAL.fullmatch(other[at])]
    if at in labels and len(data) < len(rest):
        return False
    # A model or a site may be called so, and then its rows hold labels like any other's.
    return _is_numeric(data, at) or _has_new_labels(row, data or rest, labels)
