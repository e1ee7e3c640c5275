"""Is the lead real?"""

from evalframe.findings.profile import title
from evalframe.findings.verdict import Duel
from evalframe.inference.formulas import Test
from evalframe.language import formatted, say
from evalframe.reporting.blocks import Cell, Column, Paragraph, Row, Section, Table
from evalframe.reporting.scales import Scale
from evalframe.reporting.subject import Subject, columns, left_out, sentences

_MOST_RIVALS = 5


def section(subject: Subject) -> Section | None:
    duels, by = subject.judgement.duels, subject.standings.measure
    if not any(duel.test.difference is not None for duel in duels):
        return None
    open_duel = next((duel for duel in duels if not duel.won), None)
    doubted = next((duel for duel in duels if duel.unconfirmed), None)
    form = "chance" if open_duel else "unconfirmed" if doubted else "real"
    decisive = open_duel or doubted or duels[0]
    words = {"model": subject.leader.model, "rival": decisive.rival, "metric": title(by)}
    shown = (
        duels[:_MOST_RIVALS] if decisive in duels[:_MOST_RIVALS] else [*duels[: _MOST_RIVALS - 1], decisive]
    )
    text = sentences(
        say("lead.text." + ("higher" if by.sign > 0 else "lower"), **words),
        say("lead.holm", rivals=len(duels)) if len(duels) > 1 else "",
        _why_not_paired(subject),
        subject.judgement.reasons[0] if decisive.only_by_cutoff else "",
    )
    return Section(
        say("lead.topic"), say(f"lead.heading.{form}", **words), [Paragraph(text), _tests(subject, shown)]
    )


def _basis(test: Test) -> str:
    return next((word for word in ("unpaired", "paired", "none") if word in test.method), "folds")


def _why_not_paired(subject: Subject) -> str:
    if _basis(subject.judgement.duels[0].test) in ("paired", "none"):
        return ""
    if subject.tally.joint is None and not subject.tally.raw.pairs_dropped:
        return say("lead.no_ids")
    return say("lead.not_paired")


def _folds_won(subject: Subject, rival: str) -> str:
    by, comparer = subject.standings.measure, subject.judgement.comparer
    ours, theirs = (comparer.fold_values(model, by) for model in (subject.leader.model, rival))
    gaps = [
        own - other
        for fold, own in ours.items()
        if own is not None and (other := theirs.get(fold)) is not None
    ]
    return say("lead.basis.folds", won=sum(gap * by.sign > 1e-13 for gap in gaps), folds=len(gaps))


def _tests(subject: Subject, duels: list[Duel]) -> Table:
    tests = [(duel, test) for duel in duels for test in dict.fromkeys((duel.test, duel.on_folds)) if test]
    scale = Scale.around([0, *(value for _, test in tests for value in test[:3])])
    rows = []
    for duel, test in tests:
        rival, first = subject.as_ranked(duel.rival), test is duel.test
        basis = (
            _folds_won(subject, duel.rival)
            if _basis(test) == "folds"
            else say(f"lead.basis.{_basis(test)}", n=test.n)
        )
        span = "" if test.lower is None else say("span", low=test.lower, high=test.upper)
        adjusted = say("lead.adjusted", p=duel.p_adjusted) if first and len(subject.order) > 2 else ""
        row = [
            rival.cell if first else Cell(),
            Cell(basis),
            scale.dots(rival.color, test.difference, test[1:3], rule=0),
            Cell(formatted(test.difference, "+v"), span),
            Cell(formatted(test.p_value, "p"), adjusted),
        ]
        rows.append(Row(row, "plain" if first else "muted"))
    headings = [*columns("against"), Column(say("column.evidence"), "words"), scale.column()]
    headings += columns("against", "difference", "p")[1:]
    methods = say("list").join(dict.fromkeys(test.method for _, test in tests))
    note = sentences(
        say("lead.methods", methods=methods), left_out(len(subject.order) - 1, len(duels), "models")
    )
    return Table(
        say("lead.chart", metric=title(subject.standings.measure), **subject.leader.words),
        headings,
        rows,
        note,
    )
