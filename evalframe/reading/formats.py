"""Open one file of any format as a `Table`."""

import codecs
import gzip
import json
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl

from evalframe.errors import EvalframeError, InputError, argument, listing
from evalframe.reading import records
from evalframe.reading.delimited import open_delimited
from evalframe.reading.paths import LogFile
from evalframe.reading.request import Request
from evalframe.reading.roles import known_names
from evalframe.reading.sheets import SAMPLE_ROWS, Edges, find_header, header_fit
from evalframe.reading.table import PATH, Table, by_position, first_row

MAX_WHOLE_FILE_BYTES = 1 << 30
"""JSON lists and workbooks cannot stream."""

READ_ERRORS = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    OSError,
    EOFError,
    UnicodeError,
    zlib.error,
    json.JSONDecodeError,
)


def unreadable(where: str, error: BaseException, line: int | None = None) -> InputError:
    """Turn a library's complaint about a file into its cause and fix."""
    detail = str(error).strip().split("\n")[0][:200]
    place = f"{where}, line {line:,}" if line else where
    if isinstance(error, UnicodeError) or "invalid utf-8" in detail.lower():
        return InputError(
            f"{where} is not text in the encoding given. Name the right one, such as "
            f"{argument('encoding', 'cp1252')} (or cp949, utf-16), or save the file as UTF-8."
        )
    if "more fields" in detail or "n_extra" in detail:
        return InputError(
            f"{place}: a row has more fields than the header. Quote fields that hold the separator."
        )
    if "CSV malformed" in detail or "as dtype `str`" in detail:
        return InputError(f'{place}: a stray quote. Put such a field in quotes, and double the " inside it.')
    return InputError(f"Cannot read {place}: {detail}. If it is damaged or half-written, export it again.")


@contextmanager
def reading(where: str) -> Iterator[None]:
    try:
        yield
    except EvalframeError:
        raise
    except READ_ERRORS as error:
        raise unreadable(where, error) from error


class Opener:
    """Opens files for one request, and owns the temporary copies that some need."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._known = known_names(request)
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def open(self, file: LogFile) -> Table:
        with reading(file.path):
            is_text = file.format in ("delimited", "json")
            recode = is_text and codecs.lookup(self._request.encoding).name not in ("utf-8", "utf-8-sig")
            # A pipe can be read only once.
            direct = not (recode or file.gzipped) and Path(file.path).is_file()
            path = file.path if direct else self._copy(file, is_text)
            if file.format == "delimited":
                rewrite = (lambda: self._copy(file, as_text=True)) if direct else None
                return open_delimited(path, file.path, self._known, rewrite)
            if file.format == "json":
                return self._json(file, path)
            if file.format == "workbook":
                return self._workbook(file, path)
            return _columnar(path, file.format)

    def _scratch_folder(self) -> str:
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="evalframe-")
        return self._scratch.name

    def _copy(self, file: LogFile, as_text: bool) -> str:
        """Unpack a file; text becomes UTF-8 with plain line ends."""
        encoding = codecs.lookup(self._request.encoding).name
        options: dict[str, Any] = {"mode": "rb"}
        if as_text:
            options = {"mode": "rt", "encoding": "utf-8-sig" if encoding == "utf-8" else encoding}
        source: IO[Any]
        with (
            (gzip.open if file.gzipped else open)(file.path, **options) as source,
            tempfile.NamedTemporaryFile(
                "w" if as_text else "wb",
                encoding="utf-8" if as_text else None,
                suffix=Path(file.path.removesuffix(".gz")).suffix,
                dir=self._scratch_folder(),
                delete=False,
            ) as copy,
        ):
            shutil.copyfileobj(source, copy, 1 << 20)
        return copy.name

    def _json(self, file: LogFile, path: str) -> Table:
        with Path(path).open("rb") as source:
            start = source.read(1 << 16)
        if start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"["):
            _refuse_huge(path, file.path)
            return records.open_list(path, file.path)
        if start.startswith(codecs.BOM_UTF8) or b"\r" in start.replace(b"\r\n", b"")[:-1]:
            path = self._copy(file, as_text=True)
        return records.open_lines(path, file.path, self._scratch_folder)

    def _workbook(self, file: LogFile, path: str) -> Table:
        import fastexcel

        _refuse_huge(path, file.path)
        try:
            book = fastexcel.read_excel(path)
            names = self._sheet_names(book.sheet_names, file.path)
            sheets = {
                name: book.load_sheet(name, header_row=None, dtypes="string").to_polars() for name in names
            }
        except fastexcel.FastExcelError as error:
            raise unreadable(file.path, error) from error
        tops = {name: frame.head(2 * SAMPLE_ROWS).fill_null("").rows() for name, frame in sheets.items()}
        fits = {
            name: max(header_fit(row, self._known)[0] for row in top) for name, top in tops.items() if top
        }
        if not fits:
            raise InputError(f"{file.path} is empty. Export the log again, with a header and its rows.")
        logs = [name for name, fit in fits.items() if fit >= min(2, max(fits.values()))]
        if len(logs) > 1:
            raise InputError(
                f"{file.path} has several sheets that could be the log: {listing(logs)}. "
                f"Choose one, such as {argument('sheet', logs[0])}."
            )
        top = tops[logs[0]]
        at = find_header(top[:SAMPLE_ROWS], self._known)
        body = sheets[logs[0]].slice(at + 1)
        return Table(
            [name.strip() for name in top[at]],
            lambda *_: by_position(body.lazy(), list(range(body.width))),
            lambda: first_row(body.lazy()),
            edges=Edges(top[at + 1 :][:SAMPLE_ROWS], body.tail(SAMPLE_ROWS).fill_null("").rows()),
        )

    def _sheet_names(self, names: list[str], where: str) -> list[str]:
        sheet = self._request.sheet
        if sheet is None:
            return names
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        if found := (numbered | {name: name for name in names}).get(str(sheet)):
            return [found]
        raise InputError(f"{where} has no sheet {sheet!r}. Choose from {listing(names)}, or count from 1.")


def _refuse_huge(path: str, where: str) -> None:
    if Path(path).stat().st_size > MAX_WHOLE_FILE_BYTES:
        raise InputError(f"{where} is over 1 GiB, in a format that cannot stream. Save it as Parquet or CSV.")


def _columnar(path: str, format: str) -> Table:
    def scan_files(paths: list[str]) -> pl.LazyFrame:
        scan_format: Any = pl.scan_parquet if format == "parquet" else pl.scan_ipc
        frame: pl.LazyFrame = scan_format(paths, glob=False, hive_partitioning=False, include_file_paths=PATH)
        return frame

    schema = scan_files([path]).drop(PATH).collect_schema()
    return Table(
        schema.names(),
        lambda positions, paths: by_position(scan_files(paths), positions, with_path=True),
        lambda: first_row(scan_files([path])),
        layout=(format, tuple(schema.items())),
        path=path,
    )
