from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn import metrics as sk
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from evalframe import InputError, define_metric, evaluate, from_matrix, load, merge
from evalframe.doubts import CODES
from evalframe.metrics import defined
from tests.support.jobs import Site
from tests.support.logs import binary, scored, visits

PROFIT = pl.col("tp") * 40 - pl.col("fp") * 3


@pytest.fixture(autouse=True)
def _own_registry():
    with defined.temporarily():
        yield


def top_k(y_true, scores, k, weights=None):
    labels = range(scores.shape[1])
    broken = (scores + 1e-9 * np.array(order) for order in permutations(labels))
    return np.mean(
        [sk.top_k_accuracy_score(y_true, each, k=k, labels=labels, sample_weight=weights) for each in broken]
    )


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 3),
            st.lists(st.sampled_from([0.1, 0.2, 0.4]), min_size=4, max_size=4),
            st.sampled_from([0.5, 2]),
        ),
        min_size=1,
    ),
    st.permutations(range(4)),
    st.sampled_from([{}, {"weight": "w"}, {"score_bins": True}]),
)
def test_top_k_is_scikit_learns_mean_over_every_way_to_break_ties(rows, order, options):
    y_true, scores, weights = map(np.array, zip(*rows, strict=True))
    log = {"y_true": y_true, "w": weights, **{f"p{at}": scores[:, at] for at in range(4)}}
    evaluation = evaluate(log, score={at: f"p{at}" for at in order}, allow=CODES, **options)
    found = evaluation.summary(metrics=[f"top{k}_accuracy" for k in range(1, 6)]).row(0)[2:]
    weights = weights if "weight" in options else None
    assert found == pytest.approx([top_k(y_true, scores, k, weights) for k in range(1, 6)])


def test_top_k_has_wilsons_interval_and_a_paired_test(tmp_path):
    rng, names = np.random.default_rng(0), np.array(list("abcde"))
    y_true = rng.integers(0, 5, 400)
    counts = {
        name: rng.integers(1, 4, (400, 5)) + skill * np.eye(5)[y_true] for name, skill in (("x", 1), ("y", 0))
    }
    scores = {name: each / each.sum(axis=1, keepdims=True) for name, each in counts.items()}
    logs = {name: {"id": np.arange(400), "y_true": names[y_true], "p": each} for name, each in scores.items()}
    evaluate(logs, score="p", labels=names, id="id").save(tmp_path / "saved")
    evaluation = load(tmp_path / "saved")
    values = [top_k(y_true, each, 2) for each in scores.values()]
    wilson = proportion_confint(400 * values[0], 400, method="wilson")
    assert evaluation.intervals(metrics="top2_accuracy").row(0)[2:5] == pytest.approx((values[0], *wilson))
    test = evaluation.compare(metrics="top2_accuracy").row(0, named=True)
    assert (test["difference"], test["n"]) == (pytest.approx(values[1] - values[0]), 400)
    assert evaluation.check("y", "x", metrics="top2_accuracy").outcome == "fail"
    assert "top-2 accuracy" in evaluation.report(rank_by="top2_accuracy").to_html()
    with pytest.raises(InputError, match="a column for each"):
        evaluate(scored(), score="score").summary(metrics="top2_accuracy")


def test_kappas_need_an_order_and_follow_it():
    log = {"y_true": ["low", "mid", "high", "high", "low"], "y_pred": ["mid", "mid", "low", "high", "low"]}
    with pytest.raises(InputError, match="Give their order with labels="):
        evaluate(log).summary(metrics="linear_kappa")
    order = ["low", "mid", "unseen", "high"]
    for kind in ("linear", "quadratic"):
        oracle = sk.cohen_kappa_score(*log.values(), labels=order, weights=kind)
        assert evaluate(log, labels=order).intervals(metrics=f"{kind}_kappa")[
            "estimate"
        ].item() == pytest.approx(oracle)


def test_quadratic_kappa_prefers_near_misses():
    near, far = ([[60, 30, 0], [15, 60, 15], [0, 30, 60]], [[65, 0, 25], [12, 66, 12], [25, 0, 65]])
    evaluation = from_matrix({"near": near, "far": far}, rows="truth")
    assert [evaluation.verdict(rank_by=by).model for by in ("kappa", "quadratic_kappa")] == ["far", "near"]
    assert "90 are one grade off and 0 are further" in evaluation.report(rank_by="quadratic_kappa").to_text()


def test_a_likelihood_ratio_gets_about_the_score_interval():
    found = evaluate(binary(188, 12, 4, 196)).intervals(metrics="lr_positive").select("lower", "upper").row(0)
    low, high = confint_proportions_2indep(188, 200, 4, 200, method="score", compare="ratio")
    assert (found[0], high < found[1] < 2 * high) == (pytest.approx(low, rel=0.2), True)


def test_the_report_speaks_the_name_that_was_asked_for():
    evaluation = evaluate(scored(), score="score", id="id")
    clinical = evaluation.report(rank_by="sensitivity").to_html().lower()
    assert "recall" not in clinical
    assert all(
        words in clinical
        for words in ("sensitivity", "positive predictive value", "negative likelihood ratio")
    )
    assert "true positive rate" in evaluation.verdict(rank_by="tpr").message
    assert "sensitivity" not in evaluation.report().to_html().lower()


@pytest.mark.parametrize("options", [{}, {"weight": "w"}], ids=len)
def test_at_prevalence_equals_scikit_learn_on_weights(options, tmp_path):
    log = scored(skills=[2])
    evaluate(log, score="score", **options).at_prevalence(0.3).at_prevalence(0.01).save(tmp_path / "saved")
    y_true, weights = log["y_true"].to_numpy(), log["w"].to_numpy() if options else np.ones(log.height)
    share = np.average(y_true, weights=weights)
    weights = weights * np.where(y_true, 0.01 / share, 0.99 / (1 - share))
    oracle = [
        sk.precision_score(y_true, log["y_pred"], sample_weight=weights),
        sk.average_precision_score(y_true, log["score"], sample_weight=weights),
    ]
    found = load(tmp_path / "saved").summary(metrics=["prevalence", "precision", "average_precision"])
    assert found.row(0)[1:] == pytest.approx((log.height, 0.01, *oracle))


def test_at_prevalence_leaves_recall_as_sure_as_it_was():
    evaluation = evaluate(binary(160, 40, 20, 180))
    before, after = (
        each.intervals(metrics="recall").row(0)[2:5] for each in (evaluation, evaluation.at_prevalence(0.001))
    )
    assert after == pytest.approx(before, abs=0.01)


def test_shards_are_reweighted_as_one_log():
    shards = [evaluate(part).at_prevalence(0.01) for part in (binary(50, 10, 5, 90), binary(5, 5, 30, 900))]
    assert_frame_equal(
        merge(shards).summary(), evaluate(binary(55, 15, 35, 990)).at_prevalence(0.01).summary()
    )


@pytest.mark.parametrize(
    ("log", "share"), [(binary(5, 5, 5, 5), 1), (binary(5, 5, 5, 5), "1%"), (binary(0, 0, 5, 5), 0.1)]
)
def test_an_impossible_prevalence_is_refused(log, share):
    with pytest.raises(InputError, match=r"between 0 and 1|needs cases"):
        evaluate(log).at_prevalence(share)


def test_a_balanced_log_says_what_precision_would_be():
    report = evaluate(binary(450, 50, 50, 450)).report()
    assert "90% here, and would be 50% at 1 in 10, 8% at 1 in 100, and 0.9%" in report.to_text()
    assert "1 in 1,000" in report.to_html()
    assert "1 in 100" not in evaluate(binary(400, 40, 60, 500)).report().to_html()


@pytest.mark.parametrize("formula", [PROFIT, "40 * TP - 3 * fp"], ids=type)
def test_a_defined_metric_ranks_tunes_and_is_tested(formula):
    define_metric("profit", formula)
    log = visits()
    evaluation = evaluate(log, score="score", id="id", cluster="patient", fold=None)
    counts = evaluation.per_class(metrics="profit").with_columns(wanted=PROFIT)
    assert counts["profit"].to_list() == counts["wanted"].to_list()
    table = evaluation.summary(metrics=["profit", "macro_profit"])
    assert table.row(0)[2:] == (counts["wanted"][1], counts["wanted"][:2].mean())
    best = evaluation.thresholds().group_by("model", maintain_order=True).agg(PROFIT.max())
    assert evaluation.best_threshold(metric="profit").select("model", PROFIT).rows() == best.rows()
    widths = [
        each.intervals(metrics="profit").select(pl.col("upper") - pl.col("lower"))[0, 0]
        for each in (evaluation, evaluate(log, cluster=None))
    ]
    assert widths[0] > 1.5 * widths[1]
    verdict = evaluate(scored(2000), score="score", id="id").verdict(rank_by="profit")
    assert (verdict.kind, verdict.model, verdict.threshold < 0.5) == ("best", "m0", True)
    assert evaluation.check("m1", "m0", metrics="profit", margin=50).outcome == "fail"
    assert " × " in evaluation.report(rank_by="profit").to_html()


def test_a_total_is_not_compared_across_logs_of_different_sizes():
    define_metric("profit", PROFIT)
    define_metric("profit_a_case", "(40 * tp - 3 * fp) / (tp + fp + fn + tn)")
    evaluation = evaluate({"twice": binary(160, 40, 40, 1800), "once": binary(80, 20, 20, 900)})
    assert [evaluation.verdict(rank_by=by).kind for by in ("profit", "profit_a_case")] == [
        "not_comparable",
        "too_close",
    ]


def test_defining_again_replaces():
    evaluation = evaluate(scored())
    for is_higher, leader in ((True, "m0"), (False, "m1")):
        define_metric("caught", "tp", higher_is_better=is_higher)
        assert evaluation.verdict(rank_by="caught").model == leader


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        *(
            (name, PROFIT)
            for name in ("recall", "sensitivity", "f2", "top3_accuracy", "macro_x", "n", "cost", "a b")
        ),
        *(
            ("x", each)
            for each in (
                pl.col("gain"),
                pl.col("tp").sum(),
                pl.col("tp") > 1,
                5,
                "tp +",
                "tp; fp",
                "tp -- fp",
            )
        ),
        *(
            ("x", each)
            for each in ("__import__('os')", "(SELECT 1 FROM read_csv('a'))", "(" * 300 + "tp" + ")" * 300)
        ),
    ],
    ids=str,
)
def test_a_wrong_definition_is_refused(name, formula):
    with pytest.raises(InputError):
        define_metric(name, formula)


def test_a_job_gates_on_its_own_formula(tmp_path):
    site, gate = (
        Site(tmp_path),
        'metric = "profit"\nmax_drop = 300\n[[metric]]\nname = "profit"\nformula = "{}"',
    )
    site.configure(gate=gate.format("40 * tp - 3 * fp"))
    site.nights(3)
    site.night(4, caught=20)
    assert site.judge(3).status == "passed"
    assert [(each["value"], each["result"]) for each in site.judge(4).gates] == [(770, "dropped")]
    with pytest.raises(InputError, match="no metric 'profit'"):
        evaluate(scored()).summary(metrics="profit")
    site.configure(gate=gate.format("open('x')"))
    with pytest.raises(InputError, match="may hold only"):
        site.judge(4)


def test_an_evaluation_outlives_new_metrics():
    evaluation = evaluate(scored(), id="id")
    before = evaluation.report().to_html()
    with defined.temporarily():
        define_metric("profit", "40 * tp - fp")
        evaluation.summary(metrics=[f"f{beta}" for beta in range(2, 300)])
        assert evaluation.report().to_html() == before


@pytest.mark.parametrize("grades", [[1, 2, 3, 8], [-5, 0, 10, 11]], ids=str)
@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_weighted_kappa_counts_whole_numbers_by_their_distance(grades, weights):
    rng = np.random.default_rng(0)
    truth = rng.choice(grades, 3000)
    answer = np.where(rng.random(3000) < 0.6, truth, rng.choice(grades, 3000))
    every = range(grades[0], grades[-1] + 1)
    drawn = rng.integers(0, 3000, (200, 3000))
    kappas = [
        sk.cohen_kappa_score(truth[at], answer[at], labels=every, weights=weights)
        for at in (slice(None), *drawn)
    ]
    for labels in (None, grades, grades[::-1]):
        found = evaluate({"y_true": truth, "y_pred": answer}, labels=labels).intervals(
            metrics=f"{weights}_kappa"
        )
        assert found["estimate"].item() == pytest.approx(kappas[0])
        assert found.select("lower", "upper").row(0) == pytest.approx(
            np.quantile(kappas, [0.025, 0.975]), abs=0.01
        )


def test_the_alphabet_is_no_order_of_grades():
    grades = ["low", "medium", "high"]
    truth, answer = pd.Series(grades * 4), pd.Series(["low", "high", "high"] * 4)
    vectors = {"y_true": truth, "p": np.eye(3)[[1, 0, 0] * 4] * 0.7 + 0.1}
    for evaluation in (
        from_matrix(pd.crosstab(truth, answer), rows="truth"),
        evaluate(vectors, score="p", labels=sorted(grades)),
    ):
        with pytest.raises(InputError, match="needs ordered classes"):
            evaluation.summary(metrics="linear_kappa")
    expected = sk.cohen_kappa_score(truth, answer, labels=grades, weights="linear")
    for evaluation in (
        from_matrix(pd.crosstab(truth, answer), rows="truth", labels=grades),
        evaluate(vectors, score={"high": "p.0", "low": "p.1", "medium": "p.2"}, labels=grades),
    ):
        assert evaluation.summary(metrics="linear_kappa").row(0)[2] == pytest.approx(expected)
