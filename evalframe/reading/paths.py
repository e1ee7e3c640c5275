"""Files, folders, globs and paths with `{fields}`, here or in a store, as the files that they mean."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from evalframe.errors import InputError, warn
from evalframe.reading import stores

PathLike = str | os.PathLike[str]
Fields = dict[str, str | None]

MAX_FILES = 1_000_000
FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".ipc", ".feather"), "arrow"),
}
_PACKED = re.compile(r"\.(gz|bz2|xz|zstd?|zip)$", re.IGNORECASE)
_DELTA_LOG = "_delta_log"
_NOT_DATA = (".", "_", "~$")  # hidden files, markers such as _SUCCESS, and Excel's lock files
_NOT_LOGS = (".md", ".html", ".pdf", ".png", ".log", ".toml", ".yaml", ".yml", ".py", ".ipynb", ".crc")
_UNFINISHED = re.compile(
    r"(\.(te?mp|part|partial|filepart|crdownload|download|inprogress|in-progress|_copying_|swp|lock)([.-][\w-]*\d[\w-]*)?|~)$",
    re.IGNORECASE,
)
_OTHER_TABLES = re.compile(r"/(metadata/[^/]+\.metadata\.json|\.hoodie/.*)$")
_FIELD = re.compile(r"\{([^\W\d]\w*)\}")
_PATTERN_PIECE = re.compile(r"(\{[^\W\d]\w*\}|\*\*/|\*|\?|\[[^\]/]+\])")


class NoFilesError(InputError):
    """Nothing is at the path."""


@dataclass(frozen=True)
class LogFile:
    """A file, an object in a store, or a whole Delta table."""

    path: str
    fields: Fields
    """Columns that come from the path: `{fields}` and Hive's `key=value` folders."""
    stored: stores.Stored | None = None
    is_delta: bool = False

    @cached_property
    def size(self) -> int:
        return self.stored.size if self.stored else self._stat(self.path).st_size

    def version(self) -> str:
        """Changes whenever the content does."""
        if self.stored:
            return f"{self.stored.size} {self.stored.version}"
        stat = self._stat(f"{self.path}/{_DELTA_LOG}" if self.is_delta else self.path)
        return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"

    def _stat(self, path: str) -> os.stat_result:
        try:
            return os.stat(path)  # noqa: PTH116
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}. Check the path.") from error

    @property
    def is_packed(self) -> bool:
        return bool(_PACKED.search(self.path))

    @cached_property
    def format(self) -> str | None:
        """By its name alone."""
        name = _PACKED.sub("", self.path).lower()
        return "delta" if self.is_delta else FORMATS.get(name[name.rfind(".") :])


def expand(patterns: Iterable[PathLike]) -> list[LogFile]:
    """Every file once, however many links lead to it, in a fixed order."""
    found: dict[object, LogFile] = {}
    real_folder = cache(os.path.realpath)
    for given in patterns:
        pattern = os.fspath(given).removeprefix("file://")
        # Path would rewrite the pattern.
        files = _in_store(pattern) if stores.is_url(pattern) else _on_disk(os.path.expanduser(pattern))  # noqa: PTH111
        if not files:
            place = "" if stores.is_url(pattern) else f", from {Path.cwd()}"
            raise NoFilesError(f"No log file found at {pattern}. Check the path{place}.")
        for file in files:
            _refuse_other_tables(file.path)
            # A link that names a model is another model's log.
            key = _real_path(file, real_folder), file.fields.get("model")
            if key not in found or key[0] == os.path.abspath(file.path):  # noqa: PTH100
                found[key] = file
        if len(found) > MAX_FILES:
            raise _too_many_files(pattern)
    return list(found.values())


def _real_path(file: LogFile, real_folder: Callable[[str], str]) -> str:
    """Path is slow on many files."""
    if file.stored:
        return file.path
    if os.path.islink(file.path):  # noqa: PTH114
        return os.path.realpath(file.path)
    folder, name = os.path.split(file.path)
    return os.path.join(real_folder(folder), name)  # noqa: PTH118


def names_a_log(text: str) -> bool:
    """Whether some text can only be a path, and not a label."""
    return bool(
        re.search(r"\.(csv|tsv|jsonl?|ndjson|parquet|arrow|xlsx)$|/\*", _PACKED.sub("", text), re.IGNORECASE)
    )


def _too_many_files(pattern: str) -> InputError:
    return InputError(f"{pattern} matches more than {MAX_FILES:,} files. Narrow the path.")


def _refuse_other_tables(path: str) -> None:
    if found := _OTHER_TABLES.search(path):
        raise InputError(
            f"{path[: found.start()]} is an Iceberg or Hudi table, whose files may hold deleted rows. Pass a "
            "frame that reads it, such as polars.scan_iceberg's."
        )


def _warn_of_delta_files(pattern: str, table: object) -> None:
    warn(
        f"{pattern} names files of the Delta table {table}, which keep its deleted and replaced rows. Name "
        "the table's folder to read it as it is now."
    )


def _on_disk(pattern: str) -> list[LogFile]:
    files = (
        _files_at(pattern, {}, root=pattern) if Path(pattern).exists() else _matches(Path(pattern).as_posix())
    )
    first = next((file.path for file in files if file.format == "parquet"), None)
    for folder in Path(first).absolute().parents if first else ():
        if (folder / _DELTA_LOG).is_dir():
            _warn_of_delta_files(pattern, folder)
    return files


def _matches(pattern: str) -> list[LogFile]:
    pieces = _PATTERN_PIECE.split(pattern)
    # Brackets are more often part of a name than a set of characters, so the literal reading goes first.
    for literal in (True, False):
        wildcards = "".join(_as_glob(piece, literal) for piece in pieces)
        if matches := sorted(glob.glob(wildcards, recursive=True)):  # noqa: PTH207
            break
    root = _root_of(pieces)
    fields = re.compile(_as_expression(pieces, literal)) if _FIELD.search(pattern) else None
    files = []
    for match in (path.replace(os.sep, "/") for path in matches):
        if not any(part.startswith(_NOT_DATA) for part in match[len(root) :].split("/")):
            values = fields.fullmatch(match) if fields else None
            if values or not fields:
                files += _files_at(match, values.groupdict() if values else {}, root)
    # A pattern that spells out such a suffix means it.
    is_meant = not _may_be_log("x" + Path(pattern.rstrip("*")).suffix)
    return [file for file in files if file.is_delta or is_meant or _may_be_log(file.path.rpartition("/")[2])]


def _root_of(pieces: list[str]) -> str:
    return pieces[0][: pieces[0].rfind("/") + 1]


def _as_glob(piece: str, literal_brackets: bool) -> str:
    if _FIELD.fullmatch(piece):
        return "*"
    is_wildcard = _PATTERN_PIECE.fullmatch(piece) and not (literal_brackets and piece[0] == "[")
    return piece if is_wildcard else glob.escape(piece)


def _as_expression(pieces: list[str], literal_brackets: bool) -> str:
    wildcards = {"**/": "(?:[^/]+/)*", "*": "[^/]*", "?": "[^/]"}
    expression = ""
    for piece in pieces:
        if field := _FIELD.fullmatch(piece):
            seen = f"(?P<{field[1]}>" in expression
            expression += f"(?P={field[1]})" if seen else f"(?P<{field[1]}>[^/]+)"
        elif not literal_brackets and piece.startswith("[") and _PATTERN_PIECE.fullmatch(piece):
            expression += fnmatch.translate(piece).removesuffix(r"\Z").removesuffix(r"\z")
        else:
            expression += wildcards.get(piece, re.escape(piece))
    return expression


def _files_at(path: str, fields: Fields, root: str) -> list[LogFile]:
    if not os.path.isdir(path):  # noqa: PTH112
        return [LogFile(path, _partitions(path, root) | fields)]
    files = []
    for folder, folders, names in os.walk(path, onerror=_refuse_unlisted, followlinks=True):
        columns, folder = _partitions(folder + "/", root) | fields, folder.rstrip("/")
        if _DELTA_LOG in folders:
            files.append(LogFile(folder, columns, is_delta=True))
            folders.clear()
            continue
        if ".hoodie" in folders:
            _refuse_other_tables(f"{folder}/.hoodie/")
        folders[:] = sorted(filter(_may_hold_logs, folders))
        files += [LogFile(f"{folder}/{name}", columns) for name in sorted(names) if _may_be_log(name)]
    return files


def _may_hold_logs(folder: str) -> bool:
    return "=" in folder or not folder.startswith(_NOT_DATA)


def _may_be_log(name: str) -> bool:
    return (
        not name.startswith(_NOT_DATA)
        and not name.lower().endswith(_NOT_LOGS)
        and not _UNFINISHED.search(name)
    )


def _refuse_unlisted(error: OSError) -> None:
    raise InputError(f"Cannot list {error.filename}: {error.strerror}. Check its permissions.") from error


def _in_store(pattern: str) -> list[LogFile]:
    stores.check_url(pattern)
    pieces = _PATTERN_PIECE.split(pattern.rstrip("/"))
    root = _root_of(pieces) if len(pieces) > 1 else pattern
    listed = sorted(islice(stores.objects_at(root), MAX_FILES + 1))
    if len(listed) > MAX_FILES:
        raise _too_many_files(root)
    # A table changes whenever its last commit does.
    tables = {
        each.url.partition(f"/{_DELTA_LOG}/")[0]: each
        for each in listed
        if re.search(rf"/{_DELTA_LOG}/\d+\.json$", each.url)
    }
    for literal in (True, False):
        matcher = re.compile(_as_expression(pieces, literal) + "(?=/|$)")
        if files := list(_objects_matching(matcher, listed, tables, root, pattern)):
            break
    return files


def _objects_matching(
    matcher: re.Pattern[str],
    listed: list[stores.Stored],
    tables: dict[str, stores.Stored],
    root: str,
    pattern: str,
) -> Iterator[LogFile]:
    whole = {table: found for table in tables if (found := matcher.match(table))}
    for table, found in whole.items():
        yield LogFile(table, _partitions(table + "/", root) | found.groupdict(), tables[table], is_delta=True)
    inside_whole, inside_any = (tuple(f"{table}/" for table in some) for some in (whole, tables))
    for each in listed:
        if not (found := matcher.match(each.url)) or each.url.startswith(inside_whole):
            continue
        _refuse_other_tables(each.url)
        *folders, name = each.url[len(root) :].split("/")
        # Consoles and Hadoop mark a folder with an empty object.
        if each.url == pattern or (each.size and _may_be_log(name) and all(map(_may_hold_logs, folders))):
            if each.url.startswith(inside_any):
                _warn_of_delta_files(pattern, next(table for table in tables if each.url.startswith(table)))
                inside_any = ()
            yield LogFile(each.url, _partitions(each.url, root) | found.groupdict(), each)


def _partitions(path: str, root: str) -> Fields:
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
