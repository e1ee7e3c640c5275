"""What a reader of page 1 should do next, for every kind of verdict."""

from evalframe.decisions.trade_off import is_trade_off
from evalframe.language import say
from evalframe.metrics.tables import by_model
from evalframe.reporting.blocks import Paragraph
from evalframe.reporting.sections.strata import what_to_label
from evalframe.reporting.subject import Subject, sentences


def next_step(subject: Subject, is_alarmed: bool) -> Paragraph:
    """Word the next step. `is_alarmed` says that a job's gates or checks of the data did not pass."""
    judgement = subject.judgement
    if is_alarmed:
        steps = [say("next.alarmed")]
    elif judgement.recommends:
        steps = [_use(subject), _weak_slice(subject) or _weak_class(subject)]
        steps += [say("next.retrained")] if judgement.kind == "probably_best" else []
    else:
        steps = list(map(say, judgement.advice))
        steps[:1] = [say("next.trade")] if _is_a_trade(subject) else steps[:1]
        if judgement.kind in ("too_close", "equivalent"):
            steps = [_cutoff_first(subject), *steps, _weak_slice(subject)]
    return Paragraph(sentences(*steps, what_to_label(subject)), say("front.lead.next"))


def _use(subject: Subject) -> str:
    judgement, leaderboard, leader = subject.judgement, subject.leaderboard, subject.leader.model
    if at_goal := subject.at_operating_point(leader):
        caught, false_alarms, missed, _ = at_goal.tuned
        words = {"caught": caught, "cases": caught + missed, "false_alarms": false_alarms}
        return say("next.at_goal", model=leader, cut=at_goal.short, **words)
    if leaderboard.measure.uses_scores and not judgement.cutoff:
        # Good scores may be cut where they catch nothing.
        better = (each.message for each in subject.found("better_threshold") if each.model == leader)
        return sentences(say("next.scores", model=leader, metric=leaderboard.title), *better)
    cutoff, kind = (
        judgement.cutoff,
        "only_model" if judgement.kind == "only_model" or judgement.better_constant else "best",
    )
    key = f"{kind}.cutoff" if cutoff else "silence" if judgement.leads_by_abstaining else kind
    return sentences(say(f"next.{key}", model=leader, cut=cutoff and cutoff.short), _workload(subject))


def _cutoff_first(subject: Subject) -> str:
    """Say so if moving the leader's cut-off gains more than choosing it over the runner-up does."""
    leaderboard, leader = subject.leaderboard, subject.leader
    by, cutoff = leaderboard.measure, leader.cutoff
    if not (cutoff and cutoff.logged) or by.uses_scores or subject.judgement.better_constant:
        return ""
    old, new, rival = (
        by_model(subject.tally, by)[leader.model],
        *map(leaderboard.values.get, subject.order[:2]),
    )
    if old is None or new is None or rival is None or abs(new - old) <= abs(new - rival):
        return ""
    words = {"metric": leaderboard.title, "old": leaderboard.scaled(old), "new": leaderboard.scaled(new)}
    return say("next.cutoff_first", model=leader.model, cut=cutoff.short, **words)


def _is_a_trade(subject: Subject) -> bool:
    """Whether, in a close call, one model catches far more than the other, and pays in false alarms."""
    if (
        subject.judgement.kind != "too_close"
        or subject.leaderboard.criteria.miss_cost
        or subject.leaderboard.measure.uses_scores
        or subject.focus.kind == "worst"
    ):
        return False
    rival = subject.as_ranked(
        next(pairwise.rival for pairwise in subject.judgement.pairwise_tests if not pairwise.won)
    )
    return is_trade_off(*(subject.focus.catch(each.profile) for each in (subject.leader, rival)))


def _workload(subject: Subject) -> str:
    if subject.focus.kind != "class":
        return ""
    profile = subject.leader.profile
    catch = subject.focus.catch(profile)
    if not (share := (catch.caught + catch.false_alarms) / profile.total):
        return ""
    among = next(size for size in (10**power for power in range(2, 20)) if share * size >= 1 or size > 1e18)
    return say("next.workload", flagged=round(share * among), among=among, label=subject.focus.labels[0])


def _weak_slice(subject: Subject) -> str:
    has_one = any(each.model == subject.leader.model for each in subject.found("weak_slice"))
    return say("next.slice") if has_one else ""


def _weak_class(subject: Subject) -> str:
    leader = subject.leader
    worst, *rest = leader.profile.worst_first
    if not rest or subject.task.is_binary(1 + len(rest)):
        return ""
    # Among classes that are found equally often, one is the weakest by chance.
    elsewhere = sum(each.tp for each in rest) / (sum(each.support for each in rest) or 1)
    rates = leader.evidence.hit_rates(leader.model, [worst.code]).values()
    is_weak = any(rate.upper is not None and rate.upper < elsewhere for _, rate in rates)
    return say("next.class", label=leader.tally.label(worst.code)) if is_weak else ""
