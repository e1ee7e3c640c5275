"""A small file that would fill the memory is refused, in a process whose memory is capped."""

import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import polars as pl
import pyarrow as pa
import pytest

from evalframe import evaluate
from tests.support.logs import binary

CAPPED = """
import resource, sys, evalframe
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
for path in sys.argv[1:]:
    try:
        (evalframe.load if "saved" in path else evalframe.evaluate)(path)
    except evalframe.InputError as error:
        print(str(error).splitlines()[0])
"""
ROW = '{"y_true": 1, "y_pred": 1}\n'


def far_cell():
    book = openpyxl.Workbook()
    book.active.append(["y_true", "y_pred"])
    book.active["XFD1048576"] = " "
    book.save(content := io.BytesIO())
    return content.getvalue()


def saved_with(name, content, folder):
    evaluate(binary(1, 1, 1, 1)).save(folder / "real.zip")
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(folder / "real.zip") as real,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as copy,
    ):
        for each in real.namelist():
            copy.writestr(each, content if each == name else real.read(each))
    return packed.getvalue()


@pytest.mark.slow
def test_each_is_refused_naming_its_limit(write, tmp_path):
    objects = b"[" + b"{},\n" * 20_000_000 + b"{}]"
    pl.select(n=pl.repeat(True, 100_000_000)).write_parquet(rows := io.BytesIO(), row_group_size=10**8)
    files = {
        "far.xlsx": (far_cell(), "stray cell"),
        "objects.json.gz": (gzip.compress(objects), "200 times its size"),
        "objects.json": (objects, "20,000,000 objects"),
        "endless.csv.zst": (
            pa.compress(b"1,1\n" * 10_000_000, "zstd", asbytes=True) * 30,
            "1,100 times its size",
        ),
        "long line.csv.gz": (gzip.compress(b"y_true,y_pred\n1," + b"1" * 80_000_000), "line of over 32 MiB"),
        "long line.csv": (b"y_true,y_pred\n1," + b"a" * (33 << 20) + b"\n0,0\n", "line of over 32 MiB"),
        "one line.csv": ("y_true,y_pred" + ",0,1" * 200_000 + "\n", "50,000 columns"),
        "deep.json": ("[" * 100_000 + "]" * 100_000, "1,000 deep"),
        "deep.jsonl": (ROW * 5000 + '{"a": ' + "[" * 9000 + "]" * 9000 + "}\n" + ROW * 5000, "1,000 deep"),
        "saved manifest.zip": (saved_with("manifest.json", objects, tmp_path), "far more than evalframe"),
        "saved rows.zip": (saved_with("cells.parquet", rows.getvalue(), tmp_path), "far more rows"),
    }
    paths = [write(name, content) for name, (content, _) in files.items()]
    lines = subprocess.check_output([sys.executable, "-c", CAPPED, *paths], text=True).splitlines()
    for line, (name, (_, cause)) in zip(lines, files.items(), strict=True):
        assert name in line
        assert cause in line


@pytest.mark.parametrize("name", ["log.csv.gz", "log.jsonl.gz"])
@pytest.mark.slow
def test_a_repetitive_log_that_streams_is_read(name, write):
    lines = ROW * 3_000_000 if "json" in name else "y_true,y_pred,note\n" + f"1,1,{'x' * 22}\n" * 3_000_000
    assert evaluate(write(name, gzip.compress(lines.encode()))).summary()["n"].item() == 3_000_000
