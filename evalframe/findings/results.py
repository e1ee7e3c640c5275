"""The verdict and the findings as callers get them: here their words are chosen."""

from dataclasses import dataclass, field
from typing import Any

from evalframe.findings.rules import Severity, observe
from evalframe.findings.standings import Standings
from evalframe.findings.verdict import Kind, judge
from evalframe.language import say
from evalframe.language.shortening import telling_apart
from evalframe.reading.request import Label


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


@dataclass(frozen=True)
class Verdict:
    """`model` is the leader, whatever the `kind`. `threshold` is its new cut-off, if it should move.

    For `too_close`, `cases_needed` is about how many cases in all would settle it to within the margin.
    """

    kind: Kind
    model: str
    runner_up: str | None
    threshold: float | None
    message: str
    cases_needed: int | None = None

    def __str__(self) -> str:
        return self.message


def findings_of(standings: Standings) -> tuple[Finding, ...]:
    with telling_apart(standings.logged.names):
        return tuple(
            Finding(
                each.code, each.severity, each.model, each.label, each.group, each.evidence, say(each.phrase)
            )
            for each in observe(standings)
        )


def verdict_of(standings: Standings) -> Verdict:
    found = judge(standings)
    with telling_apart(standings.logged.names):
        headline, *sentences = map(say, [found.headline, *found.reasons, *found.cutoff_notes, *found.advice])
    return Verdict(
        found.kind,
        standings.leader,
        standings.order[1] if found.duels else None,
        found.cutoff.threshold if found.cutoff else None,
        " ".join([headline + say("stop"), *sentences]),
        found.needs.cases if found.needs else None,
    )
