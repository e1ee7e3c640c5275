"""The verdict: which model to use, and how sure that is."""

from dataclasses import dataclass, replace
from typing import Literal

from evalframe.findings.profile import profiles
from evalframe.findings.standings import Standings
from evalframe.inference.comparison import Comparer
from evalframe.inference.formulas import Test, holm
from evalframe.inference.retuning import retuned
from evalframe.language import say
from evalframe.metrics.measures import Measure

ALPHA = 0.05
FEWEST_CASES = 10
"""With fewer cases outside the commonest class, no verdict is given."""
MOST_RIVALS = 30

Kind = Literal["best", "too_close", "no_skill", "too_few", "only_model"]


@dataclass(frozen=True)
class Verdict:
    """`model` is the leader, whatever the `kind`. `threshold` is its new cut-off, if it should move."""

    kind: Kind
    model: str
    runner_up: str | None
    threshold: float | None
    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Duel:
    """The leader against one rival. Differences are the leader's value minus the rival's."""

    rival: str
    test: Test
    p_adjusted: float | None
    on_folds: Test | None
    won: bool
    only_by_cutoff: bool = False
    """The test is won, but no longer when the rival's cut-off is tuned as the leader's was."""

    @property
    def unconfirmed(self) -> bool:
        folds, difference = self.on_folds, self.test.difference or 0
        if folds is None or folds == self.test or folds.p_value is None:
            return False
        return folds.p_value >= ALPHA or (folds.difference or 0) * difference < 0


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    headline: str
    reasons: list[str]
    duels: list[Duel]
    comparer: Comparer


def judge(standings: Standings) -> Judgement:
    key = ("judgement", standings.measure.name, standings.miss_cost)
    return standings.logged.cached(key, lambda: _judge(standings))


def _judge(standings: Standings) -> Judgement:
    leader, *rivals = standings.order
    by = standings.measure
    comparer = Comparer(standings.logged if by.uses_scores else standings.tally, [by])
    # The leader must beat every rival, after Holm's adjustment, so a large field cannot crown a lucky one.
    tests = {rival: comparer.tests((leader, rival))[0] for rival in rivals[:MOST_RIVALS]}
    duels = [
        Duel(
            rival,
            test,
            p,
            comparer.on_folds((leader, rival), by),
            won=_wins(test, p, by),
        )
        for (rival, test), p in zip(
            tests.items(), holm([test.p_value for test in tests.values()]), strict=True
        )
    ]
    duels = [_with_rival_tuned(standings, duel) if duel.won else duel for duel in duels]
    kind, headline, reasons = _decide(standings, duels)
    cutoff = standings.moved.get(leader)
    message = " ".join([headline + say("stop"), *reasons, *_cutoff_notes(standings, kind)])
    verdict = Verdict(
        kind, leader, rivals[0] if rivals else None, cutoff.threshold if cutoff else None, message
    )
    return Judgement(verdict, headline, reasons, duels, comparer)


def _wins(test: Test, p_value: float | None, by: Measure) -> bool:
    return p_value is not None and p_value < ALPHA and (test.difference or 0) * by.sign > 0


def _with_rival_tuned(standings: Standings, duel: Duel) -> Duel:
    """Of two equal models, chance may move the cut-off of just one, which would then look the better."""
    leader, by, cutoffs = standings.leader, standings.measure, standings.cutoffs
    if by.uses_scores or leader not in standings.moved or duel.rival in standings.moved:
        return duel
    both = retuned(standings.logged, {model: cutoffs[model] for model in (leader, duel.rival)})
    (test,) = Comparer(both, [by]).tests((leader, duel.rival))
    holds = test.p_value is None or _wins(test, test.p_value, by)
    return replace(duel, won=holds, only_by_cutoff=not holds)


def scarce_cases(standings: Standings) -> int:
    """The cases that the comparison really rests on."""
    tally = standings.tally
    profile = profiles(tally)[standings.leader]
    cases = profile.n - max(each.n for each in profile.classes)
    if standings.measure.is_of_one_class and tally.positive_code is not None:
        cases = min(cases, profile.of(tally.positive_code).n)
    return round(cases / profile.repeats)


def _decide(standings: Standings, duels: list[Duel]) -> tuple[Kind, str, list[str]]:
    leader, by, tally = standings.leader, standings.measure, standings.tally
    value, guess = standings.values[leader], standings.majority_value(leader)
    words: dict[str, object] = {"model": leader, "metric": standings.title}
    words |= {"value": standings.scaled(value), "guess": standings.scaled(guess)}
    words["label"] = tally.label(profiles(tally)[leader].commonest.code)
    scored = "score" if by.uses_scores else "label"

    if (cases := scarce_cases(standings)) < FEWEST_CASES or value is None:
        reason = "none" if not cases else "few" if cases < FEWEST_CASES else "undefined"
        return (
            "too_few",
            say("verdict.too_few"),
            [say(f"verdict.too_few.{reason}", cases=cases, least=FEWEST_CASES, **words)],
        )
    if guess is not None and by.sign * (value - guess) <= 1e-13:
        headline = say("verdict.no_skill.many" if duels else "verdict.no_skill.one", **words)
        return "no_skill", headline, [say(f"verdict.no_skill.{scored}", **words)]

    cutoff = standings.moved.get(leader)
    move = "set" if not (cutoff and cutoff.logged) else "lowered" if cutoff.is_lower else "raised"
    words |= {"cut": cutoff.short if cutoff else None, "move": say(f"cutoff.{move}")}
    at_cutoff = ".cutoff" * (cutoff is not None)
    if not duels:
        return (
            "only_model",
            say(f"verdict.only_model{at_cutoff}", **words),
            [say(f"verdict.only_model.{scored}", **words)],
        )

    rival = next((duel for duel in duels if not duel.won), duels[0])
    words |= {"rival": rival.rival, "rival_value": standings.scaled(standings.values[rival.rival])}
    if not rival.won:
        tied = rival.test.difference is not None and abs(rival.test.difference) < 1e-13
        return (
            "too_close",
            say("verdict.too_close", **words),
            [
                say(
                    "verdict." + ("tie" if tied else "by_cutoff" if rival.only_by_cutoff else "noise"),
                    **words,
                )
            ],
        )
    reasons = [say("verdict.lead", **words)]
    doubt = next((duel for duel in duels if duel.unconfirmed), None)
    if doubt:
        reasons.append(say("verdict.unconfirmed", rival=doubt.rival))
    return "best", say(f"verdict.{'probably' if doubt else 'best'}{at_cutoff}", **words), reasons


def _cutoff_notes(standings: Standings, kind: Kind) -> list[str]:
    notes, cutoff = [], standings.moved.get(standings.leader)
    if kind in ("too_few", "no_skill"):
        return []
    if cutoff and kind == "too_close":
        notes.append(say("verdict.at_cutoff", model=standings.leader, cut=cutoff.short))
    if other := standings.logged_leader:
        notes.append(say("verdict.logged_leader", model=other))
    if any(not each.held_out for each in standings.moved.values()):
        notes.append(say("cutoff.optimistic"))
    return notes
