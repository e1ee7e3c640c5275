"""Check that nothing was left out of a period that could change its outcome: no file, and few rows."""

import re
from collections.abc import Iterator

import polars as pl

from evalframe.counts.raw import RawCounts, sizes
from evalframe.decisions.weaknesses import slice_name
from evalframe.errors import InputError, argument, listing
from evalframe.jobs.margins import rows_listed
from evalframe.jobs.outcome import Warnings
from evalframe.jobs.past import Past
from evalframe.jobs.period import PeriodData
from evalframe.language import say
from evalframe.schema.spellings import is_missing, key_of
from evalframe.sources.paths import LogFile
from evalframe.stats.evidence import is_unusual_count

_MOST, _MANY = 0.5, 0.05
_MANY_OF_FEW, _FEW = 0.2, 3
"""Of a class or a slice, this share is many even if noise could explain it, from this number of rows on."""
_DATA_NAME = re.compile(
    r"\.(csv|tsv|jsonl|ndjson|parquet|pq|arrow|feather|xlsx)\b|^_temporary$", re.IGNORECASE
)
_NEVER_DATA = re.compile(r"\.(crc|lock|swp)\b|^(~\$|\._|\.~|\.evalframe-)|~$", re.IGNORECASE)
"""Checksums, locks and the side files of editors and of macOS carry a data file's name."""


def refuse_missing(counts: RawCounts, may_drop: bool) -> None:
    """Raise where `evaluate` would have, had it not waited for the truth; or if most rows are dropped."""
    if counts.joined is not None and not rows_listed(counts):
        raise InputError(say("job.no_truth"))
    if counts.dropped is not None and not may_drop:
        columns = listing(counts.dropped["column"].unique().sort())
        raise InputError(
            say("job.missing", n=counts.dropped["n"].sum(), columns=columns, fix=argument("missing", "drop"))
        )
    dropped, rows = _most_dropped(counts)
    if dropped > _MOST * rows:
        raise InputError(say("job.dropped", dropped=dropped, rows=rows, share=dropped / rows, which=""))


def _most_dropped(counts: RawCounts) -> tuple[int, int]:
    """Return the dropped rows and all the rows, of the whole log or of the model that lost most."""
    kept, lost = (
        sizes(counts.cells, "model"),
        {} if counts.dropped is None else sizes(counts.dropped, "model"),
    )
    pairs = [(sum(lost.values()), sum(kept.values()))]
    pairs += [(n, kept.get(model, 0)) for model, n in lost.items() if model[0]]
    return max(((n, n + rest) for n, rest in pairs), key=lambda pair: pair[0] / (pair[1] or 1))


def few_dropped(now: PeriodData, _: Past) -> Warnings:
    """Warn if many rows were dropped: of a model, or of one of its classes or gated slices."""
    dropped, rows = _most_dropped(now.counts)
    found = [("", dropped, rows)] if dropped > _MANY * rows else [*_dropped_parts(now)]
    for which, dropped, rows in sorted(found, key=lambda each: (-each[1] / each[2], each[0]))[:1]:
        yield "dropped", say("job.dropped", dropped=dropped, rows=rows, share=dropped / rows, which=which)
    for name, file in now.intake.batches[now.start].undated.items():
        # Rows without a date could be of any period in their file.
        if file.undated / len(file.periods) > _MANY * now.rows:
            yield "dropped undated", say("job.undated", file=name, n=file.undated)


def _dropped_parts(now: PeriodData) -> Iterator[tuple[str, int, int]]:
    """Yield the words for each class and gated slice that lost many rows, with those rows and all of its."""
    counts, gated = now.counts, {name for gate in now.job.gate for name in gate.by}
    if counts.dropped is None:
        return
    columns = {key: name for key, name in counts.settings.key_names.items() if name in gated}
    if now.intake.has_truth and not now.tally.task.one_vs_rest:
        columns["truth"] = ""
    for key, name in columns.items():
        kept, lost = (_rows_by(table, key) for table in (counts.cells, counts.dropped))
        for (model, value), dropped in lost.items():
            rows = dropped + kept.get((model, value), 0)
            is_many = dropped > _MANY * rows and is_unusual_count(dropped, _MANY * rows)
            if is_many or (dropped >= max(_MANY_OF_FEW * rows, _FEW)):
                words = (
                    say("job.dropped.slice", slice=slice_name(name, value))
                    if name
                    else say("job.dropped.class", label=value)
                )
                yield words, dropped, rows


def _rows_by(table: pl.DataFrame, key: str) -> dict[tuple[str, object], int]:
    found: dict[tuple[str, object], int] = {}
    for (model, value), rows in sizes(table, "model", key).items():
        if model and not is_missing(value):
            found[model, key_of(value)] = found.get((model, key_of(value)), 0) + rows
    return found


def none_skipped(now: PeriodData, _: Past) -> Warnings:
    """Warn of a file that was not read, and could hold rows of the period."""
    intake = now.intake
    # In a folder that holds many periods, a file that is still being written concerns only the latest.
    is_concerned = now.start == intake.target or intake.is_dated_by_path(now.start)
    if names := [file.name for file in intake.skipped(now.start) if is_concerned and _could_be_data(file)]:
        yield "skipped", say("job.skipped", files=names[:3])


def _could_be_data(file: LogFile) -> bool:
    is_named_so = file.skipped == "unfinished" or (file.skipped == "hidden" and _DATA_NAME.search(file.name))
    return bool(is_named_so) and not _NEVER_DATA.search(file.name)
