"""The leader against each of its rivals."""

from dataclasses import dataclass, replace

from evalframe.decisions.leaderboard import MOST_RIVALS, Standings
from evalframe.metrics.measures import Measure
from evalframe.stats.answers import ALPHA, Difference
from evalframe.stats.evidence import Evidence, Goal, Obstacle, holm


@dataclass(frozen=True)
class Duel:
    """Differences are the leader's value minus the rival's."""

    rival: str
    test: Difference
    p_adjusted: float | None
    on_folds: Difference | None
    obstacle: Obstacle | None
    won: bool
    both_tuned: Difference | None = None
    """Set if the test is won, but no longer when the rival's cut-off is tuned as the leader's was."""

    @property
    def unconfirmed(self) -> bool:
        folds, difference = self.on_folds, self.test.value or 0
        if folds is None or self.test.basis is folds.basis or folds.p_value is None:
            return False
        return folds.p_value >= ALPHA or (folds.value or 0) * difference < 0


def fight(standings: Standings) -> list[Duel]:
    """Every rival must be beaten, after Holm's adjustment, so a large field cannot crown a lucky one."""
    evidence, by = standings.evidence, standings.measure
    pairs = [(standings.leader, rival) for rival in standings.order[1 : MOST_RIVALS + 1]]
    tests = [evidence.lead(pair, by) for pair in pairs]
    duels = []
    for pair, test, p_value in zip(pairs, tests, holm([test.p_value for test in tests]), strict=True):
        obstacle = evidence.obstacle(pair, by, standings.criteria.margin)
        won = obstacle is None and _wins(test, p_value, by)
        duel = Duel(pair[1], test, p_value, evidence.lead_on_folds(pair, by), obstacle, won)
        duels.append(_with_rival_tuned(standings, duel) if won else duel)
    return duels


def _wins(test: Difference, p_value: float | None, by: Measure) -> bool:
    return p_value is not None and p_value < ALPHA and (test.value or 0) * by.sign > 0


def _with_rival_tuned(standings: Standings, duel: Duel) -> Duel:
    """Of two equal models, chance may move the cut-off of just one, which would then look the better."""
    pair, by, logged = (standings.leader, duel.rival), standings.measure, Evidence(standings.logged)
    if by.uses_scores or not standings.tunes or pair[0] not in standings.moved or pair[1] in standings.moved:
        return duel
    cutoffs = logged.cutoffs(Goal(standings.goal))
    test = logged.at_cutoffs({model: cutoffs[model] for model in pair}).lead(pair, by)
    return (
        duel
        if test.p_value is None or _wins(test, test.p_value, by)
        else replace(duel, won=False, both_tuned=test)
    )
