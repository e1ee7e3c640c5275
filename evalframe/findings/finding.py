"""One fact about a log."""

from dataclasses import dataclass, field
from typing import Any, Literal

from evalframe.reading.request import Label

Severity = Literal["critical", "warning", "info"]
SEVERITIES = ("critical", "warning", "info")


@dataclass(frozen=True)
class Finding:
    """`code` and the keys of `evidence` are stable; `message` is for people, and may be reworded."""

    code: str
    severity: Severity
    model: str | None = None
    label: Label | None = None
    group: dict[str, Any] | None = field(default=None, hash=False)
    evidence: dict[str, Any] = field(default_factory=dict, hash=False)
    message: str = ""

    def __str__(self) -> str:
        return self.message
