"""The public tables of weak slices, of gaps between groups, and of a release check."""

from typing import Any

import polars as pl

from evalframe.decisions import weaknesses
from evalframe.decisions.leaderboard import Leaderboard
from evalframe.decisions.release import Release
from evalframe.decisions.results import wording_of
from evalframe.decisions.verdict import judge
from evalframe.errors import InputError, UsageError, argument
from evalframe.language import say
from evalframe.metrics.measures import Measure, Names, for_groups
from evalframe.metrics.presenting import presented
from evalframe.stats.evidence import evidence_of
from evalframe.tasks.tally import Tally
from evalframe.utils.cache import memoized


def weak_slices(tally: Tally, limit: int) -> pl.DataFrame:
    """Build the table of `Evaluation.weak_slices`."""
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 1:
        raise UsageError(f"{argument('limit', limit)} must be a whole number, 1 or more.")
    if not (tally.settings.by or tally.settings.explore):
        raise UsageError(f"There are no columns to search. Evaluate the log with {argument('explore')}.")
    if tally.unpredicted.issuperset(tally.models):
        raise InputError(
            "A weak slice is one with many errors, and the log has only scores. Cut them with "
            f"{argument('threshold')}."
        )
    with wording_of(tally).activated():
        rows = [
            (
                *(weak.model, say(weaknesses.name_of(weak)), weak.where, *weaknesses.fault_of(tally, weak)),
                *(
                    weak.n,
                    weak.errors,
                    weak.expected,
                    weak.p_adjusted,
                ),
            )
            for weak in evidence_of(tally).weak_slices(limit)
        ]
    schema: dict[str, Any] = {
        **dict.fromkeys(("model", "slice", "where", "kind"), pl.String),
        **{
            "label": tally.classes.dtype,
            "n": pl.Int64,
            "errors": pl.Float64,
        },
        **dict.fromkeys(("expected", "p_adjusted"), pl.Float64),
    }
    return pl.DataFrame(rows, schema, orient="row").cast({"errors": tally.design.mass_type})


def gap_measures(tally: Tally, metrics: Names = None) -> list[Measure]:
    """The measures on which to compare groups: those asked for, or the usual ones of fairness."""
    usual = (
        f"accuracy {tally.task.ranking_metric}"
        if tally.positive is None
        else "predicted_share recall fpr precision"
    )
    return for_groups(tally, metrics or usual.split())


def gaps(tally: Tally, column: str, metrics: Names, level: float) -> pl.DataFrame:
    """Build the table of `Evaluation.gaps`."""
    if not isinstance(column, str) or column == "model":
        raise UsageError(f"Gaps are between the groups of one column of {argument('by')}. Name one.")
    (_, key), evidence = tally.keys(column), evidence_of(tally)
    rows, measures = [], gap_measures(tally, metrics)
    for model in tally.models:
        for each, gap in zip(measures, evidence.gaps(model, key, measures, level), strict=True):
            figures = gap.difference, gap.ratio, gap.lower, gap.upper, gap.p_adjusted
            rows.append((model, each.name, gap.lowest, gap.highest, *figures))
    schema: dict[str, Any] = {
        **dict.fromkeys(("model", "metric"), pl.String),
        **dict.fromkeys(("lowest", "highest"), tally.cells.schema[key]),
        **dict.fromkeys(("difference", "ratio", "lower", "upper", "p_adjusted"), pl.Float64),
    }
    return pl.DataFrame(rows, schema, orient="row")


def changes(release: Release) -> pl.DataFrame:
    """Build `Check.table`."""
    tally, blank = release.tally, (None,) * len(release.keys)
    rows = [
        (
            *(each.group or blank),
            not each.group,
            each.measure.public_name,
            *each.sides,
            each.test.value,
            *each.test.bounds,
            each.outcome,
        )
        for each in release.whole + release.slices
    ]
    schema: dict[str, Any] = {
        **{key: tally.cells.schema[key] for key in release.keys},
        **{"whole": pl.Boolean, "metric": pl.String},
        **dict.fromkeys(("candidate", "baseline", "difference", "lower", "upper"), pl.Float64),
        "outcome": pl.String,
    }
    return presented(tally, release.keys, pl.DataFrame(rows, schema, orient="row"))


@memoized
def leaderboard_table(leaderboard: Leaderboard) -> pl.DataFrame:
    """Build the table of `Evaluation.leaderboard`."""
    judgement, by, leader = judge(leaderboard), leaderboard.measure, leaderboard.leader
    intervals, tests = (
        leaderboard.evidence.intervals([by]),
        {each.rival: each for each in judgement.pairwise_tests},
    )
    contenders, rows = set(judgement.contenders), []
    for rank, model in enumerate(leaderboard.order, 1):
        estimate = leaderboard.estimate(by) if model == leader else intervals[(model,), by.name]
        cutoff, pairwise = leaderboard.moved.get(model), tests.get(model)
        values = estimate.value, estimate.value if model == leader else leaderboard.values[leader]
        difference = None if values[0] is None or values[1] is None else values[0] - values[1]
        if pairwise and pairwise.test.sides and pairwise.test.value is not None:
            difference = 0 - pairwise.test.value
        threshold = cutoff.threshold if cutoff else None
        rows.append(
            (
                rank,
                model,
                threshold,
                estimate.value,
                *estimate.bounds,
                difference,
                pairwise and pairwise.p_adjusted,
                model in contenders,
            )
        )
    figures = dict.fromkeys(("threshold", "value", "lower", "upper", "difference", "p_adjusted"), pl.Float64)
    return pl.DataFrame(
        rows, {"rank": pl.Int64, "model": pl.String, **figures, "contender": pl.Boolean}, orient="row"
    )
