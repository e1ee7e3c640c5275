"""Is the lead real?"""

from evalframe.decisions.pairwise import Duel
from evalframe.language import formatted, say
from evalframe.reporting.blocks import Cell, Column, Paragraph, Row, Section, Table
from evalframe.reporting.scales import Scale
from evalframe.reporting.subject import Subject, columns, left_out, sentences
from evalframe.stats.answers import Difference, method_of

_MOST_RIVALS = 5


def section(subject: Subject) -> Section | None:
    duels, by = subject.judgement.duels, subject.standings.measure
    if not any(duel.test.value is not None for duel in duels):
        return None
    blocked = next((duel for duel in duels if duel.obstacle), None)
    open_duel = blocked or next((duel for duel in duels if not duel.won), None)
    doubted = next((duel for duel in duels if duel.unconfirmed), None)
    form = "not_comparable" if blocked else "chance" if open_duel else "unconfirmed" if doubted else "real"
    if subject.judgement.kind in ("equivalent", "too_few", "no_skill"):
        form = subject.judgement.kind
    decisive = open_duel or doubted or duels[0]
    words: dict[str, object] = {"model": subject.leader.model, "rival": decisive.rival, "metric": by.title}
    words["margin"] = subject.standings.criteria.margin
    shown = (
        duels[:_MOST_RIVALS] if decisive in duels[:_MOST_RIVALS] else [*duels[: _MOST_RIVALS - 1], decisive]
    )
    text = sentences(
        say("lead.text." + ("higher" if by.sign > 0 else "lower"), **words),
        say("lead.holm", rivals=len(duels)) if len(duels) > 1 else "",
        _why_not_paired(subject),
        say("lead.by_cutoff", **words) if decisive.both_tuned else "",
        say("lead.not_comparable") if blocked else "",
        say("lead.seeds") if decisive.test.seeds else "",
    )
    if guess := subject.judgement.unbeaten_guess:
        words["metric"] = guess.measure.title
    return Section(
        say("lead.topic"), say(f"lead.heading.{form}", **words), [Paragraph(text), _tests(subject, shown)]
    )


def _why_not_paired(subject: Subject) -> str:
    if subject.judgement.duels[0].test.basis.footing in ("paired", "none"):
        return ""
    if subject.tally.joint is None and not subject.tally.raw.pairs_dropped:
        return say("lead.no_ids")
    return say("lead.not_paired")


def _tested_on(subject: Subject, rival: str, test: Difference) -> str:
    if test.basis.footing != "folds":
        unit = say("front.predictions" if subject.leader.profile.repeats > 1 else "front.cases", n=test.n)
        return say(f"lead.basis.{test.basis.footing}", n=test.n, unit=unit)
    standings = subject.standings
    won, folds = standings.evidence.folds_won((standings.leader, rival), standings.measure)
    return say("lead.basis.folds", won=won, folds=folds)


def _tests(subject: Subject, duels: list[Duel]) -> Table:
    tests = []
    for duel in duels:
        tests.append((duel, duel.test))
        if duel.on_folds and duel.on_folds.basis is not duel.test.basis:
            tests.append((duel, duel.on_folds))
    scale = Scale.around([0, *(value for _, test in tests for value in (test.value, *test.bounds))])
    rows = []
    for duel, test in tests:
        rival, first = subject.as_ranked(duel.rival), test is duel.test
        span = "" if test.lower is None else say("span", low=test.lower, high=test.upper)
        adjusted = say("lead.adjusted", p=duel.p_adjusted) if first and len(subject.order) > 2 else ""
        row = [
            rival.cell if first else Cell(),
            Cell(_tested_on(subject, duel.rival, test)),
            scale.dots(rival.color, test.value, test.bounds, rule=0),
            Cell(formatted(test.value, "+v"), span),
            Cell(formatted(test.p_value, "p"), adjusted),
        ]
        rows.append(Row(row, "plain" if first else "muted"))
    headings = [*columns("against"), Column(say("column.evidence"), "words"), scale.column()]
    headings += columns("against", "difference", "p")[1:]
    methods = say("list").join(
        dict.fromkeys(say(method_of(test, subject.tally.settings.cluster)) for _, test in tests)
    )
    note = sentences(
        say("lead.methods", methods=methods), left_out(len(subject.order) - 1, len(duels), "models")
    )
    return Table(
        say("lead.chart", metric=subject.standings.measure.title, **subject.leader.words),
        headings,
        rows,
        note,
        "lead",
    )
