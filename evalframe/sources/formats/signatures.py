"""Recognises a file's format by its first bytes, and unpacks compressed files."""

import codecs
import re
from importlib import import_module
from pathlib import Path
from typing import IO

from evalframe.errors import InputError, argument, suggested

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "lzma": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "zip": rb"PK\x03\x04",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1[\0-\x08\x15]",
    "arrow": rb"ARROW1\0",
    "arrow stream": rb"\xff\xff\xff\xff",
    "avro": rb"Obj\x01",
    "json": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"',
}
_FOREIGN = {
    "a NumPy array": rb"\x93NUMPY",
    "a pickle": rb"\x80[\x02-\x05]",
    "a DuckDB database": rb"(?s).{8}DUCK[^ -~]",
    "an HDF5 file": rb"\x89HDF",
    "an ORC file": rb"ORC[^ -~\t\r]\0",
    "a PDF": rb"%PDF-",
    "a web page": rb"(?i)\s*<(!doctype html|html)\b",
}
_WIDE_TEXT = {"utf-32": rb"\xff\xfe\0\0|\0\0\xfe\xff", "utf-16": rb"\xff\xfe|\xfe\xff"}
_WIDE_TEXT |= {"utf-16-le": rb"([^\0]\0){4}", "utf-16-be": rb"(\0[^\0]){4}"}
PACKINGS = ("gzip", "bz2", "lzma", "zstd", "zip")


def first_bytes(path: str) -> bytes:
    """Read enough of a file's start to recognise it."""
    with Path(path).open("rb") as file:
        return file.read(4096)


def kind_of(start: bytes) -> str | None:
    """Name the format or the compression that a file's first bytes show, if they show one."""
    return _first_match(_SIGNATURES, start)


def _first_match(signatures: dict[str, bytes], start: bytes) -> str | None:
    return next((kind for kind, signature in signatures.items() if re.match(signature, start)), None)


def check_text(start: bytes, encoding: str, where: str) -> None:
    """Refuse a file that is not text in this encoding, and name what it is if that is known."""
    if start.startswith(b"SQLite format 3\0"):
        raise InputError(
            f"{where} is an SQLite database. Name its table with {argument('table')} or, if it holds the "
            f"truth, with {argument('truth_table')}."
        )
    is_wide = codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))
    if not is_wide and (wide := _first_match(_WIDE_TEXT, start)):
        raise InputError(f"{where} is {wide.upper()} text. Read it with {suggested('encoding', wide)}.")
    is_binary = not is_wide and len(re.findall(rb"[\0-\x08\x0e-\x19]", start)) > 3 + len(start) / 50
    if kind := _first_match(_FOREIGN, start) or ("a binary file of an unknown kind" if is_binary else None):
        raise InputError(
            f"{where} is {kind}, which evalframe does not read. Save the log as Parquet or CSV, or load it "
            "yourself and pass its columns."
        )


def unpacked(path: str, packing: str) -> IO[bytes]:
    """Open a compressed file for reading. A zip archive must hold exactly one file."""
    if packing == "zip":
        from zipfile import ZipFile

        with ZipFile(path) as archive:
            return archive.open(members(path)[0])
    from sys import version_info

    name = ("compression." if version_info >= (3, 14) else "backports.") if packing == "zstd" else ""
    source: IO[bytes] = import_module(name + packing).open(path)
    return source


def members(path: str) -> list[str]:
    """List the files in a zip archive, without those that macOS adds."""
    from zipfile import ZipFile

    with ZipFile(path) as archive:
        return [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.[^/]*$", name)]
