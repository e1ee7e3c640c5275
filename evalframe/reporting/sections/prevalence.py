"""What precision would be in use, when the log was balanced by design."""

from evalframe.language import say
from evalframe.language.columns import Quantity, in_column
from evalframe.metrics.measures import measure
from evalframe.reporting.blocks import Cell, Paragraph, Row, Section, Table
from evalframe.reporting.scales import SHARES
from evalframe.reporting.subject import Subject, cells, columns
from evalframe.stats.answers import Estimate
from evalframe.stats.evidence import Subset, evidence_of
from evalframe.tasks.prevalence import at_prevalence
from evalframe.tasks.single_label.task import SingleLabel
from evalframe.tasks.task import only_for
from evalframe.utils.cache import memoized

_BALANCED = 0.52
_RARITIES = (10, 100, 1000)


@only_for(SingleLabel)
@memoized
def _precisions(subject: Subject) -> dict[int, Estimate]:
    """The leader's precision when one case in so many is positive. Empty unless the log is balanced."""
    leader, code = subject.leader, subject.focus.code
    profile, tally = leader.profile, leader.tally.only([leader.model])
    is_balanced = len(profile.classes) == 2 and profile.majority_accuracy <= _BALANCED
    if tally.design.prevalence or not (is_balanced and profile.of(code).tp):
        return {}

    def precision(rarity: int) -> Estimate:
        own = tally.about(code) if rarity == 2 else at_prevalence(tally.about(code), 1 / rarity)
        return evidence_of(own).estimate(Subset(leader.model), measure("precision"))

    return {rarity: precision(rarity) for rarity in (2, *_RARITIES)}


def warning(subject: Subject) -> str:
    """Warn on page 1 that precision will be lower in use, if the log is balanced."""
    if not (found := _precisions(subject)):
        return ""
    values = {f"at_{rarity}": each.value for rarity, each in found.items()}
    ((rare, span),) = in_column([Quantity("%", found[1000].value, found[1000].bounds)])
    return say("prevalence.warning", label=subject.focus.labels[0], rare=rare, span=span, **values)


def section(subject: Subject) -> Section | None:
    """Show precision at lower prevalences, if the log is balanced."""
    if not (found := _precisions(subject)):
        return None
    leader, label = subject.leader, subject.focus.labels[0]
    catch, rows = subject.focus.catch(leader.profile), []
    for rarity, each in found.items():
        alarms = catch.false_alarms / catch.others * (rarity - 1) * catch.cases / catch.caught
        name = say("prevalence.logged") if rarity == 2 else say("prevalence.one_in", n=rarity)
        share = Cell(quantity=Quantity("%", each.value, each.bounds))
        rows.append(
            Row(
                [Cell(name), SHARES.dots(leader.color, each.value, each.bounds), share, *cells("2", [alarms])]
            )
        )
    headings = [*columns("real_share"), SHARES.column(), *columns("model", "precision", "alarms_a_catch")[1:]]
    table = Table(
        say("prevalence.table", **leader.words, label=label), headings, rows, say("chart.lines"), "prevalence"
    )
    heading = say("prevalence.heading", label=label, value=found[100].value)
    return Section(say("prevalence.topic"), heading, [Paragraph(say("prevalence.text", label=label)), table])
