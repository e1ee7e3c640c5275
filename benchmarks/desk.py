"""What a model developer waits for: arrays, the wrong rows, and a log by day."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.harness import Prepared


def _arrays() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    y_true = rng.integers(0, 3, 1000)
    return y_true, np.where(rng.random(1000) < 0.8, y_true, rng.integers(0, 3, 1000))


def of_arrays() -> Prepared:
    from evalframe import evaluate

    y_true, y_pred = _arrays()
    return lambda: evaluate(y_true, y_pred).summary(), lambda table: table["macro_f1"].item()


def classification_report() -> Prepared:
    from sklearn import metrics

    y_true, y_pred = _arrays()
    return (
        lambda: metrics.classification_report(y_true, y_pred, output_dict=True),
        lambda report: report["macro avg"]["f1-score"],
    )


def errors(path: Path) -> Prepared:
    from evalframe import evaluate

    evaluation = evaluate(path, score="score", score_bins=True, **data.allowing_copies(path))
    return lambda: evaluation.errors(path, evaluation.models[0], limit=100), len


def accuracy(path: Path, time: str | None, with_intervals: bool) -> Prepared:
    from evalframe import evaluate

    log, method = pl.read_parquet(path), "intervals" if with_intervals else "summary"

    def run():
        return getattr(evaluate(log, time=time), method)(metrics="accuracy")

    return run, lambda table: table["estimate" if with_intervals else "accuracy"].sum()
