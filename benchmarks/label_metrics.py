"""Per-class metrics by model and fold, in each library's fastest form. All must agree on mean macro F1.

The bare count and DuckDB stop at the counts, and the binary libraries at each class's confusion matrix.
"""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data import allowing_copies
from benchmarks.harness import Prepared

GROUP = ["model", "fold"]
CELL = [*GROUP, "y_true", "y_pred"]


def _macro_f1(cells: pl.DataFrame) -> float:
    hits = pl.col("len") * (pl.col("y_true") == pl.col("y_pred"))
    sides = pl.concat(cells.select(*GROUP, "len", label=side, hits=hits) for side in ("y_true", "y_pred"))
    f1 = sides.group_by(*GROUP, "label").agg(f1=pl.sum("hits") / pl.sum("len"))
    return f1.group_by(GROUP).agg(pl.mean("f1"))["f1"].mean()


def _mean_f1(matrices: list[tuple[float, float, float]]) -> float:
    return float(np.mean([2 * tp / (2 * tp + fp + fn) for tp, fp, fn in matrices]))


def evalframe(path: Path, in_memory: bool = False) -> Prepared:
    from evalframe import evaluate

    data, options = pl.read_parquet(path) if in_memory else path, allowing_copies(path)

    def work():
        evaluation = evaluate(data, **options)
        return evaluation.summary(by="fold"), evaluation.per_class(by="fold")

    return work, lambda tables: tables[0]["macro_f1"].mean()


def bare_count(path: Path, in_memory: bool = False) -> Prepared:
    data, scan = (
        pl.read_parquet(path) if in_memory else None,
        pl.scan_csv if path.suffix == ".csv" else pl.scan_parquet,
    )
    return lambda: (data.lazy() if in_memory else scan(path)).group_by(CELL).len().collect(), _macro_f1


def duckdb(path: Path, in_memory: bool = False) -> Prepared:
    import duckdb

    connection, source = duckdb.connect(), f"'{path}/*.parquet'" if path.is_dir() else f"'{path}'"
    connection.execute("SET enable_progress_bar = false")
    if in_memory:
        connection.execute(f"CREATE TABLE log AS FROM {source}")
    query = f"SELECT {', '.join(CELL)}, count(*) AS len FROM {'log' if in_memory else source} GROUP BY ALL"
    return lambda: connection.sql(query).pl(), _macro_f1


def scikit_learn(path: Path, in_memory: bool = True) -> Prepared:
    """Only the calls whose results cannot be read off another's."""
    import warnings

    from sklearn import metrics

    warnings.simplefilter("ignore")
    data = pl.read_parquet(path).to_pandas()
    calls = [metrics.precision_recall_fscore_support, metrics.multilabel_confusion_matrix]
    calls += [metrics.matthews_corrcoef, metrics.cohen_kappa_score]

    def work():
        groups = ((rows["y_true"].to_numpy(), rows["y_pred"].to_numpy()) for _, rows in data.groupby(GROUP))
        return [[call(*labels) for call in calls] for labels in groups]

    return work, lambda results: np.mean([each[0][2].mean() for each in results])


def pycm(path: Path, in_memory: bool = True) -> Prepared:
    from pycm import ConfusionMatrix

    data = pl.read_parquet(path)

    def work():
        groups = data.partition_by(GROUP)
        return [ConfusionMatrix(rows["y_true"].to_numpy(), rows["y_pred"].to_numpy()) for rows in groups]

    return work, lambda matrices: np.mean([each.F1_Macro for each in matrices])


def _one_against_rest(path: Path, confusion_matrix) -> Prepared:
    data = pl.read_parquet(path)
    matrices = [
        confusion_matrix(pl.col("y_true") == label, (pl.col("y_pred") == label).cast(pl.Float64)).alias(
            str(label)
        )
        for label in data["y_true"].unique()
    ]

    def answer(table: pl.DataFrame) -> float:
        cells = (each[0] if isinstance(each, list) else each for row in table.rows() for each in row)
        return _mean_f1([(each["tp"], each["fp"], each["fn"]) for each in cells])

    # polars-ds panics inside a group-by on Polars 2.2, so the groups are split first.
    return lambda: pl.concat(rows.select(matrices) for rows in data.partition_by(GROUP)), answer


def polars_ds(path: Path, in_memory: bool = True) -> Prepared:
    import polars_ds

    return _one_against_rest(path, polars_ds.query_confusion_matrix)


def polarbearings(path: Path, in_memory: bool = True) -> Prepared:
    import polarbearings

    return _one_against_rest(path, polarbearings.confusion_matrix)


def rapidstats(path: Path, in_memory: bool = True) -> Prepared:
    from rapidstats.metrics import confusion_matrix

    data = pl.read_parquet(path)
    labels = data["y_true"].unique()

    def work():
        groups = data.partition_by(GROUP)
        return [
            confusion_matrix(rows["y_true"] == each, rows["y_pred"] == each)
            for rows in groups
            for each in labels
        ]

    return work, lambda matrices: _mean_f1([(each.tp, each.fp, each.fn) for each in matrices])
