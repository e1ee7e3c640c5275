"""The leader against each of its rivals."""

from dataclasses import dataclass, replace

from evalframe.decisions.leaderboard import MOST_RIVALS, Leaderboard
from evalframe.metrics.measures import Measure
from evalframe.stats.answers import ALPHA, Difference
from evalframe.stats.evidence import Confound, Goal, evidence_of


@dataclass(frozen=True)
class PairwiseTest:
    """The leader against one rival. Each difference is the leader's value minus the rival's."""

    rival: str
    test: Difference
    p_adjusted: float | None
    on_folds: Difference | None
    confound: Confound | None
    won: bool
    both_tuned: Difference | None = None
    """Set if the test is won, but no longer when the rival's cut-off is tuned as the leader's was."""

    @property
    def unconfirmed(self) -> bool:
        """Whether the folds fail to confirm a lead that was found on the examples."""
        folds, difference = self.on_folds, self.test.value or 0
        if folds is None or self.test.method is folds.method or folds.p_value is None:
            return False
        return folds.p_value >= ALPHA or (folds.value or 0) * difference < 0


def against_rivals(leaderboard: Leaderboard) -> list[PairwiseTest]:
    """Test the leader against each rival, with Holm's adjustment, so that a large sweep crowns no lucky
    model.
    """
    evidence, by = leaderboard.evidence, leaderboard.measure
    pairs = [(leaderboard.leader, rival) for rival in leaderboard.order[1 : MOST_RIVALS + 1]]
    pairwise_tests = []
    for pair, (test, p_value) in zip(pairs, evidence.leads(pairs, by), strict=True):
        confound = evidence.confound(pair, by, leaderboard.criteria.margin)
        won = confound is None and _wins(test, p_value, by)
        pairwise = PairwiseTest(pair[1], test, p_value, evidence.lead_on_folds(pair, by), confound, won)
        pairwise_tests.append(_with_rival_tuned(leaderboard, pairwise) if won else pairwise)
    return pairwise_tests


def _wins(test: Difference, p_value: float | None, by: Measure) -> bool:
    return p_value is not None and p_value < ALPHA and (test.value or 0) * by.sign > 0


def _with_rival_tuned(leaderboard: Leaderboard, pairwise: PairwiseTest) -> PairwiseTest:
    """Test again with both cut-offs tuned, since of two equal models chance may move only one."""
    pair, by, logged = (
        (leaderboard.leader, pairwise.rival),
        leaderboard.measure,
        evidence_of(leaderboard.logged),
    )
    if (
        by.uses_scores
        or not leaderboard.tunes
        or pair[0] not in leaderboard.moved
        or pair[1] in leaderboard.moved
    ):
        return pairwise
    cutoffs = logged.cutoffs(Goal(leaderboard.goal))
    test = logged.at_cutoffs({model: cutoffs[model] for model in pair}).lead(pair, by)
    return (
        pairwise
        if test.p_value is None or _wins(test, test.p_value, by)
        else replace(pairwise, won=False, both_tuned=test)
    )
