import csv
import inspect
import io
import json
import os
import re
import subprocess
import sys

import polars as pl
import pytest

from evalframe import Evaluation, evaluate
from evalframe.cli import main
from evalframe.cli.commands import app
from evalframe.cli.options import Panel
from tests.support.jobs import Site
from tests.support.logs import binary, flags_of, scored, tagged


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scored().with_columns(rest=1 - pl.col("score")).write_csv("log.csv")

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_table_ends_with_the_verdict_and_hints_go_aside(run):
    code, out, err = run("summary", "log.csv")
    assert (code, out.splitlines()[-1]) == (0, evaluate("log.csv").verdict().message)
    assert "macro_f1" in out
    assert ("--score score" in err, "--id id" in err, "Hint" in out) == (True, True, False)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--by", "region=area", "--weight", "w"], {"by": {"region": "area"}, "weight": "w"}),
        (
            ["--score", "score", "--prediction", "", "--threshold", "0.3"],
            {"score": "score", "prediction": None, "threshold": 0.3},
        ),
        (
            ["--model", "", "--positive", "0", "--labels", "1", "--labels", "0"],
            {"model": None, "positive": 0, "labels": [1, 0]},
        ),
        (["--score", "1=score", "--score", "0=rest"], {"score": {1: "score", 0: "rest"}}),
    ],
)
def test_flags_are_the_arguments(run, flags, options):
    rows = json.loads(run("summary", "log.csv", "--format", "json", *flags)[1])
    assert rows == [pytest.approx(row) for row in evaluate("log.csv", **options).summary().to_dicts()]


@pytest.mark.slow
def test_every_argument_has_a_flag(run):
    names = {*inspect.signature(evaluate).parameters, *inspect.signature(Evaluation.report).parameters}
    for name in names - {"data", "y_pred", "self", "path"}:
        assert "No such option" not in run("report", "absent.csv", "--" + name.replace("_", "-"), "1")[2]
    assert "No such option" in run("report", "absent.csv", "--colour", "1")[2]


def help_of(run, *command):
    code, out, _ = run(*command, "--help")
    assert code == 0
    return re.sub(r"\x1b\[[\d;]*m", "", out)


@pytest.mark.parametrize("command", ["", *(each.callback.__name__ for each in app.registered_commands)])
def test_help_shows_no_python_type(run, command):
    assert not re.findall(r"<\w\S*", help_of(run, *command.split()))


def test_help_groups_the_flags_by_purpose(run):
    text = help_of(run, "summary")
    panels = {
        title: " ".join(re.findall(r"^│ --([\w-]+)", body, re.M))
        for title, body in re.findall(r"╭─ (.+?) ─(.+?)╰", text, re.S)
    }
    assert list(panels) == ["Arguments", "Options", *Panel]
    assert panels["Options"] == "help"
    assert panels[Panel.JUDGING].startswith("metrics rank-by miss-cost margin tune")
    assert (
        panels[Panel.COLUMNS] == "truth prediction correct model fold repeat id weight count cluster strata"
    )
    assert panels[Panel.SCORES] == "score threshold score-bins"
    assert re.search(r"--format +table\|csv\|json ", text)
    assert re.search(r"--score-bins +Count ", text)


def test_formulas_stay_text_in_csv(run, write):
    labels = ["=1+1", "+a", "-b", "@c", "plain"]
    path = write("odd.csv", "y_true,y_pred\n" + "".join(f"{label},{label}\n" for label in labels))
    rows = csv.DictReader(io.StringIO(run("summary", path, "--per-class", "--format", "csv")[1]))
    assert {row["label"] for row in rows} == {"'=1+1", "'+a", "'-b", "'@c", "plain"}


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["summary", "log.csv", "--metrics", "acuracy"], 2, "Did you mean 'accuracy'"),
        (["report", "log.csv", "-o", "report.docx"], 2, ".pdf"),
        (["run", "absent.toml"], 2, "evalframe init"),
        (["init", "log.csv"], 2, "already exists"),
        (["summary", "absent.csv"], 3, "No log file"),
        (["summary", "log.csv", "--truth", "y_tru"], 3, "--truth y_true"),
        (["report", "log.csv", "-o", "log.csv/report.html"], 4, "Cannot write"),
    ],
)
def test_exit_codes(run, arguments, code, message):
    result = run(*arguments)
    assert result[:2] == (code, "")
    assert message in result[2]
    assert "Traceback" not in result[2]


def test_an_internal_error_exits_5(run, monkeypatch):
    monkeypatch.setattr("evalframe.cli.options._sources", lambda *_: 1 / 0)
    assert run("summary", "log.csv")[0] == 5


def test_the_job_that_init_writes_runs(run, tmp_path):
    site = Site(tmp_path)
    site.file.unlink()
    assert run("init")[0] == 0
    site.night(1)
    site.write(2, binary(10, 50, 0, 900))
    assert [run("run", "job.toml", "--as-of", f"2026-03-0{day}")[0] for day in (2, 3, 4)] == [0, 1, 3]


def test_long_work_shows_progress_on_standard_error(tmp_path):
    scored().write_csv(tmp_path / "log.csv")
    program = "from evalframe import cli, utils; utils.progress.DELAY_SECONDS = 0; cli.main()"
    command = [sys.executable, "-c", program, "summary", tmp_path / "log.csv", "--format", "json"]
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"EVALFRAME_PROGRESS": "1"}
    )
    assert len(json.loads(result.stdout)) == 2
    assert "Counting" in result.stderr


def test_results_are_utf_8_whatever_the_locale(write):
    path = write("log.csv", "y_true,y_pred\n사기,사기\n")
    command = [sys.executable, "-m", "evalframe", "summary", path, "--per-class"]
    assert "사기".encode() in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})


@pytest.mark.parametrize("target", ["day7.json", "truth.json", "link.json", "./sub/../day7.json"])
def test_no_input_is_ever_overwritten(run, tmp_path, target):
    days = [f"day{at}.json" for at in range(1, 8)]
    for at, name in enumerate(days):
        pl.DataFrame({"id": [at], "y_pred": [at % 2]}).write_json(name)
    pl.DataFrame({"id": range(7), "y_true": 1}).write_json("truth.json")
    (tmp_path / "sub").mkdir()
    (tmp_path / "link.json").hardlink_to("day6.json")
    before = (tmp_path / target).read_bytes()
    code, _, said = run(
        "report", *days, "--truth-from", "truth.json", "--id", "id", "-o", "a.html", "-o", target
    )
    assert (code, (tmp_path / target).read_bytes(), (tmp_path / "a.html").exists()) == (2, before, False)
    assert "one of the inputs" in said


@pytest.mark.parametrize(
    "flags", [["--truth", "y_pred", "--truth=y_true"], ["--by", "region=a", "--by", "region=b"]], ids=str
)
def test_a_repeated_flag_is_refused(run, flags):
    code, _, said = run("summary", "log.csv", *flags)
    assert code == 2
    assert f"Error: {flags[0]} " in said


def test_a_source_for_each_model(run, write):
    write("day=1/old.csv", binary(3, 1, 0, 4).write_csv())
    write("new", binary(4, 0, 0, 4).write_csv())
    rows = json.loads(run("summary", "old=day=1/old.csv", "v 2=new", "--format", "json")[1])
    assert [(row["model"], row["recall"]) for row in rows] == [("old", 0.75), ("v 2", 1)]
    assert json.loads(run("summary", "day=*/old.csv", "--format", "json")[1])[0]["model"] == "model"


def test_chexnet_from_its_two_files(run, reference_logs):
    folder = reference_logs / "chexnet"
    join = ["--truth-from", folder / "labels_wide.csv.gz", "--id", "Image Index", "--cluster", "Patient ID"]
    effusion = ["--truth", "Effusion", "--score", "prob_Effusion", "--threshold", "0.2"]
    (row,) = json.loads(run("summary", folder / "preds.csv.gz", *join, *effusion, "--format", "json")[1])
    assert (row["n"], row["roc_auc"], row["recall"]) == pytest.approx((22_433, 0.882716, 0.710813), abs=1e-6)


@pytest.mark.parametrize(
    ("flags", "code"), [("m0 m1 0.01", 0), ("m1 m0 0.01", 1), ("m1 m0 0.19", 3), ("m1 m9 0.01", 2)]
)
def test_a_check_exits_with_its_outcome(run, flags, code):
    candidate, baseline, margin = flags.split()
    arguments = ["--candidate", candidate, "--baseline", baseline, "--margin", margin, "--id", "id"]
    for form, start in {"table": "", "markdown": "### ", "json": "{"}.items():
        found, out, _ = run("check", "log.csv", *arguments, "--format", form)
        assert found == code
        assert code == 2 or (out.startswith(start) and {0: "Pass", 1: "Fail", 3: "Unsure"}[code] in out)


def test_slices_and_gaps_print_what_python_gives(run):
    explore = {"rest": [0.5, 0.9], "region": None}
    expected = evaluate("log.csv", explore=explore).weak_slices()
    flags = ["slices", "log.csv", "--explore", "rest=0.5,0.9", "--explore", "region"]
    assert json.loads(run(*flags, "--format", "json")[1]) == expected.to_dicts()
    assert f"1: WHERE {expected['where'][0]}\n" in run(*flags)[1]
    assert "No slice is weaker" in run("slices", "log.csv", "--explore", "region")[1]
    gaps = evaluate("log.csv", by="region").gaps("region")
    assert json.loads(run("gaps", "log.csv", "--by", "region", "--format", "json")[1]) == gaps.to_dicts()
    assert f"{gaps['ratio'][0]:.4f}" in run("gaps", "log.csv", "--by", "region")[1]
    assert run("gaps", "log.csv")[0] == 2


def test_multilabel_flags(run):
    tagged().write_parquet("tags.parquet")
    options = {
        "truth": flags_of("is"),
        "score": flags_of("p"),
        "threshold": dict.fromkeys(flags_of("p"), 0.3),
    }
    flags = [f"--{name}={key}={value}" for name, mapping in options.items() for key, value in mapping.items()]
    out = run("summary", "tags.parquet", *flags, "--prediction", "", "--format", "json")[1]
    assert json.loads(out) == evaluate("tags.parquet", prediction=None, **options).summary().to_dicts()


def test_a_models_column_may_hold_an_equals_sign(run):
    binary(5, 1, 1, 5).select(
        "y_true", pl.col("y_pred").alias("k=1"), pl.col("y_true").alias("k=5")
    ).write_csv("k.csv")
    out = run("summary", "k.csv", "--prediction", "k=1", "--prediction", "k=5", "--format", "json")[1]
    assert [row["model"] for row in json.loads(out)] == ["k=1", "k=5"]


@pytest.mark.parametrize(
    "scores", [["P(y=1)"], ["k=5"], ["P(y=1)", "Q(y=1)"], ["1=P(y=1)", "0=P(y=0)"]], ids=" ".join
)
def test_a_column_may_have_an_equals_sign_in_its_name(run, write, scores):
    rows = "".join(f"{y},{p},{p},{p},{1 - p:.1f}\n" for y, p in [(0, 0.1), (0, 0.6), (1, 0.4), (1, 0.9)])
    write("p.csv", "y_true,P(y=1),Q(y=1),k=5,P(y=0)\n" + rows)
    _, out, _ = run(
        "summary",
        "p.csv",
        "--format",
        "json",
        "--metrics",
        "roc_auc",
        *(f"--score={each}" for each in scores),
    )
    assert {row["roc_auc"] for row in json.loads(out)} == {0.75}


@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_results_that_are_cut_off_exit_4(unbuffered, tmp_path):
    import resource

    scored().write_csv(tmp_path / "log.csv")
    with (tmp_path / "out.csv").open("w") as out:
        done = subprocess.run(
            [sys.executable, "-B", "-m", "evalframe", "summary", tmp_path / "log.csv", "--format", "csv"],
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            stdout=out,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
        )
    assert (done.returncode, b"not whole" in done.stderr) == (4, True)


def test_training_rows_as_a_slice_get_a_table_and_no_verdict(run):
    scored().with_columns(split=pl.Series(["train", "test"] * 600)).write_csv("split.csv")
    code, out, _ = run("summary", "split.csv", "--by", "split")
    assert (code, "train" in out, "There is no verdict" in out) == (0, True, True)


def test_the_leaderboard_prints_figures_as_figures_and_flags_as_words(run):
    code, out, _ = run("leaderboard", "log.csv", "--id", "id")
    top = evaluate("log.csv", id="id").leaderboard().row(0, named=True)
    assert code == 0
    assert re.search(rf"1 +{top['model']} +{top['value']:.4f} +{top['lower']:.4f} .* True", out)


def test_errors_are_written_as_the_method_gives_them(run):
    old, new = evaluate("log.csv").models[:2]
    flags = ["--id", "id", "--score", "score", "--threshold", f"{new}=0.2", "--baseline", old, "--limit", 7]
    assert run("errors", "log.csv", *flags)[0] == 2
    assert run("errors", "log.csv", *flags, "--candidate", new, "-o", "wrong.parquet")[0] == 0
    evaluation = evaluate("log.csv", id="id", score="score", threshold={new: 0.2})
    assert pl.read_parquet("wrong.parquet").equals(evaluation.errors("log.csv", new, baseline=old, limit=7))


def test_a_check_takes_a_margin_for_each_metric(run):
    old, new = evaluate("log.csv").models[:2]
    flags = ["--id", "id", "--score", "score", "--candidate", new, "--baseline", old, "--format", "json"]
    _, out, _ = run("check", "log.csv", *flags, "--margin", "recall@fpr=0.1=0.2", "--margin", "f1=0.05")
    assert json.loads(out)["margin"] == {"recall@fpr=0.1": 0.2, "f1": 0.05}
    assert run("check", "log.csv", *flags, "--margin", "0.1", "--margin", "0.2")[0] == 2
