"""Expands files, folders, globs and paths with `{fields}`, on disk or in an object store, into files."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from operator import attrgetter
from pathlib import Path
from stat import S_ISREG
from urllib.parse import unquote

from evalframe.errors import InputError, listing
from evalframe.sources import stores
from evalframe.sources.exclusions import Reason
from evalframe.utils.atomic import PathLike, local_path

Fields = dict[str, str | None]

MAX_FILES = 1_000_000
FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".ipc", ".feather"), "arrow"),
}
_PACKED = re.compile(r"\.(gz|bz2|xz|zstd?|zip)$", re.IGNORECASE)
_DELTA_LOG = "_delta_log"
_HIDDEN = (".", "_", "~$")  # with markers such as _SUCCESS, and Excel's lock files
_SKIPPED_NAMES: dict[Reason, re.Pattern[str]] = {
    "other_kind": re.compile(
        r"\.(md|rst|html?|pdf|docx?|pptx?|png|jpe?g|gif|svg|webp|bmp|tiff?|toml|ya?ml|ini|cfg|py|pyc|ipynb|r|sh"
        r"|bat|ps1|sql|crc|lnk)$|^(thumbs\.db|(readme|licen[cs]e)(\.txt)?|makefile)$",
        re.IGNORECASE,
    ),
    "unfinished": re.compile(
        r"(\.(part|(te?mp|partial|filepart|crdownload|download|inprogress|in-progress|_copying_|swp|lock)"
        r"([.-][\w-]*\d[\w-]*)?)|~)$",
        re.IGNORECASE,
    ),
}
_OTHER_TABLES = re.compile(r"/(metadata/[^/]+\.metadata\.json|\.hoodie/.*)$")
_CONTENT = attrgetter("st_ino", "st_size", "st_mtime_ns")
_FIELD = re.compile(r"\{([^\W\d]\w*)\}")
_PATTERN_PIECE = re.compile(r"(\{[^\W\d]\w*\}|\*\*/|\*|\?|\[[^\]/]+\])")


class NoFilesError(InputError):
    """No log file is at the path."""


@dataclass(frozen=True)
class LogFile:
    """A file, an object in a store, or a whole Delta table."""

    path: str
    fields: Fields
    """Columns that come from the path: `{fields}` and Hive's `key=value` folders."""
    stored: stores.Stored | None = None
    is_delta: bool = False
    skipped: Reason | None = None
    """Why it is not read, though a folder or a glob holds it."""
    is_named: bool = False
    """Whether the caller spelled out its name, or its suffix."""
    delta_table: str | None = None
    """The Delta table whose folder it is in, if it is read as a plain file."""

    @property
    def size(self) -> int:
        """The size in bytes, as it was when first asked for."""
        return self.stored.size if self.stored else self._first_stat.st_size

    @cached_property
    def _first_stat(self) -> os.stat_result:
        return self._stat(self.path)

    def has_changed(self) -> bool:
        """Whether a file on disk was replaced or written to, since its `size` was first asked for."""
        if self.stored or self.is_delta or not S_ISREG(self._first_stat.st_mode):
            return False
        return _CONTENT(self._first_stat) != _CONTENT(self._stat(self.path))

    def version(self) -> str:
        """Return a text that changes whenever the content does."""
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
    def name(self) -> str:
        """The last part of the path."""
        return os.path.basename(self.path)  # noqa: PTH119

    @property
    def folder(self) -> str:
        """The path up to and including its last slash."""
        return self.path.removesuffix(self.name)

    @property
    def is_packed(self) -> bool:
        """Whether the name ends in the suffix of a compression."""
        return bool(_PACKED.search(self.path))

    @cached_property
    def format(self) -> str | None:
        """The format that the name shows, if it is one that a suffix decides."""
        name = _PACKED.sub("", self.path).lower()
        return "delta" if self.is_delta else FORMATS.get(name[name.rfind(".") :])


def expand(patterns: Iterable[PathLike]) -> list[LogFile]:
    """List the files of some patterns in a fixed order, including the `skipped` ones.

    Of several links to one file, all but one are skipped.
    """
    found: dict[tuple[str, str | None], dict[str, LogFile]] = {}
    real_folder = cache(os.path.realpath)
    for given in patterns:
        pattern = os.fspath(local_path(given) if os.fspath(given).startswith("file://") else given)
        # Path would rewrite the pattern.
        files = _in_store(pattern) if stores.is_url(pattern) else _on_disk(os.path.expanduser(pattern))  # noqa: PTH111
        if all(file.skipped for file in files):
            raise no_files(pattern, files)
        for file in files:
            _refuse_other_tables(file.path)
            # A link that names a model is another model's log.
            names = found.setdefault((_real_path(file, real_folder), file.fields.get("model")), {})
            if file.path not in names or file.is_named:
                names[file.path] = file
        if len(found) > MAX_FILES:
            raise _too_many_files(pattern)
    return [file for (real, _), names in found.items() for file in _once([*names.values()], real)]


def _once(names: list[LogFile], real_path: str) -> list[LogFile]:
    """Skip all names of one file but the best, which is not skipped already and is not a link."""
    if len(names) == 1:
        return names
    best, *others = sorted(
        names, key=lambda file: (bool(file.skipped), str(Path(file.path).absolute()) != real_path)
    )
    return [best, *(replace(file, skipped=file.skipped or "link") for file in others)]


def no_files(pattern: str, skipped: list[LogFile]) -> NoFilesError:
    """Return the error for a path with no log file, which mentions the files that were skipped."""
    place = "" if stores.is_url(pattern) else f", from {Path.cwd()}"
    others = f" To read one of {listing((file.name for file in skipped), 4)}, name it." if skipped else ""
    return NoFilesError(
        f"No log file found at {stores.without_secrets(pattern)}. Check the path{place}.{others}"
    )


def _real_path(file: LogFile, real_folder: Callable[[str], str]) -> str:
    """Resolve links in a file's path. It avoids `Path`, which is slow on many files."""
    if file.stored:
        return file.path
    if os.path.islink(file.path):  # noqa: PTH114
        return os.path.realpath(file.path)
    name = file.name
    return real_folder(file.path.removesuffix(name)).rstrip(os.sep) + os.sep + name


def names_a_log(text: str) -> bool:
    """Whether some text can only be a path, and not a label."""
    return bool(
        re.search(
            r"\.(csv|tsv|jsonl?|ndjson|parquet|arrow|xlsx|eval)$|/\*", _PACKED.sub("", text), re.IGNORECASE
        )
    )


def _too_many_files(pattern: str) -> InputError:
    return InputError(f"{pattern} matches more than {MAX_FILES:,} files. Narrow the path.")


def _refuse_other_tables(path: str) -> None:
    if found := _OTHER_TABLES.search(path.replace(os.sep, "/")):
        raise InputError(
            f"{path[: found.start()]} is an Iceberg or Hudi table, whose files may hold deleted rows. Pass a "
            "frame that reads it, such as polars.scan_iceberg's."
        )


def _on_disk(pattern: str) -> list[LogFile]:
    is_there = Path(pattern).exists()
    files = _files_at(pattern, {}, pattern, is_named=True) if is_there else _matches(Path(pattern).as_posix())
    first = next((file.path for file in files if file.format == "parquet"), None)
    for folder in Path(first).absolute().parents if first else ():
        if (folder / _DELTA_LOG).is_dir():
            return [replace(file, delta_table=str(folder)) for file in files]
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
        values = fields.fullmatch(match) if fields else None
        if any(part.startswith(_HIDDEN) for part in match[len(root) :].split("/")):
            files.append(LogFile(match, {}, skipped="hidden"))
        elif values or not fields:
            files += _files_at(match, values.groupdict() if values else {}, root, _spells_suffix(pattern))
    return files


def _spells_suffix(pattern: str) -> bool:
    """Whether a pattern spells out a suffix, and so means its files even if they are usually skipped."""
    return bool(re.search(r"\.\w+\**$", pattern))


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


def _files_at(path: str, fields: Fields, root: str, is_named: bool) -> list[LogFile]:
    """List the file at a path, or all those in the folder there. `is_named` applies only to a file."""
    if not os.path.isdir(path):  # noqa: PTH112
        skipped = None if is_named else _why_skipped(path.rpartition("/")[2])
        return [LogFile(path, _partitions(path, root) | fields, skipped=skipped, is_named=is_named)]
    files = []
    for folder, folders, names in os.walk(path, onerror=_refuse_unlisted, followlinks=True):
        columns, folder = _partitions(folder + "/", root) | fields, folder.rstrip("/")
        if _DELTA_LOG in folders:
            files.append(LogFile(folder, columns, is_delta=True))
            folders.clear()
            continue
        if ".hoodie" in folders:
            _refuse_other_tables(f"{folder}/.hoodie/")
        hidden = list(filter(_is_hidden_folder, folders))
        folders[:] = sorted(set(folders).difference(hidden))
        files += [
            LogFile(f"{folder}/{name}", columns, skipped=_why_skipped(name))
            for name in sorted(names + hidden)
        ]
    return files


def _is_hidden_folder(folder: str) -> bool:
    return "=" not in folder and folder.startswith(_HIDDEN)


def _why_skipped(name: str) -> Reason | None:
    if name.startswith(_HIDDEN):
        return "hidden"
    if name[name.rfind(".") :] in FORMATS:
        return None
    return next((reason for reason, names in _SKIPPED_NAMES.items() if names.search(name)), None)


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
    inside_whole = tuple(f"{table}/" for table in whole)
    for each in listed:
        # Consoles and Hadoop mark a folder with an empty object.
        is_empty = not each.size and each.url != pattern
        if not (found := matcher.match(each.url)) or each.url.startswith(inside_whole) or is_empty:
            continue
        _refuse_other_tables(each.url)
        *folders, name = each.url[len(root) :].split("/")
        is_named = each.url == pattern or (found.end() == len(each.url) and _spells_suffix(pattern))
        skipped = "hidden" if any(map(_is_hidden_folder, folders)) else _why_skipped(name)
        yield LogFile(
            each.url,
            _partitions(each.url, root) | found.groupdict(),
            each,
            skipped=None if is_named and skipped != "hidden" else skipped,
            is_named=is_named,
            delta_table=next((table for table in tables if each.url.startswith(f"{table}/")), None),
        )


def _partitions(path: str, root: str) -> Fields:
    """Read Hive's `key=value` folders in a path, from the last one that the caller spelled out."""
    if "=" not in path:
        return {}
    folders = path.replace(os.sep, "/").split("/")[:-1]
    start = len(root.rstrip("/").split("/")) if root else 0
    start = min(start, len(folders))
    while start and "=" in folders[start - 1]:
        start -= 1
    pairs = (folder.split("=", 1) for folder in folders[start:] if "=" in folder)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}
