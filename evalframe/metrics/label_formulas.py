"""The arithmetic behind the registry's longer label metrics."""

from evalframe.metrics.kinds import Operand, Outcomes


def recall_of(c: Outcomes) -> Operand:
    """Each class's recall."""
    return c.tp / c.support


def agreement(c: Outcomes) -> Operand:
    """The numerator of MCC and kappa, in a form that does not cancel when one class dwarfs the rest."""
    return (c.tp * c.tn - c.fp * c.fn).sum()


def mcc(c: Outcomes) -> Operand:
    """Matthews correlation for any number of classes (Gorodkin, 2004)."""
    truth_spread = (c.support * (c.fp + c.tn)).sum()
    # Abstentions count as one more answer. Without the cut, a speck of rounding would pass for some.
    answered, silent = (c.tp + c.fp).sum(), c.fn.sum() - c.fp.sum()
    silence_spread = answered * silent * (silent.abs() > 1e-13 * c.fn.sum())
    prediction_spread = ((c.tp + c.fp) * (c.fn + c.tn)).sum() + silence_spread
    # The floor gives a constant predictor 0, and leaves 0/0 to a truth of one class.
    return (agreement(c) / (truth_spread.sqrt() * prediction_spread.clip(1e-300).sqrt())).clip(-1, 1)


def f1_of_macro(c: Outcomes) -> Operand:
    """The harmonic mean of macro precision and macro recall."""
    precision, recall = (c.tp / (c.tp + c.fp)).fill_nan(0).mean(), recall_of(c).fill_nan(0).mean()
    return (2 * precision * recall / (precision + recall)).fill_nan(0)


def ratio(one: Operand, other: Operand) -> Operand:
    """Divide, with NaN in place of infinity."""
    is_defined = other > 0
    return one * is_defined / (other * is_defined)


def linear_kappa(c: Outcomes) -> Operand:
    """Cohen's (1968) kappa with linear weights. The distance by chance is summed over the steps between
    classes.
    """
    total, flagged = c.support.sum(), c.tp + c.fp
    true, answered = c.support.cum_sum() - c.support, flagged.cum_sum() - flagged
    steps = c.column("grade").diff()
    crossing = steps * (true * (total - answered) + answered * (total - true))
    by_chance = crossing.fill_nan(0).sum() / total
    return 1 - ratio(c.column("apart").sum(), by_chance * (by_chance > 1e-13 * total))


def quadratic_kappa(c: Outcomes) -> Operand:
    """Cohen's (1968) kappa with quadratic weights, from the first two moments of the grades."""
    total = c.support.sum()
    offset = c.column("grade") - (c.support * c.column("grade")).sum() / total
    by_chance = ((c.support + c.tp + c.fp) * offset**2).sum()
    return 1 - ratio(c.column("apart_squared").sum(), by_chance * (by_chance > 1e-13 * total))
