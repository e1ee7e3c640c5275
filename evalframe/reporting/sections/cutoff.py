"""Where to cut each model's score, and what each choice would catch."""

import math

from evalframe.language import formatted, say
from evalframe.metrics.ranking import rankings
from evalframe.reporting.blocks import Cell, Column, Paragraph, Row, Section, Table, paired
from evalframe.reporting.sections import curves
from evalframe.reporting.subject import Subject, cells, columns, left_out, sentences
from evalframe.stats.evidence import Confusion, Cutoff, Floor, Goal, evidence_of
from evalframe.tasks.single_label.task import SingleLabel
from evalframe.tasks.task import only_for

_MOST_MODELS = 4
_TARGET = 0.9


@only_for(SingleLabel)
def section(subject: Subject) -> Section | None:
    """Show the choices of cut-off and the curves, if the positive class has a score."""
    tally, leaderboard, leader = subject.tally, subject.leaderboard, subject.leader.model
    code, models = tally.positive_code, subject.shown(_MOST_MODELS)
    if code is None or code not in tally.scored:
        return None
    every = {model: by_class[code] for (model,), by_class in rankings(tally, ["model"])}
    ranked = {
        model: every[model]
        for model in models
        if every[model].positives.total and every[model].negatives.total
    }
    if leader not in ranked:
        return None
    evidence = evidence_of(tally if leaderboard.tunes or leaderboard.moved else tally.only(models))
    cutoffs = evidence.cutoffs(Goal(leaderboard.goal))
    own = cutoffs[leader]
    words = {"model": leader, "cut": own.short, "label": tally.positive, "metric": leaderboard.goal.title}
    words |= {"caught": own.tuned.tp, "cases": own.tuned.tp + own.tuned.fn, "false_alarms": own.tuned.fp}
    form = "kept" if leaderboard.tunes and not leaderboard.measure.uses_scores else "ranked"
    if leader in leaderboard.moved:
        form = "set" if not own.logged else "lowered" if own.is_lower else "raised"
        words |= {"was_caught": own.logged.tp, "was_false_alarms": own.logged.fp} if own.logged else {}
    if form != "kept" and not math.isfinite(math.inf if own.short is None else own.short):
        form = "none"
    text = sentences(
        say("cutoff.text", **words),
        say("cutoff.held_out" if own.held_out else "cutoff.optimistic"),
        say("cutoff.fixed") if evidence.can_retune and not (leaderboard.tunes or leaderboard.moved) else "",
        say("front.approximate") if tally.settings.score_bins else "",
    )
    plots = [
        curves.precision_recall(subject, ranked),
        curves.errors_by_cutoff(subject, ranked[leader], own),
        curves.roc(subject, ranked),
        *curves.calibration(subject, ranked),
    ]
    blocks = [Paragraph(text), _choices(subject, {model: cutoffs[model] for model in ranked}), *paired(plots)]
    return Section(say("cutoff.topic"), say(f"cutoff.heading.{form}", **words), blocks)


def _choices(subject: Subject, cutoffs: dict[str, Cutoff]) -> Table:
    rows = []
    for model, cutoff in cutoffs.items():
        moved = model in subject.leaderboard.moved
        choices: list[tuple[str, str, Confusion | None, bool]] = []
        if cutoff.logged:
            choices.append((say("cutoff.logged"), _logged_rule(subject, model), cutoff.logged, not moved))
        choices.append((say("cutoff.best", metric=subject.leaderboard.goal.title), *_rule(cutoff), moved))
        if at_goal := subject.at_operating_point(model):
            choices.append((formatted(subject.leaderboard.measure.title, "Text"), *_rule(at_goal), False))
        if model == subject.leader.model:
            alone = evidence_of(subject.tally).only([model])
            for floor in (Floor("recall", _TARGET), Floor("precision", _TARGET)):
                found = alone.cutoffs(Goal(floor=floor))[model]
                # A few top scores can meet a target by luck, and then catch nothing on held-out folds.
                target = _rule(found) if found.tuned.tp else (say("cutoff.unreachable"), None)
                choices.append((say(f"cutoff.target.{floor.rate}", share=_TARGET), *target, False))
        for at, (goal_name, rule, counts, in_use) in enumerate(choices):
            name_cell = Cell(formatted(model, "name"), color=subject.color(model)) if at == 0 else Cell()
            figures = cells("n", (counts.tp, counts.fn, counts.fp) if counts else [None] * 3)
            rows.append(Row([name_cell, Cell(goal_name, rule), *figures], "strong" if in_use else "muted"))
    headings = [*columns("model"), Column(say("column.cutoff"), "words")]
    headings += columns("model", "caught", "missed", "false_alarms")[1:]
    note = sentences(
        say("cutoff.table.note"),
        say("cutoff.table.held_out") if any(each.held_out for each in cutoffs.values()) else "",
        left_out(len(subject.order), len(cutoffs), "models"),
    )
    return Table(say("cutoff.table"), headings, rows, note)


def _rule(cutoff: Cutoff) -> tuple[str, Confusion | None]:
    if cutoff.short is None:
        return say("cutoff.unreachable"), None
    return say(
        "cutoff.rule" if math.isfinite(cutoff.short) else "cutoff.nothing", cut=cutoff.short
    ), cutoff.tuned


def _logged_rule(subject: Subject, model: str) -> str:
    settings = subject.tally.settings
    if (cut := settings.threshold_of(model)) is None and settings.prediction != "cut":
        return ""
    return say("cutoff.rule", cut=0.5 if cut is None else cut)
