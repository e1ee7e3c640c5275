import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import LinearSVC

from evalframe import EvalframeWarning, InputError, assign_folds, cross_predict, evaluate, split

DATA = pl.select(row=pl.int_range(1000)).with_columns(y=pl.col("row") % 20 == 0, patient=pl.col("row") // 7)


def test_the_default_split_is_72_8_20_in_each_class():
    parts = split(DATA, stratify="y")
    assert parts.drop("split").equals(DATA)
    for rows, sizes in ((parts, [200, 720, 80]), (parts.filter("y"), [10, 36, 4])):
        assert rows["split"].value_counts().sort("split")["count"].to_list() == sizes


@pytest.mark.parametrize(("function", "column"), [(split, "split"), (assign_folds, "fold")])
def test_seeded_lazy_and_whole_groups(function, column):
    options = {"stratify": "y", "group": "patient"}
    parts = function(DATA, **options)
    assert function(DATA.lazy(), **options).collect().equals(parts)
    assert function(DATA.lazy(), **options).filter(pl.col("row") > 500).collect().equals(parts[501:])
    assert not function(DATA, seed=1, **options).equals(parts)
    assert parts.n_unique(["patient", column]) == parts["patient"].n_unique()
    assert parts.filter("y")[column].n_unique() == parts[column].n_unique()


@pytest.mark.filterwarnings("ignore:Some classes")
@given(st.lists(st.sampled_from(["a", "b", "c", None]), min_size=6), st.integers(2, 6), st.integers(0, 99))
def test_every_row_is_validated_once_and_classes_spread_evenly(labels, k, seed):
    folds = assign_folds(pl.DataFrame({"y": labels}), k=k, stratify="y", seed=seed)
    assert folds["y"].to_list() == labels
    for rows in (folds, *folds.partition_by("y")):
        sizes = np.bincount(rows["fold"], minlength=k)
        assert (len(sizes), np.ptp(sizes) <= 1) == (k, True)


def test_a_seed_gives_the_same_folds_in_every_release():
    assert assign_folds(DATA.head(10))["fold"].to_list() == [2, 4, 1, 3, 0, 2, 1, 4, 0, 3]


def test_a_class_with_fewer_rows_than_folds():
    with pytest.warns(EvalframeWarning, match="fewer rows than the 5 folds.*True"):
        assign_folds(DATA.head(60), stratify="y")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: split(DATA, test=20), "a share"),
        (lambda: split(DATA, group="patent"), "Did you mean 'patient'"),
        (lambda: assign_folds(DATA.head(3)), "cannot fill 5 folds"),
        (lambda: assign_folds(assign_folds(DATA)), "already has a column"),
        (lambda: cross_predict(LinearSVC(), DATA, target="y", features=["y"]), "gives the answer away"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_cross_predict_matches_scikit_learn(convert):
    iris, model = load_iris(as_frame=True), LogisticRegression(max_iter=500)
    log = cross_predict({"logistic": model, "svm": LinearSVC()}, convert(iris.frame), target="target")
    assert log.columns == ["id", "model", "fold", "y_true", "y_pred", "score_0", "score_1", "score_2"]
    assert not hasattr(model, "coef_")
    own = log.filter(model="logistic").sort("id")
    expected = cross_val_predict(
        model, iris.data, iris.target, cv=PredefinedSplit(own["fold"]), method="predict_proba"
    )
    assert own.select("^score_.*$").to_numpy() == pytest.approx(expected, abs=1e-6)
    assert evaluate(log, id="id").compare()["n"].unique().to_list() == [150]


def test_repeats_reshuffle():
    log = cross_predict(LinearSVC(), load_iris(as_frame=True).frame, target="target", k=3, repeats=2)
    assert log.n_unique(["id", "repeat"]) == log.height == 300
    assert log.n_unique(["id", "fold"]) > 150
    assert evaluate(log, id="id").fold_summary()["folds"].unique().to_list() == [6]
