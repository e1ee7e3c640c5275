"""Every argument that a message suggests is followed, in Python and as flags, and must mend the fault."""

import ast
import re
import shlex
import sys
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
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
ARGUMENT = r"""\w+=(?:"(?:[^"\\]|\\.)*"|\[.*?\]|\{.*?\}|None|True|-?\d+)"""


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
    ONE.write_csv(path / "day1.csv")
    ONE.with_columns(fold=1).write_csv(path / "day2.csv")


LOGS = {
    "a truth by another name": (ONE.rename({"y_true": "outcome"}), {}),
    "no names that we know": (
        pl.DataFrame({"": [0, 1], "animal": ["cat", "dog"], "mine": ["cat", "cat"]}),
        {},
    ),
    "a column for each model": (ONE.select("y_true", pred_a="y_pred", pred_b="y_true"), {}),
    "a score called a prediction": (ONE.select("y_true", pred_prob="score"), {}),
    "a score of a named class": (WORDS.select("y_true", "score"), {}),
    "a score, and a truth by another name": (WORDS.select("score", diagnosis="y_true"), {"score": "score"}),
    "a score taken for the prediction": (WORDS.select("y_true", prediction="score"), {}),
    "a score without its class": (WORDS, {"score": "score"}),
    "a score for each class": (
        ANIMALS.hstack(pl.DataFrame(CHANCES, [f".pred_{name}" for name in NAMES])),
        {},
    ),
    "vectors": (ANIMALS.with_columns(probs=pl.Series(CHANCES.tolist())), {}),
    "vectors of numbered classes": (pl.DataFrame({"label": [0, 1, 1], "probs": CHANCES[:3].tolist()}), {}),
    "vectors without labels": (ANIMALS.with_columns(p=pl.Series(CHANCES.tolist())), {"score": "p"}),
    "nested": (WORDS.select(doc=pl.struct(label="y_true"), out=pl.struct(answer_pred="y_pred")), {}),
    "tags": (TAGS, {}),
    "joined tags": (pl.DataFrame({"y_true": ["a|b", "a", "b", "b|c"], "y_pred": ["a", "a|b", "b", "c"]}), {}),
    "text beside lists": (pl.DataFrame({"y_true": ["a", "b"], "y_pred": [["a"], ["a", "b"]]}), {}),
    "a matrix of flags": (
        pl.DataFrame({"y_true": [[0, 1, 1], [1, 0, 0]] * 5, "y_pred": [[0, 1, 0]] * 10}),
        {},
    ),
    "logits of tags": (
        TAGS.with_columns(pl.col("pred_cat") - 0.5),
        {"truth": {"cat": "true_cat"}, "score": {"cat": "pred_cat"}},
    ),
    "two truths and two predictions": (ONE.with_columns(actual="y_true", pred="y_pred"), {}),
    "a misspelled column": (ONE, {"truth": "y_ture"}),
    "a misspelled one in a list": (ONE.with_columns(other="y_true"), {"prediction": ["y_pred", "othr"]}),
    "a misspelled slice": (ONE, {"by": "regoin"}),
    "a misspelled column to explore": (ONE, {"explore": {"regoin": None, "score": [0.5]}}),
    "a slice with a taken name": (ONE.with_columns(n=1), {"by": {"region": "region", "n": "n"}}),
    "a threshold beside predictions": (ONE, {"score": "score", "threshold": 0.3}),
    "a model column beside a list": (WIDE, {"prediction": ["y_pred", "other"]}),
    "a model argument beside a list": (WIDE, {"prediction": ["y_pred", "other"], "model": "model"}),
    "blank predictions": (BLANKED, {}),
    "a blank as an abstention": (BLANKED, {"abstain": ["n/a", " "]}),
    "R's NA": (
        WORDS.with_columns(y_pred=pl.when(pl.col("id") > 2).then("y_pred").otherwise(pl.lit("NA"))),
        {},
    ),
    "pooled models": (LONG.rename({"model": "algorithm"}), {}),
    "pooled seeds": (LONG.rename({"model": "seed"}), {}),
    "training rows": (ONE.with_columns(split=pl.Series(["train", "test"] * 50)), {}),
    "no repeats": (ONE.with_columns(repeat=pl.col("id") < 20), {}),
    "truth that has not come": (ONE, {"truth_from": ONE.head(50), "id": "id"}),
    "two truths for an id": (ONE, {"truth_from": TRUTHS, "id": "id", "truth_default": 0}),
    "several rows for a joined id": (ONE.with_columns(id=0), {"truth_from": TRUTHS.head(1), "id": "id"}),
    "several sheets": (workbook, {}),
    "Western text": (in_encoding("cp1252"), {}),
    "UTF-16": (in_encoding("utf-16"), {}),
    "unlike files": (unlike_files, {}),
    "scores as a prediction, past the limit": (
        pl.select(y_true=pl.int_range(200_000) % 2).with_columns(
            y_pred=(pl.int_range(200_000) + 1e6 * pl.col("y_true")) / 2e6
        ),
        {},
    ),
}
TEXTS = pl.DataFrame({"text": ["good film", "bad film"] * 10, "stars": 3, "y": [1, 0] * 10})


def past_the_exact_limit(**options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evalframe.counting.collector.MAX_EXACT_SCORES", 80)
        return evaluate(
            ONE.with_columns(score=pl.col("y_true") / 2 + pl.col("id") * 1e-9 + 0.1),
            score="score",
            **options,
        )


def in_folders(folder, **options):
    for name in ("forest", "linear"):
        (folder / name).mkdir(exist_ok=True)
        ONE.write_csv(folder / name / "log.csv")
    return evaluate(folder, **options)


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
    "a folder for each model": in_folders,
    "a text pipeline": lambda _, **options: cross_predict(
        make_pipeline(CountVectorizer(), MultinomialNB()), TEXTS, target="y", **options
    ),
}


def prepared(name, folder):
    data, options = LOGS[name]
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


@pytest.mark.parametrize("name", [*LOGS, *CALLS])
def test_each_choice_works_in_python(name, tmp_path):
    call = call_of(name, tmp_path)
    message = complaint(call)
    choices = re.findall(rf"{ARGUMENT}(?: {ARGUMENT})*", message.removeprefix("tune=False"))
    assert choices, message
    for choice in choices:
        fix = {
            each.partition("=")[0]: ast.literal_eval(each.partition("=")[2])
            for each in re.findall(ARGUMENT, choice)
        }
        assert complaint(lambda fix=fix: call(**fix)) is None, message


@pytest.mark.filterwarnings("always::evalframe.EvalframeWarning")
@pytest.mark.parametrize("name", [name for name, (_, options) in LOGS.items() if not options])
def test_each_choice_works_as_flags(name, tmp_path, capsys):
    def run(flags):
        with pytest.raises(SystemExit):
            main(["summary", str(path), "--format", "json", *shlex.split(flags)])
        return re.findall("^(?:Error|Warning): (.*)", capsys.readouterr().err, re.MULTILINE)

    path, _ = prepared(name, tmp_path)
    if isinstance(path, pl.DataFrame):
        path.write_parquet(path := tmp_path / "log.parquet")
    (message,) = run("")
    flag = r"--[a-z-]+ (?:'[^']*'|[^\s,;()]*[^\s,;().])"
    choices = re.findall(rf"{flag}(?: {flag})*", message)
    assert choices, message
    assert [run(choice) for choice in choices] == [[]] * len(choices), message


def test_every_suggestion_in_the_source_is_tried(tmp_path, monkeypatch):
    """A new one needs a log in this file."""
    untried = {
        (str(path), node.lineno)
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "suggested"
    }
    spell = errors.argument

    def noting(name, value):
        caller = sys._getframe(2)
        untried.discard((caller.f_code.co_filename, caller.f_lineno))
        return spell(name, value)

    monkeypatch.setattr(errors, "argument", noting)
    for at, name in enumerate([*LOGS, *CALLS]):
        (folder := tmp_path / str(at)).mkdir()
        complaint(call_of(name, folder))
    assert sorted(untried) == []
