"""The queries for databases that no test can start: they are right on DuckDB, and compile for the others."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evalframe import InputError, UsageError, evaluate
from tests.rows.test_engines import LOG, REQUESTS
from tests.support.logs import tagged

pytestmark = pytest.mark.engines
TABLE = LOG.with_columns(
    day=pl.date(2026, 1, 1 + pl.col("id") % 20),
    vector=pl.format("[{}, {}]", "other", "score"),
    document=pl.format('{{"answers": ["{}"]}}', "y_pred"),
)
TRUTHS = LOG.filter(model="m0").select("id", truth="y_true").head(300)
CASES = {name: REQUESTS[name] for name in ("untidy", "masses", "classes", "named clusters")} | {
    "explore and time": {"explore": ["region", "score"], "time": "day"},
    "truth from a frame": {"truth_from": TRUTHS, "id": "id", "truth_default": 0},
    "vectors and JSON": {"score": "vector", "labels": [0, 1], "prediction": "document.answers.0"},
    "tags": {},
}


@pytest.mark.parametrize("name", CASES)
def test_queries_equal_polars_on_duckdb_and_compile_for_each_warehouse(name, monkeypatch):
    import ibis
    import sqlglot

    from evalframe.rows.engines import ibis as engines

    log = tagged(100) if name == "tags" else TABLE
    (backend := ibis.duckdb.connect()).con.register("log", log.to_arrow())
    table, results, fetch = backend.table("log"), [], engines.IbisEngine._fetch

    def recorded(engine, query):
        results.append(fetch(engine, query))
        return results[-1]

    monkeypatch.setattr(engines.IbisEngine, "_fetch", recorded)
    ours, theirs = (evaluate(each, **CASES[name]) for each in (log, table))
    assert_frame_equal(theirs.intervals(metrics="micro_f1"), ours.intervals(metrics="micro_f1"))
    assert_frame_equal(theirs.summary(), ours.summary())

    for dialect in ("bigquery", "snowflake", "trino", "clickhouse"):
        replies = iter(results)

        def compiled(engine, query, dialect=dialect, replies=replies):
            assert sqlglot.parse_one(ibis.to_sql(query, dialect=dialect), read=dialect).selects
            return next(replies)

        monkeypatch.setattr(engines.IbisEngine, "_fetch", compiled)
        monkeypatch.setitem(engines._ENGINES, "duckdb", engines._ENGINES[dialect])
        evaluate(table, **CASES[name])
        assert next(replies, None) is None


def test_a_file_of_truths_past_the_limit_names_the_fix():
    import ibis

    truths = pl.select(id=pl.int_range(10_001), y_true=1)
    with pytest.raises(InputError, match=r"10,001 rows to DuckDB.*load them into a table"):
        evaluate(ibis.memtable({"id": [1], "y_pred": [1]}), truth_from=truths, id="id")


def test_another_backend_is_refused_and_not_downloaded():
    import ibis

    with pytest.raises(UsageError, match=r"cannot count inside polars.*to_polars"):
        evaluate(ibis.polars.connect({"log": LOG.lazy()}).table("log"))
