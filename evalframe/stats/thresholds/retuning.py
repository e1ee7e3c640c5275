"""The tally as it would be if some models used their held-out cut-offs, and whether that is a real gain."""

import math
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from evalframe.counts.raw import add_up, answer_column, score_column
from evalframe.metrics.measures import Measure
from evalframe.metrics.tables import fold_keys
from evalframe.stats.groups import cases_of
from evalframe.stats.methods.bootstrap import resample
from evalframe.stats.methods.normal import two_sided
from evalframe.stats.predictions import Predictions
from evalframe.stats.thresholds.cutoffs import Cutoff, recut, with_cuts
from evalframe.stats.thresholds.goals import Goal
from evalframe.tasks.tally import Tally, is_among


def can_retune(tally: Tally) -> bool:
    """Whether a cut-off can remake the predictions: the log is binary, and its positive class has a score."""
    code = tally.positive_code
    return code is not None and code >= 0 and code in tally.scored and tally.is_binary


def _answer(tally: Tally, flagged: pl.Expr) -> pl.Expr:
    assert tally.positive_code is not None
    return pl.when(flagged).then(tally.positive_code).otherwise(1 - tally.positive_code).cast(pl.Int32)


def retuned(tally: Tally, cutoffs: Mapping[str, Cutoff]) -> Tally:
    """Remake some models' predictions at their cut-offs, in the cells and in the joint table."""
    if not cutoffs:
        return tally
    cells = [tally.bucketed_cells.filter(~is_among(cutoffs))]
    for model, cutoff in cutoffs.items():
        moved = recut(tally, model, cutoff.by_fold).with_columns(prediction=_answer(tally, pl.col("flagged")))
        cells.append(add_up(moved.select(cells[0].columns)))
    return replace(
        tally,
        bucketed_cells=pl.concat(cells, how="diagonal"),
        joint=_joint(tally, cutoffs),
        unpredicted=tally.unpredicted - cutoffs.keys(),
    )


def _joint(tally: Tally, cutoffs: Mapping[str, Cutoff]) -> pl.DataFrame | None:
    joint = tally.joint
    if joint is None or tally.positive_code is None:
        return None
    for model, cutoff in cutoffs.items():
        answer, score = answer_column(model), score_column(model, tally.scored.index(tally.positive_code))
        if not {score, *fold_keys(tally)} <= set(joint.columns):
            # Without its scores and folds, this model's new answers cannot be paired.
            joint = joint.drop(answer, strict=False)
            continue
        moved = pl.when(pl.col(answer).is_not_null()).then(_answer(tally, pl.col(score) >= pl.col("cut")))
        joint = with_cuts(tally, joint, cutoff.by_fold).with_columns(moved.alias(answer)).drop("cut")
    return joint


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
    rows = recut(tally, model, cutoff.by_fold).with_columns(tuned=_answer(tally, pl.col("flagged")))
    both = Predictions(tally, rows, ("tuned", "prediction"))
    if not both.sample.strata:
        return after - before > error * math.sqrt(both.design_effect(by).at())
    # The cases that change sides may weigh far more than the class's usual one.
    alpha = two_sided(standard_errors)
    return resample(both.sample, [by], [both.design_effect(by)], 1 - alpha, 0).p_value(0) < alpha
