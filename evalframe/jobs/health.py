"""Check that a period's data is complete and fresh, and that every gate could be judged on it.

Most functions return warnings, as a mapping of each one's kind to its sentence.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import median_high, median_low

import polars as pl

from evalframe.counts.raw import RawCounts
from evalframe.errors import InputError, argument, listing
from evalframe.jobs.outcome import GateResult, PeriodOutcome
from evalframe.jobs.retention import listed
from evalframe.language import say
from evalframe.stats.evidence import is_unusual_count

MOST_DROPPED, MANY_DROPPED = 0.5, 0.05
USUAL_ROWS = 0.5, 1.8
"""A period's rows are usual between these multiples of those in comparable periods."""
FAR_FEWER_ROWS = 0.1, math.inf
"""These wider limits apply when no earlier period is comparable."""


def rows_by_model(table: pl.DataFrame | None) -> dict[str | None, int]:
    """Return the number of rows that a table of counts has for each model."""
    return (
        {}
        if table is None
        else dict(table.group_by("model").agg(pl.col("n").sum()).sort("model").iter_rows())
    )


def check_missing(counts: RawCounts, may_drop: bool) -> None:
    """Raise where `evaluate` would have, for counts that were made before their truth was due."""
    if counts.joined is not None and not listed(counts):
        raise InputError(say("job.no_truth"))
    if counts.dropped is not None and not may_drop:
        columns = listing(counts.dropped["column"].unique().sort())
        raise InputError(
            say("job.missing", n=counts.dropped["n"].sum(), columns=columns, fix=argument("missing", "drop"))
        )


def dropped_rows(counts: RawCounts) -> dict[str, str]:
    """Warn if many rows were dropped, overall or for one model, and raise if most were."""
    kept, lost = rows_by_model(counts.cells), rows_by_model(counts.dropped)
    pairs = [
        (sum(lost.values()), sum(kept.values())),
        *((n, kept.get(model, 0)) for model, n in lost.items() if model),
    ]
    dropped, whole = max(((n, n + rest) for n, rest in pairs), key=lambda pair: pair[0] / (pair[1] or 1))
    sentence = say("job.dropped", dropped=dropped, rows=whole, share=dropped / (whole or 1))
    if dropped > MOST_DROPPED * whole:
        raise InputError(sentence)
    return {"dropped": sentence} if dropped > MANY_DROPPED * whole else {}


def volume(
    counts: RawCounts,
    usual: Sequence[RawCounts],
    period: str,
    like: str,
    shares: tuple[float, float] = USUAL_ROWS,
) -> dict[str, str]:
    """Warn if a model has far more or fewer rows than in the `usual` periods, which `like` describes.

    Each model is compared with itself, so that adding a second one does not look like twice the traffic.
    """
    earlier = [rows_by_model(each.cells) for each in usual]
    for model, rows in (now := rows_by_model(counts.cells)).items():
        own = [each[model] for each in earlier if model in each]
        if len(now) == 1 and not own:
            own = [max(each.values(), default=0) for each in earlier]
        if own and (rows < shares[0] * median_low(own) or rows >= shares[1] * median_high(own)):
            typical = median_low(own) if rows < median_low(own) else median_high(own)
            if is_unusual_count(rows, typical):
                whose = say("job.volume.model", model=model) if len(now) > 1 else ""
                return {
                    "volume": say(
                        "job.volume", period=period, rows=rows, whose=whose, usual=typical, like=like
                    )
                }
    return {}


def low_truth_coverage(counts: RawCounts, usual: Sequence[RawCounts]) -> dict[str, str]:
    """Warn if far fewer rows than usual found their truth. `truth_default` would hide that."""
    shares = [listed(each) / int(each.cells["n"].sum()) for each in usual if each.joined is not None]
    if counts.joined is None or not shares:
        return {}
    found, typical = listed(counts), median_low(shares) * int(counts.cells["n"].sum())
    is_thin = found < USUAL_ROWS[0] * typical and is_unusual_count(found, typical)
    return {"truth": say("job.thin_truth", found=found, usual=round(typical))} if is_thin else {}


def unjudged(checks: list[GateResult]) -> dict[str, str]:
    """Warn if a limit on change could not be checked for lack of a baseline."""
    lacking = [
        check
        for check in checks
        if check.baseline is None and (check.max_drop, check.max_change) != (None, None)
    ]
    if not lacking:
        return {}
    limits = list(dict.fromkeys("max_change" if check.max_drop is None else "max_drop" for check in lacking))
    models = list(dict.fromkeys(check.model for check in lacking))
    is_of_some = len(models) < len({each.model for each in checks})
    whose = say("job.no_baseline.models", models=models) if is_of_some else ""
    return {"no_baseline": say("job.no_baseline", limits=limits, whose=whose)}


def vanished(before: PeriodOutcome | None, models: Sequence[str]) -> Mapping[str, bool]:
    """Return the models that were gated in the period before and are absent now, and whether each failed."""
    checks = before.checks if before else []
    gone = sorted({check.model for check in checks} - set(models))
    return {model: any(check.failed for check in checks if check.model == model) for model in gone}
