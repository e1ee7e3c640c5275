"""Logs in PostgreSQL and SQLite, by URL: their names, their failures, and rows that arrive meanwhile."""

import os
import sqlite3
import threading
import time
from contextlib import closing

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalframe
from evalframe import InputError, UsageError, evaluate
from evalframe.cli import main
from evalframe.rows.engines.protocol import Engine
from tests.support.databases import PASSWORD, load_sqlite, quoted, running_postgres
from tests.support.logs import binary, scored

pytestmark = pytest.mark.engines
LOG = scored(n=200)


class Database:
    def __init__(self, url, load, engine):
        self.url, self.load, self.engine = url, load, engine


@pytest.fixture(autouse=True)
def _password(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)


@pytest.fixture(params=["postgres", "sqlite"])
def database(request, tmp_path):
    from evalframe.rows.engines.ibis import PostgresEngine, SqliteEngine

    if request.param == "postgres":
        server = request.getfixturevalue("postgres")
        return Database(server.url, server.load, PostgresEngine)
    with closing(sqlite3.connect(path := tmp_path / "내 logs?.db")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    return Database(f"sqlite:///{path}", lambda *given: load_sqlite(path, *given), SqliteEngine)


def after_each_query(monkeypatch, engine, action):
    run = engine._rows

    def rows(self, query):
        found = run(self, query)
        action(query, found)
        return found

    monkeypatch.setattr(engine, "_rows", rows)


def test_names_stay_names(database):
    names = {"y_true": 'it\'s "정답"; --', "y_pred": "a.b %s \\", "region": "select", "score": "p" * 60}
    table = database.load(LOG.rename(names), '예측 "로그"; DROP TABLE x.y --')
    roles = {"truth": names["y_true"], "prediction": names["y_pred"], "by": "select", "score": names["score"]}
    ours, theirs = evaluate(LOG.rename(names), **roles), evaluate(database.url, table=table, **roles)
    assert_frame_equal(theirs.summary(), ours.summary())
    wrong = (ours.errors(LOG.rename(names), "m0"), theirs.errors(database.url, "m0"))
    assert_frame_equal(*wrong, check_dtypes=False)


def test_values_stay_values(database):
    odd = ["it's", "back\\", '"); DROP TABLE t; --', "{a,b}", "NULL ?", "100%s", "환자"]
    log = pl.DataFrame({"id": odd, "y_pred": odd})
    truths = pl.DataFrame({"id": odd, "y_true": odd[:-1] + odd[:1]})
    evaluation = evaluate(database.url, table=database.load(log), truth_from=truths, id="id")
    assert evaluation.to_dict(metrics="accuracy") == {"accuracy": 6 / 7}
    assert evaluation.errors(database.url).rows() == [("환자", "환자", "it's")]


def test_a_table_of_another_schema_with_an_enum_and_a_uuid(postgres):
    postgres.execute(
        """CREATE SCHEMA "ml ops"; CREATE TYPE "ml ops".animal AS ENUM ('cat', 'dog');
        CREATE TYPE pet AS ENUM ('cat', 'dog');
        CREATE TABLE "ml ops".log (id uuid, y_true "ml ops".animal, y_pred pet, site char(5), p numeric);
        INSERT INTO "ml ops".log
        SELECT gen_random_uuid(), 'cat', (ARRAY['cat', 'dog'])[1 + n / 4]::pet, 'a', n / 9.0
        FROM generate_series(1, 4) n"""
    )
    evaluation = evaluate(postgres.url, table="ml ops.log", id="id", by="site", score="p", positive="dog")
    assert evaluation.summary(metrics="accuracy").rows() == [("model", "a", 4, 0.75)]


def test_an_sqlite_column_is_read_by_what_it_holds(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "log.db")) as connection, connection:
        connection.execute("CREATE TABLE log (y_true TEXT COLLATE NOCASE, y_pred, w REAL)")
        rows = [("A", None, 1), ("a", "a", 0.1 + 0.2), ("A", "a", ""), ("A", "A", 2), ("A", "a", 1)]
        connection.executemany("INSERT INTO log VALUES (?, ?, ?)", rows)
    evaluation = evaluate(path, table="log", weight="w", missing="drop", labels=["a", "A"])
    assert evaluation.per_class()["support"].to_list() == [pytest.approx(0.3), 3]


@pytest.mark.parametrize("as_text", [False, True])
def test_truth_in_the_same_database_is_joined_there(database, monkeypatch, as_text):
    log = scored(n=12_000).select("model", "id", "y_pred")
    first = scored(n=12_000).filter(model="m0").select("id", "y_true", "region", at=pl.lit(1)).head(11_000)
    relabelled = first.head(5).with_columns(y_true=1 - pl.col("y_true"), at=pl.lit(2))
    truths = pl.concat([first, first.tail(1000), relabelled, first.head(2).with_columns(id=None)])
    if as_text:
        truths = truths.cast({"id": pl.String, "at": pl.String})
    options = {"id": "id", "by": "region", "truth_time": "at", "truth_default": 0}
    sizes = []
    after_each_query(monkeypatch, database.engine, lambda _, rows: sizes.append(len(rows)))
    ours = evaluate(log, truth_from=truths, **options)
    theirs = evaluate(database.url, table=database.load(log), truth_table=database.load(truths), **options)
    assert_frame_equal(theirs.confusion(), ours.confusion())
    assert [each.message for each in theirs.findings()] == [each.message for each in ours.findings()]
    assert theirs._tally.raw.origin.truth_ids == 11_000
    # That is the sample in which ids are checked.
    assert max(sizes) <= 10_000


def test_two_truths_for_an_id_are_refused(database):
    log = database.load(pl.DataFrame({"id": [1, 2], "y_pred": [0, 1]}))
    truths = database.load(pl.DataFrame({"id": [1, 2, 2], "y_true": [0, 1, 0]}))
    with pytest.raises(InputError, match="gives the id 2 more than one 'y_true'"):
        evaluate(database.url, table=log, truth_table=truths, id="id")


def test_files_take_their_truth_from_a_database(database):
    truths = database.load(pl.DataFrame({"id": [1, 2], "y_true": [0, 0]}))
    evaluation = evaluate(
        {"id": [1, 2], "y_pred": [0, 1]}, truth_from=database.url, truth_table=truths, id="id"
    )
    assert evaluation.to_dict(metrics="accuracy") == {"accuracy": 0.5}


SEVERAL_QUERIES = {
    "scores": {"score": "score"},
    "slices": {"explore": "region"},
    "ids": {"id": "id"},
    "columns": {"prediction": ["y_pred", "fold"], "by": {"model": "kind"}, "allow": "pooled_models"},
}


@pytest.mark.parametrize("name", SEVERAL_QUERIES)
def test_rows_that_arrive_meanwhile_are_not_seen_or_are_refused(database, monkeypatch, name):
    table, options, added = database.load(LOG), SEVERAL_QUERIES[name], []

    def arrive(*_):
        added.append(database.load(LOG.with_columns(pl.col("id") + 1000 * (1 + len(added))), table))

    after_each_query(monkeypatch, database.engine, arrive)
    found = evaluate(database.url, table=table, **options)
    assert len(added) > 2
    assert_frame_equal(found.compare(), evaluate(LOG, **options).compare())

    monkeypatch.setattr(database.engine, "snapshot", Engine.snapshot)
    with pytest.raises(InputError, match="other rows each time"):
        evaluate(database.url, table=table, **options)


def test_the_callers_connection_is_left_as_it_was(postgres, reader):
    evaluate(reader.table(postgres.load(LOG)))
    assert reader.con.info.transaction_status.name == "IDLE"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://reader:hunter2@127.0.0.1/db",
        "postgresql+psycopg://reader:hun/ter2@127.0.0.1/db",
        "postgres://reader@127.0.0.1/db?sslmode=require&pass%77ord=hunter2",
    ],
)
@pytest.mark.parametrize("table", [None, "log"])
def test_a_url_with_a_password_is_refused(url, table):
    with pytest.raises(UsageError, match="PGPASSWORD") as refusal:
        evaluate(url, table=table)
    assert "ter2" not in str(refusal.value)


def test_a_wrong_password_says_so_and_is_not_shown(postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "hunter2-hunter2")
    with pytest.raises(InputError, match=r"password authentication failed.*PGPASSWORD") as refusal:
        evaluate(postgres.url, table="log")
    assert "hunter2" not in str(refusal.value)
    assert type(refusal.value) is InputError
    assert refusal.value.__cause__ is None


def test_a_missing_table_is_named_with_those_that_exist(database):
    database.load(LOG, "predictions")
    with pytest.raises(InputError, match=r"no table 'prediction'\. Did you mean 'predictions'"):
        evaluate(database.url, table="prediction")
    with pytest.raises(InputError, match=r"is a database\. Name a table with table="):
        evaluate(database.url)


def test_a_missing_sqlite_file_is_not_made(tmp_path):
    with pytest.raises(InputError, match="No SQLite file"):
        evaluate(tmp_path / "absent.db", table="log")
    assert not os.listdir(tmp_path)  # noqa: PTH208


def test_a_table_that_the_role_may_not_read(postgres):
    postgres.execute(f"REVOKE SELECT ON {quoted(table := postgres.load(LOG))} FROM reader")
    with pytest.raises(InputError, match=r"permission denied.*right to SELECT"):
        evaluate(postgres.url, table=table)


def test_text_that_is_no_json_is_refused_by_postgres(postgres):
    table = postgres.load(pl.DataFrame({"y_true": ["x", "y"], "out": ['{"a": "x"}', '{"a": ']}))
    with pytest.raises(InputError, match="invalid input syntax for type json"):
        evaluate(postgres.url, table=table, prediction="out.a", missing="drop")


def test_a_server_that_stops_in_a_query_says_so():
    with running_postgres() as server:
        server.execute(
            "CREATE VIEW slow AS SELECT n % 2 AS y_true, n % 2 AS y_pred FROM generate_series(1, 900) n "
            "WHERE n < 900 OR pg_sleep(20) IS NULL"
        )

        def stop():
            while not server.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"):
                time.sleep(0.05)
            server.stop()

        (stopper := threading.Thread(target=stop, daemon=True)).start()
        with pytest.raises(InputError, match="connection was lost, so nothing was counted"):
            evaluate(server.url, table="slow")
        stopper.join()
        with pytest.raises(InputError, match="Check that the server is running"):
            evaluate(server.url, table="slow")
        server.start()


def test_a_connection_that_is_lost_in_a_check_for_doubts_is_no_pass(postgres, monkeypatch):
    from evalframe.rows.engines.ibis import PostgresEngine

    def disconnect(query, _):
        if "GROUP BY" in query:
            postgres.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'reader'"
            )

    table = postgres.load(LOG.rename({"model": "checkpoint"}))
    after_each_query(monkeypatch, PostgresEngine, disconnect)
    with pytest.raises(InputError, match="connection was lost"):
        evaluate(postgres.url, table=table)


def test_the_command_line_and_a_saved_evaluation(database, tmp_path, capsys):
    table = database.load(binary(5, 1, 2, 12))
    with pytest.raises(SystemExit, match="0"):
        main(["summary", database.url, "--table", table, "--metrics", "accuracy", "--format", "csv"])
    assert capsys.readouterr().out.split()[-1] == "model,20,0.85"
    evaluate(database.url, table=table).save(tmp_path / "saved.zip")
    assert evalframe.load(tmp_path / "saved.zip").errors(database.url).height == 3
    assert evalframe.plan_audit(database.url, 10, table=table).height == 10


def test_postgres_types_are_read_as_what_they_stand_for(postgres):
    postgres.execute("""
        CREATE TYPE tag AS ENUM ('a', 'b'); CREATE DOMAIN amount AS numeric(10, 2);
        CREATE DOMAIN price AS amount;
        CREATE TABLE own_types AS SELECT
            '{a,b}'::tag[] AS tags, (CASE WHEN i > 240 THEN '{a}' ELSE '{b,a}' END)::tag[] AS given,
            to_jsonb(CASE WHEN i % 2 = 0 THEN 'cat' ELSE 'dog' END) AS y_true,
            CASE WHEN (i % 2 = 0) = (i <= 240) THEN 'cat' ELSE 'dog' END AS y_pred,
            i * 1.5 AS plain, (i * 1.5)::price AS price, (i * 1.5)::money AS cash,
            'infinity'::timestamp AS expires
        FROM generate_series(1, 300) AS i""")
    of_tags = evaluate(postgres.url, table="own_types", truth="tags", prediction="given")
    assert (of_tags.labels, of_tags.to_dict(metrics="accuracy")) == (["a", "b"], {"accuracy": 0.8})
    for column in ("plain", "price", "cash"):
        evaluation = evaluate(postgres.url, table="own_types", explore=column)
        assert evaluation.labels == ["cat", "dog"]
        assert evaluation.weak_slices()["slice"].to_list() == [f"{column} ≥ 350"]


def test_sqlite_has_generated_columns_and_blanks_among_numbers(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "logs.db")) as connection, connection:
        connection.execute(
            "CREATE TABLE log (y_true, y_pred, size REAL, v, model GENERATED ALWAYS AS ('m' || v))"
        )
        rows = [(at % 2, (at + v * (at > 240)) % 2, at * 1.5 or "", v) for at in range(301) for v in (0, 1)]
        connection.executemany("INSERT INTO log VALUES (?, ?, ?, ?)", rows)
    evaluation = evaluate(path, table="log", explore="size")
    assert evaluation.summary(metrics="accuracy").rows() == [("m0", 301, 1), ("m1", 301, 241 / 301)]
    assert evaluation.weak_slices()["slice"].to_list() == ["size ≥ 350"]


def test_an_empty_truth_table_is_refused_as_an_empty_file_is(database):
    log, truth = binary(5, 5, 5, 5).with_row_index("id"), pl.DataFrame(schema={"id": int, "y_true": int})
    tables = {"table": database.load(log.drop("y_true")), "truth_table": database.load(truth)}
    with pytest.raises(InputError) as of_frames:
        evaluate(log.drop("y_true"), truth_from=truth, id="id", truth_default=0)
    with pytest.raises(type(of_frames.value), match=str(of_frames.value)[-30:]):
        evaluate(database.url, **tables, id="id", truth_default=0)


@pytest.mark.parametrize("table", [None, "log"])
@pytest.mark.parametrize(
    "source",
    [
        "host=127.0.0.1 user=reader password=hunter2",
        "host=127.0.0.1 password = 'my hunter2'",
        "Server=db;Uid=reader;Pwd=hunter2",
        "jdbc:postgresql://127.0.0.1/postgres?user=reader&password=hunter2",
        " postgresql://reader:hunter2@127.0.0.1/postgres",
    ],
)
def test_a_connection_string_of_another_form_is_not_repeated(source, table):
    with pytest.raises(evalframe.EvalframeError) as refusal:
        evaluate(source, table=table)
    assert "hunter2" not in str(refusal.value)
