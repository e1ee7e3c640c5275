"""`Tally`: the counts with the label rules applied. Everything after counting is a function of it."""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from evalframe.counts.raw import RawCounts, add_up
from evalframe.counts.settings import Settings
from evalframe.doubts import Doubt
from evalframe.errors import UsageError, argument, listing, nearest
from evalframe.options import Label, names_in
from evalframe.utils.cache import memoized

if TYPE_CHECKING:
    from evalframe.tasks.multilabel.tag_sets import TagSets

T = TypeVar("T")
By = str | Iterable[str] | None

MAX_ORDERED = 200
ABSENT = -1
"""The code of a positive class that the log does not hold."""
NO_ANSWER = -(1 << 30)
"""The code of an abstention."""


@dataclass(frozen=True, eq=False)
class Tally:
    """In its tables `model` is an Enum, and a label is a code: its position in `classes`."""

    raw: RawCounts
    models: tuple[str, ...]
    classes: pl.Series
    bucketed_cells: pl.DataFrame
    """`cells`, still split by `bucket` if the log has any."""
    positive: Label | None = None
    positive_code: int | None = None
    scores: pl.DataFrame | None = None
    """As in `RawCounts`, but `scored` is the code of the class that the score is for."""
    scored: tuple[int, ...] = ()
    """That code, for each score column of a model."""
    joint: pl.DataFrame | None = None
    probabilities: frozenset[str] = frozenset()
    """Models whose scores all lie from 0 to 1."""
    unpredicted: frozenset[str] = frozenset()
    """Models with scores but no cut-off. Their predictions are null."""
    look_alikes: tuple[list[str], ...] = ()
    dropped: pl.DataFrame | None = None
    """`model truth n` of the rows that were left out; the truth is null where it is unknown."""
    slice_counts: pl.DataFrame | None = None
    sets: "TagSets | None" = None
    """Of a multilabel log. Its truths and predictions are the numbers of these, except in `scores`."""
    parent: "Tally | None" = None
    """The tally that this is `about` a class of."""
    true_ranks: pl.DataFrame | None = None
    """As `scores`, where a score is how many classes were scored above the true one."""
    score_ranges: pl.DataFrame | None = None
    """For each row of `scores`: `model scored truth prediction`, and its scores' `n total low high`."""
    bin_error: float = 0
    """The most by which `score_bins` could have moved a ROC AUC."""
    doubts: tuple[Doubt, ...] = ()
    with_buckets: RawCounts | None = None
    """`raw`, with the found cluster that this does not use. A merge with other shards may come to use it."""
    ranked: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    """Each model's sorted scores. Tallies made from this one share them, unless they change `scores`."""
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """Without the caches, which hold closures."""
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"ranked": {}, "_cache": {}}

    @cached_property
    def cells(self) -> pl.DataFrame:
        return add_up(self.bucketed_cells.drop("bucket")) if self.settings.buckets else self.bucketed_cells

    @cached_property
    def settings(self) -> Settings:
        own = self.raw.settings
        return own if own.prevalence is None else replace(own, weight=True)

    @property
    def stored(self) -> RawCounts:
        """What is saved and merged."""
        whole = self.with_buckets or self.raw
        return replace(whole, settings=replace(whole.settings, prevalence=self.raw.settings.prevalence))

    @property
    def is_ordered(self) -> bool:
        """Whether it is known how far apart any two classes are."""
        # A crosstab and a model's `classes_` list words by the alphabet, which says nothing of their order.
        is_declared = self.settings.labels is not None and not (
            self.raw.origin.labels_name_columns and self.classes.is_sorted()
        )
        is_known = self.classes.dtype != pl.String or is_declared or len(self.classes) <= 2
        return is_known and len(self.classes) <= MAX_ORDERED and not (self.sets or self.settings.may_abstain)

    @cached_property
    def grades(self) -> pl.Series:
        """Where each ordered class lies: whole numbers in order by their distance, others a step apart."""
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
        """How far a cell's prediction lies from its truth."""
        return (self.grade_of("truth") - self.grade_of("prediction")).abs()

    def holds(self, labels: Any, codes: Collection[int]) -> Any:
        """For an array of truths or predictions: whether each is, or has, one of these classes."""
        import numpy as np

        if self.sets:
            return self.sets.holding(codes)[labels]
        return labels == next(iter(codes)) if len(codes) == 1 else np.isin(labels, list(codes))

    def by_class(self, rows: pl.DataFrame, column: str) -> Any:
        """An array of the sum of a column for each true class."""
        import numpy as np

        known = rows.drop_nulls("truth")
        size = self.sets.matrix.shape[0] if self.sets else len(self.classes)
        sums = np.bincount(known["truth"].to_numpy(), known[column].cast(pl.Float64).to_numpy(), size)
        return sums @ self.sets.matrix if self.sets else sums

    @property
    def mass(self) -> str:
        """The column that metrics add up."""
        return "weight" if self.settings.weight else "n"

    def keys(self, by: By) -> dict[str, str]:
        """The grouping columns for a `by` argument, `model` first, with their names in results."""
        settings = self.settings
        roles = [role for role in ("fold", "repeat") if getattr(settings, role)]
        known = {self.raw.origin.column(role): role for role in roles} | {role: role for role in roles}
        known |= {name: f"slice_{at}" for at, name in enumerate(settings.by)}
        keys = {"model": "model"}
        for name in settings.by if by is None else names_in(by):
            if name not in known and name != "model":
                fix = f"Pass it to evaluate, as {argument(name if name in ('fold', 'repeat') else 'by')}."
                raise UsageError(
                    f"There is no slice {name!r}.{nearest(str(name), known)} The choices are: "
                    f"{listing(known)}. {fix}"
                )
            keys[known.get(name, "model")] = name
        return keys

    @cached_property
    def names(self) -> list[object]:
        """Of the models, the classes and the slices."""
        columns = [self.classes, *(self.cells[key].unique() for key in self.settings.slice_keys)]
        return [
            *self.models,
            *(name for column in columns if column.dtype == pl.String for name in column.sort()),
        ]

    def rounds(self, cells: pl.DataFrame) -> float:
        """How many times over some cells hold their cases: their rows, over those of the largest repeat."""
        if not self.settings.repeat or cells.is_empty():
            return 1
        sizes: list[int] = cells.group_by("repeat").agg(pl.col("n").sum())["n"].to_list()
        return sum(sizes) / max(sizes)

    def label(self, code: int) -> Label:
        label: Label = self.classes[code] if code >= 0 or self.positive is None else self.positive
        return label

    def only(self, models: Collection[str]) -> "Tally":
        """Keep only the rows of some models, so that a large sweep costs no more than the part in use."""
        return self if len(models) == len(self.models) else self._only(frozenset(models))

    @memoized
    def _only(self, models: frozenset[str]) -> "Tally":
        names = ("bucketed_cells", "scores", "true_ranks", "slice_counts")
        tables = {name: table for name in names if (table := getattr(self, name)) is not None}
        return replace(self, **{name: table.filter(is_among(models)) for name, table in tables.items()})

    @memoized
    def about(self, code: int) -> "Tally":
        """Make another class the positive one."""
        return replace(self, positive=self.label(code), positive_code=code, parent=self)

    @property
    def base(self) -> "Tally":
        """The tally on which to cache what does not depend on the positive class."""
        parent = self.parent
        return parent if parent and parent.bucketed_cells is self.bucketed_cells else self

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = compute()
        result: T = self._cache[key]
        return result


def is_among(models: Collection[str]) -> pl.Expr:
    return pl.col("model").is_in(sorted(models))
