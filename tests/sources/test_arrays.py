"""`evaluate(y_true, y_pred)` gives what the same columns in a table would."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse
from sklearn import metrics as sk

from evalframe import InputError, UsageError, evaluate

RNG = np.random.default_rng(0)
Y = RNG.binomial(1, 0.3, 200)
P, Q = (1 / (1 + np.exp(1 - RNG.normal(skill * Y))) for skill in (1.5, 2.5))
A, B = (P >= 0.5) * 1, (Q >= 0.5) * 1
GROUP = np.array(["a", "b"])[np.arange(200) % 2]
PETS = np.array(["dog", "cat", "emu"])[RNG.integers(0, 3, 200)]
PROBA = RNG.dirichlet([1, 1, 1], 200) * 0.7 + 0.3 * (PETS[:, None] == ["cat", "dog", "emu"])


@pytest.mark.parametrize(
    "kind",
    [
        np.array,
        list,
        tuple,
        pl.Series,
        pd.Series,
        pa.array,
        pd.DataFrame,
        pd.array,
        lambda values: values[:, None],
    ],
)
def test_any_kind_of_array(kind):
    found = evaluate(kind(Y), kind(A), score=kind(P)).to_dict(metrics=["f1", "roc_auc"])
    assert found == pytest.approx({"f1": sk.f1_score(Y, A), "roc_auc": sk.roc_auc_score(Y, P)})


def test_every_role_takes_an_array():
    turn = np.arange(200)
    roles = {
        "fold": turn % 4,
        "id": turn,
        "weight": 1 + turn % 3,
        "count": 1 + turn % 2,
        "cluster": turn // 5,
        "time": np.datetime64("2026-01-01") + turn // 20,
    }
    table = pl.DataFrame({"y_true": Y, "old": A, "new": B, "p": P, "q": Q, "group": GROUP, **roles})
    named = evaluate(table, prediction=["old", "new"], score=["p", "q"], by="group", **{r: r for r in roles})
    arrays = evaluate(Y, {"old": A, "new": B}, score={"new": Q, "old": P}, by={"group": GROUP}, **roles)
    for method in ("summary", "intervals", "compare"):
        assert_frame_equal(*(getattr(each, method)(metrics=["f1", "brier"]) for each in (arrays, named)))
    assert_frame_equal(*(each.summary(by=["fold", "period"]) for each in (arrays, named)))


@pytest.mark.parametrize(
    ("by", "names"),
    [
        (GROUP, ["slice"]),
        (list(GROUP), ["slice"]),
        (pd.Series(GROUP).values, ["slice"]),
        (pd.cut(P, 3), ["slice"]),
        (pd.Series(GROUP, name="shop"), ["shop"]),
        ([pl.Series("shop", GROUP), Y * 0], ["shop", "slice2"]),
        (pl.DataFrame({"shop": GROUP, "y_pred": GROUP}), ["shop", "y_pred"]),
    ],
)
def test_slices_keep_their_names(by, names):
    assert evaluate(Y, A, by=by).summary(metrics="f1").columns == ["model", *names, "n", "f1"]


def test_a_matrix_of_probabilities_is_in_the_order_of_scikit_learns_classes():
    for truth in (
        PETS,
        pd.Series(PETS, dtype="category"),
        pl.Series(PETS, dtype=pl.Enum(["emu", "dog", "cat"])),
    ):
        found = evaluate(truth, score=PROBA).to_dict(metrics="log_loss")
        assert found["log_loss"] == pytest.approx(sk.log_loss(PETS, PROBA))
    both = evaluate(Y, score=np.column_stack([1 - P, P]).tolist()).to_dict(metrics="roc_auc")
    assert both["roc_auc"] == pytest.approx(sk.roc_auc_score(Y, P))


def test_models_with_a_matrix_each_are_paired():
    evaluation = evaluate(
        PETS, score={"good": PROBA, "soft": PROBA**0.5 / (PROBA**0.5).sum(1, keepdims=True)}
    )
    assert evaluation.to_dict("good", metrics="log_loss")["log_loss"] == pytest.approx(
        sk.log_loss(PETS, PROBA)
    )
    assert evaluation.check("soft", "good").broken == 0


def test_keys_of_scores_are_classes_or_models():
    by_class = dict(zip(["cat", "dog", "emu"], PROBA.T, strict=True))
    assert_frame_equal(evaluate(PETS, score=by_class).summary(), evaluate(PETS, score=PROBA).summary())
    assert evaluate(Y, score={"old": P, "new": Q}).models == ["old", "new"]
    assert evaluate(Y, {"y_true": A, "fold": B}).models == ["y_true", "fold"]


def test_indicator_matrices_are_multilabel():
    truth, answers = np.column_stack([Y, A, B]), np.column_stack([A, A, Y])
    expected = {"micro_f1": pytest.approx(sk.f1_score(truth, answers, average="micro"))}
    assert evaluate(truth, answers).to_dict(metrics="micro_f1") == expected
    frames = (pd.DataFrame(each, columns=["x", "y", "z"]) for each in (truth, answers))
    assert evaluate(*frames).to_dict(metrics="micro_f1") == expected


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "words"),
    [
        ((Y, A[1:]), {}, InputError, "y_pred has 199"),
        ((Y, A), {"weight": P[:3]}, InputError, "weight has 3"),
        ((Y, A), {"cluster": "patient"}, UsageError, "cluster takes a list"),
        ((Y, A), {"truth": "y"}, UsageError, "Leave out `?truth"),
        ((pl.DataFrame({"y": Y, "p": A}), "y"), {}, UsageError, "name the columns"),
        ((pl.DataFrame({"y_true": Y, "y_pred": A}),), {"score": P}, UsageError, "name the columns"),
        ((Y, P), {}, UsageError, "score=..."),
        ((PETS, pd.get_dummies(PETS)), {}, UsageError, "classes and not models"),
        ((Y,), {"score": {"a": P, "b": np.column_stack([1 - Q, Q])}}, UsageError, "one shape"),
        ((sparse.csr_array(PROBA > 0.3),) * 2, {}, InputError, "toarray"),
        ((np.ma.array(Y, mask=A), B), {}, InputError, "missing values"),
        (("log.csv", A), {}, UsageError, "name the columns"),
        ((Y, {"a": A, "b": B}), {"score": {"a": P, "c": Q}}, UsageError, "keys of the predictions"),
        ((Y, {"a": A, "b": B}), {"score": P}, UsageError, "keys of the predictions"),
        ((Y, A), {"score": {"a": P, "b": Q}}, UsageError, "neither the labels"),
        ((Y,), {"score": {"no": 1 - P, "yes": P}}, UsageError, "neither the labels"),
        ((PETS,), {"score": {"cat": P, "dgo": Q, "emu": P}}, UsageError, "neither the labels"),
        ((PETS[PETS != "emu"],), {"score": PROBA[PETS != "emu"]}, InputError, "3 scores a row"),
        ((pd.Series(Y), pd.Series(A)[::-1]), {}, InputError, "same index in two orders"),
    ],
)
def test_a_mistake_is_named(arguments, keywords, error, words):
    with pytest.raises(error, match=words):
        evaluate(*arguments, **keywords)


def test_the_errors_of_arrays_have_their_positions():
    evaluation = evaluate(Y, {"old": A, "new": B}, score={"old": P, "new": Q})
    broken = evaluation.errors(model="new", baseline="old")
    (rows,) = np.nonzero((B != Y) & (A == Y))
    assert broken["row"].to_list() == sorted(rows, key=lambda at: -abs(Q[at] - 0.5))
    with pytest.raises(UsageError, match="leave out the log"):
        evaluation.errors(pl.DataFrame({"text": GROUP}), "new")
    with pytest.raises(UsageError, match="keeps no rows"):
        pickle.loads(pickle.dumps(evaluation)).errors(model="new")
