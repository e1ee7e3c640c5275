"""The verdict: which model to use, and how sure that is."""

from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, Literal

from evalframe.decisions.leaderboard import Leaderboard
from evalframe.decisions.pairwise import PairwiseTest, against_rivals
from evalframe.decisions.profile import profiles
from evalframe.language.phrase import Phrase
from evalframe.metrics.measures import measure
from evalframe.stats.answers import TOLERANCE, SampleSize, Skill
from evalframe.stats.evidence import Cutoff
from evalframe.utils.cache import memoized

FEWEST_CASES = 10
"""With fewer independent cases outside the commonest class, no verdict is given."""
_MOST_TIED = 10
TINY_LEAD = 0.001
USUAL_MARGIN = 0.01
_MANY_DROPPED = 0.02
RELATIVE_MARGIN = 0.05
"""The default margin of a cost or a loss, which has no natural scale, as a share of the leader's value."""

Kind = Literal["best", "too_close", "no_skill", "too_few", "only_model", "not_comparable", "equivalent"]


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
    unbeaten_dummy: Skill | None = None
    """The test that a `no_skill` leader failed, which may be on another metric than the ranking one."""

    leads_by_abstaining: bool = False
    """Whether the leader is ahead only because its abstentions are no false alarms."""


@memoized
def judge(leaderboard: Leaderboard) -> Judgement:
    """Decide what a leaderboard shows."""
    return _Judge(leaderboard).judgement()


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
        self._pairwise_tests = against_rivals(leaderboard)

    def judgement(self) -> Judgement:
        found = self._too_few() or self._not_comparable() or self._of_skill() or self._of_rivals()
        return replace(
            found,
            cutoff=self._cutoff,
            pairwise_tests=self._pairwise_tests,
            cutoff_notes=self._cutoff_notes(found.kind),
        )

    def _phrase(self, key: str, pairwise: PairwiseTest | None = None, **values: Any) -> Phrase:
        """A sentence of the verdict, with the name and value of the leader, and of the rival in a test."""
        leaderboard = self._leaderboard
        words: dict[str, Any] = {"model": self._leader, "metric": leaderboard.title, "scope": ""}
        sides = [leaderboard.values[self._leader], leaderboard.values[pairwise.rival] if pairwise else None]
        (words["own"],) = leaderboard.remarks(self._leader)
        if pairwise:
            words["rival"] = pairwise.rival
            words["own"], words["remark"] = leaderboard.remarks(self._leader, pairwise.rival)
            if pairwise.test.sides and leaderboard.shares_only_some((self._leader, pairwise.rival)):
                sides, words["scope"] = list(pairwise.test.sides), Phrase("verdict.shared", n=pairwise.test.n)
        words["value"], words["rival_value"] = map(leaderboard.scaled, sides)
        return Phrase(f"verdict.{key}", **words | values)

    def _recommending(self, key: str, pairwise: PairwiseTest | None = None) -> Phrase:
        if not (cutoff := self._cutoff):
            return self._phrase(key, pairwise)
        move = "set" if not cutoff.logged else "lowered" if cutoff.is_lower else "raised"
        return self._phrase(f"{key}.cutoff", pairwise, cut=cutoff.short, move=Phrase(f"cutoff.{move}"))

    def _too_few(self) -> Judgement | None:
        tally = self._leaderboard.tally
        classes = sorted(profiles(tally)[self._leader].classes, key=lambda each: -each.n)
        # Classes of one size may differ in independent cases, and their names must not choose among them.
        tied = [each.code for each in classes[:_MOST_TIED] if each.n == classes[0].n]
        rests = (
            [each.code for each in classes if each.code != code] for code in tally.task.trivial_answers(tied)
        )
        cases, rest = min(
            ((self._evidence.cases(self._leader, own), own) for own in rests), key=itemgetter(0)
        )
        which = Phrase("verdict.too_few.of_rest")
        if rest and tally.task.is_binary(len(classes)):
            which = Phrase("verdict.too_few.of_class", label=tally.label(rest[0]))
        code = tally.positive_code if self._by.is_of_one_class else None
        if code is not None and (positives := self._evidence.cases(self._leader, [code])) < cases:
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
            return None
        label = None if confound.code is None else self._leaderboard.tally.label(confound.code)
        key, (share, rival_share) = f"not_comparable.{confound.kind}", confound.shares
        reason = self._phrase(key, pairwise, share=share, rival_share=rival_share, label=label)
        return Judgement(
            "not_comparable",
            self._phrase("not_comparable", pairwise),
            [reason],
            [self._phrase(f"{key}.advice")],
        )

    def _of_skill(self) -> Judgement | None:
        """The verdict if the leader lacks skill or rivals. With both, the pairwise tests decide."""
        skill = self._skill_of(self._leader)
        if skill.is_shown and self._pairwise_tests:
            return None
        if skill.is_shown:
            return Judgement(
                "only_model", self._recommending("only_model"), self._against_dummy(skill, "ahead")
            )
        form, who = "unproven" if skill.is_ahead else "behind", "many" if self._pairwise_tests else "one"
        able = next(
            (pairwise for pairwise in self._pairwise_tests if self._skill_of(pairwise.rival).is_shown), None
        )
        who = "leader" if able and not skill.is_ahead else who
        advice = [
            self._phrase(f"no_skill.{form}.advice"),
            *([self._phrase("no_skill.rival", able)] if able else []),
        ]
        metric = self._leaderboard.title if skill.measure is self._by else skill.measure.title
        headline = self._phrase(f"no_skill.{form}.{who}", metric=metric)
        return Judgement("no_skill", headline, self._against_dummy(skill, form), advice, unbeaten_dummy=skill)

    def _skill_of(self, model: str) -> Skill:
        """A rival counts as able if its answers are, even where its scores are badly calibrated."""
        by, tally = self._by, self._leaderboard.logged
        if model != self._leader and by.uses_scores and model not in tally.unpredicted:
            by = measure(tally.task.skill_metric())
        return self._evidence.skill(model, by, is_tuned=model in self._leaderboard.moved)

    def _against_dummy(self, skill: Skill, form: str) -> list[Phrase]:
        leaderboard = self._leaderboard
        rule = Phrase("verdict.guess.score" if skill.measure.uses_scores else "verdict.guess.random")
        if skill.constant is not None:
            rule = Phrase("verdict.guess.constant", label=leaderboard.tally.label(skill.constant))
        if skill.measure is self._by:
            return [self._phrase(f"skill.{form}", rule=rule, guess=leaderboard.scaled(skill.dummy))]
        other: dict[str, Any] = {"metric": skill.measure.title, "value": skill.value, "guess": skill.dummy}
        return [self._phrase("skill.other_metric"), self._phrase(f"skill.{form}", rule=rule, **other)]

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
        return [self._phrase("at_cutoffs", models=named)] if any(remarks) else []

    def _too_close(self, unbeaten: list[PairwiseTest]) -> Judgement:
        if self._margin is not None:
            unbeaten = [pairwise for pairwise in unbeaten if not pairwise.test.is_within(self._margin)]
        pairwise = unbeaten[0]
        lead = (pairwise.test.value or 0) * self._by.sign
        if pairwise.test.value is not None and abs(lead) < TOLERANCE:
            form = "tie"
        elif pairwise.test.sides and lead < 0:
            form = "behind"
        else:
            form = (
                "by_cutoff"
                if pairwise.both_tuned
                else "untested"
                if pairwise.test.p_value is None
                else "noise"
            )
        reasons = [self._phrase(form, pairwise)]
        if len(unbeaten) > 1:
            reasons.append(self._phrase("also_close", n=len(unbeaten) - 1))
        if pairwise.test.heavy_weights:
            reasons.append(self._phrase("heavy_weights"))
        reasons += self._abstention_caveat(unbeaten)
        sample_size, (either, *more) = self._what_would_settle(unbeaten)
        advice = [self._for_now(pairwise) or either, *self._at_cutoffs([pairwise]), *more]
        return Judgement("too_close", self._phrase("too_close", pairwise), reasons, advice, sample_size)

    def _for_now(self, pairwise: PairwiseTest) -> Phrase | None:
        """Recommend a leader that won every fold, since a test on a few folds can miss even a large lead."""
        if pairwise.test.method.pairing != "folds":
            return None
        won, folds = self._evidence.folds_won((self._leader, pairwise.rival), self._by)
        return self._phrase("settle.every_fold", folds=folds) if won == folds else None

    def _what_would_settle(
        self, pairwise_tests: list[PairwiseTest]
    ) -> tuple[SampleSize | None, list[Phrase]]:
        by, margin = self._by, self._margin or USUAL_MARGIN
        if self._margin is None and (self._leaderboard.criteria.miss_cost or by.metric.range[1] > 2):
            margin = (
                float(f"{RELATIVE_MARGIN * abs(self._leaderboard.values[self._leader] or 0):.1g}")
                or USUAL_MARGIN
            )
        tests = [pairwise.both_tuned or pairwise.test for pairwise in pairwise_tests]
        found = [
            sample_size
            for test in tests
            if (sample_size := self._evidence.sample_size_to_settle(self._leader, test, margin))
        ]
        if not found:
            return None, [self._phrase("settle.either"), self._phrase("settle.untested")]
        sample_size = SampleSize.of_all(found)
        words: dict[str, Any] = {
            "metric": by.title,
            "margin": margin,
            "cases": sample_size.cases,
            "repeats": sample_size.repeats,
        }
        if self._margin is None and all(test.is_within(margin) for test in tests):
            return sample_size, [self._phrase("settle.settled", **words)]
        advice = [
            self._phrase(f"settle.{key}", **words)
            for key in ("either", "repeats" if sample_size.repeats else "cases")
        ]
        if sample_size.for_lead < sample_size.cases / 2:
            advice.append(self._phrase("settle.lead", cases=sample_size.for_lead))
        advice += self._leaderboard.logged.design.sampling_advice
        if self._leaderboard.logged.joint is None and not self._leaderboard.logged.raw.pairs_dropped:
            advice.append(self._phrase("settle.ids"))
        return sample_size, advice

    def _best(self) -> Judgement:
        nearest = self._pairwise_tests[0]
        reasons = [self._phrase("lead", nearest)]
        ours, theirs = reasons[0].values["value"], reasons[0].values["rival_value"]
        if 0 < abs(ours - theirs) < TINY_LEAD:
            reasons.append(self._phrase("tiny", lead=abs(ours - theirs)))
        if doubt := next((pairwise for pairwise in self._pairwise_tests if pairwise.unconfirmed), None):
            reasons.append(self._phrase("unconfirmed", doubt))
        is_silent = bool(self._abstention_caveat(self._pairwise_tests))
        headline = (
            self._phrase("if_silent") if is_silent else self._recommending("probably" if doubt else "best")
        )
        return Judgement(
            "best", headline, reasons + self._caveats(self._pairwise_tests), leads_by_abstaining=is_silent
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
        if kind in ("too_few", "no_skill", "not_comparable") or leaderboard.criteria.tune is False:
            return []
        if other := leaderboard.logged_leader:
            notes.append(self._phrase("logged_leader", model=other))
        if any(not each.held_out for each in leaderboard.moved.values()):
            notes.append(Phrase("cutoff.optimistic"))
        return notes
