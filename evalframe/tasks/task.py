"""`Task`: everything that depends on how a case relates to its classes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from functools import wraps
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Concatenate,
    Literal,
    NamedTuple,
    ParamSpec,
    Protocol,
    TypeVar,
)

import polars as pl

from evalframe.errors import InputError

if TYPE_CHECKING:
    from evalframe.tasks.sample import Cells, Sample
    from evalframe.tasks.tally import Tally

DISTANCES = ("apart", "apart_squared")
"""Extra columns of a class table: the summed distances between truth and prediction, for ordered classes."""
OF_CASES = ("cases", "exact", "commonest")
"""Extra columns of a multilabel class table: all cases, exact matches, and those with the commonest set."""

Feature = Literal["confusion table", "matrix", "table by class", "price of a miss", "prevalence", "tune"]


class Totals(NamedTuple):
    """Expressions that add up one group's rows of a class table."""

    n: pl.Expr
    """The rows of the log. The others are masses."""
    total: pl.Expr
    correct: pl.Expr
    majority: pl.Expr
    """What the best constant answer gets wholly right."""
    decisions: pl.Expr
    """The answers that can each be right or wrong."""
    wrong: pl.Expr
    """Of those decisions."""


class Task(ABC):
    """A kind of classification problem, bound to the classes of one log.

    In a tally's tables a truth or a prediction is an integer, which only the task can read. Other code asks
    the task's methods and never its type. A finding, a doubt or a section for one task is marked `only_for`;
    a metric lists its `variants`; and a sentence is reworded by a key that ends in `@` and the task's name.
    """

    name: ClassVar[str]
    plural: ClassVar[str]
    """What its classes are called."""
    has_classes: ClassVar[bool] = True
    """Without classes there is no dummy classifier, and only the metrics that list the task are defined."""
    ranking_metric: ClassVar[str] = "macro_f1"
    default_metrics: ClassVar[tuple[str, ...]]
    brief_metrics: ClassVar[tuple[str, ...]]
    """The few that a printed evaluation shows."""
    customary_metric: ClassVar[str]
    """The metric that people quote unasked, and that imbalance flatters."""
    skill_metric: ClassVar[str]
    """A metric of predictions that is the same for every dummy classifier."""
    totals: ClassVar[Totals]

    @property
    def one_vs_rest(self) -> Sequence[int]:
        """The classes that are each a binary problem of their own, with a threshold and a cost."""
        return ()

    @abstractmethod
    def is_binary(self, classes: int) -> bool:
        """Whether, with so many classes in play, the misses of one are the false alarms of the other."""

    @abstractmethod
    def trivial_answers(self, commonest: Sequence[int]) -> Sequence[int | None]:
        """What a constant answer that is right most often could name: one of these classes, or None."""

    def means_no_label(self, label: object) -> bool:
        """Whether a `truth_default` stands for a case without any label."""
        return False

    def refusal(self, feature: Feature) -> str | None:
        """Why a feature has no meaning for this task, and what to do. None if it has one."""
        return None

    def require(self, feature: Feature) -> None:
        """Refuse a feature that has no meaning for this task."""
        if refusal := self.refusal(feature):
            raise InputError(refusal)

    @abstractmethod
    def holds(self, labels: Any, codes: Collection[int]) -> Any:
        """For an array of truths or predictions, whether each is or has one of these classes."""

    @abstractmethod
    def shown(self, tally: "Tally", labels: pl.Series) -> pl.Series:
        """Turn a column of truths or predictions into their classes, or lists of them."""

    @abstractmethod
    def by_class(self, truths: Any, values: Any) -> Any:
        """Sum an array of values for each class that the matching truths hold."""

    @abstractmethod
    def of_classes(self, rows: pl.DataFrame, codes: Collection[int]) -> pl.DataFrame:
        """A row for each of these classes in each row's truth, which is right if it has that prediction."""

    @abstractmethod
    def stratum(self, truth: Any) -> Any:
        """For an array or expression of truths, the group of like cases within which each is compared."""

    @abstractmethod
    def as_shares(self, masses: Any) -> Any:
        """Turn an array of rough class shares into ones that a log of this task could have."""

    @abstractmethod
    def class_table(self, tally: "Tally", keys: list[str]) -> pl.DataFrame:
        """A sorted row for each class of each group: the keys, then `label n support tp fp fn tn`."""

    @abstractmethod
    def sample(self, tally: "Tally", labels: Any, cells: "Cells") -> "Sample":
        """Some cells as arrays. `labels` has a row of truths, then a row of predictions for each model."""


class HasTask(Protocol):
    """Anything that is about one log: a tally, a leaderboard, or the subject of a report."""

    @property
    def task(self) -> Task: ...


About = TypeVar("About", bound=HasTask)
P = ParamSpec("P")
R = TypeVar("R")


def only_for(
    task: type[Task],
) -> Callable[[Callable[Concatenate[About, P], R]], Callable[Concatenate[About, P], R | None]]:
    """Make a function give None unless its first argument is about a log of this task."""

    def decorate(function: Callable[Concatenate[About, P], R]) -> Callable[Concatenate[About, P], R | None]:
        @wraps(function)
        def limited(about: About, /, *args: P.args, **kwargs: P.kwargs) -> R | None:
            return function(about, *args, **kwargs) if about.task.name == task.name else None

        return limited

    return decorate
