"""Which classes are the positives when a log is told as cases caught, cases missed and false alarms."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from evalframe.decisions.profile import Profile
from evalframe.options import Label
from evalframe.tasks.tally import Tally

DOMINANT_SHARE = 0.6
"""A class with this share of a multiclass log is the negative one, and all others are the positives."""


class Catch(NamedTuple):
    """A binary confusion matrix: the positive `cases`, those `caught`, false alarms, and the `others`."""

    cases: float
    caught: float
    false_alarms: float
    others: float

    @property
    def missed(self) -> float:
        missed = self.cases - self.caught
        return missed if missed > 1e-12 * self.cases else 0

    @property
    def words(self) -> dict[str, float]:
        return {**self._asdict(), "missed": self.missed}


@dataclass(frozen=True)
class Focus:
    """The positives: one `class`, the `rare` classes beside a dominant one, the `worst`, or all `tags`."""

    kind: Literal["class", "rare", "worst", "tags"]
    code: int
    """The class or, for `rare`, the dominant class that is left out."""
    labels: list[Label]

    def catch(self, profile: Profile) -> Catch:
        """Reduce a model's counts to the positives and the rest."""
        own = profile.of(self.code)
        if self.kind == "tags":
            cases, caught, alarms = (
                sum(getattr(each, name) for each in profile.by_code.values())
                for name in ("support", "tp", "fp")
            )
            return Catch(cases, caught, alarms, profile.total * len(profile.by_code) - cases)
        if self.kind != "rare":
            return Catch(own.support, own.tp, own.fp, profile.total - own.support)
        rest = [each for each in profile.classes if each.code != self.code]
        cases, caught = sum(each.support for each in rest), sum(each.tp for each in rest)
        return Catch(cases, caught, max(own.support - own.tp - own.abstained, 0), own.support)

    def codes(self, profile: Profile) -> list[int] | None:
        """The codes of the positive classes, or None if all classes are of equal interest."""
        if self.kind == "rare":
            return [each.code for each in profile.classes if each.code != self.code]
        return None if self.kind == "worst" else [self.code]

    def of_dummy(self, profile: Profile) -> Catch:
        """What always answering the commonest class, or no label, would catch."""
        return self.of_constant(profile, profile.commonest.code)

    def of_constant(self, profile: Profile, code: int | None) -> Catch:
        """What always answering one class would catch."""
        cases, _, _, others = self.catch(profile)
        flags_all = self.kind in ("class", "worst") and code == self.code
        return Catch(cases, cases * flags_all, others * flags_all, others)


def focus_of(tally: Tally, profile: Profile) -> Focus:
    """Choose the positives of a log: its positive class if it has one, and otherwise its rarer classes."""
    positive = tally.positive_code
    if tally.task.one_vs_rest:
        return Focus("tags", profile.worst_first[0].code, [])
    if positive is not None and profile.of(positive).support:
        return Focus("class", positive, [tally.label(positive)])
    if len(profile.classes) == 2 or (
        profile.majority_accuracy >= DOMINANT_SHARE and len(profile.classes) > 2
    ):
        return all_but_commonest(tally, profile)
    worst = profile.worst_first[0].code
    return Focus("worst", worst, [tally.label(worst)])


def all_but_commonest(tally: Tally, profile: Profile) -> Focus:
    """Take every class but the commonest as the positives."""
    rest = sorted(each.code for each in profile.classes[1:])
    if len(rest) == 1:
        return Focus("class", rest[0], [tally.label(rest[0])])
    return Focus("rare", profile.commonest.code, tally.classes.gather(rest).to_list())
