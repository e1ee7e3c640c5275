"""The public tables of weak slices, of gaps between groups, and of a release check."""

from typing import Any

import polars as pl

from evalframe.decisions import weaknesses
from evalframe.decisions.release import Release
from evalframe.decisions.results import wording_of
from evalframe.errors import InputError, UsageError, argument
from evalframe.language import say
from evalframe.metrics.measures import Measure, Names, for_groups
from evalframe.metrics.presenting import presented
from evalframe.stats.evidence import evidence_of
from evalframe.tasks.tally import Tally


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
    usual = "accuracy macro_f1" if tally.positive is None else "predicted_share recall fpr precision"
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
