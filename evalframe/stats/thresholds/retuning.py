"""The tally as it would be if some models used their held-out cut-offs, and whether that is a real gain."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from evalframe.counts.raw import add_up, answer_column
from evalframe.metrics.measures import Measure
from evalframe.stats.groups import cases_of
from evalframe.stats.methods.bootstrap import resample
from evalframe.stats.methods.normal import two_sided
from evalframe.stats.predictions import Predictions
from evalframe.stats.thresholds.cutoffs import Cutoff
from evalframe.stats.thresholds.goals import Goal
from evalframe.stats.thresholds.recutting import Cuts, flags_in, recut
from evalframe.tasks.tally import Tally, is_among


def can_retune(tally: Tally) -> bool:
    """Whether a cut-off can remake the predictions: the log is binary, and its positive class has a score."""
    code = tally.positive_code
    return code is not None and code >= 0 and code in tally.scored and tally.is_binary


def _answer(tally: Tally, flagged: pl.Expr) -> pl.Expr:
    assert tally.positive_code is not None
    return (
        pl.when(flagged)
        .then(pl.lit(tally.positive_code, pl.Int32))
        .otherwise(pl.lit(1 - tally.positive_code, pl.Int32))
    )


def retuned(tally: Tally, cutoffs: Mapping[str, Cutoff]) -> Tally:
    """Remake some models' predictions at their cut-offs, in the cells and in the joint table."""
    if not cutoffs:
        return tally
    cuts = {model: each.by_fold for model, each in cutoffs.items()}
    kept = tally.bucketed_cells.filter(~is_among(cutoffs))
    moved = recut(tally, cuts).with_columns(prediction=_answer(tally, pl.col("flagged")))
    return replace(
        tally,
        bucketed_cells=pl.concat([kept, add_up(moved.select(kept.columns))], how="diagonal"),
        joint=None if tally.joint is None else _joint(tally, tally.joint, cuts),
        unpredicted=tally.unpredicted - cutoffs.keys(),
    )


def _joint(tally: Tally, joint: pl.DataFrame, cuts: Cuts) -> pl.DataFrame:
    flags = {answer_column(model): flagged for model, flagged in flags_in(tally, joint, cuts)}
    moved = {}
    for name, flagged in flags.items():
        if flagged is not None:
            answers = pl.Series((flagged == tally.positive_code).astype(np.int32))
            moved[name] = answers.set(joint[name].is_null(), None) if joint[name].has_nulls() else answers
    # Without its scores and folds, a model's new answers cannot be paired.
    return joint.with_columns(**moved).drop(flags.keys() - moved.keys(), strict=False)


def gains_beyond_noise(tally: Tally, by: Measure, model: str, cutoff: Cutoff, standard_errors: float) -> bool:
    """Whether moving the cut-off gains more than so many standard errors of the cases that change sides."""
    old, new = cutoff.logged, cutoff.tuned
    if old is None or tally.positive_code is None:
        return True
    before, between, after = Goal(by).merit_of(old, old._replace(tp=new.tp, fn=new.fn), new)
    if not all(map(math.isfinite, (before, between, after))):
        return after > before
    ranking = cases_of(tally, model).rankings[tally.positive_code]
    steps = (
        (between - before, new.tp - old.tp, ranking.positives.unit),
        (after - between, new.fp - old.fp, ranking.negatives.unit),
    )
    error = standard_errors * math.sqrt(
        sum(unit * gain**2 / abs(moved) for gain, moved, unit in steps if moved)
    )
    if (tally.design.is_independent and not tally.design.strata) or after - before <= error:
        return after - before > error
    rows = recut(tally, {model: cutoff.by_fold}).with_columns(tuned=_answer(tally, pl.col("flagged")))
    both = Predictions(tally, rows, ("tuned", "prediction"))
    if not both.sample.strata:
        return after - before > error * math.sqrt(both.design_effect(by).at())
    # The cases that change sides may weigh far more than the class's usual one.
    alpha = two_sided(standard_errors)
    return resample(both.sample, [by], [both.design_effect(by)], 1 - alpha, 0).p_value(0) < alpha
