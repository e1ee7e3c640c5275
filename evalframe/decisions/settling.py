"""What to do when a verdict is too close to call: which model to bet on, and what would settle it."""

import math
from typing import Any

from evalframe.decisions.leaderboard import Leaderboard
from evalframe.decisions.pairwise import PairwiseTest, verdict_phrase
from evalframe.language.phrase import Phrase
from evalframe.stats.answers import MOST_GROWTH, TOLERANCE, SampleSize

USUAL_MARGIN = 0.01
RELATIVE_MARGIN = 0.05
"""The default margin of a cost or a loss, which has no natural scale, as a share of the leader's value."""


def what_would_settle(
    leaderboard: Leaderboard, pairwise_tests: list[PairwiseTest]
) -> tuple[SampleSize | None, list[Phrase]]:
    """The sample size that would tell the leader from these rivals, and the advice until then."""
    by, margin = leaderboard.measure, _margin(leaderboard)
    tests = [pairwise.both_tuned or pairwise.test for pairwise in pairwise_tests]
    found = [
        sample_size
        for test in tests
        if (sample_size := leaderboard.evidence.sample_size_to_settle(leaderboard.leader, test, margin))
    ]
    if not found:
        return None, [_for_now(leaderboard, pairwise_tests), verdict_phrase(leaderboard, "settle.untested")]
    sample_size = SampleSize.of_all(found)
    words: dict[str, Any] = {
        "metric": by.title,
        "margin": margin,
        "cases": sample_size.cases,
        "repeats": sample_size.repeats,
    }
    if leaderboard.criteria.margin is None and all(test.is_within(margin) for test in tests):
        return sample_size, [verdict_phrase(leaderboard, "settle.settled", **words)]
    advice = [_for_now(leaderboard, pairwise_tests)]
    if sample_size.is_within_reach:
        advice.append(
            verdict_phrase(leaderboard, "settle.repeats" if sample_size.repeats else "settle.cases", **words)
        )
    is_news = sample_size.for_lead < sample_size.cases / 2 or not sample_size.is_within_reach
    if is_news and sample_size.lead_is_within_reach:
        advice.append(verdict_phrase(leaderboard, "settle.lead", cases=sample_size.for_lead))
    if len(advice) == 1:
        advice.append(verdict_phrase(leaderboard, "settle.out_of_reach", times=MOST_GROWTH))
    else:
        advice += leaderboard.logged.design.sampling_advice
    if leaderboard.logged.joint is None and not leaderboard.logged.raw.pairs_dropped:
        advice.append(verdict_phrase(leaderboard, "settle.ids"))
    return sample_size, advice


def _margin(leaderboard: Leaderboard) -> float:
    margin = leaderboard.criteria.margin
    if margin is None and not leaderboard.has_scale:
        margin = float(f"{RELATIVE_MARGIN * abs(leaderboard.values[leaderboard.leader] or 0):.1g}")
    return margin or USUAL_MARGIN


def _for_now(leaderboard: Leaderboard, pairwise_tests: list[PairwiseTest]) -> Phrase:
    """Name the better bet, and how far it could be behind or ahead of any of these rivals."""
    first, sign = pairwise_tests[0], leaderboard.measure.sign
    if first.test.method.pairing == "folds":
        # A test on a few folds can miss even a large lead.
        won, folds = leaderboard.evidence.folds_won((leaderboard.leader, first.rival), leaderboard.measure)
        if won == folds:
            return verdict_phrase(leaderboard, "settle.every_fold", folds=folds)
    tests = [each.both_tuned or each.test for each in pairwise_tests]
    ends = [sign * (leaderboard.scaled(end) or 0) for test in tests for end in test.bounds if end is not None]
    if not ends:
        return verdict_phrase(leaderboard, "settle.bet")
    form = "tie" if abs(first.test.value or 0) < TOLERANCE else "behind" if min(ends) < 0 else "level"
    # A bound that is all but 0 is rounded up to the last digit of the other.
    behind = max(-min(ends), 10.0 ** math.floor(math.log10(max(ends)) - 1) if max(ends) > 0 else 0)
    among = Phrase("verdict.settle.among") if len(tests) > 1 else ""
    return verdict_phrase(leaderboard, f"settle.bet.{form}", behind=behind, ahead=max(ends), among=among)
