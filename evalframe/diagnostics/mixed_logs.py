"""Detects a log that pools what must be kept apart: models, copies of cases, or training and test rows."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.counts.raw import RawCounts, distinct, sizes
from evalframe.diagnostics import training_rows
from evalframe.diagnostics.model_paths import differ_in_a_word, with_model_field
from evalframe.diagnostics.named_columns import NAME_SUFFIX, NamedColumn, is_model_name
from evalframe.diagnostics.same_cases import Match, match
from evalframe.diagnostics.sampling import RowSample, hashes
from evalframe.doubts import Code, Doubt
from evalframe.errors import argument, quoted, suggested
from evalframe.options import AUTO, Request
from evalframe.rows.probes import name_at
from evalframe.schema.names import loose
from evalframe.schema.spellings import stack
from evalframe.sources.paths import LogFile

_MAYBE_MODEL = re.compile(
    "[.]?(method|approach|arch|architecture|network|system|engine|predictor|detector|learner|scorer|pipeline"
    f"|workflow|config|variant|version|experiment|exp|run|trial|arm|candidate|step|prompt){NAME_SUFFIX}"
)
"""These names may as well be a payment's method or an app's version, so the rows must bear them out."""
_OCCASION = re.compile(
    "(eye|ear|side|laterality|view|projection|visit|timepoint|slice|frame|lead|scan|day)(id|no|number|position|name)?"
)
"""These are the names of columns under which one person has several cases."""
_MANY_CELLS = 100_000
_ROWS_A_MODEL = 5
"""With fewer rows for each value, a column such as `epoch` or `seed` describes single rows."""
_GROUPS_TRIED, _VALUES_TRIED = 2, 3
_FEWEST_CASES = 20


def doubts(
    samples: Mapping[RowSample, Sequence[NamedColumn]], request: Request, counts: RawCounts
) -> Iterator[Doubt]:
    """Run the mixed-log check on the counts, and on each source's sample and named columns."""
    if samples:
        yield from _of_keys(request, counts)
    for sample, named in samples.items():
        check = _MixedLogCheck(sample, request, counts)
        yield from training_rows.of_file_names(sample.probe.files)
        yield from check.of_named_columns(named)
        yield from check.of_rows()


def _of_keys(request: Request, counts: RawCounts) -> Iterator[Doubt]:
    """Check the folds, repeats and slices, whose values are all known from the counts."""
    cells, origin = counts.cells, counts.origin
    columns: dict[str, tuple[str, str | None]] = (
        {"fold": (origin.column("fold"), None)} if counts.settings.fold else {}
    )
    columns |= {f"slice_{at}": pair for at, pair in enumerate(request.slices.items())}
    for key, (column, name) in columns.items():
        may_be_split = cells[key].dtype == pl.String or training_rows.is_split(column)
        if may_be_split and training_rows.are_mixed(column, values := distinct(cells[key])):
            yield training_rows.of_column(column, values, request, name)
        elif (
            name and request.model is not None and is_model_name(column) and _has_equal(counts, key, "truth")
        ):
            sign = f"Each {column!r} has as many cases of each class, so they look like models or runs."
            yield Doubt("pooled_models", (column,), f"{sign} {_as_runs(column, request, counts, name)}", name)
    if counts.settings.repeat and request.repeat is AUTO and not request.is_piece:
        yield from _of_repeats(counts)


def _has_equal(counts: RawCounts, key: str, *within: str) -> bool:
    """Whether some model has several values of a key, and as many rows for each."""
    cells = counts.cells
    if cells.height > _MANY_CELLS:
        if len(ends := {cells[key].min(), cells[key].max()}) == 1:
            return False
        # Two values mostly decide it, at a small part of the cost.
        some = sizes(cells.filter(pl.col(key).is_in(ends)), "model", key)
        if len({(model, n) for (model, _), n in some.items()}) == 2 * cells["model"].n_unique():
            return False
    models: dict[str, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for (model, _, *rest), n in sizes(cells, "model", key, *within).items():
        models[model][*rest,].append(n)
    return any(
        all(len(own) > 1 and len(set(own)) == 1 for own in groups.values())
        and sum(own[0] for own in groups.values()) >= _FEWEST_CASES
        for groups in models.values()
    )


def _of_repeats(counts: RawCounts) -> Iterator[Doubt]:
    """Check that a column found as `repeat` does repeat the cases, as one of repeat customers does not."""
    rows, column = sizes(counts.cells, "model", "repeat"), counts.origin.column("repeat")
    most: dict[str, int] = {}
    for (model, _), n in rows.items():
        most[model] = max(most.get(model, 0), n)
    is_uneven = any(n < 0.9 * most[model] for (model, _), n in rows.items())
    values = {str(repeat).casefold() for _, repeat in rows}
    if is_uneven or values in ({"true", "false"}, {"yes", "no"}, {"y", "n"}):
        yield Doubt(
            "uneven_repeats",
            (column,),
            f"Column {column!r} would be taken for repeats of the same cases, but its values do not look "
            f"like that. If they are repeats, pass {suggested('repeat', column)}; if not, "
            f"{suggested('repeat', None)}.",
        )


def _as_runs(column: str, request: Request, counts: RawCounts, slice: str | None = None) -> str:
    """Word the ways to keep a column's values apart."""
    ways = []
    if "model" not in counts.origin.columns and not request.wide_models:
        ways.append(f"If they are models, pass {suggested('model', column)}.")
    if not counts.settings.repeat:
        ways.append(f"If they are seeds or samples of one model, pass {suggested('repeat', column)}.")
    if slice is None:
        ways.append(f"To read them apart, pass {suggested('by', request.with_slice(column))}.")
    return " ".join([*ways, "If only one of them counts, filter the others out."])


class _MixedLogCheck:
    """The mixed-log check on one source."""

    def __init__(self, sample: RowSample, request: Request, counts: RawCounts) -> None:
        self._sample, self._request, self._counts = sample, request, counts
        self._roles, self._may_pool = sample.roles, request.model is None
        # Named ids are checked one by one, a row with a count is no case, and a job's days may repeat cases.
        self._compares = sample.truth is not None and not (request.id or request.count or request.job_time)

    def of_named_columns(self, columns: Sequence[NamedColumn]) -> Iterator[Doubt]:
        """Yield the doubts about the columns whose names say that they hold a model or a split."""
        for column, is_model, values, rows, _ in columns:
            if training_rows.are_mixed(column, values):
                yield training_rows.of_column(column, values, self._request)
            elif is_model and 1 < len(values) <= max(rows / _ROWS_A_MODEL, 2):
                sign = f"Column {column!r} holds {quoted(values, 4)}, which would be pooled as one model."
                yield Doubt(
                    "pooled_models", (column,), f"{sign} {_as_runs(column, self._request, self._counts)}"
                )

    def of_rows(self) -> Iterator[Doubt]:
        """Try columns of any name on samples of rows. Repeated cases get the first explanation that fits."""
        sample, header = self._sample, self._roles.header
        unused = sample.candidates([at for at, name in self._roles.unused.items() if _is_suspect(name)])
        keys = self._suspect_keys() if self._compares else {}
        is_wanted = unused or keys or (self._compares and sample.id is not None)
        by_column, has_repeated_ids = None, False
        for table in sample.tables([*keys, *unused]) if is_wanted else ():
            for at in (at for at in unused if table.schema[name_at(at)] == pl.String):
                values = table[name_at(at)].drop_nulls().unique()
                if not training_rows.is_split(header[at]) and training_rows.are_mixed(header[at], values):
                    yield training_rows.of_column(header[at], values, self._request)
            if self._compares and (by_column := self._by_column(table, keys, unused)) is not None:
                break
            has_repeated_ids |= self._compares and self._repeats_ids(table)
        if self._compares:
            found = self._by_file() if by_column is None else by_column
            yield from found if found is not None else self._of_ids() if has_repeated_ids else ()

    def _suspect_keys(self) -> dict[int, str]:
        """Return the folds and slices that may each hold the same cases, by position."""
        sample = self._sample
        return {
            at: role
            for role, at in sample.keys.items()
            if at not in sample.runs and (sample.id is not None or _has_equal(self._counts, role))
        }

    def _by_column(self, table: pl.DataFrame, keys: dict[int, str], unused: list[int]) -> list[Doubt] | None:
        """Explain repeated cases by a column: None if none repeat, and empty if an argument allows it."""
        sample, header = self._sample, self._roles.header
        cases = sample.cases(table)
        runs, groups = (
            _groups(hashes(table, own), _GROUPS_TRIED) for own in (sample.runs, [*sample.keys.values()])
        )
        for at in (at for at in (*keys, *unused) if not self._is_within_clusters(header[at])):
            values = hashes(table, [at])
            for rows in runs if at in keys else groups:
                first, *others = (cases.take(rows[own]) for own in _groups(values[rows], _VALUES_TRIED))
                for found in filter(None, (match(first, other, _is_suspect(header[at])) for other in others)):
                    return self._of_key(keys[at]) if at in keys else self._of_column(table, at, found)
        return None

    def _is_within_clusters(self, column: str) -> bool:
        """Whether a column's values may be one cluster's several cases, which often share their truth."""
        if isinstance(self._request.cluster, str):
            return not _is_suspect(column)
        return "cluster" in self._roles.positions and bool(_OCCASION.fullmatch(loose(column)))

    def _repeats_ids(self, table: pl.DataFrame) -> bool:
        """Whether a tenth of the ids occur again under the same keys, and with the same truths."""
        if (sample := self._sample).id is None:
            return False
        ids = hashes(table, [sample.id, *sample.keys.values()])
        once = np.sort(np.unique(ids, return_index=True)[1])
        if 10 * (len(ids) - len(once)) < len(once):
            return False
        rest, cases = np.delete(np.arange(len(ids)), once), sample.cases(table)._replace(ids=ids)
        twice = rest[np.sort(np.unique(ids[rest], return_index=True)[1])]
        return match(cases.take(once), cases.take(twice), False) is not None

    def _of_column(self, table: pl.DataFrame, at: int, found: Match) -> list[Doubt]:
        column, values = self._roles.header[at], table[name_at(at)].drop_nulls().unique().sort()
        sign = f"Column {column!r} holds {quoted(values, 4)}, and each has the same cases."
        code: Code = "repeated_cases" if found.is_copy and not is_model_name(column) else "pooled_models"
        fixes = _as_runs(column, self._request, self._counts)
        return [] if self._may_pool else [Doubt(code, (column,), f"{sign} {fixes}")]

    def _of_key(self, role: str) -> list[Doubt]:
        column = self._roles.name(role)
        name = None if role == "fold" else self._counts.settings.by[int(role.partition("_")[2])]
        if "cluster" in self._roles.positions or (name and (self._may_pool or is_model_name(column))):
            return []
        sign = (
            f"Each {column!r} holds the same cases, so results that pool them would look surer than they are."
        )
        fix = f"Name the column that identifies a case with {self._as_cluster()}."
        if name is None and not self._counts.settings.repeat:
            as_repeats = f"{suggested('fold', None)} {suggested('repeat', column)}"
            fix += f" If each is a model tried on one test set, pass {as_repeats}."
        return [Doubt("repeated_cases", (column,), f"{sign} {fix}", name)]

    def _of_ids(self) -> list[Doubt]:
        assert self._sample.id is not None
        column = self._roles.header[self._sample.id]
        refusal = (
            f"Column {column!r} has the same ids more than once for one model, with the same truths, so "
            "those cases would count several times. Remove the copies or, if they are several answers to "
            f"each case, pass {self._as_cluster()}."
        )
        return [] if isinstance(self._request.cluster, str) else [Doubt("repeated_cases", (column,), refusal)]

    def _as_cluster(self) -> str:
        column = None if self._sample.id is None else self._roles.header[self._sample.id]
        return suggested("cluster", column) if column else argument("cluster")

    def _by_file(self) -> list[Doubt] | None:
        """Explain repeated cases by the files that hold them, with a result as in `_by_column`."""
        sample, files = self._sample, self._sample.probe.files
        if len(heads := sample.of_files) < 2:
            return None
        table = stack([rows.with_columns(file=at) for at, rows in heads.items()])
        cases, indices, keys = (
            sample.cases(table),
            table["file"].to_numpy(),
            hashes(table, [*sample.keys.values()]),
        )
        rows = {at: np.flatnonzero((indices == at) & (keys == keys[indices == at][0])) for at in heads}
        alike = {
            (one, other): found
            for one, other in combinations(heads, 2)
            if keys[rows[one][0]] == keys[rows[other][0]]
            and (
                found := match(
                    cases.take(rows[one]), cases.take(rows[other]), differ_in_a_word(files[one], files[other])
                )
            )
        }
        for (one, other), found in alike.items():
            are_all_alike = len(alike) == math.comb(len(heads), 2)
            return (
                [] if self._may_pool else [self._of_two_files(files[one], files[other], found, are_all_alike)]
            )
        return None

    def _of_two_files(self, one: LogFile, other: LogFile, found: Match, are_all_alike: bool) -> Doubt:
        sign, names = (
            f"{one.path} and {other.path} hold the same cases",
            tuple(dict.fromkeys((one.name, other.name))),
        )
        if found.is_copy:
            return Doubt(
                "repeated_cases",
                names,
                f"{sign} and the same answers, which would count twice. Leave one out.",
            )
        has_models = "model" in self._counts.origin.columns or self._request.wide_models
        path = None if has_models else with_model_field(one, other, self._sample.probe.files, are_all_alike)
        fix = (
            f"If each is a model, pass the path {path} instead."
            if path
            else "Write {model} or {repeat} in the path, at the name that tells them apart."
        )
        return Doubt("pooled_models", names, f"{sign}, and would be pooled as one model. {fix}")


def _is_suspect(column: str) -> bool:
    return bool(_MAYBE_MODEL.fullmatch(loose(column)) or is_model_name(column))


def _groups(values: Array, most: int) -> list[Array]:
    """List the row indices of each of the first few distinct values."""
    found, rest = list[Array](), np.arange(len(values))
    while len(rest) and len(found) < most:
        is_own = values[rest] == values[rest[0]]
        found.append(rest[is_own])
        rest = rest[~is_own]
    return found
