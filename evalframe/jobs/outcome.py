"""These types describe how a period did against its gates.

The ledger stores them as JSON, so the names of their fields are part of its format.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from evalframe.options import Label

PeriodStatus = Literal["passed", "failed", "no_data", "bad_data"]
GateStatus = Literal["passed", "within_noise", "no_baseline", "below_min", "above_max", "dropped", "changed"]
Warnings = Iterator[tuple[str, str]]
"""Each warning is a key, whose first word is its kind, and a sentence."""

_NOT_OWN = {"unchanged", "repeated", "misdated"}
_NOT_WHOLE = {"time", "volume", "source", "slice", "class", "truth", "dropped", "skipped", "lost", *_NOT_OWN}
"""The kinds of warning that are about a period's data. Any other is about what could be judged on it."""


@dataclass(frozen=True)
class GateResult:
    """This is the result of one gate, for one model or for one of its slices."""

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
    """It is one-sided, for a value worse than the baseline, or two-sided with only `max_change`."""
    result: GateStatus
    max_change: float | None = None
    slice: dict[str, Any] = field(default_factory=dict)
    baseline_model: str | None = None
    """The model that this one replaced, if the baseline is that model's."""
    period: str | None = None
    """The period that was judged, if it is not the run's own, as happens under a lag."""

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `status.json` has it."""
        return asdict(self) | {"passed": not self.failed}

    @property
    def failed(self) -> bool:
        """Whether the value broke one of the gate's limits."""
        return self.result in ("below_min", "above_max", "dropped", "changed")

    @property
    def is_judged(self) -> bool:
        """Whether the value was checked against at least one of the gate's limits."""
        return self.result != "no_baseline" or (self.min, self.max) != (None, None)

    @property
    def slice_name(self) -> str:
        """The slice as text, such as "region = north". It is empty for a whole model."""
        return ", ".join(f"{name} = {value}" for name, value in self.slice.items())


@dataclass(frozen=True)
class PeriodOutcome:
    """This is how one period did, with what is needed to tell later whether its data has changed."""

    status: PeriodStatus
    checks: list[GateResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """The keys of the counts that were judged, one for each file."""
    settings: str = ""
    """A fingerprint of the settings under which they were counted."""
    rules: str = ""
    """A fingerprint of the gates by which they were judged."""
    announced: bool = False
    """Whether this period has been the target of a run, and not only caught up on."""
    warnings: dict[str, str] = field(default_factory=dict)
    """What the period did not show. The first word of each key is the warning's kind."""
    contents: list[str] = field(default_factory=list)
    """Fingerprints of the files themselves."""
    is_unproven: bool = False
    """Something that failed in the period before could not be judged, so this is no recovery."""
    missed: list[str] = field(default_factory=list)
    """Earlier periods that did not pass, and that this one's email is the first to tell of."""
    runs: list["PeriodOutcome"] = field(default_factory=list)
    """That day's earlier runs, if the job has no periods."""
    remains: list[str] = field(default_factory=list)
    """The keys of files that have lost rows, for which `files` keeps the whole."""
    held: list[str] = field(default_factory=list)
    """While `files` are no evidence, the keys of the last counts that were."""
    first_seen: list[str] = field(default_factory=list)
    """If they have changed since, the keys of the counts on which its own run judged it."""
    rows: int = 0
    """The number of rows that were counted, or 0 if it is unknown."""

    @property
    def warning_kinds(self) -> list[str]:
        """The kind of each warning."""
        return [key.split()[0] for key in self.warnings]

    @property
    def is_whole(self) -> bool:
        """Whether the period's data was all there, and its own. Only such periods say what is usual."""
        return not self.lacks_data and _NOT_WHOLE.isdisjoint(self.warning_kinds)

    @property
    def evidence(self) -> list[str]:
        """The keys of the last counts that were judged as the period's own. No deletion takes them away."""
        return self.files if not self.lacks_data and _NOT_OWN.isdisjoint(self.warning_kinds) else self.held

    @property
    def lacks_data(self) -> bool:
        """Whether the period had no data, or none that could be judged."""
        return self.status in ("no_data", "bad_data")

    @property
    def failures(self) -> set[tuple[object, ...]]:
        """The gates that failed, whatever their figures."""
        return {(each.metric, each.model, each.label, each.slice_name) for each in self.checks if each.failed}

    @property
    def subject_status(self) -> str:
        """The status for an email's subject, in which a pass with warnings is "warned"."""
        return "warned" if self.status == "passed" and self.warnings else self.status
