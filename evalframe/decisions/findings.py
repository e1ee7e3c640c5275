"""One function for each kind of finding. `docs/accuracy.md` lists their codes and their evidence."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

import polars as pl

from evalframe.decisions import weaknesses
from evalframe.decisions.leaderboard import Leaderboard, on_true_classes, ranked, winners
from evalframe.decisions.profile import Profile, profiles
from evalframe.language.phrase import Phrase
from evalframe.metrics.measures import Measure, for_groups, measure, or_defaults
from evalframe.metrics.outcomes import class_table
from evalframe.metrics.tables import by_model, fold_keys
from evalframe.options import Label
from evalframe.stats.evidence import evidence_of
from evalframe.tasks.multilabel.task import MultiLabel
from evalframe.tasks.single_label.task import SingleLabel
from evalframe.tasks.tally import Tally
from evalframe.tasks.task import only_for

Severity = Literal["critical", "warning", "info"]
FEW_CASES = 30
_TRENDS_TESTED, _TREND_ALPHA = 3, 0.02
"""Long runs make the test liberal, so its level is under the 5% that it keeps in simulations."""
_COMMONLY_QUOTED = ("accuracy", "balanced_accuracy", "macro_f1", "weighted_f1", "mcc", "kappa")


@dataclass(frozen=True)
class Observation:
    """A finding, before its words are chosen."""

    code: str
    severity: Severity
    model: str | None
    label: Label | None
    group: dict[str, Any] | None
    evidence: dict[str, Any]
    phrase: Phrase


Rule = Callable[[Leaderboard], Iterator[Observation] | None]
RULES: dict[str, Rule] = {}


def rule(function: Rule) -> Rule:
    """Register a rule. Its name is its code; within a severity, earlier rules come first."""
    RULES[function.__name__] = function
    return function


def observe(leaderboard: Leaderboard) -> list[Observation]:
    """Run every rule, and sort the findings with the most serious first."""
    # While a stratum has no label, the counts are not those of the log.
    rules = RULES.values() if leaderboard.logged.unlabelled is None else (truth_estimated, truth_joined)
    found = [
        *doubts(leaderboard.logged),
        *(observation for each in rules for observation in each(leaderboard) or ()),
    ]
    return sorted(found, key=lambda each: get_args(Severity).index(each.severity))


def _observed(
    code: str,
    severity: Severity,
    model: str | None = None,
    label: Label | None = None,
    group: dict[str, Any] | None = None,
    words: dict[str, Any] | None = None,
    **evidence: Any,
) -> Observation:
    """`words` holds what only the message needs; its `form` picks a variant of the sentence."""
    values = {"model": model, "label": label, **evidence, **(words or {})}
    phrase = Phrase(".".join(["finding", code, *filter(None, [values.get("form")])]), **values)
    return Observation(code, severity, model, label, group, evidence, phrase)


def doubts(tally: Tally) -> Iterator[Observation]:
    """Each allowed doubt is a finding with its code, unless that code has a rule of its own."""
    for doubt in tally.doubts:
        if doubt.code not in RULES and not doubt.refusal:
            yield _observed(doubt.code, "warning", names=list(doubt.names))


def _predicting(leaderboard: Leaderboard) -> list[Profile]:
    """The profiles of the models that answer with classes."""
    tally = leaderboard.logged
    models = tally.models if tally.task.has_classes else ()
    return [profiles(tally)[model] for model in models if model not in tally.unpredicted]


@rule
@only_for(SingleLabel)
def no_better_than_majority(leaderboard: Leaderboard) -> Iterator[Observation]:
    """A model's accuracy is no higher than that of always answering the commonest class."""
    for profile in _predicting(leaderboard):
        if profile.no_better_than_majority:
            yield _observed(
                "no_better_than_majority",
                "critical",
                profile.model,
                leaderboard.logged.label(profile.commonest.code),
                accuracy=profile.accuracy,
                majority_accuracy=profile.majority_accuracy,
            )


@rule
@only_for(MultiLabel)
def no_better_than_no_tags(leaderboard: Leaderboard) -> Iterator[Observation]:
    """A model's Hamming loss is no lower than that of never giving a label."""
    for profile in _predicting(leaderboard):
        if profile.hamming_loss >= profile.tag_share:
            losses = {"hamming_loss": profile.hamming_loss, "without_tags": profile.tag_share}
            yield _observed("no_better_than_no_tags", "warning", profile.model, None, None, None, **losses)


@rule
@only_for(MultiLabel)
def tags_invented(leaderboard: Leaderboard) -> Iterator[Observation]:
    """A model often gives labels that no case has."""
    for profile in _predicting(leaderboard):
        if profile.invents_tags:
            invented = [each for each in profile.outside_answers if each.fp]
            labels, answers = (
                [leaderboard.logged.label(each.code) for each in invented],
                sum(each.fp for each in invented),
            )
            yield _observed(
                "tags_invented", "warning", profile.model, labels[0], labels=labels, answers=answers
            )


@rule
def tags_left_out(leaderboard: Leaderboard) -> Iterator[Observation]:
    """Some true labels are not judged, since the predictions have no column for them."""
    if left_out := leaderboard.logged.left_out:
        yield _observed("tags_left_out", "info", labels=list(left_out))


@rule
def class_never_found(leaderboard: Leaderboard) -> Iterator[Observation]:
    """A model has no true positive for a class."""
    for profile in _predicting(leaderboard):
        for each in profile.never_found:
            label = leaderboard.logged.label(each.code)
            yield _observed(
                "class_never_found", "critical", profile.model, label, support=each.support, n=each.n
            )


@rule
@only_for(SingleLabel)
def accuracy_misranks(leaderboard: Leaderboard) -> Iterator[Observation]:
    """The most accurate model is not the best by the ranking metric."""
    accurate, leader, values = leaderboard.most_accurate, leaderboard.leader, leaderboard.values
    best = winners(values, leaderboard.measure)
    if accurate is not None and leader in best and accurate not in best:
        remark, own = leaderboard.remarks(leader, accurate)
        when = Phrase("metrics.when_logged") if leaderboard.moved else ""
        yield _observed(
            "accuracy_misranks",
            "warning",
            accurate,
            words={"title": leaderboard.measure.title, "remark": remark, "own": own, "when": when},
            accuracy=profiles(leaderboard.logged)[accurate].accuracy,
            metric=leaderboard.measure.public_name,
            value=values[accurate],
            leader=leader,
            leader_value=values[leader],
        )


@rule
def different_test_sets(leaderboard: Leaderboard) -> Iterator[Observation]:
    """Models differ in their number of cases, their mix of classes or their ids."""
    tally = leaderboard.logged
    first, *others = (profiles(tally)[model] for model in tally.models)
    for other in others:
        same_mix = first.n == other.n and all(
            first.of(code).n == other.of(code).n
            and math.isclose(first.of(code).support, other.of(code).support)
            for code in first.by_code.keys() | other.by_code.keys()
        )
        paired = evidence_of(tally).shared_rows((first.model, other.model))
        if not same_mix or paired not in (None, first.n):
            form = "paired" if paired is not None else "size" if first.n != other.n else "mix"
            if first.repeats != other.repeats and first.n * other.repeats == other.n * first.repeats:
                form = "repeats"
            yield _observed(
                "different_test_sets",
                "warning",
                other.model,
                words={"form": form, "runs": other.repeats, "other_runs": first.repeats},
                n=other.n,
                other=first.model,
                other_n=first.n,
                paired=paired,
            )


@rule
@only_for(SingleLabel)
def answers_outside_classes(leaderboard: Leaderboard) -> Iterator[Observation]:
    """Predictions that are no true class change the order of the models by a macro average."""
    tally, by = leaderboard.logged, leaderboard.measure
    usual = measure(by.public_name if by.true_classes_only else "macro_f1")
    values, usual_values = (by_model(tally, each) for each in (on_true_classes(tally, usual), usual))
    order, usual_order = ranked(values, usual), ranked(usual_values, usual)
    strays = [each for each in _predicting(leaderboard) if each.outside_answers]
    if order == usual_order or not strays:
        return
    profile = max(strays, key=lambda each: usual_order.index(each.model) - order.index(each.model))
    labels = [tally.label(each.code) for each in profile.outside_answers]
    yield _observed(
        "answers_outside_classes",
        "warning",
        profile.model,
        labels[0],
        words={"title": usual.title},
        labels=labels,
        answers=sum(each.fp for each in profile.outside_answers),
        metric=usual.name,
        value=values[profile.model],
        summary_value=usual_values[profile.model],
    )


@rule
def rows_dropped(leaderboard: Leaderboard) -> Iterator[Observation]:
    """Rows were left out for a missing value."""
    counts = leaderboard.logged.raw
    if counts.dropped is not None:
        columns = dict(counts.dropped.group_by("column").agg(pl.col("n").sum()).sort("column").iter_rows())
        rows, kept = sum(columns.values()), int(counts.cells["n"].sum())
        words = {"names": list(columns), "share": rows / (rows + kept)}
        yield _observed("rows_dropped", "warning", words=words, rows=rows, kept=kept, columns=columns)


@rule
def labels_look_alike(leaderboard: Leaderboard) -> Iterator[Observation]:
    """Some classes differ only in case, accents or punctuation."""
    for family in leaderboard.logged.look_alikes:
        yield _observed("labels_look_alike", "warning", label=family[0], labels=family)


@rule
def better_threshold(leaderboard: Leaderboard) -> Iterator[Observation]:
    """Another cut-off is clearly better than a model's logged one."""
    tally = leaderboard.logged
    for model, cutoff in leaderboard.better.items():
        if cutoff.logged:
            yield _observed(
                "better_threshold",
                "warning",
                model,
                tally.positive,
                words={"cut": cutoff.short, "form": "held_out" if cutoff.held_out else "optimistic"},
                threshold=cutoff.threshold,
                metric=leaderboard.goal.public_name,
                held_out=cutoff.held_out,
                **cutoff.tuned._asdict(),
                **{f"logged_{name}": count for name, count in cutoff.logged._asdict().items()},
            )


@rule
def weak_slice(leaderboard: Leaderboard) -> Iterator[Observation]:
    """A model makes significantly more errors in a slice than on the same classes elsewhere."""
    tally = leaderboard.logged
    for weak in leaderboard.logged_evidence.weak_slices():
        kind, label = weaknesses.fault_of(tally, weak)
        repeats = profiles(tally)[weak.model].repeats
        words = {"slice": weaknesses.name_of(weak), "form": "all" if label is None else kind, "named": label}
        yield _observed(
            "weak_slice",
            "warning",
            weak.model,
            None if weak.outcome.label is None else tally.label(weak.outcome.label),
            weaknesses.group_of(weak),
            words,
            right=(weak.cases - weak.errors) / repeats,
            cases=weak.cases / repeats,
            rate=1 - weak.errors / weak.cases,
            elsewhere=1 - weak.expected / weak.cases,
            p_adjusted=weak.p_adjusted,
            kind=kind,
            errors=weak.errors / repeats,
            expected=weak.expected / repeats,
            where=weak.where,
        )


@rule
def trend(leaderboard: Leaderboard) -> Iterator[Observation]:
    """The ranking metric of one of the leading models rises or falls over the log's periods."""
    by, models = leaderboard.measure, leaderboard.order[:_TRENDS_TESTED]
    for model in models:
        found = leaderboard.evidence.trend(model, by)
        if found and found.p_value < _TREND_ALPHA / len(models) and found.before != found.after:
            words = {"form": "rises" if found.after > found.before else "falls", "title": by.title}
            yield _observed("trend", "warning", model, None, None, words, metric=by.name, **found._asdict())


@rule
def fold_missing_class(leaderboard: Leaderboard) -> Iterator[Observation]:
    """Some folds lack a class, which skews the means over folds."""
    tally = leaderboard.logged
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
        yield _observed(
            "fold_missing_class",
            "warning",
            None if models == len(tally.models) else model,
            tally.label(code),
            dict(zip(folds, first, strict=True)),
            missing_from=total - having,
            folds=total,
        )


@rule
def few_examples(leaderboard: Leaderboard) -> Iterator[Observation]:
    """Some classes have too few independent cases for their metrics to be precise."""
    tally = leaderboard.logged
    by_class = evidence_of(tally).cases_by_class(leaderboard.leader)
    few = sorted((cases, code) for code, cases in by_class.items() if 0 < round(cases, 1) < FEW_CASES)
    if few:
        cases, code = few[0]
        words: dict[str, Any] = {"form": "one" if len(few) == 1 else "many", "least": FEW_CASES}
        words["kind"] = (
            "" if tally.design.is_simple else Phrase("labelled" if tally.design.strata else "independent")
        )
        yield _observed(
            "few_examples",
            "warning",
            label=tally.label(code) if tally.task.has_classes else None,
            words=words,
            n=round(cases),
            classes=len(few),
        )


def winners_by_metric(leaderboard: Leaderboard) -> dict[Measure, list[str]]:
    """The best models, as logged, by each metric that people commonly quote."""
    tally = leaderboard.logged
    usual = or_defaults(tally, _COMMONLY_QUOTED)
    measures = (
        [] if tally.unpredicted else [on_true_classes(tally, each) for each in usual if not each.uses_scores]
    )
    measures += [each for each in for_groups(tally, None) if each.uses_scores]
    if leaderboard.measure not in measures and (leaderboard.measure.uses_scores or not tally.unpredicted):
        measures.append(leaderboard.measure)
    return {each: best for each in measures if (best := winners(by_model(tally, each), each))}


@rule
def metrics_disagree(leaderboard: Leaderboard) -> Iterator[Observation]:
    """No model is the best by all the commonly quoted metrics."""
    won = winners_by_metric(leaderboard)
    if won and not set.intersection(*map(set, won.values())):
        camps: dict[str, list[Phrase]] = {}
        for each, best in won.items():
            camps.setdefault(best[0], []).append(each.title)
        sides = [
            Phrase("finding.metrics_disagree.side", model=model, titles=titles)
            for model, titles in camps.items()
        ]
        winning = {each.public_name: best[0] for each, best in won.items()}
        yield _observed("metrics_disagree", "info", words={"sides": sides}, winners=winning)


@rule
def truth_estimated(leaderboard: Leaderboard) -> Iterator[Observation]:
    """Only some rows have a truth, and they stand for the rest."""
    return estimated_truth(leaderboard.logged)


def estimated_truth(tally: Tally) -> Iterator[Observation]:
    """The `truth_estimated` finding of a tally, for callers that rank no models."""
    if tally.unweighted:
        models = 1 if tally.joint is not None else len(tally.models)
        rows = round(sum(each.rows for each in tally.strata) / models)
        labelled = round(sum(each.labelled for each in tally.strata) / models)
        unknown = sum(each.rows for each in tally.design.unlabelled_strata) // models
        words = {"form": "partly" if unknown else "all"}
        yield _observed("truth_estimated", "info", words=words, rows=rows, labelled=labelled, unknown=unknown)


@rule
def truth_joined(leaderboard: Leaderboard) -> Iterator[Observation]:
    """The truth came from another table, which listed so many of the ids."""
    return joined_truth(leaderboard.logged)


def joined_truth(tally: Tally) -> Iterator[Observation]:
    """The `truth_joined` finding of a tally, for callers that rank no models."""
    counts = tally.raw
    if counts.joined is not None:
        matched, unlisted = (int(counts.joined.filter(listed=side)["n"].sum()) for side in (True, False))
        default = counts.origin.truth_default
        defaulted = 0 if default is None else unlisted
        words = {
            "form": ("untagged" if tally.task.means_no_label(default) else "defaulted")
            if defaulted
            else ("estimated" if tally.unweighted else "unmatched")
            if unlisted
            else "all",
            "n": matched + unlisted,
        }
        yield _observed(
            "truth_joined",
            "info",
            label=default,
            words=words,
            matched=matched,
            defaulted=defaulted,
            unmatched=unlisted - defaulted,
        )


@rule
@only_for(SingleLabel)
def imbalanced(leaderboard: Leaderboard) -> Iterator[Observation]:
    """The commonest class is several times the size of the rarest."""
    tally = leaderboard.logged
    profile = profiles(tally)[leaderboard.most_accurate or leaderboard.leader]
    if profile.is_imbalanced:
        yield _observed(
            "imbalanced",
            "info",
            label=tally.label(profile.commonest.code),
            majority_share=profile.majority_accuracy,
            rarest=tally.label(profile.rarest.code),
            rarest_share=profile.rarest.support / profile.total,
        )
