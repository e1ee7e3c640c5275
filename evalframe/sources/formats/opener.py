"""Opens one file of any format as a `SourceTable`."""

import codecs
import os
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl

from evalframe.errors import InputError, UsageError, listing
from evalframe.options import Request
from evalframe.schema.names import known_names, loose
from evalframe.sources import limits, stores
from evalframe.sources.faults import reading
from evalframe.sources.formats import records, signatures
from evalframe.sources.formats.delimited import open_delimited
from evalframe.sources.paths import LogFile
from evalframe.sources.table import PATH, SourceTable, first_rows, of_frame

_READ_WHOLE: dict[str, Any] = {"arrow stream": pl.read_ipc_stream, "avro": pl.read_avro}
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
_MOST_PACKINGS = 2


class Opener:
    """Opens files for one request, and owns the temporary copies that some need."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._known = known_names(request)
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def close(self) -> None:
        """Remove the temporary copies."""
        if self._scratch:
            self._scratch.cleanup()

    def open(self, file: LogFile) -> SourceTable:
        """Open a file by what its first bytes show it to be, after fetching and unpacking it if need be."""
        with reading(file.path):
            if file.format == "delta":
                return _delta(file.path)
            if file.stored and file.format == "parquet" and not file.is_packed:
                return _columnar(file.path, file.size, "parquet", self._request.job_time)
            path = self._on_disk(file)
            packed_size = Path(path).stat().st_size
            path, start, kind = self._unpacked(path, file.path, packed_size)
            is_swollen = limits.is_swollen(Path(path).stat().st_size, packed_size)
            if kind is None and file.format in ("parquet", "arrow"):
                kind = file.format
            if kind in ("parquet", "arrow"):
                return _columnar(path, Path(path).stat().st_size, kind, self._request.job_time)
            if kind in (*_READ_WHOLE, "workbook"):
                limits.check_whole(path, file.path, is_swollen)
            if kind == "workbook":
                from evalframe.sources.formats.workbooks import open_workbook

                return open_workbook(path, file.path, self._known, self._request.sheet)
            if kind in _READ_WHOLE:
                return of_frame(_READ_WHOLE[kind](path).lazy(), "columnar")
            signatures.check_text(start, self._request.encoding, file.path)
            return self._text(path, file, "json" in (kind, file.format), start, is_swollen)

    def _text(self, path: str, file: LogFile, is_json: bool, start: bytes, is_swollen: bool) -> SourceTable:
        if not is_json:
            limits.check_lines(path, file.path)
        # Polars cannot tell an empty line from a row of blanks, which is a case with no tags.
        is_odd = (
            self._request.separator
            if not is_json
            else start.startswith(codecs.BOM_UTF8) or re.search(rb"\r[^\n]", start)
        )
        if is_odd or codecs.lookup(self._request.encoding).name not in ("utf-8", "utf-8-sig"):
            path, rewrite = self._as_utf8(path), None
        else:
            rewrite = partial(self._as_utf8, path)
        if not is_json:
            return open_delimited(path, file.path, self._known, rewrite)
        if records.has_lines(path):
            limits.check_lines(path, file.path)
            return records.open_lines(path, file.path, self._new_path)
        limits.check_whole(path, file.path, is_swollen)
        return records.open_document(path, file.path, self._known)

    def _new_path(self) -> str:
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="evalframe-")
        return f"{self._scratch.name}/{os.urandom(8).hex()}"

    def _on_disk(self, file: LogFile) -> str:
        if file.stored:
            stores.download(file.path, path := self._new_path())
            return path
        if Path(file.path).is_file():
            return file.path
        # A pipe can be read only once.
        with Path(file.path).open("rb") as source:
            return self._copy(source, file.path, None)

    def _unpacked(self, path: str, where: str, packed_size: int) -> tuple[str, bytes, str | None]:
        """Return the path of an uncompressed copy, its first bytes, and the format that they show."""
        for _ in range(_MOST_PACKINGS + 1):
            kind = signatures.kind_of(start := signatures.first_bytes(path))
            if kind not in signatures.PACKINGS:
                return path, start, kind
            if kind == "zip" and len(names := signatures.members(path)) != 1:
                if _WORKBOOK_PARTS.intersection(names):
                    return path, start, "workbook"
                fix = (
                    "Open it with evalframe.load"
                    if "manifest.json" in names
                    else "Unpack it, and name the log"
                )
                raise InputError(f"{where} is an archive of several files: {listing(names, 4)}. {fix}.")
            # Each decompressor has errors of its own.
            with reading(where, Exception), signatures.unpacked(path, kind) as source:
                path = self._copy(source, where, packed_size)
        raise InputError(f"{where} is compressed several times over. Unpack it first.")

    def _copy(self, source: IO[bytes], where: str, packed_size: int | None) -> str:
        with Path(path := self._new_path()).open("wb") as copy:
            while block := source.read(1 << 20):
                copy.write(block)
                if packed_size is not None:
                    limits.check_unpacked(copy.tell(), packed_size, where)
        return path

    def _as_utf8(self, path: str) -> str:
        """Copy text as UTF-8 with plain line ends and no byte-order mark; for tags, without empty lines."""
        encoding = codecs.lookup(self._request.encoding).name
        with (
            Path(path).open(encoding="utf-8-sig" if encoding == "utf-8" else encoding) as source,
            Path(copied := self._new_path()).open("w", encoding="utf-8") as copy,
        ):
            while block := source.read(1 << 20) + source.readline(limits.MAX_LINE_BYTES):
                copy.write(re.sub(r"(?m)^ *\n", "", block) if self._request.separator else block)
        return copied


def _columnar(path: str, size: int, format: str, time: str | None) -> SourceTable:
    in_utc: list[pl.Expr] = []

    def scan_files(paths: list[str]) -> pl.LazyFrame:
        scan_format: Any = pl.scan_parquet if format == "parquet" else pl.scan_ipc
        frame: pl.LazyFrame = scan_format(paths, glob=False, hive_partitioning=False, include_file_paths=PATH)
        return frame.with_columns(in_utc) if in_utc else frame

    schema = scan_files([path]).drop(PATH).collect_schema()
    for at, (name, dtype) in enumerate(schema.items()):
        is_bare = format == "parquet" and time and loose(name) == loose(time) and dtype == pl.Datetime("ns")
        if is_bare and _holds_moments(path, size, name):
            in_utc.append(pl.nth(at).dt.replace_time_zone("UTC"))
    names = schema.names()
    return SourceTable(
        names,
        # By name, so that a file with other columns fails, even when it is scanned alone.
        lambda positions, paths: scan_files(paths).select(
            *(pl.selectors.by_name(names[at]).alias(str(at)) for at in positions), PATH
        ),
        lambda rows: first_rows(scan_files([path]).drop(PATH), rows),
        "columnar",
        layout=(format, len(in_utc), tuple(schema.items())),
        path=path,
        can_seek=format == "parquet",
    )


def _holds_moments(path: str, size: int, column: str) -> bool:
    """Whether a Parquet column is INT96, in which Spark and Hive write UTC. Polars hides that type."""
    if {"ARROW:schema", "pandas"} & pl.read_parquet_metadata(path).keys():
        return False
    length = int.from_bytes(stores.bytes_at(path, size - 8, 4), "little")
    # A column in the footer's Thrift: its type, perhaps a length, its repetition, and its name.
    element = rb"(?s)\x15\x06(\x15.)?[\x15\x25].\x18[\x80-\xff]*." + re.escape(column.encode())
    return bool(re.search(element, stores.bytes_at(path, size - 8 - length, length)))


def _delta(path: str) -> SourceTable:
    try:
        from deltalake.exceptions import DeltaError
    except ImportError as error:
        raise UsageError(
            f"{path} is a Delta table, which needs evalframe's delta extra: pip install deltalake"
        ) from error
    with reading(path, DeltaError):
        return of_frame(pl.scan_delta(path), "columnar")
