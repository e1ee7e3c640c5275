"""Joining the truth, and logs that grow in columns, folds or classes."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.harness import Prepared


def truth_from(log: Path, truths: Path) -> Prepared:
    from evalframe import evaluate

    def work():
        return evaluate(log, truth_from=truths, id="txn", truth_default=0).summary(metrics="accuracy")

    return work, lambda table: table["accuracy"].item()


def bare_join(log: Path, truths: Path) -> Prepared:
    def work():
        joined = pl.scan_parquet(log).join(pl.scan_parquet(truths), "txn", "left")
        return joined.group_by(pl.col("y_true").fill_null(0), "y_pred").len().collect()

    return work, lambda cells: cells.filter(y_true=pl.col("y_pred"))["len"].sum() / cells["len"].sum()


def columns(count: int) -> Prepared:
    from evalframe import evaluate

    path = data.wide_csv(count)
    return lambda: evaluate(path), lambda _: 0


def folds(count: int) -> Prepared:
    """Leave-one-out, with cut-offs to choose."""
    from evalframe import evaluate

    rng, case = np.random.default_rng(0), np.arange(count)
    scores = {name: 1 / (1 + np.exp(1.5 - rng.normal(case % 2))) for name in "ab"}
    log = {"fold": case, "y_true": case % 2, **scores}
    return lambda: evaluate(log, score=list(scores)).report().to_html(), lambda _: 0


def classes(count: int) -> Prepared:
    from evalframe import evaluate

    log = {"y_true": np.arange(2000) % count, "p": np.random.default_rng(0).dirichlet(np.ones(count), 2000)}
    return lambda: evaluate(log, score="p", labels=range(count)).report().to_html(), lambda _: 0


def in_postgres(url: str, table: str) -> Prepared:
    import ibis.backends.postgres  # noqa: F401  An import is not memory that the rows take.

    from evalframe import evaluate

    return lambda: evaluate(url, table=table).summary(by="fold"), lambda table: table["macro_f1"].mean()


def bare_group_by(url: str, table: str) -> Prepared:
    import psycopg

    from benchmarks.label_metrics import CELL, _macro_f1

    def work():
        with psycopg.connect(url) as connection:
            keys = ", ".join(CELL)
            return connection.execute(f"SELECT {keys}, count(*) FROM {table} GROUP BY {keys}").fetchall()

    return work, lambda rows: _macro_f1(pl.DataFrame(rows, [*CELL, "len"], orient="row"))
