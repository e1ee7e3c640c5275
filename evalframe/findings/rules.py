"""One function for each kind of finding."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from evalframe.counting.raw import answer_column
from evalframe.findings.finding import SEVERITIES, Finding, Severity
from evalframe.findings.profile import Profile, profiles, title
from evalframe.findings.standings import Standings, is_worth_moving, winners
from evalframe.inference.slices import weak_slices
from evalframe.language import say
from evalframe.metrics.measures import Measure, for_groups, measure
from evalframe.metrics.outcomes import class_table
from evalframe.metrics.tables import by_model, fold_keys
from evalframe.reading.request import Label

FEW_CASES = 30
_CONTESTS = ("accuracy", "balanced_accuracy", "macro_f1", "weighted_f1", "mcc", "kappa")

Rule = Callable[[Standings], Iterator[Finding]]
RULES: dict[str, Rule] = {}


def rule(function: Rule) -> Rule:
    """Register a rule. Its name is its code; within a severity, earlier rules come first."""
    RULES[function.__name__] = function
    return function


def find_all(standings: Standings) -> tuple[Finding, ...]:
    found = [finding for each in RULES.values() for finding in each(standings)]
    return tuple(sorted(found, key=lambda finding: SEVERITIES.index(finding.severity)))


def _finding(
    code: str,
    severity: Severity,
    model: str | None = None,
    label: Label | None = None,
    group: dict[str, Any] | None = None,
    words: dict[str, Any] | None = None,
    **evidence: Any,
) -> Finding:
    """`words` holds what only the message needs; its `form` picks a variant of the sentence."""
    values = {"model": model, "label": label, **evidence, **(words or {})}
    message = say(".".join(["finding", code, *filter(None, [values.get("form")])]), **values)
    return Finding(code, severity, model, label, group, evidence, message)


def _predicting(standings: Standings) -> list[Profile]:
    tally = standings.logged
    return [profiles(tally)[model] for model in tally.models if model not in tally.unpredicted]


@rule
def no_better_than_majority(standings: Standings) -> Iterator[Finding]:
    for profile in _predicting(standings):
        if profile.no_better_than_majority:
            yield _finding(
                "no_better_than_majority",
                "critical",
                profile.model,
                standings.logged.label(profile.commonest.code),
                accuracy=profile.accuracy,
                majority_accuracy=profile.majority_accuracy,
            )


@rule
def class_never_found(standings: Standings) -> Iterator[Finding]:
    for profile in _predicting(standings):
        for each in profile.never_found:
            label = standings.logged.label(each.code)
            yield _finding(
                "class_never_found", "critical", profile.model, label, support=each.support, n=each.n
            )


@rule
def accuracy_misranks(standings: Standings) -> Iterator[Finding]:
    accurate, leader, values = standings.most_accurate, standings.leader, standings.values
    if (
        accurate is not None
        and values[leader] is not None
        and accurate not in winners(values, standings.measure)
    ):
        remark = say("remark.cutoff", cut=standings.moved[leader].short) if leader in standings.moved else ""
        yield _finding(
            "accuracy_misranks",
            "warning",
            accurate,
            words={"title": title(standings.measure), "remark": say("remark", text=remark) if remark else ""},
            accuracy=profiles(standings.logged)[accurate].accuracy,
            metric=standings.measure.name,
            value=values[accurate],
            leader=leader,
            leader_value=values[leader],
        )


@rule
def different_test_sets(standings: Standings) -> Iterator[Finding]:
    tally = standings.logged
    first, *others = (profiles(tally)[model] for model in tally.models)
    for other in others:
        same_mix = first.n == other.n and all(
            first.of(code).n == other.of(code).n
            and math.isclose(first.of(code).support, other.of(code).support)
            for code in first.by_code.keys() | other.by_code.keys()
        )
        paired = None
        if tally.joint is not None:
            answers = [answer_column(each.model) for each in (first, other)]
            paired = (
                int(tally.joint.drop_nulls(answers)["n"].sum())
                if set(answers) <= set(tally.joint.columns)
                else 0
            )
        if not same_mix or paired not in (None, first.n):
            yield _finding(
                "different_test_sets",
                "warning",
                other.model,
                words={"form": "paired" if paired is not None else "size" if first.n != other.n else "mix"},
                n=other.n,
                other=first.model,
                other_n=first.n,
                paired=paired,
            )


@rule
def rows_dropped(standings: Standings) -> Iterator[Finding]:
    counts = standings.logged.raw
    if counts.dropped is not None:
        columns = dict(counts.dropped.group_by("column").agg(pl.col("n").sum()).sort("column").iter_rows())
        rows, kept = sum(columns.values()), int(counts.cells["n"].sum())
        words = {"names": list(columns), "share": rows / (rows + kept)}
        yield _finding("rows_dropped", "warning", words=words, rows=rows, kept=kept, columns=columns)


@rule
def labels_look_alike(standings: Standings) -> Iterator[Finding]:
    for family in standings.logged.look_alikes:
        yield _finding("labels_look_alike", "warning", label=family[0], labels=family)


@rule
def better_threshold(standings: Standings) -> Iterator[Finding]:
    tally = standings.logged
    for model, cutoff in standings.cutoffs.items():
        if cutoff.logged and is_worth_moving(tally, standings.goal, model, cutoff):
            yield _finding(
                "better_threshold",
                "warning",
                model,
                tally.positive,
                words={"cut": cutoff.short, "form": "held_out" if cutoff.held_out else "optimistic"},
                threshold=cutoff.threshold,
                metric=standings.goal.name,
                held_out=cutoff.held_out,
                **cutoff.tuned._asdict(),
                **{f"logged_{name}": count for name, count in cutoff.logged._asdict().items()},
            )


@rule
def weak_slice(standings: Standings) -> Iterator[Finding]:
    tally = standings.logged
    names = {f"slice_{at}": name for at, name in enumerate(tally.settings.by)}
    for weak in weak_slices(tally):
        yield _finding(
            "weak_slice",
            "warning",
            weak.model,
            None if weak.label is None else tally.label(weak.label),
            {names[weak.key]: weak.value},
            words={
                "slice": slice_name(names[weak.key], weak.value),
                "form": "all" if weak.label is None else "class",
            },
            right=weak.right,
            cases=weak.cases,
            rate=weak.right / weak.cases,
            elsewhere=weak.elsewhere,
            p_adjusted=weak.p_adjusted,
        )


def slice_name(name: str, value: object) -> str:
    return say("slice.name", name=name, value=say("slice.null") if value is None else value)


@rule
def fold_missing_class(standings: Standings) -> Iterator[Finding]:
    tally = standings.logged
    if not (folds := fold_keys(tally)):
        return
    present = class_table(tally, ["model", *folds]).filter(pl.col("n") > 0)
    all_folds = present.select("model", *folds).unique(maintain_order=True)
    lacking = (
        present.group_by("model", "label")
        .agg(having=pl.len())
        .join(all_folds.group_by("model").agg(folds=pl.len()), on="model")
        .filter(pl.col("having") < pl.col("folds"))
        .sort("label", "model")
        .group_by("label", maintain_order=True)
        .agg(pl.all().first(), models=pl.len())
    )
    seen = set(present.select("model", "label", *folds).iter_rows()) if lacking.height else set()
    by_model_folds = all_folds.rows_by_key("model")
    for code, model, having, total, models in lacking.iter_rows():
        own = (fold if isinstance(fold, tuple) else (fold,) for fold in by_model_folds[model])
        first = next(fold for fold in own if (model, code, *fold) not in seen)
        yield _finding(
            "fold_missing_class",
            "warning",
            None if models == len(tally.models) else model,
            tally.label(code),
            dict(zip(folds, first, strict=True)),
            missing_from=total - having,
            folds=total,
        )


@rule
def few_examples(standings: Standings) -> Iterator[Finding]:
    tally = standings.logged
    profile = profiles(tally)[standings.leader]
    few = sorted(
        (each.n / profile.repeats, each.code)
        for each in profile.classes
        if each.n < FEW_CASES * profile.repeats
    )
    if few:
        cases, code = few[0]
        words = {"form": "one" if len(few) == 1 else "many", "least": FEW_CASES}
        yield _finding(
            "few_examples", "warning", label=tally.label(code), words=words, n=round(cases), classes=len(few)
        )


def contests(standings: Standings) -> dict[Measure, list[str]]:
    """The winners, as logged, under each metric that people commonly quote."""
    tally = standings.logged
    measures = [] if tally.unpredicted else [measure(name) for name in _CONTESTS]
    measures += [each for each in for_groups(tally, None) if each.uses_scores]
    if standings.measure not in measures and (standings.measure.uses_scores or not tally.unpredicted):
        measures.append(standings.measure)
    return {each: best for each in measures if (best := winners(by_model(tally, each), each))}


@rule
def metrics_disagree(standings: Standings) -> Iterator[Finding]:
    won = contests(standings)
    if won and not set.intersection(*map(set, won.values())):
        camps: dict[str, list[str]] = {}
        for each, best in won.items():
            camps.setdefault(best[0], []).append(title(each))
        sides = say("list").join(
            say("finding.metrics_disagree.side", model=model, titles=titles)
            for model, titles in camps.items()
        )
        winning = {each.name: best[0] for each, best in won.items()}
        yield _finding("metrics_disagree", "info", words={"sides": sides}, winners=winning)


@rule
def imbalanced(standings: Standings) -> Iterator[Finding]:
    tally = standings.logged
    profile = profiles(tally)[standings.most_accurate or standings.leader]
    if profile.is_imbalanced:
        yield _finding(
            "imbalanced",
            "info",
            label=tally.label(profile.commonest.code),
            majority_share=profile.majority_accuracy,
            rarest=tally.label(profile.rarest.code),
            rarest_share=profile.rarest.support / profile.total,
        )
