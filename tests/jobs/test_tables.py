"""A job on a table of a database, with late truth in a second table."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from evalframe import UsageError, run_job
from tests.support.databases import PASSWORD, load_sqlite
from tests.support.jobs import Site, day
from tests.support.logs import binary

pytestmark = [pytest.mark.engines, pytest.mark.usefixtures("plain_pdfs")]


@pytest.fixture(autouse=True)
def _password(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)


def night(number, caught=55):
    rows = binary(caught, 60 - caught, 10, 890).sample(fraction=1, shuffle=True, seed=abs(number))
    midnight = datetime.combine(day(number), datetime.min.time(), UTC)
    return rows.with_columns(
        txn=pl.int_range(960) + 1000 * number, date=midnight + pl.int_range(960) * pl.duration(seconds=90)
    )


def recall(result):
    return next(gate["value"] for gate in result.gates if gate["metric"] == "recall")


def test_late_truth_corrects_a_night_and_only_needed_periods_are_read(postgres, tmp_path, monkeypatch):
    from evalframe.jobs import table_intake

    def arrive(number, frauds=slice(None)):
        postgres.load(
            night(number, 25 if number == 2 else 55).filter(y_true=1)[frauds].select("txn", "y_true"),
            "chargebacks",
        )

    for number in (-200, 1, 2, 3):
        postgres.load(night(number, 25 if number == 2 else 55).drop("y_true"), "scored")
    # Reading the answer of a row from before the lookback divides by zero.
    postgres.execute(
        "CREATE INDEX ON scored (date); CREATE VIEW recent AS SELECT txn, date, "
        "y_pred / (date > '2026-01-01')::int AS y_pred FROM (SELECT * FROM scored ORDER BY date DESC) s"
    )
    postgres.load(night(2, 25).filter(y_true=1, y_pred=1).select("txn", "y_true"), "chargebacks")
    arrive(1), arrive(3)
    site = Site(tmp_path)
    inputs = 'table = "recent"\ntruth_table = "chargebacks"\nid = "txn"\ntruth_default = 0'
    site.configure(data=postgres.url, inputs=inputs, gate='metric = "recall"\nmin = 0.6')
    assert (site.judge(2).status, recall(site.judge(2))) == ("passed", 1)

    counted, count = [], table_intake.TableIntake._rows_of
    monkeypatch.setattr(
        table_intake.TableIntake, "_rows_of", lambda self, start: counted.append(start) or count(self, start)
    )
    result = site.judge(3)
    assert (result.status, recall(result), set(counted)) == ("passed", 55 / 60, {day(3)})

    counted.clear()
    arrive(2)
    postgres.load(night(4).drop("y_true"), "scored"), arrive(4)
    assert site.judge(4).corrected == ["2026-03-02"]
    assert set(counted) == {day(2), day(4)}
    assert site.history()["2026-03-02"] == "failed"


@pytest.mark.parametrize("kind", ["postgres", "sqlite"])
def test_a_table_is_judged_as_its_file_is(postgres, tmp_path, kind):
    log = pl.concat([night(1), night(2), night(3, 30), night(4)])
    if kind == "sqlite":
        log = log.with_columns(pl.col("date").dt.strftime("%FT%TZ"))
    sites = [Site(folder) for name in "ab" if not (folder := tmp_path / name).mkdir()]
    period = 'timezone = "Asia/Kolkata"\nlag = 1'
    log.write_parquet(sites[0].folder / "log.parquet")
    sites[0].configure(data="log.parquet", period=period)
    table = postgres.load(log) if kind == "postgres" else load_sqlite(sites[1].folder / "log.db", log)
    data = postgres.url if kind == "postgres" else "sqlite:///log.db"
    sites[1].configure(data=data, inputs=f'table = "{table}"', period=period)
    of_file, of_table = (site.judge(4) for site in sites)
    assert of_table.status == "failed"
    assert (of_table.subject, of_table.gates, of_table.warnings) == (
        of_file.subject,
        of_file.gates,
        of_file.warnings,
    )
    assert sites[1].history() == sites[0].history()


def test_missing_hours_and_repeated_rows_warn(postgres, tmp_path):
    table = postgres.load(pl.concat([*map(night, range(1, 6)), night(6).head(400), night(7), night(7)]))
    (site := Site(tmp_path)).configure(data=postgres.url, inputs=f'table = "{table}"')
    assert not site.judge(5).warnings
    assert any("10:00" in each for each in site.judge(6).warnings)
    assert any("repeat" in each for each in site.judge(7).warnings)


def test_a_database_that_fails_is_bad_news_and_not_no_data(postgres, site, inbox, monkeypatch):
    table = postgres.load(night(1))
    site.configure(data=postgres.url, inputs=f'table = "{table}"')
    monkeypatch.setenv("PGPASSWORD", "hunter2-hunter2")
    result = site.judge(1)
    assert (result.status, result.delivery) == ("bad_data", "sent")
    assert "password authentication failed" in result.problems[0]
    assert "hunter2" not in str(site.status()) + "".join(map(str, inbox.messages))
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert site.judge(1).status == "passed"
    assert site.judge(2).status == "no_data"
    postgres.execute(f"DROP TABLE {table}")
    assert f"has no table '{table}'" in site.judge(3).problems[0]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (pl.col("date").dt.strftime("%d/%m/%Y"), "must hold dates"),
        (pl.col("date").dt.epoch(), "must hold dates"),
        (pl.when(pl.col("txn") % 100 > 0).then("date"), "rows with no date"),
        (
            pl.when(pl.col("txn") % 2 == 0)
            .then(pl.col("date").dt.strftime("%FT%TZ"))
            .otherwise((pl.col("date") + timedelta(hours=9)).dt.strftime("%FT%T+09:00")),
            "with one offset",
        ),
    ],
    ids=["day first", "numbers", "blanks", "two offsets"],
)
def test_times_that_a_range_would_miss_are_refused(tmp_path, times, cause):
    table = load_sqlite(tmp_path / "log.db", pl.concat([night(1), night(2)]).with_columns(date=times))
    (site := Site(tmp_path)).configure(data="log.db", inputs=f'table = "{table}"')
    result = site.judge(1)
    assert result.status == "bad_data"
    assert cause in result.problems[0]


def test_a_job_without_periods_reads_the_whole_table(tmp_path):
    table = load_sqlite(tmp_path / "log.db", night(1))
    (site := Site(tmp_path)).configure(data="log.db", inputs=f'table = "{table}"', period=None)
    assert recall(site.judge(1)) == 55 / 60


def test_a_password_in_the_job_file_is_refused_unseen(tmp_path):
    (site := Site(tmp_path)).configure(
        data="postgresql://reader:hunter2@127.0.0.1/db", inputs='table = "log"'
    )
    with pytest.raises(UsageError, match="holds a password") as refusal:
        site.judge(1)
    assert "hunter2" not in str(refusal.value)


def test_a_first_night_without_any_truth_waits_for_it(postgres, tmp_path):
    postgres.execute("CREATE DOMAIN moment AS timestamptz")
    table, truths = (
        postgres.load(night(0).drop("y_true")),
        postgres.load(night(0).select("txn", "y_true").clear()),
    )
    postgres.execute(f'ALTER TABLE "{table}" ALTER date TYPE moment')
    (job := tmp_path / "job.toml").write_text(f"""
        version = 1
        name = "fraud"
        input.data = "{postgres.url}"
        input.table = "{table}"
        input.truth_table = "{truths}"
        input.id = "txn"
        input.truth_default = 0
        period = {{ column = "date", lag = 30 }}
        gate = [{{ metric = "recall", min = 0.5 }}, {{ metric = "n", min = 1 }}]
    """)
    result = run_job(job, as_of=day(1))
    assert (result.exit_code, "no truth is due yet" in " ".join(result.warnings).lower()) == (0, True)
