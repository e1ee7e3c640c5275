"""What every section of one report draws on."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from evalframe.decisions.focus import Focus, focus_of
from evalframe.decisions.leaderboard import Leaderboard
from evalframe.decisions.profile import Profile, confusions, profiles
from evalframe.decisions.results import Finding, findings_of, verdict_of, wording_of
from evalframe.decisions.verdict import Judgement, judge
from evalframe.language import formatted, say
from evalframe.language.columns import Quantity, in_column
from evalframe.language.locale import Locale
from evalframe.metrics.measures import measure
from evalframe.metrics.registry import REGISTRY
from evalframe.options import Label
from evalframe.reporting.blocks import GREY, Cell, Column, Paragraph
from evalframe.stats.answers import Estimate
from evalframe.stats.evidence import Cutoff, Evidence, Goal, evidence_of
from evalframe.tasks.tally import NO_ANSWER, Tally

_CLINICAL = ("sensitivity", "ppv", "npv", "lr_positive", "lr_negative", "youden")
COLORS = 6
"""Models past this place are grey."""


@dataclass(frozen=True)
class Entry:
    """A model at one cut-off."""

    model: str
    tally: Tally
    color: int
    cutoff: Cutoff | None
    remark: str

    @property
    def profile(self) -> Profile:
        return profiles(self.tally)[self.model]

    @property
    def evidence(self) -> Evidence:
        return evidence_of(self.tally)

    @property
    def cell(self) -> Cell:
        return Cell(formatted(self.model, "name"), self.remark, self.color)

    @cached_property
    def taken_for(self) -> list[Label] | None:
        """The commonest wrong answers to its weakest class. Empty if that is silence; None without errors."""
        worst = self.profile.worst_first[0]
        if self.tally.task.refusal("confusion table"):
            return [] if worst.tp < worst.support else None
        if (errors := confusions(self.tally, self.model).filter(truth=worst.code)).is_empty():
            return None
        commonest = errors.filter(pl.col("mass") == pl.col("mass").max())["prediction"]
        return self.tally.classes.gather(commonest.filter(commonest != NO_ANSWER)).to_list()

    @property
    def words(self) -> dict[str, str]:
        """The values with which `{model:model}{remark}` names it in a sentence."""
        return {"model": self.model, "remark": say("remark", text=self.remark) if self.remark else ""}


class Subject:
    """What one report is about: a leaderboard with its verdict and findings, and how to word them."""

    def __init__(self, leaderboard: Leaderboard, locale: Locale) -> None:
        self.leaderboard = leaderboard
        self.tally, self.task = leaderboard.logged, leaderboard.task
        self.order = leaderboard.order
        self.judgement: Judgement = judge(leaderboard)
        with locale.activated():
            self.findings = findings_of(leaderboard)
            self.verdict = verdict_of(leaderboard)
            self.leader = self.as_ranked(self.order[0])
        names = [*(("sensitivity", "ppv") if self.is_clinical else ()), leaderboard.measure.metric.name]
        aliases = [measure(name) for name in names if name in REGISTRY and REGISTRY[name].same_as]
        titles = {str(each.metric.same_as): each.title for each in aliases}
        self.wording = replace(wording_of(self.tally, locale), titles=titles)
        self.focus: Focus = focus_of(self.leader.tally, self.leader.profile)

    @property
    def is_clinical(self) -> bool:
        return self.leaderboard.measure.metric.name in _CLINICAL

    def color(self, model: str) -> int:
        return color_of(self.order, model)

    def as_ranked(self, model: str) -> Entry:
        """A model at the cut-off at which it was ranked."""
        cutoff = self.leaderboard.moved.get(model)
        remark = say("remark.cutoff", cut=cutoff.short) if cutoff else ""
        return Entry(model, self.leaderboard.tally, self.color(model), cutoff, remark)

    def as_logged(self, model: str) -> Entry:
        """A model with its logged predictions or, if it logged only scores, at the cut-off chosen for it."""
        if model in self.tally.unpredicted or model not in self.leaderboard.moved:
            return self.as_ranked(model)
        return Entry(model, self.tally, self.color(model), None, say("remark.logged"))

    @cached_property
    def most_accurate(self) -> Entry:
        return max(map(self.as_logged, self.order), key=lambda entry: round(entry.profile.accuracy, 13))

    def at_operating_point(self, model: str) -> Cutoff | None:
        """A model's cut-off that meets the goal of the ranking metric, if that has one for a single class."""
        by = self.leaderboard.measure
        if (
            not by.operating_point
            or by.average
            or self.task.one_vs_rest
            or self.leaderboard.values[model] is None
        ):
            return None
        found = evidence_of(self.tally).only([model]).cutoffs(Goal.at(*by.operating_point))[model]
        return found if found.tuned.tp else None

    def shown(self, most: int) -> list[str]:
        """The leading models, and always the most accurate one."""
        models = self.order[:most]
        return models if self.most_accurate.model in models else [*models[:-1], self.most_accurate.model]

    def whose_cases(self, model: str) -> str:
        """Say whose cases a dummy classifier is scored on, if that differs between the models."""
        guesses = {round(each.majority_accuracy, 3) for each in profiles(self.tally).values()}
        return say("front.own_cases", model=model) if len(guesses) > 1 else ""

    def found(self, *codes: str) -> list[Finding]:
        """The findings with any of these codes."""
        return [finding for finding in self.findings if finding.code in codes]

    def notes(self, *codes: str, most: int = 3) -> list[Paragraph]:
        """A paragraph of the first few findings with these codes, if there are any."""
        found = self.found(*codes)
        text = sentences(*(each.message for each in found[:most]), left_out(len(found), most, "findings"))
        return [Paragraph(text, style="note")] if found else []

    @property
    def accuracy_misleads(self) -> bool:
        return bool(self.found("imbalanced", "accuracy_misranks"))


def remarks(*entries: Entry) -> list[str]:
    """For models named in one sentence, a note of the cut-off of each. All are empty if none has moved."""
    logged = say("remark.logged") if any(each.cutoff for each in entries) else ""
    return [say("remark", text=text) if (text := each.remark or logged) else "" for each in entries]


def color_of(order: list[str], model: str) -> int:
    """A model's place in the palette."""
    return order.index(model) if model in order[:COLORS] else GREY


def columns(name: str, *numbers: str) -> list[Column]:
    """A column of names, then columns of numbers, by the keys of their titles."""
    return [Column(say(f"column.{name}"), "name"), *(Column(say(f"column.{each}")) for each in numbers)]


def cells(spec: str, values: Iterable[Any], among: Collection[float | None] = ()) -> list[Cell]:
    """Cells of numbers, none of which prints like a different one that it stands `among`."""
    return [Cell(quantity=Quantity(spec, value, among=among)) for value in values]


def share_ranges(shares: Sequence[Estimate]) -> list[Cell]:
    """A column of the confidence intervals of some shares."""
    spec = "%" if any(map(_is_narrow, shares)) else "0%"
    return [Cell(quantity=Quantity(spec, None, each.bounds), is_interval=True) for each in shares]


def name_of(tally: Tally, code: int) -> object:
    """The name of a class, or of an abstention."""
    return say("no_answer") if code == NO_ANSWER else tally.label(code)


def share_span(share: Estimate) -> str:
    """Word the confidence interval of a share."""
    return in_column([Quantity("%" if _is_narrow(share) else "0%", None, share.bounds)])[0][1]


def _is_narrow(share: Estimate) -> bool:
    return (share.upper or 1) - (share.lower or 0) < 0.04


def left_out(total: int, shown: int, what: str) -> str:
    """Say how many things of a kind are not shown, if any."""
    return say(f"left_out.{what}", n=total - shown) if total > shown else ""


def sentences(*parts: str | None) -> str:
    """Join the sentences that are not empty."""
    return " ".join(filter(None, parts))
