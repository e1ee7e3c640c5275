"""The job file, periods, and what earlier releases stored."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest

from evalframe import InputError, run_job
from evalframe.rows.times import Calendar
from tests.support.jobs import Site
from tests.support.logs import binary

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"inputs": "postive = 1"}, "input.postive: unknown key. Did you mean 'positive'"),
        ({"gate": 'metric = "recall"\nmax_dorp = 0.1'}, r"gate\[1\].max_dorp: .* Did you mean 'max_drop'"),
        ({"gate": 'metric = "recal"\nmin = 0.1'}, "Did you mean 'recall'"),
        ({"gate": 'metric = "recall"'}, "needs a limit"),
        ({"gate": 'metric = "recall"\nmin = 80'}, "runs from 0 to 1"),
        ({"gate": 'metric = "ece"\nmax_drop = 0.1'}, "no test for noise"),
        ({"period": 'timezone = "Seoul"'}, "not a time zone"),
        ({"period": 'every = "daily"'}, "period.every: .*'day'"),
        ({"email": 'password = "hunter2"'}, "Did you mean 'password_env'"),
        ({"inputs": "threshold = 0.3"}, "needs scores"),
        ({"period": 'format = "DD/MM/YYYY"'}, "reads no whole date"),
        ({"period": 'format = "%d/%m"'}, "reads no whole date"),
        ({"period": 'format = "%F %T %Z"'}, "ambiguous"),
        ({"gate": 'metric = "n"\nmax_drop = 0.1'}, "use `max_change`"),
        ({"gate": 'metric = "recall"\nmin = 0.1\nby = "country"'}, "'country', which is no slice"),
        ({"email": 'password_env = "A"\ntoken_env = "B"'}, "Give one of them"),
        ({"inputs": "truth = "}, "not TOML"),
    ],
)
def test_a_mistake_names_its_key(site, mistake, message):
    site.configure(**mistake)
    with pytest.raises(InputError, match=message) as refusal:
        site.judge(1)
    assert "hunter2" not in str(refusal.value)
    assert not site.out.exists()


@pytest.mark.parametrize(
    ("calendar", "value", "start"),
    [
        (Calendar(), "2026-03-10", "2026-03-10"),
        (Calendar(), "2026/3/9 23:59", "2026-03-09"),
        (Calendar(), 20260310, "2026-03-10"),
        (Calendar(timezone="Asia/Seoul"), "2026-03-10T15:00:00Z", "2026-03-11"),
        (Calendar(timezone="Asia/Seoul"), "2026-03-10 14:59:59.5+00:00", "2026-03-10"),
        (Calendar(timezone="Asia/Seoul"), "2026-03-10 15:00:00", "2026-03-10"),
        (Calendar(timezone="Asia/Seoul"), datetime(2026, 3, 10, 15, tzinfo=UTC), "2026-03-11"),
        (Calendar(timezone="America/New_York"), "2026-03-09T03:30Z", "2026-03-08"),
        (Calendar("week"), date(2026, 3, 15), "2026-03-09"),
        (Calendar("week"), "2026-W11", "2026-03-09"),
        (Calendar("month"), "2026-03", "2026-03-01"),
        (Calendar(format="%d/%m/%Y"), "03/04/2026", "2026-04-03"),
        (Calendar(), "2026-03-10T23:30:00-05:00[America/New_York]", "2026-03-11"),
        (Calendar(), "2026-03-10 23:30:00-5", "2026-03-11"),
        (Calendar(), "2026-03-10 23:30:00.5 -0500 EST", "2026-03-11"),
        (Calendar(), "2026-03-10 23:30:00 GMT-05:00", "2026-03-11"),
        (Calendar(), "2026-03-10 11:30 PM", "2026-03-10"),
        (Calendar(), "2026-03-10 11:30 PM -05:00", None),
        (Calendar(), "2026-03-10 23:30 PT", None),
        (Calendar(), "03/04/2026", None),
        (Calendar(), "2026-02-30", None),
        (Calendar(), "2026-03-10 23:00 PST", None),
    ],
)
def test_periods(calendar, value, start):
    column = pl.DataFrame({"time": [value]})
    key = column.select(calendar.keys(pl.col("time"), column.dtypes[0])).item()
    if start:
        assert calendar.period_of(key, "log") == date.fromisoformat(start)
    else:
        with pytest.raises(InputError, match="ambiguous or unreadable"):
            calendar.period_of(key, "log")


def test_a_time_column_splits_one_file_in_the_jobs_zone(site):
    site.configure(data="log.csv", period='timezone = "Asia/Seoul"')
    nights = [
        binary(55, 5, 9, 900, date="2026-03-01T14:59:00Z"),
        binary(20, 40, 9, 900, date="2026-03-01T15:00:00Z"),
    ]
    pl.concat(nights).write_csv(site.folder / "log.csv")
    result = run_job(site.file, as_of="2026-03-02T15:30:00+00:00")
    assert result.subject == "[FAILED] fraud 2026-03-02: caught 20 of 60, was 55"

    binary(55, 5, 9, 900, date="03/02/2026").write_csv(site.folder / "log.csv")
    result = site.judge(2)
    assert result.exit_code == 3
    assert "ambiguous" in result.problems[0]


def test_sparks_timestamps_are_in_utc(site):
    site.configure(data="log.parquet", period='timezone = "Asia/Seoul"')
    log = binary(55, 5, 9, 900, date=datetime(2026, 3, 1, 15)).to_arrow()
    pq.write_table(log, site.folder / "log.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert site.judge(2).status == "passed"


def test_duckdbs_nanosecond_times_are_local(site):
    site.configure(data="log.parquet", period='timezone = "Asia/Seoul"')
    query = "SELECT TIMESTAMP_NS '2026-03-01 20:00' date, range % 2 y_true, range % 2 y_pred FROM range(60)"
    duckdb.sql(query).write_parquet(str(site.folder / "log.parquet"))
    assert site.judge(1).status == "passed"


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("periods", "outcome"),
        ("periods", "start"),
        ("files", "periods"),
        ("counts", "content"),
        ("counts", "profile"),
    ],
)
def test_a_ledger_with_a_damaged_value_is_named(site, table, column):
    site.nights(2)
    site.judge(1)
    with closing(sqlite3.connect(site.out / "ledger.sqlite")) as ledger, ledger:
        ledger.execute(f"UPDATE {table} SET {column} = 'x' || substr({column}, 2, 20)")
    result = site.judge(2)
    assert (result.exit_code, "ledger" in result.problems[0]) == (4, True)


def test_a_week_is_judged_once_it_is_whole(site):
    site.configure(period='every = "week"')
    site.nights(10)
    assert site.judge(10).subject == "[OK] fraud 2026-W10: caught 385 of 420"


def test_a_job_file_and_a_ledger_of_format_1_still_open(tmp_path, inbox):
    """The ledger holds three nights, and an email about the third that no server has taken."""
    site = Site(tmp_path)
    site.file.write_text((FIXTURES / "job-1.toml").read_text().replace("2525", str(inbox.port)))
    site.out.mkdir()
    shutil.copy(FIXTURES / "ledger-1.sqlite", site.out / "ledger.sqlite")
    site.night(4, caught=30)
    assert site.judge(4).exit_code == 1
    assert inbox.subjects == [
        "[OK] fraud 2026-03-03: caught 55 of 60",
        "[FAILED] fraud 2026-03-04: caught 30 of 60, was 55",
    ]
    assert list(site.history().values()) == ["passed"] * 3 + ["failed"]


@pytest.mark.slow
def test_a_night_that_format_1_has_mailed_is_not_mailed_again(tmp_path, inbox):
    site = Site(tmp_path)
    site.file.write_text((FIXTURES / "job-1.toml").read_text().replace("2525", str(inbox.port)))
    site.out.mkdir()
    shutil.copy(FIXTURES / "ledger-1.sqlite", site.out / "ledger.sqlite")
    site.nights(3)
    assert [site.judge(3).delivery for _ in range(2)] == ["sent", "none"]
    assert inbox.subjects == ["[OK] fraud 2026-03-03: caught 55 of 60"]


@pytest.mark.usefixtures("plain_pdfs")
@pytest.mark.parametrize("keeps_logs", [False, True])
def test_a_ledger_of_format_3_still_opens(site, inbox, keeps_logs):
    """It holds eight nights of the usual job, the last of them mailed."""
    site.out.mkdir()
    shutil.copy(FIXTURES / "ledger-3.sqlite", site.out / "ledger.sqlite")
    site.nights(8 * keeps_logs)
    site.judge(8)
    site.night(9, caught=30)
    site.judge(9)
    assert inbox.subjects == ["[FAILED] fraud 2026-03-09: caught 30 of 60, was 55"]


def test_newer_formats_are_refused(site):
    site.out.mkdir()
    with closing(sqlite3.connect(site.out / "ledger.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 5")
    with pytest.raises(InputError, match="newer evalframe"):
        site.judge(1)
    site.file.write_text(site.file.read_text().replace("version = 1", "version = 2"))
    with pytest.raises(InputError, match="reads version 1"):
        site.judge(1)


def test_a_ledger_in_a_format_that_was_never_released_is_refused(site):
    site.out.mkdir()
    with closing(sqlite3.connect(site.out / "ledger.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 2")
    result = site.judge(1)
    assert result.exit_code == 4
    assert "no release of evalframe wrote its format, 2" in result.problems[0]


def test_a_folder_in_a_store_is_refused(site):
    site.configure(gate='metric = "recall"\nmin = 0.1\n[report]\nfolder = "s3://reports/fraud"')
    with pytest.raises(InputError, match="needs a lock and SQLite"):
        site.judge(1)


@pytest.mark.usefixtures("plain_pdfs")
@pytest.mark.parametrize("is_old", [False, True])
def test_only_its_owner_may_read_the_ledger(site, is_old):
    site.out.mkdir()
    if is_old:
        Path(shutil.copy(FIXTURES / "ledger-3.sqlite", site.out / "ledger.sqlite")).chmod(0o644)
    site.judge(9)
    assert (site.out / "ledger.sqlite").stat().st_mode & 0o777 == 0o600
