"""[OK] means that every gate was judged, on whole and fresh data, and held."""

import re
import shutil
from pathlib import Path

import polars as pl
import pytest

from evalframe import InputError
from tests.support.jobs import day
from tests.support.logs import binary
from tests.support.mail import text_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("plain_pdfs")]
FLOOR, DROP = 'metric = "recall"\nmin = 0.6', 'metric = "recall"\nmax_drop = 0.05'


def said(inbox):
    return text_of(inbox.messages[-1])


def both(first, second):
    return pl.concat([first, second], how="diagonal")


@pytest.mark.parametrize("when", ["always", "change", "failure"])
def test_a_warning_passes_and_is_mailed_when_it_first_appears(site, told, when):
    site.configure(gate=FLOOR, email=f'when = "{when}"')
    site.nights(14)
    told(14)
    for number in (15, 16):
        site.write(number, binary(14, 1, 3, 217 + number))
    assert told(15) == ["WARN 03-15"]
    status = site.status()
    assert (status["status"], status["exit_code"]) == ("passed", 0)
    assert status["warnings"] == ["2026-03-15 has 250 rows, where 978 are usual for that day of the week."]
    assert told(16) == ["WARN 03-16"] * (when == "always")


def test_no_baseline_yet(site, told):
    site.nights(2)
    assert told(1) + told(2) == ["WARN 03-01", "OK 03-02"]


def test_twice_the_rows_warn_but_a_quiet_sunday_and_a_second_model_do_not(site, told):
    site.configure(gate=FLOOR)
    for number in range(1, 18):
        site.write(
            number, binary(55, 5, 10, (200 if day(number).weekday() == 6 else 900) + number, model="a")
        )
    site.night(16, name="new.parquet", model="b")
    site.night(17, caught=54, name="again.parquet", model="a")
    assert told(15) + told(16) + told(17) == ["OK 03-15", "OK 03-16", "WARN 03-17"]


@pytest.mark.parametrize(("blank", "tag"), [(40, "OK"), (60, "WARN"), (1100, "BAD DATA")])
def test_dropped_rows(site, told, inbox, blank, tag):
    site.configure(gate=FLOOR, inputs='missing = "drop"')
    site.write(1, both(binary(55, 5, 10, 930), binary(0, 0, 0, blank).drop("y_pred")))
    assert told(1) == [f"{tag} 03-01"]
    assert tag == "OK" or f"{blank:,} of {1000 + blank:,} rows" in said(inbox)


@pytest.mark.parametrize("date", ["2025-03-01", "2027-03-01"])
def test_a_baseline_date_without_counts(site, told, inbox, date):
    site.configure(gate=f"{DROP}\nbaseline = {date}")
    site.nights(3)
    assert told(3) == ["BAD DATA 03-03"]
    assert date in said(inbox)


def test_a_failing_model_that_disappears_has_not_recovered(site, told, inbox):
    site.configure(gate=FLOOR)
    site.write(1, both(binary(20, 40, 10, 900, model="forest"), binary(55, 5, 10, 900, model="tree")))
    site.night(3, model="tree")
    assert told(1) + told(2) + told(3) == ["FAILED 03-01", "NO DATA 03-02", "WARN 03-03"]
    assert "recovered" not in inbox.subjects[0]
    assert "forest was failing" in said(inbox)


def test_a_new_name_is_judged_against_the_old_one_unless_a_gate_names_that(site, told, inbox):
    for number in range(1, 8):
        site.night(number, model="forest")
    site.night(8, caught=27, model="boosted")
    site.configure(gate=DROP)
    assert told(8) == ["FAILED 03-08"]
    assert "boosted has taken the place of forest" in said(inbox)
    site.configure(gate=f'{DROP}\nmodel = "forest"')
    assert told(8) == ["BAD DATA 03-08"]


@pytest.mark.parametrize(
    ("inputs", "keeps_logs", "tag"),
    [
        ('missing = "drop"', False, "FAILED"),
        ('weight = "w"', False, "WARN"),
        ('weight = "w"', True, "FAILED"),
    ],
)
def test_a_change_of_input(site, told, inputs, keeps_logs, tag):
    site.configure(gate=DROP)
    for number in range(1, 8):
        site.night(number, w=1)
    told(7)
    if not keeps_logs:
        shutil.rmtree(site.folder / "logs")
    site.configure(gate=DROP, inputs=inputs)
    site.night(8, caught=27, w=1)
    assert told(8) == [f"{tag} 03-08"]


@pytest.mark.parametrize("how", ["part", "whole", "trimmed", "compacted", "a late row"])
def test_deleting_old_logs_is_no_news(site, told, how):
    site.configure(gate=FLOOR)
    good, bad = binary(28, 2, 5, 465), binary(0, 30, 5, 465)
    paths = [site.write(1, log, f"{at}.parquet") for at, log in enumerate((good, bad))]
    assert told(1) == ["FAILED 03-01"]
    for path in paths[how in ("part", "trimmed") :]:
        path.unlink()
    extra = {"trimmed": bad.tail(100), "compacted": both(good, bad), "a late row": binary(6, 0, 11, 0)}
    if how in extra:
        site.write(1, extra[how], "1.parquet" if how == "trimmed" else "new.parquet")
    site.night(2)
    assert told(1) + told(2) == ["OK 03-02"]
    assert (site.result.corrected, site.history()["2026-03-01"]) == ([], "failed")


@pytest.mark.parametrize(
    ("late", "rows"),
    [(binary(0, 15, 0, 0), 1015), (binary(0, 0, 0, 50), 1050), (binary(54, 6, 12, 528), 1000)],
)
def test_a_late_file_adds_to_a_trimmed_one_as_it_was_unless_it_holds_the_rest(site, late, rows):
    site.configure(gate='metric = "n"\nmax = 5000')
    for log in (binary(90, 10, 20, 880), binary(36, 4, 8, 352)):
        site.write(1, log)
        assert site.judge(1).gates[0]["value"] == 1000
    site.write(1, late, "late.parquet")
    assert [site.judge(1).gates[0]["value"] for _ in range(2)] == [rows, rows]


def test_a_new_export_does_correct(site, told):
    site.configure(gate=FLOOR)
    old = site.night(1, caught=20)
    told(1)
    old.unlink()
    site.night(1, name="mended.parquet")
    site.night(2)
    assert told(2) == ["OK 03-01", "OK 03-02"]


@pytest.mark.parametrize("when", ["always", "change", "failure"])
def test_a_failure_among_missed_runs_is_told_once(site, told, inbox, when):
    site.configure(gate=FLOOR, email=f'when = "{when}"')
    site.nights(6)
    site.night(3, caught=20)
    told(1)
    assert told(5) == ["OK 03-05"]
    assert "2026-03-03 did not pass" in inbox.subjects[0]
    assert told(5) + told(6) == ["OK 03-06"] * (when == "always")


def test_catching_up_gives_the_outcomes_of_nightly_runs(site, told):
    site.configure(gate=DROP, inputs='id = "id"')
    for number, caught in {1: 55, 2: 60, 3: 55, 5: 25, 6: 54}.items():
        log = binary(caught, 60 - caught, 10, 900 + number).with_row_index("id")
        site.write(number, both(log, log.tail(5)) if number == 2 else log)
    told(6)
    caught_up = site.history(), site.result.gates
    assert list(caught_up[0].values()) == ["passed", "bad_data", "passed", "no_data", "failed", "passed"]
    shutil.rmtree(site.out)
    for number in range(1, 7):
        told(number)
    assert (site.history(), site.result.gates) == caught_up


def test_temporary_files_and_links_are_not_counted(site, inbox):
    site.configure(data="logs/{date}/*")
    path = site.night(1)
    for name in ("log.parquet.tmp", "next.parquet._COPYING_", "next.csv.part"):
        path.with_name(name).write_bytes(b"PAR1")
    path.with_name("latest.parquet").symlink_to(path)
    (site.folder / "logs/latest").symlink_to(path.parent)
    assert site.judge(1).subject.endswith("caught 55 of 60")


def test_a_dry_run_overwrites_nothing(site, told):
    site.night(1, caught=20)
    told(1)
    before = {path: path.read_bytes() for path in site.out.iterdir()}
    site.night(1, name="late.parquet")
    site.night(2)
    assert told(2, dry_run=True) == []
    assert {path: path.read_bytes() for path in before} == before


def test_a_growing_file_draws_no_earlier_report_again(site, told):
    site.configure(data="log.csv")
    for last in (1, 2, 3):
        pl.concat(binary(55, 5, 10, 900, date=day(at)) for at in range(1, last + 1)).write_csv(
            site.folder / "log.csv"
        )
        told(last)
        assert {path[-15:].strip("-.pdfhtml") for path in site.result.files} == {str(day(last))}


def test_without_periods_a_run_is_judged_against_that_days_earlier_runs(site, inbox):
    site.configure(gate=DROP, data="log.csv", period=None)
    for caught in (55, 27, 27, 54):
        binary(caught, 60 - caught, 10, 900).write_csv(site.folder / "log.csv")
        site.judge(1)
    assert [subject.split()[0] for subject in inbox.subjects] == ["[WARN]", "[FAILED]", "[OK]"]


@pytest.mark.parametrize(("caught", "cases", "tag"), [(0, 13, "FAILED"), (1, 3, "OK"), (5, 13, "OK")])
def test_a_slice_fails_only_beyond_noise(site, told, inbox, caught, cases, tag):
    site.configure(gate='metric = "recall"\nmin = 0.5\nby = ["country"]', inputs='by = "country"')
    countries = {"France": (55, 5), "Spain": (50, 10), "Malta": (0, 0), "Brazil": (caught, cases - caught)}
    site.write(1, pl.concat(binary(*counts, 2, 200, country=name) for name, counts in countries.items()))
    assert told(1) == [f"{tag} 03-01"]
    assert ("country = Brazil" in inbox.subjects[0]) == (tag == "FAILED")
    assert f"{'2 slices were' if cases == 3 else '1 slice was'} too small" in said(inbox)


def test_n_is_held_against_the_same_weekday_in_each_slice(site, told, inbox):
    site.configure(gate='metric = "n"\nmax_change = 0.5\nby = "country"', inputs='by = "country"')
    for number in range(1, 10):
        names = ["France", "Spain", "Brazil"][: 2 if number == 9 else 3]
        site.write(number, pl.concat(binary(5, 1, 2, 300 + number, country=name) for name in names))
    assert told(7) + told(8) + told(9) == ["WARN 03-07", "OK 03-08", "FAILED 03-09"]
    assert "country = Brazil 0, was 310" in inbox.subjects[0]


def test_the_email_leads_with_the_gate(site, inbox):
    site.configure(gate=FLOOR, inputs='score = "p"')
    site.write(
        1,
        binary(20, 40, 10, 930).with_columns(p=pl.Series([0.9] * 20 + [0.3] * 40 + [0.6] * 10 + [0.1] * 930)),
    )
    site.judge(1)
    assert re.findall("<h1.*?>(.*?)</h1>", inbox.messages[0].get_body(["html"]).get_content()) == [
        "Caught 20 of 60"
    ]


HEADER, ROWS = "id,y_true,y_pred,w,date\n", "".join(f"{at},1,1,1,2026-03-01\n" for at in range(5))


@pytest.mark.parametrize(
    "content",
    [
        HEADER + ROWS + "ann@example.com,1",
        HEADER + ROWS + "9,1,1,ann@example.com,2026-03-01\n",
        HEADER + ROWS + "9,1,1,1,ann@example.com\n",
        HEADER + ROWS + "ann@example.com,1,1,1,2026-03-01\n" * 2,
        HEADER + ROWS + "Total,ann@example.com,x,5,\n",
        "ann@example.com,1,1,1,2026-03-01\n" + ROWS,
        '{"id": 1, "y_true": 1, "y_pred": 1, "w": 1, "date": "2026-03-01"}\n' * 5 + '{"id": "ann@example.com',
    ],
    ids=["cut off", "weight", "date", "id", "totals", "no header", "JSON"],
)
def test_an_error_quotes_no_row(site, told, inbox, content):
    site.configure(data="log.txt", inputs='id = "id"\nweight = "w"')
    (site.folder / "log.txt").write_text(content)
    assert told(1) == ["BAD DATA 03-01"]
    assert "ann@" not in inbox.subjects[0] + said(inbox) + str(site.status())


@pytest.mark.parametrize("labels", [(0, 1), ("ok", "fraud")])
def test_truth_that_is_filled_into_the_log_itself(site, told, labels):
    gates = f'{FLOOR}\n[[gate]]\nmetric = "predicted_share"\nmax = 0.5'
    site.configure(gate=gates, data="log.csv", period="lag = 2", inputs=f"positive = {labels[1]!r}")
    log = pl.concat(binary(55, 5, 900 if at == 5 else 10, 900, date=day(at)) for at in range(1, 6))
    log = log.with_columns(pl.col("y_true", "y_pred").replace_strict([0, 1], labels))
    for number, filled, expected in ((3, 1, "OK 03-01"), (4, 1, "BAD DATA 03-02"), (5, 3, "FAILED 03-03")):
        known = pl.when(pl.col("date") <= day(filled)).then("y_true")
        log.filter(pl.col("date") <= day(number)).with_columns(known).write_csv(site.folder / "log.csv")
        assert told(number)[-1] == expected, site.result.warnings


def test_deleting_old_truth_is_no_news_and_losing_all_of_it_is_one_alert(site, told):
    site.configure(gate=FLOOR, inputs='truth_from = "truth/*.csv"\nid = "id"\ntruth_default = 0')
    (folder := site.folder / "truth").mkdir()
    for number in (1, 2, 3):
        site.write(
            number,
            pl.DataFrame({"id": range(100 * number, 100 * number + 100), "y_pred": [1] * 20 + [0] * 80}),
        )
    for name, ids in {"a": range(100, 120), "b": range(120, 160), "c": range(200, 232)}.items():
        pl.DataFrame({"id": ids, "y_true": 1}).write_csv(folder / f"{name}.csv")
    assert told(1) == ["FAILED 03-01"]
    (folder / "b.csv").unlink()
    assert (len(told(2)), site.history()["2026-03-01"]) == (1, "failed")
    shutil.rmtree(folder)
    assert told(3) == ["BAD DATA 03-03"]


def joined_nights(site, last, gate=FLOOR):
    site.configure(gate=gate, inputs='truth_from = "truth/*.csv"\nid = "id"\ntruth_default = 0')
    (site.folder / "truth").mkdir()
    for number in range(1, last + 1):
        site.write(
            number,
            pl.DataFrame({"id": range(1000 * number, 1000 * number + 500), "y_pred": [1] * 100 + [0] * 400}),
        )
        list_truth(site, number, range(100))


def list_truth(site, number, places):
    pl.DataFrame({"id": [1000 * number + at for at in places], "y_true": 1}).write_csv(
        site.folder / f"truth/{number}.csv"
    )


def test_truth_that_is_revised_downwards_still_corrects(site, told):
    joined_nights(site, 2)
    assert told(1) == ["OK 03-01"]
    list_truth(site, 1, range(60, 155))
    assert told(2) == ["FAILED 03-01", "OK 03-02"]


def test_little_truth_warns(site, told):
    joined_nights(site, 3)
    list_truth(site, 3, range(3))
    assert told(3) == ["WARN 03-03"]


def test_a_change_of_input_after_old_truth_is_deleted_keeps_the_baseline(site, told):
    joined_nights(site, 3, DROP)
    told(2)
    for number in (1, 2):
        (site.folder / f"truth/{number}.csv").unlink()
    list_truth(site, 3, range(50, 150))
    site.file.write_text(site.file.read_text().replace('id = "id"', 'id = "id"\nmissing = "drop"'))
    assert told(3) == ["FAILED 03-03"]


def test_a_worse_model_that_first_ran_beside_the_old_one_fails(site, told):
    site.configure(gate=DROP)
    for number in range(1, 8):
        site.night(number, model="old")
    for number in (6, 7, 8):
        site.night(number, caught=30, name="new.parquet", model="new")
    assert told(8) == ["FAILED 03-08"]


def test_a_blank_slice_column_warns(site, told):
    site.configure(gate=f'{FLOOR}\nby = "country"', inputs='by = "country"')
    site.night(1, country=None)
    assert told(1) == ["WARN 03-01"]


def test_a_gate_whose_slices_are_all_too_small_warns(site, told, inbox):
    site.configure(gate=f'{FLOOR}\nby = "shop"', inputs='by = "shop"')
    site.write(1, pl.concat(binary(2, 0, 0, 5, shop=f"s{at}") for at in range(20)))
    assert told(1) == ["WARN 03-01"]
    assert "no slice of shop" in site.result.warnings[0]


def test_each_column_of_each_model_must_have_a_judged_slice(site, told):
    """The first model is new, and has no baseline at all."""
    by = 'by = ["country", "app"]'
    site.configure(gate=f"{DROP}\n{by}", inputs=by)
    site.night(1, model="old", country="US", app="web")
    site.night(2, model="old", country="usa", app="web")
    site.night(2, name="new.parquet", model="new", country="usa", app="web")
    assert told(2) == ["WARN 03-02"]
    (warning,) = (each for each in site.result.warnings if "no slice" in each)
    assert "old, a gate judged no slice of country" in warning


@pytest.mark.parametrize(
    ("metric", "brazil", "tag"),
    [
        ("precision", (0, 10, 0, 90), "WARN"),
        ("precision", (0, 9, 0, 90), "OK"),
        ("recall", (0, 0, 50, 950), "WARN"),
        ("recall", (0, 0, 5, 95), "OK"),
    ],
)
def test_a_large_slice_without_a_value_is_named(site, told, metric, brazil, tag):
    site.configure(gate=f'metric = "{metric}"\nmin = 0.5\nby = "country"', inputs='by = "country"')
    site.write(1, both(binary(900, 100, 50, 9000, country="US"), binary(*brazil, country="BR")))
    assert told(1) == [f"{tag} 03-01"]
    text = " ".join(site.result.messages)
    assert ("country = BR is undefined" in text, "too small" in text) == (tag == "WARN", tag == "OK")


def test_far_fewer_rows_warn_in_the_first_week(site, told):
    site.configure(gate=FLOOR)
    site.nights(3)
    site.write(4, binary(8, 0, 0, 22))
    assert told(4) == ["WARN 03-04"]


def test_one_stale_file_among_fresh_ones_warns(site, told):
    site.configure(gate=FLOOR)
    for number in (1, 2):
        site.night(number, model="a")
        site.write(number, binary(55, 5, 10, 900, model="b"), "b.parquet")
    assert told(2) == ["WARN 03-02"]


def test_under_change_a_second_failure_and_a_loosened_gate_are_mailed(site, told):
    ceiling = '\n[[gate]]\nmetric = "predicted_share"\nmax = '
    site.configure(gate=f"{FLOOR}{ceiling}0.01", email='when = "change"')
    site.nights(4)
    site.night(3, caught=20)
    assert told(1) + told(2) + told(3) == ["FAILED 03-01", "FAILED 03-03"]
    site.configure(gate=f'metric = "recall"\nmin = 0.1{ceiling}0.5', email='when = "change"')
    assert told(4) == ["OK 03-04"]


def test_shifted_columns_put_no_value_in_the_email(site, told, inbox):
    site.configure(gate=FLOOR, inputs='positive = "fraud"')
    site.write(1, pl.DataFrame({"y_true": ["ann@example.com", "ok"], "y_pred": "ok"}))
    assert told(1) == ["BAD DATA 03-01"]
    assert "ann@" not in said(inbox)


@pytest.mark.parametrize(
    ("gate", "period", "heading"),
    [
        (FLOOR, "lag = 3", "1 of the last 4 days passed; 3 were not judged"),
        (f'{FLOOR}\n[[gate]]\nmetric = "n"\nmin = 1', "lag = 3", "1 of the last 4 days passed; 3 were not"),
        ('metric = "n"\nmin = 1', "lag = 3", "4 of the last 4 days passed"),
        (DROP, "", "3 of the last 4 days passed; 1 was not judged"),
    ],
)
def test_history_counts_only_judged_periods_as_passed(site, gate, period, heading):
    site.configure(gate=gate, period=period)
    site.nights(4)
    assert heading in Path(site.judge(4).files[0]).read_text()


def test_a_gap_after_a_failure_is_no_recovery(site, told, inbox):
    site.configure(gate=FLOOR, period="lag = 1")
    site.night(1, caught=20)
    site.night(3)
    assert told(2) + told(3) == ["FAILED 03-01", "WARN 03-02"]
    assert "recovered" not in inbox.subjects[0]


def test_an_unset_secret_leaves_no_earlier_status_standing(site, monkeypatch):
    site.nights(2)
    site.judge(1)
    monkeypatch.delenv("MAIL_SECRET", raising=False)
    site.configure(email='username = "reports"\npassword_env = "MAIL_SECRET"')
    with pytest.raises(InputError, match="password_env"):
        site.judge(2)
    status = site.status()
    assert (status["status"], status["period"], status["exit_code"]) == ("error", "2026-03-02", 2)
    assert "password_env" in status["problems"][0]
