"""Each thing that a night must show, and the healthy night that is nearest to not showing it."""

import json
import re
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

import polars as pl
import pytest

from tests.support.jobs import day
from tests.support.logs import binary
from tests.support.mail import text_of

pytestmark = pytest.mark.usefixtures("plain_pdfs")
FLOOR, DROP = 'metric = "recall"\nmin = 0.6', 'metric = "recall"\nmax_drop = 0.05'
BY_COUNTRY = {"gate": f'{FLOOR}\nby = "country"', "inputs": 'by = "country"'}


def warnings(site, number):
    return " ".join(site.judge(number).warnings)


def with_ids(log, number):
    return log.with_columns(txn=pl.int_range(pl.len()) + 100_000 * number)


def hourly(number, hours=range(24), column="date"):
    moments = (datetime.fromisoformat(f"{day(number)} {hour:02}:30") for hour in hours)
    return pl.concat(binary(5, 1, 1, 90, **{column: moment}) for moment in moments)


# All of its time is there


@pytest.mark.parametrize("spelling", [None, "%F %T", "%FT%T%.3fZ", "%F %I:%M %p"])
@pytest.mark.parametrize(("data", "column"), [("logs/*/*", "date"), ("logs/{date}/*", "ts")])
def test_a_log_that_stops_at_one(site, data, column, spelling):
    site.configure(gate=FLOOR, data=data)
    for number, last in ((2, 24), (3, 24), (4, 13)):
        log = hourly(number, range(last), column)
        site.write(number, log.with_columns(pl.col(column).dt.strftime(spelling)) if spelling else log)
    assert (warnings(site, 3), "from 13:00 to 23:59" in warnings(site, 4)) == ("", True)


@pytest.mark.parametrize(
    ("usual", "tonight", "warns"),
    [(range(24), {*range(24)} - {4}, True), ([2], [3], False), (range(9, 18), range(8, 17), False)],
    ids=["one hour", "a late batch", "summer time"],
)
def test_rows_at_another_hour_are_no_gap(site, usual, tonight, warns):
    site.configure(gate=FLOOR, data="logs/*/*")
    for number in (2, 3, 4):
        site.write(number, hourly(number, usual if number < 4 else tonight))
    assert bool(warnings(site, 4)) == warns


@pytest.mark.parametrize(("every", "last"), [("week", 29), ("month", 61)])
def test_a_day_is_missed_only_if_its_weekday_usually_has_rows(site, every, last):
    site.configure(gate=FLOOR, period=f'every = "{every}"')
    paths = {at: site.night(at) for at in range(1, last + 1) if day(at).weekday() < 5}
    assert site.judge(last, dry_run=True).warnings == []
    paths[last - 3].unlink()
    assert f"almost no rows on {day(last - 3)}" in warnings(site, last)


@pytest.mark.parametrize("layout", ["{date}/{hour}.parquet", "s", "ms"])
def test_hours_in_a_path_or_in_unix_time(site, layout):
    site.configure(gate=FLOOR, data=f"logs/{layout}" if "/" in layout else "logs/{date}/*")
    for number, hour in product((2, 3), range(24)):
        log = hourly(number, [hour], "ts")
        log = (
            log.with_columns(pl.col("ts").dt.epoch(layout))
            if "/" not in layout
            else with_ids(log.drop("ts"), 100 * number + hour)
        )
        site.write(number, log, f"{hour:02}.parquet") if (number, hour) < (3, 22) else None
    assert "from 22:00 to 23:59" in warnings(site, 3)


def test_the_hour_that_summer_time_skips_is_no_gap(site):
    site.configure(gate=FLOOR, data="logs/*/*", period='timezone = "America/New_York"')
    site.write(7, hourly(7))
    site.write(8, hourly(8, {*range(24)} - {2}))
    assert warnings(site, 8) == ""


# All that is usually judged is there


def two_sources(site, nights):
    """Flagged rows are reviewed, and the frauds that were missed come as chargebacks."""
    sources = json.dumps(["reviews/*", "chargebacks/*"])
    site.configure(gate=FLOOR, inputs=f'id = "txn"\ntruth_default = 0\ntruth_from = {sources}')
    for number, (caught, missed, charged) in enumerate(nights, 1):
        log = with_ids(binary(caught, missed, 40, 3000), number)
        site.write(number, log.drop("y_true"))
        known = {"reviews": log.filter(y_pred=1), "chargebacks": log.filter(y_pred=0, y_true=1).head(charged)}
        for source, rows in known.items():
            (site.folder / source).mkdir(exist_ok=True)
            rows.select("txn", "y_true").write_csv(site.folder / source / f"{number}.csv")


@pytest.mark.parametrize("tonight", [(20, 40, 0), (45, 15, 0)])
@pytest.mark.slow
def test_a_dead_source_of_truth_never_becomes_usual(site, tonight):
    two_sources(site, [(45, 15, 15)] * 8 + [tonight] * 30)
    assert "chargebacks/* lists 0 of the period's predictions, where about 15" in warnings(site, 38)


@pytest.mark.parametrize(("usual", "tonight"), [((390, 210, 210), (570, 30, 30)), ((57, 3, 3), (60, 0, 0))])
def test_a_better_night_has_fewer_chargebacks(site, told, inbox, usual, tonight):
    two_sources(site, [usual] * 15 + [tonight])
    assert told(16) == ["OK 03-16"]
    assert "nobody reviewed" not in text_of(inbox.messages[0])


def countries(site, number, **caught):
    site.write(
        number, pl.concat(binary(n, 60 - n, 10, 900 + number, country=name) for name, n in caught.items())
    )


def test_a_failing_slice_that_vanishes_warns_until_a_baseline_accepts_it(site, told, inbox):
    site.configure(**BY_COUNTRY)
    countries(site, 1, US=55, DE=55, BR=5)
    for number in range(2, 12):
        countries(site, number, US=55, DE=55)
    assert told(1) + told(2) == ["FAILED 03-01", "WARN 03-02"]
    assert "country = BR was failing" in site.result.warnings[0]
    assert told(10) == ["WARN 03-10"]
    (advice,) = re.findall("`(baseline = .*?)`", text_of(inbox.messages[0]))
    assert advice == "baseline = 2026-03-02"
    site.configure(gate=f"{BY_COUNTRY['gate']}\n{advice}", inputs=BY_COUNTRY["inputs"])
    assert told(11) == ["OK 03-11"]


def test_a_slice_may_move_to_a_new_value_but_not_to_a_blank(site):
    site.configure(**BY_COUNTRY)
    for number, second in enumerate(["UK"] * 3 + ["GB", None], 2):
        parts = (binary(55, 5, 10, 900 + number, country=each) for each in ("US", second))
        site.write(number, pl.concat(parts, how="vertical_relaxed"))
    assert (warnings(site, 5), "country = UK has 0 rows" in warnings(site, 6)) == ("", True)


def test_a_slice_that_rests_at_weekends_is_news_once(site):
    site.configure(**BY_COUNTRY)
    for number in range(2, 23):
        countries(site, number, US=55, **{"DE": 55} if day(number).weekday() < 5 else {})
    assert [number for number in (7, 9, 14, 15, 21, 22) if warnings(site, number)] == [7]


@pytest.mark.parametrize(("cases", "warns"), [(450, True), (520, False)])
def test_a_quarter_of_a_class_shows_after_three_weeks(site, cases, warns):
    site.configure(gate=FLOOR)
    for number in range(2, 24):
        site.write(number, binary(440, (600 if number < 23 else cases) - 440, 10, 9000 + number))
    assert ("The class “1” has 450 rows" in warnings(site, 23), bool(warnings(site, 23))) == (warns, warns)


def test_a_slice_that_was_launched_lately_hides_no_other(site):
    site.configure(**BY_COUNTRY)
    for number in range(2, 32):
        countries(
            site, number, US=55, **{"BR": 55} if number < 31 else {}, **{"MX": 55} if number > 5 else {}
        )
    assert "country = BR has 0 rows" in warnings(site, 31)


@pytest.mark.parametrize("earlier", [range(2, 12), (20, 21)], ids=["a step", "a promotion"])
def test_earlier_changes_in_traffic_are_no_noise(site, earlier):
    site.configure(gate=FLOOR)
    for number in range(2, 41):
        factor = 0.7 if number == 40 else 1 if number not in earlier else 0.6 if len(earlier) > 2 else 1.6
        site.write(number, binary(round(550 * factor), 50, 10, round(9000 * factor) + number))
    assert "are usual for that day of the week" in warnings(site, 40)


def test_a_canary_may_grow(site):
    site.configure(gate=FLOOR)
    for number in range(2, 11):
        shares = {"old": 19, "new": 1} if number < 10 else {"old": 10, "new": 10}
        site.write(
            number, pl.concat(binary(9 * n, n, n, 90 * n + number, model=name) for name, n in shares.items())
        )
    assert warnings(site, 10) == ""


@pytest.mark.slow
def test_rows_that_always_come_late_become_usual(site):
    """A night is held against earlier ones as they were at its age."""
    site.configure(gate=FLOOR)
    found = []
    for number in range(2, 18):
        site.night(number)
        site.write(number - 1, binary(50, 5, 10, 800 + number), "late.parquet") if number > 2 else None
        found.append(warnings(site, number))
    assert found == [""] * 16


def test_a_model_that_stops_answering(site):
    site.configure(gate='metric = "precision"\nmin = 0.5', inputs='missing = "abstain"')
    site.night(2)
    site.write(
        3, binary(55, 5, 10, 900).with_columns(pl.when(pl.int_range(pl.len()) % 4 == 0).then("y_pred"))
    )
    assert "gave an answer for 243 rows" in warnings(site, 3)


def test_a_job_without_periods_is_held_against_its_earlier_runs(site):
    site.configure(gate=FLOOR, data="log.csv", period=None)
    found = []
    for number, (ids, rows) in enumerate([(1, 900), (2, 900), (3, 900), (3, 901), (4, 200)], 1):
        with_ids(binary(55, 5, 10, rows), ids).write_csv(site.folder / "log.csv")
        found.append(warnings(site, number))
    assert (found[:3], "logged before" in found[3], "270 rows" in found[4]) == ([""] * 3, True, True)


def test_a_baseline_under_a_lag_may_name_a_day_whose_truth_is_not_due(site):
    site.configure(gate=f"{DROP}\nbaseline = 2026-03-06", period="lag = 3")
    site.nights(6)
    assert (site.judge(6).status, site.judge(6).gates[0]["baseline"]) == ("passed", pytest.approx(55 / 60))


def test_a_missed_night_that_was_not_whole_is_told(site, told, inbox):
    site.configure(gate=FLOOR, email='when = "failure"')
    site.nights(5)
    site.write(4, binary(5, 0, 1, 90))
    told(3)
    assert told(5) == ["OK 03-05"]
    assert "incomplete data, and not reported until now: 2026-03-04" in text_of(inbox.messages[0])


def test_a_thin_audit_warns(site):
    site.configure(gate=FLOOR, inputs='missing = "estimate"')
    for number, every in ((2, 10), (3, 10), (4, 100)):
        is_reviewed = (pl.col("y_pred") == 1) | (pl.int_range(pl.len()) % every == 0)
        site.write(
            number, binary(500, 100, 400, 9400 + number).with_columns(pl.when(is_reviewed).then("y_true"))
        )
    assert (warnings(site, 3), "Of the rows predicted as “0”, 9" in warnings(site, 4)) == ("", True)


def test_rows_that_are_deleted_before_their_truth_is_due(site):
    site.configure(gate=FLOOR, period="lag = 1")
    site.night(1)
    bad = site.night(1, caught=5, name="more.parquet")
    site.judge(1)
    bad.unlink()
    site.night(2)
    assert "971 rows now that its truth is due, and had 1,942" in warnings(site, 2)


# Its rows are its own


@pytest.mark.parametrize("has_ids", [False, True])
def test_yesterdays_rows_in_another_order(site, has_ids):
    site.configure(gate=FLOOR)
    log = with_ids(binary(55, 5, 10, 900), 1) if has_ids else binary(55, 5, 10, 900)
    site.write(1, log)
    site.write(2, log.reverse())
    assert "identical to that of 2026-03-01" in warnings(site, 2)


def test_the_same_customers_every_night_are_no_repeat(site):
    site.configure(gate=FLOOR, inputs='id = "txn"')
    for number in range(1, 6):
        site.write(number, with_ids(binary(50 + number, 10 - number, 10, 900), 0))
    assert warnings(site, 5) == ""


def test_a_stale_night_is_replaced_by_its_own_rows(site, told):
    site.configure(gate=FLOOR)
    log = binary(20, 40, 10, 900)
    site.write(1, log)
    stale = site.write(2, log)
    assert told(2) == ["FAILED 03-02"]
    stale.unlink()
    site.write(2, binary(50, 5, 10, 800), "own.parquet")
    assert told(2) == ["OK 03-02"]


@pytest.mark.parametrize(("column", "first", "warns"), [("date", 2, True), ("ts", 2, False), ("ts", 4, True)])
def test_rows_of_another_date_than_their_folder(site, column, first, warns):
    """Folders may always be named for the day after their rows, unless the column has the field's name."""
    site.configure(gate=FLOOR)
    for number in (2, 3, 4):
        site.write(
            number, hourly(number, column=column).with_columns(pl.col(column) - timedelta(number >= first))
        )
    assert ("2,328 rows are not of 2026-03-04" in warnings(site, 4)) == warns


# Nothing was left out


@pytest.mark.parametrize(
    ("lost", "words"),
    [
        (pl.int_range(pl.len()).is_between(20, 59), "40 of 60 rows of the class “1”"),
        (pl.col("country") == "BR", "30 of 30 rows in country = BR"),
        (pl.int_range(pl.len()) % 30 == 0, ""),
    ],
)
def test_dropped_rows_that_gather(site, lost, words):
    site.configure(gate=BY_COUNTRY["gate"], inputs='by = "country"\nmissing = "drop"')
    log = pl.concat([binary(50, 10, 10, 900, country="US"), binary(0, 0, 0, 30, country="BR")])
    site.write(1, log.with_columns(pl.when(~lost).then("y_pred")))
    assert (words in warnings(site, 1), bool(warnings(site, 1))) == (True, bool(words))


@pytest.mark.parametrize(
    "name", ["1.parquet.tmp", "_late.csv", "_SUCCESS", ".log.parquet.crc", "README.md", "_manifest.json"]
)
def test_a_skipped_file_that_could_be_data(site, name):
    site.configure(gate=FLOOR, data="logs/{date}/")
    site.night(1).with_name(name).write_text("x")
    assert (name in warnings(site, 1)) == (name in ("1.parquet.tmp", "_late.csv"))


# Evidence is never lost


@pytest.mark.parametrize("is_seen", [False, True])
@pytest.mark.parametrize(
    ("caught", "late", "corrections"),
    [
        (37, binary(0, 10, 0, 100), ["FAILED 03-01"]),
        (20, binary(30, 2, 3, 520), []),
        (35, binary(25, 0, 3, 300), []),
    ],
    ids=["37 of 70", "50 of 92", "perhaps what is left of it"],
)
def test_a_late_file_after_a_deletion(site, told, is_seen, caught, late, corrections):
    site.configure(gate=FLOOR)
    old = site.night(1, caught)
    told(1)
    old.unlink()
    told(1) if is_seen else None
    site.write(1, late, "late.parquet")
    site.night(2)
    assert told(2) == [*corrections, "OK 03-02"]


@pytest.mark.parametrize(("ids", "caught"), [(1, "55 of 60"), (2, "75 of 120")])
def test_ids_tell_a_new_export_from_late_rows(site, ids, caught):
    site.configure(gate=FLOOR, inputs='id = "txn"')
    site.write(1, with_ids(binary(20, 40, 10, 900), 1))
    site.judge(1)
    site.write(1, with_ids(binary(55, 5, 10, 900), ids))
    assert site.judge(1).subject.endswith(caught)


def test_a_smaller_export_can_fail_a_night_and_never_clears_one(site):
    site.configure(gate=FLOOR)
    for caught, rows in ((55, 900), (20, 890), (55, 880)):
        site.write(1, binary(caught, 60 - caught, 10, rows))
        result = site.judge(1)
    assert (result.status, result.gates[0]["value"]) == ("failed", pytest.approx(20 / 60))
    assert "earlier counts stand" in " ".join(result.messages)


@pytest.mark.parametrize("is_seen", [False, True])
def test_a_file_that_both_loses_and_gains_rows_takes_back_an_ok(site, told, is_seen):
    site.configure(gate=FLOOR)
    log, late = with_ids(binary(50, 10, 10, 900), 1), with_ids(binary(0, 4, 0, 20), 2)
    site.write(1, log)
    told(1)
    site.write(1, log.gather_every(2))
    told(1) if is_seen else None
    site.write(1, pl.concat([log.gather_every(2), late]))
    site.night(2)
    assert told(2) == ["WARN 03-01", "OK 03-02"]


@pytest.mark.parametrize(
    "change", [{"gate": f"{FLOOR}\nmax = 0.99"}, {"gate": FLOOR, "inputs": "positive = 1"}]
)
def test_late_data_is_told_on_the_day_that_the_job_file_changes(site, told, change):
    site.configure(gate=FLOOR)
    site.night(1)
    assert told(2) == ["NO DATA 03-02"]
    site.configure(**change)
    site.night(2, caught=10)
    site.night(3)
    assert told(3) == ["FAILED 03-02", "OK 03-03"]


def test_evidence_outlasts_a_spell_of_bad_data(site):
    site.configure(gate=FLOOR)
    old = site.night(1, caught=20)
    site.judge(1)
    old.with_name("late.parquet").write_text("PAR1")
    old.unlink()
    assert site.judge(1).status == "bad_data"
    site.write(1, binary(6, 0, 1, 90), "late.parquet")
    assert site.judge(1).subject.endswith("caught 26 of 66")


def test_a_later_day_does_not_replace_a_deleted_one_of_its_week(site):
    site.configure(gate=FLOOR, period='every = "week"')
    monday = site.night(2, caught=5)
    site.judge(8)
    monday.unlink()
    site.night(3)
    assert site.judge(8).subject.endswith("caught 60 of 120")


# Gates


@pytest.mark.parametrize(
    ("before", "after", "caught"), [(14, 21, 231), (14, 21, 390), (3, 5, 231), (25, 7, 390)]
)
def test_a_step_up_is_no_noise_and_raises_the_baseline(site, before, after, caught):
    site.configure(gate=DROP)
    for number, hits in enumerate([325] * before + [450] * after + [caught], 1):
        site.night(number, hits, 500)
    assert site.judge(number).status == "failed"


def test_a_good_spell_does_not_raise_the_baseline(site):
    site.configure(gate=DROP)
    for number, hits in enumerate([400] * 15 + [480] * 4 + [400] * 9, 1):
        site.night(number, hits, 500)
    site.judge(number)
    assert set(site.history().values()) == {"passed"}


@pytest.mark.parametrize(
    ("weekend", "share", "status"), [(900, 1, "passed"), (30, 1, "passed"), (900, 0.9, "failed")]
)
def test_a_month_is_measured_by_its_days_and_weekdays(site, weekend, share, status):
    site.configure(gate='metric = "n"\nmax_change = 0.03', period='every = "month"', data="logs/*/*")
    rows = {
        at: (weekend if day(at).weekday() > 4 else 900) * (share if at > -28 else 1) for at in range(-242, 1)
    }
    site.write(1, pl.concat(binary(5, 1, 1, round(n), date=day(at)) for at, n in rows.items()))
    assert site.judge(0).status == status


@pytest.mark.parametrize("baseline", ["", "baseline = 2026-03-02"])
def test_the_share_of_a_prediction_is_held_against_its_weekday(site, baseline):
    site.configure(gate=f'metric = "predicted_share"\nmax_change = 0.3\n{baseline}')
    for number in range(2, 25):
        times = 2 if day(number).weekday() >= 5 or number == 24 else 1
        site.write(number, binary(55 * times, 5, 10 * times, 3000 + number))
    site.judge(24)
    assert [start for start, status in site.history().items() if status != "passed"] == ["2026-03-24"]


def test_a_busy_month_end_is_news_once(site):
    site.configure(gate='metric = "n"\nmax_change = 0.3')
    for number in range(15, 63):
        site.write(number, binary(55, 5, 10, (2000 if number in (31, 50, 61) else 900) + number))
    assert site.judge(61).subject.startswith("[OK]")
    assert [start for start, status in site.history().items() if status == "failed"] == [
        "2026-03-31",
        "2026-04-19",
    ]


def test_the_report_of_a_failure_speaks_of_its_gates_and_of_no_other_cut_off(site, inbox):
    site.configure(gate='metric = "recall"\nmin = 0.9', inputs='score = "score"')
    scores = [0.9] * 45 + [0.55] * 5 + [0.1] * 10 + [0.55] * 150 + [0.1] * 930
    site.write(1, binary(50, 10, 150, 930).with_columns(score=pl.Series(scores)))
    page = Path(site.judge(1).files[0]).read_text()
    for words in (page, text_of(inbox.messages[0]), inbox.messages[0].get_body(["html"]).get_content()):
        assert "Failed: too low" in words
        assert not re.search("cut-off raised|45 of 60|(?:Raising|Lowering) ", words)
