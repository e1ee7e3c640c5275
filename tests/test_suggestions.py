"""Each argument that a message suggests is followed, in Python and as flags, to the right figure."""

import ast
import json
import re
import shlex
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import evalframe
from evalframe import EvalframeWarning, InputError, cross_predict, errors, evaluate
from evalframe.cli import main
from tests.support.logs import scored

PACKAGE = Path(evalframe.__file__).parent
LONG = scored(n=100).drop("fold", "w")
WIDE = LONG.with_columns(other="y_true")
ONE = LONG.filter(model="m0").drop("model")
WORDS = ONE.with_columns(pl.col("y_true", "y_pred").replace_strict({0: "ok", 1: "fraud"}))
BLANKED = ONE.with_columns(y_pred=pl.when(pl.col("id") > 2).then("y_pred"))
TRUTHS = pl.DataFrame({"id": [0, 0], "y_true": [0, 1], "labelled_at": [1, 2]})
NAMES = ["cat", "dog", "eel"]
CHANCES = np.eye(3)[np.arange(30) % 3] * 0.7 + 0.1
ANIMALS = pl.DataFrame({"y_true": NAMES * 10})
TAGS = pl.DataFrame({"true_cat": [1, 0], "true_dog": [1, 1], "pred_cat": [1, 0], "pred_dog": [0, 1]})
ARGUMENT = r"""\w+=(?:"(?:[^"\\]|\\.)*"|\[.*?\]|\{.*?\}|None|True|False|-?\d+)"""


def workbook(path):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet()):
        for row in (["y_true", "y_pred"], [1, 1], [0, 1]):
            sheet.append(row)
    book.save(path)


def in_encoding(encoding):
    return lambda path: path.write_text("y_true,y_pred\né,é\na,é\n", encoding)


def unlike_files(path):
    path.mkdir()
    ONE.head(50).write_csv(path / "day1.csv")
    ONE.tail(50).with_columns(fold=1).write_csv(path / "day2.csv")


def accuracy(log, *by):
    groups = log.partition_by(by) if by else [log]
    return sorted(accuracy_score(each["y_true"], each["y_pred"]) for each in groups)


def estimated(log):
    return [sum(accuracy(each.drop_nulls())[0] * len(each) for each in log.partition_by("y_pred")) / len(log)]


HALF = ONE.with_columns(y_true=pl.when(pl.int_range(pl.len()) < 50).then("y_true"))
QUEUE = pl.DataFrame(
    {"y_pred": [1] * 40 + [0] * 400, "y_true": [1, 0] * 20 + [1] + [0] * 19 + [None] * 380}
).with_row_index("id")
AUDIT = QUEUE.drop_nulls().with_columns(stratum="y_pred", weight=20 - 19 * pl.col("y_pred"))
EACH, POOLED, ITS = accuracy(LONG, "model"), accuracy(LONG), accuracy(ONE)
SPLIT = ONE.with_columns(split=pl.Series(["train", "test"] * 50))
REPEATS = ONE.with_columns(repeat=pl.col("id") < 20)
ANSWERED = accuracy(BLANKED.drop_nulls()), accuracy(BLANKED.fill_null(-1))
TWICE = pl.concat([ONE.with_columns(fold=fold) for fold in (0, 1)])
# A log, its arguments, and the accuracies that each suggestion in turn must give.
LOGS = {
    "a truth by another name": (ONE.select("y_pred", true_class_id="y_true"), {}, ITS),
    "a column for each model": (ONE.select("y_true", pred_a="y_pred", pred_b="y_true"), {}, [*ITS, 1]),
    "a score called a prediction": (ONE.select("y_true", pred_prob="score"), {}, ITS),
    "a score of a named class": (WORDS.select("y_true", p_fraud="score"), {}, ITS),
    "a score of the other class": (WORDS.select("y_true", p_ok=1 - pl.col("score")), {}, ITS),
    "a score taken for the prediction": (ONE.select("y_true", prediction="score"), {}, ITS),
    "a score without its class": (WORDS.rename({"score": "p_fraud"}), {"score": "p_fraud"}, ITS),
    "a score for each class": (
        ANIMALS.hstack(pl.DataFrame(CHANCES, [f".pred_{name}" for name in NAMES])),
        {},
        [1],
    ),
    "vectors": (pl.DataFrame({"label": [0, 1, 1], "probs": CHANCES[:3].tolist()}), {}, [2 / 3]),
    "nested": (WORDS.select(doc=pl.struct(gold="y_true"), out=pl.struct(answer_pred="y_pred")), {}, ITS),
    "tags": (TAGS, {}, [0.5]),
    "scores of tags": (TAGS.with_columns(pl.col("^pred_.*$") * 0.8 + 0.1), {}, [0.5]),
    "joined tags": (
        pl.DataFrame({"y_true": ["a|b", "a", "b", "b|c"], "y_pred": ["b|a", "a|b", "b", "c"]}),
        {},
        [0.5],
    ),
    "a matrix of flags": (
        pl.DataFrame({"y_true": [[0, 1, 1], [1, 0, 0]] * 5, "y_pred": [[0, 1, 1]] * 10}),
        {},
        [0.5],
    ),
    "logits of tags": (
        TAGS.with_columns(pl.col("pred_cat") - 0.5),
        {"truth": {"cat": "true_cat"}, "score": {"cat": "pred_cat"}},
        [1],
    ),
    "a misspelled column": (ONE, {"truth": "y_ture"}, ITS),
    "a misspelled one in a list": (
        ONE.with_columns(other="y_true"),
        {"prediction": ["y_pred", "othr"]},
        [*ITS, 1],
    ),
    "a misspelled slice": (ONE, {"by": "regoin"}, accuracy(ONE, "region")),
    "a misspelled column to explore": (ONE, {"explore": {"regoin": None, "score": [0.5]}}, ITS),
    "a slice with a taken name": (
        ONE.with_columns(n=1),
        {"by": {"region": "region", "n": "n"}},
        accuracy(ONE, "region"),
    ),
    "a threshold beside predictions": (
        ONE,
        {"score": "score", "threshold": 0.3},
        accuracy(ONE.with_columns(y_pred=pl.col("score") >= 0.3)),
    ),
    "a model column beside a list": (WIDE, {"prediction": ["y_pred", "other"]}, [*EACH, 1, 1], [*POOLED, 1]),
    "a model argument beside a list": (
        WIDE,
        {"prediction": ["y_pred", "other"], "model": "model"},
        [*EACH, 1, 1],
    ),
    "blank predictions": (BLANKED, {}, *ANSWERED),
    "a blank as an abstention": (BLANKED, {"abstain": ["n/a", " "]}, ANSWERED[1]),
    "R's NA": (
        WORDS.with_columns(y_pred=pl.when(pl.col("id") > 2).then("y_pred").otherwise(pl.lit("NA"))),
        {},
        ANSWERED[1],
    ),
    "pooled models": (LONG.rename({"model": "algorithm"}), {}, EACH, POOLED, EACH),
    "training rows": (SPLIT, {}, accuracy(SPLIT, "split")),
    "no repeats": (REPEATS, {}, ITS, ITS),
    "the same cases in each fold": (TWICE, {}, ITS, ITS),
    "truth that has not come": (
        ONE,
        {"truth_from": ONE.head(50), "id": "id"},
        estimated(HALF),
        accuracy(ONE.head(50)),
    ),
    "blank truths": (HALF, {}, estimated(HALF), accuracy(ONE.head(50))),
    "a dropped queue": (QUEUE, {"missing": "drop"}, estimated(QUEUE)),
    "a table of reviews": (
        QUEUE.drop("y_true"),
        {"truth_from": QUEUE.drop_nulls(), "id": "id", "truth_default": 0},
        estimated(QUEUE),
    ),
    "an audit": (AUDIT, {}, estimated(QUEUE)),
    "an audit in another table": (
        QUEUE.drop("y_true"),
        {"truth_from": AUDIT, "id": "id", "missing": "estimate"},
        estimated(QUEUE),
    ),
    "weights that are rates": (
        QUEUE.with_columns(w=20 - 19 * pl.col("y_pred")),
        {"weight": "w", "missing": "estimate"},
        estimated(QUEUE),
    ),
    "strata alone": (QUEUE, {"strata": "y_pred"}, estimated(QUEUE)),
    "two truths for an id": (
        ONE,
        {"truth_from": TRUTHS, "id": "id", "truth_default": 0},
        accuracy(ONE.with_columns(y_true=pl.col("id") == 0)),
    ),
    "several rows for a joined id": (
        ONE.with_columns(id=0),
        {"truth_from": TRUTHS.head(1), "id": "id"},
        accuracy(ONE.with_columns(y_true=0)),
    ),
    "several sheets": (workbook, {}, [0.5]),
    "Western text": (in_encoding("cp1252"), {}, [0.5]),
    "UTF-16": (in_encoding("utf-16"), {}, [0.5]),
    "unlike files": (unlike_files, {}, ITS),
    "scores as a prediction, past the limit": (
        pl.select(y_true=pl.int_range(200_000) % 2).with_columns(
            y_pred=(pl.int_range(200_000) + 1e6 * pl.col("y_true")) / 2e6
        ),
        {},
        [1],
    ),
    "scores in a narrow band": (
        ONE.with_columns(score=0.6 + pl.col("score") / 1000),
        {"score": "score", "score_bins": True},
        ITS,
    ),
}
# Each of these has several readings.
QUESTIONS = {
    "a column that may be the truth": (ONE.rename({"y_true": "outcome"}), {}),
    "no names that we know": (pl.DataFrame({"animal": ["cat", "dog"], "mine": ["cat", "cat"]}), {}),
    "a score of either class": (WORDS.select("y_true", "score"), {}),
    "a named score of either class": (WORDS, {"score": "score"}),
    "a score of a class that it denies": (WORDS.select("y_true", p_not_fraud="score"), {}),
    "confidence in an answer that is not logged": (
        ONE.select("y_true", score=pl.max_horizontal("score", 1 - pl.col("score"))),
        {},
    ),
    "vectors in the model's own order": (ANIMALS.with_columns(probs=pl.Series(CHANCES.tolist())), {}),
    "named vectors": (ANIMALS.with_columns(p=pl.Series(CHANCES.tolist())), {"score": "p"}),
    "a copy of the truth": (
        WORDS.select(target="y_true", doc=pl.struct(answer="y_true"), resps="y_pred"),
        {},
    ),
    "a model that no name marks": (ONE.select("y_true", pred_a="y_pred", forest="y_pred"), {}),
    "text beside lists": (pl.DataFrame({"y_true": ["a", "b"], "y_pred": [["a"], ["a", "b"]]}), {}),
    "two truths and two predictions": (ONE.with_columns(actual="y_true", pred="y_pred"), {}),
    "the name of another model": (ONE.rename({"y_pred": "pred_v1"}), {"prediction": "pred_v2"}),
}
TEXTS = pl.DataFrame({"text": ["good film", "bad film"] * 10, "stars": 3, "y": [1, 0] * 10})


def past_the_exact_limit(**options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evalframe.counts.collector.MAX_EXACT_SCORES", 80)
        return evaluate(
            ONE.with_columns(score=pl.col("y_true") / 2 + pl.col("id") * 1e-9 + 0.1),
            score="score",
            **options,
        )


CALLS = {
    "labels as one text": lambda _, labels="ok, fraud": evaluate(WORDS, labels=labels),
    "a metric of scores": lambda _, **options: evaluate(ONE, **options).summary(metrics="roc_auc"),
    "untuned logits": lambda _, **options: evaluate(
        ONE.select("y_true", s=pl.col("score") * 9), score="s"
    ).verdict(**{"tune": False, "rank_by": "f1"} | options),
    "too many scores": lambda _, **options: past_the_exact_limit(**options),
    "a check of untuned logits": lambda _, metrics="f1": evaluate(
        LONG.select("model", "y_true", s=pl.col("score") * 9), score="s"
    ).check("m0", "m1", metrics=metrics),
    "shards on unequal edges": lambda _, explore=("region", "score"): evalframe.merge(
        evaluate(part, explore=explore) for part in ONE.sort("score").iter_slices(50)
    ),
    "an audit of two models": lambda _, **options: evalframe.plan_audit(LONG, 20, **options),
    "a text pipeline": lambda _, **options: cross_predict(
        make_pipeline(CountVectorizer(), MultinomialNB()), TEXTS, target="y", **options
    ),
}


def prepared(name, folder):
    data, options, *_ = LOGS[name]
    if callable(data):
        data(path := folder / "log")
        return path, options
    return data, options


def call_of(name, folder):
    if name in CALLS:
        return lambda **fix: CALLS[name](folder, **fix)
    data, options = prepared(name, folder)
    return lambda **fix: evaluate(data, **options | fix)


def complaint(call):
    with warnings.catch_warnings(action="error", category=EvalframeWarning):
        try:
            call()
        except (InputError, EvalframeWarning) as error:
            return str(error).partition(" Its columns are:")[0]
    return None


def choices_in(message):
    """Each run of arguments, but `allow`, which asks for the log as it stands."""
    runs = re.findall(rf"{ARGUMENT}(?: {ARGUMENT})*", message.removeprefix("tune=False"))
    pairs = [[each.partition("=") for each in re.findall(ARGUMENT, run)] for run in runs]
    choices = [{name: ast.literal_eval(value) for name, _, value in own} for own in pairs]
    return [choice for choice in choices if "allow" not in choice]


@pytest.mark.parametrize("name", LOGS)
def test_each_choice_gives_the_right_figure_in_python(name, tmp_path):
    message = complaint(call := call_of(name, tmp_path))
    for choice, right in zip(choices_in(message), LOGS[name][2:], strict=True):
        assert sorted(call(**choice).summary(metrics="accuracy")["accuracy"]) == pytest.approx(right), choice


@pytest.mark.parametrize("name", CALLS)
def test_each_choice_mends_the_call(name, tmp_path):
    choices = choices_in(message := complaint(call := call_of(name, tmp_path)))
    assert choices, message
    assert [complaint(partial(call, **choice)) for choice in choices] == [None] * len(choices)


@pytest.mark.parametrize("name", [name for name, (_, options, *_) in LOGS.items() if not options])
def test_each_choice_gives_the_right_figure_as_flags(name, tmp_path, capsys):
    def run(flags):
        with pytest.raises(SystemExit):
            main(["summary", str(path), "--format", "json", "--metrics", "accuracy", *shlex.split(flags)])
        return capsys.readouterr()

    path, _ = prepared(name, tmp_path)
    if isinstance(path, pl.DataFrame):
        path.write_parquet(path := tmp_path / "log.parquet")
    (message,) = re.findall("^Error: (.*)", run("").err, re.MULTILINE)
    flag = r"--(?!allow)[a-z-]+ (?:'[^']*'|[^\s,;()]*[^\s,;().])"
    for choice, right in zip(re.findall(rf"{flag}(?: {flag})*", message), LOGS[name][2:], strict=True):
        assert sorted(row["accuracy"] for row in json.loads(run(choice).out)) == pytest.approx(right), choice


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_log_with_several_readings_gets_a_question_and_no_guess(name):
    data, options = QUESTIONS[name]
    message = complaint(lambda: evaluate(data, **options))
    assert re.search(r"\w=", message)
    assert choices_in(message) == []


def test_the_path_that_is_suggested_keeps_the_models_apart(tmp_path):
    for name, model in {"forest": "m0", "linear": "m1"}.items():
        (tmp_path / name).mkdir()
        LONG.filter(model=model).drop("model").write_csv(tmp_path / name / "log.csv")
    path = re.search(r"pass the path (\S+) instead", complaint(lambda: evaluate(tmp_path)))[1]
    assert sorted(evaluate(path.strip("'\"")).summary()["accuracy"]) == pytest.approx(EACH)


@pytest.mark.parametrize(
    ("columns", "hinted"),
    [
        ({"score": "score"}, True),
        ({"score": 1 - pl.col("score")}, False),
        ({"score": pl.max_horizontal("score", 1 - pl.col("score"))}, False),
        ({"credit_score": pl.col("id") / 7}, False),
        ({"p_0": 1 - pl.col("score"), "p_1": "score"}, True),
    ],
    ids=["the score", "the other class's", "confidence", "a feature", "one for each class"],
)
def test_a_hint_is_given_only_if_it_leads_to_the_right_figure(columns, hinted):
    log = LONG.select("id", "model", "y_true", "y_pred", **columns)
    hints = evaluate(log)._tally.raw.origin.hints
    assert (hints["id"], "score" in hints) == ("id", hinted)
    if hinted:
        right = [roc_auc_score(each["y_true"], each["score"]) for each in LONG.partition_by("model")]
        assert evaluate(log, **hints).summary().sort("model")["roc_auc"].to_list() == pytest.approx(right)


def test_every_suggestion_in_the_source_is_tried(tmp_path, monkeypatch):
    """A new one needs a log in this file."""
    untried = {
        (str(path), node.lineno)
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "suggested"
    }
    spell = errors.argument

    def noting(name, *value):
        caller = sys._getframe(2)
        untried.discard((caller.f_code.co_filename, caller.f_lineno))
        return spell(name, *value)

    monkeypatch.setattr(errors, "argument", noting)
    for at, name in enumerate([*LOGS, *CALLS]):
        (folder := tmp_path / str(at)).mkdir()
        complaint(call_of(name, folder))
    assert sorted(untried) == []
