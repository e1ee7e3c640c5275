"""How the caller wants the models judged."""

import math
from dataclasses import dataclass
from numbers import Real

from evalframe.errors import UsageError, argument
from evalframe.metrics.measures import cost_measure, measure
from evalframe.utils.declarations import declare


@dataclass(frozen=True)
class Criteria:
    """The arguments that `verdict`, `findings` and `report` share, checked before any data is read."""

    rank_by: str | None = declare(
        None,
        "Rank models by this metric. The default is macro_f1, or average_precision for scores alone.",
        "METRIC",
    )
    miss_cost: float | None = declare(
        None, "Rank by cost: the false alarms that one miss is worth.", "NUMBER"
    )
    margin: float | None = declare(
        None, "The smallest gap between models that matters, in the ranking metric's own units.", "NUMBER"
    )
    tune: bool | None = declare(
        None,
        "Whether a cut-off may move. By default it may, unless a threshold was given, a model abstains, or "
        "flagging all or nothing would win the ranking metric.",
    )

    def __post_init__(self) -> None:
        if self.rank_by and self.miss_cost is not None:
            raise UsageError(f"{argument('miss_cost')} ranks by cost, so leave out {argument('rank_by')}.")
        if self.rank_by:
            measure(str(self.rank_by))
        if self.miss_cost is not None:
            cost_measure(self.miss_cost)
        margin = self.margin
        if margin is not None and (
            isinstance(margin, bool) or not (isinstance(margin, Real) and 0 < margin < math.inf)
        ):
            raise UsageError(f"{argument('margin', margin)} must be a number above 0, such as 0.01.")
        if not isinstance(self.tune, bool | None):
            raise UsageError(f"{argument('tune', self.tune)} must be true or false, or be left out.")
