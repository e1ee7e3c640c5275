"""The engines that the tests of rows run on. Another engine is one more entry in `ENGINES`."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from evalframe.rows.engines.polars import POLARS

SLOW = [pytest.mark.engines, pytest.mark.xdist_group("spark")]


def _in_polars(request, log):
    return log


def _in_polars_without_fast_paths(request, log):
    request.getfixturevalue("monkeypatch").setattr(POLARS, "is_local", False)
    return log


def _in_duckdb(request, log):
    import duckdb

    return duckdb.read_parquet(f"{_as_parquet(request, log)}/*.parquet")


def _in_spark(request, log):
    return request.getfixturevalue("spark").read.parquet(_as_parquet(request, log))


def _as_parquet(request, log):
    folder = Path(tempfile.mkdtemp(dir=request.getfixturevalue("tmp_path")))
    for at, part in enumerate(log.iter_slices(log.height // 2 + 1)):
        part.write_parquet(folder / f"{at}.parquet")
    return str(folder)


ENGINES = [
    pytest.param(_in_polars, id="polars"),
    pytest.param(_in_polars_without_fast_paths, id="general"),
    pytest.param(_in_duckdb, id="duckdb", marks=pytest.mark.engines),
    pytest.param(_in_spark, id="spark", marks=SLOW),
]


@pytest.fixture(params=ENGINES)
def load(request):
    """Puts a Polars frame into each engine in turn."""
    return lambda log: request.param(request, log)


@pytest.fixture(params=ENGINES[1:])
def remote(request):
    """As `load`, for the engines that run the general queries. Evaluate the Polars side before calling it."""
    return lambda log: request.param(request, log)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", PYSPARK_PYTHON=sys.executable
    )
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        # One session plans every test's queries, which can exhaust the default heap of 1 GB.
        "spark.driver.memory": "3g",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "4",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    yield session
    session.stop()
