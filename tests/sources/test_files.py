"""Each form of one log gives the clean log's counts, or a message that names the cause."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

from evalframe import InputError, evaluate

ROWS = [("007", "007", 0.5), ("NA", "007", 1.5), ("NA", "NA", 2.0), ("é", "é", 1.0), ("é", "NA", 0.25)] * 2
LOG = pl.DataFrame(ROWS, ["y_true", "y_pred", "w"], orient="row")
CSV = LOG.write_csv()
HEADER, BODY = CSV.split("\n", 1)
JSONL = LOG.write_ndjson()


def assert_reads(source, **options):
    assert_frame_equal(
        evaluate(source, weight="w", **options).confusion(), evaluate(LOG, weight="w").confusion()
    )


def written(method, log=LOG):
    getattr(log, f"write_{method}")(content := io.BytesIO())
    return content.getvalue()


def zipped(**files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return content.getvalue()


FORMS = {
    "semicolons and decimal commas.csv": CSV.replace(",", ";").replace(".", ","),
    "tabs.tsv": CSV.replace(",", "\t"),
    "pipes.dat": CSV.replace(",", "|"),
    "bom and crlf.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "no last line end.csv": CSV.rstrip(),
    "title.csv": "Predictions, March\n,,\n" + CSV,
    "excel hint.csv": "sep=;\n" + CSV.replace(",", ";"),
    "blank rows.csv": "\n" + CSV.replace("\n", "\n\n,,\n   \n"),
    "header case.csv": " Y True ,Y_PRED, W\n" + BODY,
    "spaces.csv": CSV.replace(",", ", "),
    "quoted.csv": LOG.write_csv(quote_style="always"),
    "index.csv": LOG.with_row_index("").write_csv(),
    "trailing separator.csv": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "repeated header.csv": LOG.head(4).write_csv() + LOG.tail(6).write_csv(),
    "quoted line break.csv": LOG.with_columns(note=pl.lit('a,\n"b"')).write_csv(),
    "run[1].csv": CSV,
    "zipped.csv.gz": gzip.compress(CSV.encode()),
    "lines.jsonl": JSONL,
    "lines[1] with bom.ndjson": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "zipped.jsonl.gz": gzip.compress(JSONL.encode()),
    "with nan.jsonl": "".join(json.dumps(row | {"loss": float("nan")}) + "\n" for row in LOG.to_dicts()),
    "list.json": json.dumps(LOG.to_dicts(), indent=2),
    "columns.json": json.dumps(LOG.to_dict(as_series=False)),
    "wrapped.json": json.dumps({"run": 7, "predictions": LOG.to_dicts()}, indent=1),
    **{
        f"pandas {orient}.json": LOG.to_pandas().to_json(orient=orient)
        for orient in ("columns", "index", "split", "table")
    },
    "log.csv.bz2": bz2.compress(CSV.encode()),
    "log.jsonl.xz": lzma.compress(JSONL.encode()),
    "log.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "log.csv.zip": zipped(**{"log.csv": CSV, "__MACOSX/._log.csv": "junk"}),
    "gzip under a plain name.csv": gzip.compress(CSV.encode()),
    "plain under a gzip name.csv.gz": CSV,
    "log.parquet.gz": gzip.compress(written("parquet")),
    "parquet without a suffix": written("parquet"),
    "json without a suffix": JSONL,
    "text called a workbook.xls": CSV,
    "stream.arrow": written("ipc_stream"),
    "log.avro": written("avro"),
    "wide.csv": LOG.with_columns(pl.lit(0).alias(f"x{at}") for at in range(2000)).write_csv(),
}


@pytest.mark.parametrize("name", FORMS)
def test_form(name, write):
    assert_reads(write(name, FORMS[name]))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_named_not_guessed(encoding, write):
    path = write("log.csv", CSV.encode(encoding))
    assert_reads(path, encoding=encoding)
    with pytest.raises(InputError, match="encoding="):
        evaluate(path)


def workbook(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbooks(tmp_path):
    table = [["March"], [], LOG.columns, *ROWS[:3], [], *ROWS[3:]]
    assert_reads(workbook(tmp_path / "a.xlsx", {"Notes": [["Read me"]], "Log": table}))
    two = workbook(tmp_path / "b.xlsx", {"Old": table[:5], "New": table})
    with pytest.raises(InputError, match='sheet="Old"'):
        evaluate(two)
    assert_reads(two, sheet="New")
    assert_reads(two, sheet=2)


@pytest.mark.parametrize("suffix", ["csv", "ndjson"])
def test_text_that_first_appears_late_is_not_retyped(suffix, tmp_path):
    labels = ["1", "0"] * 6000 + ["01", "other"]
    path = tmp_path / f"late.{suffix}"
    getattr(pl.DataFrame({"y_true": labels, "y_pred": labels}), f"write_{suffix}")(path)
    assert evaluate(path).labels == ["0", "1", "01", "other"]


def test_a_json_key_that_first_appears_late_is_seen(write):
    rows = [{"y_true": 1, "y_pred": 1}] * 3000 + [{"y_true": 1, "y_pred": 0, "model": "new"}] * 5
    with pytest.raises(InputError, match="'model' in 3,000 rows"):
        evaluate(write("late.jsonl", "\n".join(map(json.dumps, rows))))


MANY = "y_true,y_pred,note\n" + "cat,cat,x\ndog,cat,x\n" * 200
FAULTS = {
    "extra field.csv": (MANY + "cat,a,b,x\n" + "dog,dog,x\n" * 200, "line 402: a row has more fields"),
    "stray quote.csv": (MANY + 'cat,cat,"x\n' + "dog,dog,x\n" * 200, "quote"),
    "totals.csv": (CSV + "Total,,10.5\n", "totals row"),
    "units.csv": (f"{HEADER}\nclass,class,kg\n{BODY}", "units row"),
    "cut in a label.csv": ("y_true,y_pred\n" + "fraud,fraud\nok,ok\n" * 5 + "fraud,fra", "half-written"),
    "cut in a row.csv": (MANY + "cat", "half-written"),
    "cut.jsonl": (JSONL[:-9], "half-written"),
    "cut.csv.gz": (gzip.compress(MANY.encode())[:-12], "half-written"),
    "cut.parquet": (b"PAR1 and no more", "half-written"),
    "cut.xlsx": (b"PK\x03\x04", "half-written"),
    "empty.csv": ("", "is empty"),
    "header only.csv": (HEADER + "\n", "no rows"),
    "null row.jsonl": (JSONL + "null\n", "has null where a row should be"),
    "uneven.json": ('{"y_true": [1, 0], "y_pred": [1]}', "differ in length"),
    "array.npy": (b"\x93NUMPY\x01\0" + bytes(200), "is a NumPy array"),
    "frame.pkl": (pickle.dumps(ROWS), "is a pickle"),
    "noise.bin": (np.random.default_rng(0).bytes(5000), "a binary file"),
    "two logs.zip": (zipped(a=CSV, b=CSV), "archive of several files"),
    "cut.csv.bz2": (bz2.compress(MANY.encode())[:-12], "half-written"),
    "damaged.csv.zst": (pa.compress(MANY.encode(), "zstd", asbytes=True)[:6] + bytes(range(60)), "damaged"),
    "two truths.csv": ("y_true,y_true,y_pred\n1,0,1\n", "Rename all but one"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_refused_naming_the_file(name, write):
    content, cause = FAULTS[name]
    with pytest.raises(InputError, match=cause) as refusal:
        evaluate(write(name, content), missing="drop")
    assert name in str(refusal.value)


def test_a_thousands_mark_is_not_guessed(write):
    with pytest.raises(InputError, match=r"'1,234'.*thousands"):
        evaluate(write("log.csv", 'y_true,y_pred,n\n1,1,"1,234"\n0,0,5\n'), count="n")


def test_a_broken_json_line_is_quoted(write):
    with pytest.raises(InputError, match=r"not JSON.*// a note"):
        evaluate(write("log.jsonl", '{"y_true": 1, "y_pred": 1}\n// a note\n'))


def test_workbook_numbers_keep_all_their_digits(tmp_path):
    scores = [1e-12, 2e-12, 0.1234567890123, 0.1234567890124]
    path = workbook(
        tmp_path / "log.xlsx", {"Log": [["y_true", "p"], *zip([0, 1, 0, 1], scores, strict=True)]}
    )
    assert evaluate(path, score="p").thresholds()["threshold"].to_list() == scores[::-1]


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    rows = [["site", "y_true", "y_pred"], ["a", 1, 1], [None, 0, 0], ["b", 1, 0], [None, 0, 1], [None, 0, 0]]
    for down, row in enumerate(rows, 3):
        for across, value in enumerate(row, 2):
            book.active.cell(down, across, value)
    for cells in ("B4:B5", "B6:B7"):
        book.active.merge_cells(cells)
    book.save(path := tmp_path / "log.xlsx")
    assert evaluate(path, by="site").summary().select("site", "n").rows() == [("a", 2), ("b", 2), (None, 1)]


def test_a_model_may_be_called_average(write):
    log = pl.concat(
        LOG.select(pl.lit(name).alias("model"), pl.all()) for name in ["a"] * 20 + ["ensemble average"] * 20
    )
    assert evaluate(write("log.csv", log.write_csv())).summary()["n"].to_list() == [200, 200]


def test_an_object_that_is_one_row_is_not_multiplied_by_its_lists(write):
    row = {"y_true": 1, "y_pred": 0, "tokens": ["a"] * 9, "mask": [1] * 9, "messages": [{"role": "user"}]}
    assert evaluate(write("one.json", json.dumps(row))).summary()["n"].item() == 1


def test_a_document_names_its_models(write):
    rows = LOG.to_dicts()
    paths = [
        write(f"{name}.json", json.dumps({"model": name, "errors": [], "predictions": rows})) for name in "ab"
    ]
    for source in (paths, write("both.json", json.dumps({"a": rows, "b": rows}))):
        assert evaluate(source).summary(metrics=[]).rows() == [("a", 10), ("b", 10)]


def test_a_glob_that_names_a_suffix_gets_its_files(write):
    folder = write("day1.log", JSONL).parent
    assert_reads(folder / "*.log")
