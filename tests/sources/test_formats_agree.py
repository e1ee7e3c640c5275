"""Any small table gives the same counts from every file format as from memory, or is refused."""

import csv
import json
import tempfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import assume, event, given, settings
from hypothesis import strategies as st
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from evalframe import InputError, evaluate
from evalframe.doubts import CODES

AWKWARD = [
    *("0", "1", "2", "cat", "dog", "y_true", "y_pred", "label", "model", "total", "NA", "", " "),
    *("a,b", "a;b|c", '"', "\\", "\t", "\n", "\r", "{", "[1]", '{"a": 1}', "NaN"),
]
TEXT = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), max_size=8)
CLASSES = st.sampled_from(
    [["0", "1"], ["0", "1", "2"], ["cat", "dog"], ["\\frac{1}{2}", 'a "b"', "a,b", "서울"]]
)


@st.composite
def tables(draw):
    """A header, rows, and the arguments that name the truth and the prediction, which may be nested."""
    header = draw(st.lists(TEXT, min_size=2, max_size=5, unique_by=str.strip))
    label, is_nested = st.sampled_from(draw(CLASSES)), draw(st.booleans())
    answer = (
        st.fixed_dictionaries({"q": TEXT, "a": label, "rest": st.lists(TEXT, min_size=1, max_size=2)})
        if is_nested
        else label
    )
    rows = draw(st.lists(st.tuples(label, answer, *[TEXT] * (len(header) - 2)), min_size=1, max_size=30))
    order = draw(st.permutations(range(len(header))))
    options = {"truth": header[0], "prediction": header[1] + ".a" * is_nested, "model": None, "fold": None}
    return [header[at] for at in order], [[row[at] for at in order] for row in rows], options


def as_text(rows):
    return [[json.dumps(cell) if isinstance(cell, dict) else cell for cell in row] for row in rows]


def delimited(separator):
    def write(path, header, rows):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator).writerows([header, *as_text(rows)])

    return write


def records(header, rows):
    return [dict(zip(header, row, strict=True)) for row in rows]


def workbook(path, header, rows):
    book = openpyxl.Workbook()
    for row in [header, *as_text(rows)]:
        assume(not any(ILLEGAL_CHARACTERS_RE.search(cell) or cell.startswith("=") for cell in row))
        book.active.append(row)
    book.save(path)


def typed(method):
    return lambda path, header, rows: getattr(pl.DataFrame(records(header, rows)), f"write_{method}")(path)


WRITERS = {
    "commas.csv": delimited(","),
    "semicolons.csv": delimited(";"),
    "tabs.tsv": delimited("\t"),
    "lines.jsonl": lambda path, *table: path.write_text(
        "".join(json.dumps(row) + "\n" for row in records(*table))
    ),
    "polars.ndjson": typed("ndjson"),
    "rows.json": lambda path, *table: path.write_text(json.dumps(records(*table), indent=1)),
    "log.parquet": typed("parquet"),
    "log.arrow": typed("ipc"),
    "log.xlsx": workbook,
}
ALLOWED = [code for code in CODES if code != "no_header"]
"""So that more tables are compared. That one alone sets a row aside when it is allowed."""


def counts(source, options):
    return evaluate(source, allow=ALLOWED, **options).confusion().rows()


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=2 * settings().max_examples)
@given(tables())
@pytest.mark.slow
def test_a_file_gives_the_counts_of_memory_or_is_refused(name, table):
    header, rows, options = table
    with tempfile.TemporaryDirectory() as folder:
        WRITERS[name](path := Path(folder) / name, header, rows)
        try:
            expected, found = counts(records(header, rows), options), counts(path, options)
        except InputError:
            return event("refused")
    assert found == expected
    assert sum(n for *_, n in found) == len(rows)


@pytest.mark.parametrize("name", WRITERS)
def test_an_awkward_table_is_not_refused(name, tmp_path):
    rows = [[truth, {"q": '\\ "\t\n', "a": answer}, "label"] for truth, answer in ("01", "11", "00")]
    WRITERS[name](tmp_path / name, ["0", "1", "a,b"], rows)
    assert counts(tmp_path / name, {"truth": "0", "prediction": "1.a"}) == [
        ("model", *cell, 1) for cell in ((0, 0), (0, 1), (1, 1))
    ]
