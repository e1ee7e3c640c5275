"""How the caller wants the models judged."""

from dataclasses import dataclass

from evalframe.arguments import declare
from evalframe.errors import UsageError, argument
from evalframe.metrics.measures import cost_measure, measure


@dataclass(frozen=True)
class Criteria:
    """The arguments that `verdict`, `findings` and `report` share, checked before any data is read."""

    rank_by: str | None = declare(None, "Rank models by this metric. The default is macro_f1.", "METRIC")
    miss_cost: float | None = declare(
        None, "Rank by cost: the false alarms that one miss is worth.", "NUMBER"
    )

    def __post_init__(self) -> None:
        if self.rank_by and self.miss_cost is not None:
            raise UsageError(f"{argument('miss_cost')} ranks by cost, so leave out {argument('rank_by')}.")
        if self.rank_by:
            measure(str(self.rank_by))
        if self.miss_cost is not None:
            cost_measure(self.miss_cost)
