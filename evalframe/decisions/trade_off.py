"""How two models trade misses against false alarms."""

from typing import Literal, NamedTuple

from evalframe.decisions.focus import Catch, Focus, focus_of
from evalframe.decisions.leaderboard import Leaderboard
from evalframe.decisions.profile import profiles
from evalframe.stats.answers import TOLERANCE, Constant

_FAR_APART = 0.15
"""A gap in recall this large makes a close call a choice between two kinds of error."""
_LEAST_PRICE = 0.5
"""With fewer false alarms than this for each extra catch, hardly any price of a miss would be too low."""


class BreakEven(NamedTuple):
    """The model beats its rival if a miss costs `more`, or `less`, than `cost` false alarms; or `always`."""

    kind: Literal["more", "less", "always"]
    cost: float | None = None


def break_even(ours: Catch, theirs: Catch) -> BreakEven | None:
    """The cost of a miss at which two models are equally good. None if ours is never the better."""
    if not (theirs.cases and theirs.others):
        return None
    # The rival's rates on our cases, in case the test sets differ.
    saved = round(theirs.missed / theirs.cases * ours.cases - ours.missed, 9)
    extra = round(ours.false_alarms - theirs.false_alarms / theirs.others * ours.others, 9)
    if saved * extra > 0:
        return BreakEven("more" if saved > 0 else "less", extra / saved)
    return BreakEven("always") if saved > extra else None


def is_trade_off(ours: Catch, theirs: Catch) -> bool:
    """Whether one model has a far higher recall than the other, and pays for it in false alarms."""
    recall = ours.caught / (ours.cases or 1) - theirs.caught / (theirs.cases or 1)
    alarms = ours.false_alarms - theirs.false_alarms / (theirs.others or 1) * ours.others
    return abs(recall) > _FAR_APART and alarms / (recall * ours.cases or 1) >= _LEAST_PRICE


class BetterConstant(NamedTuple):
    """A constant answer that beats a model on the ranking metric."""

    constant: Constant
    pays: BreakEven | None
    """The price of a miss at which the model is the cheaper all the same."""
    limit: BreakEven | None = None
    """The price beyond which the other constant answer is cheaper in turn."""


def better_constant(leaderboard: Leaderboard) -> BetterConstant | None:
    """Find the constant answer, if there is one, that the leader trails."""
    tally, by, leader = leaderboard.tally, leaderboard.measure, leaderboard.leader
    constant, value = leaderboard.evidence.best_constant(leader, by), leaderboard.values[leader]
    if constant is None or value is None or by.sign * (constant.value - value) <= TOLERANCE:
        return None
    profile = profiles(tally)[leader]
    focus = focus_of(tally, profile)
    if by.is_of_one_class and tally.positive_code is not None:
        focus = Focus("class", tally.positive_code, [])
    if by.uses_scores or focus.kind == "worst" or (focus.kind == "rare" and constant.code != focus.code):
        return BetterConstant(constant, None)
    own, answer = focus.catch(profile), focus.of_constant(profile, constant.code)
    opposite = Catch(own.cases, own.cases - answer.caught, own.others - answer.false_alarms, own.others)
    limit = break_even(own, opposite) if focus.kind == "class" else None
    return BetterConstant(constant, break_even(own, answer), limit if limit and limit.cost else None)
