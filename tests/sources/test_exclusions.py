"""Every row and file is counted, or set aside for a reason that the report gives."""

import json
import os

import pandas as pd
import polars as pl
import pytest

from evalframe import InputError, evaluate, load, merge
from tests.support.jobs import Site
from tests.support.logs import binary, scored
from tests.support.reports import words

LOG = binary(30, 10, 5, 55)
CSV = LOG.write_csv()
HEADER, BODY = CSV.split("\n", 1)


def rows(source, **options):
    return evaluate(source, **options).summary()["n"].sum()


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("desktop.ini", "[.ShellClassInfo]".encode("utf-16"), "another kind"),
        ("Thumbs.db", b"\xd0\xcf\x11\xe0", "another kind"),
        ("roc.JPG", b"\xff\xd8", "another kind"),
        ("LICENSE", "MIT", "another kind"),
        ("_old.csv", CSV, "hidden"),
        ("b.csv.part", CSV, "unfinished"),
        ("train.log", "Saving predictions of the model\nlabel=1 loss=0.3\n", "of messages"),
        ("train.log.1", "fold 1, model saved\n", "of messages"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 14 else "",
)
def test_a_skipped_file_is_named_in_the_report(name, content, reason, write, tmp_path):
    write("logs/a.csv", CSV), write(f"logs/{name}", content)
    for source in (tmp_path / "logs", tmp_path / "logs/*"):
        text = words(evaluate(source).report())
        assert ("100 counted" in text, name in text, reason in text) == (True, True, True)


def test_exclusions_are_saved_and_merged(write, tmp_path):
    (tmp_path / "link.csv").symlink_to(write("a.csv", CSV))
    evaluate(tmp_path).save(tmp_path / "_saved.zip")
    merged = merge([load(tmp_path / "_saved.zip"), evaluate(tmp_path)])
    assert "2 links to a file that is counted: “link.csv”" in words(merged.report())


@pytest.mark.parametrize(
    "files",
    [
        {"predictions.log": LOG.write_ndjson(), "predictions.log.1": LOG.write_ndjson()},
        {"predictions.log": CSV, "a.csv": CSV},
        {"out.part-0001": CSV, "out.part-0002": CSV},
    ],
    ids=lambda files: next(iter(files)),
)
def test_a_file_that_holds_a_log_is_read_whatever_its_name(files, write, tmp_path):
    for name, content in files.items():
        write(name, content)
    assert rows(tmp_path) == 200


@pytest.mark.parametrize(
    "live",
    [BODY, "Starting\n" + LOG.write_ndjson(), "INFO y_true=1 y_pred=0\n" * 9],
    ids=["no header", "a preamble", "messages"],
)
def test_a_log_file_that_could_be_data_and_cannot_be_read_is_refused(live, write, tmp_path):
    write("predictions.log.1" if live == BODY else "a.csv", CSV), write("predictions.log", live)
    with pytest.raises(InputError, match=r"predictions\.log\b"):
        evaluate(tmp_path)


def test_a_jobs_report_names_what_was_skipped(tmp_path):
    site = Site(tmp_path)
    site.configure(data="logs/{date}")
    site.night(1).with_name("late.parquet.tmp").write_text("half")
    page = next(name for name in site.judge(1).files if name.endswith("html"))
    assert "late.parquet.tmp" in (tmp_path / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("times", [1, 6000], ids=["small", "streamed"])
def test_rows_that_hold_no_data_are_counted_as_such(times, write):
    path = write("log.csv", f"March\n{HEADER}\n{BODY * times}\n,\n{HEADER}\n{BODY}\ufeff{HEADER}\n{BODY}")
    text = words(evaluate(path).report())
    assert f"{100 * times + 200:,} counted" in text
    assert "1 row above the header. 2 blank rows. 2 repeats of the header." in text


@pytest.mark.parametrize("index", [False, True])
def test_pandas_default_header_loses_no_false_alarm(index, write):
    text = pd.DataFrame(LOG.to_numpy()).to_csv(index=index)
    # Only an index tells a second header from a false alarm.
    evaluation = evaluate(write("log.csv", text * (1 + index)), truth="0", prediction="1")
    assert evaluation.summary(metrics="precision").row(0)[1:] == (100 * (1 + index), pytest.approx(30 / 35))


def test_a_file_without_a_header_is_refused(write):
    path = write("log.csv", "t0.jpg,ash,oak\n" + "t1.jpg,ash,ash\nt2.jpg,oak,oak\nt3.jpg,ash,oak\n" * 20)
    for options in ({}, {"truth": "ash", "prediction": "oak"}):
        with pytest.raises(InputError, match="header"):
            evaluate(path, **options)
    assert rows(path, truth="ash", prediction="oak", allow="no_header") == 60


def test_predictions_above_the_header_are_no_title(write):
    with pytest.raises(InputError, match="looks like a prediction"):
        evaluate(write("sorted.csv", BODY[:40] + CSV))


def test_a_header_with_blank_names_is_no_title(write):
    with pytest.raises(InputError, match=r"'vote_share', e\.g\."):
        evaluate(write("log.csv", '"","vote_share","vote",""\n' + '"9",0.7,1,1\n' * 9))


def test_a_footer_is_refused_and_a_free_text_answer_is_no_footer(write):
    with pytest.raises(InputError, match=r'footer.*allow="summary_row"'):
        evaluate(write("log.csv", "y_true,y_pred\n" + "a,a\nb,a\n" * 20 + "\nAccuracy,50%\n"))
    answers = "".join(f"How was {at} generated?,{at},{at}\n" for at in range(30))
    assert rows(write("log.csv", "question,y_true,y_pred\n" + answers)) == 30


def test_a_blank_row_of_tags_is_a_case_and_an_empty_line_is_none(write):
    evaluation = evaluate(write("log.csv", "y_true,y_pred\na|b,a\n,\n\nb,b\n,\n\n"), separator="|")
    assert evaluation.summary(metrics="accuracy").row(0)[1:] == (4, 0.75)


def test_columns_separated_by_spaces_are_named(write):
    with pytest.raises(InputError, match="separated by spaces"):
        evaluate(write("log.txt", "token gold pred\nthe O O\n"))


def test_a_score_marked_as_missing_can_be_dropped(write):
    assert rows(write("log.csv", "y,p\n0,0.1\n1,?\n1,0.9\n0,#N/A\n"), score="p", missing="drop") == 2


@pytest.mark.parametrize(
    "rounded", [float, lambda id: repr(float(id)), lambda id: f"{id:.5E}"], ids=["float", "Python", "Excel"]
)
@pytest.mark.parametrize("side", ["log", "truths"])
def test_ids_that_a_float_rounded_are_refused(rounded, side):
    ids = [1_700_000_000_000_000_123 + 100_003 * at for at in range(4)]
    columns = {"log": ids, "truths": ids} | {side: [*map(rounded, ids)]}
    with pytest.raises(InputError, match="rounded"):
        evaluate(
            {"id": columns["log"], "y_pred": [1] * 4},
            id="id",
            truth_from={"id": columns["truths"], "y_true": [1] * 4},
            truth_default=0,
        )


def test_a_file_url_is_decoded(write):
    assert rows(write("my log.csv", CSV).as_uri()) == 100


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_file_that_is_replaced_while_it_is_read_is_refused(suffix, tmp_path, monkeypatch):
    for name, size in (("log", 600), ("next", 900)):
        getattr(scored(size), f"write_{suffix}")(tmp_path / name)
    collect = pl.LazyFrame.collect

    def collect_then_replace(*arguments, **options):
        result = collect(*arguments, **options)
        if (tmp_path / "next").exists():
            os.replace(tmp_path / "next", tmp_path / "log")  # noqa: PTH105
        return result

    monkeypatch.setattr(pl.LazyFrame, "collect", collect_then_replace)
    with pytest.raises(InputError, match="changed while it was read"):
        evaluate(tmp_path / "log", score="score")


@pytest.mark.parametrize(
    "beside",
    ["\\sqrt{x}", "a\tb", "\ud83d", float("nan"), 10**400],
    ids=["backslash", "tab", "half a pair", "NaN", "huge"],
)
def test_a_nested_answer_survives_whatever_lies_beside_it(beside, write):
    lines = [
        {"target": answer, "out": {"q": beside, "answers": [answer]}} for answer in ("\\frac{1}{2}", '"3"')
    ]
    path = write("log.jsonl", "\n".join(map(json.dumps, lines * 10)))
    assert evaluate(path, prediction="out.answers.0", missing="abstain").summary()["accuracy"].item() == 1
