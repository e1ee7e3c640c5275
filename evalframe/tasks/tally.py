"""`Tally`: the counts with the label rules applied. Everything after counting is a function of it."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from evalframe.counts.design import Design, Stratum
from evalframe.counts.raw import RawCounts, add_up
from evalframe.counts.settings import Settings
from evalframe.doubts import Doubt
from evalframe.errors import UsageError, argument, listing, nearest
from evalframe.options import Label, names_in
from evalframe.tasks.task import Task
from evalframe.utils.cache import memoized

By = str | Iterable[str] | None

MAX_ORDERED = 200
_AS_WRITTEN, _OPTIMIZED = pl.QueryOptFlags.none(), pl.QueryOptFlags()
ABSENT = -1
"""The code of a positive class that the log does not hold."""
NO_ANSWER = -(1 << 30)
"""The code of an abstention."""


@dataclass(frozen=True, eq=False)
class Tally:
    """A log's counts, with its labels encoded.

    In its tables `model` is an Enum, and the `task` says what a truth or a prediction stands for. A class is
    known by its code, which is its position in `classes`.
    """

    raw: RawCounts
    task: Task
    models: tuple[str, ...]
    classes: pl.Series
    bucketed_cells: pl.DataFrame
    """The confusion cells: `model`, the keys, `truth`, `prediction` and the masses. They are split by
    `bucket` if the design has buckets.
    """
    positive: Label | None = None
    positive_code: int | None = None
    scores: pl.DataFrame | None = None
    """As in `RawCounts`, but `scored` is the code of the class that the score is for."""
    scored: tuple[int, ...] = ()
    """The code of the class that each of a model's score columns is for."""
    joint: pl.DataFrame | None = None
    """The paired table: for each way in which the models answered one example, the truth and the masses."""
    probabilities: frozenset[str] = frozenset()
    """Models whose scores all lie from 0 to 1."""
    unpredicted: frozenset[str] = frozenset()
    """Models with scores but no cut-off. Their predictions are null."""
    look_alikes: tuple[list[str], ...] = ()
    dropped: pl.DataFrame | None = None
    """`model truth prediction n` of the rows that were left out, as in `RawCounts`."""
    defaulted: pl.DataFrame | None = None
    """`model truth prediction n` of the rows whose truth is the `truth_default`, for want of another."""
    strata: tuple[Stratum, ...] = ()
    odds_shift: float = 1
    unweighted: "Tally | None" = None
    """If the other tables weigh the labelled rows to stand for all, the tally in which all rows still are."""
    unlabelled: pl.DataFrame | None = None
    """The cells of the strata that have no label, for which no other row can stand."""
    slice_counts: pl.DataFrame | None = None
    left_out: tuple[str, ...] = ()
    """Labels in the truth that are not judged, since the predictions have no column for them."""
    is_ordered: bool = False
    """Whether the distance between any two classes is known."""
    has_class_distribution: bool = False
    """Whether a case's class scores are one distribution over its possible classes."""
    parent: "Tally | None" = None
    """The tally that `about` made this one from."""
    true_ranks: pl.DataFrame | None = None
    """Like `scores`, but a score is the number of classes that were scored above the true one."""
    score_ranges: pl.DataFrame | None = None
    """For each row of `scores`: `model scored truth prediction`, and its scores' `n total low high`."""
    bin_error: float = 0
    """The most by which `score_bins` could have moved a ROC AUC."""
    doubts: tuple[Doubt, ...] = ()
    with_buckets: RawCounts | None = None
    """`raw`, with the found cluster that this does not use. A merge with other shards may come to use it."""
    ranked: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    """Each model's sorted scores. Tallies made from this one share them, unless they change `scores`."""

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the sorted scores, which would double the size."""
        return vars(self) | {"ranked": {}}

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The confusion cells, added up over buckets."""
        return add_up(self.bucketed_cells.drop("bucket")) if self.design.has_buckets else self.bucketed_cells

    @property
    def settings(self) -> Settings:
        return self.raw.settings

    @cached_property
    def design(self) -> Design:
        return Design.of(self.raw, self.strata, self.odds_shift)

    @property
    def all_rows(self) -> "Tally":
        """The tally that counts every row of the log. An unlabelled one has a null truth."""
        return self.unweighted or self

    @property
    def stored(self) -> RawCounts:
        """The counts as they are saved and merged."""
        whole = self.with_buckets or self.raw
        return replace(whole, settings=replace(whole.settings, prevalence=self.raw.settings.prevalence))

    @cached_property
    def grades(self) -> pl.Series:
        """The position of each ordered class: whole numbers keep their distances, and others are a step
        apart.
        """
        classes = self.classes
        if classes.dtype == pl.Int64 and (classes.is_sorted() or classes.is_sorted(descending=True)):
            return pl.Series([float(abs(each - classes[0])) for each in classes])
        return pl.int_range(len(classes), eager=True).cast(pl.Float64)

    def grade_of(self, column: str) -> pl.Expr:
        return pl.col(column).replace_strict(
            dict(enumerate(self.grades)), default=None, return_dtype=pl.Float64
        )

    @property
    def steps(self) -> pl.Expr:
        """The distance of a cell's prediction from its truth."""
        return (self.grade_of("truth") - self.grade_of("prediction")).abs()

    def by_class(self, rows: pl.DataFrame, column: str) -> Any:
        """Sum a column of some rows for each true class, as an array."""
        known = rows.drop_nulls("truth")
        return self.task.by_class(known["truth"].to_numpy(), known[column].cast(pl.Float64).to_numpy())

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        """Run a query on the counts, which is quicker without streaming and, if tiny, without optimizing."""
        flags = _AS_WRITTEN if self.cells.height < 2000 else _OPTIMIZED
        return query.collect(engine="in-memory", optimizations=flags)

    @property
    def mass(self) -> str:
        """The column that metrics add up."""
        return self.design.mass

    @property
    def is_binary(self) -> bool:
        """Whether each case is one of exactly two classes."""
        return len(self.classes) == 2 and self.task.is_binary(2)

    def keys(self, by: By) -> dict[str, str]:
        """The grouping columns for a `by` argument, `model` first, with their names in results."""
        settings = self.settings
        roles = settings.pooled_keys
        known = {self.raw.origin.column(role): role for role in roles} | {role: role for role in roles}
        known |= {name: f"slice_{at}" for at, name in enumerate(settings.by)}
        keys = {"model": "model"}
        for name in settings.by if by is None else names_in(by):
            if name not in known and name != "model":
                given_as = {"fold": "fold", "repeat": "repeat", "period": "time"}.get(name, "by")
                fix = f"Pass it to evaluate, as {argument(given_as)}."
                raise UsageError(
                    f"There is no slice {name!r}.{nearest(str(name), known)} The choices are: "
                    f"{listing(known)}. {fix}"
                )
            keys[known.get(name, "model")] = name
        return keys

    @cached_property
    def names(self) -> list[object]:
        """The names of the models, the classes and the slices."""
        columns = [self.classes, *(self.all_rows.cells[key].unique() for key in self.settings.slice_keys)]
        return [
            *self.models,
            *(name for column in columns if column.dtype == pl.String for name in column.sort()),
        ]

    def label(self, code: int) -> Label:
        """The class that a code stands for."""
        label: Label = self.classes[code] if code >= 0 or self.positive is None else self.positive
        return label

    def only(self, models: Collection[str]) -> "Tally":
        """Keep only the rows of some models, so that a large sweep costs no more than the part in use."""
        return self if len(models) == len(self.models) else self._only(frozenset(models))

    @memoized
    def _only(self, models: frozenset[str]) -> "Tally":
        tables: dict[str, Any] = {
            name: table.filter(is_among(models)) for name, table in self._tables.items()
        }
        return replace(self, **tables)

    def in_runs(self, key: str, count: int) -> "Tally":
        """Pool the values of an ordered key into at most so many runs, each named by its first value."""
        values = self.cells[key].drop_nulls().unique().sort()
        if len(values) <= count:
            return self
        runs = pl.int_range(len(values), dtype=pl.Int64, eager=True) * count // len(values)
        firsts = pl.col(key).replace_strict(values, values.gather(runs.search_sorted(runs)), default=None)
        tables: dict[str, Any] = {
            name: table.with_columns(firsts) for name, table in self._tables.items() if key in table
        }
        tables["bucketed_cells"] = add_up(tables["bucketed_cells"])
        return replace(self, **tables, joint=None, ranked={}, parent=None, unweighted=None)

    @property
    def _tables(self) -> dict[str, pl.DataFrame]:
        """The tables that have a row for a model and its keys."""
        names = ("bucketed_cells", "scores", "true_ranks", "slice_counts", "unlabelled")
        return {name: table for name in names if (table := getattr(self, name)) is not None}

    @memoized
    def about(self, code: int) -> "Tally":
        """Make another class the positive one."""
        return replace(self, positive=self.label(code), positive_code=code, parent=self)

    @property
    def base(self) -> "Tally":
        """The tally on which to cache what does not depend on the positive class."""
        parent = self.parent
        return parent if parent and parent.bucketed_cells is self.bucketed_cells else self


def is_among(models: Collection[str]) -> pl.Expr:
    """Select the rows of some models."""
    return pl.col("model").is_in(sorted(models))
