"""Page 1's words. They stand alone, for a reader who will decide from them."""

from collections.abc import Mapping
from dataclasses import replace

from evalframe.decisions.findings import doubts
from evalframe.decisions.focus import DOMINANT_SHARE, all_but_commonest
from evalframe.decisions.profile import confusions, profiles, unit_of
from evalframe.decisions.trade_off import break_even
from evalframe.language import say
from evalframe.language.locale import current
from evalframe.language.shortening import shorten
from evalframe.metrics.measures import measure
from evalframe.reporting.blocks import Front, Paragraph, Table
from evalframe.reporting.sections import front_figures, prevalence, strata, tagging
from evalframe.reporting.sections.next_step import next_step
from evalframe.reporting.subject import Entry, Subject, remarks, sentences, share_span
from evalframe.stats.answers import Estimate
from evalframe.stats.evidence import evidence_of
from evalframe.tasks.single_label.task import SingleLabel
from evalframe.tasks.task import DISTANCES, only_for

_FEW_CASES = 300
_WARNINGS = (
    "different_test_sets",
    "rows_dropped",
    "answers_outside_classes",
    "tags_invented",
    "labels_look_alike",
)
_MOST_WARNINGS = 3
_LONGEST_NAME = 100


def front_page(subject: Subject, is_alarmed: bool) -> Front:
    """Write page 1. `is_alarmed` says that a job's gates or checks of the data did not pass."""
    if subject.tally.unlabelled is not None:
        return strata.front_page_without_counts(subject, is_alarmed)
    points = {
        "consequence": sentences(_consequence(subject), _steps_off(subject), abstentions(subject)),
        "hamming": tagging.lesson(subject),
        "accuracy" if subject.accuracy_misleads else "fair": _accuracy(subject),
        "prevalence": prevalence.warning(subject),
        "confidence": sentences(*map(say, subject.judgement.reasons), plausible_range(subject)),
        "assumptions": sentences(
            _ranking(subject),
            _break_even(subject),
            strata.assumption(subject),
            _cutoff_risk(subject),
            full_name(subject),
        ),
    }
    figures = front_figures.chart(subject), front_figures.table(subject)
    return composed(subject, is_alarmed, _headline(subject), points, *figures)


def composed(
    subject: Subject,
    is_alarmed: bool,
    headline: str,
    points: Mapping[str, str | None],
    chart: Table,
    table: Table,
) -> Front:
    """Put page 1 together from the parts that depend on the task, and those that do not."""
    trend = sentences(*(each.message for each in subject.found("trend")[:1]))
    points = {**points, "trend": trend, "weak": _weak_slice(subject, subject.judgement.contenders)}
    paragraphs = [Paragraph(text, say(f"front.lead.{name}")) for name, text in points.items() if text]
    if warnings := _warnings(subject):
        paragraphs.append(Paragraph(warnings, say("front.lead.warnings"), "alert"))
    hints = subject.tally.raw.origin.hints.items()
    return Front(
        headline,
        _scope(subject),
        paragraphs,
        chart,
        table,
        [Paragraph(say(f"front.hint.{role}", column=column), style="note") for role, column in hints],
        next_step(subject, is_alarmed),
    )


def about_gates(front: Front, subject: Subject, gates: Table) -> Front:
    """Turn page 1 to a job's failed gates. Of its points, only those that may explain a failure stay."""
    weak = [Paragraph(text, say("front.lead.weak")) for text in [_weak_slice(subject, subject.order)] if text]
    points = [*weak, *(each for each in front.points if each.style == "alert")]
    step = replace(front.next_step, text=say("next.failed"))
    return replace(
        front,
        headline=say("front.failed"),
        points=points,
        chart=front.table,
        table=gates,
        hints=[],
        next_step=step,
    )


def _headline(subject: Subject) -> str:
    profile, focus = subject.leader.profile, subject.focus
    if not _describes_alone(subject):
        return say(subject.judgement.headline)
    form = {"worst": ".classes" if profile.accuracy < 1 else ".perfect", "tags": ".tags"}.get(focus.kind, "")
    words = {"labels": focus.labels, "accuracy": profile.accuracy, "total": profile.total}
    if profile.n < profile.rows:
        form = {"": ".estimated", ".perfect": ".classes"}.get(form, form)
    return say(f"front.alone{form}", model=profile.model, **words, **focus.catch(profile).words)


def _describes_alone(subject: Subject) -> bool:
    """With one model there is nothing to choose, so the headline says what the model does."""
    return len(subject.order) == 1 and subject.judgement.recommends and not subject.leader.cutoff


def _scope(subject: Subject) -> str:
    tally, profile, focus, design = subject.tally, subject.leader.profile, subject.focus, subject.tally.design
    sizes = [each.rows for each in profiles(tally).values()]
    if len(sizes) == 1:
        form = "one"
    elif subject.found("different_test_sets"):
        form = "sizes" if min(sizes) < max(sizes) else "different"
    else:
        form = "each" if tally.joint is None else "same"
    unit = say(unit_of(tally, profile.rows))
    models = say(
        f"front.scope.{form}", models=len(sizes), n=profile.rows, low=min(sizes), high=max(sizes), unit=unit
    )
    cases = focus.catch(profile).cases
    words = {"cases": cases, "share": cases / (profile.total or 1), "labels": focus.labels}
    mix = {"worst": "classes", "tags": "tags"}.get(
        focus.kind, "estimated" if design.counts_rows else "weighted" if design.is_weighted else "share"
    )
    true_classes = {each.code for own in profiles(tally).values() for each in own.classes}
    return sentences(
        say(
            "front.scope.leader" if form in ("sizes", "different") and mix != "classes" else "front.scope",
            models=models,
            model=profile.model,
            mix=say(
                f"front.mix.{mix}",
                classes=len(profile.by_code if focus.kind == "tags" else true_classes),
                **words,
            ),
        ),
        say(
            "front.repeats" if profile.has_even_repeats else "front.repeats.uneven",
            repeats=profile.most_repeats,
        )
        if profile.most_repeats > 1
        else "",
        strata.labelled(subject),
        *map(say, design.notes()),
    )


def _consequence(subject: Subject) -> str:
    leader, focus = subject.leader, subject.focus
    if focus.kind == "worst":
        return sentences(right_answers(subject), weakest_class(leader, "front.weakest"))
    own = focus.catch(leader.profile)
    # A headline that recommends the leader has already named its cut-off.
    words = leader.words | ({"remark": ""} if subject.judgement.recommends else {})
    parts = [
        say(
            "front.catches.about" if leader.cutoff or strata.labelled(subject) else "front.catches",
            **words,
            **own.words,
        )
    ]
    if _describes_alone(subject) and own.caught and focus.kind != "rare":
        parts = [say("front.errors", right=own.caught / (own.caught + own.false_alarms), **own.words)]
    for rival in map(subject.as_ranked, subject.order[1:2]):
        words = {"model": rival.model, "remark": remarks(leader, rival)[1]}
        parts.append(say("front.rival", **words, **focus.catch(rival.profile).words))
    weakest = (
        "" if subject.task.is_binary(len(leader.profile.classes)) else weakest_class(leader, "front.weakest")
    )
    text = say("clauses").join(parts) + say("stop")
    is_elsewhere = subject.leaderboard.measure.operating_point and not leader.cutoff
    return sentences(say("front.at_logged", text=text) if is_elsewhere else text, weakest)


def _steps_off(subject: Subject) -> str:
    leader = subject.leader
    if (
        subject.leaderboard.measure.sums != DISTANCES
        or (errors := confusions(leader.tally, leader.model)).is_empty()
    ):
        return ""
    near = errors.filter(leader.tally.steps == 1)["mass"].sum()
    return say("front.steps", near=near, far=float(errors["mass"].sum()) - float(near))


def abstentions(subject: Subject) -> str:
    """Say how often the leader gives no answer, if it ever does."""
    profile = subject.leader.profile
    silent = sum(each.abstained for each in profile.classes)
    return (
        say("front.silent", model=profile.model, silent=silent, share=silent / profile.total)
        if silent
        else ""
    )


def right_answers(subject: Subject) -> str:
    """Say how many cases the leader and the runner-up get right."""
    parts = [
        say(key, model=entry.model, correct=entry.profile.correct, total=entry.profile.total)
        for key, entry in zip(
            ("front.right", "front.right.rival"), map(subject.as_ranked, subject.order), strict=False
        )
    ]
    return say("clauses").join(parts) + say("stop")


def weakest_class(entry: Entry, key: str) -> str:
    """The class found least often, and what it is taken for; empty for a model without errors."""
    worst = entry.profile.worst_first[0]
    words = {"label": entry.tally.label(worst.code), "caught": worst.tp, "cases": worst.support}
    if (others := entry.taken_for) is None:
        return ""
    return say(key if others else f"{key}.silent", **entry.words, **words, others=others)


@only_for(SingleLabel)
def _accuracy(subject: Subject) -> str:
    entry, several = subject.most_accurate, len(subject.order) > 1
    profile, tally = entry.profile, subject.tally
    if len(profile.classes) < 2 or not profile.total:
        return ""
    words = {
        **entry.words,
        "accuracy": profile.accuracy,
        "guess": profile.majority_accuracy,
        "label": tally.label(profile.commonest.code),
        "metric": subject.leaderboard.title,
        "leader": subject.leader.model,
        "own": subject.leaderboard.remarks(subject.leader.model)[0],
        "when": _at_cutoff(subject, entry),
        "whose": say("remark", text=whose) if (whose := subject.whose_cases(entry.model)) else "",
    }
    who = say("front.accurate.many" if several else "front.accurate.one", **words)
    if not subject.found("imbalanced"):
        ties = subject.leaderboard.values[entry.model] == subject.leaderboard.values[subject.leader.model]
        misranks = subject.accuracy_misleads or not ties
        form = "misranks" if misranks else "many" if several else "one"
        if form != "misranks" and profile.majority_accuracy > DOMINANT_SHARE:
            form = "tilted"
        return say(f"front.balanced.{form}", who=who, **words)

    rare = subject.focus
    if rare.kind != "class" or rare.code == profile.commonest.code:
        rare = all_but_commonest(tally, profile)
    catch, never = rare.catch(profile), [tally.label(each.code) for each in profile.never_found]
    if never:
        fault = say("front.fault.never", labels=never)
    elif rare == subject.focus and catch.missed:
        fault = say("front.fault.misses", **catch.words)
    else:
        rest = all_but_commonest(tally, profile).catch(profile)
        fault = say(
            "front.fault.leans", common=profile.commonest.recall, rest=rest.caught / rest.cases, **words
        )
    fault = say("front.fault.no_better", fault=fault) if profile.no_better_than_majority else fault
    return sentences(
        say("front.guess", labels=rare.labels, **words),
        say("front.fault", who=who, fault=fault),
        _price_of_leader(subject),
    )


def _at_cutoff(subject: Subject, entry: Entry) -> str:
    if entry.cutoff:
        return say("front.at_cutoff", cut=entry.cutoff.short)
    return say("metrics.when_logged") if subject.leaderboard.moved else ""


def _price_of_leader(subject: Subject) -> str:
    """No metric is a cure: say what the leader gives up."""
    leader, accurate = subject.leader, subject.most_accurate
    ours, theirs = (subject.focus.catch(entry.profile).false_alarms for entry in (leader, accurate))
    is_moot = subject.leaderboard.criteria.miss_cost or subject.judgement.kind == "not_comparable"
    if is_moot or not subject.found("accuracy_misranks"):
        return ""
    form = ".pays" if ours > theirs and subject.focus.kind != "worst" else ""
    remark, other = remarks(leader, accurate)
    # A metric of scores prefers a model at any cut-off.
    remark = remark if form or not subject.leaderboard.measure.uses_scores else ""
    words = {"model": leader.model, "remark": remark, "other": other, "ours": ours, "theirs": theirs}
    return say(f"front.prefers{form}", metric=subject.leaderboard.title, **words)


def plausible_range(subject: Subject) -> str:
    """What to expect of the leader on new cases."""
    leader, focus, leaderboard = subject.leader, subject.focus, subject.leaderboard
    if leaderboard.measure.operating_point:
        # The range would be of the logged cut-off, beside a figure for another.
        return ""
    field, classes = [leader.model, *leaderboard.rivals], focus.codes(leader.profile)
    evidence, form = evidence_of(leader.tally, leaderboard.look), "range"
    if focus.kind == "tags":
        found: Estimate | None = evidence.leader_estimate(field, leaderboard.measure, measure("micro_recall"))
    else:
        found = evidence.leader_hit_rate(field, leaderboard.measure, classes)
    if not (span := found and share_span(found)):
        return ""
    cases = round(evidence.cases(leader.model, classes))
    if len(field) > 2:
        form = "range.picked"
    elif (
        cases < _FEW_CASES
        and focus.kind != "tags"
        and leader.tally.design.unit == "row"
        and not leader.tally.strata
    ):
        form = "range.few" if focus.kind == "worst" else "range.few_to_catch"
    rate = say("front.rate.accuracy" if focus.kind == "worst" else "front.rate.catch")
    return say(f"front.{form}", cases=cases, models=len(subject.order), rate=rate, span=span, **leader.words)


def full_name(subject: Subject) -> str:
    """Page 1 is often read without the key to the short names."""
    model, locale = subject.leader.model, current()
    if model in locale.names or locale.models.get(model, model) == model:
        return ""
    return say("front.full_name", model=model, name=shorten(model, _LONGEST_NAME))


def _ranking(subject: Subject) -> str:
    leaderboard, by = subject.leaderboard, subject.leaderboard.measure
    if leaderboard.criteria.miss_cost:
        return say("front.cost", cost=leaderboard.criteria.miss_cost)
    words = {"metric": by.title, "meaning": by.words("meaning"), "label": subject.tally.positive}
    scope = by.average or ("class" if by.is_of_one_class and subject.tally.positive is not None else "all")
    return say("front.ranked", **words, scope=say(f"front.ranked.{scope}", **words))


def _break_even(subject: Subject) -> str:
    if subject.leaderboard.criteria.miss_cost or subject.focus.kind == "worst" or len(subject.order) < 2:
        return ""
    if (
        subject.judgement.kind in ("not_comparable", "equivalent")
        or not subject.leaderboard.rivals
        or subject.leaderboard.is_on_shared_cases
    ):
        return ""
    leader, rival = subject.leader, subject.most_accurate
    if rival.model == leader.model:
        rival = subject.as_ranked(subject.order[1])
    if not (found := break_even(*(subject.focus.catch(entry.profile) for entry in (leader, rival)))):
        return ""
    own, remark = remarks(leader, rival)
    words = {"model": leader.model, "rival": rival.model, "own": own, "remark": remark}
    return say(f"front.break_even.{found.kind}", cost=found.cost, **words)


def _cutoff_risk(subject: Subject) -> str:
    leader, moved = subject.leader, subject.leaderboard.moved
    logged, parts = subject.as_logged(leader.model), []
    if leader.cutoff and leader.cutoff.logged:
        parts.append(say("front.logged", model=leader.model, **subject.focus.catch(logged.profile).words))
    if other := subject.leaderboard.logged_leader:
        parts.append(say("verdict.logged_leader", model=other))
    if any(not cutoff.held_out for cutoff in moved.values()):
        parts.append(say("cutoff.optimistic"))
    if (
        (subject.leaderboard.criteria.tune is False or subject.task.refusal("tune"))
        and subject.tally.scored
        and not moved
    ):
        parts.append(say("cutoff.fixed"))
    if subject.tally.settings.score_bins:
        parts.append(say("front.approximate"))
    return sentences(*parts)


def _warnings(subject: Subject) -> str:
    """Every allowed doubt, and the first finding of each other kind that puts the figures in question."""
    leader = subject.leader
    messages = [finding.message for code in _WARNINGS for finding in subject.found(code)[:1]]
    never = [subject.tally.label(each.code) for each in leader.profile.never_found]
    if len(never) > 1 and not (subject.found("imbalanced") and leader == subject.most_accurate):
        messages.insert(0, say("front.never", model=leader.model, labels=never))
    return sentences(
        *dict.fromkeys(say(each.phrase) for each in doubts(subject.tally)), *messages[:_MOST_WARNINGS]
    )


def _weak_slice(subject: Subject, models: list[str]) -> str:
    """The worst slice of the first of these models that has one."""
    found = (each for model in models for each in subject.found("weak_slice") if each.model == model)
    if not (worst := next(found, None)):
        return ""
    return (
        say("front.at_logged", text=worst.message)
        if worst.model in subject.leaderboard.moved
        else worst.message
    )
