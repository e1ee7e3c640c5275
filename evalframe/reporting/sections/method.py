"""Each formula with this log's numbers in it, and where those numbers came from."""

import math
from collections.abc import Sequence
from pathlib import PurePath

import polars as pl

from evalframe.counts.settings import Settings
from evalframe.decisions.profile import ClassCounts, Profile
from evalframe.language import formatted, say
from evalframe.language.shortening import shorten
from evalframe.metrics.measures import Measure, for_groups, measure, or_defaults
from evalframe.metrics.tables import by_model, class_metric_table
from evalframe.reporting.blocks import Cell, Column, Paragraph, Row, Section, Table
from evalframe.reporting.subject import Subject, cells, columns, sentences
from evalframe.sources.exclusions import Exclusion
from evalframe.version import __version__

_OVERALL = ("accuracy", "majority_accuracy", "balanced_accuracy", "macro_f1")
_OF_A_CLASS = ("recall", "precision", "f1")
_OF_ABSTENTIONS = ("answered", "answered_accuracy")
_MOST_TERMS = 5
_COSTLY_EFFECT = 1.2


def section(subject: Subject) -> Section:
    """Work each formula through, and list the inputs."""
    blocks = [_formulas(subject), _inputs(subject)]
    names = "intervals.strata" if subject.tally.strata else "intervals", "undefined"
    notes = [Paragraph(say(f"method.{name}"), style="note") for name in names]
    return Section(say("method.topic"), say("method.heading"), [*blocks, *notes])


def inputs_alone(subject: Subject) -> Section:
    """List the inputs of a log that has no counts to work through."""
    return Section(say("method.topic"), say("method.heading.inputs"), [_inputs(subject)])


def _terms(values: Sequence[float | None]) -> str:
    shown = [formatted(value or 0.0, "v") for value in values[:_MOST_TERMS]]
    if len(values) > len(shown):
        shown.append(say("method.more", n=len(values) - len(shown)))
    return ", ".join(shown)


def _numbers(profile: Profile, code: int | None, is_micro: bool) -> dict[str, str]:
    """The fields of the registry's formulas; without a class, for all of them together."""
    every, total = profile.by_code.values(), profile.total
    own = ClassCounts(*map(sum, zip(*every, strict=True))) if code is None else profile.of(code)
    pairs = total * len(every) if code is None else total
    silent = sum(each.abstained for each in every)
    numbers = {
        "tp": own.tp,
        "fp": own.fp,
        "fn": own.support - own.tp,
        "tn": max(pairs - own.support - own.fp, 0),
        "correct": profile.correct,
        "total": pairs if is_micro else total,
        "answered": sum(each.tp + each.fp for each in every),
        "wrong": profile.wrong,
        "decisions": profile.decisions,
        "commonest": profile.majority,
        "chance": sum(each.support * (each.tp + each.fp) for each in every),
        "truth_spread": sum(each.support * (total - each.support) for each in every),
        "prediction_spread": sum((each.tp + each.fp) * (total - each.tp - each.fp) for each in every)
        + silent * (total - silent),
    }
    spelled = {
        name: formatted(value, "n") if value < 1e12 else f"{value:.6g}" for name, value in numbers.items()
    }
    return spelled | {"recalls": _terms([each.recall for each in sorted(profile.classes) if each.support])}


def _formulas(subject: Subject) -> Table:
    leader, by = subject.leader, subject.leaderboard.measure
    tally, profile = leader.tally.only([leader.model]), leader.profile
    code = subject.focus.code if subject.focus.kind != "rare" else profile.worst_first[0].code
    scored = [each for each in for_groups(tally, None) if each.uses_scores]
    of_focus = [measure(name) for name in _OF_A_CLASS if name != by.metric.same_as and tally.task.has_classes]
    overall = or_defaults(tally, _OVERALL)
    of_abstentions = map(measure, _OF_ABSTENTIONS if tally.settings.may_abstain else ())
    rows = []
    for each in dict.fromkeys([*of_focus, *overall, *of_abstentions, *scored, by]):
        own = code if each in of_focus or tally.positive_code is None else tally.positive_code
        is_summed = bool(tally.task.one_vs_rest) and not each.is_of_one_class
        formula, value = (
            say(
                each.words(
                    "formula", **_numbers(profile, None if is_summed else own, each.average == "micro")
                )
            ),
            None,
        )
        if each in of_focus:
            value = class_metric_table(tally, ["model"], [each]).filter(label=code)[each.name].first()
        else:
            value = by_model(subject.tally if each.uses_scores else leader.tally, each)[leader.model]
        if each.average and not (each.average == "micro" and is_summed and not each.uses_scores):
            per_class = class_metric_table(tally, ["model"], [Measure(each.metric.name, each.metric)])
            values = (
                per_class.filter(pl.col("support") > 0)
                if each.uses_scores or each.true_classes_only
                else per_class
            )
            formula = say(f"method.{each.average}", terms=_terms(values[each.metric.name].to_list()))
        of = say("metrics.of", label=tally.label(own)) if each.is_of_one_class and own >= 0 else ""
        rows.append(Row([Cell(formatted(each.title, "Text"), of), Cell(formula), *cells("v", [value])]))
    headings = [*columns("metric"), Column(say("column.formula"), "words"), Column(say("column.value"))]
    return Table(say("method.formulas", **leader.words), headings, rows)


def _clusters(subject: Subject) -> str:
    """Say which column is the cluster, and how much wider it makes the interval."""
    tally, leaderboard, leader = subject.tally, subject.leaderboard, subject.leader.model
    if not tally.design.cluster:
        return say("method.clusters.periods" if tally.design.has_periods else "method.clusters.none")
    estimate = leaderboard.evidence.only([leader]).intervals([leaderboard.measure])[
        (leader,), leaderboard.measure.name
    ]
    effect = estimate.design_effect.at() / estimate.design_effect.repeats
    words = {"model": leader, "metric": leaderboard.measure.title, "wider": math.sqrt(effect)}
    cost = "method.clusters.cost" if effect >= _COSTLY_EFFECT else "method.clusters.no_cost"
    return sentences(
        say("method.clusters", column=tally.design.cluster),
        say("method.clusters.found") if tally.raw.origin.has_found_cluster else "",
        "" if estimate.lower is None else say(cost, **words),
    )


def _predictions(settings: Settings) -> str:
    if settings.prediction != "logged":
        return say(f"method.predictions.{settings.prediction}")
    return say("method.predictions.anew", models=list(settings.cut_models)) if settings.cut_models else ""


def _abstentions(settings: Settings) -> str:
    answers = [formatted(label, "label") for label in settings.abstain]
    if settings.missing:
        answers.append(say("method.abstentions.blank"))
    return say("method.abstentions", answers=answers) if answers else ""


def _joined_truth(subject: Subject) -> str:
    origin = subject.tally.raw.origin
    files = [shorten(PurePath(source).name, 60) for source in origin.truth_sources]
    source = [say("method.truth_source", first=files[0], more=len(files))] if files else []
    size = [say("method.truth_size", n=origin.truth_ids)] if origin.truth_ids else []
    return " ".join([*(finding.message for finding in subject.found("truth_joined")), *source, *size])


def _some(exclusion: Exclusion) -> str:
    names = [formatted(name, "quoted") for name in exclusion.names]
    return say("list").join([*names, "…"] if 0 < len(names) < exclusion.n else names)


def _inputs(subject: Subject) -> Table:
    tally = subject.tally
    origin, settings = tally.raw.origin, tally.settings
    # A forwarded report should not show the folders of the machine that made it.
    files = [shorten(PurePath(source).name, 60) for source in origin.sources]
    source = say("method.source.memory" if origin.columns else "method.source.matrix")
    if files:
        source = files[0] if origin.files == 1 else say("method.source.files", n=origin.files, first=files[0])
    given_as = {"period": "time"} | ({"prediction": "correct", "truth": ""} if settings.correct else {})
    used = [
        say("method.role", role=given_as.get(role, role), names=own)
        for role, own in origin.columns.items()
        if given_as.get(role, role)
    ]
    dropped = [finding.message for finding in subject.found("rows_dropped")]
    dropped = dropped or ([] if tally.unweighted else [say("method.none_dropped")])
    facts = {
        "source": source,
        "columns": say("list").join(used),
        "rows": " ".join(
            [
                say("method.counted", n=int(tally.all_rows.cells["n"].sum())),
                *dropped,
            ]
        ),
        "excluded": " ".join(
            say(f"method.excluded.{each.reason}", n=each.n, names=_some(each)) for each in origin.exclusions
        ),
        "truth": sentences(
            _joined_truth(subject), *(each.message for each in subject.found("truth_estimated"))
        ),
        "clusters": _clusters(subject),
        "abstentions": _abstentions(settings),
        "prevalence": sentences(*map(say, tally.design.notes("reweighted"))),
        "positive": "" if tally.positive is None else formatted(tally.positive, "label"),
        "predictions": _predictions(settings),
        "scores": say("method.logits") if origin.logit_models else "",
        "versions": f"evalframe {__version__}, Polars {pl.__version__}",
    }
    rows = [Row([Cell(say(f"method.fact.{name}")), Cell(text)]) for name, text in facts.items() if text]
    return Table(say("method.inputs"), [Column("", "name"), Column("", "words")], rows)
