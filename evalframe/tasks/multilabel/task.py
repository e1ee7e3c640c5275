"""The task in which each case has a set of labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import polars as pl

from evalframe.errors import argument
from evalframe.schema.spellings import key_of
from evalframe.tasks.tally import NO_ANSWER, Tally
from evalframe.tasks.task import Feature, Task, Totals

if TYPE_CHECKING:
    from evalframe.tasks.multilabel.tag_sets import TagSets
    from evalframe.tasks.sample import Cells, Sample

_CASES = pl.col("cases").sum()


@dataclass(frozen=True)
class MultiLabel(Task):
    """Multilabel classification. A truth or a prediction is the number of one of the `sets`.

    The table of scores is the exception: there a truth is the scored label if the case has it.
    """

    sets: "TagSets"

    name, plural = "multilabel", "labels"
    default_metrics = ("accuracy", "hamming_loss", "micro_f1", "macro_f1", "weighted_f1")
    brief_metrics = default_metrics[:4]
    customary_metric = "hamming_loss"
    skill_metric = "macro_youden"
    totals = Totals(
        n=pl.col("rows").sum(),
        total=_CASES,
        correct=pl.col("exact").sum(),
        majority=pl.col("commonest").sum(),
        decisions=_CASES * pl.len(),
        wrong=(pl.col("fn") + pl.col("fp")).sum(),
    )

    @property
    def one_vs_rest(self) -> Sequence[int]:
        return range(self.sets.matrix.shape[1])

    def is_binary(self, classes: int) -> bool:
        return False

    def trivial_answers(self, commonest: Sequence[int]) -> Sequence[int | None]:
        return [None]

    def means_no_label(self, label: object) -> bool:
        return key_of(label) == 0

    def refusal(self, feature: Feature) -> str | None:
        if feature in ("table by class", "price of a miss"):
            return None
        if feature == "prevalence":
            return "A multilabel log has a prevalence for each label. Evaluate one label's columns alone."
        if feature == "tune":
            return (
                f"A multilabel log is judged as logged. Leave out {argument('tune')}, or find each label's "
                f"cut-off with best_threshold and give those as {argument('threshold')}."
            )
        return (
            f"A multilabel log has no {feature}, since a case has no one class. per_class has each label's "
            "counts."
        )

    def holds(self, labels: Any, codes: Collection[int]) -> Any:
        return self.sets.holding(codes)[labels]

    def shown(self, tally: Tally, labels: pl.Series) -> pl.Series:
        matrix = self.sets.matrix
        names, ends = tally.classes.gather(matrix.indices).to_list(), matrix.indptr
        sets = [names[start:end] for start, end in pairwise(ends)]
        return pl.Series(sets, dtype=pl.List(tally.classes.dtype)).gather(labels)

    def by_class(self, truths: Any, values: Any) -> Any:
        return self.sets.by_label(truths, values)

    def of_classes(self, rows: pl.DataFrame, codes: Collection[int]) -> pl.DataFrame:
        import numpy as np

        wanted, matrix = np.array(list(codes), int), self.sets.matrix
        owner, at = matrix[rows["truth"].to_numpy()][:, wanted].nonzero()
        is_given = matrix[rows["prediction"].to_numpy()[owner], wanted[at]] > 0 if len(at) else at > 0
        own: pl.DataFrame = rows[owner]
        return own.with_columns(truth=wanted[at], prediction=np.where(is_given, wanted[at], NO_ANSWER))

    def stratum(self, truth: Any) -> Any:
        # Most sets are too rare to be compared within.
        return 0 * truth

    def as_shares(self, masses: Any) -> Any:
        return masses

    def class_table(self, tally: Tally, keys: list[str]) -> pl.DataFrame:
        from evalframe.tasks.multilabel.outcomes import label_table

        return label_table(tally, self.sets, keys)

    def sample(self, tally: Tally, labels: Any, cells: "Cells") -> "Sample":
        from evalframe.tasks.multilabel.sample import TagSample

        return TagSample.of(self.sets, labels, cells)
