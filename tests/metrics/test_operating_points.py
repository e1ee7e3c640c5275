"""Metrics at a goal, against trying every cut-off; and what else a model developer asks for by name."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import calibration, tree
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint

from evalframe import InputError, UsageError, evaluate
from evalframe.doubts import CODES
from evalframe.metrics.ranking import Ranking, Side
from evalframe.stats.evidence import error_if_calibrated
from tests.support import oracles
from tests.support.logs import grouped_logs

RNG = np.random.default_rng(0)
Y = RNG.binomial(1, 0.2, 1500)
P, Q = (1 / (1 + np.exp(2 - RNG.normal(skill * Y))) for skill in (1, 2.5))
A, B = (P >= 0.3) * 1, (Q >= 0.3) * 1
BOTH = evaluate(Y, {"old": A, "new": B}, score={"old": P, "new": Q})


@pytest.mark.filterwarnings("ignore")
@given(
    grouped_logs(classes=2),
    st.booleans(),
    st.sampled_from(["recall", "precision", "lift", "f1", "fpr"]),
    st.sampled_from(["fpr", "specificity", "recall", "precision", "flagged"]),
    st.sampled_from([0.1, 0.25, 0.5, 0.8, 1]),
)
def test_a_metric_at_a_goal_is_that_of_the_cut_off_that_meets_it(log, weighted, metric, goal, limit):
    name, y, scores = f"{metric}@{goal}={limit}", log["y_true"].to_numpy() == 1, log["score"].to_numpy()
    weights = log["w"].to_numpy() if weighted else np.ones(log.height)
    evaluation = evaluate(y, score=scores, weight=weights if weighted else None, allow=CODES)
    expected = oracles.at_goal(metric, goal, limit)(y, scores, weights)
    assert evaluation.to_dict(metrics=name).get(name, np.nan) == pytest.approx(expected, nan_ok=True)


def test_ks_is_scipys():
    assert BOTH.to_dict("new", metrics="ks")["ks"] == pytest.approx(stats.ks_2samp(Q[Y == 1], Q[Y == 0])[0])


@pytest.mark.parametrize("metric", ["recall@fpr=0.05", "lift@flagged=0.1", "roc_auc@fpr=0.1", "ks"])
def test_ranking_and_checks_take_them(metric):
    verdict = BOTH.verdict(rank_by=metric)
    assert (verdict.kind, verdict.model, verdict.threshold) == ("best", "new", None)
    assert BOTH.check("new", "old", metrics=metric).outcome == "pass"
    assert BOTH.check("old", "new", metrics=metric).outcome == "fail"


def test_a_goal_that_no_cut_off_meets_says_so():
    scores = np.where(np.arange(len(Y)) == np.argmin(Y), 1, P)
    evaluation = evaluate(Y, score=scores)
    row = evaluation.intervals(metrics="recall@precision=0.99").row(0, named=True)
    assert row["estimate"] is None
    assert "goal" in row["method"]
    with pytest.raises(InputError, match="goal"):
        evaluation.verdict(rank_by="recall@precision=0.99")
    both = evaluate(Y, score={"a": scores, "b": Q})
    assert "No cut-off of a meets that goal" in both.verdict(rank_by="recall@precision=0.99").message
    assert "meets a metric’s goal" in str(both.check("a", "b", metrics="recall@precision=0.99"))


def test_the_report_names_the_cut_off_that_meets_the_goal():
    cut = np.sort(Q[Y == 0])[-(int(0.05 * (Y == 0).sum()) + 1)]
    assert (
        f"There it catches {(Q[Y == 1] > cut).sum()} of {Y.sum()}"
        in BOTH.report(rank_by="recall@fpr=0.05").to_text()
    )


@pytest.mark.parametrize(
    "name", ["recall@fpr", "recall@fpr=2", "recall@tpr=0.1", "mcc@fpr=0.1", "roc_auc@recall=0.5"]
)
def test_a_goal_that_makes_no_sense_is_refused(name):
    with pytest.raises(UsageError, match="@"):
        BOTH.summary(metrics=name)


@pytest.mark.parametrize(
    "name", ["f1_macro", "recall_weighted", "precision_micro", "jaccard_macro", "matthews_corrcoef"]
)
def test_scikit_learns_scorer_names_give_its_values(name):
    model = tree.DecisionTreeClassifier().fit(B[:, None], B)
    assert BOTH.to_dict("new", metrics=name) == {
        name: pytest.approx(sk.get_scorer(name)(model, B[:, None], Y))
    }


def test_cost_is_the_same_in_every_call():
    cost = {name: np.mean(np.where(Y, 10, 1) * (answers != Y)) for name, answers in (("old", A), ("new", B))}
    priced = {"metrics": "cost", "miss_cost": 10}
    assert BOTH.summary(**priced)["cost"].to_list() == pytest.approx(list(cost.values()))
    assert BOTH.intervals(**priced)["estimate"].to_list() == pytest.approx(list(cost.values()))
    assert BOTH.compare(baseline="old", **priced)["difference"].item() == pytest.approx(
        cost["new"] - cost["old"]
    )
    assert BOTH.check("new", "old", miss_cost=10).table["candidate"].item() == pytest.approx(cost["new"])
    assert BOTH.leaderboard(miss_cost=10, tune=False)["value"][0] == pytest.approx(cost["new"])
    with pytest.raises(UsageError, match="miss_cost"):
        BOTH.summary(metrics="cost")


def test_each_metric_may_have_a_margin_of_its_own():
    table = BOTH.check("old", "new", margin={"recall": 0.9, "precision": 0.01}).table
    assert table.select("metric", "outcome").rows() == [("recall", "pass"), ("precision", "fail")]


@pytest.mark.parametrize("shape", ["wide", "long", "sources"])
@pytest.mark.parametrize("is_logged", [True, False])
def test_a_threshold_for_each_model_cuts_its_scores_anew(shape, is_logged):
    words = np.array(["ham", "spam"])
    own = {
        name: pl.DataFrame(
            {"y_true": words[Y], "p": scores} | ({"y_pred": words[answers]} if is_logged else {})
        )
        for name, scores, answers in (("old", P, A), ("new", Q, B))
    }
    keywords = {"threshold": {"new": 0.2, "old": None}, "positive": "spam"}
    if shape == "wide":
        answers = {"old": words[A], "new": words[B]} if is_logged else None
        evaluation = evaluate(words[Y], answers, score={"old": P, "new": Q}, **keywords)
    else:
        long = pl.concat(each.with_columns(model=pl.lit(f" {name}")) for name, each in own.items())
        evaluation = evaluate(long if shape == "long" else own, score="p", **keywords)
    expected = {"new": Q >= 0.2, "old": A if is_logged else P >= 0.5}
    for name, answers in expected.items():
        assert evaluation.to_dict(name, metrics="f1")["f1"] == pytest.approx(sk.f1_score(Y, answers))
    assert evaluation.labels == ["ham", "spam"]
    assert evaluation.verdict().threshold is None


def test_a_threshold_for_no_model_is_refused():
    with pytest.raises(InputError, match="'nwe', which is no model"):
        evaluate(Y, score={"old": P, "new": Q}, threshold={"nwe": 0.2})


def test_quantile_bins_are_scikit_learns_with_wilsons_interval():
    table = evaluate(Y, score=Q).calibration(bins=7, strategy="quantile")
    rate, mean = calibration.calibration_curve(Y, Q, n_bins=7, strategy="quantile")
    lower, upper = proportion_confint(rate * table["n"].to_numpy(), table["n"].to_numpy(), method="wilson")
    found = table.select("positive_rate", "mean_score", "rate_lower", "rate_upper").to_numpy()
    assert found == pytest.approx(np.column_stack([rate, mean, lower, upper]))


def test_the_error_of_a_calibrated_model_is_what_simulation_gives():
    errors = [oracles.OF_SCORES["ece"](RNG.random(len(Q)) < Q, Q, np.ones(len(Q))) for _ in range(300)]
    ranking = Ranking(Side.of(Q[Y == 1], {}), Side.of(Q[Y == 0], {}))
    assert error_if_calibrated(ranking) == pytest.approx(np.mean(errors), rel=0.07)
