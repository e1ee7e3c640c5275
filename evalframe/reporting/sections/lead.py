"""Is the lead real?"""

from evalframe.decisions.pairwise import PairwiseTest
from evalframe.decisions.profile import unit_of
from evalframe.language import formatted, say
from evalframe.language.columns import Quantity
from evalframe.reporting.blocks import Cell, Column, Paragraph, Row, Section, Table
from evalframe.reporting.scales import Scale
from evalframe.reporting.subject import Subject, columns, left_out, sentences
from evalframe.stats.answers import Difference, method_of

_MOST_RIVALS = 5


def section(subject: Subject) -> Section | None:
    """Show the tests of the leader against its rivals, if it has any."""
    pairwise_tests, by = subject.judgement.pairwise_tests, subject.leaderboard.measure
    if not any(pairwise.test.value is not None for pairwise in pairwise_tests):
        return None
    blocked = next((pairwise for pairwise in pairwise_tests if pairwise.confound), None)
    undecided = blocked or next((pairwise for pairwise in pairwise_tests if not pairwise.won), None)
    doubted = next((pairwise for pairwise in pairwise_tests if pairwise.unconfirmed), None)
    form = "not_comparable" if blocked else "chance" if undecided else "unconfirmed" if doubted else "real"
    if subject.judgement.kind in ("equivalent", "too_few", "no_skill"):
        form = subject.judgement.kind
    decisive = undecided or doubted or pairwise_tests[0]
    words: dict[str, object] = {"model": subject.leader.model, "rival": decisive.rival, "metric": by.title}
    words["margin"] = subject.leaderboard.criteria.margin
    shown = (
        pairwise_tests[:_MOST_RIVALS]
        if decisive in pairwise_tests[:_MOST_RIVALS]
        else [*pairwise_tests[: _MOST_RIVALS - 1], decisive]
    )
    text = sentences(
        say("lead.text." + ("higher" if by.sign > 0 else "lower"), **words),
        say("lead.holm", rivals=len(pairwise_tests)) if len(pairwise_tests) > 1 else "",
        _why_not_paired(subject),
        say("lead.by_cutoff", **words) if decisive.both_tuned else "",
        say("lead.not_comparable") if blocked else "",
        say("lead.seeds") if decisive.test.repeat_variances else "",
    )
    return Section(
        say("lead.topic"), say(f"lead.heading.{form}", **words), [Paragraph(text), _tests(subject, shown)]
    )


def _why_not_paired(subject: Subject) -> str:
    if subject.judgement.pairwise_tests[0].test.method.pairing in ("paired", "none"):
        return ""
    if subject.tally.joint is None and not subject.tally.raw.pairs_dropped:
        return say("lead.no_ids")
    return say("lead.not_paired")


def _tested_on(subject: Subject, rival: str, test: Difference) -> str:
    if test.method.pairing != "folds":
        unit = say(unit_of(subject.tally, test.n))
        return say(f"lead.tested_on.{test.method.pairing}", n=test.n, unit=unit)
    leaderboard = subject.leaderboard
    won, folds = leaderboard.evidence.folds_won((leaderboard.leader, rival), leaderboard.measure)
    return say("lead.tested_on.folds", won=won, folds=folds)


def _tests(subject: Subject, pairwise_tests: list[PairwiseTest]) -> Table:
    tests = []
    for pairwise in pairwise_tests:
        tests.append((pairwise, pairwise.test))
        if pairwise.on_folds and pairwise.on_folds.method is not pairwise.test.method:
            tests.append((pairwise, pairwise.on_folds))
    scale = Scale.around([0, *(value for _, test in tests for value in (test.value, *test.bounds))])
    rows = []
    for pairwise, test in tests:
        rival, first = subject.as_ranked(pairwise.rival), test is pairwise.test
        adjusted = say("lead.adjusted", p=pairwise.p_adjusted) if first and len(subject.order) > 2 else ""
        row = [
            rival.cell if first else Cell(),
            Cell(_tested_on(subject, pairwise.rival, test)),
            scale.dots(rival.color, test.value, test.bounds, rule=0),
            Cell(quantity=Quantity("+v", test.value, test.bounds)),
            Cell(formatted(test.p_value, "p"), adjusted),
        ]
        rows.append(Row(row, "plain" if first else "muted"))
    headings = [*columns("against"), Column(say("column.evidence"), "words"), scale.column()]
    headings += columns("against", "difference", "p")[1:]
    methods = say("list").join(dict.fromkeys(say(method_of(test, subject.tally.design)) for _, test in tests))
    note = sentences(
        say("lead.methods", methods=methods),
        left_out(len(subject.leaderboard.rivals), len(pairwise_tests), "models"),
    )
    return Table(
        say("lead.chart", metric=subject.leaderboard.measure.title, **subject.leader.words),
        headings,
        rows,
        note,
        "lead",
    )
