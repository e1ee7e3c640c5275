"""What a period came to. The ledger keeps these as JSON."""

from dataclasses import dataclass, field
from typing import Literal

from evalframe.reading.request import Label

Status = Literal["passed", "failed", "no_data", "bad_data"]
Result = Literal["passed", "within_noise", "no_baseline", "below_min", "above_max", "dropped"]


@dataclass(frozen=True)
class Check:
    """One gate, for one model."""

    metric: str
    model: str
    label: Label | None
    value: float
    lower: float | None
    upper: float | None
    min: float | None
    max: float | None
    max_drop: float | None
    baseline: float | None
    p_value: float | None
    """One-sided, for the value being worse than the baseline."""
    result: Result

    @property
    def failed(self) -> bool:
        return self.result in ("below_min", "above_max", "dropped")


@dataclass(frozen=True)
class Outcome:
    status: Status
    checks: list[Check] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """The identities of the files that were counted."""
    settings: str = ""
    """A fingerprint of how they were counted; `rules` is one of the gates."""
    rules: str = ""
    announced: bool = False
    """A run has had this period as its own."""

    @property
    def lacks_data(self) -> bool:
        return self.status in ("no_data", "bad_data")
