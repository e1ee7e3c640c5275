"""A log that may not mean what it seems to gets a warning, and its ordinary twin gets none."""

import re
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evalframe import evaluate
from tests.support.logs import scored

TWO = scored(n=100).select("model", "id", "y_true", "y_pred")
FIRST, SECOND = (rows.drop("model") for rows in TWO.partition_by("model"))
OTHER = scored(n=130, seed=1).filter(model="m0").select("id", "y_true", "y_pred")
TAGS = ["|".join(some) for size in (1, 2) for some in combinations("ABC", size)]
SHUFFLED = pd.Series([1, 1, 0, 0] * 5).sort_values()
CLASSES = {"score": {label: label for label in "abc"}}


def said(data, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        evaluate(data, **options)
    return " ".join(str(each.message) for each in caught)


def labelled(truth, prediction, times=20):
    return {"y_true": truth * times, "y_pred": prediction * times}


def with_column(name, values, parts=(FIRST, OTHER)):
    return pl.concat(
        rows.with_columns(pl.lit(value).alias(name)) for rows, value in zip(parts, values, strict=True)
    )


def class_scores(*row):
    return {"y_true": list("abc") * 9} | {
        label: [score] * 27 for label, score in zip("abc", row, strict=True)
    }


DOUBTFUL = {
    "model_version": (with_column("model_version", ["v1", "v2"]), {}, 'model="model_version"'),
    "Korean": (with_column("모델", [1, 2]).to_pandas(), {}, 'model="모델"'),
    "any name": (TWO.rename({"model": "ansatz"}).drop("id"), {}, "'ansatz'.*same cases"),
    "any name, shuffled": (TWO.rename({"model": "ansatz"}).sample(200, shuffle=True, seed=0), {}, "'ansatz'"),
    "training rows": (with_column("Data Split", ["train", "test"]), {}, "trained on"),
    "training rows, any name": (with_column("source", ["Training", "holdout"]), {}, "trained on"),
    "a training flag": (with_column("is_train", [True, False]), {}, "trained on"),
    "repeat customers": (with_column("repeat", [0, 1]), {}, "repeat=None"),
    "bootstrap": (with_column("Resample", ["Resample01", "Resample02"]), {}, "cluster="),
    "ignore label": (labelled([0, 1, 2, -100], [0, 1, 2, 0]), {}, "-100 often marks"),
    "void pixels": (labelled([0, 1, 255], [0, 1, 0]), {}, "255 often marks"),
    "R's NA": (labelled(["cat", "dog", "cat"], ["cat", "dog", "NA"]), {}, r'abstain=\["NA"\]'),
    "Excel's #N/A": (labelled(["cat", "dog", "#N/A"], ["cat", "dog", "dog"]), {}, "filter them out"),
    "-1 against 0": (labelled([1] * 99 + [0], [1] * 99 + [-1], 1), {}, "0 is .*-1 is"),
    "counted from 1": (labelled([*range(20)], [*range(1, 21)], 1), {}, "0 is .*20 is"),
    "joined tags": (labelled(TAGS, TAGS[::-1]), {}, "multilabel"),
    "listed tags": (labelled(["['a']", "['a', 'b']", "['b', 'c']"], ["['a']"] * 3), {}, "multilabel"),
    "indexes": ({"y_true": SHUFFLED.sort_index(), "y_pred": SHUFFLED}, {}, "indexes .* disagree"),
    "labels as scores": (FIRST.with_columns(p=pl.col("y_pred") * 1.0), {"score": "p"}, "only 0 or 1"),
    "no sum of 1": (class_scores(0.9, 0.8, 0.7), CLASSES, "sum to about 2.40"),
    "logits": (class_scores(2.0, -1.0, 0.5), CLASSES, "logits"),
    "one model's logits": (
        {"y": [1, 0], "a": [0.9, 0.2], "b": [3.0, -2.0]},
        {"score": ["a", "b"]},
        "'b' run outside",
    ),
    "classes out of order": (
        {"y": list("ab") * 20, "p": [[0.9, 0.1], [0.2, 0.8]] * 20},
        {"score": "p", "labels": ["b", "a"]},
        "out of order",
    ),
    "slices": (with_column("site", ["Seoul", "seoul"]), {"by": "site"}, "look alike"),
}
ORDINARY = {
    "one version": (with_column("model_version", ["v1", "v1"]), {}),
    "pooled on purpose": (with_column("model_version", ["v1", "v2"]), {"model": None}),
    "sliced": (with_column("split", ["train", "test"]), {"by": "split"}),
    "a phone's model": (with_column("device_model", ["A", "B"]), {}),
    "sites of one design": (labelled([1, 0], [1, 1]) | {"site": ["a"] * 20 + ["b"] * 20}, {}),
    "no training rows": (with_column("split", ["validation", "test"]), {}),
    "a railway": (
        with_column("vehicle", ["bus", "train"]).with_columns(completed_training=pl.col("id") % 2),
        {},
    ),
    "seeds": (with_column("repeat", [0, 1], (FIRST, SECOND)), {}),
    "sentiment": (labelled([-1, 0, 1], [-1, 0, 0]), {}),
    "North America": (labelled(["NA", "EU", "APAC"], ["NA", "EU", "EU"]), {}),
    "commas in names": (labelled(["tench, Tinca", "cock, rooster", "hen"], ["hen"] * 3), {}),
    "C++": (labelled(["C", "C++", "Go"], ["C", "C++", "C"]), {}),
    "a fresh index": (
        {"y_true": SHUFFLED.rename(lambda at: 3 * at), "y_pred": pd.Series(SHUFFLED.to_numpy())},
        {},
    ),
    "rounded": (class_scores(0.33, 0.33, 0.33), CLASSES),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_doubtful_log_gets_a_warning(name):
    data, options, words = DOUBTFUL[name]
    assert re.search(words, said(data, **options))


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_log_gets_none(name):
    data, options = ORDINARY[name]
    assert said(data, **options) == ""


@pytest.mark.parametrize(
    ("names", "logs", "pattern"),
    [
        (["forest/p.csv", "linear/p.csv"], [FIRST, SECOND.reverse()], "{model}/p.csv"),
        (["resnet18/p.csv", "resnet50/p.csv"], [FIRST, SECOND.reverse()], "{model}/p.csv"),
        (["1/p.csv", "2/p.csv"], [FIRST, SECOND], "{model}/p.csv"),
        (["v1.csv", "v2.csv"], [FIRST, SECOND], "{model}.csv"),
        (["a.csv", "b.csv"], [FIRST, SECOND], "{model}.csv"),
        (["forest.csv", "linear.csv"], [FIRST, SECOND.reverse()], "{model}.csv"),
        (["rf/0/p.csv", "rf/1/p.csv", "svm/0/p.csv", "svm/1/p.csv"], [FIRST, OTHER] * 2, "{model}/*/p.csv"),
        (
            ["rf_fold0.csv", "rf_fold1.csv", "svm_fold0.csv", "svm_fold1.csv"],
            [FIRST, OTHER] * 2,
            "{model}_fold*.csv",
        ),
        (["2026-03-01/p.csv", "2026-03-02/p.csv"], [FIRST, SECOND.reverse()], None),
        (["fraud-20260301.csv", "fraud-20260302.csv"], [FIRST, SECOND.reverse()], None),
        (["part-0.csv", "part-1.csv"], [FIRST, FIRST], None),
        (["fold_0/p.csv", "fold_1/p.csv"], [FIRST, SECOND.reverse()], None),
        (["site=seoul/p.csv", "site=busan/p.csv"], [FIRST, OTHER.head(100)], None),
        (["us/p.csv", "eu/p.csv"], [FIRST, OTHER], None),
        (["seoul.csv", "busan.csv"], [FIRST, OTHER], None),
    ],
    ids=lambda value: value[0] if isinstance(value, list) and isinstance(value[0], str) else "",
)
def test_a_file_for_each_model(names, logs, pattern, write, tmp_path):
    for name, log in zip(names, logs, strict=True):
        write(f"runs/{name}", log.write_csv())
    warning = said(tmp_path / "runs")
    if pattern is None:
        assert warning == ""
    else:
        assert len(evaluate(re.search(r"as in (\S+) ", warning)[1]).models) == 2
        assert f"runs/{pattern}" in warning


def test_files_of_training_rows(write, tmp_path):
    for name in ("train", "test"):
        write(f"{name}_predictions.csv", TWO.write_csv())
    assert "trained on" in said(tmp_path)


def test_the_folders_of_automlbenchmark(reference_logs):
    for path in ("", "*/{fold}/predictions.csv"):
        warning = said(reference_logs / "automlbenchmark" / path)
        assert len(evaluate(re.search(r"as in (\S+) ", warning)[1]).models) > 1


def test_a_footer_gets_a_warning(write):
    assert "footer" in said(write("log.csv", "y_true,y_pred\n" + "a,a\nb,a\n" * 20 + "\nAccuracy,50%\n"))


def test_carets_resamples_are_folds_and_repeats():
    log = pl.concat(scored(n=100).with_columns(repeat=at) for at in (1, 2, 3))
    caret = log.with_columns(Resample=pl.format("Fold0{}.Rep{}", "fold", "repeat")).drop("fold", "repeat")
    for table in ("intervals", "compare"):
        assert_frame_equal(
            *(getattr(evaluate(each, id="id"), table)(metrics="accuracy") for each in (caret, log))
        )


@pytest.mark.parametrize(
    ("spellings", "shown"),
    [
        (["1", "1.0"], "1"),
        (["New York", " New\N{NO-BREAK SPACE}York"], "New York"),
        (["True", "true"], "True"),
    ],
)
def test_slice_values_follow_the_label_rules(spellings, shown, write):
    log = with_column("site", [*spellings, "x", ""], [FIRST] * 4)
    for source in (log, write("log.csv", log.write_csv())):
        found = evaluate(source, by="site").summary().select("site", "n").rows()
        assert found == [(shown, 200), ("x", 100), (None, 100)]


def test_a_rounding_error_past_one_is_still_a_probability():
    log = {"y_true": [1, 1, 0, 0], "p": [1.00001, 0.9, -1e-7, 0.1]}
    row = evaluate(log, score="p").summary(metrics=["accuracy", "brier", "log_loss", "ece"]).row(0)[2:]
    assert row == pytest.approx((1, 0.005, -np.log(0.9) / 2, 0.05), abs=1e-5)


def test_a_weighted_auc_stays_in_its_range():
    for seed in range(50):
        log = {
            "y_true": [1] * 10 + [0] * 10,
            "p": np.arange(20) / 20,
            "w": np.random.default_rng(seed).random(20),
        }
        with warnings.catch_warnings(action="ignore"):
            assert evaluate(log, score="p", weight="w").summary()["roc_auc"].item() >= 0
