"""One model's counts by class, as plain numbers for rules and sentences."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from evalframe.language.phrase import Phrase
from evalframe.metrics.outcomes import class_table
from evalframe.metrics.tables import cell_table, group_sizes
from evalframe.tasks.tally import NO_ANSWER, Tally
from evalframe.utils.cache import memoized

_ROUNDED = pl.selectors.float().round_sig_figs(12)
"""The last digits of a sum of weights depend on its order, and must break no tie between classes."""
_INVENTED_SHARE = 0.02
IMBALANCE_RATIO = 3
"""A log is imbalanced when its commonest class is more than this many times its rarest."""


class ClassCounts(NamedTuple):
    """One class's counts for one model. `n` is rows, and the others are masses."""

    code: int
    n: int
    support: float
    tp: float
    fp: float
    abstained: float = 0
    """The class's cases that got no answer."""

    @property
    def recall(self) -> float:
        return self.tp / self.support


@dataclass(frozen=True)
class Profile:
    """One model's counts on the whole log."""

    model: str
    classes: list[ClassCounts]
    """The classes in the truth, commonest first."""
    by_code: dict[int, ClassCounts]
    """All its classes, with those that are only predicted."""
    n: int
    rows: int
    """All its rows, of which `n` have a truth."""
    total: float
    correct: float
    repeats: int
    most_repeats: int
    """The number of repeats in which any case was scored."""
    has_even_repeats: bool
    majority: float
    """The cases that the best constant answer gets right."""
    decisions: float
    """The answers that can each be right or wrong: one for each case, or for each of its labels."""
    wrong: float
    """How many of those decisions are wrong."""

    @property
    def commonest(self) -> ClassCounts:
        return self.classes[0]

    @property
    def rarest(self) -> ClassCounts:
        return self.classes[-1]

    @property
    def accuracy(self) -> float:
        return self.correct / self.total if self.total else 0.0

    @property
    def majority_accuracy(self) -> float:
        return self.majority / self.total if self.total else 0.0

    @property
    def tag_share(self) -> float:
        """In a multilabel log, the share of all labels of all cases that are true."""
        return sum(each.support for each in self.classes) / (self.decisions or 1)

    @property
    def hamming_loss(self) -> float:
        return self.wrong / (self.decisions or 1)

    @property
    def is_imbalanced(self) -> bool:
        return self.commonest.support > IMBALANCE_RATIO * self.rarest.support

    @property
    def no_better_than_majority(self) -> bool:
        return len(self.classes) > 1 and self.accuracy <= self.majority_accuracy + 1e-13

    @property
    def worst_first(self) -> list[ClassCounts]:
        """The true classes, from the lowest recall to the highest."""
        return sorted(
            self.classes, key=lambda each: (each.recall if each.support else 1, -each.support, each.code)
        )

    @property
    def never_found(self) -> list[ClassCounts]:
        """The true classes with no true positive."""
        return sorted(each for each in self.classes if each.support and not each.tp)

    @property
    def outside_answers(self) -> list[ClassCounts]:
        """The classes that are only predicted, commonest first."""
        return sorted((each for each in self.by_code.values() if not each.n), key=lambda each: -each.fp)

    @property
    def invents_tags(self) -> bool:
        """In a multilabel log, whether it often gives tags that no case has."""
        given = sum(each.tp + each.fp for each in self.by_code.values())
        return sum(each.fp for each in self.outside_answers) > _INVENTED_SHARE * given

    @property
    def unanswered(self) -> float:
        """The share of the cases that got no answer, or one that is no class."""
        silent = sum(each.abstained for each in self.classes) + sum(each.fp for each in self.outside_answers)
        return silent / (self.total or 1)

    def of(self, code: int) -> ClassCounts:
        """A class's counts, which are zero if the model never met it."""
        return self.by_code.get(code, ClassCounts(code, 0, 0, 0, 0))


@memoized
def profiles(tally: Tally) -> dict[str, Profile]:
    """Profile each model. One without predictions gets nothing right."""
    table = class_table(tally, ["model"]).with_columns(pl.col("tp", "fp").fill_null(0))
    totals = (
        table.group_by("model")
        .agg(**tally.task.totals._asdict())
        .rows_by_key("model", named=True, unique=True)
    )
    cells, found = tally.cells.partition_by("model", as_dict=True), {}
    abstentions = (
        tally.cells.filter(prediction=NO_ANSWER).group_by("model", "truth").agg(pl.col(tally.mass).sum())
    )
    sizes = dict(group_sizes(tally, ["model"]).iter_rows()) if tally.unweighted else {}
    silent = {(model, truth): mass for model, truth, mass in abstentions.iter_rows()}
    for (model,), rows in table.with_columns(_ROUNDED).partition_by("model", as_dict=True).items():
        every = [
            ClassCounts(*row)._replace(abstained=silent.get((model, row[0]), 0))
            for row in rows.select("label", "n", "support", "tp", "fp").iter_rows()
        ]
        true = [each for each in every if each.support] or [each for each in every if each.n] or every
        found[str(model)] = Profile(
            str(model),
            sorted(true, key=lambda each: (-each.support, each.code)),
            {each.code: each for each in every},
            rows=sizes.get(model) or round(totals[model]["total" if tally.design.counts_rows else "n"]),
            repeats=round(repeats := tally.design.repeats_in(cells[model,])),
            most_repeats=(most := cells[model,]["repeat"].n_unique() if tally.design.has_repeats else 1),
            has_even_repeats=repeats == most,
            **totals[model],
        )
    return found


def confusions(tally: Tally, model: str) -> pl.DataFrame:
    """A model's errors as `truth prediction mass`, the commonest first."""
    errors = cell_table(tally, ["model"]).filter(
        pl.col("model") == model, pl.col("truth") != pl.col("prediction")
    )
    errors = errors.select("truth", "prediction", mass=tally.mass).filter(pl.col("mass") > 0)
    return errors.with_columns(_ROUNDED).sort("mass", descending=True, maintain_order=True)


def unit_of(tally: Tally, n: float) -> Phrase:
    """The word for so many rows: cases or, if repeats count a case again, predictions."""
    is_repeated = any(each.most_repeats > 1 for each in profiles(tally).values())
    return Phrase("front.predictions" if is_repeated else "front.cases", n=n)
