"""The task in which each case has exactly one class."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from evalframe.tasks.single_label.outcomes import class_table
from evalframe.tasks.tally import NO_ANSWER, Tally
from evalframe.tasks.task import Task, Totals

if TYPE_CHECKING:
    from evalframe.tasks.sample import Cells, Sample

_SUPPORT, _TP = pl.col("support"), pl.col("tp")


@dataclass(frozen=True)
class SingleLabel(Task):
    """Binary or multiclass classification. A truth or a prediction is the code of its class."""

    classes: int

    name, plural = "single-label", "classes"
    default_metrics: ClassVar[tuple[str, ...]] = (
        *("accuracy", "majority_accuracy", "balanced_accuracy"),
        *("macro_precision", "macro_recall", "macro_f1", "weighted_f1", "mcc", "kappa"),
    )
    brief_metrics: ClassVar[tuple[str, ...]] = (
        "accuracy",
        "majority_accuracy",
        "balanced_accuracy",
        "macro_f1",
    )
    customary_metric = "accuracy"
    skill_metric = "balanced_accuracy"
    totals = Totals(
        n=pl.col("n").sum(),
        total=_SUPPORT.sum(),
        correct=_TP.sum(),
        majority=_SUPPORT.max(),
        decisions=_SUPPORT.sum(),
        wrong=_SUPPORT.sum() - _TP.sum(),
    )

    def is_binary(self, classes: int) -> bool:
        return classes <= 2

    def trivial_answers(self, commonest: Sequence[int]) -> Sequence[int | None]:
        return commonest

    def holds(self, labels: Any, codes: Collection[int]) -> Any:
        import numpy as np

        return labels == next(iter(codes)) if len(codes) == 1 else np.isin(labels, list(codes))

    def shown(self, tally: Tally, labels: pl.Series) -> pl.Series:
        return tally.classes.gather(labels.replace(NO_ANSWER, None))

    def by_class(self, truths: Any, values: Any) -> Any:
        import numpy as np

        return np.bincount(truths, values, self.classes)

    def of_classes(self, rows: pl.DataFrame, codes: Collection[int]) -> pl.DataFrame:
        return rows.filter(pl.col("truth").is_in(list(codes)))

    def stratum(self, truth: Any) -> Any:
        return truth

    def as_shares(self, masses: Any) -> Any:
        return masses / masses.sum()

    def class_table(self, tally: Tally, keys: list[str]) -> pl.DataFrame:
        return class_table(tally, keys)

    def sample(self, tally: Tally, labels: Any, cells: "Cells") -> "Sample":
        from evalframe.tasks.single_label.sample import ClassSample

        return ClassSample.of(tally, labels, cells)
