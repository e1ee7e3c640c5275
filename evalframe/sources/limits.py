"""Sets the limits that keep a small file from filling the memory or the disk."""

from mmap import ACCESS_READ, mmap
from pathlib import Path

from evalframe.errors import InputError

MAX_COLUMNS = 50_000
MAX_WHOLE_BYTES = 1 << 30
"""The largest size of a file whose format cannot stream."""
MAX_LINE_BYTES = 32 << 20
_ANY_RATIO_BYTES = 64 << 20
_SWOLLEN_RATIO = 200
_MAX_UNPACKED_RATIO = 1100
"""This is just over what gzip can reach."""


def is_swollen(size: int, packed_size: int) -> bool:
    """Whether a file unpacks far out of proportion, as only very repetitive ones do."""
    return size > max(_ANY_RATIO_BYTES, _SWOLLEN_RATIO * packed_size)


def check_unpacked(size: int, packed_size: int, where: str) -> None:
    """Refuse a compressed file that has unpacked to more than any real log would."""
    if size > max(MAX_WHOLE_BYTES, _MAX_UNPACKED_RATIO * packed_size):
        raise InputError(
            f"{where} unpacks to over 1 GiB and {_MAX_UNPACKED_RATIO:,} times its size, the limit. If it is "
            "a log, unpack it first."
        )


def too_swollen(where: str) -> InputError:
    """Return the error for a file that cannot stream and unpacks far out of proportion."""
    return InputError(
        f"{where} unpacks to over 64 MiB and {_SWOLLEN_RATIO} times its size, the limit for a format that "
        "cannot stream. Save the log as Parquet, CSV or JSON Lines."
    )


def check_whole(path: str, where: str, is_swollen: bool) -> None:
    """Refuse a file that must be read whole and is too large for that."""
    if is_swollen:
        raise too_swollen(where)
    if Path(path).stat().st_size > MAX_WHOLE_BYTES:
        raise InputError(f"{where} is over 1 GiB, in a format that cannot stream. Save it as Parquet or CSV.")


def check_lines(path: str, where: str) -> None:
    """Refuse a file with too long a line. It leaps between line ends, and so reads next to nothing."""
    if (size := Path(path).stat().st_size) <= MAX_LINE_BYTES:
        return
    with Path(path).open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as text:
        start = 0
        while (end := start + MAX_LINE_BYTES + 1) <= size:
            if not (start := text.rfind(b"\n", start, end) + 1 or text.rfind(b"\r", start, end) + 1):
                raise InputError(
                    f"{where} has a line of over 32 MiB, the limit. Give each prediction a line of its own."
                )


def check_columns(count: int, where: str) -> None:
    """Refuse a table with more than `MAX_COLUMNS` columns."""
    if count > MAX_COLUMNS:
        raise InputError(
            f"{where} has more than {MAX_COLUMNS:,} columns, the limit. A log has a row for each prediction: "
            "check that its line breaks are there, and that it is not turned on its side."
        )
