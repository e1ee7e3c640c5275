"""Judging a growing log again and again, by O'Brien and Fleming's (1979) boundary for any number of looks.

At a fraction t of the planned cases, z times the root of t is a Brownian motion. By reflection it
ever passes a level twice as often as it ends above it. So each test takes that statistic, at half its level.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy import special

from evalframe.errors import InputError, argument
from evalframe.metrics.measures import Measure
from evalframe.stats.answers import Difference
from evalframe.stats.compare import ENOUGH_PAIRS
from evalframe.stats.groups import groups_of, joint_rows
from evalframe.stats.methods.normal import two_sided, z_of
from evalframe.tasks.tally import Tally

_MOST_OVERSHOOT = 1.25
"""The last batch of cases seldom ends exactly at the planned size."""
_LEAST_ALPHA = 1e-15


@dataclass(frozen=True)
class Look:
    """One look at a log. Without `planned` cases it is the only one, and changes nothing."""

    cases: int = 0
    planned: int | None = None

    @classmethod
    def at(cls, tally: Tally, models: Sequence[str], planned: int | None) -> "Look":
        """The log's size is the fewest cases that a test of these models rests on, in one repeat."""
        if planned is None:
            return cls()
        tables = [groups_of(tally).cells[model,] for model in models]
        shared = joint_rows(tally, models)
        if shared is not None and shared["n"].sum() >= min(
            *(int(each["n"].sum()) / 2 for each in tables), ENOUGH_PAIRS
        ):
            tables.append(shared)
        cases = max(min(round(int(each["n"].sum()) / tally.design.repeats_in(each)) for each in tables), 1)
        if cases > _MOST_OVERSHOOT * planned:
            raise InputError(
                f"The log has {cases:,} cases, well past {argument('planned_cases', planned)}, so the error "
                "rates no longer hold. Keep the result that it had at the planned size, or start a new log "
                "with a larger plan."
            )
        return cls(cases, planned)

    @property
    def fraction(self) -> float:
        return min(self.cases / self.planned, 1) if self.planned else 1

    def widening(self, level: float) -> float:
        """How many times as wide an interval must be to hold at every look."""
        return z_of((1 + level) / 2) / z_of(level) / math.sqrt(self.fraction) if self.planned else 1

    def alpha(self, alpha: float) -> float:
        """The two-sided level for this look that keeps the level over all looks at `alpha`."""
        return (
            max(two_sided(z_of(1 - alpha) * self.widening(1 - alpha)), _LEAST_ALPHA)
            if self.planned
            else alpha
        )

    def p_value(self, p_value: float) -> float:
        """Turn a two-sided p-value into one that allows for all looks."""
        if not self.planned:
            return p_value
        return min(2 * two_sided(float(special.ndtri(p_value / 2)) * math.sqrt(self.fraction)), 1)

    def adjusted(self, test: Difference, by: Measure, level: float) -> Difference:
        """Make a test's p-value and its interval hold at every look."""
        if not self.planned or test.p_value is None:
            return test
        return replace(test.scaled(self.widening(level), by), p_value=self.p_value(test.p_value))
