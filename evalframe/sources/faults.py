"""Turns a library's error about a file into one that names the cause and the fix."""

import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from evalframe.errors import EvalframeError, InputError, is_redacted, suggested
from evalframe.sources import stores

READ_ERRORS = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    OSError,
    EOFError,
    UnicodeError,
    RecursionError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    json.JSONDecodeError,
)


def unreadable(where: str, error: BaseException, line: int | None = None) -> InputError:
    """Return the `InputError` that explains why a source could not be read."""
    if stores.is_url(where) and (refused := stores.refusal(where, error)):
        return refused
    detail = stores.without_secrets(str(error)).strip().split("\n")[0][:200]
    place = f"{where}, line {line:,}" if line else where
    if isinstance(error, UnicodeError) or "invalid utf-8" in detail.lower():
        return InputError(
            f"{where} is not text in the encoding given. Name the one that it was saved in, such as "
            f"{suggested('encoding', 'cp1252')} from Western Windows (or cp949 from Korean), or save it as "
            "UTF-8."
        )
    if isinstance(error, RecursionError) or "DepthLimitExceeded" in detail:
        return InputError(f"{where} nests values about 1,000 deep or more, the limit. Flatten its rows.")
    if "more fields" in detail or "n_extra" in detail:
        return InputError(
            f"{place}: a row has more fields than the header. Quote fields that hold the separator."
        )
    if "CSV malformed" in detail or "as dtype `str`" in detail:
        return InputError(f'{place}: a stray quote. Put such a field in quotes, and double the " inside it.')
    if is_redacted() and not isinstance(error, OSError):
        detail = re.split(r"""[:"'`{\[]""", detail.removeprefix("parquet: "))[0].strip()
    return InputError(f"Cannot read {place}: {detail}. If it is damaged or half-written, export it again.")


@contextmanager
def reading(where: str, *also: type[BaseException]) -> Iterator[None]:
    """Raise any error of reading, or of the types in `also`, as an `InputError` about `where`."""
    faults: tuple[type[BaseException], ...] = (*READ_ERRORS, *also)
    try:
        yield
    except EvalframeError:
        raise
    except faults as error:
        # A store's own error may quote a key.
        raise unreadable(where, error) from (None if stores.is_url(where) else error)
