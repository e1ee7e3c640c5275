"""How the caller wants the models judged."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from evalframe.errors import UsageError, argument
from evalframe.metrics.measures import cost_measure, measure


@dataclass(frozen=True)
class Criteria:
    """The arguments that `verdict` shares with its kin, checked before any data is read."""

    rank_by: str | None = None
    miss_cost: float | None = None
    margin: float | None = None
    tune: bool | None = None
    planned_cases: int | None = None

    def __post_init__(self) -> None:
        if self.rank_by == "cost" and self.miss_cost is not None:
            object.__setattr__(self, "rank_by", None)
        if self.rank_by and self.miss_cost is not None:
            raise UsageError(f"{argument('miss_cost')} ranks by cost, so leave out {argument('rank_by')}.")
        if self.rank_by:
            measure(str(self.rank_by))
        if self.miss_cost is not None:
            cost_measure(self.miss_cost)
        check_planned_cases(self.planned_cases)
        margin = self.margin
        if margin is not None and (
            isinstance(margin, bool) or not (isinstance(margin, Real) and 0 < margin < math.inf)
        ):
            raise UsageError(f"{argument('margin', margin)} must be a number above 0, such as 0.01.")
        if not isinstance(self.tune, bool | None):
            raise UsageError(f"{argument('tune', self.tune)} must be true or false, or be left out.")


def check_planned_cases(planned_cases: int | None) -> None:
    """Refuse a planned size that is no count."""
    if planned_cases is not None and (
        isinstance(planned_cases, bool) or not isinstance(planned_cases, Integral) or planned_cases < 1
    ):
        raise UsageError(f"{argument('planned_cases', planned_cases)} must be a whole number, 1 or more.")
