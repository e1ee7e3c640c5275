"""The search for weak slices, and gaps between groups."""

from itertools import combinations_with_replacement
from pathlib import Path

import polars as pl

from benchmarks.data import allowing_copies
from benchmarks.harness import Prepared
from benchmarks.simulations.slices import COLUMNS

FAIRLEARN_DRAWS = 20


def search(path: Path, in_memory: bool = True) -> Prepared:
    from evalframe import evaluate

    log, options = pl.read_parquet(path) if in_memory else path, allowing_copies(path)
    return lambda: evaluate(log, explore=COLUMNS, **options).weak_slices(), lambda _: 0


def _binned(path: Path) -> pl.DataFrame:
    """The rivals get their numbers cut beforehand."""
    numbers = pl.col("amount", "age", "tenure")
    return pl.read_parquet(path).with_columns((numbers.rank("ordinal") - 1) * 5 // pl.len())


def bare_group_bys(path: Path) -> Prepared:
    log = _binned(path).lazy()
    pairs = [dict.fromkeys(pair) for pair in combinations_with_replacement(COLUMNS, 2)]
    return lambda: [log.group_by(*pair, "y_true", "y_pred").len().collect() for pair in pairs], lambda _: 0


def sliceline(path: Path) -> Prepared:
    from sliceline.slicefinder import Slicefinder

    log = _binned(path)
    table, errors = (
        log.select(pl.col(COLUMNS).cast(pl.String)).to_pandas(),
        (log["y_true"] != log["y_pred"]).to_numpy() * 1.0,
    )
    return lambda: Slicefinder(k=10, max_l=2, verbose=False).fit(table, errors), lambda _: 0


def gaps(path: Path) -> Prepared:
    from evalframe import evaluate

    log = pl.read_parquet(path)
    return lambda: evaluate(log, by="country").gaps("country"), lambda table: table["difference"].sum()


def fairlearn(path: Path) -> Prepared:
    from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate
    from sklearn.metrics import precision_score, recall_score

    log = pl.read_parquet(path).to_pandas()
    metrics = {
        each.__name__: each for each in (selection_rate, recall_score, false_positive_rate, precision_score)
    }

    def work():
        columns = {"y_true": log["y_true"], "y_pred": log["y_pred"], "sensitive_features": log["country"]}
        return MetricFrame(metrics=metrics, **columns, n_boot=FAIRLEARN_DRAWS, ci_quantiles=[0.025, 0.975])

    return work, lambda frame: frame.difference().sum()
