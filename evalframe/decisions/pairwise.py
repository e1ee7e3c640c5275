"""The leader against each of its rivals."""

from dataclasses import dataclass, replace

from evalframe.decisions.leaderboard import Leaderboard
from evalframe.stats.answers import ALPHA, Difference
from evalframe.stats.evidence import Confound, Goal


@dataclass(frozen=True)
class PairwiseTest:
    """The leader against one rival. Each difference is the leader's value minus the rival's."""

    rival: str
    test: Difference
    p_adjusted: float | None
    on_folds: Difference | None
    confound: Confound | None
    won: bool
    lost: bool
    """Whether the rival is shown to be better on the cases that the two share."""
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
    pairs = [(leaderboard.leader, rival) for rival in leaderboard.rivals]
    pairwise_tests = []
    for pair, (test, p_value) in zip(pairs, evidence.leads(pairs, by), strict=True):
        confound = evidence.confound(pair, by, leaderboard.criteria.margin)
        won = confound is None and _wins(test, p_value, by.sign)
        lost = _wins(test, p_value, -by.sign)
        pairwise = PairwiseTest(pair[1], test, p_value, evidence.lead_on_folds(pair, by), confound, won, lost)
        pairwise_tests.append(_with_rival_tuned(leaderboard, pairwise) if won else pairwise)
    return pairwise_tests


def _wins(test: Difference, p_value: float | None, sign: int) -> bool:
    return p_value is not None and p_value < ALPHA and (test.value or 0) * sign > 0


def _with_rival_tuned(leaderboard: Leaderboard, pairwise: PairwiseTest) -> PairwiseTest:
    """Test again with both cut-offs tuned, since of two equal models chance may move only one."""
    pair, by, logged = (
        (leaderboard.leader, pairwise.rival),
        leaderboard.measure,
        leaderboard.logged_evidence,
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
        if test.p_value is None or _wins(test, test.p_value, by.sign)
        else replace(pairwise, won=False, both_tuned=test)
    )


def beats_the_unskilled(leaderboard: Leaderboard) -> bool:
    """Whether the one model with skill is shown to have more than each other, which may just be unlucky."""
    by = leaderboard.skill(leaderboard.leader).measure
    pairs = [(leaderboard.leader, model) for model in leaderboard.order[1:]]
    return bool(pairs) and all(
        _wins(test, p_value, by.sign) for test, p_value in leaderboard.evidence.leads(pairs, by)
    )
