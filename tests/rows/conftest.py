"""The engines that the tests of rows run on. Another engine is one more entry in `ENGINES`."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from evalframe.rows.engines.polars import POLARS
from tests.support.databases import load_sqlite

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


def _in_postgres(request, log):
    return request.getfixturevalue("reader").table(request.getfixturevalue("postgres").load(log))


def _in_sqlite(request, log):
    name = load_sqlite(request.getfixturevalue("tmp_path") / "logs.sqlite", log)
    return request.getfixturevalue("sqlite").table(name)


def _as_parquet(request, log):
    folder = Path(tempfile.mkdtemp(dir=request.getfixturevalue("tmp_path")))
    for at, part in enumerate(log.iter_slices(log.height // 2 + 1)):
        part.write_parquet(folder / f"{at}.parquet")
    return str(folder)


ENGINES = [
    pytest.param(_in_polars, id="polars"),
    pytest.param(_in_polars_without_fast_paths, id="general"),
    pytest.param(_in_duckdb, id="duckdb", marks=pytest.mark.engines),
    pytest.param(_in_postgres, id="postgres", marks=pytest.mark.engines),
    pytest.param(_in_sqlite, id="sqlite", marks=pytest.mark.engines),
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


@pytest.fixture
def reader(postgres):
    backend = postgres.as_reader()
    yield backend
    backend.disconnect()


@pytest.fixture
def sqlite(tmp_path):
    import ibis

    backend = ibis.sqlite.connect(tmp_path / "logs.sqlite")
    yield backend
    backend.disconnect()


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


_LACKS = {
    "postgres": {
        "way to parse JSON that may be invalid": ["paths: JSON that is cut short"],
        "structs": ["labels: a struct", "vectors: Spark's structs"],
    },
    "sqlite": {
        "structs": ["labels: a struct", "vectors: Spark's structs"],
        "lists": [
            *("tags: lists", "tags: a column of flags", "tags: too many flags", "tags: no flag"),
            *("models: labels and tags", "test_tags_join_from_a_remote_table"),
            *(
                "test_multilabel_results_equal_polars[sqlite-4",
                "test_multilabel_results_equal_polars[sqlite-5_1",
            ),
        ],
        "NaN": ["join: floats to integers", "join: floats to text"],
        "decimals": ["join: wide decimals", "clusters: decimals"],
        "dates or times": ["join: times", "clusters: times", "numbers: a date"],
        "32-bit floats": ["models: a 32-bit score"],
    },
}
"""The cases that are about something that a database lacks."""


@pytest.fixture(autouse=True)
def _skip_lacked_types(request):
    for database, types in _LACKS.items():
        for kind, cases in types.items() if f"[{database}" in request.node.name else ():
            if any(case in request.node.name for case in cases):
                pytest.skip(f"{database} has no {kind}")
