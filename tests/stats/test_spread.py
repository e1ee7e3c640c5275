"""Intervals and p-values against the true spread of a metric, found by drawing many logs without evalframe.

A standard error that is a tenth too small takes hundreds of logs to show in coverage, and a few in widths.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from scipy import special

from evalframe import evaluate

CASES, DRAWN, JUDGED, Z = 1200, 2000, 16, 1.96
METRICS = ["accuracy", "macro_f1", "mcc", "roc_auc", "average_precision", "log_loss", "brier"]


class Design(NamedTuple):
    rows_a_case: int = 1
    is_paired: bool = True
    weight: str | None = None
    cluster: str | None = None


DESIGNS = {
    "paired": Design(),
    "unpaired": Design(is_paired=False),
    "weighted": Design(weight="w"),
    "clusters": Design(4, cluster="case"),
    "weighted clusters": Design(4, weight="w", cluster="case"),
    "unpaired clusters": Design(4, is_paired=False, cluster="case"),
}


def drawn(design, seed):
    """Two models, of which `new` is a little better. Some cases are hard for both."""
    rng, case = np.random.default_rng(seed), np.arange(CASES) // design.rows_a_case

    def cases():
        weights = rng.lognormal(0, 0.6 * bool(design.weight), CASES)[case]
        return rng.random(CASES)[case] < 0.3, weights, rng.normal(0, 0.6, CASES)[case]

    shared = cases()
    for model, skill in (("new", 1.65), ("old", 1.5)):
        truth, weights, luck = shared if design.is_paired else cases()
        noise = luck + rng.normal(rng.normal(0, 0.6, CASES)[case], 0.5)
        score = special.expit(1.5 * (skill * truth + noise) - 2)
        yield {"model": model, "case": case, "y_true": truth, "score": score, "w": weights}


def values(y_true, score, w, **_):
    """METRICS, for scores without ties."""
    tn, fp, fn, tp = np.bincount(2 * y_true + (score >= 0.5), w)
    order = np.argsort(-score)
    hits, alarms = (w[order] * (y_true[order] == side) for side in (True, False))
    return [
        (tp + tn) / w.sum(),
        tp / (2 * tp + fp + fn) + tn / (2 * tn + fp + fn),
        (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
        alarms @ hits.cumsum() / hits.sum() / alarms.sum(),
        hits @ (hits.cumsum() / w[order].cumsum()) / hits.sum(),
        -np.average(np.log(np.where(y_true, score, 1 - score)), weights=w),
        np.average((score - y_true) ** 2, weights=w),
    ]


def true_errors(design):
    """The standard errors of the new model's metrics, and of its lead."""
    new, old = np.moveaxis([[values(**each) for each in drawn(design, seed)] for seed in range(DRAWN)], 1, 0)
    return new.std(axis=0), (new - old).std(axis=0)


def columns(tables, *names):
    """Each shaped (log, metric)."""
    return [np.array([table[name] for table in tables]) for name in names]


@pytest.mark.parametrize("name", DESIGNS)
def test_errors_are_the_true_ones(name):
    design = DESIGNS[name]
    options = {"weight": design.weight, "cluster": design.cluster, "id": "id" if design.is_paired else None}
    logs = (
        pl.concat(pl.DataFrame(each).with_row_index("id") for each in drawn(design, seed))
        for seed in range(JUDGED)
    )
    evaluations = [evaluate(log, score="score", **options) for log in logs]
    own_error, lead_error = true_errors(design)
    intervals = [each.intervals(metrics=METRICS).filter(model="new") for each in evaluations]
    tests = [each.compare(baseline="old", metrics=METRICS) for each in evaluations]
    estimate, lower, upper = columns(intervals, "estimate", "lower", "upper")
    lead, least, most, p_value = columns(tests, "difference", "lower", "upper", "p_value")
    assert estimate[0] == pytest.approx(values(**next(drawn(design, 0))))

    # Past its last draw, a test that resamples gives only a bound.
    z = np.where(p_value > 0.002, -special.ndtri(p_value / 2), np.nan)
    errors = {
        "interval": (upper - lower).mean(axis=0) / (2 * Z) / own_error,
        "lead's interval": (most - least).mean(axis=0) / (2 * Z) / lead_error,
        "p-value": np.nansum(abs(lead) * np.isfinite(z), axis=0) / np.nansum(z, axis=0) / lead_error,
    }
    # The true errors are known to 1.6%. To be too sure is the worse fault.
    assert {
        name: ratios for name, ratios in errors.items() if not 0.95 < min(ratios) <= max(ratios) < 1.2
    } == {}
    for value, low, high in ((estimate, lower, upper), (lead, least, most)):
        assert ((value - low) / (high - low)).mean(axis=0) == pytest.approx(0.5, abs=0.1)
