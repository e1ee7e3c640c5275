"""Four models' answers side by side, and counted. All that pair must agree on the examples that one fixed."""

from pathlib import Path

import polars as pl

from benchmarks.harness import Prepared
from benchmarks.label_metrics import CELL

COLUMNS = [*CELL, "id"]


def evalframe(path: Path, in_memory: bool = True) -> Prepared:
    from evalframe import evaluate

    data = pl.read_parquet(path, columns=COLUMNS) if in_memory else path
    return lambda: evaluate(data, id="id"), lambda evaluation: evaluation.check("model_1", "model_0").fixed


def bare_count(path: Path) -> Prepared:
    data = pl.read_parquet(path, columns=CELL)
    return lambda: data.lazy().group_by(CELL).len().collect(), lambda _: None


def duckdb(path: Path) -> Prepared:
    """It checks neither that ids are unique, nor that the models agree on the truth."""
    import duckdb

    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    connection.execute(f"CREATE TABLE log AS SELECT {', '.join(COLUMNS)} FROM '{path}'")
    answers = ", ".join(f"max(y_pred) FILTER (model = 'model_{at}') AS answer_{at}" for at in range(4))
    examples = f"SELECT any_value(fold) AS fold, any_value(y_true) AS truth, {answers} FROM log GROUP BY id"
    is_fixed = (pl.col("answer_1") == pl.col("truth")) & (pl.col("answer_0") != pl.col("truth"))
    return (
        lambda: connection.sql(f"SELECT *, count(*) AS n FROM ({examples}) GROUP BY ALL").pl(),
        lambda joint: joint.filter(is_fixed)["n"].sum(),
    )
