"""ROC AUC and average precision by model and fold. All must agree on their mean."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data import allowing_copies
from benchmarks.harness import Prepared
from benchmarks.label_metrics import CELL, GROUP

METRICS = ["roc_auc", "average_precision"]
COLUMNS = [*GROUP, "y_true", "score"]


def _mean(table: pl.DataFrame) -> float:
    return table[METRICS].to_numpy().mean()


def evalframe(path: Path) -> Prepared:
    from evalframe import evaluate

    data = pl.read_parquet(path, columns=COLUMNS)
    return lambda: evaluate(data, score="score").summary(by="fold", metrics=METRICS), _mean


def on_a_grid(path: Path) -> Prepared:
    from evalframe import evaluate

    options = allowing_copies(path)
    return lambda: evaluate(path, score="score", score_bins=True, **options).summary(
        by="fold", metrics=METRICS
    ), _mean


def in_spark(path: Path):
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost")
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
    }
    return SparkSession.builder.master("local[*]").config(map=settings).getOrCreate().read.parquet(str(path))


def on_spark(path: Path, **options: object) -> Prepared:
    from evalframe import evaluate

    log = in_spark(path)
    return lambda: evaluate(log, **options).summary(by="fold"), lambda table: table["macro_f1"].mean()


def bare_bins_on_spark(path: Path) -> Prepared:
    from pyspark.sql.functions import expr

    cells = in_spark(path).groupBy(*CELL, expr("floor(256 * ln(score / (1 - score)))"))
    return lambda: cells.agg(*map(expr, ("count(*)", "min(score)", "max(score)"))).toArrow(), lambda _: None


def _in_polars(path: Path, *metrics: pl.Expr) -> Prepared:
    data = pl.read_parquet(path, columns=COLUMNS)
    return (
        lambda: data.lazy().group_by(GROUP).agg(metrics).collect(),
        lambda table: _mean(
            table.unnest(pl.selectors.struct()).rename({"avg_precision": METRICS[1]}, strict=False)
        ),
    )


def polars_ds(path: Path) -> Prepared:
    import polars_ds

    return _in_polars(path, polars_ds.query_binary_metrics("y_true", "score").alias("metrics"))


def polarbearings(path: Path) -> Prepared:
    import polarbearings

    return _in_polars(
        path, *(getattr(polarbearings, name)("y_true", "score").alias(name) for name in METRICS)
    )


def rapidstats(path: Path) -> Prepared:
    from rapidstats.metrics import average_precision, roc_auc

    data, calls = pl.read_parquet(path, columns=COLUMNS), (roc_auc, average_precision)
    return lambda: [
        call(rows["y_true"], rows["score"]) for rows in data.partition_by(GROUP) for call in calls
    ], np.mean


def scikit_learn(path: Path) -> Prepared:
    from sklearn.metrics import average_precision_score, roc_auc_score

    data, calls = pl.read_parquet(path, columns=COLUMNS).to_pandas(), (roc_auc_score, average_precision_score)
    return lambda: [
        call(rows["y_true"], rows["score"]) for _, rows in data.groupby(GROUP) for call in calls
    ], np.mean
