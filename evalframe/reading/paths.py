"""Files, folders, globs and paths with `{fields}`, expanded to the files that they mean."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from evalframe.errors import InputError

PathLike = str | os.PathLike[str]

MAX_FILES = 1_000_000
FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), "delimited"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".ipc", ".feather"), "arrow"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook"),
}
_NOT_DATA = (".", "_", "~$")  # hidden files, markers such as _SUCCESS, and Excel's lock files
_NOT_LOGS = (".md", ".html", ".pdf", ".png", ".log", ".toml", ".yaml", ".yml", ".py", ".ipynb", ".crc")
_FIELD = re.compile(r"\{([^\W\d]\w*)\}")
_PATTERN_PIECE = re.compile(r"(\{[^\W\d]\w*\}|\*\*/|\*|\?|\[[^\]/]+\])")


class NoFilesError(InputError):
    """Nothing is at the path."""


@dataclass(frozen=True)
class LogFile:
    path: str
    fields: dict[str, str | None]
    """Columns that come from the path: `{fields}` and Hive's `key=value` folders."""

    @cached_property
    def size(self) -> int:
        try:
            return os.stat(self.path).st_size  # noqa: PTH116
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}. Check the path.") from error

    @property
    def gzipped(self) -> bool:
        return self.path.lower().endswith(".gz")

    @cached_property
    def format(self) -> str:
        name = self.path.lower().removesuffix(".gz")
        return FORMATS.get(name[name.rfind(".") :], "delimited")


def expand(patterns: Iterable[PathLike]) -> list[LogFile]:
    """Every file once, in a fixed order."""
    found: dict[object, LogFile] = {}
    for pattern in patterns:
        files = _expand(os.path.expanduser(pattern))  # noqa: PTH111 - Path would rewrite the pattern
        if not files:
            remote = (
                " Only local files are read; pass a LazyFrame for remote ones."
                if "://" in str(pattern)
                else ""
            )
            raise NoFilesError(f"No log file found at {pattern}. Check the path, from {Path.cwd()}.{remote}")
        for file in files:
            found.setdefault(os.path.abspath(file.path), file)  # noqa: PTH100 - Path is slow on many files
        if len(found) > MAX_FILES:
            raise InputError(f"{pattern} matches more than {MAX_FILES:,} files. Narrow the path.")
    return list(found.values())


def _expand(pattern: str) -> list[LogFile]:
    if Path(pattern).exists():
        return _files_at(pattern, {}, root=pattern)
    pattern = Path(pattern).as_posix()
    pieces = _PATTERN_PIECE.split(pattern)
    # Brackets are more often part of a name than a set of characters, so the literal reading goes first.
    for literal in (True, False):
        wildcards = "".join(_as_glob(piece, literal) for piece in pieces)
        if matches := sorted(glob.glob(wildcards, recursive=True)):  # noqa: PTH207
            break
    root = pieces[0][: pieces[0].rfind("/") + 1]
    fields = _field_reader(pieces, literal) if _FIELD.search(pattern) else None
    files = []
    for match in (path.replace(os.sep, "/") for path in matches):
        if not any(part.startswith(_NOT_DATA) for part in match[len(root) :].split("/")):
            values = fields.fullmatch(match) if fields else None
            if values or not fields:
                files += _files_at(match, values.groupdict() if values else {}, root)
    return [file for file in files if not file.path.lower().endswith(_NOT_LOGS)]


def _as_glob(piece: str, literal_brackets: bool) -> str:
    if _FIELD.fullmatch(piece):
        return "*"
    is_wildcard = _PATTERN_PIECE.fullmatch(piece) and not (literal_brackets and piece[0] == "[")
    return piece if is_wildcard else glob.escape(piece)


def _field_reader(pieces: list[str], literal_brackets: bool) -> re.Pattern[str]:
    wildcards = {"**/": "(?:[^/]+/)*", "*": "[^/]*", "?": "[^/]"}
    expression = ""
    for piece in pieces:
        if field := _FIELD.fullmatch(piece):
            seen = f"(?P<{field[1]}>" in expression
            expression += f"(?P={field[1]})" if seen else f"(?P<{field[1]}>[^/]+)"
        elif not literal_brackets and piece.startswith("[") and _PATTERN_PIECE.fullmatch(piece):
            expression += "[^/]"
        else:
            expression += wildcards.get(piece, re.escape(piece))
    return re.compile(expression)


def _files_at(path: str, fields: dict[str, str | None], root: str) -> list[LogFile]:
    if not os.path.isdir(path):  # noqa: PTH112
        return [LogFile(path, _partitions(path, root) | fields)]
    files = []
    for folder, folders, names in os.walk(path, onerror=_refuse_unlisted, followlinks=True):
        folders[:] = sorted(name for name in folders if "=" in name or not name.startswith(_NOT_DATA))
        columns = _partitions(folder + "/", root) | fields
        files += [
            LogFile(f"{folder.rstrip('/')}/{name}", columns)
            for name in sorted(names)
            if not name.startswith(_NOT_DATA) and not name.lower().endswith(_NOT_LOGS)
        ]
    return files


def _refuse_unlisted(error: OSError) -> None:
    raise InputError(f"Cannot list {error.filename}: {error.strerror}. Check its permissions.") from error


def _partitions(path: str, root: str) -> dict[str, str | None]:
    """Hive's `key=value` folders, from the last one that the caller spelled out."""
    if "=" not in path:
        return {}
    folders = path.replace(os.sep, "/").split("/")[:-1]
    start = len(root.rstrip("/").split("/")) if root else 0
    start = min(start, len(folders))
    while start and "=" in folders[start - 1]:
        start -= 1
    pairs = (folder.split("=", 1) for folder in folders[start:] if "=" in folder)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}
