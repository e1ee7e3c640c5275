"""The verdict: which model to use, and how sure that is."""

from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, Literal

from evalframe.decisions.leaderboard import Standings
from evalframe.decisions.pairwise import Duel, fight
from evalframe.decisions.profile import profiles
from evalframe.language.phrase import Phrase
from evalframe.metrics.measures import measure
from evalframe.stats.answers import DUST, Needs
from evalframe.stats.evidence import Cutoff, Skill

FEWEST_CASES = 10
"""With fewer independent cases outside the commonest class, no verdict is given."""
_MOST_TIED = 10
TINY_LEAD = 0.001
USUAL_MARGIN = 0.01
_MANY_DROPPED = 0.02
RELATIVE_MARGIN = 0.05
"""Of the leader's value, for a cost or a loss, which has no natural scale."""

Kind = Literal["best", "too_close", "no_skill", "too_few", "only_model", "not_comparable", "equivalent"]


@dataclass(frozen=True)
class Judgement:
    kind: Kind
    headline: Phrase
    reasons: list[Phrase]
    advice: list[Phrase] = field(default_factory=list)
    """What to do next, where there is no model to recommend."""
    needs: Needs | None = None
    cutoff: Cutoff | None = None
    """The leader's, if it should move."""
    duels: list[Duel] = field(default_factory=list)
    cutoff_notes: list[Phrase] = field(default_factory=list)
    unbeaten_guess: Skill | None = None
    """The test that a `no_skill` leader failed, which may be on another metric than the ranking one."""

    @property
    def leads_by_silence(self) -> bool:
        return any(reason.key == "verdict.silence" for reason in self.reasons)


def judge(standings: Standings) -> Judgement:
    return standings.logged.cached(
        ("judgement", standings.criteria, standings.measure), lambda: _Judge(standings).judgement()
    )


class _Judge:
    def __init__(self, standings: Standings) -> None:
        self._standings, self._evidence = standings, standings.evidence
        self._leader, self._by, self._margin = standings.leader, standings.measure, standings.criteria.margin
        self._cutoff = None if standings.criteria.tune is False else standings.moved.get(standings.leader)
        self._duels = fight(standings)

    def judgement(self) -> Judgement:
        found = self._too_few() or self._not_comparable() or self._of_skill() or self._of_duels()
        return replace(
            found, cutoff=self._cutoff, duels=self._duels, cutoff_notes=self._cutoff_notes(found.kind)
        )

    def _phrase(self, key: str, duel: Duel | None = None, **values: Any) -> Phrase:
        """With the leader's name and value, and those of the rival in a duel."""
        standings = self._standings
        words: dict[str, Any] = {"model": self._leader, "metric": standings.title, "scope": ""}
        sides = [standings.values[self._leader], standings.values[duel.rival] if duel else None]
        (words["own"],) = standings.remarks(self._leader)
        if duel:
            words["rival"] = duel.rival
            words["own"], words["remark"] = standings.remarks(self._leader, duel.rival)
            if duel.test.sides and standings.shares_only_some((self._leader, duel.rival)):
                sides, words["scope"] = list(duel.test.sides), Phrase("verdict.shared", n=duel.test.n)
        words["value"], words["rival_value"] = map(standings.scaled, sides)
        return Phrase(f"verdict.{key}", **words | values)

    def _recommending(self, key: str, duel: Duel | None = None) -> Phrase:
        if not (cutoff := self._cutoff):
            return self._phrase(key, duel)
        move = "set" if not cutoff.logged else "lowered" if cutoff.is_lower else "raised"
        return self._phrase(f"{key}.cutoff", duel, cut=cutoff.short, move=Phrase(f"cutoff.{move}"))

    def _too_few(self) -> Judgement | None:
        tally = self._standings.tally
        classes = sorted(profiles(tally)[self._leader].classes, key=lambda each: -each.n)
        # Classes of one size may differ in independent cases, and their names must not choose among them.
        tied = [each for each in classes[:_MOST_TIED] if each.n == classes[0].n]
        rests = [classes] if tally.sets else [[each for each in classes if each is not top] for top in tied]
        cases, rest = min(
            ((self._evidence.cases(self._leader, [each.code for each in own]), own) for own in rests),
            key=itemgetter(0),
        )
        which = Phrase("verdict.too_few.of_tags" if tally.sets else "verdict.too_few.of_rest")
        if len(classes) == 2 and not tally.sets:
            which = Phrase("verdict.too_few.of_class", label=tally.label(rest[0].code))
        code = tally.positive_code if self._by.is_of_one_class else None
        if code is not None and (positives := self._evidence.cases(self._leader, [code])) < cases:
            cases, which = positives, Phrase("verdict.too_few.of_class", label=tally.positive)
        if round(cases) >= FEWEST_CASES and self._standings.values[self._leader] is not None:
            return None
        reason = "none" if not cases else "few" if round(cases) < FEWEST_CASES else "undefined"
        if reason == "few" and (tally.settings.cluster or tally.settings.weight):
            reason = "few_clusters" if tally.settings.cluster else "few_by_weight"
        why = self._phrase(f"too_few.{reason}", cases=max(round(cases), 1), least=FEWEST_CASES)
        advice = self._phrase("settle.untested")
        if reason != "undefined":
            advice = self._phrase("too_few.advice", more=FEWEST_CASES - round(cases), which=which)
        clusters = [self._phrase("settle.clusters")] if reason == "few_clusters" else []
        return Judgement("too_few", self._phrase("too_few"), [why], [advice, *clusters])

    def _not_comparable(self) -> Judgement | None:
        duel = next((duel for duel in self._duels if duel.obstacle), None)
        if not duel or not (obstacle := duel.obstacle):
            return None
        label = None if obstacle.code is None else self._standings.tally.label(obstacle.code)
        key, (share, rival_share) = f"not_comparable.{obstacle.kind}", obstacle.shares
        reason = self._phrase(key, duel, share=share, rival_share=rival_share, label=label)
        return Judgement(
            "not_comparable", self._phrase("not_comparable", duel), [reason], [self._phrase(f"{key}.advice")]
        )

    def _of_skill(self) -> Judgement | None:
        """With skill and rivals, the duels decide."""
        skill = self._skill_of(self._leader)
        if skill.is_shown and self._duels:
            return None
        if skill.is_shown:
            return Judgement(
                "only_model", self._recommending("only_model"), self._against_guess(skill, "ahead")
            )
        form, who = "unproven" if skill.is_ahead else "behind", "many" if self._duels else "one"
        able = next((duel for duel in self._duels if self._skill_of(duel.rival).is_shown), None)
        who = "leader" if able and not skill.is_ahead else who
        advice = [
            self._phrase(f"no_skill.{form}.advice"),
            *([self._phrase("no_skill.rival", able)] if able else []),
        ]
        metric = self._standings.title if skill.measure is self._by else skill.measure.title
        headline = self._phrase(f"no_skill.{form}.{who}", metric=metric)
        return Judgement("no_skill", headline, self._against_guess(skill, form), advice, unbeaten_guess=skill)

    def _skill_of(self, model: str) -> Skill:
        """A rival counts as able if its answers are, even where its scores are badly calibrated."""
        by, tally = self._by, self._standings.logged
        if model != self._leader and by.uses_scores and model not in tally.unpredicted:
            by = measure("macro_youden" if tally.sets else "balanced_accuracy")
        return self._evidence.skill(model, by, is_tuned=model in self._standings.moved)

    def _against_guess(self, skill: Skill, form: str) -> list[Phrase]:
        standings = self._standings
        rule = Phrase("verdict.guess.score" if skill.measure.uses_scores else "verdict.guess.random")
        if standings.tally.sets and not skill.measure.uses_scores:
            rule = Phrase("verdict.guess.blind")
        if skill.constant is not None:
            rule = Phrase("verdict.guess.constant", label=standings.tally.label(skill.constant))
        if skill.measure is self._by:
            return [self._phrase(f"skill.{form}", rule=rule, guess=standings.scaled(skill.guess))]
        other: dict[str, Any] = {"metric": skill.measure.title, "value": skill.value, "guess": skill.guess}
        return [self._phrase("skill.other_metric"), self._phrase(f"skill.{form}", rule=rule, **other)]

    def _of_duels(self) -> Judgement:
        unbeaten = [duel for duel in self._duels if not duel.won]
        contenders, margin = unbeaten or self._duels, self._margin
        if margin is not None and all(duel.test.is_within(margin) for duel in contenders):
            return self._equivalent(contenders, margin)
        return self._too_close(unbeaten) if unbeaten else self._best()

    def _equivalent(self, duels: list[Duel], margin: float) -> Judgement:
        widest = max(abs(end or 0) for duel in duels for end in duel.test.bounds)
        reasons = [
            self._phrase("equivalent.values", duels[0]),
            self._phrase("equivalent.gap", metric=self._by.title, most=widest, margin=margin),
        ]
        headline = self._phrase("equivalent", models=[self._leader, *(duel.rival for duel in duels)])
        advice = [self._phrase("equivalent.advice"), *self._at_cutoffs(duels)]
        return Judgement("equivalent", headline, reasons + self._caveats(duels), advice)

    def _at_cutoffs(self, duels: list[Duel]) -> list[Phrase]:
        """A model that will do at its new cut-off may be far worse as logged."""
        models = [self._leader, *(duel.rival for duel in duels)]
        remarks = self._standings.remarks(*models)
        named = [
            self._phrase("at_cutoffs.model", model=model, remark=remark)
            for model, remark in zip(models, remarks, strict=True)
        ]
        return [self._phrase("at_cutoffs", models=named)] if any(remarks) else []

    def _too_close(self, unbeaten: list[Duel]) -> Judgement:
        if self._margin is not None:
            unbeaten = [duel for duel in unbeaten if not duel.test.is_within(self._margin)]
        duel = unbeaten[0]
        lead = (duel.test.value or 0) * self._by.sign
        if duel.test.value is not None and abs(lead) < DUST:
            form = "tie"
        elif duel.test.sides and lead < 0:
            form = "behind"
        else:
            form = "by_cutoff" if duel.both_tuned else "untested" if duel.test.p_value is None else "noise"
        reasons = [self._phrase(form, duel)]
        if len(unbeaten) > 1:
            reasons.append(self._phrase("also_close", n=len(unbeaten) - 1))
        if duel.test.heavy_weights:
            reasons.append(self._phrase("heavy_weights"))
        reasons += self._silence(unbeaten)
        needs, (either, *more) = self._what_would_settle(unbeaten)
        advice = [self._for_now(duel) or either, *self._at_cutoffs([duel]), *more]
        return Judgement("too_close", self._phrase("too_close", duel), reasons, advice, needs)

    def _for_now(self, duel: Duel) -> Phrase | None:
        """A test on a few folds can miss even a large lead."""
        if duel.test.basis.footing != "folds":
            return None
        won, folds = self._evidence.folds_won((self._leader, duel.rival), self._by)
        return self._phrase("settle.every_fold", folds=folds) if won == folds else None

    def _what_would_settle(self, duels: list[Duel]) -> tuple[Needs | None, list[Phrase]]:
        by, margin = self._by, self._margin or USUAL_MARGIN
        if self._margin is None and (self._standings.criteria.miss_cost or by.metric.range[1] > 2):
            margin = (
                float(f"{RELATIVE_MARGIN * abs(self._standings.values[self._leader] or 0):.1g}")
                or USUAL_MARGIN
            )
        tests = [duel.both_tuned or duel.test for duel in duels]
        found = [
            needs for test in tests if (needs := self._evidence.needs_to_settle(self._leader, test, margin))
        ]
        if not found:
            return None, [self._phrase("settle.either"), self._phrase("settle.untested")]
        needs = Needs.of_all(found)
        words: dict[str, Any] = {
            "metric": by.title,
            "margin": margin,
            "cases": needs.cases,
            "repeats": needs.repeats,
        }
        if self._margin is None and all(test.is_within(margin) for test in tests):
            return needs, [self._phrase("settle.settled", **words)]
        settings = self._standings.logged.settings
        advice = [
            self._phrase(f"settle.{key}", **words)
            for key in ("either", "repeats" if needs.repeats else "cases")
        ]
        if needs.for_lead < needs.cases / 2:
            advice.append(self._phrase("settle.lead", cases=needs.for_lead))
        if settings.cluster:
            advice.append(self._phrase("settle.clusters"))
        if self._standings.logged.joint is None and not self._standings.logged.raw.pairs_dropped:
            advice.append(self._phrase("settle.ids"))
        return needs, advice

    def _best(self) -> Judgement:
        nearest = self._duels[0]
        reasons = [self._phrase("lead", nearest)]
        ours, theirs = reasons[0].values["value"], reasons[0].values["rival_value"]
        if 0 < abs(ours - theirs) < TINY_LEAD:
            reasons.append(self._phrase("tiny", lead=abs(ours - theirs)))
        if doubt := next((duel for duel in self._duels if duel.unconfirmed), None):
            reasons.append(self._phrase("unconfirmed", doubt))
        found = Judgement(
            "best", self._recommending("probably" if doubt else "best"), reasons + self._caveats(self._duels)
        )
        return replace(found, headline=self._phrase("if_silent")) if found.leads_by_silence else found

    def _caveats(self, duels: list[Duel]) -> list[Phrase]:
        is_paired = all(duel.test.basis.footing == "paired" for duel in duels)
        caveats = self._silence(duels) + ([] if is_paired else [self._phrase("unpaired")])
        tally = self._standings.logged
        lost = 0 if tally.dropped is None else int(tally.dropped["n"].sum())
        share = lost / (lost + int(tally.cells["n"].sum()))
        return (
            [*caveats, self._phrase("dropped", share=share)]
            if share >= _MANY_DROPPED and not is_paired
            else caveats
        )

    def _silence(self, duels: list[Duel]) -> list[Phrase]:
        """An abstention is never a false alarm, which can put a model ahead of one that is right as often."""
        own = profiles(self._standings.tally)
        for duel in duels:
            if self._evidence.leads_by_silence((self._leader, duel.rival), self._by):
                ours, theirs = own[self._leader], own[duel.rival]
                shares = {"silent": ours.unanswered, "rival_silent": theirs.unanswered}
                accuracies = {"accuracy": ours.accuracy, "rival_accuracy": theirs.accuracy}
                return [
                    self._phrase("silence", duel, **shares),
                    self._phrase("silence.accuracies", duel, **accuracies),
                ]
        return []

    def _cutoff_notes(self, kind: Kind) -> list[Phrase]:
        standings, notes = self._standings, []
        if kind in ("too_few", "no_skill", "not_comparable") or standings.criteria.tune is False:
            return []
        if other := standings.logged_leader:
            notes.append(self._phrase("logged_leader", model=other))
        if any(not each.held_out for each in standings.moved.values()):
            notes.append(Phrase("cutoff.optimistic"))
        return notes
