"""The task in which an answer is right or wrong, and has no class."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalframe.errors import argument
from evalframe.tasks.single_label.task import SingleLabel
from evalframe.tasks.task import Feature

RIGHT, WRONG = range(2)


@dataclass(frozen=True)
class RightOrWrong(SingleLabel):
    """Graded answers, counted as a single-label log whose every truth is `RIGHT`."""

    name, has_classes = "right-or-wrong", False
    default_metrics = brief_metrics = ("accuracy",)
    ranking_metric = skill_metric = "accuracy"

    def is_binary(self, classes: int) -> bool:
        return False

    def trivial_answers(self, commonest: Sequence[int]) -> Sequence[int | None]:
        return [None]

    def refusal(self, feature: Feature) -> str:
        return (
            f"A log of {argument('correct')} has no classes or scores, and so no "
            f"{feature.replace('tune', 'cut-off')}. Ask for its accuracy, or evaluate the answers themselves "
            f"with {argument('truth')} and {argument('prediction')}."
        )
