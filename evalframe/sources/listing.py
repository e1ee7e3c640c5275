"""Chooses which of a path's files are read, and checks that they do not change meanwhile."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from evalframe.errors import InputError
from evalframe.options import Request
from evalframe.schema.names import answer_names, known_names, loose
from evalframe.sources import stores
from evalframe.sources.exclusions import Exclusion
from evalframe.sources.faults import reading
from evalframe.sources.harnesses.files import are_runs, is_companion
from evalframe.sources.paths import LogFile, no_files

_LOOKED_AT_BYTES = 1 << 20
_ROTATED = re.compile(r"(?<=\.log)[-.][^/]*$", re.IGNORECASE)
_NAME = re.compile(r"""(?:^|(?<=[,;\t|"']))[^,;\t|"'=]+(?=[,;\t|"']|$)|\w+(?==)""")
"""This matches a whole cell, a key in quotes, or a word before an equals sign."""


def sorted_out(files: Sequence[LogFile], request: Request) -> tuple[list[LogFile], list[LogFile]]:
    """Split files into those to read and those to skip.

    A .log file may be predictions or a program's messages. It is read if it, or an older file of its
    rotation, has a line that names a log's columns.
    """
    rotations: dict[str, list[LogFile]] = {}
    for file in files:
        if ".log" in file.path.lower() and (live := _ROTATED.sub("", file.path)).lower().endswith(".log"):
            rotations.setdefault(live, []).append(file)
    messages = {
        file.path
        for own in rotations.values()
        if not any(
            file.is_named or file.is_packed or file.format or _names_columns(file, request) for file in own
        )
        for file in own
    }
    files = [
        replace(file, skipped=file.skipped or "no_table") if file.path in messages else file for file in files
    ]
    if any(map(is_companion, files)) and are_runs(files):
        files = [replace(file, skipped="other_kind") if is_companion(file) else file for file in files]
    kept, skipped = ([file for file in files if bool(file.skipped) is side] for side in (False, True))
    if not kept:
        raise no_files(skipped[0].folder or ".", skipped)
    return kept, skipped


def _names_columns(file: LogFile, request: Request) -> bool:
    known, answers = known_names(request), answer_names(request)
    with reading(file.path):
        text = stores.bytes_at(file.path, 0, min(file.size, _LOOKED_AT_BYTES)).decode(
            request.encoding, "replace"
        )
    lines = (
        known.intersection(map(loose, _NAME.findall(line))) for line in text.lstrip("\ufeff").splitlines()
    )
    return any(len(names) > 1 and names & answers for names in lines)


def exclusions_of(skipped: Iterable[LogFile]) -> list[Exclusion]:
    """Return an exclusion for each skipped file."""
    return [Exclusion(file.skipped, 1, (file.name,)) for file in skipped if file.skipped]


@contextmanager
def unchanged(files: Sequence[LogFile]) -> Iterator[None]:
    """Refuse files that change meanwhile. A file is opened several times, so two versions could be mixed."""
    for file in files:
        _ = file.size
    try:
        yield
    except InputError:
        _check_unchanged(files)
        raise
    _check_unchanged(files)


def _check_unchanged(files: Sequence[LogFile]) -> None:
    # Other objects of a store are downloaded, which is one read.
    scanned = [file for file in files if file.stored and file.format == "parquet"]
    places = {file.path if len(scanned) == 1 else file.folder for file in scanned}
    now = {each for place in places for each in stores.objects_at(place)}
    for file in [*filter(LogFile.has_changed, files), *(file for file in scanned if file.stored not in now)]:
        raise InputError(
            f"{file.path} changed while it was read. Run again when it is complete or, if it is always being "
            "written to, evaluate a copy."
        )
