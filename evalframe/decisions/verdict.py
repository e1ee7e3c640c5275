"""The verdict: which model to use, and how sure that is."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from typing import Literal

from evalframe.counts.design import Stratum
from evalframe.decisions.leaderboard import Leaderboard
from evalframe.decisions.pairwise import PairwiseTest, against_rivals, beats_the_unskilled, verdict_phrase
from evalframe.decisions.profile import profiles
from evalframe.decisions.settling import what_would_settle
from evalframe.decisions.trade_off import BetterConstant, better_constant
from evalframe.language.phrase import Phrase
from evalframe.stats.answers import TOLERANCE, SampleSize
from evalframe.stats.evidence import Cutoff
from evalframe.utils.cache import memoized

FEWEST_CASES = 10
"""With fewer independent cases outside the commonest class, no verdict is given."""
_MOST_TIED, _MOST_NAMED = 10, 4
TINY_LEAD = 0.001
_MANY_DROPPED = 0.02

_SKILL_FIGURES = {"roc_auc": ".ranking", "youden": ".rates"}
"""Page 1 says what these metrics mean, in place of their names."""
_NO_RESULT = ("too_few", "no_skill", "not_comparable")
Kind = Literal[
    "best", "probably_best", "too_close", "no_skill", "too_few", "only_model", "not_comparable", "equivalent"
]


@dataclass(frozen=True)
class Judgement:
    """A verdict before its words are chosen."""

    kind: Kind
    headline: Phrase
    reasons: list[Phrase]
    advice: list[Phrase] = field(default_factory=list)
    """What to do next, where there is no model to recommend."""
    sample_size: SampleSize | None = None
    cutoff: Cutoff | None = None
    """The leader's new cut-off, if it should move."""
    pairwise_tests: list[PairwiseTest] = field(default_factory=list)
    cutoff_notes: list[Phrase] = field(default_factory=list)
    contenders: list[str] = field(default_factory=list)
    """The leader, and every rival that it is not shown to beat."""
    better_constant: BetterConstant | None = None

    leads_by_abstaining: bool = False
    """Whether the leader is ahead only because its abstentions are no false alarms."""

    @property
    def recommends(self) -> bool:
        """Whether it says to use the leader."""
        return self.kind in ("best", "probably_best", "only_model") and not self.advice


@memoized
def judge(leaderboard: Leaderboard) -> Judgement:
    """Decide what a leaderboard shows."""
    if not (strata := leaderboard.logged.design.unlabelled_strata):
        return _Judge(leaderboard).judgement()
    reason, advice = labels_needed(strata)
    return Judgement(
        "too_few", Phrase("verdict.unlabelled"), [reason], [advice], contenders=leaderboard.order
    )


def some_of(models: Collection[str], every: Collection[str]) -> Phrase:
    """Say how many of the models these are."""
    return Phrase("models.all" if len(models) == len(every) else "models.some", n=len(models), all=len(every))


def labels_needed(strata: list[Stratum]) -> tuple[Phrase, Phrase]:
    """Say which strata have no label, and what to do about that."""
    words = {"rows": sum(each.rows for each in strata), "where": [each.name for each in strata]}
    return Phrase("verdict.unlabelled.reason", **words), Phrase("verdict.unlabelled.advice", n=len(strata))


class _Judge:
    """Tries each kind of verdict in turn, from too little data to a clear winner."""

    def __init__(self, leaderboard: Leaderboard) -> None:
        self._leaderboard, self._evidence = leaderboard, leaderboard.evidence
        self._leader, self._by, self._margin = (
            leaderboard.leader,
            leaderboard.measure,
            leaderboard.criteria.margin,
        )
        self._cutoff = (
            None if leaderboard.criteria.tune is False else leaderboard.moved.get(leaderboard.leader)
        )
        self._phrase = partial(verdict_phrase, leaderboard)
        self._pairwise_tests = against_rivals(leaderboard)
        unbeaten = (each.rival for each in self._pairwise_tests if not each.won or each.unconfirmed)
        self._contenders = [self._leader, *unbeaten]

    def judgement(self) -> Judgement:
        found = self._not_comparable() or self._of_skill() or self._of_rivals()
        # A test that is won has allowed for its clusters, however few. It still needs the rows.
        is_won = bool(self._pairwise_tests) and found.kind in ("best", "probably_best", "equivalent")
        if not is_won or self._too_few(partial(self._evidence.cases, by_cluster=False)):
            found = self._too_few(self._evidence.usable_cases) or found
        tests, constant = self._pairwise_tests, better_constant(self._leaderboard)
        found = replace(
            found,
            cutoff=self._cutoff,
            pairwise_tests=tests,
            cutoff_notes=self._cutoff_notes(found.kind),
            contenders=self._contenders,
            better_constant=constant,
            reasons=found.reasons + self._look_note(),
        )
        return self._beside_constant(found, constant) if constant and found.kind not in _NO_RESULT else found

    def _look_note(self) -> list[Phrase]:
        look = self._leaderboard.look
        return [self._phrase("planned", cases=look.cases, planned=look.planned)] if look.planned else []

    def _beside_constant(self, found: Judgement, better: BetterConstant) -> Judgement:
        """Say at what price of a miss the leader pays. At a given price, the constant answer is cheaper."""
        leaderboard, (code, value) = self._leaderboard, better.constant
        rule = Phrase(
            "verdict.guess.score" if self._by.uses_scores else "verdict.guess.constant",
            label=None if code is None else leaderboard.tally.label(code),
        )
        reasons = [self._phrase("constant.trails", rule=rule, guess=leaderboard.scaled(value))]
        limit = (
            self._phrase(f"constant.limit.{other.kind}", cost=other.cost) if (other := better.limit) else ""
        )
        if pays := better.pays:
            reasons.append(self._phrase(f"constant.pays.{pays.kind}", cost=pays.cost, limit=limit))
        if (price := leaderboard.criteria.miss_cost) is None:
            if pays and pays.cost and found.recommends and not found.cutoff:
                found = replace(
                    found, headline=self._phrase(f"best.if_{pays.kind}", cost=pays.cost, limit=limit)
                )
            return replace(found, reasons=found.reasons + reasons)
        headline, advice = (
            self._phrase(key, rule=rule, price=price) for key in ("constant.cheaper", "constant.advice")
        )
        return replace(
            found, headline=headline, reasons=reasons + found.reasons, advice=[advice], cutoff_notes=[]
        )

    def _recommending(self, key: str, pairwise: PairwiseTest | None = None) -> Phrase:
        if not (cutoff := self._cutoff):
            return self._phrase(key, pairwise)
        move = "set" if not cutoff.logged else "lowered" if cutoff.is_lower else "raised"
        return self._phrase(f"{key}.cutoff", pairwise, cut=cutoff.short, move=Phrase(f"cutoff.{move}"))

    def _too_few(self, count: Callable[[str, list[int]], float]) -> Judgement | None:
        tally = self._leaderboard.tally
        classes = sorted(profiles(tally)[self._leader].classes, key=lambda each: -each.n)
        # Classes of one size may differ in independent cases, and their names must not choose among them.
        tied = [each.code for each in classes[:_MOST_TIED] if each.n == classes[0].n]
        rests = (
            [each.code for each in classes if each.code != code] for code in tally.task.trivial_answers(tied)
        )
        cases, rest = min(((count(self._leader, own), own) for own in rests), key=itemgetter(0))
        which = Phrase("verdict.too_few.of_rest")
        if rest and tally.task.is_binary(len(classes)):
            which = Phrase("verdict.too_few.of_class", label=tally.label(rest[0]))
        code = tally.positive_code if self._by.is_of_one_class else None
        if code is not None and (positives := count(self._leader, [code])) < cases:
            cases, which = positives, Phrase("verdict.too_few.of_class", label=tally.positive)
        if round(cases) >= FEWEST_CASES and self._leaderboard.values[self._leader] is not None:
            return None
        reason = "none" if not cases else "few" if round(cases) < FEWEST_CASES else "undefined"
        form = f"few.{tally.design.unit}" if reason == "few" else reason
        why = self._phrase(f"too_few.{form}", cases=max(round(cases), 1), least=FEWEST_CASES)
        advice = self._phrase("settle.untested")
        if reason != "undefined":
            advice = self._phrase("too_few.advice", more=FEWEST_CASES - round(cases), which=which)
        sampling = tally.design.sampling_advice if reason == "few" else []
        return Judgement("too_few", self._phrase("too_few"), [why], [advice, *sampling])

    def _not_comparable(self) -> Judgement | None:
        pairwise = next((pairwise for pairwise in self._pairwise_tests if pairwise.confound), None)
        if not pairwise or not (confound := pairwise.confound):
            return self._in_a_cycle()
        key, (share, rival_share) = f"not_comparable.{confound.kind}", confound.shares
        reason = self._phrase(key, pairwise, share=share, rival_share=rival_share, label=confound.label)
        return Judgement(
            "not_comparable",
            self._phrase("not_comparable", pairwise),
            [reason],
            [self._phrase(f"{key}.advice")],
        )

    def _in_a_cycle(self) -> Judgement | None:
        """Where each pair of models shares other cases, even the leader can be beaten."""
        if not (lost := next((each for each in self._pairwise_tests if each.lost), None)):
            return None
        headline, reason = (self._phrase(key, lost) for key in ("not_comparable", "not_comparable.cycle"))
        return Judgement("not_comparable", headline, [reason], [self._phrase("not_comparable.cycle.advice")])

    def _of_skill(self) -> Judgement | None:
        """The verdict if the leader lacks skill or rivals. With both, the pairwise tests decide."""
        leaderboard = self._leaderboard
        skill, others = leaderboard.skill(self._leader), leaderboard.order[1:]
        if skill.is_shown and self._pairwise_tests:
            return None
        figure = self._phrase(
            "skill.figure" + _SKILL_FIGURES.get(skill.measure.metric.name, ""),
            metric=skill.measure.title,
            value=skill.value,
            guess=skill.dummy,
            gap=100 * skill.value,
        )
        if not skill.is_shown:
            form = "unproven" if skill.is_ahead else "behind"
            headline = self._phrase("no_skill.many" if others else f"no_skill.{form}")
            return Judgement(
                "no_skill",
                headline,
                [self._phrase(f"skill.{form}", figure=figure)],
                [self._phrase(f"no_skill.{form}.advice")],
            )
        reasons = [self._phrase("skill.ahead" if skill.is_ahead else "skill.some_classes", figure=figure)]
        reasons += [self._phrase("skill.alone", n=len(others))] if others else []
        kind: Kind = "best" if beats_the_unskilled(leaderboard) else "only_model"
        return Judgement(kind, self._recommending(kind), reasons)

    def _of_rivals(self) -> Judgement:
        unbeaten = [pairwise for pairwise in self._pairwise_tests if not pairwise.won]
        contenders, margin = unbeaten or self._pairwise_tests, self._margin
        if margin is not None and all(pairwise.test.is_within(margin) for pairwise in contenders):
            return self._equivalent(contenders, margin)
        return self._too_close(unbeaten) if unbeaten else self._best()

    def _equivalent(self, pairwise_tests: list[PairwiseTest], margin: float) -> Judgement:
        widest = max(abs(end or 0) for pairwise in pairwise_tests for end in pairwise.test.bounds)
        reasons = [
            self._phrase("equivalent.values", pairwise_tests[0]),
            self._phrase("equivalent.gap", metric=self._by.title, most=widest, margin=margin),
        ]
        headline = self._phrase(
            "equivalent", models=[self._leader, *(pairwise.rival for pairwise in pairwise_tests)]
        )
        advice = [self._phrase("equivalent.advice"), *self._at_cutoffs(pairwise_tests)]
        return Judgement("equivalent", headline, reasons + self._caveats(pairwise_tests), advice)

    def _at_cutoffs(self, pairwise_tests: list[PairwiseTest]) -> list[Phrase]:
        """Name the cut-offs, since a model that will do at its new one may be far worse as logged."""
        models = [self._leader, *(pairwise.rival for pairwise in pairwise_tests)]
        remarks = self._leaderboard.remarks(*models)
        named = [
            self._phrase("at_cutoffs.model", model=model, remark=remark)
            for model, remark in zip(models, remarks, strict=True)
        ]
        key = "at_cutoffs" if len(models) <= _MOST_NAMED else "at_cutoffs.many"
        return [self._phrase(key, models=named)] if any(remarks) else []

    def _too_close(self, unbeaten: list[PairwiseTest]) -> Judgement:
        if self._margin is not None:
            unbeaten = [pairwise for pairwise in unbeaten if not pairwise.test.is_within(self._margin)]
        pairwise = unbeaten[0]
        lead = (pairwise.test.value or 0) * self._by.sign
        if pairwise.test.value is not None and abs(lead) < TOLERANCE:
            form = "tie"
        elif pairwise.test.sides and lead < 0:
            form = "behind"
        elif self._by.operating_point and self._leaderboard.values[pairwise.rival] is None:
            form = "goal_not_met"
        elif pairwise.both_tuned:
            form = "by_cutoff"
        else:
            form = "untested" if pairwise.test.p_value is None else "noise"
        reasons = [self._phrase(form, pairwise)]
        if others := [each for each in self._contenders[1:] if each != pairwise.rival]:
            reasons.append(
                self._phrase(
                    "also_close", models=others, contenders=some_of(self._contenders, self._leaderboard.order)
                )
            )
        if pairwise.test.heavy_weights:
            reasons.append(self._phrase("heavy_weights"))
        reasons += self._abstention_caveat(unbeaten)
        sample_size, advice = what_would_settle(self._leaderboard, unbeaten)
        advice[1:1] = self._at_cutoffs(unbeaten)
        return Judgement("too_close", self._phrase("too_close", pairwise), reasons, advice, sample_size)

    def _best(self) -> Judgement:
        nearest = self._pairwise_tests[0]
        reasons = [self._phrase("lead", nearest)]
        ours, theirs = reasons[0].values["value"], reasons[0].values["rival_value"]
        scale = 1 if self._leaderboard.has_scale else max(abs(ours), abs(theirs))
        if 0 < abs(ours - theirs) < TINY_LEAD * scale:
            reasons.append(self._phrase("tiny", lead=abs(ours - theirs)))
        if doubt := next((pairwise for pairwise in self._pairwise_tests if pairwise.unconfirmed), None):
            reasons.append(self._phrase("unconfirmed", doubt))
        kind: Kind = "probably_best" if doubt else "best"
        is_silent = bool(self._abstention_caveat(self._pairwise_tests))
        headline = self._phrase("if_silent") if is_silent else self._recommending(kind)
        return Judgement(
            kind, headline, reasons + self._caveats(self._pairwise_tests), leads_by_abstaining=is_silent
        )

    def _caveats(self, pairwise_tests: list[PairwiseTest]) -> list[Phrase]:
        is_paired = all(pairwise.test.method.pairing == "paired" for pairwise in pairwise_tests)
        caveats = self._abstention_caveat(pairwise_tests) + ([] if is_paired else [self._phrase("unpaired")])
        tally = self._leaderboard.logged
        lost = 0 if tally.dropped is None else int(tally.dropped["n"].sum())
        share = lost / (lost + int(tally.cells["n"].sum()))
        return (
            [*caveats, self._phrase("dropped", share=share)]
            if share >= _MANY_DROPPED and not is_paired
            else caveats
        )

    def _abstention_caveat(self, pairwise_tests: list[PairwiseTest]) -> list[Phrase]:
        """Warn if the lead comes from abstaining, which is never a false alarm."""
        own = profiles(self._leaderboard.tally)
        for pairwise in pairwise_tests:
            if self._evidence.leads_by_abstaining((self._leader, pairwise.rival), self._by):
                ours, theirs = own[self._leader], own[pairwise.rival]
                shares = {"silent": ours.unanswered, "rival_silent": theirs.unanswered}
                accuracies = {"accuracy": ours.accuracy, "rival_accuracy": theirs.accuracy}
                return [
                    self._phrase("silence", pairwise, **shares),
                    self._phrase("silence.accuracies", pairwise, **accuracies),
                ]
        return []

    def _cutoff_notes(self, kind: Kind) -> list[Phrase]:
        leaderboard, notes = self._leaderboard, []
        if kind in _NO_RESULT or leaderboard.criteria.tune is False:
            return []
        if other := leaderboard.logged_leader:
            notes.append(self._phrase("logged_leader", model=other))
        if any(not each.held_out for each in leaderboard.moved.values()):
            notes.append(Phrase("cutoff.optimistic"))
        return notes
