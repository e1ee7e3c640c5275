"""Samples a few thousand rows of a source, so that cases which it holds twice are in the sample twice."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, reduce
from operator import or_
from os.path import commonprefix
from typing import Any

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.counts.raw import RawCounts
from evalframe.diagnostics.same_cases import Cases
from evalframe.errors import InputError
from evalframe.options import Request
from evalframe.rows.probes import Probe, name_at
from evalframe.rows.rows import Query
from evalframe.schema.names import loose
from evalframe.schema.spellings import key_of, stack
from evalframe.sources.databases import DatabaseError
from evalframe.sources.faults import READ_ERRORS
from evalframe.sources.paths import LogFile

ROWS = 10_000
_IDS_FOLLOWED = 1000
_PEEK_ROWS = 100
_MOST_PEEKED, _MOST_CANDIDATES, _MOST_PASSES = 200, 12, 3
_ALL_FILES, _FILES_A_KIND = 24, 4
_ID = re.compile(
    r"(sample|example|row|case|question|item|image|instance|record|txn|transaction)?-?(id|index|idx|uuid)"
    r"|[.]row|filename|filepath|unnamed:\d|"
)


@contextmanager
def unless_unreadable() -> Iterator[None]:
    """Skip a check of columns that are not in use, and so may hold anything. A database's failure stands."""
    try:
        yield
    except DatabaseError:
        raise
    except (InputError, *READ_ERRORS):
        pass


class RowSample:
    """Samples of one source's rows. Columns are positions in its header, named in tables by `name_at`."""

    def __init__(self, probe: Probe, request: Request, counts: RawCounts) -> None:
        self.probe, self.roles, self._counts = probe, probe.roles, counts
        positions = probe.roles.positions
        slices = [f"slice_{at}" for at in range(len(request.slices))]
        self.keys = {
            role: positions[role] for role in ("model", "repeat", "fold", *slices) if role in positions
        }
        """The columns by which rows are kept apart, by role."""
        self.runs = [at for role, at in self.keys.items() if role in ("model", "repeat")]
        """The keys whose values are known to hold the same cases."""
        answers = [*self.roles.numbered("score"), *self.roles.numbered("prediction")]
        self.answer = positions[answers[0]] if answers else None
        self.truth = positions.get("truth")
        self._head = cache(lambda *positions: probe.first_rows(positions, ROWS))

    @cached_property
    def id(self) -> int | None:
        """The unused column that is named like the id of a case, if any. An unnamed index comes last."""
        named = [at for at, name in self.roles.unused.items() if _ID.fullmatch(loose(name))]
        unnamed = [at for at in named if re.fullmatch(r"(unnamed:\d)?", loose(self.roles.header[at]))]
        # Of an index with several levels, the last names the row.
        return next(iter([at for at in named if at not in unnamed] or unnamed[-1:]), None)

    @property
    def has_two_numbered_classes(self) -> bool:
        """Whether every truth and prediction is 0 or 1."""
        return all(key_of(label) in (0, 1) for label in (*self._counts.truths, *self._counts.predictions))

    def candidates(self, first: Sequence[int]) -> list[int]:
        """List the unused columns with few values. Those in `first` come first, and then those of text."""
        unused = [*dict.fromkeys([*first, *self.roles.unused])][:_MOST_PEEKED]
        rows = self.probe.sample(_PEEK_ROWS) if (unused := [at for at in unused if at != self.id]) else []
        values = {at: [row[at] for row in rows if at < len(row)] for at in unused}
        few = [
            at
            for at, own in values.items()
            if all(isinstance(value, str | int | float | None) for value in own)
            and len(set(own)) <= 0.6 * len(own) + 1
        ]
        few.sort(
            key=lambda at: (
                at not in first,
                not any(isinstance(v, str) and v[:1].isalpha() for v in values[at]),
            )
        )
        return few[:_MOST_CANDIDATES]

    def tables(self, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        """Yield samples that also hold these columns: the first rows, and then telling later ones."""
        positions = self._positions(columns)
        with unless_unreadable():
            yield (head := self._head(*positions))
            if head.height < ROWS:
                return
            if (
                self.id is not None
                and self.first_case.select(map(name_at, [self.id, *self.runs])).is_duplicated().any()
            ):
                ids = head[name_at(self.id)].unique(maintain_order=True).head(_IDS_FOLLOWED)
                yield self.probe.first_rows(positions, 2 * ROWS, _among(ids))
            yield from self._after_changes(head, positions, columns)

    def _positions(self, columns: Sequence[int]) -> list[int]:
        own = (
            *self.keys.values(),
            self.roles.positions.get("prediction_0"),
            self.truth,
            self.answer,
            self.id,
            *columns,
        )
        return sorted({at for at in own if at is not None})

    @cached_property
    def first_case(self) -> pl.DataFrame:
        """The rows that have the first row's id: up to one more than there are models and repeats."""
        assert self.id is not None
        cells, positions = self._counts.cells, self._positions(())
        runs = cells.select(pl.selectors.by_name("model", "repeat", require_all=False)).n_unique()
        first = self._head(*positions)[name_at(self.id)].head(1)
        return self.probe.first_rows(positions, runs + 1, _among(first))

    def _after_changes(
        self, head: pl.DataFrame, positions: list[int], columns: Sequence[int]
    ) -> Iterator[pl.DataFrame]:
        """Yield the first rows together with those after the first change in a column constant in them."""
        constant = [at for at in columns if head[name_at(at)].n_unique() == 1 and head[name_at(at)].count()]
        last = self.probe.last_row(constant) if constant else None
        firsts = {name: str(head[name][0]) for name in map(name_at, constant)}
        firsts = {
            name: value
            for name, value in firsts.items()
            if last is None or [*map(str, last[name])] != [value]
        }
        for _ in range(_MOST_PASSES):
            if not firsts or (rest := self.probe.first_rows(positions, ROWS, _unlike(firsts))).is_empty():
                return
            yield (both := stack([head, rest]))
            firsts = {name: value for name, value in firsts.items() if both[name].n_unique() == 1}

    @cached_property
    def of_files(self) -> dict[int, pl.DataFrame]:
        """The first rows of some of the files, by each file's index."""
        files, found = self.probe.files, {}
        for at in _telling(files) if len(files) > 1 else ():
            with unless_unreadable():
                found[at] = self.probe.first_rows_of(files[at], self._positions(()), ROWS // 2)
        return {at: rows for at, rows in found.items() if rows.height}

    def cases(self, table: pl.DataFrame) -> Cases:
        """Reduce a sample's rows, which must have a truth, to `Cases`."""
        truth, answer, ids = (hashes(table, [at]) for at in (self.truth, self.answer, self.id))
        if self.id is None:
            return Cases(truth, answer, None)
        numbers = table[name_at(self.id)].cast(pl.Int64, strict=False)
        # They restart with each run of rows, and so mostly rise.
        are_numbers = numbers.count() and (numbers.diff() >= 0).sum() >= 0.75 * numbers.diff().count()
        cases = Cases(truth, answer, ids)
        return cases.numbered(numbers.fill_null(-1).to_numpy()) if are_numbers else cases


def hashes(table: pl.DataFrame, columns: Sequence[int | None]) -> Array:
    """Hash each row's values in some columns."""
    names = list(dict.fromkeys(name_at(at) for at in columns if at is not None))
    return table[names].hash_rows().to_numpy() if names else np.zeros(table.height, np.uint64)


def _among(ids: pl.Series) -> Query:
    def query(ns: Any, rows: Any) -> Any:
        is_whole = rows.collect_schema()[ids.name].is_integer()
        own = ids.cast(pl.Int128 if is_whole else pl.String, strict=False).drop_nulls().to_list()
        return rows.filter(ns.col(ids.name) == own[0] if len(own) == 1 else ns.col(ids.name).is_in(own))

    return query


def _unlike(values: dict[str, str]) -> Query:
    def query(ns: Any, rows: Any) -> Any:
        return rows.filter(
            reduce(or_, (ns.col(name).cast(ns.String) != value for name, value in values.items()))
        )

    return query


def _telling(files: Sequence[LogFile]) -> list[int]:
    """Choose among many files: the first few, those with paths like the first's, and some of one size."""
    indices = list(range(len(files)))
    if len(files) <= _ALL_FILES:
        return indices
    ends = [file.path[::-1] for file in files]
    by_end = sorted(indices, key=ends.__getitem__)
    near = by_end[max(by_end.index(0) - _FILES_A_KIND, 0) :][: 2 * _FILES_A_KIND]
    alike = sorted(near, key=lambda at: (-len(commonprefix([ends[0], ends[at]])), at))
    sizes = defaultdict(list)
    for at, file in enumerate(files):
        sizes[file.size].append(at)
    twins = [at for own in sizes.values() if len(own) > 1 for at in own[:2]]
    return sorted({at for some in (indices, alike, twins) for at in some[:_FILES_A_KIND]})
