"""The verdict and the findings as callers get them: here their words are chosen."""

from dataclasses import dataclass, field, replace
from html import escape
from typing import Any

from evalframe.decisions.findings import Severity, observe
from evalframe.decisions.leaderboard import Leaderboard
from evalframe.decisions.verdict import Kind, judge
from evalframe.language import say
from evalframe.language.locale import Locale, current
from evalframe.language.wording import Wording
from evalframe.options import Label
from evalframe.tasks.tally import Tally


@dataclass(frozen=True)
class Finding:
    """A finding is something that a reader of the metrics should know. See `Evaluation.findings`."""

    code: str
    """The rule that found it. Codes, and the keys of their evidence, are stable."""
    severity: Severity
    """How serious the finding is, which depends only on its code."""
    model: str | None = None
    """The model that it is about, or None if it is about the log or all models."""
    label: Label | None = None
    """The class that it is about, if any."""
    group: dict[str, Any] | None = field(default=None, hash=False)
    """The slice or fold that it is about, as a value for each column."""
    evidence: dict[str, Any] = field(default_factory=dict, hash=False)
    """The figures behind it, unrounded."""
    message: str = ""
    """The finding in words, for people. Its wording may change."""

    def __str__(self) -> str:
        return self.message

    def _repr_html_(self) -> str:
        return f"<p><b>{self.severity}</b> <code>{self.code}</code>: {escape(self.message)}</p>"


class _Findings(tuple[Finding, ...]):
    """A tuple that a notebook shows as sentences."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        return "".join(each._repr_html_() for each in self) or "<p>No findings.</p>"


@dataclass(frozen=True)
class Verdict:
    """A verdict says which model to use, and how sure that is. Get one from `Evaluation.verdict`."""

    kind: Kind
    """The kind of conclusion. Only `best` says that the leader beats its rivals."""
    model: str
    """The model that ranks first, whatever the kind."""
    runner_up: str | None
    """The model that ranks second, or None if there is only one."""
    threshold: float | None
    """The leader's new decision threshold, or None if it should not move."""
    message: str
    """The verdict in words, for people. Its wording may change."""
    cases_needed: int | None = None
    """For `too_close`: about how many cases in all would settle it to within the margin."""

    contenders: tuple[str, ...] = ()
    """The models that may be the best: the leader, and every rival that it is not shown to beat."""

    def __str__(self) -> str:
        return self.message

    def _repr_html_(self) -> str:
        return f"<p><code>{self.kind}</code> {escape(self.message)}</p>"


def wording_of(tally: Tally, locale: Locale | None = None) -> Wording:
    """How to word sentences about a log, in the current locale unless another is given."""
    return Wording(
        replace(
            locale or current(),
            variants=(tally.task.name, tally.settings.origin_of_predictions),
            rounds_counts=tally.design.counts_rows,
        ),
        tally.names,
    )


def findings_of(leaderboard: Leaderboard) -> tuple[Finding, ...]:
    """Word the findings about a leaderboard, the most serious first."""
    with wording_of(leaderboard.logged).activated():
        return _Findings(
            Finding(
                each.code, each.severity, each.model, each.label, each.group, each.evidence, say(each.phrase)
            )
            for each in observe(leaderboard)
        )


def verdict_of(leaderboard: Leaderboard) -> Verdict:
    """Word the verdict on a leaderboard."""
    found = judge(leaderboard)
    with wording_of(leaderboard.logged).activated():
        headline, *sentences = map(say, [found.headline, *found.reasons, *found.cutoff_notes, *found.advice])
    return Verdict(
        found.kind,
        leaderboard.leader,
        next(iter(leaderboard.order[1:]), None),
        found.cutoff.threshold if found.cutoff else None,
        " ".join([headline + say("stop"), *sentences]),
        found.sample_size.cases if found.sample_size else None,
        tuple(found.contenders),
    )
