"""Raw tables rewritten with codes for labels, once the classes are known."""

import re
from collections.abc import Callable

import polars as pl

from evalframe.counts.raw import RawCounts, among, distinct
from evalframe.options import Label
from evalframe.schema.spellings import clean, is_missing, key_of
from evalframe.tasks import keys
from evalframe.tasks.labels import Classes
from evalframe.tasks.tally import NO_ANSWER, Tally
from evalframe.tasks.task import Task


class Encoder:
    """Rewrites raw tables with codes for labels, tidy names for models, and types for keys.

    `cut` is the codes of the negative and the positive class, if predictions came from a threshold. `sets`
    numbers a column of sets of labels.
    """

    def __init__(
        self,
        counts: RawCounts,
        classes: Classes,
        cut: tuple[int, int | None] | None,
        sets: Callable[[pl.Series, pl.DataFrame], pl.Series] | None = None,
    ) -> None:
        self._counts, self._classes, self._cut, self._sets = counts, classes, cut, sets
        self._settings = counts.settings
        self._spelled = {name: clean(name) for name in distinct(counts.cells["model"])}
        rank = {clean(name): at for at, name in enumerate(counts.origin.model_order)}
        self.models = tuple(
            sorted(set(self._spelled.values()), key=lambda name: (rank.get(name, len(rank)), natural(name)))
        )
        self._keys = {
            key: keys.respelling(counts.cells[key], key in counts.origin.untyped)
            for key in counts.settings.keys
            if counts.cells[key].dtype == pl.String
        }

    def tally(
        self, task: Task, positive: Label | None, positive_code: int | None, **known: list[object]
    ) -> Tally:
        """Encode the tables of counts. `known` has the distinct spellings of columns, where at hand."""
        counts, joined = self._counts, self._counts.joined
        needed = pl.selectors.by_name(
            "bucket", "period", *(() if self._settings.estimates else ["truth"]), require_all=False
        )
        return Tally(
            counts,
            task,
            self.models,
            self._classes.names,
            self.code(counts.cells, **known),
            positive,
            positive_code,
            joint=None if counts.joint is None else self.code(counts.joint).drop_nulls(needed),
            look_alikes=tuple(self._classes.look_alikes),
            dropped=None if counts.dropped is None else self._cells(counts.dropped),
            defaulted=None if joined is None else self._defaulted(joined),
            slice_counts=None if counts.slice_counts is None else self.code(counts.slice_counts),
        )

    def _defaulted(self, joined: pl.DataFrame) -> pl.DataFrame | None:
        """The cells that got the default truth, unless some shard did not count those."""
        rows = joined.filter(pl.col("n") > 0, listed=False)
        return self._cells(rows) if "model" in rows and not rows["model"].has_nulls() else None

    def _cells(self, table: pl.DataFrame) -> pl.DataFrame:
        """Encode the cells of some rows that were set aside. Sets of tags are known only of counted rows."""
        labels = ["truth"] if self._sets else ["truth", "prediction"]
        return self.code(among(table, "model", *labels, "n")).drop_nulls("model")

    def code(self, table: pl.DataFrame, **known: list[object]) -> pl.DataFrame:
        """Encode one table."""
        columns = []
        for column in table.iter_columns():
            name = column.name
            if name == "model":
                if any(raw != tidy for raw, tidy in self._spelled.items()):
                    column = column.replace(self._spelled)
                column = column.cast(pl.Enum(self.models), strict=False)
            elif name.startswith("prediction") and self._cut:
                column = column.replace_strict([False, True], self._cut, default=None, return_dtype=pl.Int32)
            elif name == "truth" or name.startswith("prediction"):
                column = (
                    self._sets(column, table)
                    if self._sets
                    else self._labels(column, known.get(name) or distinct(column))
                )
            elif name == "period" and self._settings.every != "hour":
                column = column.cast(pl.Date)
            elif (respelled := self._keys.get(name)) is not None:
                column = column.cast(pl.String).to_frame().select(respelled).to_series()
            stem, mark, model = name.partition(":")
            columns.append(column.alias(stem + mark + clean(model)) if mark else column)
        return pl.DataFrame(columns)

    def _labels(self, column: pl.Series, spellings: list[object]) -> pl.Series:
        known = self._classes.codes
        if column.dtype.is_integer() and all(known.get(label) == label for label in spellings):  # type: ignore[call-overload]
            return column.cast(pl.Int32)
        may_abstain, codes = self._settings.may_abstain and column.name != "truth", {}
        for label in spellings:
            if may_abstain and label is not None and self._settings.is_abstention(label):
                codes[label] = NO_ANSWER
            elif not is_missing(label, self._settings.labels or ()) and key_of(label) in known:
                codes[label] = known[key_of(label)]
        old, new = pl.Series(list(codes), dtype=column.dtype), pl.Series(list(codes.values()), dtype=pl.Int32)
        return column.replace_strict(old, new, default=None, return_dtype=pl.Int32)


def natural(name: str) -> list[tuple[int, str]]:
    """A sort key that puts model 2 before model 10."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.split(r"(\d+)", name)]
