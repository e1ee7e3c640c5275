import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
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
        (lambda: cross_predict(LinearRegression(), NOISE, target="y"), "Use a classifier"),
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


@pytest.mark.parametrize("deal", [split, assign_folds])
def test_a_lazy_row_keeps_its_part_when_the_plan_has_no_order(deal):
    visits = pl.LazyFrame({"id": range(40_000), "y": [0, 1] * 20_000})
    joined = visits.unique().join(visits.select("id", patient=pl.col("id") // 10), on="id")
    parts = deal(joined, stratify="y", group="patient")
    first, second = (parts.collect().sort("id") for _ in range(2))
    assert first.equals(second)
    assert first.n_unique(["patient", first.columns[-1]]) == 4000


def test_an_empty_part_gets_a_warning():
    with pytest.warns(EvalframeWarning, match="No row went to 'test'"):
        split(DATA.with_columns(pair=pl.col("row") // 2), stratify="pair")


def test_a_plain_scan_stays_lazy(tmp_path):
    DATA.write_parquet(path := tmp_path / "rows.parquet")
    assert "Parquet SCAN" in split(pl.scan_parquet(path).filter("y")).explain()


NOISE = pd.DataFrame({"x": np.random.default_rng(0).normal(size=100), "y": [0] * 50 + [1] * 50})


def test_an_index_is_no_feature_but_may_be_the_group():
    plain = cross_predict(LogisticRegression(), NOISE, target="y")
    assert cross_predict(LogisticRegression(), NOISE.rename_axis("row"), target="y").equals(plain)
    indexed = NOISE.assign(patient=np.arange(100) // 5).set_index("patient")
    log = cross_predict(LogisticRegression(), indexed, target="y", group="patient")
    assert log.select(pl.col("id") // 5, "fold").n_unique() == 20


class Watchful(KNeighborsClassifier):
    """Its one feature is the patient, and it fails on meeting one that it was trained on."""

    def fit(self, inputs, labels):
        self.seen_ = set(np.ravel(inputs))
        return super().fit(inputs, labels)

    def predict_proba(self, inputs):
        assert self.seen_.isdisjoint(np.ravel(inputs))
        return super().predict_proba(inputs)


def searching(cv):
    return GridSearchCV(
        Watchful(), {"n_neighbors": [1, 3]}, cv=cv, scoring="neg_brier_score", error_score="raise"
    )


@pytest.mark.parametrize(
    "estimator",
    [
        searching(None),
        searching(KFold(3, shuffle=True, random_state=0)),
        searching(GroupKFold(2)),
        make_pipeline(StandardScaler(), searching(3)),
        CalibratedClassifierCV(Watchful(), cv=3),
    ],
    ids=["default", "KFold", "GroupKFold", "in a pipeline", "calibration"],
)
def test_groups_stay_whole_in_an_inner_search(estimator):
    patient = np.arange(300) % 60
    data = pl.DataFrame({"x": patient * 1.0, "patient": patient, "y": patient % 2})
    assert cross_predict(estimator, data, target="y", group="patient", k=3).height == 300


def test_a_search_within_a_search_gets_a_warning():
    data = NOISE.assign(patient=np.arange(100) // 5)
    nested = CalibratedClassifierCV(GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2), cv=2)
    with pytest.warns(EvalframeWarning, match="GridSearchCV deals its own folds"):
        cross_predict(nested, data, target="y", group="patient", k=2)


@pytest.mark.parametrize("classes", [2, 3])
def test_scores_come_from_decision_function(classes):
    iris = load_iris(as_frame=True).frame.query(f"target < {classes}")
    log = cross_predict(LinearSVC(), iris, target="target").sort("id")
    expected = cross_val_predict(
        LinearSVC(),
        iris.iloc[:, :4],
        iris["target"],
        cv=PredefinedSplit(log["fold"]),
        method="decision_function",
    )
    assert log["score_1"].to_numpy() == pytest.approx(expected if classes == 2 else expected[:, 1], abs=1e-5)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_a_text_pipeline(table):
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    data = table({"text": ["good film", "bad film"] * 10, "y": [1, 0] * 10})
    for estimator in (pipeline, GridSearchCV(pipeline, {"logisticregression__C": [1, 2]}, cv=2)):
        assert evaluate(cross_predict(estimator, data, target="y")).summary()["accuracy"].item() == 1


@pytest.mark.parametrize("function", [split, assign_folds])
def test_no_columns_are_no_groups(function):
    assert function(DATA.lazy(), group=[], stratify=[]).collect().equals(function(DATA))
