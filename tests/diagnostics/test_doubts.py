"""A log that may not mean what it seems to is refused, and its ordinary twin is not."""

import re
from contextlib import nullcontext
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evalframe import InputError, UsageError, evaluate, load, merge
from evalframe.doubts import CODES
from evalframe.language.locale import MODULES, Locale
from tests.support.jobs import Site, day
from tests.support.logs import binary, scored

TWO = scored(n=100).select("model", "id", "y_true", "y_pred")
FIRST, SECOND = (rows.drop("model") for rows in TWO.partition_by("model"))
OTHER = scored(n=130, seed=1).filter(model="m0").select("id", "y_true", "y_pred")
SCORED = scored().filter(model="m0").drop("model")
SORTED = binary(40, 10, 5, 45), binary(30, 20, 10, 40)
TAGS = ["|".join(some) for size in (1, 2) for some in combinations("ABC", size)]
SHUFFLED = pd.Series([1, 1, 0, 0] * 5).sort_values()
CLASSES = {"score": {label: label for label in "abc"}}
SCORE = pl.col("score")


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


def swapped(classes):
    """Good scores, in which the first two classes have each other's place."""
    truth = np.arange(40 * classes) % classes
    return {"y": truth, "p": (np.eye(classes) * 0.9 + 0.1 / classes)[np.r_[1, 0, 2:classes]][truth]}


STACKED = pd.concat({"forest": FIRST.drop("id").to_pandas(), "linear": SECOND.drop("id").to_pandas()})
EYES = with_column("eye", "LR", (FIRST, SECOND)).rename({"id": "patient_id"})
CONFIDENCE = pl.max_horizontal(SCORE, 1 - SCORE)
DOUBTFUL = {
    "pooled_models": [
        (with_column("model_version", ["v1", "v2"]), {}),
        (with_column("모델", [1, 2]).to_pandas(), {}),
        (with_column("epoch", [1, 2], (TWO, TWO.reverse())), {}),
        (TWO.rename({"model": "ansatz"}).drop("id"), {}),
        (TWO.rename({"model": "ansatz"}).drop("id").with_row_index(""), {}),
        (TWO.rename({"model": "ansatz"}).sort("id"), {}),
        (TWO.rename({"model": "ansatz"}).sample(200, shuffle=True, seed=0), {}),
        (with_column("method", ["ours", "theirs"], SORTED), {}),
        (STACKED, {}),
        (STACKED.reset_index(names=["Unnamed: 0", "Unnamed: 1"]), {}),
        (EYES.rename({"eye": "ansatz"}), {}),
        (EYES.rename({"eye": "method"}), {"cluster": "patient_id"}),
        (
            with_column(
                "lr",
                [0.1, 0.01],
                [each.with_columns(filename=pl.format("{}.png", pl.int_range(100))) for each in SORTED],
            ),
            {},
        ),
    ],
    "repeated_cases": [
        (pl.concat([TWO, TWO]), {}),
        (pl.concat([FIRST, FIRST.tail(70)]), {}),
        (with_column("export", [1, 2], (FIRST, FIRST)).drop("id"), {}),
        (with_column("fold", [0, 1], (FIRST, SECOND)).drop("id"), {}),
        (
            with_column("Resample", ["Resample01", "Resample02"], (FIRST.head(80), SECOND.tail(80))).rename(
                {"id": "rowIndex"}
            ),
            {},
        ),
    ],
    "training_rows": [
        (with_column("Data Split", ["train", "external"]), {}),
        (with_column("source", ["Training", "holdout"]), {}),
        (with_column("fold", ["train", "test"]), {}),
        (with_column("is_train", [True, False]), {}),
        (with_column("is_train", [0, 1]), {}),
        (with_column("is_test", [0, 1]), {}),
        (pd.concat({"train": FIRST.to_pandas(), "test": OTHER.to_pandas()}), {}),
    ],
    "summary_row": [
        (pl.concat([FIRST, FIRST.sum()]), {}),
        (
            pl.concat(
                [FIRST.cast(pl.String), pl.DataFrame({"id": "id", "y_true": "y_pred", "y_pred": "y_true"})]
            ),
            {},
        ),
    ],
    "id_as_truth": [(FIRST.select("y_pred", Obs="id", target="y_true"), {})],
    "sequences_as_tags": [
        ([each.to_dict(as_series=False) for each in FIRST.drop("id").iter_slices(50)], {}),
        ({"y_true": [["O", "B", "O"], ["O", "O"]], "y_pred": [["B", "O", "O"], ["O", "B"]]}, {}),
    ],
    "uneven_repeats": [(with_column("repeat", [0, 1]), {})],
    "misaligned_index": [({"y_true": SHUFFLED.sort_index(), "y_pred": SHUFFLED}, {})],
    "placeholder_label": [
        (labelled([0, 1, 2, -100], [0, 1, 2, 0]), {}),
        (labelled([0, 1, 255], [0, 1, 0]), {}),
        (labelled([0, 1, -1], [0, 1, 0]), {}),
        (labelled(["0", "1", "-"], [0, 1, 0]), {}),
        (labelled(["0", "1", "unsure"], [0, 1, 0]), {}),
        (labelled(["cat", "dog", "cat"], ["cat", "dog", "NA"]), {}),
        (labelled(["cat", "dog", "#N/A"], ["cat", "dog", "dog"]), {}),
        ({"y": [0, 1, -100] * 9, "p": [0.1, 0.9, 0.5] * 9}, {"score": "p", "positive": 1}),
    ],
    "recoded_labels": [
        (labelled([1] * 99 + [0], [1] * 99 + [-1], 1), {}),
        (labelled([*range(20)], [*range(1, 21)], 1), {}),
        (labelled(["fraud", "legit"], ["fraud", "ok"]), {}),
    ],
    "labels_look_alike": [(labelled(["fraud", "ok", "fraud"], ["Fraud.", "ok", "fraud"]), {})],
    "slices_look_alike": [(with_column("site", ["Seoul", "seoul"]), {"by": "site"})],
    "codes_merged": [(labelled(["250.0", "250.00", "401.9"], ["250.0", "250.0", "401.9"]), {})],
    "tags_as_classes": [
        (labelled(TAGS, TAGS[::-1]), {}),
        (labelled(["['a']", "['a', 'b']", "['b', 'c']"], ["['a']"] * 3), {}),
        (labelled(["[0 1 1]", "[1 0 0]"], ["[0 1 1]"] * 2), {}),
    ],
    "reversed_scores": [
        (SCORED.with_columns(score=1 - SCORE), {"score": "score"}),
        (SCORED.with_columns(score=1 - SCORE), {"score": "score", "prediction": None}),
        (SCORED.with_columns(score=1 - SCORE / 100, y_pred=0), {"score": "score"}),
        ({"y": [1] * 3 + [0] * 997, "p": np.linspace(0, 1, 1000)}, {"score": "p"}),
        (swapped(2), {"score": "p", "labels": range(2)}),
        (swapped(60), {"score": "p", "labels": range(60)}),
    ],
    "confidence_scores": [
        (SCORED.with_columns(score=each), {"score": "score"})
        for each in (CONFIDENCE, 100 * CONFIDENCE, CONFIDENCE.log())
    ],
    "unnormalized_scores": [(class_scores(0.9, 0.8, 0.7), CLASSES)],
    "coarse_bins": [(SCORED.with_columns(score=0.6 + SCORE / 1000), {"score": "score", "score_bins": True})],
}
ORDINARY = {
    "one version": (with_column("model_version", ["v1", "v1"]), {}),
    "a version for each model": (TWO.with_columns(model_version="model"), {}),
    "a checkpoint for each fold": (scored().with_columns(checkpoint="fold"), {}),
    "epoch, as a time": (FIRST.with_columns(epoch=pl.col("id") + 1_700_000_000), {}),
    "pooled on purpose": (with_column("model_version", ["v1", "v2"], (FIRST, SECOND)), {"model": None}),
    "an A/B test by version": (with_column("model_version", ["v1", "v2"]), {"by": "model_version"}),
    "two eyes for each patient": (EYES, {}),
    "two cases for each named cluster": (EYES.rename({"eye": "limb"}), {"cluster": "patient_id"}),
    "a tag given twice": ({"y_true": [["a", "a"], ["b"], ["a", "b"]], "y_pred": [["a"], ["b"], ["b"]]}, {}),
    "one case of each of many classes": ({"y_true": range(100), "y_pred": [*range(50)] * 2}, {}),
    "a rare class with a high number": (labelled([0, 1], [0, 1]) | {"y_true": [0, 1] * 19 + [1, 40]}, {}),
    "percentages": (SCORED.with_columns(score=100 * SCORE), {"score": "score"}),
    "a phone's model": (with_column("device_model", ["A", "B"]), {}),
    "a payment's method": (with_column("method", ["card", "cash"]), {}),
    "sites of one design": (labelled([1, 0], [1, 1]) | {"site": ["a"] * 20 + ["b"] * 20}, {}),
    "sorted sites with row numbers": (
        with_column("site", "ab", [each.with_row_index() for each in SORTED]),
        {},
    ),
    "the same cases in clusters": (pl.concat([FIRST, SECOND]), {"cluster": "id"}),
    "no training rows": (with_column("split", ["validation", "test"]), {}),
    "a railway": (
        with_column("vehicle", ["bus", "train"]).with_columns(completed_training=pl.col("id") % 2),
        {},
    ),
    "departments": (with_column("unit", ["Training", "Development"]), {}),
    "seeds": (with_column("repeat", [0, 1], (FIRST, SECOND)), {}),
    "sentiment": (labelled([-1, 0, 1], [-1, 0, 0]), {}),
    "sentiment, and a constant model": (labelled([-1, 0, 1], [0, 0, 0]), {}),
    "North America": (labelled(["NA", "EU", "APAC"], ["NA", "EU", "EU"]), {}),
    "signs": (labelled(["+", "-", "0"], ["+", "0", "0"]), {}),
    "letters in both cases": (labelled(["a", "A", "b"], ["a", "a", "b"]), {}),
    "commas in names": (labelled(["tench, Tinca", "cock, rooster", "hen"], ["hen"] * 3), {}),
    "pairs as classes": (labelled(["red,big", "red,small", "blue,big", "blue,small"], ["red,big"] * 4), {}),
    "C++": (labelled(["C", "C++", "Go"], ["C", "C++", "C"]), {}),
    "whole numbers in two spellings": (labelled(["1", "0", "1.0", "0.00"], [1, 0, 1, 0]), {}),
    "declared": (labelled([0, 1, 255], [0, 1, 0]), {"labels": [0, 1, 255]}),
    "a fresh index": (
        {"y_true": SHUFFLED.rename(lambda at: 3 * at), "y_pred": pd.Series(SHUFFLED.to_numpy())},
        {},
    ),
    "rounded": (class_scores(0.33, 0.33, 0.33), CLASSES),
    "a tree's scores": (FIRST.with_columns(p=pl.col("y_pred") * 1.0), {"score": "p"}),
    "a model that is always wrong": (SCORED.with_columns(pl.col("y_true") * -1 + 1), {"score": "score"}),
    "a high cut-off": (SCORED.with_columns(score=0.5 + SCORE / 2), {"score": "score"}),
    "a prior, left one out": (
        {"y": [1, 0] * 50, "p": [49 / 99, 50 / 99] * 50, "fold": range(100)},
        {"score": "p"},
    ),
}


def code_of(data, **options):
    """Of the doubt for which the log is refused, if it is."""
    try:
        evaluate(data, **options).verdict()
    except InputError as error:
        return re.search(r'allow="(\w+)"', str(error))[1]
    return None


@pytest.mark.parametrize(
    ("code", "data", "options"),
    [
        pytest.param(code, *case, id=f"{code} {at}")
        for code, own in DOUBTFUL.items()
        for at, case in enumerate(own)
    ],
)
def test_a_doubt_is_refused_until_it_is_allowed_and_is_then_a_finding(code, data, options):
    assert code_of(data, **options) == code
    assert code in [each.code for each in evaluate(data, allow=code, **options).findings()]


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_log_is_not_refused(name):
    data, options = ORDINARY[name]
    assert not {each.code for each in evaluate(data, **options).findings()} & {*CODES} - {"labels_look_alike"}


@pytest.mark.parametrize("language", MODULES)
def test_every_doubt_has_a_sentence(language):
    assert [code for code in CODES if f"finding.{code}" not in Locale(language).sentences] == []


def test_an_allowed_doubt_reaches_page_1_a_check_and_a_saved_file(tmp_path):
    evaluation = evaluate(
        with_column("split", ["train", "test"], (TWO.head(150), TWO.tail(50))), allow="training_rows"
    )
    evaluation.save(tmp_path / "saved.zip")
    for each in (evaluation, load(tmp_path / "saved.zip"), merge([evaluation])):
        assert "was trained on" in each.report().to_text()
        assert "was trained on" in each.check("m0", "m1").to_markdown()


def test_a_refusal_keeps_the_codes_that_were_given_and_a_wrong_one_is_named():
    log = with_column("split", ["train", "test"]).with_columns(pl.col("y_pred") * 2 - 1)
    with pytest.raises(InputError, match=r'allow=\["training_rows", "recoded_labels"\]'):
        evaluate(log, allow="training_rows")
    with pytest.raises(UsageError, match="Did you mean 'training_rows'"):
        evaluate(log, allow="training_row")


@pytest.mark.parametrize("form", ["memory", "pandas", "parquet", "csv"])
@pytest.mark.parametrize("mistake", ["in turn", "shuffled", "twice", "training", "none"])
def test_a_doubt_does_not_stop_at_some_size(form, mistake, tmp_path):
    log = scored(n=60_000).select("id", "y_true", "y_pred", setup="model")
    one = log.filter(setup="m0")
    log, code = {
        "in turn": (log.drop("id"), "pooled_models"),
        "shuffled": (log.sample(fraction=1, shuffle=True, seed=0), "pooled_models"),
        "twice": (pl.concat([one, one]), "repeated_cases"),
        "training": (one.with_columns(setup=pl.Series(["test"] * 59_990 + ["train"] * 10)), "training_rows"),
        "none": (one.with_columns(setup=pl.col("id") // 30_000, id=pl.col("id") % 30_000), None),
    }[mistake]
    if form in ("parquet", "csv"):
        getattr(log, f"write_{form}")(tmp_path / "log")
    assert code_of({"memory": log, "pandas": log.to_pandas()}.get(form, tmp_path / "log")) == code


@pytest.mark.parametrize(
    ("log", "column", "code"),
    [
        (with_column("split", ["train", "test"]), "split", "training_rows"),
        (with_column("epoch", [1, 2], SORTED), "epoch", "pooled_models"),
        (with_column("language", ["en", "ko"], (FIRST, SECOND)), "language", "repeated_cases"),
    ],
)
def test_slices_that_must_not_be_pooled_are_only_read_apart(log, column, code, tmp_path):
    evaluate(log, by=column).save(tmp_path / "saved.zip")
    evaluation = load(tmp_path / "saved.zip")
    assert (
        evaluation.summary().height,
        evaluation.intervals(metrics="f1").height,
        column in repr(evaluation),
    ) == (2, 2, True)
    for pooled in (
        evaluation.verdict,
        evaluation.report,
        evaluation.matrix,
        lambda: evaluation.summary(by=[]),
    ):
        with pytest.raises(InputError, match=f'{column}.*allow="{code}"'):
            pooled()
    assert code in [each.code for each in evaluate(log, by=column, allow=code).findings()]


@pytest.mark.parametrize(
    ("names", "logs", "pattern"),
    [
        (["forest/p.csv", "linear/p.csv"], [FIRST, SECOND.reverse()], "{model}/p.csv"),
        (["resnet18/p.csv", "resnet50/p.csv"], [FIRST, SECOND.reverse()], "{model}/p.csv"),
        (["v1.csv", "v2.csv"], [FIRST.drop("id"), SECOND.drop("id")], "{model}.csv"),
        (["forest.csv", "linear.csv"], SORTED, "{model}.csv"),
        (
            ["rf/0/p.csv", "rf/1/p.csv", "svm/0/p.csv", "svm/1/p.csv"],
            [FIRST, OTHER, SECOND, OTHER],
            "{model}/*/p.csv",
        ),
        (
            ["rf_fold0.csv", "rf_fold1.csv", "svm_fold0.csv", "svm_fold1.csv"],
            [FIRST, OTHER, SECOND, OTHER],
            "Write {model}",
        ),
        (
            [f"{name}/{at}.csv" for name in ("rf", "svm") for at in range(20)],
            [*[FIRST, *[SORTED[0]] * 19], *[SECOND, *[SORTED[0]] * 19]],
            "{model}/*.csv",
        ),
        (["p.csv", "p (1).csv"], [FIRST, FIRST], "Leave one out"),
        (["early.csv", "late.csv"], [FIRST.head(80), FIRST.tail(80)], "Leave one out"),
        (["train_predictions.csv", "test_predictions.csv"], [FIRST, OTHER], "trained on"),
        (["fold_0/p.csv", "fold_1/p.csv"], SORTED, None),
        (["site=seoul/p.csv", "site=busan/p.csv"], [FIRST, OTHER.head(100)], None),
        (["us/p.csv", "eu/p.csv"], [FIRST, OTHER.head(100)], None),
        (["training_run/a.csv", "training_run/test.csv"], [FIRST, OTHER], None),
    ],
    ids=lambda value: value[0] if isinstance(value, list) and isinstance(value[0], str) else "",
)
def test_files_of_the_same_cases(names, logs, pattern, write, tmp_path):
    for name, log in zip(names, logs, strict=True):
        write(f"runs/{name}", log.write_csv())
    if pattern is None:
        assert evaluate(tmp_path / "runs").summary()["n"].item() == sum(map(len, logs))
        return
    with pytest.raises(InputError, match=re.escape(pattern)) as refusal:
        evaluate(tmp_path / "runs")
    for path in re.findall(r"pass the path (\S+)", str(refusal.value)):
        assert evaluate(path).summary()["n"].to_list() == [sum(map(len, logs)) / 2] * 2


def test_the_folders_of_automlbenchmark(reference_logs):
    for path in ("", "*/{fold}/predictions.csv"):
        with pytest.raises(InputError) as refusal:
            evaluate(reference_logs / "automlbenchmark" / path)
        assert evaluate(re.search(r"the path (\S+) ", str(refusal.value))[1]).summary()["n"].to_list() == [
            150,
            150,
        ]


def test_shards_that_overlap_are_refused(tmp_path):
    log = scored(n=1000)
    log.filter(pl.col("id") < 600).write_csv(tmp_path / "first.csv")
    evaluate(tmp_path / "first.csv", id="id").save(tmp_path / "first.zip")
    first, second, third = (
        load(tmp_path / "first.zip"),
        *(evaluate(log.filter(pl.col("id") >= at), id="id") for at in (400, 600)),
    )
    assert merge([first, third]).summary()["n"].to_list() == [1000, 1000]
    for shards in ([first, second], [merge([first, third]), second]):
        with pytest.raises(InputError, match="Shards 1 and 2 hold many of the same ids"):
            merge(shards)


def test_other_models_or_repeats_may_have_the_same_ids():
    for column in ("model", "repeat"):
        shards = with_column(column, ["a", "b"], (FIRST, SECOND)).partition_by(column)
        assert merge(evaluate(each, id="id") for each in shards).summary()["n"].sum() == 200


def test_one_evaluation_is_not_merged_twice_but_equal_counts_are(tmp_path):
    one, other = evaluate(FIRST), evaluate(FIRST)
    one.save(tmp_path / "one.zip")
    assert merge([one, other]).summary()["n"].item() == 200
    for shards in ([one, one], [one, load(tmp_path / "one.zip")], [merge([one, other]), other]):
        with pytest.raises(InputError, match="given twice"):
            merge(shards)


def test_a_sketch_cannot_confirm_an_id():
    """Put to the sketch of ten ids, one in eight others fits as well as they do."""
    from evalframe.counts import sketches

    with pytest.MonkeyPatch.context() as patch:
        sketch = sketches.of_keys(pl.Series(range(10)))
        patch.setattr("os.urandom", bytes)
        alone = [sketches.of_keys(pl.Series([each])) for each in range(10, 3010)]
    fits = [sketch[at] == digit for each in alone for at, digit in enumerate(each) if digit != "0"]
    assert np.mean(fits) == pytest.approx(1 / 8, abs=0.04)


@pytest.mark.slow
def test_in_a_job_an_upgrade_is_a_note_and_another_doubt_is_bad_data(tmp_path):
    site = Site(tmp_path)
    site.configure(gate='metric = "recall"\nmin = 0.4')
    site.write(1, with_column("model_version", ["v1", "v2"], SORTED))
    upgrade = site.judge(1)
    assert (upgrade.subject[:4], "model_version" in " ".join(upgrade.messages)) == ("[OK]", True)
    site.write(2, with_column("split", ["train", "test"], SORTED))
    site.write(3, SORTED[0].with_columns(pl.col("y_pred") * 2 - 1))
    for night, code in ((2, "training_rows"), (3, "recoded_labels")):
        result = site.judge(night)
        assert (result.status, code in result.problems[0]) == ("bad_data", True)
    site.configure(gate='metric = "recall"\nlabel = 1\nmin = 0.4', inputs='allow = "recoded_labels"')
    result = site.judge(3)
    assert (result.status, "two codes for one class" in " ".join(result.messages)) == ("passed", True)


def test_an_upgrade_between_two_files_of_a_night_has_its_note(tmp_path):
    site = Site(tmp_path)
    site.configure(gate='metric = "recall"\nmin = 0.4')
    for name, rows in zip(("v1", "v2"), SORTED, strict=True):
        site.write(1, rows.with_columns(model_version=pl.lit(name)), f"{name}.parquet")
    upgrade = site.judge(1)
    assert (upgrade.status, "model_version" in " ".join(upgrade.messages)) == ("passed", True)


@pytest.mark.slow
def test_only_the_night_of_the_upgrade_has_its_note(tmp_path):
    site = Site(tmp_path)
    site.configure(data="log.csv", gate='metric = "recall"\nmin = 0.4')
    nights = [(1, "v1"), (2, "v1"), (2, "v2"), (3, "v2")]
    pl.concat(
        binary(50, 5, 5, 90 + night, date=day(night), model_version=name) for night, name in nights
    ).write_csv(tmp_path / "log.csv")
    assert ["model_version" in " ".join(site.judge(night).messages) for night in (1, 2, 3)] == [
        False,
        True,
        False,
    ]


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
    log = with_column("site", [*spellings, "x", ""], [FIRST.drop("id").sort("y_true")] * 4)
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
        assert evaluate(log, score="p", weight="w", allow="reversed_scores").summary()["roc_auc"].item() >= 0


HALVES = SCORED.head(300), SCORED.tail(300)


@pytest.mark.parametrize(
    ("code", "name", "changes"),
    [
        (None, "b.csv", {}),
        ("reversed_scores", "b.csv", {"score": 1 - SCORE}),
        ("mixed_scales", "b.csv", {"score": 100 * SCORE}),
        ("training_rows", "b.csv", {"split": pl.Series(["train", "test"] * 150)}),
        ("training_rows", "a_train.csv", {}),
    ],
)
def test_a_later_file_is_held_against_the_first(code, name, changes, tmp_path):
    HALVES[0].write_csv(tmp_path / "a.csv")
    HALVES[1].with_columns(**changes).write_csv(tmp_path / name)
    assert code_of(tmp_path, score="score") == code


def test_logits_that_were_sorted_into_files_are_on_one_scale(tmp_path):
    log = scored(n=20_000).filter(model="m0").select("y_true", s=(SCORE / (1 - SCORE)).log()).sort("s")
    for (low,), rows in log.group_by(pl.col("s").floor()):
        rows.write_parquet(tmp_path / f"{low}.parquet")
    assert code_of(tmp_path, score="s") is None


@pytest.mark.parametrize(
    ("code", "column", "values"),
    [
        ("training_rows", "split", ["train", "test"]),
        ("pooled_models", "model_version", [1, 2]),
        (None, "split", ["validation", "test"]),
        (None, "model_version", [1, 1]),
    ],
)
def test_merged_shards_raise_the_doubt_of_their_whole_log(code, column, values, tmp_path):
    log = with_column(column, values).with_columns(shard=pl.int_range(pl.len()) < FIRST.height)
    for at, rows in enumerate(log.partition_by("shard", include_key=False)):
        evaluate(rows).save(tmp_path / f"{at}.zip")
    with pytest.raises(InputError, match=code) if code else nullcontext():
        merge(map(load, tmp_path.iterdir()))
    assert code_of(log.drop("shard")) == code


def test_a_merge_remembers_a_split_that_only_some_of_its_shards_had():
    train, test = (evaluate(FIRST.with_columns(split=pl.lit(name))) for name in ("train", "test"))
    with pytest.raises(InputError, match="training_rows"):
        merge([merge([train, evaluate(SECOND)]), test])


def test_shards_of_folds_may_each_have_a_checkpoint():
    shards = SCORED.with_columns(checkpoint="fold").partition_by("fold")
    assert_frame_equal(merge(map(evaluate, shards)).summary(), evaluate(SCORED).summary())


def test_shards_may_have_a_version_for_each_model():
    log = TWO.with_columns(model_version="model")
    assert merge([evaluate(log[20:150]), evaluate(pl.concat([log[:20], log[150:]]))]).models == ["m0", "m1"]


def test_a_shard_of_logits_is_not_merged_with_one_of_probabilities():
    shards = [evaluate(class_scores(*row), **CLASSES) for row in ((0.5, 0.25, 0.25), (2, -1, -1))]
    with pytest.raises(InputError, match="mixed_scales"):
        merge(shards)


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize("last", [6, 90])
def test_rows_between_two_stray_quotes_are_not_lost(separator, column, last, write):
    rows = [["y_true", "y_pred"], *([str(each) for each in row] for row in FIRST.drop("id").rows())]
    for at, row in enumerate(rows):
        row.insert(column, '"' if at in (5, last) else "word")
    assert code_of(write("log.txt", "".join(f"{separator.join(row)}\n" for row in rows))) == "stray_quotes"


def test_a_text_of_several_lines_is_no_stray_quote(tmp_path):
    texts = ["Dear Kim, hello, \nbye", "a,b,c\nd,e,f", "1,2,3\n0"] * 10
    FIRST.head(30).with_columns(id=pl.Series(texts)).rename({"id": "text"}).write_csv(tmp_path / "log.csv")
    assert evaluate(tmp_path / "log.csv").summary()["n"].item() == 30


@pytest.mark.parametrize("last", [255, 999])
def test_the_last_class_of_a_long_tail_is_no_placeholder(last):
    seen = [*range(last - 12), last - 10, last - 7, last - 3]
    assert evaluate({"y_true": [*seen * 3, last], "y_pred": [*seen * 3, 0]}).labels[-1] == last
