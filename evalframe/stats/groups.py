"""A tally split into groups. Each form of a group's data is made once, when it is first needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from evalframe.counts import bins
from evalframe.counts.design import Design
from evalframe.counts.fast.codes import Array
from evalframe.counts.raw import add_up, answer_column, score_columns
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group, Ranking, rankings
from evalframe.metrics.tables import metric_table
from evalframe.stats.predictions import Predictions
from evalframe.tasks.tally import Tally
from evalframe.utils.cache import memoized


def partition(table: pl.DataFrame, keys: Sequence[str]) -> dict[Group, pl.DataFrame]:
    """Split a table by some keys. Without any, it is one group."""
    return table.partition_by(list(keys), as_dict=True) if keys else {(): table}


@dataclass(frozen=True, eq=False)
class Groups:
    """A tally's cases, for each combination of its `keys`, which start with `model`."""

    tally: Tally
    keys: list[str]

    @memoized
    def __getitem__(self, group: Group) -> "ModelCases":
        return ModelCases(self, group)

    @memoized
    def values(self, measure: Measure) -> dict[Group, float | None]:
        """Each group's value of a measure."""
        return {row[:-2]: row[-1] for row in metric_table(self.tally, self.keys, [measure]).iter_rows()}

    @cached_property
    def cells(self) -> dict[Group, pl.DataFrame]:
        return partition(self.tally.bucketed_cells, self.keys)

    @cached_property
    def rankings(self) -> dict[Group, dict[int, Ranking]]:
        return dict(rankings(self.tally, self.keys))

    @cached_property
    def scores(self) -> dict[Group, pl.DataFrame]:
        """By group and scored class."""
        assert self.tally.scores is not None
        return partition(self.tally.scores, [*self.keys, "scored"])

    @cached_property
    def true_ranks(self) -> dict[Group, pl.DataFrame]:
        assert self.tally.true_ranks is not None
        return partition(bins.flatten(self.tally.true_ranks), self.keys)


@dataclass(frozen=True, eq=False)
class ModelCases:
    """One model's cases in one group."""

    groups: Groups
    group: Group

    @property
    def tally(self) -> Tally:
        return self.groups.tally

    @property
    def design(self) -> Design:
        return self.tally.design

    @property
    def model(self) -> str:
        return str(self.group[0])

    @property
    def has_predictions(self) -> bool:
        return self.model not in self.tally.unpredicted

    @property
    def cells(self) -> pl.DataFrame:
        """The confusion cells, still split by bucket, fold and repeat."""
        return self.groups.cells[self.group]

    @property
    def n(self) -> int:
        return int(self.cells["n"].sum())

    @property
    @memoized
    def predictions(self) -> Predictions:
        return Predictions(self.tally, self.cells)

    @property
    def rankings(self) -> Mapping[int, Ranking]:
        """The sorted scores of each scored class."""
        return self.groups.rankings[self.group]

    def score_rows(self, code: int) -> pl.DataFrame:
        """A row for each score of one class that has any mass, with its bucket, fold and repeat."""
        rows = bins.flatten(self.groups.scores[*self.group, code])
        return rows.filter(pl.col("weight") > 0) if self.design.is_weighted else rows

    @memoized
    def sampled_alike(self, code: int) -> tuple[Array, Array, Array]:
        """For each answer in each stratum: the weights of a positive and of a negative, and the median and
        the highest score of one class.
        """
        shift, score = self.design.odds_shift, pl.col("score")
        weight = pl.col("weight") / pl.when(pl.col("truth").eq_missing(self.tally.positive_code)).then(
            shift
        ).otherwise(1)
        unit = (weight**2 / pl.col("weight") ** 2 * pl.col("weight_sq")).sum() / weight.sum()
        table = (
            self.score_rows(code)
            .group_by("stratum", "prediction")
            .agg(unit=unit, middle=score.median(), top=score.max())
        )
        table = table.sort("unit", "middle", "top")
        factors = [shift, 1] if code == self.tally.positive_code else [1, shift]
        return (
            table["unit"].to_numpy()[:, None] * factors,
            table["middle"].to_numpy(),
            table["top"].to_numpy(),
        )


def groups_of(tally: Tally, slices: Sequence[str] = ()) -> Groups:
    """Split a tally by model, and by the keys of some slices."""
    return _groups_of(tally, tuple(slices))


@memoized
def _groups_of(tally: Tally, slices: tuple[str, ...]) -> Groups:
    return Groups(tally, ["model", *slices])


def cases_of(tally: Tally, model: str) -> ModelCases:
    """All of one model's cases."""
    return groups_of(tally)[model,]


@memoized
def joint_of(tally: Tally, with_scores: bool = False) -> pl.DataFrame | None:
    """The joint table. Scores give it a row for each example, so it is added up where they are not needed."""
    joint = tally.joint
    if joint is None or with_scores or 2 ** len(tally.models) > joint.height or not score_columns(joint):
        return joint
    return add_up(joint.drop(score_columns(joint)))


def joint_rows(tally: Tally, models: Sequence[str], joint: pl.DataFrame | None = None) -> pl.DataFrame | None:
    """The rows that all these models answered, if there are any, in some rows of `joint_of` or in all.

    Other models' columns are left out, since a sweep has thousands.
    """
    joint, (shared, own) = joint_of(tally) if joint is None else joint, _joint_columns(tally)
    answers = [*map(answer_column, models)]
    if joint is None or not all(
        name in own.get(model, ()) for model, name in zip(models, answers, strict=True)
    ):
        return None
    names = (*shared, *(name for model in models for name in own[model]))
    rows = pl.DataFrame(
        [each for name in names if (each := joint.get_column(name, default=None)) is not None]
    )
    if any(rows[name].has_nulls() for name in answers):
        rows = rows.drop_nulls(answers)
    return rows if rows[tally.mass].sum() else None


@memoized
def _joint_columns(tally: Tally) -> tuple[list[str], dict[str, list[str]]]:
    """The joint table's columns that all models share, and each model's own."""
    own: dict[str, list[str]] = {}
    for name in () if tally.joint is None else tally.joint.columns:
        own.setdefault(name.partition(":")[2], []).append(name)
    return own.pop("", []), own
