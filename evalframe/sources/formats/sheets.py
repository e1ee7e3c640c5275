"""Handles tables as people lay them out, with a title, blank rows, a repeated header, units or totals."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import polars as pl

from evalframe.doubts import Doubt
from evalframe.errors import quoted
from evalframe.options import Request
from evalframe.schema.names import is_usual, loose
from evalframe.schema.numbers import NO_VALUE
from evalframe.schema.roles import Roles
from evalframe.sources.exclusions import Exclusion, Reason

TextRow = Sequence[str]

SAMPLE_ROWS = 100
"""The header is within this many rows of the top."""

_COLUMNS_TESTED = 8
_MANY_ROWS = 20

_TOTAL = re.compile(
    r"(\w+ )?(sub|grand ?)?(totals?|sum|mean|average|overall|합계|총계|평균):?", re.IGNORECASE
)
_FOOTER = re.compile(
    r"^\(?\d+ (rows?|records?)\b|\b(accuracy|precision|recall|f1|auc|generated|exported)\b", re.IGNORECASE
)
_UNIT = re.compile(r"\(.*\)|\[.*\]|<.*>|[-=:%]+")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?|true|false", re.IGNORECASE)


def header_fit(row: TextRow, known: set[str]) -> tuple[int, int]:
    """Score a row as the header: first by the `known` names that it has, and then by its width."""
    named, filled = len(known.intersection(map(loose, row))), sum(bool(cell.strip()) for cell in row)
    # A title may be padded to the table's width, and a header may leave some of its cells blank.
    return named, len(row) if 2 * filled >= len(row) and filled > 1 else min(filled, 1)


def find_header(rows: Sequence[TextRow], known: set[str]) -> int:
    """Return the index of the first row that fits best as the header."""
    fits = [header_fit(row, known) for row in rows]
    return fits.index(max(fits))


class Filler:
    """Finds the rows of a table of text that hold no data: blank ones, and repeats of the header."""

    def __init__(self, frame: pl.LazyFrame, width: int, roles: Roles, edges: "Edges") -> None:
        self._is_seen = False
        used, witness = [at for at in roles.read if at < width], edges.witness(roles)
        titles = {str(at): roles.header[at] for at in (*used[-_COLUMNS_TESTED:], *witness)}
        # A filter's cost grows with the square of its columns, so the others are one: the greatest of them.
        # They must all be read, or Polars would not notice a row with too many fields.
        others = [str(at) for at in range(width) if str(at) not in titles]
        self._frame = frame.with_columns(others=pl.max_horizontal(others) if others else pl.lit(""))
        cells = {
            name: pl.col(name).str.strip_chars().str.strip_prefix("\ufeff").fill_null("")
            for name in (*titles, "others")
        }
        self._tests: dict[Reason, pl.Expr] = {}
        # In a table of nothing but tags, a blank row is a case that has none.
        if not (roles.separator and len(used) == width and roles.positions.keys() == roles.tagged.keys()):
            self._tests["blank"] = pl.all_horizontal(cell == "" for cell in cells.values())
        if witness:
            self._tests["repeated_header"] = pl.all_horizontal(
                cells[name] == title for name, title in titles.items()
            )
        self._vouching = (str(used[-1]), roles.header[used[-1]]) if used else None

    def removed(self) -> pl.LazyFrame:
        """Return the table without those rows."""
        if not (self._tests and self._vouching):
            return self._frame
        # Polars skips the dear tests for a batch in which one column vouches for every row.
        column, title = pl.col(self._vouching[0]), self._vouching[1]
        plain = (column >= "!") & ~column.is_between(pl.lit(title), pl.lit(title + " " * 64))
        plain &= ~column.str.starts_with("\ufeff")
        is_filler = pl.any_horizontal(self._tests.values()).map_batches(
            self._noted, pl.Boolean, is_elementwise=True
        )
        return self._frame.filter(pl.when(plain).then(True).otherwise(~is_filler))

    def _noted(self, is_filler: pl.Series) -> pl.Series:
        self._is_seen |= is_filler.any()
        return is_filler

    def exclusions(self) -> list[Exclusion]:
        """Count the removed rows, after the table has been read. It is read again only if it had any."""
        if not self._is_seen:
            return []
        counts = self._frame.select(test.sum().alias(name) for name, test in self._tests.items()).collect()
        return list(map(Exclusion, self._tests, counts.row(0)))


@dataclass(frozen=True)
class Edges:
    """The first and last rows of a table, where titles, units and totals sit."""

    above: Sequence[TextRow]
    head: Sequence[TextRow]
    tail: Sequence[TextRow]
    may_hide_merges: bool = False
    """Whether the table is from a workbook whose merged cells cannot be seen."""

    @property
    def titles(self) -> Exclusion:
        """The exclusion for the filled rows above the header."""
        return Exclusion("title", sum(bool("".join(row).strip()) for row in self.above))

    def witness(self, roles: Roles) -> list[int]:
        """Find a column, if there is one, which proves that a row equal to the header is not data.

        Its name is a word over a column of numbers, or else a usual name, or no label in many rows.
        """
        rows = [row for row in _tidy([*self.head, *self.tail], roles) if not _is_header(row, roles)]
        labels = roles.label_positions
        seen = {row[at] for row in rows for at in labels}
        used = [at for at in roles.read if at < _width(self.head, roles)]
        for at in [*used, *range(min(_width(self.head, roles), _COLUMNS_TESTED))]:
            name = roles.header[at]
            is_word = not _NUMBER.fullmatch(name) and not any(row[at] == name for row in rows)
            is_telling = at in used and name not in seen and (len(self.head) > _MANY_ROWS or is_usual(name))
            if is_word and (is_telling or _is_numeric(rows, at)):
                return [at]
        return []

    def doubts(self, roles: Roles, request: Request, where: str) -> Iterator[Doubt]:
        """Yield doubts about a missing header, merged cells, and rows of units, totals or footers."""
        head, tail, name = _tidy(self.head, roles), _tidy(self.tail, roles), PurePath(where).name
        if not (head and tail):
            return
        labels = roles.label_positions
        seen = {row[at] for row in (*head, *tail) for at in labels}
        unnamed = [each for each in roles.header if each]
        is_numbered = unnamed[:2] == ["0", "1"]  # as pandas heads columns that have no names
        lost = [] if is_numbered or self.witness(roles) else [roles.header]
        for row in (*_tidy(self.above, roles), *lost):
            if all(row[at] and row[at] in seen for at in labels) and len(labels) + (row is roles.header) > 1:
                yield Doubt(
                    "no_header",
                    (name,),
                    f"{where} has a row that looks like a prediction, and is taken for its header or a "
                    f"title: {quoted(filter(None, row), 6)}. Start the file with a header whose names are no "
                    "labels.",
                )
        if self.may_hide_merges:
            yield from _hidden_merges(roles, head, where)
        declared = {str(label).casefold() for label in request.labels or ()}
        whole = len(self.head) < SAMPLE_ROWS
        suspects = [
            ("first", "units", head[0], head[1:] + ([] if whole else tail), _is_units),
            ("first", "totals", head[0], head[1:], _is_totals),
            ("last", "totals", tail[-1], tail[:-1], _is_totals),
            ("last", "footer", tail[-1], tail[:-1] + ([] if whole else head), _is_footer),
        ]
        for edge, kind, row, rest, looks_like in suspects:
            if row[labels[0]].casefold() not in declared and rest and looks_like(row, rest, labels):
                yield Doubt(
                    "summary_row",
                    (name,),
                    f"The {edge} row of {where} looks like a {kind} row, not a prediction: "
                    f"{quoted(filter(None, row))}. Delete it.",
                )


def _width(rows: Sequence[TextRow], roles: Roles) -> int:
    """Return the width of the table itself, since the header also has the fields of its path."""
    return min(max(map(len, rows), default=0), len(roles.header))


def _tidy(rows: Sequence[TextRow], roles: Roles) -> list[TextRow]:
    """Strip the rows that are not blank, and make them as wide as the header."""
    width = len(roles.header)
    return [
        [*map(str.strip, row[:width]), *[""] * (width - len(row))] for row in rows if any(map(str.strip, row))
    ]


def _is_header(row: TextRow, roles: Roles) -> bool:
    return all(row[at].removeprefix("\ufeff") == roles.header[at] for at in roles.label_positions)


def _hidden_merges(roles: Roles, rows: Sequence[TextRow], where: str) -> Iterator[Doubt]:
    for role, at in roles.positions.items():
        if role.startswith(("slice", "fold", "repeat")) and rows[0][at] and not all(row[at] for row in rows):
            yield Doubt(
                "merged_cells",
                (roles.name(role),),
                f"Column {roles.name(role)!r} of {where} has blanks, which may be merged cells. Save the "
                "file as .xlsx, in which those can be read.",
            )


def _is_numeric(rows: Sequence[TextRow], at: int) -> bool:
    cells = [row[at] for row in rows if row[at].lower() not in NO_VALUE]
    return bool(cells) and all(_NUMBER.fullmatch(cell) for cell in cells)


def _breaks_numbers(row: TextRow, rest: Sequence[TextRow], at: int) -> bool:
    return row[at].lower() not in NO_VALUE and not _NUMBER.fullmatch(row[at]) and _is_numeric(rest, at)


def _has_new_labels(row: TextRow, rest: Sequence[TextRow], labels: list[int]) -> bool:
    seen = {other[at].casefold() for other in rest for at in labels} - {""}
    return all(row[at].casefold() not in seen for at in labels)


def _is_units(row: TextRow, rest: Sequence[TextRow], labels: list[int]) -> bool:
    filled = [at for at, cell in enumerate(row) if cell]
    if any(_NUMBER.fullmatch(row[at]) for at in filled) or not _has_new_labels(row, rest, labels):
        return False
    marked = all(_UNIT.fullmatch(row[at]) for at in filled) and not _UNIT.fullmatch(rest[0][labels[0]])
    return marked or any(_breaks_numbers(row, rest, at) for at in filled)


def _is_totals(row: TextRow, rest: Sequence[TextRow], labels: list[int]) -> bool:
    at = next(at for at, cell in enumerate(row) if cell)
    if not _TOTAL.fullmatch(row[at]):
        return False
    data = [other for other in rest if not _TOTAL.fullmatch(other[at])]
    if at in labels and len(data) < len(rest):
        return False
    # A model or a site may be called so, and then its rows hold labels like any other's.
    return _is_numeric(data, at) or _has_new_labels(row, data or rest, labels)


def _is_footer(row: TextRow, rest: Sequence[TextRow], labels: list[int]) -> bool:
    """Whether a row looks like a footer. Any free-text row has new labels, so the rest must have few."""
    has_classes = len({other[at] for other in rest for at in labels}) <= len(rest) / 2
    return (
        has_classes and bool(_FOOTER.search(next(filter(None, row)))) and _has_new_labels(row, rest, labels)
    )
