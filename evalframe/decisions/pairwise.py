"""The leader against each of its rivals."""

from dataclasses import dataclass, replace
from typing import Any

from evalframe.decisions.leaderboard import Leaderboard
from evalframe.language.phrase import Phrase
from evalframe.stats.answers import ALPHA, Difference
from evalframe.stats.evidence import Confound, Goal, significant_among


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


def verdict_phrase(
    leaderboard: Leaderboard, key: str, pairwise: PairwiseTest | None = None, **values: Any
) -> Phrase:
    """A sentence of the verdict, with the name and value of the leader, and of the rival in a test."""
    leader = leaderboard.leader
    words: dict[str, Any] = {"model": leader, "metric": leaderboard.title, "scope": ""}
    sides = [leaderboard.values[leader], leaderboard.values[pairwise.rival] if pairwise else None]
    (words["own"],) = leaderboard.remarks(leader)
    if pairwise:
        words["rival"] = pairwise.rival
        words["own"], words["remark"] = leaderboard.remarks(leader, pairwise.rival)
        if pairwise.test.sides and leaderboard.shares_only_some((leader, pairwise.rival)):
            sides, words["scope"] = (
                list(pairwise.test.sides),
                Phrase("verdict.shared", n=round(leaderboard.evidence.cases_tested(leader, pairwise.test))),
            )
    words["value"], words["rival_value"] = map(leaderboard.scaled, sides)
    return Phrase(f"verdict.{key}", **words | values)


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
        on_folds = evidence.lead_on_folds(pair, by)
        pairwise_tests.append(PairwiseTest(pair[1], test, p_value, on_folds, confound, won, lost))
    return _with_rivals_tuned(leaderboard, pairwise_tests)


def _wins(test: Difference, p_value: float | None, sign: int) -> bool:
    return p_value is not None and p_value < ALPHA and (test.value or 0) * sign > 0


def _with_rivals_tuned(leaderboard: Leaderboard, tests: list[PairwiseTest]) -> list[PairwiseTest]:
    """Test wins again with both cut-offs tuned, since of two equal models chance may move only one."""
    leader, by, logged = leaderboard.leader, leaderboard.measure, leaderboard.logged_evidence
    rivals = [each.rival for each in tests if each.won and each.rival not in leaderboard.moved]
    if by.uses_scores or not (leaderboard.tunes and rivals) or leader not in leaderboard.moved:
        return tests
    cutoffs = logged.cutoffs(Goal(leaderboard.goal))
    tuned = logged.at_cutoffs({model: cutoffs[model] for model in (leader, *rivals)})
    leads = tuned.leads([(leader, rival) for rival in rivals], by)
    again = {rival: test for rival, (test, _) in zip(rivals, leads, strict=True) if test.p_value is not None}
    # Holm's adjustment is over all the rivals, as it is for those whose cut-offs did move.
    family = [again.get(each.rival, each.test) for each in tests]
    wins = significant_among(family, [(test.value or 0) * by.sign > 0 for test in family], ALPHA)
    undone = {
        each.rival: again[each.rival]
        for each, won in zip(tests, wins, strict=True)
        if each.rival in again and not won
    }
    return [
        replace(each, won=False, both_tuned=undone[each.rival]) if each.rival in undone else each
        for each in tests
    ]


def beats_the_unskilled(leaderboard: Leaderboard) -> bool:
    """Whether the one model with skill is shown to have more than each other, which may just be unlucky."""
    by = leaderboard.skill(leaderboard.leader).measure
    pairs = [(leaderboard.leader, model) for model in leaderboard.order[1:]]
    return bool(pairs) and all(
        _wins(test, p_value, by.sign) for test, p_value in leaderboard.evidence.leads(pairs, by)
    )
