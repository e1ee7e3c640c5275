"""Every default metric with its confidence interval."""

from evalframe.decisions.leaderboard import winners
from evalframe.language import formatted, say
from evalframe.language.columns import Quantity
from evalframe.metrics.measures import for_groups
from evalframe.metrics.tables import by_model
from evalframe.reporting.blocks import Block, Cell, Column, Row, Section, Table
from evalframe.reporting.sections.accuracy import rewards
from evalframe.reporting.subject import Subject, columns, left_out, sentences
from evalframe.stats.answers import Estimate
from evalframe.stats.evidence import evidence_of

_MOST_COLUMNS = 4
_CLINICAL = ("npv", "lr_positive", "lr_negative", "youden")
_LEFT_OUT = ("majority_accuracy", "macro_recall")
"""One is about the log, not a model; the other all but repeats balanced accuracy."""


def _interval_cell(estimate: Estimate, among: list[float | None], strong: bool) -> Cell:
    return Cell(quantity=Quantity("v", estimate.value, estimate.bounds, among), strong=strong)


def section(subject: Subject) -> Section | None:
    """Tabulate the default metrics of the leading models, with confidence intervals."""
    tally, by, models = subject.tally, subject.leaderboard.measure, subject.shown(_MOST_COLUMNS)
    measures = [each for each in for_groups(tally, None) if each.name not in _LEFT_OUT]
    if subject.is_clinical and tally.positive is not None:
        measures += for_groups(tally, _CLINICAL)
    measures = list(
        dict.fromkeys(by if each.name == by.metric.same_as and not by.average else each for each in measures)
    )
    if by not in measures:
        measures.append(by)
    if len(measures) < 2:
        return None
    # A model that logged only scores is shown at the cut-off chosen for it.
    tally = subject.leaderboard.tally if tally.unpredicted else tally
    found = evidence_of(tally).only(models).intervals(measures)
    rows: dict[str, list[Row]] = {"all": [], "class": []}
    won, alone = 0, len(models) == 1
    for each in measures:
        best = winners(by_model(tally, each), each) if len(subject.order) > 1 else []
        won += subject.leader.model in best
        among = [found[(model,), each.name].value for model in models]
        values = [_interval_cell(found[(model,), each.name], among, model in best) for model in models]
        scope = "class" if each.is_of_one_class and tally.positive is not None else "all"
        meaning = [Cell(rewards(each))] if alone else []
        rows[scope].append(Row([Cell(formatted(each.title, "Text")), *meaning, *values]))
    headings = [
        *columns("metric"),
        *([Column(say("column.rewards"), "words")] if alone else []),
        *(Column(formatted(model, "name"), color=subject.color(model)) for model in models),
    ]
    moved = bool(subject.leaderboard.moved)
    note = sentences(
        say("metrics.note"),
        say("metrics.seeds") if any(each.repeat_variances for each in found.values()) else "",
        say("metrics.heavy_weights") if any(each.heavy_weights for each in found.values()) else "",
        say("metrics.seen_classes")
        if len(subject.leader.profile.classes) > 2 and subject.found("few_examples")
        else "",
        say("metrics.unpicked") if len(subject.leaderboard.rivals) > 1 else "",
        say("metrics.bold") if len(models) > 1 else "",
        say("metrics.chosen" if subject.tally.unpredicted else "as_logged") if moved else "",
        left_out(len(subject.order), len(models), "models"),
    )
    blocks: list[Block] = [
        Table(
            say(f"metrics.table.{'classes' if scope == 'all' else scope}", label=tally.positive),
            headings,
            part,
            note if scope == "all" else "",
        )
        for scope, part in rows.items()
        if part
    ]
    own = found[(subject.leader.model,), by.name]
    form = "many" if len(subject.order) > 1 else "one" if own.lower is not None else "bare"
    form = "apart" if subject.judgement.kind == "not_comparable" else form
    words: dict[str, object] = {"metric": by.title, "value": own.value, "low": own.lower, "high": own.upper}
    words |= {"when": say("metrics.when_logged") if moved and not subject.tally.unpredicted else ""}
    heading = say(f"metrics.heading.{form}", model=subject.leader.model, won=won, all=len(measures), **words)
    return Section(say("metrics.topic"), heading, blocks)
