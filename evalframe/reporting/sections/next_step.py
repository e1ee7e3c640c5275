"""What a reader of page 1 should do next, for every kind of verdict."""

from evalframe.language import say
from evalframe.reporting.blocks import Paragraph
from evalframe.reporting.subject import Subject, sentences


def next_step(subject: Subject, is_alarmed: bool) -> Paragraph:
    """`is_alarmed` when a job's gates or checks of the data did not pass."""
    judgement = subject.judgement
    if is_alarmed:
        steps = [say("next.alarmed")]
    elif judgement.kind in ("best", "only_model"):
        steps = [_use(subject), _workload(subject), _watch(subject)]
        steps += [say("next.retrained")] if any(duel.unconfirmed for duel in judgement.duels) else []
    else:
        steps = list(map(say, judgement.advice))
    return Paragraph(sentences(*steps), say("front.lead.next"))


def _use(subject: Subject) -> str:
    cutoff, kind = subject.judgement.cutoff, subject.judgement.kind
    key = f"{kind}.cutoff" if cutoff else "silence" if subject.judgement.leads_by_silence else kind
    return say(f"next.{key}", model=subject.leader.model, cut=cutoff and cutoff.short)


def _workload(subject: Subject) -> str:
    if subject.focus.kind != "class":
        return ""
    profile = subject.leader.profile
    catch = subject.focus.catch(profile)
    if not (share := (catch.caught + catch.false_alarms) / profile.total):
        return ""
    among = next(size for size in (10**power for power in range(2, 20)) if share * size >= 1 or size > 1e18)
    return say("next.workload", flagged=round(share * among), among=among, label=subject.focus.labels[0])


def _watch(subject: Subject) -> str:
    leader = subject.leader
    if any(each.model == leader.model for each in subject.found("weak_slice")):
        return say("next.slice")
    worst = leader.profile.worst_first[0]
    is_one_of_many = len(leader.profile.classes) > 2 or leader.tally.sets
    return (
        say("next.class", label=leader.tally.label(worst.code))
        if is_one_of_many and worst.tp < worst.support
        else ""
    )
