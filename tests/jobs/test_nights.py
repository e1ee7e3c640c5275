"""What a run makes of the data that it finds."""

import shutil

import polars as pl
import pytest

from tests.support.jobs import day
from tests.support.logs import binary, scored
from tests.support.mail import pdf_of, text_of

ON_CALL = 'alerts_to = ["oncall@example.com"]'

plain_pdfs = pytest.mark.usefixtures("plain_pdfs")


def test_a_healthy_period_is_sent_once_unless_resent(site, inbox):
    site.nights(3)
    result = site.judge(3)
    assert (result.exit_code, result.status, result.delivery) == (0, "passed", "sent")
    (message,) = inbox.messages
    assert message["Subject"] == "[OK] fraud 2026-03-03: caught 55 of 60"
    assert message.recipients == ["a@example.com", "b@example.com"]
    assert pdf_of(message) == (site.out / "fraud-2026-03-03.pdf").read_bytes()
    assert "catches 55 of 60" in text_of(message)
    assert "catches 55 of 60" in message.get_body(["html"]).get_content()
    assert "3 of the last 3 days passed" in (site.out / "fraud-2026-03-03.html").read_text()
    assert site.status()["gates"][0]["value"] == pytest.approx(55 / 60)

    assert (site.judge(3).exit_code, len(inbox.messages)) == (0, 1)
    assert (site.judge(3, resend=True).exit_code, len(inbox.messages)) == (0, 2)


@plain_pdfs
def test_without_a_baseline_only_floors_are_judged(site, inbox):
    site.night(1, caught=20)
    assert site.judge(1).exit_code == 1
    site.night(2)
    assert site.judge(2).exit_code == 0
    assert all("max_drop was not judged" in text_of(message) for message in inbox.messages)
    assert "under its floor of 0.4" in text_of(inbox.messages[0])


def test_a_fall_after_nine_good_nights_fails_and_never_joins_the_baseline(site, inbox):
    site.nights(9)
    site.night(10, caught=30)
    assert site.judge(10).exit_code == 1
    assert site.judge(10).exit_code == 1
    assert inbox.subjects == ["[FAILED] fraud 2026-03-10: caught 30 of 60, was 55"]

    site.night(11)
    result = site.judge(11)
    assert result.exit_code == 0
    assert result.gates[0]["baseline"] == pytest.approx(55 / 60)
    assert "recovered" in inbox.subjects[1]


@plain_pdfs
def test_a_drop_within_noise_passes_and_says_so(site, inbox):
    site.nights(7)
    site.night(8, caught=51)
    assert site.judge(8).exit_code == 0
    assert "within sampling noise" in text_of(inbox.messages[0])


@plain_pdfs
def test_a_sure_but_small_drop_passes(site):
    site.night(1, caught=18_000, cases=20_000)
    site.night(2, caught=17_400, cases=20_000)
    (gate,) = site.judge(2).gates
    assert gate["p_value"] < 1e-6
    assert gate["passed"]


@plain_pdfs
def test_a_fixed_baseline_catches_a_slow_slide(site):
    site.configure(gate='metric = "recall"\nmax_drop = 0.05\nbaseline = 2026-03-01')
    for number in range(1, 9):
        site.night(number, caught=1800 - 20 * number, cases=2000)
    (gate,) = site.judge(8).gates
    assert (gate["result"], gate["baseline"]) == ("dropped", pytest.approx(0.89))


@plain_pdfs
def test_a_ceiling_and_a_rise_in_a_metric_where_lower_is_better(site):
    site.configure(gate='metric = "fnr"\nmax = 0.3\n[[gate]]\nmetric = "fnr"\nmax_drop = 0.05')
    site.nights(3)
    site.night(4, caught=30)
    assert [gate["result"] for gate in site.judge(4).gates] == ["above_max", "dropped"]


def test_no_data_is_never_yesterdays_report(site, inbox):
    site.configure(email=ON_CALL)
    assert site.judge(1).exit_code == 3
    site.night(2)
    assert site.judge(5).exit_code == 3
    assert inbox.subjects[1] == "[NO DATA] fraud 2026-03-05: No new data since 2026-03-02"
    assert [(each.recipients, pdf_of(each)) for each in inbox.messages] == [
        (["oncall@example.com"], None)
    ] * 2
    assert site.status()["status"] == "no_data"


@pytest.mark.parametrize(
    ("gate", "log", "named"),
    [
        ('metric = "recall"\nmodel = "forest"', binary(5, 1, 1, 9, model="tree"), "model 'forest' is absent"),
        ('metric = "recall"\nlabel = 2', binary(5, 1, 1, 9), "class 2 is absent"),
        ('metric = "recall"', binary(0, 0, 1, 9), "class 1 is absent"),
        ('metric = "precision"', binary(0, 5, 0, 9), "precision of 'model' is undefined"),
    ],
)
@plain_pdfs
def test_what_cannot_be_judged_never_passes(site, inbox, gate, log, named):
    site.configure(gate=f"{gate}\nmin = 0")
    site.write(1, log)
    assert site.judge(1).exit_code == 3
    assert named in text_of(inbox.messages[0])


@plain_pdfs
def test_a_model_that_stops_logging_is_missed(site, inbox):
    site.write(1, pl.concat(binary(55, 5, 10, 900, model=name) for name in ("forest", "tree")))
    site.night(2, model="tree")
    assert site.judge(2).exit_code == 0
    assert "forest is usually judged, and is absent" in text_of(inbox.messages[0])


@pytest.mark.parametrize("name", ["half.parquet", "half.csv"])
@plain_pdfs
def test_a_half_written_file_fails_its_own_period_alone(site, inbox, name):
    site.configure(data="logs/{date}/*")
    site.nights(2)
    half = site.night(1, name=name)
    half.write_bytes(half.read_bytes()[:-3])
    assert site.judge(1).exit_code == 3
    assert f"logs/2026-03-01/{name}" in text_of(inbox.messages[0])
    assert site.judge(2).exit_code == 0


@plain_pdfs
def test_too_few_rows(site, inbox):
    site.configure(period="min_rows = 1000")
    site.night(1)
    assert site.judge(1).exit_code == 3
    assert "971 rows, and min_rows asks for 1,000" in inbox.subjects[0]


@plain_pdfs
def test_a_file_under_two_names_counts_once(site, inbox):
    path = site.night(1)
    shutil.copy(path, path.with_name("log (1).parquet"))
    assert site.judge(1).exit_code == 0
    assert inbox.subjects[0].endswith("caught 55 of 60")
    assert "counted once" in text_of(inbox.messages[0])


@plain_pdfs
def test_yesterdays_file_under_todays_name_is_noted(site, inbox):
    shutil.copytree(site.night(1).parent, site.folder / "logs" / str(day(2)))
    site.judge(2)
    assert "identical to that of 2026-03-01" in text_of(inbox.messages[0])


@plain_pdfs
def test_a_late_file_brings_a_correction_only_if_the_outcome_changes(site, inbox):
    site.nights(3)
    site.judge(2)
    site.night(2, caught=54, name="late.parquet")
    assert site.judge(3).corrected == []
    assert "catches 109 of 120" in (site.out / "fraud-2026-03-02.html").read_text()
    assert len(inbox.messages) == 2

    site.night(2, caught=0, name="late.parquet")
    result = site.judge(3)
    assert (result.exit_code, result.corrected) == (0, ["2026-03-02"])
    assert inbox.subjects[2:] == ["[FAILED] fraud 2026-03-02: correction; caught 55 of 120, was 110"]


@plain_pdfs
def test_late_data_corrects_a_no_data_alert_for_everyone(site, inbox):
    site.configure(email=ON_CALL)
    site.judge(1)
    site.night(1)
    assert site.judge(1).exit_code == 0
    assert "correction" in inbox.subjects[1]
    assert len(inbox.messages[1].recipients) == 3


@plain_pdfs
def test_only_new_files_are_counted_and_deleted_logs_keep_their_history(site, monkeypatch):
    from evalframe.jobs import counting

    site.nights(4)
    site.judge(4)
    read, count = [], counting.counted
    monkeypatch.setattr(counting, "counted", lambda log, asked: read.extend(log.sources) or count(log, asked))
    shutil.rmtree(site.folder / "logs" / str(day(1)))
    new = site.night(5, caught=30)
    assert site.judge(5).exit_code == 1
    assert read == [str(new)]
    assert list(site.history().values()) == ["passed"] * 4 + ["failed"]


@pytest.mark.parametrize(("when", "sent"), [("change", [1, 3, 5]), ("failure", [1, 3, 4])])
@plain_pdfs
def test_when(site, inbox, when, sent):
    site.configure(email=f'when = "{when}"')
    for number, caught in enumerate([55, 55, 20, 20, 55], 1):
        site.night(number, caught)
        site.judge(number)
    assert [subject.split()[2] for subject in inbox.subjects] == [f"{day(each)}:" for each in sent]


def test_a_dry_run_writes_the_email_and_records_nothing(site, inbox):
    site.night(1)
    assert site.judge(1, dry_run=True).delivery == "dry_run"
    assert b"Subject: [WARN] fraud" in (site.out / "fraud-2026-03-01.eml").read_bytes()
    assert (inbox.messages, site.history()) == ([], {})
    assert site.judge(1).delivery == "sent"


def test_without_periods_a_run_judges_all_the_data(site, inbox):
    site.configure(data="logs", period=None)
    site.nights(2)
    assert site.judge(2).subject == "[WARN] fraud 2026-03-03: caught 110 of 120"
    site.judge(2)
    site.night(3, caught=0)
    site.judge(2)
    assert [subject.partition(": ")[2] for subject in inbox.subjects] == [
        "caught 110 of 120",
        "caught 110 of 180, was 165",
    ]


def test_pairs_and_scores_span_the_files_of_a_period(site):
    site.configure(
        inputs='id = "id"\nscore = "score"', gate='metric = "roc_auc"\nmodel = "m0"\nmax_drop = 0.05'
    )
    for number, skills in ((1, (3, 1)), (2, (1, 1))):
        for (model,), log in scored(skills=skills, seed=number).partition_by("model", as_dict=True).items():
            site.write(number, log, f"{model}.parquet")
    assert site.judge(2).gates[0]["result"] == "dropped"
    assert "600 paired cases" in (site.out / "fraud-2026-03-02.html").read_text()


@plain_pdfs
def test_truth_from_another_table_is_joined_anew_when_it_changes(site):
    site.configure(
        inputs='truth_from = "truth.csv"\nid = "id"\ntruth_default = 0', gate='metric = "recall"\nmin = 0.6'
    )
    site.write(1, pl.DataFrame({"id": range(100), "y_pred": [1] * 20 + [0] * 80}))
    for listed, status in ((20, "passed"), (50, "failed")):
        pl.DataFrame({"id": range(listed), "y_true": 1}).write_csv(site.folder / "truth.csv")
        assert site.judge(1).status == status


@pytest.mark.xdist_group("s3")
@plain_pdfs
def test_logs_in_a_store_with_a_source_for_each_model(site, put):
    for model, caught in (("old", 55), ("new", 10)):
        put(f"nightly/{model}/2026-03-01.parquet", binary(caught, 60 - caught, 10, 900))
    sources = ", ".join(f'{model} = "s3://logs/nightly/{model}/{{date}}.parquet"' for model in ("old", "new"))
    site.configure(data="SOURCES")
    site.file.write_text(site.file.read_text().replace('"SOURCES"', f"{{ {sources} }}"))
    assert {gate["model"]: gate["passed"] for gate in site.judge(1).gates} == {"old": True, "new": False}
    site.configure(data="s3://lgos/{date}.parquet")
    result = site.judge(2)
    assert (result.status, "no bucket" in result.problems[0]) == ("bad_data", True)
