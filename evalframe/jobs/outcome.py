"""What a period came to. The ledger keeps these as JSON."""

from dataclasses import dataclass, field
from typing import Any, Literal

from evalframe.options import Label

PeriodStatus = Literal["passed", "failed", "no_data", "bad_data"]
GateStatus = Literal["passed", "within_noise", "no_baseline", "below_min", "above_max", "dropped", "changed"]


@dataclass(frozen=True)
class GateResult:
    """One gate, for one model or for one of its slices."""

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
    """One-sided, for the value being worse than the baseline; with only `max_change`, two-sided."""
    result: GateStatus
    max_change: float | None = None
    slice: dict[str, Any] = field(default_factory=dict)
    baseline_model: str | None = None
    """Set when the baseline is that of the model that this one replaced."""
    period: str | None = None
    """Set when it is not the run's own, as for a gate that needs no truth under a lag."""

    @property
    def failed(self) -> bool:
        return self.result in ("below_min", "above_max", "dropped", "changed")

    @property
    def is_judged(self) -> bool:
        """Against at least one of its limits."""
        return self.result != "no_baseline" or (self.min, self.max) != (None, None)

    @property
    def slice_name(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.slice.items())


@dataclass(frozen=True)
class PeriodOutcome:
    status: PeriodStatus
    checks: list[GateResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """The keys of the counts that were judged, one for each file."""
    settings: str = ""
    """A fingerprint of how they were counted; `rules` is one of the gates."""
    rules: str = ""
    announced: bool = False
    """A run has had this period as its own."""
    warnings: dict[str, str] = field(default_factory=dict)
    """By kind: why the period holds without everything having been checked."""
    contents: list[str] = field(default_factory=list)
    """Fingerprints of the files themselves."""
    is_unproven: bool = False
    """Something that failed in the period before could not be judged, so this is no recovery."""
    missed: list[str] = field(default_factory=list)
    """Earlier periods that did not pass, and that this one's email is the first to tell of."""
    runs: list["PeriodOutcome"] = field(default_factory=list)
    """Of a job without periods: that day's earlier runs."""
    remains: list[str] = field(default_factory=list)
    """The keys of files that have lost rows, for which `files` keeps the whole."""

    @property
    def lacks_data(self) -> bool:
        return self.status in ("no_data", "bad_data")

    @property
    def failures(self) -> set[tuple[object, ...]]:
        """The gates that failed, whatever their figures."""
        return {(each.metric, each.model, each.label, each.slice_name) for each in self.checks if each.failed}

    @property
    def subject_status(self) -> str:
        """The status, as an email's subject tells it."""
        return "warned" if self.status == "passed" and self.warnings else self.status
